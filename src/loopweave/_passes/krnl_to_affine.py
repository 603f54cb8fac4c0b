"""Applies krnl schedules, and leaves affine loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from loopweave._analysis.affine.schedule_check import Origin, check_schedule
from loopweave._analysis.effects import untraced_memref
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import error_at, remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import results_of, trip_count
from loopweave._ir.nesting import Function, ops_in, walk
from loopweave._ir.text.syntax import Op
from loopweave._support.symbolic import Dim, substitute, symbol

_Op = TypeVar("_Op", bound=Operation)
MAX_DEPTH = 64


def convert_krnl_to_affine(function: Function, *, checked: bool) -> None:
    """Unrolling is left as a mark. The compiler's own schedules are not `checked`, and fusion may slice them."""
    ops = walk(function)
    if any(isinstance(op, Op) and op.name.startswith("krnl.") for op in ops):
        # Only text has these, so nothing else waits for the import.
        from loopweave._passes.expansion.krnl_buffers import expand_krnl_buffers

        expand_krnl_buffers(function)
    for region in [op for op in ops if isinstance(op, krnl.OptimizeLoopsOp)]:
        _inline(region)
    converter = _Converter(Builder(function), keeps_schedules=checked)
    for op in list(_outermost_krnl_ops(function)):
        converter.b.move_before(op)
        converter.copy(op)
        erase(op, [converter.value(result) for result in op.results])
    if checked:
        _check(function, converter.origins)
    for op in reversed(walk(function)):
        if isinstance(op, krnl.SCHEDULE_OPS):
            erase(op)


def _inline(region: krnl.OptimizeLoopsOp) -> None:
    assert region.parent is not None
    *ops, terminator = region.body.block.ops
    for op in ops:
        op.detach()
        region.parent.insert_op_before(op, region)
    erase(region, list(terminator.operands))


def _outermost_krnl_ops(parent: Operation) -> Iterator[Operation]:
    for op in ops_in(parent):
        if isinstance(op, krnl.IterateOp | krnl.LoadOp | krnl.StoreOp | krnl.GetInductionVarValueOp):
            yield op
        else:
            yield from _outermost_krnl_ops(op)


def _check(function: Function, origins: dict[Operation, Origin]) -> None:
    covered: set[Operation] = set()
    for loop, origin in origins.items():
        if (origin.threaded_by or origin.ordered_by.name == "krnl.permute") and (op := untraced_memref(function)):
            message = "this schedule cannot be checked, because a memref may be any of several buffers"
            raise error_at(origin.threaded_by or origin.ordered_by, message, (op, "it comes from here"))
        if loop not in covered:
            covered.update(walk(loop))
            check_schedule(loop, origins)


@dataclass(frozen=True)
class _Range:
    lowers: list[Dim]
    uppers: list[Dim]
    step: int


@dataclass(frozen=True)
class _Position:
    """Where a loop stands. One that was split stands where its finest running part does."""

    index: Dim
    step: int


def _user(loop: SSAValue, kind: type[_Op]) -> _Op | None:
    return next((use.operation for use in loop.uses if isinstance(use.operation, kind)), None)


def _original(loop: SSAValue) -> SSAValue:
    while isinstance(loop.owner, krnl.BlockOp):
        loop = loop.owner.loop
    return loop


