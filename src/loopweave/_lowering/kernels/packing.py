"""Restates a contraction of low-precision numbers as one of 32-bit units, which the usual schedules then tile."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from loopweave._dispatch.kernels import Buffer, Launch, Load
from loopweave._support.symbolic import Dim, symbol

_UNIT = np.dtype(np.int32)


def in_packed_units(launch: Launch) -> Launch:
    """The graph has seen to it that the terms lie side by side, and fill whole units."""
    kernel = launch.kernel
    if (step := kernel.step_to_restate) is None:
        return launch
    sizes = dict(zip(kernel.symbols, launch.sizes))
    numbers = {argument.buffer for argument in step.arguments if isinstance(argument, Load)}
    count = _UNIT.itemsize // kernel.buffers[min(numbers)].dtype.itemsize

    def divided(size: Dim) -> Dim:
        if isinstance(size := launch.size(size) // count, int):
            return size
        sizes[name := f"s{len(sizes)}"] = size
        return symbol(name)

    def restated(buffer: Buffer) -> Buffer:
        return replace(
            buffer, dtype=_UNIT, strides=(*map(divided, buffer.strides[:-1]), 1), offset=divided(buffer.offset)
        )

    buffers = tuple(restated(buffer) if n in numbers else buffer for n, buffer in enumerate(kernel.buffers))
    inner = (*kernel.inner[:-1], divided(kernel.inner[-1]))
    kernel = replace(kernel, inner=inner, buffers=buffers, symbols=tuple(sizes))
    return replace(launch, kernel=kernel, sizes=tuple(sizes.values()))
