"""The slices that MLIR's fusion utilities report, loose as they are. No transformation rests on these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import islpy as isl
from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation

from loopweave._analysis.affine.dependence import conflict, overlap, runs_before
from loopweave._analysis.affine.polyhedra import Points, Reference, Relation, Space, indices_of, variables
from loopweave._analysis.affine.slices import BARRIER
from loopweave._analysis.effects import Effects, free_values, must_run
from loopweave._ir.accesses import access_of
from loopweave._ir.indexing import is_symbol, span_of, values_in
from loopweave._support.symbolic import Dim, as_atom

Range = tuple[Dim, Dim]
Ranges = dict[ForOp, Range]


@dataclass(frozen=True)
class ReportedSlice:
    chain: Sequence[ForOp]
    ranges: Sequence[Range]
    """From and to for each of the source's loops, in terms of the chain's indices."""
    is_valid: bool


def _affine_effects(root: Operation) -> Effects:
    effects = Effects()
    for op in root.walk():
        if op.name.startswith("affine.") and access_of(op):
            effects.add(op)
    return effects


def is_blocked(first: Operation, second: Operation) -> bool:
    """Whether the first op that depends on `first` stands no later than the last that `second` depends on."""
    early, late, needed = _affine_effects(first), _affine_effects(second), set(free_values(second))
    is_held = False
    op = first.next_op
    while op is not None and op is not second:
        effects = _affine_effects(op)
        is_held = is_held or bool(effects.conflicts(early))
        defines = not (op.name.startswith("affine.") and access_of(op)) and not needed.isdisjoint(op.results)
        if is_held and (defines or effects.conflicts(late)):
            return True
        op = op.next_op
    return False


def _loops(reference: Reference) -> list[ForOp]:
    return [loop for loop in reference.loops if isinstance(loop, ForOp)]


def _whole(loop: ForOp) -> Range:
    lowers, uppers, _ = span_of(loop)
    return lowers[0], uppers[0]


class Reporter:
    """For two loops of one block. The space's roots hold both, and the `shared` loops around them."""

    def __init__(self, space: Space, source: ForOp, destination: ForOp, shared: int) -> None:
        self.space, self.shared = space, shared
        everything = [reference for root in space.roots for reference in space.references(root)]
        affine = [r for r in everything if r.op.name.startswith("affine.") and len(_loops(r)) == len(r.loops)]
        self.own, self.theirs = ([r for r in affine if loop in r.loops] for loop in (source, destination))
        self.source_is_first = source.is_before_in_block(destination)
        self.is_understood = not any(op.name == "affine.if" for loop in (source, destination) for op in loop.walk())

    def slice_at(self, depth: int) -> ReportedSlice | None:
        pairs = [(own, theirs) for own in self.own for theirs in self.theirs if own.memref is theirs.memref]
        if not self.is_understood or any(len(theirs.loops) < depth for _, theirs in pairs):
            return None
        if not self.source_is_first:
            pairs.sort(key=lambda pair: self.theirs.index(pair[1]))
        found: Ranges = {}
        chain: list[ForOp] = []
        for own, theirs in pairs:
            wanted = overlap(theirs, depth, own, len(own.loops))
            for axis in range(self.shared):
                wanted = wanted.equate(isl.dim_type.in_, axis, isl.dim_type.out, axis)
            if wanted.is_empty():
                continue
            if chain and chain != _loops(theirs)[:depth]:
                return None
            chain = _loops(theirs)[:depth]
            ranges = dict(zip(_loops(own), self._ranges(wanted, own, theirs, chain)))
            found = self._union(found, ranges, chain) if found else ranges
        is_valid = self._is_valid(found, chain) if found else None
        return None if is_valid is None else ReportedSlice(chain, list(found.values()), is_valid)

    def _ranges(self, wanted: Relation, own: Reference, theirs: Reference, chain: list[ForOp]) -> list[Range]:
        ranges: list[Range] = []
        for axis, loop in enumerate(_loops(own)):
            if BARRIER in loop.attributes or (not conflict(own, theirs) and self._is_sequential(axis, loop)):
                return ranges + [_whole(inner) for inner in _loops(own)[axis:]]
            if axis < self.shared:
                ranges.append(_whole(loop))
                continue
            ends = [self.space.extreme(wanted, axis, indices_of(chain), highest=side) for side in (False, True)]
            if None in ends or ends[0] != ends[1]:
                # MLIR finds several bounds on each side of a range, and then falls back on constants.
                ends = [_constant_extreme(wanted.range(), axis, side) for side in (False, True)]
            ranges.append(_whole(loop) if ends[0] is None or ends[1] is None else (ends[0], ends[1] + 1))
        return ranges

    def _is_sequential(self, axis: int, loop: ForOp) -> bool:
        inside = [reference for reference in self.own if loop in reference.loops]
        carried = runs_before(self.space, (axis + 1, axis + 1), [axis])
        for outer in range(axis):
            carried = carried.equate(isl.dim_type.in_, outer, isl.dim_type.out, outer)
        pairs = ((a, b) for a in inside for b in inside if a.memref is b.memref and conflict(a, b))
        is_opaque = bool(loop.results) or any(map(must_run, loop.walk()))
        return is_opaque or any(not overlap(a, axis + 1, b, axis + 1).is_disjoint(carried) for a, b in pairs)

    def _union(self, first: Ranges, second: Ranges, chain: list[ForOp]) -> Ranges:
        merged: Ranges = {}
        for loop in {**first, **second}:
            a, b = (side.get(loop) or _whole(loop) for side in (first, second))
            merged[loop] = (self._outer(a[0], b[0], chain, False), self._outer(a[1], b[1], chain, True))
        return merged

    def _outer(self, a: Dim, b: Dim, chain: list[ForOp], highest: bool) -> Dim:
        """The wider of two bounds. Those that differ by more than a constant give way to a constant."""
        if isinstance(gap := a - b, int):
            return a if (gap > 0) == highest else b
        ends = [_constant_extreme(self._values([(end, end + 1)], [], chain), 0, highest) for end in (a, b)]
        known = [end for end in ends if end is not None]
        return (max if highest else min)(known) if len(known) == 2 else a

    def _values(self, ranges: Sequence[Range], loops: Sequence[ForOp], chain: list[ForOp]) -> Points:
        """All the points that `ranges` cover while the chain runs."""
        outer, inner = variables("j", len(chain)), variables("i", len(ranges))
        names = {loop.body.block.args[0]: name for loop, name in zip((*loops, *chain), (*inner[: len(loops)], *outer))}
        limits = [
            c for name, (low, high) in zip(inner, ranges) for c in self.space.within(name, [low], [high], 1, names)
        ]
        places = self.space.iterations(chain)
        relation = self.space.relation(outer, inner, filter(None, limits))
        return (relation if places is None else relation.intersect_domain(places)).range()

    def _is_valid(self, found: Ranges, chain: list[ForOp]) -> bool | None:
        """MLIR's test: the slice must stay within the source's iterations. It gives up on symbols and steps."""
        loops, ranges = list(found), list(found.values())
        spans = [span_of(loop) for loop in loops]
        if any(is_symbol(value) for lowers, uppers, _ in spans for value in values_in(*lowers, *uppers)):
            return None
        twins = {as_atom(index): span_of(other) for index, other in zip(indices_of(chain), chain)}
        if all(high == low + 1 and twins.get(as_atom(low)) == span for span, (low, high) in zip(spans, ranges)):
            return True
        whole = self.space.iterations(loops)
        if whole is None or any(step != 1 for *_, step in spans):
            return None
        return bool(self._values(ranges, loops, chain).is_subset(whole))


def _constant_extreme(points: Points, axis: int, highest: bool) -> int | None:
    points = points.project_out(isl.dim_type.param, 0, points.dim(isl.dim_type.param))
    value = points.dim_max_val(axis) if highest else points.dim_min_val(axis)
    return int(value.to_python()) if value.is_int() else None
