"""NumPy's reductions, scans and products."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from loopweave._frontend.python.arrays import products
from loopweave._frontend.python.arrays.elementwise import as_type, elements_of, universal
from loopweave._frontend.python.arrays.memory import in_memory
from loopweave._frontend.python.arrays.reductions import axes_of, axis_of, find_extreme, reduce, scan, with_axes_kept
from loopweave._frontend.python.arrays.reshaping import flattened
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.library.numpy_elementwise import into, outer
from loopweave._frontend.python.library.operators import truth
from loopweave._frontend.python.library.registry import call_named, compiles, dtype_of, option_of
from loopweave._frontend.python.numbers.conversions import index_of, known_integer
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.checks import ensure_equal, require
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    FALSE,
    NONE,
    TRUE,
    ZERO,
    DType,
    Elements,
    Refusal,
    Scalar,
    Static,
    Tuple,
    Value,
    integer,
    is_none,
)
from loopweave._support.symbolic import product

_NAMES = {"sum": "add", "prod": "multiply", "any": "logical_or", "all": "logical_and"}
_EXTREMES = {
    "max": "maximum",
    "amax": "maximum",
    "min": "minimum",
    "amin": "minimum",
    "nanmax": "fmax",
    "nanmin": "fmin",
}
_TWO = integer(2)


def _converted(b: Tracer, value: Value, dtype: DType) -> Value:
    return (
        cast_to(b, value, ScalarKind(dtype)) if isinstance(value, Scalar) else as_type(b, elements_of(b, value), dtype)
    )


def _total_type(name: str, dtype: DType) -> DType:
    found: DType = getattr(np, name).reduce(np.ones(1, dtype)).dtype
    return np.dtype(found.str)


def _reduced(b: Tracer, name: str, array: Elements, axes: Sequence[int], dtype: DType, keepdims: Value) -> Value:
    """Halves are summed in single precision, as NumPy does."""
    result = reduce(b, name, array, axes, np.dtype("f4") if dtype == np.float16 else dtype)
    return _converted(b, with_axes_kept(b, result, axes) if option_of(keepdims, "keepdims") else result, dtype)


def _reduction(
    name: str,
    b: Tracer,
    a: Value,
    axis: Value = NONE,
    *,
    dtype: Value = NONE,
    out: Value = NONE,
    keepdims: Value = FALSE,
) -> Value:
    array = elements_of(b, a)
    try:
        own = _total_type(name, array.dtype)
    except (TypeError, ValueError):
        raise Refusal(f"a reduction by np.{name} is not supported for {array.dtype}") from None
    return into(b, out, _reduced(b, name, array, axes_of(b, axis, len(array.shape)), dtype_of(dtype, own), keepdims))


for _function, _name in (_NAMES | _EXTREMES).items():
    compiles(f"numpy.{_function}")(functools.partial(_reduction, _name))


@compiles("numpy.ufunc.reduce")
def _reduce(b: Tracer, function: Static, array: Value, axis: Value = ZERO, *, keepdims: Value = FALSE) -> Value:
    return _reduction(function.value.__name__, b, array, axis, keepdims=keepdims)


@compiles("numpy.count_nonzero")
def _count_nonzero(b: Tracer, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE) -> Value:
    return _reduction("add", b, as_type(b, elements_of(b, a), np.dtype(bool)), axis, keepdims=keepdims)


@compiles("numpy.ptp")
def _ptp(b: Tracer, a: Value, axis: Value = NONE) -> Value:
    return universal(b, "subtract", *(_reduction(name, b, a, axis) for name in ("maximum", "minimum")))


@compiles("numpy.nansum")
def _nansum(b: Tracer, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE) -> Value:
    array = elements_of(b, a)
    numbers = call_named(b, "numpy.where", [universal(b, "isnan", array), ZERO, array], {})
    return _reduction("add", b, numbers, axis, keepdims=keepdims)


def _inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


@compiles("numpy.mean")
def _mean(b: Tracer, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = FALSE) -> Value:
    array = elements_of(b, a)
    axes, kind = axes_of(b, axis, len(array.shape)), dtype_of(dtype, _inexact(array.dtype))
    total = _reduced(b, "add", array, axes, np.dtype("f4") if kind == np.float16 else kind, keepdims)
    return _converted(b, universal(b, "divide", total, integer(product(array.shape[n] for n in axes))), kind)


def _squared_sizes(b: Tracer, value: Value) -> Value:
    array = elements_of(b, value)
    if array.dtype.kind != "c":
        return universal(b, "square", array)
    parts = (call_named(b, f"numpy.{part}", [array], {}) for part in ("real", "imag"))
    return universal(b, "add", *(universal(b, "square", part) for part in parts))


@compiles("numpy.var")
def _var(b: Tracer, a: Value, axis: Value = NONE, *, ddof: Value = ZERO, keepdims: Value = FALSE) -> Value:
    array = in_memory(b, elements_of(b, a))
    count = product(array.shape[n] for n in axes_of(b, axis, len(array.shape)))
    mean = _mean(b, array, axis, keepdims=FALSE if is_none(axis) else TRUE)
    total = _reduction("add", b, _squared_sizes(b, universal(b, "subtract", array, mean)), axis, keepdims=keepdims)
    return universal(b, "divide", total, integer(b.greatest(count - index_of(b, ddof, "ddof"), 0)))


@compiles("numpy.std")
def _std(b: Tracer, a: Value, axis: Value = NONE, *, ddof: Value = ZERO, keepdims: Value = FALSE) -> Value:
    return universal(b, "sqrt", _var(b, a, axis, ddof=ddof, keepdims=keepdims))


@compiles("numpy.linalg.norm")
def _norm(b: Tracer, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = FALSE) -> Value:
    array, order = elements_of(b, x), option_of(ord, "the order of a norm")
    array, count = as_type(b, array, _inexact(array.dtype)), len(axes_of(b, axis, len(array.shape)))
    if order is None or (order, count) in ((2, 1), ("fro", 2)):
        return universal(b, "sqrt", _reduction("add", b, _squared_sizes(b, array), axis, keepdims=keepdims))
    if count != 1 or order not in (1, np.inf):
        raise Refusal("np.linalg.norm supports Frobenius's norm, and the norms 1, 2 and inf of vectors")
    return _reduction("add" if order == 1 else "maximum", b, universal(b, "absolute", array), axis, keepdims=keepdims)


def _position(name: str, b: Tracer, a: Value, axis: Value = NONE, *, keepdims: Value = FALSE) -> Value:
    array = elements_of(b, a)
    axes = axes_of(b, axis, len(array.shape)) if is_none(axis) else [axis_of(b, axis, len(array.shape))]
    found = find_extreme(b, name, array, axes)
    return with_axes_kept(b, found, axes) if option_of(keepdims, "keepdims") else found


compiles("numpy.argmax")(functools.partial(_position, "maximum"))
compiles("numpy.argmin")(functools.partial(_position, "minimum"))


def _cumulative(name: str, b: Tracer, a: Value, axis: Value = NONE, dtype: Value = NONE, out: Value = NONE) -> Value:
    array = flattened(b, elements_of(b, a)) if is_none(axis) else elements_of(b, a)
    along = 0 if is_none(axis) else axis_of(b, axis, len(array.shape))
    return into(b, out, scan(b, name, array, along, dtype_of(dtype, _total_type(name, array.dtype))))


compiles("numpy.cumsum")(functools.partial(_cumulative, "add"))
compiles("numpy.cumprod")(functools.partial(_cumulative, "multiply"))


@compiles("numpy.ufunc.accumulate")
def _accumulate(b: Tracer, function: Static, array: Value, axis: Value = ZERO) -> Value:
    if function.value.__name__ not in (*_NAMES.values(), *_EXTREMES.values()):
        raise Refusal(f"np.{function.value.__name__}.accumulate is not supported")
    return _cumulative(function.value.__name__, b, array, axis)


@compiles("numpy.dot")
def _dot(b: Tracer, lhs: Value, rhs: Value, /, out: Value = NONE) -> Value:
    left, right = elements_of(b, lhs), elements_of(b, rhs)
    return into(
        b, out, products.dot(b, left, right) if left.shape and right.shape else universal(b, "multiply", left, right)
    )


@compiles("numpy.vdot")
def _vdot(b: Tracer, lhs: Value, rhs: Value, /) -> Value:
    left = elements_of(b, call_named(b, "numpy.ndarray.conj", [lhs], {}))
    return products.dot(b, flattened(b, left), flattened(b, elements_of(b, rhs)))


def _contracted(b: Tracer, lhs: Elements, rhs: Elements, left: Sequence[int], right: Sequence[int]) -> Value:
    if len(left) != len(right) or len(left) > min(len(lhs.shape), len(rhs.shape)):
        raise Refusal("the axes to sum over do not suit the operands")
    first = [left.index(n) if n in left else ("left", n) for n in range(len(lhs.shape))]
    second = [right.index(n) if n in right else ("right", n) for n in range(len(rhs.shape))]
    return products.contract(b, [(lhs, first), (rhs, second)], [n for n in (*first, *second) if isinstance(n, tuple)])


@compiles("numpy.inner")
def _inner(b: Tracer, lhs: Value, rhs: Value, /) -> Value:
    left, right = elements_of(b, lhs), elements_of(b, rhs)
    return _contracted(b, left, right, [len(left.shape) - 1], [len(right.shape) - 1])


@compiles("numpy.tensordot")
def _tensordot(b: Tracer, lhs: Value, rhs: Value, /, axes: Value = _TWO) -> Value:
    left, right = elements_of(b, lhs), elements_of(b, rhs)
    if isinstance(axes, Tuple) and len(axes.items) == 2:
        return _contracted(
            b, left, right, *(axes_of(b, own, len(x.shape)) for own, x in zip(axes.items, (left, right)))
        )
    count = known_integer(b, axes, "the number of axes")
    return _contracted(b, left, right, range(len(left.shape) - count, len(left.shape)), range(count))


@compiles("numpy.einsum")
def _einsum(b: Tracer, formula: Value, /, *operands: Value, optimize: Value = FALSE) -> Value:
    return products.einsum(b, str(option_of(formula, "the subscripts")), [elements_of(b, x) for x in operands])


@compiles("numpy.outer")
def _outer(b: Tracer, lhs: Value, rhs: Value, /) -> Value:
    return outer(b, Static(np.multiply), *(flattened(b, elements_of(b, side)) for side in (lhs, rhs)))


@compiles("numpy.trace")
def _trace(b: Tracer, a: Value, offset: Value = ZERO) -> Value:
    return _reduction("add", b, call_named(b, "numpy.diagonal", [a, offset], {}), integer(-1))


@compiles("numpy.average")
def _average(b: Tracer, a: Value, axis: Value = NONE, weights: Value = NONE) -> Value:
    if is_none(weights):
        return _mean(b, a, axis)
    array, factors = elements_of(b, a), elements_of(b, weights)
    if len(array.shape) != len(factors.shape) or not is_none(axis):
        raise Refusal("np.average with weights takes two arrays of the same shape, and no axis")
    for sizes in zip(array.shape, factors.shape):
        ensure_equal(b, *sizes, "the weights must have the shape of the array")
    factors = as_type(b, factors, np.result_type(_inexact(array.dtype), factors.dtype))
    total = _reduction("add", b, factors)
    require(b, truth(b, total), ZeroDivisionError, "the weights sum to zero")
    return universal(b, "divide", _reduction("add", b, universal(b, "multiply", array, factors)), total)
