"""`OrtValue`, and arrays at addresses that a caller gives."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._driver.session.providers import names_gpu
from loopweave._runtime.device.arrays import DeviceArray, as_device_array, is_on_device
from loopweave._runtime.device.streams import current_stream
from loopweave._support.dtypes import is_storage_only, stored_as, tensor_type
from loopweave._support.errors import UsageError


def element_dtype(element_type: Any) -> np.dtype[Any]:
    """From a NumPy type, or from the number that ONNX gives it."""
    try:
        if isinstance(element_type, int):
            from onnx.helper import tensor_dtype_to_np_dtype

            element_type = tensor_dtype_to_np_dtype(element_type)
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    except (KeyError, TypeError):
        raise UsageError(f"{element_type!r} is not an element type") from None


def _require_whole_bytes(dtype: np.dtype[Any]) -> None:
    """ONNX Runtime packs the types that are narrower than a byte, where our arrays give each element a byte."""
    if dtype.kind in "OUS" or (is_storage_only(dtype) and dtype.itemsize == 1 and "8" not in dtype.name):
        raise UsageError(f"raw memory cannot be read as {dtype}", hint="give an array of that type")


def array_at(address: int, shape: Sequence[int], element_type: Any, *, on_gpu: bool) -> Any:
    """The caller keeps the memory alive."""
    dtype, shape = element_dtype(element_type), tuple(shape)
    _require_whole_bytes(dtype)
    if 0 in shape:
        return DeviceArray(0, shape, dtype) if on_gpu else np.empty(shape, dtype)
    if not address or min(shape, default=0) < 0:
        raise UsageError(f"no buffer of the shape {list(shape)} can lie at the address {address!r}")
    if on_gpu:
        return DeviceArray(int(address), shape, dtype)
    interface = {"version": 3, "data": (int(address), False), "shape": shape, "typestr": stored_as(dtype).str}
    array = np.asarray(SimpleNamespace(__array_interface__=interface))
    return array.view(dtype) if is_storage_only(dtype) else array


def unwrapped(value: Any) -> Any:
    """What an `OrtValue` holds, be it ours or ONNX Runtime's. Anything else stays as it is."""
    if isinstance(value, OrtValue):
        return value._value
    return value.numpy() if type(value).__name__ == "OrtValue" else value


def _finished(array: DeviceArray) -> DeviceArray:
    """Users of ONNX Runtime take a value's address, and expect its contents on any stream."""
    array.wait()
    return array


def on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, DeviceArray) else value


class OrtValue:
    """An input or an output. A tensor on the host shares its memory with the array that it was made from."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        array = np.asarray(numpy_obj, order="C")
        return cls(_finished(DeviceArray.from_numpy(array)) if names_gpu(device_type, device_id) else array)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> OrtValue:
        """The same bytes, as another type."""
        _require_whole_bytes(dtype := element_dtype(onnx_element_type))
        if dtype.itemsize != data.itemsize:
            raise UsageError(f"an array of {data.dtype} cannot be read as {dtype}, which has another size")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: Any = None,
    ) -> OrtValue:
        is_on_gpu = names_gpu(device_type if memory_info is None else memory_info.name.lower(), device_id)
        layout = tuple(shape), element_dtype(element_type)
        return cls(_finished(DeviceArray.zeros(*layout)) if is_on_gpu else np.zeros(*layout))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        if is_on_device(data):
            return cls(as_device_array(data, current_stream([data]), "the tensor"))
        try:
            array = np.from_dlpack(data)
        except (AttributeError, BufferError, RuntimeError, TypeError) as error:
            raise UsageError(f"this is no DLPack tensor in the host's memory: {error}") from None
        if not array.flags.c_contiguous:
            raise UsageError("a DLPack tensor must be contiguous")
        return cls(array)

    def _tensor(self) -> NDArray[Any] | DeviceArray:
        if not isinstance(self._value, np.ndarray | DeviceArray):
            raise UsageError("this value is not a tensor")
        return self._value

    def numpy(self) -> NDArray[Any]:
        tensor = self._tensor()
        return tensor.numpy() if isinstance(tensor, DeviceArray) else tensor

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **settings: Any) -> Any:
        return self._tensor().__dlpack__(**settings)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor().__dlpack_device__()

    def data_ptr(self) -> int:
        if not (tensor := self._tensor()).size:
            return 0
        return tensor.address if isinstance(tensor, DeviceArray) else tensor.ctypes.data

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, DeviceArray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._value:
            return f"seq({OrtValue(self._value[0]).data_type()})"
        dtype = self._tensor().dtype
        return tensor_type("object" if dtype.kind == "U" else dtype.name)

    def element_type(self) -> int:
        from onnx.helper import np_dtype_to_tensor_dtype

        return int(np_dtype_to_tensor_dtype(self._tensor().dtype))

    def tensor_size_in_bytes(self) -> int:
        return self._tensor().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray | DeviceArray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and all(isinstance(item, np.ndarray) for item in self._value)

    def update_inplace(self, data: Any) -> None:
        own, new = self._tensor(), unwrapped(data)
        new = new if isinstance(new, DeviceArray) else np.asarray(new)
        if new.size != own.size or new.dtype != own.dtype:
            have, want = (f"{array.size} elements of {array.dtype}" for array in (new, own))
            raise UsageError(f"a value that has {want} cannot be updated with {have}")
        if isinstance(own, DeviceArray):
            own.assign(new)
            _finished(own)
        else:
            own[...] = on_host(new).reshape(own.shape)


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise UsageError(f"there are {len(src)} sources for {len(dst)} destinations")
    for source, destination in zip(src, dst):
        destination.update_inplace(source)
