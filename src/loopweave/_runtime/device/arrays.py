"""`loopweave.DeviceArray`, and other libraries' tensors seen as one."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from loopweave._runtime.device import dlpack
from loopweave._runtime.device.driver import driver
from loopweave._runtime.device.streams import Stream, stream_from
from loopweave._support.errors import BackendError, InputError

_NO_ORDER = -1
"""A consumer's stream, in DLPack, if it sees to the order itself."""


class _Use:
    """Of some memory, which all its views share."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.check: Callable[[], None] | None = None
        """Raises the error of the run that wrote it, once that has ended."""


class _Allocation:
    def __init__(self, count: int, use: _Use) -> None:
        self.address = driver().allocate(count, use.stream.handle)
        weakref.finalize(self, _free, self.address, use).atexit = False


def _free(address: int, use: _Use) -> None:
    with suppress(BackendError):
        driver().call("cuMemFreeAsync", address, use.stream.handle)


def _dense_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class DeviceArray:
    """An array in the first GPU's memory. Other libraries take it through DLPack or `__cuda_array_interface__`.

    It has `shape`, `dtype` and `strides` as in NumPy, and an `address`. Work on it may still be queued.
    """

    def __init__(
        self,
        address: int,
        shape: Sequence[int],
        dtype: DTypeLike,
        strides: Sequence[int] | None = None,
        *,
        owner: object = None,
        stream: Any = None,
        is_writable: bool = True,
    ) -> None:
        """A view of memory that `owner` keeps alive, and that is ready in the order of `stream`."""
        self.address, self.shape, self.dtype = address, tuple(shape), np.dtype(dtype)
        self.ndim, self.size, self.itemsize = len(self.shape), math.prod(self.shape), self.dtype.itemsize
        self.nbytes = self.size * self.itemsize
        self.strides = _dense_strides(self.shape, self.itemsize) if strides is None else tuple(strides)
        self.is_writable, self._owner, self._use = is_writable, owner, _Use(stream_from(stream))

    @classmethod
    def empty(cls, shape: Sequence[int], dtype: DTypeLike, stream: Any = None) -> DeviceArray:
        array = cls(0, shape, dtype, stream=stream)
        if min(array.shape, default=0) < 0 or array.dtype.hasobject or array.dtype.kind in "SU":
            raise InputError(f"a GPU cannot hold an array of {array.dtype} with the shape {list(shape)}")
        if array.nbytes:
            array._owner = allocation = _Allocation(array.nbytes, array._use)
            array.address = allocation.address
        return array

    @classmethod
    def zeros(cls, shape: Sequence[int], dtype: DTypeLike, stream: Any = None) -> DeviceArray:
        array = cls.empty(shape, dtype, stream)
        if array.nbytes:
            driver().call("cuMemsetD8Async", array.address, 0, array.nbytes, array.stream.handle)
        return array

    @classmethod
    def from_numpy(cls, values: ArrayLike, stream: Any = None) -> DeviceArray:
        values = np.asarray(values)
        array = cls.empty(values.shape, values.dtype, stream)
        array.assign(values)
        return array

    @property
    def stream(self) -> Stream:
        """The one that used it last."""
        return self._use.stream

    @property
    def is_contiguous(self) -> bool:
        steps = zip(self.shape, self.strides, _dense_strides(self.shape, self.itemsize))
        return not self.size or all(size == 1 or stride == dense for size, stride, dense in steps)

    @property
    def span(self) -> tuple[int, int]:
        """The address of its lowest byte, and the one past its highest."""
        if not self.size:
            return self.address, self.address
        reaches = [stride * (size - 1) for size, stride in zip(self.shape, self.strides)]
        below, above = sum(n for n in reaches if n < 0), sum(n for n in reaches if n > 0)
        return self.address + below, self.address + above + self.itemsize

    def view(self, dtype: DTypeLike, shape: Sequence[int] | None = None) -> DeviceArray:
        """The first bytes of a contiguous array, as another type or shape."""
        wanted = self.shape if shape is None else shape
        view = DeviceArray(self.address, wanted, dtype, owner=self._owner, is_writable=self.is_writable)
        if view.nbytes > self.nbytes or not self.is_contiguous:
            raise InputError(f"{self!r} cannot be seen as {view!r}")
        view._use = self._use
        return view

    def wait(self) -> None:
        """Until the work on it has ended. If the run that wrote it failed, that error is raised here."""
        driver().call("cuStreamSynchronize", self.stream.handle)
        if self._use.check is not None:
            self._use.check()

    def numpy(self) -> NDArray[Any]:
        """A copy in the host's memory. It waits for the work on this array."""
        start, end = self.span
        memory = np.empty(end - start, np.uint8)
        if memory.size:
            driver().call("cuMemcpyDtoHAsync_v2", memory.ctypes.data, start, memory.size, self.stream.handle)
        self.wait()
        return np.ndarray(self.shape, self.dtype, memory, self.address - start, self.strides if self.size else None)

    def tobytes(self) -> bytes:
        return self.numpy().tobytes()

    def assign(self, values: NDArray[Any] | DeviceArray) -> None:
        """Queues a copy of as many elements of the same type. An array on the host may be changed at once."""
        is_on_host = isinstance(values, np.ndarray)
        is_dense = self.is_contiguous and (isinstance(values, np.ndarray) or values.is_contiguous)
        if (values.size, values.dtype) != (self.size, self.dtype) or not is_dense or not self.is_writable:
            raise InputError(f"{self!r} cannot be assigned {values.size} elements of {values.dtype}")
        if not self.size:
            return
        if is_on_host:
            # The driver has read pageable memory by the time it returns, but the caller's may be page-locked.
            pageable = np.array(values, order="C")
            driver().call("cuMemcpyHtoDAsync_v2", self.address, pageable.ctypes.data, self.nbytes, self.stream.handle)
        elif isinstance(values, DeviceArray) and values.address != self.address:
            values._move_to(self.stream)
            driver().call("cuMemcpyDtoDAsync_v2", self.address, values.address, self.nbytes, self.stream.handle)
            self._use.check = values._use.check

    def _move_to(self, stream: Stream) -> None:
        driver().order(self.stream.handle, stream.handle)
        self._use.stream = stream

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.dtype.kind == "V" or self.dtype.isbuiltin == 2:
            raise AttributeError(f"the interface has no name for {self.dtype}; use DLPack")
        return self._interface() | {"stream": self.stream.handle}

    def _interface(self) -> dict[str, Any]:
        data = self.address if self.size else 0, not self.is_writable
        strides = None if self.is_contiguous else self.strides
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": strides}

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, 0

    def __dlpack__(
        self, *, stream: int | None = None, max_version: object = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        if copy or not self.is_writable or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("only a writable array can be given, where it lies; `numpy` makes a copy on the host")
        if stream != _NO_ORDER:
            driver().order(self.stream.handle, stream_from(stream).handle)
        return dlpack.capsule_of(self._interface(), self.dtype, self)

    def __array__(self, *_: Any, **__: Any) -> NDArray[Any]:
        raise TypeError("it lies on a GPU; its method `numpy` makes a copy on the host")

    def __repr__(self) -> str:
        return f"<loopweave.DeviceArray {self.dtype}{list(self.shape)}>"


def is_on_device(value: Any) -> bool:
    if type(value) is np.ndarray:
        return False
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
    return hasattr(value, "__cuda_array_interface__")


def as_device_array(value: Any, stream: Stream, what: str) -> DeviceArray:
    """With no copy. Whatever is queued for it so far comes before the stream's next work."""
    if isinstance(value, DeviceArray):
        value._move_to(stream)
        return value
    try:
        array, device = _from_dlpack(value, stream) if hasattr(value, "__dlpack__") else _from_interface(value, stream)
    except (TypeError, ValueError, KeyError, RuntimeError, BufferError, BackendError) as error:
        raise InputError(f"{what} cannot be used as an array on the GPU: {error}") from None
    if device:
        raise InputError(
            f"{what} lies on GPU {device}", hint="only the first is used; choose it by CUDA_VISIBLE_DEVICES"
        )
    if array.address % min(array.itemsize, 8) or not array.dtype.isnative:
        raise InputError(f"{what} is not aligned, or not in this machine's byte order")
    return array


def _from_dlpack(value: Any, stream: Stream) -> tuple[DeviceArray, int]:
    tensor = dlpack.tensor_in(capsule := value.__dlpack__(stream=stream.handle))
    dtype, rank = tensor.dtype, tensor.rank
    strides = [stride * dtype.itemsize for stride in tensor.strides[:rank]] if tensor.strides else None
    address, shape = tensor.data + tensor.byte_offset, tensor.shape[:rank] if rank else ()
    return DeviceArray(address, shape, dtype, strides, owner=capsule, stream=stream), tensor.device_id


def _from_interface(value: Any, stream: Stream) -> tuple[DeviceArray, int]:
    given = value.__cuda_array_interface__
    if given.get("mask") is not None:
        raise ValueError("it has a mask")
    (address, is_read_only), layout = given["data"], (given["shape"], given["typestr"], given.get("strides"))
    array = DeviceArray(address or 0, *layout, owner=value, stream=stream, is_writable=not is_read_only)
    device = driver().device_of(address) if array.size else 0
    if given.get("stream") and not device:
        driver().order(given["stream"], stream.handle)
    return array, device


def written_by(array: DeviceArray, check: Callable[[], None]) -> None:
    array._use.check = check
