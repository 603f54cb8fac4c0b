"""Sequences and optionals. A sequence stays a list of tensors for as long as its length is known when compiling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from loopweave._frontend.onnx.operands import as_int64, known_sizes, normal_axis, only
from loopweave._frontend.onnx.ops.tensors.shapes import concat, split_parts
from loopweave._frontend.onnx.registry import moves
from loopweave._frontend.onnx.structures.flow import for_each_option, repeat, switch
from loopweave._frontend.onnx.structures.kinds import ragged_kind_of
from loopweave._frontend.onnx.structures.ragged import appended, as_ragged, item_at, rank_at
from loopweave._frontend.onnx.structures.text import move_text
from loopweave._frontend.onnx.values import Nothing, Ragged, Subgraph, TensorList, Text, Value
from loopweave._graph.build.control import Iteration, loop
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import concatenate, reduce
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, constant, where
from loopweave._graph.folding import MAX_SYMBOLIC_ELEMENTS, value_of
from loopweave._graph.nodes import INT64
from loopweave._support.symbolic import Dim, ceil_div, minimum

AnySequence: TypeAlias = TensorList | Ragged


def _ragged(sequence: AnySequence) -> Ragged:
    if (kind := ragged_kind_of(sequence)) is None or not kind.ranks:
        raise invalid("the sequence is empty")
    return as_ragged(sequence, kind)


def _count(sequence: AnySequence) -> Dim:
    return len(sequence.items) if isinstance(sequence, TensorList) else sequence.count


def _position(position: Tensor | None, count: Dim, last: Dim) -> Dim:
    place: Tensor | Dim = last
    if position is not None:
        known = value_of(place := only(position, "position").cast(INT64))
        if known is not None:
            place = int(known) + (count if known < 0 else 0)
        else:
            place = where(place < 0, place + count, place)
    problem = "the position is out of range" + (f" for a sequence of {count}" if isinstance(count, int) else "")
    found = measure(place, "the position in the sequence") if isinstance(place, Tensor) else place
    require_le(0, found, problem)
    require_le(found, last, problem)
    return found


def _item(sequence: AnySequence, place: Dim) -> Any:
    if isinstance(sequence, TensorList) and isinstance(place, int):
        return sequence.items[place]
    ragged = _ragged(sequence)

    def of_rank(rank: int) -> list[Tensor]:
        return [item_at(ragged, place, rank)]

    return switch(rank_at(ragged, place), [(rank, partial(of_rank, rank)) for rank in ragged.kind.ranks])[0]


def _collect(count: Dim, make: Callable[[Dim], Sequence[Value]], outputs: int) -> list[Any]:
    """For each of the things that `make` gives, the sequence of them."""

    def step(index: Dim, sequences: Sequence[Any]) -> tuple[list[Value], list[Any], Tensor]:
        if len(items := make(index)) < outputs:
            raise invalid(f"its body gives {len(items)} values, not {outputs}")
        grown = (for_each_option(pair, lambda own: [appended(*own)])[0] for pair in zip(sequences, items))
        return list(grown), [], constant(True)

    return repeat(count, [TensorList(())] * outputs, step)


@moves("SequenceEmpty", "SequenceConstruct")
def construct(*items: Tensor | Text, dtype: int = 0) -> TensorList:
    return TensorList(items)


@moves("SequenceLength")
def sequence_length(sequence: AnySequence) -> Tensor:
    return as_int64(_count(sequence))


@moves("SequenceAt")
def sequence_at(sequence: AnySequence, position: Tensor) -> Any:
    return _item(sequence, _position(position, _count(sequence), _count(sequence) - 1))


@moves("SequenceInsert")
def insert(sequence: AnySequence, item: Tensor | Text, position: Tensor | None = None) -> AnySequence:
    place = _position(position, count := _count(sequence), count)
    if isinstance(sequence, TensorList) and isinstance(place, int):
        return TensorList((*sequence.items[:place], item, *sequence.items[place:]))
    longer = appended(sequence, item)
    if place == count:
        return longer
    rows = [longer.table.slice(0, *span) for span in ((0, place), (count, 1), (place, count - place))]
    return Ragged(longer.elements, concatenate(rows, 0), longer.kind)


@moves("SequenceErase")
def erase(sequence: AnySequence, position: Tensor | None = None) -> AnySequence:
    place = _position(position, count := _count(sequence), count - 1)
    if isinstance(sequence, TensorList) and isinstance(place, int):
        return TensorList(sequence.items[:place] + sequence.items[place + 1 :])
    ragged = _ragged(sequence)
    rows = [ragged.table.slice(0, 0, place), ragged.table.slice(0, place + 1, count - place - 1)]
    return Ragged(ragged.elements, concatenate(rows, 0), ragged.kind)


@moves("SplitToSequence")
def split_to_sequence(x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1) -> Any:
    axis = normal_axis(axis, x.rank)
    if split is not None and split.rank:
        return _split_by_lengths(x, split, axis)
    length, share = x.shape[axis], 1 if split is None else measure(split, "split")
    require_le(1, share, "split must be positive")
    count = ceil_div(length, share)

    def piece(number: Dim) -> list[Tensor]:
        part = x.slice(axis, number * share, 1 if share == 1 else minimum(share, length - number * share))
        return [part if keepdims or split is not None else part.select(axis, 0)]

    if isinstance(count, int) and count <= MAX_SYMBOLIC_ELEMENTS:
        return TensorList(tuple(piece(number)[0] for number in range(count)))
    return _collect(count, piece, 1)[0]


def _split_by_lengths(x: Tensor, split: Tensor, axis: int) -> Any:
    if split.rank != 1:
        raise invalid(f"'split' has rank {split.rank}")
    if isinstance(split.size, int) and split.size <= MAX_SYMBOLIC_ELEMENTS:
        return TensorList(tuple(split_parts(x, known_sizes(split, "split"), axis=axis, outputs=split.size)))
    lengths, problem = split.cast(INT64), "the lengths in 'split' do not add up to the size of the axis"
    require_equal(measure(reduce("add", lengths, [0]).permute([]), "the sum of 'split'"), x.shape[axis], problem)
    starts = prefix("add", lengths, 0) - lengths

    def piece(number: Dim) -> list[Tensor]:
        start, length = (measure(each.select(0, number), "a length in 'split'") for each in (starts, lengths))
        require_le(start + length, x.shape[axis], problem)
        return [x.slice(axis, start, length)]

    return _collect(split.size, piece, 1)[0]


@moves("ConcatFromSequence")
def concat_from_sequence(sequence: AnySequence, *, axis: int, new_axis: int = 0) -> Any:
    def prepared(x: Tensor) -> Tensor:
        return x.unsqueeze(normal_axis(axis, x.rank + 1)) if new_axis else x

    def join(items: Sequence[Any]) -> list[Tensor]:
        return [concat(*map(prepared, items), axis=axis)]

    require_le(1, _count(sequence), "the sequence is empty")
    if isinstance(sequence, TensorList):
        is_text = isinstance(sequence.items[0], Text)
        return (move_text("Concat", sequence.items, join) if is_text else join(sequence.items))[0]
    ragged = _ragged(sequence)

    def of_rank(rank: int) -> list[Tensor]:
        place = normal_axis(axis, rank + bool(new_axis))
        others = [other for other in range(rank + bool(new_axis)) if other != place]

        def part(number: Dim) -> Tensor:
            return prepared(item_at(ragged, number, rank)).permute([place, *others])

        def iteration(number: Dim, carried: list[Tensor]) -> Iteration:
            return Iteration([concatenate([carried[0], _shaped_like(part(number), carried[0])], 0)])

        (whole,) = loop(ragged.count, [part(0).slice(0, 0, 0)], iteration)
        return [whole.scatter_axes([place, *others], _moved(whole.shape, place))]

    return switch(rank_at(ragged, 0), [(rank, partial(of_rank, rank)) for rank in ragged.kind.ranks])[0]


def _moved(shape: Sequence[Dim], place: int) -> list[Dim]:
    return [*shape[1 : place + 1], shape[0], *shape[place + 1 :]]


def _shaped_like(part: Tensor, whole: Tensor) -> Tensor:
    for pair in zip(part.shape[1:], whole.shape[1:]):
        require_equal(*pair, "the items differ in size along an axis that is not joined")
    return part.restride((part.shape[0], *whole.shape[1:]), part.strides)


@moves("SequenceMap")
def map_sequence(first: AnySequence, *others: Value, body: Subgraph, outputs: int) -> list[Any]:
    operands, count = (first, *others), _count(first)
    for sequence in (other for other in others if isinstance(other, AnySequence)):
        require_equal(_count(sequence), count, "the sequences differ in length")

    def results(number: Dim) -> list[Any]:
        return body(*(_item(x, number) if isinstance(x, AnySequence) else x for x in operands))

    if isinstance(count, int) and not any(isinstance(x, Ragged) for x in operands):
        rows = [*map(results, range(count))]
        if all(len(row) >= outputs and isinstance(item, Tensor | Text) for row in rows for item in row):
            return [TensorList(tuple(row[n] for row in rows)) for n in range(outputs)]
    return _collect(count, results, outputs)


@moves("Optional")
def optional(value: Value | None = None, *, type: object = None) -> Value:
    return Nothing() if value is None else value


@moves("OptionalHasElement")
def has_element(value: Value | None = None) -> Tensor:
    return constant(value is not None and not isinstance(value, Nothing))


@moves("OptionalGetElement")
def get_element(value: Value) -> Value:
    if isinstance(value, Nothing):
        raise invalid("the optional is empty")
    return value
