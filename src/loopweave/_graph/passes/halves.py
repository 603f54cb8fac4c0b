"""Keeps float16 arithmetic in float32 from one op to the next, as ONNX Runtime does on a CPU.

Arithmetic reads the unrounded value where there is one. Everything else, such as a comparison, reads the rounded one.
"""

from __future__ import annotations

from loopweave._graph.build.tensor import Tensor, copy, map_elements
from loopweave._graph.build.views import seen_through
from loopweave._graph.composites import Softmax, tensors_of
from loopweave._graph.nodes import BOOL, FLOAT16, FLOAT32, Graph, Map, Node, View
from loopweave._graph.passes.rewriting import rewrite
from loopweave._target.cpu import Target

# A change in the last place of an operand could make their results jump.
_DISCONTINUOUS = ("floor", "ceil", "round", "rem")


def widen_halves(graph: Graph, _target: Target) -> Graph:
    return rewrite(graph, _in_float32)


def _in_float32(node: Node) -> Tensor | None:
    if isinstance(node, Softmax):
        node.rounds_to_half = False
    if not isinstance(node, Map) or node.operands[-1].dtype != FLOAT16:
        return None
    if node.op == "cast":
        return _unrounded(node.operands[0]) if node.dtype == FLOAT32 else None
    if node.dtype != FLOAT16 or node.op in _DISCONTINUOUS:
        return None
    operands = [x if x.dtype == BOOL else _unrounded(x) or x.cast(FLOAT32) for x in tensors_of(node.operands)]
    return map_elements(node.op, operands, FLOAT32).cast(FLOAT16)


def _unrounded(view: View) -> Tensor | None:
    node = view.node
    if not isinstance(node, Map) or node.op != "cast":
        return None
    (source,) = node.operands
    wide = source if source.dtype == FLOAT32 else _unrounded(source) if source.dtype == FLOAT16 else None
    if wide is None:
        return None
    return seen_through(view, wide) or Tensor(copy(wide).node, view.shape, view.strides, view.offset)
