"""Ops that read or write by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.ops.tensors.indexing import gather_elements
from loopweave._frontend.onnx.ops.tensors.scattering import scatter_elements
from loopweave._frontend.torch.ops.shapes import position_in
from loopweave._frontend.torch.registry import Call, Operand, lowers, moves, typed, with_axis
from loopweave._graph.build.opaque_ops import along_last, scatter
from loopweave._graph.build.primitives import concatenate, gather, reshape, take
from loopweave._graph.build.scope import common_shape, invalid
from loopweave._graph.build.tensor import Tensor, apply, iota, where
from loopweave._graph.nodes import BOOL, INT64, Iota
from loopweave._support.symbolic import MAX_DIMENSION, Dim, minimum, product

Indices = Sequence[Tensor | None]


def _from_start(index: Tensor) -> Tensor:
    """For the ops in which a negative index is an error, and does not count from the end."""
    return index if isinstance(index.node, Iota) else where((wide := index.cast(INT64)) < 0, MAX_DIMENSION, wide)


@moves("embedding.default")
def embedding(_: Call, table: Tensor, indices: Tensor, *_for_gradients: Any) -> Tensor:
    return take(table, 0, _from_start(indices))


@moves("index_select.default")
def index_select(_: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return take(*with_axis(x, dim), _from_start(index))


@moves("gather.default")
def gather_along(_: Call, x: Tensor, dim: int, index: Tensor, _sparse_grad: bool) -> Tensor:
    x, axis = with_axis(x, dim)
    return gather_elements(x, _from_start(with_axis(index, 0)[0]), axis=axis)


class _Subscript:
    """Indices among whole axes. Their common shape takes their place if they are neighbours, and else comes first."""

    def __init__(self, x: Tensor, indices: Indices) -> None:
        self.indexed = [axis for axis, index in enumerate(indices) if index is not None]
        self.indices = [index for index in indices if index is not None]
        if any(index.dtype.kind in "bu" for index in self.indices):
            raise invalid("a mask picks as many elements as the data says")
        self.kept = [axis for axis in range(x.rank) if axis not in self.indexed]
        self.picked = common_shape([index.shape for index in self.indices])
        self.start = self.indexed[0] if self.indexed[-1] - self.indexed[0] == len(self.indexed) - 1 else 0
        self.data = x.permute([*self.kept, *self.indexed])
        sizes = [x.shape[axis] for axis in self.kept]
        self.shape = (*sizes[: self.start], *self.picked, *sizes[self.start :])
        self.picked_axes = range(self.start, self.start + len(self.picked))


@moves("index.Tensor", "_unsafe_index.Tensor")
def indexed(_: Call, x: Tensor, indices: Indices) -> Tensor:
    own, rank = (subscript := _Subscript(x, indices)).data, len(subscript.shape)
    for _axis in subscript.picked:
        own = own.unsqueeze(subscript.start)
    places = [
        index.broadcast(subscript.picked).scatter_axes(subscript.picked_axes, subscript.shape)
        for index in subscript.indices
    ]
    # With an axis for each index, as in a resize, the result can keep its operand's layout.
    return gather(own, places, like=x if rank == x.rank else None)


@lowers("index_put.default", "_unsafe_index_put.default")
def index_put(_: Call, x: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Tensor:
    masks = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(masks) == 1 and masks[0][1].dtype == BOOL and values.size == 1:
        (axis, mask), value = masks[0], typed(values.permute([]), x.dtype)
        is_picked = mask.scatter_axes(range(axis, axis + mask.rank), x.shape)
        return where(is_picked, apply("max" if x.dtype == BOOL else "add", x, value) if accumulate else value, x)
    subscript = _Subscript(x, indices)
    count, rank = product(subscript.picked), len(subscript.shape)
    others = [axis for axis in range(rank) if axis not in subscript.picked_axes]
    values = typed(values.permute(range(max(values.rank - rank, 0), values.rank)), x.dtype).broadcast(subscript.shape)
    updates = reshape(values.permute([*others, *subscript.picked_axes]), [*(values.shape[a] for a in others), count])
    places = [reshape(index.broadcast(subscript.picked), [count]) for index in subscript.indices]
    result = scatter(subscript.data, places, updates, "add" if accumulate else "set")
    return result.permute([[*subscript.kept, *subscript.indexed].index(axis) for axis in range(x.rank)])


def _scattered(x: Tensor, dim: int, index: Tensor, source: Operand, reduction: str) -> Tensor:
    (x, axis), index, updates = with_axis(x, dim), with_axis(index, 0)[0], typed(source, x.dtype)
    if 0 in index.shape:
        return x
    for other, size in enumerate(index.shape if updates.rank else ()):
        updates = updates.slice(other, 0, size)
    return scatter_elements(x, _from_start(index), updates.broadcast(index.shape), axis=axis, reduction=reduction)


@lowers("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce")
def scatter_along(_: Call, x: Tensor, dim: int, index: Tensor, source: Operand, reduce: str = "none") -> Tensor:
    return _scattered(x, dim, index, source, "mul" if reduce == "multiply" else reduce)


@lowers("scatter_add.default")
def scatter_add(_: Call, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _scattered(x, dim, index, source, "add")


@moves("slice_scatter.default")
def slice_scatter(_: Call, x: Tensor, source: Tensor, dim: int, start: Dim | None, _end: Any, step: int) -> Tensor:
    axis, length, count = dim % x.rank, x.shape[dim], source.shape[dim]
    if count == 0:
        return x
    first, source = minimum(position_in(length, start), length), typed(source, x.dtype)
    if step == 1:
        return concatenate(
            [x.slice(axis, 0, first), source, x.slice(axis, first + count, length - first - count)], axis
        )
    offsets = iota(length, -first).scatter_axes([axis], x.shape)
    is_new = (offsets >= 0) & (offsets < count * step) & apply("rem", offsets, step).equals(0)
    spread = gather(along_last(source, axis).unsqueeze(axis), [(offsets / step).clamp(0, count - 1)], trusted=True)
    return where(is_new, spread, x)


@moves("select_scatter.default")
def select_scatter(call: Call, x: Tensor, source: Tensor, dim: int, index: Dim) -> Tensor:
    return slice_scatter(call, x, source.unsqueeze(dim % x.rank), dim, index, None, 1)
