"""NumPy's functions that are algorithms. Each checks its arguments here, and runs one of the `routines`."""

from __future__ import annotations

from loopweave._frontend.python.arrays.elementwise import as_type, elements_of, kept, mapped
from loopweave._frontend.python.arrays.memory import copy_of, in_memory
from loopweave._frontend.python.arrays.reductions import POSITION, axis_of
from loopweave._frontend.python.arrays.reshaping import flattened
from loopweave._frontend.python.arrays.views import permuted
from loopweave._frontend.python.library.registry import call_routine, compiles, option_of
from loopweave._frontend.python.numbers.conversions import is_integer, number_of
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    FLOAT,
    NONE,
    ZERO,
    Array,
    Refusal,
    Scalar,
    Static,
    Value,
    constant,
    describe,
    integer,
    is_none,
)

_LAST, _TEN = integer(-1), integer(10)
_LEFT, _FULL, _VALID = Static("left"), Static("full"), Static("valid")


def _array(b: Tracer, value: Value, rank: int | None = 1, kinds: str = "biuf") -> Array:
    array = elements_of(b, value)
    if array.dtype.kind not in kinds or not array.shape or rank not in (None, len(array.shape)):
        raise Refusal(f"this function does not take {describe(array)}")
    return in_memory(b, array)


def _choice_of(value: Value, *allowed: str) -> Value:
    if option_of(value, "this option") not in allowed:
        raise Refusal(f"this option must be one of {', '.join(map(repr, allowed))}")
    return value


@compiles("numpy.ndarray.sort")
def _sort_in_place(b: Tracer, a: Value, axis: Value = _LAST, kind: Value = NONE) -> Value:
    array = _array(b, a, None)
    along = axis_of(b, axis, len(array.shape))
    return call_routine(b, "sort_rows", permuted(array, [*(n for n in range(len(array.shape)) if n != along), along]))


@compiles("numpy.sort")
def _sort(b: Tracer, a: Value, axis: Value = _LAST, kind: Value = NONE) -> Value:
    array = copy_of(b, flattened(b, elements_of(b, a)) if is_none(axis) else elements_of(b, a))
    _sort_in_place(b, array, _LAST if is_none(axis) else axis)
    return array


@compiles("numpy.argsort")
def _argsort(b: Tracer, a: Value, *, kind: Value = NONE) -> Value:
    return call_routine(b, "argsort", _array(b, a))


@compiles("numpy.median")
def _median(b: Tracer, a: Value, axis: Value = NONE) -> Value:
    array = elements_of(b, a)
    if not is_none(axis) and (len(array.shape) != 1 or axis_of(b, axis, 1)):
        raise Refusal("np.median is supported only over a whole array")
    return call_routine(b, "median", _array(b, flattened(b, copy_of(b, array))))


@compiles("numpy.unique")
def _unique(b: Tracer, ar: Value) -> Value:
    return call_routine(b, "unique", _array(b, flattened(b, copy_of(b, elements_of(b, ar)))))


@compiles("numpy.searchsorted")
def _searchsorted(b: Tracer, a: Value, v: Value, side: Value = _LEFT) -> Value:
    table, side = _array(b, a), _choice_of(side, "left", "right")

    def find(value: Scalar) -> Scalar:
        return cast_to(b, number_of(b, call_routine(b, "bisect", table, value, side)), POSITION)

    return kept(b, mapped(b, POSITION.dtype, find, elements_of(b, v)))


@compiles("numpy.interp")
def _interp(b: Tracer, x: Value, xp: Value, fp: Value) -> Value:
    known, values = (_array(b, as_type(b, _array(b, table), FLOAT.dtype)) for table in (xp, fp))

    def between(value: Scalar) -> Scalar:
        return cast_to(b, number_of(b, call_routine(b, "interpolate", value, known, values)), FLOAT)

    return kept(b, mapped(b, FLOAT.dtype, between, as_type(b, elements_of(b, x), FLOAT.dtype)))


@compiles("numpy.bincount")
def _bincount(b: Tracer, x: Value, /, weights: Value = NONE, minlength: Value = ZERO) -> Value:
    return call_routine(
        b, "bincount", _array(b, x, 1, "biu"), NONE if is_none(weights) else _array(b, weights), minlength
    )


@compiles("numpy.histogram")
def _histogram(b: Tracer, a: Value, bins: Value = _TEN, range: Value = NONE, *, weights: Value = NONE) -> Value:
    values, shares = (part if is_none(part) else _array(b, flattened(b, elements_of(b, part))) for part in (a, weights))
    edges = call_routine(b, "even_edges", values, bins, range) if is_integer(bins) else _array(b, bins)
    return call_routine(b, "histogram", values, edges, shares, constant(is_integer(bins)))


@compiles("numpy.convolve")
def _convolve(b: Tracer, a: Value, v: Value, mode: Value = _FULL) -> Value:
    signal, weights = (_array(b, side, 1, "iufc") for side in (a, v))
    return call_routine(b, "convolve", signal, weights, _choice_of(mode, "full", "same", "valid"))


@compiles("numpy.correlate")
def _correlate(b: Tracer, a: Value, v: Value, mode: Value = _VALID) -> Value:
    signal, weights = (_array(b, side, 1, "iuf") for side in (a, v))
    return call_routine(b, "correlate", signal, weights, _choice_of(mode, "full", "valid"))


@compiles("numpy.cross")
def _cross(b: Tracer, lhs: Value, rhs: Value, /) -> Value:
    return call_routine(b, "cross", *(_array(b, side, 1, "iufc") for side in (lhs, rhs)))


@compiles("numpy.array_equal")
def _array_equal(b: Tracer, a1: Value, a2: Value) -> Value:
    return call_routine(b, "array_equal", elements_of(b, a1), elements_of(b, a2))
