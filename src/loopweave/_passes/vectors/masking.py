"""Copies a loop with its iterations as the lanes of a subgroup, under masks where they take different ways."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.reductions import Reduction
from loopweave._analysis.effects import captured_values, is_memref
from loopweave._analysis.gpu.uniformity import Level, Run
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import expression_of, span_of
from loopweave._ir.loops import carried_by, index_value
from loopweave._passes.scalars.partial_results import join_lanes, starting_values
from loopweave._passes.schedule.nests import SHORT
from loopweave._passes.simt import memory
from loopweave._passes.simt.control import Subgroup
from loopweave._passes.simt.forms import LANE, Test, forget_lanes
from loopweave._support.symbolic import maximum, minimum, symbol


def run_as_subgroup(
    b: Builder, loop: ForOp, facts: Run, reductions: Sequence[Reduction], count: int, held_bits: int
) -> None:
    def is_uniform(item: SSAValue | Operation) -> bool:
        return (facts[item] if isinstance(item, SSAValue) else facts.choices[item]).level < Level.LANE

    b.move_before(loop)
    lowers, uppers, _ = span_of(loop)
    start, stop = b.named(functools.reduce(maximum, lowers)), b.named(functools.reduce(minimum, uppers))
    lanes = Subgroup(b, is_uniform, keeps_patterns=True, count=count)
    lanes.held_bits = held_bits
    for value in captured_values(loop):
        if is_memref(value):
            lanes.forms[value] = memory.existing_memory(b, value)
        else:
            lanes.forms[value] = expression_of(value) if value.type == types.INDEX else value
    initial = starting_values(b, reductions, loop.inits, count)
    marks = {name: mark for name, mark in loop.attributes.items() if name != krnl.VECTOR} | dict(SHORT)
    with b.loop([start], [stop], count, initial, marks) as body:
        index = body.indices[0] + symbol(LANE)
        # One masked copy serves the last iterations too. Beside divergent work, its mask costs little.
        lanes.mask = present = lanes.vector(Test((stop - 1 - index,)))
        lanes.define(index_value(loop), index)
        for holder, value in zip(carried_by(loop), body.carried):
            lanes.define(holder, value)
        following = [lanes.vector(lanes.forms[value]) for value in lanes.body(loop.body.block)]
        body.yields = [b.select(present, *pair) for pair in zip(following, body.carried)]
    forget_lanes()
    erase(loop, join_lanes(b, reductions, body.results, loop.inits))
