"""The bytes of a model and of the files that it refers to, without parsing them."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopweave._support.errors import LocatedError, LoopweaveError, ModelError
from loopweave._support.mapping import map_file

_Version = tuple[int, int, int]


@dataclass
class Source:
    name: str
    data: memoryview
    folder: Path | None = None
    externals: dict[str, memoryview] = field(default_factory=dict)
    """The external data files that have been asked for."""
    versions: dict[Path, _Version | None] = field(default_factory=dict)
    """Of each file, from just before it was mapped."""

    @property
    def is_mlir(self) -> bool:
        return self.name.lower().endswith(".mlir")

    def external(self, location: str) -> memoryview:
        assert self.folder is not None
        if location not in self.externals:
            # In Hugging Face's cache a model and its data are both links, into one other folder.
            homes = (
                Path(os.path.realpath(self.folder)),
                Path(os.path.realpath(self.folder / Path(self.name).name)).parent,
            )
            if not any(Path(os.path.realpath(self.folder / location)).is_relative_to(home) for home in homes):
                raise OSError(errno.EACCES, "a link leads out of the model's folder")
            self.versions[self.folder / location] = _version_of(self.folder / location)
            self.externals[location] = map_file(self.folder / location)
        return self.externals[location]

    def has_changed(self) -> bool:
        return _has_changed(self.versions)

    def with_data(self, data: bytes) -> Source:
        """Another graph that has the same external data."""
        return Source(self.name, memoryview(data), self.folder)

    @property
    def is_file(self) -> bool:
        return self.folder is not None and self.folder / Path(self.name).name in self.versions

    def reference(self) -> Reference:
        return Reference(self.name, self.folder, dict(self.versions), None if self.is_file else self.data.obj)


@dataclass(frozen=True)
class Reference:
    """A way to get the very same model again that keeps no file open."""

    name: str
    folder: Path | None
    versions: dict[Path, _Version | None]
    data: Any
    """The bytes of a model that came from no file."""

    def open(self) -> Source:
        if self.data is not None or self.folder is None:
            return Source(self.name, memoryview(self.data), self.folder)
        if _has_changed(self.versions):
            raise ModelError(f"{self.name}: this needs another compile, but the model's files have changed or are gone")
        return Source(
            self.name, map_file(self.folder / Path(self.name).name), self.folder, versions=dict(self.versions)
        )


def _version_of(path: Path) -> _Version | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _has_changed(versions: dict[Path, _Version | None]) -> bool:
    return any(version is None or version != _version_of(path) for path, version in versions.items())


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
            versions = {path: _version_of(path)}
            return Source(name, map_file(path), path.parent, versions=versions)
        except (OSError, ValueError) as error:
            raise ModelError(f"{name}: cannot read the model: {getattr(error, 'strerror', error)}") from None
    if isinstance(model, bytes | bytearray | memoryview):
        return Source("<bytes>", memoryview(bytes(model)))
    if type(model).__name__ != "ModelProto":
        raise LoopweaveError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    try:
        return Source("<ModelProto>", memoryview(model.SerializeToString()))
    except Exception as error:
        raise ModelError(f"<ModelProto>: {error}", hint="save it with external data, and compile its path") from None
