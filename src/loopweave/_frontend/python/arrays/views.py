"""Integer subscripts, slices and new axes. They compose into a view, and make no memref."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Region

from loopweave._frontend.python.arrays.memory import subscripts_of
from loopweave._frontend.python.numbers.conversions import index_of
from loopweave._frontend.python.tracing.checks import Sizes, assume, ensure, require
from loopweave._frontend.python.tracing.logic import all_hold, choose_dim, negate
from loopweave._frontend.python.tracing.prover import Role
from loopweave._frontend.python.tracing.tracer import MAX_SIZE, Tracer
from loopweave._frontend.python.tracing.values import (
    BOOL,
    NONE,
    Array,
    Refusal,
    Scalar,
    Span,
    Static,
    Value,
    integer,
    is_none,
    options_of,
)
from loopweave._ir.types import INDEX
from loopweave._support.symbolic import Dim, ceil_div, terms

EVERYTHING = Span(slice, NONE, NONE, NONE)


def _is_negative(b: Tracer, index: Dim) -> bool:
    """Only what is written as a negative number is assumed to be one."""
    if all(factor < 0 for factor in terms(index).values()):
        return assume(b, -index - 1, for_function_only=True)
    return b.prover.holds(-index - 1)


def position(b: Tracer, index: Dim, size: Dim, axis: int) -> Dim:
    """A subscript that counts from the start, and is in range."""
    if (key := ("position", index, size)) not in b.cache:
        b.cache[key] = _position(b, index, size, f"index is out of bounds for axis {axis}")
    found: Dim = b.cache[key]
    return found


def _position(b: Tracer, index: Dim, size: Dim, problem: str) -> Dim:
    if assume(b, index, size - 1 - index):
        return index
    b.doubts += 1
    if assume(b, index, for_function_only=True):
        ensure(b, [size - 1 - index], IndexError, problem)
        return index
    if _is_negative(b, index):
        ensure(b, [index + size], IndexError, problem)
        return index + size
    is_symbolic = b.is_symbolic(integer(index))
    if assume(b, index + size, size - 1 - index, sizes=Sizes.ROUND, for_function_only=not is_symbolic):
        return choose_dim(b, all_hold(b, [index]), index, index + size)
    if b.thread is not None:
        # Threads that branch apart cost more than a selection, and an unmasked function must not let them.
        found = choose_dim(b, all_hold(b, [index]), index, index + size)
        require(b, Scalar(BOOL, b.compare("ult", b.index(found), b.index(size))), IndexError, problem)
        b.prover.learn([found, size - 1 - found])
        return found
    # As unsigned numbers, the negative subscripts are too large, so the usual case takes one comparison.
    value, limit = b.index(index), b.index(size)
    is_plain, blocks = b.compare("ult", value, limit), (Block(), Block())
    with b.within(blocks[0]):
        b.create("scf.yield", [value])
    with b.within(blocks[1]):
        wrapped = b.value("arith.addi", value, limit)
        require(b, Scalar(BOOL, b.compare("ult", wrapped, limit)), IndexError, problem)
        b.create("scf.yield", [wrapped])
    (checked,) = b.create("scf.if", [is_plain], [INDEX], {}, [*map(Region, blocks)]).results
    found = b.leaf(checked, Role.DATA, (0, MAX_SIZE))
    b.prover.learn([size - 1 - found])
    return found


def _end(b: Tracer, index: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    """An end of a slice: counted from the start, and clamped."""
    # The last of a loop's tiles is as a rule cut short.
    is_tile = any(leaf.is_strided for leaf in b.prover.leaves_of(index))
    if assume(b, index, for_function_only=True):
        return index if not is_tile and assume(b, high - index, for_function_only=True) else b.least(index, high)
    if _is_negative(b, index):
        return index + size if assume(b, index + size - low, for_function_only=True) else b.greatest(index + size, low)
    found = choose_dim(b, all_hold(b, [index]), b.least(index, high), b.greatest(index + size, low))
    b.prover.learn([found - low, high - found])
    return found


def count_of(b: Tracer, distance: Dim, step: Dim) -> Dim:
    """How many steps of a positive size start within `distance`."""
    count = ceil_div(distance, step) if step != 1 else distance
    return count if assume(b, distance, for_function_only=True) else b.greatest(count, 0)


def sign_of(b: Tracer, step: Dim, what: str) -> Scalar:
    """Whether a step is positive. It must not be zero."""
    if _is_negative(b, step):
        return Scalar(BOOL, False)
    if not assume(b, step - 1, for_function_only=True):
        require(b, negate(b, all_hold(b, [step, -step])), ValueError, f"the step of a {what} must not be zero")
    return all_hold(b, [step])


def slice_of(b: Tracer, span: Span, size: Dim) -> tuple[Dim, Dim, Dim]:
    """The first subscript, the count and the step."""
    step = 1 if is_none(span.step) else index_of(b, span.step, "a slice's step")
    start, stop = (None if is_none(end) else index_of(b, end, "an end of a slice") for end in (span.start, span.stop))
    ascends = sign_of(b, step, "slice")
    low = choose_dim(b, ascends, 0, -1)
    high = size + low
    first = choose_dim(b, ascends, low, high) if start is None else _end(b, start, size, low, high)
    last = choose_dim(b, ascends, high, low) if stop is None else _end(b, stop, size, low, high)
    stride = b.greatest(choose_dim(b, ascends, step, -step), 1)
    return first, count_of(b, choose_dim(b, ascends, last - first, first - last), stride), step


def is_ellipsis(item: Value) -> bool:
    return isinstance(item, Static) and item.value is ...


def completed(items: Sequence[Value], rank: int, used: int) -> list[Value]:
    """With a slice for each axis that the subscripts, which take up `used` axes, leave out."""
    if used > rank:
        raise Refusal(f"too many subscripts: the array has {rank} dimensions, and this has {used}")
    dots = [number for number, item in enumerate(items) if is_ellipsis(item)]
    if len(dots) > 1:
        raise Refusal("a subscript may have only one ellipsis")
    place = dots[0] if dots else len(items)
    return [*items[:place], *[EVERYTHING] * (rank - used), *items[place + 1 :]]


def view(b: Tracer, array: Array, items: Sequence[Value]) -> Array:
    used = sum(not is_none(item) and not is_ellipsis(item) for item in items)
    firsts: list[Dim] = []
    shape: list[Dim] = []
    steps: list[tuple[Dim, ...]] = []
    for item in completed(items, len(array.shape), used):
        axis = len(firsts)
        if is_none(item):
            shape.append(1)
            steps.append((0,) * len(array.starts))
        elif isinstance(item, Span) and item.kind is slice:
            first, count, step = slice_of(b, item, array.shape[axis])
            firsts.append(first)
            shape.append(count)
            steps.append(tuple(step * own for own in array.steps[axis]))
        elif any(isinstance(option, Scalar) and option.dtype.kind == "b" for option in options_of(item)):
            raise Refusal("a subscript must be an integer, not a bool", "write int(...)")
        else:
            firsts.append(position(b, index_of(b, item, "a subscript"), array.shape[axis], axis))
    return Array(array.buffer, tuple(shape), tuple(subscripts_of(array, firsts)), tuple(steps))


def row(array: Array, index: Dim, axis: int = 0) -> Array:
    """`index` is in range."""
    starts = subscripts_of(array, [index if number == axis else 0 for number in range(len(array.shape))])
    kept = [number for number in range(len(array.shape)) if number != axis]
    return Array(array.buffer, tuple(array.shape[n] for n in kept), tuple(starts), tuple(array.steps[n] for n in kept))


def window(array: Array, axis: int, first: Dim, count: Dim, step: int = 1) -> Array:
    """A slice that is in range."""
    shape, steps = list(array.shape), list(array.steps)
    shape[axis], steps[axis] = count, tuple(step * own for own in steps[axis])
    return Array(array.buffer, tuple(shape), row(array, first, axis).starts, tuple(steps))


def permuted(array: Array, axes: Sequence[int]) -> Array:
    shape, steps = tuple(array.shape[n] for n in axes), tuple(array.steps[n] for n in axes)
    return Array(array.buffer, shape, array.starts, steps)


def transposed(array: Array) -> Array:
    return permuted(array, range(len(array.shape))[::-1])
