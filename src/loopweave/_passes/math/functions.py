"""Elementary functions as straight-line arithmetic, accurate to a few ulp in float32 and float64.

There are no branches, tables or library calls, so the same code serves vector lanes and GPUs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from loopweave._ir.build.number import Number
from loopweave._passes.math import tables

_MANTISSA = {32: 23, 64: 52}
_BIAS = {32: 127, 64: 1023}
# The arguments beyond which exp() is zero and infinite.
_EXP_RANGE = {32: (-103.98, 89.0), 64: (-745.14, 710.0)}
# ln 2 as a short leading part, whose product with an exponent is exact, and the rest.
_LN2 = {32: (0.693145751953125, 1.4286068203094173e-06), 64: (0.6931471803691238, 1.9082149292705877e-10)}
_LOG10_OF_2 = (0.3010299956639812, -2.8037281277851704e-18)
_EXP2_LIMIT = 1100
_PRODUCT_BITS = 5


def _polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total.fma(x, coefficient)
    return total


def _nearest(x: Number, scale: float) -> tuple[Number, Number]:
    """`x * scale` rounded, as a float and an integer. Adding a large number leaves it in the low bits."""
    shifter = x.like(1.5 * 2 ** _MANTISSA[x.bits])
    shifted = x.fma(scale, shifter)
    return shifted - shifter, shifted.as_integer() - shifter.as_integer()


def _power_of_two(exponent: Number) -> Number:
    return ((exponent + _BIAS[exponent.bits]) << _MANTISSA[exponent.bits]).as_float()


def _reduce_exp(x: Number) -> tuple[Number, Number, Number]:
    """`p`, `a` and `b` with `exp(x) = (1 + p) a b`. Two powers of two reach the subnormals and infinity."""
    whole, exponent = _nearest(x, 1 / math.log(2))
    high, low = _LN2[x.bits]
    r = whole.fma(-low, whole.fma(-high, x))
    half = exponent >> 1
    # Two terms at a time, since the longest chain of instructions is what limits a loop of these.
    square, (first, *rest) = r * r, tables.EXP[x.bits]
    total = r.like(first)
    for odd, even in zip(rest[::2], rest[1::2], strict=True):
        total = total.fma(square, r.fma(odd, even))
    return total.fma(square, r), _power_of_two(half), _power_of_two(exponent - half)


def exp(x: Number) -> Number:
    least, greatest = _EXP_RANGE[x.bits]
    p, first, second = _reduce_exp(x.at_most(greatest).at_least(least))
    # Masked attention scores land below the range, and letting them underflow is slow on some processors.
    return p.fma(first, first) * second.unless(x < least, 0)


def expm1(x: Number) -> Number:
    p, first, second = _reduce_exp(x.at_most(_EXP_RANGE[x.bits][1]).at_least(-40))
    return (p.fma(first, first - 1 / second) * second).unless(x.equals(0), x)


def _reduce_log(x: Number) -> tuple[Number, Number, Number, Number]:
    """`n`, `f`, `s` and `t` with `log(x) = n log(2) + f + s t`."""
    mantissa = _MANTISSA[x.bits]
    subnormal = x < 2.0 ** (1 - _BIAS[x.bits])
    bits = x.unless(subnormal, x * 2.0**mantissa).as_integer()
    exponent = (bits - x.like(math.sqrt(0.5)).as_integer()) >> mantissa
    f = (bits - (exponent << mantissa)).as_float() - 1
    whole = exponent.convert("arith.sitofp", x.element) - x.like(0).unless(subnormal, mantissa)
    s = f / (f + 2)
    square = s * s
    return whole, f, s, square.fma(_polynomial(square, tables.LOG[x.bits]), -f)


def _logarithm(x: Number, ordinary: Number) -> Number:
    return x.unless(x < math.inf, ordinary).unless(x.equals(0), -math.inf).unless(x < 0, math.nan)


def log(x: Number) -> Number:
    whole, f, s, t = _reduce_log(x)
    high, low = _LN2[x.bits]
    return _logarithm(x, whole.fma(high, f + s.fma(t, whole * low)))


def log1p(x: Number) -> Number:
    # The quotient undoes the rounding of 1 + x.
    rounded = x + 1
    return (log(rounded) * (x / (rounded - 1))).unless(rounded.equals(1) | x.equals(math.inf), x)


def rsqrt(x: Number) -> Number:
    return 1 / x.op("math.sqrt")


def _scaled_exp(x: Number, exponent: Number) -> Number:
    """`exp(x) 2**exponent` for a small `x`, in double precision."""
    half = exponent >> 1
    return exp(x) * _power_of_two(half) * _power_of_two(exponent - half)


def exp2(x: Number) -> Number:
    """This and the next two are exact for whole powers, which programs count on when they truncate."""
    wide = x.resized(64).at_most(_EXP2_LIMIT).at_least(-_EXP2_LIMIT)
    whole, exponent = _nearest(wide, 1)
    return _scaled_exp((wide - whole) * math.log(2), exponent).resized(x.bits)


def log2(x: Number) -> Number:
    whole, f, s, t = _reduce_log(wide := x.resized(64))
    return _logarithm(wide, s.fma(t, f).fma(1 / math.log(2), whole)).resized(x.bits)


def log10(x: Number) -> Number:
    whole, f, s, t = _reduce_log(wide := x.resized(64))
    high, low = _LOG10_OF_2
    return _logarithm(wide, whole.fma(high, s.fma(t, f).fma(math.log10(math.e), whole * low))).resized(x.bits)


def _double_power(size: Number, y: Number) -> Number:
    """Small whole powers are products, so that those which a double can hold are exact."""
    whole, f, s, t = _reduce_log(size)
    fraction = s.fma(t, f) * (1 / math.log(2))
    total = y * _logarithm(size, whole + fraction)
    nearest, exponent = _nearest(total.at_most(_EXP2_LIMIT).at_least(-_EXP2_LIMIT), 1)
    rest = y.fma(fraction, y.fma(whole, -nearest)).unless(abs(total) > _EXP2_LIMIT, 0)
    general = _scaled_exp(rest * math.log(2), exponent).unless(total.differs(total), total)
    count, product, square = _nearest(abs(y), 1)[1], y.like(1), size
    for bit in range(_PRODUCT_BITS):
        product, square = product.unless((count & (1 << bit)).differs(0), product * square), square * square
    is_small = (abs(y) < 2**_PRODUCT_BITS) & y.op("math.floor").equals(y) & (abs(total) < 1000)
    return general.unless(is_small, product.unless(y < 0, 1 / product))


def powf(base: Number, exponent: Number) -> Number:
    x, y = base.resized(64), exponent.resized(64)
    magnitude = _double_power(abs(x), y) if base.bits == 64 else exp(y * log(abs(x)))
    magnitude = magnitude.unless(y.equals(0) | abs(x).equals(1), 1)
    whole, half = y.op("math.floor").equals(y), y * 0.5
    signed = magnitude.unless(whole & half.op("math.floor").differs(half), magnitude.with_sign_of(x))
    fractional = y.op("math.floor").differs(y)
    return signed.unless((x < 0) & (x > -math.inf) & fractional, math.nan).resized(base.bits)


def _saturating_ratio(x: Number, limit: float, above: Sequence[float], below: Sequence[float]) -> Number:
    """An odd function that is exactly 1 from `limit` on."""
    size = abs(x)
    square = size * size
    ratio = size * _polynomial(square, above) / _polynomial(square, below)
    return ratio.at_most(1).unless(size > limit, 1).with_sign_of(x)


def tanh(x: Number) -> Number:
    if x.bits == 32:
        return _saturating_ratio(x, tables.TANH_LIMIT, tables.TANH_ABOVE, tables.TANH_BELOW)
    grown = expm1(abs(x).at_most(20) * 2)
    return (grown / (grown + 2)).with_sign_of(x)


def erf(x: Number) -> Number:
    if x.bits == 32:
        return _saturating_ratio(x, tables.ERF_LIMIT, tables.ERF_ABOVE, tables.ERF_BELOW)
    size = abs(x).at_most(6)
    square = size * size
    far = 1 - exp(-square) * _polynomial((size - 3) / (size + 3), tables.ERFC[64])
    return far.unless(size < 1, size * _polynomial(square, tables.ERF[64])).with_sign_of(x)


def cbrt(x: Number) -> Number:
    size = abs(x.resized(64))
    guess = exp(log(size) / 3)
    root = (size / (guess * guess) - guess).fma(1 / 3, guess)
    return size.unless((size > 0) & (size < math.inf), root).resized(x.bits).with_sign_of(x)


def _quarter_turns(x: Number) -> tuple[Number, Number]:
    """`r` and an integer `n` with `x = r + n pi / 2`, modulo a whole turn."""
    if x.bits == 64:
        whole, count = _nearest(x, 2 / math.pi)
        for part in tables.HALF_PI:
            x = whole.fma(-part, x)
        return x.unless(abs(whole) > 2.0**50, math.nan), count
    wide = x.resized(64)
    turns, count = wide.like(0), wide.like(0)
    for piece in tables.TWO_OVER_PI:
        term = wide * piece
        turns = turns + (term * 0.25).op("math.roundeven").fma(-4, term)
        whole = turns.op("math.roundeven")
        turns, count = turns - whole, count + whole
    return (turns * (math.pi / 2)).resized(32), _nearest(count.resized(32), 1)[1]


def _sine_and_cosine(x: Number) -> tuple[Number, Number]:
    r, count = _quarter_turns(x)
    square = r * r
    sine = _polynomial(square, tables.SIN[x.bits]).fma(square * r, r)
    cosine = _polynomial(square, tables.COS[x.bits]).fma(square, 1)
    odd, opposite = (count & 1).differs(0), (count & 2).differs(0)
    sine, cosine = sine.unless(odd, cosine), cosine.unless(odd, -sine)
    return sine.unless(opposite, -sine).unless(x.equals(0), x), cosine.unless(opposite, -cosine)


def sin(x: Number) -> Number:
    return _sine_and_cosine(x)[0]


def cos(x: Number) -> Number:
    return _sine_and_cosine(x)[1]


def tan(x: Number) -> Number:
    sine, cosine = _sine_and_cosine(x)
    return sine / cosine


def atan(x: Number) -> Number:
    size = abs(x)
    steep = size > 1
    t = size.unless(steep, 1 / size)
    square = t * t
    angle = _polynomial(square, tables.ATAN[x.bits]).fma(square * t, t)
    return angle.unless(steep, math.pi / 2 - angle).with_sign_of(x)


def atan2(y: Number, x: Number) -> Number:
    # Equal sizes would make a NaN of two zeros or two infinities.
    slope = (abs(y) / abs(x)).unless(abs(y).equals(abs(x)), 1).unless(y.equals(0) & x.equals(x), 0)
    angle = atan(slope)
    return angle.unless(x.like(1).with_sign_of(x) < 0, math.pi - angle).with_sign_of(y)


def asin(x: Number) -> Number:
    return atan(x / ((1 - x) * (x + 1)).op("math.sqrt"))


def acos(x: Number) -> Number:
    return atan(((1 - x) / (x + 1)).op("math.sqrt")) * 2


def _half_exp(x: Number) -> Number:
    """`exp(x) / 2`, which is finite a little longer than `exp(x)` is."""
    root = exp(x * 0.5)
    return root * 0.5 * root


def sinh(x: Number) -> Number:
    size = abs(x)
    grown = expm1(size)
    return ((grown + grown / (grown + 1)) * 0.5).unless(size > 40, _half_exp(size)).with_sign_of(x)


def cosh(x: Number) -> Number:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def asinh(x: Number) -> Number:
    size = abs(x)
    square = size * size
    return _log_of_sum(size, size + square / ((square + 1).op("math.sqrt") + 1)).with_sign_of(x)


def acosh(x: Number) -> Number:
    excess = x - 1
    return _log_of_sum(x, excess + (excess * (x + 1)).op("math.sqrt")).unless(x < 1, math.nan)


def _log_of_sum(x: Number, excess: Number) -> Number:
    """`log1p(excess)`, where `excess` tends to `2 x` but overflows on the way."""
    huge = x > 2.0**28
    return log1p(excess.unless(huge, x - 1)) + x.like(0).unless(huge, math.log(2))


def atanh(x: Number) -> Number:
    size = abs(x)
    return (log1p(size * 2 / (1 - size)) * 0.5).unless(size > 1, math.nan).with_sign_of(x)
