"""Tensors as NumPy arrays over the same memory, and back."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from loopweave._driver.pytorch.describing import DTYPES
from loopweave._support.dtypes import dtype_named

NUMPY_TYPES = {dtype: dtype_named(name) for dtype, name in DTYPES.items()}


def span_of(tensor: torch.Tensor) -> int:
    """The elements in memory from its first to its last."""
    if tensor.is_contiguous():
        return int(tensor.numel())
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))


def memory_of(tensor: torch.Tensor) -> NDArray[Any]:
    """Its span, for reading. It does not keep the tensor alive, and for one on a GPU it is a copy.

    `Tensor.numpy` would count as a write, and fix the size of the storage for good.
    """
    dtype, count = NUMPY_TYPES[tensor.dtype], span_of(tensor)
    if not count:
        return np.empty(0, dtype)
    if not tensor.is_cpu:
        return tensor.detach().as_strided([count], [1]).cpu().view(torch.uint8).numpy().view(dtype)  # type: ignore[no-any-return]
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(tensor.const_data_ptr())
    return np.frombuffer(memoryview(memory), dtype)


def tensor_of(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype == NUMPY_TYPES[torch.bfloat16]:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
