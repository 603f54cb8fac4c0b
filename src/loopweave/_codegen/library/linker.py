"""Links objects into a shared library, with the lld of the `ziglang` wheel.

No file of the target's C library is needed, so any machine can do it.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopweave._codegen.backend import machine_code
from loopweave._codegen.llvm.module import link_text
from loopweave._support.errors import BackendError
from loopweave._target.cpu import Target

_LLD = (sys.executable, "-P", "-m", "ziglang", "ld.lld")
_C_LIBRARY = ("libc.so.6", "libm.so.6")


def link_library(objects: Sequence[bytes], exported: Iterable[str], target: Target | None = None) -> bytes:
    """Without a target, it counts on its process to have the C library."""
    files = {f"{number}.o": image for number, image in enumerate(objects)}
    script = f"{{ global: {' '.join(f'{name};' for name in exported)} local: *; }};"
    needed = _C_LIBRARY if target else ()
    empty = machine_code.generate(link_text([], target), target) if target else b""
    try:
        with tempfile.TemporaryDirectory() as folder:

            def link(*arguments: str) -> None:
                done = subprocess.run([*_LLD, "-shared", *arguments], cwd=folder, capture_output=True, text=True)
                if done.returncode:
                    raise BackendError(f"the linker failed: {done.stderr.strip()[-1000:]}")

            for name, data in (files | {"exports": script.encode(), "empty.o": empty}).items():
                Path(folder, name).write_bytes(data)
            # An empty library of the same name is enough to have the dependency recorded.
            for name in needed:
                link("empty.o", "-soname", name, "-o", name)
            settings = ["-Bsymbolic", "--version-script=exports", "--eh-frame-hdr", "-z", "noexecstack", "-z", "now"]
            link(*files, *settings, "--no-as-needed", *needed, "-o", "library")
            return Path(folder, "library").read_bytes()
    except OSError as error:
        raise BackendError(f"cannot link the library: {error}") from None
