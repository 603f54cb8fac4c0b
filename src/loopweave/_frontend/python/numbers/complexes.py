"""NumPy's operations on complex numbers of one type, as pairs of floats."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from loopweave._frontend.python.numbers import floats
from loopweave._frontend.python.numbers.floats import apply, like
from loopweave._frontend.python.numbers.integers import by_squaring
from loopweave._frontend.python.tracing.casts import complex_of, real_and_imaginary, select
from loopweave._frontend.python.tracing.logic import both, choose, either, negate
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import INT, Scalar

_MAX_PRODUCT_POWER = 100


def _is_zero(part: Scalar) -> bool:
    return part.is_constant and part.data == 0


def _by_parts(operation: Callable[..., Scalar], b: Tracer, *numbers: Scalar) -> Scalar:
    return complex_of(numbers[0].kind, *(operation(b, *parts) for parts in zip(*map(real_and_imaginary, numbers))))


def multiply(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    (p, q), (r, s) = real_and_imaginary(x), real_and_imaginary(y)
    times = partial(floats.multiply, b)
    if _is_zero(q) or _is_zero(s):
        return complex_of(x.kind, times(p, r), times(p, s) if _is_zero(q) else times(q, r))
    return complex_of(x.kind, floats.subtract(b, times(p, r), times(q, s)), floats.add(b, times(p, s), times(q, r)))


def divide(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    """Smith's method, which does not overflow on the way."""
    (p, q), (r, s) = real_and_imaginary(x), real_and_imaginary(y)
    if _is_zero(s):
        return complex_of(x.kind, floats.divide(b, p, r), floats.divide(b, q, r))
    is_flat = floats.compare("greater_equal", b, floats.absolute(b, r), floats.absolute(b, s))
    large, small = choose(b, is_flat, r, s), choose(b, is_flat, s, r)
    first, second = choose(b, is_flat, p, q), choose(b, is_flat, q, p)
    ratio = choose(b, floats.compare("equal", b, large, 0), like(r, 0), floats.divide(b, small, large))
    scale = floats.add(b, large, floats.multiply(b, small, ratio))
    real = floats.divide(b, floats.add(b, first, floats.multiply(b, second, ratio)), scale)
    other = floats.divide(b, floats.subtract(b, second, floats.multiply(b, first, ratio)), scale)
    return complex_of(x.kind, real, choose(b, is_flat, other, floats.negative(b, other)))


def conjugate(b: Tracer, x: Scalar) -> Scalar:
    real, imaginary = real_and_imaginary(x)
    return complex_of(x.kind, real, floats.negative(b, imaginary))


def absolute(b: Tracer, x: Scalar) -> Scalar:
    return floats.hypot(b, *real_and_imaginary(x))


def angle(b: Tracer, x: Scalar) -> Scalar:
    return apply("arctan2", b, *reversed(real_and_imaginary(x)))


def equal(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return both(b, *(floats.compare("equal", b, *pair) for pair in zip(real_and_imaginary(x), real_and_imaginary(y))))


def exp(b: Tracer, x: Scalar) -> Scalar:
    real, imaginary = real_and_imaginary(x)
    size = apply("exp", b, real)
    return complex_of(x.kind, *(floats.multiply(b, size, apply(name, b, imaginary)) for name in ("cos", "sin")))


def log(b: Tracer, x: Scalar) -> Scalar:
    return complex_of(x.kind, apply("log", b, absolute(b, x)), angle(b, x))


def sqrt(b: Tracer, x: Scalar) -> Scalar:
    real, imaginary = real_and_imaginary(x)
    large = apply(
        "sqrt", b, floats.multiply(b, floats.add(b, floats.absolute(b, real), absolute(b, x)), like(real, 0.5))
    )
    small = floats.divide(b, floats.absolute(b, imaginary), floats.add(b, large, large))
    small = choose(b, floats.compare("equal", b, large, 0), large, small)
    is_left = floats.compare("less", b, real, 0)
    height = apply("copysign", b, choose(b, is_left, large, small), imaginary)
    return complex_of(x.kind, choose(b, is_left, small, large), height)


def _wave(first: str, second: str, sign: int, b: Tracer, x: Scalar) -> Scalar:
    real, imaginary = real_and_imaginary(x)
    along = floats.multiply(b, apply(first, b, real), apply("cosh", b, imaginary))
    across = floats.multiply(b, apply(second, b, real), apply("sinh", b, imaginary))
    return complex_of(x.kind, along, across if sign > 0 else floats.negative(b, across))


def power(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    one, nothing = Scalar(x.kind, 1 + 0j), Scalar(x.kind, 0j)
    if y.is_constant and not y.data.imag and y.data.real.is_integer() and abs(y.data) <= _MAX_PRODUCT_POWER:
        product = by_squaring(b, x, Scalar(INT, int(abs(y.data))), partial(multiply, b))
        return divide(b, one, product) if y.data.real < 0 else product
    general = select(b, equal(b, x, nothing), nothing, exp(b, multiply(b, y, log(b, x))))
    return select(b, equal(b, y, nothing), one, general)


def _of_parts(combine: Callable[..., Scalar], test: Callable[..., Scalar], b: Tracer, x: Scalar) -> Scalar:
    return combine(b, *(test(b, part) for part in real_and_imaginary(x)))


OPERATIONS: dict[str, Callable[..., Scalar]] = {
    **{f.__name__: f for f in (multiply, divide, conjugate, absolute, equal, exp, log, sqrt, power)},
    **{name: partial(_by_parts, floats.OPERATIONS[name]) for name in ("add", "subtract", "negative", "positive")},
    "not_equal": lambda b, x, y: negate(b, equal(b, x, y)),
    "square": lambda b, x: multiply(b, x, x),
    "reciprocal": lambda b, x: divide(b, Scalar(x.kind, 1 + 0j), x),
    "sin": partial(_wave, "sin", "cos", 1),
    "cos": partial(_wave, "cos", "sin", -1),
    "isnan": partial(_of_parts, either, floats.isnan),
    "isinf": partial(_of_parts, either, floats.isinf),
    "isfinite": partial(_of_parts, both, floats.isfinite),
}
