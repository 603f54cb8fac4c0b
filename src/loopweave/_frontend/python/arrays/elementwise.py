"""Work on each element of arrays that broadcast together, and assignments to whole arrays."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from loopweave._frontend.python.arrays.memory import (
    allocate,
    constant_array,
    copy_of,
    deferred,
    element,
    for_reuse,
    freeze,
    memory_of,
    reads_of,
    store,
)
from loopweave._frontend.python.arrays.views import row
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers.conversions import converted, number_of, stored
from loopweave._frontend.python.numbers.ufuncs import apply_ufunc, operand_types
from loopweave._frontend.python.tracing.branching import for_each_option
from loopweave._frontend.python.tracing.casts import cast_to, is_held_exactly
from loopweave._frontend.python.tracing.checks import assume, assume_equal, ensure_equal, require
from loopweave._frontend.python.tracing.logic import all_hold, choose_dim, either
from loopweave._frontend.python.tracing.looping import nest
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    Array,
    Choice,
    Computed,
    DType,
    Elements,
    Read,
    Refusal,
    Scalar,
    Span,
    Tuple,
    Value,
    describe,
    is_number,
    options_of,
)
from loopweave._support.symbolic import Dim, minimum

Access = Callable[[Sequence[Dim]], Scalar]
_MAX_STORED_ONE_BY_ONE = 16


def _leaves(value: Value) -> list[Value]:
    return [leaf for item in value.items for leaf in _leaves(item)] if isinstance(value, Tuple) else [value]


def _nested_constants(value: Value) -> Any:
    return [*map(_nested_constants, value.items)] if isinstance(value, Tuple) else options_of(value)[0].python_value


def _shape_of_items(b: Tracer, value: Value) -> tuple[Dim, ...]:
    if not isinstance(value, Tuple):
        return value.shape if isinstance(value, Array | Computed) else ()
    first, *others = [_shape_of_items(b, item) for item in value.items] or [()]
    for other in others:
        if len(other) != len(first):
            raise Refusal("the items of an array must have the same shape")
        for pair in zip(first, other):
            ensure_equal(b, *pair, "the items of an array must have the same shape")
    return len(value.items), *first


def from_items(b: Tracer, value: Tuple, dtype: DType | None = None) -> Array:
    """What `np.array` makes of nested tuples and lists."""
    leaves = _leaves(value)
    options = [option for leaf in leaves for option in options_of(leaf)]
    if wrong := [option for option in options if not isinstance(option, Scalar | Array | Computed)]:
        raise Refusal(f"an array cannot hold {describe(wrong[0])}")
    dtype = dtype or np.result_type(*{option.dtype for option in options} or {np.float64})
    shape = _shape_of_items(b, value)
    is_table = all(isinstance(leaf, Scalar) and leaf.is_constant for leaf in leaves)
    if is_table and len(leaves) > _MAX_STORED_ONE_BY_ONE:
        try:
            return copy_of(b, constant_array(b, np.array(_nested_constants(value), dtype)))
        except (OverflowError, TypeError, ValueError) as error:
            raise Refusal(str(error)) from None

    def fill(target: Array, item: Value) -> None:
        if isinstance(item, Tuple):
            for number, inner in enumerate(item.items):
                fill(row(target, number), inner)
        else:
            assign(b, target, item)

    fill(array := allocate(b, dtype, shape), value)
    return array


def elements_of(b: Tracer, value: Value, what: str = "this") -> Elements:
    """As `np.asarray`: a number has no axes, and Python's own takes NumPy's default type."""
    if isinstance(value, Array | Computed):
        return value
    if isinstance(value, Tuple):
        return from_items(b, value)
    if not isinstance(value, Scalar):
        raise Refusal(f"{what} must be an array, not {describe(value)}")
    scalar = cast_to(b, value, ScalarKind(value.dtype))
    return Computed(value.dtype, (), lambda _: scalar, is_cheap=True)


def _is_one(b: Tracer, size: Dim) -> Scalar:
    return all_hold(b, [size - 1, 1 - size])


def _common_size(b: Tracer, first: Dim, second: Dim) -> Dim:
    if first == 1 or second == 1:
        return first * second
    if assume_equal(b, first, second):
        return second if isinstance(second, int) else first
    fits = either(b, all_hold(b, [first - second, second - first]), either(b, _is_one(b, first), _is_one(b, second)))
    require(b, fits, ValueError, "operands could not be broadcast together")
    if isinstance(first, int) or isinstance(second, int):
        return first if isinstance(first, int) else second
    return choose_dim(b, _is_one(b, first), second, first)


def common_shape(b: Tracer, *shapes: Sequence[Dim]) -> tuple[Dim, ...]:
    common: list[Dim] = []
    for shape in shapes:
        pairs = itertools.zip_longest(reversed(common), reversed(shape), fillvalue=1)
        common = [_common_size(b, *pair) for pair in pairs][::-1]
    return tuple(common)


def _is_same(b: Tracer, first: Dim, second: Dim) -> bool:
    return first == second or b.prover.holds(first - second, second - first)


def has_shape(b: Tracer, array: Elements, shape: Sequence[Dim]) -> bool:
    return len(array.shape) == len(shape) and all(_is_same(b, *pair) for pair in zip(array.shape, shape))


def spread(b: Tracer, array: Elements, shape: Sequence[Dim]) -> Access:
    """The elements of an array that is known to broadcast to `shape`."""
    padded = [*[1] * (len(array.shape) - len(shape)), *shape]
    sizes = list(zip(array.shape, padded[len(padded) - len(array.shape) :]))
    is_same = [_is_same(b, own, wanted) for own, wanted in sizes]

    def own_index(index: Dim, size: Dim, matches: bool) -> Dim:
        if size == 1:
            return 0
        return index if matches or assume(b, size - 1 - index) else minimum(index, size - 1)

    def access(indices: Sequence[Dim]) -> Scalar:
        last = [*[0] * len(sizes), *indices][len(indices) :]
        return element(b, array, [own_index(*three) for three in zip(last, array.shape, is_same)])

    return access


def mapped(
    b: Tracer, dtype: DType, compute: Callable[..., Scalar], *operands: Scalar | Elements, is_cheap: bool = False
) -> Scalar | Elements:
    """Without axes the result is a scalar."""
    shape = common_shape(b, *(operand.shape for operand in operands if not isinstance(operand, Scalar)))
    accesses: list[Access] = []
    reads: list[Read] = []
    for operand in operands:
        if isinstance(operand, Scalar):
            accesses.append(lambda _, scalar=operand: scalar)  # type: ignore[misc]
            continue
        if len(operand.shape) < len(shape) or any(own == 1 != size for own, size in zip(operand.shape, shape)):
            operand = for_reuse(b, operand)
        reads += reads_of(b, operand, is_aligned=has_shape(b, operand, shape))
        accesses.append(spread(b, operand, shape))
        is_cheap = is_cheap and (isinstance(operand, Array) or operand.is_cheap)

    def at(indices: Sequence[Dim]) -> Scalar:
        return cast_to(b, compute(*(access(indices) for access in accesses)), ScalarKind(dtype))

    return deferred(b, Computed(dtype, shape, at, tuple(reads), is_cheap)) if shape else at(())


def as_type(b: Tracer, array: Elements, dtype: DType) -> Elements:
    return array if array.dtype == dtype else elements_of(b, mapped(b, dtype, lambda x: x, array, is_cheap=True))


def kept(b: Tracer, value: Value) -> Value:
    """A value that can outlive its expression."""
    if not isinstance(value, Computed):
        return value
    array = copy_of(b, value)
    if value.view_of is not None:
        freeze(value.view_of, array.buffer, "a part of it is kept as a copy, where NumPy would make a view")
    return array


def _sample(operand: Scalar | Elements) -> Scalar:
    """An element, for its type alone."""
    return operand if isinstance(operand, Scalar) else Scalar(ScalarKind(operand.dtype), None)


def universal(b: Tracer, name: str, *values: Value) -> Value:
    """One of NumPy's universal functions, on numbers and arrays."""
    given = [value if is_number(value) else elements_of(b, value, "an operand") for value in values]
    cases = list(itertools.product(*map(options_of, given)))
    signatures = {operand_types(name, [*map(_sample, case)]) for case in cases}
    *dtypes, result = next(iter(signatures))
    choices = [(value, dtype) for value, dtype in zip(given, dtypes) if isinstance(value, Choice)]
    is_lossy = any(d.kind in "iu" and not is_held_exactly(o, d) for value, d in choices for o in options_of(value))
    if choices and (len(signatures) > 1 or is_lossy):
        return for_each_option(b, given, lambda *chosen: kept(b, universal(b, name, *chosen)))
    operands: list[Scalar | Elements] = []
    for value, dtype in zip(given, dtypes):
        if isinstance(value, Array | Computed) or (isinstance(value, Scalar) and value.is_constant):
            operands.append(value)
        else:
            operands.append(converted(b, number_of(b, value), ScalarKind(dtype), checks_numpy=False))
    return mapped(b, result, lambda *scalars: apply_ufunc(b, name, *scalars), *operands)


