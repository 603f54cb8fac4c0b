"""Views, copies, joins and pads. A copy is the same values, so it costs nothing until something needs it in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.ops.tensors.indexing import pad_axes
from loopweave._frontend.torch.registry import Call, Operand, moves, typed
from loopweave._graph.build.primitives import concatenate, reshape
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, copy
from loopweave._support.symbolic import Dim, maximum, provably_le


@moves("alias.default", "clone.default", "detach.default", "lift_fresh_copy.default", "_to_copy.default")
def same(_: Call, x: Tensor) -> Tensor:
    return x


@moves("copy.default")
def overwritten(call: Call, _target: Tensor, source: Tensor) -> Tensor:
    return source.broadcast(call.shape)


@moves("view.default", "_unsafe_view.default", "unsqueeze.default", "squeeze.dim", "squeeze.dims", "squeeze.default")
def reshaped(call: Call, x: Tensor, *_: Any) -> Tensor:
    return reshape(x, call.shape)


@moves("expand.default")
def expanded(call: Call, x: Tensor, *_: Any) -> Tensor:
    return x.broadcast(call.shape)


@moves("permute.default")
def permuted(_: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    return x.permute([dim % x.rank for dim in dims])


def position_in(length: Dim, index: Dim | None) -> Dim:
    """A symbolic index that counts from the end arrives with the length added."""
    return maximum(length + index, 0) if index is not None and provably_le(index, -1) else index or 0


@moves("slice.Tensor")
def sliced(call: Call, x: Tensor, dim: int, start: Dim | None, _end: Dim | None, step: int) -> Tensor:
    return x.slice(dim % x.rank, position_in(x.shape[dim], start), call.shape[dim], step)


@moves("select.int")
def selected(_: Call, x: Tensor, dim: int, index: Dim) -> Tensor:
    return x.select(dim % x.rank, x.shape[dim] + index if provably_le(index, -1) else index)


@moves("split_with_sizes.default")
def split(_: Call, x: Tensor, sizes: Sequence[Dim], dim: int) -> list[Tensor]:
    return [x.slice(dim % x.rank, sum(sizes[:number]), size) for number, size in enumerate(sizes)]


@moves("diagonal.default")
def diagonal(call: Call, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    others = [x.strides[axis] for axis in range(x.rank) if axis not in (first % x.rank, second % x.rank)]
    shift = offset * x.strides[second] if offset > 0 else -offset * x.strides[first]
    return x.restride(call.shape, [*others, x.strides[first] + x.strides[second]], shift)


@moves("unfold.default")
def windows(call: Call, x: Tensor, dim: int, _size: int, step: int) -> Tensor:
    if not x.rank:
        return x.broadcast(call.shape)
    strides = [stride * step if axis == dim % x.rank else stride for axis, stride in enumerate(x.strides)]
    return x.restride(call.shape, [*strides, x.strides[dim]])


@moves("as_strided.default")
def strided(
    call: Call, x: Tensor, _size: Any, strides: Sequence[Dim], offset: Dim | None, order: Sequence[int] | None
) -> Tensor:
    """`order` is that of the operand's axes in PyTorch's memory, if it fills that memory."""
    if order is None:
        raise invalid("its operand is only a part of its memory")
    stored = x.permute(order)
    return (stored if stored.is_dense else copy(stored)).restride(call.shape, strides, offset or 0)


@moves("flip.default")
def flipped(_: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims if x.rank else ():
        x = x.slice(dim % x.rank, x.shape[dim] - 1, x.shape[dim], -1)
    return x


@moves("repeat.default")
def repeated(call: Call, x: Tensor, repeats: Sequence[Dim]) -> Tensor:
    x = x.broadcast([*[1] * (len(repeats) - x.rank), *x.shape])
    shape = [size for pair in zip(repeats, x.shape) for size in pair]
    return reshape(x.scatter_axes(range(1, 2 * x.rank, 2), shape), call.shape)


@moves("cat.default")
def joined(call: Call, parts: Sequence[Tensor], dim: int) -> Tensor:
    """An empty vector may stand among tensors of any rank."""
    return concatenate([typed(part, call.dtype) for part in parts if 0 not in part.shape], dim % len(call.shape))


@moves("constant_pad_nd.default")
def padded(call: Call, x: Tensor, widths: Sequence[Dim], value: Operand) -> Tensor:
    axes = [x.rank - 1 - number for number in range(len(widths) // 2)]
    return pad_axes(x, [*widths[::2], *widths[1::2]], typed(value, call.dtype), axes)
