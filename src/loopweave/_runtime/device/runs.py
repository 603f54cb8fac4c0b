"""One run of a model on the caller's stream, with tensors that lie on the GPU."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.device.arrays import DeviceArray, as_device_array, is_on_device, written_by
from loopweave._runtime.device.calls import Place, require_not_capturing
from loopweave._runtime.device.streams import Stream, current_stream, stream_from
from loopweave._runtime.executable import Arguments, Executable, Layout
from loopweave._runtime.feeds import on_host
from loopweave._runtime.outputs import host_buffer, output_position
from loopweave._runtime.signature import Port, Signature, format_shape
from loopweave._runtime.status import error_for
from loopweave._support.errors import InputError
from loopweave._support.symbolic import leaves

Buffer: TypeAlias = "NDArray[Any] | DeviceArray"
Allocate: TypeAlias = Callable[[tuple[int, ...], np.dtype[Any], Stream], DeviceArray]


def tensors_on_device(*groups: Any) -> list[Any]:
    """Of feeds or buffers, in a dict or a list."""
    listed = (
        group.values() if isinstance(group, Mapping) else group
        for group in groups
        if isinstance(group, Mapping | list | tuple)
    )
    return [*filter(is_on_device, itertools.chain(*listed))]


class DeviceRun:
    def __init__(self, tensors: Sequence[Any], stream: Any, allocate: Allocate = DeviceArray.empty) -> None:
        self._stream, self._allocate = current_stream(tensors) if stream is None else stream_from(stream), allocate
        require_not_capturing(self._stream)

    def feed(self, value: Any, port: Port) -> Buffer:
        return self._accept(value, port, f"input {port.name!r}") if is_on_device(value) else on_host(value, port)

    def _accept(self, value: Any, port: Port, what: str) -> DeviceArray:
        array = as_device_array(value, self._stream, what)
        if array.dtype != port.dtype:
            raise InputError(f"{what} must be {port.dtype}, not {array.dtype}", hint="nothing is converted on a GPU")
        if not array.is_contiguous:
            raise InputError(f"{what} lies on the GPU, and must then be contiguous")
        return array

    def _buffers(self, out: Any, signature: Signature) -> dict[int, Buffer]:
        if not isinstance(out, Mapping):
            raise InputError(f"out is a dict of arrays by the outputs' names, not {type(out).__name__}")
        buffers: dict[int, Buffer] = {}
        for name, value in out.items():
            port = signature.outputs[position := output_position(name, signature)]
            what = f"the buffer for output {name!r}"
            buffers[position] = own = (
                self._accept(value, port, what) if is_on_device(value) else host_buffer(value, port)
            )
            if isinstance(own, DeviceArray) and not own.is_writable:
                raise InputError(f"{what} is read-only")
        return buffers

    def run(
        self,
        executable: Executable,
        arguments: Arguments,
        inputs: Sequence[Buffer],
        layouts: Sequence[Layout],
        out: Any,
    ) -> list[Any]:
        """`layouts` is empty if the code returns its outputs."""
        signature, calls = executable.signature, executable.device_calls
        assert calls is not None
        given = self._buffers({} if out is None else out, signature)
        spoiling, handed = _would_spoil(inputs, given, signature), []
        for position, (shape, dtype) in enumerate(layouts):
            own = _fitted(given[position], shape, position, signature) if position in given else None
            handed.append(own if isinstance(own, DeviceArray) else self._allocate(shape, dtype, self._stream))
        buffers, words = [*inputs, *handed], executable.words_of(arguments)
        words[: 2 * len(buffers) : 2] = (x.address if isinstance(x, DeviceArray) else x.ctypes.data for x in buffers)
        places = [Place.DEVICE if isinstance(x, DeviceArray) else Place.HOST for x in inputs]
        places += [Place.DEVICE_THROUGH_COPY if n in spoiling else Place.DEVICE for n in range(len(handed))]
        answer = calls.call(words, signature.result_count, places, self._stream)
        if answer.status:
            raise error_for(answer.status, answer.message)
        results: list[Any] = handed or _returned(signature, answer.words, answer.arrays)
        for result in results:
            written_by(result, executable.check_device)
        for position, buffer in given.items():
            own = _fitted(buffer, results[position].shape, position, signature)
            if isinstance(own, np.ndarray):
                own[...] = results[position].numpy()
            elif not handed:
                own.assign(results[position])
            is_foreign = isinstance(own, DeviceArray) and own is buffer
            results[position] = out[signature.outputs[position].name] if is_foreign else own
        return results


def _returned(signature: Signature, words: Sequence[int], arrays: Sequence[DeviceArray]) -> list[DeviceArray]:
    rest, found = iter(words), []
    for port, memory in zip(signature.outputs, arrays):
        next(rest)
        found.append(memory.view(port.dtype, [size if isinstance(size, int) else next(rest) for size in port.shape]))
    return found


def _fitted(buffer: Buffer, shape: tuple[int, ...], position: int, signature: Signature) -> Buffer:
    """A caller cannot know a size that depends on data, so such an output may take only its buffer's start."""
    if buffer.shape == shape:
        return buffer
    port = signature.outputs[position]
    is_known = all(leaf in signature.symbols for size in port.shape for leaf in leaves(size))
    if is_known or buffer.size < math.prod(shape) or (isinstance(buffer, np.ndarray) and not buffer.flags.c_contiguous):
        raise InputError(
            f"output {port.name!r} is {format_shape(shape)}, but its buffer is {format_shape(buffer.shape)}"
        )
    if isinstance(buffer, DeviceArray):
        return buffer.view(buffer.dtype, shape)
    return buffer.reshape(-1)[: math.prod(shape)].reshape(shape)


def _would_spoil(inputs: Sequence[Buffer], given: Mapping[int, Buffer], signature: Signature) -> set[int]:
    """The outputs whose buffers would be written while a feed in the same memory is still needed."""

    def spans(buffers: Any) -> list[tuple[int, int, int]]:
        return sorted((x.address, x.address + x.nbytes, n) for n, x in buffers if isinstance(x, DeviceArray) and x.size)

    written, found = spans(given.items()), set()
    for first, second in itertools.pairwise(written):
        if second[0] < first[1]:
            names = " and ".join(repr(signature.outputs[n].name) for n in sorted((first[2], second[2])))
            raise InputError(f"the buffers for the outputs {names} overlap")
    starts, ends = ([span[side] for span in written] for side in (0, 1))
    for start, end, feed in spans(enumerate(inputs)) if written else ():
        for span in written[bisect.bisect_right(ends, start) : bisect.bisect_left(starts, end)]:
            if signature.uses is None or not signature.uses.may_overlap(feed, span[2], span[:2] == (start, end)):
                found.add(span[2])
    return found
