"""Finds what an ONNX node means: a lowering, a function of the model's own, or a function of the standard's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import onnx

from loopweave._frontend.onnx.values import Value
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor

Opsets = Mapping[str, int]
FunctionKey = tuple[str, str, str]


def domain_of(entry: onnx.NodeProto | onnx.FunctionProto | onnx.OperatorSetIdProto) -> str:
    return "" if entry.domain == "ai.onnx" else entry.domain


def opsets_of(entries: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in sorted(entries, key=lambda entry: entry.version)}


def qualified(node: onnx.NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if domain_of(node) else node.op_type


def key_of(node: onnx.NodeProto) -> FunctionKey:
    return domain_of(node), node.op_type, node.overload


def describe(node: onnx.NodeProto) -> str:
    if node.name or not node.output:
        return f"node {node.name!r} ({node.op_type})"
    return f"the node that makes {node.output[0]!r} ({node.op_type})"


def schema_of(node: onnx.NodeProto, opset: int) -> onnx.defs.OpSchema | None:
    known = 0 < opset < 2**31 and onnx.defs.has(node.op_type, opset, domain_of(node))
    return onnx.defs.get_schema(node.op_type, opset, domain_of(node)) if known else None


def has_body(schema: onnx.defs.OpSchema | None) -> bool:
    return schema is not None and bool(_versions(schema))


def _versions(schema: onnx.defs.OpSchema) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]  # type: ignore[attr-defined]


def _type_of(value: Value | None) -> onnx.TypeProto:
    if not isinstance(value, Tensor):
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else str(size) for size in value.shape]
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def standard_body(
    schema: onnx.defs.OpSchema, node: onnx.NodeProto, opset: int, inputs: Sequence[Value | None]
) -> onnx.FunctionProto:
    """The body that the standard gives for this node, with the defaults of its attributes."""
    version = max((version for version in _versions(schema) if version <= opset), default=min(_versions(schema)))
    if unknown := [attribute.name for attribute in node.attribute if attribute.name not in schema.attributes]:
        raise invalid(f"the node is malformed: it has no attribute {unknown[0]!r}")
    if not schema.min_input <= len(inputs) <= schema.max_input:
        raise invalid(f"the node is malformed: it takes {schema.min_input} to {schema.max_input} inputs")
    if version in schema.function_opset_versions:  # type: ignore[attr-defined]
        data = schema.get_function_with_opset_version(version)  # type: ignore[attr-defined]
    else:
        build = schema.get_context_dependent_function_with_opset_version  # type: ignore[attr-defined]
        text, kinds = node.SerializeToString(), [_type_of(value).SerializeToString() for value in inputs]
        try:
            data = build(version, text, kinds)
        except Exception as error:  # Only ONNX's code runs here, and it refuses a node in many ways.
            raise invalid(f"the node is malformed: {error}") from None
    if not (function := onnx.FunctionProto.FromString(data)).output:
        raise invalid("the standard gives it no meaning for these inputs and attributes")
    function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.name)
    return function
