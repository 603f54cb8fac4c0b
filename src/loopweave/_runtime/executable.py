"""Loads a compiled model's code into this process, and calls it."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from loopweave._runtime.artifact import Artifact
from loopweave._support.errors import BackendError

_POINTER = ctypes.c_void_p
_EXPORTS = {
    "lw_create": ctypes.CFUNCTYPE(_POINTER, ctypes.c_int64),
    "lw_run": ctypes.CFUNCTYPE(ctypes.c_char_p, _POINTER, _POINTER),
    "lw_destroy": ctypes.CFUNCTYPE(None, _POINTER),
}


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
        self.create, self.run, self._destroy = (kind(self._code[name]) for name, kind in _EXPORTS.items())
        self.pool: int | None = None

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
        self._library = _Library(artifact.objects)
        self._lock = threading.Lock()
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self._library.close).atexit = False
        _alive.add(self)

    def call(self, buffers: Sequence[NDArray[Any]], sizes: Sequence[int]) -> str | None:
        """Run on the inputs and outputs, all contiguous. Returns the error, if there was one."""
        words = [word for array in (*buffers, self._weights) for word in (array.ctypes.data, array.nbytes)]
        arguments = (ctypes.c_int64 * (len(words) + len(sizes)))(*words, *sizes)
        library = self._library
        with self._lock:
            library.pool = library.pool or library.create(self._threads)
            if library.pool is None:
                raise BackendError("out of memory")
            message: bytes | None = library.run(library.pool, arguments)
        return None if message is None else message.decode()

    def _after_fork(self) -> None:
        """The pool's threads are gone, and its locks may be held, so it is abandoned."""
        self._library.pool, self._lock = None, threading.Lock()


_alive: weakref.WeakSet[Executable] = weakref.WeakSet()


def _after_fork() -> None:
    for executable in _alive:
        executable._after_fork()


os.register_at_fork(after_in_child=_after_fork)
