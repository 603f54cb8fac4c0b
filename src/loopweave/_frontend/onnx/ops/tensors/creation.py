"""Ops that make tensors from attributes and sizes."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._frontend.onnx.operands import as_int64, integers, known_sizes, normal_axis, only
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._frontend.onnx.structures.text import text_constant
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.primitives import widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, sizes, where
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import FLOAT32, FLOAT64, INT64
from loopweave._support.symbolic import MAX_DIMENSION, ceil_div, maximum


@lowers("Constant")
def literal(
    *,
    value: Tensor | Text | None = None,
    sparse_value: Tensor | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
    value_string: str | None = None,
    value_strings: Sequence[str] | None = None,
) -> Tensor | Text:
    if value_string is not None or value_strings is not None:
        return text_constant(value_strings if value_string is None else value_string)
    for number, dtype in ((value_float, FLOAT32), (value_floats, FLOAT32), (value_int, INT64), (value_ints, INT64)):
        if number is not None:
            return constant(number, dtype)
    if (tensor := value or sparse_value) is None:
        raise invalid("it has no value")
    return tensor


@lowers("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    extents = known_sizes(shape, "shape")
    return (constant(0, FLOAT32) if value is None else only(value, "value")).broadcast(extents)


@moves("Shape")
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return sizes(x.shape[start:end])


@moves("Size")
def size_of(x: Tensor) -> Tensor:
    return sizes([x.size]).permute([])


@lowers("Range")
def arange(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    first, last, step = (widened(only(*pair)) for pair in ((start, "start"), (limit, "limit"), (delta, "delta")))
    if (stride := scalar_of(step)) == 0:
        raise invalid("delta is 0")
    if start.dtype.kind != "f" and step.dtype.kind == "f":
        raise invalid(f"start is {start.dtype}, but delta is {delta.dtype}")
    if start.dtype.kind == "f":
        turns = apply("ceil", (last - first).cast(FLOAT64) / step.cast(FLOAT64))
        count = where(turns <= MAX_DIMENSION, apply("max", turns, 0), -1).cast(INT64)
    else:
        (begin,), (end,) = integers(first, "start"), integers(last, "limit")
        if stride is not None and not isinstance(begin, Tensor) and not isinstance(end, Tensor):
            length = maximum(ceil_div(end - begin if stride > 0 else begin - end, abs(stride)), 0)
            return iota(length, begin, stride).cast(start.dtype)
        span, wide = as_int64(end) - as_int64(begin), step.cast(INT64)
        count = apply("max", (where(wide < 0, -span, span) + apply("abs", wide) - 1) / apply("abs", wide), 0)
    return (iota(measure(count, "the length of the range")).cast(step.dtype) * step + first).cast(start.dtype)


@lowers("EyeLike", any_type=True)
def eye_like(x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    rows, columns = x.shape
    return convert(iota(1).restride([rows, columns], [-1, 1]).equals(k), x.dtype if dtype is None else dtype_of(dtype))


@lowers("Trilu")
def triangle(x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    rows, columns = x.shape[-2:]
    diagonals = iota(1).restride([rows, columns], [-1, 1])
    offset = 0 if k is None else k.permute([])
    return where(diagonals >= offset if upper else diagonals <= offset, x, 0)


@lowers("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1, opset: int) -> Tensor:
    axis = normal_axis(axis, indices.rank + 1)
    (count,) = known_sizes(depth.cast(INT64), "depth")
    hot = indices.cast(INT64).unsqueeze(axis)
    positions = iota(count).scatter_axes([0], [count, *[1] * (hot.rank - axis - 1)])
    require_equal(values.size, 2, "it needs two values")
    hot = where(hot < 0, hot + count, hot) if opset >= 11 else hot
    return where(hot.equals(positions), values.select(0, 1), values.select(0, 0))
