"""Brings a model's machine code into this process."""

from __future__ import annotations

import ctypes
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

from loopweave._support.errors import BackendError

ENTRIES = ("lw_create", "lw_prepare", "lw_run", "lw_destroy")
CHECK_PROCESSOR = "lw_check_processor"
"""Only a saved library has it."""


@dataclass(frozen=True)
class Code:
    addresses: Mapping[str, int]
    close: Callable[[], None]


def link_objects(objects: Sequence[bytes]) -> Code:
    import llvmlite.binding as llvm  # Loading LLVM takes a tenth of a second, so `import loopweave` does not.

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    builder = llvm.JITLibraryBuilder().add_current_process()
    for image in objects:
        builder.add_object_img(image)
    for name in ENTRIES:
        builder.export_symbol(name)
    try:
        jit = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        library = builder.link(jit, "model")
    except RuntimeError as error:
        raise BackendError(f"cannot load the compiled code: {error}") from None

    def close() -> None:
        library.close()
        jit.close()

    return Code({name: library[name] for name in ENTRIES}, close)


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


def open_library(image: bytes) -> Code:
    """The system's loader hands out a library that it already has if the name or the inode matches, so both are new."""
    with private_file(image) as descriptor:
        name = _fresh_name(descriptor)
        library = ctypes.CDLL(name)

    def close() -> None:
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))

    addresses = {n: ctypes.cast(library[n], ctypes.c_void_p).value or 0 for n in (*ENTRIES, CHECK_PROCESSOR)}
    if any(_library_at(address) != name for address in addresses.values()):
        close()
        raise OSError("the system's loader gave another library in its place")
    return Code(addresses, close)


def _fresh_name(descriptor: int) -> str:
    """Descriptors' numbers recur, but the loader compares names as text. So random bits are spelled as empty steps."""
    steps = "".join("./" if bit == "1" else "/" for bit in f"{secrets.randbits(64):064b}")
    return f"/proc/self/fd/{steps}{descriptor}"


class _Place(ctypes.Structure):
    """The C library's `Dl_info`."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def _library_at(address: int) -> str | None:
    place = _Place()
    is_found = ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(place))
    return os.fsdecode(place.file) if is_found else None
