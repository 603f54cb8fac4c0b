"""MLIR types from NumPy's, and questions about them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.builtin import IndexType, IntAttr, IntegerType, MemRefType, StridedLayoutAttr, VectorType
from xdsl.ir import Attribute

from loopweave._support.symbolic import Dim

INDEX = IndexType()
_FLOATS = {16: builtin.f16, 32: builtin.f32, 64: builtin.f64}


@functools.cache
def integer(bits: int) -> IntegerType:
    return IntegerType(bits)


def floating(bits: int) -> Attribute:
    return _FLOATS[bits]


def from_dtype(dtype: np.dtype[Any]) -> Attribute:
    """Integers are signless, as in MLIR: the ops say how to read them."""
    if dtype.kind == "f":
        return floating(8 * dtype.itemsize)
    return integer(1 if dtype.kind == "b" else 8 * dtype.itemsize)


def element_of(kind: Attribute) -> Attribute:
    element: Attribute = kind.element_type if isinstance(kind, VectorType | MemRefType) else kind
    return element


def is_float(kind: Attribute) -> bool:
    return not isinstance(element_of(kind), IntegerType | IndexType)


def bits_of(kind: Attribute) -> int:
    element: Any = element_of(kind)
    return 64 if isinstance(element, IndexType) else int(element.bitwidth)


def bytes_of(kind: Attribute) -> int:
    """The memory that one element takes."""
    return (bits_of(kind) + 7) // 8


def lanes_of(kind: Attribute) -> int | None:
    return kind.get_shape()[0] if isinstance(kind, VectorType) else None


@functools.cache
def vector(element: Attribute, lanes: int | None) -> Attribute:
    return element if lanes is None else VectorType(element, [lanes])


def _known(value: Dim) -> int | None:
    return value if isinstance(value, int) else None


def memref(
    element: Attribute, shape: Sequence[Dim], strides: Sequence[Dim] | None = None, offset: Dim = 0
) -> MemRefType:
    sizes = [size if isinstance(size, int) else builtin.DYNAMIC_INDEX for size in shape]
    if strides is None:
        return MemRefType(element, sizes)
    return MemRefType(element, sizes, StridedLayoutAttr([_known(s) for s in strides], _known(offset)))


def flat(element: Attribute) -> MemRefType:
    return MemRefType(element, [builtin.DYNAMIC_INDEX])


def shape_of(kind: Attribute) -> list[int | None]:
    assert isinstance(kind, MemRefType)
    return [None if size == builtin.DYNAMIC_INDEX else size for size in kind.get_shape()]


def has_unit_stride(kind: Attribute) -> bool:
    """Whether neighbours along a memref's last axis are neighbours in memory."""
    assert isinstance(kind, MemRefType)
    if isinstance(kind.layout, StridedLayoutAttr):
        return kind.layout.strides.data[-1:] == (IntAttr(1),)
    return isinstance(kind.layout, builtin.NoneAttr) and bool(kind.get_shape())
