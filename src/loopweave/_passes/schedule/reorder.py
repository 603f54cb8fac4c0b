"""`--reorder-loops`: makes the loop that walks along memory the innermost, and tiles nests that have no such loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import is_independent, may_run_inside
from loopweave._analysis.affine.work import slides_over
from loopweave._analysis.effects import is_inside, is_pure
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import SliceCopier, erase
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.indexing import span_of, step_of, trip_count, values_in
from loopweave._ir.loops import body_of, constraints_of_loop, index_value, is_innermost
from loopweave._ir.nesting import Function, all_of, ancestors
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.schedule.nests import (
    THREADED,
    are_symbols,
    free_nests,
    is_linear_in,
    is_under_threads,
    nest_over,
    new_index,
)
from loopweave._passes.schedule.sinking import can_sink, sink
from loopweave._passes.schedule.triangles import can_turn, turn
from loopweave._support.symbolic import Dim, ceil_div, linear_coefficient, maximum, minimum, round_up, symbol
from loopweave._target.cpu import Target

_NEAR_STRIDE = 4
_FEWEST_TRIPS = 8
_TILE = 32
# In elements. A strip is long enough for the prefetchers, and its temporaries stay in the first-level cache.
_SHORTEST_STRIP, _LONGEST_STRIP = 64, 1024
_MAX_CHANGES = 16


def reorder_loops(function: Function, target: Target) -> None:
    b = Builder(function)
    for nest in free_nests(function):
        before, after, settled = nest.prev_op, nest.next_op, set[ForOp]()
        for _ in range(_MAX_CHANGES):
            leaves = (loop for loop in _loops_between(before, after) if loop not in settled and _is_free_leaf(loop))
            if not any(_improve(b, leaf, target) or settled.add(leaf) for leaf in leaves):  # type: ignore[func-returns-value]
                break
        for leaf in [loop for loop in _loops_between(before, after) if is_innermost(loop)]:
            _tile_if_transposing(b, leaf)
    remove_dead_code(function)


def _is_free_leaf(loop: ForOp) -> bool:
    return not loop.attributes and is_innermost(loop)


def _loops_between(before: Operation | None, after: Operation | None) -> list[ForOp]:
    assert after is not None
    found: list[ForOp] = []
    op = after.prev_op
    while op is not None and op is not before:
        found[:0] = all_of(ForOp, op)
        op = op.prev_op
    return found


def _distance(access: Access, index: SSAValue) -> int:
    """How many axes lie after the first that moves with the index. It is 0 for neighbours in memory, or none."""
    for axis, subscript in enumerate(access.subscripts):
        if index in values_in(subscript):
            slope = linear_coefficient(subscript, index)
            is_near = slope is not None and abs(slope) <= _NEAR_STRIDE
            return len(access.subscripts) - 1 - axis + (not is_near)
    return 0


def _accesses(leaf: ForOp) -> list[Access]:
    accesses = filter(None, map(access_of, leaf.walk()))
    return list({(access.memref, *access.subscripts): access for access in accesses}.values())


def _cost(accesses: Sequence[Access], loop: ForOp) -> int:
    return sum(_distance(access, index_value(loop)) for access in accesses)


def _is_better_for_some(accesses: Sequence[Access], loop: ForOp, other: ForOp) -> bool:
    index = index_value(loop)
    moving = (access for access in accesses if index in values_in(*access.subscripts))
    return any(_distance(access, index) < _distance(access, index_value(other)) for access in moving)


def _is_long(loop: ForOp) -> bool:
    trips = trip_count(*span_of(loop))
    return trips is None or trips >= _FEWEST_TRIPS


def _paths_to(leaf: ForOp) -> Iterator[list[ForOp]]:
    path = [leaf]
    while isinstance(parent := path[0].parent_op(), ForOp) and not parent.attributes:
        path = [parent, *path]
        yield path


def _improve(b: Builder, leaf: ForOp, target: Target) -> bool:
    accesses = _accesses(leaf)
    if not (cost := _cost(accesses, leaf)) or (leaf.results and slides_over(leaf)):
        return False
    paths = [
        path
        for path in _paths_to(leaf)
        if _cost(accesses, path[0]) < cost and _is_better_for_some(accesses, path[0], leaf) and _is_long(path[0])
    ]
    for path in sorted(paths, key=lambda path: _cost(accesses, path[0])):
        if (is_sunk := can_sink(path)) or (len(path) == 2 and can_turn(*path)):
            remark(path[0], f"moved inside the loop at {place_of(leaf)}, so that it walks along memory")
            _sink(b, path, target) if is_sunk else turn(b, *path)
            return True
        remark(path[0], f"not moved inside the loop at {place_of(leaf)}: that could change the result")
    return False


def _sink(b: Builder, path: list[ForOp], target: Target) -> None:
    outer = path[0]
    b.move_before(outer)
    lowers, uppers, _ = span_of(outer)
    keeps_threads = is_under_threads(outer) or any(
        isinstance(loop, ForOp) and is_independent(loop) for loop in (path[1], *ancestors(outer))
    )
    if keeps_threads or not is_independent(outer):
        erase(outer, sink(b, path))
        return
    # The loop over strips keeps the parallelism that the interchange would bury.
    length: Dim = _LONGEST_STRIP // 4
    if are_symbols(span := uppers[0] - lowers[0]):
        count = round_up(maximum(ceil_div(span, _LONGEST_STRIP), 1), target.threads)
        length = b.named(minimum(maximum(round_up(ceil_div(span, b.named(count)), 16), _SHORTEST_STRIP), 2**20))
    with b.loop([0], [ceil_div(span, length)], attributes=THREADED) as strips:
        sink(b, path, (lowers[0] + strips.indices[0] * length, length))
    remark(outer, "cut into strips, which run on threads")
    erase(outer)


def _tile_if_transposing(b: Builder, leaf: ForOp) -> None:
    outer, accesses = leaf.parent_op(), _accesses(leaf)
    if not isinstance(outer, ForOp) or not _is_better_for_some(accesses, outer, leaf):
        return
    loops = [outer, leaf]
    if any(loop.results or loop.attributes or step_of(loop) != 1 or not _is_long(loop) for loop in loops):
        return
    indices, constraints = [*map(index_value, loops)], [c for loop in loops for c in constraints_of_loop(loop)]
    if not _is_better_for_some(accesses, leaf, outer) or not all(op is leaf or is_pure(op) for op in body_of(outer)):
        return
    if any(is_inside(value, outer) and value not in indices for value in values_in(*constraints)):
        return
    if not is_linear_in(constraints, indices) or not may_run_inside(outer, [leaf]):
        return
    tiles = [new_index("tile") for _ in loops]
    offsets = [symbol(index) - _TILE * symbol(tile) for index, tile in zip(indices, tiles)]
    limits = [limit for offset in offsets for limit in (offset, _TILE - 1 - offset)]
    remark(outer, f"tiled {_TILE} x {_TILE} with the loop at {place_of(leaf)}, since they walk memory crosswise")
    b.move_before(outer)
    # Stores go along rows: the vectoriser can transpose what it loads.
    if _is_better_for_some([access for access in accesses if access.writes], outer, leaf):
        indices.reverse()
    with nest_over(b, [*tiles, *indices], [*limits, *constraints]) as point:
        copy_point(b, outer, leaf, point)
    erase(outer)


def copy_point(b: Builder, outer: ForOp, leaf: ForOp, point: dict[SSAValue, Dim]) -> None:
    """The body of a nest that has only pure ops between its loops."""
    copier = SliceCopier(b, outer)
    copier.indices.update(point)
    copier.fetch_for(body_of(leaf))
    copier.copy_ops(body_of(leaf))
