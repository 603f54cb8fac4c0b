"""The caller's CUDA stream."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from loopweave._support.errors import InputError

_LEGACY = 1
"""The default stream, as the driver, DLPack and the array interface all name it."""


@dataclass(frozen=True)
class Stream:
    handle: int = _LEGACY
    owner: object = field(default=None, compare=False)
    """It keeps the stream from being destroyed."""


def stream_from(given: Any) -> Stream:
    """From a handle, or a stream of PyTorch, CuPy or cuda.core."""
    if given is None or isinstance(given, Stream):
        return given or Stream()
    if hasattr(given, "__cuda_stream__"):
        handle = given.__cuda_stream__()[1]
    else:
        handle = getattr(given, "cuda_stream", getattr(given, "ptr", given))
    if not isinstance(handle, int) or isinstance(handle, bool) or handle < 0:
        raise InputError(f"a stream is a CUDA stream or its handle, not {given!r}")
    return Stream(handle or _LEGACY, given)


def current_stream(tensors: Iterable[Any]) -> Stream:
    """That of the first tensor which has one: its library's current stream, or the one that it names."""
    for tensor in tensors:
        if (torch := sys.modules.get("torch")) and isinstance(tensor, torch.Tensor):
            return stream_from(torch.cuda.current_stream(0))
        if (cupy := sys.modules.get("cupy")) and isinstance(tensor, cupy.ndarray):
            return stream_from(cupy.cuda.get_current_stream(0))
        if isinstance(own := getattr(tensor, "stream", None), Stream):
            return own
        if not hasattr(tensor, "__dlpack__") and (handle := tensor.__cuda_array_interface__.get("stream")):
            return Stream(handle, tensor)
    return Stream()
