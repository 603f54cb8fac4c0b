"""Spells an exact product of 8-bit integers, less their zero points, for the processor's best instruction.

The node is a convolution, or has aligned factors. An instruction takes units of 32 bits from each.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.build.primitives import concatenate, pad, reduce, sum_of_products
from loopweave._graph.build.tensor import Tensor, constant, copy
from loopweave._graph.build.windows import convolve, windows_of
from loopweave._graph.composites import Conv
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import INT32, Constant, Node, View
from loopweave._graph.passes.winograd import convolve_shorts
from loopweave._ir.diagnostics import remark_on
from loopweave._target.cpu import Target
from loopweave._target.dot_products import DOT_PRODUCTS, has_dot_product

_INT8, _UINT8, _INT16 = map(np.dtype, (np.int8, np.uint8, np.int16))
_UNIT_BYTES = 4
# With weights up to this size, two products with unsigned bytes cannot overflow 16 bits.
_SMALL_WEIGHT = 64


def summed_axes(node: Node) -> range:
    """Of the weights."""
    return range(1 if isinstance(node, Conv) else len(node.shape), node.operands[1].rank)


def is_fixed_along(view: View, axes: Sequence[int]) -> bool:
    return all(view.strides[axis] == 0 for axis in axes)


def for_each_sum(node: Node, weights: Tensor) -> Tensor:
    """What is alike for all the terms of a sum, in a shape that broadcasts to the result's."""
    return weights.permute(range(summed_axes(node).start))


def multiply(node: Node, operands: Sequence[Tensor], target: Target) -> Tensor:
    """`operands` are the two factors, and then the zero of each."""
    x, weights, zero, weights_zero = operands
    summed, centred = summed_axes(node), weights.cast(_INT16) - weights_zero.cast(_INT16)
    if not _can_fill_units(node, x, weights):
        return _one_to_a_unit(node, x, zero, centred, target)
    is_convolution, known = isinstance(node, Conv), value_of(_without_repeats(centred))
    if known is not None and (is_convolution or is_fixed_along(zero, summed)):
        if (kind := _byte_product(known, target)) is not None:
            return _of_bytes(node, x, zero, centred, kind)
        # Weights whose zero lies off the middle of their range are centred on that, and the rest is added for each row.
        kind = _byte_product(np.array(127), target)
        if kind is not None and is_fixed_along(weights_zero, summed) and getattr(node, "group", 1) == 1:
            middle = 128 if weights.dtype == _UINT8 else 0
            rest = middle - for_each_sum(node, weights_zero).cast(INT32)
            return _of_bytes(node, x, zero, weights.cast(_INT16) - middle, kind) + _sums_of(node, x, zero) * rest
    if known is None or not has_dot_product("s16", target):
        return _one_to_a_unit(node, x, zero, centred, target)
    shorts = x.cast(_INT16) - zero.cast(_INT16)
    if isinstance(node, Conv) and (sums := convolve_shorts(node, shorts, centred, target)) is not None:
        return sums
    return _packed(node, shorts, centred, constant(0, _INT16), "s16")


def _can_fill_units(node: Node, x: Tensor, weights: Tensor) -> bool:
    """The terms that share a unit must be neighbours in `x`, which rules out the channels of different groups."""
    if isinstance(x.node, Constant) or value_of(_without_repeats(weights, summed_axes(node))) is None:
        return False
    if isinstance(node, Conv):
        return node.group == 1 or weights.shape[1] % _UNIT_BYTES == 0
    return len(summed_axes(node)) == 1 and x.strides[-1] != 0


def _byte_product(weights: NDArray[Any], target: Target) -> str | None:
    if weights.min() < -128 or weights.max() > 127:
        return None
    kinds = ["u8s8", "s8s8"]
    if np.abs(weights).max() <= _SMALL_WEIGHT:
        kinds.append("u8s7")
    return next((kind for kind in kinds if has_dot_product(kind, target)), None)


def _of_bytes(node: Node, x: Tensor, zero: Tensor, weights: Tensor, kind: str) -> Tensor:
    if x.dtype != (wanted := np.dtype(DOT_PRODUCTS[kind].dtypes[0])):
        # Flipping the top bit moves both a value and its zero by 128.
        x, zero = ((part.cast(_UINT8) ^ 128).cast(wanted) for part in (x, zero))
    zero = zero.permute([] if isinstance(node, Conv) else range(summed_axes(node).start))
    return _packed(node, x, weights.cast(_INT8), zero, kind) + zero.cast(INT32) * -_totals(node, weights)


