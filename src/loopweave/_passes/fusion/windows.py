"""`--fuse-windows`: fuses the stages of a filter with shifts, and keeps a few rows of each temporary between them.

The rows are cut into strips, which run on threads. In a strip each producer runs some rows ahead of its consumers, and
starts early enough to make all that they need, so the rows at a strip's edge are computed twice.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts
from loopweave._analysis.affine.stages import Link, Stage, links_between, offsets_of, row_stage
from loopweave._analysis.effects import ALLOCATIONS, is_allocation, is_pure
from loopweave._ir import types
from loopweave._ir.accesses import Access
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.indexing import allocated_shape
from loopweave._ir.loops import is_innermost
from loopweave._ir.nesting import Function, blocks_in
from loopweave._passes.schedule.nests import SETTLED, THREADED, may_schedule
from loopweave._support.symbolic import Dim, maximum, minimum

MAX_STAGES = 24
# A strip has this many rows for each that it computes twice.
_ROWS_PER_REPEAT = 16
_FEWEST_ROWS = 32


@dataclass(frozen=True)
class _Plan:
    stages: Sequence[Stage]
    starts: list[int]
    """Where each stage starts, relative to a strip's first row."""
    leads: list[int]
    """How many rows each stage is ahead."""
    windows: dict[SSAValue, tuple[int, int]]
    """For each temporary, the axis of its rows and how many are kept."""


def fuse_windows(function: Function) -> None:
    if may_schedule(function):
        _fuse_in(Builder(function), function.body.block)


def _fuse_in(b: Builder, block: Block) -> None:
    for run in list(runs_of_stages(block)):
        while len(run) > 1:
            plans = (_plan(run[:count]) for count in range(_reach(run), 1, -1))
            if (plan := next(filter(None, plans), None)) is not None:
                _fuse(b, plan)
            run = run[len(plan.stages) if plan else 1 :]
    for inner in [inner for op in block.ops for inner in blocks_in(op)]:
        _fuse_in(b, inner)


def runs_of_stages(block: Block) -> Iterator[list[Stage]]:
    """Nests over rows, with nothing between them that has an effect."""
    nests = [op for op in block.ops if op.regions and not is_innermost(op)]
    run: list[Stage] = []
    for op in block.ops if len(nests) > 1 else ():
        if is_pure(op) or op.name in ALLOCATIONS:
            continue
        stage = row_stage(op) if op.regions and not is_innermost(op) else None
        if stage is None or len(run) == MAX_STAGES:
            yield run
            run = []
        if stage is not None:
            run.append(stage)
    yield run


def _reach(run: Sequence[Stage]) -> int:
    """How many stages the temporaries tie to the first."""
    count, number = 1, 0
    while number < count:
        for buffer in filter(is_allocation, Conflicts(run[number].ops).shared):
            users = [n for use in buffer.uses for n, stage in enumerate(run) if stage.holds(use.operation)]
            count = max(count, max(users, default=0) + 1)
        number += 1
    return count


def _is_temporary(buffer: SSAValue, stages: Sequence[Stage]) -> bool:
    if not is_allocation(buffer) or buffer.owner.parent is not stages[0].ops[0].parent:
        return False
    users = (use.operation for use in buffer.uses if use.operation.name != "memref.dealloc")
    return types.is_dense(buffer.type) and all(any(stage.holds(user) for stage in stages) for user in users)


def _plan(stages: Sequence[Stage]) -> _Plan | None:
    conflicts = Conflicts([stage.ops[0] for stage in stages])
    temporaries = [buffer for buffer in conflicts.shared if _is_temporary(buffer, stages)]
    if not temporaries:
        return None
    links = links_between(stages, conflicts, repeats=False)
    if (shifts := _shifts(len(stages), links)) is None:
        return None
    # Strips share all other buffers, so each row of those must belong to one strip.
    lasting = [site for buffer in conflicts.shared if buffer not in temporaries for site in conflicts.shared[buffer]]
    for number, stage in enumerate(stages):
        if (shifts[0][number] or shifts[1][number]) and any(stage.holds(site.op) for site in lasting):
            return None
    if any(link.buffer not in temporaries and link.span != (0, 0) for link in links):
        return None
    windows = {buffer: _window(conflicts, buffer, stages, shifts[1]) for buffer in temporaries}
    known = {buffer: window for buffer, window in windows.items() if window is not None}
    return _Plan(stages, *shifts, known) if len(known) == len(windows) else None


