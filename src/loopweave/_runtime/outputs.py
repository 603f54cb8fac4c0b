"""Puts results in a caller's buffers: directly where that is safe, and otherwise through a copy."""

from __future__ import annotations

import bisect
import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.executable import Arguments, Arrays, Executable, Layout, allocate_outputs
from loopweave._runtime.overlap import may_repeat_elements
from loopweave._runtime.signature import Port, Signature, format_shape
from loopweave._support.errors import InputError
from loopweave._support.symbolic import leaves

_HEAD_BYTES = object.__basicsize__
_word_at = ctypes.c_uint64.from_address


class KeptBuffers(dict[str, Any]):
    """An `out` for many runs, which then check only what is new. Its owner calls `forget` after any change to it."""

    checked: _Buffers | None = None

    def forget(self) -> None:
        self.checked = None


def run_into(
    out: object, executable: Executable, arguments: Arguments, inputs: Arrays, layouts: Sequence[Layout]
) -> Arrays:
    """`layouts` is empty if the code returns its outputs."""
    signature = executable.signature
    if not isinstance(out, KeptBuffers):
        buffers = _Buffers(out, signature)
    elif out.checked is not None and out.checked.signature is signature:
        buffers = out.checked
    else:
        buffers = out.checked = _Buffers(out, signature)
    buffers.start(inputs)
    handed = [] if signature.returns_outputs else buffers.destinations(layouts)
    return buffers.finish(executable.call(arguments, inputs, handed, buffers.destinations))


class _Buffers:
    """Those of one `out`, by their outputs' positions."""

    def __init__(self, out: object, signature: Signature) -> None:
        if not isinstance(out, Mapping):
            raise InputError(f"out is a dict of arrays by the outputs' names, not {type(out).__name__}")
        self.signature, self._given = signature, dict[int, NDArray[Any]]()
        self._not_plain: set[int] = set()
        for name, value in out.items():
            port = signature.outputs[position := output_position(name, signature)]
            # A decoder has dozens of buffers in each step, and nearly all are plain.
            if not (type(value) is np.ndarray and value.dtype is port.dtype and value.flags.carray):
                value = host_buffer(value, port)
                if not _is_plain(value):
                    self._not_plain.add(position)
            self._given[position] = value
        spans = sorted([(*_bounds(buffer), position) for position, buffer in self._given.items() if buffer.size])
        self._require_apart(spans)
        # These do not meet, so their ends are in order too.
        self._spans = [span for span in spans if span[2] not in self._not_plain]
        self._ends = [span[1] for span in self._spans]
        self._feeds: Sequence[object] = [None] * len(signature.inputs)
        self._spoilt_by: dict[int, list[int]] = {}
        self._copies: dict[int, NDArray[Any]] = {}
        self._slots: list[Any] = [*map(self._given.get, range(len(signature.outputs)))]
        self._missing = [position for position, buffer in enumerate(self._slots) if buffer is None]

    def _require_apart(self, spans: Sequence[tuple[int, int, int]]) -> None:
        for number, (_, end, position) in enumerate(spans):
            while (number := number + 1) < len(spans) and spans[number][0] < end:
                if np.shares_memory(self._given[position], self._given[other := spans[number][2]]):
                    names = " and ".join(repr(self.signature.outputs[n].name) for n in sorted((position, other)))
                    raise InputError(f"the buffers for the outputs {names} overlap")

    def start(self, inputs: Arrays) -> None:
        for feed in [n for n, (array, old) in enumerate(zip(inputs, self._feeds)) if array is not old]:
            if spoiling := self._would_spoil(feed, inputs[feed]):
                self._spoilt_by[feed] = spoiling
            else:
                self._spoilt_by.pop(feed, None)
        self._feeds = inputs

    def _would_spoil(self, feed: int, array: NDArray[Any]) -> list[int]:
        """The outputs whose buffers would be written while this feed is still needed."""
        (start, end), uses, found = _bounds(array), self.signature.uses, []
        number = bisect.bisect_right(self._ends, start)
        while number < len(self._spans) and (span := self._spans[number])[0] < end:
            if uses is None or not uses.may_overlap(feed, span[2], span[:2] == (start, end)):
                found.append(span[2])
            number += 1
        return found

    def destinations(self, layouts: Sequence[Layout]) -> Arrays:
        """Where each output is written first."""
        is_direct = not self._not_plain and not self._spoilt_by
        if is_direct and [own.shape for own in self._given.values()] == [layouts[n][0] for n in self._given]:
            found, self._copies = self._slots.copy(), {}
            for position, fresh in zip(self._missing, allocate_outputs([layouts[n] for n in self._missing])):
                found[position] = fresh
            return found
        direct = {
            position: buffer if buffer.shape == layouts[position][0] else self._fitted(position, layouts[position][0])
            for position, buffer in self._given.items()
        }
        self._copies = {position: direct.pop(position) for position in self._not_plain.union(*self._spoilt_by.values())}
        others = iter(allocate_outputs([layout for position, layout in enumerate(layouts) if position not in direct]))
        return [direct[position] if position in direct else next(others) for position in range(len(layouts))]

    def _fitted(self, position: int, shape: tuple[int, ...]) -> NDArray[Any]:
        """A caller cannot know a size that depends on data, so such an output may take only its buffer's start."""
        buffer, port = self._given[position], self.signature.outputs[position]
        problem = f"output {port.name!r} is {format_shape(shape)}, but its buffer is {format_shape(buffer.shape)}"
        if all(leaf in self.signature.symbols for size in port.shape for leaf in leaves(size)):
            raise InputError(problem)
        if buffer.size < math.prod(shape) or not buffer.flags.c_contiguous:
            raise InputError(problem, hint="a buffer of another shape must be contiguous, and at least as large")
        return buffer.reshape(-1)[: math.prod(shape)].reshape(shape)

    def finish(self, results: Arrays) -> Arrays:
        for position, buffer in self._copies.items():
            buffer[...] = results[position]
            results[position] = buffer
        return results


def output_position(name: str, signature: Signature) -> int:
    if name not in (positions := signature.output_positions):
        raise InputError(f"the model has no output {name!r}", hint=f"the outputs are {list(positions)}")
    return positions[name]


def host_buffer(value: Any, port: Port) -> NDArray[Any]:
    what = f"the buffer for output {port.name!r}"
    if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
        raise InputError(f"{what} must be an array or a DLPack tensor, not {type(value).__name__}")
    try:
        buffer = np.asarray(value) if isinstance(value, np.ndarray) else np.from_dlpack(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InputError(f"{what} cannot be used: {error}") from None
    if buffer.dtype != port.dtype:
        raise InputError(f"{what} must be {port.dtype}, not {buffer.dtype}")
    if not buffer.flags.c_contiguous and may_repeat_elements(buffer):
        raise InputError(f"{what} has elements that share memory")
    if not buffer.flags.writeable:
        raise InputError(f"{what} is read-only")
    return buffer


def _is_plain(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous and array.flags.aligned


def _bounds(array: NDArray[Any]) -> tuple[int, int]:
    if not array.flags.c_contiguous:
        return np.lib.array_utils.byte_bounds(array)
    # NumPy's ABI puts the address right after the head. `array.ctypes.data` takes several times as long.
    start = _word_at(id(array) + _HEAD_BYTES).value
    return start, start + array.nbytes
