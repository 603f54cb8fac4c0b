"""IO binding: inputs and buffers for outputs that stay with a session from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from loopweave._driver.session.providers import require_host
from loopweave._driver.session.values import OrtValue, array_at, unwrapped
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

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise UsageError(f"the model has no input {name!r}", hint=f"the inputs are {sorted(self._input_names)}")
        self.feeds[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        require_host(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, shape, element_type))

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
        require_host(device_type)
        if buffer_ptr is None:
            self._bind_buffer(name, None)
        elif element_type is None or shape is None:
            raise UsageError(f"the buffer for output {name!r} needs an element type and a shape")
        else:
            self._bind_buffer(name, array_at(buffer_ptr, shape, element_type))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_buffer(name, unwrapped(ortvalue))

    def _bind_buffer(self, name: str, buffer: NDArray[Any] | None) -> None:
        if name not in self._output_names:
            raise UsageError(f"the model has no output {name!r}", hint=f"the outputs are {sorted(self._output_names)}")
        self.results[name] = buffer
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
        return [value.copy() if hasattr(value, "copy") else value for value in self.results.values()]

    def clear_binding_inputs(self) -> None:
        self.feeds.clear()

    def clear_binding_outputs(self) -> None:
        self.buffers = KeptBuffers()
        self.results.clear()

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for: a run has ended when it returns."""

    synchronize_outputs = synchronize_inputs
