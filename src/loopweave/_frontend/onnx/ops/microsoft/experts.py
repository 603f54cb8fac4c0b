"""A mixture of experts. Each expert works only on the tokens that were routed to it."""

from __future__ import annotations

from collections.abc import Callable

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.ops.layers.normalization import softmax
from loopweave._frontend.onnx.ops.math import activations
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.ops.tensors.selection import compress, top_k
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.control import Iteration, loop
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import pad, reduce, reshape, take, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, constant, full, where
from loopweave._graph.nodes import INT64
from loopweave._support.symbolic import Dim, product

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
    is_gated = one_of(activation_type, "activation_type", "swiglu", *_ACTIVATIONS) == "swiglu"
    if third is not None or third_bias is not None or (is_gated and swiglu_fusion != 1):
        raise invalid("a gate is supported only interleaved with the first projection, with swiglu_fusion=1")
    if use_sparse_mixer or swiglu_limit_after_activation:
        raise invalid("use_sparse_mixer and swiglu_limit_after_activation are not supported")
    tokens, count = reshape(widened(x), [product(x.shape[:-1]), x.shape[-1]]), logits.shape[1]
    require_equal(logits.shape[0], tokens.shape[0], "the router has a row for each token")
    for parameter in (up, up_bias, down, down_bias):
        if parameter is not None:
            require_equal(parameter.shape[0], count, f"the router chooses from {count} experts")
    # Of experts that tie, ONNX Runtime takes the last.
    shares, chosen = top_k(softmax(widened(logits), opset=13).slice(1, count - 1, count, -1), k)
    if normalize_routing_weights:
        shares = shares / reduce("add", shares, [1])

    def activated(hidden: Tensor) -> Tensor:
        if not is_gated:
            return _ACTIVATIONS[activation_type](hidden)
        gate, value = (hidden.slice(1, start, hidden.shape[1] // 2, 2) for start in (0, 1))
        if swiglu_limit is not None:
            gate, value = activations.clip(gate, None, swiglu_limit), value.clamp(-swiglu_limit, swiglu_limit)
        return activations.swish(gate, alpha=activation_alpha) * (value + activation_beta)

    def add_expert(expert: Dim, carried: list[Tensor]) -> Iteration:
        def dense(rows: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
            sums = matmul(rows, transposed(widened(weights).select(0, expert)))
            return biased(sums, None if bias is None else bias.select(0, expert))

        share = reduce("add", where(chosen.equals(count - 1 - expert), shares, 0), [1])
        is_routed = share.permute([0]) > 0
        own = dense(activated(dense(compress(tokens, is_routed, axis=0), up, up_bias)), down, down_bias)
        # The other tokens read a row of zeros in front.
        places = where(is_routed, prefix("add", is_routed.cast(INT64), 0), 0)
        spread = take(pad(own, [(1, 0), (0, 0)], constant(0, own.dtype)), 0, places, trusted=True)
        return Iteration([carried[0] + spread * share])

    require_equal(down.shape[1], x.shape[-1], "the experts must give as many features as they take")
    return reshape(loop(count, [full(tokens.shape, 0, tokens.dtype)], add_expert)[0], x.shape).cast(x.dtype)
