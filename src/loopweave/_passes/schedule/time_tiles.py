"""`--tile-time`: runs several steps of a stencil on each tile of rows, while those are in cache.

Each stage of each step is skewed to lag the stages before it by the farthest row that it depends on. A tile is then a
parallelogram, which a line cuts into a trapezoid that needs no other tile and the gap beside it. All trapezoids run on
threads, and then all gaps. Nothing is computed twice, and no sum changes its order.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts, is_independent, sites_in
from loopweave._analysis.affine.stages import Link, Stage, links_between, row_stage
from loopweave._analysis.affine.work import likely_trips
from loopweave._analysis.effects import ALLOCATIONS, buffer_of, effects_of, is_inside, is_speculatable
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import SliceCopier, erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.indexing import allocated_shape, span_of, step_of, values_in
from loopweave._ir.loops import body_of, index_value, is_innermost, outermost_loops
from loopweave._ir.nesting import Function
from loopweave._passes.fusion.windows import MAX_STAGES
from loopweave._passes.resolve_sizes import Sizes
from loopweave._passes.schedule.nests import SETTLED, THREADED, are_symbols, free_nests
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum, product
from loopweave._target.cpu import Target

_MAX_STEPS = 32
_FEWEST_ROWS = 100
_TILES_PER_THREAD = 2


@dataclass(frozen=True)
class _Stencil:
    time: ForOp
    stages: Sequence[Stage]
    lags: list[int]
    """Of each stage within a step, in rows."""
    slope: int
    """The rows by which a step lags the one before."""

    @property
    def is_flat(self) -> bool:
        """Whether a row is one element."""
        return all(stage.loop is None or is_innermost(stage.loop) for stage in self.stages)


def tile_time(function: Function, target: Target) -> None:
    b, pending = Builder(function), free_nests(function)
    while pending:
        loop = pending.pop()
        if isinstance(loop, ForOp) and not is_innermost(loop) and (stencil := _as_stencil(loop)):
            _tile(b, stencil, target)
        else:
            pending += outermost_loops(loop)


def _as_stencil(time: ForOp) -> _Stencil | None:
    lowers, uppers, _ = span_of(time)
    if time.results or time.attributes or step_of(time) != 1 or len(lowers) + len(uppers) > 2:
        return None
    if not are_symbols(*lowers, *uppers) or likely_trips(time) < 2 or (stages := _stages_of(time)) is None:
        return None
    conflicts = Conflicts([time], shared_temporaries=_temporaries(time))
    links = links_between(stages, conflicts, repeats=True)
    spans = [link.span for link in links if link.span is not None]
    radius = max((abs(end) for span in spans for end in span), default=0)
    if len(spans) < len(links) or not radius or is_independent(time):
        return None
    levels = _levels(len(stages), links)
    return _Stencil(time, stages, [level * radius for level in levels], (levels[-1] + 1) * radius)


def _temporaries(time: ForOp) -> list[SSAValue]:
    return [op.results[0] for op in body_of(time) if op.name in ALLOCATIONS]


def _stages_of(time: ForOp) -> list[Stage] | None:
    """The other ops of the body must be such that each tile can repeat them."""
    written, stages = effects_of(time).written, []
    nests = [op for op in body_of(time) if op.regions]
    is_flat = all(map(is_innermost, nests))
    pending: list[Operation] = []
    for op in body_of(time):
        access = access_of(op)
        needs_pending = any(value.owner in pending for inner in op.walk() for value in inner.operands)
        if not isinstance(op, ForOp) and any(inner.name == "cf.assert" for inner in op.walk()):
            return None
        if op.name in ALLOCATIONS:
            if not are_symbols(*allocated_shape(op)):
                return None
        elif needs_pending or not (is_speculatable(op) or (access and buffer_of(access.memref) not in written)):
            is_whole = not pending and (is_flat or not is_innermost(op))
            if is_whole and (stage := row_stage(op)):
                stages.append(stage)
                continue
            pending.append(op)
            if any(site.writes for site in sites_in(op)):
                if (stage := _boundary_stage(pending) or (None if pending[:-1] else row_stage(op))) is None:
                    return None
                stages.append(stage)
                pending = []
    loops = [stage.loop for stage in stages if stage.loop]
    is_large = any(likely_trips(loop) >= _FEWEST_ROWS for loop in loops)
    return stages if is_large and not pending and len(stages) <= MAX_STAGES else None


def _boundary_stage(ops: Sequence[Operation]) -> Stage | None:
    """Ops that end in stores to one row, and whose values nothing else uses."""
    store = next(site for site in sites_in(ops[-1]) if site.writes)
    if store.access is None or not store.access.subscripts or not are_symbols(row := store.access.subscripts[0]):
        return None
    users = (use.operation for op in ops for value in op.results for use in value.uses)
    if not all(any(op.is_ancestor(user) for op in ops) for user in users):
        return None
    return Stage(tuple(ops), row, row, row + 1)


def _levels(count: int, links: Sequence[Link]) -> list[int]:
    """Stages share a level if they depend on each other only within a row."""
    levels = [0] * count
    for number in range(1, count):
        earlier = (link.first for link in links if link.second == number != link.first and link.span != (0, 0))
        levels[number] = levels[number - 1] + any(levels[other] == levels[number - 1] for other in earlier)
    return levels


def _row_bytes(b: Builder, stencil: _Stencil) -> Dim:
    """Of all the arrays that the stages go over."""
    sizes, rows = Sizes(Builder(b.function)), {}
    for stage in stencil.stages:
        for access in filter(None, map(access_of, stage.loop.walk() if stage.loop else ())):
            axes = [
                n for n, subscript in enumerate(access.subscripts) if {*values_in(stage.row)} & {*values_in(subscript)}
            ]
            if axes and not is_inside(access.memref, stencil.time):
                rows[access.memref] = product(sizes.of(access.memref)[axes[0] + 1 :]) * types.bytes_of(
                    access.value.type
                )
    return sum(size for size in rows.values() if are_symbols(size))


def _tile(b: Builder, stencil: _Stencil, target: Target) -> None:
    time, stages, slope = stencil.time, stencil.stages, stencil.slope
    (start,), (stop,), _ = span_of(time)
    b.move_before(time)
    for buffer in _temporaries(time):
        assert isinstance(buffer.owner, Operation)
        b.location = buffer.owner.location
        erase(buffer.owner, [b.alloc(types.element_of(buffer.type), allocated_shape(buffer.owner))])
    row_bytes = _row_bytes(b, stencil)
    b.move_before(time)
    top = b.named(functools.reduce(minimum, (stage.lower for stage in stages)))
    rows = b.named(maximum(functools.reduce(maximum, (stage.upper for stage in stages)) - top, 1))
    steps, width = _tile_sizes(b, stencil, rows, b.named(maximum(row_bytes, 1)), target)
    reach, in_order = steps * slope, functools.partial(b.loop, attributes=SETTLED)
    with in_order([0], [ceil_div(stop - start, steps)]) as rounds, in_order([0], [2]) as phases:
        first_step, is_gap = start + rounds.indices[0] * steps, phases.indices[0]
        times = [first_step], [first_step + steps, stop]
        with b.loop([0], [ceil_div(rows, width) + is_gap], attributes=THREADED) as tiles:
            tile = _Tile(b, stencil, top + tiles.indices[0] * width, width, is_gap, first_step)
            if stencil.is_flat:
                with in_order(*times) as step:
                    tile.run_pieces(step.indices[0])
            else:
                end = top + rows - tile.top + reach
                with in_order([0], [width, 2 * reach + (1 - is_gap) * width, end]) as sweep:
                    lowers, uppers = tile.busy_steps(sweep.indices[0], top, top + rows)
                    with in_order([*times[0], *lowers], [*times[1], *uppers]) as step:
                        tile.run_rows(step.indices[0], sweep.indices[0])
    remark(time, f"tiled in time: each tile of rows takes several steps, skewed by {slope} rows a step, on a thread")
    erase(time)


def _tile_sizes(b: Builder, stencil: _Stencil, rows: Dim, row_bytes: Dim, target: Target) -> tuple[Dim, Dim]:
    """The steps and the rows of a tile. It is at least twice as wide as its steps lag."""
    if stencil.is_flat:
        width = b.named(maximum(target.l1_bytes // 2 // row_bytes // 64 * 64, 8 * stencil.slope))
        return b.named(minimum(width // (8 * stencil.slope), _MAX_STEPS)), width
    # A small grid is one tile, which then takes many steps at a time.
    share = b.named(maximum(ceil_div(rows, target.threads), target.l1_bytes // row_bytes))
    fitting = target.stencil_bytes // row_bytes // stencil.slope
    steps = b.named(maximum(minimum(minimum(fitting, share // (2 * stencil.slope)), _MAX_STEPS), 1))
    return steps, b.named(maximum(ceil_div(share, _TILES_PER_THREAD), 2 * stencil.slope * steps))


class _Tile:
    """At the position `p` of a tile, a stage with the lag `q` is in row `top + p - q`, and in the gap if `p < 2 q`."""

    def __init__(self, b: Builder, stencil: _Stencil, top: Dim, width: Dim, is_gap: Dim, first_step: Dim) -> None:
        self.b, self.stencil, self.top, self.width = b, stencil, top, width
        self.is_gap, self.first_step = is_gap, first_step

    def _positions(self, step: Dim, own_lag: int) -> tuple[Dim, Dim, Dim]:
        """The stage's lag, and where its positions in this phase start and end, apart from the tile's own ends."""
        lag = (step - self.first_step) * self.stencil.slope + own_lag
        return lag, 2 * lag - self.is_gap * self.width, 2 * lag + (1 - self.is_gap) * self.width

    def _copy(self, stage: Stage, step: Dim, row: Dim) -> None:
        time = self.stencil.time
        copier = SliceCopier(self.b, time)
        copier.indices[index_value(time)] = step
        copier.fetch_for(stage.ops)
        if stage.loop is not None:
            copier.enter(stage.loop, row)
        else:
            copier.copy_ops(stage.ops)

    def _run_row(self, stage: Stage, step: Dim, own_lag: int, position: Dim, more: Sequence[Dim] = ()) -> None:
        lag, start, end = self._positions(step, own_lag)
        row = self.top + position - lag
        inside = [position - start, end - 1 - position, row - stage.lower, stage.upper - 1 - row, *more]
        self.b.location = stage.ops[0].location
        self.b.guarded([c for c in inside if c != 0], lambda: self._copy(stage, step, row))

    def busy_steps(self, position: Dim, first_row: Dim, end_row: Dim) -> tuple[list[Dim], list[Dim]]:
        """Bounds outside which no stage has a row at this position."""
        slope, row = self.stencil.slope, self.top + position
        half = position - (1 - self.is_gap) * self.width, position + self.is_gap * self.width
        lowers = [(row - end_row) // slope, half[0] // (2 * slope)]
        uppers = [(row - first_row) // slope + 1, half[1] // (2 * slope) + 1]
        return [self.first_step + bound for bound in lowers], [self.first_step + bound for bound in uppers]

    def run_rows(self, step: Dim, position: Dim) -> None:
        for stage, own_lag in zip(self.stencil.stages, self.stencil.lags):
            self._run_row(stage, step, own_lag, position)

    def run_pieces(self, step: Dim) -> None:
        """Each stage takes all of its positions at once, which leaves it a loop to vectorise."""
        for stage, own_lag in zip(self.stencil.stages, self.stencil.lags):
            lag, start, end = self._positions(step, own_lag)
            origin = self.top - lag
            if stage.loop is None:
                position = stage.row - origin
                self._run_row(stage, step, own_lag, position, [position, self.width - 1 - position])
                continue
            self.b.location = stage.loop.location
            lowers, uppers = [origin, origin + start, stage.lower], [origin + self.width, origin + end, stage.upper]
            with self.b.loop(lowers, uppers) as rows:
                self._copy(stage, step, rows.indices[0])
