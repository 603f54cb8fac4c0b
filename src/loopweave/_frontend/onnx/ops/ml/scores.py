"""What classifiers and regressors share: their input's rows, their labels, and the last step on their scores."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.ops.math.activations import sigmoid
from loopweave._frontend.onnx.ops.math.reductions import position_of
from loopweave._frontend.onnx.ops.text.lookup import entries_at
from loopweave._frontend.onnx.structures.text import text_constant
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.primitives import reduce
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._support.symbolic import Dim

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_WINITZKI = 0.147


def rows_of(x: Tensor) -> Tensor:
    if x.rank not in (1, 2):
        raise invalid(f"its input has rank {x.rank}, not 1 or 2")
    return x if x.rank == 2 else x.unsqueeze(0)


def with_features(x: Tensor, count: Dim) -> Tensor:
    x = rows_of(x)
    require_equal(x.shape[1], count, f"its input has {x.shape[1]} features, not {count}")
    return x.restride((x.shape[0], count), x.strides)


def matrix_of(numbers: Sequence[float], rows: int, what: str) -> Tensor:
    if rows < 1 or not numbers or len(numbers) % rows:
        raise invalid(f"the {len(numbers)} numbers in '{what}' do not make {rows} rows")
    return constant(np.reshape(numbers, (rows, -1)), FLOAT32)


def labels_of(integers: Sequence[int], strings: Sequence[str]) -> Sequence[Any]:
    if not integers and not strings:
        raise invalid("it has no class labels")
    return strings or integers


def table_of(entries: Sequence[Any]) -> Tensor | Text:
    return text_constant(entries) if isinstance(entries[0], str) else constant(entries, INT64)


def labelled(labels: Sequence[Any], classes: Tensor) -> Any:
    return entries_at(table_of(labels), classes.cast(INT64))


def best_class(scores: Tensor) -> Tensor:
    """The first of the greatest. NaN wins only where it comes first."""
    columns = iota(scores.shape[1])
    ordered = where(
        scores.equals(scores), scores, where(columns.equals(0), constant(math.inf, scores.dtype), -math.inf)
    )
    return position_of("max", ordered, axis=1, keepdims=0)


def as_pair(first: Tensor, second: Tensor) -> Tensor:
    """Of two columns."""
    return where(iota(2).equals(0), first, second)


def _probit(p: Tensor) -> Tensor:
    """By Winitzki's approximation of the inverse error function, as ONNX Runtime's is."""
    x = p * 2 - 1
    logarithm = apply("log", (1 - x) * (x + 1))
    middle = logarithm * 0.5 + 2 / (3.14159 * _WINITZKI)
    magnitude = apply("sqrt", apply("sqrt", middle * middle - logarithm / _WINITZKI) - middle)
    return where(x < 0, -magnitude, magnitude) * math.sqrt(2)


def transformed(scores: Tensor, transform: str) -> Tensor:
    """As in ONNX Runtime, only PROBIT changes a single score."""
    if one_of(transform, "post_transform", *TRANSFORMS) == "PROBIT":
        return _probit(scores)
    if transform == "NONE" or scores.shape[1] == 1:
        return scores
    if transform == "LOGISTIC":
        return sigmoid(scores)
    weights = apply("exp", scores - reduce("max", scores, [1]))
    if transform == "SOFTMAX_ZERO":
        weights = where(apply("abs", scores) > 1e-7, weights, 0)
    return weights / reduce("add", weights, [1])


def for_both_classes(score: Tensor, transform: str, *, is_probability: bool) -> Tensor:
    """From the one column that speaks for the second class."""
    if one_of(transform, "post_transform", *TRANSFORMS) == "LOGISTIC":
        return sigmoid(as_pair(-score, score))
    pair = as_pair(1 - score if is_probability else -score, score)
    return _probit(pair) if transform == "PROBIT" else pair
