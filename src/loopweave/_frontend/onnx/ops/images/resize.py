"""Resize: along each axis in turn, a weighted sum of a few gathered neighbours."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from loopweave._frontend.onnx.operands import along, known_numbers, known_sizes, normal_axes, one_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import take, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure, unresolved
from loopweave._graph.build.tensor import Tensor, apply, iota, scalar, where
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._support.symbolic import MAX_DIMENSION, Dim, estimate, is_measured

_TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
    *("align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
)
# Below this, a size times a scale with a short fraction is exact in float32.
_EXACT_PRODUCT = 2**24
_SHORT_FRACTION = 256


@dataclass(frozen=True)
class _Axis:
    number: int
    length: Dim
    count: Dim
    scale: float | None
    """None where it follows from sizes that are symbolic."""
    window: tuple[float, float]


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
    transform = one_of(coordinate_transformation_mode, "coordinate_transformation_mode", *_TRANSFORMS)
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

    interpolates = one_of(mode, "mode", "nearest", "linear", "cubic") != "nearest"
    result = x if not interpolates else widened(x) if x.dtype.kind == "f" else x.cast(FLOAT32)
    outside: list[Tensor] = []
    for n, (number, length, (count, scale)) in enumerate(zip(chosen, lengths, targets)):
        axis = _Axis(number, length, count, scale, (corners[n], corners[len(chosen) + n]))
        if count == length and scale in (1, None) and axis.window == (0, 1):
            continue
        if count != 0:
            require_le(1, length, f"axis {number} is empty", assumed=True)
        places = _source_places(axis, transform)
        if interpolates:
            result = _interpolate(result, axis, places, mode, cubic_coeff_a, bool(exclude_outside), bool(antialias))
        else:
            result = _pick(result, axis, _round(places, nearest_mode, axis))
        if crops:
            outside.append(along(apply("or", places < 0, places > length - 1), number, x.rank))
    for beyond in outside:
        result = where(beyond, extrapolation_value, result)
    if result.dtype.kind != x.dtype.kind:
        limits = np.iinfo(x.dtype)
        result = apply("min", apply("max", apply("round", result), limits.min), limits.max)
    return result.cast(x.dtype)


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


def _source_places(axis: _Axis, transform: str) -> Tensor:
    """Where in the input each output element lies."""
    position = iota(axis.count).cast(FLOAT32)
    length, count = scalar(axis.length, FLOAT32), scalar(axis.count, FLOAT32)
    scale = count / length if axis.scale is None else scalar(axis.scale, FLOAT32)
    start, end = axis.window
    match transform:
        case "asymmetric":
            return position / scale
        case "tf_half_pixel_for_nn":
            return (position + 0.5) / scale
        case "align_corners":
            return position * (length - 1) / apply("max", count - 1, 1)
        case "tf_crop_and_resize":
            spread = position * (end - start) * (length - 1) / (count - 1) + (length - 1) * start
            return where(count > 1, spread, (length - 1) * (0.5 * (start + end)))
    centred = (position + 0.5) / scale - 0.5
    if transform == "half_pixel_symmetric":
        return centred + length * 0.5 * (1 - count / (scale * length))
    return where(count > 1, centred, 0) if transform == "pytorch_half_pixel" else centred


def _round(places: Tensor, how: str, axis: _Axis) -> Tensor:
    if how == "simple":
        how = "ceil" if axis.scale is not None and axis.scale < 1 else "floor"
    if one_of(how, "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil") in ("floor", "ceil"):
        return apply(how, places)
    return apply("ceil", places - 0.5) if how == "round_prefer_floor" else apply("floor", places + 0.5)


def _pick(x: Tensor, axis: _Axis, places: Tensor) -> Tensor:
    indices = apply("min", apply("max", places.cast(INT64), 0), axis.length - 1)
    return take(x, axis.number, indices, trusted=True)


def _interpolate(
    x: Tensor, axis: _Axis, places: Tensor, mode: str, a: float, exclude_outside: bool, antialias: bool
) -> Tensor:
    if antialias and axis.scale is None:
        raise unresolved("with antialiasing, each size", [], [axis.length, axis.count])
    # Antialiasing stretches the filter over all the elements that one output stands for.
    squeeze = min(axis.scale or 1.0, 1.0) if antialias else 1.0
    reach = math.ceil((1 if mode == "linear" else 2) / squeeze)
    taps = [apply("floor", places) + offset for offset in range(1 - reach, reach + 1)]
    weights = [filter_weight(apply("abs", tap - places) * squeeze, mode, a) for tap in taps]
    if exclude_outside:
        weights = [where(apply("or", t < 0, t >= axis.length), 0, w) for t, w in zip(taps, weights)]
    if exclude_outside or antialias:
        whole = functools.reduce(operator.add, weights)
        weights = [weight / whole for weight in weights]
    terms = (_pick(x, axis, t) * along(w.cast(x.dtype), axis.number, x.rank) for t, w in zip(taps, weights))
    return functools.reduce(operator.add, terms)


def filter_weight(distance: Tensor, mode: str, a: float) -> Tensor:
    if mode == "linear":
        return apply("max", 1 - distance, 0)
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return where(distance <= 1, near, where(distance < 2, far, 0))
