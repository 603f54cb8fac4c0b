"""What a `for` can go through: ranges, arrays, tuples, and the iterators over those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loopweave._frontend.python.arrays.memory import in_memory, load
from loopweave._frontend.python.arrays.views import count_of, row, sign_of
from loopweave._frontend.python.numbers.conversions import index_of
from loopweave._frontend.python.tracing.logic import choose_dim
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    EMPTY,
    Array,
    Computed,
    Refusal,
    Span,
    Static,
    Tuple,
    Value,
    describe,
    integer,
)
from loopweave._support.symbolic import Dim, ceil_div

_MAX_UNROLLED = 256


@dataclass
class Iteration:
    axes: tuple[tuple[Dim, Dim], ...]
    """The bounds of its loops, which ascend in steps of 1."""
    at: Callable[[Sequence[Dim]], Value]
    sources: Tuple = EMPTY
    """The arrays that it reads."""


def item_of(b: Tracer, array: Array, index: Dim) -> Value:
    return load(b, array, [index]) if len(array.shape) == 1 else row(array, index)


def _of_range(b: Tracer, span: Span) -> Iteration:
    start, stop, step = (index_of(b, part, "an argument of range") for part in (span.start, span.stop, span.step))
    if step == 1:
        return Iteration(((start, stop),), lambda indices: integer(indices[0]))
    ascends = sign_of(b, step, "range")
    distance, stride = choose_dim(b, ascends, stop - start, start - stop), choose_dim(b, ascends, step, -step)

    def at(indices: Sequence[Dim]) -> Value:
        value = start + indices[0] * step
        if ascends.is_constant:
            b.prover.learn([value - start, stop - 1 - value] if ascends.data else [start - value, value - 1 - stop])
        for leaf in b.prover.leaves_of(indices[0]) if step != -1 else ():
            leaf.is_strided = True
        return integer(value)

    return Iteration(((0, ceil_div(distance, b.greatest(stride, 1))),), at)


def iteration_of(b: Tracer, value: Value) -> Iteration | Tuple:
    """A tuple's items may differ in type, so a loop over them is unrolled."""
    if isinstance(value, Tuple):
        if len(value.items) > _MAX_UNROLLED:
            raise Refusal(f"a loop over {describe(value)} may have at most {_MAX_UNROLLED} items", "use an array")
        return value
    if isinstance(value, Span) and value.kind is range:
        return _of_range(b, value)
    if isinstance(value, Array | Computed) and value.shape:
        array = in_memory(b, value)
        return Iteration(((0, array.shape[0]),), lambda indices: item_of(b, array, indices[0]), Tuple((array,)))
    if isinstance(value, Static) and isinstance(value.value, Iteration):
        return value.value
    raise Refusal(f"cannot iterate over {describe(value)}")


def is_iterator(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.value, Iteration)


def single_loop(b: Tracer, value: Value) -> Iteration:
    found = iteration_of(b, value)
    if not isinstance(found, Iteration) or len(found.axes) != 1:
        raise Refusal("this takes a range or an array, or an iterator with one loop over those")
    return found


def length_of(b: Tracer, items: Iteration) -> Dim:
    ((lower, upper),) = items.axes
    return count_of(b, upper - lower, 1)


def static_items(b: Tracer, value: Value) -> Sequence[Value]:
    """Of an iterable whose length is known when compiling."""
    if isinstance(items := iteration_of(b, value), Tuple):
        return items.items
    (lower, upper), *others = items.axes
    if others or not isinstance(count := upper - lower, int) or count > _MAX_UNROLLED:
        raise Refusal(
            f"this needs a number of items that is known when compiling, and at most {_MAX_UNROLLED}",
            "fill an array in a loop",
        )
    return [items.at([lower + number]) for number in range(count)]
