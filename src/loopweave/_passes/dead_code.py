"""Removes what cannot affect a function's outcome."""

from __future__ import annotations

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import ALLOCATIONS, is_allocation, is_pure
from loopweave._ir.accesses import access_of
from loopweave._ir.build.copier import erase
from loopweave._ir.nesting import Function, walk


def remove_dead_code(function: Function) -> None:
    """Unused values, temporaries that are only written, and loops that this leaves empty."""
    for op in [op for op in walk(function) if op.name in ALLOCATIONS]:
        remove_if_unread(op.results[0])
    for op in reversed(walk(function)):
        if not any(result.uses for result in op.results) and _does_nothing_else(op):
            erase(op)


def remove_if_unread(buffer: SSAValue) -> None:
    def only_fills(user: Operation) -> bool:
        access = access_of(user)
        return user.name == "memref.dealloc" or (access is not None and access.writes and access.memref is buffer)

    users = list(dict.fromkeys(use.operation for use in buffer.uses))
    if is_allocation(buffer) and isinstance(buffer.owner, Operation) and all(map(only_fills, users)):
        for op in (*users, buffer.owner):
            erase(op)


def _does_nothing_else(op: Operation) -> bool:
    if isinstance(op, affine.ForOp):
        return op.body.block.first_op is op.body.block.last_op
    if (access := access_of(op)) is not None:
        return not access.writes
    return is_pure(op) or op.name in ALLOCATIONS
