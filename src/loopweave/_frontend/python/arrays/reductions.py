"""Reductions and scans along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from loopweave._frontend.python.arrays.memory import allocate, element, filled, load, reads_of, store
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers import floats
from loopweave._frontend.python.numbers.conversions import known_integer, number_of
from loopweave._frontend.python.numbers.ufuncs import apply_ufunc
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.checks import ensure
from loopweave._frontend.python.tracing.logic import both, choose, negate
from loopweave._frontend.python.tracing.looping import fold, nest
from loopweave._frontend.python.tracing.tracer import Tracer, limits_of
from loopweave._frontend.python.tracing.values import (
    Array,
    DType,
    Elements,
    Refusal,
    Scalar,
    Tuple,
    Value,
    constant,
    integer,
    is_none,
    parts_of,
)
from loopweave._support.symbolic import Dim, flatten

POSITION = ScalarKind(np.dtype(np.int64))
_IDENTITIES = {"add": 0, "multiply": 1, "logical_or": 0, "logical_and": 1}
_IDENTITIES |= {"bitwise_or": 0, "bitwise_xor": 0, "bitwise_and": -1, "logical_xor": 0}


def axis_of(b: Tracer, value: Value, rank: int) -> int:
    axis = known_integer(b, value, "an axis")
    if not -rank <= axis < rank:
        raise Refusal(f"axis {axis} is out of bounds for an array of {rank} dimensions")
    return axis % rank


def axes_of(b: Tracer, value: Value, rank: int) -> list[int]:
    if is_none(value):
        return list(range(rank))
    axes = [axis_of(b, item, rank) for item in (value.items if isinstance(value, Tuple) else [value])]
    if len(set(axes)) < len(axes):
        raise Refusal("an axis is repeated")
    return axes


def _start(b: Tracer, name: str, dtype: DType) -> Scalar:
    if name in _IDENTITIES:
        return cast_to(b, constant(_IDENTITIES[name]), ScalarKind(dtype))
    if name not in ("maximum", "minimum", "fmax", "fmin") or dtype.kind == "c":
        raise Refusal(f"a reduction by np.{name} is not supported for {dtype}")
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else limits_of(dtype)
    number = math.nan if name[0] == "f" and dtype.kind == "f" else low if "max" in name else high
    return cast_to(b, constant(number), ScalarKind(dtype))


def _merged(axes: Sequence[int], outer: Sequence[Dim], inner: Sequence[Dim]) -> list[Dim]:
    """The indices of all axes, from those of the others and those of `axes`."""
    others, own = iter(outer), iter(inner)
    return [next(own if axis in axes else others) for axis in range(len(outer) + len(inner))]


def _for_each_result(
    b: Tracer, shape: Sequence[Dim], dtype: DType, compute: Callable[[Sequence[Dim]], Scalar]
) -> Scalar | Array:
    if not shape:
        return compute(())
    result = allocate(b, dtype, shape)
    nest(b, shape, lambda indices: store(b, compute(indices), result, indices))
    return result


def reduce(b: Tracer, name: str, array: Elements, axes: Sequence[int], dtype: DType) -> Scalar | Array:
    """`name` is a universal function's."""
    reads_of(b, array)
    axes, rank = sorted(axes), len(array.shape)
    inner, outer = ([size for n, size in enumerate(array.shape) if (n in axes) is side] for side in (True, False))
    start = _start(b, name, dtype)
    if name not in _IDENTITIES:
        ensure(b, [size - 1 for size in inner], ValueError, f"an empty array has no {name}")

    def combined(total: Value, indices: Sequence[Dim]) -> Scalar:
        term = cast_to(b, element(b, array, indices), start.kind)
        return cast_to(b, apply_ufunc(b, name, cast_to(b, number_of(b, total), start.kind), term), start.kind)

    def total_at(indices: Sequence[Dim]) -> Scalar:
        total = fold(b, inner, start, lambda own, total: combined(total, [*indices, *own]))
        return cast_to(b, number_of(b, total), start.kind)

    if axes == list(range(len(outer), rank)):
        return _for_each_result(b, outer, dtype, total_at)
    result = filled(b, start, outer)

    def update(indices: Sequence[Dim]) -> None:
        place = [index for axis, index in enumerate(indices) if axis not in axes]
        store(b, combined(load(b, result, place), indices), result, place)

    nest(b, array.shape, update)
    return result


def with_axes_kept(b: Tracer, result: Scalar | Array, axes: Sequence[int]) -> Array:
    array = filled(b, result, ()) if isinstance(result, Scalar) else result
    shape, steps = list(array.shape), list(array.steps)
    for axis in sorted(axes):
        shape.insert(axis, 1)
        steps.insert(axis, (0,) * len(array.starts))
    return Array(array.buffer, tuple(shape), array.starts, tuple(steps))


def find_extreme(b: Tracer, name: str, array: Elements, axes: Sequence[int]) -> Scalar | Array:
    """The position of the first maximum or minimum. A NaN counts as either."""
    reads_of(b, array)
    inner, outer = ([size for n, size in enumerate(array.shape) if (n in axes) is side] for side in (True, False))
    start = _start(b, name, array.dtype)
    ensure(b, [size - 1 for size in inner], ValueError, f"an empty array has no {name}")

    def search(indices: Sequence[Dim]) -> Scalar:
        def step(own: Sequence[Dim], state: Value) -> Value:
            best, place = (part for part in parts_of(state) if isinstance(part, Scalar))
            x = element(b, array, _merged(axes, indices, own))
            wins = negate(b, apply_ufunc(b, "less_equal" if name == "maximum" else "greater_equal", x, best))
            if array.dtype.kind == "f":
                wins = both(b, wins, negate(b, floats.isnan(b, best)))
            here = cast_to(b, integer(flatten(own, inner)), POSITION)
            return Tuple((choose(b, wins, x, best), choose(b, wins, here, place)))

        found = parts_of(fold(b, inner, Tuple((start, Scalar(POSITION, 0))), step))[1]
        return cast_to(b, number_of(b, found), POSITION)

    return _for_each_result(b, outer, POSITION.dtype, search)


def scan(b: Tracer, name: str, array: Elements, axis: int, dtype: DType) -> Array:
    reads_of(b, array)
    result, start = allocate(b, dtype, array.shape), _start(b, name, dtype)

    def along(indices: Sequence[Dim]) -> None:
        def step(own: Sequence[Dim], before: Value) -> Value:
            place = _merged([axis], indices, own)
            term = cast_to(b, element(b, array, place), start.kind)
            total = cast_to(b, apply_ufunc(b, name, cast_to(b, number_of(b, before), start.kind), term), start.kind)
            store(b, total, result, place)
            return total

        fold(b, [array.shape[axis]], start, step)

    nest(b, [size for number, size in enumerate(array.shape) if number != axis], along)
    return result
