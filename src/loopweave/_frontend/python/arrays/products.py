"""Sums of products, each as the naive nest."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from loopweave._frontend.python.arrays.elementwise import common_shape, spread
from loopweave._frontend.python.arrays.memory import element, filled, for_reuse, load, reads_of, store
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers.conversions import number_of
from loopweave._frontend.python.numbers.ufuncs import apply_ufunc
from loopweave._frontend.python.tracing.casts import cast_to, zero
from loopweave._frontend.python.tracing.checks import ensure_equal
from loopweave._frontend.python.tracing.looping import fold, nest
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import Array, Computed, Elements, Refusal, Scalar, Value
from loopweave._support.symbolic import Dim

Labels = Sequence[Hashable]


def contract(b: Tracer, operands: Sequence[tuple[Elements, Labels]], wanted: Labels) -> Scalar | Array:
    """Each axis has a label. The products are summed over the labels that are not `wanted`."""
    sizes: dict[Hashable, Dim] = {}
    for array, labels in operands:
        for label, size in zip(labels, array.shape, strict=True):
            sizes[label] = ensure_equal(b, sizes.get(label, size), size, "the shapes of the factors do not match")
    factors = [(array if set(labels) == set(sizes) else for_reuse(b, array), labels) for array, labels in operands]
    for array, _ in factors:
        reads_of(b, array)
    kind = ScalarKind(np.result_type(*(array.dtype for array, _ in operands)))

    def added(total: Value, indices: Sequence[Dim]) -> Scalar:
        at = dict(zip(sizes, indices))
        terms = (cast_to(b, element(b, array, [at[label] for label in labels]), kind) for array, labels in factors)
        product = functools.reduce(functools.partial(apply_ufunc, b, "multiply"), terms)
        return apply_ufunc(b, "add", cast_to(b, number_of(b, total), kind), product)

    if not wanted:
        total = fold(b, list(sizes.values()), zero(kind), lambda indices, total: added(total, indices))
        return cast_to(b, number_of(b, total), kind)
    result = filled(b, zero(kind), [sizes[label] for label in wanted])

    def update(indices: Sequence[Dim]) -> None:
        place = [dict(zip(sizes, indices))[label] for label in wanted]
        store(b, added(load(b, result, place), indices), result, place)

    nest(b, list(sizes.values()), update)
    return result


def dot(b: Tracer, lhs: Elements, rhs: Elements) -> Scalar | Array:
    left = [*(("left", n) for n in range(len(lhs.shape) - 1)), "sum"]
    right: list[Hashable] = [("right", n) for n in range(len(rhs.shape) - 1)]
    right.insert(max(len(right) - 1, 0), "sum")
    return contract(b, [(lhs, left), (rhs, right)], [label for label in (*left, *right) if label != "sum"])


def matmul(b: Tracer, lhs: Elements, rhs: Elements) -> Scalar | Array:
    if not lhs.shape or not rhs.shape:
        raise Refusal("the operands of @ must have at least one dimension")
    if len(rhs.shape) <= 2 or len(lhs.shape) == 1:
        return dot(b, lhs, rhs)
    batch = common_shape(b, lhs.shape[:-2], rhs.shape[:-2])
    operands = []
    for array, own in ((lhs, ("row", "sum")), (rhs, ("sum", "column"))):
        array, shape = for_reuse(b, array), (*batch, *array.shape[-2:])
        wide = Computed(array.dtype, shape, spread(b, array, shape), reads_of(b, array), is_cheap=True)
        operands.append((wide, [*range(len(batch)), *own]))
    return contract(b, operands, [*range(len(batch)), "row", "column"])


def einsum(b: Tracer, formula: str, arrays: Sequence[Elements]) -> Scalar | Array:
    inputs, has_arrow, output = formula.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if not (inputs.replace(",", "") + output).isalpha():
        raise Refusal("the subscripts of np.einsum must be letters")
    if [len(term) for term in terms] != [len(array.shape) for array in arrays]:
        raise Refusal(f"the subscripts {formula!r} do not suit the dimensions of the operands")
    if not has_arrow:
        output = "".join(sorted(letter for letter in inputs if letter != "," and inputs.count(letter) == 1))
    if len(set(output)) < len(output) or not set(output) <= set(inputs):
        raise Refusal(f"each subscript of the result must occur once in it, and in an operand: {formula!r}")
    if len(arrays) == 1 and set(output) == set(inputs):
        raise Refusal("np.einsum must multiply or sum here", "use .transpose() or np.diagonal")
    return contract(b, list(zip(arrays, terms)), output)
