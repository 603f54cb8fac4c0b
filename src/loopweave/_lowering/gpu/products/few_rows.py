"""A product of a few rows, which costs what it takes to read the weights. A subgroup sums each result."""

from __future__ import annotations

from loopweave._ir.build.number import Number
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.products.factors import Factors
from loopweave._lowering.gpu.threads import across_lanes, each_thread
from loopweave._lowering.kernels.encodings import as_float32
from loopweave._lowering.kernels.vectors import across, filled, multiply_add
from loopweave._support.symbolic import Dim, ceil_div, minimum

_SUBGROUPS, _LOADS_IN_FLIGHT = 4, 4


class FewRows(Factors):
    def lower(self) -> None:
        b, side = self.b, self.plan.rows_side
        assert side is not None
        columns = self.lengths[1 - side]
        blocks, rows = b.define_loops([(0, b.named(ceil_div(columns, _SUBGROUPS))), (0, self.lengths[side])])
        with each_thread(b, [blocks, rows], _SUBGROUPS * SUBGROUP_SIZE) as thread:
            (block, row), lane = thread.block, thread.number % SUBGROUP_SIZE
            column = block * _SUBGROUPS + thread.number // SUBGROUP_SIZE
            edge = [columns - 1 - column] if columns % _SUBGROUPS != 0 else []
            cell = [row, minimum(column, columns - 1) if edge else column]
            cell = cell[::-1] if side else cell
            total = across_lanes(self._share(cell, lane), Number.__add__, (16, 8, 4, 2, 1))
            b.guarded([-lane, *edge], lambda: self.function.finish_point(total.value, self.point(cell)))

    def _share(self, cell: list[Dim], lane: Dim) -> Number:
        """Neighbouring lanes read neighbouring vectors."""
        b, lanes = self.b, self.plan.operands[0].lanes
        span = lanes * SUBGROUP_SIZE
        steps = ceil_div(self.depth, span)
        at_once = min(steps, _LOADS_IN_FLIGHT) if isinstance(steps, int) else _LOADS_IN_FLIGHT
        is_ragged = self.depth % (span * at_once) != 0
        with b.nest([b.named(ceil_div(steps, at_once))], initial=[filled(b, 0, lanes).value]) as body:
            terms = [(body.indices[0] * at_once + step) * span + lane * lanes for step in range(at_once)]
            within = [minimum(term, self.depth - lanes) if is_ragged else term for term in terms]
            loads = [[self.load(side, cell[side], term) for side in (0, 1)] for term in within]
            total = Number(b, body.carried[0])
            for term, factors in zip(terms, loads):
                x, y = (as_float32(factor()) for factor in factors)
                grown = multiply_add(x, y, total)
                total = total.unless(Number(b, b.holds([self.depth - 1 - term])), grown) if is_ragged else grown
            body.yields = [total.value]
        return across("add", Number(b, body.results[0]))
