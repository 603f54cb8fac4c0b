"""loopweave behind the interface of `onnx.backend`. Keyword arguments are those of `loopweave.compile`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from loopweave._driver import api
from loopweave._frontend.onnx.reader import value_info
from loopweave._runtime.gpus import has_gpu
from loopweave._runtime.model import Model
from loopweave._support.errors import LoopweaveError

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]
_TARGETS = {"CPU": "cpu", "CUDA": "cuda", "CUDA:0": "cuda"}
# ONNX's test runner passes its own settings along.
_IGNORED = ("atol", "rtol")


class BackendRep(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict, a list, or the only array. The results can be indexed by position or by name."""
        feeds = inputs if isinstance(inputs, Mapping | list | tuple) else [inputs]
        results = base.namedtupledict("Outputs", [port.name for port in self.model.outputs])
        return results(*self.model.run(feeds))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in _TARGETS and (device == "CPU" or has_gpu())

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if device not in _TARGETS:
            raise LoopweaveError(f"the device {device!r} is not supported", hint=f"choose from: {', '.join(_TARGETS)}")
        options: dict[str, Any] = {"target": _TARGETS[device]} | {
            key: value for key, value in kwargs.items() if key not in _IGNORED
        }
        return BackendRep(api.compile(model, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        given = inputs.items() if isinstance(inputs, Mapping) else zip(filter(None, node.input), inputs)
        feeds = {name: np.asarray(value) for name, value in given}
        results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        graph = onnx.helper.make_graph([node], node.op_type, [value_info(*pair) for pair in feeds.items()], results)
        opset = onnx.helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
