"""NumPy's functions that make arrays and scalars, and those on types."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from loopweave._frontend.python.arrays.elementwise import as_type, assign, assign_result, elements_of, from_items
from loopweave._frontend.python.arrays.memory import allocate, checked_shape, copy_of, deferred, in_memory, load
from loopweave._frontend.python.arrays.views import transposed
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.library.iteration import Iteration, length_of, single_loop
from loopweave._frontend.python.library.operators import binary, only_element
from loopweave._frontend.python.library.registry import call_named, compiles, dtype_of, option_of
from loopweave._frontend.python.numbers.conversions import converted, index_of, is_integer, number_of
from loopweave._frontend.python.numbers.ufuncs import apply_ufunc
from loopweave._frontend.python.tracing.casts import cast_to, select
from loopweave._frontend.python.tracing.checks import ensure
from loopweave._frontend.python.tracing.logic import all_hold
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    FLOAT,
    INT,
    NONE,
    ONE,
    TRUE,
    ZERO,
    Array,
    Computed,
    DType,
    Refusal,
    Scalar,
    Span,
    Static,
    Tuple,
    Value,
    constant,
    integer,
    is_none,
    is_number,
    options_of,
)
from loopweave._support.symbolic import Dim

_FIFTY = integer(50)


def sizes_of(b: Tracer, shape: Value) -> list[Dim]:
    return [index_of(b, size, "a size") for size in (shape.items if isinstance(shape, Tuple) else [shape])]


def _new(b: Tracer, fill: Value | None, shape: Sequence[Dim], dtype: DType, order: Value) -> Array:
    if option_of(order, "the order") == "F":
        array = transposed(allocate(b, dtype, shape[::-1]))
    else:
        array = allocate(b, dtype, shape)
    if fill is not None:
        is_plain = isinstance(fill, Scalar) and fill.kind != INT
        assign(b, array, elements_of(b, fill) if is_plain else fill)
    return array


def _from_shape(fill: Value | None, b: Tracer, shape: Value, dtype: Value = NONE, order: Value = NONE) -> Value:
    return _new(b, fill, checked_shape(b, sizes_of(b, shape)), dtype_of(dtype, FLOAT.dtype), order)


def _like(
    fill: Value | None, b: Tracer, prototype: Value, /, dtype: Value = NONE, order: Value = NONE, *, shape: Value = NONE
) -> Value:
    like = elements_of(b, prototype, "the prototype")
    sizes = like.shape if is_none(shape) else checked_shape(b, sizes_of(b, shape))
    return _new(b, fill, sizes, dtype_of(dtype, like.dtype), order)


for _name, _fill in (("empty", None), ("zeros", ZERO), ("ones", ONE)):
    compiles(f"numpy.{_name}", takes_choices=True)(functools.partial(_from_shape, _fill))
    compiles(f"numpy.{_name}_like")(functools.partial(_like, _fill))
compiles("numpy.ndarray", takes_choices=True)(functools.partial(_from_shape, None))


@compiles("numpy.full")
def _full(b: Tracer, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = NONE) -> Value:
    return _from_shape(fill_value, b, shape, Static(dtype_of(dtype, elements_of(b, fill_value).dtype)), order)


@compiles("numpy.full_like")
def _full_like(b: Tracer, a: Value, fill_value: Value, dtype: Value = NONE, *, shape: Value = NONE) -> Value:
    return _like(fill_value, b, a, dtype, shape=shape)


@compiles("numpy.asarray", "numpy.asanyarray")
def _asarray(b: Tracer, a: Value, dtype: Value = NONE) -> Value:
    if isinstance(a, Tuple):
        return from_items(b, a, None if is_none(dtype) else dtype_of(dtype))
    if isinstance(a, Span) and a.kind is range:
        return _arange(b, a.start, a.stop, a.step, dtype)
    array = elements_of(b, a)
    return as_type(b, array, dtype_of(dtype, array.dtype))


@compiles("numpy.array", "numpy.copy")
def _array(b: Tracer, a: Value, dtype: Value = NONE, *, copy: Value = TRUE, order: Value = NONE) -> Value:
    array = elements_of(b, _asarray(b, a, dtype))
    if option_of(order, "the order") == "F":
        return _new(b, array, array.shape, array.dtype, order)
    return copy_of(b, array) if array is a and isinstance(a, Array) and option_of(copy, "copy") else array


@compiles("numpy.ascontiguousarray")
def _ascontiguousarray(b: Tracer, a: Value, dtype: Value = NONE) -> Value:
    array = in_memory(b, elements_of(b, _asarray(b, a, dtype)))
    return call_named(
        b,
        "numpy.reshape",
        [call_named(b, "numpy.ravel", [array], {}), Tuple(tuple(map(integer, array.shape or [1])))],
        {},
    )


@compiles("numpy.astype")
def _astype(b: Tracer, x: Value, dtype: Value, *, copy: Value = TRUE) -> Value:
    if isinstance(x, Scalar):
        return cast_to(b, x, ScalarKind(dtype_of(dtype)))
    return _array(b, x, dtype, copy=copy)


@compiles("numpy.generic", takes_choices=True)
def _scalar_type(b: Tracer, kind: Value, value: Value = ZERO, /) -> Value:
    if isinstance(value, Static):
        value = call_named(b, "builtins.float", [value], {})
    if not is_number(value):
        return _asarray(b, value, kind)
    return converted(b, number_of(b, value), ScalarKind(dtype_of(kind)), checks_numpy=False)


@compiles("numpy.ndarray.fill", takes_choices=True)
def _fill_in(b: Tracer, array: Value, value: Value) -> Value:
    assign(b, in_memory(b, elements_of(b, array)), number_of(b, value))
    return NONE


@compiles("numpy.copyto")
def _copyto(b: Tracer, dst: Value, src: Value) -> Value:
    assign_result(b, in_memory(b, elements_of(b, dst)), src)
    return NONE


@compiles("numpy.ndarray.item")
def _item(b: Tracer, array: Value) -> Value:
    scalar = only_element(b, elements_of(b, array), "only an array of size 1 has a single item")
    return converted(b, scalar, constant(scalar.dtype.type().item()).kind, checks_numpy=True)


@compiles("numpy.arange")
def _arange(b: Tracer, start: Value, stop: Value = NONE, step: Value = ONE, dtype: Value = NONE) -> Value:
    parts = [ZERO, start, step] if is_none(stop) else [start, stop, step]
    if all(map(is_integer, parts)):
        items, kind = single_loop(b, Span(range, *parts)), ScalarKind(dtype_of(dtype, INT.dtype))
        shape = checked_shape(b, [length_of(b, items)])

        def whole(indices: Sequence[Dim]) -> Scalar:
            return cast_to(b, number_of(b, items.at([items.axes[0][0] + indices[0]])), kind)

        return deferred(b, Computed(kind.dtype, tuple(shape), whole, is_cheap=True))
    first, last, stride = (cast_to(b, number_of(b, part), FLOAT) for part in parts)
    if (kind := ScalarKind(dtype_of(dtype, FLOAT.dtype))).dtype.kind != "f":
        raise Refusal("np.arange of floats must give floats here")
    count = call_named(b, "math.ceil", [binary(b, "divide", binary(b, "subtract", last, first), stride)], {})
    # NumPy takes the step from its first two elements.
    origin, second = (cast_to(b, number_of(b, value), kind) for value in (first, binary(b, "add", first, stride)))
    delta = apply_ufunc(b, "subtract", second, origin)

    def at(indices: Sequence[Dim]) -> Scalar:
        return apply_ufunc(b, "add", origin, apply_ufunc(b, "multiply", integer(indices[0]), delta))

    shape = checked_shape(b, [b.greatest(index_of(b, count, "a count"), 0)])
    return deferred(b, Computed(kind.dtype, tuple(shape), at, is_cheap=True))


@compiles("numpy.linspace")
def _linspace(
    b: Tracer, start: Value, stop: Value, num: Value = _FIFTY, endpoint: Value = TRUE, *, dtype: Value = NONE
) -> Value:
    ends = [options_of(number_of(b, end))[0] for end in (start, stop)]
    own = np.result_type(*(end.dtype.type().item() if end.kind.is_weak else end.dtype for end in ends), 1.0)
    (count,), has_end = checked_shape(b, sizes_of(b, num)), bool(option_of(endpoint, "endpoint"))
    first, last = (cast_to(b, end, ScalarKind(own)) for end in ends)
    steps = integer(b.greatest(count - 1 if has_end else count, 1))
    delta, kind = apply_ufunc(b, "divide", apply_ufunc(b, "subtract", last, first), steps), dtype_of(dtype, own)

    def at(indices: Sequence[Dim]) -> Scalar:
        value = apply_ufunc(b, "add", apply_ufunc(b, "multiply", integer(indices[0]), delta), first)
        if has_end:
            value = select(b, all_hold(b, [indices[0] - 1, indices[0] + 1 - count]), last, value)
        return cast_to(b, apply_ufunc(b, "floor", value) if kind.kind in "iu" else value, ScalarKind(kind))

    return deferred(b, Computed(kind, (count,), at))


@compiles("numpy.eye")
def _eye(b: Tracer, N: Value, M: Value = NONE, k: Value = ZERO, dtype: Value = NONE) -> Value:
    shape = checked_shape(b, sizes_of(b, Tuple((N, N if is_none(M) else M))))
    kind, offset = ScalarKind(dtype_of(dtype, FLOAT.dtype)), index_of(b, k, "k")

    def at(indices: Sequence[Dim]) -> Scalar:
        distance = indices[1] - indices[0] - offset
        return cast_to(b, all_hold(b, [distance, -distance]), kind)

    return deferred(b, Computed(kind.dtype, tuple(shape), at, is_cheap=True))


@compiles("numpy.identity")
def _identity(b: Tracer, n: Value, dtype: Value = NONE) -> Value:
    return _eye(b, n, dtype=dtype)


@compiles("numpy.ndindex", takes_choices=True)
def _ndindex(b: Tracer, first: Value, /, *others: Value) -> Value:
    sizes = sizes_of(b, Tuple((first, *others)) if others else first)
    ensure(b, sizes, ValueError, "negative dimensions are not allowed")
    return Static(Iteration(tuple((0, size) for size in sizes), lambda indices: Tuple(tuple(map(integer, indices)))))


@compiles("numpy.ndenumerate")
def _ndenumerate(b: Tracer, arr: Value) -> Value:
    array = in_memory(b, elements_of(b, arr))

    def at(indices: Sequence[Dim]) -> Value:
        return Tuple((Tuple(tuple(map(integer, indices))), load(b, array, indices)))

    return Static(Iteration(tuple((0, size) for size in array.shape), at, Tuple((array,))))


@compiles("numpy.dtype")
def _dtype(b: Tracer, dtype: Value) -> Value:
    return Static(dtype_of(dtype))


@compiles("numpy.result_type", "numpy.promote_types")
def _result_type(b: Tracer, first: Value, /, *others: Value) -> Value:
    def example(value: Value) -> object:
        if isinstance(value, Scalar) and value.kind.is_weak:
            return value.dtype.type().item()
        return dtype_of(value) if isinstance(value, Static) else elements_of(b, value).dtype

    return Static(np.result_type(*map(example, (first, *others))))  # type: ignore[arg-type]


def _limits(describer: type, b: Tracer, dtype: Value, /) -> Value:
    try:
        return Static(describer(dtype.dtype if isinstance(dtype, Scalar) else dtype_of(dtype)))
    except ValueError as error:
        raise Refusal(str(error)) from None


compiles("numpy.finfo")(functools.partial(_limits, np.finfo))
compiles("numpy.iinfo")(functools.partial(_limits, np.iinfo))
