"""Chooses a contraction's schedule from the target description, by estimating each candidate's cycles.

The operand called the panel operand is packed so that a few vectors of neighbouring columns lie
together for each step of the sum. The other one is read where it lies. A register tile of rows by
vectors accumulates over the whole sum, so each result is stored once, after its epilogue.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from loopweave._dispatch.tile_groups import Tiles
from loopweave._lowering.kernels.contraction import Contraction, Factor
from loopweave._support.symbolic import Dim, estimate, provably_le, round_up
from loopweave._target.cpu import Target
from loopweave._target.dot_products import DOT_PRODUCTS, instruction_for

_MAX_VECTORS = 8
_MIN_UNROLL, _MAX_UNROLL = 2, 4
_MAX_LANEWISE_UNROLL = 8
# In one iteration, to hide the loop's own instructions.
_ENOUGH_PRODUCTS = 48
# With weights that stay in cache, a block of rows is small so that its results are written together.
_MAX_SMALL_BLOCK = 48
# With weights that come from memory, a block is large enough to hide their fetch.
_MIN_LARGE_BLOCK = 256


@dataclass(frozen=True)
class Roles:
    """Which part each operand and each outer axis plays."""

    streamed: Factor
    packed: Factor
    column: int
    shared: tuple[int, ...]
    """Axes whose loops come first, since the other members of a tile-and-fuse group have them too."""
    batch: tuple[int, ...]
    """Other axes along which the packed operand varies."""
    lines: tuple[int, ...]
    """Axes that share a panel, outside the register tile."""
    rows: tuple[int, ...]
    """Axes that share a panel and are tiled, as one flattened axis."""
    lanewise: bool
    """The streamed operand varies along the columns too, as in a depthwise convolution."""


@dataclass(frozen=True)
class Tiling:
    contraction: Contraction
    roles: Roles
    width: int
    height: int
    edge_height: int
    """The height of the tiles that take the rows which full tiles leave."""
    edge_rows: int | None
    """How many rows those are. None if that is known only at run time: the last tile then repeats a row."""
    edge_in_each_block: bool
    """If not, the last block has the only edge."""
    block_rows: int
    block_lines: int
    unroll: int
    prefetch: bool


def choose_tiling(
    contraction: Contraction,
    target: Target,
    tiles: Tiles | None = None,
    is_stored: Callable[[Roles, int], bool] | None = None,
) -> Tiling | None:
    """The best schedule, or None if none gains anything. With `tiles`, its blocks are those of a group.

    `is_stored` tells whether panels of some width are among the weights already. Those win, which saves a second copy.
    """
    if contraction.accumulator.itemsize < 4:
        return None
    model = _CostModel(contraction, target, tiles or Tiles(0, 0, 0))
    candidates = [(roles, *tile) for roles in model.roles() for tile in model.tiles(roles)]
    if is_stored is not None:
        stored = [(roles, height, n) for roles, height, n in candidates if is_stored(roles, n * model.lanes)]
        candidates = stored or candidates
    best = min(candidates, key=lambda candidate: model.cycles(*candidate), default=None)
    return None if best is None else model.complete(*best)


class _CostModel:
    def __init__(self, contraction: Contraction, target: Target, group: Tiles) -> None:
        self.contraction, self.kernel, self.target, self.group = contraction, contraction.kernel, target, group
        self.extent, self.itemsize = contraction.extent, contraction.accumulator.itemsize
        self.lanes, self.depth = target.lanes(self.itemsize), estimate(contraction.depth)
        self.group_rows = tuple(range(group.shared, group.shared + group.row_axes))
        packing = contraction.factors[0].encoding.packing
        is_fused = not packing or "dp" in (name := instruction_for(packing, target) or "") or "dot" in name
        self.spare = 0 if is_fused else DOT_PRODUCTS[packing].spare_registers

    def roles(self) -> Iterator[Roles]:
        shared, axes = tuple(range(self.group.shared)), range(self.group.shared, len(self.kernel.outer))
        for streamed, packed in (self.contraction.factors, self.contraction.factors[::-1]):
            fixed = tuple(axis for axis in packed.fixed if axis in axes)
            if not fixed and not packed.buffer.prepacked:
                continue  # Packing at run time pays only if several rows use the panel.
            for column in (axis for axis in reversed(axes) if axis not in fixed):
                lanewise = column not in streamed.fixed
                if lanewise and streamed.buffer.strides[column] != 1:
                    continue
                batch = tuple(axis for axis in axes if axis != column and axis not in fixed)
                for split in self._splits(fixed):
                    yield Roles(streamed, packed, column, shared, batch, fixed[:split], fixed[split:], lanewise)

    def _splits(self, fixed: tuple[int, ...]) -> list[int]:
        """How many of the axes that share a panel may be lines. A group's tile must be a block of lines, or of rows."""
        count = len(self.group_rows)
        if not count:
            return sorted({max(len(fixed) - 1, 0), 0}, reverse=True)
        if fixed[:count] != self.group_rows:
            return []
        if len(fixed) > count:
            return [count]
        has_whole_lines = count > 1 and self.group.rows % self.kernel.outer[fixed[-1]] == 0
        return [count - 1, 0] if has_whole_lines else [0]

    def _fixed_block(self, roles: Roles) -> int | None:
        """The rows in a block, where a group decides that and there may be several blocks."""
        is_cut = self.group_rows and not roles.lines and not provably_le(self.extent(roles.rows), self.group.rows)
        return self.group.rows if is_cut else None

    def _rows_with_an_edge(self, roles: Roles) -> Dim:
        """The rows that full tiles and one edge cover between them."""
        rows, block = self.extent(roles.rows), self._fixed_block(roles)
        return rows if block is None or not isinstance(rows, int) else rows % block or block

    def _has_equal_blocks(self, roles: Roles) -> bool:
        return self._rows_with_an_edge(roles) == self._fixed_block(roles)

    def tiles(self, roles: Roles) -> Iterator[tuple[int, int]]:
        rows, columns = self.extent(roles.rows), self.kernel.outer[roles.column]
        # A lanewise operand is not padded, so its tiles may overhang only into its margin.
        if roles.streamed.buffer.has_margin and roles.streamed.buffer.temporary is None:
            columns = round_up(columns, self.lanes)
        for vectors in range(1, _MAX_VECTORS + 1):
            if not roles.lanewise or columns % (vectors * self.lanes) == 0:
                room = (self.target.vector_registers - vectors - 1 - self.spare) // vectors
                if roles.lanewise:
                    # Neighbouring windows overlap, so a row of inputs stays in registers beside the sums.
                    room = (self.target.vector_registers - vectors) // (2 * vectors)
                tallest = min(room, self.target.row_pointers, rows if isinstance(rows, int) else room)
                block = 0 if self._has_equal_blocks(roles) else self._fixed_block(roles) or 0
                yield from ((height, vectors) for height in range(tallest, 0, -1) if block % height == 0)

    def step_cycles(self, roles: Roles, height: int, vectors: int) -> float:
        target = self.target
        loads = vectors + height * (vectors if roles.lanewise else 1)
        busiest = max(height * vectors / target.fma_units, loads / target.loads_per_cycle, target.fma_latency)
        # Between tiles that saturate the same unit, prefer the one that pulls less through the caches.
        return busiest + (loads + 2 * vectors) / 64

    def edge(self, roles: Roles, height: int, vectors: int) -> tuple[float, int, int | None]:
        """The cycles for one step of the sum over all rows, with the best `edge_height` and `edge_rows`."""
        rows, last = self.extent(roles.rows), self._rows_with_an_edge(roles)
        cycles, edge_height, edge_rows = self._best_edge(roles, last, height, vectors)
        if self._has_equal_blocks(roles):
            return estimate(rows // last) * cycles, edge_height, edge_rows
        return (
            cycles + estimate(rows - last) / height * self.step_cycles(roles, height, vectors),
            edge_height,
            edge_rows,
        )

    def _best_edge(self, roles: Roles, rows: Dim, height: int, vectors: int) -> tuple[float, int, int | None]:
        full = self.step_cycles(roles, height, vectors)
        if not isinstance(rows, int):
            short = min(height, -(-self.target.fma_chains // vectors))
            return estimate(rows) / height * full + self.step_cycles(roles, short, vectors) / 2, short, None
        if rows % height == 0:
            return rows // height * full, height, 0
        return min(
            ((rows - left) // height * full + left // short * self.step_cycles(roles, short, vectors), short, left)
            for short in range(1, height)
            for left in range(short, min(rows, short * height) + 1, short)
            if (rows - left) % height == 0
        )

    def cycles(self, roles: Roles, height: int, vectors: int) -> float:
        kernel, width = self.kernel, vectors * self.lanes
        lines, rows = estimate(self.extent(roles.lines)), estimate(self.extent(roles.rows))
        panels = estimate(self.extent(roles.batch)) * math.ceil(estimate(kernel.outer[roles.column]) / width)
        output = next(kernel.buffers[step.output] for step in kernel.steps if step.output is not None)
        per_row = (vectors if output.strides[roles.column] == 1 else 2 * width) + 2 * len(roles.rows)
        panel = roles.packed.buffer
        packing = 0 if panel.prepacked else 2 * vectors if panel.strides[roles.column] == 1 else width
        return panels * (self.depth * (lines * self.edge(roles, height, vectors)[0] + packing) + lines * rows * per_row)

    def complete(self, roles: Roles, height: int, vectors: int) -> Tiling:
        _, edge_height, edge_rows = self.edge(roles, height, vectors)
        block_rows, block_lines = self._blocks(roles, height, vectors * self.lanes)
        last = self.kernel.inner[-1]
        # Where a product and its sum are separate instructions, LLVM reorders unrolled sums until they spill.
        most = 1 if self.spare else _MAX_LANEWISE_UNROLL if roles.lanewise else _MAX_UNROLL
        if not roles.lanewise:
            most = min(most, -(-_ENOUGH_PRODUCTS // (height * vectors)))
        prefetch = roles.packed.buffer.prepacked and not self._is_resident(roles, estimate(self.extent(roles.batch)))
        if prefetch:
            lines, rows = (estimate(self.extent(axes)) for axes in (roles.lines, roles.rows))
            tiles = min(lines, block_lines) * -(-min(rows, block_rows) // height)
            most = min(most, self._unroll_to_keep_up(tiles, vectors))
        divisors = [n for n in range(1, most + 1) if isinstance(last, int) and last % n == 0]
        return Tiling(
            self.contraction, roles, vectors * self.lanes, height, edge_height, edge_rows,
            self._has_equal_blocks(roles), block_rows, block_lines, unroll=max(divisors, default=1),
            prefetch=prefetch,
        )  # fmt: skip

    def _unroll_to_keep_up(self, tiles: int, vectors: int) -> int:
        """An iteration prefetches one cache line, so few tiles need short iterations to fetch the whole next panel."""
        return max(tiles * self.target.cache_line // (vectors * self.target.vector_bytes), _MIN_UNROLL)

    def _is_resident(self, roles: Roles, matrices: int = 1) -> bool:
        """Whether the panels are weights that stay in cache."""
        size = matrices * estimate(self.kernel.outer[roles.column]) * self.depth * self.itemsize
        return roles.packed.buffer.prepacked and size <= self.target.l2_bytes // 2

    def _blocks(self, roles: Roles, height: int, width: int) -> tuple[int, int]:
        """The rows and the lines in a block."""
        target, row_bytes = self.target, self.depth * self.itemsize
        rows, lines = self.extent(roles.rows), self.extent(roles.lines)
        if self.group_rows and not roles.lines:
            return self.group.rows, 1
        if self._is_resident(roles):
            block = min(_MAX_SMALL_BLOCK, target.l1_bytes // 2 // row_bytes)
        else:
            block = max(_MIN_LARGE_BLOCK, target.l2_bytes // 2 // row_bytes)
        if not self.group.shared + self.group.row_axes:
            panels = estimate(self.extent(roles.batch)) * math.ceil(estimate(self.kernel.outer[roles.column]) / width)
            if panels < target.threads:
                block = min(block, -(-estimate(lines * rows) * panels // target.threads))
        block_rows = -(-_even_share(rows, block) // height) * height
        if self.group_rows:
            return block_rows, self.group.rows // estimate(self.extent(self.group_rows[len(roles.lines) :]))
        return block_rows, _even_share(lines, block // estimate(rows))


def _even_share(total: Dim, about: int) -> int:
    """A block size near `about` that leaves no small last block."""
    about = max(about, 1)
    return -(-total // max(1, round(total / about))) if isinstance(total, int) else about
