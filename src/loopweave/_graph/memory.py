"""The memory plan: gives every intermediate tensor a place in one arena, reused by liveness."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from loopweave._graph.chains import Chain
from loopweave._graph.kernels import Launch
from loopweave._graph.nodes import Constant, Graph, Input, Node
from loopweave._support.symbolic import Dim, estimate, maximum, product, round_up

ALIGNMENT = 64


@dataclass(frozen=True)
class MemoryPlan:
    offsets: dict[Node, Dim]
    size: Dim


@dataclass(eq=False)
class _Slot:
    """A part of the arena that holds one tensor at a time. Symbolic sizes rule out finer packing."""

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


def plan_memory(graph: Graph, launches: Sequence[Launch | Chain]) -> MemoryPlan:
    outputs = set(graph.outputs)
    touched = [
        [v.node for v in launch.buffers if not isinstance(v.node, Input | Constant) and v.node not in outputs]
        for launch in launches
    ]
    last_use = {node: time for time, nodes in enumerate(touched) for node in nodes}
    slot_of: dict[Node, _Slot] = {}
    free: list[_Slot] = []
    for time, nodes in enumerate(touched):
        for node in nodes:
            if node not in slot_of:
                size = round_up(product(node.shape) * node.dtype.itemsize, ALIGNMENT)
                slot_of[node] = slot = _choose(free, estimate(size))
                slot.size = maximum(slot.size, size)
        free += [slot_of[node] for node in dict.fromkeys(nodes) if last_use[node] == time]

    starts: dict[_Slot, Dim] = {}
    end: Dim = 0
    for slot in dict.fromkeys(slot_of.values()):
        starts[slot], end = end, end + slot.size
    return MemoryPlan({node: starts[slot] for node, slot in slot_of.items()}, end)
