"""Brings a model's machine code into this process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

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


def open_library(descriptor: int) -> Code:
    """The system knows libraries by path, so a new file at an old path would get the old code."""
    own = os.dup(descriptor)
    try:
        library = ctypes.CDLL(f"/proc/self/fd/{own}")
    except OSError:
        os.close(own)
        raise

    def close() -> None:
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))
        os.close(own)

    return Code(
        {name: ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in (*ENTRIES, CHECK_PROCESSOR)}, close
    )
