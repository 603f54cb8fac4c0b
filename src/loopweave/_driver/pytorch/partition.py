"""Cuts a graph of ATen ops into compiled parts, and the ops between them that stay with PyTorch.

Views, and arithmetic on sizes, belong to no part. A part repeats those that it needs, and PyTorch those that its ops
and the graph's results need. Results therefore alias their inputs and each other as they do in eager.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Collection, Iterable

import torch
from torch.fx import Graph, GraphModule, Node

from loopweave._driver.pytorch.describing import (
    Describer,
    Unsupported,
    is_item,
    memory_order,
    name_of,
    op_name,
    place_of,
    symbols_in,
    value_of,
)
from loopweave._driver.pytorch.parts import CompiledPart, Operand
from loopweave._support.symbolic import MAX_DIMENSION

aten = torch.ops.aten
_SIZE_OPS = (aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default, aten.sym_storage_offset.default)


def _is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _has_tensors(nodes: Iterable[Node]) -> bool:
    return any(isinstance(value_of(node), torch.Tensor | list | tuple) for node in nodes)


def _is_about_sizes(node: Node) -> bool:
    return node.target in _SIZE_OPS or not (_has_tensors([node, *node.all_input_nodes]) or is_item(node))


def _sources_of_symbols(graph: Graph) -> dict[str, tuple[Node, int | None]]:
    """For each symbol that is a size or could be one: the input that has its value, and for a tensor the axis."""
    found: dict[str, tuple[Node, int | None]] = {}
    for node in graph.find_nodes(op="placeholder"):
        value = value_of(node)
        for axis, size in enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]:
            is_symbol = isinstance(size, torch.SymInt) and size.node.expr.is_Symbol and size.node.has_hint()
            # Asking makes the answer a condition of this compile.
            if is_symbol and (axis is not None or 0 <= size <= MAX_DIMENSION):
                found.setdefault(size.node.expr.name, (node, axis))
    return found


def _device_of(graph: Graph) -> torch.device:
    """The first GPU if anything lies there. What lies elsewhere stays with PyTorch."""
    gpu = torch.device("cuda", 0)
    return gpu if any(getattr(value_of(node), "device", None) == gpu for node in graph.nodes) else torch.device("cpu")


class Partition:
    def __init__(self, module: GraphModule, parameters: Collection[Node]) -> None:
        self._module, self._parameters = module, parameters
        for node in module.graph.find_nodes(op="get_attr"):
            node.meta.setdefault("val", operator.attrgetter(node.target)(module))
        self._symbols = _sources_of_symbols(module.graph)
        self._device = _device_of(module.graph)
        self._describer = Describer(self._symbols, self._device)
        self._free: set[Node] = set()
        self._part_of: dict[Node, int] = {}
        self._steps: list[Node] = []
        """What PyTorch runs. Each comes after the part with its number."""
        self.left: dict[str, str] = {}
        """For each op that computes in PyTorch, where and why."""
        for node in module.graph.nodes:
            self._assign(node)

    def _assign(self, node: Node) -> None:
        if node.op in ("placeholder", "get_attr") or node.target is aten._assert_tensor_metadata.default:
            return
        if node.op == "output":
            self._steps.append(node)
        elif is_item(node):
            if node.args[0] in self._part_of:
                self._part_of[node] = self._part_of[node.args[0]]
            elif node.args[0] in self._free:
                self._free.add(node)
        elif _is_about_sizes(node):
            self._free.add(node)
        elif (objection := self._objection_to(node)) is not None:
            self._steps.append(node)
            if not _is_view(node):
                self.left.setdefault(op_name(node), f"{place_of(node)}: {objection}")
        elif _is_view(node):
            self._free.add(node)
        else:
            self._part_of[node] = len(self._steps)

    def _objection_to(self, node: Node) -> str | None:
        if (objection := self._describer.objection_to(node)) is not None or _is_view(node):
            return objection
        if any("as_strided" in op_name(user) for user in node.users):
            try:
                return None if self._describer.fills_its_memory(value_of(node)) else "its result has gaps in memory"
            except Unsupported as reason:
                return str(reason)
        return None

    def _behind(self, nodes: Iterable[Node], *, through_sizes: bool) -> tuple[dict[Node, None], dict[Node, None]]:
        """The free nodes that those read, directly or not, and the other nodes that all of them read."""
        free: dict[Node, None] = {}
        others: dict[Node, None] = {}
        pending = [operand for node in nodes for operand in node.all_input_nodes][::-1]
        while pending:
            if (node := pending.pop()) in free or not (through_sizes or _has_tensors([node])):
                continue
            (free if node in self._free else others)[node] = None
            pending += node.all_input_nodes if node in self._free else []
        return free, others

    def rewritten(self) -> GraphModule:
        members: dict[int, list[Node]] = defaultdict(list)
        for node, number in self._part_of.items():
            members[number].append(node)
        reads = {number: self._behind(nodes, through_sizes=False) for number, nodes in members.items()}
        checks = [node for node in self._module.graph.nodes if node in self._free and node.is_impure()]
        wanted = set(self._behind([*self._steps, *checks], through_sizes=True)[1])
        wanted.update(node for n, (_, read) in reads.items() for node in read if self._part_of.get(node) != n)

        graph, copies = Graph(), dict[Node, Node]()

        def copy_of(node: Node) -> Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy_of)
            return copies[node]

        for node in self._module.graph.find_nodes(op="placeholder"):
            copy_of(node)
        for number, step in enumerate(self._steps):
            if outputs := [node for node in members[number] if node in wanted]:
                views, read = reads[number]
                inputs = [node for node in read if self._part_of.get(node) != number]
                part, symbols = self._compiled([*views, *members[number]], inputs, outputs)
                sizes = [
                    copy_of(node) if axis is None else graph.call_function(aten.sym_size.int, (copy_of(node), axis))
                    for node, axis in map(self._symbols.__getitem__, symbols)
                ]
                results = graph.call_function(part, (*map(copy_of, inputs), *sizes))
                copies.update(
                    (node, graph.call_function(operator.getitem, (results, n))) for n, node in enumerate(outputs)
                )
            for node in [*checks, step] if step.op == "output" else [step]:
                copy_of(node)
        return GraphModule(self._module, graph)

    def _compiled(self, nodes: list[Node], inputs: list[Node], outputs: list[Node]) -> tuple[CompiledPart, list[str]]:
        described = [self._describer.node(node) for node in sorted(nodes) if not is_item(node)]
        operands = [*map(self._operand, inputs)]
        symbols = sorted(symbols_in([*described, *(operand.described for operand in operands)]))
        results = [{"name": name_of(n), "value": name_of(n), "order": memory_order(value_of(n))} for n in outputs]
        return CompiledPart(operands, symbols, described, results, self._device), symbols

    def _operand(self, node: Node) -> Operand:
        tensor, describer = value_of(node), self._describer
        is_given = node.op in ("placeholder", "get_attr")
        try:
            strides = describer.strides(tensor) if is_given else None
        except Unsupported:
            strides = None
        described = describer.tensor(
            name_of(node), tensor, describer.dense_strides(tensor) if strides is None else strides
        )
        is_parameter = (node in self._parameters or node.op == "get_attr") and not symbols_in(described)
        return Operand(described, is_parameter, memory_order(tensor) if strides is None else None)
