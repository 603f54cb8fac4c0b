"""Turns the elements of tensors into sizes, or into numbers that are known when compiling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._graph.build.scope import current_scope, invalid, require_le
from loopweave._graph.build.tensor import Tensor, in_memory, map_elements
from loopweave._graph.folding import MAX_SYMBOLIC_ELEMENTS, sizes_of, static, value_of
from loopweave._graph.nodes import BOOL, INT64, Input, InsertSlices, Map, Measure, Node, Sizes, View
from loopweave._graph.scalar_ops import SCALAR_OPS
from loopweave._runtime.signature import MAX_STRUCTURAL_ELEMENTS, MissingKey
from loopweave._support.symbolic import (
    MAX_DIMENSION,
    Dim,
    Measured,
    dot,
    leaves,
    maximum,
    minimum,
    provably_le,
    symbol,
    unflatten,
)

# How far back an element is traced through the ops that made it.
_MAX_TRACED = 8


class Unresolved(Exception):
    """The graph can be built only once more is known about the feeds."""

    def __init__(self, missing_keys: Sequence[MissingKey]) -> None:
        self.missing_keys = tuple(missing_keys)


def measure(value: Tensor | Dim, what: str) -> Dim:
    """An integer scalar as a size. If it is not known now, the host reads it during the run."""
    value = _traced(value, _MAX_TRACED) if isinstance(value, Tensor) else value
    if not isinstance(value, Tensor):
        require_le(0, value, f"{what} is negative: {value}")
        return value
    scope, operand = current_scope(), in_memory(value.cast(INT64))
    assert_message = f"{scope.place}: {what} is negative, or above {MAX_DIMENSION}"
    node = scope.add(Measure(INT64, (), (operand,), symbols=(), assert_message=assert_message), "measure")
    assert isinstance(node, Measure)
    node.symbols = node.symbols or (scope.new_symbol(operand.node),)
    return symbol(node.symbols[0])


def elements_of(tensor: Tensor, what: str) -> list[Tensor | Dim]:
    """The elements of a small integer tensor: as sizes where they are known, and else as int64 scalars."""
    if tensor.dtype.kind not in "iu":
        raise invalid(f"'{what}' is {tensor.dtype}, not integers")
    if (known := sizes_of(tensor)) is not None:
        return list(known.flat)
    shape = [fixed_size(size, f"the length of '{what}'") for size in tensor.shape]
    if math.prod(shape) > MAX_SYMBOLIC_ELEMENTS:
        return fixed_numbers(tensor, f"'{what}'")
    return [_traced(_at(tensor, index).cast(INT64), _MAX_TRACED) for index in np.ndindex(*shape)]


def _at(view: View, index: Sequence[Dim]) -> Tensor:
    return Tensor(view.node, (), (), view.offset + dot(index, view.strides))


def _traced(element: Tensor, steps: int) -> Tensor | Dim:
    found = _source_of(element, steps)
    return found if (known := sizes_of(found)) is None else known.item()


def _source_of(element: Tensor, steps: int) -> Tensor:
    """A shape is often joined from known and unknown parts. This takes one element back to its own part."""
    node, position = element.node, element.offset
    if not steps or not isinstance(position, int) or node.dtype.kind not in "biu" or static(node.shape) is None:
        return element
    if isinstance(node, InsertSlices) and len(node.shape) == 1:
        parts = zip(node.offsets, node.operands)
        start, part = next(
            (s, p) for s, p in parts if provably_le(s, position) and provably_le(position + 1, s + p.size)
        )
        return _source_of(_at(part.node.operands[0], [position - start]), steps)
    if isinstance(node, Map) and len(node.shape) == 1 and SCALAR_OPS[node.op].on_sizes:
        operands = [_source_of(_at(o, unflatten(position, node.shape)), steps - 1) for o in node.operands]
        if node.op == "cast":
            return operands[0].cast(node.dtype)
        return map_elements(node.op, operands, node.dtype)
    return element


def formula_of(value: View, steps: int = _MAX_TRACED) -> Dim | None:
    """A scalar that is computed from sizes alone as an expression, with 1 for true."""
    if (known := sizes_of(value)) is not None:
        return known.item()  # type: ignore[no-any-return]
    node = value.node
    if not steps or not isinstance(node, Map) or node.shape or node.dtype not in (BOOL, INT64):
        return None
    operands: list[Any] = [formula_of(operand, steps - 1) for operand in node.operands]
    if None in operands:
        return None
    x, y = operands[0], operands[-1]
    differs = minimum(maximum(x - y, y - x), 1)
    formulas = {"eq": 1 - differs, "ne": differs, "lt": minimum(maximum(y - x, 0), 1)}
    formulas |= {"le": minimum(maximum(y - x + 1, 0), 1), "cast": x}
    if node.dtype == BOOL:
        formulas |= {"cast": minimum(maximum(x, -x), 1), "and": minimum(x, y), "or": maximum(x, y), "xor": differs}
    return formulas.get(node.op)


def fixed_numbers(tensor: Tensor, what: str) -> list[Any]:
    if (found := value_of(tensor)) is None:
        raise unresolved(what, [tensor])
    return list(found.reshape(-1).tolist())


def fixed_size(size: Dim, what: str) -> int:
    if not isinstance(size, int):
        raise unresolved(what, [], [size])
    return size


def unresolved(what: str, views: Sequence[View], sizes: Sequence[Dim] = ()) -> Exception:
    """Asks for the values and the sizes of the inputs from which these are computed, if that would make them known."""
    scope, reason = current_scope(), f"{current_scope().place}: {what} must be known when compiling"
    missing_keys: dict[MissingKey, None] = {}
    pending: list[View | Node | Dim] = [*views, *sizes]
    seen: set[Node] = set()
    while pending:
        match item := pending.pop():
            case View():
                pending += [item.node, item.offset, *item.shape, *item.strides]
            case Node() if item not in seen:
                seen.add(item)
                pending += item.data.tolist() if isinstance(item, Sizes) else item.operands
                if isinstance(item, Input):
                    if math.prod(size for size in item.shape if isinstance(size, int)) > MAX_STRUCTURAL_ELEMENTS:
                        return invalid(f"{what} must be known when compiling, but depends on the model's data")
                    missing_keys[MissingKey("value", scope.inputs[item], reason)] = None
            case Node():
                pass
            case _:
                for name in map(_as_name, leaves(item)):
                    if type(name) is not Measured:
                        missing_keys[MissingKey("size", str(name), reason)] = None
                    elif (source := scope.symbols[name]) is not None:
                        pending.append(source)
    if not missing_keys:
        return invalid(f"{what} must be known when compiling, but is found only during a run")
    return Unresolved(list(missing_keys))


def _as_name(leaf: object) -> str:
    assert isinstance(leaf, str)
    return leaf
