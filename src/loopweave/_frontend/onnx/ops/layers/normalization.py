"""Softmax and the normalisations. Variances are taken about the mean, so they never cancel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loopweave._frontend.onnx.operands import along, normal_axes, normal_axis, positions_along
from loopweave._frontend.onnx.ops.math.elementwise import log_of_sum
from loopweave._frontend.onnx.ops.math.reductions import average, position_of, total
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph import composites
from loopweave._graph.build.primitives import pad, reduce, reshape, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, apply, constant, where
from loopweave._support.symbolic import product


def _softmax_axes(x: Tensor, axis: int | None, opset: int) -> Sequence[int]:
    if opset >= 13:
        return [normal_axis(-1 if axis is None else axis, x.rank)]
    return range(normal_axis(min(1, x.rank - 1) if axis is None else axis, x.rank), x.rank)


@lowers("Softmax")
def softmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    axes = _softmax_axes(x, axis, opset)
    return composites.softmax(widened(x), axes, rounds_to_half=x.dtype == np.float16).cast(x.dtype)


@lowers("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    axes, wide = _softmax_axes(x, axis, opset), widened(x)
    shifted = wide - reduce("max", wide, axes)
    return (shifted - log_of_sum(apply("exp", shifted), lambda terms: total(terms, axes))).cast(x.dtype)


@lowers("Hardmax")
def hardmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    axes = _softmax_axes(x, axis, opset)
    rows = reshape(x, [*x.shape[: axes[0]], product(x.shape[a] for a in axes), *x.shape[axes[-1] + 1 :]])
    positions = positions_along(axes[0], rows.shape[axes[0]], rows.rank)
    return reshape(positions.equals(position_of("max", rows, axis=axes[0])).cast(x.dtype), x.shape)


def standardize(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """The standardised values, the mean, and the reciprocal of the standard deviation."""
    wide = widened(x)
    mean = average(wide, axes)
    centred = wide - mean
    factor = 1 / apply("sqrt", average(centred * centred, axes) + epsilon)
    return (centred * factor).cast(x.dtype), mean, factor


def _per_channel(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return x * along(scale, 1, x.rank) + along(bias, 1, x.rank)


@lowers("LayerNormalization")
def layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    standard, mean, factor = standardize(x, range(normal_axis(axis, x.rank), x.rank), epsilon)
    scaled, stash = standard * scale, dtype_of(stash_type)
    return scaled if bias is None else scaled + bias, convert(mean, stash), convert(factor, stash)


@lowers("RMSNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return root_mean_square(x, scale, axis, epsilon)[0]


def root_mean_square(x: Tensor, scale: Tensor, axis: int, epsilon: float) -> tuple[Tensor, Tensor]:
    """The normalised values, and the factor that did it."""
    wide = widened(x)
    factor = 1 / apply("sqrt", average(wide * wide, range(normal_axis(axis, x.rank), x.rank)) + epsilon)
    return (wide * factor).cast(scale.dtype) * scale, factor


@lowers("InstanceNormalization")
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    standard = standardize(widened(x), range(2, x.rank), epsilon)[0]
    return _per_channel(standard, widened(scale), widened(bias)).cast(x.dtype)


@lowers("GroupNormalization")
def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1, opset: int
) -> Tensor:
    batch, channels, *rest = x.shape
    require_equal(channels % num_groups, 0, f"{channels} channels do not make {num_groups} groups")
    groups = reshape(x, [batch, num_groups, channels // num_groups, *rest])
    standard = standardize(groups, range(2, groups.rank), epsilon)[0]
    if opset < 21:
        return reshape(_per_channel(standard, scale, bias), x.shape)
    return _per_channel(reshape(standard, x.shape), scale, bias)


@lowers("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Tensor]:
    wide, channels = widened(x), min(1, x.rank - 1)
    factor, shift, centre, spread = (
        along(vector.cast(wide.dtype), channels, x.rank) if spatial else vector.cast(wide.dtype)
        for vector in (scale, bias, mean, variance)
    )
    running = []
    if training_mode:
        others = [axis for axis in range(x.rank) if axis != channels]
        centre = average(wide, others)
        spread = average((wide - centre) * (wide - centre), others)
        for old, new in ((mean, centre), (variance, spread)):
            running.append(old * momentum + new.permute([channels]).cast(old.dtype) * (1 - momentum))
    return [((wide - centre) * (factor / apply("sqrt", spread + epsilon)) + shift).cast(x.dtype), *running]


@lowers("MeanVarianceNormalization")
def mean_variance_normalization(x: Tensor, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9) -> Tensor:
    chosen, wide = normal_axes(axes or range(x.rank), x.rank), widened(x)
    centred = wide - average(wide, chosen)
    return (centred / (apply("sqrt", average(centred * centred, chosen)) + epsilon)).cast(x.dtype)


@lowers("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    if p not in (1, 2):
        raise invalid(f"p is {p}, not 1 or 2")
    axes, wide = [normal_axis(axis, x.rank)], widened(x)
    norm = total(apply("abs", wide), axes) if p == 1 else apply("sqrt", total(wide * wide, axes))
    return (wide / where(apply("eq", norm, 0), 1, norm)).cast(x.dtype)


@lowers("LRN")
def local_response(x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    if size < 1:
        raise invalid(f"size is {size}")
    widths = [((size - 1) // 2, size // 2) if axis == 1 else (0, 0) for axis in range(x.rank)]
    wide = widened(x)
    squares = pad(wide * wide, widths, constant(0, wide.dtype))
    windows = squares.restride([*x.shape, size], [*squares.strides, squares.strides[1]])
    sums = total(windows, [x.rank]).permute(range(x.rank))
    return (wide * apply("exp", apply("log", sums * (alpha / size) + bias) * -beta)).cast(x.dtype)
