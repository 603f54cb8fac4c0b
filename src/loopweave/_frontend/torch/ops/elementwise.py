"""Arithmetic, comparisons, logic and activations, with PyTorch's promotion of types."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from loopweave._frontend.onnx.ops.math import activations, elementwise
from loopweave._frontend.torch.registry import Call, Operand, lowers, moves, typed, working_type
from loopweave._graph.build.tensor import Tensor, apply, where
from loopweave._graph.nodes import BOOL


def _truncated(x: Tensor) -> Tensor:
    return where(x < 0, apply("ceil", x), apply("floor", x))


def _is_negative(x: Tensor) -> Tensor:
    return x.bitcast(np.dtype(f"i{x.dtype.itemsize}")) < 0


def _arctangent(y: Tensor, x: Tensor) -> Tensor:
    rise, run = apply("abs", y), apply("abs", x)
    # Equal sizes would make a NaN of two zeros or two infinities.
    angle = apply("atan", where(y.equals(0) & x.equals(x), 0, where(rise.equals(run), 1, rise / run)))
    angle = where(_is_negative(x), math.pi - angle, angle)
    return where(_is_negative(y), -angle, angle)


def _power(base: Tensor, exponent: Tensor) -> Tensor:
    return base | (exponent ^ True) if base.dtype == BOOL else elementwise.power(base, exponent)


_FUNCTIONS = "sqrt exp expm1 log log1p erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
# These work in their result's type.
_PROMOTING: dict[str, Callable[..., Tensor]] = {
    **{f"{name}.default": lambda x, op=name: apply(op, x) for name in _FUNCTIONS.split()},
    "log2.default": lambda x: apply("log", x) / math.log(2),
    "log10.default": lambda x: apply("log", x) / math.log(10),
    "exp2.default": lambda x: apply("pow", 2, x),
    "rsqrt.default": lambda x: 1 / apply("sqrt", x),
    "reciprocal.default": lambda x: 1 / x,
    "sigmoid.default": activations.sigmoid,
    "silu.default": activations.swish,
    "hardswish.default": activations.hard_swish,
    "hardsigmoid.default": lambda x: activations.hard_sigmoid(x, alpha=1 / 6),
    "relu.default": activations.relu,
    "neg.default": lambda x: -x,
    "abs.default": lambda x: apply("abs", x),
    "sign.default": lambda x: x if x.dtype == BOOL else (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype),
    "floor.default": lambda x: apply("floor", x) if x.dtype.kind == "f" else x,
    "ceil.default": lambda x: apply("ceil", x) if x.dtype.kind == "f" else x,
    "round.default": lambda x: apply("round", x) if x.dtype.kind == "f" else x,
    "trunc.default": lambda x: _truncated(x) if x.dtype.kind == "f" else x,
    "atan2.default": _arctangent,
    "mul.Tensor mul.Scalar": lambda x, y: x & y if x.dtype == BOOL else x * y,
    "div.Tensor div.Scalar": lambda x, y: x / y,
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": elementwise.mod,
    "fmod.Tensor fmod.Scalar": lambda x, y: apply("rem", x, y),
    "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": _power,
    "maximum.default": lambda x, y: apply("max", x, y),
    "minimum.default": lambda x, y: apply("min", x, y),
    "bitwise_and.Tensor bitwise_and.Scalar logical_and.default": lambda x, y: x & y,
    "bitwise_or.Tensor bitwise_or.Scalar logical_or.default": lambda x, y: x | y,
    "bitwise_xor.Tensor bitwise_xor.Scalar logical_xor.default": lambda x, y: x ^ y,
    "bitwise_not.default logical_not.default": elementwise.invert,
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Scalar": lambda x, y: x << y,
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Scalar": lambda x, y: x >> y,
}


def _promoting(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda call, *operands: function(*(typed(operand, call.working) for operand in operands))


def _comparing(op: str, is_swapped: bool) -> Callable[..., Tensor]:
    def compare(call: Call, *operands: Operand) -> Tensor:
        assert call.promoted is not None
        kind = np.dtype(np.uint8) if call.promoted == BOOL else working_type(call.promoted)
        x, y = (typed(typed(operand, call.promoted), kind) for operand in operands)
        return apply(op, y, x) if is_swapped else apply(op, x, y)

    return compare


for _names, _function in _PROMOTING.items():
    lowers(*_names.split())(_promoting(_function))
for _name, _op in {"eq": "eq", "ne": "ne", "lt": "lt", "le": "le", "gt": "lt", "ge": "le"}.items():
    moves(f"{_name}.Tensor", f"{_name}.Scalar")(_comparing(_op, is_swapped=_name != _op))


@lowers("add.Tensor", "add.Scalar")
def add(call: Call, x: Operand, y: Operand, alpha: Operand) -> Tensor:
    first, second, factor = (typed(operand, call.working) for operand in (x, y, alpha))
    return first | (second & factor) if call.dtype == BOOL else first + second * factor


@lowers("sub.Tensor", "sub.Scalar")
def subtract(call: Call, x: Operand, y: Operand, alpha: Operand) -> Tensor:
    return typed(x, call.working) - typed(y, call.working) * typed(alpha, call.working)


@lowers("div.Tensor_mode", "div.Scalar_mode")
def divide(call: Call, dividend: Operand, divisor: Operand, rounding_mode: str | None) -> Tensor:
    x, y = typed(dividend, call.working), typed(divisor, call.working)
    if rounding_mode != "floor":
        return _truncated(x / y) if rounding_mode and x.dtype.kind == "f" else x / y
    rest = apply("rem", x, y)
    falls_short = (apply("ne", rest, 0) & ((rest < 0) ^ (y < 0))).cast(x.dtype)
    if x.dtype.kind != "f":
        return x / y - falls_short
    # The plain quotient may round up to a whole number that the exact one does not reach.
    return where(y.equals(0), x / y, apply("round", (x - rest) / y) - falls_short)


@lowers("round.decimals")
def round_to_decimals(_: Call, x: Tensor, decimals: int) -> Tensor:
    power = 10.0 ** abs(decimals)
    return apply("round", x * power) / power if decimals >= 0 else apply("round", x / power) * power


@lowers("isnan.default")
def is_nan(_: Call, x: Tensor) -> Tensor:
    return elementwise.is_nan(x)


@lowers("isinf.default")
def is_infinite(_: Call, x: Tensor) -> Tensor:
    return elementwise.is_inf(x) if x.dtype.kind == "f" else apply("ne", x, x)


@moves("where.self")
def select(call: Call, condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    return where(condition.cast(BOOL), typed(yes, call.dtype), typed(no, call.dtype))


@lowers("clamp.default", "clamp.Tensor", "hardtanh.default")
def clamp(call: Call, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    result = typed(x, call.working)
    for op, limit in (("max", low), ("min", high)):
        result = result if limit is None else apply(op, result, typed(limit, call.working))
    return result


@lowers("gelu.default")
def gelu(_: Call, x: Tensor, approximate: str) -> Tensor:
    return activations.gelu(x, approximate=approximate)


@lowers("leaky_relu.default")
def leaky_relu(_: Call, x: Tensor, slope: float) -> Tensor:
    return activations.leaky_relu(x, alpha=slope)


@lowers("elu.default")
def elu(_: Call, x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    return where(x > 0, x * scale, apply("expm1", x * input_scale) * (alpha * scale))
