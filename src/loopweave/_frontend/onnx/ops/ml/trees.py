"""Reads the attributes of tree ensembles, in their older and their newer form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._frontend.onnx.operands import one_of, require_count
from loopweave._frontend.onnx.ops.ml.forest import Forest, Integers, Mode, evaluate_forest
from loopweave._frontend.onnx.ops.ml.scores import (
    TRANSFORMS,
    as_pair,
    best_class,
    for_both_classes,
    labelled,
    labels_of,
    rows_of,
    transformed,
)
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, where
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, FLOAT64

Attributes = Mapping[str, Any]
_AGGREGATES = {"AVERAGE": "add", "SUM": "add", "MIN": "min", "MAX": "max"}


def _numbers(attributes: Attributes, name: str, count: int | None = None, dtype: Any = np.int64) -> NDArray[Any]:
    given = attributes.get(f"{name}_as_tensor", attributes.get(name, ()))
    numbers = np.ravel(np.asarray(value_of(given) if isinstance(given, Tensor) else given, dtype))
    if count is not None:
        require_count(numbers, count, name)
    return numbers


def _missing_is_true(attributes: Attributes, count: int) -> NDArray[np.bool_]:
    flags = _numbers(attributes, "nodes_missing_value_tracks_true")[:count] != 0
    return np.pad(flags, (0, count - len(flags)))


def _listed_forest(attributes: Attributes, stem: str) -> Forest:
    """In the older form, a node goes by its tree's number and its own, and a tree's first node is its root."""
    count = len(trees := _numbers(attributes, "nodes_treeids"))
    names = attributes.get("nodes_modes", ())
    require_count(names, count, "nodes_modes")
    known = {name: Mode[one_of(name, "a mode", *Mode.__members__)].value for name in set(names)}
    modes = np.fromiter(map(known.__getitem__, names), np.int64, count)
    if not count or Mode.BRANCH_MEMBER in known.values():
        raise invalid("it has no nodes, or one that tests for a set")
    is_leaf = modes == Mode.LEAF
    references = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1)
    keys = (trees << 32) + _numbers(attributes, "nodes_nodeids", count)
    order = np.argsort(keys, kind="stable")

    def refer(trees: Integers, nodes: Integers) -> Integers:
        found = order[np.searchsorted(keys[order], wanted := (trees << 32) + nodes).clip(0, count - 1)]
        if (keys[found] != wanted).any():
            raise invalid("a tree refers to a node that it does not have")
        return references[found]  # type: ignore[no-any-return]

    sides = (_numbers(attributes, f"nodes_{side}nodeids", count)[~is_leaf] for side in ("true", "false"))
    targets = _numbers(attributes, f"{stem}_ids")
    leaves = ~refer(*(_numbers(attributes, f"{stem}_{part}ids", len(targets)) for part in ("tree", "node")))
    weights = _numbers(attributes, f"{stem}_weights", len(targets), np.float64)
    return Forest(
        modes[~is_leaf],
        _numbers(attributes, "nodes_featureids", count)[~is_leaf],
        _numbers(attributes, "nodes_values", count, np.float64)[~is_leaf],
        _missing_is_true(attributes, count)[~is_leaf],
        np.stack([refer(trees[~is_leaf], nodes) for nodes in sides], 1),
        references[np.sort(np.unique(trees, return_index=True)[1])],
        int(is_leaf.sum()),
        # Old converters also gave weights to tests.
        (leaves[leaves >= 0], targets[leaves >= 0], weights[leaves >= 0]),
    )


def _with_tests(forest: Forest, tests: Sequence[tuple[Mode, int, float, int, int]]) -> Forest:
    """Each new test has a mode, a feature, a threshold and two children. It takes NaN as false."""
    modes, features, thresholds, *children = (np.array(column) for column in zip(*tests))
    return replace(
        forest,
        modes=np.append(forest.modes, modes),
        features=np.append(forest.features, features),
        thresholds=np.append(forest.thresholds, thresholds),
        missing_is_true=np.pad(forest.missing_is_true, (0, len(tests))),
        children=np.concatenate([forest.children, np.stack(children, 1)]),
    )


def _in_intervals(forest: Forest, members: Sequence[float] = ()) -> Forest:
    """A test for a set becomes one for NaN, and then a binary search. So does one for equality that NaN passes."""
    compound = (forest.modes == Mode.BRANCH_MEMBER) | ((forest.modes == Mode.BRANCH_EQ) & forest.missing_is_true)
    if not compound.any():
        return forest
    tests: list[tuple[Mode, int, float, int, int]] = []
    sets = iter(np.split(np.asarray(members, np.float64), np.flatnonzero(np.isnan(members)) + 1))

    def search(values: NDArray[Any], feature: int, yes: int, no: int) -> int:
        if len(values) == 0:
            return no
        if len(values) == 1:
            tests.append((Mode.BRANCH_EQ, feature, values[0], yes, no))
        else:
            halves = [search(half, feature, yes, no) for half in np.split(values, [len(values) // 2])]
            tests.append((Mode.BRANCH_LT, feature, values[len(values) // 2], halves[0], halves[1]))
        return len(forest.modes) + len(tests) - 1

    thresholds, children = forest.thresholds.copy(), forest.children.copy()
    for number in np.flatnonzero(compound):
        values = next(sets, np.empty(0)) if forest.modes[number] == Mode.BRANCH_MEMBER else thresholds[number, None]
        children[number, 1] = search(np.unique(values[~np.isnan(values)]), forest.features[number], *children[number])
        thresholds[number] = np.nan
    forest = replace(
        forest, modes=np.where(compound, Mode.BRANCH_EQ, forest.modes), thresholds=thresholds, children=children
    )
    return _with_tests(forest, tests) if tests else forest


def _scores(x: Tensor, forest: Forest, aggregate: str, targets: int) -> Tensor:
    op = _AGGREGATES[one_of(aggregate, "aggregate_function", *_AGGREGATES)]
    scores = evaluate_forest(rows_of(x if x.dtype == FLOAT64 else x.cast(FLOAT32)), forest, op, targets)
    if op != "add":
        return where(apply("abs", scores) < np.inf, scores, 0)
    return scores / len(forest.roots) if aggregate == "AVERAGE" else scores


def _with_base(scores: Tensor, base: NDArray[Any]) -> Tensor:
    if len(base) not in (0, scores.shape[1]):
        raise invalid(f"it has {len(base)} base values for {scores.shape[1]} targets")
    return scores + constant(base, scores.dtype) if len(base) else scores


@lowers("ai.onnx.ml.TreeEnsembleRegressor")
def tree_regressor(
    x: Tensor, *, n_targets: int = 1, aggregate_function: str = "SUM", post_transform: str = "NONE", **attributes: Any
) -> Tensor:
    scores = _scores(x, _in_intervals(_listed_forest(attributes, "target")), aggregate_function, n_targets)
    scores = _with_base(scores, _numbers(attributes, "base_values", dtype=np.float64))
    return transformed(scores, post_transform).cast(FLOAT32)


@lowers("ai.onnx.ml.TreeEnsembleClassifier")
def tree_classifier(
    x: Tensor,
    *,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: str = "NONE",
    **attributes: Any,
) -> list[Any]:
    labels, forest = (
        labels_of(classlabels_int64s, classlabels_strings),
        _in_intervals(_listed_forest(attributes, "class")),
    )
    base, voted = _numbers(attributes, "base_values", dtype=np.float64), np.unique(forest.votes[1]).tolist()
    if len(labels) == 2:
        classes, scores = _two_classes(x, forest, base, voted, post_transform)
        # ONNX Runtime gives the class's own number here.
        labels = [0, 1] if len(voted) == 2 and not classlabels_strings else labels
        return [labelled(labels, classes), scores.cast(FLOAT32)]
    scores = _with_base(_scores(x, forest, "SUM", len(labels)), base)
    is_candidate = constant(np.isin(range(len(labels)), voted) | bool(len(base)))
    classes = best_class(scores if len(voted) == len(labels) else where(is_candidate, scores, -np.inf))
    return [labelled(labels, classes), transformed(scores, post_transform).cast(FLOAT32)]


def _two_classes(
    x: Tensor, forest: Forest, base: NDArray[Any], voted: list[int], transform: str
) -> tuple[Tensor, Tensor]:
    """Converters give weights to the first class alone, and mean them for the second."""
    is_probability = len(voted) == 1 and bool((forest.votes[2] >= 0).all())
    threshold = 0.5 if is_probability else 0
    if voted == [0]:
        score = _with_base(_scores(x, forest, "SUM", 1), base[:1])
        if len(base) == 2:
            return score.select(1, 0) > threshold, transformed(as_pair(score, score * 0), transform)
        return score.select(1, 0) > threshold, for_both_classes(score, transform, is_probability=is_probability)
    scores = _scores(x, forest, "SUM", 2)
    first, second = scores.slice(1, 0, 1), scores.slice(1, 1, 1)
    if len(base) == 2:
        second = first + float(base[1])
        first = -second if 0 in voted else first
    elif len(base) == 1 and 0 in voted:
        first = first + float(base[0])
    return second.select(1, 0) > threshold, transformed(as_pair(first, second), transform)


@lowers("ai.onnx.ml.TreeEnsemble")
def tree_ensemble(
    x: Tensor, *, n_targets: int = 1, aggregate_function: int = 1, post_transform: int = 0, **attributes: Any
) -> Tensor:
    count = len(modes := _numbers(attributes, "nodes_modes"))
    if not (0 <= aggregate_function < len(_AGGREGATES) and 0 <= post_transform < len(TRANSFORMS)):
        raise invalid("its aggregate_function or its post_transform is unknown")
    if ((modes < 0) | (modes > Mode.BRANCH_MEMBER)).any():
        raise invalid("a node's mode is unknown")
    children = []
    for side in ("true", "false"):
        numbers, is_leaf = (_numbers(attributes, f"nodes_{side}{part}", count) for part in ("nodeids", "leafs"))
        children.append(np.where(numbers < 0, count, np.where(is_leaf, ~numbers, numbers)))
    targets = _numbers(attributes, "leaf_targetids")
    forest = Forest(
        modes,
        _numbers(attributes, "nodes_featureids", count),
        _numbers(attributes, "nodes_splits", count, np.float64),
        _missing_is_true(attributes, count),
        np.stack(children, 1),
        _numbers(attributes, "tree_roots"),
        len(targets),
        (np.arange(len(targets)), targets, _numbers(attributes, "leaf_weights", len(targets), np.float64)),
    )
    if (forest.children >= count).any() or not ((forest.roots >= 0) & (forest.roots < count)).all():
        raise invalid("a tree refers to a node that it does not have")
    forest = _in_intervals(forest, _numbers(attributes, "membership_values", dtype=np.float64).tolist())
    scores = _scores(x, forest, list(_AGGREGATES)[aggregate_function], n_targets)
    return transformed(scores, TRANSFORMS[post_transform]).cast(x.dtype)
