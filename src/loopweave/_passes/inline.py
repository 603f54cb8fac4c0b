"""Replaces calls with their callees' bodies."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects import func
from xdsl.ir import Block, Region, SSAValue

from loopweave._analysis.effects import callee_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import simt
from loopweave._ir.dialects.registry import OPS
from loopweave._ir.nesting import Function, all_of, blocks_in

MAX_INLINED_OPS = 50_000


def inline_calls(function: Function, wanted: Callable[[func.FuncOp], bool]) -> None:
    """Until no wanted callee is left. Assumes that those are not recursive. An unmasked one gets its markers."""
    b, budget = Builder(function), MAX_INLINED_OPS
    while calls := [(op, f) for op in all_of(func.CallOp, function) if (f := callee_of(op)) and wanted(f)]:
        for call, callee in calls:
            if callee.is_declaration:
                raise error_at(callee, "this function is called, but has no body", (call, "it is called here"))
            if (budget := budget - sum(1 for _ in callee.walk())) < 0:
                raise error_at(call, f"inlining this function's calls makes more than {MAX_INLINED_OPS} ops")
            b.move_before(call)
            copier = Copier(b)
            copier.bind(callee.args, call.operands)
            if simt.is_unmasked(callee):
                b.create(simt.BEGIN)
            if len(callee.body.blocks) == 1:
                results = [*map(copier.value, copier.copy_body(callee.body.block))]
            else:
                results = _inline_blocks(copier, callee)
            if simt.is_unmasked(callee):
                b.location = call.location
                b.create(simt.END)
            erase(call, results)


def _inline_blocks(copier: Copier, callee: func.FuncOp) -> list[SSAValue]:
    op = copier.b.create("scf.execute_region", [], callee.function_type.outputs.data, regions=[Region()])
    copier.copy_region(callee.body, op.regions[0], Block())
    for last in (block.last_op for block in blocks_in(op)):
        if isinstance(last, func.ReturnOp) and last.parent is not None:
            last.parent.add_op(OPS["scf.yield"].create(operands=last.operands, location=last.location))
            erase(last)
    return list(op.results)
