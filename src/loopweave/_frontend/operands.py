"""Reads the operands that decide a graph's structure: axes, shapes and other compile-time values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from loopweave._graph.folding import sizes_of, value_of
from loopweave._graph.scope import invalid
from loopweave._graph.tensor import Tensor
from loopweave._support.errors import ModelError
from loopweave._support.symbolic import Dim

Integers: TypeAlias = Tensor | Sequence[int]
"""Many ops moved a list from an attribute to an input, under the same name."""


def _unknown(what: str) -> ModelError:
    return invalid(
        f"'{what}' must be known when compiling",
        hint="make it an initializer or, if it follows from the inputs' sizes, fix those with dims=",
    )


def known_sizes(operand: Integers, what: str) -> list[Dim]:
    """Integers that may depend on the symbolic dimensions."""
    if not isinstance(operand, Tensor):
        return list(operand)
    if (found := sizes_of(operand)) is None:
        raise _unknown(what)
    return list(found.flat)


def known_numbers(operand: Tensor | Sequence[Any], what: str) -> list[Any]:
    if not isinstance(operand, Tensor):
        return list(operand)
    if (found := value_of(operand)) is None:
        raise _unknown(what)
    return list(found.reshape(-1).tolist())


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise invalid(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normal_axes(axes: Tensor | Iterable[int], rank: int) -> list[int]:
    listed = known_numbers(axes, "axes") if isinstance(axes, Tensor) else list(axes)
    result = [normal_axis(axis, rank) for axis in listed]
    if len(set(result)) != len(result):
        raise invalid(f"the axes {listed} repeat")
    return result


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, or a scalar, shaped to broadcast along one axis of a tensor of `rank`."""
    if vector.rank > 1:
        raise invalid(f"expected a vector, not a tensor of rank {vector.rank}")
    for _ in range(rank - 1 - axis):
        vector = vector.unsqueeze(vector.rank)
    return vector


def one_of(value: str, what: str, *choices: str) -> str:
    if value not in choices:
        raise invalid(f"{what} is {value!r}, not one of {', '.join(choices)}")
    return value
