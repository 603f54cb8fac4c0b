"""Layers around an exact product of integers: dense, attention and LSTM; and quantised embeddings."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._frontend.onnx.operands import only
from loopweave._frontend.onnx.ops.layers import recurrent
from loopweave._frontend.onnx.ops.layers.quantization import dynamic_quantize, matmul_integer, saturated
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.microsoft.attention import attend
from loopweave._frontend.onnx.ops.microsoft.fused import biased, normalized_embeddings
from loopweave._frontend.onnx.ops.microsoft.heads import split_features, split_heads
from loopweave._frontend.onnx.ops.microsoft.quantized.qlinear import real
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.validation import malformed
from loopweave._graph.build.primitives import take, widened
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, iota
from loopweave._graph.nodes import FLOAT32, INT32


def _single(parameter: Tensor) -> Tensor:
    """A scalar if it has one element, so that it adds no axes to a result."""
    return parameter.permute([]) if parameter.size == 1 else parameter


@lowers("com.microsoft.MatMulInteger16")
def matmul_of_shorts(a: Tensor, b: Tensor) -> Tensor:
    if {a.dtype.name, b.dtype.name} != {"int16"}:
        raise invalid(f"it multiplies int16, not {a.dtype} and {b.dtype}")
    return matmul(a.cast(INT32), b.cast(INT32))


@lowers("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    factor = widened(_single(a_scale)) * widened(_single(b_scale))
    return biased(matmul_integer(a, b, a_zero, b_zero).cast(FLOAT32) * factor, bias).cast(a_scale.dtype)


@lowers("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    values, scale, zero = dynamic_quantize(a)
    return matmul_to_float(values, b, scale, b_scale, zero, b_zero, bias)


@lowers("com.microsoft.QGemm")
def gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    """The result is float32 unless it has a scale. `c` is in the units of the sums, so `alpha` scales it too."""
    if (scale is None) != (zero is None):
        raise malformed("the result has a scale and a zero point, or neither")
    lhs, rhs = (transposed(x) if flips else x for x, flips in ((a, transA), (b, transB)))
    sums = matmul_integer(lhs, rhs, only(a_zero, "a_zero_point"), b_zero)
    sums, factor = sums if c is None else sums + c, only(a_scale, "a_scale") * alpha * _single(b_scale)
    if scale is None or zero is None:
        return sums.cast(FLOAT32) * factor
    return saturated(sums.cast(FLOAT32) * (factor / only(scale, "y_scale")), only(zero, "y_zero_point"))


@lowers("com.microsoft.QAttention")
def attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weights_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weights_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int,
) -> list[Tensor]:
    """Only the projections are in integers."""
    if do_rotary:
        raise invalid("do_rotary is not supported")
    if past_present_share_buffer and past is not None:
        raise invalid("past_present_share_buffer is not supported")

    def third(parameter: Tensor, number: int) -> Tensor:
        return parameter if parameter.size == 1 else split_features(parameter, [weights.shape[1] // 3] * 3)[number]

    def heads(number: int) -> Tensor:
        matrix, factor, shift = (third(parameter, number) for parameter in (weights, weights_scale, bias))
        zero = None if weights_zero is None else third(weights_zero, number)
        return split_heads(matmul_to_float(x, matrix, widened(x_scale), factor, x_zero, zero, shift), num_heads)

    found = attend([*map(heads, range(3))], mask, past, None, mask_filter_value, scale, unidirectional, outputs)
    return [result.cast(bias.dtype) for result in found]


@lowers("com.microsoft.DynamicQuantizeLSTM")
def long_short_term(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None,
    lengths: Tensor | None,
    h: Tensor | None,
    c: Tensor | None,
    peepholes: Tensor | None,
    w_scale: Tensor,
    w_zero: Tensor,
    r_scale: Tensor,
    r_zero: Tensor,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
) -> list[Tensor]:
    """All the inputs share one scale, and the state gets one at each step."""

    def product_with(scale: Tensor, zero: Tensor) -> recurrent.Product:
        return lambda values, matrix, way: dynamic_matmul(values, matrix, scale.select(0, way), zero.select(0, way))

    operands = x, transposed(w), transposed(r), b, lengths
    return recurrent.long_short_layer(
        operands, [h, c], peepholes, input_forget, (product_with(w_scale, w_zero), product_with(r_scale, r_zero)),
        activation_alpha=activation_alpha, activation_beta=activation_beta, activations=activations, clip=clip,
        direction=direction, hidden_size=hidden_size,
    )  # fmt: skip


@lowers("com.microsoft.QEmbedLayerNormalization")
def embed_layer_normalization(
    ids: Tensor,
    segments: Tensor | None,
    by_word: Tensor,
    by_position: Tensor,
    by_segment: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None,
    word_scale: Tensor,
    position_scale: Tensor,
    segment_scale: Tensor | None,
    gamma_scale: Tensor,
    beta_scale: Tensor,
    word_zero: Tensor,
    position_zero: Tensor,
    segment_zero: Tensor | None,
    gamma_zero: Tensor,
    beta_zero: Tensor,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = real(take(by_word, 0, ids), word_scale, word_zero)
    total = total + real(take(by_position, 0, iota(ids.shape[1])), position_scale, position_zero)
    if segments is not None and by_segment is not None:
        if segment_scale is None:
            raise malformed("the segments' table has no scale")
        total = total + real(take(by_segment, 0, segments), segment_scale, segment_zero)
    factor, shift = real(gamma, gamma_scale, gamma_zero), real(beta, beta_scale, beta_zero)
    return normalized_embeddings(total, factor, shift, mask, epsilon)
