"""Pages, unnamed files and the system's loader, on Linux."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

import numpy as np

# Of a 64-bit ELF file: where its program headers are and how many, and the type, flags, address and size of each.
_ELF_HEADER = struct.Struct("=32xQ16xH")
_PROGRAM_HEADER = struct.Struct("=II8xQ8xQ16x")
_PT_LOAD, _PF_W = 1, 2


def zeroed_pages(size: int) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray((size,), np.uint8, pages)


def is_private_file_mapping(address: int) -> bool:
    with suppress(OSError), open("/proc/self/maps", "rb") as regions:
        for span, access, _, _, inode, *_ in map(bytes.split, regions):
            start, end = (int(bound, 16) for bound in span.split(b"-"))
            if start <= address < end:
                return access.endswith(b"p") and inode != b"0"
    return False


def release_library_pages(path: str, function: str) -> None:
    """Lets go of the read-only pages of a loaded library that has that function. They are read again when used."""
    base = _place_of(_address_of(ctypes.CDLL(path, os.RTLD_NOLOAD), function)).base
    table, count = _ELF_HEADER.unpack(ctypes.string_at(base, _ELF_HEADER.size))
    headers = ctypes.string_at(base + table, count * _PROGRAM_HEADER.size)
    for kind, flags, address, size in _PROGRAM_HEADER.iter_unpack(headers):
        # Whole pages only, since the first and the last may also hold a part that was written to.
        start = -(-(base + address) // mmap.PAGESIZE) * mmap.PAGESIZE
        end = (base + address + size) // mmap.PAGESIZE * mmap.PAGESIZE
        if kind == _PT_LOAD and not flags & _PF_W and start < end:
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


@contextmanager
def private_file(data: bytes) -> Iterator[int]:
    """The descriptor of a file that has no name, so that nothing else can change it."""
    with _unnamed_file() as file:
        file.write(data)
        file.flush()
        yield file.fileno()


def _unnamed_file() -> BinaryIO:
    if hasattr(os, "memfd_create"):  # Some builds of Python lack it, and some sandboxes refuse it.
        with suppress(OSError):
            return open(os.memfd_create("loopweave"), "w+b")
    return tempfile.TemporaryFile()


class PrivateLibrary:
    """The system's loader hands out a library that it already has if the name or the inode matches, so both are new."""

    def __init__(self, image: bytes, functions: Sequence[str]) -> None:
        with private_file(image) as descriptor:
            name = _fresh_name(descriptor)
            self._library = ctypes.CDLL(name)
        self.addresses = {function: _address_of(self._library, function) for function in functions}
        if any(_place_of(address).file != os.fsencode(name) for address in self.addresses.values()):
            self.close()
            raise OSError("the system's loader gave another library in its place")

    def close(self) -> None:
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(self._library._handle))


def _fresh_name(descriptor: int) -> str:
    """Descriptors' numbers recur, but the loader compares names as text. So random bits are spelled as empty steps."""
    steps = "".join("./" if bit == "1" else "/" for bit in f"{int.from_bytes(os.urandom(8)):064b}")
    return f"/proc/self/fd/{steps}{descriptor}"


def _address_of(library: ctypes.CDLL, function: str) -> int:
    return ctypes.cast(library[function], ctypes.c_void_p).value or 0


class _Place(ctypes.Structure):
    """The C library's `Dl_info`."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def _place_of(address: int) -> _Place:
    place = _Place()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(place))
    return place
