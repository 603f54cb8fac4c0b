"""Ops that pick elements by index, and padding."""

from __future__ import annotations

from loopweave._frontend.operands import Integers, known_sizes, normal_axes, normal_axis, one_of
from loopweave._frontend.registry import lowers
from loopweave._graph.primitives import gather, pad, take
from loopweave._graph.scope import invalid, require_equal, require_le
from loopweave._graph.tensor import Tensor, apply, constant, iota
from loopweave._support.signature import format_shape
from loopweave._support.symbolic import Dim, maximum


@lowers("Gather")
def gather_slices(data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return take(data, normal_axis(axis, data.rank), indices)


@lowers("GatherElements")
def gather_elements(data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = normal_axis(axis, data.rank)
    problem = f"indices of shape {format_shape(indices.shape)} do not fit data of shape {format_shape(data.shape)}"
    require_equal(indices.rank, data.rank, problem)
    others = [other for other in range(data.rank) if other != axis]
    for other in others:
        require_le(indices.shape[other], data.shape[other], problem)
        data = data.slice(other, 0, indices.shape[other])
    return gather(data.permute([*others, axis]).unsqueeze(axis), [indices])


@lowers("GatherND")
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


@lowers("Pad")
def pad_axes(
    x: Tensor,
    pads: Integers,
    value: Tensor | float | None = None,
    axes: Integers | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    chosen = normal_axes(range(x.rank) if axes is None else axes, x.rank)
    amounts = known_sizes(pads, "pads")
    require_equal(len(amounts), 2 * len(chosen), f"there are {len(amounts)} pads for {len(chosen)} axes")
    widths: list[tuple[Dim, Dim]] = [(0, 0)] * x.rank
    cuts = list(widths)
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :]):
        widths[axis] = (maximum(before, 0), maximum(after, 0))
        cuts[axis] = (maximum(-before, 0), maximum(-after, 0))
    if one_of(mode, "mode", "constant", "reflect", "edge", "wrap") == "constant":
        fill = value.permute([]) if isinstance(value, Tensor) else constant(value or 0)
        return _crop(pad(x, widths, fill.cast(x.dtype)), cuts)
    x = _crop(x, cuts)
    for axis, (before, after) in enumerate(widths):
        if (before, after) != (0, 0):
            length = x.shape[axis]
            require_le(1, length, f"axis {axis} is empty, so there is nothing to pad it with")
            x = take(x, axis, _fold_inside(iota(before + length + after, -before), length, mode), trusted=True)
    return x


def _crop(x: Tensor, cuts: list[tuple[Dim, Dim]]) -> Tensor:
    for axis, (before, after) in enumerate(cuts):
        require_le(before + after, x.shape[axis], f"the pads cut more than all of axis {axis}")
        x = x.slice(axis, before, x.shape[axis] - before - after)
    return x


def _fold_inside(positions: Tensor, length: Dim, mode: str) -> Tensor:
    if mode == "edge":
        return apply("min", apply("max", positions, 0), length - 1)
    period = length if mode == "wrap" else maximum(2 * length - 2, 1)
    phase = apply("rem", apply("rem", positions, period) + period, period)
    return phase if mode == "wrap" else apply("min", phase, -phase + period)
