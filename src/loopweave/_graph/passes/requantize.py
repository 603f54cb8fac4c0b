"""Merges the constants between an integer product and the quantisation of its result, which then needs no division."""

from __future__ import annotations

import math

import numpy as np

from loopweave._graph.build.tensor import Tensor, apply
from loopweave._graph.build.views import operands_through, seen_through
from loopweave._graph.composites import (
    Dequantize,
    Quantize,
    dequantize,
    integers_behind,
    rounded_to_integers,
    rounded_to_steps,
    tensors_of,
)
from loopweave._graph.folding import scalar_of, value_of
from loopweave._graph.nodes import INT32, Constant, Graph, Map, Node, Reduce, View
from loopweave._graph.passes.rewriting import count_readers, rewrite
from loopweave._target.cpu import Target


def requantize(graph: Graph, _target: Target) -> Graph:
    return rewrite(graph, _Merger(graph).merged)


class _Merger:
    def __init__(self, graph: Graph) -> None:
        self._readers = count_readers(graph)
        self._reader = {operand.node: node for node in graph.body.nodes for operand in node.operands}
        self._steps: dict[Node, tuple[Tensor, Tensor]] = {}
        """For the bytes of a requantised product that have one reader: what was rounded to make them, and the zero."""
        self._rounded: set[Node] = set()
        """Such bytes less their zero, as floats that never were integers."""

    def merged(self, node: Node) -> Tensor | None:
        if isinstance(node, Quantize):
            return self._quantized(node)
        if isinstance(node, Dequantize):
            return self._dequantized(node)
        if isinstance(node, Map) and (node.op, node.dtype) == ("add", INT32):
            total, bias = tensors_of(node.operands)
            if isinstance(bias.node, Constant) and (inner := _with_constant(total)) and inner[0] == "add":
                return inner[1] + (inner[2] + bias)
        return None

    def _quantized(self, node: Quantize) -> Tensor | None:
        x, scale, zero = tensors_of(node.operands)
        if (known := scalar_of(scale)) is None or not 0 < known < math.inf or not (steps := self._divided(x, known)):
            return None
        result = rounded_to_integers(steps, zero)
        if self._readers[node] == 1 and result.is_whole:
            self._steps[result.node] = steps, zero
        return result

    def _dequantized(self, node: Dequantize) -> Tensor | None:
        """A product's result that is rounded only to be added to a residual need not leave the floats."""
        values, scale, zero = tensors_of(node.operands)
        reader = self._reader.get(node)
        if values.node not in self._steps or self._readers[node] != 1 or getattr(reader, "op", None) != "add":
            return None
        steps, own_zero = self._steps[values.node]
        if scalar_of(zero) is None or scalar_of(zero) != scalar_of(own_zero):
            return None
        if (rounded := seen_through(values, rounded_to_steps(steps, own_zero))) is None:
            return None
        self._rounded.add(rounded.node)
        return rounded * scale

    def _divided(self, x: Tensor, scale: float) -> Tensor | None:
        """`x / scale`, if `x` is a scaled sum of integer products, perhaps with a bias, a residual and limits."""
        if (parts := _with_constant(x)) is None:
            return self._divided_sum(x, scale)
        op, other, known = parts
        if (ratio := _finite(known / scale)) is None:
            return None
        if op == "mul":
            return other * ratio if other.node in self._rounded or _is_sum_of_products(other) else None
        inner = self._divided(other, scale)
        return None if inner is None else apply(op, inner, ratio)

    def _divided_sum(self, x: Tensor, scale: float) -> Tensor | None:
        if not isinstance(x.node, Map) or x.node.op != "add" or not (terms := operands_through(x, x.node.operands)):
            return None
        own, residual = sorted(terms, key=lambda term: isinstance(term.node, Dequantize))
        if (behind := integers_behind(residual)) is None or (factor := _finite(behind[1] / scale)) is None:
            return None
        inner = self._divided(own, scale)
        return None if inner is None else inner + dequantize(behind[0], factor, behind[2])


def _finite(known: Tensor) -> Tensor | None:
    numbers = value_of(Tensor.of(known.node))
    return known if numbers is not None and np.isfinite(numbers).all() else None


def _with_constant(x: Tensor) -> tuple[str, Tensor, Tensor] | None:
    """The op, the other operand and the constant, if `x` is made of those."""
    if not isinstance(x.node, Map) or x.node.op not in ("add", "mul", "max", "min"):
        return None
    if (operands := operands_through(x, x.node.operands)) is None:
        return None
    other, known = sorted(operands, key=lambda operand: isinstance(operand.node, Constant))
    return (x.node.op, other, known) if isinstance(known.node, Constant) else None


def _is_sum_of_products(view: View) -> bool:
    node = view.node
    while isinstance(node, Map) and node.op in ("cast", "add", "sub", "mul"):
        node = max((operand.node for operand in node.operands), key=lambda found: found.depth)
        if node.dtype != INT32:
            return False
    return isinstance(node, Reduce) and node.dtype == INT32
