"""The modules `math` and `cmath`. They compute in double precision, and raise where NumPy gives NaN or infinity."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable

from loopweave._frontend.python.library.iteration import static_items
from loopweave._frontend.python.library.operators import binary
from loopweave._frontend.python.library.registry import call_routine, compiles
from loopweave._frontend.python.numbers import complexes, floats, integers
from loopweave._frontend.python.numbers.conversions import converted, index_of, is_integer, number_of
from loopweave._frontend.python.numbers.float_ranges import range_of
from loopweave._frontend.python.numbers.operators import float_power
from loopweave._frontend.python.numbers.ufuncs import folded
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.checks import require
from loopweave._frontend.python.tracing.logic import both, negate
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    COMPLEX,
    FLOAT,
    INT,
    NONE,
    ONE,
    ZERO,
    Refusal,
    Scalar,
    Value,
    constant,
    is_none,
)

_LARGEST, _TINIEST = sys.float_info.max, math.ulp(0.0)
_TOLERANCE = constant(1e-9)
_BELOW_ONE = math.nextafter(1, 0)
_DOMAINS = {
    "sqrt": (0, math.inf),
    **dict.fromkeys(("log", "log2", "log10"), (_TINIEST, math.inf)),
    "log1p": (-_BELOW_ONE, math.inf),
    **dict.fromkeys(("sin", "cos", "tan"), (-_LARGEST, _LARGEST)),
    **dict.fromkeys(("asin", "acos"), (-1, 1)),
    "acosh": (1, math.inf),
    "atanh": (-_BELOW_ONE, _BELOW_ONE),
}
# The greatest arguments for which the results are finite.
_LIMITS = {"exp": 709.782712893384, "expm1": 709.782712893384, "exp2": math.nextafter(1024, 0)}
_LIMITS |= dict.fromkeys(("sinh", "cosh"), 710.4758600739439)
_TOTAL = ("atan", "tanh", "asinh", "erf", "cbrt", "fabs", "radians", "degrees", "isnan", "isinf", "isfinite")


def _real(b: Tracer, value: Value) -> Scalar:
    return converted(b, number_of(b, value, "the argument"), FLOAT, checks_numpy=True)


def _check_domain(b: Tracer, x: Scalar, low: float, high: float) -> None:
    """A NaN passes."""
    known = range_of(b, x)
    if low == -high and max(-known.low, known.high) > high:
        require(
            b, negate(b, floats.compare("greater", b, floats.absolute(b, x), high)), ValueError, "math domain error"
        )
    elif known.low < low:
        outside = floats.compare("less_equal", b, x, 0) if low == _TINIEST else floats.compare("less", b, x, low)
        require(b, negate(b, outside), ValueError, "math domain error")


def _of_one_float(name: str, b: Tracer, value: Value, /) -> Scalar:
    x = _real(b, value)
    if (found := folded(getattr(math, name), [x])) is not None:
        return found
    if name in _DOMAINS:
        _check_domain(b, x, *_DOMAINS[name])
    if name in _LIMITS and range_of(b, size := floats.absolute(b, x) if name[-1] == "h" else x).high > _LIMITS[name]:
        overflows = both(
            b, floats.compare("greater", b, size, _LIMITS[name]), floats.compare("less", b, size, math.inf)
        )
        require(b, negate(b, overflows), OverflowError, "math range error")
    return floats.OPERATIONS[f"arc{name[1:]}" if name[0] == "a" else name](b, x)


for _name in (*_DOMAINS, *_LIMITS, *_TOTAL):
    compiles(f"math.{_name}", takes_choices=True)(functools.partial(_of_one_float, _name))


@compiles("math.log", takes_choices=True)
def _log(b: Tracer, x: Value, base: Value = NONE, /) -> Value:
    natural = _of_one_float("log", b, x)
    return natural if is_none(base) else binary(b, "divide", natural, _of_one_float("log", b, base))


def _whole(name: str, b: Tracer, value: Value, /) -> Value:
    number = number_of(b, value) if is_integer(value) else _real(b, value)
    if isinstance(number, Scalar) and (found := folded(getattr(math, name), [number])) is not None:
        return found
    if isinstance(number, Scalar) and number.dtype.kind == "f":
        number = floats.apply(name, b, number)
    return converted(b, number, INT, checks_numpy=True)


for _name in ("floor", "ceil", "trunc"):
    compiles(f"math.{_name}", takes_choices=True)(functools.partial(_whole, _name))


def _of_two_floats(name: str, b: Tracer, x: Value, y: Value, /) -> Value:
    return floats.OPERATIONS[name](b, _real(b, x), _real(b, y))


compiles("math.atan2", takes_choices=True)(functools.partial(_of_two_floats, "arctan2"))
compiles("math.copysign", takes_choices=True)(functools.partial(_of_two_floats, "copysign"))


@compiles("math.hypot", takes_choices=True)
def _hypot(b: Tracer, first: Value, /, *others: Value) -> Value:
    return functools.reduce(lambda x, y: floats.hypot(b, x, _real(b, y)), others, floats.absolute(b, _real(b, first)))


@compiles("math.fmod", takes_choices=True)
def _fmod(b: Tracer, lhs: Value, rhs: Value, /) -> Value:
    x, y = _real(b, lhs), _real(b, rhs)
    rest = floats.apply("fmod", b, x, y)
    is_new = both(b, floats.isnan(b, rest), both(b, negate(b, floats.isnan(b, x)), negate(b, floats.isnan(b, y))))
    require(b, negate(b, is_new), ValueError, "math domain error")
    return rest


@compiles("math.pow", takes_choices=True)
def _pow(b: Tracer, base: Value, exponent: Value, /) -> Value:
    return float_power(b, _real(b, base), _real(b, exponent), ValueError)


@compiles("math.prod")
def _prod(b: Tracer, items: Value, /, *, start: Value = ONE) -> Value:
    return functools.reduce(functools.partial(binary, b, "multiply"), static_items(b, items), start)


def _integer(b: Tracer, value: Value) -> Scalar:
    if not is_integer(value):
        index_of(b, value, "the argument")
    return converted(b, number_of(b, value), INT, checks_numpy=True)


def _of_integers(combine: Callable[..., Scalar], b: Tracer, first: Value, /, *others: Value) -> Value:
    start = integers.absolute(b, _integer(b, first))
    return functools.reduce(lambda x, y: combine(b, x, _integer(b, y)), others, start)


compiles("math.gcd", takes_choices=True)(functools.partial(_of_integers, integers.gcd))
compiles("math.lcm", takes_choices=True)(functools.partial(_of_integers, integers.lcm))


def _by_routine(name: str, converters: tuple[Callable[..., Scalar], ...], b: Tracer, /, *values: Value) -> Value:
    if len(values) != len(converters):
        raise Refusal(f"math.{name} takes {len(converters)} arguments here")
    operands = [convert(b, value) for convert, value in zip(converters, values)]
    return folded(getattr(math, name), operands) or call_routine(b, name, *operands)


for _name, _converters in (
    *((name, (_integer,)) for name in ("isqrt", "factorial")),
    *((name, (_real,)) for name in ("gamma", "lgamma", "erfc")),
    ("comb", (_integer, _integer)),
    ("ldexp", (_real, _integer)),
):
    compiles(f"math.{_name}", takes_choices=True)(functools.partial(_by_routine, _name, _converters))


@compiles("math.modf", takes_choices=True)
def _modf(b: Tracer, x: Value, /) -> Value:
    return call_routine(b, "modf", _real(b, x))


@compiles("math.isclose", takes_choices=True)
def _isclose(b: Tracer, x: Value, y: Value, /, *, rel_tol: Value = _TOLERANCE, abs_tol: Value = ZERO) -> Value:
    return call_routine(b, "are_close", *(_real(b, value) for value in (x, y, rel_tol, abs_tol)))


def _of_complex(operation: Callable[..., Scalar], b: Tracer, value: Value, /) -> Value:
    return operation(b, cast_to(b, number_of(b, value, "the argument"), COMPLEX))


for _name in ("exp", "log", "sqrt", "sin", "cos", "isnan", "isinf", "isfinite"):
    compiles(f"cmath.{_name}", takes_choices=True)(functools.partial(_of_complex, complexes.OPERATIONS[_name]))
compiles("cmath.phase", takes_choices=True)(functools.partial(_of_complex, complexes.angle))
