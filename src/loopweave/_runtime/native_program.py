"""Opens and closes a native program, on the pool that the whole process shares."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.code import Code
from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.status import MESSAGE_BYTES, NO_MEMORY, error_for
from loopweave._support.errors import BackendError
from loopweave._target.cores import available_cores

_PROTOTYPES = {
    "lw_create_pool": CFUNCTYPE(c_void_p),
    "lw_leave_pool": CFUNCTYPE(None, c_void_p),
    "lw_create_program": CFUNCTYPE(c_int, c_void_p, c_void_p, c_int64, c_int64, c_void_p, c_int64, c_char_p),
    "lw_destroy_program": CFUNCTYPE(None, c_void_p),
}
PROGRAM_FUNCTIONS = tuple(_PROTOTYPES)


class _Pool(NamedTuple):
    """It is never freed, but each of its threads ends with the program that started it."""

    address: int
    cores: int


class Team(NamedTuple):
    """The addresses of an OpenMP runtime's `GOMP_parallel` and `omp_get_thread_num`."""

    parallel: int
    thread_number: int


_USE_TEAM = CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)
_pools: dict[tuple[int, Team | None], _Pool] = {}
"""Under the id of this process: its own pool, and one for each team whose threads are borrowed."""
os.register_at_fork(after_in_child=_pools.clear)


class _SegmentRecord(ctypes.Structure):
    """`lw_segment` in native/runtime.h."""

    _fields_ = (("data", c_void_p), ("bytes", c_int64), ("lock", c_int), ("copies", c_int64 * 4))


class Segment:
    """Weights that several programs may read. On a GPU those then share one copy too."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.data = data
        self.record = _SegmentRecord(data.ctypes.data, data.nbytes)


class NativeProgram:
    """What must be released, which is kept apart from the program so that it can outlive that."""

    def __init__(self, code: Code, segments: Sequence[Segment], threads: int, team: Team | None = None) -> None:
        self._code, self._segments, self._threads, self._team = code, segments, threads, team
        self._records = (c_void_p * len(segments))(*(ctypes.addressof(segment.record) for segment in segments))
        self.functions = {name: prototype(code.addresses[name]) for name, prototype in _PROTOTYPES.items()}
        self.program = c_void_p()
        """Null until it is opened."""
        self._opening = threading.Lock()
        watch_forks(self)

    def after_fork(self) -> None:
        """The parent's program is abandoned, and the next call opens another. OpenMP does not survive a fork."""
        self.program.value, self._opening, self._team = None, threading.Lock(), None

    def _pool(self) -> _Pool:
        if (key := (os.getpid(), self._team)) not in _pools:
            if (address := self.functions["lw_create_pool"]()) is None:
                raise BackendError(NO_MEMORY)
            _pools.setdefault(key, _Pool(address, available_cores()))
        return _pools[key]

    def open(self) -> int | None:
        with self._opening:
            if not self.program:
                pool, program, message = self._pool(), c_void_p(), ctypes.create_string_buffer(MESSAGE_BYTES)
                settings = pool.address, self._threads, pool.cores, self._records, len(self._records)
                if status := self.functions["lw_create_program"](ctypes.byref(program), *settings, message):
                    raise error_for(status, message.value)
                if self._team is not None:
                    _USE_TEAM(self._code.addresses["lw_use_team"])(program, *self._team)
                self.program.value = program.value
            return self.program.value

    def close(self) -> None:
        """The threads that run this code must end before it goes."""
        if self.program:
            self.functions["lw_destroy_program"](self.program)
            self.functions["lw_leave_pool"](self._pool().address)
        self._code.close()
