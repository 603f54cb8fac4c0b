"""Vectorises a nest that reads by columns and writes by rows, in square tiles that it transposes in registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects import affine
from xdsl.ir import SSAValue

from loopweave._analysis.affine.independence import box_of, is_parallel
from loopweave._analysis.affine.lanes import Lanes, analyse_lanes, is_contiguous
from loopweave._analysis.effects import buffer_of, effects_of, is_inside
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.indexing import lower_bounds, span_of, step_of, typical_trips, values_in
from loopweave._ir.loops import Loop
from loopweave._ir.nesting import Function, all_of
from loopweave._passes.vectors.widener import Split, Widener, width_of
from loopweave._support.symbolic import Dim
from loopweave._target.cpu import Target

# A tile holds a copy of the body for each row. In a longer body, the loads matter little.
_MAX_BODY = 16


def transpose_in_tiles(b: Builder, function: Function, target: Target) -> None:
    """What the tiles leave over stays as scalar nests."""
    found = [(outer, lanes) for outer in all_of(affine.ForOp, function) if (lanes := _transposing(outer, target))]
    for outer, lanes in found:
        width = width_of(lanes, target)
        rows, columns = Split.of(outer, width), Split.of(lanes.loop, width)
        b.move_before(outer)
        with (
            b.loop([rows.lower], rows.ends, width, attributes=outer.attributes) as row,
            b.loop([columns.lower], columns.ends, width, attributes=lanes.loop.attributes) as column,
        ):
            _Tile(b, lanes, width).fill(outer.body.block.args[0], row.indices[0], column.indices[0])
        if columns.edges:
            rest = {outer: ([rows.lower], rows.ends), lanes.loop: (columns.leftover_starts, columns.uppers)}
            _Leftovers(b, rest).copy(outer)
        if rows.edges:
            _Leftovers(b, {outer: (rows.leftover_starts, rows.uppers)}).copy(outer)
        erase(outer)


def _transposing(outer: affine.ForOp, target: Target) -> Lanes | None:
    """The lanes of the inner loop, if all that they gather lies side by side along `outer`."""
    box = box_of(outer, lambda _: True)
    if len(box) != 2 or step_of(outer) != 1 or len(lower_bounds(outer)) != 1:
        return None
    ops = list(box[1].body.block.ops)
    # A tile loads its later rows early, and so ahead of their assertions.
    if len(ops) > _MAX_BODY or any(op.regions or op.name == "cf.assert" for op in ops):
        return None
    if (
        (lanes := analyse_lanes(box[1])) is None
        or not lanes.scattered
        or lanes.reductions
        or lanes.private
        or not is_parallel(outer)
    ):
        return None
    width, written = width_of(lanes, target), effects_of(outer).written
    if any(typical_trips(*span_of(loop)) < width or len(Split.of(loop, width).edges) > 1 for loop in box):
        return None
    row = outer.body.block.args[0]
    for access in filter(None, map(access_of, lanes.scattered)):
        others = {*values_in(*access.subscripts)} - {row, lanes.index}
        if buffer_of(access.memref) in written or not is_contiguous(access, row):
            return None
        if any(is_inside(value, outer) for value in others):
            return None
    return lanes


class _Tile(Widener):
    def fill(self, row_index: SSAValue, top: Dim, left: Dim) -> None:
        self._tiles: dict[SSAValue, Sequence[SSAValue]] = {}
        for row in range(self.width):
            self._row = row
            self.indices |= {row_index: top + row, self.lanes.index: left}
            self.copy_body(self.lanes.loop.body.block)

    def access_each_lane(self, access: Access) -> None:
        if self._row == 0:
            memref = self.value(access.memref)
            columns = [self.b.load(memref, self.subscripts_at(access, lane), self.width) for lane in range(self.width)]
            self._tiles[access.value] = _transposed(self.b, columns)
        self.values[access.value] = self._tiles[access.value][self._row]


def _transposed(b: Builder, vectors: Sequence[SSAValue]) -> Sequence[SSAValue]:
    """Each round exchanges one bit of the vector's number with the same bit of the lane's."""
    width = len(vectors)
    for bit in (1 << power for power in range(width.bit_length() - 1)):
        vectors = [
            b.shuffle(
                vectors[number & ~bit],
                vectors[number | bit],
                [width * bool(lane & bit) + (lane & ~bit | number & bit) for lane in range(width)],
            )
            for number in range(width)
        ]
    return vectors


class _Leftovers(Copier):
    def __init__(self, builder: Builder, bounds: Mapping[Loop, tuple[list[Dim], list[Dim]]]) -> None:
        super().__init__(builder)
        self._bounds = bounds

    def bounds_of(self, loop: affine.ForOp) -> Sequence[list[Dim]]:
        return self._bounds.get(loop) or super().bounds_of(loop)
