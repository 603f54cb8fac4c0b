"""Brings a model's machine code into this process."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from loopweave._runtime.platform.linux import PrivateLibrary, release_library_pages
from loopweave._support.errors import BackendError

CHECK_PROCESSOR = "lw_check_processor"
"""Only a saved library has it."""


@dataclass(frozen=True)
class Code:
    addresses: Mapping[str, int]
    close: Callable[[], None]


def link_objects(objects: Sequence[bytes], functions: Sequence[str]) -> Code:
    import llvmlite.binding as llvm  # Loading LLVM takes a tenth of a second, so `import loopweave` does not.

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    builder = llvm.JITLibraryBuilder().add_current_process()
    for image in objects:
        builder.add_object_img(image)
    for name in functions:
        builder.export_symbol(name)
    try:
        jit = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        library = builder.link(jit, "model")
    except RuntimeError as error:
        raise BackendError(f"cannot load the compiled code: {error}") from None

    def close() -> None:
        library.close()
        jit.close()

    return Code({name: library[name] for name in functions}, close)


def release_llvm_pages() -> None:
    """Linking touches tens of megabytes of LLVM's code, which would otherwise count as the model's memory."""
    from importlib import resources

    from llvmlite.utils import get_library_name

    with suppress(OSError):
        release_library_pages(str(resources.files("llvmlite.binding") / get_library_name()), "LLVMPY_DisposeString")


def open_library(image: bytes, functions: Sequence[str]) -> Code:
    library = PrivateLibrary(image, functions)
    return Code(library.addresses, library.close)
