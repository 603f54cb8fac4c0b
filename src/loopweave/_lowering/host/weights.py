"""Lays all constants out in one blob, in the order and the layout in which kernels read them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._dispatch.memory import ALIGNMENT
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import DType, View


@dataclass(frozen=True)
class Panels:
    """Axis `column` of an array of `shape` is cut into zero-padded panels, each stored with its columns last."""

    shape: tuple[int, ...]
    column: int
    summed: int
    """How many trailing axes are summed over, and so lie inside a panel."""
    width: int
    dtype: DType
    """Of an element, which may be a unit of several numbers."""

    @property
    def packed_shape(self) -> tuple[int, ...]:
        split = len(self.shape) - self.summed
        batch = (size for axis, size in enumerate(self.shape[:split]) if axis != self.column)
        return (*batch, -(-self.shape[self.column] // self.width), *self.shape[split:], self.width)

    def pack(self, source: NDArray[Any], flat: NDArray[Any]) -> None:
        columns = np.moveaxis(source.reshape(self.shape), self.column, -1)
        panels = np.moveaxis(flat.reshape(self.packed_shape), -self.summed - 2, -2)
        full, rest = divmod(columns.shape[-1], self.width)
        whole = columns[..., : full * self.width]
        panels[..., :full, :] = whole.reshape((*columns.shape[:-1], full, self.width))
        if rest:
            panels[..., full, :rest] = columns[..., -rest:]


class Weights:
    def __init__(self) -> None:
        self.size = 0
        self.tables: dict[int, int] = {}
        """The start and the end of each constant that is gathered from."""
        self._offsets: dict[tuple[View, Panels | None], int] = {}

    @staticmethod
    def bytes_of(view: View, panels: Panels | None) -> int:
        size = (
            view.size * view.dtype.itemsize
            if panels is None
            else math.prod(panels.packed_shape) * panels.dtype.itemsize
        )
        assert isinstance(size, int)
        return size

    def place(self, view: View, panels: Panels | None = None) -> int:
        """The byte offset at which the view's elements will lie."""
        if (view, panels) not in self._offsets:
            self._offsets[view, panels] = self.size
            self.size += -(-self.bytes_of(view, panels) // ALIGNMENT) * ALIGNMENT
        return self._offsets[view, panels]

    def write(self, blob: NDArray[np.uint8]) -> None:
        """Fill `blob`, which holds zeros."""
        for (view, panels), offset in self._offsets.items():
            source = value_of(view)
            assert source is not None
            if panels is None:
                np.ndarray(source.shape, view.dtype, blob, offset)[...] = source
                continue
            if panels.dtype != view.dtype:
                source = np.ascontiguousarray(source).reshape(-1).view(panels.dtype)
            panels.pack(source, np.ndarray(panels.packed_shape, panels.dtype, blob, offset))
