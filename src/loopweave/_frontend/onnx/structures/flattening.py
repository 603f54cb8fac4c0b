"""Takes a value apart into the tensors of a kind that can hold it, and puts it together again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from loopweave._frontend.onnx.structures.kinds import kind_of, merged
from loopweave._frontend.onnx.structures.ragged import as_ragged
from loopweave._frontend.onnx.values import Choice, Entries, Nothing, Ragged, Records, TensorList, Text, Value
from loopweave._graph.build.control import build_arms, join_arms
from loopweave._graph.build.scope import Scope, building
from loopweave._graph.build.tensor import Tensor, constant, full
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import FLOAT32, INT32, INT64, DType, Shape
from loopweave._runtime.boundary.kinds import (
    SIZES,
    ChoiceKind,
    Kind,
    ListKind,
    MapKind,
    RaggedKind,
    RecordsKind,
    TensorKind,
    TextKind,
)
from loopweave._support.dtypes import dtype_named


@dataclass(frozen=True)
class Absent:
    """Stands where an option that does not hold would have a tensor."""

    dtype: DType
    shape: Shape


Part: TypeAlias = Tensor | Absent


def filled(part: Part, like: Part | None = None) -> Tensor:
    """A placeholder takes the constant sizes of what it alternates with, so that those stay known."""
    if isinstance(part, Tensor):
        return part
    return full([size if isinstance(size, int) else 0 for size in (like or part).shape], 0, part.dtype)


def absent_parts(kind: Kind) -> list[Part]:
    match kind:
        case TensorKind():
            return [Absent(dtype_named(kind.dtype), (kind.length or 0,) * kind.rank)]
        case TextKind():
            return [Absent(INT64, (0,) * kind.rank), Absent(INT32, (0,))]
        case ListKind():
            return [part for item in kind.items for part in absent_parts(item)]
        case RaggedKind():
            return [Absent(dtype_named(kind.dtype), (0,)), Absent(INT64, (0, SIZES + max(kind.ranks, default=0)))]
        case ChoiceKind():
            return [Absent(INT64, ()), *absent_parts(ListKind(kind.options))]
        case MapKind():
            return absent_parts(ListKind((kind.keys, kind.values)))
        case RecordsKind():
            return [Absent(FLOAT32, (0, len(kind.keys)))]
    return []


def flatten(value: Value, kind: Kind) -> list[Part]:
    if isinstance(value, Choice):
        return _flatten_choice(value, kind)
    if isinstance(kind, ChoiceKind):
        chosen = _option_for(value, kind)
        parts = (flatten(value, own) if n == chosen else absent_parts(own) for n, own in enumerate(kind.options))
        return [constant(chosen, INT64), *(part for own in parts for part in own)]
    match value:
        case Tensor():
            return [value]
        case Text():
            return [value.spans, value.codes]
        case TensorList() | Ragged() if isinstance(kind, RaggedKind):
            ragged = as_ragged(value, kind)
            return [ragged.elements, ragged.table]
        case TensorList():
            return [part for item in value.items for part in flatten(item, kind_of(item))]
        case Entries():
            return [part for item in (value.keys, value.values) for part in flatten(item, kind_of(item))]
        case Records():
            return [value.values]
    return []


def _option_for(value: Value, kind: ChoiceKind) -> int:
    own = kind_of(value, keeps_lengths=True), kind_of(value)
    return next(n for each in own for n, option in enumerate(kind.options) if merged(option, each) is not None)


def _flatten_choice(value: Choice, kind: Kind) -> list[Part]:
    if isinstance(kind, ChoiceKind) and [_option_for(own, kind) for own in value.options] == [
        *range(len(kind.options))
    ]:
        return [value.selector, *(part for pair in zip(value.options, kind.options) for part in flatten(*pair))]

    def from_option(number: int) -> list[Part]:
        this = partial(flatten, value.options[number], kind)
        if number == len(value.options) - 1:
            return this()
        return branch_on_parts(value.selector.equals(number), this, partial(from_option, number + 1))

    return from_option(0)


def branch_on_parts(test: Tensor, then: Callable[[], list[Part]], otherwise: Callable[[], list[Part]]) -> list[Part]:
    if (taken := scalar_of(test)) is not None:
        return then() if taken else otherwise()
    return join_parts(test, build_arms([then, otherwise]))


def join_parts(test: Tensor, arms: Sequence[tuple[Scope, list[Part] | None]]) -> list[Part]:
    """An arm with no parts fails if it runs."""
    known = next(parts for _, parts in arms if parts is not None)
    first, second = ([Absent(p.dtype, p.shape) for p in known] if parts is None else parts for _, parts in arms)
    given = []
    for (scope, _), own, others in zip(arms, (first, second), (second, first)):
        with building(scope):
            given.append((scope, [filled(part, other) for part, other in zip(own, others, strict=True)]))
    return list(join_arms(test, given))


def rebuild(kind: Kind, tensors: Iterator[Tensor]) -> Any:
    match kind:
        case TensorKind():
            return next(tensors)
        case TextKind():
            return Text(next(tensors), next(tensors))
        case ListKind():
            return TensorList(tuple(rebuild(item, tensors) for item in kind.items))
        case RaggedKind():
            return Ragged(next(tensors), next(tensors), kind)
        case ChoiceKind():
            return Choice(next(tensors), tuple(rebuild(option, tensors) for option in kind.options))
        case MapKind():
            return Entries(rebuild(kind.keys, tensors), rebuild(kind.values, tensors))
        case RecordsKind():
            return Records(kind.keys, next(tensors))
    return Nothing()
