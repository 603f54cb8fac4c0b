"""ONNX Runtime's ops on regions of an image: crops, and pools that end at a mask."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loopweave._frontend.onnx.operands import known_sizes, one_of, require_count
from loopweave._frontend.onnx.ops.images.sampling import by_region, sample
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.slides import slides_of
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import reduce, reshape, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, scalar, where
from loopweave._graph.build.windows import channels_second, windows_of
from loopweave._graph.nodes import INT32, INT64
from loopweave._support.symbolic import Dim, maximum, product


def _places(start: Tensor, end: Tensor, count: Dim, length: Dim) -> Tensor:
    """For each region, `count` coordinates from one edge to the other. A single one lies in the middle."""
    steps, first, last = iota(count), start * (length - 1), end * (length - 1)
    inner = first + steps.cast(start.dtype) * ((end - start) * (length - 1) / maximum(count - 1, 1))
    return where(
        scalar(count, INT64) > 1, where(steps.equals(count - 1), last, inner), (start + end) * 0.5 * (length - 1)
    )


@lowers("com.microsoft.CropAndResize")
def crop_and_resize(
    x: Tensor,
    regions: Tensor,
    batches: Tensor,
    size: Tensor,
    *,
    extrapolation_value: float = 0.0,
    mode: str = "bilinear",
) -> Tensor:
    """The axes are region, row, column and channel."""
    require_count(counts := known_sizes(size, "crop_size"), 2, "crop_size")
    require_equal(regions.shape[1], 4, "a region has 4 coordinates")
    image, batch = by_region(x, batches, 4)
    places, is_inside = [], constant(True)
    for axis, (count, length) in enumerate(zip(counts, x.shape[2:])):
        start, end = (widened(regions).slice(1, axis + side, 1) for side in (0, 2))
        place = _places(start, end, count, length).unsqueeze(2 - axis).unsqueeze(3)
        is_inside = is_inside & (place >= 0) & (place <= length - 1)
        # Halves are rounded up.
        places.append(place if mode == "bilinear" else apply("floor", place + 0.5))
    kind = "linear" if one_of(mode, "mode", "bilinear", "nearest") == "bilinear" else "nearest"
    crops = where(is_inside, sample(image, places, kind, "edge", batch), extrapolation_value)
    return channels_second(crops, 4).cast(x.dtype)


@lowers("com.microsoft.MaxpoolWithMask")
def masked_max_pool(
    x: Tensor,
    mask: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    pads: Sequence[int] | None = None,
    storage_order: int = 0,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Each row of a window ends at its first masked element. It has no indices for `storage_order`."""
    slides, lowest = slides_of(x, kernel_shape, auto_pad, pads, strides, None), float(np.finfo(x.dtype).min)
    if mask.rank != x.rank or mask.shape[:2] != (1, 1):
        raise invalid("only a mask that all images and channels share is supported")
    for pair in zip(mask.shape[2:], x.shape[2:]):
        require_equal(*pair, "the mask does not cover the image")
    stops = mask.equals(0)
    if x.rank > 3:
        # With several spatial axes, ONNX Runtime never masks the very first element.
        stops = stops & (reshape(iota(product(x.shape[2:])), x.shape[2:]) > 0)
    values = windows_of(x, slides, constant(lowest, x.dtype), channels_last=False)
    marks = windows_of(stops.cast(INT32), slides, constant(0, INT32), channels_last=False)
    seen = where((prefix("add", marks, marks.rank - 1).equals(0)) & (values > lowest), values, lowest)
    return channels_second(reduce("max", seen, range(x.rank, values.rank)), x.rank)
