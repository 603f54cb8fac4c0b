"""`--gpu-sink-constants`: copies the constants that a launch captures into it, so that its kernel knows them."""

from __future__ import annotations

from xdsl.ir import Operation

from loopweave._analysis.effects import VIEWS, captured_values, is_memref
from loopweave._ir.dialects import gpu
from loopweave._ir.nesting import Function, all_of


def sink_constants(function: Function) -> None:
    for launch in all_of(gpu.LaunchOp, function):
        body = launch.body.blocks[0]
        while sunk := [op for op in (value.owner for value in captured_values(launch)) if _may_sink(op)]:
            for op in sunk:
                assert isinstance(op, Operation) and body.first_op is not None
                body.insert_op_before(twin := op.clone(), body.first_op)
                for use in list(op.results[0].uses):
                    if use.operation is not launch and launch.is_ancestor(use.operation):
                        use.operation.operands[use.index] = twin.results[0]


def _may_sink(op: object) -> bool:
    """Also a global and its views, since the host's address of one means nothing to a device."""
    if not isinstance(op, Operation):
        return False
    if op.name in VIEWS and sum(map(is_memref, op.operands)) == 1:
        return _may_sink(op.operands[0].owner)
    return op.name in ("arith.constant", "memref.get_global")
