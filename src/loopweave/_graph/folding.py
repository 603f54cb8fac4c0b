"""The compile-time values of views, for constant folding and for ops that need to know a shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.nodes import KNOWN, Constant, Iota, Shape, Sizes, View
from loopweave._support.symbolic import dot

# Folding may create a constant this large from smaller ones; beyond it, a kernel does the work.
MAX_FOLDED_ELEMENTS = 1 << 22
MAX_SYMBOLIC_ELEMENTS = 256


def static(shape: Shape) -> tuple[int, ...] | None:
    return cast("tuple[int, ...]", shape) if all(isinstance(size, int) for size in shape) else None


def value_of(view: View) -> NDArray[Any] | None:
    """The numbers that `view` holds, without copying them, if they are known."""
    shape, strides, node = static(view.shape), static(view.strides), view.node
    if shape is None:
        return None
    if 0 in shape:
        return np.empty(shape, view.dtype)
    if isinstance(node, Sizes):
        sizes = sizes_of(view)
        known = sizes is not None and all(isinstance(size, int) for size in sizes.flat)
        return np.array(sizes, view.dtype) if known else None
    if strides is None or not isinstance(view.offset, int):
        return None
    if isinstance(node, Constant):
        steps = [stride * view.dtype.itemsize for stride in strides]
        return np.ndarray(shape, view.dtype, node.data, view.offset * view.dtype.itemsize, steps)
    if isinstance(node, Iota) and math.prod(shape) <= MAX_FOLDED_ELEMENTS:
        grid = np.indices(shape, np.int64, sparse=True)
        return np.asarray(view.offset + sum(axis * stride for axis, stride in zip(grid, strides)), np.int64)
    return None


def sizes_of(view: View) -> NDArray[Any] | None:
    """A small integer tensor's elements as numbers and symbolic expressions, if they are known."""
    shape, node = static(view.shape), view.node
    if shape is None or math.prod(shape) > MAX_SYMBOLIC_ELEMENTS or view.dtype.kind not in "biu":
        return None
    if not isinstance(node, Sizes | Iota):
        value = value_of(view)
        return None if value is None else np.array(value.astype(np.int64).tolist(), object).reshape(shape)
    result = np.empty(shape, object)
    for index in np.ndindex(shape):
        position = view.offset + dot(index, view.strides)
        if isinstance(node, Iota):
            result[index] = position
        elif isinstance(position, int):
            result[index] = node.data[position]
        else:
            return None
    return result


def foldable(operands: Sequence[View], shape: Shape) -> list[NDArray[Any]] | None:
    """The operands' values, if all are known and a result of `shape` is worth storing."""
    sizes = static(shape)
    if sizes is None or not all(isinstance(o.node, KNOWN) or 0 in o.shape for o in operands):
        return None
    stored = sum(operand.node.data.size for operand in operands if isinstance(operand.node, Constant))
    if math.prod(sizes) > max(stored, MAX_FOLDED_ELEMENTS):
        return None
    values = [value for operand in operands if (value := value_of(operand)) is not None]
    return values if len(values) == len(operands) else None


def scalar_of(view: View) -> Any:
    """The one number that a constant view repeats, or None."""
    if isinstance(view.node, Constant) and all(stride == 0 for stride in view.strides):
        value = value_of(view.permute([])) if view.node.data.size else None
        return None if value is None else value.item()
    return None
