"""`--convert-ifs`: turns a short branch on data, inside a loop, into selects."""

from __future__ import annotations

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.speculation import exists_outside
from loopweave._analysis.effects import buffer_of, is_speculatable, untraced_memref
from loopweave._ir import types
from loopweave._ir.accesses import Access, Element, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import constant_of
from loopweave._ir.loops import is_innermost, is_repetition, yielded_by
from loopweave._ir.nesting import Function, all_of, ancestors, blocks_in, ops_in, scope_of

_MAX_COST = 24
_SLOW_OP_COST = 6
_CHEAP_MATH = ("math.absf", "math.absi", "math.fma", "math.floor", "math.ceil", "math.trunc", "math.copysign")


def convert_ifs(function: Function) -> None:
    if krnl.SCHEDULED in function.attributes:
        return
    b, moves_accesses = Builder(function), untraced_memref(function) is None
    for op in reversed(all_of(scf.IfOp, function)):
        loop = next(filter(is_repetition, ancestors(op)), None)
        if loop is not None and scope_of(op) is function and _is_convertible(op, moves_accesses and is_innermost(loop)):
            _convert(b, op)


def _cost(op: Operation) -> int:
    if op.name.startswith("math.") and op.name not in _CHEAP_MATH:
        return _SLOW_OP_COST if op.name == "math.sqrt" else _MAX_COST + 1
    return _SLOW_OP_COST if op.name == "arith.divf" else _MAX_COST + 1 if op.name == "arith.remf" else 1


def _is_convertible(op: scf.IfOp, moves_accesses: bool) -> bool:
    ops = [inner for inner in ops_in(op) if inner.next_op is not None]
    if sum(map(_cost, ops)) > _MAX_COST or not all(map(types.is_number, op.result_types)):
        return False
    accesses = [access for inner in ops if (access := access_of(inner))]
    if len(accesses) + sum(map(is_speculatable, ops)) < len(ops) or (accesses and not moves_accesses):
        return False
    stored: dict[SSAValue, Element] = {}
    for access in accesses:
        if access.lanes or not exists_outside(access, op):
            return False
        # The stores go last, so none may be followed in its arm by a load of its buffer.
        if access.writes and stored.setdefault(buffer_of(access.memref), access.element) != access.element:
            return False
        if access.writes and (_is_followed_by_load(access) or is_under_written_threads(op)):
            return False
    return True


def is_under_written_threads(op: Operation) -> bool:
    """Such a loop may keep its threads apart by conditions on data, so no store may be made unconditional."""
    return any(krnl.PARALLEL in each.attributes and krnl.AUTOMATIC not in each.attributes for each in ancestors(op))


def _is_followed_by_load(store: Access) -> bool:
    op = store.op.next_op
    while op is not None:
        if (other := access_of(op)) and not other.writes and buffer_of(other.memref) is buffer_of(store.memref):
            return True
        op = op.next_op
    return False


def _convert(b: Builder, op: scf.IfOp) -> None:
    b.move_before(op)
    stores: dict[Element, dict[int, SSAValue]] = {}
    for side, block in enumerate(blocks_in(op)):
        for inner in list(block.ops)[:-1]:
            if (access := access_of(inner)) and access.writes:
                stores.setdefault(access.element, {})[side] = access.value
            else:
                inner.detach()
                b.insert(inner)
    for (memref, subscripts), values in stores.items():
        choices = [values[side] if side in values else b.load(memref, subscripts) for side in (0, 1)]
        b.store(_select(b, op.cond, *choices), memref, subscripts)
    erase(op, [_select(b, op.cond, *pair) for pair in zip(*map(yielded_by, blocks_in(op)))] if op.results else [])


def _select(b: Builder, condition: SSAValue, yes: SSAValue, no: SSAValue) -> SSAValue:
    """A flag that is set or cleared becomes logic, in which form it is a reduction."""
    if yes is no:
        return yes
    if yes.type != types.integer(1) or (known := constant_of(yes)) is None:
        return b.select(condition, yes, no)
    test = Number(b, condition)
    return (Number(b, no) | test if known else Number(b, no) & (test ^ 1)).value
