"""`--expand-remainder`: spells `arith.remf` as long division, since a GPU has no exact one and no C library."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.build.number import Number
from loopweave._ir.nesting import Function


def expand_remainder(function: Function) -> None:
    b = Builder(function)
    for op in [op for op in function.walk() if op.name == "arith.remf" and types.is_number(op.results[0].type)]:
        b.move_before(op)
        erase(op, [_remainder(*(Number(b, operand) for operand in op.operands)).value])


def _remainder(x: Number, y: Number) -> Number:
    """Doubling, halving, and subtracting a number from one less than twice its size are all exact."""
    b, dividend, divisor = x.b, abs(x), abs(y)
    is_defined = (dividend < math.inf) & (divisor > 0)
    divides = is_defined & dividend.compare("oge", "", divisor)

    def can_double(values: Sequence[SSAValue]) -> list[SSAValue]:
        return [(divides & (Number(b, values[0]) * 2).compare("ole", "", dividend)).value, *values]

    def can_subtract(values: Sequence[SSAValue]) -> list[SSAValue]:
        return [(divides & Number(b, values[1]).compare("oge", "", divisor)).value, *values]

    def subtract(values: Sequence[SSAValue]) -> list[SSAValue]:
        rest, part = (Number(b, value) for value in values)
        return [(rest - part).unless(rest < part, rest).value, (part * 0.5).value]

    (largest,) = b.repeat([divisor.value], can_double, lambda values: [(Number(b, values[0]) * 2).value])
    rest = Number(b, b.repeat([dividend.value, largest], can_subtract, subtract)[0])
    return x.like(math.nan).unless(is_defined, rest.with_sign_of(x))
