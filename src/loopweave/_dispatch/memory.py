"""The memory plan: gives every intermediate tensor a place in an arena, reused by liveness.

There is one arena for the sizes that are known at the start, and one more after each step that finds further sizes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from loopweave._dispatch.kernels import tensors_in_arena
from loopweave._dispatch.tile_groups import Item
from loopweave._graph.nodes import Body, Control, Loop, Node
from loopweave._support.symbolic import Dim, estimate, leaves, maximum, product, round_up

ALIGNMENT = 64
MARGIN = 64
"""The bytes after an arena that may be read: the widest vector."""


@dataclass(frozen=True)
class MemoryPlan:
    places: dict[Node, tuple[int, Dim]]
    """An arena and an offset."""
    sizes: dict[int, Dim]


@dataclass(eq=False)
class _Slot:
    """A part of an arena that holds one tensor at a time. Symbolic sizes rule out finer packing."""

    size: Dim = 0


def _choose(free: list[_Slot], size: int) -> _Slot:
    # Of the slots that fit, the one freed last is the likeliest to be in cache.
    for slot in reversed(free):
        if size <= estimate(slot.size) <= 16 * size:
            free.remove(slot)
            return slot
    smaller = [slot for slot in free if estimate(slot.size) < size]
    if not smaller:
        return _Slot()
    largest = max(smaller, key=lambda slot: estimate(slot.size))
    free.remove(largest)
    return largest


def _bytes_for(node: Node) -> Dim:
    return round_up(product(node.shape) * node.dtype.itemsize, ALIGNMENT)


def _margin(slot: _Slot, node: Node) -> Dim:
    """A tensor lies in the middle of its slot, so each half of the threads keeps writing the lines that it has."""
    return (slot.size - _bytes_for(node)) // (2 * ALIGNMENT) * ALIGNMENT


def plan_memory(body: Body, items: Sequence[Item]) -> MemoryPlan:
    own = tensors_in_arena(body)
    touched = [[view.node for view in item.buffers if view.node in own] for item in items]
    last_use: dict[Node, int] = {node: time for time, nodes in enumerate(touched) for node in nodes}
    controls = [node for node in body.nodes if isinstance(node, Control)]
    for loop in (node for node in controls if isinstance(node, Loop)):
        # After no iterations, these are its results.
        last_use.update((view.node, len(items)) for view in loop.operands[1 : 1 + len(loop.parameters)])
    stages: dict[object, int] = {name: n for n, control in enumerate(controls, 1) for name in control.symbols}
    slot_of: dict[Node, tuple[int, _Slot]] = {}
    free: dict[int, list[_Slot]] = defaultdict(list)
    for time, nodes in enumerate(touched):
        for node in nodes:
            if node not in slot_of:
                size = _bytes_for(node)
                arena = max((stages.get(leaf, 0) for leaf in leaves(size)), default=0)
                slot_of[node] = arena, (slot := _choose(free[arena], estimate(size)))
                slot.size = maximum(slot.size, size)
        for arena, slot in (slot_of[node] for node in dict.fromkeys(nodes) if last_use[node] == time):
            free[arena].append(slot)

    starts: dict[_Slot, Dim] = {}
    ends: dict[int, Dim] = defaultdict(int)
    for arena, slot in dict.fromkeys(slot_of.values()):
        starts[slot], ends[arena] = ends[arena], ends[arena] + slot.size
    places = {node: (arena, starts[slot] + _margin(slot, node)) for node, (arena, slot) in slot_of.items()}
    return MemoryPlan(places, ends)
