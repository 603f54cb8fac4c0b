"""Checks a node against its lowering's annotations, so that the lowering can trust what it is given."""

from __future__ import annotations

import functools
import inspect
import types
import typing
from collections.abc import Mapping, MutableSequence, Sequence
from typing import Any

import onnx

from loopweave._frontend.onnx.registry import Lowering
from loopweave._frontend.onnx.values import Entries, Nothing, Ragged, Records, Subgraph, TensorList, Text, Value
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor
from loopweave._support.errors import ModelError
from loopweave._support.symbolic import Dim

_NOUNS: dict[Any, str] = {
    Tensor: "a tensor",
    Text: "a tensor of strings",
    TensorList: "a sequence",
    Ragged: "a sequence",
    Entries: "a map",
    Records: "a sequence of maps",
    Nothing: "an empty optional",
    Subgraph: "a graph",
    int: "an integer",
    float: "a float",
    str: "a string",
}
_PLURALS = {int: "integers", float: "floats", str: "strings"}
_SCHEMA_TYPES: dict[onnx.defs.OpSchema.AttrType, Any] = {
    onnx.defs.OpSchema.AttrType.INT: int,
    onnx.defs.OpSchema.AttrType.FLOAT: float,
    onnx.defs.OpSchema.AttrType.STRING: str,
    onnx.defs.OpSchema.AttrType.INTS: Sequence[int],
    onnx.defs.OpSchema.AttrType.FLOATS: Sequence[float],
    onnx.defs.OpSchema.AttrType.STRINGS: Sequence[str],
    onnx.defs.OpSchema.AttrType.TENSOR: Tensor | Text,
    onnx.defs.OpSchema.AttrType.GRAPH: Subgraph,
}


def malformed(problem: str) -> ModelError:
    return invalid(f"the node is malformed: {problem}")


def check_call(
    lowering: Lowering, schema: onnx.defs.OpSchema | None, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> None:
    """The schema speaks only for `*inputs` and `**attributes`, since ONNX Runtime is laxer than it in places."""
    parameters = _parameters(lowering)
    _check_inputs(parameters, schema, inputs)
    as_inputs = [p.name for p in parameters[: len(inputs)] if p.kind == p.POSITIONAL_OR_KEYWORD]
    named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
    for name, value in attributes.items():
        if name in as_inputs:
            raise malformed(f"{name!r} is both an input and an attribute")
        if name in named:
            wanted = named[name].annotation
        elif takes_any and schema is None:
            wanted = Any
        elif takes_any and schema is not None and (stated := _stated_type(schema, name)) is not None:
            wanted = stated
        else:
            raise invalid(f"it has an attribute {name!r}, which is unknown or not supported")
        if not _suits(value, wanted):
            raise malformed(f"its attribute {name!r} is {_noun_of(value)}, not {_noun_for(wanted)}")
    for position, parameter in enumerate(parameters):
        if parameter.default is not parameter.empty:
            continue
        if parameter.kind == parameter.KEYWORD_ONLY and parameter.name not in attributes:
            raise malformed(f"it lacks the attribute {parameter.name!r}")
        is_given = position < len(inputs) or parameter.name in attributes
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD) and not is_given:
            raise malformed(f"it lacks {name_input(schema, position)}")


def name_input(schema: onnx.defs.OpSchema | None, position: int) -> str:
    if schema is None or position >= len(schema.inputs):
        return f"input {position}"
    return f"input {position} ({schema.inputs[position].name})"


def _check_inputs(
    parameters: Sequence[inspect.Parameter], schema: onnx.defs.OpSchema | None, inputs: Sequence[Value | None]
) -> None:
    fixed = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p for p in parameters if p.kind == p.VAR_POSITIONAL), None)
    if not fixed and not inputs and schema is not None and schema.min_input:
        raise malformed("it has no inputs")
    for position, value in enumerate(inputs):
        if (parameter := fixed[position] if position < len(fixed) else rest) is None:
            raise malformed(f"it has {len(inputs)} inputs, and takes at most {len(fixed)}")
        if value is None:
            if parameter.default is parameter.empty and not _suits(None, parameter.annotation):
                raise malformed(f"it lacks {name_input(schema, position)}")
        elif not _suits(value, parameter.annotation):
            wanted = _noun_for(parameter.annotation)
            raise malformed(f"{name_input(schema, position)} is {_noun_of(value)}, not {wanted}")


@functools.cache
def _parameters(lowering: Lowering) -> list[inspect.Parameter]:
    return list(inspect.signature(lowering.function, eval_str=True).parameters.values())


def _stated_type(schema: onnx.defs.OpSchema, name: str) -> Any:
    """One lowering serves all of an op's versions, so the newest counts too."""
    for version in (schema, onnx.defs.get_schema(schema.name, schema.domain)):
        if name in version.attributes:
            return _SCHEMA_TYPES.get(version.attributes[name].type, Any)
    return None


def _choices(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _suits(value: Any, annotation: Any) -> bool:
    if len(choices := _choices(annotation)) > 1:
        return any(_suits(value, choice) for choice in choices)
    if typing.get_origin(annotation) is Sequence:
        # The items of an attribute have one type, and there may be millions.
        return _is_list(value) and all(_suits(item, typing.get_args(annotation)[0]) for item in value[:1])
    if annotation == Dim:  # An alias that is spelled as text. No attribute is symbolic.
        return isinstance(value, int)
    if annotation is float:
        return isinstance(value, int | float)
    return annotation in (Any, inspect.Parameter.empty) or isinstance(value, annotation)


def _is_list(value: Any) -> bool:
    """A long attribute stays in protobuf's own container."""
    return isinstance(value, MutableSequence)


def _noun_of(value: Any) -> str:
    if _is_list(value):
        return f"a list of {_PLURALS.get(type(value[0]), 'other things')}" if value else "an empty list"
    return _NOUNS.get(type(value), "of another type")


def _noun_for(annotation: Any) -> str:
    nouns = []
    for choice in _choices(annotation):
        if typing.get_origin(choice) is Sequence:
            nouns.append(f"a list of {_PLURALS.get(typing.get_args(choice)[0], 'integers')}")
        elif choice in _NOUNS:
            nouns.append(_NOUNS[choice])
    return " or ".join(dict.fromkeys(nouns))
