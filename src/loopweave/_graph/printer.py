"""Prints a graph of primitives, for `--emit graph`."""

from __future__ import annotations

import json
from collections.abc import Sequence

from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import (
    Body,
    Branch,
    Control,
    CustomCall,
    Graph,
    Input,
    InsertSlices,
    Loop,
    Map,
    Node,
    OpaqueOp,
    Outcome,
    Reduce,
    View,
)
from loopweave._runtime.signature import Guard, format_shape


def format_graph(graph: Graph) -> str:
    names: dict[Node, str] = {}
    lines: list[str] = []

    def name(node: Node, indent: str) -> str:
        if node not in names:
            operands = ", ".join(read(operand, indent) for operand in node.operands)
            names[node] = f"%{len(names)}"
            line = f"{indent}{names[node]} = {_title(graph, node)} {operands}".rstrip()
            kind = (
                format_shape(node.symbols) if isinstance(node, Control) else f"{node.dtype}{format_shape(node.shape)}"
            )
            lines.append(f"{line} : {kind}" + (f"  // {json.dumps(node.origin)[1:-1]}" if node.origin else ""))
            for body in node.bodies if isinstance(node, Branch | Loop) else ():
                outputs = show(body, body.checks, indent + "  ")
                lines.append(f"{indent}  yield {', '.join([*outputs, *map(str, body.sizes)])}")
        return names[node]

    def read(view: View, indent: str) -> str:
        if (value := scalar_of(view)) is not None:
            return str(value)
        if view.is_whole and view.shape == view.node.shape:
            return name(view.node, indent)
        offset = f" + {view.offset}" if view.offset != 0 else ""
        return f"view({name(view.node, indent)}{offset}, {format_shape(view.shape)} by {format_shape(view.strides)})"

    def show(body: Body, guards: Sequence[Guard], indent: str) -> list[str]:
        lines.extend(f"{indent}require {guard.constraint} {'==' if guard.exact else '>='} 0" for guard in guards)
        for node in body.nodes:
            if node.operands or isinstance(node, Control):
                name(node, indent)
        return [name(node, indent) for node in body.outputs]

    outputs = show(graph.body, graph.signature.guards + graph.body.checks, "")
    lines += [f"output {json.dumps(port.name)} = {node}" for port, node in zip(graph.signature.outputs, outputs)]
    return "\n".join(lines) + "\n"


def _title(graph: Graph, node: Node) -> str:
    kind = type(node).__name__.lower()
    match node:
        case Input():
            return f"{kind} {json.dumps(graph.signature.inputs[node.position].name)}"
        case Map() | Reduce() | OpaqueOp() | CustomCall():
            return f"{kind}.{node.op}"
        case InsertSlices():
            return f"{kind} at {format_shape(node.offsets)}"
        case Loop():
            return f"{kind} to {node.limit}" + "".join(f", appending to {number}" for number in node.appends)
        case Outcome():
            return f"{kind} {node.position} of"
    return kind
