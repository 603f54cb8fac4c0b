"""Copies the body of a loop with its iterations as vector lanes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import affine
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Attribute, Operation, SSAValue

from loopweave._analysis.affine.lanes import Lanes
from loopweave._analysis.effects import ALLOCATIONS
from loopweave._ir import types
from loopweave._ir.accesses import Access
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.indexing import allocated_shape, expression_of, values_in
from loopweave._ir.loops import Branch, Loop, constraints_of_if, range_of_loop
from loopweave._ir.nesting import blocks_in
from loopweave._support.symbolic import Call, Dim, as_atom, from_terms, linear_coefficient, substitute, symbol, terms
from loopweave._target.cpu import Target


def width_of(lanes: Lanes, target: Target) -> int:
    return target.lanes(max(lanes.narrowest, 4))


class Split(NamedTuple):
    """A loop's bounds, cut where its whole vectors end."""

    lower: Dim
    ends: list[Dim]
    uppers: list[Dim]

    @classmethod
    def of(cls, loop: Loop, width: int) -> Split:
        (lower,), uppers, _ = range_of_loop(loop)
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

    def __init__(
        self, builder: Builder, lanes: Lanes, width: int, marks: Mapping[str, Attribute] | None = None
    ) -> None:
        """`marks` are the vector loop's attributes, if not the loop's own."""
        super().__init__(builder)
        self.marks = lanes.loop.attributes if marks is None else marks
        self.lanes, self.width = lanes, width
        self.mask: SSAValue | None = None

    def run(self, lowers: list[Dim], uppers: list[Dim], sums: Sequence[SSAValue], limit: Dim | None) -> list[SSAValue]:
        """The vector loop. Lanes from `limit` on are switched off."""
        b, loop = self.b, self.lanes.loop
        marks = {name: mark for name, mark in self.marks.items() if limit is None or name != krnl.PARALLEL}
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
        if old in self.indices and old in self.lanes.varying:
            return self._index_vector(expression_of(old))
        return self._broadcast(self.value(old))

    def _index_vector(self, index: Dim) -> SSAValue:
        """`index` is in the old values."""
        b, kind = self.b, types.vector(types.INDEX, self.width)
        moving = self.lanes.varying.intersection(values_in(index))
        if moving <= {self.lanes.index} and (slope := linear_coefficient(index, self.lanes.index)) is not None:
            first = self._broadcast(b.index(self.index(index)))
            steps = [slope * lane for lane in range(self.width)]
            return b.value("arith.addi", first, b.constant(steps, kind)) if slope else first
        if isinstance(atom := as_atom(index), SSAValue):
            return self.carry(atom)
        if isinstance(atom, Call):
            lhs, rhs = self._index_vector(atom.lhs), self._index_vector(atom.rhs)
            if atom.kind in ("min", "max"):
                return b.value(f"arith.{atom.kind}si", lhs, rhs)
            quotient = b.value("arith.floordivsi", lhs, rhs)
            return (
                quotient if atom.kind == "floordiv" else (Number(b, lhs) - Number(b, quotient) * Number(b, rhs)).value
            )
        *others, (monomial, coefficient) = terms(index).items()
        if others:
            return b.value(
                "arith.addi", *map(self._index_vector, (from_terms(dict(others)), from_terms({monomial: coefficient})))
            )
        return b.value(
            "arith.muli", *map(self._index_vector, (symbol(monomial[0]), from_terms({monomial[1:]: coefficient})))
        )

    def copy(self, op: Operation) -> None:
        if isinstance(op, Branch) and not self.lanes.varying.isdisjoint(op.results):
            self._branch(op)
        elif isinstance(op, affine.ApplyOp) and self._is_on_data(op.result):
            self.values[op.result] = self._index_vector(expression_of(op.result))
        else:
            super().copy(op)

    def _is_on_data(self, value: SSAValue) -> bool:
        return not self.lanes.varying.intersection(values_in(expression_of(value))) <= {self.lanes.index}

    def _branch(self, op: Branch) -> None:
        """All lanes take the same way."""
        condition = [*map(self.index, constraints_of_if(op))] if isinstance(op, IfOp) else self.value(op.cond)
        arms = [lambda block=block: [*map(self.carry, self.copy_body(block))] for block in blocks_in(op)]
        kinds = [types.vector(kind, self.width) for kind in op.result_types]
        self.bind(op.results, self.b.choose(condition, arms, kinds))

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
        if op.name == "cf.assert" and op.operands[0] in self.lanes.varying:
            holds = self.carry(op.operands[0])
            holds = holds if self.mask is None else b.select(self.mask, holds, b.constant(1, holds.type))
            b.create(op.name, [b.reduce("and", holds)], [], op.properties).attributes.update(op.attributes)
            return
        if self.lanes.varying.isdisjoint(op.results):
            super().clone(op)
            return
        result = op.results[0]
        kind = types.vector(result.type, self.width)
        if op.name == "arith.index_cast" and (slope := self._slope_of(op.operands[0])) is not None:
            first = self._broadcast(
                b.value(op.name, b.index(self.index(expression_of(op.operands[0]))), to=result.type)
            )
            self.values[result] = b.value("arith.addi", first, b.constant([slope * n for n in range(self.width)], kind))
        else:
            self.values[result] = b.value(op.name, *map(self.carry, op.operands), to=kind, properties=op.properties)

    def _slope_of(self, value: SSAValue) -> int | None:
        if value.type != types.INDEX or self._is_on_data(value):
            return None
        return linear_coefficient(expression_of(value), self.lanes.index)

    def _backward(self, access: Access) -> None:
        b, picks = self.b, range(self.width - 1, -1, -1)
        memref, subscripts = self.value(access.memref), self.subscripts_at(access, self.width - 1)
        if access.writes:
            b.store(b.shuffle(stored := self.carry(access.value), stored, picks), memref, subscripts)
        else:
            self.values[access.value] = b.shuffle(loaded := b.load(memref, subscripts, self.width), loaded, picks)

    def _strided(self, access: Access, stride: int) -> None:
        """Two loads, which overlap so that neither reaches past the lanes' own elements."""
        b, memref, (*leading, first) = self.b, self.value(access.memref), self.subscripts_at(access, 0)
        reach, half = (self.width - 1) * stride + 1, self.width * stride // 2
        low, high = (b.load(memref, [*leading, first + start], half) for start in (0, reach - half))
        picks = [at if at < half else at + 2 * half - reach for at in range(0, reach, stride)]
        self.values[access.value] = b.shuffle(low, high, picks)

    def copy_access(self, access: Access) -> None:
        b = self.b
        private = access.memref in self.lanes.private
        if not access.writes and access.value not in self.lanes.varying:
            super().copy_access(access)
            return
        if access.op in self.lanes.scattered:
            self.access_each_lane(access)
            return
        if access.op in self.lanes.backward:
            self._backward(access)
            return
        if (stride := self.lanes.strided.get(access.op)) is not None:
            self._strided(access, stride)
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
