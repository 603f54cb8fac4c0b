"""Lays a forest out as tables in which every step is the same few instructions, with no branch.

Features become integers in the same order, with NaN above all. Every kind of test is then one interval of those, which
may wrap around from NaN to the lowest. The two children of a test lie side by side, and a leaf is its own child.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.build.opaque_ops import TREES_AT_ONCE, sort_keys, walk_trees
from loopweave._graph.build.primitives import reshape, take
from loopweave._graph.build.scope import invalid, require_le
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.nodes import INT32, INT64
from loopweave._graph.scalar_ops import identity_of

Integers = NDArray[np.int64]
MAX_LEAF_VALUES = 1 << 29
MAX_DEPTH = 20_000


class Mode(IntEnum):
    """With the numbers of `TreeEnsemble`."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


@dataclass(frozen=True)
class Forest:
    """A reference is the number of a test, or the complement of a leaf's."""

    modes: Integers
    features: Integers
    thresholds: NDArray[Any]
    missing_is_true: NDArray[np.bool_]
    children: Integers
    """The references for true and for false, in two columns."""
    roots: Integers
    leaf_count: int
    votes: tuple[Integers, Integers, NDArray[Any]]
    """Each one's leaf, target and weight."""


def _keys(values: NDArray[Any]) -> NDArray[Any]:
    """As `sort_keys`."""
    signed = np.dtype(f"i{values.itemsize}")
    magnitude: NDArray[Any] = values.view(signed) & np.iinfo(signed).max
    return np.where(values < 0, -magnitude, magnitude)


def _intervals(forest: Forest, thresholds: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """The first key of each test's interval, the distance to its last, and whether it holds the false side."""
    key, modes, with_nan = _keys(thresholds), forest.modes, forest.missing_is_true
    nan, is_nan = np.iinfo(key.dtype).max, np.isnan(thresholds)
    is_below, is_above = modes <= Mode.BRANCH_LT, (modes == Mode.BRANCH_GTE) | (modes == Mode.BRANCH_GT)
    first = np.where(is_below, np.where(with_nan, nan, -nan), key + (modes == Mode.BRANCH_GT)).astype(key.dtype)
    last = np.where(is_above, np.where(with_nan, nan, nan - 1), key - (modes == Mode.BRANCH_LT)).astype(key.dtype)
    # Nothing compares true with NaN, and no feature has the key -nan.
    first[is_nan] = last[is_nan] = np.where(with_nan & (modes != Mode.BRANCH_NEQ), nan, -nan)[is_nan]
    return first, last - first, modes == Mode.BRANCH_NEQ


def _descend(children: Integers, roots: Integers, leaf_count: int) -> tuple[Integers, Integers]:
    """The most tests on a path through each tree, and each leaf's tree: -1 if it has none, and -2 if several."""
    depths, owners = np.zeros(len(roots), np.int64), np.full(leaf_count, -1)
    nodes, trees, stride = roots, np.arange(len(roots)), leaf_count + len(children)
    for depth in range(min(len(children), MAX_DEPTH) + 2):
        if not len(nodes):
            return depths, owners
        depths[trees], is_leaf = depth, nodes < 0
        leaves, own = ~nodes[is_leaf], trees[is_leaf]
        owners[leaves] = np.where(owners[leaves] == -1, own, owners[leaves])
        owners[leaves[owners[leaves] != own]] = -2
        # Tests may share a child.
        pairs = np.sort(trees[~is_leaf, None] * stride + children[nodes[~is_leaf]] + leaf_count, axis=None)
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        trees, nodes = pairs // stride, pairs % stride - leaf_count
    raise invalid(f"a tree has a cycle, or is more than {MAX_DEPTH:,} tests deep")


def _sets_of(forest: Forest, owners: Integers, targets: int) -> Integers | None:
    """Each tree's target, if none has two."""
    leaves, voted, _ = forest.votes
    trees, sets = owners[leaves], np.zeros(len(forest.roots), np.int64)
    if targets == 1:
        return sets
    sets[trees[trees >= 0]] = voted[trees >= 0]
    return sets if ((trees == -1) | ((trees >= 0) & (sets[trees] == voted))).all() else None


def _leaf_values(forest: Forest, op: str, width: int, dtype: Any) -> NDArray[Any]:
    """One more leaf, which has no votes, fills up the last group of trees."""
    leaves, targets, weights = forest.votes
    if forest.leaf_count * width > MAX_LEAF_VALUES:
        raise invalid(f"its leaves times its targets may be at most {MAX_LEAF_VALUES:,}")
    values = np.full((forest.leaf_count + 1, width), identity_of(op, dtype), dtype)
    combine: Any = {"add": np.add, "min": np.minimum, "max": np.maximum}[op]
    combine.at(values, (leaves, targets if width > 1 else 0), weights.astype(dtype))
    return values


def evaluate_forest(x: Tensor, forest: Forest, op: str, targets: int) -> Tensor:
    """For each row and target, the weights of the leaves that the row reaches, combined by `op` in the trees' order."""
    _validate(forest, targets)
    used, columns = np.unique(forest.features if len(forest.features) else [0], return_inverse=True)
    require_le(int(used[-1]) + 1, x.shape[1], f"it reads feature {used[-1]}, and its input has {x.shape[1]}")
    depths, owners = _descend(forest.children, forest.roots, forest.leaf_count)
    sets = _sets_of(forest, owners, targets)
    values = _leaf_values(forest, op, targets if sets is None else 1, x.dtype)

    trees = _grouped(np.zeros_like(depths) if sets is None else sets, 1 if sets is None else targets)
    first, distances, is_swapped = _intervals(forest, forest.thresholds.astype(x.dtype))
    children = np.where(is_swapped[:, None], forest.children[:, ::-1], forest.children)
    references = np.concatenate([np.append(forest.roots, ~forest.leaf_count)[trees].ravel(), children.ravel()])
    slots = np.stack(
        [np.zeros_like(references), ~references, np.full_like(references, -1), np.arange(len(references))], 1
    )
    tests = references[is_test := references >= 0]
    slots[is_test] = np.stack([columns[tests], first[tests], distances[tests], trees.size + 2 * tests], 1)

    is_all = x.shape[1] == len(used)
    keys = sort_keys(x if is_all else take(x, 1, constant(used, INT64), trusted=True))
    steps = constant(np.append(depths, 0)[trees].max(2), INT32)
    scores = walk_trees(op, keys, constant(slots, keys.dtype), steps, constant(values))
    return reshape(scores, [x.shape[0], targets])


def _grouped(sets: Integers, count: int) -> Integers:
    """The trees of each set, in groups that are walked together, with -1 where there is none."""
    members = [np.flatnonzero(sets == number) for number in range(count)]
    length = max(1, -(-max(map(len, members)) // TREES_AT_ONCE)) * TREES_AT_ONCE
    rows = [np.pad(own, (0, length - len(own)), constant_values=-1) for own in members]
    return np.reshape(rows, (count, -1, TREES_AT_ONCE))


def _validate(forest: Forest, targets: int) -> None:
    references = np.append(forest.children, forest.roots)
    if ((references < -forest.leaf_count) | (references >= len(forest.children))).any():
        raise invalid("a tree refers to a node that it does not have")
    if not len(forest.roots):
        raise invalid("it has no trees")
    if targets < 1 or ((forest.votes[1] < 0) | (forest.votes[1] >= targets)).any():
        raise invalid(f"a leaf's target is not among the {targets} that it has")
    if (forest.features < 0).any():
        raise invalid("a feature's number is negative")
