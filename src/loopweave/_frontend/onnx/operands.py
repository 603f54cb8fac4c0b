"""Reads the operands that decide a graph's structure: axes, shapes and other compile-time values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized
from typing import Any, TypeAlias

from loopweave._graph.build.primitives import reduce
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.sizing import elements_of, fixed_numbers, measure
from loopweave._graph.build.tensor import Tensor, iota, sizes
from loopweave._support.symbolic import Dim

Integers: TypeAlias = Tensor | Sequence[Dim]
"""Many ops moved a list from an attribute to an input, under the same name."""


def known_sizes(operand: Integers, what: str) -> list[Dim]:
    """Integers that are not negative. They may be symbolic, or be found only during the run."""
    return [measure(element, f"a size in '{what}'") for element in integers(operand, what)]


def integers(operand: Integers, what: str) -> Sequence[Tensor | Dim]:
    return elements_of(operand, what) if isinstance(operand, Tensor) else list(operand)


def as_int64(value: Tensor | Dim) -> Tensor:
    return value if isinstance(value, Tensor) else sizes([value]).permute([])


def only(tensor: Tensor, what: str) -> Tensor:
    """Its one element."""
    require_equal(tensor.size, 1, f"'{what}' has {tensor.size} elements, not one")
    return tensor.permute([])


def known_numbers(operand: Tensor | Sequence[Any], what: str) -> list[Any]:
    """If they are computed from small inputs, the model is compiled for each value of those."""
    return fixed_numbers(operand, f"'{what}'") if isinstance(operand, Tensor) else list(operand)


def require_count(values: Sized, count: int, what: str) -> None:
    if len(values) != count:
        raise invalid(f"'{what}' has {len(values)} elements, not {count}")


def require_all(conditions: Tensor, problem: str) -> None:
    """Checked during the run."""
    holds = reduce("min", conditions, range(conditions.rank)).permute([])
    require_equal(measure(holds, "a condition"), 1, problem)


def normal_axis(axis: int, rank: int) -> int:
    if not isinstance(axis, int):
        raise invalid(f"axis {axis} is not an integer")
    if not -rank <= axis < rank:
        raise invalid(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normal_axes(axes: Tensor | Iterable[Any], rank: int) -> list[int]:
    listed = known_numbers(axes, "axes") if isinstance(axes, Tensor) else list(axes)
    result = [normal_axis(axis, rank) for axis in listed]
    if len(set(result)) != len(result):
        raise invalid(f"the axes {listed} repeat")
    return result


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, or a scalar, shaped to broadcast along one axis of a tensor of `rank`."""
    if vector.rank > 1:
        raise invalid(f"expected a vector, not a tensor of rank {vector.rank}")
    return to_rank(vector, vector.rank + rank - 1 - axis)


def one_of(value: str, what: str, *choices: str) -> str:
    if value not in choices:
        raise invalid(f"{what} is {value!r}, not one of {', '.join(choices)}")
    return value


def to_rank(x: Tensor, rank: int) -> Tensor:
    """With axes of size 1 added at the end."""
    return x.scatter_axes(range(x.rank), [*x.shape, *[1] * (rank - x.rank)])


def positions_along(axis: int, count: Dim, rank: int) -> Tensor:
    return along(iota(count), axis, rank)
