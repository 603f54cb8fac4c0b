"""Lowers a contraction and its epilogue to register-tiled krnl loops, following a `Tiling`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.krnl_builder import Loop
from loopweave._lowering.cpu.tiling import Tiling
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.scalars import instructions_of, multiply_add
from loopweave._support.symbolic import (
    Dim,
    ceil_div,
    estimate,
    flatten,
    maximum,
    minimum,
    product,
    provably_le,
    round_up,
    unflatten,
)
from loopweave._target.cpu import Target

# A longer epilogue runs as a loop over the tile, or its copies would crowd the instruction cache.
_MAX_UNROLLED_EPILOGUE = 20
# After a longer sum, a copy of the epilogue for each vector of a larger tile would only cost compile time.
_SHORT_SUM, _SMALL_TILE = 64, 12


@dataclass(frozen=True)
class _Place:
    """Where a line of tiles lies. `panel` is the memref of packed columns and its leading subscripts."""

    batch: Sequence[Dim]
    line: Dim
    column: Dim
    panel: tuple[SSAValue, Sequence[Dim]]
    next_panel: Dim
    """The element of the packed weights that this line's first tile prefetches from."""


def lower_contraction(function: KernelFunction, tiling: Tiling, target: Target) -> None:
    _Contraction(function, tiling, target).lower()


