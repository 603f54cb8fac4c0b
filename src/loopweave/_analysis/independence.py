"""A quick proof that different iterations of a loop touch different elements."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.affine import ForOp
from xdsl.ir import SSAValue

from loopweave._analysis.effects import Effects, effects_of, is_inside
from loopweave._ir import krnl
from loopweave._ir.indexing import values_in
from loopweave._support.symbolic import Dim, linear_coefficient, substitute, symbol


def owns_its_elements(buffer: SSAValue, nests: Sequence[tuple[ForOp, Effects]]) -> bool:
    """Whether an element that one iteration touches in any of the loops is touched by no other iteration.

    That holds if some subscript is the same injective function of the loop's index in every access.
    """
    if any(buffer in effects.opaque for _, effects in nests):
        return False
    accesses = [(loop, access) for loop, effects in nests for access in effects.accesses.get(buffer, ())]
    if len({access.memref for _, access in accesses}) != 1 or any(access.lanes for _, access in accesses):
        return False
    index = nests[0][0].body.block.args[0]

    def as_function_of_index(loop: ForOp, subscript: Dim) -> Dim | None:
        own = loop.body.block.args[0]
        if not linear_coefficient(subscript, own) or any(
            v is not own and is_inside(v, loop) for v in values_in(subscript)
        ):
            return None
        return substitute(subscript, lambda leaf: symbol(index if leaf is own else leaf))

    for position in range(len(accesses[0][1].subscripts)):
        forms = {as_function_of_index(loop, access.subscripts[position]) for loop, access in accesses}
        if len(forms) == 1 and None not in forms:
            return True
    return False


def iterations_are_independent(loop: ForOp) -> bool:
    """As far as memory goes; the values that the loop carries are the caller's concern."""
    if krnl.PARALLEL in loop.attributes:
        return True
    effects = effects_of(loop)
    shared = (buffer for buffer in effects.written if not is_inside(buffer, loop))
    return all(owns_its_elements(buffer, [(loop, effects)]) for buffer in shared)
