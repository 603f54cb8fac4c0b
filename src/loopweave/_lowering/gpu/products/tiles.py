"""What the tiled schedules share: a block of threads for each tile of the result, and the epilogue."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xdsl.ir import SSAValue

from loopweave._ir.build.number import Number
from loopweave._lowering.gpu.products.factors import Factors
from loopweave._lowering.gpu.products.tiling import Plan, Tile, workgroup_bytes
from loopweave._lowering.gpu.threads import each_thread
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._support.symbolic import Dim, ceil_div, minimum, unflatten
from loopweave._target.gpu import Gpu

_EPILOGUE_UNROLL = 4


class Tiles(Factors):
    def __init__(self, function: KernelFunction, plan: Plan, tile: Tile, gpu: Gpu) -> None:
        super().__init__(function, plan)
        self.tile, self.gpu = tile, gpu
        counts = (self.b.named(ceil_div(*pair)) for pair in zip(self.lengths, tile.shape))
        self.grid = [*self.extents_of(plan.batch), *counts]
        self.thread: Dim = 0
        self.corner: Sequence[Dim] = ()

    def lower(self) -> None:
        b, tile = self.b, self.tile
        # The schedule: a block of threads for each tile. Its threads share the tile's points in ways of their own.
        batch = b.define_loops([(0, extent) for extent in self.extents_of(self.plan.batch)])
        whole = b.define_loops([(0, length) for length in self.lengths])
        (rows, row), (columns, column) = (b.block(loop, size) for loop, size in zip(whole, tile.shape))
        b.permute([*batch, rows, row, columns, column], [*batch, rows, columns, row, column])
        shared_bytes = workgroup_bytes(self.plan.operands, tile, self.plan.element)
        with each_thread(b, [*batch, rows, columns], tile.threads, shared_bytes) as thread:
            self.batch, self.corner, self.thread = thread.block[:-2], thread.block[-2:], thread.number
            self.work(thread.shared)

    def work(self, shared: SSAValue) -> None:
        """Of one thread."""
        raise NotImplementedError

    def place_of(self, side: int, part: Dim) -> tuple[Dim, Dim]:
        """The line and the column in its stage of a part, which is one load's worth."""
        operand = self.plan.operands[side]
        per_line = (self.tile.depth if operand.along_depth else self.tile.shape[side]) // operand.lanes
        return part // per_line, part % per_line * operand.lanes

    def source_of(
        self, side: int, place: tuple[Dim, Dim], stage: Dim, *, may_overrun: bool
    ) -> tuple[Dim, Dim, list[Dim]]:
        """A part's row or column, its first term, and what must be at least 0 for it not to be zeros.

        Beyond an edge it is the last valid part instead. That row is never stored.
        """
        operand, tile = self.plan.operands[side], self.tile
        offset, step = place if operand.along_depth else place[::-1]
        line, term = self.corner[side] + offset, stage * tile.depth + step
        across, along = (1, operand.lanes) if operand.along_depth else (operand.lanes, 1)
        if self.lengths[side] % tile.shape[side] != 0:
            line = minimum(line, self.lengths[side] - across)
        has_data = [self.depth - 1 - term] if self.depth % tile.depth != 0 else []
        return line, minimum(term, self.depth - along) if has_data or may_overrun else term, has_data

    def epilogue(self, sums: SSAValue, top: Dim, height: int) -> None:
        """For some rows of the tile. Going through workgroup memory coalesces the stores, and keeps the code short."""
        b, tile = self.b, self.tile
        count = height * tile.shape[1] // tile.threads
        iterations, steps = b.block(b.define_loops([(0, count)])[0], min(count, _EPILOGUE_UNROLL))
        b.unroll(steps)
        with b.iterate(iterations, steps) as body:
            cell = unflatten(body.indices[1] * tile.threads + self.thread, [height, tile.shape[1]])
            whole = [self.corner[0] + top + cell[0], self.corner[1] + cell[1]]
            edges = [n - 1 - at for n, at, size in zip(self.lengths, whole, tile.shape) if n % size != 0]
            b.guarded(edges, lambda: self._finish(sums, cell, self.point(whole)))

    def _finish(self, sums: SSAValue, cell: Sequence[Dim], point: Sequence[Dim]) -> None:
        parts = (Number(self.b, self.b.read(sums, [group, *cell])) for group in range(self.tile.groups))
        self.function.finish_point(functools.reduce(Number.__add__, parts).value, point)
