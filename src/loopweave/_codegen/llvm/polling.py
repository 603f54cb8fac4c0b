"""Decides where code asks the runtime whether its run should stop, so that asking costs next to nothing.

A function keeps a count of instructions in a register, and calls `lw_poll` each time that runs out. A loop of little
work in all is part of the count of the loop around it. The other innermost loops stay as they are: they are paid for
when they end, and cut into strips if they could take long.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation

from loopweave._analysis.counters import Counter, counter_of
from loopweave._codegen.llvm.frame import WORKER, Frame, Program
from loopweave._ir.accesses import access_of
from loopweave._ir.dialects import krnl
from loopweave._ir.loops import Loop, counts_in_indices, index_value, is_repetition, range_of_loop, size_of
from loopweave._ir.nesting import blocks_in, ops_in
from loopweave._support.symbolic import linear_coefficient, provably_le

INTERVAL = 1 << 20
"""In instructions: about a millisecond, and a tenth of a second if each of them misses the cache."""
LONGEST_UNPOLLED = 1 << 26
_LITTLE_WORK = 1 << 16
_SHORT_TRIPS = 64
_HEAVY_ITERATION = 1 << 12
_MAX_COPIED_OPS = 200
_ANY_LENGTH = ("memref.copy", "gpu.launch_func")
# What the call may do to memory is hidden, or it would keep LLVM from holding elements in registers across a loop.
_POLL = "declare i1 @lw_poll(ptr) cold nounwind memory(inaccessiblemem: readwrite)"


class Polling(Enum):
    NEVER = auto()
    EACH_ITERATION = auto()
    AFTERWARDS = auto()
    IN_STRIPS = auto()


class Poller:
    """Of one function or task. With `counts_loops` off it leaves all but `while` loops to the pool's own polling."""

    def __init__(self, frame: Frame, *, counts_loops: bool = True) -> None:
        self._frame, self._counts_loops = frame, counts_loops
        self._work = _Work(frame.program)
        self._count: str | None = None
        self._depth = 0

    def choose(self, loop: Loop) -> Polling:
        if not (self._frame.program.polls and self._counts_loops) or self._work.is_little(loop):
            return Polling.NEVER
        if self._work.of_iteration(loop) > _HEAVY_ITERATION or self._work.has_long_loops(loop):
            return Polling.EACH_ITERATION
        if _runs_along_memory(loop) and (self._depth or not self._frame.summary.is_written):
            return Polling.AFTERWARDS if self._depth else Polling.NEVER
        step = range_of_loop(loop)[2]
        return Polling.IN_STRIPS if isinstance(step, int) and 0 < step <= INTERVAL else Polling.EACH_ITERATION

    def counter_of(self, loop: scf.WhileOp) -> Counter | None:
        """Only of a loop that is worth having twice."""
        if not (self._frame.program.polls and self._frame.summary.is_written) or size_of(loop) > _MAX_COPIED_OPS:
            return None
        return None if self._work.has_long_loops(loop) else counter_of(loop)

    def work_of_iteration(self, loop: Operation) -> int:
        """Without the long loops in it, which pay for themselves."""
        return int(min(self._work.of_iteration(loop), INTERVAL))

    @contextmanager
    def inside_loop(self) -> Iterator[None]:
        """Of one that polls."""
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def iteration(self, loop: Operation, *, polls: bool = True) -> Iterator[None]:
        """Around the body of a loop."""
        if not (polls and self._frame.program.polls):
            yield
            return
        with self.inside_loop():
            yield
        self.poll_after(str(self.work_of_iteration(loop)))

    def polls_in_task(self, loop: Loop) -> bool:
        return self._counts_loops and self._work.has_long_loops(loop)

    def pay_for(self, iterations: str, work: int) -> None:
        """For a loop that has ended. It matters only if another is around it."""
        if self._depth:
            self._pay(self._frame.text.compute(f"shl i64 {iterations}, {work.bit_length() - 1}"))

    def pay_for_job(self) -> None:
        """The pool polls for all but the smallest."""
        if self._depth:
            self._pay(str(_HEAVY_ITERATION))

    def _pay(self, work: str) -> str:
        text = self._frame.text
        self._count = self._count or text.variable("i64", str(INTERVAL))
        left = text.compute(f"sub i64 {text.compute(f'load i64, ptr {self._count}')}, {work}")
        text.line(f"store i64 {left}, ptr {self._count}")
        return left

    def poll_after(self, work: str) -> None:
        text = self._frame.text
        with text.only_if(text.compute(f"icmp slt i64 {self._pay(work)}, 0"), is_rare=True):
            text.line(f"store i64 {INTERVAL}, ptr {self._count}")
            self._frame.leave_if(text.call("i1", "lw_poll", [WORKER]))
        text.unit.declarations["lw_poll"] = _POLL


def most_work(function: func.FuncOp, program: Program) -> float:
    return _Work(program).of(function)


class _Work:
    """Upper bounds on the instructions that ops take."""

    def __init__(self, program: Program) -> None:
        self._program, self._known = program, dict[Operation, float]()

    def is_little(self, op: Operation) -> bool:
        return self.of(op) <= _LITTLE_WORK

    def has_long_loops(self, op: Operation) -> bool:
        return any(not self.is_little(o) and (is_repetition(o) or self.has_long_loops(o)) for o in ops_in(op))

    def of_iteration(self, op: Operation) -> float:
        work = 0.0
        for inner in ops_in(op):
            if self.is_little(inner) or not inner.regions:
                work += self.of(inner)
            else:
                work += 1 if is_repetition(inner) else self.of_iteration(inner)
        return work

    def of(self, op: Operation) -> float:
        if isinstance(op, func.CallOp):
            external = self._program.externals.get(name := op.callee.root_reference.data)
            return external.work if external else self.of(self._program.functions[name])
        if not op.regions:
            return math.inf if op.name in _ANY_LENGTH else 1
        if op not in self._known:
            trips = _most_trips(op)
            self._known[op] = trips if trips in (0, math.inf) else trips * (1 + sum(map(self._in, blocks_in(op))))
        return self._known[op]

    def _in(self, block: Block) -> float:
        return sum(map(self.of, block.ops))


def _most_trips(op: Operation) -> float:
    if isinstance(op, scf.WhileOp):
        return math.inf
    if not isinstance(op, Loop):
        return 1
    lowers, uppers, step = range_of_loop(op)
    spans, stride = [upper - lower for upper in uppers for lower in lowers], step if isinstance(step, int) else 1
    if known := [span for span in spans if isinstance(span, int)]:
        return max(-(-min(known) // max(stride, 1)), 0)
    is_short = krnl.SCALAR in op.attributes or any(provably_le(span, _SHORT_TRIPS * stride) for span in spans)
    return _SHORT_TRIPS if is_short else math.inf


def _runs_along_memory(loop: Loop) -> bool:
    """Then it has no more iterations than some buffer has elements."""
    if not counts_in_indices(loop):
        return False
    accesses = filter(None, map(access_of, loop.body.block.ops))
    return any(linear_coefficient(s, index_value(loop)) for access in accesses for s in access.subscripts)
