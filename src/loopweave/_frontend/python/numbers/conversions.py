"""The conversions that Python and NumPy check: `int(x)`, a Python int as a narrow one, and a store."""

from __future__ import annotations

import math

import numpy as np

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers import floats, integers
from loopweave._frontend.python.numbers.float_ranges import range_of
from loopweave._frontend.python.tracing.branching import for_each_option, when
from loopweave._frontend.python.tracing.casts import cast_to, holder_of, is_held_exactly
from loopweave._frontend.python.tracing.checks import assume, require
from loopweave._frontend.python.tracing.logic import both, narrowed, negate
from loopweave._frontend.python.tracing.tracer import Tracer, limits_of
from loopweave._frontend.python.tracing.values import (
    BOOL,
    FALSE,
    INT,
    Choice,
    DType,
    Number,
    Refusal,
    Scalar,
    Value,
    describe,
    is_number,
    options_of,
)
from loopweave._support.symbolic import Dim


def number_of(b: Tracer, value: Value, what: str = "this") -> Number:
    value = narrowed(b, value)
    if not (isinstance(value, Scalar | Choice) and is_number(value)):
        raise Refusal(f"{what} must be a number, not {describe(value)}")
    return value


def is_integer(value: Value) -> bool:
    return all(isinstance(o, Scalar) and (o.dtype.kind in "iu" or o.kind == BOOL) for o in options_of(value))


def index_of(b: Tracer, value: Value, what: str) -> Dim:
    if not is_integer(value := narrowed(b, value)):
        raise Refusal(f"{what} must be an integer, not {describe(value)}")
    number = number_of(b, value)
    is_plain = isinstance(number, Scalar) and number.dtype.kind != "b"
    return b.dim(number if is_plain and isinstance(number, Scalar) else cast_to(b, number, INT))


def known_integer(b: Tracer, value: Value, what: str) -> int:
    if not isinstance(number := index_of(b, value, what), int):
        raise Refusal(f"{what} must be known when compiling", "write a constant, or capture it in a closure")
    return number


def _fits(b: Tracer, number: Scalar, dtype: DType) -> Scalar | None:
    """Whether an int is in a type's range, unless it is sure to be."""
    low, high = limits_of(dtype)
    if number.is_constant:
        return None if low <= number.data <= high else FALSE
    least, most = limits_of(number.dtype)
    tests = []
    for name, limit, sign, matters in (("greater_equal", low, 1, low > least), ("less_equal", high, -1, high < most)):
        if matters and number.dtype != np.uint64:
            goal = sign * (b.dim(number) - limit)
            matters = not (assume(b, goal) if b.is_symbolic(number) else b.prover.holds(goal))
        if matters:
            tests.append(integers.compare(name, b, number, Scalar(number.kind, limit)))
    return both(b, *tests) if len(tests) == 2 else next(iter(tests), None)


def _from_float(b: Tracer, number: Scalar, kind: ScalarKind) -> Scalar:
    low, high = limits_of(kind.dtype)
    wide = number if number.dtype.itemsize == 8 or high < 2**15 else cast_to(b, number, ScalarKind(np.dtype("f8")))
    wide = cast_to(b, wide, ScalarKind(np.dtype("f4"))) if wide.dtype.itemsize == 2 else wide
    known, above, below = range_of(b, wide), float(high + 1), min(low - 1.0, math.nextafter(low, -math.inf))
    if known.may_be_nan or known.high >= above or known.low <= below:
        fits = floats.compare("less", b, wide, above)
        if known.low <= below:
            fits = both(b, fits, floats.compare("greater", b, wide, below))

        def explain() -> None:
            require(b, negate(b, floats.isnan(b, wide)), ValueError, "cannot convert float NaN to integer")
            require(b, FALSE, OverflowError, f"a float is out of bounds for {kind.dtype}")

        when(b, negate(b, fits), explain)
    least, most = (int(min(max(end, low), high)) for end in (known.low, known.high))
    # Few processors convert vectors of floats to 64 bits.
    is_narrow = kind.dtype == np.int64 and max(-least, most) < 2**31
    whole = cast_to(b, number, ScalarKind(np.dtype(np.int32)) if is_narrow else kind)
    if not whole.is_constant and whole.dtype != np.uint64:
        facts = {b.dim(whole) - least: least > low, most - b.dim(whole): most < high}
        b.prover.learn([fact for fact, is_news in facts.items() if is_news])
    return cast_to(b, whole, kind)


def checked_cast(b: Tracer, number: Scalar, kind: ScalarKind) -> Scalar:
    """As Python converts a number: what an integer type cannot hold is an error."""
    if number.dtype.kind == "c" and kind.dtype.kind in "iuf":
        raise Refusal(f"a complex number cannot become a {kind.dtype}", "take its .real")
    if kind.dtype.kind in "iu" and number.dtype.kind == "f":
        return _from_float(b, number, kind)
    if kind.dtype.kind in "iu" and number.dtype.kind != "b" and (test := _fits(b, number, kind.dtype)) is not None:
        if number.is_constant and kind == INT:
            return Scalar(INT, number.data)
        require(b, test, OverflowError, f"an integer is out of bounds for {kind.dtype}")
    return cast_to(b, number, kind)


def converted(b: Tracer, number: Number, kind: ScalarKind, *, checks_numpy: bool) -> Scalar:
    """Python's numbers are checked, and NumPy's only if `checks_numpy`."""

    def is_checked(option: Scalar) -> bool:
        may_fail = kind.dtype.kind in "iu" or (option.dtype.kind == "c" and kind.dtype.kind == "f")
        return may_fail and (option.kind.is_weak or checks_numpy) and not is_held_exactly(option, kind.dtype)

    def convert(option: Scalar) -> Scalar:
        return checked_cast(b, option, kind) if is_checked(option) else cast_to(b, option, kind)

    if not any(map(is_checked, options_of(number))):
        return cast_to(b, number, kind)
    if isinstance(number, Choice) and (holder := holder_of(number)) is not None:
        unchecked = [option for option in options_of(number) if not is_checked(option)]
        if all(is_held_exactly(option, kind.dtype) for option in unchecked):
            return checked_cast(b, holder, kind)
    return cast_to(b, number_of(b, for_each_option(b, [number], convert)), kind)


def stored(b: Tracer, number: Number, dtype: DType) -> Scalar:
    """As an assignment to an element converts it. NumPy lets its own scalars wrap into an unsigned type."""
    return converted(b, number, ScalarKind(dtype), checks_numpy=dtype.kind == "i")
