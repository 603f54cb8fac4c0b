"""Multiplies 8-bit integers with the processor's packed dot products, exactly.

That serves the integer ops, and also a float product of two dequantised tensors whose scales can come out of the sum.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from loopweave._graph.build.primitives import reduce, sum_of_products
from loopweave._graph.build.tensor import Tensor, apply, constant
from loopweave._graph.build.windows import convolve
from loopweave._graph.composites import Conv, Dequantize, Dequantized, IntegerProduct, tensors_of
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, INT32, Graph, Node, Reduce, View
from loopweave._graph.passes.rewriting import rewrite, seen_through
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import estimate, product
from loopweave._target.cpu import Target
from loopweave._target.dot_products import DOT_PRODUCTS, has_dot_product

_INT8, _UINT8, _INT16 = map(np.dtype, (np.int8, np.uint8, np.int16))
# With weights up to this size, two products with unsigned bytes cannot overflow 16 bits.
_SMALL_WEIGHT = 64
_MAX_TERMS = 2**31 // 255**2


def quantize(graph: Graph, target: Target) -> Graph:
    return rewrite(graph, partial(_in_integers, target=target))


def _in_integers(node: Node, target: Target) -> Tensor | None:
    if isinstance(node, IntegerProduct) or (isinstance(node, Conv) and node.dtype == INT32):
        return _packed(node, tensors_of(node.operands), target)
    if isinstance(node, Conv) or (isinstance(node, Reduce) and node.op == "dot"):
        return _through_dequantisation(node, target)
    return None


def _summed_axes(node: Node) -> range:
    """Of the weights."""
    return range(1 if isinstance(node, Conv) else len(node.shape), node.operands[1].rank)


def _is_fixed_along(view: View, axes: Sequence[int]) -> bool:
    return all(view.strides[axis] == 0 for axis in axes)


def _for_each_sum(node: Node, weights: Tensor) -> Tensor:
    """What is alike for all the terms of a sum, in a shape that broadcasts to the result's."""
    return weights.permute(range(_summed_axes(node).start))


def _through_dequantisation(node: Node, target: Target) -> Tensor | None:
    x, weights = node.operands
    if not isinstance(x.node, Dequantize) or not isinstance(weights.node, Dequantized):
        return None
    parts = [seen_through(x, part) for part in x.node.operands]
    parts += [seen_through(weights, part) for part in weights.node.quantized]
    if len(found := [part for part in parts if part is not None]) < len(parts):
        return _declined(node, "it reads a dequantised tensor in a way that its integers cannot be read")
    values, scale, zero, weight_values, weight_scale, weight_zero = found
    summed, everywhere = _summed_axes(node), range(x.rank)
    if not all(_is_fixed_along(part, everywhere) for part in (scale, zero)) or not all(
        _is_fixed_along(part, summed) for part in (weight_scale, weight_zero)
    ):
        return _declined(node, "its scales cannot come out of the sum")
    if not summed or estimate(product(weights.shape[axis] for axis in summed)) > _MAX_TERMS:
        return _declined(node, "its sums could overflow 32 bits")
    run = weights.shape[1 if isinstance(node, Conv) else -1]
    if run % 4 != 0 or not any(has_dot_product(kind, target) for kind in ("s16", "s8s8")):
        return _declined(node, "no packed dot product suits it")
    sums = _packed(node, [values, weight_values, zero, weight_zero], target)
    return sums.cast(FLOAT32) * (scale.permute([]) * _for_each_sum(node, weight_scale))


def _declined(node: Node, reason: str) -> Tensor | None:
    remark_on(node.origin, f"not multiplied in integers: {reason}")
    return None


def _packed(node: Node, operands: Sequence[Tensor], target: Target) -> Tensor:
    """In the narrowest types that the processor multiplies exactly."""
    x, weights, zero, weights_zero = operands
    centred, summed = weights.cast(_INT16) - weights_zero.cast(_INT16), _summed_axes(node)
    kind = _byte_product(centred, target) if isinstance(node, Conv) or _is_fixed_along(zero, summed) else None
    remark_on(node.origin, f"multiplied in integers, as {kind or 's16'} where its terms lie side by side")
    if kind is None:
        return _contract(node, x.cast(_INT16) - zero.cast(_INT16), centred, constant(0, _INT16), "s16")
    if x.dtype != (wanted := np.dtype(DOT_PRODUCTS[kind].dtypes[0])):
        # Flipping the top bit moves both a value and its zero by 128.
        x, zero = (apply("xor", part.cast(_UINT8), 128).cast(wanted) for part in (x, zero))
    zero = zero.permute([] if isinstance(node, Conv) else range(summed.start))
    totals = _for_each_sum(node, reduce("add", _without_repeats(centred, summed).cast(INT32), summed))
    return _contract(node, x, centred.cast(_INT8), zero, kind) - zero.cast(INT32) * totals


def _without_repeats(weights: Tensor, kept: Sequence[int] = ()) -> Tensor:
    """With a size of 1 for each axis along which it does not vary, but those that are `kept`."""
    sizes = (
        n if stride != 0 or axis in kept else 1 for axis, (n, stride) in enumerate(zip(weights.shape, weights.strides))
    )
    return weights.restride(sizes, weights.strides)


def _byte_product(centred: Tensor, target: Target) -> str | None:
    known = value_of(_without_repeats(centred))
    if known is None or known.min() < -128 or known.max() > 127:
        return None
    kinds = ["u8s8", "s8s8"]
    if np.abs(known).max() <= _SMALL_WEIGHT:
        kinds.append("u8s7")
    return next((kind for kind in kinds if has_dot_product(kind, target)), None)


def _contract(node: Node, x: Tensor, weights: Tensor, fill: Tensor, packing: str) -> Tensor:
    if isinstance(node, Conv):
        return convolve(x, weights, fill, node.slides, node.group, packing)
    return sum_of_products(x, weights, len(node.shape), packing=packing)
