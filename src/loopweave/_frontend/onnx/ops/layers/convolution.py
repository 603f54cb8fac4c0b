"""Convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.operands import along, known_sizes, one_of, require_count
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.slides import slides_of
from loopweave._graph import composites
from loopweave._graph.build.opaque_ops import along_last, scatter
from loopweave._graph.build.primitives import pad, reshape, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.tensor import Tensor, constant, full, iota
from loopweave._graph.build.windows import channels_second
from loopweave._graph.nodes import DType, dense_strides
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim, maximum, minimum, product


@lowers("Conv")
def convolution(x: Tensor, weights: Tensor, bias: Tensor | None = None, **window: Any) -> Tensor:
    result = _convolve(widened(x), widened(weights), (), **window)
    return with_bias(result, bias, x.dtype)


def with_bias(sums: Tensor, bias: Tensor | None, dtype: DType) -> Tensor:
    """The sums are rounded only now, since they may overflow float16 where the result does not."""
    return (sums if bias is None else sums + along(widened(bias), 1, sums.rank)).cast(dtype)


def check_kernel_shape(kernel_shape: Sequence[int] | None, weights: Tensor) -> None:
    problem = f"kernel_shape is {kernel_shape}, but the weights are {format_shape(weights.shape)}"
    for stated, found in zip(kernel_shape or (), weights.shape[2:]):
        require_equal(stated, found, problem)


def integer_convolution(x: Tensor, x_zero: Tensor, weights: Tensor, weights_zero: Tensor, **window: Any) -> Tensor:
    if x_zero.rank:
        raise invalid("the input has one zero point")
    return _convolve(x, weights, (x_zero, weights_zero), **window)


def _convolve(
    x: Tensor,
    weights: Tensor,
    zeros: Sequence[Tensor],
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
    check_kernel_shape(kernel_shape, weights)
    return composites.convolution(x, weights, slides_of(x, taps, auto_pad, pads, strides, dilations), group, zeros)


@lowers("ConvTranspose")
def transposed_convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    rank = x.rank - 2
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    if (
        weights.rank != x.rank
        or {len(strides), len(dilations), len(pads) / 2} != {rank}
        or min(group, *strides, *dilations) < 1
    ):
        raise invalid(f"the weights, pads, strides and dilations do not suit an input of shape {format_shape(x.shape)}")
    if output_padding:
        require_count(output_padding[:rank], rank, "output_padding")
    if output_shape:
        require_count(output_shape[-rank:], rank, "output_shape")
    require_equal(weights.shape[0] % group, 0, f"{weights.shape[0]} channels do not make {group} groups")
    check_kernel_shape(kernel_shape, weights)
    taps = [fixed_size(size, "the size of the kernel") for size in weights.shape[2:]]
    spans = [(count - 1) * dilation + 1 for count, dilation in zip(taps, dilations)]
    result = _spread_out(widened(x), widened(weights), spans, strides, dilations, group)
    mode = one_of(auto_pad, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    for n, (length, stride) in enumerate(zip(x.shape[2:], strides)):
        whole = (length - 1) * stride + spans[n] + (output_padding[n] if output_padding else 0)
        before: Dim
        if output_shape or mode.startswith("SAME"):
            count = output_shape[n - rank] if output_shape else length * stride
            excess = maximum(whole - count, 0)
            before = excess // 2 if mode == "SAME_UPPER" else excess - excess // 2
        else:
            before, count = (0, whole) if mode == "VALID" else (pads[n], whole - pads[n] - pads[rank + n])
        require_le(0, minimum(before, count), f"the pads do not suit axis {n + 2}")
        missing = maximum(before + count - result.shape[n + 2], 0)
        widths = [(0, missing if axis == n + 2 else 0) for axis in range(x.rank)]
        result = pad(result, widths, constant(0, result.dtype)).slice(n + 2, before, count)
    return with_bias(result, bias, x.dtype)


def _spread_out(
    x: Tensor, weights: Tensor, spans: Sequence[int], strides: Sequence[int], dilations: Sequence[int], group: int
) -> Tensor:
    """One plain convolution, with filters for each phase of the strides, so that no zeros go between the inputs."""
    rank, zero, (depth, filters) = x.rank - 2, constant(0, weights.dtype), weights.shape[:2]
    counts = [-(-span // stride) for span, stride in zip(spans, strides)]
    for axis, (count, stride, dilation) in enumerate(zip(counts, strides, dilations), 2):
        before, taps, after = weights.shape[:axis], weights.shape[axis], weights.shape[axis + 1 :]
        gaps = [(0, (dilation - 1) * (other == axis + 1)) for other in range(weights.rank + 1)]
        weights = reshape(pad(weights.unsqueeze(axis + 1), gaps, zero), [*before, taps * dilation, *after])
        ends = [(0, maximum(count * stride - taps * dilation, 0) * (other == axis)) for other in range(weights.rank)]
        weights = pad(weights, ends, zero).slice(axis, 0, count * stride)
    weights = reshape(weights, [group, depth // group, filters, *(n for pair in zip(counts, strides) for n in pair)])
    for n, count in enumerate(counts):
        weights = weights.slice(3 + 2 * n, count - 1, count, -1)
    weights = weights.permute([0, *range(4, weights.rank, 2), 2, 1, *range(3, weights.rank, 2)])
    kernels = reshape(weights, [group * math.prod(strides) * filters, depth // group, *counts])
    sums = along_last(_convolve(x, kernels, (), group=group, pads=[count - 1 for count in counts] * 2), 1)
    batch, *places, _ = sums.shape
    phases = reshape(sums, [batch, *places, group, *strides, filters])
    pairs = (axis for n in range(rank) for axis in (1 + n, rank + 2 + n))
    shape = [batch, *(place * stride for place, stride in zip(places, strides)), group * filters]
    return channels_second(reshape(phases.permute([0, *pairs, rank + 1, 2 * rank + 2]), shape), x.rank)


@lowers("Col2Im")
def columns_to_image(
    x: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    lengths, block = known_sizes(image_shape, "image_shape"), known_sizes(block_shape, "block_shape")
    slides = slides_of(full([1, 1, *lengths], 0, x.dtype), block, "NOTSET", pads, strides, dilations)
    (batch, rows, columns), taps, counts = x.shape, product(block), [slide.count for slide in slides]
    problem = f"{format_shape(x.shape)} does not hold the blocks of an image of {format_shape(lengths)}"
    require_equal(rows % taps, 0, problem)
    require_equal(columns, product(counts), problem)
    padded = [slide.before + slide.length + slide.after for slide in slides]
    steps = list(zip(dense_strides(padded), slides))
    places = iota(1).restride([*block, *counts], [n * s.dilation for n, s in steps] + [n * s.stride for n, s in steps])
    zeros, values = (
        full([batch, rows // taps, product(padded)], 0, x.dtype),
        reshape(x, [batch, rows // taps, places.size]),
    )
    image = reshape(scatter(zeros, [reshape(places, [places.size])], values, "add"), [batch, rows // taps, *padded])
    for axis, slide in enumerate(slides, 2):
        image = image.slice(axis, slide.before, slide.length)
    return image
