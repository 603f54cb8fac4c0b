"""Interpolation of integers. ONNX does not say how to round, so this rounds where and as ONNX Runtime does."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from loopweave._frontend.onnx.operands import along
from loopweave._frontend.onnx.ops.images.resize_axes import Axis, rounded_product
from loopweave._frontend.onnx.ops.images.resize_filters import Filter, filter_weight
from loopweave._graph.build.control import branch
from loopweave._graph.build.primitives import gather
from loopweave._graph.build.tensor import Tensor, apply, constant, scalar, where
from loopweave._graph.nodes import FLOAT32, FLOAT64, INT32, INT64, DType

# Bytes have weights in fixed point: coarse ones if linear with the channels last, and fine ones in a filter.
_FIXED_ONE = 1 << 10
_FILTER_BITS = 22


def saturated(x: Tensor, dtype: DType) -> Tensor:
    """Floats, cut towards zero."""
    limits = np.iinfo(dtype)
    wide = x if dtype.itemsize <= 2 else x.cast(FLOAT64)
    # As a float, the largest integer of 64 bits rounds up to one that is too large.
    highest = math.nextafter(limits.max, 0) if limits.bits == 64 else limits.max
    return wide.clamp(limits.min, highest).cast(dtype)


def linear_on_integers(x: Tensor, axes: Sequence[Axis]) -> Tensor:
    """`axes` has every axis of `x`, in order."""
    if x.rank != 4:
        return _blend(x, axes, range(x.rank)[-3:], fixed_point=False)

    def channels_first() -> list[Tensor]:
        return [_blend(x, axes, (2, 3), fixed_point=False)]

    def channels_last() -> list[Tensor]:
        return [_blend(x, axes, (1, 2), fixed_point=x.dtype.itemsize == 1)]

    # An image counts as having its channels last unless its second axis stays as it is.
    second = axes[1]
    if second.is_kept:
        return channels_first()[0]
    if second.scale is not None:
        return channels_last()[0]
    return branch(scalar(second.count, INT64).equals(second.length), channels_first, channels_last)[0]


def _neighbours(axis: Axis, is_spatial: bool, fixed_point: bool) -> list[tuple[Tensor, Tensor]]:
    """The index and the weight of each."""
    last = scalar(axis.length - 1, FLOAT32)
    places = axis.places().clamp(0, last)
    below = apply("floor", places)
    above = apply("min", below + 1, last)
    if fixed_point:
        places = apply("floor", places * _FIXED_ONE) / _FIXED_ONE
    # At the end both neighbours are one element. How its weight is shared shows in the rounding.
    share = 0.5 if is_spatial else 0.0
    at_end = below.equals(above)
    weights = where(at_end, 1 - share, above - places), where(at_end, share, places - below)
    return [(index.cast(INT64), weight) for index, weight in zip((below, above), weights)]


def _blend(x: Tensor, axes: Sequence[Axis], spatial: Sequence[int], fixed_point: bool) -> Tensor:
    """One sum over the corners of the cell around each result, with the last axis changing fastest."""
    moved = [axis for axis in axes if axis.number in spatial or not axis.is_kept]
    whole = INT32 if len(moved) <= 2 else INT64
    terms = []
    for corner in itertools.product(*(_neighbours(axis, axis.number in spatial, fixed_point) for axis in moved)):
        values = _at(x, moved, [index for index, _ in corner])
        weights = [along(weight, axis.number, x.rank) for axis, (_, weight) in zip(moved, corner)][::-1]
        if fixed_point:
            factors = [(weight * _FIXED_ONE).cast(whole) for weight in weights]
            terms.append(functools.reduce(operator.mul, factors) * values.cast(whole))
        else:
            terms.append(rounded_product(functools.reduce(operator.mul, weights), values.cast(FLOAT32)))
    total = functools.reduce(operator.add, terms)
    return (total / _FIXED_ONE ** len(moved)).cast(x.dtype) if fixed_point else saturated(total, x.dtype)


def _at(x: Tensor, moved: Sequence[Axis], indices: Sequence[Tensor]) -> Tensor:
    """Indexes all the `moved` axes at once, so that no tensor lies between."""
    numbers = [axis.number for axis in moved]
    shape = [1 if number in numbers else size for number, size in enumerate(x.shape)]
    strides = [0 if number in numbers else stride for number, stride in enumerate(x.strides)]
    source = x.restride([*shape, *(x.shape[n] for n in numbers)], [*strides, *(x.strides[n] for n in numbers)])
    return gather(source, [along(index, n, x.rank) for index, n in zip(indices, numbers)], trusted=True)


def filtered_integers(x: Tensor, axes: Sequence[Axis], kernel: Filter) -> Tensor:
    """Cubic or antialiased. The last axis goes first, and each rounds its results to the nearest integer."""
    limits = np.iinfo(x.dtype)
    for axis in reversed(axes):
        taps = kernel.taps(axis)
        values = [axis.pick(x, tap) for tap in taps]
        weights = [along(weight, axis.number, x.rank) for weight in _filter_weights(axis, taps, kernel)]
        if x.dtype.itemsize == 1:
            factors = [_half_away(weight * (1 << _FILTER_BITS)).cast(INT32) for weight in weights]
            total = functools.reduce(operator.add, (v.cast(INT32) * f for v, f in zip(values, factors)))
            x = ((total + (1 << (_FILTER_BITS - 1))) >> _FILTER_BITS).clamp(limits.min, limits.max).cast(x.dtype)
        else:
            terms = (rounded_product(v.cast(FLOAT32), w) for v, w in zip(values, weights))
            x = saturated(_half_away(functools.reduce(operator.add, terms)), x.dtype)
    return x


def _half_away(x: Tensor) -> Tensor:
    """Rounds to the nearest whole number, and ties away from zero."""
    size = apply("floor", apply("abs", x).cast(FLOAT64) + 0.5)
    return where(x < 0, -size, size)


def _filter_weights(axis: Axis, taps: Sequence[Tensor], kernel: Filter) -> list[Tensor]:
    """They add up to 1. The weights of taps outside are moved to the nearest end, unless they are excluded."""
    centre, squeeze = axis.places() + 0.5, 1 / (1 / constant(kernel.squeeze(axis), FLOAT32))
    distances = (rounded_product(apply("abs", tap - centre + 0.5), squeeze) for tap in taps)
    weights = [filter_weight(distance, kernel.mode, kernel.cubic_coeff_a, rounded_product) for distance in distances]
    sides = [tap < 0 for tap in taps], [tap >= axis.length for tap in taps]
    whole = functools.reduce(operator.add, weights)
    inside = [where(before | after, 0, weight) for before, after, weight in zip(*sides, weights)]
    if kernel.exclude_outside:
        whole = functools.reduce(operator.add, inside)
    else:
        for end, beyond in zip((0, axis.length - 1), sides):
            # If no tap is at this end, all are beyond it, and the nearest stands for it.
            holder = scalar(end, FLOAT32).clamp(taps[0], taps[-1])
            own = functools.reduce(operator.add, (where(t.equals(holder), w, 0) for t, w in zip(taps, inside)))
            moved = functools.reduce(operator.add, (where(b, w, 0) for b, w in zip(beyond, weights)), own)
            inside = [where(tap.equals(holder), moved, weight) for tap, weight in zip(taps, inside)]
    factor = 1 / where(whole.equals(0), 1, whole)
    return [weight * factor for weight in inside]
