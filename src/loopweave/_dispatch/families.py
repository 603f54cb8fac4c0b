"""Lets kernels that differ only in their sizes share a function, once a model has shown many of them.

Outside its innermost axis, a kernel with no product gains next to nothing from knowing its sizes. One that fills
memory with a number gains nothing.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from loopweave._dispatch.kernels import Argument, Kernel, Launch, Position
from loopweave._graph.nodes import Shape
from loopweave._support.symbolic import Dim, estimate, symbol

# How many functions a family may have before its next members lose their outer sizes, and before they lose all.
_MAX_WITH_OUTER_SIZES, _MAX_WITH_SIZES = 8, 16


class Families:
    def __init__(self) -> None:
        self._members: dict[tuple[int, Kernel], set[Kernel]] = defaultdict(set)

    def shared_form(self, launch: Launch) -> Launch:
        kernel = launch.kernel
        has_layouts = any(step.op == "dot" for step in kernel.steps) or any(b.panel_width for b in kernel.buffers)
        if kernel.is_opaque or has_layouts:
            return launch
        if launch.is_fill:
            return _with_dynamic_sizes(launch, 0)
        return self._admit(self._admit(launch, len(kernel.inner) or 1, _MAX_WITH_OUTER_SIZES), 0, _MAX_WITH_SIZES)

    def _admit(self, launch: Launch, kept: int, limit: int) -> Launch:
        general = _with_dynamic_sizes(launch, kept)
        members = self._members[kept, general.kernel]
        if len(members) < limit:
            members.add(launch.kernel)
        return launch if launch.kernel in members else general


def _with_dynamic_sizes(launch: Launch, kept: int) -> Launch:
    """The last `kept` axes stay as they are. Each other size gets a symbol of its own, even where two are equal."""
    kernel, sizes = launch.kernel, list[Dim]()
    split = len(kernel.extents) - kept

    def dynamic(size: Dim) -> Dim:
        sizes.append(launch.size(size))
        return symbol(f"s{len(sizes) - 1}")

    def restated(size: Dim) -> Dim:
        return size if isinstance(size, int) else dynamic(size)

    def strides_of(strides: Shape) -> Shape:
        """Those of 0 and 1 decide how lanes are loaded."""
        return tuple(
            restated(stride) if axis >= split or estimate(stride) <= 1 else dynamic(stride)
            for axis, stride in enumerate(strides)
        )

    def argument_of(argument: Argument) -> Argument:
        if isinstance(argument, Position):
            return Position(tuple(map(restated, argument.strides)), dynamic(argument.offset))
        return argument

    extents = [dynamic(size) if axis < split else restated(size) for axis, size in enumerate(kernel.extents)]
    buffers = tuple(
        replace(
            buffer,
            strides=strides_of(buffer.strides),
            indexed=tuple((restated(size), restated(stride)) for size, stride in buffer.indexed),
            offset=restated(buffer.offset),
        )
        for buffer in kernel.buffers
    )
    steps = tuple(replace(step, arguments=tuple(map(argument_of, step.arguments))) for step in kernel.steps)
    rank, symbols = len(kernel.outer), tuple(f"s{number}" for number in range(len(sizes)))
    general = Kernel(tuple(extents[:rank]), tuple(extents[rank:]), buffers, steps, symbols)
    return replace(launch, kernel=general, sizes=tuple(sizes))
