"""Fuses loops over the same range whose iterations depend only on each other's twins. This needs no isl."""

from __future__ import annotations

from xdsl.dialects.affine import ForOp

from loopweave._analysis.effects import Effects
from loopweave._analysis.independence import owns_its_elements
from loopweave._analysis.slices import BARRIER
from loopweave._ir.builder import Builder
from loopweave._ir.copier import erase
from loopweave._ir.indexing import lower_bounds, span_of, step_of, upper_bounds


def _header(loop: ForOp) -> object:
    return set(lower_bounds(loop)), set(upper_bounds(loop)), step_of(loop), loop.attributes


def are_aligned(first: ForOp, early: Effects, second: ForOp, late: Effects) -> bool:
    if BARRIER in first.attributes or _header(first) != _header(second):
        return False
    return all(owns_its_elements(buffer, [(first, early), (second, late)]) for buffer in early.conflicts(late))


def merge(b: Builder, first: ForOp, second: ForOp) -> None:
    """Assumes that the loops are aligned, and neighbours."""
    b.move_before(first)
    with b.loop(*span_of(first), [*first.inits, *second.inits], first.attributes) as body:
        index, carried = b.index(body.indices[0]), iter(body.carried)
        index.name_hint = first.body.block.args[0].name_hint
        for loop in (first, second):
            for number, argument in enumerate(loop.body.block.args):
                argument.replace_all_uses_with(next(carried) if number else index)
            *ops, terminator = loop.body.block.ops
            for op in ops:
                op.detach()
                b.insert(op)
            body.yields = [*body.yields, *terminator.operands]
    erase(second, body.results[len(first.results) :])
    erase(first, body.results)
