"""Products, convolutions, norms and attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.operands import along
from loopweave._frontend.onnx.ops.layers import convolution, normalization
from loopweave._frontend.onnx.ops.math.matrices import matmul
from loopweave._frontend.torch.registry import Call, Operand, lowers, typed
from loopweave._graph.attention import Rules, attend
from loopweave._graph.build.primitives import reshape
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, full, iota, where
from loopweave._graph.nodes import BOOL
from loopweave._support.symbolic import Dim


@lowers("mm.default", "bmm.default", "mv.default", "dot.default")
def product(_: Call, lhs: Tensor, rhs: Tensor) -> Tensor:
    return matmul(lhs, rhs)


@lowers("addmm.default", "baddbmm.default")
def product_with_bias(call: Call, bias: Tensor, lhs: Tensor, rhs: Tensor, beta: Operand, alpha: Operand) -> Tensor:
    result = matmul(lhs, rhs) * typed(alpha, call.working)
    return result if beta == 0 else result + bias * typed(beta, call.working)


def for_each_axis(values: Sequence[Dim], rank: int) -> list[int]:
    """One number stands for all."""
    if not all(isinstance(value, int) for value in values):
        raise invalid("its window depends on the sizes")
    return [value for value in values if isinstance(value, int)] * (rank // len(values))


@lowers("convolution.default")
def convolve(
    _: Call,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    stride: Sequence[Dim],
    padding: Sequence[Dim],
    dilation: Sequence[Dim],
    is_transposed: bool,
    output_padding: Sequence[Dim],
    groups: int,
) -> Tensor:
    strides, pads, dilations = (for_each_axis(values, x.rank - 2) for values in (stride, padding, dilation))
    if not is_transposed:
        return convolution.convolution(
            x, weights, bias, strides=strides, pads=pads * 2, dilations=dilations, group=groups
        )
    extra = for_each_axis(output_padding, x.rank - 2)
    return convolution.transposed_convolution(
        x, weights, bias, strides=strides, pads=pads * 2, dilations=dilations, group=groups, output_padding=extra
    )


def _scaled_and_shifted(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * typed(weight, x.dtype)
    return x if bias is None else x + typed(bias, x.dtype)


@lowers("native_layer_norm.default")
def layer_norm(
    _: Call, x: Tensor, shape: Sequence[Dim], weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor]:
    standard, *statistics = normalization.standardize(x, range(x.rank - len(shape), x.rank), eps)
    return [_scaled_and_shifted(standard, weight, bias), *statistics]


@lowers("native_group_norm.default")
def group_norm(
    _: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None, *sizes_groups_and_eps: float
) -> list[Tensor]:
    *_sizes, groups, eps = sizes_groups_and_eps
    batch, channels, *rest = x.shape
    grouped = reshape(x, [batch, int(groups), channels // int(groups), *rest])
    standard, *statistics = normalization.standardize(grouped, range(2, grouped.rank), eps)
    weight, bias = (vector and along(vector, 1, x.rank) for vector in (weight, bias))
    return [_scaled_and_shifted(reshape(standard, x.shape), weight, bias), *statistics]


@lowers("_native_batch_norm_legit_no_training.default")
def batch_norm(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _momentum: float,
    eps: float,
) -> list[Tensor]:
    if any(call.is_used[1:]):
        raise invalid("only its first result is supported")
    weight, bias = weight or full(mean.shape, 1, x.dtype), bias or full(mean.shape, 0, x.dtype)
    return normalization.batch_normalization(x, weight, bias, mean, variance, epsilon=eps)


@lowers("_scaled_dot_product_flash_attention_for_cpu.default")
def attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> list[Tensor]:
    (batch, heads, tokens, depth), length = query.shape, key.shape[2]
    if dropout or any(call.is_used[1:]) or not all(isinstance(size, int) for size in (heads, depth, key.shape[1])):
        raise invalid("it must have no dropout, one result, and heads of a fixed number and size")
    assert isinstance(depth, int)
    others = [iota(batch, 0, 0), iota(batch, length, 0)]
    if mask is not None:
        bias = where(mask, 0, full([], -math.inf, query.dtype)) if mask.dtype == BOOL else typed(mask, query.dtype)
        others.append(bias.broadcast([batch, heads, tokens, length]))
    rules = Rules(depth**-0.5 if scale is None else scale, is_causal, has_bias=mask is not None)
    key, value = (own.broadcast([batch, *own.shape[1:]]) for own in (key, value))
    return [attend(query, key, value, others, rules).permute([0, 2, 1, 3])]


@lowers("_scaled_dot_product_flash_attention.default")
def flash_attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    _debugs: bool,
    scale: float | None,
) -> list[Tensor]:
    if is_causal:
        require_equal(query.shape[2], key.shape[2], "with a causal mask, there must be a key for each query")
    return attention(call, query, key, value, dropout, is_causal, None, scale)


@lowers("_scaled_dot_product_efficient_attention.default", "_scaled_dot_product_cudnn_attention.default")
def attention_with_bias(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    _logs: bool,
    dropout: float,
    is_causal: bool,
    *rest: Any,
) -> list[Tensor]:
    """The last argument is the scale."""
    return attention(call, query, key, value, dropout, is_causal, mask, rest[-1])
