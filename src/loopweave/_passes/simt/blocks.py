"""Lowers one block of threads. Its subgroups take turns to run each stretch of ops between two barriers.

The branches and loops around a barrier are the same for the whole block, so they run once, outside the loops over
subgroups. A value that one stretch leaves for another waits in memory, unless it is an expression over ids.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import ALLOCATIONS, BARRIERS, DIVISIONS, free_values, is_inside, is_memref, is_pure
from loopweave._ir import types
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import constant_of
from loopweave._ir.nesting import blocks_in
from loopweave._passes.simt import memory
from loopweave._passes.simt.control import Subgroup
from loopweave._passes.simt.forms import LANE, SUBGROUP, Test, is_vector, map_leaves, placeholder
from loopweave._passes.simt.values import cannot_run
from loopweave._support.symbolic import Dim, ceil_div, product, symbol

_Moves = Sequence[tuple[SSAValue, SSAValue]]
"""Pairs of a result or a block argument, and the value that it gets."""


def has_barrier(op: Operation) -> bool:
    return any(inner.name in BARRIERS for inner in op.walk())


class ThreadBlock:
    def __init__(self, subgroup: Subgroup, is_shared: Callable[[SSAValue], bool], first: Operation) -> None:
        """A shared value is the same for the whole block. Memory for values that wait is made before `first`."""
        self.s, self.b, self.is_shared, self.first = subgroup, subgroup.b, is_shared, first
        self.threads = product(subgroup.block)
        self.subgroups = ceil_div(self.threads, SUBGROUP_SIZE)
        self._slots: dict[SSAValue, SSAValue] = {}
        """The buffer behind each placeholder."""
        self._variables: dict[SSAValue, list[SSAValue]] = {}

    def run(self, block: Block, holders: Sequence[SSAValue] = (), skip: int = 0) -> list[SSAValue]:
        """`holders` get the terminator's operands from `skip` on. Returns the skipped and the shared, as scalars."""
        *ops, terminator = block.ops
        stretch: list[Operation] = []
        is_split = any(map(has_barrier, ops))
        for op in ops:
            if op.name == "nvvm.barrier" and (op.operands or op.results):
                raise error_at(op, "on CPU lanes, 'nvvm.barrier' cannot have an id, a count or a reduction")
            if op.name in BARRIERS:
                self._stretch(stretch)
            elif has_barrier(op):
                self._around_barriers(op, stretch)
            elif op.name in ALLOCATIONS and is_split:
                self.s.forms[op.results[0]] = self.s.private_memory(op, op.results[0], symbol(SUBGROUP), self.subgroups)
            elif self._may_hoist(op, stretch):
                with self._viewing(op.operands, 0) as forms:
                    self.s.run([op])
                self.s.forms.update((result, forms[result]) for result in op.results)
            else:
                stretch.append(op)
        return self._hand_over(stretch, holders, terminator.operands[skip:], terminator.operands[:skip])

    def _may_hoist(self, op: Operation, stretch: Sequence[Operation]) -> bool:
        may_trap = op.name in DIVISIONS and (constant_of(op.operands[1]) or 0) <= 0
        is_ready = all(value.owner not in stretch for value in op.operands)
        return is_pure(op) and not may_trap and is_ready and all(map(self.is_shared, (*op.operands, *op.results)))

    def _hand_over(
        self,
        stretch: list[Operation],
        holders: Sequence[SSAValue],
        values: Sequence[SSAValue],
        also: Sequence[SSAValue] = (),
    ) -> list[SSAValue]:
        pairs = list(zip(holders, values, strict=True))
        self._stretch(stretch, [pair for pair in pairs if not self.is_shared(pair[0])])
        shared = [*zip(also, also), *(pair for pair in pairs if self.is_shared(pair[0]))]
        with self._viewing([value for _, value in shared], 0):
            return self.s.pack([holder for holder, _ in shared], [value for _, value in shared])

    def _receive(self, holders: Sequence[SSAValue], scalars: Sequence[SSAValue]) -> None:
        self.s.unpack(self._shared(holders), scalars)
        for holder in holders:
            if not self.is_shared(holder):
                parts = [
                    symbol(part) if types.element_of(part.type) == types.INDEX else part
                    for part in self._variable(holder)
                ]
                self.s.forms[holder] = tuple(parts) if is_vector(holder) else parts[0]

    def _shared(self, holders: Sequence[SSAValue]) -> list[SSAValue]:
        return [holder for holder in holders if self.is_shared(holder)]

    def _variable(self, holder: SSAValue) -> list[SSAValue]:
        if holder not in self._variables:
            self._variables[holder] = [self._slot(kind) for kind in self.s.kinds([holder])]
        return self._variables[holder]

    def _slot(self, kind: Any) -> SSAValue:
        leaf = placeholder(kind)
        if is_memref(leaf):
            raise error_at(
                self.b.function, "on the target 'simt', a memref that subgroups choose cannot outlast a barrier"
            )
        with self.b.before(self.first):
            self._slots[leaf] = memory.allocate(
                self.b, types.element_of(kind), self.subgroups * (types.lanes_of(kind) or 1)
            )
        return leaf

    def _put(self, value: SSAValue, leaf: SSAValue, subgroup: Dim) -> None:
        self.b.store(value, self._slots[leaf], [subgroup * (types.lanes_of(leaf.type) or 1)])

    @contextmanager
    def _viewing(self, values: Iterable[SSAValue], subgroup: Dim) -> Iterator[dict[SSAValue, Any]]:
        """Gives `values` the forms that they have in one subgroup. Yields the forms that are made meanwhile."""
        s, loaded = self.s, dict[SSAValue, SSAValue]()

        def fetch(leaf: SSAValue) -> SSAValue | Dim:
            if leaf in self._slots and leaf not in loaded:
                lanes = types.lanes_of(leaf.type)
                loaded[leaf] = self.b.load(self._slots[leaf], [subgroup * (lanes or 1)], lanes)
            return subgroup if leaf is SUBGROUP else loaded.get(leaf, leaf)

        local = {value: map_leaves(s.forms[value], fetch) for value in values}
        s.forms, s.subgroup = s.forms.new_child(local), subgroup
        yield local
        s.forms = s.forms.parents

    def _stretch(self, ops: list[Operation], moves: _Moves = ()) -> None:
        """Empties `ops`."""
        if not ops and not moves:
            return
        s, own = self.s, {result for op in ops for result in op.results}
        needed = [*(value for op in ops for value in free_values(op)), *(value for _, value in moves)]
        inside = {inner for op in ops for inner in op.walk()}
        outside = Counter[SSAValue](
            value for op in ops for value in op.results for use in value.uses if use.operation not in inside
        )
        outside.subtract(value for _, value in moves)
        lasting = [value for value, count in outside.items() if count > 0]
        with self.b.loop([0], [self.subgroups]) as body:
            (subgroup,), saved = body.indices, dict[SSAValue, SSAValue]()

            def save(leaf: SSAValue) -> SSAValue:
                if leaf is body.op.regions[0].block.args[0]:
                    return SUBGROUP
                if leaf not in saved and is_inside(leaf, body.op):
                    saved[leaf] = self._slot(leaf.type)
                    self._put(leaf, saved[leaf], subgroup)
                return saved.get(leaf, leaf)

            with self._viewing([value for value in needed if value not in own], subgroup):
                present = Test((self.threads - 1 - subgroup * SUBGROUP_SIZE - symbol(LANE),))
                s.mask = s.present = None if self.threads % SUBGROUP_SIZE == 0 else s.vector(present)
                s.run(ops)
                kept = {value: map_leaves(s.forms[value], save) for value in lasting}
                for holder, value in moves:
                    for part, leaf in zip(s.pack([holder], [value]), self._variable(holder)):
                        self._put(part, leaf, subgroup)
        s.mask = s.present = None
        s.forms.update(kept)
        ops.clear()

    def _around_barriers(self, op: Operation, stretch: list[Operation]) -> None:
        b, s, blocks = self.b, self.s, blocks_in(op)
        if isinstance(op, scf.IfOp | IfOp):
            self._stretch(stretch)
            with self._viewing(op.operands, 0):
                test = s.scalar(s.condition_of(op))
            arms = [lambda block=block: self.run(block, op.results) for block in blocks]
            self._receive(op.results, b.choose(test, arms, s.kinds(self._shared(op.results))))
            return
        if isinstance(op, scf.ForOp | affine.ForOp):
            index, *carried = blocks[0].args
            count = len(op.operands) - len(carried)
            initial = self._hand_over(stretch, carried, op.operands[count:])
            with self._viewing(op.operands[:count], 0):
                span = s.uniform_span(op)
            with b.loop(*span, initial) as body:
                s.set_index(index, body.indices[0])
                self._receive(carried, body.carried)
                body.yields = self.run(blocks[0], carried)
            holders, scalars = carried, body.results
        elif isinstance(op, scf.WhileOp):
            before, after = blocks

            def test_stage(values: Sequence[SSAValue]) -> list[SSAValue]:
                self._receive(before.args, values)
                return self.run(before, after.args, skip=1)

            def step(values: Sequence[SSAValue]) -> list[SSAValue]:
                self._receive(after.args, values)
                return self.run(after, before.args)

            initial, holders = self._hand_over(stretch, before.args, op.operands), list(after.args)
            scalars = b.repeat(initial, test_stage, step, s.kinds(self._shared(holders)))
        else:
            raise cannot_run(op, "around a barrier")
        self._receive(holders, scalars)
        s.forms.update((result, s.forms[holder]) for result, holder in zip(op.results, holders))
