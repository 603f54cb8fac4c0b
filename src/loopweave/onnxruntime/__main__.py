"""Runs a script or a module with loopweave in the place of ONNX Runtime."""

import os
import runpy
import sys

from loopweave.onnxruntime import install

_USAGE = "usage: python -m loopweave.onnxruntime (SCRIPT | -m MODULE) [ARGUMENT ...]"


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return
    is_module = arguments[:1] == ["-m"]
    if not (command := arguments[1:] if is_module else arguments):
        sys.exit(_USAGE)
    if not is_module and not os.path.exists(command[0]):
        sys.exit(f"error: there is no script {command[0]!r}\n{_USAGE}")
    install()
    sys.argv = command
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        return
    # Python put the working folder first on the path, where a script expects its own.
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
