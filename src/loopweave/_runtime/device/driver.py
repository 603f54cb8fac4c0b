"""The calls of NVIDIA's driver that Python makes, in the first GPU's primary context."""

from __future__ import annotations

import ctypes
import functools
from ctypes import byref, c_char_p, c_int, c_uint64
from typing import Any

from loopweave._runtime.gpu_probe import CUDA_LIBRARY
from loopweave._runtime.gpus import require_cuda_driver
from loopweave._support.errors import BackendError

# From cuda.h.
_PINNED = _ON_DEVICE = 1
_POOL_PROPERTIES_WORDS, _RELEASE_THRESHOLD, _DISABLE_TIMING, _DEVICE_ORDINAL = 22, 4, 2, 9
_CLOCK, _MULTIPROCESSORS, _MEMORY_CLOCK, _BUS_WIDTH = 13, 16, 36, 37
# Without this the pool would give its memory back at each wait, and have to ask for it again.
_KEPT_BYTES = 1 << 30


class Driver:
    def __init__(self) -> None:
        require_cuda_driver()
        self._library, self._device, self._context = ctypes.CDLL(CUDA_LIBRARY), c_int(), c_uint64()
        self._checked("cuInit", 0)
        self._checked("cuDeviceGet", byref(self._device), 0)
        self._checked("cuDevicePrimaryCtxRetain", byref(self._context), self._device)

    def _checked(self, name: str, *arguments: Any) -> None:
        words = (c_uint64(argument) if isinstance(argument, int) else argument for argument in arguments)
        if status := getattr(self._library, name)(*words):
            self._library.cuGetErrorString(status, byref(text := c_char_p()))
            raise BackendError(f"CUDA: {name} failed: {(text.value or b'unknown error').decode()} (error {status})")

    def call(self, name: str, *arguments: Any) -> None:
        """It leaves the caller's current context as it was."""
        self._checked("cuCtxPushCurrent_v2", self._context)
        try:
            self._checked(name, *arguments)
        finally:
            self._library.cuCtxPopCurrent_v2(byref(c_uint64()))

    def _answer(self, name: str, *arguments: Any) -> int:
        self.call(name, byref(answer := c_uint64()), *arguments)
        return answer.value

    @functools.cached_property
    def _pool(self) -> int:
        pool = self._answer("cuMemPoolCreate", (c_int * _POOL_PROPERTIES_WORDS)(_PINNED, 0, _ON_DEVICE, 0))
        self.call("cuMemPoolSetAttribute", pool, _RELEASE_THRESHOLD, byref(c_uint64(_KEPT_BYTES)))
        return pool

    def allocate(self, count: int, stream: int) -> int:
        return self._answer("cuMemAllocFromPoolAsync", count, self._pool, stream)

    def order(self, earlier: int, later: int) -> None:
        """What one stream is given from now on waits for what the other has now. The host does not wait."""
        if earlier != later:
            event = self._answer("cuEventCreate", _DISABLE_TIMING)
            try:
                self.call("cuEventRecord", event, earlier)
                self.call("cuStreamWaitEvent", later, event, 0)
            finally:
                self.call("cuEventDestroy_v2", event)

    def is_capturing(self, stream: int) -> bool:
        self.call("cuStreamIsCapturing", stream, byref(status := c_int()))
        return bool(status.value)

    def device_of(self, address: int) -> int:
        return self._answer("cuPointerGetAttribute", _DEVICE_ORDINAL, address)

    def _attribute(self, number: int) -> int:
        return self._answer("cuDeviceGetAttribute", number, self._device)

    @property
    def multiprocessors(self) -> int:
        return self._attribute(_MULTIPROCESSORS)

    def nominal_rates(self) -> tuple[float, float]:
        """The cycles of all its multiprocessors, and the bytes of its memory, in 10⁹ a second."""
        clock, memory_clock, bits = map(self._attribute, (_CLOCK, _MEMORY_CLOCK, _BUS_WIDTH))
        # Clocks are in kHz, and memory moves data on both edges.
        return clock * self.multiprocessors / 1e6, 2 * memory_clock * bits / 8 / 1e6


@functools.cache
def driver() -> Driver:
    return Driver()
