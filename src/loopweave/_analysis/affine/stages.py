"""Sees a run of nests as the stages of a stencil or a filter: each goes over rows, and needs nearby rows of others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts, Site, is_independent
from loopweave._ir.indexing import is_symbol, span_of, values_in
from loopweave._ir.loops import index_value
from loopweave._support.symbolic import Dim, symbol

MAX_DISTANCE = 16
Span = tuple[int, int]
"""The least and the greatest of some differences between rows."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Either a loop whose independent iterations are its rows, or ops that lie in one row, as a boundary's do."""

    ops: tuple[Operation, ...]
    row: Dim
    lower: Dim
    upper: Dim
    loop: ForOp | None = None

    def holds(self, op: Operation) -> bool:
        return any(own.is_ancestor(op) for own in self.ops)


def row_stage(op: Operation) -> Stage | None:
    if not isinstance(op, ForOp) or op.attributes:
        return None
    lowers, uppers, step = span_of(op)
    if step != 1 or len(lowers) + len(uppers) > 2 or not all(map(is_symbol, values_in(*lowers, *uppers))):
        return None
    return Stage((op,), symbol(index_value(op)), lowers[0], uppers[0], op) if is_independent(op) else None


@dataclass(frozen=True)
class Link:
    """A row `r` of the first stage and a row in `r + span` of the second may touch one element of the buffer."""

    first: int
    second: int
    buffer: SSAValue
    span: Span | None
    """None if they may lie any distance apart."""


def links_between(stages: Sequence[Stage], conflicts: Conflicts, *, repeats: bool) -> list[Link]:
    """From each stage to the later ones, and if the run `repeats`, to itself."""
    numbers = {site: n for n, stage in enumerate(stages) for site in conflicts.sites if stage.holds(site.op)}
    links: set[Link] = set()
    for buffer in conflicts.shared:
        for first, second in conflicts.pairs(buffer):
            if first not in numbers or second not in numbers:
                return [Link(0, len(stages) - 1, buffer, None)]
            early, late = numbers[first], numbers[second]
            if early < late or (repeats and early == late):
                links.update(
                    Link(early, late, buffer, span)
                    for span in _spans(conflicts, first, stages[early].row, second, stages[late].row)
                )
    return list(links)


def _spans(conflicts: Conflicts, first: Site, early: Dim, second: Site, late: Dim) -> list[Span | None]:
    """It is empty if the two never meet."""
    if first.access and second.access and first.access.memref is second.access.memref:
        for a, b in zip(first.access.subscripts, second.access.subscripts):
            distance = (a - early) - (b - late)
            if isinstance(distance, int) and conflicts.is_fixed(a - early) and abs(distance) <= MAX_DISTANCE:
                return [(distance, distance)]
    if (system := conflicts.meeting(first, second)) is None or not system.is_feasible():
        return []
    span = system.extremes(system.growth(early, late))
    return [span if span is not None and max(map(abs, span)) <= MAX_DISTANCE else None]


def offsets_of(conflicts: Conflicts, site: Site, axis: int, row: Dim) -> Span | None:
    """How far a subscript lies from the row that its stage is in."""
    assert site.access is not None
    if isinstance(offset := site.access.subscripts[axis] - row, int):
        return offset, offset
    system = conflicts.running(site)
    span = system.extremes(system.linear(offset))
    return span if span is not None and max(map(abs, span)) <= MAX_DISTANCE else None
