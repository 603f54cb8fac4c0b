"""Takes pages for weights from the system, and gives back those that were needed only while loading."""

from __future__ import annotations

import ctypes
import mmap
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

_MAPPING = re.compile(
    r"^([0-9a-f]+)-([0-9a-f]+) r-[x-]p [^\n]*/libllvmlite[^/\n]*\n(?:[A-Z][^\n]*\n)*?Anonymous: +(\d+)", re.M
)


def release_llvm_pages() -> None:
    """Loading touches tens of megabytes of LLVM's code. Unchanged pages are read from its file again if it is used."""
    try:
        mappings = _MAPPING.findall(Path("/proc/self/smaps").read_text(errors="replace"))
    except OSError:
        return
    for start, end, changed in mappings:
        if changed == "0":
            length = ctypes.c_size_t(int(end, 16) - int(start, 16))
            ctypes.CDLL(None).madvise(ctypes.c_void_p(int(start, 16)), length, mmap.MADV_DONTNEED)


def zeroed_pages(size: int) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray((size,), np.uint8, pages)
