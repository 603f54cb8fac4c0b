"""Turns the best loop of each nest into vector code, by a count of instructions.

That loop may hold others: a pooling window or a softmax across channels is vectorised over an outer
axis. Iterations left over run under a mask, or one by one where the lanes lie apart in memory.
"""

from __future__ import annotations

from xdsl.dialects import affine
from xdsl.ir import Block

from loopweave._analysis.affine.lanes import Lanes, analyse_lanes
from loopweave._analysis.effects import untraced_memref
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.indexing import span_of, trip_count, typical_trips
from loopweave._ir.loops import initial_values, range_of_loop
from loopweave._ir.nesting import Function, blocks_in
from loopweave._passes.scalars.partial_results import join_lanes, starting_values
from loopweave._passes.vectors.transposing import transpose_in_tiles
from loopweave._passes.vectors.widener import Split, Widener, width_of
from loopweave._target.cpu import Target

_HORIZONTAL_COST = 8
_MASK_COST = 4
_SHORT_BODY = 12
_LONG_BODY = 512
_FEWEST_TASKS = 4


def vectorize(function: Function, target: Target) -> None:
    if untraced_memref(function) is not None:
        return
    builder = Builder(function)
    transpose_in_tiles(builder, function, target)
    for block in function.body.blocks:
        for lanes, width in _plan(block, target)[1]:
            _vectorize(builder, lanes, width)


def _plan(block: Block, target: Target) -> tuple[float, list[tuple[Lanes, int]]]:
    """The least cost of a block, and the loops to vectorise for it, with their widths."""
    total: float = 0
    chosen: list[tuple[Lanes, int]] = []
    for op in block.ops:
        if not isinstance(op, affine.ForOp):
            plans = [_plan(inner, target) for inner in blocks_in(op)]
            total += 1 + sum(cost for cost, _ in plans)
            chosen += [choice for _, choices in plans for choice in choices]
            continue
        trips = typical_trips(*span_of(op))
        cost, inner = _plan(op.body.block, target)
        cost *= trips
        lanes = analyse_lanes(op) if trips > 1 and _may_win(op, cost, inner, target) else None
        if lanes is not None and len(Split.of(op, width := width_of(lanes, target)).edges) <= 1:
            body = _vector_cost(op.body.block, lanes, width)
            rest = trips % width * cost / trips if lanes.scattered else bool(trips % width) * (body + _MASK_COST)
            own = trips // width * body + rest + _HORIZONTAL_COST * len(lanes.reductions)
            # An outer loop walks memory in columns, so it must win clearly, unless the inner ones do so as well.
            is_spared = not lanes.scattered and any(other.scattered for other, _ in inner)
            if own * (2 if inner and not is_spared else 1) < cost:
                cost, inner = own, [(lanes, width * _interleaving(lanes, width, body))]
        total += cost
        chosen += inner
    return total, chosen


def _may_win(loop: affine.ForOp, cost: float, inner: list[tuple[Lanes, int]], target: Target) -> bool:
    """A bound that spares the analysis of most outer loops."""
    if not inner or any(other.scattered for other, _ in inner):
        return True
    return 2 * typical_trips(*span_of(loop)) / target.lanes(4) * _scalar_cost(loop.body.block) < cost


def _scalar_cost(block: Block) -> float:
    return sum(
        typical_trips(*span_of(op)) * _scalar_cost(op.body.block) if isinstance(op, affine.ForOp) else 1
        for op in block.ops
    )


def _vector_cost(block: Block, lanes: Lanes, width: int) -> float:
    return sum(
        typical_trips(*span_of(op)) * _vector_cost(op.body.block, lanes, width)
        if isinstance(op, affine.ForOp)
        else 1.25 * width if op in lanes.scattered else 1
        for op in block.ops
    )  # fmt: skip


def _interleaving(lanes: Lanes, width: int, body: float) -> int:
    """How many vectors go side by side."""
    trips = trip_count(*range_of_loop(lanes.loop)[:2], 1) or 0
    counts = [count for count in (4, 2) if trips and trips % (count * width) == 0]
    if lanes.reductions and body <= _SHORT_BODY:
        # A short reduction would wait for its own last result.
        return next((count for count in counts if trips >= 2 * count * width), 1)
    if body >= _LONG_BODY and not lanes.reductions and not lanes.scattered:
        # Down a long column, a cache line is gone again before the next lanes want the rest of it.
        return next((count for count in counts if count == 2 or trips >= _FEWEST_TASKS * count * width), 1)
    return 1


def _vectorize(b: Builder, lanes: Lanes, width: int) -> None:
    loop = lanes.loop
    b.move_before(loop)
    lower, ends, uppers = split = Split.of(loop, width)
    edges = split.edges
    sums = starting_values(b, lanes.reductions, initial_values(loop), width)
    if trip_count([lower], ends, width) != 0:
        sums = Widener(b, lanes, width).run([lower], ends, sums, None)
    if edges and not lanes.scattered:
        sums = Widener(b, lanes, width).run(split.leftover_starts, uppers, sums, edges[0][1])
    results = join_lanes(b, lanes.reductions, sums, initial_values(loop))
    if edges and lanes.scattered:
        copier = Copier(b)
        with b.loop(split.leftover_starts, uppers, 1, results) as body:
            copier.indices[lanes.index] = body.indices[0]
            copier.bind(loop.body.block.args[1:], body.carried)
            body.yields = [copier.value(value) for value in copier.copy_body(loop.body.block)]
        results = list(body.results)
    erase(loop, results)
