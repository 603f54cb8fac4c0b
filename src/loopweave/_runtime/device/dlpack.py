"""Reads and makes the capsules of DLPack, in the form before its version 1, which every library still speaks."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, PYFUNCTYPE, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from types import SimpleNamespace
from typing import Any

import numpy as np

from loopweave._support.dtypes import dtype_named, stored_as

CUDA, CUDA_MANAGED = 2, 13
_BFLOAT, _BOOL = 4, 6
_FAMILIES = {0: "int", 1: "uint", 2: "float", _BFLOAT: "bfloat", 5: "complex"}
_open = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Tensor(ctypes.Structure):
    """`DLTensor`."""

    _fields_ = (
        *(("data", c_uint64), ("device_type", c_int32), ("device_id", c_int32), ("rank", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.lanes != 1 or self.code not in (*_FAMILIES, _BOOL) or self.bits % 8:
            raise TypeError(f"its DLPack type, of code {self.code} and {self.bits} bits, is not supported")
        return dtype_named("bool" if self.code == _BOOL else f"{_FAMILIES[self.code]}{self.bits}")


def tensor_in(capsule: Any) -> Tensor:
    """The capsule is not used up, so it keeps the memory alive until it goes itself."""
    return Tensor.from_address(_open(capsule, b"dltensor"))


def capsule_of(interface: dict[str, Any], dtype: np.dtype[Any], owner: object) -> Any:
    """NumPy makes it, since its deleter must be C. That array is never read, and nothing else sees it."""
    if stored_as(dtype) != dtype and dtype.name != "bfloat16":
        raise BufferError(f"{dtype} cannot be given through DLPack")
    # NumPy takes no null address, even for no elements.
    address = interface["data"][0]
    host = interface | {"typestr": stored_as(dtype).str, "data": (address or dtype.itemsize, False)}
    capsule = np.asarray(SimpleNamespace(__array_interface__=host, owner=owner)).__dlpack__()
    tensor = tensor_in(capsule)
    tensor.data, tensor.device_type = address, CUDA
    if dtype.name == "bfloat16":
        tensor.code = _BFLOAT
    return capsule
