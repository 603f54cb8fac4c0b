"""Builds the graph of primitives, and the signature, for an ONNX model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import onnx

import loopweave._frontend.onnx.ops  # noqa: F401  Fills the table of lowerings.
from loopweave._frontend.graphs import finished_graph
from loopweave._frontend.onnx.environment import Environment, Library, initializers_of
from loopweave._frontend.onnx.functions import domain_of, opsets_of
from loopweave._frontend.onnx.reader import declarations_of, dtype_of, parse_model
from loopweave._frontend.onnx.structures.ports import (
    boundary_of,
    declared_slot,
    input_slot,
    input_value,
    is_plain,
    output_slot,
)
from loopweave._frontend.onnx.supported_ops import check_ops
from loopweave._graph.build.last_position import last_position
from loopweave._graph.build.scope import Scope, building, current_scope, invalid
from loopweave._graph.build.sizing import Unresolved
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.nodes import Body, Graph, Input
from loopweave._runtime.boundary.kinds import Slot
from loopweave._runtime.signature import MissingKey, Port, Signature, SpecialisationKey
from loopweave._support.source import Source
from loopweave._support.symbolic import Dim, Loose, symbol

_GENERAL = SpecialisationKey()
# Some exporters write one of these for every unknown size, whether equal or not.
_PLACEHOLDERS = ("", "?", "None", "-1")


def import_model(
    source: Source, dims: Mapping[str, int], specialisation: SpecialisationKey = _GENERAL, *, last_logits: bool = False
) -> Graph:
    """`dims` fixes named dimensions. The graph suits any target.

    If the specialisation key lacks something, the graph is empty and its signature names that.
    """
    with building(Scope(source.name)) as scope:
        model = parse_model(source)
        graph = model.graph
        functions = {(domain_of(function), function.name, function.overload): function for function in model.functions}
        check_ops(model, functions)
        defaults = {
            name: tensor for name, tensor in initializers_of(graph).items() if name not in specialisation.overridden
        }
        names = Environment(Library(source, functions), opsets_of(model.opset_import), initializers=defaults)
        slots, fed = [], []
        for value in graph.input:
            scope.origin = f"input {value.name!r}"
            _require_text(value)
            slot, parts = input_slot(value)
            slots.append(slot)
            fed += [] if value.name in defaults else parts
        sizes = {**dims, **dict(specialisation.sizes)}
        inputs = tuple(_input(names, value, position, sizes, specialisation) for position, value in enumerate(fed))
        scope.origin = ""
        symbols = tuple(name for name in scope.symbols if name not in sizes)
        optional = tuple(value.name for value in graph.input if value.name in defaults)
        signature = Signature(inputs, (), symbols, (), optional, declared=declarations_of(model))
        try:
            if unranked := [port.name for port in inputs if not port.is_ranked]:
                raise Unresolved(
                    [MissingKey("rank", n, f"{source.name}: input {n!r} has no declared rank") for n in unranked]
                )
            if unknown := [name for name in dims if name not in scope.symbols]:
                known = ", ".join(scope.symbols) or "none"
                raise invalid(f"no input has a dimension {unknown[0]!r}", hint=f"the named dimensions are: {known}")
            for slot in (slot for slot in slots if slot.name not in defaults):
                scope.origin = f"input {slot.name!r}"
                names.define(slot.name, input_value(slot.kind, iter([names.value(port) for port in slot.ports])))
            scope.origin = ""
            names.run(graph.node)
        except Unresolved as unresolved:
            declared = tuple(map(_declared_output, graph.output))
            boundary = boundary_of(slots, [*map(declared_slot, graph.output)])
            return Graph(
                replace(signature, outputs=declared, missing_keys=unresolved.missing_keys, boundary=boundary),
                Body((), (), ()),
                source.name,
            )
        if last_logits and isinstance(logits := names.values.get("logits"), Tensor) and logits.rank == 3:
            names.define("logits", last_position(logits))
        outputs = [_output(names, value) for value in graph.output]
        signature = replace(signature, boundary=boundary_of(slots, [slot for slot, _ in outputs]))
        return finished_graph(signature, [pair for slot, tensors in outputs for pair in zip(slot.ports, tensors)])


def _declared_shape(value: onnx.ValueInfoProto) -> list[int | str]:
    return [
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param if size.dim_param not in _PLACEHOLDERS else f"{value.name}[{axis}]"
        for axis, size in enumerate(value.type.tensor_type.shape.dim)
    ]  # fmt: skip


def _require_text(value: onnx.ValueInfoProto) -> None:
    """protobuf hands over a string that is not UTF-8 as bytes."""
    if not all(
        isinstance(name, str) for name in (value.name, *(n.dim_param for n in value.type.tensor_type.shape.dim))
    ):
        raise invalid("its name, or that of a dimension, is not UTF-8")


def _input(
    names: Environment,
    value: onnx.ValueInfoProto,
    position: int,
    sizes: Mapping[str, int],
    specialisation: SpecialisationKey,
) -> Port:
    scope, name = current_scope(), value.name
    scope.origin = f"input {name!r}"
    if name in names.values:
        raise invalid("it is declared twice")
    dtype, rank = dtype_of(value.type.tensor_type.elem_type), dict(specialisation.ranks).get(name)
    declared = _declared_shape(value) if rank is None else [f"{name}[{axis}]" for axis in range(rank)]
    for axis, written in enumerate(value.type.tensor_type.shape.dim):
        if written.dim_param in sizes and written.dim_param:
            declared[axis] = written.dim_param
    for _, axis, new in (entry for entry in specialisation.renamed if entry[0] == name):
        declared[axis] = new
    scope.symbols.update((size, None) for size in declared if isinstance(size, str))
    symbols = {size: symbol(Loose(size) if size in specialisation.loose else size) for size in scope.symbols}
    shape: tuple[Dim, ...] = tuple(
        size if isinstance(size, int) else sizes.get(size, symbols[size]) for size in declared
    )
    scope.inputs[node := scope.add(Input(dtype, shape, position=position), None)] = name
    fixed = (
        constant(np.frombuffer(data, dtype).reshape(extents))
        for key, extents, data in specialisation.values
        if key == name
    )
    names.define(name, next(fixed, Tensor.of(node)))
    return Port(name, dtype, shape, rank is not None or value.type.tensor_type.HasField("shape"))


def _output(names: Environment, value: onnx.ValueInfoProto) -> tuple[Slot, list[Tensor]]:
    current_scope().origin = f"output {value.name!r}"
    _require_text(value)
    return output_slot(value, names.value(value.name))


def _declared_output(value: onnx.ValueInfoProto) -> Port:
    current_scope().origin = f"output {value.name!r}"
    kind = value.type.tensor_type
    shape = tuple(size if isinstance(size, int) else symbol(size) for size in _declared_shape(value))
    dtype = dtype_of(kind.elem_type) if kind.elem_type and is_plain(value.type) else np.dtype(object)
    return Port(value.name, dtype, shape, kind.HasField("shape"))
