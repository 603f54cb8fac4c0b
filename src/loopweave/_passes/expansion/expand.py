"""`--expand-ops`: spells the rarer ops of arith, math, memref, scf and affine with those that every pass knows."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import placed
from loopweave._ir.dialects.expanded.small_ops import DelinearizeOp, LinearizeOp
from loopweave._ir.indexing import expression_of
from loopweave._ir.nesting import Function
from loopweave._passes.expansion.arithmetic import expand_arithmetic
from loopweave._passes.expansion.control import expand_control
from loopweave._support.symbolic import Dim, dot, product


def expand_ops(function: Function) -> None:
    b = Builder(function)
    for op in list(function.body.walk()):
        # The terminators of an op that was expanded have gone with it.
        if op.next_op is None:
            continue
        b.move_before(op)
        for expand in (expand_control, expand_arithmetic, _expand_indexing):
            if (results := expand(b, op)) is not None:
                erase(op, list(results))
                break


def _expand_indexing(b: Builder, op: Operation) -> Sequence[SSAValue] | None:
    if isinstance(op, DelinearizeOp):
        number, sizes = expression_of(op.operands[0]), _inner_sizes(op, len(op.results))
        quotients = [number // product(sizes[digit:]) for digit in range(len(op.results))]
        return [b.index(quotients[0]), *(b.index(quotient % size) for quotient, size in zip(quotients[1:], sizes))]
    if isinstance(op, LinearizeOp):
        digits, sizes = [*map(expression_of, op.inputs)], _inner_sizes(op, len(op.inputs))
        return [b.index(dot(digits, [product(sizes[digit:]) for digit in range(len(digits))]))]
    if op.name == "memref.assume_alignment":
        return op.operands
    if op.name == "memref.rank":
        return [b.index(len(types.shape_of(op.operands[0].type)))]
    if op.name == "memref.dim" and not isinstance(expression_of(op.operands[1]), int):
        return [_size_of_any_axis(b, op)]
    return None


def _inner_sizes(op: DelinearizeOp | LinearizeOp, digits: int) -> list[Dim]:
    """Of all digits but the first."""
    return [n if isinstance(n, int) else expression_of(n) for n in op.basis[len(op.basis) - digits + 1 :]]


def _size_of_any_axis(b: Builder, op: Operation) -> SSAValue:
    memref, axis = op.operands
    rank, size = len(types.shape_of(memref.type)), b.index(0)
    b.require(b.compare("ult", axis, b.index(rank)), placed(op, f"{memref.type} has no such axis"))
    for number in map(b.index, range(rank)):
        size = b.select(b.compare("eq", axis, number), b.value("memref.dim", memref, number), size)
    return size
