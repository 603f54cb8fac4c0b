"""IO binding: inputs and buffers for outputs that stay with a session from run to run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from loopweave._driver.session.providers import names_gpu
from loopweave._driver.session.values import OrtValue, array_at, on_host, unwrapped
from loopweave._runtime.device.arrays import DeviceArray
from loopweave._runtime.outputs import KeptBuffers
from loopweave._support.errors import UsageError

if TYPE_CHECKING:
    from loopweave._driver.session.inference import InferenceSession


class IOBinding:
    """Nothing is copied when it is bound: a run reads the inputs as they are by then."""

    def __init__(self, session: InferenceSession) -> None:
        self._input_names = {arg.name for arg in (*session.get_inputs(), *session.get_overridable_initializers())}
        self._output_names = {arg.name for arg in session.get_outputs()}
        self.feeds: dict[str, Any] = {}
        self.buffers = KeptBuffers()
        self.results: dict[str, Any] = {}
        """For each output that is bound, in that order: its latest value, or else its buffer or None."""
        self.wanted_on_gpu: set[str] = set()

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise UsageError(f"the model has no input {name!r}", hint=f"the inputs are {sorted(self._input_names)}")
        self.feeds[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self.bind_cpu_input(name, array_at(buffer_ptr, shape, element_type, on_gpu=names_gpu(device_type, device_id)))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, unwrapped(ortvalue))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """With no buffer, each run gives a new array."""
        on_gpu = names_gpu(device_type, device_id)
        if buffer_ptr is None:
            self._bind_buffer(name, None)
            if on_gpu:
                self.wanted_on_gpu.add(name)
        elif element_type is None or shape is None:
            raise UsageError(f"the buffer for output {name!r} needs an element type and a shape")
        else:
            self._bind_buffer(name, array_at(buffer_ptr, shape, element_type, on_gpu=on_gpu))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_buffer(name, unwrapped(ortvalue))

    def _bind_buffer(self, name: str, buffer: NDArray[Any] | None) -> None:
        if name not in self._output_names:
            raise UsageError(f"the model has no output {name!r}", hint=f"the outputs are {sorted(self._output_names)}")
        self.results[name] = buffer
        if isinstance(buffer, DeviceArray):
            self.wanted_on_gpu.add(name)
        else:
            self.wanted_on_gpu.discard(name)
        if buffer is self.buffers.get(name):
            return
        self.buffers.forget()
        if buffer is None:
            del self.buffers[name]
        else:
            self.buffers[name] = buffer

    def get_outputs(self) -> list[OrtValue]:
        return [*map(OrtValue, self.results.values())]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value.copy() if hasattr(value, "copy") else on_host(value) for value in self.results.values()]

    def clear_binding_inputs(self) -> None:
        self.feeds.clear()

    def clear_binding_outputs(self) -> None:
        self.buffers = KeptBuffers()
        self.results.clear()
        self.wanted_on_gpu.clear()

    def synchronize_inputs(self) -> None:
        _wait_for(self.feeds.values())

    def synchronize_outputs(self) -> None:
        _wait_for(self.results.values())


def _wait_for(values: Iterable[Any]) -> None:
    for array in {value.stream: value for value in values if isinstance(value, DeviceArray)}.values():
        array.wait()
