"""Convolution and pooling: reductions over a view of sliding windows, with channels last in memory."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopweave._frontend.operands import along, one_of
from loopweave._frontend.registry import lowers
from loopweave._graph.folding import value_of
from loopweave._graph.narrow import INT32, integer_factors, quantized_pair
from loopweave._graph.nodes import FLOAT32
from loopweave._graph.primitives import contract, pad, reduce, reshape, widened
from loopweave._graph.scalar_ops import identity_of
from loopweave._graph.scope import current_scope, invalid, require_equal, require_le
from loopweave._graph.tensor import Tensor, apply, constant, copy, iota
from loopweave._graph.winograd import choose_tile, convolve
from loopweave._support.signature import format_shape
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum


@dataclass(frozen=True)
class _Slide:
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


def _slides(
    x: Tensor,
    kernel: Sequence[Dim],
    auto_pad: str,
    pads: Sequence[int] | None,
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    ceil_mode: int = 0,
) -> list[_Slide]:
    rank = x.rank - 2
    pads, strides, dilations = pads or [0] * 2 * rank, strides or [1] * rank, dilations or [1] * rank
    if rank < 1 or {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise invalid(f"the kernel, pads, strides and dilations do not suit an input of shape {format_shape(x.shape)}")
    if min(pads) < 0 or min(*strides, *dilations) < 1:
        raise invalid("pads must not be negative, and strides and dilations must be positive")
    one_of(auto_pad, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    slides = []
    for axis, (length, taps, stride, dilation) in enumerate(zip(x.shape[2:], kernel, strides, dilations)):
        require_le(1, taps, "the kernel is empty")
        span = (taps - 1) * dilation + 1
        ends: list[Dim] = [pads[axis], pads[rank + axis]] if auto_pad == "NOTSET" else [0, 0]
        if auto_pad.startswith("SAME"):
            count = ceil_div(length, stride)
            total = maximum((count - 1) * stride + span - length, 0)
            ends = [total // 2, total - total // 2][:: 1 if auto_pad == "SAME_UPPER" else -1]
        elif ceil_mode:
            # A window that would start in the far padding is dropped.
            count = minimum(ceil_div(length + sum(ends) - span, stride) + 1, ceil_div(length + ends[0], stride))
        else:
            count = (length + sum(ends) - span) // stride + 1
        require_le(1, count, f"a window of {span} does not fit axis {axis + 2} of {format_shape(x.shape)}")
        overhang = maximum((count - 1) * stride + span - length - sum(ends), 0) if ceil_mode else 0
        slides.append(_Slide(length, taps, stride, dilation, ends[0], ends[1], count, overhang))
    return slides


def _windows(x: Tensor, slides: Sequence[_Slide], fill: Tensor, *, channels_last: bool) -> Tensor:
    """A view with the axes batch, positions..., channel, taps...."""
    order = [0, *range(2, x.rank), 1]
    widths = [(0, 0), (0, 0), *((slide.before, slide.after + slide.overhang) for slide in slides)]
    padded = pad(x, widths, fill, order if channels_last else None).permute(order)
    if channels_last and padded.strides[-1] not in (0, 1):
        padded = copy(padded)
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


def _channels_second(x: Tensor, rank: int) -> Tensor:
    return x.permute([0, rank - 1, *range(1, rank - 1)])


@lowers("Conv")
def convolution(x: Tensor, weights: Tensor, bias: Tensor | None = None, **window: Any) -> Tensor:
    if weights.rank > 2 and (pair := quantized_pair(x, weights, 0, weights.shape[1])):
        first, second = pair
        sums = integer_convolution(first.values, first.zero.permute([]), second.values, second.zero, **window)
        result = sums.cast(x.dtype) * along(first.scale.permute([]) * second.scale.permute([0]), 1, x.rank)
    else:
        result = _convolve(x, weights, constant(0, x.dtype), "", **window)
    return result if bias is None else result + along(bias, 1, x.rank)


def integer_convolution(x: Tensor, x_zero: Tensor, weights: Tensor, weights_zero: Tensor, **window: Any) -> Tensor:
    if x_zero.rank:
        raise invalid("the input has one zero point")
    factors = integer_factors(x, x_zero, weights, weights_zero)
    fill = constant(0, factors.x.dtype) if factors.zero is None else factors.zero
    sums = _convolve(factors.x, factors.weights, fill, factors.words, **window)
    totals = reduce("add", factors.weights.cast(INT32), range(1, weights.rank)).permute([0])
    return sums if factors.zero is None else sums - factors.zero.cast(INT32) * along(totals, 1, x.rank)


def _convolve(
    x: Tensor,
    weights: Tensor,
    fill: Tensor,
    words: str,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    problem = f"cannot convolve {format_shape(x.shape)} with {format_shape(weights.shape)} in {group} group(s)"
    if x.rank != weights.rank or x.rank < 3 or group < 1:
        raise invalid(problem)
    filters, depth, *taps = weights.shape
    require_equal(x.shape[1], depth * group, problem)
    require_equal(filters % group, 0, problem)
    for stated, found in zip(kernel_shape or (), taps):
        require_equal(
            stated, found, f"kernel_shape is {kernel_shape}, but the weights are {format_shape(weights.shape)}"
        )
    slides = _slides(x, taps, auto_pad, pads, strides, dilations)
    scope, places = current_scope(), (x.shape[0], *(slide.count for slide in slides))
    is_plain = group == 1 and [(s.taps, s.stride, s.dilation) for s in slides] == [(3, 1, 1)] * 2 and 0 not in x.shape
    if is_plain and scope.target and not scope.bf16 and x.dtype == weights.dtype == FLOAT32:
        known = value_of(weights)
        if (
            known is not None
            and np.isfinite(known).all()
            and (tile := choose_tile(places, known.shape[1], known.shape[0], scope.target))
        ):
            return _channels_second(convolve(x, weights, [slide.before for slide in slides], places[1:], tile), x.rank)
    # Patches that do not overlap are read once, so rearranging them first would gain nothing.
    is_patchwise = group == 1 and all(slide.taps == slide.stride and slide.stride > 1 for slide in slides)
    windows = _windows(x, slides, fill, channels_last=not is_patchwise)
    patches = reshape(windows, [*places, group, 1, depth, *taps])
    kernels = reshape(weights, [group, filters // group, depth, *taps])
    return _channels_second(reshape(contract(patches, kernels, x.rank - 1, words=words), [*places, filters]), x.rank)


def _pool(op: str, x: Tensor, slides: Sequence[_Slide]) -> Tensor:
    windows = _windows(x, slides, constant(identity_of(op, x.dtype), x.dtype), channels_last=False)
    return _channels_second(reduce(op, windows, range(x.rank, windows.rank)), x.rank)


@lowers("MaxPool")
def max_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    storage_order: int = 0,
    strides: Sequence[int] | None = None,
) -> Tensor:
    return _pool("max", x, _slides(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode))


@lowers("AveragePool")
def average_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    slides = _slides(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    sums = _pool("add", widened(x), slides)
    counts = [along(_taps_inside(s, bool(count_include_pad)), a, x.rank) for a, s in enumerate(slides, 2)]
    return (sums / functools.reduce(operator.mul, counts).cast(sums.dtype)).cast(x.dtype)


def _taps_inside(slide: _Slide, with_pads: bool) -> Tensor:
    """For each window, the taps that count. Those that ceil mode adds beyond the pads never do."""
    low, high = (-slide.before, slide.length + slide.after) if with_pads else (0, slide.length)
    places = iota(1, -slide.before).restride([slide.count, slide.taps], [slide.stride, slide.dilation])
    inside = apply("and", places >= low, places < high)
    return reduce("add", inside.cast(places.dtype), [1]).permute([0])
