"""Gives each size of each memref one expression, so that loops over the same size are seen to be alike."""

from __future__ import annotations

from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import ALLOCATIONS
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.indexing import allocated_shape, expression_of, view_geometry
from loopweave._ir.nesting import Function
from loopweave._support.symbolic import Dim, dot, product, symbol


def resolve_sizes(function: Function) -> None:
    b = Builder(function)
    queries = [op for op in function.walk() if op.name == "memref.dim"]
    sizes = Sizes(b)
    for op in queries:
        axis, shape = expression_of(op.operands[1]), sizes.of(op.operands[0])
        if not isinstance(axis, int) or not 0 <= axis < len(shape):
            raise error_at(op, f"the axis must be a constant from 0 to {len(shape) - 1}")
        b.move_before(op)
        if (size := b.index(shape[axis])) is not op.results[0]:
            erase(op, [size])


class Sizes:
    """A dynamic size that follows from nothing else is one `memref.dim`, right after the memref's definition."""

    def __init__(self, builder: Builder) -> None:
        self.b = builder

    def of(self, memref: SSAValue) -> list[Dim]:
        owner = memref.owner
        if isinstance(owner, Operation) and owner.name in ALLOCATIONS:
            return allocated_shape(owner)
        return [self._query(memref, axis) if n is None else n for axis, n in enumerate(types.shape_of(memref.type))]

    def _query(self, memref: SSAValue, axis: int) -> Dim:
        owner = memref.owner
        place = owner.first_op if isinstance(owner, Block) else owner.next_op
        while place is not None and place.name in ("arith.constant", "memref.dim"):
            if place.name == "memref.dim" and (place.operands[0], expression_of(place.operands[1])) == (memref, axis):
                return symbol(place.results[0])
            place = place.next_op
        assert place is not None
        self.b.move_before(place)
        return symbol(self.b.value("memref.dim", memref, self.b.index(axis)))

    def conditions(self, op: Any) -> list[Dim]:
        """Expressions that must be at least 0 for an op that makes, views or copies a memref to be sound."""
        if op.name in ALLOCATIONS:
            return allocated_shape(op)
        if op.name == "memref.reshape":
            return _equal([product(self.of(op.operands[0]))], [product(self.of(op.results[0]))])
        if op.name == "memref.copy":
            return _equal(self.of(op.operands[0]), self.of(op.operands[1]))
        if op.name not in (
            "memref.cast",
            "memref.expand_shape",
            "memref.subview",
            "memref.reinterpret_cast",
            "memref.view",
        ):
            return []
        source, dynamic = self.of(op.operands[0]), [*map(expression_of, op.operands[1:])]
        if op.name == "memref.cast":
            return _equal(
                source, [n if known is None else known for n, known in zip(source, types.shape_of(op.results[0].type))]
            )
        if op.name == "memref.expand_shape":
            shape = types.fill_in(types.shape_of(op.results[0].type), iter(dynamic))
            return shape + _equal([product(source)], [product(shape)])
        if op.name == "memref.view":
            shape = types.fill_in(types.shape_of(op.results[0].type), iter(dynamic[1:]))
            return [dynamic[0], *shape, source[0] - dynamic[0] - product(shape) * types.bytes_of(op.results[0].type)]
        offsets, shape, strides = view_geometry(op, dynamic)
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides)]
        if op.name == "memref.subview":
            room = [limit - 1 - offset - reach for limit, offset, reach in zip(source, offsets, reaches)]
            return [*offsets, *shape, *strides, *room]
        return [*offsets, *shape, *strides, product(source) - 1 - offsets[0] - dot(reaches, [1] * len(reaches))]


def _equal(first: list[Dim], second: list[Dim]) -> list[Dim]:
    return [constraint for a, b in zip(first, second) for constraint in (a - b, b - a)]
