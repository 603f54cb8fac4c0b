"""Spoils one node of a valid model in each of the ways that a faulty exporter might."""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

OTHER_VALUES = [1, 0.5, "text", [1, 2], [0.5], numpy_helper.from_array(np.float32([1]))]
SHAPES = {f"of rank {rank}": lambda shape, rank=rank: [*shape, *[1] * rank][:rank] for rank in range(6)}
SHAPES["longer"] = lambda shape: [*shape[:-1], shape[-1] + 1 if shape else 2]
SHAPES["empty"] = lambda shape: [*shape[:-1], 0]


def mutants(model):
    """Each with a description. The node is the last, and its inputs are the graph's inputs or initializers."""
    node = model.graph.node[-1]
    for position, name in enumerate(node.input):
        yield _changed(model, f"input {position} left out", _rename, position, "")
        yield _changed(model, f"only {position} inputs", _shorten, position)
        yield _changed(model, f"input {position} in a sequence", _wrap, position)
        for way, reshaped in SHAPES.items() if name else ():
            yield _changed(model, f"input {position} {way}", _edit_input, name, reshaped, None)
        for dtype in (np.float32, np.int64, np.bool_) if name else ():
            yield _changed(model, f"input {position} of {dtype.__name__}", _edit_input, name, list, dtype)
    yield _changed(model, "a further input", lambda graph: graph.node[-1].input.extend(node.input[:1]))
    yield _changed(model, "an unknown attribute", _set, "colour", 1)
    for attribute in node.attribute:
        for value in [None, *OTHER_VALUES, *_odd_values(attribute)]:
            yield _changed(model, f"{attribute.name} = {value}", _set, attribute.name, value)


def _changed(model, description, change, *arguments):
    mutant = onnx.ModelProto()
    mutant.CopyFrom(model)
    change(mutant.graph, *arguments)
    return description, mutant


def _odd_values(attribute):
    if attribute.type == AttributeProto.INT:
        return [0, -1, 7, -7]
    if attribute.type == AttributeProto.INTS:
        values = list(attribute.ints)
        return [values[1:], [*values, 1], [0] * len(values), [-1] * len(values)]
    return [0.0, -1.0] if attribute.type == AttributeProto.FLOAT else []


def _rename(graph, position, name):
    graph.node[-1].input[position] = name


def _shorten(graph, count):
    del graph.node[-1].input[count:]


def _wrap(graph, position):
    graph.node.insert(0, helper.make_node("SequenceConstruct", [graph.node[-1].input[position]], ["wrapped"]))
    _rename(graph, position, "wrapped")


def _set(graph, name, value):
    kept = [attribute for attribute in graph.node[-1].attribute if attribute.name != name]
    if value is not None:
        kept.append(helper.make_attribute(name, value, attr_type=AttributeProto.INTS if value == [] else None))
    del graph.node[-1].attribute[:]
    graph.node[-1].attribute.extend(kept)


def _edit_input(graph, name, reshaped, dtype):
    for tensor in graph.initializer:
        if tensor.name == name:
            array = numpy_helper.to_array(tensor)
            with np.errstate(all="ignore"):
                array = np.resize(array, reshaped(array.shape)).astype(dtype or array.dtype)
            tensor.CopyFrom(numpy_helper.from_array(array, name))
    for value in graph.input:
        if value.name == name and (kind := value.type.tensor_type).elem_type != TensorProto.UNDEFINED:
            code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) if dtype else kind.elem_type
            shape = reshaped([size.dim_value for size in kind.shape.dim])
            value.CopyFrom(helper.make_tensor_value_info(name, code, shape))
