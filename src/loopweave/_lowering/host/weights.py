"""Lays all constants out in one blob, in the order and the layout in which kernels read them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._dispatch.memory import ALIGNMENT
from loopweave._graph.folding import static, value_of
from loopweave._graph.nodes import Constant, Deferred, DType, Node, View
from loopweave._runtime.artifact import Placements
from loopweave._support.mapping import digest
from loopweave._support.symbolic import Dim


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


def layout_key(panels: Panels | None) -> str:
    return "plain" if panels is None else repr(panels)


class Weights:
    """The blob is this compile's own segment, number 0. What a `shared` segment already holds is read from there."""

    def __init__(self, shared: Sequence[Placements] = (), start: int = 0) -> None:
        self.size = 0
        self.start = start
        """Where the blob will lie in its segment."""
        self.tables: dict[int, int] = {}
        """The start and the end of each constant that is gathered from."""
        self.placements: Placements = {}
        self._segments = [self.placements, *shared]
        self._own: list[tuple[View, Panels | None, int]] = []
        self._digests: dict[Node, str] = {}

    @property
    def segment_count(self) -> int:
        return len(self._segments)

    @staticmethod
    def bytes_of(view: View, panels: Panels | None) -> int:
        size = (
            view.size * view.dtype.itemsize
            if panels is None
            else math.prod(panels.packed_shape) * panels.dtype.itemsize
        )
        assert isinstance(size, int)
        return size

    def _content_key(self, view: View) -> str:
        """The same for the same elements in the same order, in any compile."""
        node = view.node
        assert isinstance(node, Constant)
        if isinstance(node, Deferred):
            return node.key
        if node not in self._digests:
            self._digests[node] = digest([node.data.view(np.uint8)]).hex()
        return f"{self._digests[node]} {view.dtype} {view.offset} {_runs_of(view)}"

    def layouts_of(self, view: View) -> frozenset[str]:
        """The keys of the layouts in which the view's elements are stored so far."""
        content = self._content_key(view)
        return frozenset(layout for segment in self._segments for layout in segment.get(content, ()))

    def place(self, view: View, panels: Panels | None = None) -> tuple[int, int]:
        """The segment and the byte offset at which the view's elements will lie."""
        content, layout = self._content_key(view), layout_key(panels)
        for number, segment in enumerate(self._segments):
            if layout in segment.get(content, ()):
                return number, segment[content][layout]
        offset = self.placements.setdefault(content, {})[layout] = self.size
        self._own.append((view, panels, offset))
        self.size += -(-self.bytes_of(view, panels) // ALIGNMENT) * ALIGNMENT
        return 0, offset

    def write(self, blob: NDArray[np.uint8]) -> None:
        """Fill `blob`, which holds zeros."""
        for view, panels, offset in self._own:
            if isinstance(view.node, Deferred):
                view.node.fill(np.ndarray(static(view.shape) or (), view.dtype, blob, offset))
                continue
            source = value_of(view)
            assert source is not None
            if panels is None:
                np.ndarray(source.shape, view.dtype, blob, offset)[...] = source
                continue
            if panels.dtype != view.dtype:
                source = np.ascontiguousarray(source).reshape(-1).view(panels.dtype)
            panels.pack(source, np.ndarray(panels.packed_shape, panels.dtype, blob, offset))


def _runs_of(view: View) -> list[tuple[Dim, Dim]]:
    """Its sizes and strides, with no axis of size 1, and with axes merged wherever one continues the next."""
    runs: list[tuple[Dim, Dim]] = []
    for size, stride in zip(view.shape, view.strides):
        if runs and size != 1 and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size != 1:
            runs.append((size, stride))
    return runs
