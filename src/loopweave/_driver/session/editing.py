"""The options that change a model's graph or weights, and the writing of the result."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from loopweave._driver.session.options import SAVED_DATA_FILE, SAVED_DATA_THRESHOLD, SAVED_FORMAT, SessionOptions
from loopweave._frontend.onnx.reader import parse_model, read_tensor
from loopweave._graph.build.scope import Scope, building
from loopweave._support.errors import BackendError, ModelError, UsageError
from loopweave._support.files import write_atomically
from loopweave._support.source import Contents, Source

_RANDOM_OPS = (
    *("Bernoulli", "Dropout", "Multinomial"),
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
)
_MAX_MESSAGE_BYTES = 2**31 - 1


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in (attribute.g,) if attribute.HasField("g") else attribute.graphs:
                yield from graphs_in(inner)


def edited(source: Source, options: SessionOptions, seed: int | None) -> Source:
    model, supplied = parse_model(source), dict(source.supplied)
    _fix_sizes(model.graph, {}, options._denoted_dims)
    if seed is not None:
        _seed_random_ops(model, seed)
    tensors = [tensor for graph in graphs_in(model.graph) for tensor in graph.initializer]
    if unknown := options._external_initializers.keys() - {tensor.name for tensor in tensors}:
        raise ModelError(f"{source.name}: it has no initializer {min(unknown)!r} to replace")
    values = options._external_initializers | options._initializers
    for tensor in tensors:
        if tensor.name in values:
            _replace_data(tensor, values[tensor.name], supplied, source.name)
    return replace(source, model=Contents(model.SerializeToString()), supplied=supplied)


def _fix_sizes(graph: onnx.GraphProto, by_name: Mapping[str, int], by_denotation: Mapping[str, int]) -> None:
    for value in graph.input:
        for size in value.type.tensor_type.shape.dim:
            fixed = by_name.get(size.dim_param, by_denotation.get(size.denotation.lower()))
            if fixed is None:
                continue
            if size.HasField("dim_value") and size.dim_value not in (-1, fixed):
                raise ModelError(f"input {value.name!r} has the size {size.dim_value}, which cannot be made {fixed}")
            size.dim_value = fixed


def _seed_random_ops(model: onnx.ModelProto, seed: int) -> None:
    bodies: list[onnx.GraphProto | onnx.FunctionProto] = [*graphs_in(model.graph), *model.functions]
    generator = np.random.default_rng(seed % 2**64)
    for node in (node for body in bodies for node in body.node if node.op_type in _RANDOM_OPS):
        is_old_dropout = node.op_type == "Dropout" and len(node.input) < 3
        if not is_old_dropout and not any(attribute.name == "seed" for attribute in node.attribute):
            # Most seeds are floats, which hold 24 bits.
            own = int(generator.integers(1 << 24))
            node.attribute.append(onnx.helper.make_attribute("seed", own if node.op_type == "Dropout" else float(own)))


def _replace_data(tensor: onnx.TensorProto, value: NDArray[Any], supplied: dict[str, bytes], name: str) -> None:
    """The new data stays outside the message, which may hold only 2 GB."""
    new = numpy_helper.from_array(value, tensor.name)
    if (new.data_type, list(new.dims)) != (tensor.data_type, list(tensor.dims)):
        old, given = (f"{onnx.TensorProto.DataType.Name(t.data_type).lower()}{list(t.dims)}" for t in (tensor, new))
        raise ModelError(f"{name}: the initializer {tensor.name!r} is {old}, and cannot be replaced by {given}")
    if new.HasField("raw_data"):
        supplied[location := f"<initializer {len(supplied)}>"] = new.raw_data
        _point_outside(new, location, 0)
    tensor.CopyFrom(new)


def _point_outside(tensor: onnx.TensorProto, location: str, offset: int) -> None:
    for key, value in (("location", location), ("offset", offset), ("length", len(tensor.raw_data))):
        tensor.external_data.add(key=key, value=str(value))
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL


def write_model(source: Source, options: SessionOptions) -> None:
    """For `optimized_model_filepath`. Our optimised form is not ONNX, so this is the model as the options made it."""
    path, entries = Path(os.fsdecode(options.optimized_model_filepath)), options._entries
    if path.suffix.lower() == ".ort" and entries.get(SAVED_FORMAT) != "ONNX":
        raise UsageError(f"{path}: only the ONNX format can be written", hint="name the file *.onnx")
    model = parse_model(source)
    _fix_sizes(model.graph, options._dims, {})
    graphs = list(graphs_in(model.graph))
    initializers = [tensor for graph in graphs for tensor in graph.initializer]
    constants = [a.t for graph in graphs for node in graph.node for a in node.attribute if a.HasField("t")]
    with building(Scope(source.name)):
        for tensor in (*initializers, *constants):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                tensor.CopyFrom(numpy_helper.from_array(read_tensor(tensor, source), tensor.name))
    location = entries.get(SAVED_DATA_FILE)
    if not location and sum(tensor.ByteSize() for tensor in initializers) > _MAX_MESSAGE_BYTES // 2:
        location = f"{path.name}.data"
    try:
        if location:
            least = int(entries.get(SAVED_DATA_THRESHOLD, 1024))
            with write_atomically(path.parent / location) as file:
                for tensor in initializers:
                    if len(data := tensor.raw_data) >= max(least, 1):
                        _point_outside(tensor, location, file.tell())
                        file.write(data)
        with write_atomically(path) as file:
            file.write(model.SerializeToString())
    except OSError as error:
        raise BackendError(f"{path}: cannot write the model: {error.strerror}") from None
