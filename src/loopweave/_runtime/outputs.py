"""Puts results in a caller's buffers: directly where that is safe, and otherwise through a copy."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.executable import Arguments, Arrays, Executable, Layout, allocate_outputs
from loopweave._runtime.overlap import may_repeat_elements
from loopweave._runtime.signature import Port, Signature, format_shape
from loopweave._support.errors import InputError
from loopweave._support.symbolic import leaves


def run_into(
    out: object, executable: Executable, arguments: Arguments, inputs: Arrays, layouts: Sequence[Layout]
) -> Arrays:
    """`layouts` is empty if the code returns its outputs."""
    buffers = _Buffers(out, executable.signature, inputs)
    handed = [] if executable.signature.returns_outputs else buffers.destinations(layouts)
    return buffers.finish(executable.call(arguments, inputs, handed, buffers.destinations))


class _Buffers:
    """Those of one run, by their outputs' positions."""

    def __init__(self, out: object, signature: Signature, inputs: Arrays) -> None:
        if not isinstance(out, Mapping):
            raise InputError(f"out is a dict of arrays by the outputs' names, not {type(out).__name__}")
        self._signature, self._given = signature, dict[int, NDArray[Any]]()
        positions = {port.name: position for position, port in enumerate(signature.outputs)}
        for name, value in out.items():
            if name not in positions:
                raise InputError(f"the model has no output {name!r}", hint=f"the outputs are {list(positions)}")
            self._given[positions[name]] = _accept(value, signature.outputs[positions[name]])
        self._need_copies = {position for position, buffer in self._given.items() if not _is_plain(buffer)}
        self._check_overlaps(inputs)

    def _check_overlaps(self, inputs: Arrays) -> None:
        positions, arrays = list(self._given), [*self._given.values(), *inputs]
        uses, ports = self._signature.uses, self._signature.outputs
        for first, second, starts_alike in _overlapping(arrays):
            if second < len(positions):
                if np.shares_memory(arrays[first], arrays[second]):
                    names = " and ".join(repr(ports[positions[n]].name) for n in (first, second))
                    raise InputError(f"the buffers for the outputs {names} overlap")
            elif first < len(positions):
                output, feed = positions[first], second - len(positions)
                if uses is None or not uses.may_overlap(feed, output, starts_alike):
                    self._need_copies.add(output)

    def destinations(self, layouts: Sequence[Layout]) -> Arrays:
        """Where each output is written first."""
        for position, buffer in self._given.items():
            self._given[position] = self._fitted(buffer, layouts[position][0], self._signature.outputs[position])
        direct = {position: buffer for position, buffer in self._given.items() if position not in self._need_copies}
        fresh = iter(allocate_outputs([layout for position, layout in enumerate(layouts) if position not in direct]))
        return [direct[position] if position in direct else next(fresh) for position in range(len(layouts))]

    def _fitted(self, buffer: NDArray[Any], shape: tuple[int, ...], port: Port) -> NDArray[Any]:
        """A caller cannot know a size that depends on data, so such an output may take only its buffer's start."""
        if buffer.shape == shape:
            return buffer
        problem = f"output {port.name!r} is {format_shape(shape)}, but its buffer is {format_shape(buffer.shape)}"
        if all(leaf in self._signature.symbols for size in port.shape for leaf in leaves(size)):
            raise InputError(problem)
        if buffer.size < math.prod(shape) or not buffer.flags.c_contiguous:
            raise InputError(problem, hint="a buffer of another shape must be contiguous, and at least as large")
        return buffer.reshape(-1)[: math.prod(shape)].reshape(shape)

    def finish(self, results: Arrays) -> Arrays:
        for position in self._need_copies:
            self._given[position][...] = results[position]
            results[position] = self._given[position]
        return results


def _accept(value: Any, port: Port) -> NDArray[Any]:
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


def _overlapping(arrays: Arrays) -> Iterator[tuple[int, int, bool]]:
    """Each pair of positions, the lower first, whose ranges of addresses meet, and whether those start alike."""
    still_open: list[tuple[int, int, int]] = []
    for start, end, position in sorted((*_bounds(array), n) for n, array in enumerate(arrays) if array.size):
        still_open = [other for other in still_open if other[1] > start]
        for other_start, _, other in still_open:
            yield min(position, other), max(position, other), start == other_start
        still_open.append((start, end, position))


def _bounds(array: NDArray[Any]) -> tuple[int, int]:
    if not array.flags.c_contiguous:
        return np.lib.array_utils.byte_bounds(array)
    start = array.ctypes.data
    return start, start + array.nbytes
