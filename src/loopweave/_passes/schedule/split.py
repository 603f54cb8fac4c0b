"""`--split-loops`: cuts a loop's range where its body changes, so that the long pieces are simple.

At the edges of an image that removes clamps and guards. At the one iteration that writes what all others read, as in
Floyd and Warshall's method, it leaves pieces whose iterations are independent.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from xdsl.dialects.affine import ApplyOp, ForOp
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts
from loopweave._analysis.affine.feasibility import known_at
from loopweave._analysis.affine.work import likely_trips, slides_over
from loopweave._analysis.effects import is_inside, is_pure
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.indexing import expression_of, is_affine, span_of, step_of, values_in
from loopweave._ir.loops import body_of, constraints_of_if, constraints_of_loop, index_value, size_of
from loopweave._ir.nesting import Function, all_of, ancestors
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.scalars.simplify import QUOTIENTS, REMAINDERS, Simplifier, comparison_constraints, needed_bounds
from loopweave._passes.schedule.nests import SHORT, are_symbols, bounds_on, free_nests
from loopweave._support.symbolic import Call, Dim, evaluate, linear_coefficient, minimum, substitute, symbol, terms

# A loop is copied up to three times.
_MAX_OPS = 600
_MAX_OPS_AT_A_DEPENDENCE = 120
_FEWEST_TRIPS = 16
_TYPICAL_SIZE, _TYPICAL_OFFSET = 1000, 2
_NEAR = 50


def split_loops(function: Function) -> None:
    b, nests = Builder(function), free_nests(function)
    # From the inside out, so that an outer loop is judged by the pieces of its inner ones.
    for loop in [loop for nest in nests for loop in reversed(all_of(ForOp, nest))]:
        if loop.attributes or step_of(loop) != 1 or likely_trips(loop) < _FEWEST_TRIPS or size_of(loop) > _MAX_OPS:
            continue
        if not _split_at_edges(b, loop):
            _split_at_dependence(b, loop)
    if nests:
        remove_dead_code(function)


def _cut(b: Builder, loop: ForOp, cuts: Sequence[Sequence[Dim]], short: Sequence[bool]) -> None:
    """Each piece ends at the least of one list of `cuts`, which then has one member, or starts at their greatest."""
    lowers, uppers, _ = span_of(loop)
    b.move_before(loop)
    carried = list(loop.inits)
    for number, is_short in enumerate(short):
        starts = [*(cut for earlier in cuts[:number] for cut in earlier), *lowers]
        starts, ends = needed_bounds(
            b.insertion_block, starts, [*(cuts[number] if number < len(cuts) else ()), *uppers]
        )
        if any(known_at(loop).proves(start - end) for start in starts for end in ends):
            continue
        b.location = loop.location
        with b.loop(starts, ends, 1, carried, SHORT if is_short else {}) as body:
            body.yields = Simplifier(b).enter(loop, body.indices[0], body.carried)
        carried = list(body.results)
    erase(loop, carried)


def _split_at_edges(b: Builder, loop: ForOp) -> bool:
    """Only a loop that may be vectorised gains: the innermost, or one around a window or a pixel's channels."""
    if not any(any(_tests_in(op, loop)) for op in loop.body.walk()):
        return False
    if not all(slides_over(inner) or _is_over_channels(inner) for inner in all_of(ForOp, loop)[1:]):
        return False
    index = index_value(loop)
    if _tighten(b, loop):
        return True
    tests = [[_steady_form(c, loop) for c in test] for op in loop.body.walk() for test in _tests_in(op, loop)]
    tests = [test for test in tests if all(map(is_affine, test)) and index in values_in(*test)]
    for first, _ in (test for test in tests if len(test) == 2 and test[0] == -test[1]):
        point = _usable(loop, first)
        if point is not None and not _is_near_an_end(loop, cut := bounds_on(index, [point, -point])[0][0]):
            remark(loop, "split around the one iteration that differs")
            _cut(b, loop, [[cut], [cut + 1]], [False, True, False])
            return True
    steady = [usable for test in tests for c in _in_the_middle(loop, test) if (usable := _usable(loop, c)) is not None]
    steady = [constraint for constraint in dict.fromkeys(steady) if not known_at(loop.body.block).proves(constraint)]
    if not steady:
        return False
    b.move_before(loop)
    sides = needed_bounds(b.insertion_block, *bounds_on(index, steady))
    cuts = [side if len(side) == 1 else _as_one(b, side, number) for number, side in enumerate(sides) if side]
    short = [_is_near_an_end(loop, side[0]) for side in sides if side]
    short.insert(bool(sides[0]), False)
    remark(loop, "split, so that its middle needs no test for the edges")
    _cut(b, loop, cuts, short)
    return True


