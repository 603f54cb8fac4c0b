"""A mixture of experts. Each expert works only on the tokens that were routed to it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from loopweave._frontend.onnx.operands import as_int64, one_of, to_rank
from loopweave._frontend.onnx.ops.layers.normalization import softmax
from loopweave._frontend.onnx.ops.math import activations
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.ops.microsoft.quantized.blocks import fields
from loopweave._frontend.onnx.ops.tensors.indexing import gather_elements
from loopweave._frontend.onnx.ops.tensors.selection import compress, top_k
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.control import Iteration, branch, loop
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import pad, reduce, reshape, take, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.tensor import Tensor, apply, constant, full, where
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._support.symbolic import Dim, product

_Layer = Callable[[Tensor, Dim], Tensor]
"""Of some tokens, and the number of an expert."""
_ONLY_FOR_CUDA = "a third projection, scales for floats, use_sparse_mixer and a late limit are not supported"
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": activations.relu,
    "gelu": lambda x: activations.gelu(x, approximate="tanh"),
    "silu": activations.swish,
    "identity": lambda x: x,
}


@lowers("com.microsoft.MoE")
def mixture(
    x: Tensor,
    logits: Tensor,
    up: Tensor,
    up_bias: Tensor | None,
    down: Tensor,
    down_bias: Tensor | None = None,
    third: Tensor | None = None,
    third_bias: Tensor | None = None,
    *,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: str = "relu",
    k: int = 1,
    normalize_routing_weights: int = 0,
    swiglu_fusion: int = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: int = 0,
    use_sparse_mixer: int = 0,
) -> Tensor:
    if third is not None or third_bias is not None or use_sparse_mixer or swiglu_limit_after_activation:
        raise invalid(_ONLY_FOR_CUDA)
    activate = _activation(activation_type, swiglu_fusion, swiglu_limit, activation_alpha, activation_beta)

    def layer(weights: Tensor, bias: Tensor | None) -> _Layer:
        require_equal(weights.shape[0], logits.shape[1], "there are not as many experts as the router chooses from")
        return partial(_dense, lambda expert: widened(weights).select(0, expert), bias)

    routes = _routes(logits, None, k, normalize_routing_weights)
    return _mixed(x, routes, logits.shape[1], layer(up, up_bias), activate, layer(down, down_bias))


@lowers("com.microsoft.QMoE")
def quantized_mixture(
    x: Tensor,
    logits: Tensor,
    up: Tensor,
    up_scales: Tensor,
    up_bias: Tensor | None,
    down: Tensor,
    down_scales: Tensor,
    down_bias: Tensor | None = None,
    third: Tensor | None = None,
    third_scales: Tensor | None = None,
    third_bias: Tensor | None = None,
    up_zeros: Tensor | None = None,
    down_zeros: Tensor | None = None,
    third_zeros: Tensor | None = None,
    router_weights: Tensor | None = None,
    *float_scales: Tensor | None,
    accuracy_level: int = 0,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: str = "relu",
    block_size: int = 0,
    expert_weight_bits: int = 4,
    fc1_expert_weight_bits: int = 0,
    fc2_expert_weight_bits: int = 0,
    fc3_expert_weight_bits: int = 0,
    k: int = 1,
    normalize_routing_weights: int = 0,
    quant_type: str = "int",
    swiglu_fusion: int = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: int = 0,
    use_sparse_mixer: int = 0,
    weights_prepacked: int = -1,
) -> Tensor:
    """An expert's weights become float32 each time that it is used, which meets any `accuracy_level`."""
    others = third, third_scales, third_bias, third_zeros, *float_scales
    if any(other is not None for other in others) or use_sparse_mixer or swiglu_limit_after_activation:
        raise invalid(_ONLY_FOR_CUDA)
    if quant_type != "int" or weights_prepacked == 1:
        raise invalid("only integer weights that are not prepacked are supported")
    activate = _activation(activation_type, swiglu_fusion, swiglu_limit, activation_alpha, activation_beta)

    def layer(packed: Tensor, scales: Tensor, zeros: Tensor | None, bias: Tensor | None, bits: int) -> _Layer:
        for parameter in (packed, scales, zeros or scales):
            require_equal(parameter.shape[0], logits.shape[1], "there are not as many experts as the router has")
        return partial(_dense, partial(_decoded, packed, scales, zeros, bits or expert_weight_bits, block_size), bias)

    first = layer(up, up_scales, up_zeros, up_bias, fc1_expert_weight_bits)
    second = layer(down, down_scales, down_zeros, down_bias, fc2_expert_weight_bits)
    # The router of this op always shares out the whole of a token among the experts that it picks.
    routes = _routes(logits, router_weights, k, normalize_routing_weights or router_weights is None)
    return _mixed(x, routes, logits.shape[1], first, activate, second)


