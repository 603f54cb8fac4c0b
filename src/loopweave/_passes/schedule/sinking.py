"""Moves a loop inside the loops that it holds, by distribution, interchange and the expansion of scalars."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts, may_run_inside
from loopweave._analysis.affine.reductions import keeps_float_order, reduction_in_memory, reductions_of
from loopweave._analysis.effects import is_inside, is_memref, is_speculatable
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, SliceCopier
from loopweave._ir.indexing import span_of, step_of, values_in
from loopweave._ir.loops import Loop, body_of, carried_by, constraints_of_loop, index_value, yielded_by
from loopweave._passes.scalars.partial_results import starting_value
from loopweave._passes.scalars.simplify import needed_bounds
from loopweave._passes.schedule.nests import bounds_on, is_linear_in, without
from loopweave._support.symbolic import Dim, maximum, symbol


def accumulated_buffers(loop: Loop) -> list[SSAValue]:
    """Those that it only accumulates into, where that may happen in any order."""
    shared = Conflicts([loop]).shared
    return [buffer for buffer, sites in shared.items() if reduction_in_memory(sites)]


def can_sink(path: Sequence[ForOp]) -> bool:
    """Whether the first loop can run inside the others, each of which stands in the body of the one before."""
    outer, indices = path[0], [*map(index_value, path)]
    constraints = [constraint for loop in path for constraint in constraints_of_loop(loop)]
    if any(step_of(loop) != 1 for loop in path) or not is_linear_in(constraints, indices):
        return False
    if any(is_inside(value, outer) and value not in indices for value in values_in(*constraints)):
        return False
    between = [value for loop in path[:-1] for op in body_of(loop) for value in op.results]
    if not all(types.is_number(value.type) for value in between) or any(map(is_memref, outer.results)):
        return False
    if outer.results and (reductions_of(outer) is None or keeps_float_order(outer)):
        return False
    return may_run_inside(outer, path[1:], accumulated_buffers(outer))


def sink(b: Builder, path: Sequence[ForOp], strip: tuple[Dim, Dim] | None = None) -> list[SSAValue]:
    """Gives the first loop's results. With `strip`, a start and a length, only those of its iterations run."""
    return _Sinker(b, path, strip).run()


def _is_recomputed(value: SSAValue, outer: ForOp) -> bool:
    """Index arithmetic must stay in sight of the analyses."""
    if not is_inside(value, outer):
        return True
    op = value.owner
    if not isinstance(op, Operation):
        return value.index == 0 and isinstance(op.parent_op(), ForOp)  # type: ignore[attr-defined]
    is_on_indices = types.INDEX in (*op.operand_types, value.type) or not op.operands
    return is_speculatable(op) and is_on_indices and all(_is_recomputed(operand, outer) for operand in op.operands)


class _Sinker:
    """A value that one part of the body leaves for another waits in an array, with an element for each iteration."""

    def __init__(self, builder: Builder, path: Sequence[ForOp], strip: tuple[Dim, Dim] | None) -> None:
        self.b, self.path, self.outer, self.strip = builder, path, path[0], strip
        self.index = index_value(self.outer)
        lowers, uppers, _ = span_of(self.outer)
        self.start, self.length = strip or (lowers[0], maximum(uppers[0] - lowers[0], 0))
        self.arrays: dict[SSAValue, SSAValue] = {}
        self.indices: dict[SSAValue, Dim] = {}
        self.reductions = reductions_of(self.outer) or []

    def _parts(self, level: int) -> tuple[list[Operation], list[Operation]]:
        ops = body_of(self.path[level])
        place = ops.index(self.path[level + 1])
        return ops[:place], ops[place + 1 :]

    def _make_arrays(self) -> None:
        for level, child in enumerate(self.path[1:]):
            for argument, result in zip(carried_by(child), child.results):
                self.arrays[argument] = self.arrays[result] = self.b.alloc(result.type, [self.length])
            before, _ = self._parts(level)
            for value in (value for op in before for value in op.results):
                users = (use.operation for use in value.uses if use.operation is not child)
                is_left = any(not any(op.is_ancestor(user) for op in before) for user in users)
                if is_left and not _is_recomputed(value, self.outer):
                    self.arrays[value] = self.b.alloc(value.type, [self.length])

    def run(self) -> list[SSAValue]:
        self._make_arrays()
        constraints = constraints_of_loop(self.outer)
        if self.strip:
            offset = symbol(self.index) - self.start
            constraints = [offset, self.length - 1 - offset, *constraints]
        return self._level(0, constraints)

    def _level(self, level: int, constraints: list[Dim]) -> list[SSAValue]:
        """`constraints` are those on the sinking loop's index."""
        loop = self.path[level]
        ops = body_of(loop)
        if level + 1 < len(self.path):
            child, (before, ops) = self.path[level + 1], self._parts(level)
            self._part(before, constraints, dict(zip(carried_by(child), child.inits)))
            both = [*constraints, *constraints_of_loop(child)]
            with self.b.loop(*self._bounds(index_value(child), without(self.index, both))) as body:
                self.indices[index_value(child)] = body.indices[0]
                self.b.index(body.indices[0]).name_hint = index_value(child).name_hint
                body.op.location = child.location
                self._level(level + 1, [c for c in both if self.index in values_in(c)])
        if level:
            return self._part(ops, constraints, dict(zip(carried_by(loop), yielded_by(loop.body.block))))
        return self._part(ops, constraints, {}, self.outer.inits)

    def _bounds(self, index: SSAValue, constraints: Sequence[Dim]) -> tuple[list[Dim], list[Dim]]:
        copier = Copier(self.b)
        copier.indices = self.indices
        lowers, uppers = ([*map(copier.index, side)] for side in bounds_on(index, constraints))
        return needed_bounds(self.b.insertion_block, lowers, uppers)

    def _part(
        self,
        ops: Sequence[Operation],
        constraints: Sequence[Dim],
        passed: dict[SSAValue, SSAValue],
        totals: Sequence[SSAValue] = (),
    ) -> list[SSAValue]:
        """One loop around `ops`. `passed` gives carried values their next contents."""
        b = self.b
        b.location = self.outer.location
        with b.loop(*self._bounds(self.index, constraints), 1, totals) as body:
            b.index(body.indices[0]).name_hint = self.index.name_hint
            place = [body.indices[0] - self.start]
            copier = _PartCopier(b, self.outer, self.arrays, place)
            copier.indices = self.indices | {self.index: body.indices[0]}
            # Each iteration makes its own share of a reduction, and the last part adds those up.
            for argument, initial, reduction in zip(carried_by(self.outer), self.outer.inits, self.reductions):
                copier.values[argument] = starting_value(b, reduction, initial)
            copier.fetch_for(ops)
            copier.copy_ops(ops)
            leaving = {value: value for op in ops for value in op.results if value in self.arrays} | passed
            for holder, value in [(holder, copier.value(old)) for holder, old in leaving.items()]:
                b.store(value, self.arrays[holder], place)
            shares = zip(self.reductions, body.carried, yielded_by(self.outer.body.block))
            body.yields = [b.value(r.name, total, copier.value(share)) for r, total, share in shares]
        return list(body.results)


class _PartCopier(SliceCopier):
    def __init__(self, builder: Builder, outer: ForOp, arrays: dict[SSAValue, SSAValue], place: list[Dim]) -> None:
        super().__init__(builder, outer)
        self._arrays, self._place = arrays, place

    def fetch(self, old: SSAValue) -> None:
        if old in self._arrays:
            self.values[old] = self.b.load(self._arrays[old], self._place)
        else:
            super().fetch(old)
