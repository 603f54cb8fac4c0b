"""Gives attention the kernel that never stores its scores, and a cache the one that can work in place."""

from __future__ import annotations

from loopweave._graph.attention import Append, Attention
from loopweave._graph.build.opaque_ops import opaque
from loopweave._graph.build.primitives import pad
from loopweave._graph.build.tensor import Tensor, constant, copy
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import FLOAT32, Graph, Node
from loopweave._graph.passes.rewriting import rewrite
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import round_up
from loopweave._target.cpu import Target

_FEWEST_LANES = 4
BIAS_PADDING = 192
"""A multiple of the queries in any tile."""


def fuse_attention(graph: Graph, _target: Target) -> Graph:
    turned: dict[Tensor, Tensor] = {}

    def rule(node: Node) -> Tensor | None:
        if isinstance(node, Append):
            past, new, starts = tensors_of(node.operands)
            return opaque("append", node.dtype, node.shape, [past, new, starts])
        if not isinstance(node, Attention):
            return None
        operands = tensors_of(node.operands)
        if node.dtype != FLOAT32 or not all(suits_vectors(x) for x in operands[:3]):
            remark_on(node.origin, f"stores its scores: it needs float32, and heads of a multiple of {_FEWEST_LANES}")
            return None
        operands[:3] = (x if x.strides[3] == 1 else copy(x) for x in operands[:3])
        if node.rules.has_bias:
            key = operands[5]
            if key not in turned or turned[key].node.level > node.level or node.level:
                turned[key] = _by_key(key)
            operands[5] = turned[key]
        remark_on(node.origin, "runs with an online softmax, and stores no scores")
        return opaque("attention", FLOAT32, node.shape, operands, node.rules)

    return rewrite(graph, rule)


def suits_vectors(heads: Tensor) -> bool:
    return isinstance(width := heads.shape[3], int) and width % _FEWEST_LANES == 0


def _by_key(bias: Tensor) -> Tensor:
    """With the queries last, since those are the lanes. Layers share one mask, so it is turned only once."""
    batch, heads, tokens, length = bias.shape
    if bias.strides[2] == 0:
        return bias.permute([0, 1, 3, 2])
    own = bias.slice(0, 0, 1 if bias.strides[0] == 0 else batch).slice(1, 0, 1 if bias.strides[1] == 0 else heads)
    widths = [(0, 0), (0, 0), (0, 0), (0, round_up(tokens, BIAS_PADDING) - tokens)]
    padded = pad(own.permute([0, 1, 3, 2]), widths, constant(0, FLOAT32), range(4))
    padded = padded if padded.strides[3] == 1 else copy(padded)
    return padded.restride([batch, heads, length, padded.shape[3]], padded.strides)