def _shifts(count: int, links: Sequence[Link]) -> tuple[list[int], list[int]] | None:
    """From the last stage back, so that each covers every row that a later one depends on."""
    starts, leads = [0] * count, [0] * count
    for link in sorted(links, key=lambda link: -link.first):
        if link.span is None:
            return None
        starts[link.first] = min(starts[link.first], starts[link.second] - link.span[1])
        leads[link.first] = max(leads[link.first], leads[link.second] - link.span[0])
    return starts, leads


def _window(
    conflicts: Conflicts, buffer: SSAValue, stages: Sequence[Stage], leads: Sequence[int]
) -> tuple[int, int] | None:
    sites = conflicts.shared[buffer]
    if any(site.access is None or site.access.memref is not buffer for site in sites):
        return None
    for axis in range(len(types.shape_of(buffer.type))):
        rows = []
        for stage, lead in zip(stages, leads):
            spans = (offsets_of(conflicts, site, axis, stage.row) for site in sites if stage.holds(site.op))
            rows += [None if span is None else lead + end for span in spans for end in span or [0]]
        if len(known := [row for row in rows if row is not None]) == len(rows):
            return axis, max(known) - min(known) + 1
    return None


def _fuse(b: Builder, plan: _Plan) -> None:
    stages, last = plan.stages, plan.stages[-1].ops[0]
    b.move_before(last)
    # Only the stages that are not shifted leave anything behind.
    lasting = [stage for stage, *shift in zip(stages, plan.starts, plan.leads) if shift == [0, 0]]
    first = b.named(functools.reduce(minimum, (stage.lower for stage in lasting)))
    end = b.named(functools.reduce(maximum, (stage.upper for stage in lasting)))
    for stage, start, lead in zip(stages, plan.starts, plan.leads):
        if _can_fail(stage) and (start or lead):
            first, end = b.named(minimum(first, stage.lower)), b.named(maximum(end, stage.upper))
    repeats = max(lead - start for start, lead in zip(plan.starts, plan.leads))
    height = max(_FEWEST_ROWS, _ROWS_PER_REPEAT * repeats)
    with b.loop([first], [end], height, attributes=THREADED) as strips:
        (top,), copier = strips.indices, _WindowCopier(b, plan.windows)
        with b.loop([top - repeats], [top + height, end], attributes=SETTLED) as sweep:
            for stage, start, lead in zip(stages, plan.starts, plan.leads):
                row = sweep.indices[0] + lead
                b.location = stage.ops[0].location
                b.guarded(
                    [row - top - start, row - stage.lower, stage.upper - 1 - row],
                    functools.partial(copier.copy_row, stage, row),
                )
    for stage, lead in zip(stages[:-1], plan.leads):
        remark(stage.ops[0], f"fused into the loop at {place_of(last)}, {lead} rows ahead of it")
    remark(last, f"runs on threads in strips of {height} rows, of which its producers repeat up to {repeats}")
    for stage in stages:
        erase(stage.ops[0])
    for buffer, (_, size) in plan.windows.items():
        assert isinstance(buffer.owner, Operation)
        remark(buffer.owner, f"shrunk to a sliding window of {size} rows for each thread")
        for op in [*(use.operation for use in buffer.uses), buffer.owner]:
            erase(op)


def _can_fail(stage: Stage) -> bool:
    """Then even the rows that nothing reads must run."""
    return any(op.name == "cf.assert" for op in stage.ops[0].walk())


class _WindowCopier(Copier):
    def __init__(self, builder: Builder, windows: dict[SSAValue, tuple[int, int]]) -> None:
        super().__init__(builder)
        self._windows = windows
        for buffer, (axis, size) in windows.items():
            assert isinstance(buffer.owner, Operation)
            shape = allocated_shape(buffer.owner)
            shape[axis] = size
            self.values[buffer] = builder.alloc(types.element_of(buffer.type), shape)

    def subscripts_of(self, access: Access) -> list[Dim]:
        subscripts = super().subscripts_of(access)
        if access.memref in self._windows:
            axis, size = self._windows[access.memref]
            subscripts[axis] %= size
        return subscripts

    def copy_row(self, stage: Stage, row: Dim) -> None:
        assert stage.loop is not None
        self.enter(stage.loop, row)
