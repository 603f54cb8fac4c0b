"""Calls a library of format 1. It has threads of its own and one arena, so its calls take turns."""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_char_p, c_int64, c_void_p

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.code import Code
from loopweave._runtime.executable import Allocate, Arguments, Arrays, Executable, argument_list
from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.signature import Signature
from loopweave._runtime.status import NO_MEMORY, Status, error_for
from loopweave._support.errors import BackendError, LoopweaveError

_PROTOTYPES = {
    "lw_create": CFUNCTYPE(c_void_p, c_int64),
    "lw_prepare": CFUNCTYPE(c_char_p, c_void_p, c_void_p, c_int64),
    "lw_run": CFUNCTYPE(c_char_p, c_void_p, c_void_p),
    "lw_destroy": CFUNCTYPE(None, c_void_p),
}
FUNCTIONS = tuple(_PROTOTYPES)


def _error(message: bytes) -> LoopweaveError:
    """This format has no status codes. Its messages can no longer change, so they can stand in for those."""
    if message == b"out of memory":
        return error_for(Status.OUT_OF_MEMORY, message)
    return error_for(Status.GPU_FAILURE if message.startswith(b"CUDA: ") else Status.BAD_ARGUMENT, message)


class _Library:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._create, self._prepare, self.run, self._destroy = (
            prototype(code.addresses[name]) for name, prototype in _PROTOTYPES.items()
        )
        self.pool: int | None = None

    def open(self, threads: int, weights: NDArray[np.uint8]) -> int:
        if (pool := self._create(threads)) is None:
            raise BackendError(NO_MEMORY)
        if (message := self._prepare(pool, weights.ctypes.data, weights.nbytes)) is not None:
            error = _error(message)
            self._destroy(pool)
            raise error
        self.pool = pool
        return int(pool)

    def close(self) -> None:
        """The threads must end before their code goes."""
        if self.pool is not None:
            self._destroy(self.pool)
        self._code.close()


class Format1Program(Executable):
    def __init__(self, signature: Signature, code: Code, weights: NDArray[np.uint8], threads: int) -> None:
        super().__init__(signature)
        self._weights, self._threads = weights, threads
        self._library, self._lock = _Library(code), threading.Lock()
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self._library.close).atexit = False
        watch_forks(self)
        self._library.open(threads, weights)

    def arguments_for(self, byte_counts: Sequence[int], sizes: Sequence[int]) -> Arguments:
        arguments = argument_list(byte_counts, [self._weights], sizes)
        return (c_int64 * (len(arguments) + self._result_count))(*arguments)

    def call(self, arguments: Arguments, inputs: Arrays, outputs: Arrays, allocate: Allocate) -> Arrays:
        library = self._library
        with self._lock:
            for number, array in enumerate(inputs + outputs):
                arguments[2 * number] = array.ctypes.data
            pool = library.pool or library.open(self._threads, self._weights)
            if (message := library.run(pool, arguments)) is not None:
                raise _error(message)
            if not self._result_count:
                return outputs
            end = ctypes.addressof(arguments) + ctypes.sizeof(arguments)
            return self._collect(end - self._result_count * ctypes.sizeof(c_int64), allocate)

    def after_fork(self) -> None:
        self._library.pool, self._lock = None, threading.Lock()
