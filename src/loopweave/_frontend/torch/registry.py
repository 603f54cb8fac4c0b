"""The table of ATen ops. An op is a function of its `Call` and then of its schema's arguments, in their order.

Those that only say how the result is stored, such as `dtype` and `memory_format`, are left out. The importer gives a
result the type and the shape that PyTorch found for it, so an op need not cast it, nor drop axes of size 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, constant, scalar
from loopweave._graph.nodes import FLOAT32, DType, Shape
from loopweave._support.dtypes import number_kind
from loopweave._support.symbolic import Expr

Operand: TypeAlias = "Tensor | Expr | float"
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Call:
    shape: Shape
    dtype: DType
    """These are of the first result."""
    is_used: Sequence[bool]
    """For each result."""
    promoted: DType | None = None
    """For a comparison, the type in which its operands meet."""

    @property
    def working(self) -> DType:
        """As in PyTorch, floats of 16 bits are computed in float32."""
        return working_type(self.dtype)


@dataclass(frozen=True)
class Lowering:
    function: Callable[..., Any]
    only_moves: bool
    """It takes floats of 16 bits as they are. Other ops get them as float32."""


LOWERINGS: dict[str, Lowering] = {}


def lowers(*names: str, only_moves: bool = False) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        LOWERINGS.update((f"aten.{name}", Lowering(function, only_moves)) for name in names)
        return function

    return register


def moves(*names: str) -> Callable[[_Function], _Function]:
    return lowers(*names, only_moves=True)


def working_type(dtype: DType) -> DType:
    return FLOAT32 if number_kind(dtype) == "f" and dtype.itemsize == 2 else dtype


def typed(value: Operand, dtype: DType) -> Tensor:
    if isinstance(value, Tensor):
        return convert(value, dtype)
    if isinstance(value, Expr):
        return convert(scalar(value, working_type(dtype)), dtype)
    with np.errstate(all="ignore"):
        # An integer that is out of range wraps.
        return convert(constant(np.asarray(value).astype(working_type(dtype))), dtype)


def with_axis(x: Tensor, dim: int) -> tuple[Tensor, int]:
    """A scalar has one axis to choose."""
    x = x if x.rank else x.unsqueeze(0)
    return x, dim % x.rank


def axes_of(x: Tensor, dims: Sequence[int] | None) -> list[int]:
    """None, and an empty list, stand for all."""
    return sorted({dim % x.rank for dim in dims}) if dims and x.rank else list(range(x.rank))
