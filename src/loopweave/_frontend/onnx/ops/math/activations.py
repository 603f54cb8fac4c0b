"""Activation functions. A NaN passes through each of them."""

from __future__ import annotations

import functools
import math

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import widened
from loopweave._graph.build.tensor import Tensor, apply, where
from loopweave._graph.nodes import FLOAT64

# erfc(x / sqrt(2)) to the power -1/8, highest power first. Made by tools/fit_polynomials.py.
_NORMAL_TAIL = (
    9.47812787166936e-08, -1.259783143749469e-06, 9.294278284520693e-06, -3.077976295841569e-05,
    0.00010351707312613985, 0.00014427968859999498, 0.0009126514169073404, 0.00864749431109829,
    0.044768275943813475, 0.09973514918099344, 1.0,
)  # fmt: skip
_NORMAL_REACH = 14


@lowers("Relu")
def relu(x: Tensor) -> Tensor:
    return apply("max", x, 0)


@lowers("Clip")
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    for op, limit in (("max", min), ("min", max)):
        if limit is not None:
            x = apply(op, x, limit.permute([]) if isinstance(limit, Tensor) and limit.size == 1 else limit)
    return x


@lowers("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return where(x < 0, x * alpha, x)


@lowers("PRelu")
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    return where(x < 0, x * slope, x)


@lowers("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return where(x <= alpha, 0, x)


@lowers("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return where(x < 0, apply("expm1", x) * alpha, x)


@lowers("Selu")
def selu(x: Tensor, *, alpha: float = 1.67326319217681884765625, gamma: float = 1.05070102214813232421875) -> Tensor:
    return elu(x, alpha=alpha) * gamma


@lowers("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return apply("max", x, 0) + apply("min", apply("expm1", x / alpha) * alpha, 0)


@lowers("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    return (1 / (apply("exp", -widened(x)) + 1)).cast(x.dtype)


@lowers("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return clip(x * alpha + beta, 0, 1)


@lowers("HardSwish")
def hard_swish(x: Tensor) -> Tensor:
    return x * hard_sigmoid(x, alpha=1 / 6)


@lowers("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return x * sigmoid(x * alpha)


@lowers("Softplus")
def softplus(x: Tensor) -> Tensor:
    return relu(x) + apply("log1p", apply("exp", -apply("abs", x)))


@lowers("Softsign")
def softsign(x: Tensor) -> Tensor:
    return x / (apply("abs", x) + 1)


@lowers("Mish")
def mish(x: Tensor) -> Tensor:
    return x * apply("tanh", softplus(x))


@lowers("Gelu")
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    """In float32 neither form subtracts from 1, which would lose the small results of negative inputs."""
    wide = widened(x)
    if one_of(approximate, "approximate", "none", "tanh") == "tanh":
        slope = -2 * math.sqrt(2 / math.pi)
        return (wide / (apply("exp", wide * (wide * wide * (0.044715 * slope) + slope)) + 1)).cast(x.dtype)
    if wide.dtype == FLOAT64:
        return x * (apply("erf", x * math.sqrt(0.5)) * 0.5 + 0.5)
    size = apply("abs", wide)
    power = functools.reduce(
        lambda total, c: total * size + c, _NORMAL_TAIL[2:], size * _NORMAL_TAIL[0] + _NORMAL_TAIL[1]
    )
    for _ in range(3):
        power = power * power
    return (relu(wide) - where(size < _NORMAL_REACH, size * 0.5 / power, 0)).cast(x.dtype)


@lowers("Shrink")
def shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    real = x if x.dtype.kind == "f" else x.cast(FLOAT64)
    return where(real < -lambd, real + bias, where(real <= lambd, 0, real - bias)).cast(x.dtype)
