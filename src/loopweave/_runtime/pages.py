"""Gives back pages that were needed only while loading."""

from __future__ import annotations

import ctypes
import mmap
import re
from pathlib import Path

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
