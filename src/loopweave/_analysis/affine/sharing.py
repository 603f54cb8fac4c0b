"""Decides whether threads can share out the iterations of a loop."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import SSAValue

from loopweave._analysis.affine.conflicts import Conflicts
from loopweave._analysis.affine.reductions import Reduction, keeps_float_order, reduction_in_memory, reductions_of
from loopweave._ir.diagnostics import place_of
from loopweave._ir.indexing import is_symbol, values_in
from loopweave._ir.loops import Loop


@dataclass(frozen=True)
class Shares:
    """What the iterations of a loop accumulate into together."""

    values: list[Reduction]
    arrays: dict[SSAValue, Reduction]


def can_share_out(loop: Loop) -> bool:
    return isinstance(shares_of(loop), Shares)


def shares_of(loop: Loop) -> Shares | str:
    """Or why the iterations must run in order."""
    if (values := reductions_of(loop, with_places=True)) is None:
        if keeps_float_order(loop):
            return "it carries a value from one iteration to the next, and sums keep their order"
        return "it carries a value from one iteration to the next that is no plain reduction"
    conflicts, arrays = Conflicts([loop]), {}
    for buffer in conflicts.carried_buffers(loop):
        sites = conflicts.shared[buffer]
        reduction, access = reduction_in_memory(sites), sites[0].access
        # A copy of the whole array would be wasted on one row of it.
        if (
            not reduction
            or not access
            or any(conflicts.is_fixed(s) and not all(map(is_symbol, values_in(s))) for s in access.subscripts)
        ):
            first, second = next(pair for pair in conflicts.pairs(buffer) if conflicts.is_carried(loop, *pair))
            early, late = (f"the {'store' if s.writes else 'load'} at {place_of(s.op)}" for s in (first, second))
            return f"{late} may touch what {early} did in an earlier iteration"
        arrays[access.memref] = reduction
    return Shares(values, arrays)
