"""Decompositions, which PyTorch lacks, of the single ops that `torch.nn`'s transformer layers become at inference."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

_PADDING_MASK = 1


def _attention(
    query: Tensor, key: Tensor, value: Tensor, width: int, heads: int,
    weights: Tensor, biases: Tensor, out_weight: Tensor, out_bias: Tensor,
    mask: Tensor | None = None, need_weights: bool = True, average: bool = True, mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    query, key, value = (
        functional.linear(x, weight, bias).unflatten(-1, (heads, width // heads)).transpose(1, 2)
        for x, weight, bias in zip((query, key, value), weights.chunk(3), biases.chunk(3))
    )
    scores = query @ key.transpose(2, 3) / math.sqrt(width // heads)
    if mask is not None:
        # These ops take any mask as a flag for each key, whatever its numbers.
        scores = scores.masked_fill((mask[:, None, None] if mask_type == _PADDING_MASK else mask) != 0, -math.inf)
    shares = scores.softmax(-1)
    result = functional.linear((shares @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, result.new_empty(0)
    return result, shares.mean(1) if average else shares


def _encoder_layer(
    x: Tensor, width: int, heads: int, weights: Tensor, biases: Tensor, out_weight: Tensor, out_bias: Tensor,
    use_gelu: bool, norm_first: bool, eps: float, scale_1: Tensor, shift_1: Tensor, scale_2: Tensor, shift_2: Tensor,
    up_weight: Tensor, up_bias: Tensor, down_weight: Tensor, down_bias: Tensor,
    mask: Tensor | None = None, mask_type: int | None = None,
) -> Tensor:  # fmt: skip
    def attend(y: Tensor) -> Tensor:
        return _attention(y, y, y, width, heads, weights, biases, out_weight, out_bias, mask, False, False, mask_type)[
            0
        ]

    def feed_forward(y: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, up_weight, up_bias)), down_weight, down_bias)

    for step, scale, shift in ((attend, scale_1, shift_1), (feed_forward, scale_2, shift_2)):
        if norm_first:
            x = x + step(functional.layer_norm(x, (width,), scale, shift, eps))
        else:
            x = functional.layer_norm(x + step(x), (width,), scale, shift, eps)
    return x


FUSED_LAYERS = {
    torch.ops.aten._native_multi_head_attention.default: _attention,
    torch.ops.aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