def _decoded(packed: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, block_size: int, expert: Dim) -> Tensor:
    if bits not in (2, 4, 8) or any(t.dtype != np.uint8 for t in (packed, zeros or packed)):
        raise invalid("the weights and their zero points must be bytes that hold numbers of 2, 4 or 8 bits")
    codes, own = fields(packed.select(0, expert), bits).cast(FLOAT32), scales.select(0, expert).cast(FLOAT32)
    (rows, columns), blocks = codes.shape, own.shape[1] if own.rank == 2 else 1
    require_equal(own.shape[0], rows, "the scales do not suit the weights")
    require_equal(blocks * (block_size if own.rank == 2 else columns), columns, "the scales do not suit the blocks")
    require_le(1, blocks, "the weights are empty")
    middle = constant(1 << bits - 1, FLOAT32)
    if zeros is not None:
        require_equal(zeros.rank, scales.rank, "the zero points do not suit the scales")
        middle = fields(zeros.select(0, expert), bits).cast(FLOAT32)
        require_le(own.shape[-1], middle.shape[-1], "the zero points do not suit the scales")
        middle = to_rank(middle.slice(own.rank - 1, 0, own.shape[-1]), 3)
    return reshape((reshape(codes, [rows, blocks, columns // blocks]) - middle) * to_rank(own, 3), codes.shape)


def _dense(weights_of: Callable[[Dim], Tensor], bias: Tensor | None, rows: Tensor, expert: Dim) -> Tensor:
    sums = matmul(rows, transposed(weights_of(expert)))
    return sums if bias is None else biased(sums, take(bias, 0, as_int64(expert)))


def _activation(kind: str, fusion: int, limit: float | None, alpha: float, beta: float) -> Callable[[Tensor], Tensor]:
    if one_of(kind, "activation_type", "swiglu", *_ACTIVATIONS) != "swiglu":
        return _ACTIVATIONS[kind]
    if fusion != 1:
        raise invalid("a gate is supported only interleaved with the first projection, with swiglu_fusion=1")

    def gated(hidden: Tensor) -> Tensor:
        gate, value = (hidden.slice(1, start, hidden.shape[1] // 2, 2) for start in (0, 1))
        if limit is not None:
            gate, value = activations.clip(gate, None, limit), value.clamp(-limit, limit)
        return activations.swish(gate, alpha=alpha) * (value + beta)

    return gated


def _routes(logits: Tensor, weights: Tensor | None, count: int, is_normalised: int) -> tuple[Tensor, Tensor]:
    """For each token, the experts that it goes to and their shares. Of experts that tie, the last is taken."""
    last = logits.shape[1] - 1
    chosen = -top_k(logits.slice(1, last, last + 1, -1), count)[1] + last
    shares = gather_elements(
        softmax(widened(logits), opset=13) if weights is None else widened(weights), chosen, axis=1
    )
    return chosen, shares / reduce("add", shares, [1]) if is_normalised else shares


def _mixed(
    x: Tensor, routes: tuple[Tensor, Tensor], count: Dim, up: _Layer, activate: Callable[[Tensor], Tensor], down: _Layer
) -> Tensor:
    tokens, (chosen, shares) = reshape(widened(x), [product(x.shape[:-1]), x.shape[-1]]), routes
    require_equal(chosen.shape[0], tokens.shape[0], "the router has a row for each token")

    def add_expert(expert: Dim, carried: list[Tensor]) -> Iteration:
        share = reduce("add", where(chosen.equals(expert), shares, 0), [1])
        is_routed = apply("ne", share.permute([0]), 0)

        def added() -> list[Tensor]:
            own = down(activate(up(compress(tokens, is_routed, axis=0), expert)), expert)
            require_equal(own.shape[1], x.shape[-1], "the experts must give as many features as they take")
            # The other tokens read a row of zeros in front.
            places = where(is_routed, prefix("add", is_routed.cast(INT64), 0), 0)
            spread = take(pad(own, [(1, 0), (0, 0)], constant(0, own.dtype)), 0, places, trusted=True)
            return [carried[0] + spread * share]

        return Iteration(branch(reduce("max", is_routed, [0]).permute([]), added, lambda: carried))

    return reshape(loop(count, [full(tokens.shape, 0, tokens.dtype)], add_expert)[0], x.shape).cast(x.dtype)
