"""Builds the graph of primitives for an ONNX model."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import onnx

import loopweave._frontend.ops  # noqa: F401  Fills the table of lowerings.
from loopweave._frontend.reader import dtype_of, parse_model, read_tensor
from loopweave._frontend.registry import Lowering, find_lowering
from loopweave._graph.nodes import Assemble, Gather, Graph, Input, Map, Node, Reduce, topological_order
from loopweave._graph.scope import MAX_RANK, Scope, building, invalid
from loopweave._graph.tensor import Tensor, constant, copy
from loopweave._support.errors import ModelError
from loopweave._support.signature import Port, Signature, format_shape
from loopweave._support.source import Source
from loopweave._support.symbolic import Dim, bounds, symbol
from loopweave._support.target import Target

OLDEST_OPSET = 7
_MAX_ELEMENTS = 2**48


def import_model(
    source: Source,
    dims: Mapping[str, int],
    overridden: Collection[str] = (),
    target: Target | None = None,
    bf16: bool = False,
) -> Graph:
    """`dims` fixes named dimensions. `overridden` names the inputs whose default values are not to be used.

    With a CPU as `target`, products take the forms that suit it.
    """
    with building(source.name, target, bf16) as scope:
        return _Importer(source, scope, dims).run(parse_model(source), overridden)


def _describe(node: onnx.NodeProto) -> str:
    if node.name or not node.output:
        return f"node {node.name!r} ({node.op_type})"
    return f"the node that makes {node.output[0]!r} ({node.op_type})"


def _qualified(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def _has_changed_since(op: str, opset: int) -> bool:
    """Whether the op meant something else in an opset from before the oldest that is supported."""
    return opset < OLDEST_OPSET and (
        not onnx.defs.has(op, OLDEST_OPSET) or onnx.defs.get_schema(op, OLDEST_OPSET).since_version > opset
    )


class _Importer:
    def __init__(self, source: Source, scope: Scope, dims: Mapping[str, int]) -> None:
        self.source, self.scope, self.dims = source, scope, dims
        self.values: dict[str, Tensor] = {}
        self.initializers: dict[str, onnx.TensorProto] = {}
        self.dimensions: dict[str, None] = {}

    def run(self, model: onnx.ModelProto, overridden: Collection[str]) -> Graph:
        graph = model.graph
        opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=1)
        self.initializers = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in overridden}
        nodes = self._in_order(graph)
        lowerings = self._find_lowerings(nodes, opset)
        fed = [value for value in graph.input if value.name not in self.initializers]
        inputs = tuple(self._input(value, position) for position, value in enumerate(fed))
        self.scope.origin = ""
        if unknown := [name for name in self.dims if name not in self.dimensions]:
            known = ", ".join(self.dimensions) or "none"
            raise invalid(f"no input has a dimension {unknown[0]!r}", hint=f"the named dimensions are: {known}")
        for node, lowering in zip(nodes, lowerings):
            self._node(node, lowering, opset)

        outputs: dict[Node, Port] = {}
        for value in graph.output:
            self.scope.origin = f"output {value.name!r}"
            tensor = self._value(value.name)
            # The caller owns each output, so each is a buffer of its own that a kernel writes.
            is_computed = isinstance(tensor.node, Map | Reduce | Gather | Assemble)
            is_usable = is_computed and tensor.is_whole and tensor.node not in outputs
            outputs[(tensor if is_usable else copy(tensor)).node] = Port(value.name, tensor.dtype, tensor.shape)
        symbols = tuple(name for name in self.dimensions if name not in self.dims)
        optional = tuple(value.name for value in graph.input if value.name in self.initializers)
        signature = Signature(inputs, tuple(outputs.values()), symbols, tuple(self.scope.guards.values()), optional)
        return Graph(signature, topological_order(outputs), tuple(outputs))

    def _in_order(self, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
        nodes = list(graph.node)
        makers = {name: number for number, node in enumerate(nodes) for name in node.output if name}
        needs = [{makers[name] for name in node.input if name in makers} for node in nodes]
        users = defaultdict(list)
        for number, needed in enumerate(needs):
            for maker in needed:
                users[maker].append(number)
        ready = [number for number, needed in enumerate(needs) if not needed]
        order = []
        while ready:
            order.append(nodes[number := heapq.heappop(ready)])
            for user in users[number]:
                needs[user].remove(number)
                if not needs[user]:
                    heapq.heappush(ready, user)
        if len(order) < len(nodes):
            raise invalid(
                f"the graph has a cycle, at or before {_describe(next(n for n, w in zip(nodes, needs) if w))}"
            )
        return order

    def _find_lowerings(self, nodes: Sequence[onnx.NodeProto], opset: int) -> list[Lowering]:
        found = [find_lowering(_qualified(node), opset) for node in nodes]
        missing = {_qualified(node): node for node, lowering in reversed(list(zip(nodes, found))) if lowering is None}
        if missing:
            listed = "".join(f"\n  {name}, first at {_describe(node)}" for name, node in sorted(missing.items()))
            raise invalid(f"these ops are not supported:{listed}")
        newest = onnx.defs.onnx_opset_version()
        if nodes and (opset > newest or any(_has_changed_since(node.op_type, opset) for node in nodes)):
            hint = f"convert the model to an opset from {OLDEST_OPSET} to {newest}"
            raise invalid(f"opset {opset} is not supported", hint=hint)
        return [lowering for lowering in found if lowering is not None]

    def _input(self, value: onnx.ValueInfoProto, position: int) -> Port:
        self.scope.origin = f"input {value.name!r}"
        kind = value.type.tensor_type
        if not value.type.HasField("tensor_type"):
            raise invalid("only tensors are supported")
        if not kind.HasField("shape"):
            raise invalid("its rank is not declared")
        if value.name in self.values:
            raise invalid("it is declared twice")
        shape: list[Dim] = []
        for axis, size in enumerate(kind.shape.dim):
            if size.HasField("dim_value") and size.dim_value >= 0:
                shape.append(size.dim_value)
                continue
            # Some exporters write "?" for every unknown size, whether equal or not.
            name = size.dim_param if size.dim_param not in ("", "?") else f"{value.name}[{axis}]"
            self.dimensions[name] = None
            shape.append(self.dims.get(name, symbol(name)))
        node = self.scope.add(Input(dtype_of(kind.elem_type), tuple(shape), position=position), None)
        self._define(value.name, Tensor.of(node))
        return Port(value.name, node.dtype, node.shape)

    def _define(self, name: str, tensor: Tensor) -> None:
        if tensor.rank > MAX_RANK:
            raise invalid(f"{name!r} has rank {tensor.rank}, and the limit is {MAX_RANK}")
        if bounds(tensor.size)[0] > _MAX_ELEMENTS:
            raise invalid(f"{name!r} is too large for any memory: {format_shape(tensor.shape)}")
        self.values[name] = tensor

    def _value(self, name: str) -> Tensor:
        if name not in self.values:
            if name not in self.initializers:
                raise invalid(f"nothing defines {name!r}")
            self._define(name, constant(read_tensor(self.initializers[name], self.source)))
        return self.values[name]

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return constant(read_tensor(value, self.source))
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _node(self, node: onnx.NodeProto, lowering: Lowering, opset: int) -> None:
        self.scope.origin = _describe(node)
        inputs = [self._value(name) if name else None for name in node.input]
        while inputs and inputs[-1] is None:
            inputs.pop()
        try:
            keywords = {attribute.name: self._attribute(attribute) for attribute in node.attribute}
            context = {"opset": opset, "outputs": len(node.output)}
            keywords |= {key: value for key, value in context.items() if key in lowering.signature.parameters}
            lowering.signature.bind(*inputs, **keywords)
            results = lowering.function(*inputs, **keywords)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # The ops trust the counts and types that the specification demands of a node.
            raise ModelError(f"{self.scope.place}: the node is malformed: {error}") from error
        tensors = [results] if isinstance(results, Tensor) else results
        for position, name in enumerate(node.output):
            if name and position >= len(tensors):
                raise invalid(f"its output {name!r} is not supported")
            if name:
                self._define(name, tensors[position])
