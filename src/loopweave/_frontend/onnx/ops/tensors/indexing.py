"""Ops that pick elements by index, and padding."""

from __future__ import annotations

from loopweave._frontend.onnx.operands import (
    Integers,
    along,
    as_int64,
    integers,
    normal_axes,
    normal_axis,
    one_of,
    only,
    positions_along,
)
from loopweave._frontend.onnx.registry import moves
from loopweave._graph.build.opaque_ops import along_last
from loopweave._graph.build.primitives import gather, pad, take
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim, maximum


@moves("Gather")
def gather_slices(data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return take(data, normal_axis(axis, data.rank), indices)


@moves("GatherElements")
def gather_elements(data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = normal_axis(axis, data.rank)
    problem = f"indices of shape {format_shape(indices.shape)} do not fit data of shape {format_shape(data.shape)}"
    require_equal(indices.rank, data.rank, problem)
    others = [other for other in range(data.rank) if other != axis]
    for other in others:
        require_le(indices.shape[other], data.shape[other], problem)
        data = data.slice(other, 0, indices.shape[other])
    return gather(data.permute([*others, axis]).unsqueeze(axis), [indices])


@moves("GatherND")
def gather_nd(data: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    depth = indices.shape[-1]
    if not isinstance(depth, int) or not 1 <= depth <= data.rank - batch_dims or not 0 <= batch_dims < indices.rank:
        raise invalid(f"indices of shape {format_shape(indices.shape)} do not fit data of rank {data.rank}")
    indexed, kept = range(batch_dims, batch_dims + depth), range(batch_dims + depth, data.rank)
    data = data.permute([*range(batch_dims), *kept, *indexed])
    for _ in range(indices.rank - 1 - batch_dims):
        data = data.unsqueeze(batch_dims)
    coordinates = [indices.select(indices.rank - 1, position) for position in range(depth)]
    for _ in kept:
        coordinates = [coordinate.unsqueeze(coordinate.rank) for coordinate in coordinates]
    return gather(data, coordinates)


@moves("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    batch, time = normal_axes([batch_axis, time_axis], x.rank)
    steps, ends = positions_along(time, x.shape[time], x.rank), along(lengths, batch, x.rank)
    return gather(along_last(x, time).unsqueeze(time), [where(steps < ends, ends - 1 - steps, steps)])


@moves("Pad")
def pad_axes(
    x: Tensor,
    pads: Integers,
    value: Tensor | float | None = None,
    axes: Integers | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    chosen = normal_axes(range(x.rank) if axes is None else axes, x.rank)
    amounts = integers(pads, "pads")
    require_equal(len(amounts), 2 * len(chosen), f"there are {len(amounts)} pads for {len(chosen)} axes")
    one_of(mode, "mode", "constant", "reflect", "edge", "wrap")
    fill = convert(only(value, "the value") if isinstance(value, Tensor) else constant(value or 0), x.dtype)
    widths: list[tuple[Dim, Dim]] = [(0, 0)] * x.rank
    cuts = list(widths)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
        if isinstance(before, Tensor) or isinstance(after, Tensor):
            x = _pad_at_run_time(x, axis, as_int64(before), as_int64(after), fill, mode)
        else:
            widths[axis], cuts[axis] = (
                (maximum(before, 0), maximum(after, 0)),
                (maximum(-before, 0), maximum(-after, 0)),
            )
    if mode == "constant":
        return _crop(pad(x, widths, fill), cuts)
    x = _crop(x, cuts)
    for axis, (before, after) in enumerate(widths):
        if (before, after) != (0, 0):
            x = _extend(x, axis, iota(before + x.shape[axis] + after, -before), mode)
    return x


def _pad_at_run_time(x: Tensor, axis: int, before: Tensor, after: Tensor, fill: Tensor, mode: str) -> Tensor:
    length = x.shape[axis]
    positions = iota(measure(before + after + length, "a padded size"))
    if mode == "constant":
        x, positions = pad(x, [(0, int(other == axis)) for other in range(x.rank)], fill), positions - before
        return take(x, axis, where((positions >= 0) & (positions < length), positions, length), trusted=True)
    start, end = (measure(apply("max", -amount, 0), "a cut") for amount in (before, after))
    x = _crop(x, [(start, end) if other == axis else (0, 0) for other in range(x.rank)])
    return _extend(x, axis, positions - apply("max", before, 0), mode)


def _extend(x: Tensor, axis: int, positions: Tensor, mode: str) -> Tensor:
    require_le(1, x.shape[axis], f"axis {axis} is empty, so there is nothing to pad it with")
    return take(x, axis, fold_inside(positions, x.shape[axis], mode), trusted=True)


def _crop(x: Tensor, cuts: list[tuple[Dim, Dim]]) -> Tensor:
    for axis, (before, after) in enumerate(cuts):
        require_le(before + after, x.shape[axis], f"the pads cut more than all of axis {axis}")
        x = x.slice(axis, before, x.shape[axis] - before - after)
    return x


def fold_inside(positions: Tensor, length: Dim, mode: str) -> Tensor:
    """The mode `symmetric` is as `reflect`, but repeats the edge."""
    if mode == "edge":
        return positions.clamp(0, length - 1)
    period = {"wrap": length, "symmetric": 2 * length}.get(mode, maximum(2 * length - 2, 1))
    phase = apply("rem", apply("rem", positions, period) + period, period)
    return phase if mode == "wrap" else apply("min", phase, -phase + (period - (mode == "symmetric")))
