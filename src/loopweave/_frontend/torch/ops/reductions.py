"""Reductions, scans, softmax and sorting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from loopweave._frontend.onnx.ops.layers import normalization
from loopweave._frontend.onnx.ops.math.reductions import average, position_of, total
from loopweave._frontend.onnx.ops.tensors.selection import top_k
from loopweave._frontend.torch.registry import Call, axes_of, lowers, typed, with_axis
from loopweave._graph import composites
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import reduce, reshape
from loopweave._graph.build.tensor import Tensor, apply, sizes
from loopweave._graph.nodes import BOOL
from loopweave._support.symbolic import Dim, product

Dims = Sequence[int] | int | None
_ON_BOOLEANS = {"add": "max", "mul": "min"}


def _axes(x: Tensor, dims: Dims) -> list[int]:
    return axes_of(x, [dims] if isinstance(dims, int) else dims)


def _reducing(op: str) -> Callable[..., Tensor]:
    def lower(call: Call, x: Tensor, dims: Dims = None, _keepdim: bool = False) -> Tensor:
        return reduce(_ON_BOOLEANS.get(op, op) if call.dtype == BOOL else op, typed(x, call.working), _axes(x, dims))

    return lower


lowers("sum.dim_IntList", "sum.default")(_reducing("add"))
lowers("prod.default", "prod.dim_int")(_reducing("mul"))
lowers("amax.default", "max.default")(_reducing("max"))
lowers("amin.default", "min.default")(_reducing("min"))


@lowers("any.default", "any.dim", "any.dims")
def any_along(_: Call, x: Tensor, dims: Dims = None, _keepdim: bool = False) -> Tensor:
    return reduce("max", x.cast(BOOL), [] if dims == [] else _axes(x, dims))


@lowers("mean.dim", "mean.default")
def mean(call: Call, x: Tensor, dims: Dims = None, _keepdim: bool = False) -> Tensor:
    return average(typed(x, call.working), _axes(x, dims))


@lowers("var.correction", "var_mean.correction")
def variance(_: Call, x: Tensor, dims: Dims, correction: float | None, _keepdim: bool) -> tuple[Tensor, Tensor]:
    centre = average(x, axes := _axes(x, dims))
    freedom = typed(product(x.shape[axis] for axis in axes), x.dtype) - (1 if correction is None else correction)
    return total((x - centre) * (x - centre), axes) / apply("max", freedom, 0), centre


def _position(op: str, _: Call, x: Tensor, dim: int | None, _keepdim: bool) -> Tensor:
    x, axis = (reshape(x, [x.size]), 0) if dim is None else with_axis(x, dim)
    return position_of(op, x, axis=axis)


def _extreme(op: str, call: Call, x: Tensor, dim: int, keepdim: bool) -> list[Tensor]:
    return [reduce(op, x, _axes(x, dim)), _position(op, call, x, dim, keepdim)]


for _op in ("max", "min"):
    lowers(f"{_op}.dim")(partial(_extreme, _op))
    lowers(f"arg{_op}.default")(partial(_position, _op))


@lowers("cumsum.default")
def cumulative_sum(call: Call, x: Tensor, dim: int) -> Tensor:
    return prefix("add", *with_axis(typed(x, call.working), dim))


@lowers("cumprod.default")
def cumulative_product(call: Call, x: Tensor, dim: int) -> Tensor:
    return prefix("mul", *with_axis(typed(x, call.working), dim))


@lowers("_softmax.default")
def softmax(_: Call, x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    x, axis = with_axis(x, dim)
    return composites.softmax(x, [axis])


@lowers("_log_softmax.default")
def log_softmax(_: Call, x: Tensor, dim: int, _half_to_float: bool) -> Tensor:
    x, axis = with_axis(x, dim)
    return normalization.log_softmax(x, axis=axis, opset=13)


@lowers("topk.default")
def largest(_: Call, x: Tensor, count: Dim, dim: int, is_largest: bool, _sorted: bool) -> tuple[Tensor, Tensor]:
    x, axis = with_axis(x.cast(np.dtype(np.uint8)) if x.dtype == BOOL else x, dim)
    return top_k(x, sizes([count]), axis=axis, largest=is_largest)


@lowers("sort.default")
def sort(call: Call, x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return largest(call, x, x.shape[dim] if x.rank else 1, dim, descending, True)


@lowers("sort.stable")
def stable_sort(call: Call, x: Tensor, _stable: bool | None, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return sort(call, x, dim, descending)
