"""Ops that read an image at places that are data: grids, regions and offsets."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence

from loopweave._frontend.onnx.operands import known_sizes, one_of, positions_along, require_count, to_rank
from loopweave._frontend.onnx.ops.images.resize_filters import filter_weight
from loopweave._frontend.onnx.ops.layers.convolution import check_kernel_shape, with_bias
from loopweave._frontend.onnx.ops.tensors.indexing import fold_inside
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.slides import slides_of
from loopweave._graph.build.primitives import contract, gather, reduce, reshape, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, scalar, where
from loopweave._graph.build.windows import channels_second
from loopweave._graph.nodes import FLOAT32, FLOAT64, INT64
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim, product

_FAR = 2**30
_CUBIC_COEFFICIENT = -0.75


def _whole(x: Tensor) -> Tensor:
    """As an int64, whatever it holds."""
    return apply("min", where(x > -_FAR, x, -_FAR), _FAR).cast(INT64)


def _taps(place: Tensor, length: Dim, mode: str, padding: str) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Along one axis: each neighbour's position, its weight, and whether it counts."""
    require_le(1, length, "the image is empty")
    base = apply("round" if mode == "nearest" else "floor", place)
    for offset in {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[mode]:
        position, distance = _whole(base) + offset, apply("abs", base + offset - place)
        weight = constant(1, place.dtype) if mode == "nearest" else filter_weight(distance, mode, _CUBIC_COEFFICIENT)
        counts = (position >= 0) & (position < length) if padding == "zeros" else constant(True)
        yield fold_inside(position, length, "edge" if padding == "zeros" else padding), weight, counts


def _terms(image: Tensor, places: Sequence[Tensor], mode: str, padding: str, *leading: Tensor) -> Iterator[Tensor]:
    """The weighted neighbours of `places` in the last axes of `image`. `leading` indexes the axes before those."""
    lengths = image.shape[image.rank - len(places) :]
    for corner in itertools.product(*(_taps(place, n, mode, padding) for place, n in zip(places, lengths))):
        positions, weights, tests = zip(*corner)
        value = where(functools.reduce(operator.and_, tests), gather(image, [*leading, *positions], trusted=True), 0)
        yield value if mode == "nearest" else value * functools.reduce(operator.mul, weights)


def sample(image: Tensor, places: Sequence[Tensor], mode: str, padding: str, *leading: Tensor) -> Tensor:
    return functools.reduce(operator.add, _terms(image, places, mode, padding, *leading))


@lowers("GridSample")
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Tensor:
    rank, mode = x.rank - 2, one_of(mode.removeprefix("bi"), "mode", "nearest", "linear", "cubic")
    for found, wanted in ((grid.rank, x.rank), (grid.shape[0], x.shape[0]), (grid.shape[-1], rank)):
        require_equal(found, wanted, f"a grid of {format_shape(grid.shape)} does not suit {format_shape(x.shape)}")
    if not 1 <= rank <= 4:
        raise invalid(f"it samples 1 to 4 axes, not {rank}")
    paddings = {"zeros": "zeros", "border": "edge", "reflection": "reflect" if align_corners else "symmetric"}
    dtype = FLOAT64 if FLOAT64 in (x.dtype, grid.dtype) else FLOAT32
    places = []
    for axis, length in enumerate(x.shape[2:]):
        share = grid.select(rank + 1, rank - 1 - axis).unsqueeze(1).cast(dtype) + 1
        places.append(share * 0.5 * (length - 1) if align_corners else (share * length - 1) * 0.5)
    image = (x if mode == "nearest" else x.cast(dtype)).scatter_axes(
        [0, 1, *range(rank + 2, 2 * rank + 2)], [*x.shape[:2], *[1] * rank, *x.shape[2:]]
    )
    return sample(image, places, mode, paddings[one_of(padding_mode, "padding_mode", *paddings)]).cast(x.dtype)


def by_region(x: Tensor, batches: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The image with its channels first, and each region's checked batch number, both to broadcast to `rank`."""
    if x.rank != 4:
        raise invalid(f"{format_shape(x.shape)} is not a batch of images")
    return widened(x).permute([1, 0, 2, 3]), to_rank(gather(iota(x.shape[0]), [batches]), rank)


def _most(counts: Tensor) -> Dim:
    return measure(apply("max", reduce("max", counts, range(counts.rank)), 1).permute([]), "the size of a region")


@lowers("RoiAlign")
def align_regions(
    x: Tensor,
    regions: Tensor,
    batches: Tensor,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> Tensor:
    """The axes are region, row, column, the samples down and across a bin, and channel."""
    transform = coordinate_transformation_mode or ("half_pixel" if opset >= 16 else "output_half_pixel")
    is_centred = one_of(transform, "coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
    require_equal(regions.shape[1], 4, "a region has 4 coordinates")
    (image, batch), corners = by_region(x, batches, 6), widened(regions) * spatial_scale - 0.5 * is_centred
    places, tests, counts = [], [], []
    for n, (bins, length) in enumerate(zip(known_sizes([output_height, output_width], "the output"), x.shape[2:])):
        start, end = (to_rank(corners.select(1, column - n), 6) for column in (1, 3))
        size = (end - start if is_centred else apply("max", end - start, 1)) / bins
        count = constant(sampling_ratio, INT64) if sampling_ratio > 0 else _whole(apply("ceil", size))
        samples, number = positions_along(3 + n, _most(count), 6), positions_along(1 + n, bins, 6).cast(size.dtype)
        place = start + number * size + (samples.cast(size.dtype) + 0.5) * size / count.cast(size.dtype)
        places.append(place.clamp(0, scalar(length - 1, size.dtype)))
        tests.append((samples < count, (place >= -1) & (place <= length)))
        counts.append(apply("max", count, 1).cast(size.dtype))
    is_sample, is_inside = (first & second for first, second in zip(*tests))
    terms = _terms(image, places, "linear", "edge", batch)
    if one_of(mode, "mode", "avg", "max") == "avg":
        result = reduce("add", where(is_sample & is_inside, functools.reduce(operator.add, terms), 0), [3, 4]) / (
            counts[0] * counts[1]
        )
    else:
        peaks = where(is_inside, functools.reduce(functools.partial(apply, "max"), terms), 0)
        result = where(
            reduce("max", is_sample, [is_sample.rank - 3, is_sample.rank - 2]),
            reduce("max", where(is_sample, peaks, -math.inf), [3, 4]),
            0,
        )
    return result.permute([0, 5, 1, 2]).cast(x.dtype)


@lowers("MaxRoiPool")
def pool_regions(x: Tensor, regions: Tensor, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0) -> Tensor:
    require_count(pooled_shape, 2, "pooled_shape")
    require_equal(regions.shape[1], 5, "a region has a batch number and 4 coordinates")
    (image, batch), scaled = by_region(x, _whole(widened(regions).select(1, 0)), 6), widened(regions) * spatial_scale
    corners = where(scaled < 0, apply("ceil", scaled - 0.5), apply("floor", scaled + 0.5))
    positions, tests = [], []
    for n, (bins, length) in enumerate(zip(known_sizes(pooled_shape, "pooled_shape"), x.shape[2:], strict=True)):
        require_le(1, length, "the image is empty")
        start, end = (to_rank(corners.select(1, column - n), 6) for column in (2, 4))
        size, number = apply("max", end - start + 1, 1) / bins, positions_along(1 + n, bins, 6).cast(scaled.dtype)
        first, last = (
            _whole(apply(op, edge * size) + start).clamp(0, length)
            for op, edge in (("floor", number), ("ceil", number + 1))
        )
        place = first + positions_along(3 + n, _most(last - first), 6)
        positions.append(apply("min", place, length - 1))
        tests.append(place < last)
    is_inside = tests[0] & tests[1]
    peaks = reduce("max", where(is_inside, gather(image, [batch, *positions], trusted=True), -math.inf), [3, 4])
    return where(reduce("max", is_inside, [3, 4]), peaks, 0).permute([0, 5, 1, 2]).cast(x.dtype)


@lowers("DeformConv")
def deformable_convolution(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    offset_group: int = 1,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """The samples have the axes batch, positions..., offset group, channel, taps...."""
    (batch, channels, *lengths), (filters, depth, *taps), rank = x.shape, weights.shape, x.rank - 2
    check_kernel_shape(kernel_shape, weights)
    slides = slides_of(x, taps, "NOTSET", pads, strides, dilations)
    counts, whole = [slide.count for slide in slides], 2 * rank + 3

    def by_tap(tensor: Tensor, parts: int) -> Tensor:
        shape = (batch, offset_group * product(taps) * parts, *counts)
        for pair in ((tensor.rank, len(shape)), *zip(tensor.shape, shape)):
            require_equal(*pair, f"an input has the shape {format_shape(tensor.shape)}, not {format_shape(shape)}")
        split = reshape(widened(tensor), [batch, offset_group, 1, *taps, parts, *counts])
        return split.permute([0, *range(rank + 4, split.rank), *range(1, rank + 4)])

    for found, wanted in ((channels, depth * group), (channels % offset_group, 0), (filters % group, 0)):
        require_equal(found, wanted, f"cannot convolve {format_shape(x.shape)} with {format_shape(weights.shape)}")
    shifts, places = by_tap(offsets, rank), []
    for n, slide in enumerate(slides):
        starts = positions_along(1 + n, slide.count, whole) * slide.stride - slide.before
        regular = starts + positions_along(rank + 3 + n, slide.taps, whole) * slide.dilation
        places.append(regular.cast(shifts.dtype) + shifts.select(whole, n))
    groups = reshape(widened(x), [batch, *[1] * rank, offset_group, channels // offset_group, *[1] * rank, *lengths])
    samples = sample(groups, places, "linear", "zeros")
    samples = samples if mask is None else samples * by_tap(mask, 1).select(whole, 0)
    patches = reshape(samples, [batch, *counts, group, 1, depth, *taps])
    sums = contract(patches, reshape(widened(weights), [group, filters // group, depth, *taps]), rank + 1)
    return with_bias(channels_second(reshape(sums, [batch, *counts, filters]), x.rank), bias, x.dtype)
