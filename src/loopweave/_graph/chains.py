"""Runs kernels that feed each other slice by slice, so that what passes between them stays in one core's cache.

That makes attention one task for each head or block of rows, however the exporter spelled it, and joins a depthwise
convolution to the product after it. A slice of an intermediate tensor is a run of its leading axes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopweave._graph.kernels import HostStep, Launch, Load, Position, SizeNames
from loopweave._graph.nodes import Assemble, Body, Node, View
from loopweave._support.symbolic import (
    Dim,
    ceil_div,
    dot,
    estimate,
    evaluate,
    exact_quotient,
    maximum,
    minimum,
    product,
    provably_le,
    symbol,
)
from loopweave._support.target import Target

# Enough rows to repay packing the other operand, even if they then spill from the cache.
_ROWS = 128
_SLICES_FOR_EACH_CORE = 4


class SliceIndex:
    """A leaf of sizes and offsets that stands for the index of one of a chain's loops."""


@dataclass(frozen=True)
class Chain:
    whole: tuple[Launch, ...]
    sliced: tuple[Launch, ...]
    loops: dict[SliceIndex, Dim]
    private: dict[Node, Dim]
    """The elements of one slice of each intermediate tensor."""

    @property
    def buffers(self) -> tuple[View, ...]:
        return tuple(view for launch in self.whole for view in launch.buffers if view.node not in self.private)


@dataclass(frozen=True)
class _Axis:
    extent: Dim
    strides: tuple[Dim, ...]
    """For each of a kernel's buffers."""

    def split(self, minor: Dim) -> tuple[_Axis, _Axis] | None:
        major = exact_quotient(self.extent, minor)
        return (
            None
            if major is None
            else (_Axis(major, tuple(s * minor for s in self.strides)), _Axis(minor, self.strides))
        )


Item = Launch | Chain | HostStep
_MAX_KERNELS = 8


def form_chains(body: Body, items: Sequence[Launch | HostStep], target: Target) -> list[Item]:
    """A chain runs where its last kernel stood."""
    users: dict[Node, list[int]] = defaultdict(list)
    for number, item in enumerate(items):
        for view in item.buffers:
            users[view.node].append(number)
    free = {n: item for n, item in enumerate(items) if isinstance(item, Launch) and not item.kernel.is_routine}
    order: list[Item | None] = list(items)
    for first in [number for number, launch in free.items() if _is_product(launch) and launch.kernel.outer]:
        members, links = [first], []
        while len(members) <= _MAX_KERNELS and members[-1] in free and (link := _only_output(free[members[-1]])):
            if link in body.outputs or isinstance(link, Assemble) or len(users[link]) != 2:
                break
            members.append(users[link][1])
            links.append(link)
        for count in range(len(members) - (members[-1] not in free), 1, -1):
            kernels = [free[number] for number in members[:count]]
            if _is_product(kernels[-1]) and (chain := _best_chain(kernels, links[: count - 1], target)):
                for number in members[:count]:
                    order[number] = chain if number == members[count - 1] else None
                    del free[number]
                break
    return [item for item in order if item is not None]


def _is_product(launch: Launch) -> bool:
    return any(step.op == "dot" for step in launch.kernel.steps)


def _only_output(launch: Launch) -> Node | None:
    outputs = [step.output for step in launch.kernel.steps if step.output is not None]
    return launch.buffers[outputs[0]].node if len(outputs) == 1 else None


def _factors(launch: Launch) -> list[int]:
    return [a.buffer for step in launch.kernel.steps if step.op == "dot" for a in step.arguments if isinstance(a, Load)]


def _axes_of(launch: Launch) -> list[_Axis]:
    kernel = launch.kernel
    columns = zip(*(buffer.strides for buffer in kernel.buffers))
    return [_Axis(launch.size(n), tuple(map(launch.size, column))) for n, column in zip(kernel.extents, columns)]


