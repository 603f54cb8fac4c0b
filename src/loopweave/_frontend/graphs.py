"""What the front ends for models share: closing the graph that they have built."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopweave._graph.build.control import close_body, own_buffers
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.nodes import Body, Branch, Graph, Loop
from loopweave._runtime.signature import Port, Signature
from loopweave._support.symbolic import is_measured


def finished_graph(signature: Signature, outputs: Sequence[tuple[str, Tensor]]) -> Graph:
    scope = current_scope()
    scope.origin = "the outputs"
    ports = tuple(Port(name, tensor.dtype, tensor.shape) for name, tensor in outputs)
    early, late = (
        [g for g in scope.guards.values() if is_measured(g.constraint) == measured] for measured in (False, True)
    )
    body = close_body(scope, own_buffers([tensor for _, tensor in outputs]), late)
    return Graph(
        replace(signature, outputs=ports, guards=tuple(early), assumes_in_bodies=_assumes(body)), body, scope.source
    )


def _assumes(body: Body) -> bool:
    inner = (own for node in body.nodes if isinstance(node, Branch | Loop) for own in node.bodies)
    return any(guard.assumed for guard in body.checks) or any(map(_assumes, inner))
