"""Merges the constants between an integer product and the quantisation of its result, which then needs no division."""

from __future__ import annotations

import math

import numpy as np

from loopweave._graph.build.tensor import Tensor, apply
from loopweave._graph.build.views import operands_through
from loopweave._graph.composites import Quantize, rounded_to_integers, tensors_of
from loopweave._graph.folding import scalar_of, value_of
from loopweave._graph.nodes import INT32, Constant, Graph, Map, Node, Reduce, View
from loopweave._graph.passes.rewriting import rewrite
from loopweave._target.cpu import Target


def requantize(graph: Graph, _target: Target) -> Graph:
    return rewrite(graph, _merged)


def _merged(node: Node) -> Tensor | None:
    if isinstance(node, Quantize):
        x, scale, zero = tensors_of(node.operands)
        if (known := scalar_of(scale)) is not None and 0 < known < math.inf and (steps := _divided(x, known)):
            return rounded_to_integers(steps, zero)
    if isinstance(node, Map) and (node.op, node.dtype) == ("add", INT32):
        total, bias = tensors_of(node.operands)
        if isinstance(bias.node, Constant) and (inner := _with_constant(total)) and inner[0] == "add":
            return inner[1] + (inner[2] + bias)
    return None


def _with_constant(x: Tensor) -> tuple[str, Tensor, Tensor] | None:
    """The op, the other operand and the constant, if `x` is made of those."""
    if not isinstance(x.node, Map) or x.node.op not in ("add", "mul", "max", "min"):
        return None
    if (operands := operands_through(x, x.node.operands)) is None:
        return None
    other, known = sorted(operands, key=lambda operand: isinstance(operand.node, Constant))
    return (x.node.op, other, known) if isinstance(known.node, Constant) else None


def _divided(x: Tensor, scale: float) -> Tensor | None:
    """`x / scale`, if `x` is a scaled sum of integer products, perhaps with a bias and limits."""
    if (parts := _with_constant(x)) is None:
        return None
    op, other, known = parts
    known = known / scale
    if (numbers := value_of(Tensor.of(known.node))) is None or not np.isfinite(numbers).all():
        return None
    if op == "mul":
        return other * known if _is_sum_of_products(other) else None
    inner = _divided(other, scale)
    return None if inner is None else apply(op, inner, known)


def _is_sum_of_products(view: View) -> bool:
    node = view.node
    while isinstance(node, Map) and node.op in ("cast", "add", "sub", "mul"):
        node = max((operand.node for operand in node.operands), key=lambda found: found.depth)
        if node.dtype != INT32:
            return False
    return isinstance(node, Reduce) and node.dtype == INT32
