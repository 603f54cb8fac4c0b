"""Lowers the step that adds rows to a cache. In the past's own memory it has threads only for the new rows."""

from __future__ import annotations

from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._lowering.kernels.cache import DOES_NOT_FIT, choose_by_sharing
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import memories_of
from loopweave._support.symbolic import Dim, minimum


def lower_gpu_append(function: KernelFunction) -> None:
    b, (past, new, starts, result) = function.b, memories_of(function)
    (batch, groups, capacity, width), held, tokens = result.shape, past.shape[2], new.shape[2]
    element = types.element_of(result.memref.type)

    def start_of(row: Dim) -> Dim:
        start = starts.index(row)
        b.require(b.holds([start, capacity - start - tokens]), DOES_NOT_FIT)
        return start

    def in_place() -> None:
        with b.nest([batch, groups, tokens, width], parallel=4) as point:
            row, group, token, feature = point.indices
            result.store(new.load(*point.indices), row, group, start_of(row) + token, feature)

    def whole() -> None:
        with b.nest([batch, groups, capacity, width], parallel=4) as point:
            row, group, place, feature = point.indices
            start = start_of(row)

            def added() -> list[SSAValue]:
                arms = [lambda: [new.load(row, group, place - start, feature).value], lambda: [b.constant(0, element)]]
                return [*b.choose([place - start, start + tokens - 1 - place], arms, [element])]

            is_kept = [minimum(start, held) - 1 - place]
            (value,) = b.choose(is_kept, [lambda: [past.load(*point.indices).value], added], [element])
            b.store(value, result.memref, [result.position(point.indices)])

    choose_by_sharing(past, result, in_place, whole)
