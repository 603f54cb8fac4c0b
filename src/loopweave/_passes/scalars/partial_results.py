"""Starts and joins the parts of a reduction that was split over lanes or threads."""

from __future__ import annotations

from xdsl.ir import SSAValue

from loopweave._analysis.affine.reductions import Reduction
from loopweave._ir import types
from loopweave._ir.build.builder import Builder, fastmath


def starting_value(b: Builder, reduction: Reduction, initial: SSAValue, lanes: int | None = None) -> SSAValue:
    kind = types.vector(initial.type, lanes)
    if reduction.neutral is not None:
        return b.constant(reduction.neutral, kind)
    return initial if lanes is None else b.value("vector.broadcast", initial, to=kind)


def join_lanes(b: Builder, reduction: Reduction, partials: SSAValue, initial: SSAValue) -> SSAValue:
    """With the initial value."""
    own = reduction.properties
    is_sum = reduction.name in ("arith.addf", "arith.mulf")
    flags = fastmath("reassoc") if is_sum else {key: value for key, value in own.items() if key == "fastmath"}
    return b.value(reduction.name, b.reduce(reduction.kind, partials, flags), initial, properties=own)
