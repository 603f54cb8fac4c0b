"""Python's side of a native program. Its calls run side by side, on the pool that the whole process shares."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_char_p, c_int, c_int64, c_void_p, py_object
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.code import Code
from loopweave._runtime.executable import Allocate, Arguments, Arrays, Executable, argument_list
from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.signature import Signature
from loopweave._runtime.status import MESSAGE_BYTES, NO_MEMORY, Status, error_for
from loopweave._support.errors import BackendError
from loopweave._target.cores import available_cores

_PROTOTYPES = {
    "lw_create_pool": CFUNCTYPE(c_void_p),
    "lw_leave_pool": CFUNCTYPE(None, c_void_p),
    "lw_create_program": CFUNCTYPE(c_int, c_void_p, c_void_p, c_int64, c_int64, c_void_p, c_int64, c_char_p),
    "lw_destroy_program": CFUNCTYPE(None, c_void_p),
    # It releases the GIL itself, once it has read the arrays' addresses.
    "lw_call_from_python": PYFUNCTYPE(None, c_void_p, c_void_p, py_object, py_object),
}
FUNCTIONS = tuple(_PROTOTYPES)

# In the order of `python_api` in native/python.c.
_PYTHON_FUNCTIONS = (
    "PyList_GetItem",
    "PyObject_GetBuffer",
    "PyBuffer_Release",
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
    "PyObject_CallFunction",
    "Py_DecRef",
)
_python_api = (c_void_p * len(_PYTHON_FUNCTIONS))(
    *(ctypes.cast(ctypes.pythonapi[name], c_void_p) for name in _PYTHON_FUNCTIONS)
)


class _Pool(NamedTuple):
    """It is never freed, but each of its threads ends with the program that started it."""

    address: int
    cores: int


_pools: dict[int, _Pool] = {}
"""That of this process, under its id."""
os.register_at_fork(after_in_child=_pools.clear)


class _SegmentRecord(ctypes.Structure):
    """`lw_segment` in native/runtime.h."""

    _fields_ = (("data", c_void_p), ("bytes", c_int64), ("lock", c_int), ("copies", c_int64 * 4))


class Segment:
    """Weights that several programs may read. On a GPU those then share one copy too."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.data = data
        self.record = _SegmentRecord(data.ctypes.data, data.nbytes)


class _Native:
    """What must be released, which is kept apart from the program so that it can outlive that."""

    def __init__(self, code: Code, segments: Sequence[Segment], threads: int) -> None:
        self._code, self._segments, self._threads = code, segments, threads
        self._records = (c_void_p * len(segments))(*(ctypes.addressof(segment.record) for segment in segments))
        self.functions = {name: prototype(code.addresses[name]) for name, prototype in _PROTOTYPES.items()}
        self.program: int | None = None
        self._opening = threading.Lock()
        watch_forks(self)

    def after_fork(self) -> None:
        """The parent's program is abandoned, and the next call opens another."""
        self.program, self._opening = None, threading.Lock()

    def _pool(self) -> _Pool:
        if (process := os.getpid()) not in _pools:
            if (address := self.functions["lw_create_pool"]()) is None:
                raise BackendError(NO_MEMORY)
            _pools.setdefault(process, _Pool(address, available_cores()))
        return _pools[process]

    def open(self) -> int | None:
        with self._opening:
            if self.program is None:
                pool, program, message = self._pool(), c_void_p(), ctypes.create_string_buffer(MESSAGE_BYTES)
                settings = pool.address, self._threads, pool.cores, self._records, len(self._records)
                if status := self.functions["lw_create_program"](ctypes.byref(program), *settings, message):
                    raise error_for(status, message.value)
                self.program = program.value
            return self.program

    def close(self) -> None:
        """The threads that run this code must end before it goes."""
        if self.program is not None:
            self.functions["lw_destroy_program"](self.program)
            self.functions["lw_leave_pool"](self._pool().address)
        self._code.close()


def _raise_failure(status: int, message: bytes, results: int) -> None:
    raise error_for(status, message)


class Program(Executable):
    def __init__(self, signature: Signature, code: Code, segments: Sequence[Segment], threads: int) -> None:
        super().__init__(signature)
        self.segments = tuple(segments)
        self._native = _Native(code, self.segments, threads)
        self._call = self._native.functions["lw_call_from_python"]
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self._native.close).atexit = False
        self._native.open()

    def arguments_for(self, byte_counts: Sequence[int], sizes: Sequence[int]) -> Arguments:
        """A `call_template` of native/python.c."""
        arguments = argument_list(byte_counts, [segment.data for segment in self.segments], sizes)
        template = [ctypes.addressof(_python_api), len(byte_counts), len(arguments), self._result_count, *arguments]
        return (c_int64 * len(template))(*template)

    def call(self, arguments: Arguments, inputs: Arrays, outputs: Arrays, allocate: Allocate) -> Arrays:
        program = self._native.program or self._native.open()
        if self._result_count:
            return self._call_for_results(program, arguments, inputs, allocate)
        self._call(program, arguments, inputs + outputs, _raise_failure)
        return outputs

    def _call_for_results(
        self, program: int | None, arguments: Arguments, inputs: Arrays, allocate: Allocate
    ) -> Arrays:
        outputs: Arrays = []

        def finish(status: int, message: bytes, results: int) -> None:
            if status != Status.OK:
                raise error_for(status, message)
            outputs.extend(self._collect(results, allocate))

        self._call(program, arguments, inputs, finish)
        return outputs
