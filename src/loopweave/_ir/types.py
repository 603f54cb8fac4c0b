"""MLIR types from NumPy's, and questions about them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType, StridedLayoutAttr, VectorType
from xdsl.ir import Attribute

from loopweave._support.memo import by_identity
from loopweave._support.symbolic import Dim

INDEX = IndexType()
_NO_SPACE = builtin.NoneAttr()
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


@by_identity
def element_of(kind: Attribute) -> Attribute:
    element: Attribute = kind.element_type if isinstance(kind, VectorType | MemRefType) else kind
    return element


def is_number(kind: Attribute) -> bool:
    """Whether it is a scalar type that code can be generated for."""
    return kind == INDEX or kind in _FLOATS.values() or any(kind == integer(n) for n in (1, 8, 16, 32, 64))


def is_number_or_vector(kind: Attribute) -> bool:
    if isinstance(kind, VectorType):
        return (
            len(kind.get_shape()) == 1
            and not kind.get_num_scalable_dims()
            and is_number(kind.element_type)
            and kind.get_shape() != (0,)
        )
    return is_number(kind)


@by_identity
def is_float(kind: Attribute) -> bool:
    return not isinstance(element_of(kind), IntegerType | IndexType)


@by_identity
def bits_of(kind: Attribute) -> int:
    element: Any = element_of(kind)
    return 64 if isinstance(element, IndexType) else int(element.bitwidth)


def bytes_of(kind: Attribute) -> int:
    """The memory that one element takes."""
    return (bits_of(kind) + 7) // 8


@by_identity
def lanes_of(kind: Attribute) -> int | None:
    return math.prod(kind.get_shape()) if isinstance(kind, VectorType) else None


@functools.cache
def vector(element: Attribute, lanes: int | None) -> Attribute:
    return element if lanes is None else VectorType(element, [lanes])


def _known(value: Dim) -> int | None:
    return value if isinstance(value, int) else None


def memref(
    element: Attribute,
    shape: Sequence[Dim],
    strides: Sequence[Dim] | None = None,
    offset: Dim = 0,
    space: Attribute = _NO_SPACE,
) -> MemRefType:
    sizes = tuple(size if isinstance(size, int) else builtin.DYNAMIC_INDEX for size in shape)
    return _memref(element, sizes, None if strides is None else tuple(map(_known, strides)), _known(offset), space)


@functools.lru_cache(1024)
def _memref(
    element: Attribute,
    sizes: tuple[int, ...],
    strides: tuple[int | None, ...] | None,
    offset: int | None,
    space: Attribute,
) -> MemRefType:
    if strides is None:
        return MemRefType(element, sizes, memory_space=space)
    return MemRefType(element, sizes, StridedLayoutAttr(strides, offset), space)


def flat(element: Attribute) -> MemRefType:
    return _memref(element, (builtin.DYNAMIC_INDEX,), None, 0, _NO_SPACE)


def shape_of(kind: Attribute) -> list[int | None]:
    assert isinstance(kind, MemRefType)
    return [None if size == builtin.DYNAMIC_INDEX else size for size in kind.get_shape()]


def static_bytes(kind: Attribute) -> int:
    """Of a memref, with each dynamic size taken as 1."""
    return bytes_of(kind) * math.prod(1 if size is None else size for size in shape_of(kind))


def fill_in(known: Sequence[int | None], dynamic: Iterator[Dim]) -> list[Dim]:
    return [next(dynamic) if number is None else number for number in known]


def is_dense(kind: Attribute) -> bool:
    return isinstance(kind, MemRefType) and isinstance(kind.layout, builtin.NoneAttr)


def strides_of(kind: Attribute) -> list[int | None] | None:
    """None unless the layout is given as strides."""
    assert isinstance(kind, MemRefType)
    return list(kind.layout.get_strides()) if isinstance(kind.layout, StridedLayoutAttr) else None


@by_identity
def has_unit_stride(kind: Attribute) -> bool:
    """Whether neighbours along a memref's last axis are neighbours in memory."""
    return bool(shape_of(kind)) if is_dense(kind) else (strides_of(kind) or [None])[-1] == 1


@functools.cache
def is_one_to_one(kind: Attribute) -> bool:
    """Whether different subscripts are sure to name different elements."""
    if is_dense(kind):
        return True
    strides = strides_of(kind)
    if strides is None or None in strides:
        return False
    reach: float = 1
    for stride, size in sorted(
        (abs(stride or 0), math.inf if n is None else n) for stride, n in zip(strides, shape_of(kind))
    ):
        if stride < reach:
            return False
        reach += stride * (size - 1)
    return True
