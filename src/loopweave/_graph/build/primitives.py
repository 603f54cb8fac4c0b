"""The primitives that are not elementwise: reshape, reduce, contract, gather, concatenate and pad."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from loopweave._graph.build.packing import converted, fills_units
from loopweave._graph.build.scope import common_shape, current_scope, invalid, require_equal, require_le
from loopweave._graph.build.tensor import Tensor, constant, copy, full, readable, sizes
from loopweave._graph.folding import MAX_FOLDED_ELEMENTS, foldable, sizes_of, static, value_of
from loopweave._graph.nodes import (
    FLOAT32,
    INT32,
    INT64,
    Constant,
    Gather,
    InsertSlices,
    Iota,
    Map,
    Reduce,
    Shape,
    dense_strides,
)
from loopweave._graph.scalar_ops import SCALAR_OPS, identity_of
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim, dot, is_measured, maximum, minimum, provably_le

_MAX_REPEATED_WEIGHTS = 1 << 27
REDUCERS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def reshape(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """A view where strides allow it, else a copy. The caller has checked the number of elements."""
    if 0 in shape:
        return full(shape, 0, x.dtype)
    if (view := x.try_reshape(shape)) is not None:
        return view
    if (values := foldable([x], x.shape)) is not None:
        dense = constant(values[0])
    else:
        dense = copy(x) if (symbolic := sizes_of(x)) is None else sizes(symbolic, x.dtype)
    return dense.restride(shape, dense_strides(shape))


def widened(x: Tensor) -> Tensor:
    """`x` in a type that is wide enough to sum in."""
    return x.cast(FLOAT32) if x.dtype == np.float16 else x


def reduce(op: str, x: Tensor, axes: Iterable[int]) -> Tensor:
    """The reduced axes stay, with size 1."""
    if x.dtype.kind not in SCALAR_OPS[op].kinds:
        raise invalid(f"{op} is not defined for {x.dtype}")
    inner = sorted(set(axes))
    shape = tuple(1 if axis in inner else size for axis, size in enumerate(x.shape))
    if all(x.shape[axis] == 1 for axis in inner):
        return x
    if 0 in x.shape:
        return full(shape, identity_of(op, x.dtype), x.dtype)
    outer = x.memory_order(axis for axis in range(x.rank) if axis not in inner)
    operand = widened(x).permute(outer + x.memory_order(inner))
    return _reduce_trailing(op, operand, len(outer)).cast(x.dtype).scatter_axes(outer, shape)


def _reduce_trailing(op: str, x: Tensor, rank: int) -> Tensor:
    if (values := foldable([x], x.shape)) is not None:
        with np.errstate(all="ignore"):
            return constant(REDUCERS[op].reduce(values[0], tuple(range(rank, x.rank))), x.dtype)
    on_sizes = SCALAR_OPS[op].on_sizes
    if rank == 0 and on_sizes and (symbolic := sizes_of(x)) is not None:
        return sizes([functools.reduce(on_sizes, symbolic.flat)], x.dtype).permute([])
    return Tensor.of(current_scope().add(Reduce(x.dtype, x.shape[:rank], (readable(x),), op=op), op))


def contract(lhs: Tensor, rhs: Tensor, summed: int, *, packing: str = "", is_table: bool = False) -> Tensor:
    """The broadcast product, summed over the last `summed` axes. The result is row-major.

    With `packing` the operands are the integers of that packed dot product, and the result is int32.
    """
    if not packing and (lhs.dtype != rhs.dtype or lhs.dtype.kind == "b"):
        raise invalid(f"cannot multiply {lhs.dtype} by {rhs.dtype}")
    (x, y), rank = aligned_factors([widened(lhs), widened(rhs)], summed)
    return sum_of_products(x, y, rank, packing=packing, is_table=is_table).cast(INT32 if packing else lhs.dtype)


def aligned_factors(operands: Sequence[Tensor], summed: int) -> tuple[list[Tensor], int]:
    """Two factors, and whatever goes with them, over the axes of their product. From the rank on those are summed."""
    shape = common_shape([operand.shape for operand in operands])
    rank = len(shape) - summed
    stretched = [operand.broadcast(shape) for operand in (*map(_stored, operands[:2]), *operands[2:])]
    inner = stretched[0].memory_order(axis for axis in range(rank, len(shape)) if shape[axis] != 1)
    return [operand.permute([*range(rank), *inner]) for operand in stretched], rank


def sum_of_products(x: Tensor, y: Tensor, rank: int, *, packing: str = "", is_table: bool = False) -> Tensor:
    """Of aligned factors. With `packing`, a `y` of int32 holds whole units, and `x` is extended to those."""
    if packing and y.dtype != INT32 and not fills_units(x, y, rank):
        packing, (x, y) = "", (converted(operand, lambda whole: whole.cast(INT32)) for operand in (x, y))
    total = FLOAT32 if packing == "bf16" else INT32 if packing else x.dtype
    if 0 in x.shape:
        return full(x.shape[:rank], 0, total)
    if not packing and foldable([x, y], x.shape) and math.prod(static(x.shape) or ()) <= MAX_FOLDED_ELEMENTS:
        return reduce("add", x * y, range(rank, x.rank)).permute(range(rank))
    node = Reduce(total, x.shape[:rank], (readable(x), readable(y)), op="dot", packing=packing, is_table=is_table)
    return Tensor.of(current_scope().add(node, ("dot", packing, is_table)))


def _stored(x: Tensor) -> Tensor:
    """Weights that repeat one value are written out, since a contraction tells its axes apart by their strides."""
    repeats = any(stride == 0 and size != 1 for size, stride in zip(x.shape, x.strides))
    value = value_of(x) if repeats and isinstance(x.node, Constant) else None
    return x if value is None or value.size > _MAX_REPEATED_WEIGHTS else constant(value)


def gather(data: Tensor, indices: Sequence[Tensor], *, trusted: bool = False, like: Tensor | None = None) -> Tensor:
    """Index the last axes of `data`, one for each of `indices`; the other axes broadcast with those.

    A negative index counts from the end. `trusted` indices are known to be in range and not negative.
    The result's axes lie in memory as those of `like` do, which has its rank, or else as those of `data`.
    """
    rank = data.rank - len(indices)
    limits = data.shape[rank:]
    shape = common_shape([data.shape[:rank], *(index.shape for index in indices)])
    if any(index.dtype.kind not in "iu" for index in indices):
        raise invalid(f"the indices are {indices[0].dtype}, not integers")
    if 0 in shape:
        return full(shape, 0, data.dtype)
    data = (copy(data) if isinstance(data.node, Iota) else data).broadcast((*shape, *limits))
    indices = [index.cast(INT64).broadcast(shape) for index in indices]
    ranges = " by ".join(map(str, limits))
    problem = f"an index is out of range for {'an axis' if len(limits) == 1 else 'axes'} of size {ranges}"
    trusted = trusted or all(_check_known_indices(*pair, problem) for pair in zip(indices, limits))

    moving = [axis for axis in range(len(shape)) if any(t.strides[axis] != 0 for t in (data, *indices))]
    axes = (like or data).memory_order(moving)
    data = data.permute([*axes, *range(len(shape), data.rank)])
    indices = [index.permute(axes) for index in indices]
    result = _fold_gather(data, indices)
    if result is None:
        scope = current_scope()
        assert_message = "" if trusted else f"{scope.place}: {problem}"
        node = Gather(
            data.dtype, indices[0].shape, tuple(map(readable, (data, *indices))), assert_message=assert_message
        )
        result = Tensor.of(scope.add(node, trusted))
    return result.scatter_axes(axes, shape)


def take(data: Tensor, axis: int, indices: Tensor, *, trusted: bool = False) -> Tensor:
    """The slices of `data` at `indices` along `axis`, whose place the axes of `indices` take."""
    data = data.permute([*range(axis), *range(axis + 1, data.rank), axis])
    for _ in range(indices.rank):
        data = data.unsqueeze(axis)
    while indices.rank < data.rank - 1 - axis:
        indices = indices.unsqueeze(indices.rank)
    return gather(data, [indices], trusted=trusted)


def _check_known_indices(index: Tensor, limit: Dim, problem: str) -> bool:
    """Check constant indices now. Returns whether they can be used as they are."""
    value = value_of(index.permute([axis for axis in range(index.rank) if index.strides[axis] != 0]))
    if value is None:
        return False
    require_le(max(int(value.max()) + 1, -int(value.min())), limit, problem)
    return bool(value.min() >= 0)


def _fold_gather(data: Tensor, indices: Sequence[Tensor]) -> Tensor | None:
    shape = indices[0].shape
    single = [] if shape else [known.item() for index in indices if (known := sizes_of(index)) is not None]
    if len(single) == len(indices):
        for position in reversed(single):
            limit = data.shape[-1]
            position = position + limit if provably_le(position, -1) else position
            if is_measured(position) and not provably_le(0, position):
                require_le(0, position + limit, f"index {position} is out of range for an axis of size {limit}")
                position = position + limit * minimum(maximum(-position, 0), 1)
            else:
                require_le(0, position, "the index may be negative", assumed=True)
            require_le(position + 1, limit, f"index {position} is out of range for an axis of size {limit}")
            data = data.select(data.rank - 1, position)
        return data
    if (positions := foldable(indices, shape)) is None:
        return None
    subscripts = (*np.indices(positions[0].shape, sparse=True), *positions)
    if foldable([data], shape) is not None and (values := value_of(data)) is not None:
        return constant(values[subscripts])
    return None if (symbolic := sizes_of(data)) is None else sizes(symbolic[subscripts], data.dtype)


def concatenate(parts: Sequence[Tensor], axis: int) -> Tensor:
    problem = f"cannot join {' and '.join(format_shape(part.shape) for part in parts)} along axis {axis}"
    first = parts[0]
    for part in parts:
        if part.dtype != first.dtype:
            raise invalid(f"cannot join {first.dtype} and {part.dtype}")
        if part.rank != first.rank:
            raise invalid(problem)
        for other in set(range(first.rank)) - {axis}:
            require_equal(part.shape[other], first.shape[other], problem)
    parts = [part for part in parts if part.shape[axis] != 0] or [first]
    if len(parts) == 1:
        return parts[0]
    pieces: list[tuple[Tensor, Shape]] = []
    length: Dim = 0
    for part in parts:
        pieces.append((part, tuple(length if other == axis else 0 for other in range(first.rank))))
        length = length + part.shape[axis]
    leader = max(parts, key=lambda part: part.node.depth)
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    return _insert_slices(shape, pieces, leader.memory_order(range(first.rank)))


def pad(x: Tensor, widths: Sequence[tuple[Dim, Dim]], fill: Tensor, order: Sequence[int] | None = None) -> Tensor:
    """Surround `x` with the scalar `fill`. The result lies in memory with its axes in `order`."""
    if all(width == (0, 0) for width in widths):
        return x
    order = x.memory_order(range(x.rank)) if order is None else order
    shape = tuple(before + size + after for size, (before, after) in zip(x.shape, widths))
    pieces: list[tuple[Tensor, Shape]] = []
    extent: list[Dim] = list(shape)
    corner: list[Dim] = [0] * x.rank
    for axis in order:
        before, after = widths[axis]
        for start, width in ((0, before), (before + x.shape[axis], after)):
            corner[axis], extent[axis] = start, width
            pieces.append((fill.broadcast(extent), tuple(corner)))
        corner[axis], extent[axis] = before, x.shape[axis]
    inside = [(piece, tuple(map(operator.add, corner, start))) for piece, start in _pieces_of(x)]
    return _insert_slices(shape, [*inside, *pieces], order)


def _pieces_of(x: Tensor) -> list[tuple[Tensor, Shape]]:
    """What a join or a pad was made of, so that padding it has those write to their places, and copies nothing."""
    node = x.node
    whole: list[tuple[Tensor, Shape]] = [(x, (0,) * x.rank)]
    if not isinstance(node, InsertSlices) or not node.corners or node.level != current_scope().level or x.offset != 0:
        return whole
    own = Tensor.of(node)
    stored = list(zip(own.shape, own.strides))
    axes = [stored.index(axis) if axis in stored and axis[0] != 1 else None for axis in zip(x.shape, x.strides)]
    moving = [axis for axis in axes if axis is not None]
    if sorted(moving) != [axis for axis in range(own.rank) if own.shape[axis] != 1] or x.size != own.size:
        return whole
    pieces = []
    for part, corner in zip(node.operands, node.corners):
        if not (part.is_whole and isinstance(part.node, Map) and part.node.op == "cast"):
            return whole
        if (source := part.node.operands[0]).dtype != x.dtype or source.shape != part.shape:
            return whole
        sides = [(1, 0, 0) if a is None else (source.shape[a], source.strides[a], corner[a]) for a in axes]
        shape, strides, start = zip(*sides)
        pieces.append((Tensor(source.node, shape, strides, source.offset), start))
    return pieces


def _insert_slices(shape: Shape, pieces: Sequence[tuple[Tensor, Shape]], order: Sequence[int]) -> Tensor:
    """A tensor of `shape`, made of pieces that are given with their first corners."""
    dtype = pieces[0][0].dtype
    if 0 in shape:
        return full(shape, 0, dtype)
    pieces = [(piece, corner) for piece, corner in pieces if 0 not in piece.shape]
    if (folded := _fold_pieces(shape, pieces)) is not None:
        return folded
    stored = tuple(shape[axis] for axis in order)
    corners = tuple(tuple(corner[axis] for axis in order) for _, corner in pieces)
    offsets = tuple(dot(corner, dense_strides(stored)) for corner in corners)
    parts = tuple(copy(piece.permute(order)) for piece, _ in pieces)
    node = current_scope().add(InsertSlices(dtype, stored, parts, offsets=offsets, corners=corners), None)
    return Tensor.of(node).scatter_axes(order, shape)


def _fold_pieces(shape: Shape, pieces: Sequence[tuple[Tensor, Shape]]) -> Tensor | None:
    tensors = [piece for piece, _ in pieces]
    values: Sequence[Any] = foldable(tensors, shape) or tuple(map(sizes_of, tensors))
    extent = static(shape)
    if extent is None or any(value is None or static(c) is None for value, (_, c) in zip(values, pieces)):
        return None
    result = np.empty(extent, values[0].dtype)
    for value, (_, corner) in zip(values, pieces):
        result[tuple(slice(start, start + size) for start, size in zip(corner, value.shape))] = value
    return sizes(result, tensors[0].dtype) if result.dtype == object else constant(result)
