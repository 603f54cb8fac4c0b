"""ONNX Runtime's GroupQueryAttention, in which each row of the batch has a length of its own."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from loopweave._frontend.onnx.operands import along, known_sizes, to_rank
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.ops.microsoft.heads import (
    merge_heads,
    scores_of,
    split_features,
    split_heads,
    weighted_values,
)
from loopweave._frontend.onnx.ops.microsoft.kv_cache import columns_from, encoding_of, evicted, first_rows, rows_from
from loopweave._frontend.onnx.ops.microsoft.rotary import rotated
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.attention import Rules, append, attend, open_keys, weights_of
from loopweave._graph.build.primitives import reshape, take, widened
from loopweave._graph.build.scope import common_shape, invalid, require_equal, require_le
from loopweave._graph.build.tensor import Tensor, apply, constant, full, iota, scalar, where
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._support.symbolic import Dim, as_atom, maximum, substitute, symbol

_BEFORE_SOFTMAX, _AFTER_SOFTMAX = 1, 2


@dataclass(frozen=True)
class _Rows:
    """Positions in the whole sequence, with one for each row of the batch."""

    first_query: Tensor
    first_new_key: Tensor
    """Where the past ends. In a layer that shares another's cache, the past has the queries' own keys too."""
    end: Tensor


def _counts(x: Tensor, batch: Dim, limit: Dim, name: str) -> Tensor:
    """Stops the run unless each lies from 0 to `limit`."""
    require_equal(x.size, batch, f"{name} has a number for each row")
    counts = reshape(x, [batch]).cast(INT64)
    # The lookup adds nothing, but checks its index.
    return counts + take(full([limit + 1], 0, INT64), 0, where(counts < 0, limit + 1, counts))


def _rows(last_positions: Tensor, query_lengths: Tensor | None, query: Tensor, key: Tensor, total: Dim) -> _Rows:
    batch, _, tokens, _ = query.shape
    end = _counts(last_positions, batch, total - 1, "seqlens_k") + 1
    if query_lengths is not None:
        require_equal(key.shape[2], tokens, "with query_seqlens, there is a key for each query")
        start = end - _counts(query_lengths, batch, tokens, "query_seqlens")
        return _Rows(start, start, end)
    require_equal(key.shape[2] * (key.shape[2] - tokens), 0, "there is a key for each query, or there are none")
    # A first prompt may be padded on the right, and so be shorter than the tokens given.
    return _Rows(apply("max", end - tokens, 0), apply("max", end - key.shape[2], 0), end)


def _given_positions(positions: Tensor, batch: Dim, tokens: Dim, total: Dim | None) -> Tensor:
    """A first prompt, which has as many `tokens` as the `total`, counts on from the very first position in all rows."""
    require_le(batch * tokens, positions.size, "position_ids has a position for each token")
    listed = reshape(reshape(positions, [positions.size]).slice(0, 0, batch * tokens), [batch, tokens])
    if total is None:
        return listed
    return where(scalar(total, INT64).equals(tokens), listed.slice(0, 0, 1).slice(1, 0, 1) + iota(tokens), listed)


def _sized(past: Tensor, new: Tensor) -> Tensor:
    """A model may give the sizes of its cache names of their own."""
    known = {}
    for axis in (0, 1, 3):
        require_equal(past.shape[axis], new.shape[axis], "the past does not suit the new keys and values")
        known[as_atom(past.shape[axis])] = new.shape[axis]
    strides = (substitute(stride, lambda name: known.get(name, symbol(name))) for stride in past.strides)
    return past.restride((*new.shape[:2], past.shape[2], new.shape[3]), strides)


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
    head_sink: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    q_norm_weight: Tensor | None = None,
    k_norm_weight: Tensor | None = None,
    query_lengths: Tensor | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: float | None = None,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    q_norm_epsilon: float | None = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    sliding_window_cache: int = 0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
    v_quant_type: str = "NONE",
) -> list[Tensor]:
    """The epsilons matter only with the weights of the norms, which are refused."""
    slides = sliding_window_cache == 1
    if q_norm_weight is not None or k_norm_weight is not None:
        raise invalid("q_norm_weight and k_norm_weight are not supported")
    if slides and qk_output:
        raise invalid("qk_output is not supported with sliding_window_cache")
    if not causal and local_window_size >= 0:
        raise invalid("local_window_size is not supported unless causal is 1")
    if (key is None) != (value is None) or (past_key is None) != (past_value is None):
        raise invalid("keys and values must be given together")

    if key is None or value is None:
        width = query.shape[2] // (num_heads + 2 * kv_num_heads)
        query, key, value = split_features(query, [width * n for n in (num_heads, kv_num_heads, kv_num_heads)])
    query, key, value = split_heads(query, num_heads), split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    (batch, _, tokens, _), (total,) = query.shape, known_sizes(total_length, "total_sequence_length")
    rows = _rows(last_positions, query_lengths, query, key, total)
    steps = rows.first_query.unsqueeze(1) + iota(tokens)

    if do_rotary == 1:
        if cosines is None or sines is None:
            raise invalid("do_rotary needs cos_cache and sin_cache")
        turns = steps
        if positions is not None:
            turns = _given_positions(positions, batch, tokens, total if query_lengths is None else None)
        if query_lengths is not None:
            # Padding may lie beyond the tables.
            turns = where(steps < rows.end.unsqueeze(1), turns, 0)
        query, key = (
            rotated(x, turns.slice(1, 0, x.shape[2]), cosines, sines, rotary_interleaved == 1) for x in (query, key)
        )

    # `origin` is the position of the cache's first row, and `length` the number of rows that may be read.
    held = 0 if past_key is None else past_key.shape[2]
    if slides:
        if local_window_size < 1:
            raise invalid("sliding_window_cache needs a local_window_size")
        require_le(local_window_size, held, "the past is shorter than local_window_size")
        origin = evicted(rows.first_new_key, held, local_window_size)
        capacity = length = held + tokens
    else:
        if query_lengths is None:
            require_le(total, held + key.shape[2], "total_sequence_length is more than the past and the new keys")
        origin, capacity, length = constant([0], INT64), maximum(held, total), total
    keys_as = encoding_of("k", k_quant_type, k_scale, kv_cache_bit_width, past_key, key)
    values_as = encoding_of("v", v_quant_type, v_scale, kv_cache_bit_width, past_value, value)
    presents = []
    for past, new in ((past_key, keys_as.encode(key)), (past_value, values_as.encode(value))):
        if query_lengths is not None:
            new = first_rows(new, rows.end - rows.first_new_key)
        past = new.slice(2, 0, 0) if past is None else _sized(past, new)
        presents.append(append(past, new, (rows.first_new_key - origin).broadcast([batch]), capacity))
    key, value = keys_as.decode(presents[0].slice(2, 0, length)), values_as.decode(presents[1].slice(2, 0, length))
    if slides:
        presents = [rows_from(x, evicted(rows.end, held, local_window_size) - origin, held) for x in presents]
        if attention_bias is not None:
            attention_bias = columns_from(attention_bias, origin, length)

    sink = full([num_heads], 0, FLOAT32) if smooth_softmax == 1 else None
    sink = sink if head_sink is None else widened(head_sink)
    rules = Rules(scale, bool(causal), local_window_size, softcap, attention_bias is not None, sink is not None)
    if not slides and not qk_output and isinstance(width := query.shape[3], int) and width:
        require_equal(num_heads % kv_num_heads, 0, f"{num_heads} heads do not make {kv_num_heads} groups")
        require_equal(key.shape[3], width, "the keys and the queries differ in size")
        others = [rows.first_query, rows.end]
        for extra, shape in ((attention_bias, (batch, num_heads, tokens, length)), (sink, (num_heads,))):
            if extra is not None:
                for pair in zip(common_shape([extra.shape, shape]), shape):
                    require_equal(*pair, "the bias or the sinks do not suit the scores")
                others.append(widened(extra).broadcast(shape))
        rules = replace(rules, scale=scale or width**-0.5)
        heads = attend(widened(query), widened(key), widened(value), others, rules)
        return [merge_heads(heads.permute([0, 2, 1, 3])).cast(query.dtype), *presents]

    scores = scores_of(query, key, scale)
    if softcap > 0:
        scores = apply("tanh", scores / softcap) * softcap
    scores = biased(scores, attention_bias)
    is_open = open_keys(to_rank(origin, 4) + iota(length), steps, rows.end, rules)
    weights = weights_of(where(is_open, scores, -math.inf), None if sink is None else along(sink, 1, 4))
    results = [weighted_values(weights, value).cast(query.dtype), *presents]
    if qk_output in (_BEFORE_SOFTMAX, _AFTER_SOFTMAX):
        results.append((where(is_open, scores, 0) if qk_output == _BEFORE_SOFTMAX else weights).cast(query.dtype))
    return results
