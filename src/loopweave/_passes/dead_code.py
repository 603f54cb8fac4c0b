"""Removes what cannot affect a function's outcome."""

from __future__ import annotations

from xdsl.dialects import affine, func
from xdsl.ir import Operation

from loopweave._analysis.effects import ALLOCATIONS, is_pure
from loopweave._ir.accesses import access_of
from loopweave._ir.copier import erase


def remove_dead_code(function: func.FuncOp) -> None:
    """Unused values, temporaries that are only written, and loops that this leaves empty."""
    for op in list(function.walk()):
        if op.name in ALLOCATIONS:
            users = [use.operation for use in op.results[0].uses]
            if all((access := access_of(user)) and access.writes and access.memref is op.results[0] for user in users):
                for user in users:
                    erase(user)
    for op in reversed(list(function.walk())):
        if not any(result.uses for result in op.results) and _does_nothing_else(op):
            erase(op)


def _does_nothing_else(op: Operation) -> bool:
    if isinstance(op, affine.ForOp):
        return op.body.block.first_op is op.body.block.last_op
    if (access := access_of(op)) is not None:
        return not access.writes
    return is_pure(op) or op.name in ALLOCATIONS
