"""Ops that write elements by index."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loopweave._frontend.onnx.operands import along, normal_axis, one_of
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._graph.build.opaque_ops import along_last, from_last, scatter
from loopweave._graph.build.primitives import reshape
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.tensor import Tensor, apply, full, iota, where
from loopweave._graph.nodes import FLOAT64, INT64
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import product


def _misfit(*tensors: Tensor) -> str:
    return "data of shape {} does not suit indices of {} and updates of {}".format(
        *(format_shape(t.shape) for t in tensors)
    )


def _reduced(base: Tensor, indices: Sequence[Tensor], updates: Tensor, reduction: str) -> Tensor:
    if one_of(reduction, "reduction", "none", "add", "mul", "max", "min", "mean") != "mean":
        return scatter(base, indices, updates, "set" if reduction == "none" else reduction)
    counts = scatter(full(base.shape, 1, INT64), indices, full(updates.shape, 1, INT64), "add")

    def summed(first: Tensor, others: Tensor) -> Tensor:
        return scatter(first, indices, others, "add")

    if base.dtype.kind == "f":
        # Scaled down, a sum cannot overflow where its mean does not.
        means = summed(base.cast(FLOAT64) * 2**-32, updates.cast(FLOAT64) * 2**-32) / counts.cast(FLOAT64) * 2**32
        return where(counts.equals(1), base, means.cast(base.dtype))
    if base.dtype.kind == "b":
        raise invalid("booleans have no mean")
    # The halves of each number are summed apart, for the same reason.
    wide = [t.cast(np.dtype(f"{base.dtype.kind}8")) for t in (base, updates)]
    high, low = summed(*((t >> 32).cast(INT64) for t in wide)), summed(*((t & 2**32 - 1).cast(INT64) for t in wide))
    rest = apply("rem", apply("rem", high, counts) + counts, counts)
    return (((high - rest) / counts << 32) + ((rest << 32) + low) / counts).cast(base.dtype)


@lowers("ScatterElements", "Scatter")
def scatter_elements(
    data: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    axis = normal_axis(axis, data.rank)
    problem = _misfit(data, indices, updates)
    if not data.rank == indices.rank == updates.rank:
        raise invalid(problem)
    for other in range(data.rank):
        require_equal(indices.shape[other], updates.shape[other], problem)
        if other != axis:
            require_le(indices.shape[other], data.shape[other], problem)
    base, places, values = (along_last(t, axis) for t in (data, indices, updates))
    return from_last(_reduced(base, [places], values, reduction), axis)


@lowers("ScatterND")
def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    *listed, length = indices.shape
    depth = fixed_size(length, "the last size of the indices")
    problem = _misfit(data, indices, updates)
    if depth > data.rank or updates.rank != len(listed) + data.rank - depth:
        raise invalid(problem)
    for found, wanted in zip(updates.shape, (*listed, *data.shape[depth:])):
        require_equal(found, wanted, problem)
    count, kept = product(listed), data.rank - depth
    values = along_last(reshape(updates, [count, *data.shape[depth:]]), 0)
    places = [reshape(indices.select(len(listed), n), [count]) for n in range(depth)]
    result = _reduced(data.permute([*range(depth, data.rank), *range(depth)]), places, values, reduction)
    return result.permute([*range(kept, data.rank), *range(kept)])


@moves("TensorScatter")
def update_cache(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    axis = normal_axis(axis, cache.rank)
    problem = f"an update of {format_shape(update.shape)} does not fit {format_shape(cache.shape)}"
    require_equal(update.rank, cache.rank, problem)
    for other, (found, wanted) in enumerate(zip(update.shape, cache.shape)):
        (require_le if other == axis else require_equal)(found, wanted, problem)
    places = iota(update.shape[axis]) + (0 if starts is None else along(starts.cast(INT64), 0, cache.rank))
    if one_of(mode, "mode", "linear", "circular") == "circular":
        places = apply("rem", places, cache.shape[axis])
    return from_last(scatter(along_last(cache, axis), [places], along_last(update, axis)), axis)
