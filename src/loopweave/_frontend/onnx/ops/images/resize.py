"""Resize: each result is the nearest element, or a weighted sum of a few gathered neighbours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from loopweave._frontend.onnx.operands import along, known_numbers, known_sizes, normal_axes, one_of
from loopweave._frontend.onnx.ops.images.resize_axes import TRANSFORMS, Axis, pick
from loopweave._frontend.onnx.ops.images.resize_filters import Filter
from loopweave._frontend.onnx.ops.images.resize_integers import filtered_integers, linear_on_integers, saturated
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure, unresolved
from loopweave._graph.build.tensor import Tensor, apply, constant, scalar, where
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._support.symbolic import MAX_DIMENSION, Dim, estimate, is_measured

# Below this, a size times a scale with a short fraction is exact in float32.
_EXACT_PRODUCT = 2**24
_SHORT_FRACTION = 256
# A place this near the middle of two elements is a tie that rounding has moved. The figure is ONNX Runtime's.
_TIE = 1e-6


@lowers("Resize", since=10)
@lowers("Upsample", since=7)
def resize_by_scales(x: Tensor, scales: Tensor | Sequence[float], *, mode: str = "nearest") -> Tensor:
    return resize(x, None, scales, coordinate_transformation_mode="asymmetric", mode=mode, nearest_mode="simple")


@lowers("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | Sequence[float] | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    transform = one_of(coordinate_transformation_mode, "coordinate_transformation_mode", *TRANSFORMS)
    crops = transform == "tf_crop_and_resize"
    chosen = normal_axes(range(x.rank) if axes is None else axes, x.rank)
    corners = known_numbers(roi, "roi") if crops and roi is not None else [0.0] * len(chosen) + [1.0] * len(chosen)
    lengths = [x.shape[axis] for axis in chosen]
    if sizes is not None and sizes.size != 0:
        targets = _from_sizes(lengths, known_sizes(sizes, "sizes"), keep_aspect_ratio_policy)
    elif scales is not None:
        targets = [(_scaled(*pair), pair[1]) for pair in zip(lengths, known_numbers(scales, "scales"), strict=True)]
    else:
        raise invalid("it has neither scales nor sizes")

    every = [Axis(number, length, length, 1.0, (0, 1), transform) for number, length in enumerate(x.shape)]
    for n, (number, length, (count, scale)) in enumerate(zip(chosen, lengths, targets)):
        every[number] = Axis(number, length, count, scale, (corners[n], corners[len(chosen) + n]), transform)
    moved = [axis for axis in every if not axis.is_kept]
    for axis in moved:
        if axis.count != 0:
            require_le(1, axis.length, f"axis {axis.number} is empty", assumed=True)
    if not moved:
        return x

    if one_of(mode, "mode", "nearest", "linear", "cubic") == "nearest":
        result = pick(x, {axis: _nearest(axis, nearest_mode) for axis in moved})
    elif mode == "linear" and x.dtype.kind in "iu" and not antialias:
        result = linear_on_integers(x, every)
    else:
        kernel = Filter(mode, cubic_coeff_a, bool(exclude_outside), bool(antialias))
        result = kernel.on_floats(x, moved) if x.dtype.kind == "f" else filtered_integers(x, moved, kernel)
    if crops:
        fill = constant(extrapolation_value, FLOAT32)
        fill = saturated(fill, x.dtype) if x.dtype.kind in "iu" else fill.cast(x.dtype)
        for axis in moved:
            places = along(axis.places(), axis.number, x.rank)
            result = where((places < 0) | (places > axis.length - 1), fill, result)
    return result


def _scaled(length: Dim, scale: float) -> Dim:
    if not 0 < scale < math.inf:
        raise invalid(f"the scale {scale} is not a positive number")
    if isinstance(length, int):
        return int(np.float32(length) * np.float32(scale))
    ratio = Fraction(scale)
    if ratio.denominator > _SHORT_FRACTION:
        return measure((scalar(length, FLOAT32) * scale).clamp(0, 2 * MAX_DIMENSION).cast(INT64), "a scaled size")
    problem = f"{length} times {scale} rounds in a way that depends on the size"
    if not is_measured(length):
        require_le(length * ratio.numerator, _EXACT_PRODUCT, problem, assumed=True)
    return length * ratio.numerator // ratio.denominator


def _from_sizes(lengths: Sequence[Dim], counts: Sequence[Dim], policy: str) -> list[tuple[Dim, float | None]]:
    require_equal(len(counts), len(lengths), f"there are {len(counts)} sizes for {len(lengths)} axes")
    scales = [c / n if isinstance(c, int) and isinstance(n, int) and n else None for c, n in zip(counts, lengths)]
    if one_of(policy, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller") == "stretch":
        return list(zip(counts, scales))
    if None in scales:
        raise unresolved(f"with the policy {policy}, each size", [], [*lengths, *counts])
    scale = (min if policy == "not_larger" else max)(scale or 0.0 for scale in scales)
    return [(math.floor(scale * estimate(length) + 0.5), scale) for length in lengths]


def _nearest(axis: Axis, how: str) -> Tensor:
    places = axis.places()
    if how == "simple":
        how = "ceil" if axis.scale is not None and axis.scale < 1 else "floor"
    if one_of(how, "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil") in ("floor", "ceil"):
        return apply(how, places)
    below = apply("floor", places)
    past_middle = places - below - 0.5
    goes_up = past_middle > _TIE if how == "round_prefer_floor" else past_middle >= -_TIE
    return where(goes_up, below + 1, below)
