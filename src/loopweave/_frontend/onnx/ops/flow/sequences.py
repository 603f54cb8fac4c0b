"""Sequences and optionals, whose lengths and presence are known when compiling."""

from __future__ import annotations

from typing import Any

from loopweave._frontend.onnx.operands import known_numbers, known_sizes, normal_axis
from loopweave._frontend.onnx.ops.flow.control import MAX_UNROLLED_ITERATIONS
from loopweave._frontend.onnx.ops.tensors.shapes import concat, split_parts
from loopweave._frontend.onnx.registry import moves
from loopweave._frontend.onnx.values import Nothing, Subgraph, TensorList, Value
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.nodes import INT64


def _position(position: Tensor | None, count: int, last: int) -> int:
    (found,) = [last] if position is None else known_numbers(position, "position")
    if not -count <= found <= last or last < 0:
        raise invalid(f"position {found} is out of range for a sequence of {count}")
    return int(found + count if found < 0 else found)


@moves("SequenceEmpty", "SequenceConstruct")
def construct(*items: Tensor, dtype: int = 0) -> TensorList:
    return TensorList(items)


@moves("SequenceLength")
def length_of(sequence: TensorList) -> Tensor:
    return constant(len(sequence.items), INT64)


@moves("SequenceAt")
def item_at(sequence: TensorList, position: Tensor) -> Tensor:
    return sequence.items[_position(position, len(sequence.items), len(sequence.items) - 1)]


@moves("SequenceInsert")
def insert(sequence: TensorList, item: Tensor, position: Tensor | None = None) -> TensorList:
    place = _position(position, len(sequence.items), len(sequence.items))
    return TensorList((*sequence.items[:place], item, *sequence.items[place:]))


@moves("SequenceErase")
def erase(sequence: TensorList, position: Tensor | None = None) -> TensorList:
    place = _position(position, len(sequence.items), len(sequence.items) - 1)
    return TensorList(sequence.items[:place] + sequence.items[place + 1 :])


@moves("SplitToSequence")
def split_to_sequence(x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1) -> TensorList:
    axis = normal_axis(axis, x.rank)
    if split is not None and split.rank:
        lengths = known_sizes(split, "split")
    else:
        (share,) = [1] if split is None else known_numbers(split, "split")
        if share < 1:
            raise invalid(f"split is {share}, and must be positive")
        whole, rest = divmod(fixed_size(x.shape[axis], "the length of the axis"), share)
        if whole > MAX_UNROLLED_ITERATIONS:
            raise invalid(f"a sequence may have at most {MAX_UNROLLED_ITERATIONS} items")
        lengths = [share] * whole + ([rest] if rest else [])
    parts = split_parts(x, lengths, axis=axis, outputs=len(lengths))
    return TensorList(tuple(part if keepdims or split is not None else part.select(axis, 0) for part in parts))


@moves("ConcatFromSequence")
def concat_from_sequence(sequence: TensorList, *, axis: int, new_axis: int = 0) -> Tensor:
    return concat(*(x.unsqueeze(normal_axis(axis, x.rank + 1)) if new_axis else x for x in sequence.items), axis=axis)


@moves("SequenceMap")
def map_sequence(first: TensorList, *others: Value, body: Subgraph, outputs: int) -> list[TensorList]:
    columns = (x.items if isinstance(x, TensorList) else [x] * len(first.items) for x in others)
    rows: list[Any] = [body(*row) for row in zip(first.items, *columns, strict=True)]
    return [TensorList(tuple(row[n] for row in rows)) for n in range(outputs)]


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
