"""The files of the disk cache. They appear by renaming and carry a checksum, so processes need no lock."""

from __future__ import annotations

import functools
import itertools
import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopweave._support.errors import LoopweaveError
from loopweave._support.files import PARTIAL_SUFFIX, write_atomically
from loopweave._support.mapping import digest, map_file, read_once

PAGE = 4096
_DEFAULT_LIMIT_MB = 8192
_CHECKSUM_BYTES = 16
# Kernels are many and small, so they have a folder and a share of the limit of their own.
_KERNELS_SHARE = 64
_OUR_FILES = re.compile(rf"\.?[0-9a-f]{{32}}\.(model|files|kernel|seen|object)(\.\w+{re.escape(PARTIAL_SUFFIX)})?")
_ABANDONED_SECONDS = 3600


@functools.cache
def compiler_digest() -> bytes:
    """Of the source itself, since one version number can cover many commits."""
    import llvmlite  # Not at the top, so that `loopweave.load` runs without it.

    found = os.walk(Path(__file__).parents[1])
    paths = sorted(f"{folder}/{name}" for folder, _, names in found for name in names if name.endswith((".py", ".ll")))
    contents = [llvmlite.__version__.encode()]
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            contents.append(file.read())
    return digest(contents)


def cache_folder() -> Path:
    if setting := os.environ.get("LOOPWEAVE_CACHE"):
        return Path(setting).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("loopweave"))


def kernel_folder() -> Path:
    return cache_folder() / "kernels"


def limit_bytes() -> int:
    setting = os.environ.get("LOOPWEAVE_CACHE_MB") or str(_DEFAULT_LIMIT_MB)
    if not setting.isdecimal():
        raise LoopweaveError(f"LOOPWEAVE_CACHE_MB must be a whole number of megabytes, not {setting!r}")
    return int(setting) << 20


def add_entries(entries: Sequence[tuple[Path, Any, Sequence[Any]]], limit: int) -> None:
    """Each is a path, a manifest and a payload. A cache that cannot be written to is worth only a warning."""
    try:
        _add(entries, limit)
    except OSError as error:
        import logging

        folder = cache_folder()
        logging.getLogger("loopweave").warning("loopweave: cannot write to the cache in %s: %s", folder, error.strerror)


def add_kernel_entries(entries: Sequence[tuple[str, Any, Sequence[Any]]]) -> None:
    """As `add_entries`, with names for paths. The model's own entry follows, and gives the warning if one is due."""
    if limit := limit_bytes() // _KERNELS_SHARE:
        with suppress(OSError):
            _add([(kernel_folder() / name, *rest) for name, *rest in entries], limit)


def _add(entries: Sequence[tuple[Any, ...]], limit: int) -> None:
    folder = entries[0][0].parent
    for needed in (cache_folder(), folder):
        needed.mkdir(mode=0o700, parents=True, exist_ok=True)
    for entry in entries:
        _write_entry(*entry)
    _evict(folder, limit)


def _evict(folder: Path, limit: int) -> None:
    """Drop the files used longest ago. A process that has one mapped keeps its pages."""
    found: list[tuple[float, int, Path]] = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if _OUR_FILES.fullmatch(path.name):
                status = path.stat()
                if path.suffix != PARTIAL_SUFFIX:
                    found.append((status.st_mtime, status.st_size, path))
                elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
    used = 0
    for _, size, path in sorted(found, reverse=True):
        if (used := used + size) > limit:
            path.unlink(missing_ok=True)


def _write_entry(path: Path, manifest: Any, payload: Sequence[Any]) -> None:
    """A checksum of the name and the rest, the length of a JSON manifest, that, and a page-aligned payload."""
    text = json.dumps(manifest).encode()
    text += b" " * (-(_CHECKSUM_BYTES + 8 + len(text)) % PAGE)
    parts = [len(text).to_bytes(8, "little"), text, *payload]
    with write_atomically(path) as file:
        file.writelines([digest([path.name.encode(), *parts]), *parts])


def read_used_entry(path: Path) -> tuple[Any, memoryview]:
    """It then counts as the latest to be used."""
    entry = read_entry(path)
    with suppress(OSError):
        os.utime(path)
    return entry


def read_entry(path: Path) -> tuple[Any, memoryview]:
    data = map_file(path)
    checksum, rest = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    if checksum != digest(itertools.chain([path.name.encode()], read_once(data, _CHECKSUM_BYTES))):
        raise ValueError("damaged")
    end = 8 + int.from_bytes(rest[:8], "little")
    return json.loads(bytes(rest[8:end])), rest[end:]
