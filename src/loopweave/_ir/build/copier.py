"""Rebuilds ops at another place with other values: the base of passes that restructure loops."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import affine
from xdsl.ir import Block, Operation, Region, SSAValue

from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.flow import reachable
from loopweave._ir.indexing import apply_map, conditions_of, expression_of, lower_bounds, step_of, upper_bounds
from loopweave._ir.loops import Loop, carried_by, index_value, range_of_loop
from loopweave._ir.nesting import blocks_in
from loopweave._support.symbolic import Dim, as_atom, substitute, symbol


class Copier:
    """Values that have no entry in `values` or `indices` stand for themselves."""

    def __init__(self, builder: Builder) -> None:
        self.b = builder
        self.values: dict[SSAValue, SSAValue] = {}
        self.indices: dict[SSAValue, Dim] = {}
        self._blocks: dict[Block, Block] = {}

    def index(self, old: Dim) -> Dim:
        return substitute(old, self._leaf)

    def _leaf(self, old: SSAValue) -> Dim:
        if old in self.indices:
            return self.indices[old]
        return expression_of(self.values[old]) if old in self.values else symbol(old)

    def value(self, old: SSAValue) -> SSAValue:
        return self.b.index(self.indices[old]) if old in self.indices else self.values.get(old, old)

    def bind(self, olds: Sequence[SSAValue], news: Sequence[SSAValue]) -> None:
        self.values.update(zip(olds, news, strict=True))

    def copy_body(self, block: Block) -> Sequence[SSAValue]:
        """Copy all but the terminator, and return its operands, not yet translated."""
        *ops, terminator = block.ops
        self.copy_ops(ops)
        return terminator.operands

    def copy_ops(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self.b.location = op.location
            self.copy(op)

    def copy(self, op: Operation) -> None:
        if isinstance(op, affine.ApplyOp):
            arguments = [self.index(expression_of(operand)) for operand in op.operands]
            self.indices[op.result] = apply_map(op.map.data, arguments)[0]
        elif isinstance(op, affine.ForOp):
            self.copy_loop(op)
        elif isinstance(op, IfOp):
            self.copy_if(op)
        elif (access := access_of(op)) is not None and access.is_plain:
            self.copy_access(access)
        else:
            self.clone(op)

    def subscripts_of(self, access: Access) -> list[Dim]:
        return [self.index(subscript) for subscript in access.subscripts]

    def copy_access(self, access: Access) -> None:
        memref, subscripts = self.value(access.memref), self.subscripts_of(access)
        if access.writes:
            self.b.store(self.value(access.value), memref, subscripts, access.alignment)
        else:
            self.values[access.value] = self.b.load(memref, subscripts, access.lanes, access.alignment)

    def bounds_of(self, loop: affine.ForOp) -> Sequence[list[Dim]]:
        return lower_bounds(loop), upper_bounds(loop)

    def copy_loop(self, loop: affine.ForOp) -> None:
        lowers, uppers = ([self.index(bound) for bound in side] for side in self.bounds_of(loop))
        initial = [self.carry(value) for value in loop.inits]
        index, *carried = loop.body.block.args
        with self.b.loop(lowers, uppers, step_of(loop), initial, loop.attributes) as body:
            self.indices[index] = body.indices[0]
            self.bind(carried, body.carried)
            self.b.index(body.indices[0]).name_hint = index.name_hint
            body.yields = [self.carry(value) for value in self.copy_body(loop.body.block)]
        self.bind(loop.results, body.results)

    def range_of(self, loop: Loop) -> tuple[list[Dim], list[Dim], Dim]:
        lowers, uppers, step = range_of_loop(loop)
        return [*map(self.index, lowers)], [*map(self.index, uppers)], self.index(step)

    def enter(self, loop: Loop, index: Dim, carried: Sequence[SSAValue] = ()) -> list[SSAValue]:
        """Copy one iteration, and return what it yields."""
        self.indices[index_value(loop)] = index
        if isinstance(value := as_atom(index), SSAValue) and value.name_hint is None:
            value.name_hint = index_value(loop).name_hint
        self.bind(carried_by(loop), carried)
        return [self.carry(value) for value in self.copy_body(loop.body.block)]

    def copy_if(self, op: IfOp) -> None:
        constraints = conditions_of(op, [self.index(expression_of(operand)) for operand in op.operands])
        arms = [lambda block=block: [*map(self.value, self.copy_body(block))] for block in blocks_in(op)]
        self.bind(op.results, self.b.choose(constraints, arms, op.result_types))

    def carry(self, old: SSAValue) -> SSAValue:
        """A value as a loop carries it."""
        return self.value(old)

    def clone(self, op: Operation) -> None:
        mapping = {operand: self.value(operand) for operand in op.operands}
        twin = self.b.insert(op.clone_without_regions(mapping, self._blocks))
        for region, new_region in zip(op.regions, twin.regions):
            self.copy_region(region, new_region)
        self.bind(op.results, twin.results)

    def copy_region(self, region: Region, into: Region, entry: Block | None = None) -> None:
        """With an `entry`, the first block's arguments must have been bound."""
        for block in region.blocks:
            self._blocks[block] = entry if entry is not None and not into.blocks else Block(arg_types=block.arg_types)
            into.add_block(self._blocks[block])
            self.values.update(zip(block.args, self._blocks[block].args))
        for block in dict.fromkeys([*reachable(list(region.blocks)[:1]), *region.blocks]):
            with self.b.inside(self._blocks[block]):
                for inner in block.ops:
                    self.b.location = inner.location
                    self.copy(inner)


class SliceCopier(Copier):
    """Copies the op that defines a value inside `root` when that value is first wanted, and no other ops."""

    def __init__(self, builder: Builder, root: Operation) -> None:
        super().__init__(builder)
        self._root = root

    def fetch(self, old: SSAValue) -> None:
        """Give it an entry."""
        assert isinstance(old.owner, Operation)
        self.copy(old.owner)

    def fetch_for(self, ops: Sequence[Operation]) -> None:
        """All that they use from elsewhere, so that it is in scope for the whole of their copies."""
        for value in (value for op in ops for inner in op.walk() for value in inner.operands):
            if not any(op.is_ancestor(value.owner) for op in ops):
                self._need(value)

    def _need(self, old: SSAValue) -> None:
        if old not in self.values and old not in self.indices and self._root.is_ancestor(old.owner):
            self.fetch(old)

    def _leaf(self, old: SSAValue) -> Dim:
        self._need(old)
        return super()._leaf(old)

    def value(self, old: SSAValue) -> SSAValue:
        self._need(old)
        return super().value(old)


def erase(op: Operation, replacements: Sequence[SSAValue] = ()) -> None:
    """Remove `op`, handing the uses of its results to `replacements`."""
    for result, replacement in zip(op.results, replacements):
        result.replace_all_uses_with(replacement)
    op.detach()
    op.erase()
