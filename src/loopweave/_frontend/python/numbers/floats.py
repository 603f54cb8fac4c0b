"""NumPy's operations on floats of one type."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from loopweave._frontend.python.numbers.integers import by_squaring
from loopweave._frontend.python.tracing.logic import both, choose, either, negate
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import BOOL, INT, Scalar
from loopweave._ir.build.builder import fastmath
from loopweave._ir.build.number import Number

_MAX_PRODUCT_POWER = 16
_PREDICATES = {"less": "olt", "less_equal": "ole", "greater": "ogt", "greater_equal": "oge"}
_PREDICATES |= {"equal": "oeq", "not_equal": "une"}
_SAME_NAMES = ("sqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh")
_SAME_NAMES += ("tanh", "floor", "ceil", "trunc", "copysign", "cbrt", "erf")  # type: ignore[assignment]
_OPS = {name: f"math.{name}" for name in _SAME_NAMES}
_OPS |= {f"arc{name}": f"math.a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
_OPS |= {"absolute": "math.absf", "fabs": "math.absf", "rint": "math.roundeven", "negative": "arith.negf"}
_OPS |= {"divide": "arith.divf", "fmod": "arith.remf", "maximum": "arith.maximumf", "minimum": "arith.minimumf"}
_OPS |= {"fmax": "arith.maxnumf", "fmin": "arith.minnumf"}


def like(x: Scalar, number: float) -> Scalar:
    return Scalar(x.kind, float(number))


def apply(name: str, b: Tracer, x: Scalar, *others: Scalar) -> Scalar:
    return Scalar(x.kind, b.once(_OPS[name], *map(b.machine, (x, *others))))


def _fusable(name: str, b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    flags = None if b.unit.is_exact else fastmath("contract")
    return Scalar(x.kind, b.value(name, b.machine(x), b.machine(y), properties=flags))


add, subtract, multiply = (partial(_fusable, f"arith.{name}f") for name in ("add", "sub", "mul"))
divide, absolute, negative = (partial(apply, name) for name in ("divide", "absolute", "negative"))


def compare(name: str, b: Tracer, x: Scalar, y: Scalar | float) -> Scalar:
    other = y if isinstance(y, Scalar) else like(x, y)
    return Scalar(BOOL, b.compare(_PREDICATES[name], b.machine(x), b.machine(other)))


def isnan(b: Tracer, x: Scalar) -> Scalar:
    return compare("not_equal", b, x, x)


def isinf(b: Tracer, x: Scalar) -> Scalar:
    return compare("equal", b, absolute(b, x), math.inf)


def isfinite(b: Tracer, x: Scalar) -> Scalar:
    return compare("less", b, absolute(b, x), math.inf)


def signbit(b: Tracer, x: Scalar) -> Scalar:
    return compare("less", b, apply("copysign", b, like(x, 1), x), 0)


def sign(b: Tracer, x: Scalar) -> Scalar:
    rest = choose(b, compare("less", b, x, 0), like(x, -1), absolute(b, x))
    return choose(b, compare("greater", b, x, 0), like(x, 1), rest)


def _falls_short(b: Tracer, rest: Scalar, y: Scalar) -> Scalar:
    """Whether a remainder of truncating division has the other sign than the divisor."""
    signs = (b.machine(compare("less", b, value, 0)) for value in (rest, y))
    return both(b, compare("not_equal", b, rest, 0), Scalar(BOOL, b.value("arith.xori", *signs)))


def remainder(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    rest = apply("fmod", b, x, y)
    moved = choose(b, _falls_short(b, rest, y), add(b, rest, y), rest)
    return choose(b, compare("equal", b, rest, 0), apply("copysign", b, like(x, 0), y), moved)


def floor_divide(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    """As Python and NumPy do it, since `floor(x / y)` is one too large where the quotient rounds up."""
    rest, ratio = apply("fmod", b, x, y), divide(b, x, y)
    near = divide(b, subtract(b, x, rest), y)
    whole = apply("rint", b, choose(b, _falls_short(b, rest, y), subtract(b, near, like(x, 1)), near))
    signed = choose(b, compare("equal", b, whole, 0), apply("copysign", b, like(x, 0), ratio), whole)
    return choose(b, compare("equal", b, y, 0), ratio, signed)


def power(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    if y.is_constant and abs(y.data) <= _MAX_PRODUCT_POWER and float(2 * y.data).is_integer():
        whole, has_half = divmod(int(2 * abs(y.data)), 2)
        product = by_squaring(b, x, Scalar(INT, whole), partial(multiply, b))
        if has_half:
            root = apply("sqrt", b, x)
            product = multiply(b, product, root) if whole else root
        return divide(b, like(x, 1), product) if y.data < 0 else product
    return Scalar(x.kind, b.value("math.powf", b.machine(x), b.machine(y)))


def hypot(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    p, q = (abs(Number(b, b.machine(side))).resized(64) for side in (x, y))
    if x.dtype.itemsize < 8:
        length = (p * p + q * q).op("math.sqrt")
    else:
        # Scaling by a power of two is exact, and keeps the squares from overflowing and from vanishing.
        larger = p.at_least(q)
        is_huge, is_tiny = larger > 2.0**500, larger < 2.0**-500
        scale = p.like(1).unless(is_huge, 2.0**-600).unless(is_tiny, 2.0**600)
        back = p.like(1).unless(is_huge, 2.0**600).unless(is_tiny, 2.0**-600)
        length = (p * scale).fma(p * scale, (q * scale) * (q * scale)).op("math.sqrt") * back
    infinite = either(b, isinf(b, x), isinf(b, y))
    return choose(b, infinite, like(x, math.inf), Scalar(x.kind, length.resized(8 * x.dtype.itemsize).value))


def logaddexp(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    gap = choose(b, compare("equal", b, x, y), like(x, 0), negative(b, absolute(b, subtract(b, x, y))))
    return add(b, apply("maximum", b, x, y), apply("log1p", b, apply("exp", b, gap)))


def heaviside(b: Tracer, x: Scalar, at_zero: Scalar) -> Scalar:
    step = choose(b, compare("less", b, x, 0), like(x, 0), sign(b, x))
    return choose(b, negate(b, compare("not_equal", b, x, 0)), at_zero, step)


def _scaled(factor: float, b: Tracer, x: Scalar) -> Scalar:
    return multiply(b, x, like(x, factor))


OPERATIONS: dict[str, Callable[..., Scalar]] = {
    **{name: partial(apply, name) for name in _OPS},
    **{name: partial(compare, name) for name in _PREDICATES},
    **{f.__name__: f for f in (isnan, isinf, isfinite, signbit, sign, remainder, floor_divide, power, hypot)},
    **dict.fromkeys(("positive", "conjugate"), lambda b, x: x),
    **dict.fromkeys(("radians", "deg2rad"), partial(_scaled, math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), partial(_scaled, 180 / math.pi)),
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "float_power": power,
    "logaddexp": logaddexp,
    "heaviside": heaviside,
    "square": lambda b, x: multiply(b, x, x),
    "reciprocal": lambda b, x: divide(b, like(x, 1), x),
}
