"""Linear models and support vector machines."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.custom_nodes import call_kernel
from loopweave._frontend.onnx.operands import one_of, require_count
from loopweave._frontend.onnx.ops.math.activations import sigmoid
from loopweave._frontend.onnx.ops.math.elementwise import power
from loopweave._frontend.onnx.ops.ml.scores import (
    as_pair,
    best_class,
    for_both_classes,
    labelled,
    labels_of,
    matrix_of,
    transformed,
    with_features,
)
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import contract, reduce
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, where
from loopweave._graph.nodes import FLOAT32, FLOAT64


def _products(x: Tensor, rows: Tensor) -> Tensor:
    return contract(with_features(x, rows.shape[1]).cast(rows.dtype).unsqueeze(1), rows, 1)


@lowers("ai.onnx.ml.LinearRegressor")
def linear_regressor(
    x: Tensor,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    targets: int = 1,
    post_transform: str = "NONE",
) -> Tensor:
    # ONNX Runtime reads only as many as the input needs, and its own sample model has more.
    if x.rank and isinstance(features := x.shape[-1], int) and features > 0:
        coefficients = coefficients[: targets * features]
    scores = _products(x, matrix_of(coefficients, targets, "coefficients"))
    if intercepts:
        require_count(intercepts, targets, "intercepts")
        scores = scores + constant(intercepts, FLOAT32)
    return transformed(scores, post_transform)


@lowers("ai.onnx.ml.LinearClassifier")
def linear_classifier(
    x: Tensor,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Any]:
    labels = labels_of(classlabels_ints, classlabels_strings)
    count = len(intercepts) or len(labels)
    scores = linear_regressor(x, coefficients=coefficients, intercepts=intercepts, targets=count)
    if count > 1:
        require_count(labels, count, "classlabels")
        return [labelled(labels, best_class(scores)), transformed(scores, post_transform)]
    is_positive = scores.select(1, 0) > 0
    if len(labels) == 2:
        return [labelled(labels, is_positive), for_both_classes(scores, post_transform, is_probability=True)]
    return [labelled(["0", "1"] if classlabels_strings else [0, 1], is_positive), transformed(scores, post_transform)]


def _similarities(x: Tensor, vectors: Tensor, kind: str, parameters: Sequence[float]) -> Tensor:
    gamma, offset, degree = [*parameters, 0, 0, 0][:3]
    if one_of(kind, "kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID") == "RBF":
        # Expanding the square would cancel for points that are near each other.
        differences = with_features(x, vectors.shape[1]).cast(FLOAT32).unsqueeze(1) - vectors
        return apply("exp", reduce("add", differences * differences, [2]).permute([0, 1]) * -gamma)
    products = _products(x, vectors)
    if kind == "POLY":
        return power(products * gamma + offset, constant(degree, FLOAT32))
    return apply("tanh", products * gamma + offset) if kind == "SIGMOID" else products


def _decisions(similarities: Tensor, coefficients: Tensor, rho: Sequence[float]) -> Tensor:
    """The terms have both signs and nearly cancel, so they are summed in float64."""
    return (_products(similarities, coefficients.cast(FLOAT64)) + constant(rho, FLOAT64)).cast(FLOAT32)


@lowers("ai.onnx.ml.SVMRegressor")
def svm_regressor(
    x: Tensor,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    support_vectors: Sequence[float] = (),
    n_supports: int = 0,
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Tensor:
    require_count(rho[:1], 1, "rho")
    if n_supports:
        x = _similarities(x, matrix_of(support_vectors, n_supports, "support_vectors"), kernel_type, kernel_params)
    scores = _decisions(x, matrix_of(coefficients, 1, "coefficients"), rho[:1])
    return where(scores > 0, constant(1, FLOAT32), -1) if one_class else scores


def couple_probabilities(pairs: Any, result: Any) -> None:
    """The second method of Wu, Lin and Weng (2004), from the chance that each class beats each later one."""
    count = result.shape[1]
    for row in range(len(pairs)):
        q, qp, p, number = np.zeros((count, count), np.float32), np.zeros(count, np.float32), result[row], 0
        for i in range(count):
            p[i] = 1 / count
            for j in range(i + 1, count):
                wins, number = pairs[row, number], number + 1
                q[i, i] += (1 - wins) ** 2
                q[j, j] += wins**2
                q[i, j] = q[j, i] = -wins * (1 - wins)
        for _ in range(100):
            qp[:] = q @ p
            total = p @ qp
            if np.abs(qp - total).max() < 0.005 / count:
                break
            for i in range(count):
                step = (total - qp[i]) / q[i, i]
                p[i] += step
                total = (total + step * (step * q[i, i] + 2 * qp[i])) / (1 + step) / (1 + step)
                for j in range(count):
                    qp[j] = (qp[j] + step * q[i, j]) / (1 + step)
                    p[j] /= 1 + step


@lowers("ai.onnx.ml.SVMClassifier")
def svm_classifier(
    x: Tensor,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    support_vectors: Sequence[float] = (),
    vectors_per_class: Sequence[int] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    post_transform: str = "NONE",
) -> list[Any]:
    labels = labels_of(classlabels_ints, classlabels_strings)
    if not any(vectors_per_class):
        require_count(rho[:1], 1, "rho")
        scores = _products(x, matrix_of(coefficients, len(labels), "coefficients")) + rho[0]
        classes = best_class(scores)
        if len(labels) == 2 and not prob_a:
            best = reduce("max", scores, [1]).permute([0])
            classes = where(best >= 0.5 if min(coefficients) >= 0 else best > 0, 1, classes)
        return [labelled(labels, classes), transformed(scores, post_transform)]

    require_count(vectors_per_class, len(labels), "vectors_per_class")
    pairs, ends = list(itertools.combinations(range(len(labels)), 2)), np.cumsum([0, *vectors_per_class])
    if not pairs or min(vectors_per_class) < 0:
        raise invalid("it needs two classes or more, and no negative count of vectors")
    require_count(rho, len(pairs), "rho")
    require_count(coefficients, (len(labels) - 1) * ends[-1], "coefficients")
    by_rival = np.reshape(coefficients, (len(labels) - 1, -1))
    weights, sides = np.zeros((len(pairs), ends[-1])), np.zeros((2, len(labels), len(pairs)))
    for number, (i, j) in enumerate(pairs):
        for side, (own, rival) in enumerate(((i, j - 1), (j, i))):
            weights[number, ends[own] : ends[own + 1]] = by_rival[rival, ends[own] : ends[own + 1]]
            sides[side, own, number] = 1
    vectors = matrix_of(support_vectors, int(ends[-1]), "support_vectors")
    scores = _decisions(_similarities(x, vectors, kernel_type, kernel_params), constant(weights), rho)
    votes = _products(scores > 0, constant(sides[0] - sides[1], FLOAT32)) + constant(sides[1].sum(1), FLOAT32)
    if prob_a:
        for numbers, what in ((prob_a, "prob_a"), (prob_b, "prob_b")):
            require_count(numbers, len(pairs), what)
        chances = sigmoid(-(scores * constant(prob_a, FLOAT32) + constant(prob_b, FLOAT32))).clamp(1e-7, 1 - 1e-7)
        (scores,) = call_kernel(couple_probabilities, [chances], [((scores.shape[0], len(labels)), FLOAT32)])
    elif len(pairs) == 1:
        is_plain = post_transform == "NONE"
        both = as_pair(-scores, scores) if is_plain else for_both_classes(scores, post_transform, is_probability=True)
        return [labelled(labels, best_class(votes)), both]
    return [labelled(labels, best_class(votes)), transformed(scores, post_transform)]
