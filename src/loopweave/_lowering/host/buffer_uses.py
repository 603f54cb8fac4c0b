"""Finds out where an output may share memory with an input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from loopweave._dispatch.kernels import HostStep, Launch
from loopweave._dispatch.tile_groups import Item
from loopweave._graph.nodes import Body, Branch, Input, Loop, Node, dense_strides
from loopweave._runtime.signature import BufferUses, Signature


def buffer_uses(body: Body, items: Sequence[Item], signature: Signature) -> BufferUses | None:
    """None where nothing can be promised.

    A run whose assumption breaks is repeated, so it needs its inputs intact.
    """
    if signature.assumes_in_bodies:
        return None
    last_reads, first_touches = [-1] * len(signature.inputs), dict[Node, int]()
    for step, item in enumerate(items):
        for view in item.buffers:
            first_touches.setdefault(view.node, step)
            if isinstance(view.node, Input):
                last_reads[view.node.position] = step
    for item in (item for item in items if isinstance(item, HostStep) and isinstance(item.node, Branch | Loop)):
        # Its result may be an input's own memory, under another name.
        for view in (view for view in item.buffers if isinstance(view.node, Input)):
            last_reads[cast(Input, view.node).position] = len(items)
    first_writes = [first_touches.get(node, len(items)) for node in body.outputs]
    elementwise = []
    for output, step in enumerate(first_writes):
        if step < len(items) and isinstance(item := items[step], Launch):
            inputs = _read_just_where_written(item, body.outputs[output])
            elementwise += [(position, output) for position in inputs if last_reads[position] == step]
    return BufferUses(tuple(last_reads), tuple(first_writes), tuple(elementwise))


def _read_just_where_written(launch: Launch, output: Node) -> list[int]:
    """The inputs of which each element serves only for the output's element at the same offset in bytes.

    With no other result, every load of such an element comes before that store, however the loops are arranged.
    """
    kernel, (past, *others) = launch.kernel, launch.buffers
    if kernel.is_opaque and kernel.steps[0].op == "append" and others[-1].node is output:
        # It looks whether it has been given the past's memory.
        strides = [launch.size(stride) for _, stride in kernel.buffers[0].indexed]
        is_dense = tuple(strides) == dense_strides([launch.size(size) for size, _ in kernel.buffers[0].indexed])
        is_alone = all(view.node is not past.node for view in others) and past.offset == 0
        return [past.node.position] if isinstance(past.node, Input) and is_dense and is_alone else []
    written = [step.output for step in kernel.steps if step.output is not None]
    if kernel.is_opaque or kernel.inner or len(written) != 1 or launch.buffers[written[0]].node is not output:
        return []

    def addressing(number: int) -> object:
        buffer = kernel.buffers[number]
        return buffer.dtype.itemsize, buffer.strides, buffer.indexed, buffer.offset, launch.buffers[number].offset

    alike, unlike = set(), set()
    for number, view in enumerate(launch.buffers):
        if isinstance(view.node, Input):
            if addressing(number) == addressing(written[0]):
                alike.add(view.node.position)
            else:
                unlike.add(view.node.position)
    return sorted(alike - unlike)
