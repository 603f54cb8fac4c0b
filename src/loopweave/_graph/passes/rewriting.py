"""What every graph pass does: visit each node after its operands, and put replacements in their readers' place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from loopweave._graph.build.control import captured_by, own_buffers
from loopweave._graph.build.scope import Scope, building
from loopweave._graph.build.tensor import Tensor, copy
from loopweave._graph.build.views import seen_through
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import Body, Branch, Control, CustomCall, Graph, Loop, Node, View, topological_order

Rule = Callable[[Node], View | None]
"""Gives a tensor of the node's shape and type to stand for it, or None. It builds as a front end does."""


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """The graph's nodes are changed in place. What a rule builds is not visited, and may need no new guard."""
    return replace(graph, body=_Rewriter(rule).body(graph.body, Scope(graph.source)))


def bodies_in(body: Body) -> Iterator[Body]:
    yield body
    for node in body.nodes:
        for inner in node.bodies if isinstance(node, Branch | Loop) else ():
            yield from bodies_in(inner)


def count_readers(graph: Graph) -> Counter[Node]:
    """Being an output counts as one."""
    bodies = list(bodies_in(graph.body))
    readers = Counter(operand.node for body in bodies for node in body.nodes for operand in node.operands)
    readers.update(node for body in bodies for node in body.outputs)
    return readers


class _Rewriter:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._replacements: dict[Node, tuple[View, Scope]] = {}
        self._copies: dict[Node, View] = {}

    def body(self, body: Body, scope: Scope) -> Body:
        with building(scope):
            for node in body.nodes:
                if self._replacements:
                    node.operands = tuple(map(self._read, node.operands))
                scope.origin = node.origin
                if isinstance(node, Branch | Loop):
                    self._control(node, scope)
                elif isinstance(node, CustomCall):
                    node.operands = tuple(view if view.is_dense else copy(view) for view in node.operands)
                node.depth = max((operand.node.depth + 1 for operand in node.operands), default=0)
                if (found := self._rule(node)) is not None:
                    assert (found.shape, found.dtype) == (node.shape, node.dtype)
                    self._replacements[node] = found, scope
            assert not scope.guards
            if not self._replacements:
                return body
            outputs = own_buffers(tensors_of([self._read(View.of(node)) for node in body.outputs]))
        controls = [node for node in body.nodes if isinstance(node, Control)]
        return replace(body, nodes=topological_order([*controls, *outputs], scope.level), outputs=outputs)

    def _control(self, node: Branch | Loop, scope: Scope) -> None:
        """Its operands end with what its bodies read, which may have changed."""
        node.bodies = tuple(self.body(body, scope.inner()) for body in node.bodies)
        test, *initial = node.operands[: 1 + len(node.parameters) if isinstance(node, Loop) else 1]
        node.operands = (test, *map(View.of, own_buffers(tensors_of(initial))), *captured_by(node.bodies))

    def _read(self, view: View) -> View:
        if view.node not in self._replacements:
            return view
        replacement, scope = self._replacements[view.node]
        if (found := seen_through(view, replacement)) is not None:
            return found
        if view.node not in self._copies:
            with building(replace(scope, origin=view.node.origin)):
                self._copies[view.node] = copy(replacement)
        return Tensor(self._copies[view.node].node, view.shape, view.strides, view.offset)
