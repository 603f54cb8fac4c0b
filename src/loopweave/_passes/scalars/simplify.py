"""`--simplify-loops`: writes out short loops, and merges ops that compute the same.

Its copier also drops the bounds, conditions and clamps that the loops around them decide.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.affine.channels import pixel_arrays
from loopweave._analysis.affine.feasibility import known_at
from loopweave._analysis.effects import is_memref, is_pure
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.dialects import gpu, krnl, simt
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.indexing import constant_of, expression_of, is_affine, span_of, trip_count
from loopweave._ir.loops import Loop, constraints_of_if, is_innermost, size_of
from loopweave._ir.nesting import Function, all_of, ancestors, blocks_in, ops_in
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.fusion.forward_stores import forward_stores
from loopweave._support.symbolic import Call, Dim, provably_le, symbol, terms

_MAX_UNROLLED_TRIPS = 7
_MAX_UNROLLED_OPS = 400
_MAX_ROUNDS = 3
REMAINDERS = ("arith.remsi", "arith.remui")
QUOTIENTS = ("arith.divsi", "arith.divui", "arith.floordivsi")


def simplify_loops(function: Function) -> None:
    if krnl.SCHEDULED in function.attributes or any(op.name in simt.MARKERS for op in function.walk()):
        return
    b = Builder(function)
    for loop in reversed(all_of(affine.ForOp, function)):
        if _is_short(loop):
            _unroll(b, loop)
    # A load that goes may leave equal subscripts, and so more loads that can go.
    for _ in range(_MAX_ROUNDS):
        forward_stores(function)
        if not sum(_merge_equal_ops(block, ChainMap()) for block in function.body.blocks):
            break
    remove_dead_code(function)


def _is_short(loop: affine.ForOp) -> bool:
    """Such as a filter's taps, which would keep the loop around them from being vectorised."""
    lowers, uppers, step = span_of(loop)
    trips = trip_count(lowers, uppers, step)
    if trips is None or len(lowers) > 1 or loop.attributes or not any(isinstance(op, Loop) for op in ancestors(loop)):
        return False
    if trips > _MAX_UNROLLED_TRIPS or trips * size_of(loop) > _MAX_UNROLLED_OPS or not is_innermost(loop):
        return False
    return not pixel_arrays(loop)


def _unroll(b: Builder, loop: affine.ForOp) -> None:
    (lower,), uppers, step = span_of(loop)
    remark(loop, "unrolled")
    b.move_before(loop)
    carried = list(loop.inits)
    for iteration in range(trip_count([lower], uppers, step) or 0):
        carried = Simplifier(b, proves=False).enter(loop, lower + iteration * step, carried)
    erase(loop, carried)


def _merge_equal_ops(block: Block, known: ChainMap[object, Operation]) -> int:
    """Also a check that was made before, such as that of a subscript. Returns how many."""
    count = 0
    for op in list(block.ops):
        for inner in blocks_in(op):
            count += _merge_equal_ops(inner, ChainMap() if isinstance(op, gpu.LaunchOp) else known.new_child())
        is_candidate = op.next_op is not None and (not op.regions or _is_a_check(op))
        if is_candidate and all(map(_is_repeatable, op.walk())) and known.setdefault(key := _key_of(op), op) is not op:
            erase(op, known[key].results)
            count += 1
    return count


def _is_a_check(op: Operation) -> bool:
    return isinstance(op, scf.IfOp) and not any(inner.regions for inner in ops_in(op))


def _is_repeatable(op: Operation) -> bool:
    return (is_pure(op) and not any(map(is_memref, op.results))) or op.name in ("cf.assert", "scf.if", "scf.yield")


def _key_of(root: Operation) -> object:
    numbers: dict[SSAValue, object] = {
        value: number for number, value in enumerate(value for op in root.walk() for value in op.results)
    }
    parts = []
    for op in root.walk():
        # As text, since the two zeros of a float are equal as numbers. Only the first of two checks can fail.
        settings = repr(op.properties) if op.name == "arith.constant" else tuple(op.properties.items())
        operands = tuple(numbers.get(operand, operand) for operand in op.operands)
        parts.append(
            (op.name, operands, op.result_types, *((settings, *op.attributes) if op.name != "cf.assert" else ()))
        )
    return tuple(parts)


def needed_bounds(block: Block, lowers: Sequence[Dim], uppers: Sequence[Dim]) -> tuple[list[Dim], list[Dim]]:
    """Without those that another one implies in `block`."""

    def needed(bounds: Sequence[Dim], sign: int) -> list[Dim]:
        kept = list(dict.fromkeys(bounds))
        for bound in reversed(kept[:]):
            if any(other is not bound and _is_known(block, (other - bound) * sign) for other in kept):
                kept.remove(bound)
        return kept

    return needed(lowers, 1), needed(uppers, -1)


