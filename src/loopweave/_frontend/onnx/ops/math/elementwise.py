"""Arithmetic, comparisons, logic and casts."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._frontend.onnx.values import Value
from loopweave._graph.build.primitives import widened
from loopweave._graph.build.scope import common_shape, current_scope, invalid
from loopweave._graph.build.storage_types import bits_in, convert, strictly_rounded
from loopweave._graph.build.tensor import Tensor, apply, constant, full, where
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import FLOAT64, DType

_UNARY = (
    *("Abs", "Neg", "Sqrt", "Floor", "Ceil", "Round", "Exp", "Erf", "Sin", "Cos", "Tan"),
    *("Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Expm1", "Log1p"),
)
_BINARY = {
    "Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div", "Equal": "eq", "Less": "lt", "LessOrEqual": "le",
    "And": "and", "Or": "or", "Xor": "xor", "BitwiseAnd": "and", "BitwiseOr": "or", "BitwiseXor": "xor",
}  # fmt: skip
_VARIADIC = {"Max": "max", "Min": "min"}
_MAX_MULTIPLIED_POWER = 8


def _unary(op: str, x: Tensor, /) -> Tensor:
    return apply(op, x)


def _binary(op: str, lhs: Tensor, rhs: Tensor, /) -> Tensor:
    return apply(op, lhs, rhs)


def _variadic(op: str, *operands: Tensor) -> Tensor:
    return functools.reduce(functools.partial(apply, op), operands)


for _names, _function in (
    ({name: name.lower() for name in _UNARY}, _unary),
    (_BINARY, _binary),
    (_VARIADIC, _variadic),
):
    for _name, _op in _names.items():
        lowers(_name)(functools.partial(_function, _op))


@lowers("Log")
def log(x: Tensor) -> Tensor:
    return apply("log", x) if (found := current_scope().sums.get(x)) is None else log_of_sum(*found).cast(x.dtype)


def log_of_sum(terms: Tensor, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    """Exponentials that are shifted by their maximum have a 1 among them, which would round small ones away."""
    is_one = (wide := widened(terms)).equals(1)
    others, ones = add_up(where(is_one, 0, wide)), add_up(is_one.cast(wide.dtype))
    return where(ones > 0, apply("log1p", others + (ones - 1)), apply("log", others))


@lowers("Greater")
def greater(lhs: Tensor, rhs: Tensor) -> Tensor:
    return lhs > rhs


@lowers("GreaterOrEqual")
def greater_or_equal(lhs: Tensor, rhs: Tensor) -> Tensor:
    return lhs >= rhs


@lowers("Sum")
def add_all(*operands: Tensor) -> Tensor:
    return _variadic("add", *map(widened, operands)).cast(operands[0].dtype)


@lowers("Mean")
def mean(*operands: Tensor) -> Tensor:
    return (add_all(*map(widened, operands)) / len(operands)).cast(operands[0].dtype)


@lowers("Not", "BitwiseNot")
def invert(x: Tensor) -> Tensor:
    return apply("xor", x, constant(~np.zeros((), x.dtype)))


@lowers("BitShift")
def bit_shift(x: Tensor, amount: Tensor, *, direction: str) -> Tensor:
    return apply("shl" if one_of(direction, "direction", "LEFT", "RIGHT") == "LEFT" else "shr", x, amount)


@lowers("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return 1 / x


@lowers("Sign")
def sign(x: Tensor) -> Tensor:
    return where(x > 0, 1, x if x.dtype.kind == "u" else where(x < 0, -1, x))


@lowers("Mod")
def mod(x: Tensor, y: Tensor, *, fmod: int = 0) -> Tensor:
    remainder = apply("rem", x, y)
    if fmod or x.dtype.kind == "u":
        return remainder
    if x.dtype.kind == "f":
        remainder = where(apply("eq", remainder, 0), where(y < 0, -0.0, full([], 0, x.dtype)), remainder)
    return where(where(y < 0, remainder > 0, remainder < 0), remainder + y, remainder)


@lowers("Pow")
def power(base: Tensor, exponent: Tensor) -> Tensor:
    known = scalar_of(exponent)
    if known is not None and known in range(
        -_MAX_MULTIPLIED_POWER * (base.dtype.kind == "f"), _MAX_MULTIPLIED_POWER + 1
    ):
        base = base.broadcast(common_shape([base.shape, exponent.shape]))
        # Inverting first keeps the result finite wherever it should be.
        factor = 1 / base if known < 0 else base
        return functools.reduce(operator.mul, [factor] * abs(int(known)), full(base.shape, 1, base.dtype))
    if base.dtype.kind == "f" and exponent.dtype == base.dtype:
        if known == 0.5:
            root = apply("sqrt", base + 0.0)
            return where(apply("eq", base, -math.inf), math.inf, root).broadcast(
                common_shape([base.shape, exponent.shape])
            )
        return apply("pow", base, exponent)
    if base.dtype.kind != "f" and exponent.dtype.kind != "f":
        return _integer_power(base, exponent)
    result = apply("pow", base.cast(FLOAT64), exponent.cast(FLOAT64))
    if base.dtype.kind != "f":
        # A power that is a whole number must not be cut down to the one below by a rounding error.
        nearest = apply("round", result)
        result = where(apply("abs", result - nearest) <= apply("abs", result) * 1e-13, nearest, result)
    return result.cast(base.dtype)


def _integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    """By squaring. An exponent of 64 or more overflows unless the base is 0, 1 or -1, where parity decides."""
    parity = apply("and", exponent, 1)
    negative = exponent < 0
    bits = where(apply("or", exponent > 63, negative), parity + 62, exponent)
    result, square = full([], 1, base.dtype), base
    for bit in range(6):
        result = where(apply("ne", apply("and", bits, 1 << bit), 0), result * square, result)
        square = square * square
    return where(apply("and", negative, apply("abs", base) > 1), 0, result)


@lowers("IsNaN")
def is_nan(x: Tensor) -> Tensor:
    return apply("ne", x, x)


@lowers("IsInf")
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    ends = [end for end, wanted in ((-math.inf, detect_negative), (math.inf, detect_positive)) if wanted]
    return _variadic("or", *(apply("eq", x, end) for end in ends or [math.nan]))


@moves("Where")
def select(condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    return where(condition, yes, no)


@lowers("Cast", any_type=True)
def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up", opset: int) -> Tensor:
    return _cast(x, dtype_of(to), saturate, round_mode, opset)


@lowers("CastLike", any_type=True)
def cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up", opset: int) -> Tensor:
    return _cast(x, like.dtype, saturate, round_mode, opset)


def _cast(x: Tensor, dtype: DType, saturate: int, round_mode: str, opset: int) -> Tensor:
    if opset < 24 and dtype.name.endswith("fnuz") and x.dtype.kind == "f":
        x = where(is_inf(x), math.nan, x)
    if x.node in (halves := current_scope().cast_results) and dtype != x.dtype:
        # A cast there and back is meant to round.
        x = strictly_rounded(x)
    result = convert(x, dtype, bool(saturate), one_of(round_mode, "round_mode", "up", "down", "nearest"))
    if dtype == np.float16 and x.dtype != dtype:
        halves.add(result.node)
    return result


@moves("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    if bits_in(dtype := dtype_of(to)) != bits_in(x.dtype):
        raise invalid(f"{x.dtype} and {dtype} differ in width")
    return x.bitcast(dtype)


@moves("Identity")
def identity(x: Value) -> Value:
    return x
