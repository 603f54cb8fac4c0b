"""Pooling: reductions over a view of sliding windows."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from loopweave._frontend.onnx.operands import along, known_sizes, require_count, to_rank
from loopweave._frontend.onnx.ops.math.reductions import lp_norm
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.slides import slides_of
from loopweave._graph import composites
from loopweave._graph.build.opaque_ops import along_last, scatter
from loopweave._graph.build.primitives import reduce, reshape, take, widened
from loopweave._graph.build.tensor import Tensor, apply, constant, full, iota, scalar, where
from loopweave._graph.build.windows import Slide, channels_second, windows_of
from loopweave._graph.nodes import INT64
from loopweave._graph.scalar_ops import identity_of
from loopweave._support.symbolic import product, provably_le


def pool(op: str, x: Tensor, slides: Sequence[Slide]) -> Tensor:
    windows = windows_of(x, slides, constant(identity_of(op, x.dtype), x.dtype), channels_last=False)
    return channels_second(reduce(op, windows, range(x.rank, windows.rank)), x.rank)


def _peaks(x: Tensor, slides: Sequence[Slide]) -> Tensor:
    """A dequantised tensor is pooled as its integers, unless a window could hold nothing but padding."""
    reaches_inside = all(
        slide.dilation == 1 and all(provably_le(end + 1, slide.taps) for end in (slide.before, slide.after))
        for slide in slides
    )
    if reaches_inside and (behind := composites.integers_behind(x)) is not None:
        values, scale, zero = behind
        return composites.dequantize(pool("max", values, slides), scale, zero)
    return pool("max", widened(x), slides).cast(x.dtype)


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
    outputs: int,
) -> list[Tensor]:
    slides = slides_of(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    peaks = _peaks(x, slides)
    if outputs < 2:
        return [peaks]
    places, taps = reshape(iota(x.size), x.shape), range(x.rank, 2 * x.rank - 2)
    values = windows_of(x, slides, constant(identity_of("max", x.dtype), x.dtype), channels_last=False)
    candidates = windows_of(places, slides, scalar(x.size, INT64), channels_last=False)
    is_peak = values.equals(to_rank(along_last(peaks, 1), values.rank)) | apply("ne", values, values)
    first = channels_second(reduce("min", where(is_peak, candidates, x.size), taps), x.rank)
    if storage_order:
        order = [0, 1, *reversed(range(2, x.rank))]
        first = take(reshape(reshape(iota(x.size), places.permute(order).shape).permute(order), [x.size]), 0, first)
    return [peaks, first]


@lowers("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    rank = x.rank - 2
    pads, strides = pads or [0] * 2 * rank, strides or [1] * rank
    require_count(kernel_shape, rank, "kernel_shape")
    require_count(strides, rank, "strides")
    require_count(pads, 2 * rank, "pads")
    axes = zip(x.shape[2:], kernel_shape, strides)
    lengths = ((count - 1) * stride + taps - pads[n] - pads[rank + n] for n, (count, taps, stride) in enumerate(axes))
    shape = known_sizes([*x.shape[:2], *lengths] if output_shape is None else output_shape, "output_shape")
    flat = scatter(full([product(shape)], 0, x.dtype), [reshape(indices, [indices.size])], reshape(x, [x.size]))
    return reshape(flat, shape)


@lowers("LpPool")
def lp_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    p: int = 2,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    slides = slides_of(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    return lp_norm(x, p, lambda powers: pool("add", powers, slides))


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
    slides = slides_of(x, kernel_shape, auto_pad, pads, strides, dilations, ceil_mode)
    # The standard's own case counts the cells that a dilated window has beyond the pads. ONNX Runtime does not.
    if count_include_pad and max(dilations or [1]) > 1:
        return mean_of_all_taps(x, slides)
    return mean_of_taps_inside(x, slides, bool(count_include_pad))


def mean_of_all_taps(x: Tensor, slides: Sequence[Slide]) -> Tensor:
    return (pool("add", widened(x), slides) / product(slide.taps for slide in slides)).cast(x.dtype)


def mean_of_taps_inside(x: Tensor, slides: Sequence[Slide], with_pads: bool) -> Tensor:
    sums = pool("add", widened(x), slides)
    counts = [along(_taps_inside(slide, with_pads), axis, x.rank) for axis, slide in enumerate(slides, 2)]
    return (sums / functools.reduce(operator.mul, counts).cast(sums.dtype)).cast(x.dtype)


def _taps_inside(slide: Slide, with_pads: bool) -> Tensor:
    """For each window, the taps that count. Those that ceil mode adds beyond the pads never do."""
    low, high = (-slide.before, slide.length + slide.after) if with_pads else (0, slide.length)
    places = iota(1, -slide.before).restride([slide.count, slide.taps], [slide.stride, slide.dilation])
    inside = apply("and", places >= low, places < high)
    return reduce("add", inside.cast(places.dtype), [1]).permute([0])
