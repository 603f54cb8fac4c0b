"""Python's side of `lw_cuda_call` in native/cuda.c."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_char_p, c_int, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from loopweave._runtime.code import Code
from loopweave._runtime.device.arrays import DeviceArray
from loopweave._runtime.device.driver import driver
from loopweave._runtime.device.streams import Stream
from loopweave._runtime.native_program import NativeProgram
from loopweave._runtime.status import MESSAGE_BYTES
from loopweave._runtime.stopping import WATCH_API
from loopweave._support.errors import BackendError, InputError, RunError

DEVICE_FUNCTIONS = ("lw_cuda_call", "lw_cuda_take_failure")
_ALLOCATE = CFUNCTYPE(c_uint64, c_uint64)
# It releases the GIL itself.
_CALL = PYFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_char_p)
_watch_api = (c_void_p * len(WATCH_API))(*WATCH_API)


class Place(IntEnum):
    """Where a buffer lies. native/cuda.c has the same numbers."""

    HOST = 0
    DEVICE = 1
    DEVICE_THROUGH_COPY = 2


class _Request(ctypes.Structure):
    """`gpu_call`."""

    _fields_ = (("stream", c_uint64), ("places", ctypes.POINTER(c_int64)), ("allocate", _ALLOCATE))


@dataclass(frozen=True)
class Answer:
    status: int
    message: bytes
    words: Sequence[int]
    """Those that the code left after its arguments."""
    arrays: Sequence[DeviceArray]
    """The bytes of each array that it returned."""


class DeviceCalls:
    def __init__(self, native: NativeProgram, code: Code) -> None:
        self._native, self._call = native, _CALL(code.addresses["lw_cuda_call"])
        self._take_failure = CFUNCTYPE(c_char_p, c_void_p)(code.addresses["lw_cuda_take_failure"])

    def check(self) -> None:
        """Raises the error of a run that had returned before a kernel of it failed."""
        if self._native.program and (message := self._take_failure(self._native.program)):
            raise RunError(f"an earlier run on the GPU failed: {message.decode(errors='replace')}")

    def call(self, arguments: Sequence[int], result_count: int, places: Sequence[Place], stream: Stream) -> Answer:
        self.check()
        arrays: list[DeviceArray] = []

        def allocate(count: int) -> int:
            try:
                arrays.append(DeviceArray.empty([count], np.uint8, stream))
            except BackendError:
                return 0
            return arrays[-1].address

        words, message = (
            (c_int64 * (len(arguments) + result_count))(*arguments),
            ctypes.create_string_buffer(MESSAGE_BYTES),
        )
        request = _Request(
            stream.handle, (c_int64 * len(places))(*places), _ALLOCATE(allocate) if result_count else _ALLOCATE()
        )
        status = self._call(self._native.open(), words, ctypes.byref(request), _watch_api, message)
        return Answer(status, message.value, words[len(arguments) :], arrays)


def require_not_capturing(stream: Stream) -> None:
    """Such a graph would hold addresses that a later run may free."""
    if driver().is_capturing(stream.handle):
        raise InputError("a run cannot be captured in a CUDA graph", hint="it records and replays one by itself")
