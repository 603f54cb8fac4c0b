"""The element types that NumPy lacks, such as bfloat16 and int4. Kernels only move them, as unsigned integers."""

from __future__ import annotations

from typing import Any

import numpy as np


def is_storage_only(dtype: np.dtype[Any]) -> bool:
    return dtype.isbuiltin == 2


def stored_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"u{dtype.itemsize}") if is_storage_only(dtype) else dtype


def dtype_named(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401  Teaches NumPy the name. Most models can do without the import.
    return np.dtype(name)


def number_kind(dtype: np.dtype[Any]) -> str:
    """As `dtype.kind`, which says nothing of a storage-only type."""
    return ("f" if "float" in dtype.name else dtype.name[0]) if is_storage_only(dtype) else dtype.kind


def tensor_type(dtype: str) -> str:
    """As ONNX writes the type of a tensor whose elements NumPy calls so."""
    name = {"float32": "float", "float64": "double", "object": "string"}.get(dtype, dtype)
    return f"tensor({name.replace('_', '')})"