def _best_chain(launches: Sequence[Launch], links: Sequence[Node], target: Target) -> Chain | None:
    steps = [step for launch in launches for step in launch.kernel.steps]
    if any(step.op == "gather" or any(isinstance(a, Position) for a in step.arguments) for step in steps):
        return None
    weights = [
        launch.buffers[n] for launch in launches for n in _factors(launch) if launch.kernel.buffers[n].rearranged
    ]
    largest = max((product(link.shape) * link.dtype.itemsize for link in links), key=estimate)
    room, wanted = target.l2_bytes // 2, _SLICES_FOR_EACH_CORE * target.cores
    # Weights are read again for each slice, which pays only if they stay in cache and the tensors would not.
    if weights and (
        sum(estimate(v.size) * v.dtype.itemsize for v in weights) > room or _least(largest) < target.l3_share_bytes
    ):
        return None
    axes = _axes_of_first_link(launches, links)
    for *outer, last in (tuple(axis.extent for axis in axes[:count]) for count in range(1, len(axes))):
        unit, others = exact_quotient(largest, product((*outer, last))), _least(product(outer))
        is_finest = len(outer) + 2 == len(axes)
        if (
            isinstance(unit, int)
            and isinstance(last, int)
            and (is_finest or (unit <= room and others * last >= wanted))
        ):
            fitting = min(-(-last * unit // room), last if weights or not is_finest else -(-last // _ROWS))
            fewest = min(last, max(fitting, -(-wanted // others)))
            blocks: Dim = next((n for n in range(fewest, 2 * fewest) if last % n == 0), fewest)
        elif is_finest and not weights:
            blocks = maximum(ceil_div(last, _ROWS), minimum(ceil_div(wanted, others), ceil_div(last, 16)))
        else:
            continue
        if (chain := _sliced(launches, links, (*outer, last), maximum(blocks, 1))) is not None:
            return chain
    return None


def _axes_of_first_link(launches: Sequence[Launch], links: Sequence[Node]) -> list[_Axis]:
    """In the order of memory, and cut wherever any of the kernels has an axis begin."""
    first, size = launches[0], product(links[0].shape)
    output = [view.node for view in first.buffers].index(links[0])
    scaled = (
        exact_quotient(launch.size(stride) * size, product(view.node.shape))
        for launch in launches[1:]
        for buffer, view in zip(launch.kernel.buffers, launch.buffers)
        if view.node in links
        for stride in buffer.strides[: len(launch.kernel.outer)]
    )
    steps = sorted(
        {step for step in scaled if step is not None and step != 0}, key=lambda step: (-estimate(step), str(step))
    )
    *leading, last = sorted(
        _axes_of(first)[: len(first.kernel.outer)], key=lambda axis: -estimate(axis.strides[output])
    )
    return [*(part for axis in leading for part in _carved(axis, output, steps)), last]


def _least(size: Dim) -> int:
    return max(evaluate(size, lambda _: 1), 1)


def _sliced(launches: Sequence[Launch], links: Sequence[Node], extents: Sequence[Dim], blocks: Dim) -> Chain | None:
    """The last of the leading `extents` is cut into about that many `blocks`."""
    units = {
        link: unit for link in links if (unit := exact_quotient(product(link.shape), product(extents))) is not None
    }
    height = ceil_div(extents[-1], blocks)
    is_even = isinstance(height, int) and extents[-1] % max(height, 1) == 0
    loops = {SliceIndex(): extent for extent in (*extents[:-1], ceil_div(extents[-1], maximum(height, 1)))}
    corner: list[Dim] = [*map(symbol, loops)]
    corner[-1] = corner[-1] * height
    rows = height if is_even else minimum(height, extents[-1] - corner[-1])
    sliced = (
        [_slice(launch, units, extents, corner, rows) for launch in launches] if len(units) == len(links) else [None]
    )
    if None in sliced:
        return None
    return Chain(tuple(launches), tuple(filter(None, sliced)), loops, {link: u * height for link, u in units.items()})


def _carved(axis: _Axis, link: int, steps: Sequence[Dim]) -> Iterator[_Axis]:
    """`axis`, cut wherever its stride on the link passes one of `steps`."""
    for step in steps:
        minor = exact_quotient(step, axis.strides[link])
        if minor is not None and minor not in (1, axis.extent) and (parts := axis.split(minor)):
            yield parts[0]
            axis = parts[1]
    yield axis


def _slice(
    launch: Launch, units: dict[Node, Dim], extents: Sequence[Dim], corner: Sequence[Dim], rows: Dim
) -> Launch | None:
    kernel, links = launch.kernel, {n: units[view.node] for n, view in enumerate(launch.buffers) if view.node in units}
    steps = [product(extents[position + 1 :]) for position in range(len(extents))]
    (link, unit), axes = next(iter(links.items())), _axes_of(launch)
    outer = [part for axis in axes[: len(kernel.outer)] for part in _carved(axis, link, [s * unit for s in steps])]
    leading = []
    for extent, step in zip(extents, steps):
        matches = (a for a in outer if a.extent == extent and all(a.strides[n] == step * u for n, u in links.items()))
        if (axis := next(matches, None)) is None:
            return None
        leading.append(axis)
    inner, rest = axes[len(kernel.outer) :], [axis for axis in outer if not any(axis is other for other in leading)]
    for number, size in links.items():
        reach = dot((axis.extent - 1 for axis in rest + inner), (axis.strides[number] for axis in rest + inner))
        if launch.buffers[number].offset != 0 or kernel.buffers[number].offset != 0 or not provably_le(reach + 1, size):
            return None
        if not all(provably_le(0, axis.strides[number]) for axis in rest + inner):
            return None
    if any(kernel.buffers[n].rearranged and axis.strides[n] != 0 for n in _factors(launch) for axis in leading):
        return None

    kept: list[_Axis] = []
    for axis in (
        replace(a, extent=rows) if a is leading[-1] else a for a in outer if not any(a is o for o in leading[:-1])
    ):
        if kept and kept[-1].strides == tuple(stride * axis.extent for stride in axis.strides):
            kept[-1] = replace(axis, extent=kept[-1].extent * axis.extent)
        elif axis.extent != 1:
            kept.append(axis)
    shifts = (0 if n in links else dot(corner, (a.strides[n] for a in leading)) for n in range(len(kernel.buffers)))
    return _relaunched(launch, kept, inner, tuple(shifts))


def _relaunched(launch: Launch, outer: Sequence[_Axis], inner: Sequence[_Axis], shifts: tuple[Dim, ...]) -> Launch:
    abstract = SizeNames()
    extents = [tuple(abstract(axis.extent) for axis in axes) for axes in (outer, inner)]
    buffers = tuple(
        replace(
            b, strides=tuple(abstract(a.strides[n]) for a in (*outer, *inner)), offset=abstract(launch.size(b.offset))
        )
        for n, b in enumerate(launch.kernel.buffers)
    )
    kernel = replace(launch.kernel, outer=extents[0], inner=extents[1], buffers=buffers, symbols=abstract.symbols)
    return replace(launch, kernel=kernel, sizes=abstract.sizes, shifts=shifts)
