"""Picks the kernels that share a function, so that loop fusion can run them tile by tile.

A tile-and-fuse group is a run of kernels from one product to another, each of which feeds only the next: attention,
however it was spelled, a depthwise convolution and the product after it, or Winograd's three steps. This gives the
members common leading axes and a tile size. Slicing one into the next, and shrinking the tensors between them, is left
to affine fusion.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from loopweave._dispatch.kernels import HostStep, Kernel, Launch, Position, SizeNames
from loopweave._dispatch.leading_axes import Declined, Member, share_leading_axes
from loopweave._graph.nodes import Body, DType, InsertSlices, Node, Shape, View
from loopweave._ir.diagnostics import remark_on
from loopweave._support.dtypes import stored_as
from loopweave._support.symbolic import Dim, estimate, evaluate, exact_quotient, product
from loopweave._target.cpu import Target

_MAX_MEMBERS = 8
# Enough rows to repay packing the other operand, even if they then spill from the cache.
_ROWS = 144
# Most heights of a register tile divide this.
_ROW_MULTIPLE = 24
_TILES_FOR_EACH_THREAD = 4


@dataclass(frozen=True)
class Tiles:
    """A member's leading axes. The first are shared one by one, and those after them make up the rows."""

    shared: int
    row_axes: int
    rows: int
    """In one tile."""


@dataclass(frozen=True)
class TileGroup:
    members: tuple[tuple[Kernel, Tiles], ...]
    temporaries: tuple[tuple[DType, Shape], ...]
    """What passes between the members. Each has the shared axes, the rows, and one axis for all the rest."""


@dataclass(frozen=True)
class GroupLaunch:
    group: TileGroup
    members: tuple[Launch, ...]
    """They have the same symbols."""

    @property
    def buffers(self) -> tuple[View, ...]:
        pairs = (pair for launch in self.members for pair in zip(launch.kernel.buffers, launch.buffers))
        return tuple(view for buffer, view in pairs if buffer.temporary is None)


Item = Launch | GroupLaunch | HostStep


def form_tile_groups(body: Body, items: Sequence[Launch | HostStep], target: Target) -> list[Item]:
    """A group runs where its last member stood."""
    users: dict[Node, list[int]] = defaultdict(list)
    for number, item in enumerate(items):
        for view in item.buffers:
            users[view.node].append(number)
    free = {n: item for n, item in enumerate(items) if isinstance(item, Launch) and not item.kernel.is_opaque}

    def run_from(first: int) -> list[int]:
        run = [first]
        while len(run) < _MAX_MEMBERS and (passed := _only_output(free[run[-1]])) is not None:
            is_private = passed not in body.outputs and not isinstance(passed, InsertSlices) and len(users[passed]) == 2
            if not is_private or users[passed][1] not in free:
                break
            run.append(users[passed][1])
        return run

    order: list[Item | None] = list(items)
    for first in [number for number, launch in free.items() if launch.kernel.factors]:
        run = run_from(first) if first in free else []
        for members in (run[:count] for count in range(len(run), 1, -1) if free[run[count - 1]].kernel.factors):
            if (group := _try_group([free[number] for number in members], target)) is not None:
                for number in members:
                    order[number] = None
                    del free[number]
                order[members[-1]] = group
                break
    return [item for item in order if item is not None]


def _try_group(launches: Sequence[Launch], target: Target) -> GroupLaunch | None:
    first, last = (_product_origin(launch) for launch in (launches[0], launches[-1]))
    try:
        group = _group(launches, target)
    except Declined as reason:
        if not any(launch.kernel.factors for launch in launches[1:-1]):
            remark_on(last, f"not grouped with {first}: {reason}")
        return None
    remark_on(last, f"grouped with the {len(launches) - 1} kernel(s) from {first} on, to be fused tile by tile")
    return group


def _product_origin(launch: Launch) -> str:
    return next(origin for step, origin in zip(launch.kernel.steps, launch.origins) if step.op == "dot")


def _only_output(launch: Launch) -> Node | None:
    outputs = [step.output for step in launch.kernel.steps if step.output is not None]
    return launch.buffers[outputs[0]].node if len(outputs) == 1 else None


def _least(size: Dim) -> int:
    return max(evaluate(size, lambda _: 1), 1)


