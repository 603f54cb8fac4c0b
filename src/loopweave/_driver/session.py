"""Stand-ins for the parts of ONNX Runtime's Python interface that scripts commonly use."""

from __future__ import annotations

import enum
import itertools
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import ArrayLike, NDArray

from loopweave._driver import api
from loopweave._driver.options import checked_dims, make_options
from loopweave._runtime.gpus import can_use_gpu, has_gpu
from loopweave._runtime.model import TensorInfo
from loopweave._support.errors import InputError, LoopweaveError
from loopweave._support.source import open_source

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}
Provider = str | tuple[str, Mapping[str, Any]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only the thread count and the dimensions have an effect. Any other attribute may be set."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1
    _dims: dict[str, int] = field(default_factory=dict, init=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


class RunOptions:
    """It has no effect. Any attribute may be set."""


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


def get_available_providers() -> list[str]:
    return [_CUDA, _CPU] if has_gpu() else [_CPU]


def get_device() -> str:
    return "GPU" if has_gpu() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """It has no effect."""


def _choose(providers: Sequence[Provider] | None) -> str:
    """The first that can be used. As in ONNX Runtime, the others draw a warning, and the CPU is the last resort."""
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name, settings = (provider, {}) if isinstance(provider, str) else provider
        if name == _CPU or (name == _CUDA and can_use_gpu()):
            if name == _CUDA and str(settings.get("device_id", 0)) != "0":
                raise LoopweaveError("only the first GPU can be used", hint="choose it with CUDA_VISIBLE_DEVICES")
            return name
        warnings.warn(f"the provider {name!r} is not available; these are: {get_available_providers()}", stacklevel=4)
    return _CPU


class InferenceSession:
    """Compiles a model, and runs it as `onnxruntime.InferenceSession` does."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **ignored: Any,
    ) -> None:
        self._source, self._options = path_or_bytes, sess_options or SessionOptions()
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        if providers and provider_options:
            providers = [
                (name, own) if isinstance(name, str) else name for name, own in zip(providers, provider_options)
            ]
        provider, threads = _choose(providers), self._options.intra_op_num_threads or None
        target = "cuda" if provider == _CUDA else "cpu"
        options = make_options(target, "host", None, "fp32", threads=threads)
        # ONNX Runtime passes over a dimension that the model does not have.
        options = replace(options, optional_dims=checked_dims(getattr(self._options, "_dims", None)))
        model = api.load_model(open_source(self._source), options, threads, cache=True)
        self._model, self._provider, self._declared = model, provider, model._signature.declared
        self._positions = {port.name: position for position, port in enumerate(model.outputs)}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike], run_options: object = None
    ) -> list[NDArray[Any]]:
        if not output_names:
            return self._model.run(input_feed)
        if unknown := [name for name in output_names if name not in self._positions]:
            raise InputError(f"the model has no output {unknown[0]!r}", hint=f"the outputs are {list(self._positions)}")
        results = self._model.run(input_feed)
        return [results[self._positions[name]] for name in output_names]

    def _stated(self, name: str) -> Any:
        return self._declared.get("tensors", {}).get(name, (None, []))

    def _describe(self, port: TensorInfo) -> NodeArg:
        """A dynamic size goes by the name that the file gives it."""
        stated = self._stated(port.name)[1]
        names = stated if len(stated) == len(port.shape or ()) else itertools.repeat(None)
        return _node_arg(
            port.name, port.dtype.name, [n if isinstance(n, int) else name for n, name in zip(port.shape or (), names)]
        )

    def get_inputs(self) -> list[NodeArg]:
        return [*map(self._describe, self._model.inputs)]

    def get_outputs(self) -> list[NodeArg]:
        return [*map(self._describe, self._model.outputs)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(name, *self._stated(name)) for name in self._model._signature.optional]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(
            **{key: value for key, value in self._declared.get("metadata", {}).items() if value is not None}
        )

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([self._provider, _CPU]))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def get_session_options(self) -> SessionOptions:
        return self._options


def _node_arg(name: str, dtype: str | None, shape: Sequence[int | str | None]) -> NodeArg:
    return NodeArg(name, f"tensor({_TYPE_NAMES.get(str(dtype), str(dtype)).replace('_', '')})", list(shape))
