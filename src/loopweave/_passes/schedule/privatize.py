"""Gives each iteration of a loop its own copy of a scratch array that was made once, before the loop."""

from __future__ import annotations

from contextlib import suppress

from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts
from loopweave._analysis.affine.dependence import inherited
from loopweave._analysis.affine.polyhedra import TooComplex, bounded_space
from loopweave._analysis.effects import is_allocation
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.loops import Loop, is_innermost


def privatize(b: Builder, loop: Loop) -> None:
    """Only where that leaves no other array to keep the iterations in order."""
    if is_innermost(loop) and loop.results:
        return
    conflicts, scratch = Conflicts([loop]), []
    if not any(map(is_allocation, conflicts.shared)):
        return
    for buffer in conflicts.carried_buffers(loop):
        if not _is_scratch(buffer, loop):
            return
        scratch.append(buffer)
    for buffer in scratch:
        allocation, first = buffer.owner, loop.body.block.first_op
        assert isinstance(allocation, Operation) and first is not None
        for user in {use.operation for use in buffer.uses if not loop.is_ancestor(use.operation)}:
            erase(user)
        remark(allocation, "made private to each iteration of the loop that uses it")
        allocation.detach()
        b.move_before(first)
        b.insert(allocation)


def _is_scratch(buffer: SSAValue, loop: Loop) -> bool:
    """Whether each iteration writes all that it reads of it, and nothing else reads it."""
    if not is_allocation(buffer):
        return False
    for user in (use.operation for use in buffer.uses):
        access = access_of(user)
        if access is None or access.memref is not buffer or not (access.writes or loop.is_ancestor(user)):
            return False
    with suppress(TooComplex), bounded_space(loop) as space:
        references = space.references(loop, [buffer])
        return all(r.writes or inherited(space, r, references, 1).elements.is_empty() for r in references)
    return False
