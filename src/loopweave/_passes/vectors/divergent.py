"""Vectorises a loop whose iterations branch or repeat differently, by running it as a GPU runs a subgroup.

The uniformity analysis says which values and branches the lanes agree on. Those stay scalar, and the rest is masked.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation

from loopweave._analysis.affine.conflicts import has_independent_memory
from loopweave._analysis.affine.lanes import is_contiguous
from loopweave._analysis.affine.reductions import reductions_of
from loopweave._analysis.affine.work import likely_trips
from loopweave._analysis.effects import DIVISIONS, is_pure
from loopweave._analysis.gpu.uniformity import Level, Run, Uniformity
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import remark
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import constant_of, step_of
from loopweave._ir.loops import Branch, Loop, index_value, is_repetition, size_of
from loopweave._ir.nesting import Function, all_of, ancestors
from loopweave._passes.schedule.nests import has_collapsed_loop
from loopweave._target.cpu import Target

_MAX_OPS = 2000
# A load whose lanes lie apart costs about this many vector ops.
_OPS_PER_GATHER = 6
_HEAVY_BRANCH = 16
_FEWEST_LANES = 8


def vectorize_divergent(b: Builder, function: Function, target: Target) -> None:
    for loop in reversed(all_of(ForOp, function)):
        if not _may_diverge(loop):
            continue
        facts = Uniformity().of_loop(loop)
        if (
            (reductions := reductions_of(loop, with_places=True)) is not None
            and _gains(loop, facts, target)
            and has_independent_memory(loop)
        ):
            count, held_bits = _shape_of_lanes(loop, facts, target)
            remark(loop, f"vectorised, {count} iterations at a time, with masks where they take different ways")
            # Most kernels have no such loop, and need not wait for the lowering to load.
            from loopweave._passes.vectors.masking import run_as_subgroup

            run_as_subgroup(b, loop, facts, reductions, count, held_bits)


def _may_diverge(loop: ForOp) -> bool:
    if step_of(loop) != 1 or krnl.SCALAR in loop.attributes or likely_trips(loop) < SUBGROUP_SIZE:
        return False
    if not any(isinstance(op, scf.WhileOp | scf.ForOp | scf.IfOp) for op in loop.walk()) or size_of(loop) > _MAX_OPS:
        return False
    return not has_collapsed_loop(loop) and all(_is_supported(op) for op in loop.body.walk())


def _is_supported(op: Operation) -> bool:
    if krnl.PARALLEL in op.attributes or not all(types.is_number(value.type) for value in op.results):
        return False
    if (access := access_of(op)) is not None:
        return access.is_plain and not access.lanes
    is_arithmetic = is_pure(op) and op.name.startswith(("arith.", "math.", "affine.")) and len(op.results) == 1
    return is_arithmetic or is_repetition(op) or isinstance(op, Branch) or op.next_op is None or op.name == "cf.assert"


def _gains(loop: ForOp, facts: Run, target: Target) -> bool:
    """Lanes pay where they repeat differently, or skip much arithmetic, and seldom lack a vector instruction."""
    divergent = [op for op in loop.body.walk() if op.regions and facts.choices[op].level == Level.LANE]
    repeating = [op for op in divergent if is_repetition(op)]
    inner_loops = [op for op in loop.body.walk() if is_repetition(op)]
    if not repeating and (inner_loops or not any(size_of(op) >= _HEAVY_BRANCH for op in divergent)):
        return False
    hot = [op for root in repeating or [loop] for op in root.walk()]
    varying = [op for op in hot if any(facts[value].level == Level.LANE for value in op.operands)]
    if any(op.name == "arith.remf" or (op.name in DIVISIONS and constant_of(op.operands[1]) is None) for op in varying):
        return False
    gathers = _gathers(loop, facts, repeating or [loop])
    # AVX2 and NEON mask narrow elements one by one.
    moved = (access for access in map(access_of, varying) if access and types.bits_of(access.value.type) < 32)
    if not target.has_mask_registers and any(moved):
        return False
    if any(access.writes or types.bits_of(access.value.type) < 32 for access in gathers):
        return False
    # A counted loop walks along memory well enough in each lane, as a sparse row does.
    if any(isinstance(op, Loop) and op in repeating for access in gathers for op in ancestors(access.op)):
        return False
    return len(gathers) * _OPS_PER_GATHER <= len(varying)


def _shape_of_lanes(loop: ForOp, facts: Run, target: Target) -> tuple[int, int]:
    """How many there are, and the bits of each in a mask.

    Few lanes wait less for each other, and their state fits the registers. Many overlap their loads.
    """
    repeating = [op for op in loop.body.walk() if is_repetition(op)] or [loop]
    holders = (value for op in repeating for value in (*op.regions[0].block.args, *op.results))
    state = [value for value in holders if value.uses and facts[value].level == Level.LANE]
    widest = max([4, *(types.bytes_of(value.type) for value in state)])
    counts = [n for n in (32, 16) if n * widest * (len(state) + 2) <= target.vector_bytes * target.vector_registers]
    count = SUBGROUP_SIZE if _gathers(loop, facts, repeating) else max([_FEWEST_LANES, *counts])
    return count, 1 if target.has_mask_registers else 8 * widest


def _gathers(loop: ForOp, facts: Run, roots: Sequence[Operation]) -> list[Access]:
    accesses = (access for root in roots for access in map(access_of, root.walk()) if access)
    moving = (access for access in accesses if any(facts[index].level == Level.LANE for index in access.indices))
    return [access for access in moving if not is_contiguous(access, index_value(loop))]
