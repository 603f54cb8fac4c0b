"""Copies the body of a loop with its iterations as vector lanes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import affine
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.lanes import Lanes
from loopweave._analysis.effects import ALLOCATIONS
from loopweave._ir import types
from loopweave._ir.accesses import Access
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import allocated_shape, expression_of, lower_bounds, upper_bounds
from loopweave._support.symbolic import Dim, linear_coefficient, substitute, symbol
from loopweave._target.cpu import Target


def width_of(lanes: Lanes, target: Target) -> int:
    return target.lanes(max(lanes.narrowest, 4))


class Split(NamedTuple):
    """A loop's bounds, cut where its whole vectors end."""

    lower: Dim
    ends: list[Dim]
    uppers: list[Dim]

    @classmethod
    def of(cls, loop: affine.ForOp, width: int) -> Split:
        (lower,), uppers = lower_bounds(loop), upper_bounds(loop)
        return cls(lower, [lower + (upper - lower) // width * width for upper in uppers], uppers)

    @property
    def edges(self) -> list[tuple[Dim, Dim]]:
        """An affine bound can say where the leftover iterations start only if there is at most one of these."""
        return [(end, upper) for end, upper in zip(self.ends, self.uppers) if end != upper]

    @property
    def leftover_starts(self) -> list[Dim]:
        """The edge lies before `lower` if the loop's span is negative."""
        ((end, _),) = self.edges
        return [end] if isinstance(span := end - self.lower, int) and span >= 0 else [self.lower, end]


class Widener(Copier):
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
            self.access_each_lane(access)
            return
        memref, subscripts = self.value(access.memref), [*map(self.index, access.subscripts)]
        if private:
            subscripts.append(0)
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

    def subscripts_at(self, access: Access, lane: int) -> list[Dim]:
        index = self.lanes.index
        moved = (substitute(s, lambda leaf: symbol(leaf) + lane * (leaf is index)) for s in access.subscripts)
        return [self.index(subscript) for subscript in moved]

    def access_each_lane(self, access: Access) -> None:
        b, memref = self.b, self.value(access.memref)
        if not access.writes:
            elements = [b.load(memref, self.subscripts_at(access, lane)) for lane in range(self.width)]
            kind = types.vector(access.value.type, self.width)
            self.values[access.value] = b.value("vector.from_elements", *elements, to=kind)
            return
        stored = self.carry(access.value)
        for lane in range(self.width):
            position = {"static_position": DenseArrayBase.from_list(i64, [lane])}
            b.store(
                b.value("vector.extract", stored, to=access.value.type, properties=position),
                memref,
                self.subscripts_at(access, lane),
            )
