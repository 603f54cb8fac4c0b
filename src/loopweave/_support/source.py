"""The bytes of a model and of the files that it refers to, without parsing them."""

from __future__ import annotations

import mmap
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopweave._support.errors import LocatedError, LoopweaveError, MissingModel, ModelError
from loopweave._support.mapping import digest, map_file, read_once


class Contents:
    """Bytes, with their digest from before anything read them. Those of a file change when it is written in place."""

    def __init__(self, origin: Path | bytes) -> None:
        self.origin = origin
        self.path = origin if isinstance(origin, Path) else None
        self._stamp = self._current_stamp()
        self.data = map_file(origin) if isinstance(origin, Path) else memoryview(origin)
        self.digest = digest(read_once(self.data))

    def _current_stamp(self) -> tuple[int, int] | None:
        if self.path is None:
            return None
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        # Unlike the time of modification, this one cannot be set back.
        return status.st_ino, status.st_ctime_ns

    def was_touched(self) -> bool:
        """Also true if the bytes were changed and changed back."""
        return self._current_stamp() != self._stamp

    def was_overwritten(self) -> bool:
        if not isinstance(mapping := self.data.obj, mmap.mmap):
            return False
        return mapping.size() != len(self.data) or digest(read_once(self.data)) != self.digest


@dataclass
class Source:
    name: str
    model: Contents
    folder: Path | None = None
    externals: dict[str, Contents] = field(default_factory=dict)
    """The external data files that have been asked for."""
    supplied: dict[str, Any] = field(default_factory=dict)
    """External data that is in memory, by its location. It comes before any file."""
    is_aten: bool = False
    """It is a program of PyTorch's ops, as `_frontend/torch` reads it."""

    @property
    def data(self) -> memoryview:
        return self.model.data

    @property
    def size(self) -> int:
        """With the external data that is in memory."""
        return len(self.data) + sum(map(len, self.supplied.values()))

    @property
    def is_mlir(self) -> bool:
        return self.name.lower().endswith(".mlir")

    @property
    def is_file(self) -> bool:
        return self.model.path is not None

    def can_locate(self, location: str) -> bool:
        return self.folder is not None or os.path.normpath(location) in self.supplied

    def external(self, location: str) -> Contents:
        """Links are followed wherever they lead, as Hugging Face's cache needs. The caller judges the text."""
        if location not in self.externals:
            if (data := self.supplied.get(os.path.normpath(location))) is not None:
                self.externals[location] = Contents(data)
            else:
                assert self.folder is not None
                self.externals[location] = Contents(self.folder / location)
        return self.externals[location]

    def was_touched(self) -> bool:
        return any(contents.was_touched() for contents in (self.model, *self.externals.values()))

    def require_unchanged(self) -> None:
        """A compile may otherwise have read some of the old weights and some of the new."""
        for contents in (self.model, *self.externals.values()):
            if contents.was_overwritten():
                raise ModelError(f"{self.name}: {str(contents.path)!r} was overwritten while it was being compiled")

    def with_data(self, data: bytes) -> Source:
        """Another graph that has the same external data."""
        return Source(self.name, Contents(data), self.folder, self.externals, self.supplied, self.is_aten)

    def reference(self) -> Reference:
        externals = {location: contents.digest for location, contents in self.externals.items()}
        return Reference(
            self.name, self.model.origin, self.folder, self.model.digest, externals, self.supplied, self.is_aten
        )


@dataclass(frozen=True)
class Reference:
    """A way to get the very same model again that keeps no file open."""

    name: str
    origin: Path | bytes
    folder: Path | None
    digest: bytes
    external_digests: dict[str, bytes]
    supplied: dict[str, Any]
    is_aten: bool = False

    def open(self) -> Source:
        with suppress(OSError):
            source = Source(self.name, Contents(self.origin), self.folder, supplied=self.supplied, is_aten=self.is_aten)
            externals = {location: source.external(location).digest for location in self.external_digests}
            if source.model.digest == self.digest and externals == self.external_digests:
                return source
        raise ModelError(f"{self.name}: this needs another compile, but the model's files have changed or are gone")


def decode_text(data: bytes | memoryview, name: str) -> str:
    try:
        return bytes(data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
        raise LocatedError(f"{name}:{line}:{column}: error: this is not UTF-8 text") from None


def open_source(model: Any) -> Source:
    if isinstance(model, str | os.PathLike):
        name = os.fsdecode(model)
        try:
            path = Path(name).absolute()
            return Source(name, Contents(path), path.parent)
        except (OSError, ValueError) as error:
            raise MissingModel(f"{name}: cannot read the model: {getattr(error, 'strerror', error)}") from None
    if isinstance(model, bytes | bytearray | memoryview):
        return Source("<bytes>", Contents(bytes(model)))
    if type(model).__name__ != "ModelProto":
        raise LoopweaveError(
            f"a model is a path, bytes, an onnx.ModelProto or an ExportedProgram, not {type(model).__name__}"
        )
    try:
        data = model.SerializeToString()
    except Exception as error:  # Each implementation of protobuf has its own error for a message of over 2 GB.
        raise ModelError(f"<ModelProto>: {error}", hint="save it with external data, and compile its path") from None
    return Source("<ModelProto>", Contents(data))
