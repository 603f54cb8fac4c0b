"""The primitives that work serially along their last axes: scatter, prefix, sort, suppression and trees."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from loopweave._graph.build.primitives import REDUCERS, widened
from loopweave._graph.build.scope import common_shape, current_scope, invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, copy, full, in_memory, where
from loopweave._graph.folding import foldable
from loopweave._graph.nodes import BOOL, INT64, DType, OpaqueOp
from loopweave._support.symbolic import Dim

TREES_AT_ONCE = 8
"""A step down a tree waits for two loads, so this many walks go side by side. More would not fit the registers."""


def _routine(
    op: str, dtype: DType, shape: Sequence[Dim], operands: Sequence[Tensor], assert_message: str = ""
) -> Tensor:
    if 0 in shape:
        return full(shape, 0, dtype)
    first = operands[0]
    order = first.memory_order(range(first.rank)) if first.shape == tuple(shape) else list(range(len(shape)))
    stored, axes = tuple(shape[axis] for axis in order), tuple(map(order.index, range(len(shape))))
    node = OpaqueOp(dtype, stored, tuple(map(in_memory, operands)), op=op, axes=axes, assert_message=assert_message)
    return Tensor.of(current_scope().add(node, op)).permute(axes)


def opaque(
    op: str, dtype: DType, shape: Sequence[Dim], operands: Sequence[Tensor], settings: Hashable = None
) -> Tensor:
    """One that a graph pass puts in place of other nodes. It is row-major."""
    scope, axes, stored = current_scope(), tuple(range(len(shape))), tuple(map(in_memory, operands))
    node = OpaqueOp(dtype, tuple(shape), stored, op=op, axes=axes, settings=settings)
    return Tensor.of(scope.add(node, None))


def along_last(x: Tensor, axis: int) -> Tensor:
    return x.permute([*range(axis), *range(axis + 1, x.rank), axis])


def from_last(x: Tensor, axis: int) -> Tensor:
    return x.permute([*range(axis), x.rank - 1, *range(axis, x.rank - 1)])


def scatter(base: Tensor, indices: Sequence[Tensor], updates: Tensor, op: str = "set") -> Tensor:
    """`base`, whose last axes are indexed, with each of the updates along their last axis applied in turn.

    The other axes of the updates may be shorter than those of `base`. A negative index counts from the end.
    """
    if any(index.dtype.kind not in "iu" for index in indices):
        raise invalid(f"the indices are {indices[0].dtype}, not integers")
    if updates.dtype != base.dtype:
        raise invalid(f"cannot scatter {updates.dtype} into {base.dtype}")
    shape = common_shape([updates.shape, *(index.shape for index in indices)])
    if 0 in shape:
        return base
    updates, *indices = (t.broadcast(shape) for t in (updates, *(index.cast(INT64) for index in indices)))
    problem = f"an index is out of range for {' by '.join(map(str, base.shape[len(shape) - 1 :]))} elements"
    if 0 in base.shape:
        raise invalid(problem)
    if op == "set" and (known := foldable([base, updates, *indices], base.shape)) is not None:
        result = known[0].copy()
        try:
            result[(*np.indices(known[1].shape, sparse=True)[:-1], *known[2:])] = known[1]
        except IndexError:
            raise invalid(problem) from None
        return constant(result)
    if base.dtype == BOOL:
        op = {"add": "max", "mul": "min"}.get(op, op)
    assert_message = f"{current_scope().place}: {problem}"
    return _routine(f"scatter.{op}", base.dtype, base.shape, [base, updates, *indices], assert_message)


def prefix(op: str, x: Tensor, axis: int) -> Tensor:
    """Each element combined with all those before it."""
    wide = along_last(widened(x), axis)
    if (known := foldable([wide], wide.shape)) is not None:
        with np.errstate(all="ignore"):
            result = constant(REDUCERS[op].accumulate(known[0], -1, wide.dtype))
    else:
        result = _routine(f"prefix.{op}", wide.dtype, wide.shape, [wide])
    return from_last(result, axis).cast(x.dtype)


def sort_keys(x: Tensor) -> Tensor:
    """Signed integers in the same order. The two zeros are equal, and NaN is the greatest."""
    signed = np.dtype(f"i{x.dtype.itemsize}")
    limits = np.iinfo(signed)
    if x.dtype.kind != "f":
        return x.cast(signed) ^ limits.min if x.dtype.kind == "u" else x.cast(signed)
    magnitude = x.bitcast(signed) & limits.max
    return where(apply("ne", x, x), limits.max, where(x < 0, -magnitude, magnitude))


def least_rows(keys: Tensor, count: Dim) -> Tensor:
    """The positions of the `count` least rows of signed integers, in order. Of equal rows the earlier comes first."""
    return _routine("sort", INT64, (*keys.shape[:-2], count), [keys])


def suppress(boxes: Tensor, candidates: Tensor, threshold: Tensor, limit: Tensor) -> Tensor:
    """The candidates, in turn, that overlap none before them by more than `threshold`, and then -1s.

    A box is a row of least and then greatest coordinates. The candidates are positions of rows, and end at a -1.
    """
    return _routine("suppress", INT64, candidates.shape, [boxes, candidates, threshold, limit])


def walk_trees(op: str, keys: Tensor, slots: Tensor, depths: Tensor, leaves: Tensor) -> Tensor:
    """For each row of keys and each set of trees, the rows of `leaves` that it reaches, combined by `op`.

    A slot has a column, a first key, a distance and a child. A key that is further than that distance above the first,
    as an unsigned number, goes on to the slot after the child. A leaf has its number for a key, and a distance of -1.
    The first slots are the roots, in the order of `depths`, which has the most steps for each set and group of trees.
    """
    rows = keys if keys.is_dense else copy(keys)
    shape = (keys.shape[0], depths.shape[0], leaves.shape[1])
    return _routine(f"trees.{op}", leaves.dtype, shape, [rows, slots, depths, leaves])
