"""`--unroll-and-jam`: runs a few iterations of a loop together through the innermost loops in its body.

What those share is then loaded once, and their sums make separate chains.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.affine.conflicts import may_run_inside
from loopweave._analysis.affine.lanes import analyse_lanes
from loopweave._analysis.affine.work import likely_trips, slides_over
from loopweave._analysis.effects import ALLOCATIONS, buffer_of, effects_of, is_inside
from loopweave._ir.accesses import Element, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.indexing import span_of, step_of, values_in
from loopweave._ir.loops import body_of, index_value, is_innermost, size_of
from loopweave._ir.nesting import Function, all_of
from loopweave._passes.fusion.forward_stores import forward_in
from loopweave._passes.schedule.nests import THREADED, free_nests
from loopweave._support.symbolic import Dim

_COPIES = 4
_MAX_INNER_OPS = 14
_MAX_OPS = 64
_FEWEST_TRIPS = 32


def unroll_and_jam(function: Function) -> None:
    b = Builder(function)
    for outer in [loop for nest in free_nests(function) for loop in all_of(ForOp, nest)]:
        leaves = [op for op in body_of(outer) if isinstance(op, ForOp)]
        if leaves and _gains(outer, leaves) and may_run_inside(outer, leaves):
            remark(outer, f"runs {_COPIES} iterations at a time through its inner loop, which then loads less")
            _jam(b, outer, leaves)


def _gains(outer: ForOp, leaves: Sequence[ForOp]) -> bool:
    if outer.results or step_of(outer) != 1 or likely_trips(outer) < _FEWEST_TRIPS or size_of(outer) > _MAX_OPS:
        return False
    if outer.attributes not in ({}, THREADED) or any(op.name in ALLOCATIONS for op in outer.walk()):
        return False
    for leaf in leaves:
        if not is_innermost(leaf) or leaf.attributes or size_of(leaf) > _MAX_INNER_OPS or slides_over(leaf):
            return False
        if any(is_inside(value, outer) for side in span_of(leaf)[:2] for value in values_in(*side)):
            return False
    lowers, uppers, _ = span_of(outer)
    if len(lowers) > 1 and len(uppers) > 1:
        return False
    return all(_has_reuse(outer, leaf) for leaf in leaves) and all(map(_is_vectorisable, leaves))


def _has_reuse(outer: ForOp, leaf: ForOp) -> bool:
    indices = ({*values_in(*access.subscripts)} for access in filter(None, map(access_of, leaf.walk())))
    return any(index_value(leaf) in used and index_value(outer) not in used for used in indices)


def _is_vectorisable(leaf: ForOp) -> bool:
    lanes = analyse_lanes(leaf, is_written=True)
    return lanes is not None and not lanes.scattered


def _jam(b: Builder, outer: ForOp, leaves: Sequence[ForOp]) -> None:
    """The last group is a loop of single iterations, inside the same loop over groups, so that threads share it too."""
    lowers, uppers, _ = span_of(outer)
    b.move_before(outer)
    with b.loop(lowers, uppers, _COPIES, attributes=outer.attributes) as groups:
        (first,) = groups.indices

        def singly() -> None:
            with b.loop([first], uppers) as rest:
                Copier(b).enter(outer, rest.indices[0])

        b.choose([upper - first - _COPIES for upper in uppers], [lambda: _together(b, outer, leaves, first), singly])
    erase(outer)


def _together(b: Builder, outer: ForOp, leaves: Sequence[ForOp], first: Dim) -> None:
    copiers = [Copier(b) for _ in range(_COPIES)]
    for number, copier in enumerate(copiers):
        copier.indices[index_value(outer)] = first + number
    waiting: list[Operation] = []
    for op in (*body_of(outer), None):
        if op is not None and op not in leaves:
            waiting.append(op)
            continue
        for copier in copiers:
            copier.copy_ops(waiting)
        waiting = []
        if isinstance(op, ForOp):
            _through(b, op, copiers)


def _through(b: Builder, leaf: ForOp, copiers: Sequence[Copier]) -> None:
    count = len(leaf.results)
    initial = [copier.value(value) for copier in copiers for value in leaf.inits]
    b.location = leaf.location
    with b.loop(*span_of(leaf), initial) as body:
        yields: list[SSAValue] = []
        for number, copier in enumerate(copiers):
            yields += copier.enter(leaf, body.indices[0], body.carried[number * count : (number + 1) * count])
        body.yields = yields
    for number, copier in enumerate(copiers):
        copier.bind(leaf.results, body.results[number * count : (number + 1) * count])
    forward_in(body.op.regions[0].block)
    _drop_overwritten_stores(body.op.regions[0].block)


def _drop_overwritten_stores(block: Block) -> None:
    unread: dict[Element, Operation] = {}
    for op in list(block.ops):
        if (access := access_of(op)) is not None and access.writes:
            if (earlier := unread.get(access.element)) is not None:
                erase(earlier)
            unread[access.element] = op
        else:
            effects = effects_of(op)
            unread = {element: store for element, store in unread.items() if not effects.touches(buffer_of(element[0]))}
