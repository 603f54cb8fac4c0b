"""Python's operators on numbers. They are named as NumPy names them, and follow its rules unless all are Python's."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers import floats, integers
from loopweave._frontend.python.numbers.conversions import number_of
from loopweave._frontend.python.numbers.float_ranges import range_of
from loopweave._frontend.python.numbers.ufuncs import (
    COMPARISONS,
    apply_ufunc,
    beyond_range,
    compute,
    folded,
    operand_types,
    truth_of,
)
from loopweave._frontend.python.tracing.branching import conditional, for_each_option
from loopweave._frontend.python.tracing.casts import cast_to, is_held_exactly
from loopweave._frontend.python.tracing.checks import assume, require
from loopweave._frontend.python.tracing.logic import both, either, narrowed, negate
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    BOOL,
    COMPLEX,
    FALSE,
    FLOAT,
    INT,
    TRUE,
    Choice,
    DType,
    Number,
    Scalar,
    options_of,
)

_MAX_FOLDED_POWER = 4096
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "floor_divide": operator.floordiv, "remainder": operator.mod, "power": operator.pow,
    "left_shift": operator.lshift, "right_shift": operator.rshift,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "less": operator.lt, "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge,
    "equal": operator.eq, "not_equal": operator.ne,
    "negative": operator.neg, "positive": operator.pos, "invert": operator.invert, "absolute": abs,
}  # fmt: skip
_DIVISIONS = ("divide", "floor_divide", "remainder")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_CHECKED = ("power", "left_shift", "right_shift")


def operate(b: Tracer, name: str, *operands: Number) -> Number:
    numbers = [number_of(b, operand) for operand in operands]
    if all(isinstance(number, Scalar) for number in numbers):
        return _on_scalars(b, name, *(options_of(number)[0] for number in numbers))
    if (found := _at_once(b, name, numbers)) is not None:
        return found
    return number_of(b, for_each_option(b, numbers, lambda *scalars: _on_scalars(b, name, *scalars)))


def _python_types(name: str, operands: Sequence[Scalar]) -> tuple[DType, ...]:
    kinds = [operand.kind for operand in operands]
    if name in _BITWISE and set(kinds) == {BOOL}:
        common = BOOL
    else:
        common = COMPLEX if COMPLEX in kinds else FLOAT if FLOAT in kinds or name == "divide" else INT
    result = BOOL if name in COMPARISONS else FLOAT if name == "absolute" and common == COMPLEX else common
    return *[common.dtype] * len(operands), result.dtype


def _is_python(operands: Sequence[Scalar]) -> bool:
    return all(operand.kind.is_weak for operand in operands)


def _on_scalars(b: Tracer, name: str, *operands: Scalar) -> Number:
    if not _is_python(operands):
        return apply_ufunc(b, name, *operands)
    is_huge = name in _CHECKED and operands[1].is_constant and abs(operands[1].data) > _MAX_FOLDED_POWER
    if not is_huge and (found := folded(_FUNCTIONS[name], operands)) is not None:
        return found
    *dtypes, result = _python_types(name, operands)
    if name in COMPARISONS and dtypes[0].kind == "i" and (verdict := beyond_range(name, operands, dtypes)) is not None:
        return Scalar(BOOL, verdict)
    if name == "power":
        return _power(b, *operands)
    if name in _DIVISIONS:
        _check_divisor(b, operands[1], TRUE)
    values = [cast_to(b, operand, ScalarKind(dtype, True)) for operand, dtype in zip(operands, dtypes)]
    if name in _CHECKED and dtypes[0].kind == "i" and not assume(b, b.dim(values[1]), for_function_only=True):
        require(b, integers.compare("greater_equal", b, values[1], Scalar(INT, 0)), ValueError, "negative shift count")
    return compute(b, name, values, ScalarKind(result, True))


def _check_divisor(b: Tracer, divisor: Number, is_python: Scalar) -> None:
    if isinstance(divisor, Scalar) and divisor.kind == INT and integers.is_positive(b, divisor):
        return
    if isinstance(divisor, Scalar) and divisor.kind == FLOAT:
        known = range_of(b, divisor)
        if known.low > 0 or known.high < 0:
            return
    require(b, either(b, negate(b, is_python), truth_of(b, divisor)), ZeroDivisionError, "division by zero")


def _power(b: Tracer, base: Scalar, exponent: Scalar) -> Number:
    if COMPLEX in (base.kind, exponent.kind):
        return compute(b, "power", [cast_to(b, base, COMPLEX), cast_to(b, exponent, COMPLEX)], COMPLEX)
    if FLOAT in (base.kind, exponent.kind):
        return float_power(b, base, exponent, ZeroDivisionError)
    whole, count = cast_to(b, base, INT), cast_to(b, exponent, INT)
    if assume(b, b.dim(count), for_function_only=True):
        return integers.power(b, whole, count)
    return number_of(
        b,
        conditional(
            b,
            integers.compare("greater_equal", b, count, Scalar(INT, 0)),
            lambda: integers.power(b, whole, count),
            lambda: float_power(b, whole, count, ZeroDivisionError),
        ),
    )


def float_power(b: Tracer, base: Scalar, exponent: Scalar, at_zero: type[Exception]) -> Scalar:
    """Python's. Its result for a negative base and a fraction is complex, which here is an error."""
    x, y = cast_to(b, base, FLOAT), cast_to(b, exponent, FLOAT)
    known = range_of(b, x)
    if range_of(b, y).low < 0 and known.low <= 0 <= known.high:
        is_pole = both(b, floats.compare("equal", b, x, 0), floats.compare("less", b, y, 0))
        require(b, negate(b, is_pole), at_zero, "zero cannot be raised to a negative power")
    is_whole = exponent.dtype.kind != "f" or (y.is_constant and float(y.data).is_integer())
    if not is_whole and known.low < 0:
        is_negative = both(b, floats.compare("less", b, x, 0), floats.compare("greater", b, x, -math.inf))
        is_fraction = floats.compare("less", b, floats.apply("floor", b, y), y)
        problem = "a negative number cannot be raised to a fractional power"
        require(b, negate(b, both(b, is_negative, is_fraction)), ValueError, problem)
    return floats.power(b, x, y)


