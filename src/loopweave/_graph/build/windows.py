"""Sliding windows as views, with channels last in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from loopweave._graph.build.primitives import contract, pad, reshape
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, copy
from loopweave._support.symbolic import Dim


@dataclass(frozen=True)
class Slide:
    """How windows move along one spatial axis."""

    length: Dim
    taps: Dim
    stride: int
    dilation: int
    before: Dim
    after: Dim
    count: Dim
    overhang: Dim
    """How far the last window may reach beyond the far pad, in ceil mode."""


def padded_in_order(x: Tensor, widths: Sequence[tuple[Dim, Dim]], fill: Tensor, order: Sequence[int]) -> Tensor:
    """With its axes in `order`, and the last of those along memory. Convolutions of one tensor share it."""

    def make() -> Tensor:
        padded = pad(x, widths, fill, order).permute(order)
        return padded if padded.strides[-1] in (0, 1) else copy(padded)

    return current_scope().shared((x, tuple(widths), fill, tuple(order)), make)


def windows_of(x: Tensor, slides: Sequence[Slide], fill: Tensor, *, channels_last: bool) -> Tensor:
    """A view with the axes batch, positions..., channel, taps...."""
    order = [0, *range(2, x.rank), 1]
    widths = [(0, 0), (0, 0), *((slide.before, slide.after + slide.overhang) for slide in slides)]
    padded = padded_in_order(x, widths, fill, order) if channels_last else pad(x, widths, fill).permute(order)
    batch, *spatial, channel = padded.strides
    return padded.restride(
        [x.shape[0], *(slide.count for slide in slides), x.shape[1], *(slide.taps for slide in slides)],
        [
            batch,
            *(step * slide.stride for step, slide in zip(spatial, slides)),
            channel,
            *(step * slide.dilation for step, slide in zip(spatial, slides)),
        ],
    )


def channels_second(x: Tensor, rank: int) -> Tensor:
    return x.permute([0, rank - 1, *range(1, rank - 1)])


def convolve(
    x: Tensor, weights: Tensor, fill: Tensor, slides: Sequence[Slide], group: int, packing: str = ""
) -> Tensor:
    """An implicit GEMM: a contraction of the windows. The result has channels last."""
    places, (filters, depth, *taps) = (x.shape[0], *(slide.count for slide in slides)), weights.shape
    # Patches that do not overlap are read once, so rearranging them first would gain nothing.
    is_patchwise = group == 1 and all(slide.taps == slide.stride and slide.stride > 1 for slide in slides)
    windows = windows_of(x, slides, fill, channels_last=not is_patchwise)
    patches = reshape(windows, [*places, group, 1, depth, *taps])
    kernels = reshape(weights, [group, filters // group, depth, *taps])
    return reshape(contract(patches, kernels, x.rank - 1, packing=packing), [*places, filters])
