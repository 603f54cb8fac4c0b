"""`InferenceSession`."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

from loopweave._driver.session.binding import IOBinding
from loopweave._driver.session.loading import load
from loopweave._driver.session.metadata import ModelMetadata, NodeArg, metadata_of, node_args, overridable_initializers
from loopweave._driver.session.options import SessionOptions
from loopweave._driver.session.providers import CPU, CUDA, OrtMemoryInfo, Provider, choose_provider, stream_of
from loopweave._driver.session.trace import Trace
from loopweave._driver.session.values import OrtValue, on_host, unwrapped
from loopweave._runtime.device.runs import tensors_on_device
from loopweave._runtime.stopping import stopping_when
from loopweave._support.errors import InputError, UsageError
from loopweave._target.cores import available_cores

_DOES_NOT_WAIT = "disable_synchronize_execution_providers"


@functools.cache
def _background(process: int) -> ThreadPoolExecutor:
    """A forked child needs one of its own."""
    return ThreadPoolExecutor(available_cores(), "loopweave-async")


class InferenceSession:
    """Compiles a model, and runs it as `onnxruntime.InferenceSession` does.

    Libraries read some private attributes of that class, so those have the same names here.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **ignored: Any,
    ) -> None:
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fsdecode(path_or_bytes) if is_path else None
        self._model_bytes = None if is_path else path_or_bytes
        self._sess_options = options = sess_options or SessionOptions()
        self._enable_fallback, self._providers = True, list[str]()
        self._trace = Trace(options.profile_file_prefix) if getattr(options, "enable_profiling", False) else None
        with self._trace.event("session_initialization") if self._trace else nullcontext():
            self.set_providers(providers or getattr(options, "_providers", None), provider_options)

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        provider = choose_provider(providers, provider_options)
        source = self._model_bytes if self._model_path is None else self._model_path
        self._model = model = load(source, self._sess_options, "cuda" if provider == CUDA else "cpu")
        self._stream = stream_of(providers, provider_options) if provider == CUDA else None
        self._providers = list(dict.fromkeys([provider, CPU]))
        self._provider_options: dict[str, dict[str, str]] = {name: {} for name in self._providers}
        self._inputs_meta, self._outputs_meta = node_args(model, model.inputs), node_args(model, model.outputs)
        self._overridable_initializers, self._model_meta = overridable_initializers(model), metadata_of(model)
        self._positions = {port.name: position for position, port in enumerate(self._outputs_meta)}

    # Running

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        is_for_all = output_names is None or len(output_names) == 0
        try:
            positions = None if is_for_all else [self._positions[name] for name in output_names or ()]
        except KeyError as error:
            hint = f"the outputs are {list(self._positions)}"
            raise InputError(f"the model has no output {error}", hint=hint) from None
        results = self._run(input_feed, None, run_options)
        results = results if positions is None else [results[position] for position in positions]
        return results if self._stream is None else [*map(on_host, results)]

    def _run(
        self, feeds: Mapping[str, Any], out: Mapping[str, Any] | None, options: Any, *, on_gpu: bool = False
    ) -> list[Any]:
        is_queued = self._stream is not None and (on_gpu or tensors_on_device(feeds))
        stream = self._stream if is_queued else None
        if options is None and self._trace is None:
            return self._model.run(feeds, out, stream=stream)
        traced = self._trace.event("model_run") if self._trace else nullcontext()
        with traced, stopping_when(lambda: getattr(options, "terminate", False)):
            return self._model.run(feeds, out, stream=stream)

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, OrtValue], run_options: Any = None
    ) -> list[OrtValue]:
        feeds = {name: unwrapped(value) for name, value in input_dict_ort_values.items()}
        return [*map(OrtValue, self.run(output_names, feeds, run_options))]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread calls `callback(results, user_data, error)`. The error is empty after a success."""
        feeds = dict(input_feed)

        def work() -> None:
            try:
                results, problem = self.run(output_names, feeds, run_options), ""
            except Exception as error:
                results, problem = [], str(error)
            try:
                callback(results, user_data, problem)
            except Exception:
                sys.excepthook(*sys.exc_info())

        _background(os.getpid()).submit(work)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not (bound := iobinding.results):
            raise UsageError("no output is bound")
        if (wanted := iobinding.wanted_on_gpu) and self._stream is None:
            raise UsageError(f"output {min(wanted)!r} is bound to the GPU, but this session runs on the CPU")
        try:
            results = self._run(iobinding.feeds, iobinding.buffers or None, run_options, on_gpu=bool(wanted))
        except InputError as error:
            raise UsageError(str(error)) from None
        positions = self._positions
        iobinding.results = {name: results[positions[name]] for name in bound}
        if self._stream is not None:
            iobinding.results.update((name, on_host(iobinding.results[name])) for name in bound.keys() - wanted)
            if getattr(run_options, "_entries", {}).get(_DOES_NOT_WAIT) != "1":
                iobinding.synchronize_outputs()

    def create_ortvalue_from_shape_and_type(
        self, shape: Sequence[int], element_type: Any, device_type: str, device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id)

    # The model

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg(arg.name, arg.type, list(arg.shape)) for arg in self._inputs_meta]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg(arg.name, arg.type, list(arg.shape)) for arg in self._outputs_meta]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._overridable_initializers)

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._outputs_meta]

    # The settings

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on another provider, whatever this says."""
        self._enable_fallback = False

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def get_tuning_results(self) -> list[Any]:
        return []

    def set_tuning_results(self, results: Sequence[Any], *, error_on_invalid: bool = False) -> None:
        if results and error_on_invalid:
            raise UsageError("tuning results of ONNX Runtime do not apply")

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """They are hints to providers that we lack."""

    def get_profiling_start_time_ns(self) -> int:
        return self._trace.start if self._trace else 0

    def end_profiling(self) -> str:
        """The path of the trace, or nothing if there is none."""
        trace, self._trace = self._trace, None
        return trace.write() if trace else ""
