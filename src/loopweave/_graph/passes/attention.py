"""Gives attention the kernel that never stores its scores, and a cache the one that can work in place."""

from __future__ import annotations

from loopweave._graph.attention import Append, Attention, Rules, keeps_a_cache
from loopweave._graph.build.opaque_ops import opaque
from loopweave._graph.build.primitives import pad
from loopweave._graph.build.tensor import Tensor, constant, copy
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import FLOAT32, Graph, Node
from loopweave._graph.passes.rewriting import count_readers, rewrite
from loopweave._graph.passes.spelled_attention import Match, match_attention
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import round_up
from loopweave._target.cpu import Target

_FEWEST_LANES, _MANY_KEYS = 4, 512
BIAS_PADDING = 192
"""A multiple of the queries in any tile."""


def fuse_attention(graph: Graph, _target: Target) -> Graph:
    turned: dict[Tensor, Tensor] = {}
    is_decoder = keeps_a_cache(graph)
    readers = count_readers(graph)

    def online(node: Node, operands: list[Tensor], rules: Rules) -> Tensor | None:
        if node.dtype != FLOAT32 or not all(suits_vectors(x) for x in operands[:3]):
            remark_on(node.origin, f"stores its scores: it needs float32, and heads of a multiple of {_FEWEST_LANES}")
            return None
        operands[:3] = (x if x.strides[3] == 1 else copy(x) for x in operands[:3])
        if rules.has_bias:
            # What a branch or a loop makes is gone after it.
            known = {} if node.level else turned
            operands[5] = known.setdefault(operands[5], known.get(operands[5]) or _by_key(operands[5]))
        remark_on(node.origin, "runs with an online softmax, and stores no scores")
        batch, heads, tokens, _ = operands[0].shape
        return opaque("attention", FLOAT32, (batch, tokens, heads, operands[2].shape[3]), operands, rules)

    def rule(node: Node) -> Tensor | None:
        if isinstance(node, Append):
            return opaque("append", node.dtype, node.shape, tensors_of(node.operands))
        if isinstance(node, Attention):
            return online(node, tensors_of(node.operands), node.rules)
        found = match_attention(node, readers)
        if found and (is_decoder or _gains(found)) and (result := online(node, found.operands, found.rules)):
            return found.in_place_of(node, result)
        return None

    return rewrite(graph, rule)


def _gains(found: Match) -> bool:
    """With short rows and no keys to skip, a tile-and-fuse group is as quick, and can take in more of the graph."""
    length, has_own_masks = found.operands[1].shape[2], found.rules.has_bias and found.operands[5].strides[2] != 0
    is_long = isinstance(length, int) and length >= _MANY_KEYS
    return found.rules.is_causal or is_long or (has_own_masks and found.operands[5].strides[1] == 0)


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