def _extent(b: Tracer, array: Array, axis: int) -> tuple[Dim, Dim] | None:
    """The least and the greatest subscript along an axis of the buffer, if the view has any element."""
    low = high = array.starts[axis]
    for size, steps in zip(array.shape, array.steps):
        if not isinstance(step := steps[axis], int):
            return None
        low, high = low + min(step, 0) * (size - 1), high + max(step, 0) * (size - 1)
    return low, high


def _are_apart(b: Tracer, first: Array, second: Array) -> bool:
    for axis in range(len(first.starts)):
        one, other = _extent(b, first, axis), _extent(b, second, axis)
        if one and other and (b.prover.holds(other[0] - one[1] - 1) or b.prover.holds(one[0] - other[1] - 1)):
            return True
    return False


def _are_in_step(first: Array, second: Array) -> bool:
    """Whether the two are the same elements in the same order, or else have none in common."""
    moves = [any(steps[axis] != 0 for steps in first.steps) for axis in range(len(first.starts))]
    return first.steps == second.steps and all(p == q for p, q, m in zip(first.starts, second.starts, moves) if m)


def interferes(b: Tracer, target: Array, source: Elements, *, is_aligned: bool) -> bool:
    """Whether storing to `target` element by element could change what `source` is yet to read."""
    memory = memory_of(b, target.buffer)
    for read in reads_of(b, source, is_aligned=is_aligned):
        if memory_of(b, read.array.buffer) != memory:
            continue
        if read.array.buffer is not target.buffer or memory is not target.buffer.root:
            return True
        if not (read.is_aligned and _are_in_step(target, read.array)) and not _are_apart(b, target, read.array):
            return True
    return False


