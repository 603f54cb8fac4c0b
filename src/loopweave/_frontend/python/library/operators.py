"""Python's operators on any values: numbers, arrays, tuples and constants."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from loopweave._frontend.python.arrays import indexing
from loopweave._frontend.python.arrays.elementwise import elements_of, universal
from loopweave._frontend.python.arrays.memory import constant_array, element, load, reads_of
from loopweave._frontend.python.arrays.products import matmul
from loopweave._frontend.python.arrays.reductions import reduce
from loopweave._frontend.python.arrays.views import position, slice_of
from loopweave._frontend.python.library.iteration import length_of, single_loop
from loopweave._frontend.python.numbers.conversions import index_of, known_integer, number_of
from loopweave._frontend.python.numbers.operators import operate
from loopweave._frontend.python.numbers.ufuncs import COMPARISONS, truth_of
from loopweave._frontend.python.tracing.branching import conditional
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.checks import ensure_equal
from loopweave._frontend.python.tracing.logic import all_hold, both, either, negate
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    BOOL,
    FALSE,
    Array,
    Computed,
    Refusal,
    Scalar,
    Span,
    Static,
    Tuple,
    Value,
    constant,
    describe,
    integer,
    is_none,
    is_number,
    options_of,
)
from loopweave._support.symbolic import Dim, product

_MAX_SELECTED_ITEMS = 16
_MAX_REPEATED_ITEMS = 256
_IS_ARRAY = Array | Computed


def unary(b: Tracer, name: str, value: Value) -> Value:
    if is_number(value):
        return operate(b, name, number_of(b, value))
    if not isinstance(value, _IS_ARRAY):
        raise Refusal(f"this operator does not apply to {describe(value)}")
    return universal(b, name, value)


def binary(b: Tracer, name: str, lhs: Value, rhs: Value) -> Value:
    if name == "matmul":
        return matmul(b, elements_of(b, lhs, "an operand of @"), elements_of(b, rhs, "an operand of @"))
    if is_number(lhs) and is_number(rhs):
        return operate(b, name, number_of(b, lhs), number_of(b, rhs))
    if isinstance(lhs, _IS_ARRAY) or isinstance(rhs, _IS_ARRAY):
        return universal(b, name, lhs, rhs)
    if isinstance(lhs, Tuple) and isinstance(rhs, Tuple) and lhs.is_list == rhs.is_list:
        if name == "add":
            return Tuple(lhs.items + rhs.items, is_list=lhs.is_list)
        if name in COMPARISONS:
            return _compare_items(b, name, lhs.items, rhs.items)
    if name == "multiply" and isinstance(lhs, Tuple) and isinstance(rhs, Scalar) and rhs.kind.is_weak:
        if not rhs.is_constant or len(lhs.items) * rhs.data > _MAX_REPEATED_ITEMS:
            raise Refusal(f"{describe(lhs)} must be short, and of a known length", "use an array, such as np.zeros(n)")
        return Tuple(lhs.items * known_integer(b, rhs, "a count"), is_list=lhs.is_list)
    if name in ("equal", "not_equal") and (isinstance(lhs, Static) or isinstance(rhs, Static)):
        is_equal = isinstance(lhs, Static) and isinstance(rhs, Static) and _are_equal(lhs.value, rhs.value)
        if isinstance(lhs, Static) == isinstance(rhs, Static) or is_none(lhs) or is_none(rhs):
            return constant(is_equal == (name == "equal"))
    raise Refusal(f"this operator does not apply to {describe(lhs)} and {describe(rhs)}")


def _are_equal(lhs: object, rhs: object) -> bool:
    """The cache's key tells only such constants apart."""
    if not all(side is None or isinstance(side, str | type | np.dtype) for side in (lhs, rhs)):
        raise Refusal("of constants that are no numbers, only strings, types and None can be compared")
    return bool(operator.eq(lhs, rhs))


def _compare_items(b: Tracer, name: str, lhs: Sequence[Value], rhs: Sequence[Value]) -> Scalar:
    if name == "not_equal":
        return negate(b, _compare_items(b, "equal", lhs, rhs))
    outcome = constant(bool(getattr(np, name)(len(lhs), len(rhs))))
    for left, right in reversed(list(zip(lhs, rhs))):
        outcome = both(b, truth(b, binary(b, "equal", left, right)), outcome)
        if name != "equal":
            outcome = either(b, truth(b, binary(b, name.removesuffix("_equal"), left, right)), outcome)
    return outcome


def only_element(b: Tracer, value: Array | Computed, problem: str) -> Scalar:
    ensure_equal(b, product(value.shape), 1, problem)
    reads_of(b, value)
    return element(b, value, [0] * len(value.shape))


