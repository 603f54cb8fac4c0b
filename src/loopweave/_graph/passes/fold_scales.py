"""Folds the constant scales and shifts after a convolution, such as a batch norm's, into its weights and one bias."""

from __future__ import annotations

from collections import Counter

import numpy as np

from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, apply, constant
from loopweave._graph.build.views import operands_through
from loopweave._graph.composites import Conv, tensors_of
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, Constant, Graph, Map, Node
from loopweave._graph.passes.rewriting import count_readers, rewrite
from loopweave._target.cpu import Target


def fold_scales(graph: Graph, _target: Target) -> Graph:
    readers = count_readers(graph)

    def rule(node: Node) -> Tensor | None:
        if (folded := _folded(node, readers)) is not None:
            readers[folded.node] = readers[node]
            readers[_convolution_and_bias(folded)[0].node] = readers[node] if isinstance(folded.node, Conv) else 1
        return folded

    return rewrite(graph, rule)


def _for_each_filter(x: Tensor) -> bool:
    """Whether it is a finite constant that varies at most along the last axis."""
    if not isinstance(x.node, Constant) or any(stride != 0 for stride in x.strides[:-1]):
        return False
    return bool(np.isfinite(x.node.data).all())


def _convolution_and_bias(x: Tensor) -> tuple[Tensor, Tensor | None]:
    if isinstance(x.node, Map) and x.node.op == "add" and (operands := operands_through(x, x.node.operands)):
        sums, bias = sorted(operands, key=lambda operand: isinstance(operand.node, Constant))
        if _for_each_filter(bias):
            return sums, bias
    return x, None


def _folded(node: Node, readers: Counter[Node]) -> Tensor | None:
    if not isinstance(node, Map) or node.op not in ("add", "sub", "mul") or node.dtype != FLOAT32 or not node.shape:
        return None
    x, amount = tensors_of(node.operands)
    if node.op != "sub" and isinstance(x.node, Constant):
        x, amount = amount, x
    sums, bias = _convolution_and_bias(x)
    conv = sums.node
    if not isinstance(conv, Conv) or not sums.is_whole or sums.shape[-1] != conv.shape[-1]:
        return None
    if not _for_each_filter(amount) or readers[x.node] != 1 or readers[conv] != 1 or conv.level != node.level:
        return None
    if bias is not None and not _for_each_filter(bias := apply(node.op, bias, amount)):
        return None
    if node.op != "mul":
        if bias is None:
            return sums + -amount if node.op == "sub" else None
        return sums + bias
    if (scaled := _scaled(conv, amount)) is None:
        return None
    sums = scaled.restride(sums.shape, sums.strides)
    return sums if bias is None else sums + bias


def _scaled(conv: Conv, factors: Tensor) -> Tensor | None:
    weights, numbers = value_of(conv.operands[1]), value_of(factors.permute([factors.rank - 1]))
    if weights is None or numbers is None:
        return None
    with np.errstate(all="ignore"):
        scaled = weights * numbers.reshape(-1, *[1] * (weights.ndim - 1))
    # A weight that overflows or fades would lose what the sum keeps.
    least = np.finfo(np.float32).tiny
    if not np.isfinite(scaled).all() or ((np.abs(scaled) < least) & (np.abs(weights) >= least)).any():
        return None
    twin = Conv(FLOAT32, conv.shape, (conv.operands[0], constant(scaled)), slides=conv.slides, group=conv.group)
    current_scope().add(twin, None).origin = conv.origin
    return Tensor.of(twin)
