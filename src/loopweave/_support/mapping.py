"""Maps files into memory, and digests them without keeping their pages."""

import errno
import mmap
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

_PIECE = 8 << 20


def open_for_mapping(path: Path) -> int:
    # Opening a named pipe would otherwise wait for a writer.
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def map_descriptor(descriptor: int) -> memoryview:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a regular file")
    return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if status.st_size else b"")


def map_file(path: Path) -> memoryview:
    descriptor = open_for_mapping(path)
    try:
        return map_descriptor(descriptor)
    finally:
        os.close(descriptor)


def digest(parts: Iterable[Any]) -> bytes:
    state = xxhash.xxh3_128()
    for part in parts:
        state.update(part)
    return state.digest()


def release_pages(array: Any) -> None:
    """If the array lies in a mapped file, lets go of all that file's pages. They come back when they are next read."""
    owner = array
    while not isinstance(owner, memoryview | None):
        owner = getattr(owner, "base", None)
    if owner is not None and isinstance(owner.obj, mmap.mmap) and owner.readonly:
        with suppress(OSError):
            owner.obj.madvise(mmap.MADV_DONTNEED)


def read_once(data: memoryview, skip: int = 0) -> Iterator[memoryview]:
    """In pieces. Those of a mapped file are let go again, or they would count as the model's memory."""
    for start in range(0, len(data), _PIECE):
        yield data[max(start, skip) : start + _PIECE]
        if isinstance(data.obj, mmap.mmap):
            with suppress(OSError):
                data.obj.madvise(mmap.MADV_DONTNEED, start, min(_PIECE, len(data) - start))
