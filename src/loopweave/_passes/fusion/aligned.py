"""Fuses loops over the same range whose iterations depend only on each other's twins. This needs no isl."""

from __future__ import annotations

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation

from loopweave._analysis.affine.independence import owns_its_elements
from loopweave._analysis.affine.slices import BARRIER
from loopweave._analysis.effects import Effects
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.indexing import lower_bounds, span_of, step_of, upper_bounds


def _header(loop: ForOp) -> object:
    return set(lower_bounds(loop)), set(upper_bounds(loop)), step_of(loop), loop.attributes


def are_aligned(first: ForOp, early: Effects, second: ForOp, late: Effects) -> bool:
    if BARRIER in first.attributes or _header(first) != _header(second):
        return False
    return all(owns_its_elements(buffer, [(first, early), (second, late)]) for buffer in early.conflicts(late))


def merge(b: Builder, first: ForOp, second: ForOp) -> tuple[ForOp, list[Operation]]:
    """Gives the joined loop, and the ops of it that were the first's. Assumes that the loops are aligned neighbours.

    The second's ops stay where they are, so joining a long run from its end takes time only for each newcomer.
    """
    block, (index, *carried) = second.body.block, first.body.block.args
    start, end = block.first_op, block.last_op
    assert start is not None and end is not None
    block.args[0].name_hint = index.name_hint
    index.replace_all_uses_with(block.args[0])
    for position, argument in enumerate(carried, 1):
        argument.replace_all_uses_with(block.insert_arg(argument.type, position))
    *moved, terminator = first.body.block.ops
    for op in moved:
        op.detach()
        block.insert_op_before(op, start)
    joined = second
    if carried:
        end.operands = [*terminator.operands, *end.operands]
        b.move_before(second)
        with b.loop(*span_of(second), [*first.inits, *second.inits], second.attributes) as body:
            assert isinstance(body.op, ForOp)
            joined = body.op
        joined.body.erase_block(0)
        joined.body.add_block(second.body.detach_block(block))
        erase(second, joined.results[len(carried) :])
    joined.location = first.location
    erase(first, joined.results)
    return joined, moved
