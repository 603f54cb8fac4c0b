"""A quick proof, without isl, that different iterations of a loop touch different elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import Effects, effects_of, has_distinct_elements, is_inside
from loopweave._ir import types
from loopweave._ir.accesses import Access
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import values_in
from loopweave._ir.loops import Loop
from loopweave._support.symbolic import Dim, linear_coefficient, substitute, symbol


def dividing_axis(accesses: Sequence[tuple[Loop, Access]], axes: Sequence[int]) -> int | None:
    """An axis whose subscript is, in every access, the same one-to-one function of its loop's index."""
    index = accesses[0][0].body.block.args[0]

    def as_function_of_index(loop: Loop, subscript: Dim) -> Dim | None:
        own = loop.body.block.args[0]
        others = (value for value in values_in(subscript) if value is not own)
        if not linear_coefficient(subscript, own) or any(is_inside(value, loop) for value in others):
            return None
        return substitute(subscript, lambda leaf: symbol(index if leaf is own else leaf))

    for axis in axes:
        forms = {as_function_of_index(loop, access.subscripts[axis]) for loop, access in accesses}
        if len(forms) == 1 and None not in forms:
            return axis
    return None


def owns_its_elements(buffer: SSAValue, nests: Sequence[tuple[Loop, Effects]]) -> bool:
    """Whether an element that one iteration touches in any of the loops is touched by no other iteration."""
    if any(buffer in effects.opaque for _, effects in nests):
        return False
    accesses = [(loop, access) for loop, effects in nests for access in effects.accesses.get(buffer, ())]
    memref, *others = {access.memref for _, access in accesses}
    if others or not has_distinct_elements(memref) or any(access.lanes for _, access in accesses):
        return False
    return dividing_axis(accesses, range(len(types.shape_of(memref.type)))) is not None


def can_run_in_lockstep(loop: Loop) -> bool:
    """Whether memory allows each op of the body to run for several iterations before the next op does."""
    if krnl.PARALLEL in loop.attributes:
        return True
    effects = effects_of(loop)

    def is_stored_just_once(buffer: SSAValue) -> bool:
        return buffer not in effects.opaque and [a.op.parent_op() for a in effects.accesses[buffer]] == [loop]

    shared = (buffer for buffer in effects.written if not is_inside(buffer, loop))
    return all(is_stored_just_once(buffer) or owns_its_elements(buffer, [(loop, effects)]) for buffer in shared)


def is_marked_parallel(loop: Operation) -> bool:
    return krnl.PARALLEL in loop.attributes and not loop.results


def is_parallel(loop: ForOp) -> bool:
    """Whether a schedule or the subscripts say so. Assumes that every memref can be traced to its buffer."""
    if is_marked_parallel(loop):
        return True
    effects = effects_of(loop)
    shared = (buffer for buffer in effects.written if not is_inside(buffer, loop))
    return not loop.results and all(owns_its_elements(buffer, [(loop, effects)]) for buffer in shared)


def box_of(outermost: ForOp, admits: Callable[[ForOp], bool]) -> list[ForOp]:
    """The perfectly nested loops from `outermost` in that are admitted, and whose bounds are independent."""
    box = [outermost]
    while len(ops := list(box[-1].body.block.ops)) == 2 and isinstance(inner := ops[0], ForOp) and admits(inner):
        if any(is_inside(value, outermost) for value in inner.operands):
            break
        box.append(inner)
    return box
