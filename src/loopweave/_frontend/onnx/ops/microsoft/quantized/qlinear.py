"""The QLinear family: a float op between dequantised inputs and a quantised result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.operands import normal_axes, only
from loopweave._frontend.onnx.ops.layers import pooling, quantization
from loopweave._frontend.onnx.ops.layers.normalization import softmax
from loopweave._frontend.onnx.ops.math.activations import leaky_relu, sigmoid
from loopweave._frontend.onnx.ops.math.reductions import average, global_average_pool
from loopweave._frontend.onnx.ops.microsoft.fused_layers import on_channels_second
from loopweave._frontend.onnx.ops.tensors.shapes import concat
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.slides import slides_of
from loopweave._frontend.onnx.validation import malformed
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, where
from loopweave._graph.nodes import FLOAT32


def real(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    """Of a tensor that has one scale."""
    return quantization.dequantize(x, only(scale, "a scale"), None if zero is None else only(zero, "a zero point"))


def _quantized(y: Tensor, scale: Tensor, zero: Tensor | None, like: Tensor) -> Tensor:
    zero = constant(0, like.dtype) if zero is None else only(zero, "the result's zero point")
    return quantization.quantize(y, only(scale, "the result's scale"), zero)


@lowers("com.microsoft.QuantizeLinear", any_type=True)
def quantize(x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1) -> Tensor:
    return quantization.quantize(x, scale, zero, axis=axis)


@lowers("com.microsoft.DequantizeLinear", any_type=True)
def dequantize(x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1) -> Tensor:
    return quantization.dequantize(x, scale, zero, axis=axis)


@lowers("com.microsoft.QLinearAdd")
def add(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor | None,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
) -> Tensor:
    """In the steps of ONNX Runtime's kernel, which need no division, so that ties go the same way."""
    if a.dtype.name not in ("uint8", "int8") or any(t.dtype != a.dtype for t in (b, a_zero, b_zero, zero) if t):
        raise invalid("its operands and zero points must be 8-bit integers of one type")
    a_ratio, b_ratio = (only(own, "a scale") / only(scale, "the result's scale") for own in (a_scale, b_scale))
    a_shift, b_shift, shift = (
        constant(0, FLOAT32) if t is None else only(t, "a zero point").cast(FLOAT32) for t in (a_zero, b_zero, zero)
    )
    rest = b.cast(FLOAT32) * b_ratio + (shift - (a_ratio * a_shift + b_ratio * b_shift))
    return quantization.saturated(a.cast(FLOAT32) * a_ratio + rest, constant(0, a.dtype))


@lowers("com.microsoft.QLinearMul")
def multiply(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor | None,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
) -> Tensor:
    return _quantized(real(a, a_scale, a_zero) * real(b, b_scale, b_zero), scale, zero, a)


@lowers("com.microsoft.QLinearWhere")
def select(
    condition: Tensor,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    return _quantized(where(condition, real(a, a_scale, a_zero), real(b, b_scale, b_zero)), scale, zero, a)


@lowers("com.microsoft.QLinearConcat")
def concatenate(scale: Tensor, zero: Tensor, *triples: Tensor, axis: int) -> Tensor:
    if not triples or len(triples) % 3:
        raise malformed("each part needs its values, a scale and a zero point")
    parts = (real(*triples[start : start + 3]) for start in range(0, len(triples), 3))
    return concat(*(_quantized(part, scale, zero, zero) for part in parts), axis=axis)


@lowers("com.microsoft.QLinearSigmoid")
def logistic(x: Tensor, x_scale: Tensor, x_zero: Tensor | None, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return _quantized(sigmoid(real(x, x_scale, x_zero)), scale, zero, x)


@lowers("com.microsoft.QLinearLeakyRelu")
def leaky(
    x: Tensor, x_scale: Tensor, x_zero: Tensor | None, scale: Tensor, zero: Tensor | None = None, *, alpha: float = 0.01
) -> Tensor:
    return _quantized(leaky_relu(real(x, x_scale, x_zero), alpha=alpha), scale, zero, x)


@lowers("com.microsoft.QLinearSoftmax")
def normalized_exponential(
    x: Tensor, x_scale: Tensor, x_zero: Tensor | None, scale: Tensor, zero: Tensor, *, axis: int = -1, **version: Any
) -> Tensor:
    """`version` holds the attribute `opset`, which as a parameter would name the domain's."""
    if version.keys() != {"opset"} or not isinstance(version["opset"], int):
        raise malformed("its attributes are 'axis' and the integer 'opset'")
    shares = softmax(real(x, x_scale, x_zero), axis=axis, opset=version["opset"])
    # ONNX Runtime takes a whole number of steps for the range from 0 to 1.
    steps = apply("floor", 1 / only(scale, "the result's scale"))
    return _quantized(shares * steps, constant(1, steps.dtype), zero, x)


@lowers("com.microsoft.QLinearAveragePool")
def average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    def pool(image: Tensor) -> Tensor:
        slides = slides_of(image, kernel_shape, auto_pad, pads, strides, None, ceil_mode)
        # Unlike AveragePool, it counts what ceil mode adds beyond the pads.
        if count_include_pad:
            return pooling.mean_of_all_taps(image, slides)
        return pooling.mean_of_taps_inside(image, slides, with_pads=False)

    return _quantized(on_channels_second(pool, real(x, x_scale, x_zero), channels_last), scale, zero, x)


@lowers("com.microsoft.QLinearGlobalAveragePool")
def global_pool(
    x: Tensor, x_scale: Tensor, x_zero: Tensor, scale: Tensor, zero: Tensor, *, channels_last: int = 0
) -> Tensor:
    return _quantized(on_channels_second(global_average_pool, real(x, x_scale, x_zero), channels_last), scale, zero, x)


@lowers("com.microsoft.QLinearReduceMean")
def reduce_mean(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axes: Sequence[int],
    keepdims: int,
) -> Tensor:
    reduced = normal_axes(axes or range(x.rank), x.rank)
    mean = average(real(x, x_scale, x_zero), reduced)
    return _quantized(mean.permute([a for a in range(x.rank) if keepdims or a not in reduced]), scale, zero, x)


@lowers("com.microsoft.QLinearConv")
def convolution(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weights: Tensor,
    weights_scale: Tensor,
    weights_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    channels_last: int = 0,
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    def convolve(image: Tensor) -> Tensor:
        return quantization.quantized_conv(
            image, x_scale, x_zero, weights, weights_scale, weights_zero, scale, zero, bias, auto_pad=auto_pad,
            dilations=dilations, group=group, kernel_shape=kernel_shape, pads=pads, strides=strides,
        )  # fmt: skip

    return on_channels_second(convolve, x, channels_last)