def _weakness(b: Tracer, number: Number) -> Scalar:
    """Whether it is one of Python's own."""
    verdicts = [option.kind.is_weak for option in options_of(number)]
    if isinstance(number, Scalar) or len(set(verdicts)) == 1:
        return Scalar(BOOL, verdicts[0])
    found = FALSE
    for test, is_weak in zip(number.tests, verdicts):
        found = either(b, found, test) if is_weak else found
    return found


def _at_once(b: Tracer, name: str, numbers: Sequence[Number]) -> Number | None:
    """Without a branch on the types, if all of them compute alike."""
    cases = list(itertools.product(*map(options_of, numbers)))
    signatures = {_python_types(name, case) if _is_python(case) else operand_types(name, case) for case in cases}
    if len(signatures) > 1 or (name in _CHECKED and any(map(_is_python, cases))):
        return None
    *dtypes, result = signatures.pop()
    for number, dtype in zip(numbers, dtypes):
        if dtype.kind in "iu" and not all(is_held_exactly(option, dtype) for option in options_of(number)):
            return None
    is_python = TRUE
    for number in numbers:
        is_python = both(b, is_python, _weakness(b, number))
    if name in _DIVISIONS and is_python.data is not False:
        _check_divisor(b, numbers[1], is_python)
    values = [cast_to(b, number, ScalarKind(dtype)) for number, dtype in zip(numbers, dtypes)]
    strong = compute(b, name, values, ScalarKind(np.dtype(result)))
    if is_python.data is False:
        return strong
    choice = Choice((cast_to(b, strong, ScalarKind(result, True)), strong), (is_python, negate(b, is_python)))
    return number_of(b, narrowed(b, choice))
