"""Emits the ops of a function as LLVM text, straight from affine IR: control flow here, the rest by delegation."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects import affine, func, scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import is_memref
from loopweave._codegen.llvm.addressing import Register, interval_of
from loopweave._codegen.llvm.arithmetic import constant, emit_arithmetic
from loopweave._codegen.llvm.frame import WORKER, Frame, as_index, passed_types
from loopweave._codegen.llvm.memory import emit_access, emit_gather, emit_memref_op
from loopweave._codegen.llvm.polling import INTERVAL, LONGEST_UNPOLLED, Poller, Polling
from loopweave._codegen.llvm.repeats import Repeats, repeats_in
from loopweave._codegen.llvm.text import Typed, type_name
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import krnl, simt
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._ir.indexing import conditions_of, step_of, trip_count
from loopweave._ir.loops import Loop
from loopweave._runtime.status import Status
from loopweave._support.symbolic import Dim, maximum, minimum, symbol

_INDEX_OPS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
}
_Body = Callable[[Dim, Sequence[str]], list[str]]
_Strip = Callable[[Dim, Dim, Sequence[Typed]], list[str]]
_CLAMPS = ("arith.minsi", "arith.maxsi")
_MAP_OPS = {"affine.apply": minimum, "affine.min": minimum, "affine.max": maximum}


class Emitter:
    def __init__(self, frame: Frame, poller: Poller | None = None) -> None:
        self.frame, self.text = frame, frame.text
        self.poller = poller or Poller(frame)
        # An unrolled op is met many times.
        self._access_of = functools.cache(access_of)
        self._repeats: Repeats | None = None

    def block(self, block: Block) -> list[Typed]:
        """Emit all but the terminator, and return what that passes on."""
        *ops, terminator = block.ops
        for op in ops:
            if self._repeats is None or op not in self._repeats.ops:
                self.op(op)
            else:
                self._repeats.emit(op, self.frame.values, self.op)
        return self.frame.send(terminator.operands)

    def op(self, op: Any) -> None:
        frame, name = self.frame, op.name
        if (access := self._access_of(op)) is not None:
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
            enclosing, self._repeats = self._repeats, self._repeats or (repeats_in(loop) if trips > 1 else None)
            for iteration in range(trips):
                carried = run_body(lower + iteration * step, carried)
            self._repeats = enclosing
        else:
            carried = self._counted(loop, lower, reduce(minimum, uppers), step, initial, run_body)
        frame.receive(loop.results, carried)

    def _counted(
        self, loop: Loop, lower: Dim, upper: Dim, step: Dim, initial: Sequence[Typed], body: _Body
    ) -> list[str]:
        frame, poller, polling = self.frame, self.poller, self.poller.choose(loop)

        def run(first: Dim, end: Dim, values: Sequence[Typed]) -> list[str]:
            with (
                frame.counted(first, end, step, values, stays_scalar=krnl.SCALAR in loop.attributes) as (
                    index,
                    carried,
                ),
                poller.iteration(loop, polls=polling is Polling.EACH_ITERATION),
            ):
                carried[:] = body(index, carried)
            return carried

        if polling is Polling.IN_STRIPS and isinstance(step, int):
            return self._in_strips(lower, upper, step, initial, run, poller.work_of_iteration(loop))
        results = run(lower, upper, initial)
        if polling is Polling.AFTERWARDS:
            work = -(-poller.work_of_iteration(loop) // max(step, 1)) if isinstance(step, int) else 1
            first, end = map(frame.addressing.index, (lower, upper))
            # The loop has the same test, so LLVM makes only one.
            with self.text.only_if(self.text.compute(f"icmp slt i64 {first}, {end}")):
                poller.pay_for(self.text.compute(f"sub i64 {end}, {first}"), work)
        return results

    def _in_strips(
        self, lower: Dim, upper: Dim, step: int, initial: Sequence[Typed], run: _Strip, work: int
    ) -> list[str]:
        text, kinds = self.text, ["i64", *(kind for kind, _ in initial)]
        first, last = map(self.frame.addressing.index, (lower, upper))
        interval = interval_of(lower)[0], interval_of(upper)[1]

        def test(state: Sequence[str]) -> list[Typed]:
            return [("i1", text.compute(f"icmp slt i64 {state[0]}, {last}")), *zip(kinds, state)]

        def strip(state: Sequence[str]) -> list[Typed]:
            # Unsigned, so that nothing overflows even near the ends of the integers.
            left = ("i64", text.compute(f"sub i64 {last}, {state[0]}"))
            length = text.call("i64", "llvm.umin.i64", [left, ("i64", str(INTERVAL // work * step))])
            end = text.compute(f"add i64 {state[0]}, {length}")
            bounds = (symbol(Register(register, interval)) for register in (state[0], end))
            carried = run(next(bounds), next(bounds), list(zip(kinds[1:], state[1:])))
            self.poller.poll_after(text.compute(f"mul i64 {length}, {-(-work // step)}"))
            return list(zip(kinds, [end, *carried]))

        return text.repeat([("i64", first), *initial], test, strip)[1:]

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
        frame, poller = self.frame, self.poller
        if (counter := poller.counter_of(op)) is None:
            frame.receive(op.results, self._repeat(op, polls=True))
            return
        # A poll would slow so tight a loop, so it gets a copy without one, for when its counter has not far to go.
        work, kinds = poller.work_of_iteration(op), passed_types(op.result_types)

        def distance_to(end: SSAValue) -> str:
            ends = frame.operand(end), frame.operand(counter.first)
            return self.text.compute(f"sub i64 {', '.join(ends if counter.rises else ends[::-1])}")

        def unpolled() -> list[Typed]:
            frame.receive(op.results, results := self._repeat(op, polls=False))
            poller.pay_for(distance_to(counter.last), work)
            return list(zip(kinds, results))

        is_short = self.text.compute(f"icmp ule i64 {distance_to(counter.limit)}, {LONGEST_UNPOLLED // work}")
        arms = [unpolled, lambda: list(zip(kinds, self._repeat(op, polls=True)))]
        frame.receive(op.results, self.text.choose(is_short, arms))

    def _repeat(self, op: scf.WhileOp, *, polls: bool) -> list[str]:
        frame, (before, after) = self.frame, (region.block for region in op.regions)

        def test(registers: Sequence[str]) -> list[Typed]:
            frame.receive(before.args, registers)
            with self.poller.inside_loop():
                return self.block(before)

        def step(registers: Sequence[str]) -> list[Typed]:
            frame.receive(after.args, registers)
            with self.poller.iteration(op, polls=polls):
                return self.block(after)

        return self.text.repeat(frame.send(op.operands), test, step)

    def _call(self, op: func.CallOp) -> None:
        frame, callee = self.frame, op.callee.root_reference.data
        arguments = ([WORKER] if frame.program.hosted else []) + frame.send(op.operands)
        results = self.text.call_function(passed_types(op.result_types), frame.program.symbol(callee), arguments)
        if frame.program.summaries[callee].may_fail:
            frame.leave_on_failure()
        frame.receive(op.results, results)
