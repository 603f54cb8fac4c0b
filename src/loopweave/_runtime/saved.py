"""`loopweave.load`. It needs nothing of the compiler."""

from __future__ import annotations

import ctypes
import os
import platform
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from loopweave._runtime.code import CHECK_PROCESSOR, open_library
from loopweave._runtime.container import unpack, write_files
from loopweave._runtime.executable import Executable
from loopweave._runtime.model import Model
from loopweave._support.cores import thread_count
from loopweave._support.errors import BackendError, LoopweaveError, ModelError
from loopweave._support.mapping import map_descriptor, open_for_mapping
from loopweave._support.signature import Signature


def load(path: str | os.PathLike[str], threads: int | None = None) -> Model:
    """Load a model that `Model.save` wrote. The file is machine code, so load only those that you trust.

    Args:
        path: The library.
        threads: By default, the cores that this process may use.

    Raises:
        LoopweaveError: If the file is not a whole saved model, or this machine cannot run it.
    """
    try:
        saved = SavedFile(os.fsdecode(path), open_for_mapping(Path(path)), threads)
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{path}: cannot read the saved model: {getattr(error, 'strerror', error)}") from None
    return saved.load()


class SavedFile:
    """It holds the file open, so it does not mind if that is replaced or deleted."""

    specialise = None

    def __init__(self, name: str, descriptor: int, threads: int | None) -> None:
        weakref.finalize(self, os.close, descriptor)
        self._name, self._descriptor, self._threads = name, descriptor, threads
        self._data = map_descriptor(descriptor)
        self._contents = unpack(self._data, name)

    def load(self) -> Model:
        manifest, count = self._contents.manifest, thread_count(self._threads)
        hint = "save it for this machine's instruction set, with cpu= or --cpu"
        if (wanted := manifest["architecture"]) != platform.machine():
            raise BackendError(f"{self._name}: it is code for {wanted}, and this is {platform.machine()}", hint=hint)
        try:
            code = open_library(self._descriptor)
        except OSError as error:
            raise BackendError(f"{self._name}: cannot load the library: {error}") from None
        if (problem := ctypes.CFUNCTYPE(ctypes.c_char_p)(code.addresses[CHECK_PROCESSOR])()) is not None:
            code.close()
            raise BackendError(f"{self._name}: {problem.decode()}", hint=hint)
        weights = np.frombuffer(self._contents.weights, np.uint8)
        return Model(Executable(Signature.from_json(manifest["signature"]), code, weights, count), self)

    def save(self, path: Path, name: str | None, cpu: str | None) -> None:
        if name is not None or cpu is not None:
            raise LoopweaveError("a model that was loaded can be saved only as it is, with no name or cpu")
        write_files(path, [self._data], self._contents.manifest["header"])

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._name, bytes(self._data), self._threads)


def _from_bytes(name: str, data: bytes, threads: int | None) -> SavedFile:
    with open(os.memfd_create("loopweave"), "wb") as file:
        file.write(data)
        file.flush()
        return SavedFile(name, os.dup(file.fileno()), threads)
