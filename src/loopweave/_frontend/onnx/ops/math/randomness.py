"""Random numbers. Each is a hash of its position, the seed and a number that the host draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.operands import known_sizes, only
from loopweave._frontend.onnx.ops.layers.normalization import softmax
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import reduce, reshape, widened
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.storage_types import convert, decoded
from loopweave._graph.build.tensor import Tensor, apply, constant, full, iota, scalar, where
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import BOOL, FLOAT32, FLOAT64, INT64, Draw, DType
from loopweave._support.symbolic import Dim, product, symbol

_WORD = np.dtype(np.uint64)
# The constants of SplitMix64.
_GAMMA, _ROUNDS = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def _mixed(word: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        word = (word ^ word >> shift) * factor
    return word ^ word >> 31


def _uniform(shape: Sequence[Dim], seed: float | None, dtype: DType) -> Tensor:
    """From 0 to just under 1, in float64 if that is asked for and else in float32."""
    scope, dtype = current_scope(), FLOAT64 if dtype == FLOAT64 else FLOAT32
    scope.add(draw := Draw(INT64, (), symbols=(scope.new_symbol(),), is_repeatable=seed is not None), None)
    key = _mixed(scalar(symbol(draw.symbols[0]), _WORD) + _mixed(constant(seed or 0.0, FLOAT64).bitcast(_WORD)))
    bits, positions = np.finfo(dtype).nmant + 1, reshape(iota(product(shape), 1), shape).cast(_WORD)
    return (_mixed(positions * _GAMMA + key) >> 64 - bits).cast(INT64).cast(dtype) * 2.0**-bits


def _dtype(code: int | None, like: Tensor) -> DType:
    return like.dtype if code is None else dtype_of(code)


def _shaped(shape: Sequence[int]) -> Tensor:
    return full(known_sizes(shape, "shape"), 0, FLOAT32)


@lowers("RandomUniformLike", any_type=True)
def uniform_like(
    x: Tensor, *, dtype: int | None = None, high: float = 1.0, low: float = 0.0, seed: float | None = None
) -> Tensor:
    return convert(_uniform(x.shape, seed, _dtype(dtype, x)) * (high - low) + low, _dtype(dtype, x))


@lowers("RandomNormalLike", any_type=True)
def normal_like(
    x: Tensor, *, dtype: int | None = None, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Tensor:
    radius, angle = (_uniform(x.shape, seed, _dtype(dtype, x)) for _ in range(2))
    standard = apply("sqrt", apply("log", 1 - radius) * -2) * apply("cos", angle * math.tau)
    return convert(standard * scale + mean, _dtype(dtype, x))


@lowers("RandomUniform")
def uniform(*, shape: Sequence[int], **settings: Any) -> Tensor:
    return uniform_like(_shaped(shape), **settings)


@lowers("RandomNormal")
def normal(*, shape: Sequence[int], **settings: Any) -> Tensor:
    return normal_like(_shaped(shape), **settings)


@lowers("Bernoulli", any_type=True)
def bernoulli(x: Tensor, *, dtype: int | None = None, seed: float | None = None) -> Tensor:
    return convert(_uniform(x.shape, seed, x.dtype) < widened(decoded(x)), _dtype(dtype, x))


@lowers("Multinomial")
def multinomial(logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None) -> Tensor:
    batch, classes = logits.shape
    ends = prefix("add", softmax(logits.cast(FLOAT64), opset=13), 1).unsqueeze(1)
    points = _uniform([batch, *known_sizes([sample_size], "sample_size"), 1], seed, FLOAT64) * ends.slice(
        2, classes - 1, 1
    )
    return reduce("add", (ends <= points).cast(INT64), [2]).permute([0, 1]).cast(dtype_of(dtype))


@lowers("Dropout")
def dropout(
    x: Tensor, ratio: Tensor | float = 0.5, training_mode: Tensor | None = None, *, seed: int | None = None, opset: int
) -> tuple[Tensor, Tensor]:
    if training_mode is None or scalar_of(is_training := only(training_mode, "training_mode")) is False:
        return x, full(x.shape, 1, BOOL if opset >= 10 else x.dtype)
    share = only(ratio, "ratio").cast(FLOAT32) if isinstance(ratio, Tensor) else constant(0.5, FLOAT32)
    share = where(is_training, share, 0)
    kept = _uniform(x.shape, seed, FLOAT32) >= share
    return where(kept, x * (1 / (1 - share)).cast(x.dtype), 0), kept
