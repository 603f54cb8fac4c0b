"""Evaluates the nodes of a graph, a subgraph or a function into primitives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import onnx

from loopweave._frontend.onnx.contracts import check_contract
from loopweave._frontend.onnx.custom_nodes import call_custom_op
from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS
from loopweave._frontend.onnx.functions import (
    FunctionKey,
    Opsets,
    describe,
    domain_of,
    key_of,
    opsets_of,
    qualified,
    schema_of,
    standard_body,
)
from loopweave._frontend.onnx.reader import read_strings, read_tensor
from loopweave._frontend.onnx.registry import TEXT_LOWERINGS, Lowering, find_lowering
from loopweave._frontend.onnx.structures.flow import for_each_option
from loopweave._frontend.onnx.structures.text import MOVERS, move_text, text_constant
from loopweave._frontend.onnx.supported_ops import MAX_NESTING, MAX_NODES, TOO_DEEP, TOO_MANY, in_order
from loopweave._frontend.onnx.validation import check_call
from loopweave._frontend.onnx.values import Choice, Subgraph, Text, Value
from loopweave._graph.build.scope import MAX_RANK, current_scope, invalid, require_storable
from loopweave._graph.build.storage_types import convert, decoded
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.nodes import FLOAT32
from loopweave._support.dtypes import is_storage_only
from loopweave._support.errors import reporting_bugs
from loopweave._support.source import Source
from loopweave._support.symbolic import ExpressionTooLarge

Initializer = onnx.TensorProto | onnx.SparseTensorProto

_LONG_LIST = 1 << 16


@dataclass
class Library:
    """What all the graphs of one model share."""

    source: Source
    functions: Mapping[FunctionKey, onnx.FunctionProto]
    nodes_built: int = 0


def initializers_of(graph: onnx.GraphProto) -> dict[str, Initializer]:
    return {**{t.name: t for t in graph.initializer}, **{t.values.name: t for t in graph.sparse_initializer}}


@dataclass
class Environment:
    library: Library
    opsets: Opsets
    values: dict[str, Value | None] = field(default_factory=dict)
    initializers: Mapping[str, Initializer] = field(default_factory=dict)
    parent: Environment | None = None
    attributes: Mapping[str, tuple[onnx.AttributeProto, Environment]] = field(default_factory=dict)
    """Those of the enclosing function's call, each with the environment in which it was written."""
    depth: int = 0
    caller: str = ""
    """The node whose function this is."""
    is_standard: bool = False
    """The function is the standard's, so its nodes mean nothing to the user."""

    def define(self, name: str, value: Value) -> None:
        if isinstance(value, Tensor | Text):
            if value.rank > MAX_RANK:
                raise invalid(f"{name!r} has rank {value.rank}, and the limit is {MAX_RANK}")
            require_storable(value.shape, repr(name))
        self.values[name] = value

    def find(self, name: str) -> Value | None:
        """None for an optional input that is left out."""
        if name and name not in self.values:
            if name in self.initializers:
                self.define(name, self._constant(self.initializers[name]))
            elif self.parent is not None:
                return self.parent.find(name)
            else:
                raise invalid(f"nothing defines {name!r}")
        return self.values.get(name)

    def _constant(self, tensor: Initializer) -> Tensor | Text:
        if isinstance(tensor, onnx.TensorProto) and tensor.data_type == onnx.TensorProto.STRING:
            return text_constant(read_strings(tensor))
        return constant(read_tensor(tensor, self.library.source))

    def value(self, name: str) -> Value:
        if (found := self.find(name)) is None:
            raise invalid(f"nothing defines {name!r}")
        return found

    def run(self, nodes: Sequence[onnx.NodeProto]) -> None:
        scope, library = current_scope(), self.library
        origin, library.nodes_built = scope.origin, library.nodes_built + len(nodes)
        if self.depth > MAX_NESTING or library.nodes_built > MAX_NODES:
            raise invalid(TOO_DEEP if self.depth > MAX_NESTING else TOO_MANY)
        for node in in_order(nodes):
            scope.origin = self.caller if self.is_standard else " in ".join(filter(None, (describe(node), self.caller)))
            with reporting_bugs(lambda: scope.place):
                try:
                    results = self._results(node, [*map(self.find, node.input)])
                except ExpressionTooLarge as error:
                    raise invalid(str(error)) from None
            for position, name in enumerate(node.output):
                if name and (position >= len(results) or (result := results[position]) is None):
                    raise invalid(f"its output {name!r} is not supported")
                if name:
                    self.define(name, result)  # type: ignore[arg-type]
        scope.origin = origin

    def _results(self, node: onnx.NodeProto, inputs: list[Value | None]) -> Sequence[Value | None]:
        if qualified(node) != "Identity" and any(isinstance(value, Choice) for value in inputs):
            return for_each_option(inputs, lambda decided: self._results(node, decided)[: len(node.output)])
        while inputs and inputs[-1] is None:
            inputs.pop()
        attributes = {
            a.name: self.attributes.get(a.ref_attr_name) if a.ref_attr_name else (a, self) for a in node.attribute
        }
        # ONNX leaves the names that start with two underscores to tools, for notes of their own.
        given = {name: pair for name, pair in attributes.items() if pair is not None and name[:2] != "__"}
        opset = self.opsets.get(domain_of(node), 1)
        if qualified(node) in CUSTOM_OPS:
            values = {name: owner._attribute(attribute) for name, (attribute, owner) in given.items()}
            return call_custom_op(qualified(node), inputs, values)
        if (function := self.library.functions.get(key_of(node))) is not None:
            return self._call(function, node, inputs, given, is_standard=False)
        if (lowering := find_lowering(qualified(node), opset)) is not None:
            if _involves_text(node, inputs, given):
                if qualified(node) in MOVERS:
                    lower = partial(self._lower, lowering, node, attributes=given, opset=opset)
                    return move_text(qualified(node), inputs, lower)
                lowering = TEXT_LOWERINGS.get(qualified(node), lowering)
            return self._lower(lowering, node, inputs, given, opset)
        if (schema := schema_of(node, opset)) is None:
            raise invalid(f"it needs the op {qualified(node)}, which is not supported")
        plain = onnx.helper.make_node(
            node.op_type, [n * (v is not None) for n, v in zip(node.input, inputs)], node.output
        )
        for name, (attribute, _) in given.items():
            plain.attribute.append(attribute)
            plain.attribute[-1].name = name
        return self._call(standard_body(schema, plain, opset, inputs), node, inputs, given, is_standard=True)

    def _call(
        self,
        function: onnx.FunctionProto,
        node: onnx.NodeProto,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, tuple[onnx.AttributeProto, Environment]],
        is_standard: bool,
    ) -> list[Value | None]:
        if len(inputs) > len(function.input):
            raise invalid(f"its function takes {len(function.input)} inputs, not {len(inputs)}")
        inner = Environment(
            self.library,
            {**self.opsets, **opsets_of(function.opset_import)},
            {**dict.fromkeys(function.input), **dict(zip(function.input, inputs))},
            depth=self.depth + 1,
            caller=current_scope().origin,
            is_standard=is_standard,
        )
        inner.attributes = {**{default.name: (default, inner) for default in function.attribute_proto}, **attributes}
        inner.run(function.node)
        return [inner.find(name) if wanted else None for name, wanted in zip(function.output, node.output)]

    def _build(self, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]:
        initializers = initializers_of(graph)
        names = [value.name for value in graph.input]
        if len(inputs) > len(names) or not initializers.keys() >= set(names[len(inputs) :]):
            raise invalid(f"its body takes {len(names)} inputs, but would get {len(inputs)}")
        inner = replace(
            self, values=dict(zip(names, inputs)), initializers=initializers, parent=self, depth=self.depth + 1
        )
        inner.run(graph.node)
        return [inner.value(value.name) for value in graph.output]

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        if attribute.ref_attr_name:
            raise invalid(f"the default of the attribute {attribute.name!r} refers to another")
        if len(
            numbers := attribute.ints if attribute.type == attribute.INTS else attribute.floats
        ) > _LONG_LIST and attribute.type in (attribute.INTS, attribute.FLOATS):
            # A forest has millions, which NumPy reads from here many times faster than from a list.
            return numbers
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, Initializer):
            return self._constant(value)
        if isinstance(value, onnx.GraphProto):
            return Subgraph(partial(self._build, value), tuple(len(v.type.tensor_type.shape.dim) for v in value.input))
        if attribute.type == attribute.STRINGS:
            distinct = {text: text.decode(errors="replace") for text in set(value)}
            return [*map(distinct.__getitem__, value)]
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _lower(
        self,
        lowering: Lowering,
        node: onnx.NodeProto,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, tuple[onnx.AttributeProto, Environment]],
        opset: int,
    ) -> Sequence[Value]:
        decodes = not lowering.any_type and any(isinstance(x, Tensor) and is_storage_only(x.dtype) for x in inputs)
        keywords = {name: owner._attribute(attribute) for name, (attribute, owner) in attributes.items()}
        context = {"opset": opset, "outputs": len(node.output)}
        keywords |= {key: value for key, value in context.items() if key in lowering.signature.parameters}
        schema = schema_of(node, opset)
        check_call(lowering, schema, inputs, keywords)
        operands = [decoded(x) if decodes and isinstance(x, Tensor) else x for x in inputs]
        check_contract(qualified(node), schema, operands, keywords)
        found = lowering.function(*operands, **keywords)
        results = found if isinstance(found, Sequence) else [found]
        return _recoded(schema, inputs, results) if decodes else results


def _involves_text(
    node: onnx.NodeProto, inputs: Sequence[Value | None], attributes: Mapping[str, tuple[onnx.AttributeProto, Any]]
) -> bool:
    if node.op_type == "Cast" and "to" in attributes and attributes["to"][0].i == onnx.TensorProto.STRING:
        return True
    return any(isinstance(value, Text) for value in inputs)


def _recoded(schema: onnx.defs.OpSchema | None, inputs: Sequence[Any], results: Sequence[Any]) -> list[Value]:
    """Each result in the type of the input that the schema ties it to. With no schema, that is the first."""
    if schema is None:
        return [convert(result, inputs[0].dtype) if result.dtype == FLOAT32 else result for result in results]
    dtypes = {formal.type_str: value.dtype for formal, value in zip(schema.inputs, inputs) if value is not None}
    kinds = [formal.type_str for formal in schema.outputs]
    return [convert(r, dtypes.get(kinds[min(n, len(kinds) - 1)], r.dtype)) for n, r in enumerate(results)]
