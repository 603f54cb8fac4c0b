"""Reads and writes through any subscript of an array, which may hold arrays of integers or of truths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from loopweave._frontend.python.arrays.elementwise import (
    as_type,
    assign,
    common_shape,
    elements_of,
    has_shape,
    interferes,
    source_for,
    spread,
)
from loopweave._frontend.python.arrays.memory import (
    allocate,
    copy_of,
    deferred,
    element,
    for_reuse,
    in_memory,
    load,
    reads_of,
    store,
)
from loopweave._frontend.python.arrays.reductions import POSITION, reduce
from loopweave._frontend.python.arrays.views import EVERYTHING, completed, is_ellipsis, position, view
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers.conversions import index_of, number_of, stored
from loopweave._frontend.python.numbers.operators import operate
from loopweave._frontend.python.tracing.branching import conditional, when
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.checks import assume_equal, require
from loopweave._frontend.python.tracing.logic import all_hold
from loopweave._frontend.python.tracing.looping import fold, nest
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    Array,
    Computed,
    Elements,
    Refusal,
    Scalar,
    Span,
    Tuple,
    Value,
    describe,
    integer,
    is_none,
    is_number,
)
from loopweave._support.symbolic import Dim


@dataclass(frozen=True)
class Selection:
    """The elements of `array` that arrays of subscripts pick."""

    array: Array
    shape: tuple[Dim, ...]
    locate: Callable[[Sequence[Dim]], list[Dim]]


def items_of(subscript: Value) -> Sequence[Value]:
    return subscript.items if isinstance(subscript, Tuple) and not subscript.is_list else [subscript]


def _is_array(item: Value) -> bool:
    return isinstance(item, Array | Computed | Tuple)


def _is_mask(item: Value) -> bool:
    return isinstance(item, Array | Computed) and item.dtype.kind == "b" and bool(item.shape)


def nonzero(b: Tracer, array: Elements) -> list[Array]:
    """For each axis, the subscripts of the elements that are true."""
    truths = for_reuse(b, as_type(b, array, np.dtype(bool)))
    count = index_of(b, reduce(b, "add", truths, range(len(array.shape)), POSITION.dtype), "a count")
    b.prover.learn([count])
    found = [allocate(b, POSITION.dtype, [count]) for _ in array.shape]

    def step(indices: Sequence[Dim], taken: Value) -> Value:
        def take() -> Value:
            for subscripts, index in zip(found, indices):
                store(b, cast_to(b, integer(index), POSITION), subscripts, [index_of(b, taken, "a count")])
            return operate(b, "add", number_of(b, taken), integer(1))

        return conditional(b, element(b, truths, indices), take, lambda: taken)

    fold(b, array.shape, integer(0), step)
    return found


def _check_mask(b: Tracer, mask: Elements, sizes: Sequence[Dim]) -> None:
    for own, size in zip(mask.shape, sizes):
        if not assume_equal(b, own, size):
            require(b, all_hold(b, [own - size, size - own]), IndexError, "the mask's shape differs from the array's")


def _without_masks(b: Tracer, array: Array, items: Sequence[Value]) -> list[Value]:
    """One item for each axis, and each new axis."""
    items = [elements_of(b, item) if isinstance(item, Tuple) else item for item in items]
    widths = [len(getattr(item, "shape", ())) if _is_mask(item) else 1 for item in items]
    used = sum(width for width, item in zip(widths, items) if not is_none(item) and not is_ellipsis(item))
    found: list[Value] = []
    for item in completed(items, len(array.shape), used):
        if isinstance(item, Array | Computed) and _is_mask(item):
            _check_mask(b, item, array.shape[sum(not is_none(before) for before in found) :])
            found += nonzero(b, item)
        else:
            found.append(item)
    return found


def select(b: Tracer, array: Array, items: Sequence[Value]) -> tuple[Selection, list[Elements]]:
    """Also gives the arrays of subscripts."""
    is_split = any(map(is_ellipsis, items[1:-1])) and len(items) - 1 >= len(array.shape)
    items = _without_masks(b, array, items)
    axes = [axis for axis, item in enumerate(items) if not is_none(item) and not isinstance(item, Span)]
    pickers = [elements_of(b, items[axis], "a subscript") for axis in axes]
    if wrong := [picker for picker in pickers if picker.dtype.kind not in "iu"]:
        raise Refusal(f"a subscript must hold integers, unlike {describe(wrong[0])}")
    if is_split and len(axes) > 1:
        raise Refusal("an ellipsis that stands for no axis is not supported between arrays of subscripts")
    base = view(b, array, [EVERYTHING if axis in axes else item for axis, item in enumerate(items)])
    common = common_shape(b, *(picker.shape for picker in pickers))
    others = [axis for axis in range(len(items)) if axis not in axes]
    # The picked axes stay in place if they are adjacent, and else come first.
    first = axes[0] if axes == list(range(axes[0], axes[-1] + 1)) else 0
    accesses = [spread(b, picker, common) for picker in pickers]

    def locate(indices: Sequence[Dim]) -> list[Dim]:
        inner, rest = indices[first : first + len(common)], [*indices[:first], *indices[first + len(common) :]]
        at = dict(zip(others, rest))
        for axis, access in zip(axes, accesses):
            at[axis] = position(b, b.dim(access(inner)), base.shape[axis], axis)
        return [at[axis] for axis in range(len(items))]

    sizes = [base.shape[axis] for axis in others]
    return Selection(base, (*sizes[:first], *common, *sizes[first:]), locate), pickers


def read(b: Tracer, source: Elements, subscript: Value) -> Value:
    array, items = in_memory(b, source), items_of(subscript)
    if not any(map(_is_array, items)):
        found = view(b, array, items)
        return found if found.shape or any(map(is_ellipsis, items)) else load(b, found, ())
    picked, pickers = select(b, array, items)
    reads = tuple(read for operand in (picked.array, *pickers) for read in reads_of(b, operand))
    gathered = Computed(array.dtype, picked.shape, lambda at: load(b, picked.array, picked.locate(at)), reads)
    return deferred(b, gathered) if picked.shape else gathered.element(())


def _apart_from(b: Tracer, target: Array, value: Value, *, is_aligned: bool = False) -> Value:
    if isinstance(value, Array | Computed) and interferes(b, target, value, is_aligned=is_aligned):
        return copy_of(b, value)
    return value


def write(b: Tracer, array: Array, subscript: Value, value: Value) -> None:
    items = items_of(subscript)
    if not any(map(_is_array, items)):
        target = view(b, array, items)
        if (
            not target.shape
            and not any(map(is_ellipsis, items))
            and isinstance(value, Array | Computed)
            and value.shape
        ):
            raise Refusal(f"an element cannot be set to {describe(value)}")
        assign(b, target, value)
    elif len(items) == 1 and _is_mask(items[0]) and is_number(value):
        _write_where(b, array, elements_of(b, items[0]), stored(b, number_of(b, value), array.dtype))
    else:
        scatter(b, array, items, value, lambda _, new: new)


def scatter(b: Tracer, array: Array, items: Sequence[Value], value: Value, update: Callable[..., Scalar]) -> None:
    """`update` takes the old element and the value's."""
    picked, pickers = select(b, array, [_apart_from(b, array, item) for item in items])
    for picker in pickers:
        reads_of(b, picker)
    source = elements_of(b, _apart_from(b, array, source_for(b, value, array.dtype, picked.shape)))
    access, kind = spread(b, source, picked.shape), ScalarKind(array.dtype)

    def put(indices: Sequence[Dim]) -> None:
        place = picked.locate(indices)
        store(b, cast_to(b, update(load(b, picked.array, place), access(indices)), kind), picked.array, place)

    nest(b, picked.shape, put)


def _write_where(b: Tracer, array: Array, mask: Elements, value: Scalar) -> None:
    if len(mask.shape) > len(array.shape):
        raise Refusal(f"too many subscripts: the array has {len(array.shape)} dimensions")
    _check_mask(b, mask, array.shape)
    truths = elements_of(b, _apart_from(b, array, mask, is_aligned=has_shape(b, mask, array.shape)))

    def put(indices: Sequence[Dim]) -> None:
        when(b, element(b, truths, indices[: len(mask.shape)]), lambda: store(b, value, array, indices))

    nest(b, array.shape, put)
