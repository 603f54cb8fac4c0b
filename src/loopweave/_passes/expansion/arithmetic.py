"""The arith and math ops that have no instruction, spelled with those that do. Each serves vectors too."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from xdsl.ir import Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.number import Number
from loopweave._ir.diagnostics import placed
from loopweave._ir.indexing import constant_of

_WORD = types.integer(64)
_LOW_HALF = 2**32 - 1
_LEAST_NORMAL = {16: 2.0**-14, 32: 2.0**-126, 64: 2.0**-1022}


def expand_arithmetic(b: Builder, op: Operation) -> list[SSAValue] | None:
    """What replaces the op's results, or None if it needs no expansion."""
    if op.name not in _EXPANSIONS or not all(map(types.is_number_or_vector, op.operand_types)):
        return None
    operands = [Number(b, operand) for operand in op.operands]
    # Later passes take it that an index never wraps around.
    operands = [x.convert("arith.index_cast", _WORD) if x.element == types.INDEX else x for x in operands]
    return [
        new.value if new.value.type == old.type else new.convert("arith.index_cast", types.INDEX).value
        for old, new in zip(op.results, _EXPANSIONS[op.name](op, *operands), strict=True)
    ]


def classify(x: Number, test: str) -> Number:
    if test == "isnan":
        return x.differs(x)
    if test == "isinf":
        return abs(x).equals(math.inf)
    is_finite = abs(x) < math.inf
    return is_finite if test == "isfinite" else is_finite & abs(x).compare("oge", "", _LEAST_NORMAL[x.bits])


def _classification(op: Operation, x: Number) -> list[Number]:
    return [classify(x, op.name.removeprefix("math."))]


def _ceiling_quotient(_: Operation, x: Number, y: Number) -> list[Number]:
    return [((x - 1).op("arith.divui", y) + 1).unless(x.equals(0), 0)]


def _sum_and_carry(_: Operation, x: Number, y: Number) -> list[Number]:
    total = x + y
    return [total, total.compare("", "ult", x)]


def _extended_product(op: Operation, x: Number, y: Number) -> list[Number]:
    is_signed = op.name == "arith.mulsi_extended"
    if x.bits < 64:
        widen = "arith.extsi" if is_signed else "arith.extui"
        whole = x.convert(widen, _WORD) * y.convert(widen, _WORD)
        return [x * y, (whole >> x.bits).convert("arith.trunci", x.element)]
    high = _high_word(x, y)
    if is_signed:
        # Read as unsigned, a negative factor is too large by 2^64.
        high = high - ((x >> 63) & y) - ((y >> 63) & x)
    return [x * y, high]


def _high_word(x: Number, y: Number) -> Number:
    """Of an unsigned product, by long multiplication in halves."""

    def upper(word: Number) -> Number:
        return word.op("arith.shrui", 32)

    first = upper(x) * (y & _LOW_HALF) + upper((x & _LOW_HALF) * (y & _LOW_HALF))
    second = (x & _LOW_HALF) * upper(y) + (first & _LOW_HALF)
    return upper(x) * upper(y) + upper(first) + upper(second)


def _power_of_magnitude(base: Number, exponent: Number) -> Number:
    """By squaring. The magnitude is unsigned, so the most negative exponent has one too."""
    b = base.b
    if (known := constant_of(exponent.value)) is not None:
        total = base.like(1)
        for bit in range(abs(known).bit_length()):
            if abs(known) >> bit & 1:
                total = total * base
            base = base * base
        return total

    def test(carried: Sequence[SSAValue]) -> list[SSAValue]:
        goes_on = Number(b, carried[2]).differs(0).value
        return [b.reduce("or", goes_on) if types.lanes_of(goes_on.type) else goes_on, *carried]

    def step(carried: Sequence[SSAValue]) -> list[SSAValue]:
        total, square, rest = (Number(b, value) for value in carried)
        total = total.unless((rest & 1).differs(0), total * square)
        return [total.value, (square * square).value, rest.op("arith.shrui", 1).value]

    return Number(b, b.repeat([base.like(1).value, base.value, exponent.op("math.absi").value], test, step)[0])


def _float_power(_: Operation, base: Number, exponent: Number) -> list[Number]:
    power = _power_of_magnitude(base, exponent)
    if (known := constant_of(exponent.value)) is not None:
        return [1 / power if known < 0 else power]
    return [power.unless(exponent < 0, 1 / power)]


def _integer_power(op: Operation, base: Number, exponent: Number) -> list[Number]:
    """A negative power is rounded toward zero."""
    is_negative = exponent < 0
    if not types.lanes_of(base.value.type) and (constant_of(exponent.value) or -1) < 0:
        base.b.require(((is_negative ^ 1) | base.differs(0)).value, placed(op, "integer division by zero"))
    return [_power_of_magnitude(base, exponent).unless(is_negative & base.differs(1) & base.differs(-1), 0)]


_EXPANSIONS: dict[str, Callable[..., list[Number]]] = {
    "arith.ceildivui": _ceiling_quotient,
    "arith.addui_extended": _sum_and_carry,
    "arith.mului_extended": _extended_product,
    "arith.mulsi_extended": _extended_product,
    "math.fpowi": _float_power,
    "math.ipowi": _integer_power,
    "math.clampf": lambda _, x, low, high: [x.op("arith.minimumf", high).op("arith.maximumf", low)],
    "math.sincos": lambda _, x: [x.op("math.sin"), x.op("math.cos")],
    **{f"math.{test}": _classification for test in ("isnan", "isinf", "isfinite", "isnormal")},
}
