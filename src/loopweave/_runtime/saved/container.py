"""The file of a saved model. docs/deploying.md gives its layout."""

from __future__ import annotations

import contextlib
import itertools
import json
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from loopweave._runtime.saved.elf import Image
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
_LEAST_PAGE = 4096
_MAX_CODE_BYTES = 64 << 20
_LASTING = "lasting_checksum"
_MALFORMED = (struct.error, LookupError, OverflowError, TypeError, ValueError)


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
    lasting = _lasting_checksum(Image(library).loaded_sections(len(library)), weights, manifest)
    payload: list[Any] = [*weights, json.dumps(manifest | {_LASTING: lasting}).encode()]
    parts = [Image(library).with_payload(sum(map(len, payload)) + FOOTER_BYTES, _ALIGNMENT), *payload]
    footer = Footer(identity, digest(parts), len(parts[0]), sum(map(len, parts[:-1])), version)
    return [*parts, _FOOTER.pack(*footer)]


def _lasting_checksum(sections: Sequence[bytes], weights: Iterable[Any], manifest: dict[str, Any]) -> str:
    """Of all that `strip` leaves as it is."""
    described = json.dumps({key: value for key, value in manifest.items() if key != _LASTING})
    return digest(itertools.chain(sections, weights, [described.encode()])).hex()


def checksum_of(data: memoryview) -> bytes:
    return digest(read_once(data[:-FOOTER_BYTES]))


def _footer_before(data: memoryview, end: int) -> Footer | None:
    if not FOOTER_BYTES <= end <= len(data):
        return None
    return footer if (footer := Footer(*_FOOTER.unpack(data[end - FOOTER_BYTES : end]))).magic == MAGIC else None


def _find_footer(data: memoryview, name: str) -> tuple[Footer, int, int]:
    """With the offsets at which the weights start and the footer ends. In a stripped file, section headers follow."""
    if (footer := _footer_before(data, len(data))) is not None:
        return footer, footer.weights_start, len(data)
    if bytes(data[:4]) != b"\x7fELF":
        raise ModelError(f"{name}: this is not a saved model", hint="loopweave.compile takes ONNX models")
    with contextlib.suppress(*_MALFORMED):
        start, end = Image(data).last_segment()
        if (footer := _footer_before(data, end)) is not None:
            return footer, start, end
    is_ours = MARKER.encode() in bytes(data[:_MAX_CODE_BYTES])
    raise ModelError(f"{name}: {MARKER if is_ours else 'this library is not a saved model, or it is cut short'}")


def unpack(data: memoryview, name: str) -> Contents:
    footer, start, end = _find_footer(data, name)
    if footer.version > KERNEL_FORMAT_VERSION:
        problem = f"it is of format {footer.version}, which is newer than this loopweave's {KERNEL_FORMAT_VERSION}"
        raise ModelError(f"{name}: {problem}", hint="upgrade loopweave")
    middle, checksum, is_stripped = (
        start + footer.manifest_start - footer.weights_start,
        checksum_of(data),
        end < len(data),
    )
    is_ordered = start <= middle < end and not start % (_LEAST_PAGE if is_stripped else _ALIGNMENT)
    if is_ordered and (is_stripped or checksum == footer.checksum):
        with contextlib.suppress(*_MALFORMED):
            manifest, weights = json.loads(bytes(data[middle : end - FOOTER_BYTES])), data[start:middle]
            # No checksum covers the version.
            is_kernel = footer.version == KERNEL_FORMAT_VERSION
            is_whole = len(weights) == manifest["weights"] and ("kinds" in manifest) == is_kernel
            if is_whole and is_stripped:
                sections = Image(data).loaded_sections(start)
                is_whole = manifest[_LASTING] == _lasting_checksum(sections, read_once(weights), manifest)
            if is_whole:
                return Contents(manifest, data[:start], weights, checksum, footer.version)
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