def _one_to_a_unit(node: Node, x: Tensor, zero: Tensor, weights: Tensor, target: Target) -> Tensor:
    """A product of pairs of 16 bits does one multiplication and addition, if half of each unit of weights is 0."""
    has_whole_vectors = not isinstance(node, Conv) or node.shape[-1] % target.lanes(_UNIT_BYTES) == 0
    kind = "s16" if has_whole_vectors and has_dot_product("s16", target) else "s32"
    remark_on(node.origin, "multiplied in integers, one term at a time")
    units = weights.cast(INT32) & 0xFFFF if kind == "s16" else weights.cast(INT32)
    if not isinstance(node, Conv):
        return sum_of_products(x.cast(INT32) - zero.cast(INT32), units, len(node.shape), packing=kind)
    zero = zero.permute([])
    return convolve(x, units, zero, node.slides, node.group, kind) + zero.cast(INT32) * -_totals(node, weights)


def _totals(node: Node, weights: Tensor) -> Tensor:
    summed = summed_axes(node)
    return for_each_sum(node, reduce("add", _without_repeats(weights, summed).cast(INT32), summed))


def _sums_of(node: Node, x: Tensor, zero: Tensor) -> Tensor:
    """The product with weights that are all 1."""
    axis = 1 if isinstance(node, Conv) else x.rank - 1
    own, zero = _without_repeats(x, range(x.rank) if isinstance(node, Conv) else [axis]), _without_repeats(zero)
    sums = reduce("add", own.cast(INT32), [axis]) - zero.cast(INT32) * x.shape[axis]
    if not isinstance(node, Conv):
        return sums.permute(range(axis))
    windows = windows_of(sums, node.slides, constant(0, INT32), channels_last=False)
    return reduce("add", windows, range(x.rank, windows.rank)).permute(range(x.rank))


def _packed(node: Node, x: Tensor, weights: Tensor, fill: Tensor, kind: str) -> Tensor:
    """The terms are rounded up to whole units, with weights of 0."""
    remark_on(node.origin, f"multiplied in integers, as {kind}")
    axis, count = 1 if isinstance(node, Conv) else x.rank - 1, _UNIT_BYTES // x.dtype.itemsize
    known = value_of(_without_repeats(weights, range(weights.rank) if isinstance(node, Conv) else [axis]))
    assert known is not None
    spare = -known.shape[axis] % count
    widths = [(0, spare if other == axis else 0) for other in range(x.rank)]
    if spare or 0 in weights.strides[axis:]:
        known = np.pad(known, widths)
        weights = constant(known)
    if not isinstance(node, Conv):
        own = pad(_without_repeats(x), widths, constant(0, x.dtype), range(x.rank))
        if own.strides[-1] != 1 or any(step % count != 0 for step in (own.offset, *own.strides[:-1])):
            own = copy(own)
        shape = [*node.shape, known.shape[axis]]
        return sum_of_products(own.broadcast(shape), weights.broadcast(shape), len(node.shape), packing=kind)
    if known.shape[1] <= _UNIT_BYTES and node.group == 1 and (spare or x.strides[1] != 1):
        # An image of a few planes is interleaved by arithmetic, which unlike a copy of single bytes is vector code.
        planes = [x.slice(1, plane, 1) for plane in range(known.shape[1] - spare)]
        x = concatenate([_as_unit(planes[start : start + count]) for start in range(0, len(planes), count)], 1)
        units = np.ascontiguousarray(np.moveaxis(known, 1, -1)).view(np.int32)
        weights, fill = constant(np.moveaxis(units, -1, 1)), _as_unit([fill] * count)
    else:
        x = pad(x, widths, constant(0, x.dtype), [0, *range(2, x.rank), 1])
    return convolve(x, weights, fill, node.slides, node.group, kind)


def _as_unit(numbers: Sequence[Tensor]) -> Tensor:
    size = numbers[0].dtype.itemsize
    fields = (number.bitcast(np.dtype(f"u{size}")).cast(INT32) << 8 * size * n for n, number in enumerate(numbers))
    return functools.reduce(operator.or_, fields)


def _without_repeats(weights: Tensor, kept: Sequence[int] = ()) -> Tensor:
    """With a size of 1 for each axis along which it does not vary, but those that are `kept`."""
    sizes = (
        n if stride != 0 or axis in kept else 1 for axis, (n, stride) in enumerate(zip(weights.shape, weights.strides))
    )
    return weights.restride(sizes, weights.strides)
