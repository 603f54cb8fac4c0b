"""Memory for large results. The C library maps such memory anew each time, and every page then costs a fault."""

from __future__ import annotations

import collections
import ctypes
import math
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.platform.linux import zeroed_pages

LEAST_BYTES = 32 << 20
_MOST_KEPT_BYTES = 1 << 30
_spare: collections.deque[NDArray[np.uint8]] = collections.deque(maxlen=1)
"""The block that was given up last."""


def large_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    if size > _MOST_KEPT_BYTES:
        return np.empty(shape, dtype)
    try:
        block = _spare.pop()
    except IndexError:
        block = None
    if block is None or not size <= block.size <= 2 * size:
        block = zeroed_pages(size)
    # Every view of the result keeps this alive.
    lease: Any = (ctypes.c_char * block.size).from_buffer(block.data)
    weakref.finalize(lease, _spare.append, block).atexit = False
    return np.ndarray(shape, dtype, lease)
