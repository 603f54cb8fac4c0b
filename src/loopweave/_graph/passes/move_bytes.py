"""Quantises ahead of the nodes that only move elements, so that joins, pads and gathers move bytes and not floats."""

from __future__ import annotations

from dataclasses import replace

from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, copy
from loopweave._graph.composites import Dequantize, Quantize, quantize, tensors_of
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import Gather, Graph, InsertSlices, Map, Node
from loopweave._graph.passes.rewriting import rewrite
from loopweave._target.cpu import Target

# Enough for a join of something that was resized along two axes.
_MAX_STEPS = 4


def move_bytes(graph: Graph, _target: Target) -> Graph:
    return rewrite(graph, _ahead_of_moves)


def _ahead_of_moves(node: Node) -> Tensor | None:
    if not isinstance(node, Quantize):
        return None
    x, scale, zero = tensors_of(node.operands)
    if scalar_of(scale) is None or scalar_of(zero) is None or not _moves_dequantised(x.node, _MAX_STEPS):
        return None
    return _quantized(x, scale.permute([]), zero.permute([]), _MAX_STEPS)


def _sources(node: Node) -> list[Node]:
    """Those whose elements it moves."""
    if isinstance(node, InsertSlices):
        return [part.node for part in node.operands]
    is_copy = isinstance(node, Map) and node.op == "cast" and node.operands[0].dtype == node.dtype
    return [node.operands[0].node] if is_copy or isinstance(node, Gather) else []


def _moves_dequantised(node: Node, steps: int) -> bool:
    if steps == 0 or node.level != current_scope().level:
        return False
    return any(isinstance(source, Dequantize) or _moves_dequantised(source, steps - 1) for source in _sources(node))


def _quantized(x: Tensor, scale: Tensor, zero: Tensor, steps: int) -> Tensor:
    node = x.node
    if not _moves_dequantised(node, steps):
        return quantize(x, scale, zero)
    if isinstance(node, InsertSlices):
        sources = tensors_of([part.node.operands[0] for part in node.operands])
        operands = tuple(copy(_quantized(source, scale, zero, steps - 1)) for source in sources)
    else:
        data, *indices = tensors_of(node.operands)
        operands = (_quantized(data, scale, zero, steps - 1), *indices)
    moved = current_scope().add(replace(node, dtype=zero.dtype, operands=operands), None)
    return Tensor(moved, x.shape, x.strides, x.offset)