def _is_over_channels(loop: ForOp) -> bool:
    index = symbol(index_value(loop))
    accesses = [access for access in map(access_of, loop.walk()) if access and index in access.subscripts]
    return bool(accesses) and all(len(access.subscripts) > 2 and access.subscripts[-1] == index for access in accesses)


def _as_one(b: Builder, bounds: list[Dim], side: int) -> list[Dim]:
    """The greatest of some starts, or the least of some ends. Unless that is a symbol, the first must do."""
    if not are_symbols(*bounds):
        return bounds[:1]
    sign = 1 if side else -1
    return [sign * b.named(functools.reduce(minimum, (sign * bound for bound in bounds)))]


def _tighten(b: Builder, loop: ForOp) -> bool:
    """A guard around the whole body becomes a part of the bounds."""
    effects = [op for op in body_of(loop) if not is_pure(op)]
    if loop.results or len(effects) != 1 or not isinstance(guard := effects[0], IfOp) or guard.else_region.blocks:
        return False
    usable = [constraint for constraint in constraints_of_if(guard) if _usable(loop, constraint) == constraint]
    if not usable:
        return False
    b.move_before(loop)
    bounds = needed_bounds(b.insertion_block, *bounds_on(index_value(loop), [*constraints_of_loop(loop), *usable]))
    with b.loop(*bounds) as body:
        Simplifier(b).enter(loop, body.indices[0])
    erase(loop)
    return True


def _tests_in(op: Operation, loop: ForOp) -> Iterator[list[Dim]]:
    """Lists of expressions. What the op does depends on whether all of a list are at least 0."""
    access = access_of(op)
    computed = access.subscripts if access else [expression_of(op.result)] if isinstance(op, ApplyOp) else []
    for atom in (atom for index in computed for monomial in terms(index) for atom in monomial):
        if isinstance(atom, Call) and not isinstance(atom.rhs, int):
            yield from _wraps_at_the_edges(atom.lhs, atom.rhs, loop)
    if isinstance(op, IfOp):
        yield constraints_of_if(op)
    elif op.operand_types == (types.INDEX, types.INDEX):
        first, second = map(expression_of, op.operands)
        if isinstance(op, CmpiOp):
            yield comparison_constraints(op, first, second)
        elif op.name in ("arith.minsi", "arith.maxsi"):
            yield [max(first - second, second - first, key=lambda gap: _typical(gap, loop))]
        elif op.name in (*REMAINDERS, *QUOTIENTS) and not isinstance(second, int):
            yield from _wraps_at_the_edges(first, second, loop)


def _wraps_at_the_edges(dividend: Dim, divisor: Dim, loop: ForOp) -> Iterator[list[Dim]]:
    """A remainder that mostly leaves its dividend as it is."""
    if 0 <= _typical(dividend, loop) < _typical(divisor, loop):
        yield [dividend, divisor - 1 - dividend]


def _steady_form(index: Dim, loop: ForOp) -> Dim:
    """With each clamp in the loop replaced by the operand that it gives for typical indices."""

    def of_leaf(value: SSAValue) -> Dim:
        op = value.owner
        if not isinstance(op, Operation) or op.name not in ("arith.minsi", "arith.maxsi") or not is_inside(value, loop):
            return symbol(value)
        low, high = sorted((_steady_form(expression_of(v), loop) for v in op.operands), key=lambda e: _typical(e, loop))
        return low if op.name == "arith.minsi" else high

    return substitute(index, of_leaf)


