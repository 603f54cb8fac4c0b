"""Emits the outermost parallel loops as a task that the thread pool calls on ranges of iterations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import affine

from loopweave._analysis.affine.independence import box_of, is_marked_parallel
from loopweave._analysis.affine.work import work_per_iteration
from loopweave._analysis.effects import free_values
from loopweave._codegen.llvm.addressing import MemRef, Register, registers_in
from loopweave._codegen.llvm.emitter import Emitter
from loopweave._codegen.llvm.frame import WORKER, Frame, Summary
from loopweave._codegen.llvm.polling import Poller
from loopweave._codegen.llvm.text import type_name
from loopweave._ir.dialects import krnl
from loopweave._ir.loops import Loop
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum, product, substitute, symbol
from loopweave._target.cpu import Target


class ThreadedEmitter(Emitter):
    def __init__(self, frame: Frame, target: Target) -> None:
        super().__init__(frame)
        self.target = target

    def loop(self, loop: Loop) -> None:
        if not is_marked_parallel(loop):
            super().loop(loop)
            return
        frame = self.frame
        band: Sequence[Loop] = box_of(loop, is_marked_parallel) if isinstance(loop, affine.ForOp) else [loop]
        starts, counts, steps = [], [], []
        for member in band:
            lowers, uppers, step = self.span_of(member)
            steps.append(step)
            starts.append(reduce(maximum, lowers))
            counts.append(maximum(ceil_div(reduce(minimum, uppers) - starts[-1], step), 0))
        total = product(counts)
        work, grain = self._work_and_grain(band)
        if isinstance(total, int) and (total < 2 or (isinstance(grain, int) and total < 2 * grain)):
            Emitter(frame, self.poller).loop(loop)
            return

        captured = self._captured(loop)
        layout = "{" + ", ".join(captured.values()) + "}"
        closure = self.text.stack_slot(layout, 1)
        task = Frame(self.text.unit, frame.program, Summary(frame.summary.slots, is_written=frame.summary.is_written))
        task.values = dict(frame.values)
        for field, (register, kind) in enumerate(captured.items()):
            sent = self.text.compute(f"getelementptr {layout}, ptr {closure}, i32 0, i32 {field}")
            self.text.line(f"store {kind} {register}, ptr {sent}")
            received = task.text.compute(f"getelementptr {layout}, ptr %closure, i32 0, i32 {field}")
            task.text.line(f"{register} = load {kind}, ptr {received}")
        _run_range(task, band, starts, counts, steps)
        name = self.text.unit.private_name("task")
        task.text.finish(name, [WORKER, ("ptr", "%closure"), ("i64", "%begin"), ("i64", "%end")], linkage="internal ")

        sizes = [("i64", frame.addressing.index(size)) for size in (total, grain, work)]
        frame.leave_if(self.text.call("i1", "lw_parallel", [WORKER, ("ptr", name), ("ptr", closure), *sizes]))
        frame.summary.slots = task.summary.slots
        self.poller.pay_for_job()

    def _captured(self, loop: Loop) -> dict[str, str]:
        """The registers that the loop needs from this function, with their types."""
        captured: dict[str, str] = {}
        for value in free_values(loop):
            found = self.frame.values[value]
            if isinstance(found, str):
                captured[found] = type_name(value.type)
                continue
            if isinstance(found, MemRef):
                captured[found.pointer] = "ptr"
            indices = (found.offset, *found.sizes, *found.strides) if isinstance(found, MemRef) else (found,)
            captured.update((register.name, "i64") for register in registers_in(*indices))
        return {register: kind for register, kind in captured.items() if register.startswith("%")}

    def _work_and_grain(self, band: Sequence[Loop]) -> tuple[Dim, Dim]:
        """The instructions of one iteration, and the fewest iterations that are worth a thread."""
        target, is_automatic = self.target, krnl.AUTOMATIC in band[0].attributes
        least = target.min_unplanned_work if is_automatic else target.min_parallel_work
        unknown = target.unknown_work if is_automatic else target.min_parallel_work
        work = work_per_iteration(band[-1], band[0], unknown, is_written=is_automatic)
        work = maximum(substitute(work, self.frame.values.__getitem__), 1)
        return work, ceil_div(least, work)


def _run_range(task: Frame, band: Sequence[Loop], starts: list[Dim], counts: list[Dim], steps: list[Dim]) -> None:
    """Iterations `begin` to `end` of the box, with one division for each run of its innermost loop."""
    begin, end = (symbol(Register(name, (0, math.inf))) for name in ("%begin", "%end"))
    length = counts[-1]
    emitter = Emitter(task, Poller(task, counts_loops=task.summary.is_written))
    polls = emitter.poller.polls_in_task(band[-1])

    def run(outer: Dim, first: Dim, last: Dim) -> None:
        positions: list[Dim] = []
        for count in reversed(counts[1:-1]):
            positions.insert(0, outer % count)
            outer = outer // count
        with task.counted(first, last) as (inner, _), emitter.poller.iteration(band[-1], polls=polls):
            positions = [outer, *positions, inner][-len(band) :]
            for loop, start, position, step in zip(band, starts, positions, steps):
                task.values[loop.body.block.args[0]] = start + position * step
            emitter.block(band[-1].body.block)

    if len(band) == 1:
        run(0, begin, end)
        return
    with task.counted(begin // length, (end - 1) // length + 1) as (row, _):
        run(row, maximum(begin - row * length, 0), minimum(end - row * length, length))
