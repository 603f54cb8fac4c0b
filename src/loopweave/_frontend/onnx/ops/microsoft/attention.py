"""ONNX Runtime's Attention and MultiHeadAttention."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from loopweave._frontend.onnx.operands import along, known_sizes
from loopweave._frontend.onnx.ops.layers.normalization import softmax
from loopweave._frontend.onnx.ops.math.matrices import matmul
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.ops.microsoft.heads import (
    merge_heads,
    scores_of,
    split_features,
    split_heads,
    weighted_values,
)
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import concatenate, gather, reshape, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.tensor import Tensor, constant, iota, where
from loopweave._graph.nodes import INT64
from loopweave._support.symbolic import Dim, maximum, minimum


def _open_keys(mask: Tensor, batch: Dim, length: Dim) -> Tensor:
    """Which keys the mask leaves open, shaped to broadcast with the scores."""
    if mask.rank in (2, 3):
        return (mask.unsqueeze(1) if mask.rank == 2 else mask).unsqueeze(1) > 0
    if mask.rank != 1:
        raise invalid(f"a mask of rank {mask.rank} is not supported")
    places, limits = iota(length), along(mask.cast(INT64), 0, 4)
    if mask.size == 2 * batch:
        return (places < limits.slice(0, 0, batch)) & (places >= limits.slice(0, batch, batch))
    # The long form follows the ends with the offsets of packed rows, which dense rows do not need.
    if mask.size != 3 * batch + 2:
        problem = "a mask of rank 1 has a length of batch, 2 * batch or 3 * batch + 2"
        require_equal(mask.size, batch, problem, assumed=True)
    return places < limits.slice(0, 0, batch)


def _masked(scores: Tensor, mask: Tensor | None, bias: Tensor | None, penalty: float) -> Tensor:
    if mask is None:
        return biased(scores, bias)
    batch, _, _, length = scores.shape
    # A large penalty rounds what is added to it, so the order of these sums shows in a row that is all masked.
    return scores + biased(where(_open_keys(mask, batch, length), 0, constant(penalty, scores.dtype)), bias)


def _causal(scores: Tensor, past: Dim) -> Tensor:
    """A query sees the past, and the new keys up to its own. The last sees all, even if keys outnumber queries."""
    _, _, tokens, length = scores.shape
    is_open = iota(length) <= iota(tokens, past).unsqueeze(1)
    return is_open if length == past + tokens else is_open | iota(tokens).unsqueeze(1).equals(tokens - 1)


def _appended(past: Tensor, new: Tensor) -> Tensor:
    return concatenate([past.cast(new.dtype), new], 2)


def _written_into(buffer: Tensor, new: Tensor, start: Dim) -> Tensor:
    end = start + new.shape[2]
    require_le(end, buffer.shape[2], "the past has no room for the new keys")
    buffer = buffer.cast(new.dtype)
    return concatenate([buffer.slice(2, 0, start), new, buffer.slice(2, end, buffer.shape[2] - end)], 2)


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
    """`rotary_embedding_dim` and `past_sequence_length` matter only with the options that are refused."""
    if do_rotary:
        raise invalid("do_rotary is not supported")
    if past_present_share_buffer and past is not None:
        raise invalid("past_present_share_buffer is not supported")
    widths: Sequence[Dim] = qkv_hidden_sizes or [weights.shape[1] // 3] * 3
    shifts = [None] * 3 if bias is None else split_features(bias, widths)
    heads = [
        split_heads(biased(matmul(widened(x), widened(matrix)), shift), num_heads)
        for matrix, shift in zip(split_features(weights, widths), shifts)
    ]
    found = attend(heads, mask, past, attention_bias, mask_filter_value, scale, unidirectional, outputs)
    return [result.cast(x.dtype) for result in found]


def attend(
    heads: Sequence[Tensor],
    mask: Tensor | None,
    past: Tensor | None,
    attention_bias: Tensor | None,
    mask_filter_value: float,
    scale: float,
    unidirectional: int,
    outputs: int,
) -> list[Tensor]:
    """What follows the projections: the result, and the present if it is asked for."""
    query, key, value = heads
    if past is not None:
        require_equal(past.shape[0], 2, "the past holds keys and values")
        key, value = _appended(past.select(0, 0), key), _appended(past.select(0, 1), value)
    if mask is not None and mask.rank == 2 and mask.shape[1] == 1:
        # It treats all the keys of a row alike, so it could only cost precision.
        mask = None
    scores = _masked(scores_of(query, key, scale), mask, attention_bias, mask_filter_value)
    if unidirectional == 1:
        scores = where(_causal(scores, key.shape[2] - query.shape[2]), scores, -math.inf)
    results = [weighted_values(softmax(scores, opset=13), value)]
    if outputs > 1:
        results.append(concatenate([key.unsqueeze(0), value.unsqueeze(0)], 0))
    return results


def _projected_heads(given: list[Tensor], bias: Tensor | None, num_heads: int) -> list[Tensor]:
    """The heads of the queries, keys and values. The last of `given` may pack two or three of them."""
    if given[-1].rank == 5:
        *given, packed = given
        count = fixed_size(packed.shape[3], "the number of packed parts")
        given += [merge_heads(packed.select(3, n).permute([0, 2, 1, 3])) for n in range(count)]
    if len(given) != 3:
        raise invalid("it needs queries, keys and values")
    widths = [x.shape[2] if x.rank == 3 else x.shape[1] * x.shape[3] for x in given]
    shifts = [None] * 3 if bias is None else split_features(bias, widths)
    # Keys and values that come as heads have had their bias already.
    return [x if x.rank == 4 else split_heads(biased(x, shift), num_heads) for x, shift in zip(given, shifts)]


def _from_beams(heads: Tensor, origins: Tensor, past: Dim) -> Tensor:
    """Each token of the past comes from the beam that `origins` names, and each new one from the row's own."""
    (rows, _, length, _), (batch, beams, capacity) = heads.shape, origins.shape
    require_equal(rows, batch * beams, "cache_indirection has an entry for each row of the batch")
    require_le(length, capacity, "cache_indirection is shorter than the sequence")
    chosen = where(iota(length) < past, origins.slice(2, 0, length).cast(INT64), iota(beams).unsqueeze(1))
    by_beam = reshape(heads, [batch, beams, *heads.shape[1:]]).permute([0, 2, 3, 4, 1]).unsqueeze(1)
    return reshape(gather(by_beam, [chosen.unsqueeze(2).unsqueeze(4)]), heads.shape)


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
    if (past_key is None) != (past_value is None):
        raise invalid("past_key and past_value must be given together")
    dtype = query.dtype
    query, key, value = _projected_heads([x for x in (query, key, value) if x is not None], bias, num_heads)
    tokens, added = query.shape[2], key.shape[2]
    seen: Dim
    if past_key is None or past_value is None:
        seen, presents = 0, [key, value]
    elif past_sequence_length is None:
        seen, key, value = past_key.shape[2], _appended(past_key, key), _appended(past_value, value)
        presents = [key, value]
    else:
        (seen,) = known_sizes(past_sequence_length, "past_sequence_length")
        presents = [_written_into(past_key, key, seen), _written_into(past_value, value, seen)]
        key, value = (x.slice(2, 0, seen + added) for x in presents)
        if cache_indirection is not None:
            # Beams part only once the prompt is done, so a step of several tokens reads its own past.
            is_decoding = 1 - minimum(maximum(tokens - 1, 0), 1)
            require_equal(
                is_decoding * (added - 1), 0, "cache_indirection is not supported with more keys than queries"
            )
            if mask is not None and mask.rank != 2:
                # ONNX Runtime would drop the beams, and the schema would not.
                require_equal(is_decoding, 0, f"cache_indirection is not supported with a mask of rank {mask.rank}")
            key, value = (_from_beams(x, cache_indirection, seen * is_decoding) for x in (key, value))
    scores = shown = _masked(scores_of(query, key, scale), mask, attention_bias, mask_filter_value)
    if unidirectional == 1:
        is_open = _causal(scores, seen)
        scores, shown = where(is_open, scores, -math.inf), where(is_open, scores, float(np.finfo(scores.dtype).min))
    return [x.cast(dtype) for x in (weighted_values(softmax(scores, opset=13), value), *presents, shown)]


@lowers("com.microsoft.DecoderMaskedMultiHeadAttention")
def decoding_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    past_sequence_length: Tensor | None = None,
    beam_width: Tensor | None = None,
    cache_indirection: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    output_qk: int = 0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
) -> list[Tensor]:
    """One step of MultiHeadAttention. The number of beams shows in `cache_indirection`."""
    require_equal(query.shape[1], 1, "it takes one token at a time")
    if key is None or value is None:
        raise invalid("packed queries, keys and values are not supported")
    if past_key is not None and (past_sequence_length is None or not past_present_share_buffer):
        raise invalid("a past needs past_present_share_buffer and past_sequence_length")
    results = multi_head_attention(
        query, key, value, bias, mask, attention_bias, past_key, past_value, past_sequence_length, cache_indirection,
        num_heads=num_heads, mask_filter_value=mask_filter_value, scale=scale,
    )  # fmt: skip
    return results if output_qk else results[:3]
