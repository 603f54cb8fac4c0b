"""Decides whether an access would stay inside its memref if it ran where the program skips it.

Assumes a checked kernel: each access is in range wherever it runs, by a proof or after an assertion.
"""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.feasibility import known_at
from loopweave._analysis.effects import is_allocation
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.indexing import allocated_shape, expression_of, is_affine
from loopweave._ir.nesting import scope_of
from loopweave._support.symbolic import Dim

_MAX_LOOK_BACK = 100
_MAX_DEPTH = 8
_LOGIC = ("arith.andi", "arith.ori", "arith.xori", "arith.select")


def is_touched_before(access: Access, place: Operation) -> bool:
    """Whether an op that is sure to have run just before `place` touched the same element."""
    op = place.prev_op
    for _ in range(_MAX_LOOK_BACK):
        if op is None:
            break
        if (other := access_of(op)) and other.element == access.element:
            return True
        op = op.prev_op
    return False


def exists_outside(access: Access, branch: scf.IfOp) -> bool:
    """Whether the element is there whichever way the branch goes."""
    if is_touched_before(access, branch):
        return True
    return all(map(is_affine, access.subscripts)) and (_is_about_floats(branch.cond) or _is_in_range(access))


def _is_about_floats(condition: SSAValue, depth: int = _MAX_DEPTH) -> bool:
    """Then no proof about an affine subscript can rest on it."""
    if not isinstance(op := condition.owner, Operation):
        return False
    if op.name in ("arith.cmpf", "arith.constant") or access_of(op):
        return True
    return op.name in _LOGIC and depth > 0 and all(_is_about_floats(operand, depth - 1) for operand in op.operands)


def _is_in_range(access: Access) -> bool:
    """By the affine loops and conditions around it, and the assertions that the function starts with."""
    system, memref = known_at(access.op), access.memref
    system.require(_asserted_before(access.op))
    shape = types.shape_of(memref.type)
    if isinstance(memref.owner, Operation) and is_allocation(memref):
        sizes = [*map(system.linear, allocated_shape(memref.owner))]
    else:
        sizes = [system.size(memref, axis) if size is None else size for axis, size in enumerate(shape)]
    subscripts = [*map(system.linear, access.subscripts)]
    return not any(system.is_feasible(-1 - at) or system.is_feasible(at - size) for at, size in zip(subscripts, sizes))


def _asserted_before(op: Operation) -> Iterator[Dim]:
    for earlier in scope_of(op).body.blocks[0].ops:
        if earlier.regions:
            return
        test = earlier.operands[0].owner if earlier.name == "cf.assert" else None
        if isinstance(test, CmpiOp) and test.lhs.type == types.INDEX and test.predicate_name == "sge":
            yield expression_of(test.lhs) - expression_of(test.rhs)
