"""The disk cache of compiled models. It is disposable: whatever goes wrong with it costs only a compile.

An entry is named by a digest of the model, the options, the processor, the compiler and the model's
external data. Which files hold that data is known only after parsing, so a small list, named by the
digest of all the rest, records them.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path

import numpy as np

from loopweave._driver.cache_files import (
    PAGE,
    add_entries,
    add_kernel_entries,
    cache_folder,
    compiler_digest,
    kernel_folder,
    limit_bytes,
    read_used_entry,
)
from loopweave._driver.options import Options
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.signature import Signature
from loopweave._support.mapping import digest
from loopweave._support.source import Source
from loopweave._target.cpu import Target, assume_host, host


def recall_host() -> None:
    def stored() -> Target | None:
        with suppress(OSError, ValueError):
            fields, _ = read_used_entry(_host_entry())
            return Target(**fields | {"features": tuple(fields["features"])})
        return None

    assume_host(stored)


def _host_entry() -> Path:
    """Machines may share a cache. NumPy asks the processor itself, so it also tells an emulated one apart."""
    with open("/proc/cpuinfo") as lines:
        first_core = [line for line in takewhile(str.strip, lines) if not line.lower().startswith(("cpu mhz", "bogo"))]
    described = ascii((first_core, np.show_config("dicts"))).encode()
    return kernel_folder() / f"{digest([compiler_digest(), described]).hex()}.object"


class CacheSlot:
    """The place in the cache of one model under one set of options."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._limit = source, limit_bytes()
        self._folder = cache_folder()
        # The name is a part because run-time error messages carry it.
        self._key = digest([compiler_digest(), ascii((options, source.name)).encode(), source.model.digest])
        self._list = self._folder / f"{self._key.hex()}.files"

    def _entry(self, locations: Sequence[str]) -> Path:
        contents = (self._source.external(location).digest for location in locations)
        return self._folder / f"{digest([self._key, *contents]).hex()}.model"

    def load(self) -> Artifact | None:
        try:
            locations, _ = read_used_entry(self._list)
            if not all(map(self._source.can_locate, locations)):
                return None
            entry = self._entry(locations)
            (signature, lengths, placements), payload = read_used_entry(entry)
        except (OSError, ValueError):
            return None
        objects = []
        for length in lengths:
            objects.append(bytes(payload[len(payload) - length :]))
            payload = payload[: len(payload) - length]
        library, *objects = objects
        weights = np.frombuffer(payload, np.uint8)
        return Artifact(Signature.from_json(signature), tuple(objects), weights, placements, library=library)

    def store(self, artifact: Artifact) -> None:
        size = artifact.weights.nbytes + sum(map(len, artifact.objects)) + len(artifact.library) + 3 * PAGE
        if size > self._limit or self._source.was_touched():
            return
        locations = list(self._source.externals)
        images = [artifact.library, *artifact.objects]
        manifest = [artifact.signature.to_json(), [*map(len, images)], artifact.placements]
        payload = [*artifact.weight_pieces(), *reversed(images)]
        add_entries([(self._entry(locations), manifest, payload), (self._list, locations, [])], self._limit)
        with suppress(OSError):
            add_kernel_entries([(_host_entry().name, asdict(host()), [])])
