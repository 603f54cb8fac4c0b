"""The layers of language models that carry a state of fixed size from token to token."""

from __future__ import annotations

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.ops.layers.convolution import convolution
from loopweave._frontend.onnx.ops.layers.normalization import root_mean_square
from loopweave._frontend.onnx.ops.math.activations import sigmoid, swish
from loopweave._frontend.onnx.ops.microsoft.heads import merge_heads, split_heads
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.validation import malformed
from loopweave._graph.build.control import Iteration, loop
from loopweave._graph.build.opaque_ops import along_last
from loopweave._graph.build.primitives import concatenate, reduce, reshape, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.tensor import Tensor, apply, full, scalar
from loopweave._graph.build.windows import channels_second
from loopweave._support.symbolic import Dim, product


@lowers("com.microsoft.CausalConvWithState")
def causal_convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    activation: str = "none",
    channels_last: int = 0,
    dilation: int = 1,
    input_channel_offset: int = 0,
    input_channels: int = 0,
    ndim: int = 1,
    state_channels_last: int = -1,
    state_length: int = 0,
    state_update_capacity: int = 0,
    state_window: int = 0,
) -> list[Tensor]:
    options = input_channel_offset, input_channels, state_length, state_update_capacity, state_window
    if any(options) or ndim != 1 or state_channels_last not in (-1, channels_last):
        raise invalid("only one spatial axis is supported, and none of the options for CUDA")
    if (not channels_last and x.rank != 3) or (past is not None and past.rank != x.rank):
        raise malformed("its input or its state has the wrong rank")

    def by_channel(values: Tensor) -> Tensor:
        flat = reshape(values, [*values.shape[:2], product(values.shape[2:])])
        return widened(channels_second(flat, 3) if channels_last else flat)

    def as_given(values: Tensor) -> Tensor:
        if channels_last:
            values = reshape(along_last(values, 1), [x.shape[0], values.shape[2], *x.shape[2:]])
        return values.cast(x.dtype)

    (batch, channels, length), kept = (new := by_channel(x)).shape, (weights.shape[2] - 1) * dilation
    old = full([batch, channels, kept], 0, new.dtype) if past is None else by_channel(past)
    require_equal(old.shape[2], kept, f"the state holds {kept} positions")
    whole = concatenate([old, new], 2)
    sums = convolution(whole, weights, bias, dilations=[dilation], group=fixed_size(channels, "the number of channels"))
    is_plain = one_of(activation, "activation", "none", "silu", "swish") == "none"
    return [as_given(sums if is_plain else swish(sums)), as_given(whole.slice(2, length, kept))]


@lowers("com.microsoft.LinearAttention")
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    kv_num_heads: int,
    q_num_heads: int,
    chunk_size: int = 64,
    scale: float = 0.0,
    state_window: int = 0,
    update_rule: str = "gated_delta",
) -> list[Tensor]:
    """The state has the axes batch, head, key feature and value feature. `chunk_size` is only a hint for speed."""
    one_of(update_rule, "update_rule", "linear", "gated", "delta", "gated_delta")
    if state_window:
        raise invalid("state_window is not supported")
    if ("gated" in update_rule and decay is None) or ("delta" in update_rule and beta is None):
        raise malformed(f"it lacks the decay or the beta that the rule {update_rule!r} needs")
    queries, values = split_heads(widened(query), q_num_heads), split_heads(widened(value), kv_num_heads)
    (batch, _, tokens, width), count = queries.shape, max(q_num_heads, kv_num_heads)
    if width == 0:
        raise malformed("its heads are empty")
    keys = _repeated(split_heads(widened(key), key.shape[2] // width), kv_num_heads)
    shape = (batch, kv_num_heads, width, values.shape[3])
    for found, wanted in zip(past.shape if past else shape, shape):
        require_equal(found, wanted, "the state does not suit the heads")

    def step(time: Dim, carried: list[Tensor]) -> Iteration:
        (state,), own, written = carried, keys.select(2, time).unsqueeze(3), values.slice(2, time, 1)
        if decay is not None and "gated" in update_rule:
            state = state * apply("exp", split_heads(widened(decay), kv_num_heads).select(2, time).unsqueeze(3))
        if beta is not None and "delta" in update_rule:
            written = (written - reduce("add", state * own, [2])) * widened(beta).select(1, time).unsqueeze(
                2
            ).unsqueeze(3)
        state = state + own * written
        read = _repeated(state, count) * _repeated(queries.select(2, time).unsqueeze(3), count)
        return Iteration([state], [reduce("add", read, [2]).select(2, 0)])

    state, results = loop(tokens, [full(shape, 0, queries.dtype) if past is None else widened(past)], step)
    factor = scale or 1 / apply("sqrt", scalar(width, queries.dtype))
    output = (merge_heads(results.permute([1, 2, 0, 3])) * factor).cast(query.dtype)
    return [output, state.cast(query.dtype if past is None else past.dtype)]


def _repeated(heads: Tensor, count: int) -> Tensor:
    """Each head serves a run of `count` heads."""
    batch, own, *rest = heads.shape
    if own == 0:
        raise malformed("it has no heads")
    require_equal(count % own, 0, f"{count} heads do not make {own} groups")
    return reshape(heads.unsqueeze(2).broadcast([batch, own, count // own, *rest]), [batch, count, *rest])


@lowers("com.microsoft.GatedRMSNorm")
def gated_normalization(
    x: Tensor, scale: Tensor, gate: Tensor, *, activation: str = "silu", epsilon: float = 1e-5
) -> Tensor:
    if (width := scale.size) == 0:
        raise malformed("its scale is empty")
    require_equal(x.shape[-1] % width, 0, f"{x.shape[-1]} features do not make heads of {width}")
    heads = reshape(widened(x), [*x.shape[:-1], x.shape[-1] // width, width])
    curve = sigmoid if one_of(activation, "activation", "silu", "swish", "sigmoid") == "sigmoid" else swish
    return (reshape(root_mean_square(heads, widened(scale), -1, epsilon)[0], x.shape) * curve(widened(gate))).cast(
        x.dtype
    )