def source_for(b: Tracer, value: Value, dtype: DType, shape: Sequence[Dim]) -> Elements:
    """The right side of an assignment, checked to broadcast to `shape`."""
    if is_number(value):
        return elements_of(b, stored(b, number_of(b, value), dtype))
    if isinstance(value, Span):
        raise Refusal(f"{describe(value)} cannot be assigned to an array", "use np.arange")
    source = from_items(b, value, dtype) if isinstance(value, Tuple) else elements_of(b, value, "the assigned value")
    for own, wanted in zip(reversed(source.shape), [*reversed(shape), *[1] * len(source.shape)]):
        if own != 1 and not assume_equal(b, own, wanted):
            fits = either(b, all_hold(b, [own - wanted, wanted - own]), _is_one(b, own))
            require(b, fits, ValueError, "could not broadcast the value into the shape of its target")
    return for_reuse(b, source) if len(source.shape) < len(shape) else source


def assign(b: Tracer, target: Array, value: Value) -> None:
    source = source_for(b, value, target.dtype, target.shape)
    if isinstance(source, Array) and source == target:
        return
    if interferes(b, target, source, is_aligned=has_shape(b, source, target.shape)):
        source = copy_of(b, source)
    access, kind = spread(b, source, target.shape), ScalarKind(target.dtype)
    nest(b, target.shape, lambda indices: store(b, cast_to(b, access(indices), kind), target, indices))


def assign_result(b: Tracer, target: Array, value: Value) -> Array:
    """For `out=` and operators such as `+=`, which may not change the kind of number."""
    result = elements_of(b, value)
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise Refusal(f"NumPy cannot store this {result.dtype} result in place in an array of {target.dtype}")
    if len(result.shape) > len(target.shape):
        raise Refusal("this result has more dimensions than the array that is to hold it")
    assign(b, target, result)
    return target
