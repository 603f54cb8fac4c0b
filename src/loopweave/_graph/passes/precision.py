"""Rounds the factors of float32 products with constant weights to bfloat16. Assumes that nothing is composite."""

from __future__ import annotations

from loopweave._graph.build.packing import converted, fills_units
from loopweave._graph.build.primitives import sum_of_products
from loopweave._graph.build.tensor import Tensor, apply
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import FLOAT32, Graph, Node, Reduce
from loopweave._graph.passes.rewriting import rewrite
from loopweave._ir.diagnostics import remark_on
from loopweave._target.cpu import Target

_BF16_BYTES = 2


def round_to_bf16(graph: Graph, _target: Target) -> Graph:
    return rewrite(graph, _rounded)


def _rounded(node: Node) -> Tensor | None:
    if not isinstance(node, Reduce) or (node.op, node.dtype, node.is_table) != ("dot", FLOAT32, False):
        return None
    (x, y), rank = tensors_of(node.operands), len(node.shape)
    if not fills_units(x, y, rank, _BF16_BYTES):
        remark_on(node.origin, "stays in float32: it has no constant weights, or its terms do not lie in pairs")
        return None
    x, y = (converted(factor, lambda whole: apply("to_bf16", whole)) for factor in (x, y))
    return sum_of_products(x, y, rank, packing="bf16")
