"""Errors at run time. A check is proved away, or tested ahead of its loops, or as a last resort made in place."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from enum import Enum, auto
from typing import NoReturn, cast

from xdsl.dialects.builtin import FileLineColLoc, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from loopweave._frontend.python.interface import assert_message
from loopweave._frontend.python.tracing.logic import all_hold, decide, learn
from loopweave._frontend.python.tracing.prover import Role, Wanted, conjuncts
from loopweave._frontend.python.tracing.tracer import MAX_SIZE, Assumptions, Tracer
from loopweave._frontend.python.tracing.values import FALSE, Constraints, DeadPath, Scalar
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._ir.indexing import constant_of, values_in
from loopweave._support.symbolic import Call, Dim, Monomial, from_terms, maximum, symbol, terms

_MAX_HOISTED_OPS = 24
_ASSUMED_TEXT = "these arguments need the general code"
# Beyond this a factor could make a condition overflow, and so pass when it should not.
_MAX_FACTOR = 2**31 - 1
_MAX_COEFFICIENT = 1024


class Sizes(Enum):
    """For which a condition must be able to hold, if it is to be assumed."""

    ORDINARY = auto()
    ROUND = auto()
    """Multiples of small numbers count too. That suits a condition without which the program fails."""
    ANY = auto()


def require(b: Tracer, condition: Scalar, exception: type[BaseException], problem: str) -> None:
    """Raise `exception` unless `condition` holds."""
    if decide(b, condition):
        return
    if not _assume_value(b, condition):
        place = cast(FileLineColLoc, b.location)
        message = assert_message(exception.__name__, place.filename.data, place.line.data, problem)
        b.require(b.machine(condition), message)
    learn(b, condition)


def fail(b: Tracer, exception: type[BaseException], problem: str) -> NoReturn:
    require(b, FALSE, exception, problem)
    raise DeadPath


def ensure(b: Tracer, goals: Sequence[Dim], exception: type[BaseException], problem: str) -> None:
    """Raise `exception` unless all are at least 0."""
    if left := [goal for goal in goals if not assume(b, goal, sizes=Sizes.ROUND)]:
        require(b, all_hold(b, left), exception, problem)


def assume(b: Tracer, *goals: Dim, sizes: Sizes = Sizes.ORDINARY, for_function_only: bool = False) -> bool:
    """Whether all are at least 0, if need be by a test ahead. Nothing is assumed unless all can be."""
    needs = []
    for goal in goals:
        if not b.prover.holds(goal):
            if (need := _condition_for(b, goal, sizes, for_function_only)) is None:
                return False
            needs.append(need)
    for scope, condition in needs:
        guards = tuple(b.guards) if scope.depth == 0 else ()
        scope.conditions.update(((guards, part), None) for part in conjuncts(condition))
        b.prover.learn([condition], everywhere=scope.depth == 0 and not guards)
    b.prover.take_as_proved(goals)
    return True


def assume_equal(b: Tracer, lhs: Dim, rhs: Dim) -> bool:
    # Sizes that change from one iteration to the next would be "equal" only if the arrays were empty.
    sizes = Sizes.ORDINARY if b.prover.depth_of(lhs - rhs) else Sizes.ANY
    return assume(b, lhs - rhs, rhs - lhs, sizes=sizes, for_function_only=True)


def ensure_equal(b: Tracer, lhs: Dim, rhs: Dim, problem: str) -> Dim:
    """The plainer of the two."""
    if not assume_equal(b, lhs, rhs):
        require(b, all_hold(b, [lhs - rhs, rhs - lhs]), ValueError, problem)
    return rhs if isinstance(rhs, int) else lhs


def _condition_for(b: Tracer, goal: Dim, sizes: Sizes, for_function_only: bool) -> tuple[Assumptions, Dim] | None:
    for scope in b.assumptions:
        if scope.depth and for_function_only:
            break
        accepts = functools.partial(_is_ordinary, b, scope, sizes)
        outcome = b.prover.condition_for(goal, Wanted(scope.depth, accepts))
        if outcome is not None:
            condition = 0 if outcome is True else outcome
            if not b.prover.holds(-condition - 1):
                return scope, condition
    return None


def _is_ordinary(b: Tracer, scope: Assumptions, sizes: Sizes, condition: Dim) -> bool:
    unknowns = b.prover.leaves_of(condition)
    if scope.needs_data and not any(leaf.role is Role.DATA for leaf in unknowns):
        return False
    return sizes is Sizes.ANY or b.prover.holds_for_some_sizes(condition, round_ones_too=sizes is Sizes.ROUND)


def _assume_value(b: Tracer, condition: Scalar) -> bool:
    """In a loop, a check that depends only on arguments, such as that of a divisor, is made once at the top."""
    if not b.loop_depth or condition.is_constant or not b.assumptions or b.assumptions[0].depth:
        return False
    if isinstance(condition.data, Constraints) and b.prover.depth_of(*condition.data.dims):
        return False
    if _computation_of(b, value := b.machine(condition)) is None:
        return False
    b.assumptions[0].values[value] = None
    return True


def _computation_of(b: Tracer, value: SSAValue) -> list[Operation] | None:
    """The ops that compute `value` from the arguments, in order, if they can run anywhere."""
    found: dict[Operation, None] = {}

    def visit(part: SSAValue, depth: int) -> bool:
        op = part.owner
        if isinstance(op, Block):
            return op is b.function.body.blocks[0]
        if op in found or op.name == "memref.dim":
            return True
        is_pure = op.name.startswith(("arith.", "math.", "affine.apply")) and not may_trap(op)
        if not is_pure or depth > _MAX_HOISTED_OPS or not all(visit(operand, depth + 1) for operand in op.operands):
            return False
        found[op] = None
        return True

    return list(found) if visit(value, 0) else None


def may_trap(op: Operation) -> bool:
    return op.name.endswith(("divsi", "divui", "remsi", "remui")) and (constant_of(op.operands[1]) or 0) <= 0


def _grows_fast(monomial: Monomial, coefficient: int) -> bool:
    return len(monomial) > 1 or abs(coefficient) > _MAX_COEFFICIENT or any(isinstance(a, Call) for a in monomial)


def conditions_of(b: Tracer, assumptions: Assumptions) -> list[Dim]:
    """Expressions that are all at least 0 if the assumptions hold."""
    found = [
        functools.reduce(maximum, [condition, *(-guard - 1 for guard in guards)])
        for guards, condition in assumptions.conditions
        if condition != 0
    ]
    limits: list[Dim] = []
    factors = values_in(*(from_terms({m: 1}) for dim in found for m, c in terms(dim).items() if _grows_fast(m, c)))
    for value in values_in(*found):
        low, high = (leaf := b.prover.leaves[value]).interval
        if leaf.role in (Role.ARGUMENT, Role.DATA):
            most = _MAX_FACTOR if value in factors else MAX_SIZE
            limits += [most + symbol(value)] if low < -most - 1 else []
            limits += [most - symbol(value)] if high > most else []
    return list(dict.fromkeys([*limits, *found]))


def state_assumptions(b: Tracer, assumptions: Assumptions) -> None:
    """At the top of the function."""
    tests = [b.holds([condition]) for condition in conditions_of(b, assumptions)]
    copies: dict[SSAValue, SSAValue] = {}
    for value in assumptions.values:
        for op in _computation_of(b, value) or ():
            if op.results[0] not in copies:
                b.insert(op.clone(copies))
        tests.append(copies.get(value, value))
    for test in tests:
        b.create("cf.assert", [test], [], {"msg": StringAttr(_ASSUMED_TEXT)}).attributes[ASSUMED] = UnitAttr()
