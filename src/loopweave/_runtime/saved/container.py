"""The file of a saved model. docs/deploying.md gives its layout."""

from __future__ import annotations

import contextlib
import json
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from loopweave._support.errors import BackendError, LoopweaveError, ModelError
from loopweave._support.files import make_durable, write_atomically
from loopweave._support.mapping import digest, read_once

FORMAT_VERSION = 2
"""Of a model."""
KERNEL_FORMAT_VERSION = 3
"""Of a kernel, which is also the newest. Its pool is that of format 2."""
MAGIC = b"loopweav"
MARKER = "the weights of this loopweave model are lost: its file is cut short, or was stripped"
"""The message of a library that finds no footer. Finding it in a file tells such a library from a foreign one."""
_FOOTER = struct.Struct("<16s16sQQQ8s")
FOOTER_BYTES = _FOOTER.size
# The largest page of any system.
_ALIGNMENT = 1 << 16
_MAX_CODE_BYTES = 64 << 20


class Footer(NamedTuple):
    identity: bytes
    """The library holds the same, which ties it to these weights."""
    checksum: bytes
    weights_start: int
    manifest_start: int
    version: int = FORMAT_VERSION
    magic: bytes = MAGIC


@dataclass(frozen=True)
class Contents:
    manifest: dict[str, Any]
    library: memoryview
    weights: memoryview
    checksum: bytes
    version: int


def pack(
    library: bytes,
    weights: Sequence[memoryview],
    manifest: dict[str, Any],
    identity: bytes,
    version: int = FORMAT_VERSION,
) -> list[Any]:
    parts: list[Any] = [library + bytes(-len(library) % _ALIGNMENT), *weights, json.dumps(manifest).encode()]
    footer = Footer(identity, digest(parts), len(parts[0]), sum(map(len, parts[:-1])), version)
    return [*parts, _FOOTER.pack(*footer)]


def checksum_of(data: memoryview) -> bytes:
    return digest(read_once(data[:-FOOTER_BYTES]))


def unpack(data: memoryview, name: str) -> Contents:
    if len(data) < FOOTER_BYTES or (footer := Footer(*_FOOTER.unpack(data[-FOOTER_BYTES:]))).magic != MAGIC:
        if bytes(data[:4]) != b"\x7fELF":
            raise ModelError(f"{name}: this is not a saved model", hint="loopweave.compile takes ONNX models")
        is_ours = MARKER.encode() in bytes(data[:_MAX_CODE_BYTES])
        raise ModelError(f"{name}: {MARKER if is_ours else 'this library is not a saved model, or it is cut short'}")
    if footer.version > KERNEL_FORMAT_VERSION:
        problem = f"it is of format {footer.version}, which is newer than this loopweave's {KERNEL_FORMAT_VERSION}"
        raise ModelError(f"{name}: {problem}", hint="upgrade loopweave")
    is_ordered = footer.weights_start <= footer.manifest_start < len(data) and not footer.weights_start % _ALIGNMENT
    if is_ordered and checksum_of(data) == footer.checksum:
        with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):
            manifest = json.loads(bytes(data[footer.manifest_start : -FOOTER_BYTES]))
            weights = data[footer.weights_start : footer.manifest_start]
            # The checksum does not cover the version.
            if len(weights) == manifest["weights"] and ("kinds" in manifest) == (
                footer.version == KERNEL_FORMAT_VERSION
            ):
                return Contents(manifest, data[: footer.weights_start], weights, footer.checksum, footer.version)
    raise ModelError(f"{name}: it is damaged, or its weights do not belong to its code")


def write_files(path: Path, parts: Iterable[Any], header: str) -> None:
    """Both files are complete before either replaces an earlier one."""
    if not path.name or path.suffix == ".h":
        raise LoopweaveError(f"{path}: this is no name for a library", hint="use one such as model.so")
    try:
        with write_atomically(path.with_suffix(".h")) as declarations, write_atomically(path) as library:
            for file, contents in ((declarations, [header.encode()]), (library, parts)):
                file.writelines(contents)
                make_durable(file)
    except (OSError, ValueError) as error:
        raise BackendError(f"{path}: cannot save the model: {getattr(error, 'strerror', error)}") from None
