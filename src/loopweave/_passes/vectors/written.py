"""`--vectorize-written-loops`: vectorises the nests that people wrote, whose sizes are unknown and may be tiny.

A loop becomes up to three: over several vectors at a time, over one, and over the iterations that are left.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from xdsl.dialects.affine import ForOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loopweave._analysis.affine.lanes import Lanes, lanes_or_obstacle
from loopweave._analysis.affine.work import likely_trips
from loopweave._analysis.effects import DIVISIONS, untraced_memref
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import error_at, remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import constant_of, span_of, trip_count
from loopweave._ir.loops import Loop, counts_in_indices, initial_values, is_innermost, range_of_loop, size_of
from loopweave._ir.nesting import Function, all_of, blocks_in
from loopweave._passes.scalars.partial_results import join, join_lanes, starting_values
from loopweave._passes.schedule.nests import SETTLED, SHORT, has_collapsed_loop
from loopweave._passes.vectors.divergent import vectorize_divergent
from loopweave._passes.vectors.transposing import transpose_in_tiles
from loopweave._passes.vectors.vectorize import vectorize
from loopweave._passes.vectors.widener import Widener
from loopweave._support.symbolic import Dim, maximum, minimum
from loopweave._target.cpu import Target

# In instructions, of which a core runs a few in each cycle.
_HORIZONTAL_COST = 12
_RECURRENCE_COST = 20
_MATH_COST = 30
_SHORT_BODY = 16
_MAX_INTERLEAVED_OPS = 80


@dataclass(frozen=True)
class _Choice:
    lanes: Lanes
    width: int
    vectors: int
    """How many go side by side."""


def vectorize_written_loops(function: Function, target: Target) -> None:
    if krnl.SCHEDULED in function.attributes:
        vectorize(function, target)
        return
    if untraced_memref(function) is not None:
        return
    b, planner = Builder(function), _Planner(target)
    transpose_in_tiles(b, function, target)
    vectorize_divergent(b, function, target)
    choices = [choice for block in function.body.blocks for choice in planner.plan(block)[1]]
    for loop, obstacle in planner.obstacles.items():
        if not any(choice.lanes.loop.is_ancestor(loop) for choice in choices):
            remark(loop, f"not vectorised: {obstacle}")
    for choice in choices:
        remark(choice.lanes.loop, f"vectorised, {choice.width * choice.vectors} iterations at a time")
        _vectorize(b, choice, target)


class _Planner:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.obstacles: dict[Loop, str] = {}
        """Why each innermost loop stays scalar."""

    def plan(self, block: Block) -> tuple[float, list[_Choice]]:
        """The least cost of a block, and the loops to vectorise for it."""
        total: float = 0
        chosen: list[_Choice] = []
        for op in block.ops:
            plans = [self._plan_loop(op)] if _is_candidate(op) else [*map(self.plan, blocks_in(op))]
            total += _cost_of(op) + sum(cost for cost, _ in plans)
            chosen += [choice for _, choices in plans for choice in choices]
        return total, chosen

    def _plan_loop(self, loop: Loop) -> tuple[float, list[_Choice]]:
        trips, is_asked = likely_trips(loop), krnl.VECTOR in loop.attributes
        if krnl.SCALAR in loop.attributes:
            return size_of(loop), []
        cost, inner = self.plan(loop.body.block)
        is_settled = loop.attributes == SETTLED or has_collapsed_loop(loop) or any(map(_is_good, inner))
        if not is_asked and (trips < 2 or is_settled or any(krnl.VECTOR in op.attributes for op in loop.walk())):
            return cost * trips, inner
        lanes = lanes_or_obstacle(loop, is_written=True)
        if isinstance(lanes, str):
            if is_asked:
                raise error_at(loop, f"this loop cannot be vectorised: {lanes}")
            if is_innermost(loop) and range_of_loop(loop)[2] == 1:
                self.obstacles.setdefault(loop, lanes)
                cost += _RECURRENCE_COST
            return cost * trips, inner
        width = self._width(lanes, _known_trips(loop))
        body = _vector_cost(loop.body.block, lanes, width)
        own = trips // width * body + trips % width * cost + _HORIZONTAL_COST * len(lanes.reductions)
        if is_asked or own * (1.5 if lanes.scattered else 1) < cost * trips:
            return own, [_Choice(lanes, width, self._vectors(lanes, width, body))]
        if is_innermost(loop):
            reason = "its elements lie apart in memory" if lanes.scattered else "it is short, or would gain nothing"
            self.obstacles.setdefault(loop, reason)
        return cost * trips, inner

    def _width(self, lanes: Lanes, trips: int | None) -> int:
        """The narrowest element fills a register, unless the widest would then take more than two."""
        values = (value for value in lanes.varying if value is not lanes.index and value.type != types.INDEX)
        widest = max((types.bytes_of(value.type) for value in values), default=8)
        width = self.target.lanes(max(lanes.narrowest, widest // 2))
        while trips is not None and width > trips and width > 2:
            width //= 2
        return width

    def _vectors(self, lanes: Lanes, width: int, body: float) -> int:
        """A sum would wait for its own last result, so several take turns."""
        loop = lanes.loop
        chains = max(len(inner.results) for inner in (loop, *all_of(ForOp, loop)))
        is_short = body <= _SHORT_BODY * chains if is_innermost(loop) else size_of(loop) <= _MAX_INTERLEAVED_OPS
        if lanes.scattered or (chains and not is_short):
            return 1
        vectors = max(self.target.fma_chains // 2 // chains if chains else _SHORT_BODY // int(body), 1)
        vectors = min(vectors, 4)
        vectors = 1 << (vectors.bit_length() - 1)
        trips = _known_trips(loop)
        return vectors if trips is None or trips >= 2 * vectors * width else 1


def _is_candidate(op: Operation) -> TypeGuard[Loop]:
    return isinstance(op, ForOp) or (counts_in_indices(op) and is_innermost(op))


def _known_trips(loop: Loop) -> int | None:
    return trip_count(*span_of(loop)) if isinstance(loop, ForOp) else None


def _is_good(choice: _Choice) -> bool:
    """Whether no loop around it could do better."""
    return not choice.lanes.scattered and likely_trips(choice.lanes.loop) >= 2 * choice.width


def _cost_of(op: Operation) -> int:
    return _MATH_COST if op.name in ("math.exp", "math.log", "math.powf", "math.sin", "math.cos", "math.tanh") else 1


def _vector_cost(block: Block, lanes: Lanes, width: int) -> float:
    total: float = 0
    for op in block.ops:
        is_slow = op.name in DIVISIONS and op.results[0] in lanes.varying and constant_of(op.operands[1]) is None
        total += 1.5 * width if op in lanes.scattered or is_slow or op.name == "arith.remf" else _cost_of(op)
        total += lanes.strided.get(op, 0)
        repeats = likely_trips(op) if isinstance(op, ForOp) else 1
        total += repeats * sum(_vector_cost(inner, lanes, width) for inner in blocks_in(op))
    return total


def _vectorize(b: Builder, choice: _Choice, target: Target) -> None:
    lanes, width, loop = choice.lanes, choice.width, choice.lanes.loop
    b.move_before(loop)
    lowers, uppers, _ = range_of_loop(loop)
    start = functools.reduce(maximum, lowers)
    stop = functools.reduce(minimum, uppers)
    if len(lowers) + len(uppers) > 2:
        start, stop = b.named(start), b.named(stop)
    whole = start + (stop - start) // width * width
    # With AVX-512 a mask is free. Elsewhere masked stores are slow, and so are tiny loops that wait for them.
    is_masked = target.has_mask_registers and not (lanes.scattered or lanes.backward or lanes.strided)
    marks = {name: mark for name, mark in loop.attributes.items() if name != krnl.VECTOR}

    def in_vectors() -> Sequence[SSAValue]:
        sums = starting_values(b, lanes.reductions, initial_values(loop), width)
        done = start
        if choice.vectors > 1:
            done = start + (stop - start) // (count := width * choice.vectors) * count
            sums = _interleaved(b, choice, start, done, marks)
        sums = Widener(b, lanes, width, marks if choice.vectors == 1 else SHORT).run([done], [whole], sums, None)
        if is_masked and whole != stop:
            sums = Widener(b, lanes, width, SHORT).run([whole], [stop], sums, stop)
        return join_lanes(b, lanes.reductions, sums, initial_values(loop))

    def singly(first: Dim, initial: Sequence[SSAValue]) -> Sequence[SSAValue]:
        b.location = loop.location
        with b.loop([first, start], [stop], 1, initial, SHORT) as body:
            body.yields = _ScalarCopier(b).enter(loop, body.indices[0], body.carried)
        return body.results

    enough = stop - start - (1 if is_masked else width)
    if isinstance(enough, int):
        results = in_vectors() if enough >= 0 else initial_values(loop)
    else:
        results = b.choose([enough], [in_vectors, lambda: initial_values(loop)], loop.result_types)
    erase(loop, results if is_masked or whole == stop else singly(whole, results))


def _interleaved(b: Builder, choice: _Choice, start: Dim, end: Dim, marks: Mapping[str, Attribute]) -> list[SSAValue]:
    """Gives the sums as single vectors."""
    lanes, width, count = choice.lanes, choice.width, choice.width * choice.vectors
    sums = starting_values(b, lanes.reductions, initial_values(lanes.loop), count)
    sums = Widener(b, lanes, count, marks).run([start], [end], sums, None)
    while count > width:
        count //= 2
        halves = ([b.shuffle(wide, wide, range(first, first + count)) for wide in sums] for first in (0, count))
        sums = join(b, lanes.reductions, *halves)
    return sums


class _ScalarCopier(Copier):
    """The loops inside the iterations that are left stay scalar too, which spares LLVM's vectoriser."""

    def copy_loop(self, loop: ForOp) -> None:
        loop.attributes.update(SHORT)
        super().copy_loop(loop)