class _Contraction:
    def __init__(self, function: KernelFunction, tiling: Tiling, target: Target) -> None:
        self.function, self.tiling, self.roles = function, tiling, tiling.roles
        self.b, self.kernel, self.target = function.b, function.kernel, target
        self.sum_step, self.dtype = tiling.contraction.sum_step, tiling.contraction.accumulator
        self.element, self.factor = types.from_dtype(self.dtype), types.from_dtype(self.roles.packed.encoding.unit)
        self.prepacked = self.roles.packed.buffer.prepacked
        self.depths = function.extents[len(self.kernel.outer) :]
        self.columns = function.extents[self.roles.column]
        self.lines = self.b.named(product(self._extents(self.roles.lines)))
        self.rows = self.b.named(product(self._extents(self.roles.rows)))
        self.tiles_per_line = ceil_div(minimum(self.rows, tiling.block_rows), tiling.height)
        vectors = tiling.height * tiling.width // target.lanes(self.dtype.itemsize)
        self._unrolls_cells = vectors <= _SMALL_TILE or estimate(tiling.contraction.depth) <= _SHORT_SUM
        self.prefetch_step: Dim = 0
        if tiling.prefetch:
            # The tiles of a block share the next panel's fetch, at no more than a cache line an iteration.
            tiles = maximum(self.tiles_per_line * minimum(self.lines, tiling.block_lines), 1)
            fastest = max(target.cache_line // self.dtype.itemsize // tiling.unroll, 1)
            self.prefetch_step = self.b.named(minimum(ceil_div(tiling.width, tiles), fastest))
            self.tiles_per_line = self.b.named(self.tiles_per_line)

    def _extents(self, axes: Sequence[int]) -> list[Dim]:
        return [self.function.extents[axis] for axis in axes]

    def _point(self, place: _Place, row: Dim, lane: Dim, sums: Sequence[Dim] = ()) -> list[Dim]:
        roles = self.roles
        indices = {roles.column: place.column + lane, **dict(zip(roles.shared + roles.batch, place.batch))}
        for axes, flat in ((roles.lines, place.line), (roles.rows, row)):
            indices.update(zip(axes, unflatten(flat, self._extents(axes))))
        return [*(indices[axis] for axis in range(len(indices))), *sums]

    def _valid_columns(self, place: _Place) -> Dim:
        width = self.tiling.width
        return width if self.columns % width == 0 else minimum(width, self.columns - place.column)

    def lower(self) -> None:
        b, tiling, roles = self.b, self.tiling, self.roles
        self.function.declare_buffers(skip=roles.packed.number if self.prepacked else None)
        panels = [*self._extents(roles.batch), ceil_div(self.columns, tiling.width)]
        panel_shape = [*self.depths, tiling.width]
        if self.prepacked:
            shape = [*panels, *panel_shape]
            strides = [product(shape[axis + 1 :]) for axis in range(len(shape))]
            weights = b.restride(self.function.memrefs[roles.packed.number], shape, strides, 0)

        # The schedule: a task is a block of lines and of rows against one panel, which is packed once for all of them.
        shared, batch = (b.loops_to(self._extents(axes)) for axes in (roles.shared, roles.batch))
        line_blocks, lines = b.blocked(self.lines, tiling.block_lines)
        row_blocks, _ = b.blocked(self._rows_in_blocks(), tiling.block_rows)
        columns, _ = b.blocked(self.columns, tiling.width)
        blocks = [line_blocks, row_blocks]
        tasks = [*shared, *blocks, *batch, columns] if self.function.tiles else [*batch, *blocks, columns]
        natural = [*shared, *batch, line_blocks, row_blocks, columns]
        b.permute([*shared, *batch, line_blocks, lines, row_blocks, columns], [*tasks, lines])
        b.parallel(*tasks)

        with b.iterate(*natural) as task:
            *outer, first_line, first_row, first_column = task.indices
            number = [*outer[len(shared) :], first_column // tiling.width]
            # Spelled as a multiple, it shows the vectoriser which panels need no mask.
            column = number[-1] * tiling.width
            panel = (weights, number) if self.prepacked else (b.alloc(self.factor, panel_shape), [])
            if not self.prepacked:
                self._pack(_Place(outer, 0, column, panel, 0))
            with b.iterate(lines) as line:
                ahead = (flatten(number, panels) + 1) * product(panel_shape)
                ahead += (
                    (line.indices[0] - first_line) * self.tiles_per_line * product(self.depths) * self.prefetch_step
                )
                self._line(_Place(outer, line.indices[0], column, panel, ahead), first_row)

    def _full_rows(self) -> Dim:
        """Where the last edge starts."""
        tiling = self.tiling
        return self.rows // tiling.height * tiling.height if tiling.edge_rows is None else self.rows - tiling.edge_rows

    def _rows_in_blocks(self) -> Dim:
        """An edge of a known size needs no block of its own, unless a group's other members have that block."""
        full_rows = self._full_rows()
        is_grouped = self.function.tiles is not None and not self.roles.lines
        return max(full_rows, 1) if isinstance(full_rows, int) and not is_grouped else self.rows

    def _pack(self, place: _Place) -> None:
        b, (panel, _) = self.b, place.panel

        def clear() -> None:
            with b.nest([*self.depths, self.tiling.width]) as body:
                b.write(b.constant(0, self.factor), panel, body.indices)

        if (valid := self._valid_columns(place)) != self.tiling.width:
            # Whatever lay in the spare lanes might be subnormal, and slow every product down.
            b.guarded([place.column + self.tiling.width - 1 - self.columns], clear)
        with b.nest([*self.depths, valid]) as body:
            *sums, lane = body.indices
            b.write(
                self.function.read(self.roles.packed.number, self._point(place, 0, lane, sums)), panel, body.indices
            )

    def _line(self, place: _Place, start: Dim) -> None:
        tiling = self.tiling
        if tiling.edge_in_each_block:
            assert tiling.edge_rows is not None
            end = edge_start = start + tiling.block_rows - tiling.edge_rows
            edge_end = start + tiling.block_rows
        else:
            full_rows = self._full_rows()
            end = minimum(start + tiling.block_rows, full_rows)
            # The last block takes the edge: for every other block its loop is empty.
            last_start = (self._rows_in_blocks() - 1) // tiling.block_rows * tiling.block_rows
            edge_start = full_rows + (last_start - start) * tiling.height * tiling.edge_height
            edge_end = full_rows + round_up(self.rows - full_rows, tiling.edge_height)
        if not provably_le(end, start):
            self._tiles(place, start, end, tiling.height, start)
        if tiling.edge_rows != 0:
            self._tiles(place, edge_start, edge_end, tiling.edge_height, start, is_edge=True)

    def _tiles(self, place: _Place, start: Dim, end: Dim, height: int, origin: Dim, is_edge: bool = False) -> None:
        b, width = self.b, self.tiling.width
        overhangs = is_edge and self.tiling.edge_rows is None
        self.function.locate(self.sum_step)
        tiles, rows = b.block(b.define_loops([(start, end)])[0], height)
        b.unroll(rows)
        with b.iterate(tiles) as tile:
            top = tile.indices[0]
            sums = b.alloc(self.element, [height, width])
            with b.nest([height, width], unroll=True) as body:
                b.write(b.constant(0, self.element), sums, body.indices)
            ahead = place.next_panel + (top - origin) // self.tiling.height * product(self.depths) * self.prefetch_step
            self._prefetch_cells(place, top, height)
            self._accumulate(place, sums, top, rows, overhangs, ahead)
            self._epilogue(place, sums, top, height, minimum(height, self.rows - top) if overhangs else height)

    def _prefetch_cells(self, place: _Place, top: Dim, height: int) -> None:
        """What a tile's epilogue stores to and loads from, since short runs of lines escape the hardware's notice."""
        roles, b, outputs = self.roles, self.b, {step.output for step in self.kernel.steps}
        for number, buffer in enumerate(self.kernel.buffers):
            is_large = roles.rows and buffer.strides[roles.rows[-1]] != 0 and buffer.strides[roles.column] == 1
            if is_large and number not in self.kernel.factors and not buffer.indexed and buffer.temporary is None:
                step = self.target.cache_line // buffer.dtype.itemsize
                count = -(-self.tiling.width // step)
                with b.nest([height], unroll=self._unrolls_cells) as rows, b.nest([count], unroll=True) as lines:
                    (row,), (line,) = rows.indices, lines.indices
                    cell = self.function.place(number, self._point(place, top + row, line * step))
                    b.prefetch(*cell, 3, writes=number in outputs)

    def _accumulate(self, place: _Place, sums: SSAValue, top: Dim, rows: Loop, overhangs: bool, ahead: Dim) -> None:
        b, tiling, step_of_sum = self.b, self.tiling, self.kernel.steps[self.sum_step]
        *outer, last, lanes = b.define_loops([(0, extent) for extent in (*self.depths, tiling.width)])
        iterations, steps = b.block(last, tiling.unroll)
        b.permute([rows, lanes, steps], [steps, rows, lanes])
        b.unroll(steps, lanes)
        with b.iterate(*outer, iterations) as iteration:
            if tiling.prefetch:
                flat = self.function.memrefs[self.roles.packed.number]
                b.prefetch(flat, [ahead + flatten(iteration.indices, self.depths) * self.prefetch_step])
            with b.iterate(rows, lanes, steps) as body:
                row, lane, step = body.indices
                depth = [*iteration.indices[:-1], step]
                source = self._point(place, minimum(row, self.rows - 1) if overhangs else row, lane, depth)
                panel, leading = place.panel
                factors = [
                    self.function.read(self.roles.streamed.number, source),
                    b.read(panel, [*leading, *depth, lane]),
                ]
                if self.roles.streamed is not tiling.contraction.factors[0]:
                    factors.reverse()
                dtypes = [factor.encoding.unit for factor in tiling.contraction.factors]
                total = multiply_add(b, step_of_sum, factors, dtypes, b.read(sums, [row - top, lane]), self.target)
                b.write(total, sums, [row - top, lane])

    def _epilogue(self, place: _Place, sums: SSAValue, top: Dim, height: int, valid_rows: Dim) -> None:
        """One nest over the tile for each step, which loop fusion then joins."""
        b, steps = self.b, self.kernel.steps
        tile, valid = [height, self.tiling.width], [valid_rows, self._valid_columns(place)]
        size = sum(instructions_of(step.op) for step in steps if not step.reduces)
        unroll = valid == tile and size <= _MAX_UNROLLED_EPILOGUE and self._unrolls_cells
        results = {self.sum_step: sums}
        if not unroll:
            # The sums stay in registers only as long as every subscript into them is a constant.
            results[self.sum_step] = b.alloc(self.element, tile)
            with b.nest(tile, unroll=True) as body:
                b.write(b.read(sums, body.indices), results[self.sum_step], body.indices)
        for number, step in enumerate(steps):
            self.function.locate(number)
            if number != self.sum_step:
                results[number] = b.alloc(types.from_dtype(step.dtype), tile)
            elif step.output is None:
                continue
            with b.nest(valid, unroll=unroll) as body:
                point = self._point(place, top + body.indices[0], body.indices[1])

                def result(other: int, cell: Sequence[Dim] = body.indices) -> SSAValue:
                    return b.read(results[other], cell)

                if number == self.sum_step:
                    value = result(number)
                else:
                    value = self.function.compute(step, point, result)
                    b.write(value, results[number], body.indices)
                if step.output is not None:
                    self.function.write(value, step.output, point)
