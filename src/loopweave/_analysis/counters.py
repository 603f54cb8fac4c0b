"""Finds the counter of a `while` loop, which tells before the loop starts how often it can run at most."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import is_inside
from loopweave._ir import types
from loopweave._ir.indexing import constant_of
from loopweave._ir.loops import yielded_by

_BELOW, _ABOVE = ("slt", "sle"), ("sgt", "sge")


class Counter(NamedTuple):
    """A 64-bit value that moves towards `limit` in each iteration. The loop has ended once it is past that."""

    first: SSAValue
    limit: SSAValue
    last: SSAValue
    rises: bool


def counter_of(loop: scf.WhileOp) -> Counter | None:
    before, after = (region.block for region in loop.regions)
    condition, *passed = yielded_by(before)
    for comparison in _comparisons_needed_for(condition):
        (lhs, rhs), predicate = map(_uncast, comparison.operands), comparison.predicate_name
        for value, limit, predicates in ((lhs, rhs, _BELOW), (rhs, lhs, _ABOVE)):
            if value not in before.args or value not in passed or is_inside(limit, loop) or not _is_wide(value):
                continue
            position, onward = before.args.index(value), passed.index(value)
            step = _step(after.args[onward], yielded_by(after)[position])
            if step and predicate in (*_BELOW, *_ABOVE) and (predicate in predicates) == (step > 0):
                return Counter(loop.operands[position], limit, loop.results[onward], step > 0)
    return None


def _is_wide(value: SSAValue) -> bool:
    return value.type in (types.INDEX, types.integer(64))


def _uncast(value: SSAValue) -> SSAValue:
    op = value.owner
    if isinstance(op, Operation) and op.name == "arith.index_cast" and _is_wide(value) and _is_wide(op.operands[0]):
        return _uncast(op.operands[0])
    return value


def _comparisons_needed_for(condition: SSAValue) -> Iterator[Any]:
    if not isinstance(op := condition.owner, Operation):
        return
    if op.name == "arith.cmpi":
        yield op
    elif op.name == "arith.andi":
        for operand in op.operands:
            yield from _comparisons_needed_for(operand)
    elif _is_false_unless_taken(op, condition):
        yield from _comparisons_needed_for(op.operands[0])


def _is_false_unless_taken(op: Operation, result: SSAValue) -> bool:
    if op.name == "scf.if":
        return constant_of(yielded_by(op.regions[1].block)[op.results.index(result)]) == 0
    return op.name == "arith.select" and constant_of(op.operands[2]) == 0


def _step(old: SSAValue, new: SSAValue) -> int | None:
    op = _uncast(new).owner
    if (
        not isinstance(op, Operation)
        or op.name not in ("arith.addi", "arith.subi")
        or _uncast(op.operands[0]) is not old
    ):
        return None
    step = constant_of(op.operands[1])
    return -step if step and op.name == "arith.subi" else step
