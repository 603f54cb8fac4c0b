"""Turns a triangular solve around, so that each finished element updates the later ones at once.

    for j: { for k < j: update(j, k); finish(j) }   becomes   for k: { finish(k); for j > k: update(j, k) }

The first form walks down a column where the second walks along a row, and its inner loop is a sum where the second's is
independent. Each element still gets its updates in the same order.
"""

from __future__ import annotations

from xdsl.dialects.affine import ForOp

from loopweave._analysis.affine.conflicts import Conflicts, Site
from loopweave._analysis.effects import is_speculatable
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import SliceCopier, erase
from loopweave._ir.indexing import span_of
from loopweave._ir.loops import body_of, index_value
from loopweave._support.symbolic import Dim, symbol


def can_turn(outer: ForOp, leaf: ForOp) -> bool:
    (lowers, _, step), ops = span_of(outer), body_of(outer)
    row, term = (symbol(index_value(loop)) for loop in (outer, leaf))
    if outer.results or leaf.results or step != 1 or len(lowers) > 1 or span_of(leaf) != (lowers, [row], 1):
        return False
    if leaf not in ops or not all(map(is_speculatable, ops[: ops.index(leaf)])):
        return False

    def time_of(site: Site) -> Dim:
        """The new outer index. Within one of its iterations, the old outer one still rises."""
        return term if leaf.is_ancestor(site.op) else row

    conflicts = Conflicts([outer])
    for first, second in (pair for buffer in conflicts.shared for pair in conflicts.pairs(buffer)):
        system = conflicts.across_iterations(outer, first, second)
        if system and (first.op is outer or system.is_feasible(-1 - system.growth(time_of(first), time_of(second)))):
            return False
    return True


def turn(b: Builder, outer: ForOp, leaf: ForOp) -> None:
    (lowers, uppers, _), ops = span_of(outer), body_of(outer)
    b.move_before(outer)
    with b.loop(lowers, uppers) as terms:
        (term,), finishing = terms.indices, SliceCopier(b, outer)
        b.index(term).name_hint = index_value(leaf).name_hint
        finishing.indices[index_value(outer)] = term
        finishing.fetch_for(finish := ops[ops.index(leaf) + 1 :])
        finishing.copy_ops(finish)
        b.location = outer.location
        with b.loop([term + 1], uppers) as rows:
            b.index(rows.indices[0]).name_hint = index_value(outer).name_hint
            updating = SliceCopier(b, outer)
            updating.indices.update({index_value(outer): rows.indices[0], index_value(leaf): term})
            updating.fetch_for(body_of(leaf))
            updating.copy_ops(body_of(leaf))
    erase(outer)
