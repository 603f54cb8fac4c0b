"""Computation slices: which iterations of one nest to run inside each iteration of another.

Candidates are guesses, read off the dependences. Each is turned into the loop bounds that would be
generated, and those very bounds are then checked exactly, so a poor guess can only be refused.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import islpy as isl
from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.dependence import (
    conflict,
    dependences,
    flow,
    inherited,
    overlap,
    overwrite,
    pairs_of,
    runs_before,
)
from loopweave._analysis.affine.polyhedra import Points, Reference, Relation, Space, indices_of, union, variables
from loopweave._analysis.effects import final_users, is_allocation, is_inside, is_pure, must_run
from loopweave._ir.accesses import access_of
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import is_affine, lower_bounds, span_of, step_of, trip_count, typical_trips, values_in
from loopweave._support.symbolic import Dim

BARRIER = "slice_fusion_barrier"
_MAX_SHARED_READS = 4
Bounds = tuple[list[Dim], list[Dim]]


@dataclass(frozen=True)
class Slice:
    """The outer loops of the source, its band, with new bounds, inside a chain of the destination's loops.

    The slice goes first in the innermost loop of the chain if the source came first, and last if not.
    """

    band: Sequence[ForOp]
    chain: Sequence[ForOp]
    bounds: Sequence[Bounds]
    source_is_first: bool
    repeats: bool
    """Whether some iteration of the source runs more than once."""

    def trips(self) -> list[int | None]:
        return [trip_count(*bounds, step_of(loop)) for loop, bounds in zip(self.band, self.bounds)]

    @property
    def loops_saved(self) -> int:
        return self.trips().count(1)

    def growth(self) -> float:
        """About how many times the source's work is done."""
        spans = [*map(span_of, self.chain), *((*bounds, step_of(loop)) for loop, bounds in zip(self.band, self.bounds))]
        before = math.prod(typical_trips(*span_of(loop)) for loop in self.band)
        return math.prod(typical_trips(*span) for span in spans) / before if self.repeats else 1


def _band_of(loop: ForOp) -> list[ForOp]:
    """The loops from `loop` inward that hold nothing with an effect but the next."""
    band: list[ForOp] = []
    while not loop.results and loop.attributes.keys().isdisjoint((BARRIER, krnl.SCHEDULED, krnl.UNROLL)):
        band.append(loop)
        others = [op for op in loop.body.block.ops if not is_pure(op)][:-1]
        if len(others) != 1 or not isinstance(others[0], ForOp):
            break
        loop = others[0]
    return band


