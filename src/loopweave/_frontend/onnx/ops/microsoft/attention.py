"""ONNX Runtime's attention ops. Heads have the axes batch, head, token and feature."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from loopweave._frontend.onnx.operands import along, known_sizes, only, to_rank
from loopweave._frontend.onnx.ops.layers.normalization import softmax
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.ops.tensors.scattering import update_cache
from loopweave._frontend.onnx.ops.tensors.shapes import split_parts
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import concatenate, pad, reshape, take, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, scalar, where
from loopweave._graph.nodes import INT64
from loopweave._support.symbolic import Dim, maximum


def _heads(x: Tensor, count: Dim) -> Tensor:
    batch, tokens, width = x.shape
    require_equal(width % count, 0, f"{width} features do not make {count} heads")
    return reshape(x, [batch, tokens, count, width // count]).permute([0, 2, 1, 3])


def _merged(x: Tensor) -> Tensor:
    batch, count, tokens, width = x.shape
    return reshape(x.permute([0, 2, 1, 3]), [batch, tokens, count * width])


def _split(x: Tensor, widths: Sequence[Dim]) -> list[Tensor]:
    return split_parts(x, widths, axis=-1, outputs=len(widths))


def _scores(query: Tensor, key: Tensor, scale: float) -> Tensor:
    """Each head of the keys serves a run of heads of the queries."""
    (batch, count, tokens, width), (_, groups, length, _) = query.shape, key.shape
    require_equal(count % groups, 0, f"{count} heads do not make {groups} groups")
    grouped = reshape(widened(query), [batch, groups, count // groups, tokens, width])
    scores = reshape(matmul(grouped, transposed(widened(key)).unsqueeze(2)), [batch, count, tokens, length])
    return scores * (scale or 1 / apply("sqrt", scalar(width, scores.dtype)))


def _attended(scores: Tensor, value: Tensor) -> Tensor:
    (batch, count, tokens, length), (_, groups, _, width) = scores.shape, value.shape
    weights = reshape(softmax(scores, opset=13), [batch, groups, count // groups, tokens, length])
    return _merged(reshape(matmul(weights, widened(value).unsqueeze(2)), [batch, count, tokens, width])).cast(
        value.dtype
    )


def _masked(scores: Tensor, mask: Tensor | None, bias: Tensor | None, penalty: float, past: Dim | None) -> Tensor:
    """With `past`, a token sees that many earlier ones, and the new ones up to itself."""
    batch, _, tokens, length = scores.shape
    if mask is not None:
        if mask.rank == 1:
            places, ends = iota(length), along(mask.cast(INT64), 0, 4)
            is_open = places < ends.slice(0, 0, batch)
            if mask.size == 2 * batch:
                is_open = is_open & (places >= ends.slice(0, batch, batch))
            else:
                require_equal(
                    mask.size, batch, "a mask of rank 1 has an end, or an end and a start, for each row", assumed=True
                )
        elif mask.rank in (2, 3):
            is_open = (mask.unsqueeze(1) if mask.rank == 2 else mask).unsqueeze(1) > 0
        else:
            raise invalid(f"a mask of rank {mask.rank} is not supported")
        scores = scores + where(is_open, 0, constant(penalty, scores.dtype))
    scores = biased(scores, bias and widened(bias))
    return scores if past is None else where(iota(length) <= iota(tokens, past).unsqueeze(1), scores, -math.inf)


def _refuse(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise invalid(f"{name} is not supported")


@lowers("com.microsoft.Attention")
def projected_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Sequence[int] | None = None,
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int,
) -> list[Tensor]:
    _refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    widths: Sequence[Dim] = qkv_hidden_sizes or [weights.shape[1] // 3] * 3
    shifts = [None] * 3 if bias is None else _split(bias, widths)
    query, key, value = (_heads(biased(matmul(x, w), b), num_heads) for w, b in zip(_split(weights, widths), shifts))
    if past is not None:
        require_equal(past.shape[0], 2, "the past holds keys and values")
        key, value = (concatenate([past.select(0, n), new], 2) for n, new in enumerate((key, value)))
    seen = key.shape[2] - query.shape[2] if unidirectional else None
    result = _attended(_masked(_scores(query, key, scale), mask, attention_bias, mask_filter_value, seen), value)
    return [result, concatenate([key.unsqueeze(0), value.unsqueeze(0)], 0)] if outputs > 1 else [result]


@lowers("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    cache_indirection: Tensor | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Tensor]:
    _refuse(past_sequence_length=past_sequence_length, cache_indirection=cache_indirection)
    given = [x for x in (query, key, value) if x is not None]
    if given[-1].rank == 5:
        packed = given.pop()
        count = fixed_size(packed.shape[3], "the number of packed parts")
        given += [_merged(packed.select(3, n).permute([0, 2, 1, 3])) for n in range(count)]
    shifts = (
        [None] * 3
        if bias is None
        else _split(bias, [x.shape[2] if x.rank == 3 else x.shape[1] * x.shape[3] for x in given])
    )
    # Keys and values that come as heads have had their bias already.
    query, key, value = (
        x if x.rank == 4 else _heads(biased(x, b), num_heads) for x, b in zip(given, shifts, strict=True)
    )
    seen: Dim = 0
    if past_key is not None and past_value is not None:
        seen, key, value = past_key.shape[2], concatenate([past_key, key], 2), concatenate([past_value, value], 2)
    scores = _masked(
        _scores(query, key, scale), mask, attention_bias, mask_filter_value, seen if unidirectional else None
    )
    return [_attended(scores, value), key, value]


def _rotated(x: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor, interleaved: int) -> Tensor:
    half, width = cosines.shape[1], x.shape[3]
    require_le(2 * half, width, f"heads of {width} features are too small to turn {half} pairs")
    cos, sin = (take(table, 0, positions).unsqueeze(1) for table in (cosines, sines))
    first, second = (x.slice(3, n, half, 2) if interleaved else x.slice(3, n * half, half) for n in (0, 1))
    halves = [
        part.unsqueeze(3 + bool(interleaved)) for part in (first * cos - second * sin, second * cos + first * sin)
    ]
    turned = reshape(concatenate(halves, 3 + bool(interleaved)), [*x.shape[:3], 2 * half])
    return concatenate([turned, x.slice(3, 2 * half, width - 2 * half)], 3)


@lowers("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cosines: Tensor,
    sines: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    _refuse(is_packed_batching=is_packed_batching, scale=scale != 1)
    heads = x if x.rank == 4 else _heads(x, num_heads if rotary_embedding_dim else x.shape[2] // (2 * cosines.shape[1]))
    if rotary_embedding_dim:
        require_le(rotary_embedding_dim // 2, cosines.shape[1], "the tables are too narrow")
        cosines, sines = (table.slice(1, 0, rotary_embedding_dim // 2) for table in (cosines, sines))
    if positions.rank < 2:
        positions = (only(positions, "position_ids") + iota(heads.shape[2])).unsqueeze(0)
    result = _rotated(heads, positions, cosines, sines, interleaved)
    return result if x.rank == 4 else _merged(result)


@lowers("com.microsoft.GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: Tensor,
    cosines: Tensor | None = None,
    sines: Tensor | None = None,
    positions: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *others: Tensor | None,
    kv_num_heads: int,
    num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> list[Tensor]:
    _refuse(smooth_softmax=smooth_softmax == 1, **{"a sink, a scale or a norm": others})
    if key is None or value is None:
        width = query.shape[2] // (num_heads + 2 * kv_num_heads)
        query, key, value = _split(query, [width * count for count in (num_heads, kv_num_heads, kv_num_heads)])
    query, key, value = _heads(query, num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    (batch, _, tokens, _), (total,) = query.shape, known_sizes(total_length, "total_sequence_length")
    require_equal(last_positions.size, batch, "seqlens_k has a number for each row")
    ends = reshape(last_positions, [batch]).cast(INT64) + 1
    # A first prompt may be padded on the right, and so be shorter than the tokens given.
    starts = apply("max", ends - tokens, 0)
    steps = starts.unsqueeze(1) + iota(tokens)
    if do_rotary and cosines is not None and sines is not None:
        query, key = (_rotated(x, positions or steps, cosines, sines, rotary_interleaved) for x in (query, key))

    def present(past: Tensor | None, new: Tensor) -> Tensor:
        past = new.slice(2, 0, 0) if past is None else past
        grown = pad(past, [(0, 0), (0, 0), (0, maximum(total - past.shape[2], 0)), (0, 0)], constant(0, new.dtype))
        return update_cache(where(iota(grown.shape[2]).unsqueeze(1) < to_rank(starts, 4), grown, 0), new, starts)

    key, value = present(past_key, key), present(past_value, value)
    scores = _scores(query, key.slice(2, 0, total), scale)
    scores = biased(
        apply("tanh", scores / softcap) * softcap if softcap else scores, attention_bias and widened(attention_bias)
    )
    places, own = iota(total), to_rank(steps.unsqueeze(1), 4)
    is_open = (places <= own) & (places < to_rank(ends, 4))
    is_open = is_open & (places > own - local_window_size) if local_window_size >= 0 else is_open
    return [_attended(where(is_open, scores, float(np.finfo(scores.dtype).min)), value.slice(2, 0, total)), key, value]