def _in_the_middle(loop: ForOp, test: list[Dim]) -> list[Dim]:
    """Constraints that decide the test as it comes out for typical indices."""
    failing = [-1 - constraint for constraint in test if _typical(constraint, loop) < 0]
    return [c for c in failing if index_value(loop) in values_in(c)][:1] if failing else test


def _usable(loop: ForOp, constraint: Dim) -> Dim | None:
    """A constraint on the loop's index alone that implies it, whatever the indices of the loops inside."""
    for inner in reversed(all_of(ForOp, loop)[1:]):
        if (slope := linear_coefficient(constraint, index_value(inner))) is None:
            return None
        lowers, uppers, _ = span_of(inner)
        constraint += slope * ((lowers[0] if slope > 0 else uppers[0] - 1) - symbol(index_value(inner)))
    others = (value for value in values_in(constraint) if value is not index_value(loop))
    if linear_coefficient(constraint, index_value(loop)) not in (1, -1) or any(is_inside(v, loop) for v in others):
        return None
    return constraint


def _is_near_an_end(loop: ForOp, cut: Dim) -> bool:
    lowers, uppers, _ = span_of(loop)
    return any(abs(_typical(cut - end, loop)) < _NEAR for end in (*lowers, *uppers))


def _typical(index: Dim, loop: ForOp) -> int:
    """With each loop half done, large sizes, and small values for what else is unknown."""

    def of_leaf(value: SSAValue) -> int:
        owner = value.owner
        if isinstance(owner, Block) and isinstance(parent := owner.parent_op(), ForOp):
            lowers, uppers, _ = span_of(parent)
            if parent is not loop and loop.is_ancestor(parent):
                return evaluate(lowers[0], of_leaf) + 1
            return evaluate(lowers[0] + uppers[0], of_leaf) // 2
        if isinstance(owner, Operation) and owner.name in ("arith.minsi", "arith.maxsi"):
            pick = min if owner.name == "arith.minsi" else max
            return pick(evaluate(expression_of(operand), of_leaf) for operand in owner.operands)
        is_size = isinstance(owner, Operation) and owner.name == "memref.dim"
        return _TYPICAL_SIZE if is_size or _ends_a_loop_around(value, loop) else _TYPICAL_OFFSET

    return evaluate(index, of_leaf)


def _ends_a_loop_around(value: SSAValue, loop: ForOp) -> bool:
    return any(isinstance(op, ForOp) and value in values_in(span_of(op)[1][0]) for op in (loop, *ancestors(loop)))


def _split_at_dependence(b: Builder, loop: ForOp) -> None:
    if loop.results or size_of(loop) > _MAX_OPS_AT_A_DEPENDENCE:
        return
    conflicts, index = Conflicts([loop]), symbol(index_value(loop))
    point: Dim | None = None
    for first, second in (pair for buffer in conflicts.shared for pair in conflicts.pairs(buffer)):
        if (system := conflicts.across_iterations(loop, first, second)) is None or not system.is_feasible():
            continue
        if point is None and first.access and second.access:
            gaps = (a - c for a, c in zip(first.access.subscripts, second.access.subscripts))
            candidates = (index + sign * gap for gap in gaps for sign in (1, -1))
            point = next((place for place in candidates if conflicts.is_fixed(place) and is_affine(place)), None)
        if point is None:
            return
        early, late, cut = system.linear(index, 0), system.linear(index, 1), system.linear(point)
        if system.is_feasible(cut - 1 - late) or system.is_feasible(early - 1 - cut):
            return
    if point is not None:
        remark(loop, "split around the one iteration that the others depend on")
        _cut(b, loop, [[point], [point + 1]], [False, True, False])
