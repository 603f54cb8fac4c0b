"""Lets a padded tensor take over the memory of an earlier one, whose border then need not be written again.

One thread writes a border that all of them read, so that costs more than its size suggests.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from loopweave._dispatch.kernels import Launch
from loopweave._dispatch.tile_groups import Item
from loopweave._graph.nodes import Body, InsertSlices, Node

# For how many launches memory may lie idle in between.
_MAX_WAIT = 32


def reuse_borders(body: Body, items: Sequence[Item]) -> list[Item]:
    fills: dict[Node, list[Launch]] = defaultdict(list)
    uses: dict[Node, list[int]] = defaultdict(list)
    excluded = {*body.outputs, *(view.node for item in items if not isinstance(item, Launch) for view in item.buffers)}
    for time, item in enumerate(items):
        for padded in (view.node for view in item.buffers if isinstance(view.node, InsertSlices)):
            if isinstance(item, Launch) and item.is_fill:
                fills[padded].append(item)
            else:
                uses[padded].append(time)

    assignments: dict[Node, Node] = {}
    latest: dict[object, Node] = {}
    for node in (node for node in uses if node in fills and node not in excluded):
        border = frozenset((fill.kernel, fill.sizes, fill.buffers[0].offset) for fill in fills[node])
        earlier = latest.get(key := (node.dtype, node.shape, border))
        if earlier is not None and 0 < uses[node][0] - uses[earlier][-1] <= _MAX_WAIT:
            assignments[node] = assignments.get(earlier, earlier)
        latest[key] = node

    def moved(item: Launch) -> Launch:
        return replace(
            item,
            buffers=tuple(replace(v, node=assignments[v.node]) if v.node in assignments else v for v in item.buffers),
        )

    return [
        moved(item) if isinstance(item, Launch) else item
        for item in items
        if not (isinstance(item, Launch) and item.is_fill and item.buffers[0].node in assignments)
    ]
