"""Calls a compiled model's code, and owns its threads and its memory."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.code import Code
from loopweave._runtime.gpus import CUDA_PREFIX
from loopweave._runtime.native import NO_MEMORY
from loopweave._runtime.pages import release_llvm_pages
from loopweave._runtime.signature import Signature
from loopweave._support.errors import BackendError, InputError, LoopweaveError

# Releasing pages takes milliseconds, which a process that loads many small models would notice.
_SMALL_MODEL_BYTES = 1 << 20
_POINTER = ctypes.c_void_p
Words: TypeAlias = "ctypes.Array[ctypes.c_int64]"
# In NumPy's ABI an array's address follows the object's header. Asking `array.ctypes` takes ten times as long.
_DATA_FIELD = object.__basicsize__
_word_at = ctypes.c_int64.from_address
_TYPES = {
    "lw_create": ctypes.CFUNCTYPE(_POINTER, ctypes.c_int64),
    "lw_prepare": ctypes.CFUNCTYPE(ctypes.c_char_p, _POINTER, _POINTER, ctypes.c_int64),
    "lw_run": ctypes.CFUNCTYPE(ctypes.c_char_p, _POINTER, _POINTER),
    "lw_destroy": ctypes.CFUNCTYPE(None, _POINTER),
}


def _error(message: bytes) -> LoopweaveError:
    is_system = message == NO_MEMORY.encode() or message.startswith(CUDA_PREFIX.encode())
    return (BackendError if is_system else InputError)(message.decode(errors="replace"))


def allocate_outputs(layouts: Sequence[tuple[Sequence[int], np.dtype[Any]]]) -> list[NDArray[Any]]:
    try:
        return [np.empty(shape, dtype) for shape, dtype in layouts]
    except (MemoryError, ValueError) as error:
        raise BackendError(f"{NO_MEMORY} for the outputs: {error}") from None


class _Library:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._create, self._prepare, self.run, self._destroy = (kind(code.addresses[n]) for n, kind in _TYPES.items())
        self.pool: int | None = None

    def open(self, threads: int, weights: NDArray[Any]) -> int:
        if (pool := self._create(threads)) is None:
            raise BackendError(NO_MEMORY)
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


class Executable:
    """One pool and one arena, so calls from several threads take turns."""

    def __init__(self, signature: Signature, code: Code, weights: NDArray[np.uint8], threads: int) -> None:
        self.signature, self._weights, self._threads = signature, weights, threads
        returned = self.signature.outputs if self.signature.returns_outputs else ()
        self._result_words = sum(1 + sum(not isinstance(size, int) for size in port.shape) for port in returned)
        self._library = _Library(code)
        self._lock = threading.Lock()
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self._library.close).atexit = False
        _alive.add(self)
        self._library.open(threads, self._weights)
        if self._weights.nbytes > _SMALL_MODEL_BYTES:
            release_llvm_pages()

    def words_for(self, byte_counts: Sequence[int], sizes: Sequence[int]) -> Words:
        """The arguments of a run at these sizes, but for the addresses of its inputs and outputs."""
        words = [word for count in byte_counts for word in (0, count)]
        words += [self._weights.ctypes.data, self._weights.nbytes, *sizes]
        return (ctypes.c_int64 * (len(words) + self._result_words))(*words)

    def call(self, words: Words, inputs: list[NDArray[Any]], outputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        """Run on contiguous arrays. `outputs` is empty if the code returns its own."""
        library, position = self._library, 0
        with self._lock:
            for array in inputs + outputs:
                words[position] = _word_at(id(array) + _DATA_FIELD).value
                position += 2
            if (message := library.run(library.pool or library.open(self._threads, self._weights), words)) is not None:
                raise _error(message)
            return self._collect(iter(words[-self._result_words :])) if self._result_words else outputs

    def _collect(self, words: Iterator[int]) -> list[NDArray[Any]]:
        """Copy the results out of memory that the next run will reuse."""
        outputs = []
        for port in self.signature.outputs:
            address = next(words)
            shape = [size if isinstance(size, int) else next(words) for size in port.shape]
            outputs += allocate_outputs([(shape, port.dtype)])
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
