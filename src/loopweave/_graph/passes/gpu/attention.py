"""Gives attention a GPU kernel that never stores its scores, and a cache the one that can work in place."""

from __future__ import annotations

from functools import partial

from loopweave._graph.attention import Append, Attention, Rules, keeps_a_cache
from loopweave._graph.build.opaque_ops import opaque
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, copy, in_memory
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import FLOAT32, Graph, Node
from loopweave._graph.passes.gpu.sixteen_bits import ROUNDED_TO, exact_type
from loopweave._graph.passes.rewriting import count_readers, rewrite
from loopweave._graph.passes.spelled_attention import Match, match_attention
from loopweave._ir.diagnostics import remark_on
from loopweave._target.gpu import Gpu

_HEAD_STEP, _WIDEST_HEAD, _MANY_KEYS = 8, 256, 512


def fuse_gpu_attention(graph: Graph, gpu: Gpu, precision: str) -> Graph:
    is_decoder, readers = keeps_a_cache(graph), count_readers(graph)

    def rule(node: Node) -> Tensor | None:
        if isinstance(node, Append):
            return opaque("append", node.dtype, node.shape, tensors_of(node.operands))
        if isinstance(node, Attention):
            return _online(node, tensors_of(node.operands), node.rules)
        found = match_attention(node, readers)
        if found is None or not (is_decoder or _is_quicker(found, gpu, precision)):
            return None
        result = _online(node, found.operands, found.rules)
        return result and found.in_place_of(node, result)

    return rewrite(graph, rule)


def _is_quicker(found: Match, gpu: Gpu, precision: str) -> bool:
    """In float32, tiled products need fewer instructions, which counts for more while the scores fit the cache."""
    is_long = isinstance(length := found.operands[1].shape[2], int) and length >= _MANY_KEYS
    return is_long or precision in ROUNDED_TO or exact_type(found.operands[:3], gpu) is not None


def _online(node: Node, operands: list[Tensor], rules: Rules) -> Tensor | None:
    sizes = [x.shape[3] for x in operands[:3]]
    if node.dtype != FLOAT32 or not all(
        isinstance(n, int) and n % _HEAD_STEP == 0 and n <= _WIDEST_HEAD for n in sizes
    ):
        remark_on(node.origin, f"stores its scores: it needs heads of a multiple of {_HEAD_STEP}, up to {_WIDEST_HEAD}")
        return None
    remark_on(node.origin, "runs with an online softmax, and stores no scores")
    batch, heads, tokens, _ = operands[0].shape
    operands[:3] = map(in_whole_vectors, operands[:3])
    # All layers have the same first positions and ends, and each copy of those would be a launch.
    operands[3:5] = (current_scope().shared(x, partial(_stored, x)) for x in operands[3:5])
    return opaque("attention", FLOAT32, (batch, tokens, heads, sizes[2]), operands, rules)


def _stored(x: Tensor) -> Tensor:
    return tensors_of([in_memory(x)])[0]


def in_whole_vectors(heads: Tensor) -> Tensor:
    """With each head along memory, from an address that suits the widest load."""
    lanes = Gpu.VECTOR_BYTES // heads.dtype.itemsize
    is_aligned = all(step % lanes == 0 for step in (heads.offset, *heads.strides[:3]))
    return heads if is_aligned and heads.strides[3] == 1 else copy(heads)
