"""`--skew-loops`: gives threads to a nest in which each point waits for its neighbours, as in Gauss-Seidel's method.

The nest is skewed until its loops may be tiled, and the tiles of each diagonal run side by side.
"""

from __future__ import annotations

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import UnitAttr

from loopweave._analysis.affine.conflicts import Conflicts, is_independent
from loopweave._analysis.affine.work import likely_trips
from loopweave._analysis.effects import is_pure
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, step_of, values_in
from loopweave._ir.loops import body_of, index_value, is_innermost
from loopweave._ir.nesting import Function, all_of, ancestors
from loopweave._passes.schedule.nests import SETTLED, SHORT, THREADED, are_symbols, free_nests, is_under_threads
from loopweave._passes.schedule.reorder import copy_point
from loopweave._passes.schedule.sinking import accumulated_buffers
from loopweave._support.symbolic import Dim, ceil_div, symbol

_TILE_ROWS, _TILE_COLUMNS = 32, 256
_MAX_SKEW = 2
_FEWEST_TRIPS = 100
# A point's chain of float ops takes tens of cycles, which this many rows in flight hide.
_ROWS_IN_FLIGHT = 4
_MIN_FLOAT_OPS = 3


def skew_loops(function: Function) -> None:
    b = Builder(function)
    for nest in free_nests(function):
        for leaf in filter(is_innermost, all_of(ForOp, nest)):
            outer = leaf.parent_op()
            if isinstance(outer, ForOp) and _is_serial_box(outer, leaf) and (skew := _skew(outer, leaf)) is not None:
                remark(outer, f"skewed and tiled with the loop at {place_of(leaf)}; diagonals of tiles run on threads")
                _sweep(b, outer, leaf, skew)


def _is_serial_box(outer: ForOp, leaf: ForOp) -> bool:
    for loop in (outer, leaf):
        lowers, uppers, _ = span_of(loop)
        if loop.results or loop.attributes or step_of(loop) != 1 or len(lowers) + len(uppers) > 2:
            return False
        if not are_symbols(*lowers, *uppers) or likely_trips(loop) < _FEWEST_TRIPS:
            return False
    if not all(op is leaf or is_pure(op) for op in body_of(outer)) or is_under_threads(outer):
        return False
    stores = [access for access in map(access_of, leaf.walk()) if access and access.writes]
    if not all({*map(index_value, (outer, leaf))} <= {*values_in(*store.subscripts)} for store in stores):
        return False
    loops = [leaf, outer, *(op for op in ancestors(outer) if isinstance(op, ForOp))]
    return bool(stores) and not any(map(is_independent, loops)) and not accumulated_buffers(outer)


def _skew(outer: ForOp, leaf: ForOp) -> int | None:
    """The least `f` for which no dependence leads to a lesser `column + f * row`."""
    conflicts, skew = Conflicts([outer]), 0
    row, column = (symbol(index_value(loop)) for loop in (outer, leaf))
    for first, second in (pair for buffer in conflicts.shared for pair in conflicts.pairs(buffer)):
        system = conflicts.across_iterations(outer, first, second)
        while system is not None and system.is_feasible(-1 - system.growth(column + skew * row)):
            if (skew := skew + 1) > _MAX_SKEW:
                return None
    return skew


def _sweep(b: Builder, outer: ForOp, leaf: ForOp, skew: int) -> None:
    ((top,), (bottom,), _), ((left,), (right,), _) = span_of(outer), span_of(leaf)
    b.move_before(outer)
    # Each band of rows counts its tiles from its own first column, so it lags by those that the skew crosses too.
    bands = b.named(ceil_div(bottom - top, _TILE_ROWS))
    tiles = b.named(ceil_div(right - left + skew * _TILE_ROWS, _TILE_COLUMNS))
    lag = 1 + ceil_div(skew * _TILE_ROWS, _TILE_COLUMNS)
    with b.loop([0], [tiles + lag * (bands - 1)], attributes=SETTLED) as waves:
        (wave,) = waves.indices
        with b.loop([0, ceil_div(wave - tiles + 1, lag)], [bands, wave // lag + 1], attributes=THREADED) as diagonal:
            first_row = top + diagonal.indices[0] * _TILE_ROWS
            first_column = left + (wave - lag * diagonal.indices[0]) * _TILE_COLUMNS
            tile = _interleaved_tile if _is_bound_by_latency(leaf) else _plain_tile
            tile(b, outer, leaf, skew, first_row, first_column)
    erase(outer)


def _is_bound_by_latency(leaf: ForOp) -> bool:
    arithmetic = (op for op in leaf.walk() if is_pure(op) and op.results and types.is_float(op.results[0].type))
    return sum(1 for _ in arithmetic) >= _MIN_FLOAT_OPS


def _plain_tile(b: Builder, outer: ForOp, leaf: ForOp, skew: int, top: Dim, left: Dim) -> None:
    lowers, uppers, _ = span_of(leaf)
    with b.loop([top], [top + _TILE_ROWS, *span_of(outer)[1]]) as rows:
        start = left - skew * (rows.indices[0] - top)
        with b.loop([start, *lowers], [start + _TILE_COLUMNS, *uppers], attributes=SHORT) as columns:
            copy_point(b, outer, leaf, {index_value(outer): rows.indices[0], index_value(leaf): columns.indices[0]})


def _interleaved_tile(b: Builder, outer: ForOp, leaf: ForOp, skew: int, top: Dim, left: Dim) -> None:
    """A few rows advance together, each far enough behind the one above that their chains overlap."""
    delay = 2
    unrolled = {krnl.UNROLL: UnitAttr(), krnl.AUTOMATIC: UnitAttr()}
    with (
        b.loop([top], [top + _TILE_ROWS, *span_of(outer)[1]], _ROWS_IN_FLIGHT) as groups,
        b.loop([0], [_TILE_COLUMNS + delay * (_ROWS_IN_FLIGHT - 1)], attributes=SHORT) as steps,
        b.loop([0], [_ROWS_IN_FLIGHT], attributes=unrolled) as members,
    ):
        row, offset = groups.indices[0] + members.indices[0], steps.indices[0] - delay * members.indices[0]
        point = {index_value(outer): row, index_value(leaf): left + offset - skew * (row - top)}
        column, ((first,), (last,), _) = point[index_value(leaf)], span_of(leaf)
        inside = [offset, _TILE_COLUMNS - 1 - offset, column - first, last - 1 - column, span_of(outer)[1][0] - 1 - row]
        b.guarded(inside, lambda: copy_point(b, outer, leaf, point))
