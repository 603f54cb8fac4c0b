"""Finds what differs between the iterations of a loop, and whether they can share vector instructions."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from xdsl.dialects import affine
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.independence import can_run_in_lockstep
from loopweave._analysis.effects import ALLOCATIONS, DIVISIONS, is_pure
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.indexing import expression_of, step_of, values_in
from loopweave._support.symbolic import linear_coefficient

# For each op that a reduction may use: MLIR's name for the kind, and the value that changes nothing.
REDUCTIONS: dict[str, tuple[str, float | None]] = {
    "arith.addf": ("add", -0.0), "arith.mulf": ("mul", 1), "arith.addi": ("add", 0), "arith.muli": ("mul", 1),
    "arith.maximumf": ("maximumf", -math.inf), "arith.minimumf": ("minimumf", math.inf),
    # These give the same however often the initial value takes part.
    "arith.maxsi": ("maxsi", None), "arith.minsi": ("minsi", None),
    "arith.maxui": ("maxui", None), "arith.minui": ("minui", None),
    "arith.andi": ("and", None), "arith.ori": ("or", None),
}  # fmt: skip
_ELEMENTWISE = ("arith.", "math.", "host.dot")


@dataclass
class Lanes:
    """A loop whose iterations can be the lanes of a vector."""

    loop: affine.ForOp
    reductions: list[Operation]
    varying: set[SSAValue] = field(default_factory=set)
    private: set[SSAValue] = field(default_factory=set)
    """Buffers allocated inside the loop. Each lane needs its own."""
    scattered: set[Operation] = field(default_factory=set)
    """Accesses whose lanes are not neighbours in memory."""
    narrowest: int = 8
    """The fewest bytes in an element that the lanes load or store."""

    @property
    def index(self) -> SSAValue:
        return self.loop.body.block.args[0]


def analyse_lanes(loop: affine.ForOp) -> Lanes | None:
    """None if the iterations cannot run side by side. Reductions count as free to reorder."""
    if step_of(loop) != 1 or len(loop.lowerBoundMap.data.results) != 1:
        return None
    if (reductions := reductions_of(loop)) is None:
        return None
    lanes = Lanes(loop, reductions, set(loop.body.block.args))
    if all(_admit(lanes, op) for op in loop.body.walk()) and can_run_in_lockstep(loop):
        return lanes
    return None


def reductions_of(loop: affine.ForOp) -> list[Operation] | None:
    """The op that updates each carried value, if all are plain reductions."""
    block = loop.body.block
    assert block.last_op is not None
    found = [_reduction(carried, passed) for carried, passed in zip(block.args[1:], block.last_op.operands)]
    return None if None in found else [op for op in found if op is not None]


def _reduction(carried: SSAValue, passed: SSAValue) -> Operation | None:
    op = passed.owner
    if not isinstance(op, Operation) or op.name not in REDUCTIONS or carried.type == types.INDEX:
        return None
    return op if carried.get_user_of_unique_use() is op and passed.has_one_use() else None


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
        return varying.isdisjoint(bounds) and all(value.type != types.INDEX for value in carried)
    if isinstance(op, affine.YieldOp) or (op.name == "memref.dealloc" and op.operands[0] in lanes.private):
        return True
    if not lanes.private.isdisjoint(op.operands):
        return False
    if varying.isdisjoint(op.operands):
        if op.name in ALLOCATIONS:
            lanes.private.add(op.results[0])
            return types.is_dense(op.results[0].type)
        return is_pure(op) or op.name in ("cf.assert", "memref.prefetch")
    varying.update(op.results)
    if isinstance(op, affine.ApplyOp):
        return varying.intersection(values_in(expression_of(op.result))) <= {lanes.index}
    if op.name == "arith.index_cast" and op.results[0].type != types.INDEX:
        return linear_coefficient(expression_of(op.operands[0]), lanes.index) is not None
    if op.name in DIVISIONS and op.operands[1] in varying:
        return False
    return (
        op.name.startswith(_ELEMENTWISE)
        and len(op.results) == 1
        and all(v.type != types.INDEX for v in (*op.operands, *op.results))
    )


def _admit_access(lanes: Lanes, access: Access) -> bool:
    if access.value.type == types.INDEX:
        return False
    moving = lanes.varying.intersection(values_in(*access.subscripts))
    if access.memref in lanes.private:
        lanes.varying.update(access.op.results)
        return not moving and types.bits_of(access.value.type) > 1
    if not moving:
        return not access.writes
    lanes.varying.update(access.op.results)
    if not is_contiguous(access, lanes.index):
        lanes.scattered.add(access.op)
    lanes.narrowest = min(lanes.narrowest, types.bytes_of(access.value.type))
    return moving == {lanes.index}


def is_contiguous(access: Access, index: SSAValue) -> bool:
    """Whether the next value of `index` means the next element in memory."""
    slopes = [linear_coefficient(subscript, index) for subscript in access.subscripts]
    return slopes == [0] * (len(slopes) - 1) + [1] and types.has_unit_stride(access.memref.type)
