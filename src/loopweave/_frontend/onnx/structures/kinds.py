"""The kind of a value, and the least kind that can hold values of several."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import cast

from loopweave._frontend.onnx.values import Choice, Entries, Ragged, Records, TensorList, Text, Value
from loopweave._graph.build.scope import MAX_RANK, invalid
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.nodes import INT64
from loopweave._runtime.boundary.kinds import (
    ChoiceKind,
    Kind,
    ListKind,
    MapKind,
    NothingKind,
    RaggedKind,
    RecordsKind,
    TensorKind,
    TextKind,
)
from loopweave._support.dtypes import tensor_type
from loopweave._support.symbolic import is_measured

ONLY_NUMBERS = "a sequence whose length is found during a run can hold only numbers"


def kind_of(value: Value, *, keeps_lengths: bool = False) -> Kind:
    """With `keeps_lengths`, shapes of different ranks differ in kind, so that a Reshape can still use them."""
    match value:
        case Tensor():
            length = value.size if keeps_lengths and value.rank == 1 and value.dtype == INT64 else None
            is_shape = isinstance(length, int) and length <= MAX_RANK
            return TensorKind(value.dtype.name, value.rank, cast(int, length) if is_shape else None)
        case Text():
            return TextKind(value.rank)
        case TensorList():
            return ListKind(tuple(map(kind_of, value.items)))
        case Ragged():
            return value.kind
        case Choice():
            return joined(kind_of(option, keeps_lengths=keeps_lengths) for option in value.options)
        case Entries():
            return MapKind(kind_of(value.keys), kind_of(value.values))
        case Records():
            return RecordsKind(value.keys)
    return NothingKind()


def common_kind(values: Iterable[Value], *, keeps_lengths: bool = False) -> Kind:
    values = list(values)
    kind = joined(kind_of(value, keeps_lengths=keeps_lengths) for value in values)
    if isinstance(kind, RaggedKind) and all(isinstance(value, TensorList | Ragged) for value in values):
        # The kind of a list has no sizes.
        return functools.reduce(either, filter(None, map(ragged_kind_of, values)))
    return kind


def ragged_kind_of(value: Value) -> RaggedKind | None:
    """Of a sequence, or of one that holds just this tensor. None if it has no items."""
    if isinstance(value, Ragged):
        return value.kind
    if isinstance(value, TensorList):
        kinds = [*filter(None, map(ragged_kind_of, value.items))]
        return functools.reduce(either, kinds) if kinds else None
    if not isinstance(value, Tensor):
        raise invalid(ONLY_NUMBERS)
    # A measured size may belong to a body that the sequence outlives.
    return RaggedKind(value.dtype.name, (value.rank,), tuple(None if is_measured(n) else n for n in value.shape))


def joined(kinds: Iterable[Kind]) -> Kind:
    options: list[Kind] = []
    for kind in (option for whole in kinds for option in options_of(whole)):
        for number, option in enumerate(options):
            if (both := merged(option, kind)) is not None:
                options[number] = both
                break
        else:
            options.append(kind)
    if len({type_of(option) for option in options} - {"", "seq()"}) > 1:
        raise invalid(f"a value may have different types: {' or '.join(map(type_of, options))}")
    return options[0] if len(options) == 1 else ChoiceKind(tuple(options))


def options_of(kind: Kind) -> tuple[Kind, ...]:
    return kind.options if isinstance(kind, ChoiceKind) else (kind,)


def merged(one: Kind, other: Kind) -> Kind | None:
    """A kind for both that is no choice, if there is one."""
    if one == other:
        return one
    if not isinstance(one, ListKind | RaggedKind) or not isinstance(other, ListKind | RaggedKind):
        return None
    return functools.reduce(either, [*_as_ragged(one), *_as_ragged(other)])


def _as_ragged(kind: ListKind | RaggedKind) -> list[RaggedKind]:
    if isinstance(kind, RaggedKind):
        return [kind]
    tensors = [item for item in kind.items if isinstance(item, TensorKind)]
    if len(tensors) < len(kind.items):
        raise invalid(ONLY_NUMBERS)
    return [RaggedKind(item.dtype, (item.rank,), (None,) * item.rank) for item in tensors]


def either(one: RaggedKind, other: RaggedKind) -> RaggedKind:
    if one.dtype != other.dtype:
        raise invalid(f"a sequence cannot hold both {one.dtype} and {other.dtype}")
    if not one.ranks or not other.ranks:
        return one if one.ranks else other
    ranks = tuple(sorted({*one.ranks, *other.ranks}))
    sizes = tuple(size if size == another else None for size, another in zip(one.sizes, other.sizes))
    return RaggedKind(one.dtype, ranks, sizes if len(ranks) == 1 else ())


def type_of(kind: Kind) -> str:
    """As ONNX writes it, and empty where the kind does not tell."""
    match kind:
        case TensorKind():
            return tensor_type(kind.dtype)
        case TextKind():
            return "tensor(string)"
        case ListKind():
            return f"seq({type_of(kind.items[0]) if kind.items else ''})"
        case RaggedKind():
            return f"seq({tensor_type(kind.dtype)})"
        case ChoiceKind():
            inner = max(map(type_of, kind.options), key=len)
            return f"optional({inner})" if NothingKind() in kind.options else inner
        case MapKind():
            return f"map({'string' if isinstance(kind.keys, TextKind) else 'int64'},{type_of(kind.values)})"
        case RecordsKind():
            return f"seq(map({'string' if isinstance(kind.keys[0], str) else 'int64'},tensor(float)))"
    return ""
