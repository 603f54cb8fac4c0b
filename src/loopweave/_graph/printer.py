"""Prints a graph of primitives, for `--emit graph`."""

from __future__ import annotations

import json

from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import Assemble, Graph, Input, Map, Node, Reduce, View
from loopweave._support.signature import format_shape


def format_graph(graph: Graph) -> str:
    names: dict[Node, str] = {}
    lines = [f"require {g.slack} {'==' if g.exact else '>='} 0" for g in graph.signature.guards]

    def name(node: Node) -> str:
        if node not in names:
            operands = ", ".join(map(read, node.operands))
            names[node] = f"%{len(names)}"
            line = f"{names[node]} = {_title(graph, node)} {operands}".rstrip()
            comment = f"  // {json.dumps(node.origin)[1:-1]}" if node.origin else ""
            lines.append(f"{line} : {node.dtype}{format_shape(node.shape)}{comment}")
        return names[node]

    def read(view: View) -> str:
        if (value := scalar_of(view)) is not None:
            return str(value)
        if view.is_whole and view.shape == view.node.shape:
            return name(view.node)
        offset = f" + {view.offset}" if view.offset != 0 else ""
        return f"view({name(view.node)}{offset}, {format_shape(view.shape)} by {format_shape(view.strides)})"

    for node in graph.nodes:
        if node.operands:
            name(node)
    lines += [f"output {json.dumps(p.name)} = {name(n)}" for p, n in zip(graph.signature.outputs, graph.outputs)]
    return "\n".join(lines) + "\n"


def _title(graph: Graph, node: Node) -> str:
    kind = type(node).__name__.lower()
    match node:
        case Input():
            return f"{kind} {json.dumps(graph.signature.inputs[node.position].name)}"
        case Map() | Reduce():
            return f"{kind}.{node.op}"
        case Assemble():
            return f"{kind} at {format_shape(node.offsets)}"
    return kind
