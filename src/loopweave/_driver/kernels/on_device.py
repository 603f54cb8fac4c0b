"""A call of a kernel on arrays that lie on the GPU. It fills the argument buffer that native/kernel.h describes."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from loopweave._driver.kernels.arguments import leaves_of, parts_of
from loopweave._driver.kernels.compiled import MODES
from loopweave._driver.kernels.entry import Entry
from loopweave._frontend.python.interface import ArrayKind, Kind, Layout, Mode, ScalarKind
from loopweave._runtime.device.arrays import DeviceArray
from loopweave._runtime.device.calls import Place
from loopweave._runtime.device.streams import Stream
from loopweave._runtime.overlap import may_repeat_elements


def may_overlap(values: Sequence[Any], written: Collection[int]) -> bool:
    spans = {n: value.span for n, value in enumerate(values) if isinstance(value, DeviceArray) and value.size}
    pairs = ((spans[n], spans[other]) for n in written if n in spans for other in spans if other != n)
    if any(first[0] < second[1] and second[0] < first[1] for first, second in pairs):
        return True
    return any(may_repeat_elements(values[n]) for n in written if n in spans)


def _array_words(array: DeviceArray, kind: ArrayKind) -> list[int]:
    words = [*(array.shape[::-1] if kind.layout is Layout.FORTRAN else array.shape)]
    if kind.layout in (Layout.ROWS, Layout.STRIDED):
        part = array.itemsize // parts_of(kind.dtype)
        words += [*(stride // part for stride in array.strides), array.address - array.span[0]]
    return words


def _scalar_words(value: Any, kind: ScalarKind) -> list[int]:
    parts = np.array(value, kind.dtype).reshape(1).view(np.uint8).reshape(parts_of(kind.dtype), -1)
    return [int.from_bytes(part.tobytes(), "little") for part in parts]


def launch(entry: Entry, mode: Mode, kinds: Sequence[Kind], values: Sequence[Any], stream: Stream) -> Any:
    """It answers as `Entry.trusted` does, with a list of results or a status and a message."""
    spans, words = list[int](), list[int]()
    for kind, value in zip(leaves_of(kinds), values):
        if isinstance(kind, ArrayKind):
            start, end = value.span
            spans += [start, end - start]
            words += _array_words(value, kind)
        elif isinstance(kind, ScalarKind):
            words += _scalar_words(value, kind)
    types, calls = entry.convention.results, entry.code.device_calls
    assert calls is not None
    places = [Place.DEVICE] * (len(spans) // 2)
    answer = calls.call([*spans, 0, 0, MODES.index(mode), *words], sum(own.words for own in types), places, stream)
    if answer.status:
        return answer.status, answer.message
    rest, arrays, results = iter(answer.words), iter(answer.arrays), list[Any]()
    for own in types:
        first, *sizes = itertools.islice(rest, own.words)
        if own.shape is None:
            results.append(np.frombuffer(np.int64(first).tobytes(), own.dtype, 1)[0])
        else:
            results.append(next(arrays).view(own.dtype, [size if size >= 0 else sizes.pop(0) for size in own.shape]))
    return results
