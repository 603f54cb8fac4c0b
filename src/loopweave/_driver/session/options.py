"""The options of a session and of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._driver.session.enums import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
)
from loopweave._driver.session.providers import CUDA, OrtEpDevice, Provider, get_available_providers
from loopweave._driver.session.values import unwrapped
from loopweave._support.errors import MissingEntry, UsageError

DATA_FOLDER = "session.model_external_initializers_file_folder_path"
SAVED_DATA_FILE = "session.optimized_model_external_initializers_file_name"
SAVED_DATA_THRESHOLD = "session.optimized_model_external_initializers_min_size_in_bytes"
SAVED_FORMAT = "session.save_model_format"
# Every other entry tunes ONNX Runtime's speed, or permits an approximation that we need not make.
_REFUSED_ENTRIES = {
    ("session.set_denormal_as_zero", "1"): "subnormal numbers are always kept",
    ("session.load_model_format", "ORT"): "only the ONNX format can be read",
    (SAVED_FORMAT, "ORT"): "only the ONNX format can be written",
    ("ep.context_enable", "1"): "compiled code is written by `Model.save`",
}
MEANINGFUL_ENTRIES = (DATA_FOLDER, SAVED_DATA_FILE, SAVED_DATA_THRESHOLD, *(key for key, _ in _REFUSED_ENTRIES))


def check_entries(entries: Mapping[str, str]) -> None:
    for key, value in entries.items():
        if reason := _REFUSED_ENTRIES.get((key, value)):
            raise UsageError(f"the session entry {key}={value} cannot be honoured: {reason}")


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise MissingEntry(f"the options have no entry {key!r}")
    return entries[key]


@dataclass
class SessionOptions:
    """docs/onnxruntime.md says which of these have an effect. Any other attribute may be set."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _dims: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _denoted_dims: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)
    _external_initializers: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)
    _files: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)
    _providers: list[Provider] = field(default_factory=list, init=False, repr=False)
    _is_cancelled: bool = field(default=False, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._denoted_dims[denotation.lower()] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_initializer(self, name: str, value: Any) -> None:
        """The value is read when a session is made. A model that has no such initializer is left alone."""
        self._initializers[name] = np.asarray(unwrapped(value))

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any]) -> None:
        if len(names) != len(values):
            raise UsageError(f"there are {len(names)} names for {len(values)} initializers")
        self._external_initializers |= {name: np.asarray(unwrapped(value)) for name, value in zip(names, values)}

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        if not len(names) == len(buffers) == len(lengths):
            raise UsageError("the names, the buffers and the lengths differ in number")
        for name, buffer, length in zip(names, buffers, lengths):
            self._files[name] = bytes(memoryview(buffer).cast("B")[:length])

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._providers.append((name, options))

    def add_provider_for_devices(self, devices: Sequence[OrtEpDevice], options: Mapping[str, str]) -> None:
        self._providers += [(device.ep_name, options) for device in devices]

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        policies = OrtExecutionProviderDevicePolicy
        wants_gpu = int(policy) in (policies.PREFER_GPU, policies.MAX_PERFORMANCE)
        self._providers.append(CUDA if wants_gpu and CUDA in get_available_providers() else "CPUExecutionProvider")

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_load_cancellation_flag(self, is_cancelled: bool) -> None:
        """It is looked at before the compile and after it."""
        self._is_cancelled = is_cancelled

    def register_custom_ops_library(self, path: str) -> None:
        hint = "write the op as a Python kernel, and give it to loopweave.register_op"
        raise UsageError(f"{path}: a library of ops for ONNX Runtime cannot be loaded", hint=hint)


class RunOptions:
    """Setting `terminate` stops the runs that were given these options. Any other attribute may be set."""

    terminate = False
    only_execute_path_to_fetches = False
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> None:
        raise UsageError("adapters are not supported", hint="feed the adapter's tensors as inputs")
