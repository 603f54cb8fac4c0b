"""A kernel for one mix of kinds: it picks the mode that a call needs, and turns failures into exceptions."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._driver.kernels.arguments import flattened, is_readable, layout_of, leaf_names, leaves_of, nested
from loopweave._driver.kernels.entry import REPEATS_ELEMENTS, SPANS_MEET, Entry
from loopweave._driver.kernels.on_device import launch, may_overlap
from loopweave._driver.kernels.results import Assembler, assembler_for, is_whole
from loopweave._frontend.python.interface import ArrayKind, ConstantKind, Kind, Layout, Mode, exception_for
from loopweave._frontend.python.references import References
from loopweave._runtime.device.calls import require_not_capturing
from loopweave._runtime.device.streams import Stream
from loopweave._runtime.overlap import may_repeat_elements
from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.status import Status, error_for
from loopweave._support.errors import InputError

# Whether two arrays share an element is an integer program. Past this effort they are taken to.
_MAX_OVERLAP_WORK = 1000


class Variant:
    def __init__(
        self, kinds: tuple[Kind, ...], names: Sequence[str], references: References, load: Callable[[Mode], Entry]
    ) -> None:
        self.kinds, self.references, self._load = kinds, references, load
        self._modes: dict[Mode, tuple[Entry, Assembler]] = {}
        self._names, self._written = leaf_names(kinds, names), frozenset[int]()
        self._lock = threading.Lock()
        watch_forks(self)
        fast, self._assemble = self._mode(Mode.FAST)
        self._written_if_fast = self._written
        self.attempt = fast.tested
        """Whatever it gives but None and NotImplemented is for `finish`."""

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def _mode(self, mode: Mode) -> tuple[Entry, Assembler]:
        if mode not in self._modes:
            with self._lock:
                if mode not in self._modes:
                    entry = self._load(mode)
                    self._written |= entry.convention.written_leaves(self.kinds)
                    self._modes[mode] = entry, assembler_for(entry.convention, self.kinds)
        return self._modes[mode]

    def finish(self, answer: Any, arguments: tuple[Any, ...]) -> Any:
        if type(answer) is list:
            return self._assemble(answer, arguments)
        return self._recover(answer, arguments, arguments)

    def call(self, accepted: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        """For any arguments of these kinds. An array that does not lie as its kind says goes through a copy."""
        given = flattened(accepted)
        passed = [_as_kind(value, kind) for value, kind in zip(given, leaves_of(self.kinds))]
        copies = [n for n, value in enumerate(given) if isinstance(value, np.ndarray) and passed[n] is not value]
        self._require_writeable(given)
        for number in copies:
            others = range(len(given)) if number in self._written else self._written
            if any(other != number and _share_memory(given[number], given[other]) for other in others):
                problem = "must be copied, for its alignment, byte order or layout, but shares memory that is written"
                raise InputError(f"argument {self._names[number]!r} {problem}")
            if number in self._written and may_repeat_elements(given[number]):
                raise InputError(f"argument {self._names[number]!r} must be copied, but has elements that share memory")
        try:
            return self._run(self._mode_for(passed), nested(self.kinds, iter(passed)), arguments)
        finally:
            for number in copies:
                if number in self._written:
                    given[number][...] = passed[number]

    def queue(self, accepted: tuple[Any, ...], arguments: tuple[Any, ...], stream: Stream) -> Any:
        """For arrays that lie on the GPU."""
        require_not_capturing(stream)
        values = flattened(accepted)
        for if_apart in (Mode.FAST, Mode.GENERAL):
            # A mode may write what the one before did not.
            self._mode(if_apart)
            entry, assemble = self._mode(mode := Mode.OVERLAPPING if may_overlap(values, self._written) else if_apart)
            self._require_writeable(values)
            if not all(map(is_whole, entry.convention.description.outcomes)):
                raise InputError("with arrays on the GPU, a kernel cannot return a view or anything complex")
            answer = launch(entry, mode, self.kinds, values, stream)
            if type(answer) is list:
                return assemble(answer, arguments)
            if answer[0] != Status.BROKEN_ASSUMPTION:
                break
        raise self._error(*answer)

    def _require_writeable(self, values: Sequence[Any]) -> None:
        for number in self._written:
            value = values[number]
            if not (value.flags.writeable if isinstance(value, np.ndarray) else value.is_writable):
                raise ValueError(f"assignment destination is read-only: argument {self._names[number]!r}")

    def _mode_for(self, values: Sequence[Any], if_apart: Mode = Mode.FAST) -> Mode:
        for number in self._written:
            for other, value in enumerate(values):
                if other != number and _share_memory(values[number], value):
                    return Mode.OVERLAPPING
        return if_apart

    def _run(self, mode: Mode, passed: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        entry, assemble = self._mode(mode)
        if (answer := entry.trusted(passed)) is NotImplemented:
            self._require_writeable(flattened(passed))
            entry.code.native.open()  # A fork closes it.
            answer = entry.trusted(passed)
            assert answer is not NotImplemented
        if type(answer) is tuple:
            assert mode is Mode.FAST or answer[0] != Status.BROKEN_ASSUMPTION
            return self._recover(answer, passed, arguments)
        return None if answer is None else assemble(answer, arguments)

    def _recover(self, failure: tuple[int, bytes], passed: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
        status, message = failure
        if status == Status.BROKEN_ASSUMPTION:
            self._mode(mode := Mode.GENERAL)
            # The assumptions may have ruled out a write.
            if self._written != self._written_if_fast:
                mode = self._mode_for(flattened(passed), if_apart=mode)
            return self._run(mode, passed, arguments)
        if status == SPANS_MEET:
            return self._run(self._mode_for(flattened(passed)), passed, arguments)
        if status == REPEATS_ELEMENTS:
            return self._run(Mode.OVERLAPPING, passed, arguments)
        raise self._error(status, message)

    def _error(self, status: int, message: bytes) -> BaseException:
        if status == Status.OUT_OF_MEMORY:
            return MemoryError(message.decode())
        return exception_for(message.decode(errors="replace"), self.references.exceptions) or error_for(status, message)


def _as_kind(value: Any, kind: Kind) -> Any:
    if isinstance(kind, ConstantKind):
        return kind.value  # Native code knows it by its identity.
    if not isinstance(kind, ArrayKind) or (is_readable(value) and _lies_as(value, kind.layout)):
        return value
    return np.array(value, kind.dtype, order="F" if kind.layout is Layout.FORTRAN else "C")


def _lies_as(array: NDArray[Any], layout: Layout) -> bool:
    if layout is Layout.FORTRAN:
        return array.flags.f_contiguous
    return layout is Layout.STRIDED or layout_of(array) in (Layout.C, layout)


def _share_memory(first: Any, second: Any) -> bool:
    if not isinstance(first, np.ndarray) or not isinstance(second, np.ndarray):
        return False
    try:
        return np.shares_memory(first, second, max_work=_MAX_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def stands_alone(array: NDArray[Any], values: Sequence[Any]) -> bool:
    """Whether a copy can take its place among these arguments, whichever of them are written."""
    return not may_repeat_elements(array) and sum(_share_memory(array, value) for value in values) <= 1
