"""Shrinks a temporary to the part that one iteration uses, and makes it private to that iteration."""

from __future__ import annotations

from xdsl.dialects import affine, func
from xdsl.ir import Operation

from loopweave._analysis.effects import ALLOCATIONS
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.builder import Builder
from loopweave._ir.copier import erase
from loopweave._ir.indexing import allocated_shape
from loopweave._support.symbolic import symbol


def shrink_buffers(function: func.FuncOp) -> None:
    builder = Builder(function)
    for op in [op for op in function.walk() if op.name in ALLOCATIONS]:
        _shrink(builder, op)


def _shrink(b: Builder, allocation: Operation) -> None:
    buffer, block = allocation.results[0], allocation.parent
    found = [access_of(use.operation) for use in buffer.uses]
    accesses = [access for access in found if access and access.memref is buffer and not access.lanes]
    if not accesses or len(accesses) != len(found):
        return
    shape = allocated_shape(allocation)
    kept = list(range(len(shape)))
    while block is not None:
        loop, *others = {block.find_ancestor_op_in_block(access.op) for access in accesses}
        if others or not isinstance(loop, affine.ForOp) or (axis := _axis_of(loop, accesses, kept)) is None:
            break
        kept.remove(axis)
        block = loop.body.block
    if block is None or block.first_op is None or block is allocation.parent:
        return
    b.move_before(block.first_op)
    smaller = b.alloc(types.element_of(buffer.type), [shape[axis] for axis in kept])
    for access in accesses:
        b.move_before(access.op)
        subscripts = [access.subscripts[axis] for axis in kept]
        if access.writes:
            b.store(access.op.operands[0], smaller, subscripts)
        erase(access.op, [] if access.writes else [b.load(smaller, subscripts)])
    erase(allocation)


def _axis_of(loop: affine.ForOp, accesses: list[Access], axes: list[int]) -> int | None:
    """The axis that every access subscripts with just the loop's index."""
    index = symbol(loop.body.block.args[0])
    return next((axis for axis in axes if all(access.subscripts[axis] == index for access in accesses)), None)
