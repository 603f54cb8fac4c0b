"""Turns a triangular solve around, so that each finished element updates the later ones at once.

    for j: { for k < j: update(j, k); finish(j) }   becomes   for k: { finish(k); for j > k: update(j, k) }

The first form walks down a column where the second walks along a row, and its inner loop is a sum where the second's is
independent. Each element still gets its updates in the same order.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import SSAValue

from loopweave._analysis.affine.conflicts import Conflicts, Site
from loopweave._analysis.effects import is_speculatable
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import SliceCopier, erase
from loopweave._ir.indexing import span_of
from loopweave._ir.loops import body_of, carried_by, index_value
from loopweave._support.symbolic import Dim, maximum, symbol


def can_turn(outer: ForOp, leaf: ForOp) -> bool:
    (lowers, _, step), ops = span_of(outer), body_of(outer)
    row, term = (symbol(index_value(loop)) for loop in (outer, leaf))
    if outer.results or step != 1 or len(lowers) > 1 or span_of(leaf) != (lowers, [row], 1) or leaf not in ops:
        return False
    # Before the inner loop there may be only what its carried values start from.
    starts = [op for op in ops[: ops.index(leaf)] if not is_speculatable(op)]
    if not all(access_of(op) and op.results and op.results[0].get_user_of_unique_use() is leaf for op in starts):
        return False

    def time_of(site: Site) -> Dim:
        """The new outer index. Within one of its iterations, the old outer one still rises."""
        return lowers[0] - 1 if site.op in starts else term if leaf.is_ancestor(site.op) else row

    conflicts = Conflicts([outer])
    for first, second in (pair for buffer in conflicts.shared for pair in conflicts.pairs(buffer)):
        system = conflicts.across_iterations(outer, first, second)
        if system and (first.op is outer or system.is_feasible(-1 - system.growth(time_of(first), time_of(second)))):
            return False
    return all(map(types.is_number, leaf.result_types))


def turn(b: Builder, outer: ForOp, leaf: ForOp) -> None:
    """What the inner loop carried waits in arrays."""
    ((lower,), uppers, _), ops = span_of(outer), body_of(outer)
    b.move_before(outer)
    arrays = [b.alloc(kind, [maximum(uppers[0] - lower, 0)]) for kind in leaf.result_types]

    def at_row(row: Dim) -> SliceCopier:
        copier = SliceCopier(b, outer)
        copier.indices[index_value(outer)] = row
        return copier

    def fetch(row: Dim) -> list[SSAValue]:
        return [b.load(array, [row - lower]) for array in arrays]

    def leave(row: Dim, values: Sequence[SSAValue]) -> None:
        for value, array in zip(values, arrays):
            b.store(value, array, [row - lower])

    with b.loop([lower], uppers) as rows:
        leave(rows.indices[0], [*map(at_row(rows.indices[0]).value, leaf.inits)])
    with b.loop([lower], uppers) as terms:
        (term,), finish = terms.indices, ops[ops.index(leaf) + 1 :]
        b.index(term).name_hint = index_value(leaf).name_hint
        (finishing := at_row(term)).bind(leaf.results, fetch(term))
        finishing.fetch_for(finish)
        finishing.copy_ops(finish)
        b.location = outer.location
        with b.loop([term + 1], uppers) as rows:
            (row,) = rows.indices
            b.index(row).name_hint = index_value(outer).name_hint
            (updating := at_row(row)).indices[index_value(leaf)] = term
            updating.bind(carried_by(leaf), carried := fetch(row))
            updating.fetch_for(list(leaf.body.block.ops))
            leave(row, updating.enter(leaf, term, carried))
    erase(outer)
