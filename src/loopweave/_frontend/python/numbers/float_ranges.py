"""Bounds a float from the ops that compute it, so that `math.sqrt(x * x + y * y)` needs no check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue

from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import Scalar
from loopweave._ir import types

_DEPTH = 8
_SWAPPED = {"olt": "ogt", "ole": "oge", "ogt": "olt", "oge": "ole"}
_OPPOSITE = {"olt": "oge", "ole": "ogt", "ogt": "ole", "oge": "olt"}
_FUNCTIONS = {
    "math.exp": (0, math.inf),
    "math.sqrt": (0, math.inf),
    "math.sin": (-1.001, 1.001),
    "math.cos": (-1.001, 1.001),
    "math.tanh": (-1, 1),
}


@dataclass(frozen=True)
class Range:
    low: float = -math.inf
    high: float = math.inf
    may_be_nan: bool = True

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high) and not self.may_be_nan


def range_of(b: Tracer, scalar: Scalar) -> Range:
    if scalar.is_constant:
        return Range() if math.isnan(scalar.data) else Range(scalar.data, scalar.data, False)
    return _range(b, scalar.data, _DEPTH)


def _range(b: Tracer, value: SSAValue, depth: int) -> Range:
    found = _computed(b, value.owner, depth - 1) if isinstance(value.owner, Operation) and depth else Range()
    if types.bits_of(value.type) < 64 and getattr(value.owner, "name", "") != "arith.constant":
        found = _rounded(found, types.bits_of(value.type))
    for comparison, is_true in b.cache.get(("compared", value), ()):
        found = _bounded(found, value, comparison, is_true)
    return found


def _rounded(found: Range, bits: int) -> Range:
    """It was worked out in double precision."""
    slack, least, most = (2.0**-22, 1e-37, 3e38) if bits == 32 else (2.0**-9, 1e-4, 6e4)

    def down(end: float) -> float:
        if abs(end) < least:
            return 0 if end >= 0 else -least
        return -math.inf if end < -most else min(end, most) * (1 - math.copysign(slack, end))

    return Range(down(found.low), -down(-found.high), found.may_be_nan)


def _bounded(found: Range, value: SSAValue, comparison: Any, is_true: bool) -> Range:
    predicate, (lhs, rhs) = comparison.predicate_name, comparison.operands
    other = rhs if lhs is value else lhs
    if predicate not in _SWAPPED or getattr(other.owner, "name", "") != "arith.constant":
        return found
    if math.isnan(limit := other.owner.value.value.data):
        return found
    predicate = predicate if lhs is value else _SWAPPED[predicate]
    predicate = predicate if is_true else _OPPOSITE[predicate]
    may_be_nan = found.may_be_nan and not is_true
    if predicate[1] == "l":
        return Range(
            found.low, min(found.high, limit if predicate == "ole" else math.nextafter(limit, -math.inf)), may_be_nan
        )
    return Range(
        max(found.low, limit if predicate == "oge" else math.nextafter(limit, math.inf)), found.high, may_be_nan
    )


def _hull(ends: list[float], may_be_nan: bool) -> Range:
    return Range() if any(map(math.isnan, ends)) else Range(min(ends), max(ends), may_be_nan)


def _computed(b: Tracer, op: Any, depth: int) -> Range:
    name = op.name
    if name == "arith.constant":
        return _hull([op.value.value.data], False)
    if name in ("arith.sitofp", "arith.uitofp"):
        return _converted(b, op.operands[0], is_signed=name == "arith.sitofp")
    if not name.startswith(("arith.", "math.")):
        return Range()
    operands = [_range(b, operand, depth) for operand in op.operands if types.is_float(operand.type)]
    if not operands:
        return Range()
    x, y = operands[0], operands[-1]
    may_be_nan = not (x.is_finite and y.is_finite)
    match name:
        case "arith.extf" | "arith.truncf":
            return x
        case "arith.negf":
            return Range(-x.high, -x.low, x.may_be_nan)
        case "math.absf":
            return Range(max(x.low, -x.high, 0), max(-x.low, x.high), x.may_be_nan)
        case "math.floor" | "math.ceil" | "math.trunc" | "math.roundeven":
            return Range(0 if x.low >= 0 else x.low - 1, x.high + 1, x.may_be_nan)
        case "arith.addf":
            return _hull([x.low + y.low, x.high + y.high], may_be_nan)
        case "arith.subf":
            return _hull([x.low - y.high, x.high - y.low], may_be_nan)
        case "arith.mulf":
            product = _hull([p * q if p and q else 0 for p in (x.low, x.high) for q in (y.low, y.high)], may_be_nan)
            return Range(max(product.low, 0), product.high, may_be_nan) if _is_square(*op.operands) else product
        case "arith.divf" if y.low > 0:
            corners = [p / q if math.isfinite(q) else 0 for p in (x.low, x.high) for q in (y.low, y.high)]
            return _hull(corners, may_be_nan)
        case "arith.divf" if (factors := _factors(op.operands[1])) and _is_square(*factors):
            return Range(0 if x.low >= 0 else -math.inf, 0 if x.high <= 0 else math.inf)
        case "arith.select":
            return _selected(op, x, y)
        case "arith.maximumf":
            return Range(max(x.low, y.low), max(x.high, y.high), x.may_be_nan or y.may_be_nan)
        case "arith.minimumf":
            return Range(min(x.low, y.low), min(x.high, y.high), x.may_be_nan or y.may_be_nan)
        case "math.sqrt" if x.low > 0:
            return Range(math.sqrt(x.low), math.sqrt(x.high), x.may_be_nan)
    return Range(*_FUNCTIONS.get(name, ()))


def _factors(value: SSAValue) -> Sequence[SSAValue]:
    owner = value.owner
    return owner.operands if isinstance(owner, Operation) and owner.name == "arith.mulf" else ()


def _is_square(lhs: SSAValue, rhs: SSAValue) -> bool:
    """Or a positive multiple of one, as `2 * x * x` is."""
    others: list[Any] = [factor.owner for factor in _factors(lhs) if factor is not rhs]
    is_scaled = len(others) == 1 and getattr(others[0], "name", "") == "arith.constant"
    return lhs is rhs or (is_scaled and others[0].value.value.data > 0)


def _selected(op: Any, yes: Range, no: Range) -> Range:
    """Python's `min` and `max` select by a comparison of the same two."""
    low, high, test = min(yes.low, no.low), max(yes.high, no.high), op.operands[0].owner
    is_ordering = getattr(test, "name", "") == "arith.cmpf" and test.predicate_name in _SWAPPED
    if not is_ordering or set(test.operands) != set(op.operands[1:]):
        return Range(low, high, yes.may_be_nan or no.may_be_nan)
    if (test.predicate_name[1] == "g") == (test.operands[0] is op.operands[1]):
        return Range(no.low if yes.may_be_nan else max(yes.low, no.low), high, no.may_be_nan)
    return Range(low, no.high if yes.may_be_nan else min(yes.high, no.high), no.may_be_nan)


def _converted(b: Tracer, whole: SSAValue, *, is_signed: bool) -> Range:
    bits, owner = types.bits_of(whole.type), whole.owner
    if not is_signed:
        return Range(0, 2.0**bits - 1, False)
    low, high = -(2.0 ** (bits - 1)), 2.0 ** (bits - 1)
    if isinstance(owner, Operation) and owner.name == "arith.index_cast" and owner.operands[0] in b.prover.leaves:
        known = b.prover.leaves[owner.operands[0]].interval
        low, high = max(low, known[0]), min(high, known[1])
    return Range(low, high, False)
