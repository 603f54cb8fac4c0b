"""What a value is made of, as far as that is known when compiling. Each kind says which tensors stand for it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from loopweave._support.symbolic import Dim

LENGTH_BITS = 32
"""A span has a string's start above these bits, and its length in them."""
START, RANK, SIZES = range(3)
"""The columns of a sequence's table. An item of a low rank has 1 in those that it does not need."""


@dataclass(frozen=True)
class TensorKind:
    dtype: str
    rank: int
    length: int | None = None
    """Of a vector that is likely to be a shape."""


@dataclass(frozen=True)
class TextKind:
    """A tensor of int64 spans, and a vector of the int32 code points that they point into."""

    rank: int


@dataclass(frozen=True)
class NothingKind:
    """An empty optional. It needs no tensor."""


@dataclass(frozen=True)
class ListKind:
    """A sequence of known length: the tensors of each item in turn."""

    items: tuple[Kind, ...]


@dataclass(frozen=True)
class RaggedKind:
    """Any other sequence: a vector of all the elements, and an int64 table with a row for each item."""

    dtype: str
    ranks: tuple[int, ...]
    sizes: tuple[Dim | None, ...] = ()
    """Those that all items share, if they have one rank."""


@dataclass(frozen=True)
class ChoiceKind:
    """An int64 that says which option holds, and then the tensors of each."""

    options: tuple[Kind, ...]


@dataclass(frozen=True)
class MapKind:
    """A vector of keys, and one of values."""

    keys: Kind
    values: Kind


@dataclass(frozen=True)
class RecordsKind:
    """A sequence of maps with the same keys: a matrix with a row for each."""

    keys: tuple[int | str, ...]


Kind: TypeAlias = TensorKind | TextKind | NothingKind | ListKind | RaggedKind | ChoiceKind | MapKind | RecordsKind


@dataclass(frozen=True)
class Slot:
    """An input or an output, as the model has it."""

    name: str
    kind: Kind
    type: str
    """As ONNX writes types."""
    ports: tuple[str, ...]
    """The tensors that stand for it."""


@dataclass(frozen=True)
class Boundary:
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]


_CLASSES = {each.__name__: each for each in (*Kind.__args__, Slot, Boundary)}


def as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [*map(as_json, value)]
    if isinstance(value, RaggedKind):
        value = RaggedKind(value.dtype, value.ranks)
    if type(value) in _CLASSES.values():
        return {type(value).__name__: [as_json(getattr(value, field.name)) for field in fields(value)]}
    return value


def of_json(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(map(of_json, data))
    if isinstance(data, dict):
        ((name, values),) = data.items()
        return _CLASSES[name](*map(of_json, values))
    return data
