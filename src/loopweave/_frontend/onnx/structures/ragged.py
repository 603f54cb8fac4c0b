"""Sequences whose length is found during the run: how one is made, read and added to."""

from __future__ import annotations

import functools

from loopweave._frontend.onnx.structures.kinds import either, ragged_kind_of
from loopweave._frontend.onnx.values import Ragged, TensorList, Text
from loopweave._graph.build.primitives import concatenate, pad, reshape
from loopweave._graph.build.scope import building, current_scope, require_equal, require_le
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, constant, full, sizes
from loopweave._graph.nodes import INT64, dense_strides
from loopweave._runtime.boundary.kinds import RANK, SIZES, START, RaggedKind
from loopweave._support.dtypes import dtype_named
from loopweave._support.symbolic import Dim, product


def _width(kind: RaggedKind) -> int:
    return SIZES + max(kind.ranks, default=0)


def _row(item: Tensor, start: Dim, kind: RaggedKind) -> list[Dim]:
    return [start, item.rank, *item.shape, *[1] * (_width(kind) - SIZES - item.rank)]


def as_ragged(sequence: TensorList | Ragged, kind: RaggedKind) -> Ragged:
    """`kind` can hold it."""
    if isinstance(sequence, Ragged):
        table = pad(sequence.table, [(0, 0), (0, _width(kind) - _width(sequence.kind))], constant(1, INT64))
        return Ragged(sequence.elements, table, kind)
    origin = current_scope().origin
    # A list that a loop reads is laid out once, before the loop.
    with building(sequence.scope):
        outer_origin, sequence.scope.origin = sequence.scope.origin, origin
        parts, rows = [full([0], 0, dtype_named(kind.dtype))], []
        start: Dim = 0
        for item in sequence.items:
            assert isinstance(item, Tensor)
            parts.append(reshape(item, [item.size]))
            rows += _row(item, start, kind)
            start = start + item.size
        ragged = Ragged(concatenate(parts, 0), reshape(sizes(rows), [len(sequence.items), _width(kind)]), kind)
        sequence.scope.origin = outer_origin
    return ragged


def appended(sequence: TensorList | Ragged, item: Tensor | Text) -> Ragged:
    kind = functools.reduce(either, filter(None, map(ragged_kind_of, (sequence, item))))
    assert isinstance(item, Tensor)
    old = as_ragged(sequence, kind)
    row = sizes(_row(item, old.elements.size, kind)).unsqueeze(0)
    elements = concatenate([old.elements, reshape(item, [item.size])], 0)
    return Ragged(elements, concatenate([old.table, row], 0), kind)


def rank_at(sequence: Ragged, position: Dim) -> Tensor:
    return sequence.table.select(0, position).select(0, RANK)


def item_at(sequence: Ragged, position: Dim, rank: int) -> Tensor:
    """`position` is in range."""
    row, kind = sequence.table.select(0, position), sequence.kind
    if len(kind.ranks) > 1:
        require_equal(measure(rank_at(sequence, position), "a rank"), rank, "the items differ in rank")
    known = kind.sizes or (None,) * rank
    shape = [measure(row.select(0, SIZES + axis), "a size") if n is None else n for axis, n in enumerate(known)]
    start = measure(row.select(0, START), "the start of an item")
    require_le(start + product(shape), sequence.elements.size, "an item lies outside its sequence")
    if sequence.elements.size == 0 or 0 in shape:
        return full(shape, 0, sequence.elements.dtype)
    (step,) = sequence.elements.strides
    return sequence.elements.restride(shape, (stride * step for stride in dense_strides(shape)), start * step)
