"""Recognises a loop over the rows of a sparse matrix, each of which writes only its own segment of some arrays.

Row `i` owns the positions from `starts[i]` up to `starts[i + 1]`. Those are disjoint if the starts never fall and none
is negative, which only a test at run time can tell.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeGuard

from xdsl.dialects import scf
from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts, Site
from loopweave._analysis.effects import buffer_of
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.indexing import expression_of, step_of
from loopweave._ir.loops import index_value
from loopweave._ir.nesting import blocks_in
from loopweave._support.symbolic import as_atom, symbol


@dataclass(frozen=True)
class Segments:
    starts: SSAValue
    shift: int
    """Row `i` starts at `starts[i + shift]`."""


def segments_of(rows: ForOp) -> Segments | None:
    """If they are all that the iterations might share."""
    if rows.results or step_of(rows) != 1:
        return None
    conflicts = Conflicts([rows])
    sites = [site for buffer in conflicts.carried_buffers(rows) for site in conflicts.shared[buffer]]
    found = {_segments_behind(site, rows, conflicts) for site in sites}
    return found.pop() if len(found) == 1 else None


def _segments_behind(site: Site, rows: ForOp, conflicts: Conflicts) -> Segments | None:
    if site.access is None or site.access.memref is not site.buffer or not site.access.subscripts:
        return None
    if not isinstance(position := as_atom(site.access.subscripts[0]), SSAValue):
        return None
    loop = (position := _unwrapped(position)).owner.parent_op()
    if not isinstance(loop, scf.ForOp) or position is not index_value(loop):
        return None
    first, end = (_load_behind(bound, rows) for bound in (loop.lb, loop.ub))
    if first is None or end is None or first.memref is not end.memref or buffer_of(first.memref) in conflicts.shared:
        return None
    shift = first.subscripts[0] - symbol(index_value(rows))
    is_next = end.subscripts[0] == first.subscripts[0] + 1 and not conflicts.varies(first.memref)
    return Segments(first.memref, shift) if isinstance(shift, int) and is_next else None


def _load_behind(bound: SSAValue, rows: ForOp) -> Access | None:
    """One that each row makes before any check, so that it is sure to be in range."""
    while isinstance(op := bound.owner, Operation) and op.name in ("arith.index_cast", "arith.extsi"):
        bound = op.operands[0]
    if not isinstance(op, Operation) or op.parent_op() is not rows or (access := access_of(op)) is None:
        return None
    earlier = op.prev_op
    while earlier is not None and not any(inner.name == "cf.assert" for inner in earlier.walk()):
        earlier = earlier.prev_op
    return access if earlier is None and len(access.subscripts) == 1 else None


def _unwrapped(subscript: SSAValue) -> SSAValue:
    """The index before Python's wrap of negative ones, which leaves any other as it is or fails."""
    branch = subscript.owner
    if not isinstance(branch, scf.IfOp) or len(branch.results) != 1 or not _is_below(test := branch.cond.owner):
        return subscript
    (index, size), (plain, wrapping) = test.operands, ([*block.ops] for block in blocks_in(branch))
    checks = [op.operands[0].owner for op in wrapping if op.name == "cf.assert"]
    wrapped = symbol(index) + expression_of(size)
    is_checked = any(_is_below(check) and check.rhs is size and expression_of(check.lhs) == wrapped for check in checks)
    return index if is_checked and plain[-1].operands[0] is index else subscript


def _is_below(op: object) -> TypeGuard[CmpiOp]:
    return isinstance(op, CmpiOp) and op.predicate_name == "ult"
