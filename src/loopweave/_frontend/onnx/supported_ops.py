"""Looks a whole model over before anything is built, and puts nodes in order."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import onnx

from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS
from loopweave._frontend.onnx.functions import (
    FunctionKey,
    Opsets,
    describe,
    domain_of,
    has_body,
    key_of,
    opsets_of,
    qualified,
    schema_of,
)
from loopweave._frontend.onnx.registry import find_lowering
from loopweave._graph.build.scope import invalid

OLDEST_OPSET = 1
MAX_NESTING = 24
MAX_NODES = 1_000_000
TOO_DEEP = f"functions, branches and loops are nested more than {MAX_NESTING} deep, or a function calls itself"
_BLOCKED_LAYOUT = (
    "ONNX Runtime laid the weights out for the processor that saved them, and the file does not say how; "
    "use the original model, or save it at the level ORT_ENABLE_EXTENDED"
)
TOO_MANY = f"with its functions and bodies written out, the model has more than {MAX_NODES:,} nodes"


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def check_ops(model: onnx.ModelProto, functions: Mapping[FunctionKey, onnx.FunctionProto]) -> None:
    """Refuses all the unsupported ops at once, and a model that is past the limits."""
    missing: dict[str, onnx.NodeProto] = {}
    counts: dict[FunctionKey, int] = {}
    unusable: list[int] = []
    newest = onnx.defs.onnx_opset_version()

    def count(nodes: Iterable[onnx.NodeProto], opsets: Opsets, depth: int) -> int:
        if depth > MAX_NESTING:
            raise invalid(TOO_DEEP)
        total = 0
        for node in nodes:
            total += 1 + sum(count(graph.node, opsets, depth + 1) for graph in _subgraphs(node))
            opset, key = opsets.get(domain_of(node), 1), key_of(node)
            if qualified(node) in CUSTOM_OPS:
                continue
            if key in functions:
                if key not in counts:
                    counts[key] = count(
                        functions[key].node, {**opsets, **opsets_of(functions[key].opset_import)}, depth + 1
                    )
                total += counts[key]
            elif find_lowering(qualified(node), opset) is None and not has_body(schema_of(node, opset)):
                missing.setdefault(qualified(node), node)
            elif not domain_of(node) and opset > newest:
                unusable.append(opset)
        return total

    total = count(model.graph.node, opsets_of(model.opset_import), 0)
    if missing:
        listed = "".join(f"\n  {name}, first at {describe(node)}" for name, node in sorted(missing.items()))
        is_blocked = any(name.startswith("com.microsoft.nchwc.") for name in missing)
        raise invalid(f"these ops are not supported:{listed}", hint=_BLOCKED_LAYOUT if is_blocked else "")
    if unusable:
        hint = f"convert the model to an opset from {OLDEST_OPSET} to {newest}"
        raise invalid(f"opset {unusable[0]} is not supported", hint=hint)
    if total > MAX_NODES:
        raise invalid(TOO_MANY)


def names_read(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and what its subgraphs take from around it."""
    names = set(node.input)
    for graph in _subgraphs(node):
        own = {value.name for group in (graph.input, graph.initializer) for value in group}
        own.update(name for inner in graph.node for name in inner.output)
        names |= {value.name for value in graph.output}.union(*map(names_read, graph.node)) - own
    return names


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    makers: dict[str, int] = {}
    for number, node in enumerate(nodes):
        for name in filter(None, node.output):
            if makers.setdefault(name, number) != number:
                raise invalid(f"{name!r} is made by both {describe(nodes[makers[name]])} and {describe(node)}")
    missing_keys = [{makers[name] for name in names_read(node) if name in makers} for node in nodes]
    users = defaultdict(list)
    for number, needed in enumerate(missing_keys):
        for maker in needed:
            users[maker].append(number)
    ready = [number for number, needed in enumerate(missing_keys) if not needed]
    order = []
    while ready:
        order.append(nodes[number := heapq.heappop(ready)])
        for user in users[number]:
            missing_keys[user].remove(number)
            if not missing_keys[user]:
                heapq.heappush(ready, user)
    if len(order) < len(nodes):
        raise invalid(
            f"the graph has a cycle, at or before {describe(next(n for n, w in zip(nodes, missing_keys) if w))}"
        )
    return order