def truth(b: Tracer, value: Value) -> Scalar:
    if is_number(value):
        return truth_of(b, number_of(b, value))
    if isinstance(value, Tuple):
        return constant(bool(value.items))
    if isinstance(value, Span) and value.kind is range:
        return all_hold(b, [length_of(b, single_loop(b, value)) - 1])
    if isinstance(value, Static) and (value.value is None or isinstance(value.value, str) or callable(value.value)):
        return constant(bool(value.value))
    if isinstance(value, _IS_ARRAY) and not value.shape:
        return truth_of(b, only_element(b, value, ""))
    raise Refusal(f"the truth of {describe(value)} is ambiguous", "for an array, use .any() or .all()")


def is_same(b: Tracer, lhs: Value, rhs: Value) -> Scalar:
    if isinstance(lhs, Static) or isinstance(rhs, Static):
        return constant(isinstance(lhs, Static) and isinstance(rhs, Static) and lhs.value is rhs.value)
    for truth_value, other in ((lhs, rhs), (rhs, lhs)):
        if isinstance(truth_value, Scalar) and truth_value.kind == BOOL and isinstance(other, Scalar):
            return truth(b, binary(b, "equal", lhs, rhs)) if other.kind == BOOL else FALSE
    raise Refusal("'is' can compare only with None, True, False, a type or a function", "use ==")


def contains(b: Tracer, container: Value, item: Value) -> Scalar:
    if isinstance(container, Tuple):
        found = FALSE
        for candidate in container.items:
            found = either(b, found, truth(b, binary(b, "equal", candidate, item)))
        return found
    if isinstance(container, _IS_ARRAY):
        matches = elements_of(b, universal(b, "equal", container, item))
        return truth(b, reduce(b, "logical_or", matches, range(len(matches.shape)), matches.dtype))
    if isinstance(container, Span) and container.kind is range and known_integer(b, container.step, "this step") == 1:
        value, start, stop = (index_of(b, part, "this") for part in (item, container.start, container.stop))
        return all_hold(b, [value - start, stop - 1 - value])
    raise Refusal(f"'in' does not apply to {describe(container)}")


def subscripted(b: Tracer, container: Value, subscript: Value) -> Value:
    if isinstance(container, _IS_ARRAY):
        return indexing.read(b, container, subscript)
    if isinstance(container, Span) and container.kind is range:
        items = single_loop(b, container)
        if isinstance(subscript, Span) and subscript.kind is slice:
            first, count, step = slice_of(b, subscript, length_of(b, items))
            start, stride = (index_of(b, part, "this") for part in (container.start, container.step))
            return Span(
                range, *map(integer, (start + first * stride, start + (first + count * step) * stride, step * stride))
            )
        return items.at([items.axes[0][0] + position(b, index_of(b, subscript, "a subscript"), length_of(b, items), 0)])
    if not isinstance(container, Tuple):
        raise Refusal(f"{describe(container)} cannot be subscripted")
    if isinstance(subscript, Span) and subscript.kind is slice:
        parts = (subscript.start, subscript.stop, subscript.step)
        ends = [None if is_none(part) else known_integer(b, part, "a slice of a tuple") for part in parts]
        if ends[2] == 0:
            raise Refusal("the step of a slice must not be zero")
        return Tuple(container.items[slice(*ends)], is_list=container.is_list)
    index, count = index_of(b, subscript, "a subscript"), len(container.items)
    if isinstance(index, int) and -count <= index < count:
        return container.items[index]
    if not count or (isinstance(index, int) and b.depth <= b.top):
        raise Refusal(f"the subscript is out of range for {describe(container)} of {count} items")
    return _item_at(b, container.items, position(b, index, count, 0))


def _item_at(b: Tracer, items: Sequence[Value], index: Dim, first: int = 0) -> Value:
    if len(items) == 1:
        return items[0]
    kinds = {item.kind if isinstance(item, Scalar) and item.is_constant else None for item in items}
    if len(items) > _MAX_SELECTED_ITEMS and len(kinds) == 1 and (kind := kinds.pop()) is not None:
        for item in items:
            b.machine(cast_to(b, number_of(b, item), BOOL if kind.dtype.kind == "c" else kind))
        table = constant_array(b, np.array([options_of(item)[0].data for item in items], kind.dtype))
        return cast_to(b, load(b, table, [index - first]), kind)
    half = len(items) // 2
    return conditional(
        b,
        all_hold(b, [first + half - 1 - index]),
        lambda: _item_at(b, items[:half], index, first),
        lambda: _item_at(b, items[half:], index, first + half),
    )
