"""Python's side of a model's native program. Its calls run side by side."""

from __future__ import annotations

import array
import ctypes
import weakref
from collections.abc import Sequence
from ctypes import PYFUNCTYPE, c_int64, c_void_p, py_object

from loopweave._runtime.code import Code
from loopweave._runtime.device.calls import DEVICE_FUNCTIONS, DeviceCalls
from loopweave._runtime.executable import Allocate, Arguments, Arrays, Executable, argument_list
from loopweave._runtime.native_program import PROGRAM_FUNCTIONS, NativeProgram, Segment, Team
from loopweave._runtime.signature import Signature
from loopweave._runtime.status import Status, error_for
from loopweave._runtime.stopping import WATCH_API, address_in_python

FUNCTIONS = (*PROGRAM_FUNCTIONS, "lw_call_from_python")
# It releases the GIL itself, once it has read the arrays' addresses.
_CALL = PYFUNCTYPE(None, c_void_p, c_void_p, py_object, py_object)

# In the order of `python_api` in native/python.c.
_PYTHON_FUNCTIONS = (
    "PyList_GetItem",
    "PyObject_GetBuffer",
    "PyBuffer_Release",
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
    "PyObject_CallFunction",
    "Py_DecRef",
)
# Saved libraries read this too, so it may only grow.
_python_api = (c_void_p * (len(_PYTHON_FUNCTIONS) + len(WATCH_API)))(
    *map(address_in_python, _PYTHON_FUNCTIONS), *WATCH_API
)


def functions_of(signature: Signature, *, is_saved: bool) -> list[str]:
    """A model that was not saved is of this release."""
    names = [*FUNCTIONS, *(DEVICE_FUNCTIONS if signature.takes_device_arrays else ())]
    return names if is_saved else [*names, "lw_use_team"]


def _raise_failure(status: int, message: bytes, results: int) -> None:
    raise error_for(status, message)


class Program(Executable):
    def __init__(
        self, signature: Signature, code: Code, segments: Sequence[Segment], threads: int, team: Team | None = None
    ) -> None:
        super().__init__(signature)
        self.segments = tuple(segments)
        self._native = NativeProgram(code, self.segments, threads, team)
        self._call = _CALL(code.addresses["lw_call_from_python"])
        self.device_calls = DeviceCalls(self._native, code) if signature.takes_device_arrays else None
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self._native.close).atexit = False
        self._native.open()

    def arguments_for(self, byte_counts: Sequence[int], sizes: Sequence[int]) -> Arguments:
        """A `call_template` of native/python.c."""
        arguments = argument_list(byte_counts, [segment.data for segment in self.segments], sizes)
        template = [ctypes.addressof(_python_api), len(byte_counts), len(arguments), self._result_count, *arguments]
        return (c_int64 * len(template)).from_buffer(array.array("q", template))

    def call(self, arguments: Arguments, inputs: Arrays, outputs: Arrays, allocate: Allocate) -> Arrays:
        program = self._native.program.value or self._native.open()
        if self._result_count:
            return self._call_for_results(program, arguments, inputs, allocate)
        self._call(program, arguments, inputs + outputs, _raise_failure)
        return outputs

    def _call_for_results(
        self, program: int | None, arguments: Arguments, inputs: Arrays, allocate: Allocate
    ) -> Arrays:
        outputs: Arrays = []

        def finish(status: int, message: bytes, results: int) -> None:
            if status != Status.OK:
                raise error_for(status, message)
            outputs.extend(self._collect(results, allocate))

        self._call(program, arguments, inputs, finish)
        return outputs
