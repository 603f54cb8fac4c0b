"""The tensors that stand for a model's inputs and outputs, where those are not tensors of numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import onnx
from onnx import TensorProto, helper

from loopweave._frontend.onnx.operands import known_numbers
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.structures.flattening import filled, flatten, rebuild
from loopweave._frontend.onnx.structures.kinds import kind_of, type_of
from loopweave._frontend.onnx.values import Choice, Nothing, Ragged, Value
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor
from loopweave._runtime.boundary.kinds import (
    SIZES,
    Boundary,
    ChoiceKind,
    Kind,
    MapKind,
    NothingKind,
    RaggedKind,
    Slot,
    TensorKind,
    TextKind,
)


def declared_type(kind: onnx.TypeProto) -> str:
    """As ONNX writes it, and empty if the model does not say."""
    match kind.WhichOneof("value"):
        case "tensor_type" if kind.tensor_type.elem_type in TensorProto.DataType.values()[1:]:
            return f"tensor({TensorProto.DataType.Name(kind.tensor_type.elem_type).lower()})"
        case "sequence_type":
            return f"seq({declared_type(kind.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({declared_type(kind.optional_type.elem_type)})"
        case "map_type":
            keys = "string" if kind.map_type.key_type == TensorProto.STRING else "int64"
            return f"map({keys},{declared_type(kind.map_type.value_type)})"
    return ""


def is_plain(kind: onnx.TypeProto) -> bool:
    return kind.WhichOneof("value") in (None, "tensor_type") and kind.tensor_type.elem_type != TensorProto.STRING


def input_slot(value: onnx.ValueInfoProto) -> tuple[Slot, list[onnx.ValueInfoProto]]:
    if value.type.HasField("tensor_type") and is_plain(value.type):
        return Slot(value.name, TensorKind("", 0), declared_type(value.type), (value.name,)), [value]
    kind, types = _input_parts(value.type)
    names = tuple(f"{value.name}:{number}" if number else value.name for number in range(len(types)))
    return Slot(value.name, kind, declared_type(value.type), names), [*map(helper.make_value_info, names, types)]


def _input_parts(declared: onnx.TypeProto) -> tuple[Kind, list[onnx.TypeProto]]:
    tensor = helper.make_tensor_type_proto
    match declared.WhichOneof("value"):
        case "tensor_type" if is_plain(declared):
            return TensorKind("", 0), [declared]
        case "tensor_type":
            spans = onnx.TypeProto()
            spans.CopyFrom(declared)
            spans.tensor_type.elem_type = TensorProto.INT64
            return TextKind(0), [spans, tensor(TensorProto.INT32, [None])]
        case "sequence_type" if is_plain(item := declared.sequence_type.elem_type):
            # ONNX Runtime does not hold the items to their declared sizes, and neither do ONNX's own examples.
            ranks = (len(item.tensor_type.shape.dim),) if item.tensor_type.shape.dim else ()
            parts = [tensor(item.tensor_type.elem_type, [None])]
            parts.append(tensor(TensorProto.INT64, [None, SIZES + ranks[0] if ranks else None]))
            if not ranks:
                parts.append(tensor(TensorProto.INT64, [None]))
            return RaggedKind(dtype_of(item.tensor_type.elem_type).name, ranks, (None,) * sum(ranks)), parts
        case "map_type" if declared.map_type.value_type.HasField("tensor_type"):
            codes = declared.map_type.key_type, declared.map_type.value_type.tensor_type.elem_type
            (keys, first), (values, second) = (_input_parts(tensor(code, [None])) for code in codes)
            return MapKind(keys, values), first + second
        case "optional_type" if not declared.optional_type.elem_type.HasField("optional_type"):
            inner = onnx.TypeProto()
            inner.CopyFrom(declared.optional_type.elem_type)
            # Its placeholder must not decide the sizes of other inputs.
            for size in inner.tensor_type.shape.dim:
                if size.dim_param:
                    size.ClearField("dim_param")
            kind, parts = _input_parts(inner)
            return ChoiceKind((NothingKind(), kind)), [tensor(TensorProto.INT64, []), *parts]
    raise invalid(f"an input of the type {declared_type(declared) or 'that it has'} is not supported")


def input_value(kind: Kind, tensors: Iterator[Any]) -> Value:
    if isinstance(kind, ChoiceKind):
        return Choice(next(tensors), (Nothing(), input_value(kind.options[1], tensors)))
    if isinstance(kind, RaggedKind) and not kind.ranks:
        elements, table, ranks = tensors
        kind = replace(kind, ranks=tuple(known_numbers(ranks, "the ranks of its items")))
        width = SIZES + max(kind.ranks, default=0)
        require_equal(table.shape[1], width, "its table does not suit its ranks")
        return Ragged(elements, table.slice(1, 0, width), kind)
    return rebuild(kind, tensors)  # type: ignore[no-any-return]


def output_slot(declared: onnx.ValueInfoProto, value: Value) -> tuple[Slot, list[Tensor]]:
    kind, name = kind_of(value), declared.name
    tensors = [*map(filled, flatten(value, kind))]
    names = (name,) if isinstance(value, Tensor) else tuple(f"{name}:{number}" for number in range(len(tensors)))
    return Slot(name, kind, declared_type(declared.type) or type_of(kind), names), tensors


def declared_slot(declared: onnx.ValueInfoProto) -> Slot:
    """For an output that is not built yet."""
    kind = TensorKind("", 0) if is_plain(declared.type) else NothingKind()
    return Slot(declared.name, kind, declared_type(declared.type), (declared.name,))


def boundary_of(inputs: Sequence[Slot], outputs: Sequence[Slot]) -> Boundary | None:
    is_needed = not all(isinstance(slot.kind, TensorKind) for slot in (*inputs, *outputs))
    return Boundary(tuple(inputs), tuple(outputs)) if is_needed else None
