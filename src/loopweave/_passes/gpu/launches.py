"""`--convert-mapped-loops`: turns the loops that a schedule gave to blocks and threads into a launch.

Such a nest is loops over blocks, then any workgroup memory, then one loop over threads. Barriers in its body mean
something only in a launch, so this runs before any pass that moves accesses.
"""

from __future__ import annotations

import functools

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from loopweave._analysis.affine.independence import box_of
from loopweave._analysis.effects import ALLOCATIONS, is_pure
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import gpu, krnl
from loopweave._ir.indexing import lower_bounds, span_of, step_of, trip_count, upper_bounds
from loopweave._ir.nesting import Function, all_of, ops_in
from loopweave._support.symbolic import ceil_div, maximum, minimum, product, symbol, unflatten

_SHAPE = (
    "loops over blocks must hold only workgroup memory of static shapes, and one loop over a fixed count of threads"
)


def convert_mapped_loops(function: Function) -> None:
    for loop in all_of(ForOp, function):
        if _is_mapped(loop, krnl.BLOCKS) and function.is_ancestor(loop):
            _launch(Builder(function), box_of(loop, lambda inner: _is_mapped(inner, krnl.BLOCKS)))
    if stray := [loop for loop in all_of(ForOp, function) if krnl.MAPPING in loop.attributes]:
        raise error_at(stray[0], f"a loop is mapped to '{krnl.BLOCKS}', or inside those to '{krnl.THREADS}'")


def _is_mapped(op: Operation, mapping: str) -> bool:
    return isinstance(op, ForOp) and op.attributes.get(krnl.MAPPING) == StringAttr(mapping) and not op.results


def _is_workgroup_memory(op: Operation) -> bool:
    return op.name in ALLOCATIONS and not op.operands and gpu.is_workgroup(op.results[0].type)


def _launch(b: Builder, blocks: list[ForOp]) -> None:
    *setup, threads = ops_in(blocks[-1])[:-1] or blocks
    memory = [op.results[0] for op in setup if _is_workgroup_memory(op)]
    if not isinstance(threads, ForOp) or not _is_mapped(threads, krnl.THREADS) or len(lower_bounds(threads)) != 1:
        raise error_at(blocks[0], _SHAPE)
    if not (size := trip_count(*span_of(threads))) or len(memory) + sum(map(is_pure, setup)) != len(setup):
        raise error_at(blocks[0], _SHAPE)
    b.move_before(blocks[0])
    starts = [functools.reduce(maximum, lower_bounds(loop)) for loop in blocks]
    ends = [functools.reduce(minimum, upper_bounds(loop)) for loop in blocks]
    counts = [b.named(ceil_div(end - start, step_of(loop))) for loop, start, end in zip(blocks, starts, ends)]
    # Two empty loops must not multiply to a positive count.
    total = product(maximum(count, 0) for count in counts)
    with b.launch(total, [size], [buffer.type for buffer in memory]) as launch:
        copier = Copier(b)
        copier.bind(memory, launch.workgroup)
        for loop, start, position in zip(blocks, starts, unflatten(symbol(launch.args[0]), counts)):
            copier.indices[loop.body.block.args[0]] = start + b.named(position) * step_of(loop)
        for op in filter(is_pure, setup):
            copier.copy(op)
        first = copier.index(lower_bounds(threads)[0])
        copier.indices[threads.body.block.args[0]] = first + symbol(launch.args[3]) * step_of(threads)
        copier.copy_body(threads.body.block)
    erase(blocks[0])