class _Converter(Copier):
    def __init__(self, builder: Builder, *, keeps_schedules: bool) -> None:
        super().__init__(builder)
        self._keeps_schedules = keeps_schedules
        self.origins: dict[Operation, Origin] = {}
        self._originals: dict[SSAValue, krnl.Range] = {}
        self._positions: dict[SSAValue, _Position] = {}
        self._multiples: dict[Dim, int] = {}
        """What each value of an index is known to be a multiple of."""
        self._running: list[SSAValue] = []

    def copy(self, op: Operation) -> None:
        self._require_running(op)
        if isinstance(op, krnl.IterateOp):
            saved = dict(self._originals)
            for entry in op.ranges:
                if isinstance(entry.loop.owner, krnl.BlockOp) or entry.loop in self._originals:
                    raise error_at(op, "'with' gives bounds to an original loop, once: not to a part of a split loop")
                self._originals[entry.loop] = entry
            self.bind(op.results, self._nest(op, self._in_order(op), [self.value(value) for value in op.initial]))
            self._originals = saved
        elif isinstance(op, krnl.GetInductionVarValueOp):
            if not all(loop in self._positions for loop in op.loops):
                raise error_at(op, "a loop has an index only inside a 'krnl.iterate' that runs it")
            self.indices.update((result, self._positions[loop].index) for loop, result in zip(op.loops, op.results))
        elif not isinstance(op, krnl.SCHEDULE_OPS):
            super().copy(op)

    def _require_running(self, op: Operation) -> None:
        for entry in self._originals.values():
            if entry.loop not in self._positions and entry.index in op.operands:
                raise error_at(op, "this uses the index of a loop that no enclosing 'krnl.iterate' runs")

    def _in_order(self, op: krnl.IterateOp) -> list[SSAValue]:
        loops = list(op.scheduled)
        permutes = {
            use.operation: None for loop in loops for use in loop.uses if isinstance(use.operation, krnl.PermuteOp)
        }
        claimed: set[SSAValue] = set()
        for permute in permutes:
            depths = dict(zip(permute.loops, permute.depths))
            own = sorted((loop for loop in loops if loop in depths), key=depths.__getitem__)
            if claimed.intersection(own):
                raise error_at(permute, "a loop may be in only one 'krnl.permute'")
            claimed.update(own)
            if any(depths.get(outer, -1) > depths[own[0]] for outer in self._running):
                raise error_at(
                    permute, "this moves a loop out of the 'krnl.iterate' that runs it", (op, "it is run here")
                )
            ordered = iter(own)
            loops = [next(ordered) if loop in depths else loop for loop in loops]
        return loops

    def _nest(self, op: krnl.IterateOp, loops: Sequence[SSAValue], carried: Sequence[SSAValue]) -> Sequence[SSAValue]:
        if not loops:
            self.bind(op.carried, carried)
            assert op.body.block.last_op is not None
            self._require_running(op.body.block.last_op)
            return [self.value(value) for value in self.copy_body(op.body.block)]
        loop, *inner = loops
        if loop in self._positions:
            raise error_at(op, "a loop, or a part of it, is already running")
        if len(self._running) >= MAX_DEPTH:
            raise error_at(op, f"loops may nest at most {MAX_DEPTH} deep")
        span, threaded_by = self._range(op, loop), self._scheduled_by(loop, krnl.ParallelOp)
        marks: dict[str, Attribute] = {krnl.PARALLEL: UnitAttr()} if threaded_by else {}
        if threaded_by and krnl.MAPPING in threaded_by.attributes:
            marks[krnl.MAPPING] = threaded_by.attributes[krnl.MAPPING]
        if vectorized_by := self._scheduled_by(loop, krnl.VectorizeOp):
            marks[krnl.VECTOR] = UnitAttr()
        if self._keeps_schedules and (isinstance(loop.owner, krnl.BlockOp) or _user(loop, krnl.PermuteOp)):
            marks[krnl.SCHEDULED] = UnitAttr()
        if unroll := self._scheduled_by(loop, krnl.UnrollOp):
            if trip_count(span.lowers, span.uppers, span.step) is None:
                remark(unroll, "not unrolled: the number of iterations is not a constant")
            else:
                marks[krnl.UNROLL] = UnitAttr()
        saved = dict(self._positions), dict(self.indices)
        self._running.append(loop)
        self.b.location = op.location
        with self.b.loop(span.lowers, span.uppers, span.step, carried, marks) as body:
            rank = list(self._originals).index(_original(loop))
            self.origins[body.op] = Origin(rank, _user(loop, krnl.PermuteOp) or op, threaded_by, vectorized_by)
            if all(_divides(span.step, lower, self._multiples) for lower in span.lowers):
                self._multiples[body.indices[0]] = span.step
            self.b.index(body.indices[0]).name_hint = self._originals[_original(loop)].index.name_hint
            self._enter(op, loop, _Position(body.indices[0], span.step))
            body.yields = self._nest(op, inner, body.carried)
        self._running.pop()
        self._positions, self.indices = saved
        return body.results

    @staticmethod
    def _scheduled_by(loop: SSAValue, kind: type[_Op]) -> _Op | None:
        """What is asked of a loop that was split applies to the loop over its tiles."""
        while (
            (found := _user(loop, kind)) is None and isinstance(loop.owner, krnl.BlockOp) and loop is loop.owner.tiles
        ):
            loop = loop.owner.loop
        return found

    def _enter(self, op: krnl.IterateOp, loop: SSAValue, position: _Position) -> None:
        coarser = self._positions.get(loop)
        self._positions[loop] = position
        if isinstance(split := loop.owner, krnl.BlockOp):
            if coarser is None and loop is split.tiles and split.loop in self._positions:
                raise error_at(op, "a loop, or a part of it, is already running")
            self._enter(op, split.loop, position)
        else:
            self.indices[self._originals[loop].index] = position.index

    def _range(self, op: krnl.IterateOp, loop: SSAValue) -> _Range:
        split = loop.owner
        if not isinstance(split, krnl.BlockOp):
            if (entry := self._originals.get(loop)) is None:
                raise error_at(op, "a loop has no bounds: neither this nor an enclosing 'with' lists it")
            lowers, uppers = ([*map(self.index, results_of(b.map, b.operands))] for b in (entry.lower, entry.upper))
            return _Range(lowers, uppers, 1)
        whole = self._range(op, split.loop)
        stride = whole.step * split.tile_size.value.data
        if stride >= 2**62:
            raise error_at(split, "the tiles are too large")
        if loop is split.tiles:
            return _Range(whole.lowers, whole.uppers, stride)
        tile = self._positions.get(split.tiles)
        if tile is None or tile.step != stride:
            culprit = _user(loop, krnl.PermuteOp) or op
            raise error_at(
                culprit, "the loop inside a tile must run inside the loop over those tiles", (split, "it is split here")
            )
        # As in onnx-mlir, a bound stays unless its own terms rule it out. Only unrolling needs more of them gone.
        multiples = self._multiples if _user(loop, krnl.UnrollOp) else {}
        ragged = [
            end for end in whole.uppers if not all(_divides(stride, end - low, multiples) for low in whole.lowers)
        ]
        return _Range([tile.index], [tile.index + stride, *ragged], whole.step)


def _divides(stride: int, span: Dim, multiples: dict[Dim, int]) -> bool:
    return substitute(span, lambda leaf: symbol(leaf) * multiples.get(symbol(leaf), 1)) % stride == 0
