"""`--unroll-swaps`: unrolls a loop whose carried memrefs only change places, until each is back in its own.

Every access then names one buffer, which the analyses need. What uses the loop's memrefs afterwards gets a version for
each number of iterations left over.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xdsl.ir import Attribute, Operation, SSAValue

from loopweave._analysis.effects import is_memref
from loopweave._ir.build.builder import Arm, Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.loops import (
    Loop,
    body_of,
    carried_by,
    counts_in_indices,
    initial_values,
    range_of_loop,
    size_of,
    yielded_by,
)
from loopweave._ir.nesting import Function
from loopweave._support.symbolic import Dim, ceil_div

_MAX_PERIOD = 4
_MAX_OPS = 5000
Buffers = dict[int, SSAValue]
"""By their places among the carried values."""


def unroll_swaps(function: Function) -> None:
    b = Builder(function)
    # Inner loops first, since one that swaps nothing in the end hands on its own operands.
    for op in list(function.body.walk(region_first=True)):
        if isinstance(op, Loop) and any(map(is_memref, op.results)):
            if (phases := _phases_of(op)) is None:
                remark(op, "this function is not scheduled: the loop carries memrefs, and does more than swap them")
            else:
                _Unroller(b, op, phases).unroll()


def _phases_of(loop: Loop) -> list[Buffers] | None:
    """The buffers at the start of each iteration of one period."""
    carried, (lowers, uppers, step) = list(carried_by(loop)), range_of_loop(loop)
    given = {place: value for place, value in enumerate(yielded_by(loop.body.block)) if is_memref(value)}
    is_counted = counts_in_indices(loop) and len(lowers) == len(uppers) == 1 and isinstance(step, int) and step > 0
    if not is_counted or size_of(loop) > _MAX_OPS or not all(value in carried for value in given.values()):
        return None
    phases = [{place: initial_values(loop)[place] for place in given}]
    while len(phases) <= _MAX_PERIOD:
        following = {place: phases[-1][carried.index(value)] for place, value in given.items()}
        if following == phases[0]:
            return phases
        phases.append(following)
    return None


class _Unroller:
    def __init__(self, builder: Builder, loop: Loop, phases: list[Buffers]) -> None:
        self.b, self.loop, self.phases = builder, loop, phases
        (self.lower,), (upper,), self.step = range_of_loop(loop)
        self.trips = ceil_div(upper - self.lower, self.step)
        self.others = [place for place in range(len(loop.results)) if place not in phases[0]]

    def unroll(self) -> None:
        b, loop, period = self.b, self.loop, len(self.phases)
        b.move_before(loop)
        initial = [initial_values(loop)[place] for place in self.others]
        with b.loop([0], [self.trips // period], 1, initial, loop.attributes) as body:
            body.yields = body.carried
            for phase in range(period):
                body.yields = self._iteration(body.indices[0], phase, body.yields)
        values = body.results
        for phase in range(period - 1):
            run = functools.partial(self._iteration, self.trips // period, phase, values)
            values = self._if_more_than(phase, run, functools.partial(list, values), [v.type for v in values])
        for place, value in zip(self.others, values):
            loop.results[place].replace_all_uses_with(value)
        self._replace_memrefs()
        erase(loop)

    def _iteration(self, periods: Dim, phase: int, values: Sequence[SSAValue]) -> list[SSAValue]:
        index, *carried = self.loop.body.block.args
        mapping: dict[SSAValue, SSAValue] = {
            index: self.b.index(self.lower + (periods * len(self.phases) + phase) * self.step)
        }
        mapping |= {carried[place]: v for place, v in (*self.phases[phase].items(), *zip(self.others, values))}
        for op in body_of(self.loop):
            self.b.insert(op.clone(mapping))
        yields = yielded_by(self.loop.body.block)
        return [mapping.get(yields[place], yields[place]) for place in self.others]

    def _left_over(self, phase: int) -> list[Dim]:
        """All are at least 0 if more than `phase` iterations come after the last whole period."""
        return [self.trips, self.trips % len(self.phases) - phase - 1]

    def _if_more_than(self, phase: int, yes: Arm, no: Arm, kinds: Sequence[Attribute]) -> Sequence[SSAValue]:
        return self.b.choose(self._left_over(phase), [yes, no], kinds)

    def _replace_memrefs(self) -> None:
        b, loop = self.b, self.loop
        assert loop.parent is not None
        uses = [use.operation for place in self.phases[0] for use in loop.results[place].uses]
        for user in dict.fromkeys(map(loop.parent.find_ancestor_op_in_block, uses)):
            if len(self.phases) > 1 and user is not None and _can_have_versions(user):
                b.move_before(user)
                erase(user, self._versions(user, 0))
        b.move_before(loop)
        for place, buffer in self.phases[0].items():
            if loop.results[place].uses.get_length():
                for phase, later in enumerate(self.phases[1:]):
                    buffer = b.select(b.holds(self._left_over(phase)), later[place], buffer)
                loop.results[place].replace_all_uses_with(buffer)

    def _versions(self, user: Operation, phase: int) -> Sequence[SSAValue]:
        def this() -> Sequence[SSAValue]:
            mapping: dict[SSAValue, SSAValue] = {self.loop.results[n]: v for n, v in self.phases[phase].items()}
            return self.b.insert(user.clone(mapping)).results

        if phase == len(self.phases) - 1:
            return this()
        return self._if_more_than(phase, lambda: self._versions(user, phase + 1), this, user.result_types)


def _can_have_versions(op: Operation) -> bool:
    """An `if` cannot hold a terminator, and a memref that came out of one would again be any of several."""
    return op.next_op is not None and not any(map(is_memref, op.results)) and size_of(op) <= _MAX_OPS
