"""Decides whether a group of threads can share the work of one point of a parallel nest.

The members split the iterations of each innermost loop, and all of them run everything else. That needs no barrier
as long as no member reads what another wrote.
"""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.affine import ForOp
from xdsl.ir import SSAValue

from loopweave._analysis.affine.independence import owns_its_elements
from loopweave._analysis.affine.reductions import reductions_of
from loopweave._analysis.effects import effects_of, is_inside, must_run
from loopweave._ir import types
from loopweave._ir.indexing import span_of
from loopweave._ir.nesting import all_of
from loopweave._support.symbolic import symbol


@dataclass(frozen=True)
class Sharing:
    loops: list[ForOp]
    """Those whose iterations are split. Iteration `i` of each falls to the same member."""
    split_axes: dict[SSAValue, int]
    """For each temporary that those loops write, the axis that their indices subscript."""


def share_point(point: ForOp) -> Sharing | None:
    """`point` is the innermost loop of the nest."""
    loops = [loop for loop in all_of(ForOp, point)[1:] if len(all_of(ForOp, loop)) == 1]
    if not loops or any(must_run(op) and op.name not in ("cf.assert", "memref.dealloc") for op in point.walk()):
        return None
    if any(span_of(loop)[::2] != ([0], 1) or reductions_of(loop) is None for loop in loops):
        return None
    if any(types.INDEX in loop.result_types for loop in loops):
        return None
    effects, nests = effects_of(point), [(loop, effects_of(loop)) for loop in loops]
    split_axes = {}
    for buffer in effects.written:
        accesses, is_temporary = effects.accesses.get(buffer, []), is_inside(buffer, point)
        shared = [(loop, access) for loop, own in nests for access in own.accesses.get(buffer, ())]
        if not any(access.writes for _, access in shared):
            # Each member fills its own copy of a temporary, but only one may store elsewhere.
            if not is_temporary and not all(access.writes for access in accesses):
                return None
        elif len(shared) < len(accesses) or not owns_its_elements(buffer, nests):
            return None
        elif is_temporary:
            indices = [(symbol(loop.body.block.args[0]), access.subscripts) for loop, access in shared]
            axes = [a for a in range(len(indices[0][1])) if all(subscripts[a] == i for i, subscripts in indices)]
            if not axes or any(access.memref is not buffer for access in accesses):
                return None
            split_axes[buffer] = axes[0]
    return Sharing(loops, split_axes)
