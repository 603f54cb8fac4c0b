"""Finds what follows from a thread's id, and yet is the same within a subgroup, such as `id / 32` or `id < 64`.

It rests on values that span one window: all lanes of a subgroup lie between the same two multiples of 32.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.dialects import affine
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.gpu.ranges import id_of, range_of
from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import apply_map, conditions_of, constant_of, values_in
from loopweave._support.symbolic import Call, Dim, from_terms, symbol, terms

_MAX_DEPTH = 6
_CASTS = ("arith.index_cast", "arith.index_castui", "arith.extsi", "arith.extui", "arith.trunci")


class Windows:
    def __init__(self, width: int | None, arguments: set[SSAValue], is_shared: Callable[[SSAValue], bool]) -> None:
        """`width` is the block's x size, `arguments` span one window each, and shared values are uniform."""
        self.width, self.arguments, self.is_shared = width, arguments, is_shared
        self.has_whole_rows = width is not None and width % SUBGROUP_SIZE == 0
        """Whether no subgroup spans two values of y."""

    def _form(self, value: SSAValue, depth: int = _MAX_DEPTH) -> Dim:
        """Integers that wrap around do so at a multiple of 32, which keeps windows whole."""
        op: Any = value.owner
        if (number := constant_of(value)) is not None:
            return number
        if id_of(value) == ("gpu.block_dim", "x") and self.width is not None:
            return self.width
        if not depth or not isinstance(op, Operation) or types.lanes_of(value.type):
            return symbol(value)
        if isinstance(op, affine.ApplyOp):
            return apply_map(op.map.data, [self._form(operand, depth - 1) for operand in op.operands])[0]
        if op.name in _CASTS and min(types.bits_of(kind) for kind in (value.type, op.operands[0].type)) >= 8:
            return self._form(op.operands[0], depth - 1)
        if op.name in ("arith.addi", "arith.subi", "arith.muli", "arith.shli") and types.bits_of(value.type) >= 8:
            lhs, rhs = (self._form(operand, depth - 1) for operand in op.operands)
            if op.name in ("arith.addi", "arith.subi"):
                return lhs + rhs if op.name == "arith.addi" else lhs - rhs
            if op.name == "arith.shli" and (shift := constant_of(op.operands[1])) is not None and 0 <= shift < 64:
                return lhs * (1 << shift)
            if op.name == "arith.muli" and min(len(terms(lhs)), len(terms(rhs))) <= 1:
                return lhs * rhs
        return symbol(value)

    def _is_window(self, atom: object) -> bool:
        if not isinstance(atom, SSAValue):
            return False
        owner: Any = atom.owner
        name = getattr(owner, "name", "")
        is_along_x = id_of(atom) == ("gpu.thread_id", "x") or (
            name == "gpu.global_id" and owner.get("dimension").data == "x"
        )
        return atom in self.arguments or name == "gpu.lane_id" or (is_along_x and self.has_whole_rows)

    def _is_shared(self, index: Dim) -> bool:
        return all(self._is_shared_atom(atom) for monomial in terms(index) for atom in monomial)

    def _is_shared_atom(self, atom: Any) -> bool:
        if not isinstance(atom, Call):
            return self.is_shared(atom)
        is_coarse = atom.kind == "floordiv" and isinstance(atom.rhs, int) and atom.rhs % SUBGROUP_SIZE == 0
        return (is_coarse and self._spans_one(atom.lhs)) or (self._is_shared(atom.lhs) and self._is_shared(atom.rhs))

    def _spans_one(self, index: Dim) -> bool:
        for form in (index, -index - 1):
            fine = {monomial: c for monomial, c in terms(form).items() if c % SUBGROUP_SIZE}
            if len(fine) == 1 and self._is_shared(form - from_terms(fine)):
                ((monomial, coefficient),) = fine.items()
                if coefficient == 1 and len(monomial) == 1 and self._is_window(monomial[0]):
                    return True
        return False

    def spans_one(self, value: SSAValue) -> bool:
        return types.is_number(value.type) and not types.is_float(value.type) and self._spans_one(self._form(value))

    def is_coarse(self, op: Operation) -> bool:
        """Whether the result of `op`, or the condition of an `affine.if`, is the same within a subgroup."""
        if isinstance(op, IfOp):
            constraints = conditions_of(op, [*map(self._form, op.operands)])
            return all(self._is_shared(constraint) or self._spans_one(constraint) for constraint in constraints)
        if isinstance(op, affine.ApplyOp):
            return self._is_shared(self._form(op.result))
        if isinstance(op, CmpiOp):
            if op.predicate_name in ("eq", "ne"):
                return False
            low, high = op.operands[:: 1 if op.predicate_name[1] == "l" else -1]
            gap = op.predicate_name[2] == "t"
            return self._is_split_at(low, self._form(high) + 1 - gap) or self._is_split_at(high, self._form(low) + gap)
        if (
            len(op.operands) != 2
            or (number := constant_of(op.operands[1])) is None
            or not self.spans_one(op.operands[0])
        ):
            return False
        if op.name in ("arith.shrui", "arith.shrsi"):
            return number >= SUBGROUP_SIZE.bit_length() - 1
        if op.name == "arith.divsi":
            # It rounds toward zero, which would split a negative window.
            form = self._form(op.operands[0])
            is_known = types.bits_of(op.results[0].type) >= 32 and all(v.type == types.INDEX for v in values_in(form))
            return number % SUBGROUP_SIZE == 0 and is_known and range_of(form)[0] >= 0
        is_division = op.name in ("arith.divui", "arith.floordivsi") and number > 0
        return (is_division or op.name == "arith.andi") and number % SUBGROUP_SIZE == 0

    def _is_split_at(self, value: SSAValue, boundary: Dim) -> bool:
        return boundary % SUBGROUP_SIZE == 0 and self._is_shared(boundary) and self.spans_one(value)
