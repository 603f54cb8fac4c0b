"""Replaces each composite node that no earlier pass has claimed with its primitives."""

from __future__ import annotations

from loopweave._graph.nodes import Composite, Graph, Node, View
from loopweave._graph.passes.rewriting import rewrite
from loopweave._target.cpu import Target


def decompose(graph: Graph, _target: Target) -> Graph:
    return rewrite(graph, _primitives_of)


def _primitives_of(node: Node) -> View | None:
    return node.decompose() if isinstance(node, Composite) else None
