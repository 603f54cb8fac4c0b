"""The cache of GroupQueryAttention: how its rows are stored, added and evicted. Counts have one for each row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from loopweave._frontend.onnx.operands import one_of, to_rank
from loopweave._graph.build.primitives import gather, reshape
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.nodes import FLOAT32, DType
from loopweave._support.symbolic import Dim

_STORED_TYPES: dict[int, DType] = {8: np.dtype(np.int8), 4: np.dtype(np.uint8)}
# Values of 4 bits are stored two to a byte, with this added to each.
_NIBBLE_ZERO = 8


@dataclass(frozen=True)
class Encoding:
    """With no scale, the cache holds the values themselves."""

    scale: Tensor | None = None
    bits: int = 0

    def encode(self, x: Tensor) -> Tensor:
        if self.scale is None:
            return x
        limit = 1 << (self.bits - 1)
        steps = apply("round", x.cast(FLOAT32) * where(self.scale.equals(0), 1, 1 / self.scale))
        steps = steps.clamp(-limit, limit - 1)
        if self.bits == 8:
            return steps.cast(_STORED_TYPES[8])
        require_equal(x.shape[3] % 2, 0, "a cache of 4 bits needs heads of even size")
        codes = (steps + _NIBBLE_ZERO).cast(_STORED_TYPES[4])
        low, high = (codes.slice(3, n, x.shape[3] // 2, 2) for n in (0, 1))
        return low | (high << 4)

    def decode(self, stored: Tensor) -> Tensor:
        if self.scale is None:
            return stored
        if self.bits == 8:
            return stored.cast(FLOAT32) * self.scale
        codes = (stored.unsqueeze(4) >> constant([0, 4], stored.dtype)) & 15
        steps = reshape(codes, [*stored.shape[:3], 2 * stored.shape[3]]).cast(FLOAT32) - _NIBBLE_ZERO
        return steps * self.scale


def encoding_of(letter: str, kind: str, scale: Tensor | None, bits: int, past: Tensor | None, new: Tensor) -> Encoding:
    """`letter` is k or v, with which the names of the attribute and the input start."""
    if one_of(kind, f"{letter}_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL") == "NONE":
        if past is not None and past.dtype != new.dtype:
            raise invalid(f"the past is {past.dtype}, but {letter}_quant_type is NONE")
        return Encoding()
    if bits not in _STORED_TYPES:
        raise invalid(f"kv_cache_bit_width is {bits}, not 4 or 8")
    if past is not None and past.dtype != _STORED_TYPES[bits]:
        raise invalid(f"with kv_cache_bit_width {bits}, a cache that is not {_STORED_TYPES[bits]} is not supported")
    if scale is None:
        raise invalid(f"{letter}_quant_type is {kind}, but there is no {letter}_scale")
    _, heads, _, width = new.shape
    shape = [1, 1, 1] if kind == "PER_TENSOR" else [heads, 1, width]
    require_equal(scale.size, shape[0] * shape[2], f"{letter}_scale does not suit {kind}")
    return Encoding(reshape(scale, shape).cast(FLOAT32), bits)


def first_rows(x: Tensor, counts: Tensor) -> Tensor:
    """The later ones become zeros."""
    return where(iota(x.shape[2]).unsqueeze(1) < to_rank(counts, 4), x, 0)


def evicted(tokens: Tensor, capacity: Dim, window: int) -> Tensor:
    """How many of `tokens` have left a sliding cache. When full, it drops all that the window no longer needs."""
    at_once = capacity - window + 1
    return (apply("max", tokens - capacity, 0) + (at_once - 1)) / at_once * at_once


def columns_from(x: Tensor, starts: Tensor, count: Dim) -> Tensor:
    """A stretch of the last axis. Past its end, the last element repeats."""
    places = apply("min", to_rank(starts, 4) + iota(count), x.shape[3] - 1)
    return gather(x.unsqueeze(3), [places])


def rows_from(x: Tensor, starts: Tensor, count: Dim) -> Tensor:
    return columns_from(x.permute([0, 1, 3, 2]), starts, count).permute([0, 1, 3, 2])
