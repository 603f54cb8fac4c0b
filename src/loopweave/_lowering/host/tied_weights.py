"""Lets a gather read its table from the panels of a product, so that tied embeddings are stored once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from loopweave._dispatch.kernels import Buffer, Launch
from loopweave._dispatch.tile_groups import Item
from loopweave._graph.nodes import Constant, Node, View
from loopweave._lowering.host.weights import Panels
from loopweave._lowering.schedules import Scheduler


class TiedWeights:
    def __init__(self, items: Iterable[Item], scheduler: Scheduler) -> None:
        launches = [item for item in items if isinstance(item, Launch)]
        tables = {
            view.node for launch in launches for b, view in zip(launch.kernel.buffers, launch.buffers) if b.indexed
        }
        self.packed: dict[Node, tuple[View, Panels]] = {}
        for launch in launches:
            for number in (n for n in launch.kernel.factors if launch.buffers[n].node in tables):
                view, panels = launch.buffers[number], scheduler.schedule(launch)[1].panels[0].get(number)
                if panels is not None and _holds_rows(view, panels):
                    self.packed.setdefault(view.node, (view, panels))

    def through_panels(self, launch: Launch) -> Launch:
        if not self.packed or launch.kernel.is_opaque:
            return launch
        buffers = tuple(self._restated(launch, *pair) for pair in zip(launch.kernel.buffers, launch.buffers))
        return replace(launch, kernel=replace(launch.kernel, buffers=buffers))

    def _restated(self, launch: Launch, buffer: Buffer, view: View) -> Buffer:
        if view.node not in self.packed:
            return buffer
        _, panels = self.packed[view.node]
        rows, length = panels.shape
        moving = [(size, stride) for size, stride in zip(launch.kernel.extents, buffer.strides) if stride != 0]
        reads_rows = buffer.indexed == ((rows, length),) and moving == [(length, 1)]
        return replace(buffer, panel_width=panels.width) if reads_rows and view.offset == buffer.offset == 0 else buffer


def _holds_rows(view: View, panels: Panels) -> bool:
    """Whether each row of the whole constant is a column of the panels."""
    is_matrix = (len(panels.shape), panels.column, panels.dtype) == (2, 0, view.dtype)
    return is_matrix and isinstance(view.node, Constant) and view.is_whole
