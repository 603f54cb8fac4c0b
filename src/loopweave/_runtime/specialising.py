"""Chooses the variant for feeds that the code at hand does not suit, so that new shapes soon need no new compile."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence

from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.signature import Port, SpecialisationKey

_MAX_REMEMBERED = 1024


def with_sizes(key: SpecialisationKey, sizes: Mapping[str, int]) -> SpecialisationKey:
    return key._replace(sizes=(*key.sizes, *sizes.items()))


class History:
    """What the feeds of one model have needed so far."""

    def __init__(self) -> None:
        self._first_sizes: dict[tuple[SpecialisationKey, tuple[str, ...]], dict[str, int]] = {}
        self._names: dict[tuple[str, int], str] = {}
        self._lock = threading.Lock()
        watch_forks(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def past_assumption(self, key: SpecialisationKey, involved: Mapping[str, int]) -> list[SpecialisationKey]:
        """The keys to try in turn, for sizes that break an assumption of the code for `key`."""
        # A size of 0 or 1 is nearly always the cause, and the others can then stay dynamic.
        if small := {name: size for name, size in involved.items() if size <= 1}:
            return [with_sizes(key, small)]
        if len(self._first_sizes) >= _MAX_REMEMBERED:
            self._first_sizes = {}
        # Fixed sizes give the best code, and the quickest refusal of wrong feeds. A second set suggests many more.
        is_first = self._first_sizes.setdefault((key, tuple(involved)), dict(involved)) == involved
        fixed, loose = with_sizes(key, involved), tuple(sorted({*key.loose, *involved}))
        return [fixed] if loose == key.loose or (is_first and not key.loose) else [key._replace(loose=loose), fixed]

    def with_names_apart(
        self, key: SpecialisationKey, ports: Sequence[Port], shapes: Iterable[tuple[int, ...]]
    ) -> SpecialisationKey:
        """Axes of one name go on sharing a symbol unless their sizes have ever differed.

        The compiler then still knows which sizes are equal, and there is at most one compile for each axis.
        """
        renamed, groups = [], dict[str, dict[int, str]]()
        with self._lock:
            for port, shape in zip(ports, shapes):
                for axis, (declared, size) in enumerate(zip(port.shape, shape)):
                    if isinstance(declared, int):
                        continue
                    old = self._names.get((port.name, axis), str(declared))
                    by_size = groups.setdefault(old, {size: old})
                    new = self._names[port.name, axis] = by_size.setdefault(size, f"{port.name}[{axis}]")
                    if new != str(declared):
                        renamed.append((port.name, axis, new))
        return key._replace(renamed=tuple(renamed))