class Slicer:
    """Finds the slices of `source` that can replace it. Both loops stand in one block."""

    def __init__(
        self,
        space: Space,
        source: ForOp,
        destination: ForOp,
        source_is_first: bool,
        shared: Container[SSAValue] | None = None,
    ) -> None:
        """`shared` has the buffers that both touch, if the caller knows them."""
        self.space, self.source, self.destination, self.source_is_first = space, source, destination, source_is_first
        self.common = space.references(source, shared)
        others = space.references(destination, {reference.buffer for reference in self.common})
        self.pairs = list(pairs_of(others, self.common, conflict))
        self.shares = list(pairs_of(others, self.common, lambda a, b: not conflict(a, b)))[:_MAX_SHARED_READS]
        self.theirs = list(dict.fromkeys(theirs for theirs, _ in self.pairs))
        self.band = _band_of(source)
        while self.band and space.iterations(self.band) is None:
            self.band.pop()
        self.obstacle = "no slice of one follows the other's iterations"

    @cached_property
    def own(self) -> list[Reference]:
        return self.space.references(self.source)

    @cached_property
    def chain(self) -> list[ForOp]:
        """The destination's loops around all that it has to do with the source."""
        related = self.theirs or [theirs for theirs, _ in self.shares[:1]]
        chain: list[ForOp] = []
        for loops in zip(*(reference.loops for reference in related)):
            loop = loops[0]
            if len(set(loops)) > 1 or not isinstance(loop, ForOp) or (chain and loop.parent_op() is not chain[-1]):
                break
            if krnl.UNROLL in loop.attributes:
                break
            chain.append(loop)
        return chain

    def slices(self, depth: int) -> Iterator[Slice]:
        """The legal slices inside the outer `depth` loops of the chain."""
        chain, band = self.chain[:depth], self.band
        places = self.space.iterations(chain)
        if krnl.SCHEDULED in self.source.attributes:
            self.obstacle = "it would undo a schedule"
            return
        if not band or places is None:
            self.obstacle = "their bounds are not affine, or the loop to move carries values"
            return
        tried: list[list[Bounds]] = []
        for bounds in self._guesses(band, chain, places):
            # Trailing loops that keep their bounds are simply part of the body.
            while bounds and bounds[-1] == span_of(band[len(bounds) - 1])[:2] and trip_count(*bounds[-1], 1) != 1:
                bounds.pop()
            if bounds and bounds not in tried:
                tried.append(bounds)
                if (found := self._check(band[: len(bounds)], chain, places, bounds)) is not None:
                    yield found

    def _guesses(self, band: Sequence[ForOp], chain: Sequence[ForOp], places: Points) -> Iterator[list[Bounds]]:
        def bounds_for(wanted: Relation) -> list[Bounds]:
            return [self._bounds(wanted, axis, band, chain, places) for axis in range(len(band))]

        def overlaps(pairs: Sequence[tuple[Reference, Reference]]) -> Iterator[Relation]:
            return (overlap(theirs, len(chain), own, len(band)) for theirs, own in pairs)

        if self.pairs:
            yield self._by_subscripts(*self.pairs[0], band, chain)
        needed = union(overlaps(self.pairs))
        if needed is not None and not needed.is_empty():
            if not needed.is_injective():
                users = needed.reverse()
                yield bounds_for((users.lexmin() if self.source_is_first else users.lexmax()).reverse())
            yield bounds_for(needed)
        else:
            shares = [(theirs, own) for theirs, own in self.shares if list(theirs.loops[: len(chain)]) == chain]
            yield from (bounds_for(shared) for shared in overlaps(shares) if not shared.is_empty())
        in_step: list[Bounds] = []
        for loop, other, index in zip(band, chain, indices_of(chain)):
            place = lower_bounds(loop)[0] + (index - lower_bounds(other)[0]) // step_of(other) * step_of(loop)
            in_step.append(([place], [place + 1]))
        yield in_step

    def _by_subscripts(
        self, theirs: Reference, own: Reference, band: Sequence[ForOp], chain: Sequence[ForOp]
    ) -> list[Bounds]:
        """Solves each subscript that is a shifted index for it. Unlike isl, this copes with deep floordiv and mod."""
        wanted, offered = access_of(theirs.op), access_of(own.op)
        known = {loop.body.block.args[0] for loop in chain}
        bounds = [span_of(loop)[:2] for loop in band]
        pairs = zip(wanted.subscripts, offered.subscripts) if wanted and offered and own.memref is theirs.memref else ()
        for target, subscript in pairs:
            for axis, index in enumerate(indices_of(band)):
                place = target - (subscript - index)
                inner = (v for v in values_in(place) if is_inside(v, self.source) or is_inside(v, self.destination))
                if known.issuperset(inner):
                    bounds[axis] = ([place], [place + 1])
        return bounds

    def _bounds(
        self, wanted: Relation, axis: int, band: Sequence[ForOp], chain: Sequence[ForOp], places: Points
    ) -> Bounds:
        lowers, uppers, step = span_of(band[axis])
        low, high = (self.space.extreme(wanted, axis, indices_of(chain), highest=side) for side in (False, True))
        if low is not None and low == high:
            return [low], [low + 1]
        if low is not None and high is None and (span := self.space.greatest_span(wanted, axis)) is not None:
            # The last tile is cut short, which the original bounds see to.
            high = low + span
        if low is None or high is None or (isinstance(low, int) and isinstance(high, int)):
            return lowers, uppers
        # The original bounds stay only where the new ones could pass them.
        names = {loop.body.block.args[0]: f"j{n}" for n, loop in enumerate(chain)}

        def may_be_negative(constraint: Dim) -> bool:
            text = self.space.text(constraint, names)
            return not text or not self.space.relation(list(names.values()), [], [f"{text} < 0"]).domain().is_disjoint(
                places
            )

        kept_lowers = [lower for lower in lowers if step == 1 and may_be_negative(low - lower)]
        return [low, *kept_lowers], [high + 1, *(upper for upper in uppers if may_be_negative(upper - high - 1))]

    def _check(
        self, band: Sequence[ForOp], chain: Sequence[ForOp], places: Points, bounds: list[Bounds]
    ) -> Slice | None:
        outer, inner = variables("j", len(chain)), variables("i", len(band))
        names = {loop.body.block.args[0]: name for loop, name in zip((*chain, *band), (*outer, *inner))}
        limits = [
            c for n, loop in enumerate(band) for c in self.space.within(inner[n], *bounds[n], step_of(loop), names)
        ]
        if None in limits or not all(is_affine(end) for lowers, uppers in bounds for end in lowers + uppers):
            return None
        runs = self.space.relation(outer, inner, filter(None, limits)).intersect_domain(places)
        whole, ran = self.space.iterations(band), runs.range().coalesce()
        if whole is None or not ran.is_subset(whole):
            return None
        repeats = not runs.is_injective()
        obstacle = self._broken_order(runs, band, chain, repeats)
        if obstacle is None and repeats:
            obstacle = self._why_not_twice(len(band))
        if obstacle is None and not whole.is_subset(ran):
            obstacle = self._why_not_skipped(whole.subtract(ran), ran, len(band))
        self.obstacle = obstacle or self.obstacle
        return None if obstacle else Slice(band, chain, bounds, self.source_is_first, repeats)

    def _broken_order(self, runs: Relation, band: Sequence[ForOp], chain: Sequence[ForOp], repeats: bool) -> str | None:
        size, depth = len(band), len(chain)
        in_order = runs_before(self.space, (depth, depth), range(depth), or_with=True)
        threaded = [axis for axis, loop in enumerate(chain) if krnl.PARALLEL in loop.attributes]
        if (threaded and repeats) or (not threaded and any(krnl.PARALLEL in loop.attributes for loop in band)):
            return "it would undo a parallel loop"
        for axis in threaded:
            in_order = in_order.equate(isl.dim_type.in_, axis, isl.dim_type.out, axis)

        def holds(earlier: Relation, links: Relation | None) -> bool:
            return links is None or bool(earlier.apply_range(links).is_subset(in_order))

        if self.source_is_first:
            # A reader needs only the first run of its writer, but no run may come after an overwrite.
            first_runs = runs.reverse().lexmin().reverse() if repeats else runs
            is_kept = holds(first_runs, dependences(self.common, size, self.theirs, depth, flow))
            is_kept = is_kept and holds(runs, dependences(self.common, size, self.theirs, depth, overwrite))
        else:
            links = dependences(self.theirs, depth, self.common, size, conflict)
            is_kept = not repeats and (links is None or holds(links, runs.reverse()))
        if not is_kept:
            return "it would reverse a dependence between them"
        if all(krnl.PARALLEL in loop.attributes for loop in band):
            return None
        if (within := dependences(self.own, size, self.own, size, conflict)) is not None:
            later = within.intersect(runs_before(self.space, (size, size), range(size)))
            if not holds(runs, later.apply_range(runs.reverse())):
                return "it would reverse a dependence inside the nest that moves"
        return None

    @cached_property
    def _is_pinned(self) -> bool:
        return any(map(must_run, self.source.walk()))

    def _why_not_twice(self, size: int) -> str | None:
        if self._is_pinned:
            return "an op with unknown effects would run twice"
        for read in self.own:
            writes = [write for write in self.own if write.writes and write.buffer is read.buffer]
            if writes and not read.writes and not is_inside(read.buffer, self.source):
                updates = dependences([inherited(self.space, read, self.own, size)], size, writes, size, conflict)
                if updates is not None and not updates.intersect(isl.Map.identity(updates.get_space())).is_empty():
                    return "an update in place would run twice"
        return None

    def _why_not_skipped(self, skipped: Points, ran: Points, size: int) -> str | None:
        if not self.source_is_first or self._is_pinned:
            return "some iterations would not run"
        for write in self.own:
            if write.writes and not is_inside(write.buffer, self.source):
                readers = self._later_reads(write.buffer)
                if readers is None:
                    return "stores that the caller can see would be lost"
                own = dependences([write], size, self.own, size, flow)
                lost = [overlap(write, size, read, 0) for read in readers]
                lost += [] if own is None else [own.intersect_range(ran)]
                if not all(links.domain().is_disjoint(skipped) for links in lost):
                    return "stores that are read later would be lost"
        return None

    def _later_reads(self, buffer: SSAValue) -> list[Reference] | None:
        """Every read after the source, or None if the buffer outlives this block or its uses cannot be followed."""
        block = self.source.parent
        if block is None or not is_allocation(buffer) or buffer.owner.parent is not block:
            return None
        users: dict[Operation, None] = {}
        for user in final_users(buffer):
            top = block.find_ancestor_op_in_block(user)
            if top is None or (user.name not in ("memref.dealloc", "memref.dim") and access_of(user) is None):
                return None
            if access_of(user) and top is not self.source and self.source.is_before_in_block(top):
                users[top] = None
        with self.space.rooted_at(*users):
            return [r for user in users for r in self.space.references(user, [buffer]) if not r.writes]
