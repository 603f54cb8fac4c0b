"""Reductions along axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from loopweave._frontend.onnx.operands import Integers, normal_axes, normal_axis
from loopweave._frontend.onnx.ops.math.elementwise import power
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import pad, reduce, widened
from loopweave._graph.build.scope import current_scope, require_le
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.nodes import FLOAT64, Map
from loopweave._graph.scalar_ops import identity_of
from loopweave._support.symbolic import product

Axes = Sequence[int]


def total(x: Tensor, axes: Axes) -> Tensor:
    return reduce("add", x, axes)


def average(x: Tensor, axes: Axes) -> Tensor:
    return total(x, axes) / product(x.shape[axis] for axis in axes)


def _log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    peak = reduce("max", x, axes)
    shift = where(apply("eq", apply("abs", peak), math.inf), 0, peak)
    return apply("log", total(apply("exp", x - shift), axes)) + shift


# Each keeps the reduced axes, with size 1. Those in the second table compute in floating point.
_EXACT: dict[str, Callable[[Tensor, Axes], Tensor]] = {
    "Sum": total,
    "Mean": average,
    "Prod": functools.partial(reduce, "mul"),
    "Max": functools.partial(reduce, "max"),
    "Min": functools.partial(reduce, "min"),
    "L1": lambda x, axes: total(apply("abs", x), axes),
    "SumSquare": lambda x, axes: total(x * x, axes),
}
_REAL: dict[str, Callable[[Tensor, Axes], Tensor]] = {
    "L2": lambda x, axes: apply("sqrt", total(x * x, axes)),
    "LogSum": lambda x, axes: apply("log", total(x, axes)),
    "LogSumExp": _log_sum_exp,
}


def _drop(x: Tensor, axes: Axes, keepdims: int) -> Tensor:
    return x if keepdims else x.permute([axis for axis in range(x.rank) if axis not in axes])


def _reduce(
    kind: str, x: Tensor, /, axes: Integers | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = [] if axes is None else normal_axes(axes, x.rank)
    if not chosen and not noop_with_empty_axes:
        chosen = list(range(x.rank))
    operand = x.cast(FLOAT64) if kind in _REAL and x.dtype.kind != "f" else widened(x)
    result = _drop((_EXACT | _REAL)[kind](operand, chosen).cast(x.dtype), chosen, keepdims)
    if kind == "Sum" and chosen and isinstance(x.node, Map) and x.node.op == "exp":
        current_scope().sums[result] = x, lambda terms: _drop(total(terms, chosen), chosen, keepdims)
    return result


def position_of(op: str, x: Tensor, /, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    axis = normal_axis(axis, x.rank)
    length = x.shape[axis]
    require_le(1, length, f"axis {axis} is empty")
    # As in NumPy, a NaN beats every number.
    found = apply("or", apply("eq", x, reduce(op, x, [axis])), apply("ne", x, x))
    positions = iota(length).scatter_axes([axis], x.shape)
    chosen = reduce(
        "max" if select_last_index else "min", where(found, positions, -1 if select_last_index else length), [axis]
    )
    return _drop(chosen, [axis], keepdims)


for _kind in (*_EXACT, *_REAL):
    lowers(f"Reduce{_kind}")(functools.partial(_reduce, _kind))
lowers("ArgMax")(functools.partial(position_of, "max"))
lowers("ArgMin")(functools.partial(position_of, "min"))


@lowers("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return average(widened(x), range(2, x.rank)).cast(x.dtype)


@lowers("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    return reduce("max", x, range(2, x.rank))


@lowers("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int = 2) -> Tensor:
    return lp_norm(x, p, lambda powers: total(powers, range(2, x.rank)))


def lp_norm(x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    wide = widened(x)
    sums = add_up(power(apply("abs", wide), constant(p, wide.dtype)))
    return power(sums, constant(1 / p, wide.dtype)).cast(x.dtype)


def _cumulative(op: str, x: Tensor, axis: Tensor, /, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    (chosen,) = normal_axes(axis, x.rank)
    length, step = x.shape[chosen], -1 if reverse else 1
    start = length - 1 if reverse else 0
    x = x.slice(chosen, start, length, step)
    if exclusive:
        widths = [(int(other == chosen), 0) for other in range(x.rank)]
        x = pad(x, widths, constant(identity_of(op, x.dtype), x.dtype)).slice(chosen, 0, length)
    return prefix(op, x, chosen).slice(chosen, start, length, step)


lowers("CumSum")(functools.partial(_cumulative, "add"))
lowers("CumProd")(functools.partial(_cumulative, "mul"))