def _is_known(block: Block, constraint: Dim) -> bool:
    return provably_le(0, constraint) or known_at(block).proves(constraint)


def comparison_constraints(op: CmpiOp, lhs: Dim, rhs: Dim) -> list[Dim]:
    """Expressions whose all being at least 0 makes the comparison true, or for `ne` false."""
    predicate = op.predicate_name
    if predicate in ("eq", "ne"):
        return [lhs - rhs, rhs - lhs]
    low, high = (lhs, rhs) if predicate[1] == "l" else (rhs, lhs)
    gap = high - low - (predicate[2] == "t")
    return [gap, low] if predicate[0] == "u" else [gap]


class Simplifier(Copier):
    def __init__(self, builder: Builder, *, proves: bool = True) -> None:
        """Unless it `proves`, it folds only constants."""
        super().__init__(builder)
        self._proves = proves

    def _holds(self, constraint: Dim) -> bool:
        if isinstance(constraint, int):
            return constraint >= 0
        return self._proves and is_affine(constraint) and _is_known(self.b.insertion_block, constraint)

    def index(self, old: Dim) -> Dim:
        """Without the remainders, by a size, of what is known to lie below that."""
        index = super().index(old)
        for monomial, coefficient in terms(index).items():
            atom = monomial[0] if len(monomial) == 1 else None
            if not isinstance(atom, Call) or atom.kind != "mod" or isinstance(atom.rhs, int):
                continue
            if self._holds(atom.lhs) and self._holds(atom.rhs - 1 - atom.lhs):
                index += coefficient * (atom.lhs - symbol(atom))
        return index

    def _operands(self, op: Operation) -> list[Dim]:
        return [self.index(expression_of(operand)) for operand in op.operands]

    def _inline(self, op: Operation, is_true: bool) -> None:
        for block in op.regions[0 if is_true else 1].blocks:
            self._replace(op, self.copy_body(block))

    def _replace(self, op: Operation, olds: Sequence[SSAValue]) -> None:
        for result, old in zip(op.results, olds):
            if result.type == types.INDEX:
                self.indices[result] = self.index(expression_of(old))
            else:
                self.values[result] = self.value(old)

    def copy_if(self, op: IfOp) -> None:
        constraints = [c for c in map(self.index, constraints_of_if(op)) if not self._holds(c)]
        if not constraints or any(self._holds(-1 - constraint) for constraint in constraints):
            self._inline(op, not constraints)
            return
        arms = [lambda block=block: [*map(self.value, self.copy_body(block))] for block in blocks_in(op)]
        self.bind(op.results, self.b.choose(constraints, arms, op.result_types))

    def clone(self, op: Operation) -> None:
        if isinstance(op, scf.IfOp) and (known := constant_of(self.value(op.cond))) is not None:
            self._inline(op, bool(known))
        elif op.name == "arith.select" and (known := constant_of(self.value(op.operands[0]))) is not None:
            self._replace(op, [op.operands[1 if known else 2]])
        elif op.result_types == (types.integer(1),) and (truth := self._truth(op)) is not None:
            self.values[op.results[0]] = truth
        elif op.result_types == (types.INDEX,) and (index := self._folded(op)) is not None:
            self.indices[op.results[0]] = index
        else:
            super().clone(op)

    def _truth(self, op: Operation) -> SSAValue | None:
        kind = op.results[0].type
        if isinstance(op, CmpiOp) and op.lhs.type == types.INDEX:
            constraints, is_negated = comparison_constraints(op, *self._operands(op)), op.predicate_name == "ne"
            if all(map(self._holds, constraints)):
                return self.b.constant(not is_negated, kind)
            if op.predicate_name[0] != "u" and any(self._holds(-1 - constraint) for constraint in constraints):
                return self.b.constant(is_negated, kind)
        if op.name not in ("arith.andi", "arith.ori", "arith.xori"):
            return None
        values = [*map(self.value, op.operands)]
        for value, other in (values, values[::-1]):
            if (known := constant_of(value)) is None:
                continue
            if bool(known) == (op.name == "arith.andi"):
                return other
            if op.name != "arith.xori":
                return value
            if (flipped := constant_of(other)) is not None:
                return self.b.constant(not flipped, kind)
        return None

    def _folded(self, op: Operation) -> Dim | None:
        if op.name in ("arith.minsi", "arith.maxsi"):
            first, second = self._operands(op)
            for low, high in ((first, second), (second, first)):
                if self._holds(high - low):
                    return low if op.name == "arith.minsi" else high
        if op.name in (*REMAINDERS, *QUOTIENTS):
            dividend, divisor = self._operands(op)
            if self._holds(dividend) and self._holds(divisor - 1 - dividend):
                return dividend if op.name in REMAINDERS else 0
        return None
