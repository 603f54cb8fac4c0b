"""Chooses a contraction's schedule from the target description, by estimating each candidate's cycles.

The operand called the panel operand is packed so that a few vectors of neighbouring columns lie
together for each step of the sum. The other one is read where it lies. A register tile of rows by
vectors accumulates over the whole sum, so each result is stored once, after its epilogue.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from loopweave._graph.kernels import Kernel, Load
from loopweave._support.symbolic import Dim, estimate, product
from loopweave._support.target import Target
from loopweave._support.words import WORD_PRODUCTS, instruction_for

_MAX_VECTORS = 8
_MAX_UNROLL = 4
_MAX_LANEWISE_UNROLL = 8
# With weights that stay in cache, a block of rows is small so that its results are written together.
_MAX_SMALL_BLOCK = 48
# With weights that come from memory, a block is large enough to hide their fetch.
_MIN_LARGE_BLOCK = 256


@dataclass(frozen=True)
class Roles:
    """Which part each operand and each outer axis plays."""

    streamed: int
    packed: int
    column: int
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
    roles: Roles
    width: int
    height: int
    edge_height: int
    """The height of the tiles that take the rows which full tiles leave."""
    edge_rows: int | None
    """How many rows those are. None if that is known only at run time: the last tile then repeats a row."""
    block_rows: int
    block_lines: int
    unroll: int
    prefetch: bool


def choose_tiling(kernel: Kernel, target: Target) -> Tiling | None:
    """The best schedule, or None if the kernel is no contraction or gains nothing from one."""
    step = next((step for step in kernel.steps if step.op == "dot"), None)
    if step is None or not kernel.inner or step.dtype.itemsize < 4:
        return None
    buffers = [argument.buffer for argument in step.arguments if isinstance(argument, Load)]
    if len(buffers) != 2:
        return None
    model = _CostModel(kernel, target, step.dtype.itemsize)
    candidates = [(roles, *tile) for roles in model.roles(*buffers) for tile in model.tiles(roles)]
    best = min(candidates, key=lambda candidate: model.cycles(*candidate), default=None)
    return None if best is None else model.complete(*best)


class _CostModel:
    def __init__(self, kernel: Kernel, target: Target, itemsize: int) -> None:
        self.kernel, self.target, self.itemsize = kernel, target, itemsize
        self.lanes = target.lanes(itemsize)
        self.depth = estimate(product(kernel.inner))
        words = next(step.words for step in kernel.steps if step.op == "dot")
        is_fused = not words or "dp" in (name := instruction_for(words, target) or "") or "dot" in name
        self.spare = 0 if is_fused else WORD_PRODUCTS[words].spare_registers

    def extent(self, axes: tuple[int, ...]) -> Dim:
        return product(self.kernel.outer[axis] for axis in axes)

    def roles(self, first: int, second: int) -> Iterator[Roles]:
        axes = range(len(self.kernel.outer))
        for streamed, packed in ((first, second), (second, first)):
            panel, other = self.kernel.buffers[packed], self.kernel.buffers[streamed]
            shared = tuple(axis for axis in axes if panel.strides[axis] == 0)
            if not shared and not panel.rearranged:
                continue  # Packing at run time pays only if several rows use the panel.
            for column in (axis for axis in reversed(axes) if axis not in shared):
                lanewise = other.strides[column] != 0
                if lanewise and other.strides[column] != 1:
                    continue
                batch = tuple(axis for axis in axes if axis != column and axis not in shared)
                for split in sorted({max(len(shared) - 1, 0), 0}, reverse=True):
                    yield Roles(streamed, packed, column, batch, shared[:split], shared[split:], lanewise)

    def tiles(self, roles: Roles) -> Iterator[tuple[int, int]]:
        rows, columns = self.extent(roles.rows), self.kernel.outer[roles.column]
        for vectors in range(1, _MAX_VECTORS + 1):
            # A lanewise operand is not padded, so its tiles must not overhang.
            if not roles.lanewise or columns % (vectors * self.lanes) == 0:
                room = (self.target.vector_registers - vectors - 1 - self.spare) // vectors
                if roles.lanewise:
                    # Neighbouring windows overlap, so a row of inputs stays in registers beside the sums.
                    room = (self.target.vector_registers - vectors) // (2 * vectors)
                tallest = min(room, self.target.row_pointers, rows if isinstance(rows, int) else room)
                yield from ((height, vectors) for height in range(tallest, 0, -1))

    def step_cycles(self, roles: Roles, height: int, vectors: int) -> float:
        target = self.target
        loads = vectors + height * (vectors if roles.lanewise else 1)
        busiest = max(height * vectors / target.fma_units, loads / target.loads_per_cycle, target.fma_latency)
        # Between tiles that saturate the same unit, prefer the one that pulls less through the caches.
        return busiest + (loads + 2 * vectors) / 64

    def edge(self, roles: Roles, height: int, vectors: int) -> tuple[float, int, int | None]:
        """The cycles for one step of the sum over all rows, with the best `edge_height` and `edge_rows`."""
        rows = self.extent(roles.rows)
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
        panel = kernel.buffers[roles.packed]
        packing = 0 if panel.rearranged else 2 * vectors if panel.strides[roles.column] == 1 else width
        return panels * (self.depth * (lines * self.edge(roles, height, vectors)[0] + packing) + lines * rows * per_row)

    def complete(self, roles: Roles, height: int, vectors: int) -> Tiling:
        kernel, target = self.kernel, self.target
        _, edge_height, edge_rows = self.edge(roles, height, vectors)
        prepacked = kernel.buffers[roles.packed].rearranged
        row_bytes = self.depth * self.itemsize
        resident = prepacked and estimate(kernel.outer[roles.column]) * row_bytes <= target.l2_bytes // 2
        if resident:
            block = min(_MAX_SMALL_BLOCK, target.l1_bytes // 2 // row_bytes)
        else:
            block = max(_MIN_LARGE_BLOCK, target.l2_bytes // 2 // row_bytes)
        rows, lines = self.extent(roles.rows), self.extent(roles.lines)
        block_rows = -(-_even_share(rows, block) // height) * height
        block_lines = _even_share(lines, block // estimate(rows))

        last = kernel.inner[-1]
        # Where a product and its sum are separate instructions, LLVM reorders unrolled sums until they spill.
        most = 1 if self.spare else _MAX_LANEWISE_UNROLL if roles.lanewise else _MAX_UNROLL
        divisors = [n for n in range(1, most + 1) if isinstance(last, int) and last % n == 0]
        return Tiling(
            roles, vectors * self.lanes, height, edge_height, edge_rows, block_rows, block_lines,
            unroll=max(divisors, default=1), prefetch=prepacked and not resident,
        )  # fmt: skip


def _even_share(total: Dim, about: int) -> int:
    """A block size near `about` that leaves no small last block."""
    about = max(about, 1)
    return -(-total // max(1, round(total / about))) if isinstance(total, int) else about
