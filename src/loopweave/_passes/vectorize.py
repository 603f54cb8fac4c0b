"""Turns the best loop of each nest into vector code, by a count of instructions.

That loop may hold others: a pooling window or a softmax across channels is vectorised over an outer
axis. Iterations left over run under a mask, or one by one where the lanes lie apart in memory.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import affine
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import ALLOCATIONS, untraced_memref
from loopweave._analysis.lanes import REDUCTIONS, Lanes, analyse_lanes
from loopweave._ir import krnl, types
from loopweave._ir.accesses import Access
from loopweave._ir.builder import Builder, fastmath
from loopweave._ir.copier import Copier, erase
from loopweave._ir.indexing import (
    allocated_shape,
    expression_of,
    lower_bounds,
    span_of,
    trip_count,
    typical_trips,
    upper_bounds,
)
from loopweave._ir.nesting import Function, blocks_in
from loopweave._support.symbolic import Dim, estimate, linear_coefficient, substitute, symbol
from loopweave._support.target import Target

_HORIZONTAL_COST = 8
_MASK_COST = 4
_SHORT_BODY = 12


def vectorize(function: Function, target: Target) -> None:
    builder = Builder(function)
    for block in function.body.blocks if untraced_memref(function) is None else ():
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
        if trips > 1 and (lanes := analyse_lanes(op)) is not None and _has_one_edge(op, lanes, target):
            width = _width(lanes, target)
            body = _vector_cost(op.body.block, lanes, width)
            rest = trips % width * cost / trips if lanes.scattered else bool(trips % width) * (body + _MASK_COST)
            own = trips // width * body + rest + _HORIZONTAL_COST * len(lanes.reductions)
            # An outer loop walks memory in columns, so it must win clearly.
            if own * (2 if inner else 1) < cost:
                cost, inner = own, [(lanes, width * _interleaving(lanes, width, body))]
        total += cost
        chosen += inner
    return total, chosen


def _width(lanes: Lanes, target: Target) -> int:
    return target.lanes(max(lanes.narrowest, 4))


def _has_one_edge(loop: affine.ForOp, lanes: Lanes, target: Target) -> bool:
    """An affine bound can say where the leftover iterations start only if one upper bound leaves any."""
    (lower,) = lower_bounds(loop)
    return sum((upper - lower) % _width(lanes, target) != 0 for upper in upper_bounds(loop)) <= 1


def _vector_cost(block: Block, lanes: Lanes, width: int) -> float:
    return sum(
        typical_trips(*span_of(op)) * _vector_cost(op.body.block, lanes, width)
        if isinstance(op, affine.ForOp)
        else 1.25 * width if op in lanes.scattered else 1
        for op in block.ops
    )  # fmt: skip


def _interleaving(lanes: Lanes, width: int, body: float) -> int:
    """A short reduction waits for its own last result, unless several vectors are summed side by side."""
    loop = lanes.loop
    trips = trip_count(lower_bounds(loop), upper_bounds(loop), 1)
    if not lanes.reductions or trips is None or body > _SHORT_BODY:
        return 1
    return next((count for count in (4, 2) if trips % (count * width) == 0 and trips >= 2 * count * width), 1)


def _vectorize(b: Builder, lanes: Lanes, width: int) -> None:
    loop = lanes.loop
    b.move_before(loop)
    (lower,), uppers = lower_bounds(loop), upper_bounds(loop)
    ends = [lower + (upper - lower) // width * width for upper in uppers]
    edges = [(end, upper) for end, upper in zip(ends, uppers) if end != upper]
    sums = []
    for op, initial in zip(lanes.reductions, loop.inits):
        neutral, kind = REDUCTIONS[op.name][1], types.vector(initial.type, width)
        sums.append(b.value("vector.broadcast", initial, to=kind) if neutral is None else b.constant(neutral, kind))
    if trip_count([lower], ends, width) != 0:
        sums = _Widener(b, lanes, width).run([lower], ends, sums, None)
    if edges and not lanes.scattered:
        sums = _Widener(b, lanes, width).run(_later(lower, edges[0][0]), uppers, sums, edges[0][1])
    results = [_combine_lanes(b, *parts) for parts in zip(lanes.reductions, sums, loop.inits)]
    if edges and lanes.scattered:
        copier = Copier(b)
        with b.loop(_later(lower, edges[0][0]), uppers, 1, results) as body:
            copier.indices[lanes.index] = body.indices[0]
            copier.bind(loop.body.block.args[1:], body.carried)
            body.yields = [copier.value(value) for value in copier.copy_body(loop.body.block)]
        results = list(body.results)
    erase(loop, results)


def _later(lower: Dim, end: Dim) -> list[Dim]:
    """The lower bounds of the leftover iterations. `end` lies before `lower` if the loop's span is negative."""
    return [end] if isinstance(end - lower, int) and estimate(end - lower) >= 0 else [lower, end]


