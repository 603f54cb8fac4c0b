"""Multiplies 8-bit integers with the processor's packed dot products, exactly.

That serves the integer ops, and also a float product of two dequantised tensors whose scales can come out of the sum.
"""

from __future__ import annotations

from functools import partial

from loopweave._graph.build.tensor import Tensor
from loopweave._graph.build.views import operands_through
from loopweave._graph.composites import Conv, Dequantize, Dequantized, IntegerProduct, tensors_of
from loopweave._graph.nodes import FLOAT32, INT32, Graph, Node, Reduce
from loopweave._graph.passes.integer_products import for_each_sum, is_fixed_along, multiply, summed_axes
from loopweave._graph.passes.rewriting import rewrite
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import estimate, product
from loopweave._target.cpu import Target
from loopweave._target.dot_products import has_dot_product

_MAX_TERMS = 2**31 // 255**2


def quantize(graph: Graph, target: Target) -> Graph:
    return rewrite(graph, partial(_in_integers, target=target))


def _in_integers(node: Node, target: Target) -> Tensor | None:
    if isinstance(node, IntegerProduct) or (isinstance(node, Conv) and node.dtype == INT32):
        return multiply(node, tensors_of(node.operands), target)
    if isinstance(node, Conv) or (isinstance(node, Reduce) and node.op == "dot"):
        return _through_dequantisation(node, target)
    return None


def _through_dequantisation(node: Node, target: Target) -> Tensor | None:
    x, weights = node.operands
    if not isinstance(x.node, Dequantize) or not isinstance(weights.node, Dequantized):
        return None
    parts, weight_parts = operands_through(x, x.node.operands), operands_through(weights, weights.node.quantized)
    if parts is None or weight_parts is None:
        return _declined(node, "it reads a dequantised tensor in a way that its integers cannot be read")
    (values, scale, zero), (weight_values, weight_scale, weight_zero) = parts, weight_parts
    summed, everywhere = summed_axes(node), range(x.rank)
    if not all(is_fixed_along(part, everywhere) for part in (scale, zero)) or not all(
        is_fixed_along(part, summed) for part in (weight_scale, weight_zero)
    ):
        return _declined(node, "its scales cannot come out of the sum")
    if not summed or estimate(product(weights.shape[axis] for axis in summed)) > _MAX_TERMS:
        return _declined(node, "its sums could overflow 32 bits")
    if not any(has_dot_product(kind, target) for kind in ("s16", "u8s8", "s8s8")):
        return _declined(node, "no packed dot product suits it")
    sums = multiply(node, [values, weight_values, zero, weight_zero], target)
    return sums.cast(FLOAT32) * (scale.permute([]) * for_each_sum(node, weight_scale))


def _declined(node: Node, reason: str) -> Tensor | None:
    remark_on(node.origin, f"not multiplied in integers: {reason}")
    return None
