"""Ops that make tensors from attributes and sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from loopweave._frontend.operands import known_numbers, known_sizes, normal_axis
from loopweave._frontend.registry import lowers
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._graph.primitives import widened
from loopweave._graph.scope import invalid, require_le
from loopweave._graph.tensor import Tensor, apply, constant, iota, sizes, where
from loopweave._support.symbolic import ceil_div, maximum


@lowers("Constant")
def literal(
    *,
    value: Tensor | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Tensor:
    for number, dtype in ((value_float, FLOAT32), (value_floats, FLOAT32), (value_int, INT64), (value_ints, INT64)):
        if number is not None:
            return constant(number, dtype)
    if value is None:
        raise invalid("it has no value")
    return value


@lowers("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    extents = known_sizes(shape, "shape")
    for extent in extents:
        require_le(0, extent, f"the size {extent} is negative")
    return (constant(0, FLOAT32) if value is None else value.permute([])).broadcast(extents)


@lowers("Shape")
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return sizes(x.shape[start:end])


@lowers("Size")
def size_of(x: Tensor) -> Tensor:
    return sizes([x.size]).permute([])


@lowers("Range")
def arange(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    (step,) = known_numbers(delta, "delta")
    if step == 0:
        raise invalid("delta is 0")
    if start.dtype.kind == "f":
        (first,), (last,) = known_numbers(start, "start"), known_numbers(limit, "limit")
        start, delta = widened(start.permute([])), widened(delta.permute([]))
        positions = iota(max(math.ceil((last - first) / step), 0)).cast(start.dtype)
        return (positions * delta + start).cast(limit.dtype)
    (first,), (last,) = known_sizes(start, "start"), known_sizes(limit, "limit")
    count = maximum(ceil_div(last - first if step > 0 else first - last, abs(step)), 0)
    return iota(count, first, step).cast(start.dtype)


@lowers("Trilu")
def triangle(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    rows, columns = x.shape[-2:]
    diagonals = iota(1).restride([rows, columns], [-1, 1])
    offset = 0 if k is None else k.permute([])
    return where(diagonals >= offset if upper else diagonals <= offset, x, 0)


@lowers("OneHot", since=11)
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    axis = normal_axis(axis, indices.rank + 1)
    (count,) = known_sizes(depth.cast(INT64), "depth")
    require_le(0, count, f"the depth {count} is negative")
    hot = indices.cast(INT64).unsqueeze(axis)
    positions = iota(count).scatter_axes([0], [count, *[1] * (hot.rank - axis - 1)])
    return where(apply("eq", where(hot < 0, hot + count, hot), positions), values.select(0, 1), values.select(0, 0))
