"""Lowers branches and loops for one subgroup. Uniform ones stay as they are, and the others run under masks."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from xdsl.dialects import affine, scf
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loopweave._analysis.effects import is_memref
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import simt
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import apply_map, conditions_of, step_of
from loopweave._ir.layouts import row_major
from loopweave._ir.nesting import blocks_in
from loopweave._passes.simt.forms import Memory, Test, at_lane, has_vector, is_vector, may_vary
from loopweave._passes.simt.values import Values, cannot_run
from loopweave._support.symbolic import Dim, maximum, minimum, symbol


class Subgroup(Values):
    def __init__(
        self,
        builder: Builder,
        is_uniform: Callable[[SSAValue | Operation], bool],
        keeps_patterns: bool,
        count: int = SUBGROUP_SIZE,
    ) -> None:
        """`is_uniform` also says whether the lanes agree on the way through an op."""
        super().__init__(builder, is_uniform, keeps_patterns, count)
        self.takes_one_way = is_uniform
        self.present: SSAValue | None = None
        """The lanes that lie within the block."""

    def run(self, ops: Iterable[Operation]) -> None:
        masks = []
        for op in ops:
            self.b.location = op.location
            if op.name == simt.BEGIN:
                masks.append(self.mask)
                self.mask = self.present
            elif op.name == simt.END:
                self.mask = masks.pop() if masks else self.present
            elif isinstance(op, scf.IfOp | IfOp):
                self._if(op)
            elif isinstance(op, scf.ForOp | affine.ForOp):
                self._uniform_for(op) if self.takes_one_way(op) else self._divergent_for(op)
            elif isinstance(op, scf.WhileOp):
                self._while(op)
            elif op.name == "arith.select" and is_memref(op.results[0]):
                test, choices = (
                    self.scalar(self.forms[op.operands[0]]),
                    [self.pack(op.results, [v]) for v in op.operands[1:]],
                )
                self.unpack(op.results, [self.b.select(test, *pair) for pair in zip(*choices)])
            else:
                self.lower(op)

    def body(self, block: Block) -> Sequence[SSAValue]:
        """Returns the terminator's operands, still the kernel's values."""
        *ops, terminator = block.ops
        self.run(ops)
        return terminator.operands

    def kinds(self, holders: Sequence[SSAValue]) -> list[Attribute]:
        """The types in which a branch or a loop passes these on."""
        kinds: list[Attribute] = []
        for holder in holders:
            element = types.element_of(holder.type)
            if self._is_held(holder):
                kinds.append(self.wide(types.integer(self.held_bits)))
            elif not is_memref(holder):
                kinds += [element if self.is_uniform(holder) else self.wide(element)] * (
                    types.lanes_of(holder.type) or 1
                )
            elif self.is_uniform(holder):
                kinds += [types.flat(element), *[types.INDEX] * (1 + 2 * len(types.shape_of(holder.type)))]
            else:
                owner = holder.owner.parent_op() if isinstance(holder.owner, Block) else holder.owner
                raise cannot_run(owner or self.b.function, "on a memref that differs between threads")
        return kinds

    def _is_held(self, holder: SSAValue) -> bool:
        return self.held_bits > 1 and holder.type == types.integer(1) and not self.is_uniform(holder)

    def pack(self, holders: Sequence[SSAValue], values: Sequence[SSAValue]) -> list[SSAValue]:
        self.kinds(holders)
        packed = []
        for holder, form in zip(holders, map(self.forms.__getitem__, values), strict=True):
            if self._is_held(holder):
                packed.append(self.held(self.vector(form)))
            elif isinstance(form, Memory):
                packed += [form.flat, *map(self.scalar, (form.offset, *form.sizes, *form.strides))]
            else:
                packed += map(
                    self.scalar if self.is_uniform(holder) else self.vector, form if isinstance(form, tuple) else [form]
                )
        return packed

    def unpack(self, holders: Sequence[SSAValue], packed: Iterable[SSAValue]) -> None:
        rest = iter(packed)
        for holder in holders:
            self.define(holder, self.mask_of(next(rest)) if self._is_held(holder) else _take(holder, rest))

    def condition_of(self, op: scf.IfOp | IfOp) -> Any:
        operands = [self.forms[operand] for operand in op.operands]
        return operands[0] if isinstance(op, scf.IfOp) else self._all_at_least_zero(conditions_of(op, operands) or [0])

    def _all_at_least_zero(self, constraints: Sequence[Dim]) -> Any:
        test = Test(tuple(constraints))
        return self.vector(test) if any(map(has_vector, constraints)) else test

    def span_of(self, loop: scf.ForOp | affine.ForOp) -> tuple[list[Dim], list[Dim], Dim]:
        if isinstance(loop, scf.ForOp):
            lower, upper, step = (self._as_index(self.forms[value]) for value in loop.operands[:3])
            return [lower], [upper], step
        sides = (loop.lowerBoundMap, loop.lowerBoundOperands), (loop.upperBoundMap, loop.upperBoundOperands)
        lowers, uppers = (apply_map(bound.data, [self.forms[value] for value in values]) for bound, values in sides)
        return lowers, uppers, step_of(loop)

    def _as_index(self, form: Any) -> Dim:
        if not isinstance(form, SSAValue):
            return form  # type: ignore[no-any-return]
        return symbol(self.b.value("arith.index_cast", form, to=types.vector(types.INDEX, types.lanes_of(form.type))))

    def set_index(self, index: SSAValue, position: Dim) -> None:
        if index.type == types.INDEX:
            self.define(index, position)
        elif self.is_uniform(index):
            self.define(index, self.b.value("arith.index_cast", self.scalar(position), to=index.type))
        else:
            self.define(index, self.b.value("arith.index_cast", self.vector(position), to=self.wide(index.type)))

    def _if(self, op: scf.IfOp | IfOp) -> None:
        b, condition, kinds = self.b, self.condition_of(op), self.kinds(op.results)
        arms = [lambda block=block: self.pack(op.results, self.body(block)) for block in blocks_in(op)]

        def masked() -> list[SSAValue]:
            test, outcomes = self.vector(condition), []
            for arm, side in zip(arms, (True, False)):
                mask, skip = self.narrowed(test, to=side), [lambda: [b.constant(0, kind) for kind in kinds]]
                with self.under(mask):
                    outcomes.append(b.choose(self.any_of(mask), [arm, *skip[: len(kinds)]], kinds))
            return [b.select(test, *pair) for pair in zip(*outcomes)]

        if self.takes_one_way(op):
            results = b.choose(self.scalar(condition), arms, kinds)
        elif self.mask is None and _touches_memory(blocks_in(op)[0]):
            # Most guards only cut off an edge, so a copy that needs no mask does most of the work.
            results = b.choose(self.holds_for_all(condition), [arms[0], masked], kinds)
        else:
            results = masked()
        self.unpack(op.results, results)

    def _uniform_for(self, loop: scf.ForOp | affine.ForOp) -> None:
        """It is never unrolled, since each op is already many instructions."""
        index, *carried = loop.body.block.args
        initial = self.pack(carried, loop.operands[len(loop.operands) - len(carried) :])
        with self.b.loop(*self.uniform_span(loop), initial) as body:
            self.set_index(index, body.indices[0])
            self.unpack(carried, body.carried)
            body.yields = self.pack(carried, self.body(loop.body.block))
        self.unpack(carried, body.results)
        for result, value in zip(loop.results, carried):
            self.define(result, self.forms[value])

    def uniform_span(self, loop: scf.ForOp | affine.ForOp) -> tuple[list[Dim], list[Dim], Dim]:
        def plain(bound: Dim) -> Dim:
            return symbol(self.scalar(bound)) if has_vector(bound) else at_lane(bound, 0)

        lowers, uppers, step = self.span_of(loop)
        return [*map(plain, lowers)], [*map(plain, uppers)], plain(step)

    def _divergent_for(self, loop: scf.ForOp | affine.ForOp) -> None:
        """It counts the distance from the start, so that indices which start consecutive stay so."""
        b, (index, *carried), (lowers, uppers, step) = self.b, loop.body.block.args, self.span_of(loop)
        lower, upper = functools.reduce(maximum, lowers), functools.reduce(minimum, uppers)
        inits = loop.operands[len(loop.operands) - len(carried) :]
        is_even = not may_vary(step)
        state: Sequence[SSAValue] = [
            b.constant(0, types.INDEX if is_even else self.wide(types.INDEX)),
            *self.pack(carried, inits),
        ]

        def goes_on(distance: SSAValue) -> Any:
            position = lower + symbol(distance)
            if has_vector(position) or has_vector(upper):
                return (self.number(position) < self.number(upper)).value
            return Test((upper - 1 - position,))

        def iteration(values: Sequence[SSAValue]) -> list[SSAValue]:
            self.set_index(index, lower + symbol(values[0]))
            self.unpack(carried, values[1:])
            following = self.pack(carried, self.body(loop.body.block))
            return [(self.scalar if is_even else self.vector)(symbol(values[0]) + step), *following]

        def as_results(values: Sequence[SSAValue]) -> list[SSAValue]:
            self.unpack(carried, values)
            return self.pack(loop.results, carried)

        if self.mask is None and _touches_memory(loop.body.block):
            state = b.repeat(state, lambda values: [self.holds_for_all(goes_on(values[0])), *values], iteration)
        size = len(state)

        def test(values: Sequence[SSAValue]) -> list[SSAValue]:
            held = self.held_where(values[0], self.vector(goes_on(values[1])))
            return [self.any_held(held), held, *values[1:]]

        def masked_iteration(values: Sequence[SSAValue]) -> list[SSAValue]:
            with self.under(mask := self.mask_of(values[0])):
                following = iteration(values[1 : 1 + size])
                latest = zip(as_results(following[1:]), values[1 + size :])
            return [values[0], *following, *(b.select(mask, *pair) for pair in latest)]

        final = b.repeat([self.held(self.full_mask()), *state, *as_results(state[1:])], test, masked_iteration)
        self.unpack(loop.results, final[1 + size :])

    def _while(self, op: scf.WhileOp) -> None:
        b, (before, after) = self.b, blocks_in(op)
        initial, passed_kinds = self.pack(before.args, op.operands), self.kinds(after.args)

        def step(values: Sequence[SSAValue]) -> list[SSAValue]:
            self.unpack(after.args, values)
            return self.pack(before.args, self.body(after))

        if self.takes_one_way(op):

            def test(values: Sequence[SSAValue]) -> list[SSAValue]:
                self.unpack(before.args, values)
                condition, *passed = self.body(before)
                return [self.scalar(self.forms[condition]), *self.pack(after.args, passed)]

            self.unpack(after.args, b.repeat(initial, test, step, passed_kinds))
            for result, value in zip(op.results, after.args):
                self.define(result, self.forms[value])
            return

        # A lane's results are what it passed on when it last ran the test.
        used = [result for result in op.results if result.uses]
        kept = [b.constant(0, kind) for kind in self.kinds(used)]
        split = 1 + len(kept)

        def masked_test(values: Sequence[SSAValue]) -> list[SSAValue]:
            with self.under(mask := self.mask_of(values[0])):
                self.unpack(before.args, values[split:])
                condition, *passed = self.body(before)
                latest = zip(self.pack(used, [passed[result.index] for result in used]), values[1:])
                # A part of the condition that all lanes agree on needs no vector.
                held, agreed = values[0], []
                for part in _conjuncts(condition) if before.is_ancestor(condition.owner) else [condition]:
                    if self.is_uniform(part):
                        agreed.append(Number(b, self.scalar(self.forms[part])))
                    else:
                        held = self.held_where(held, self.vector(self.forms[part]))
                goes_on = functools.reduce(Number.__and__, agreed, Number(b, self.any_held(held))).value
                results = [b.select(mask, *pair) for pair in latest]
                return [goes_on, held, *results, *self.pack(after.args, passed)]

        def masked_step(values: Sequence[SSAValue]) -> list[SSAValue]:
            with self.under(self.mask_of(values[0])):
                return [*values[:split], *step(values[split:])]

        state = [self.held(self.full_mask()), *kept]
        final = b.repeat([*state, *initial], masked_test, masked_step, [*(v.type for v in state), *passed_kinds])
        self.unpack(used, final[1:split])


def _conjuncts(condition: SSAValue) -> Sequence[SSAValue]:
    op = condition.owner
    return op.operands if isinstance(op, Operation) and op.name == "arith.andi" else [condition]


def _take(holder: SSAValue, packed: Iterator[SSAValue]) -> Any:
    if is_vector(holder):
        return tuple(next(packed) for _ in range(types.lanes_of(holder.type) or 0))
    if not is_memref(holder):
        return next(packed)
    flat, offset, shape = next(packed), symbol(next(packed)), types.shape_of(holder.type)
    sizes, strides = ([symbol(next(packed)) for _ in shape] for _ in range(2))
    known: list[Dim] = [size if n is None else n for size, n in zip(sizes, shape)]
    return Memory(offset, known, row_major(known) if types.is_dense(holder.type) else strides, flat)


def _touches_memory(block: Block) -> bool:
    return any(map(access_of, block.walk()))
