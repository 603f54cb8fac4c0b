"""Starts and joins the parts of reductions that were split over lanes or threads."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue

from loopweave._analysis.affine.reductions import Reduction
from loopweave._ir import types
from loopweave._ir.build.builder import Builder, fastmath
from loopweave._ir.build.number import Number

_LAST_PLACE = 2**63 - 1


def starting_value(b: Builder, reduction: Reduction, initial: SSAValue, lanes: int | None = None) -> SSAValue:
    kind = types.vector(initial.type, lanes)
    if reduction.neutral is not None:
        return b.constant(reduction.neutral, kind)
    return initial if lanes is None else b.value("vector.broadcast", initial, to=kind)


def starting_values(
    b: Builder, reductions: Sequence[Reduction], initial: Sequence[SSAValue], lanes: int | None = None
) -> list[SSAValue]:
    return [starting_value(b, reduction, value, lanes) for reduction, value in zip(reductions, initial)]


def join(
    b: Builder, reductions: Sequence[Reduction], firsts: Sequence[SSAValue], seconds: Sequence[SSAValue]
) -> list[SSAValue]:
    parts = zip(reductions, firsts, seconds)
    joined = [
        b.value(reduction.name, first, second, properties=reduction.properties) for reduction, first, second in parts
    ]
    for number, reduction in enumerate(reductions):
        if (leader := reduction.leader) is not None:
            best = Number(b, joined[leader])
            for own, other in ((firsts, seconds), (seconds, firsts)):
                has_lost = best.differs(Number(b, own[leader]))
                joined[number] = b.select(has_lost.value, other[number], joined[number])
    return joined


def join_lanes(
    b: Builder, reductions: Sequence[Reduction], partials: Sequence[SSAValue], initial: Sequence[SSAValue]
) -> list[SSAValue]:
    """With the initial values."""
    totals = {n: _across(b, r, partials[n]) for n, r in enumerate(reductions) if r.leader is None}
    for number, reduction in enumerate(reductions):
        if (leader := reduction.leader) is not None:
            best = Number(b, b.value("vector.broadcast", totals[leader], to=partials[leader].type))
            # A NaN has not lost: it is the initial value, in every lane.
            has_lost = best.compare("one", "ne", Number(b, partials[leader]))
            totals[number] = _across(b, reduction, Number(b, partials[number]).unless(has_lost, _LAST_PLACE).value)
    return join(b, reductions, [totals[number] for number in range(len(reductions))], initial)


def _across(b: Builder, reduction: Reduction, lanes: SSAValue) -> SSAValue:
    flags = {key: value for key, value in reduction.properties.items() if key == "fastmath"}
    return b.reduce(
        reduction.kind, lanes, fastmath("reassoc") if reduction.name in ("arith.addf", "arith.mulf") else flags
    )
