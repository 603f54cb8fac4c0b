"""Opens a saved model or kernel. It needs nothing of the compiler."""

from __future__ import annotations

import ctypes
import os
import platform
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loopweave._runtime import program
from loopweave._runtime.code import CHECK_PROCESSOR, Code, open_library
from loopweave._runtime.executable import Allocate, Arguments, Arrays, Executable
from loopweave._runtime.model import Model
from loopweave._runtime.native_program import Segment
from loopweave._runtime.platform.linux import private_file
from loopweave._runtime.saved import format1
from loopweave._runtime.saved.container import KERNEL_FORMAT_VERSION, checksum_of, unpack, write_files
from loopweave._runtime.saved.elf import Image
from loopweave._runtime.signature import Signature
from loopweave._support.errors import BackendError, LoopweaveError, ModelError
from loopweave._support.mapping import map_descriptor, open_for_mapping
from loopweave._target.cores import thread_count


def open_saved(path: str | os.PathLike[str], threads: int | None = None) -> SavedFile:
    try:
        name, descriptor = os.fsdecode(path), open_for_mapping(Path(path))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{path}: cannot read the saved model: {getattr(error, 'strerror', error)}") from None
    try:
        return SavedFile(name, descriptor, threads)
    except OSError as error:
        raise ModelError(f"{path}: cannot read the saved model: {error.strerror}") from None


class SavedFile:
    """It holds the file open, so it does not mind if that is replaced or deleted."""

    def __init__(self, name: str, descriptor: int, threads: int | None) -> None:
        weakref.finalize(self, os.close, descriptor)
        self._name, self._descriptor, self._threads = name, descriptor, threads
        self._stamp = self._current_stamp()
        self._data = map_descriptor(descriptor)
        self._contents = unpack(self._data, name)
        self.manifest, self.holds_kernel = self._contents.manifest, self._contents.version == KERNEL_FORMAT_VERSION

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_ctime_ns

    def _require_unchanged(self) -> None:
        """The weights are mapped, so a write to the file would give this model's code those of another."""
        if (stamp := self._current_stamp()) == self._stamp:
            return
        # The time also moves when the file is renamed or touched, so the contents decide.
        if stamp[0] != len(self._data) or checksum_of(self._data) != self._contents.checksum:
            hint = "load it again; to update a file that is in use, rename the new one over it"
            raise ModelError(f"{self._name}: it was overwritten after it was loaded", hint=hint)
        self._stamp = stamp

    def thread_count(self) -> int:
        return thread_count(self._threads)

    def open_code(self, functions: Sequence[str]) -> Code:
        hint = "save it for this machine's instruction set, with cpu= or --cpu"
        if (wanted := self.manifest["architecture"]) != platform.machine():
            raise BackendError(f"{self._name}: it is code for {wanted}, and this is {platform.machine()}", hint=hint)
        image = Image(self._contents.library).without_missing_segments()
        self._require_unchanged()
        try:
            code = open_library(image, [*functions, CHECK_PROCESSOR])
        except OSError as error:
            raise BackendError(f"{self._name}: cannot load the library: {error}") from None
        if (problem := ctypes.CFUNCTYPE(ctypes.c_char_p)(code.addresses[CHECK_PROCESSOR])()) is not None:
            code.close()
            raise BackendError(f"{self._name}: {problem.decode()}", hint=hint)
        return code

    def load(self) -> Model:
        if self.holds_kernel:
            raise ModelError(f"{self._name}: it is a saved kernel, not a model", hint="call it from Python, or from C")
        count, is_format_1 = self.thread_count(), self._contents.version == 1
        weights = np.frombuffer(self._contents.weights, np.uint8)
        signature = Signature.from_json(self.manifest["signature"])
        code = self.open_code(format1.FUNCTIONS if is_format_1 else program.functions_of(signature, is_saved=True))
        executable: Executable
        if is_format_1:
            executable = format1.Format1Program(signature, code, weights, count)
        else:
            executable = program.Program(signature, code, [Segment(weights)], count)
        return Model(_CheckedExecutable(executable, self._require_unchanged), self)

    def save(self, path: Path, name: str | None, cpu: str | Sequence[str] | None) -> None:
        if name is not None or cpu is not None:
            raise LoopweaveError("a model that was loaded can be saved only as it is, with no name or cpu")
        self._require_unchanged()
        write_files(path, [self._data], self.manifest["header"])

    def __reduce__(self) -> tuple[Any, ...]:
        self._require_unchanged()
        return _from_bytes, (self._name, bytes(self._data), self._threads)


class _CheckedExecutable(Executable):
    """It checks before a run, since a shortened file cannot be read, and after, for a write in the meantime."""

    def __init__(self, inner: Executable, check: Callable[[], None]) -> None:
        super().__init__(inner.signature)
        self._inner, self._check, self.device_calls = inner, check, inner.device_calls

    def arguments_for(self, byte_counts: Sequence[int], sizes: Sequence[int]) -> Arguments:
        return self._inner.arguments_for(byte_counts, sizes)

    def call(self, arguments: Arguments, inputs: Arrays, outputs: Arrays, allocate: Allocate) -> Arrays:
        self._check()
        results = self._inner.call(arguments, inputs, outputs, allocate)
        self._check()
        return results


def _from_bytes(name: str, data: bytes, threads: int | None) -> SavedFile:
    with private_file(data) as descriptor:
        return SavedFile(name, os.dup(descriptor), threads)
