"""Tensors as NumPy arrays over the same memory, and back."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from loopweave._driver.pytorch.describing import DTYPES
from loopweave._support.dtypes import dtype_named

_NUMPY_TYPES = {dtype: dtype_named(name) for dtype, name in DTYPES.items()}


def memory_of(tensor: torch.Tensor) -> NDArray[Any]:
    """From its first element to its last. It is for reading, and does not keep the tensor alive.

    `Tensor.numpy` would count as a write, and fix the size of the storage for good.
    """
    dtype, count = _NUMPY_TYPES[tensor.dtype], tensor.numel()
    if not count:
        return np.empty(0, dtype)
    if not tensor.is_contiguous():
        count = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return np.frombuffer((ctypes.c_char * (count * dtype.itemsize)).from_address(tensor.const_data_ptr()), dtype)


def tensor_of(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype == _NUMPY_TYPES[torch.bfloat16]:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
