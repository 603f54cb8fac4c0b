"""Turns LLVM text into objects or assembly, in worker processes."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from loopweave._codegen.backend import llvm_worker
from loopweave._support.errors import BackendError
from loopweave._target.cpu import Target
from loopweave._target.gpu import Gpu

_Result = TypeVar("_Result")


class _Worker:
    def __init__(self, modules: Sequence[str] = ()) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the process.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path for path in sys.path if path)}
        # NumPy's own threads would spin beside the compile.
        environment["OPENBLAS_NUM_THREADS"] = "1"
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", llvm_worker.__file__, *modules],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, bufsize=0,
                env=environment, start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            self.log.close()
            raise BackendError(f"cannot start a process for LLVM: {error}") from error

    def ask(self, request: object) -> Any:
        """The answer, or None if the process ended first."""
        stdin, stdout = self.process.stdin, self.process.stdout
        assert stdin is not None and stdout is not None
        try:
            with open(stdin.fileno(), "wb", closefd=False) as pipe:
                pickle.dump(request, pipe)
            with open(stdout.fileno(), "rb", closefd=False) as pipe:
                return pickle.load(pipe)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            return None

    def last_words(self) -> str:
        self.log.seek(0)
        return "\n".join(self.log.read().decode(errors="replace").strip().splitlines()[-6:])

    def release(self) -> None:
        for file in (self.process.stdin, self.process.stdout, self.log):
            if file is not None:
                file.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.release()


_idle: list[_Worker] = []


def _take() -> _Worker:
    try:
        return _idle.pop()
    except IndexError:
        return _Worker()


def warm_up(count: int, modules: Sequence[str] = ()) -> None:
    """Start workers now, so that they load LLVM and those modules while the model is being read."""
    for _ in range(len(_idle)):
        with contextlib.suppress(IndexError):
            worker = _idle.pop(0)
            # One that has waited long has left.
            if worker.process.poll() is None:
                _idle.append(worker)
            else:
                worker.release()
    with contextlib.suppress(BackendError):
        _idle.extend([_Worker(modules) for _ in range(count - len(_idle))])


def generate(
    source: str, target: Target | Gpu, *, assembly: bool = False, optimises: bool = False, hurries: bool = False
) -> bytes:
    """Safe to call from several threads, each of which gets a worker of its own.

    Code that people wrote has branches and scalar loops, for which LLVM `optimises` as at -O2, but without unrolling.
    If it `hurries`, it takes a tenth of the time, and the code is as at -O0.
    """
    code = bytes(_ask((None, (source, *_machine_of(target), assembly, optimises, 0 if hurries else 2))))
    if isinstance(target, Gpu):
        # LLVM prints this 16-bit mask with a sign, which PTX does not allow.
        return re.sub(rb"(?<=\tpmevent.mask \t)-\d+", lambda mask: b"%d" % (int(mask[0]) % 2**16), code)
    return code


def generate_here(source: str, target: Target) -> bytes:
    """Only for a function that a worker runs."""
    return llvm_worker.generate(source, *_machine_of(target), assembly=False, optimises=False)


def call_in_worker(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """The function must not return None."""
    return cast("_Result", _ask((function, arguments)))


def _machine_of(target: Target | Gpu) -> tuple[str, str, str]:
    return target.triple, target.cpu, ",".join(target.features)


def _ask(request: object) -> Any:
    worker, is_retry = _take(), False
    while True:
        try:
            if (answer := worker.ask(request)) is not None:
                _idle.append(worker)
                return answer
            status, words = worker.process.wait(), worker.last_words()
        except BaseException:
            worker.stop()
            raise
        worker.stop()
        # A worker that had been waiting may have left, or been killed, before it was asked.
        if is_retry:
            raise BackendError(f"LLVM failed (exit status {status}): {words or 'it gave no reason'}")
        worker, is_retry = _Worker(), True


@atexit.register
def _stop_all() -> None:
    while _idle:
        _idle.pop().stop()


def _forget_all() -> None:
    """A forked child must not talk to its parent's workers."""
    while _idle:
        worker = _idle.pop()
        worker.release()
        worker.process.returncode = 0


os.register_at_fork(after_in_child=_forget_all)
