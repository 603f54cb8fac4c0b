"""Lowers the step that adds rows to a cache."""

from __future__ import annotations

from loopweave._ir import types
from loopweave._lowering.kernels.cache import DOES_NOT_FIT, choose_by_sharing
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import Memory, filled, memories_of
from loopweave._support.symbolic import Dim, minimum
from loopweave._target.cpu import Target


def lower_append(function: KernelFunction, target: Target) -> None:
    b, (past, new, starts, result) = function.b, memories_of(function)
    (batch, groups, capacity, width), held, tokens = result.shape, past.shape[2], new.shape[2]
    element = types.element_of(result.memref.type)
    is_dense = isinstance(width, int) and all(memory.strides[3] == 1 for memory in (past, new))
    lanes = width & -width if isinstance(width, int) and is_dense else 1
    lanes = min(lanes, target.lanes(4))

    def write(rows: Memory, span: tuple[Dim, Dim], source: Memory | None, shift: Dim = 0) -> None:
        with b.loop([b.named(span[0])], [b.named(span[1])]) as row, b.loop([0], [width], lanes) as feature:
            (number,), count = row.indices, lanes if lanes > 1 else None
            value = (
                source.load(number - shift, *feature.indices, lanes=count) if source else filled(b, 0, count, element)
            )
            rows.store(value, number, *feature.indices)

    def copy_the_past() -> None:
        with b.nest([batch, groups], parallel=2) as head:
            start, rows = starts.index(head.indices[0]), result.at(*head.indices)
            write(rows, (0, kept := minimum(start, held)), past.at(*head.indices))
            write(rows, (kept, start), None)
            write(rows, (start + tokens, capacity), None)

    with b.loop([0], [batch]) as row:
        start = starts.index(*row.indices)
        b.require(b.holds([start, capacity - start - tokens]), DOES_NOT_FIT)
    choose_by_sharing(past, result, lambda: None, copy_the_past)
    with b.nest([batch, groups, tokens], parallel=3) as point:
        row_number, group, token = point.indices
        start = starts.index(row_number)
        write(result.at(row_number, group), (start + token, start + token + 1), new.at(row_number, group), start)
