"""Ops that turn tokens into numbers: counts of n-grams, and hashes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.custom_nodes import call_kernel
from loopweave._frontend.onnx.operands import one_of, require_count
from loopweave._frontend.onnx.ops.text.kernels import Array, ends_of
from loopweave._frontend.onnx.ops.text.lookup import entries_at, find
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.structures.text import flat_spans
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.opaque_ops import scatter
from loopweave._graph.build.primitives import concatenate, reshape
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, full, where
from loopweave._graph.nodes import FLOAT32, INT32, INT64
from loopweave._support.symbolic import MAX_DIMENSION, maximum, minimum

_UINT32 = np.dtype(np.uint32)
_WORD = 2**32 - 1
_MAX_WINDOWS = 256


def _grams(pool: Sequence[Any], starts: Sequence[int]) -> list[tuple[Any, ...]]:
    grams: list[tuple[Any, ...]] = []
    for length, (start, end) in enumerate(zip(starts, [*starts[1:], len(pool)]), 1):
        if not 0 <= start <= end <= len(pool) or (end - start) % length:
            raise invalid(f"'ngram_counts' does not cut the pool into whole grams of length {length}")
        grams += [tuple(pool[first : first + length]) for first in range(start, end, length)]
    return grams


@lowers("TfIdfVectorizer")
def tf_idf(
    x: Tensor | Text,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Tensor:
    """The grams form a trie, in which all places in the input descend together."""
    one_of(mode, "mode", "TF", "IDF", "TFIDF")
    pool: Sequence[Any] = pool_strings or pool_int64s
    grams, longest = _grams(pool, ngram_counts), min(max_gram_length, len(ngram_counts))
    if x.rank > 2 or not 1 <= min_gram_length <= max_gram_length or max_skip_count < 0:
        raise invalid("its input's rank, the lengths of its grams or its count of skips is out of range")
    if (
        not grams
        or len(ngram_indexes) < len(grams)
        or not 0 <= min(ngram_indexes) <= max(ngram_indexes) < MAX_DIMENSION
    ):
        raise invalid(f"'ngram_indexes' does not give a place to each of {len(grams)} grams")
    if longest > 1 and longest * (max_skip_count + 1) > _MAX_WINDOWS:
        raise invalid(f"its grams may have at most {_MAX_WINDOWS} pairs of a length and a skip")
    width, columns = max(ngram_indexes) + 1, dict(zip(grams, ngram_indexes))
    levels = [list(dict.fromkeys(gram[:n] for gram in grams if len(gram) >= n)) for n in range(1, longest + 1)]
    words = {word: number for number, word in enumerate(dict.fromkeys([*(own[0] for own in levels[0]), *pool]))}
    ids = find(x, list(words))
    ids = ids if ids.rank == 2 else reshape(ids, [1, ids.size])
    rows, length = ids.shape

    def places_of(nodes: Tensor, level: list[tuple[Any, ...]]) -> Any:
        return entries_at(constant([*(columns.get(gram, width) for gram in level), width], INT64), nodes)

    firsts = where(ids < len(levels[0]), ids, -1)
    places = [places_of(firsts, levels[0])] if min_gram_length == 1 else []
    for stride in range(1, max_skip_count + 2 if longest > 1 else 1):
        nodes = firsts
        for depth in range(1, longest):
            parents = {gram: number for number, gram in enumerate(levels[depth - 1])}
            edges = [parents[gram[:-1]] * len(words) + words[gram[-1]] for gram in levels[depth]]
            count = maximum(length - depth * stride, 0)
            nodes, last = nodes.slice(1, 0, count), ids.slice(1, minimum(depth * stride, length), count)
            nodes = find(where((nodes >= 0) & (last >= 0), nodes * len(words) + last, -1), edges)
            if depth + 1 >= min_gram_length:
                places.append(places_of(nodes, levels[depth]))
    counts = full([rows, width + 1], 0, FLOAT32)
    if places:
        counts = scatter(counts, [concatenate(places, 1)], constant(1, FLOAT32), "add")
    counts = counts.slice(1, 0, width)
    counts = apply("min", counts, 1) if mode == "IDF" else counts
    if weights and mode != "TF":
        require_count(weights, len(ngram_indexes), "weights")
        by_column = np.zeros(width, np.float32)
        by_column[list(ngram_indexes)] = weights
        counts = counts * constant(by_column)
    return counts if x.rank == 2 else counts.select(0, 0)


def _rotated(word: Any, bits: int) -> Any:
    return (word << bits | word >> 32 - bits) & _WORD


def _scrambled(word: Any) -> Any:
    return _rotated(word * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD


def _mixed(state: Any, word: Any) -> Any:
    return _rotated(state ^ _scrambled(word), 13) * 5 + 0xE6546B64 & _WORD


def _finished(state: Any, length: int) -> Any:
    state = state ^ length
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16


def hash_strings(spans: Array, codes: Array, seed: Array, hashes: Array) -> None:
    """MurmurHash3 of each string's UTF-8."""
    for i in range(len(spans)):
        start, end = ends_of(spans[i])
        state, word, length = int(seed[0]), 0, 0
        for place in range(start, end):
            code = int(codes[place])
            extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            for left in range(extra, -1, -1):
                bits = code >> 6 * left
                byte = bits if extra == 0 else 0xFF80 >> extra & 0xFF | bits if left == extra else 0x80 | bits & 0x3F
                word, length = word | byte << 8 * (length & 3), length + 1
                if length & 3 == 0:
                    state, word = _mixed(state, word), 0
        hashes[i] = _finished(state ^ _scrambled(word), length)


@lowers("com.microsoft.MurmurHash3")
def murmur_hash(x: Tensor | Text, *, seed: int = 0, positive: int = 1) -> Tensor:
    if isinstance(x, Text):
        operands = [spans := flat_spans(x), x.codes, constant([seed & _WORD], INT64)]
        hashes = reshape(call_kernel(hash_strings, operands, [(spans.shape, INT64)])[0], x.shape)
    elif x.dtype.itemsize in (4, 8):
        hashes, bits = constant(seed & _WORD, INT64), x.bitcast(np.dtype(f"i{x.dtype.itemsize}")).cast(INT64)
        for shift in range(0, 8 * x.dtype.itemsize, 32):
            hashes = _mixed(hashes, bits >> shift & _WORD)
        hashes = _finished(hashes, x.dtype.itemsize)
    else:
        raise invalid(f"it cannot hash {x.dtype}")
    return hashes.cast(_UINT32 if positive else INT32)
