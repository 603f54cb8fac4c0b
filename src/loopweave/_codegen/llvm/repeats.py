"""Emits only once what the copies of an unrolled nest have in common, such as the factors of a register tile."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from xdsl.dialects import affine, func
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import buffer_of, is_allocation, is_inside, is_memref, is_pure
from loopweave._ir.accesses import access_of
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, trip_count
from loopweave._ir.nesting import scope_of, walk


class Repeats:
    def __init__(self, ops: dict[Operation, list[SSAValue]]) -> None:
        self.ops = ops
        """Those whose result follows from these operands."""
        self._known: dict[Hashable, Any] = {}

    def emit(self, op: Operation, values: dict[SSAValue, Any], emit_anew: Callable[[Operation], None]) -> None:
        if (key := (op, *map(values.__getitem__, self.ops[op]))) in self._known:
            values[op.results[0]] = self._known[key]
        else:
            emit_anew(op)
            self._known[key] = values[op.results[0]]


def repeats_in(loop: Operation) -> Repeats | None:
    """None unless the nest becomes straight-line code that writes only to buffers of the function's own."""
    written, loads, pure = set(), [], []
    for op in walk(loop):
        if (access := access_of(op)) is not None:
            if access.writes:
                written.add(access.memref)
            else:
                loads.append(access)
        elif is_pure(op) and len(op.results) == 1 and not any(map(is_memref, (*op.operands, *op.results))):
            pure.append(op)
        elif not (op.name == "affine.yield" or _is_unrolled(op)):
            return None
    if not all(map(is_allocation, written)):
        return None

    scope = scope_of(loop)

    def is_fixed(memref: SSAValue) -> bool:
        buffer = buffer_of(memref)
        is_traced = is_allocation(buffer) or (isinstance(scope, func.FuncOp) and buffer in scope.body.blocks[0].args)
        return is_traced and buffer not in written and not is_inside(memref, loop)

    ops = [*pure, *(access.op for access in loads if is_fixed(access.memref))]
    return Repeats({op: [value for value in op.operands if not is_memref(value)] for op in ops})


def _is_unrolled(op: Operation) -> bool:
    return isinstance(op, affine.ForOp) and krnl.UNROLL in op.attributes and trip_count(*span_of(op)) is not None
