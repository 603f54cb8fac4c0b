"""Conditions: combining them, deciding them, and selecting scalars by them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.tracing.prover import Role, conjuncts
from loopweave._frontend.python.tracing.tracer import I1, Tracer
from loopweave._frontend.python.tracing.values import BOOL, FALSE, TRUE, Choice, Constraints, Scalar, Value, identity
from loopweave._ir.indexing import constant_of
from loopweave._support.symbolic import Dim, maximum, minimum, symbol


def all_hold(b: Tracer, dims: Sequence[Dim]) -> Scalar:
    """Whether all are at least 0."""
    parts = dict.fromkeys(part for dim in dims for part in conjuncts(dim))
    kept = tuple(dim for dim in parts if not b.prover.holds(dim))
    if not kept:
        return TRUE
    if any(b.prover.holds(-dim - 1) for dim in kept):
        return FALSE
    return Scalar(BOOL, Constraints(kept), when_true=kept, when_false=(-kept[0] - 1,) if len(kept) == 1 else ())


def key_of(condition: Scalar) -> tuple[Hashable, bool]:
    """What a condition shares with its opposite, and which of the two it is."""
    if isinstance(condition.data, Constraints):
        return condition.data.dims, not condition.data.is_negated
    return _without_negation(condition.data)


def _without_negation(value: SSAValue) -> tuple[SSAValue, bool]:
    owner = value.owner
    if isinstance(owner, Operation) and owner.name == "arith.xori" and constant_of(owner.operands[1]):
        inner, is_true = _without_negation(owner.operands[0])
        return inner, not is_true
    return value, True


def implied(key: Any, is_true: bool) -> Iterator[tuple[Any, bool]]:
    """The truth itself, and those of its operands that follow from it."""
    yield key, is_true
    owner = getattr(key, "owner", None)
    if isinstance(owner, Operation) and owner.name == ("arith.andi" if is_true else "arith.ori"):
        for operand in owner.operands:
            inner, is_same = _without_negation(operand)
            yield from implied(inner, is_true == is_same)


def learn(b: Tracer, condition: Scalar) -> None:
    """It holds from here to the end of the block."""
    if condition.is_constant:
        return
    b.prover.learn(condition.when_true)
    for key, is_true in implied(*key_of(condition)):
        b.cache["known", key] = is_true
        if isinstance(owner := getattr(key, "owner", None), Operation) and owner.name == "arith.cmpf":
            for operand in owner.operands:
                b.cache["compared", operand] = (*b.cache.get(("compared", operand), ()), (owner, is_true))


def decide(b: Tracer, condition: Scalar) -> bool | None:
    if condition.is_constant:
        return bool(condition.data)
    key, is_true = key_of(condition)
    known = b.cache.get(("known", key))
    return None if known is None else known == is_true


def negate(b: Tracer, condition: Scalar) -> Scalar:
    data = condition.data
    if condition.is_constant:
        return Scalar(condition.kind, not data)
    if isinstance(data, Constraints):
        data = Constraints(data.dims, not data.is_negated)
    else:
        inner, is_true = _without_negation(data)
        data = b.once("arith.xori", inner, b.constant(1, I1)) if is_true else inner
    return Scalar(condition.kind, data, when_true=condition.when_false, when_false=condition.when_true)


def _conjunction(condition: Scalar) -> tuple[Dim, ...] | None:
    data = condition.data
    if not isinstance(data, Constraints) or (data.is_negated and len(data.dims) > 1):
        return None
    return (-data.dims[0] - 1,) if data.is_negated else data.dims


def both(b: Tracer, lhs: Scalar, rhs: Scalar) -> Scalar:
    for first, second in ((lhs, rhs), (rhs, lhs)):
        if first.is_constant:
            return second if first.data else first
    (left, left_is_true), (right, right_is_true) = key_of(lhs), key_of(rhs)
    if left == right:
        return lhs if left_is_true == right_is_true else FALSE
    facts = (*lhs.when_true, *rhs.when_true)
    if (these := _conjunction(lhs)) and (those := _conjunction(rhs)):
        return Scalar(lhs.kind, Constraints(tuple(dict.fromkeys((*these, *those)))), when_true=facts)
    return Scalar(lhs.kind, b.once("arith.andi", b.machine(lhs), b.machine(rhs)), when_true=facts)


def either(b: Tracer, lhs: Scalar, rhs: Scalar) -> Scalar:
    is_plain = lhs.is_constant or rhs.is_constant or key_of(lhs)[0] == key_of(rhs)[0]
    if is_plain or (isinstance(lhs.data, Constraints) and isinstance(rhs.data, Constraints)):
        return negate(b, both(b, negate(b, lhs), negate(b, rhs)))
    value = b.once("arith.ori", b.machine(lhs), b.machine(rhs))
    return Scalar(lhs.kind, value, when_false=(*lhs.when_false, *rhs.when_false))


def narrowed(b: Tracer, value: Value) -> Value:
    """Without the options that are ruled out here."""
    if not isinstance(value, Choice):
        return value
    verdicts = [decide(b, test) for test in value.tests]
    if True in verdicts:
        return value.options[verdicts.index(True)]
    kept = [number for number, verdict in enumerate(verdicts) if verdict is None]
    if len(kept) <= 1:
        return value.options[kept[0] if kept else 0]
    if len(kept) == len(verdicts):
        return value
    return Choice(tuple(value.options[n] for n in kept), tuple(value.tests[n] for n in kept))


def choose(b: Tracer, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar:
    """The two are real, and of one kind."""
    if (verdict := decide(b, condition)) is not None:
        return yes if verdict else no
    if identity(yes) == identity(no):
        return yes
    if yes.dtype.kind == "b":
        return replace(_choose_truth(b, condition, yes, no), kind=yes.kind)
    if isinstance(condition.data, Constraints) and b.is_symbolic(yes) and b.is_symbolic(no):
        return Scalar(yes.kind, choose_dim(b, condition, b.dim(yes), b.dim(no)))
    test, first, second = b.machine(condition), b.machine(yes), b.machine(no)
    if extreme := _extreme(test, first, second):
        return chosen(b, yes.kind, b.value(extreme, first, second), condition, yes, no)
    return chosen(b, yes.kind, b.select(test, first, second), condition, yes, no)


def chosen(b: Tracer, kind: ScalarKind, value: SSAValue, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar:
    """A new value that is `yes` if `condition` holds and else `no`, with what follows from that."""
    if kind.dtype.kind == "b":
        when_true = (*condition.when_true, *yes.when_true) if no.data is False else ()
        when_false = (*condition.when_false, *no.when_false) if yes.data is True else ()
        return Scalar(kind, value, when_true=b.visible(when_true), when_false=b.visible(when_false))
    if kind.dtype.kind == "f" or kind.dtype == np.uint64:
        return Scalar(kind, value)
    cases = (condition.when_true, b.dim(yes)), (condition.when_false, b.dim(no))
    (first_low, first_high), (second_low, second_high) = b.interval(yes), b.interval(no)
    scalar, leaf = b.described(kind, value)
    leaf.cases, leaf.interval = cases, (min(first_low, second_low), max(first_high, second_high))
    return scalar


def _extreme(test: SSAValue, yes: SSAValue, no: SSAValue) -> str | None:
    """The op that does what a selection by a comparison of the same two integers does."""
    op: Any = test.owner
    if not isinstance(op, Operation) or op.name != "arith.cmpi" or set(op.operands) != {yes, no}:
        return None
    predicate: str = op.predicate_name  # type: ignore[attr-defined]
    if predicate in ("eq", "ne"):
        return None
    is_greatest = (predicate[1] == "g") == (op.operands[0] is yes)
    return f"arith.{'max' if is_greatest else 'min'}{predicate[0]}i"


def _choose_truth(b: Tracer, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar:
    if yes.is_constant:
        return either(b, condition, no) if yes.data else both(b, negate(b, condition), no)
    if no.is_constant:
        return either(b, negate(b, condition), yes) if no.data else both(b, condition, yes)
    return Scalar(BOOL, b.once("arith.select", b.machine(condition), b.machine(yes), b.machine(no)))


def choose_dim(b: Tracer, condition: Scalar, yes: Dim, no: Dim) -> Dim:
    if (verdict := decide(b, condition)) is not None:
        return yes if verdict else no
    if yes == no:
        return yes
    if (constraints := _conjunction(condition)) and len(constraints) == 1:
        if yes - no - constraints[0] in (0, 1):
            return maximum(yes, no)
        if no - yes - constraints[0] in (0, 1):
            return minimum(yes, no)
    value = b.once("arith.select", b.machine(condition), b.index(yes), b.index(no))
    if value in b.prover.leaves:
        return symbol(value)
    (first_low, first_high), (second_low, second_high) = b.prover.interval(yes), b.prover.interval(no)
    sources = b.prover.leaves_of(yes, no, *condition.when_true, *condition.when_false)
    is_data = not isinstance(condition.data, Constraints) or any(leaf.role is Role.DATA for leaf in sources)
    return b.leaf(
        value,
        Role.DATA if is_data else Role.INDEX,
        (min(first_low, second_low), max(first_high, second_high)),
        cases=((condition.when_true, yes), (condition.when_false, no)),
    )
