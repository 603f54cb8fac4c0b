"""One view of `affine.for` and `scf.for`, and of the two kinds of `if`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.indexing import conditions_of, expression_of, span_of
from loopweave._ir.nesting import ops_in
from loopweave._support.symbolic import Dim, symbol

Loop: TypeAlias = affine.ForOp | scf.ForOp
Branch: TypeAlias = IfOp | scf.IfOp


def index_value(loop: Loop) -> SSAValue:
    return loop.body.block.args[0]


def counts_in_indices(op: Operation) -> bool:
    """An `scf.for` may also count in other integers."""
    return isinstance(op, Loop) and index_value(op).type == types.INDEX


def range_of_loop(loop: Loop) -> tuple[list[Dim], list[Dim], Dim]:
    """It runs from the greatest of the first list to the least of the second, by the step."""
    if isinstance(loop, affine.ForOp):
        return span_of(loop)
    lower, upper, step = map(expression_of, loop.operands[:3])
    return [lower], [upper], step


def constraints_of_loop(loop: Loop) -> list[Dim]:
    """Expressions that are at least 0 in its body."""
    if not counts_in_indices(loop):
        return []
    index, (lowers, uppers, step) = symbol(index_value(loop)), range_of_loop(loop)
    found = [*(index - lower for lower in lowers), *(upper - 1 - index for upper in uppers)]
    if isinstance(step, int) and step > 1 and len(lowers) == 1:
        found.append(-((index - lowers[0]) % step))
    return found


def constraints_of_if(op: IfOp) -> list[Dim]:
    return conditions_of(op, [*map(expression_of, op.operands)])


def carried_by(loop: Loop) -> Sequence[SSAValue]:
    return loop.body.block.args[1:]


def initial_values(loop: Loop) -> Sequence[SSAValue]:
    return loop.operands[len(loop.operands) - len(loop.results) :]


def yielded_by(block: Block) -> Sequence[SSAValue]:
    assert block.last_op is not None
    return block.last_op.operands


def body_of(loop: Loop) -> list[Operation]:
    """Without the terminator."""
    return list(loop.body.block.ops)[:-1]


def is_repetition(op: Operation) -> bool:
    return isinstance(op, Loop | scf.WhileOp)


def is_innermost(loop: Operation) -> bool:
    return not any(is_repetition(op) for inner in ops_in(loop) for op in inner.walk())


def outermost_loops(parent: Operation) -> list[Loop]:
    """The counted loops inside `parent` that lie in no other."""
    found: list[Loop] = []
    for op in ops_in(parent):
        found += [op] if isinstance(op, Loop) else outermost_loops(op)
    return found


def size_of(op: Operation) -> int:
    return sum(1 for _ in op.walk())
