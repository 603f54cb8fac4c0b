"""What a model calls: code that is loaded, with its weights. Both saved formats implement it."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.large_arrays import LEAST_BYTES, large_array
from loopweave._runtime.signature import Signature
from loopweave._runtime.sizer import Layout as Layout
from loopweave._runtime.sizer import sizer_for
from loopweave._runtime.status import NO_MEMORY
from loopweave._support.errors import BackendError

if TYPE_CHECKING:
    from loopweave._runtime.device.calls import DeviceCalls

_TEMPLATE_HEAD = 4
Arguments: TypeAlias = "ctypes.Array[ctypes.c_int64]"
Arrays: TypeAlias = list[NDArray[Any]]
Allocate: TypeAlias = Callable[[Sequence[Layout]], Arrays]


def allocate_outputs(layouts: Sequence[Layout]) -> Arrays:
    try:
        # Pages that are never touched cost nothing.
        return [
            array if (array := np.empty(shape, dtype)).nbytes < LEAST_BYTES else large_array(shape, dtype)
            for shape, dtype in layouts
        ]
    except (MemoryError, ValueError, OSError) as error:
        raise BackendError(f"{NO_MEMORY} for the outputs: {error}") from None


def argument_list(byte_counts: Sequence[int], weights: Sequence[NDArray[np.uint8]], sizes: Sequence[int]) -> list[int]:
    """The argument buffer that native/runtime.h describes, with zeros for the addresses of inputs and outputs."""
    arguments = [0] * (2 * len(byte_counts))
    arguments[1::2] = byte_counts
    for segment in weights:
        arguments += [segment.ctypes.data, segment.nbytes]
    return [*arguments, *sizes]


class Executable(ABC):
    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self._result_count = signature.result_count
        self.sizer = sizer_for(signature)
        self.device_calls: DeviceCalls | None = None

    def check_device(self) -> None:
        """An array that holds this method keeps the code loaded."""
        if self.device_calls is not None:
            self.device_calls.check()

    @staticmethod
    def words_of(arguments: Arguments) -> list[int]:
        """The argument buffer in a `call_template` of native/python.c."""
        return arguments[_TEMPLATE_HEAD:]

    @abstractmethod
    def arguments_for(self, byte_counts: Sequence[int], sizes: Sequence[int]) -> Arguments:
        """What all calls at these sizes have in common."""

    @abstractmethod
    def call(self, arguments: Arguments, inputs: Arrays, outputs: Arrays, allocate: Allocate) -> Arrays:
        """Run on contiguous arrays. Code that returns its outputs is given none: `allocate` makes room for those."""

    def _collect(self, address: int, allocate: Allocate) -> Arrays:
        """Copy the results out of memory that the next run will reuse."""
        results = iter((ctypes.c_int64 * self._result_count).from_address(address)[:])
        sources, layouts = [], []
        for port in self.signature.outputs:
            sources.append(next(results))
            layouts.append((tuple(size if isinstance(size, int) else next(results) for size in port.shape), port.dtype))
        outputs = allocate(layouts)
        for output, source in zip(outputs, sources):
            ctypes.memmove(output.ctypes.data, source, output.nbytes)
        return outputs
