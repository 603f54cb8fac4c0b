"""NumPy's functions that move elements about."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from loopweave._frontend.python.arrays import indexing
from loopweave._frontend.python.arrays.elementwise import assign, elements_of, spread, universal
from loopweave._frontend.python.arrays.memory import (
    allocate,
    checked_shape,
    copy_of,
    deferred,
    element,
    filled,
    in_memory,
    load,
    reads_of,
)
from loopweave._frontend.python.arrays.reductions import axes_of, axis_of, with_axes_kept
from loopweave._frontend.python.arrays.reshaping import flattened, reshaped
from loopweave._frontend.python.arrays.views import EVERYTHING, count_of, permuted, row, transposed, window
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.library.iteration import static_items
from loopweave._frontend.python.library.numpy_creation import sizes_of
from loopweave._frontend.python.library.registry import compiles, option_of
from loopweave._frontend.python.numbers.conversions import index_of, known_integer, number_of, stored
from loopweave._frontend.python.numbers.integers import wrapped
from loopweave._frontend.python.tracing.casts import select, zero
from loopweave._frontend.python.tracing.checks import assume, ensure, ensure_equal
from loopweave._frontend.python.tracing.logic import all_hold, choose_dim
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    NONE,
    ONE,
    ZERO,
    Array,
    Computed,
    Elements,
    Refusal,
    Scalar,
    Static,
    Tuple,
    Value,
    integer,
    is_none,
)
from loopweave._support.symbolic import Dim, product

_LAST = integer(-1)
_CONSTANT, _CARTESIAN = Static("constant"), Static("xy")


def _array(b: Tracer, value: Value) -> Array:
    return in_memory(b, elements_of(b, value))


@compiles("numpy.shape")
def _shape(b: Tracer, a: Value) -> Value:
    return Tuple(tuple(map(integer, elements_of(b, a).shape)))


@compiles("numpy.ndim")
def _ndim(b: Tracer, a: Value) -> Value:
    return integer(len(elements_of(b, a).shape))


@compiles("numpy.size")
def _size(b: Tracer, a: Value, axis: Value = NONE) -> Value:
    shape = elements_of(b, a).shape
    return integer(product(shape[n] for n in axes_of(b, axis, len(shape))))


@compiles("numpy.reshape", "numpy.ndarray.reshape")
def _reshape(b: Tracer, a: Value, /, shape: Value, *sizes: Value) -> Value:
    return reshaped(b, elements_of(b, a), sizes_of(b, Tuple((shape, *sizes)) if sizes else shape))


@compiles("numpy.ravel")
def _ravel(b: Tracer, a: Value) -> Value:
    return reshaped(b, elements_of(b, a), [-1], needs_contiguity=True)


@compiles("numpy.ndarray.flatten")
def _flatten(b: Tracer, a: Value) -> Value:
    return reshaped(b, copy_of(b, elements_of(b, a)), [-1])


@compiles("numpy.transpose", "numpy.ndarray.transpose")
def _transpose(b: Tracer, a: Value, /, axes: Value = NONE, *others: Value) -> Value:
    array = _array(b, a)
    if is_none(axes):
        return transposed(array)
    if len(order := axes_of(b, Tuple((axes, *others)) if others else axes, len(array.shape))) != len(array.shape):
        raise Refusal("the axes do not match the array")
    return permuted(array, order)


@compiles("numpy.swapaxes")
def _swapaxes(b: Tracer, a: Value, axis1: Value, axis2: Value) -> Value:
    array = _array(b, a)
    first, second = (axis_of(b, axis, len(array.shape)) for axis in (axis1, axis2))
    return permuted(array, [{first: second, second: first}.get(n, n) for n in range(len(array.shape))])


@compiles("numpy.moveaxis")
def _moveaxis(b: Tracer, a: Value, source: Value, destination: Value) -> Value:
    array = _array(b, a)
    order = list(range(rank := len(array.shape)))
    order.insert(axis_of(b, destination, rank), order.pop(axis_of(b, source, rank)))
    return permuted(array, order)


@compiles("numpy.expand_dims")
def _expand_dims(b: Tracer, a: Value, axis: Value) -> Value:
    array = _array(b, a)
    return with_axes_kept(b, array, [axis_of(b, axis, len(array.shape) + 1)])


@compiles("numpy.squeeze")
def _squeeze(b: Tracer, a: Value, axis: Value) -> Value:
    array = _array(b, a)
    for number in sorted(axes_of(b, axis, len(array.shape)), reverse=True):
        ensure_equal(b, array.shape[number], 1, "only an axis of size 1 can be squeezed")
        array = row(array, 0, number)
    return array


def _flip(b: Tracer, m: Value, axis: Value = NONE) -> Value:
    array = _array(b, m)
    for number in axes_of(b, axis, len(array.shape)):
        array = window(array, number, array.shape[number] - 1, array.shape[number], -1)
    return array


compiles("numpy.flip")(_flip)
compiles("numpy.flipud")(functools.partial(_flip, axis=ZERO))
compiles("numpy.fliplr")(functools.partial(_flip, axis=ONE))


@compiles("numpy.diagonal")
def _diagonal(b: Tracer, a: Value, offset: Value = ZERO) -> Array:
    array, shift = _array(b, a), index_of(b, offset, "the offset")
    if len(array.shape) != 2:
        raise Refusal("a diagonal is supported only for two dimensions")
    top, left = b.greatest(-shift, 0), b.greatest(shift, 0)
    count = count_of(b, b.least(array.shape[0] - top, array.shape[1] - left), 1)
    steps = tuple(down + across for down, across in zip(*array.steps))
    return Array(array.buffer, (count,), row(row(array, top), left).starts, (steps,))


@compiles("numpy.diag")
def _diag(b: Tracer, v: Value, k: Value = ZERO) -> Value:
    array, shift = _array(b, v), index_of(b, k, "k")
    if len(array.shape) != 1:
        return _diagonal(b, array, k)
    square = filled(
        b, zero(ScalarKind(array.dtype)), checked_shape(b, [array.shape[0] + b.greatest(shift, -shift)] * 2)
    )
    assign(b, _diagonal(b, square, k), array)
    return square


@compiles("numpy.fill_diagonal")
def _fill_diagonal(b: Tracer, a: Value, val: Value) -> Value:
    assign(b, _diagonal(b, a), number_of(b, val))
    return NONE


def _triangle(sign: int, b: Tracer, m: Value, k: Value = ZERO) -> Value:
    array, shift = elements_of(b, m), index_of(b, k, "k")
    if len(array.shape) < 2:
        raise Refusal("a triangle needs at least two dimensions")

    def at(indices: Sequence[Dim]) -> Scalar:
        is_inside = all_hold(b, [sign * (indices[-1] - indices[-2] - shift)])
        return select(b, is_inside, element(b, array, indices), zero(ScalarKind(array.dtype)))

    return deferred(b, Computed(array.dtype, array.shape, at, reads_of(b, array, is_aligned=True)))


compiles("numpy.triu")(functools.partial(_triangle, 1))
compiles("numpy.tril")(functools.partial(_triangle, -1))


def _rearranged(b: Tracer, array: Array, shape: Sequence[Dim], source: Callable[[int, Dim], Dim]) -> Elements:
    """`source` takes an axis and an index along it."""

    def at(indices: Sequence[Dim]) -> Scalar:
        return load(b, array, [source(axis, index) for axis, index in enumerate(indices)])

    return deferred(b, Computed(array.dtype, tuple(shape), at, reads_of(b, array)))


@compiles("numpy.roll")
def _roll(b: Tracer, a: Value, shift: Value, axis: Value = NONE) -> Value:
    array = _array(b, a)
    if is_none(axis) and len(array.shape) != 1:
        return reshaped(b, elements_of(b, _roll(b, flattened(b, array), shift)), array.shape)
    axes, shifts = axes_of(b, axis, len(array.shape)), sizes_of(b, shift)
    if len(shifts) not in (1, len(axes)):
        raise Refusal("np.roll needs one shift, or one for each axis")
    amounts = dict(zip(axes, shifts * len(axes)))

    def source(number: int, index: Dim) -> Dim:
        size, amount = array.shape[number], amounts.get(number, 0)
        if not assume(b, size - amount, size + amount, for_function_only=True):
            amount = amount % b.greatest(size, 1)
        return wrapped(b, index - amount, size) if number in amounts else index

    return _rearranged(b, array, array.shape, source)


@compiles("numpy.repeat")
def _repeat(b: Tracer, a: Value, repeats: Value, axis: Value = NONE) -> Value:
    array, count = _array(b, flattened(b, elements_of(b, a)) if is_none(axis) else a), index_of(b, repeats, "the count")
    along = 0 if is_none(axis) else axis_of(b, axis, len(array.shape))
    ensure(b, [count], ValueError, "negative dimensions are not allowed")
    shape = checked_shape(b, [size * count if n == along else size for n, size in enumerate(array.shape)])
    return _rearranged(b, array, shape, lambda n, index: index // b.greatest(count, 1) if n == along else index)


@compiles("numpy.tile")
def _tile(b: Tracer, A: Value, reps: Value) -> Value:
    array, counts = _array(b, A), sizes_of(b, reps)
    array = with_axes_kept(b, array, range(len(counts) - len(array.shape)))
    counts = [*[1] * (len(array.shape) - len(counts)), *counts]
    ensure(b, counts, ValueError, "negative dimensions are not allowed")
    shape = checked_shape(b, [size * count for size, count in zip(array.shape, counts)])
    return _rearranged(
        b, array, shape, lambda n, index: index if counts[n] == 1 else index % b.greatest(array.shape[n], 1)
    )


def _pairs(b: Tracer, value: Value, rank: int) -> list[Sequence[Dim]]:
    """What `np.pad` takes for each axis."""
    is_nested = isinstance(value, Tuple) and all(isinstance(item, Tuple) for item in value.items)
    rows = [sizes_of(b, item) for item in (static_items(b, value) if is_nested else [value])]
    if len(rows) not in (1, rank) or any(len(sizes) not in (1, 2) for sizes in rows):
        raise Refusal("the widths do not suit the array")
    return [(sizes * 2)[:2] for sizes in (rows * rank)[:rank]]


@compiles("numpy.pad")
def _pad(b: Tracer, array: Value, pad_width: Value, mode: Value = _CONSTANT, *, constant_values: Value = ZERO) -> Value:
    source, how = _array(b, array), option_of(mode, "the mode")
    widths = _pairs(b, pad_width, len(source.shape))
    ensure(b, [width for pair in widths for width in pair], ValueError, "a width of padding must not be negative")
    shape = checked_shape(b, [size + before + after for size, (before, after) in zip(source.shape, widths)])
    if how == "constant":
        result = inside = filled(b, stored(b, number_of(b, constant_values, "the constant"), source.dtype), shape)
        for axis, (before, _) in enumerate(widths):
            inside = window(inside, axis, before, source.shape[axis])
        assign(b, inside, source)
        return result
    if how not in ("edge", "wrap", "reflect", "symmetric"):
        raise Refusal(f"np.pad does not support the mode {how!r} here")
    ensure(b, [size - 1 for size in source.shape], ValueError, "an empty axis can be padded only with a constant")

    def inner(axis: int, index: Dim) -> Dim:
        size, index = source.shape[axis], index - widths[axis][0]
        if how == "edge":
            return b.least(b.greatest(index, 0), size - 1)
        if how == "wrap":
            return wrapped(b, index, size)
        period = b.greatest(2 * size - 2, 1) if how == "reflect" else 2 * size
        index = wrapped(b, index, period)
        return choose_dim(b, all_hold(b, [size - 1 - index]), index, period - index - (how == "symmetric"))

    return _rearranged(b, source, shape, inner)


@compiles("numpy.concatenate")
def _concatenate(b: Tracer, arrays: Value, /, axis: Value = ZERO) -> Value:
    parts = [elements_of(b, item) for item in static_items(b, arrays)]
    if len({len(part.shape) for part in parts}) != 1:
        raise Refusal("the arrays to join must have the same number of dimensions")
    along, shape = axis_of(b, axis, len(parts[0].shape)), list(parts[0].shape)
    for part in parts[1:]:
        for n, size in enumerate(part.shape):
            shape[n] = shape[n] + size if n == along else ensure_equal(b, shape[n], size, "the arrays differ in shape")
    result = allocate(b, np.result_type(*(part.dtype for part in parts)), shape)
    start: Dim = 0
    for part in parts:
        assign(b, window(result, along, start, part.shape[along]), part)
        start = start + part.shape[along]
    return result


@compiles("numpy.stack")
def _stack(b: Tracer, arrays: Value, axis: Value = ZERO) -> Value:
    return _concatenate(b, Tuple(tuple(_expand_dims(b, item, axis) for item in static_items(b, arrays))), axis)


def _at_least(b: Tracer, arrays: Value, rank: int) -> list[Array]:
    parts = [_array(b, item) for item in static_items(b, arrays)]
    return [with_axes_kept(b, part, range(rank - len(part.shape))) for part in parts]


@compiles("numpy.vstack")
def _vstack(b: Tracer, tup: Value) -> Value:
    return _concatenate(b, Tuple(tuple(_at_least(b, tup, 2))))


@compiles("numpy.hstack")
def _hstack(b: Tracer, tup: Value) -> Value:
    parts = _at_least(b, tup, 1)
    return _concatenate(b, Tuple(tuple(parts)), ONE if parts and len(parts[0].shape) > 1 else ZERO)


@compiles("numpy.append")
def _append(b: Tracer, arr: Value, values: Value, axis: Value = NONE) -> Value:
    parts = [flattened(b, elements_of(b, part)) if is_none(axis) else part for part in (arr, values)]
    return _concatenate(b, Tuple(tuple(parts)), ZERO if is_none(axis) else axis)


@compiles("numpy.diff")
def _diff(b: Tracer, a: Value, n: Value = ONE, axis: Value = _LAST) -> Value:
    for _ in range(known_integer(b, n, "the order")):
        array = _array(b, a)
        along = axis_of(b, axis, len(array.shape))
        later, earlier = (window(array, along, first, count_of(b, array.shape[along] - 1, 1)) for first in (1, 0))
        a = universal(b, "not_equal" if array.dtype.kind == "b" else "subtract", later, earlier)
    return a


@compiles("numpy.meshgrid")
def _meshgrid(b: Tracer, x: Value, y: Value, /, *others: Value, indexing: Value = _CARTESIAN) -> Value:
    lines = [_array(b, flattened(b, elements_of(b, line))) for line in (x, y, *others)]
    axes = [*((1, 0) if option_of(indexing, "indexing") == "xy" else (0, 1)), *range(2, len(lines))]
    shape, grids = tuple(lines[axis].shape[0] for axis in axes), []
    for line, axis in zip(lines, axes):
        wide = with_axes_kept(b, line, [n for n in range(len(lines)) if n != axis])
        grids.append(copy_of(b, Computed(line.dtype, shape, spread(b, wide, shape))))
    return Tuple(tuple(grids))


@compiles("numpy.nonzero")
def _nonzero(b: Tracer, a: Value) -> Value:
    return Tuple(tuple(indexing.nonzero(b, elements_of(b, a))))


@compiles("numpy.flatnonzero")
def _flatnonzero(b: Tracer, a: Value) -> Value:
    return indexing.nonzero(b, flattened(b, elements_of(b, a)))[0]


@compiles("numpy.take")
def _take(b: Tracer, a: Value, indices: Value, axis: Value = NONE) -> Value:
    array, picks = flattened(b, elements_of(b, a)) if is_none(axis) else elements_of(b, a), elements_of(b, indices)
    if picks.dtype.kind == "b":
        raise Refusal("np.take needs integers")
    before = [EVERYTHING] * (0 if is_none(axis) else axis_of(b, axis, len(array.shape)))
    return indexing.read(b, array, Tuple((*before, picks)))
