"""`--test-loop-fusion`: tries every ordered pair of a function's loops at each depth, as MLIR's test pass does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects.affine import ForOp
from xdsl.ir import Block, Operation

from loopweave._analysis.affine.mlir_slices import ReportedSlice, Reporter, is_blocked
from loopweave._analysis.affine.polyhedra import GAVE_UP, TooComplex, bounded_space
from loopweave._analysis.affine.slices import Slicer
from loopweave._analysis.effects import untraced_memref
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import remark
from loopweave._ir.indexing import map_over, values_in
from loopweave._ir.nesting import Function
from loopweave._ir.text.affine_syntax import format_map
from loopweave._passes.fusion.placement import find_placement
from loopweave._passes.fusion.sliced import insert_slice


@dataclass(frozen=True)
class _Pair:
    source: ForOp
    destination: ForOp
    numbers: tuple[int, int]
    depth: int
    deeper: range
    """The depths at which a slice could be inserted."""

    @property
    def in_order(self) -> tuple[ForOp, ForOp]:
        loops = self.source, self.destination
        return loops if self.source.is_before_in_block(self.destination) else loops[::-1]


def _pairs(function: Function) -> Iterator[_Pair]:
    def loops_in(blocks: list[Block]) -> list[ForOp]:
        return [op for block in blocks for op in block.ops if isinstance(op, ForOp)]

    levels = [loops_in(list(function.body.blocks))]
    while levels[-1]:
        levels.append(loops_in([loop.body.block for loop in levels[-1]]))
    for depth, loops in enumerate(levels):
        for i, source in enumerate(loops):
            for j, destination in enumerate(loops):
                if i != j and source.parent is destination.parent:
                    yield _Pair(source, destination, (i, j), depth, range(depth + 1, len(levels)))


def check_dependences(function: Function) -> None:
    for pair in _pairs(function):
        if is_blocked(*pair.in_order):
            nests = "loop nest {} into loop nest {}".format(*pair.numbers)
            remark(pair.source, f"block-level dependence preventing fusion of {nests} at depth {pair.depth}")


def compute_slices(function: Function) -> None:
    for pair in _pairs(function):
        if is_blocked(*pair.in_order):
            continue
        outermost: Operation = pair.source
        while isinstance(parent := outermost.parent_op(), ForOp):
            outermost = parent
        try:
            with bounded_space(*([outermost] if pair.depth else pair.in_order)) as space:
                reporter = Reporter(space, pair.source, pair.destination, pair.depth)
                for depth in pair.deeper:
                    if (found := reporter.slice_at(depth)) is not None:
                        remark(pair.destination, _describe(pair, found, reporter.source_is_first))
        except TooComplex:
            remark(pair.destination, GAVE_UP)


def _describe(pair: _Pair, found: ReportedSlice, source_is_first: bool) -> str:
    dims = [loop.body.block.args[0] for loop in found.chain[pair.depth :]]
    symbols = [value for value in values_in(*(end for ends in found.ranges for end in ends)) if value not in dims]
    maps = ((format_map(map_over([end], dims, symbols)) for end in ends) for ends in found.ranges)
    bounds = "".join(f"[{', '.join(both)}] " for both in maps)
    place = 0 if source_is_first else len(found.chain[-1].body.block.ops) - 1
    nests = "src loop: {}, dst loop: {}".format(*pair.numbers)
    depth, verdict = len(found.chain), "slice" if found.is_valid else "Incorrect slice"
    return f"{verdict} ( {nests}, depth: {depth} : insert point: ({depth}, {place}) loop bounds: {bounds})"


def transform(function: Function) -> None:
    """Fuses the first pair that can be, with no cost model, until none can."""
    builder = Builder(function)
    while untraced_memref(function) is None and any(_fuse(builder, pair) for pair in _pairs(function)):
        pass


def _fuse(b: Builder, pair: _Pair) -> bool:
    first, second = pair.in_order
    if (placement := find_placement(first, second)) is None:
        return False
    try:
        with bounded_space(first, second) as space:
            slicer = Slicer(space, pair.source, pair.destination, pair.source is first)
            piece = next((found for depth in range(len(slicer.chain)) for found in slicer.slices(depth + 1)), None)
    except TooComplex:
        remark(pair.destination, GAVE_UP)
        return False
    if piece is not None:
        placement.apply()
        insert_slice(b, piece)
    return piece is not None