def _combine_lanes(b: Builder, op: Operation, sums: SSAValue, initial: SSAValue) -> SSAValue:
    own = {key: value for key, value in op.properties.items() if key == "fastmath"}
    total = b.reduce(
        REDUCTIONS[op.name][0], sums, fastmath("reassoc") if op.name in ("arith.addf", "arith.mulf") else own
    )
    return b.value(op.name, total, initial, properties=op.properties)


class _Widener(Copier):
    """Copies a loop's body so that one copy does the work of `width` iterations."""

    def __init__(self, builder: Builder, lanes: Lanes, width: int) -> None:
        super().__init__(builder)
        self.lanes, self.width = lanes, width
        self.mask: SSAValue | None = None

    def run(self, lowers: list[Dim], uppers: list[Dim], sums: Sequence[SSAValue], limit: Dim | None) -> list[SSAValue]:
        """The vector loop. Lanes from `limit` on are switched off."""
        b, loop = self.b, self.lanes.loop
        marks = {name: mark for name, mark in loop.attributes.items() if limit is None or name != krnl.PARALLEL}
        with b.loop(lowers, uppers, self.width, sums, marks) as body:
            self.indices[self.lanes.index] = body.indices[0]
            if limit is not None:
                kind = types.vector(types.integer(1), self.width)
                self.mask = b.value("vector.create_mask", b.index(limit - body.indices[0]), to=kind)
            self.bind(loop.body.block.args[1:], body.carried)
            body.yields = [self.carry(value) for value in self.copy_body(loop.body.block)]
            if self.mask is not None:
                body.yields = [b.select(self.mask, *pair) for pair in zip(body.yields, body.carried)]
        return list(body.results)

    def carry(self, old: SSAValue) -> SSAValue:
        return self._broadcast(self.value(old))

    def _broadcast(self, value: SSAValue) -> SSAValue:
        if types.lanes_of(value.type):
            return value
        return self.b.value("vector.broadcast", value, to=types.vector(value.type, self.width))

    def clone(self, op: Operation) -> None:
        b = self.b
        if op.name in ALLOCATIONS:
            shape = [*map(self.index, allocated_shape(op)), self.width]
            self.values[op.results[0]] = b.alloc(types.element_of(op.results[0].type), shape)
            return
        if self.lanes.varying.isdisjoint(op.results):
            super().clone(op)
            return
        result = op.results[0]
        kind = types.vector(result.type, self.width)
        if op.name == "arith.index_cast":
            slope = linear_coefficient(expression_of(op.operands[0]), self.lanes.index) or 0
            first = self._broadcast(b.value(op.name, self.value(op.operands[0]), to=result.type))
            self.values[result] = b.value("arith.addi", first, b.constant([slope * n for n in range(self.width)], kind))
        else:
            self.values[result] = b.value(op.name, *map(self.carry, op.operands), to=kind, properties=op.properties)

    def copy_access(self, access: Access) -> None:
        b = self.b
        private = access.memref in self.lanes.private
        if not access.writes and access.value not in self.lanes.varying:
            super().copy_access(access)
            return
        if access.op in self.lanes.scattered:
            self._access_each_lane(access)
            return
        memref, subscripts = self.value(access.memref), [*map(self.index, access.subscripts), *[0] * private]
        if self.mask is not None and not private:
            where = [memref, *map(b.index, subscripts), self.mask]
            if access.writes:
                b.create("vector.maskedstore", [*where, self.carry(access.value)])
            else:
                zeros = b.constant(0, types.vector(access.value.type, self.width))
                self.values[access.value] = b.value("vector.maskedload", *where, zeros)
        elif access.writes:
            b.store(self.carry(access.value), memref, subscripts)
        else:
            self.values[access.value] = b.load(memref, subscripts, self.width)

    def _access_each_lane(self, access: Access) -> None:
        b, memref, index = self.b, self.value(access.memref), self.lanes.index

        def subscripts(lane: int) -> list[Dim]:
            moved = (substitute(s, lambda leaf: symbol(leaf) + lane * (leaf is index)) for s in access.subscripts)
            return [self.index(subscript) for subscript in moved]

        if not access.writes:
            elements = [b.load(memref, subscripts(lane)) for lane in range(self.width)]
            kind = types.vector(access.value.type, self.width)
            self.values[access.value] = b.value("vector.from_elements", *elements, to=kind)
            return
        stored = self.carry(access.value)
        for lane in range(self.width):
            position = {"static_position": DenseArrayBase.from_list(i64, [lane])}
            b.store(
                b.value("vector.extract", stored, to=access.value.type, properties=position), memref, subscripts(lane)
            )