def _group(launches: Sequence[Launch], target: Target) -> GroupLaunch:
    for step in (step for launch in launches for step in launch.kernel.steps):
        if step.op == "gather" or any(isinstance(a, Position) for a in step.arguments):
            raise Declined("one of the kernels gathers or counts positions")
    if any(launch.kernel.step_to_restate for launch in launches):
        raise Declined("one of the kernels is a packed dot product")
    passed = [node for launch in launches[:-1] if (node := _only_output(launch)) is not None]
    if any(transforms := [*map(_is_transform, launches)]):
        if transforms != [True, False, True]:
            raise Declined("a transform belongs with the product between it and its inverse")
        return _winograd_group(launches, passed, target)
    passed_bytes = [product(node.shape) * node.dtype.itemsize for node in passed]
    weights = [
        launch.buffers[n] for launch in launches for n in launch.kernel.factors if launch.kernel.buffers[n].prepacked
    ]
    # Weights are read again for each tile, which pays only if they stay in cache and the tensors would not.
    if sum(estimate(view.size) * view.dtype.itemsize for view in weights) > target.l2_bytes // 4:
        raise Declined("their weights would not stay in cache from tile to tile")
    # A small tensor ends the group: going on would only push the next result out of the cache.
    if weights and min(map(_least, passed_bytes)) < target.l2_bytes:
        raise Declined("what passes between them stays in cache anyway")

    members = [Member(launch, passed) for launch in launches]
    shared, rows = share_leading_axes(members)
    if weights:
        largest = max(passed_bytes, key=estimate)
        size = _rows_in_cache(members, rows, exact_quotient(largest, product(shared) * rows), target)
    else:
        size = _rows_for_threads(_least(product(shared)), rows, target)
    return _launch_of(members, passed, (*shared, rows), size)


def _is_transform(launch: Launch) -> bool:
    return any(step.table for step in launch.kernel.steps)


def _winograd_group(launches: Sequence[Launch], passed: Sequence[Node], target: Target) -> GroupLaunch:
    """Its temporaries are several times the size of its input and its result, so they are worth more fetches."""
    members, middle = [Member(launch, passed) for launch in launches], launches[1]
    shared, rows = share_leading_axes(members)
    matrices = middle.buffers[middle.kernel.factors[1]]
    if 2 * (weights := estimate(matrices.size) * matrices.dtype.itemsize) > 3 * target.l2_bytes:
        raise Declined("their weights would not stay in cache from tile to tile")
    total = sum(product(node.shape) * node.dtype.itemsize for node in passed)
    if isinstance(total, int) and total < target.l2_bytes * target.threads:
        raise Declined("what passes between them stays in cache anyway")
    # A tile's temporaries take about as much room as the weights that it must fetch.
    size = max(weights, target.l2_bytes // 4) // estimate(exact_quotient(total, product(shared) * rows) or 1)
    size = min(size, estimate(product(shared) * rows) // (2 * target.threads))
    return _launch_of(members, passed, (*shared, rows), max(size // _ROW_MULTIPLE, 1) * _ROW_MULTIPLE)


def _rows_for_threads(others: int, rows: Dim, target: Target) -> int:
    """As many as repay packing, unless the `others` then leave threads idle."""
    tiles = max(-(-estimate(rows) // _ROWS), -(-_wanted_tiles(target) // others))
    if tiles == 1:
        return max(rows, 1) if isinstance(rows, int) else _ROWS
    return -(-estimate(rows) // (tiles * _ROW_MULTIPLE)) * _ROW_MULTIPLE


def _wanted_tiles(target: Target) -> int:
    return _TILES_FOR_EACH_THREAD * target.threads if target.threads > 1 else 1


def _rows_in_cache(members: Sequence[Member], rows: Dim, row_bytes: Dim | None, target: Target) -> int:
    """Whole lines of an image, where a member has those, and whole register tiles."""
    lines = [member.axes[member.leading - 1].extent for member in members if member.row_axes > 1]
    unit = math.lcm(*map(estimate, lines)) if lines else _ROW_MULTIPLE
    most = min(target.l2_bytes // 8 // estimate(row_bytes or 1), _least(rows) // _wanted_tiles(target))
    sizes = range(max(most // unit, 1) * unit, 0, -unit)
    # Tiles are few, so one that is left over would keep the other threads waiting.
    even = (size for size in sizes if rows % (size * target.threads) == 0 and 2 * size >= sizes[0])
    return next(chain(even, (size for size in sizes if rows % size == 0 or size % _ROW_MULTIPLE == 0)), unit)


def _launch_of(members: Sequence[Member], passed: Sequence[Node], leading: Shape, size: int) -> GroupLaunch:
    named = SizeNames()
    kernels = [member.kernel(named) for member in members]
    shapes = [(*leading, product(node.shape) // product(leading)) for node in passed]
    temporaries = tuple((stored_as(node.dtype), tuple(map(named, shape))) for node, shape in zip(passed, shapes))
    kernels = [replace(kernel, symbols=named.symbols) for kernel in kernels]
    tiles = [Tiles(len(leading) - 1, member.row_axes, size) for member in members]
    launches = (replace(member.launch, kernel=kernel, sizes=named.sizes) for member, kernel in zip(members, kernels))
    return GroupLaunch(TileGroup(tuple(zip(kernels, tiles)), temporaries), tuple(launches))
