"""Loads a compiled model's code into this process, and calls it."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.artifact import Artifact
from loopweave._runtime.native import CUDA_PREFIX
from loopweave._support.errors import BackendError, InputError, LoopweaveError

_NO_MEMORY = b"out of memory"
_POINTER = ctypes.c_void_p
_EXPORTS = {
    "lw_create": ctypes.CFUNCTYPE(_POINTER, ctypes.c_int64),
    "lw_prepare": ctypes.CFUNCTYPE(ctypes.c_char_p, _POINTER, _POINTER, ctypes.c_int64),
    "lw_run": ctypes.CFUNCTYPE(ctypes.c_char_p, _POINTER, _POINTER),
    "lw_destroy": ctypes.CFUNCTYPE(None, _POINTER),
}


def _error(message: bytes) -> LoopweaveError:
    is_system = message == _NO_MEMORY or message.startswith(CUDA_PREFIX.encode())
    return (BackendError if is_system else InputError)(message.decode(errors="replace"))


class _Library:
    def __init__(self, objects: Sequence[bytes]) -> None:
        import llvmlite.binding as llvm  # Loading LLVM takes a tenth of a second, so `import loopweave` does not.

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        builder = llvm.JITLibraryBuilder().add_current_process()
        for image in objects:
            builder.add_object_img(image)
        for name in _EXPORTS:
            builder.export_symbol(name)
        try:
            self._jit = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
            self._code = builder.link(self._jit, "model")
        except RuntimeError as error:
            raise BackendError(f"cannot load the compiled code: {error}") from None
        self._create, self._prepare, self.run, self._destroy = (kind(self._code[n]) for n, kind in _EXPORTS.items())
        self.pool: int | None = None

    def open(self, threads: int, weights: NDArray[Any]) -> int:
        if (pool := self._create(threads)) is None:
            raise _error(_NO_MEMORY)
        if (message := self._prepare(pool, weights.ctypes.data, weights.nbytes)) is not None:
            self._destroy(pool)
            raise _error(message)
        self.pool = pool
        return int(pool)

    def close(self) -> None:
        """The threads must end before their code goes."""
        if self.pool is not None:
            self._destroy(self.pool)
        self._code.close()
        self._jit.close()


class Executable:
    """One pool and one arena, so calls from several threads take turns."""

    def __init__(self, artifact: Artifact, threads: int) -> None:
        self.signature = artifact.signature
        self._weights, self._threads = artifact.weights, threads
        returned = self.signature.outputs if self.signature.returns_outputs else ()
        self._result_words = sum(1 + sum(not isinstance(size, int) for size in port.shape) for port in returned)
        self._library = _Library(artifact.objects)
        self._lock = threading.Lock()
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self._library.close).atexit = False
        _alive.add(self)
        self._library.open(threads, self._weights)

    def call(
        self, inputs: Sequence[NDArray[Any]], outputs: list[NDArray[Any]], sizes: Sequence[int]
    ) -> list[NDArray[Any]]:
        """Run on contiguous arrays. `outputs` is empty if the code returns its own."""
        words = [word for array in (*inputs, *outputs, self._weights) for word in (array.ctypes.data, array.nbytes)]
        words += sizes
        arguments = (ctypes.c_int64 * (len(words) + self._result_words))(*words)
        library = self._library
        with self._lock:
            pool = library.pool or library.open(self._threads, self._weights)
            if (message := library.run(pool, arguments)) is not None:
                raise _error(message)
            return self._collect(iter(arguments[len(words) :])) if self._result_words else outputs

    def _collect(self, words: Iterator[int]) -> list[NDArray[Any]]:
        """Copy the results out of memory that the next run will reuse."""
        outputs = []
        for port in self.signature.outputs:
            address = next(words)
            outputs.append(
                np.empty([size if isinstance(size, int) else next(words) for size in port.shape], port.dtype)
            )
            ctypes.memmove(outputs[-1].ctypes.data, address, outputs[-1].nbytes)
        return outputs

    def _after_fork(self) -> None:
        """The pool's threads are gone, and its locks may be held, so it is abandoned."""
        self._library.pool, self._lock = None, threading.Lock()


_alive: weakref.WeakSet[Executable] = weakref.WeakSet()


def _after_fork() -> None:
    for executable in _alive:
        executable._after_fork()


os.register_at_fork(after_in_child=_after_fork)
