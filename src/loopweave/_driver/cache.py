"""The disk cache of compiled models. It is disposable: whatever goes wrong with it costs only a compile.

An entry is named by a digest of the model, the options, the processor, the compiler and the model's
external data. Which files hold that data is known only after parsing, so a small list, named by the
digest of all the rest, records them. Files appear by renaming and carry a checksum, so processes need
no lock.
"""

from __future__ import annotations

import functools
import itertools
import json
import logging
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from loopweave._driver.options import Options
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.signature import Signature
from loopweave._support.errors import LoopweaveError
from loopweave._support.files import PARTIAL_SUFFIX, write_atomically
from loopweave._support.mapping import digest, map_file, read_once
from loopweave._support.source import Source

_DEFAULT_LIMIT_MB = 8192
_PAGE = 4096
_CHECKSUM_BYTES = 16
_OUR_FILES = re.compile(rf"\.?[0-9a-f]{{32}}\.(model|files)(\.\w+{re.escape(PARTIAL_SUFFIX)})?")
_ABANDONED_SECONDS = 3600

_log = logging.getLogger("loopweave")


@functools.cache
def _compiler_digest() -> bytes:
    """Of the source itself, since one version number can cover many commits."""
    import llvmlite  # Not at the top, so that `loopweave.load` runs without it.

    files = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".ll"))
    return digest([llvmlite.__version__.encode(), *(path.read_bytes() for path in files)])


def _limit_bytes() -> int:
    setting = os.environ.get("LOOPWEAVE_CACHE_MB") or str(_DEFAULT_LIMIT_MB)
    if not setting.isdecimal():
        raise LoopweaveError(f"LOOPWEAVE_CACHE_MB must be a whole number of megabytes, not {setting!r}")
    return int(setting) << 20


class CacheSlot:
    """The place in the cache of one model under one set of options."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._limit = source, _limit_bytes()
        self._folder = Path(os.environ.get("LOOPWEAVE_CACHE") or platformdirs.user_cache_dir("loopweave")).expanduser()
        # The name is a part because run-time error messages carry it.
        self._key = digest([_compiler_digest(), ascii((options, source.name)).encode(), source.model.digest])
        self._list = self._folder / f"{self._key.hex()}.files"

    def _entry(self, locations: Sequence[str]) -> Path:
        contents = (self._source.external(location).digest for location in locations)
        return self._folder / f"{digest([self._key, *contents]).hex()}.model"

    def load(self) -> Artifact | None:
        try:
            locations, _ = _read(self._list)
            if locations and self._source.folder is None:
                return None
            entry = self._entry(locations)
            (signature, lengths, placements), payload = _read(entry)
        except (OSError, ValueError):
            return None
        with suppress(OSError):
            for path in (self._list, entry):
                os.utime(path)
        objects = []
        for length in lengths:
            objects.append(bytes(payload[len(payload) - length :]))
            payload = payload[: len(payload) - length]
        return Artifact(Signature.from_json(signature), tuple(objects), np.frombuffer(payload, np.uint8), placements)

    def store(self, artifact: Artifact) -> None:
        size = artifact.weights.nbytes + sum(map(len, artifact.objects)) + 3 * _PAGE
        if size > self._limit or self._source.was_touched():
            return
        locations = list(self._source.externals)
        manifest = [artifact.signature.to_json(), [len(image) for image in artifact.objects], artifact.placements]
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(self._entry(locations), manifest, [*artifact.weight_pieces(), *reversed(artifact.objects)])
            _write(self._list, locations, [])
            self._evict()
        except OSError as error:
            _log.warning("loopweave: cannot write to the cache in %s: %s", self._folder, error.strerror)

    def _evict(self) -> None:
        """Drop the files used longest ago. A process that has one mapped keeps its pages."""
        found: list[tuple[float, int, Path]] = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if _OUR_FILES.fullmatch(path.name):
                    status = path.stat()
                    if path.suffix != PARTIAL_SUFFIX:
                        found.append((status.st_mtime, status.st_size, path))
                    elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
                        path.unlink()
        used = 0
        for _, size, path in sorted(found, reverse=True):
            if (used := used + size) > self._limit:
                path.unlink(missing_ok=True)


def _write(path: Path, manifest: Any, payload: Sequence[Any]) -> None:
    """A checksum of the name and the rest, the length of a JSON manifest, that, and a page-aligned payload."""
    text = json.dumps(manifest).encode()
    text += b" " * (-(_CHECKSUM_BYTES + 8 + len(text)) % _PAGE)
    parts = [len(text).to_bytes(8, "little"), text, *payload]
    with write_atomically(path) as file:
        file.writelines([digest([path.name.encode(), *parts]), *parts])


def _read(path: Path) -> tuple[Any, memoryview]:
    data = map_file(path)
    checksum, rest = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    if checksum != digest(itertools.chain([path.name.encode()], read_once(data, _CHECKSUM_BYTES))):
        raise ValueError("damaged")
    end = 8 + int.from_bytes(rest[:8], "little")
    return json.loads(bytes(rest[8:end])), rest[end:]
