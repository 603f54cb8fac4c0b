"""Finds what differs between the iterations of a loop, and whether they can share vector instructions."""

from __future__ import annotations

from dataclasses import dataclass, field

from xdsl.dialects import affine
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import has_independent_memory, runs_in_lockstep
from loopweave._analysis.affine.independence import can_run_in_lockstep
from loopweave._analysis.affine.reductions import Reduction, reductions_of
from loopweave._analysis.effects import ALLOCATIONS, DIVISIONS, captured_values, effects_of, is_pure
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.indexing import expression_of, values_in
from loopweave._ir.loops import Branch, Loop, is_innermost, range_of_loop
from loopweave._support.symbolic import linear_coefficient

_ELEMENTWISE = ("arith.", "math.", "host.dot")
_MAX_STRIDE = 4


@dataclass
class Lanes:
    """A loop whose iterations can be the lanes of a vector."""

    loop: Loop
    reductions: list[Reduction]
    is_written: bool = False
    """A person wrote it, so it may hold more kinds of ops than a model's loops do, and its sizes may be tiny."""
    varying: set[SSAValue] = field(default_factory=set)
    private: set[SSAValue] = field(default_factory=set)
    """Buffers allocated inside the loop. Each lane needs its own."""
    scattered: set[Operation] = field(default_factory=set)
    """Accesses whose lanes are not neighbours in memory."""
    backward: set[Operation] = field(default_factory=set)
    """Accesses whose lanes are neighbours in reverse order."""
    strided: dict[Operation, int] = field(default_factory=dict)
    """Loads whose lanes lie a few elements apart, and how many."""
    narrowest: int = 8
    """The fewest bytes in an element that the lanes load or store."""

    @property
    def index(self) -> SSAValue:
        return self.loop.body.block.args[0]


def analyse_lanes(loop: affine.ForOp, *, is_written: bool = False) -> Lanes | None:
    found = lanes_or_obstacle(loop, is_written=is_written)
    return found if isinstance(found, Lanes) else None


def lanes_or_obstacle(loop: Loop, *, is_written: bool) -> Lanes | str:
    """The text says why the iterations cannot run side by side."""
    lowers, _, step = range_of_loop(loop)
    if step != 1 or (len(lowers) != 1 and not is_written):
        return "its step is not 1"
    if (reductions := reductions_of(loop, with_places=is_written)) is None:
        return "it carries a value that is no reduction, or whose order must stay"
    lanes = Lanes(loop, reductions, is_written, set(loop.body.block.args))
    for op in loop.body.walk():
        if not _admit(lanes, op):
            what = "an access that depends on data, or a store to one place" if access_of(op) else f"'{op.name}'"
            return f"it holds {what}, which lanes cannot share"
    is_exact = runs_in_lockstep if is_innermost(loop) else has_independent_memory
    if can_run_in_lockstep(loop) or (is_written and is_exact(loop)):
        return lanes
    return "an iteration may depend on the one before it"


def _admit(lanes: Lanes, op: Operation) -> bool:
    varying = lanes.varying
    kinds = (value.type for value in (*op.operands, *op.results))
    if not all(types.is_number(kind.element_type if isinstance(kind, MemRefType) else kind) for kind in kinds):
        return False
    if (access := access_of(op)) is not None:
        return _admit_access(lanes, access)
    if isinstance(op, affine.ForOp):
        carried = [*op.body.block.args[1:], *op.results]
        varying.update(carried)
        bounds = (*op.lowerBoundOperands, *op.upperBoundOperands)
        return varying.isdisjoint(bounds) and (lanes.is_written or all(v.type != types.INDEX for v in carried))
    if isinstance(op, Branch):
        if not varying.isdisjoint(captured_values(op)) or not is_innermost(op) or _has_buffers_of_lanes(lanes, op):
            varying.update(op.results)
        return lanes.is_written and varying.isdisjoint(op.operands)
    if op.next_op is None or (op.name == "memref.dealloc" and op.operands[0] in lanes.private):
        return True
    if not lanes.private.isdisjoint(op.operands):
        return False
    if varying.isdisjoint(op.operands):
        if op.name in ALLOCATIONS:
            lanes.private.add(op.results[0])
            return types.is_dense(op.results[0].type)
        return is_pure(op) or op.name in ("cf.assert", "memref.prefetch")
    varying.update(op.results)
    if op.name in DIVISIONS and op.operands[1] in varying:
        return False
    if isinstance(op, affine.ApplyOp):
        return lanes.is_written or varying.intersection(values_in(expression_of(op.result))) <= {lanes.index}
    is_elementwise = op.name.startswith(_ELEMENTWISE) and len(op.results) == 1
    if lanes.is_written:
        return is_elementwise or op.name == "cf.assert"
    if op.name == "arith.index_cast" and op.results[0].type != types.INDEX:
        return linear_coefficient(expression_of(op.operands[0]), lanes.index) is not None
    return is_elementwise and all(value.type != types.INDEX for value in (*op.operands, *op.results))


def _has_buffers_of_lanes(lanes: Lanes, op: Operation) -> bool:
    effects = effects_of(op)
    return bool(effects.written) or not lanes.private.isdisjoint(effects.touched)


def _admit_access(lanes: Lanes, access: Access) -> bool:
    if access.value.type == types.INDEX and not lanes.is_written:
        return False
    moving = lanes.varying.intersection(values_in(*access.subscripts))
    if access.memref in lanes.private:
        lanes.varying.update(access.op.results)
        return not moving and types.bits_of(access.value.type) > 1
    if not moving:
        return not access.writes
    lanes.varying.update(access.op.results)
    if lanes.is_written and is_contiguous(access, lanes.index, -1):
        lanes.backward.add(access.op)
    elif lanes.is_written and not access.writes and (strides := _small_strides(access, lanes.index)):
        lanes.strided[access.op] = strides[0]
    elif not is_contiguous(access, lanes.index):
        lanes.scattered.add(access.op)
    lanes.narrowest = min(lanes.narrowest, types.bytes_of(access.value.type))
    return moving == {lanes.index}


def _small_strides(access: Access, index: SSAValue) -> list[int]:
    return [stride for stride in range(2, _MAX_STRIDE + 1) if is_contiguous(access, index, stride)]


def is_contiguous(access: Access, index: SSAValue, stride: int = 1) -> bool:
    """Whether the next value of `index` means the next element in memory, or one `stride` on."""
    slopes = [linear_coefficient(subscript, index) for subscript in access.subscripts]
    return slopes == [0] * (len(slopes) - 1) + [stride] and types.has_unit_stride(access.memref.type)
