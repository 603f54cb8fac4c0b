"""The disk cache of kernels. An entry is named by a digest of the function with all that it refers to, the kinds of
its arguments, the settings, the processor and the compiler."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from loopweave._driver.cache_files import PAGE, add_entries, cache_folder, compiler_digest, limit_bytes, read_used_entry
from loopweave._driver.kernels.compiled import Compiled, from_json, to_json
from loopweave._driver.kernels.request import Request
from loopweave._frontend.python.interface import Mode
from loopweave._support.mapping import digest


def _path(suffix: str, *key: Any) -> Path:
    return cache_folder() / f"{digest([compiler_digest(), ascii(key).encode()]).hex()}.{suffix}"


def _load(path: Path) -> tuple[Any, list[bytes]] | None:
    try:
        (manifest, lengths), payload = read_used_entry(path)
    except (OSError, ValueError):
        return None
    objects = []
    for length in lengths:
        objects.append(bytes(payload[:length]))
        payload = payload[length:]
    return manifest, objects


def _store(path: Path, manifest: Any, objects: Sequence[bytes]) -> None:
    if sum(map(len, objects)) + PAGE <= (limit := limit_bytes()):
        add_entries([(path, [manifest, [*map(len, objects)]], objects)], limit)


def cached_kernel(request: Request, mode: Mode, make: Callable[[], Compiled]) -> Compiled:
    settings, references = request.settings, request.references()
    machine = settings.target, settings.processor, settings.gpu
    path = _path("kernel", references.digest, to_json(request.kinds), mode, machine, settings.exact, settings.schedule)
    if found := _load(path):
        return Compiled(tuple(found[1]), from_json(found[0]))
    compiled = make()
    # Another thread may have rebound a global while the front end read it.
    if references.are_current():
        _store(path, to_json(compiled.convention), compiled.objects)
    return compiled


def cached_object(key: Any, make: Callable[[], bytes]) -> bytes:
    """For the parts of the runtime, which take longer to compile than a small kernel."""
    if found := _load(path := _path("object", key)):
        return found[1][0]
    _store(path, None, [image := make()])
    return image


def is_new(function: FunctionType) -> bool:
    """Whether the cache has not met this code before. From now on it has."""
    code = function.__code__
    path = _path("seen", code.co_filename, code.co_firstlineno, code.co_code, code.co_names, code.co_linetable)
    with suppress(OSError):
        if path.exists():
            return False
        if limit_bytes():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch()
    return True
