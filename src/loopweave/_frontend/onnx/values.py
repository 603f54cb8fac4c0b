"""What flows along the edges of an ONNX graph. Only tensors exist during a run; the rest are made of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from loopweave._graph.build.scope import Scope, current_scope
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.nodes import Shape
from loopweave._runtime.boundary.kinds import RaggedKind
from loopweave._support.symbolic import Dim


@dataclass(frozen=True)
class Text:
    """A tensor of strings, laid out as `TextKind` says. To move or cut strings changes only the spans."""

    spans: Tensor
    codes: Tensor

    @property
    def shape(self) -> Shape:
        return self.spans.shape

    @property
    def rank(self) -> int:
        return self.spans.rank

    def at(self, spans: Tensor) -> Text:
        return Text(spans, self.codes)


@dataclass(frozen=True)
class TensorList:
    """A sequence whose length is known when compiling."""

    items: tuple[Tensor | Text, ...]
    scope: Scope = field(default_factory=current_scope, compare=False)
    """Where it was made."""


@dataclass(frozen=True)
class Ragged:
    """A sequence whose length and shapes are found during the run."""

    elements: Tensor
    table: Tensor
    kind: RaggedKind

    @property
    def count(self) -> Dim:
        return self.table.shape[0]


class Nothing:
    """An optional that is empty. One that is not is just its value."""


@dataclass(frozen=True)
class Choice:
    """A value whose rank or presence is found during the run. The options that do not hold are placeholders."""

    selector: Tensor
    options: tuple[Value, ...]


@dataclass(frozen=True)
class Entries:
    """A map, as two vectors."""

    keys: Tensor | Text
    values: Tensor | Text


@dataclass(frozen=True)
class Records:
    """A sequence of maps with the same keys, each of which is a row of `values`."""

    keys: tuple[int | str, ...]
    values: Tensor


Value: TypeAlias = Tensor | Text | TensorList | Ragged | Nothing | Choice | Entries | Records


@dataclass(frozen=True)
class Subgraph:
    """An attribute that is a graph. Each call builds it anew."""

    build: Callable[[Sequence[Value]], list[Value]]
    input_ranks: tuple[int, ...]
    """As they are declared, or else 0."""

    def __call__(self, *inputs: Value) -> list[Value]:
        return self.build(inputs)
