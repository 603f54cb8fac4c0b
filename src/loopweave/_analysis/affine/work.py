"""Estimates of how much a loop does, for choices that affect speed alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeGuard

from xdsl.dialects import affine
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import is_inside
from loopweave._ir.accesses import access_of
from loopweave._ir.indexing import span_of, trip_count, typical_trips, values_in
from loopweave._ir.loops import Loop, counts_in_indices, index_value, is_innermost, range_of_loop
from loopweave._ir.nesting import blocks_in
from loopweave._support.symbolic import TYPICAL_SIZE, Dim, ceil_div, linear_coefficient, substitute, symbol, terms

_GUESSED_TRIPS = 2
_WINDOW_TRIPS = 5
_UNBOUNDED = ("func.call", "scf.for", "scf.while")


def work_per_iteration(loop: Loop, outermost: Loop, unknown: int, *, is_written: bool = True) -> Dim:
    """About how many instructions, in values from outside `outermost`. A call or a loop on data counts as `unknown`.

    In loops that people wrote, a range that depends on an index is taken at that loop's middle, as a triangle wants.
    In the compiler's own, such a range is a tile's edge, and short.
    """
    counter = _Counter(outermost, unknown, is_written)
    counter.enter(outermost)
    return counter.work(loop.body.block)


class _Counter:
    def __init__(self, outermost: Loop, unknown: int, is_written: bool) -> None:
        self._outermost, self._unknown, self._is_written = outermost, unknown, is_written
        self._middles: dict[SSAValue, Dim] = {}

    def work(self, block: Block) -> Dim:
        work: Dim = 0
        for op in block.ops:
            if isinstance(op, affine.ForOp) or self._is_counted(op):
                work += self.enter(op) * self.work(op.body.block)
            else:
                work += self._unknown if op.name in _UNBOUNDED else 1
                work += sum(map(self.work, blocks_in(op)))
        return work

    def _is_counted(self, op: Operation) -> TypeGuard[Loop]:
        if not self._is_written or not isinstance(op, Loop) or not counts_in_indices(op):
            return False
        (lower,), (upper,), step = range_of_loop(op)
        return isinstance(step, int) and step > 0 and self._outside(upper - lower, self._middles) is not None

    def enter(self, loop: Loop) -> Dim:
        """Its trips."""
        lowers, uppers, step = range_of_loop(loop)
        ranges = [(lower, upper - lower) for upper in uppers for lower in lowers]
        for known in ({}, self._middles):
            for lower, span in ranges:
                if (length := self._outside(span, known)) is not None:
                    if self._is_written and (start := self._outside(lower, self._middles)) is not None:
                        self._middles[index_value(loop)] = start + length // 2
                    return ceil_div(length, step)
        return _GUESSED_TRIPS

    def _outside(self, index: Dim, known: Mapping[SSAValue, Dim]) -> Dim | None:
        if any(value not in known and is_inside(value, self._outermost) for value in values_in(index)):
            return None
        return substitute(index, lambda leaf: known.get(leaf, symbol(leaf)))


def slides_over(loop: affine.ForOp) -> bool:
    """Whether it is the window of a filter: its index is added to that of a loop around it, and not bounded by that."""
    index, bounding = index_value(loop), set(values_in(*span_of(loop)[0], *span_of(loop)[1]))
    for access in filter(None, map(access_of, loop.walk())):
        for subscript in access.subscripts:
            if linear_coefficient(subscript, index):
                others = (monomial[0] for monomial in terms(subscript) if len(monomial) == 1)
                if any(_is_outer_index(value, loop) and value not in bounding for value in others):
                    return True
    return False


def _is_outer_index(value: object, loop: affine.ForOp) -> bool:
    owner = value.owner.parent_op() if isinstance(value, SSAValue) and isinstance(value.owner, Block) else None
    return isinstance(owner, affine.ForOp) and owner is not loop and owner.is_ancestor(loop)


def likely_trips(loop: Loop) -> int:
    """As people write loops. Of two loops whose indices are added, the inner one is the short one."""
    if not isinstance(loop, affine.ForOp):
        return TYPICAL_SIZE
    if trip_count(*span_of(loop)) is None and (loop.results or not is_innermost(loop)) and slides_over(loop):
        return min(_WINDOW_TRIPS, typical_trips(*span_of(loop)))
    return typical_trips(*span_of(loop))
