"""Applies krnl schedules, and leaves affine loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from loopweave._ir import krnl
from loopweave._ir.builder import Builder
from loopweave._ir.copier import Copier, erase
from loopweave._ir.indexing import results_of, trip_count
from loopweave._passes.dead_code import remove_dead_code
from loopweave._support.symbolic import Dim

_SCHEDULE_OPS = (krnl.DefineLoopsOp, krnl.BlockOp, krnl.UnrollOp, krnl.ParallelOp)


def convert_krnl_to_affine(function: func.FuncOp) -> None:
    """Unrolling is left as a mark for the emitter, where a copy of a body costs far less than here."""
    converter = _Converter(Builder(function))
    for op in list(function.body.block.ops):
        if isinstance(op, krnl.IterateOp | krnl.LoadOp | krnl.StoreOp):
            converter.b.move_before(op)
            converter.copy(op)
            erase(op, [converter.value(result) for result in op.results])
    for op in reversed(list(function.body.block.ops)):
        if isinstance(op, _SCHEDULE_OPS):
            erase(op)
    remove_dead_code(function)


@dataclass(frozen=True)
class _Range:
    lowers: list[Dim]
    uppers: list[Dim]
    step: int


def _is_marked(loop: SSAValue, mark: type[Operation]) -> bool:
    return any(isinstance(use.operation, mark) for use in loop.uses)


class _Converter(Copier):
    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self._originals: dict[SSAValue, krnl.Range] = {}
        self._positions: dict[SSAValue, Dim] = {}

    def copy(self, op: Operation) -> None:
        if isinstance(op, krnl.IterateOp):
            self._originals.update((entry.loop, entry) for entry in op.ranges)
            self.bind(op.results, self._nest(op, op.scheduled, [self.value(value) for value in op.initial]))
        elif isinstance(op, krnl.GetInductionVarValueOp):
            self.indices.update((result, self._positions[loop]) for loop, result in zip(op.loops, op.results))
        elif not isinstance(op, _SCHEDULE_OPS):
            super().copy(op)

    def _nest(self, op: krnl.IterateOp, loops: Sequence[SSAValue], carried: Sequence[SSAValue]) -> Sequence[SSAValue]:
        if not loops:
            self.bind(op.carried, carried)
            return [self.value(value) for value in self.copy_body(op.body.block)]
        loop, *inner = loops
        span = self._range(loop)
        marks = {krnl.PARALLEL: UnitAttr()} if _is_marked(loop, krnl.ParallelOp) else {}
        if _is_marked(loop, krnl.UnrollOp) and trip_count(span.lowers, span.uppers, span.step) is not None:
            marks[krnl.UNROLL] = UnitAttr()
        saved = dict(self._positions), dict(self.indices)
        with self.b.loop(span.lowers, span.uppers, span.step, carried, marks) as body:
            self._enter(loop, body.indices[0])
            body.yields = self._nest(op, inner, body.carried)
        self._positions, self.indices = saved
        return body.results

    def _enter(self, loop: SSAValue, position: Dim) -> None:
        """A loop that was split stands where its finest running part does."""
        self._positions[loop] = position
        if isinstance(split := loop.owner, krnl.BlockOp):
            self._enter(split.loop, position)
        else:
            self.indices[self._originals[loop].index] = position

    def _range(self, loop: SSAValue) -> _Range:
        split = loop.owner
        if not isinstance(split, krnl.BlockOp):
            entry = self._originals[loop]
            lowers, uppers = (
                [self.index(result) for result in results_of(bound.map, bound.operands)]
                for bound in (entry.lower, entry.upper)
            )
            return _Range(lowers, uppers, 1)
        whole = self._range(split.loop)
        stride = whole.step * split.tile_size.value.data
        if loop is split.tiles:
            return _Range(whole.lowers, whole.uppers, stride)
        start = self._positions[split.tiles]
        ragged = [upper for upper in whole.uppers if any((upper - lower) % stride != 0 for lower in whole.lowers)]
        return _Range([start], [start + stride, *ragged], whole.step)
