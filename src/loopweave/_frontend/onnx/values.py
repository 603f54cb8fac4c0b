"""What flows along the edges of an ONNX graph. Sequences and optionals exist only while compiling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from loopweave._graph.build.tensor import Tensor


@dataclass(frozen=True)
class TensorList:
    items: tuple[Tensor, ...]


class Nothing:
    """An optional that is empty. One that is not is just its value."""


Value: TypeAlias = Tensor | TensorList | Nothing


@dataclass(frozen=True)
class Subgraph:
    """An attribute that is a graph. Each call builds it anew."""

    build: Callable[[Sequence[Value]], list[Value]]
    input_ranks: tuple[int, ...]
    """As they are declared, or else 0."""

    def __call__(self, *inputs: Value) -> list[Value]:
        return self.build(inputs)
