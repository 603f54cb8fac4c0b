"""Reads a `SessionOptions` of ONNX Runtime itself, for programs that import both."""

from __future__ import annotations

import dataclasses
import sys
from contextlib import suppress
from typing import Any

import onnx
from onnx import helper

from loopweave._driver.session.editing import graphs_in
from loopweave._driver.session.installing import displaced
from loopweave._driver.session.options import MEANINGFUL_ENTRIES, SessionOptions, check_entries
from loopweave._frontend.onnx.reader import parse_model
from loopweave._support.errors import UsageError
from loopweave._support.source import Source


def adopted(theirs: Any, source: Source) -> SessionOptions:
    """Any object with some of the attributes will do."""
    names = [field.name for field in dataclasses.fields(SessionOptions) if field.init]
    ours = SessionOptions(**{name: getattr(theirs, name) for name in names if hasattr(theirs, name)})
    for key in MEANINGFUL_ENTRIES:
        with suppress(AttributeError, RuntimeError, KeyError):
            ours.add_session_config_entry(key, theirs.get_session_config_entry(key))
    check_entries(ours._entries)
    if hasattr(theirs, "add_initializer") and not source.is_mlir:
        _read_overrides(theirs, ours, parse_model(source).graph)
    return ours


def _read_overrides(theirs: Any, ours: SessionOptions, graph: onnx.GraphProto) -> None:
    """Their object shows sizes and initializers only to their own sessions.

    So one is made for a graph that has no nodes, but these inputs, and an empty tensor for each initializer.
    """
    types = {tensor.name: tensor.data_type for inner in graphs_in(graph) for tensor in inner.initializer}
    inputs = [value for value in graph.input if value.name not in types]
    empties = [onnx.TensorProto(name=name, data_type=code, dims=[0]) for name, code in types.items()]
    shapes = _probe(theirs, inputs, empties, inputs).inputs_meta if inputs else []
    for value, seen in zip(inputs, shapes):
        for axis, (size, fixed) in enumerate(zip(value.type.tensor_type.shape.dim, seen.shape)):
            if isinstance(fixed, int) and not (size.HasField("dim_value") and size.dim_value >= 0):
                ours.add_free_dimension_override_by_name(size.dim_param or f"{value.name}[{axis}]", fixed)
    if not empties:
        return
    session = _probe(theirs, [], empties, [*map(helper.make_empty_tensor_value_info, types)])
    for name in types:
        try:
            (value,) = session.run([name], {}, None)
        except RuntimeError:  # It has no array for some types, such as int4, and then takes none either.
            continue
        if value.size:
            ours.add_initializer(name, value)


def _probe(options: Any, inputs: list[Any], initializers: list[Any], outputs: list[Any]) -> Any:
    graph = helper.make_graph([], "probe", inputs, outputs, initializers)
    data = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()
    quiet = {"optimized_model_filepath": "", "enable_profiling": False, "log_severity_level": 4}
    before = {name: getattr(options, name) for name in quiet}
    try:
        for name, value in quiet.items():
            setattr(options, name, value)
        session = _their_session_class(options)(options, data, False, False)
        session.initialize_session(["CPUExecutionProvider"], [{}], set())
    except Exception as error:
        hint = "use loopweave's SessionOptions, which external initializers need"
        raise UsageError(f"these options of ONNX Runtime cannot be read: {error}", hint=hint) from None
    finally:
        for name, value in before.items():
            setattr(options, name, value)
    return session


def _their_session_class(options: Any) -> Any:
    native = next(kind for kind in type(options).__mro__ if kind.__module__.startswith("onnxruntime.capi"))
    return (displaced.get(native.__module__) or sys.modules[native.__module__]).InferenceSession
