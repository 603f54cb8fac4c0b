"""What a session tells of its model, in ONNX Runtime's terms."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from loopweave._runtime.model import Model, TensorInfo
from loopweave._support.dtypes import tensor_type


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 2**63 - 1
    """The default is ONNX Runtime's mark for a model that has none."""
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


def metadata_of(model: Model) -> ModelMetadata:
    stated = model._signature.declared.get("metadata", {})
    return ModelMetadata(**{key: value for key, value in stated.items() if value is not None})


def _stated(model: Model, name: str) -> Any:
    """The type and the shape that the file gives."""
    return model._signature.declared.get("tensors", {}).get(name, (None, []))


def node_args(model: Model, ports: list[TensorInfo]) -> list[NodeArg]:
    """A dynamic size goes by the name that the file gives it, or else by that of the input's size which it equals."""
    names = {size for port in model.inputs for size in _stated(model, port.name)[1]}

    def describe(port: TensorInfo) -> NodeArg:
        sizes, stated = port.shape, _stated(model, port.name)[1]
        if sizes is None:
            return NodeArg(port.name, port.type, list(stated))
        if len(stated) != len(sizes):
            stated = [None] * len(sizes)
        shape = [
            size if isinstance(size, int) or (own is None and size in names) else own
            for size, own in zip(sizes, stated)
        ]
        return NodeArg(port.name, port.type, shape)

    return [*map(describe, ports)]


def overridable_initializers(model: Model) -> list[NodeArg]:
    stated = {name: _stated(model, name) for name in model._signature.optional}
    return [NodeArg(name, tensor_type(dtype or "object"), list(shape)) for name, (dtype, shape) in stated.items()]
