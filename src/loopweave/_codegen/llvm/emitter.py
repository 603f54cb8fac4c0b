"""Emits the ops of a function as LLVM text, straight from affine IR: control flow here, the rest by delegation."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects import affine, func, scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import is_memref
from loopweave._codegen.llvm.arithmetic import constant, emit_arithmetic
from loopweave._codegen.llvm.frame import WORKER, Frame, as_index, passed_types
from loopweave._codegen.llvm.memory import emit_access, emit_gather, emit_memref_op
from loopweave._codegen.llvm.text import Typed, type_name
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import krnl, simt
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._ir.indexing import conditions_of, step_of, trip_count
from loopweave._runtime.status import Status
from loopweave._support.symbolic import Dim, maximum, minimum

_INDEX_OPS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
}
_CLAMPS = ("arith.minsi", "arith.maxsi")
_MAP_OPS = {"affine.apply": minimum, "affine.min": minimum, "affine.max": maximum}


class Emitter:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.text = frame, frame.text

    def block(self, block: Block) -> list[Typed]:
        """Emit all but the terminator, and return what that passes on."""
        *ops, terminator = block.ops
        for op in ops:
            self.op(op)
        return self.frame.send(terminator.operands)

    def op(self, op: Any) -> None:
        frame, name = self.frame, op.name
        if (access := access_of(op)) is not None:
            emit_access(frame, access)
        elif name in ("vector.gather", "vector.scatter"):
            emit_gather(frame, op)
        elif name == "arith.constant":
            frame.bind(op.result, constant(op.value, op.result.type))
        elif name in _MAP_OPS:
            frame.bind_index(op.result, reduce(_MAP_OPS[name], frame.results_of(op.map, op.operands)))
        elif name in _INDEX_OPS and op.result.type == types.INDEX:
            index = _INDEX_OPS[name](*(frame.values[value] for value in op.operands))
            frame.bind_index(op.result, index, is_size=name in _CLAMPS and isinstance(op.parent_op(), func.FuncOp))
        elif name in ("affine.for", "scf.for"):
            self.loop(op)
        elif name in ("affine.if", "scf.if"):
            self._if(op)
        elif name == "scf.while":
            self._while(op)
        elif name in simt.MARKERS:
            pass  # Where one thread runs at a time, or all do, there is no mask to lift.
        elif name == "cf.assert":
            status = Status.BROKEN_ASSUMPTION if ASSUMED in op.attributes else Status.BAD_ARGUMENT
            frame.fail_unless(frame.operand(op.arg), op.msg.data, status)
        elif name == "host.count" and frame.program.hosted:
            frame.bind(op.results[0], self.text.call("i64", "lw_count", [WORKER]))
        elif name == "func.call":
            self._call(op)
        elif name == "arith.select" and is_memref(op.result):
            test, pairs = frame.operand(op.condition), zip(frame.send([op.yes]), frame.send([op.no]))
            frame.receive(
                op.results, [self.text.compute(f"select i1 {test}, {' '.join(a)}, {' '.join(b)}") for a, b in pairs]
            )
        elif not (emit_memref_op(frame, op) if name.startswith("memref.") else self._arithmetic(op)):
            raise error_at(op, f"cannot generate code for '{name}' on these operands")

    def _arithmetic(self, op: Operation) -> bool:
        if len(op.results) != 1 or any(map(is_memref, op.operands)):
            return False
        if (result := emit_arithmetic(self.text, op, [*map(self.frame.operand, op.operands)])) is not None:
            self.frame.bind(op.results[0], result)
        return result is not None

    def _as_index(self, bound: SSAValue) -> Dim:
        if bound.type == types.INDEX:
            return self.frame.values[bound]  # type: ignore[no-any-return]
        register = self.frame.operand(bound)
        is_wide = types.bits_of(bound.type) == 64
        return as_index(register if is_wide else self.text.compute(f"sext {type_name(bound.type)} {register} to i64"))

    def span_of(self, loop: affine.ForOp | scf.ForOp) -> tuple[list[Dim], list[Dim], Dim]:
        if isinstance(loop, scf.ForOp):
            lower, upper, step = map(self._as_index, loop.operands[:3])
            return [lower], [upper], step
        lowers = self.frame.results_of(loop.lowerBoundMap, loop.lowerBoundOperands)
        return lowers, self.frame.results_of(loop.upperBoundMap, loop.upperBoundOperands), step_of(loop)

    def loop(self, loop: affine.ForOp | scf.ForOp) -> None:
        frame = self.frame
        lowers, uppers, step = self.span_of(loop)
        lower = reduce(maximum, lowers)
        trips = trip_count(lowers, uppers, step) if isinstance(step, int) and step > 0 else None
        index, *arguments = loop.body.block.args
        initial = frame.send(loop.operands[len(loop.operands) - len(arguments) :])
        carried = [register for _, register in initial]

        def run_body(position: Dim, values: Sequence[str]) -> list[str]:
            frame.values[index] = position
            if index.type != types.INDEX:
                wide, kind = frame.addressing.index(position), type_name(index.type)
                frame.values[index] = wide if kind == "i64" else self.text.compute(f"trunc i64 {wide} to {kind}")
            frame.receive(arguments, values)
            return [register for _, register in self.block(loop.body.block)]

        if trips is not None and (trips <= 1 or (krnl.UNROLL in loop.attributes and isinstance(loop, affine.ForOp))):
            for iteration in range(trips):
                carried = run_body(lower + iteration * step, carried)
        else:
            upper, is_short = reduce(minimum, uppers), krnl.SCALAR in loop.attributes
            with frame.counted(lower, upper, step, initial, stays_scalar=is_short) as (position, carried):
                carried[:] = run_body(position, carried)
        frame.receive(loop.results, carried)

    def _if(self, op: Any) -> None:
        frame = self.frame
        test = frame.operand(op.operands[0]) if op.name == "scf.if" else "true"
        for constraint in (
            conditions_of(op, [frame.values[value] for value in op.operands]) if op.name == "affine.if" else ()
        ):
            test = self.text.compute(
                f"and i1 {test}, {self.text.compute(f'icmp sge i64 {frame.addressing.index(constraint)}, 0')}"
            )
        arms = [lambda region=region: self.block(region.block) if region.blocks else [] for region in op.regions]
        frame.receive(op.results, self.text.choose(test, arms))

    def _while(self, op: scf.WhileOp) -> None:
        frame, (before, after) = self.frame, (region.block for region in op.regions)

        def test(registers: Sequence[str]) -> list[Typed]:
            frame.receive(before.args, registers)
            return self.block(before)

        def step(registers: Sequence[str]) -> list[Typed]:
            frame.receive(after.args, registers)
            return self.block(after)

        frame.receive(op.results, self.text.repeat(frame.send(op.operands), test, step))

    def _call(self, op: func.CallOp) -> None:
        frame, callee = self.frame, op.callee.root_reference.data
        arguments = ([WORKER] if frame.program.hosted else []) + frame.send(op.operands)
        results = self.text.call_function(passed_types(op.result_types), frame.program.symbol(callee), arguments)
        if frame.program.summaries[callee].may_fail:
            frame.leave_on_failure()
        frame.receive(op.results, results)
