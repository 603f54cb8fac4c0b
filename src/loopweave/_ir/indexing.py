"""Converts between affine maps and symbolic expressions whose leaves are SSA values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, AffineSetAttr, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)

from loopweave._ir import types
from loopweave._ir.dialects import gpu, krnl
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.nesting import Function
from loopweave._support.memo import by_identity
from loopweave._support.symbolic import TYPICAL_SIZE, Call, Dim, as_atom, ceil_div, leaves, substitute, symbol, terms

# Bounds the work on a long chain of index arithmetic, in which each value may be used twice.
_MAX_DEPTH = 6
_MOST_MAPS = 4096
_linear_maps: dict[object, AffineMapAttr] = {}
_ARITHMETIC: dict[str, Callable[[Dim, Dim], Dim]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
}


def values_in(*indices: Dim) -> list[SSAValue]:
    return cast("list[SSAValue]", list(dict.fromkeys(leaf for index in indices for leaf in leaves(index))))


def expression_of(value: SSAValue, depth: int = _MAX_DEPTH) -> Dim:
    """An index value, seen through constants, `affine.apply`, sums and constant factors."""
    if type(owner := value.owner) is Block:
        return symbol(value)
    if (number := constant_of(value)) is not None:
        return number
    if depth and isinstance(owner, affine.ApplyOp):
        return apply_map(owner.map.data, [expression_of(operand, depth - 1) for operand in owner.operands])[0]
    if depth and isinstance(owner, Operation) and owner.name in _ARITHMETIC:
        lhs, rhs = (expression_of(operand, depth - 1) for operand in owner.operands)
        if owner.name != "arith.muli" or isinstance(lhs, int) or isinstance(rhs, int):
            return _ARITHMETIC[owner.name](lhs, rhs)
    return symbol(value)


def multiplied_out(index: Dim, depth: int = _MAX_DEPTH) -> Dim:
    """Also seen through the products that no map can hold."""

    def is_product(value: SSAValue) -> bool:
        return isinstance(value.owner, Operation) and value.owner.name == "arith.muli"

    def of_leaf(value: SSAValue) -> Dim:
        if not isinstance(op := value.owner, Operation) or not is_product(value):
            return symbol(value)
        return multiplied_out(expression_of(op.operands[0]) * expression_of(op.operands[1]), depth - 2)

    return substitute(index, of_leaf) if depth > 0 and any(map(is_product, values_in(index))) else index


def results_of(affine_map: AffineMap, operands: Sequence[SSAValue]) -> list[Dim]:
    return apply_map(affine_map, [expression_of(operand) for operand in operands])


def apply_map(affine_map: AffineMap, arguments: Sequence[Dim]) -> list[Dim]:
    if (rows := _linear_form(affine_map)) is None:
        return _evaluate_map(affine_map, arguments)
    results = []
    for summands in rows:
        total: Dim = 0
        for position, coefficient in summands:
            total += coefficient if position is None else arguments[position] * coefficient
        results.append(total)
    return results


@by_identity
def _linear_form(affine_map: AffineMap) -> list[list[tuple[int | None, int]]] | None:
    """For each result, the positions of its arguments with their coefficients. None stands for the constant."""
    names = [symbol(str(position)) for position in range(affine_map.num_dims + affine_map.num_symbols)]
    pending = list(affine_map.results)
    while pending:
        if isinstance(expr := pending.pop(), AffineBinaryOpExpr):
            is_scaled = expr.kind is AffineBinaryOpKind.Mul and isinstance(expr.rhs, AffineConstantExpr)
            if expr.kind is not AffineBinaryOpKind.Add and not is_scaled:
                return None
            pending += [expr.lhs, expr.rhs]
    return [
        [(int(cast(str, monomial[0])) if monomial else None, factor) for monomial, factor in terms(result).items()]
        for result in _evaluate_map(affine_map, names)
    ]


def _evaluate_map(affine_map: AffineMap, arguments: Sequence[Dim]) -> list[Dim]:
    def convert(expr: AffineExpr) -> Dim:
        if isinstance(expr, AffineDimExpr):
            return arguments[expr.position]
        if isinstance(expr, AffineSymExpr):
            return arguments[affine_map.num_dims + expr.position]
        if isinstance(expr, AffineConstantExpr):
            return expr.value
        assert isinstance(expr, AffineBinaryOpExpr)
        lhs, rhs = convert(expr.lhs), convert(expr.rhs)
        match expr.kind:
            case AffineBinaryOpKind.Add:
                return lhs + rhs
            case AffineBinaryOpKind.Mul:
                return lhs * rhs
            case AffineBinaryOpKind.Mod:
                return lhs % rhs
            case AffineBinaryOpKind.FloorDiv:
                return lhs // rhs
            case AffineBinaryOpKind.CeilDiv:
                return ceil_div(lhs, rhs)

    return [convert(result) for result in affine_map.results]


def _all_sources(value: SSAValue, is_source: Callable[[SSAValue], bool], passes: Callable[[Operation], bool]) -> bool:
    """Whether `value` is computed from sources alone, by ops that pass."""
    pending, seen = [value], {value}
    while pending:
        if not is_source(value := pending.pop()):
            if not isinstance(op := value.owner, Operation) or not passes(op):
                return False
            pending += [operand for operand in op.operands if operand not in seen]
            seen.update(op.operands)
    return True


def _is_at_top(value: SSAValue) -> bool:
    return isinstance(value.owner.parent_op(), Function | gpu.LaunchOp)


def _keeps_symbols(op: Operation) -> bool:
    if op.name == "memref.dim":
        return _is_at_top(op.operands[0])
    is_pure = op.name in ("affine.apply", "affine.min", "affine.max") or op.name.startswith("arith.")
    return is_pure and "div" not in op.name and "rem" not in op.name and set(op.operand_types) <= {types.INDEX}


def is_symbol(value: SSAValue) -> bool:
    """Whether it is fixed for the whole run of a function, or of one thread of a launch."""
    return _all_sources(value, _is_at_top, _keeps_symbols)


def is_dim(value: SSAValue) -> bool:
    """Whether it is a symbol, the index of an affine or krnl loop, or an affine function of those."""
    return _all_sources(value, lambda v: _is_loop_index(v) or is_symbol(v), lambda op: op.name == "affine.apply")


def _is_loop_index(value: SSAValue) -> bool:
    owner = value.owner
    if not isinstance(owner, Block):
        return isinstance(owner, krnl.GetInductionVarValueOp)
    loop: Operation | None = owner.parent_op()
    if isinstance(loop, krnl.IterateOp):
        return value not in loop.carried
    if loop is not None and loop.name == "affine.parallel":
        return True
    return isinstance(loop, affine.ForOp) and value is owner.args[0]


def is_affine(index: Dim) -> bool:
    """Whether a map can hold it. As in MLIR, a symbol may be a factor or a divisor."""

    def varies(part: Dim) -> bool:
        return not all(map(is_symbol, values_in(part)))

    for monomial in terms(index):
        for atom in monomial:
            if isinstance(atom, Call):
                if (
                    atom.kind in ("min", "max")
                    or varies(atom.rhs)
                    or not is_affine(atom.lhs)
                    or not is_affine(atom.rhs)
                ):
                    return False
            elif not is_dim(cast(SSAValue, atom)):
                return False
        if len(monomial) > 1 and sum(varies(symbol(atom)) for atom in monomial) > 1:
            return False
    return True


def alternatives(index: Dim, kind: str) -> list[Dim]:
    """The operands of an outermost `min` or `max`, as a bound's map lists them."""
    atom = as_atom(index)
    if isinstance(atom, Call) and atom.kind == kind:
        return alternatives(atom.lhs, kind) + alternatives(atom.rhs, kind)
    return [index]


def build_map(results: Sequence[Dim]) -> tuple[AffineMapAttr, list[SSAValue]]:
    """A map and its operands, for results that are all affine."""
    values = values_in(*results)
    symbols = [value for value in values if is_symbol(value)]
    dims = [value for value in values if value not in symbols]
    operands = dims + symbols
    if not all(len(m) < 2 and not (m and isinstance(m[0], Call)) for result in results for m in terms(result)):
        return AffineMapAttr(map_over(results, dims, symbols)), operands
    rows = (tuple((m and operands.index(cast(SSAValue, m[0])), c) for m, c in terms(r).items()) for r in results)
    # Most maps are linear, and few of those differ.
    key = len(dims), *rows
    if (known := _linear_maps.get(key)) is None:
        if len(_linear_maps) >= _MOST_MAPS:
            _linear_maps.clear()
        known = _linear_maps[key] = AffineMapAttr(map_over(results, dims, symbols))
    return known, operands


def build_set(constraints: Sequence[Dim]) -> tuple[AffineSetAttr, list[SSAValue]]:
    """The set in which affine `constraints` are all at least 0, and its operands."""
    attribute, operands = build_map(constraints)
    shape, zero = attribute.data, AffineConstantExpr(0)
    tests = (AffineConstraintExpr(AffineConstraintKind.ge, r, zero, canonicalize=False) for r in shape.results)
    return AffineSetAttr(AffineSet(shape.num_dims, shape.num_symbols, tuple(tests))), operands


def map_over(results: Sequence[Dim], dims: Sequence[SSAValue], symbols: Sequence[SSAValue]) -> AffineMap:
    names: dict[object, AffineExpr] = {value: AffineDimExpr(n) for n, value in enumerate(dims)}
    names |= {value: AffineSymExpr(n) for n, value in enumerate(symbols)}

    def chain(kind: AffineBinaryOpKind, parts: Sequence[AffineExpr]) -> AffineExpr:
        return functools.reduce(lambda lhs, rhs: AffineBinaryOpExpr(kind, lhs, rhs), parts)

    def factor(atom: object) -> AffineExpr:
        if not isinstance(atom, Call):
            return names[atom]
        assert atom.kind in ("floordiv", "mod"), "a map cannot hold a min or a max"
        kind = AffineBinaryOpKind.Mod if atom.kind == "mod" else AffineBinaryOpKind.FloorDiv
        return AffineBinaryOpExpr(kind, convert(atom.lhs), convert(atom.rhs))

    def convert(index: Dim) -> AffineExpr:
        parts = []
        for monomial, coefficient in sorted(terms(index).items(), key=lambda term: not term[0]):
            factors = [factor(atom) for atom in monomial]
            if coefficient != 1 or not factors:
                factors.append(AffineConstantExpr(coefficient))
            parts.append(chain(AffineBinaryOpKind.Mul, factors))
        return chain(AffineBinaryOpKind.Add, parts or [AffineConstantExpr(0)])

    return AffineMap(len(dims), len(symbols), tuple(map(convert, results)))


def lower_bounds(loop: affine.ForOp) -> list[Dim]:
    return results_of(loop.lowerBoundMap.data, loop.lowerBoundOperands)


def upper_bounds(loop: affine.ForOp) -> list[Dim]:
    return results_of(loop.upperBoundMap.data, loop.upperBoundOperands)


def conditions_of(op: IfOp, arguments: Sequence[Dim]) -> list[Dim]:
    """Expressions that are all at least 0 where the condition holds."""
    condition, found = op.condition.data, []
    for constraint in condition.constraints:
        lhs, rhs = apply_map(
            AffineMap(condition.num_dims, condition.num_symbols, (constraint.lhs, constraint.rhs)), arguments
        )
        found += {">=": [lhs - rhs], "<=": [rhs - lhs], "==": [lhs - rhs, rhs - lhs]}[constraint.kind.value]
    return found


def typical_trips(lowers: Sequence[Dim], uppers: Sequence[Dim], step: int) -> int:
    """A number of iterations to plan with."""
    spans = [span for upper in uppers for lower in lowers if isinstance(span := upper - lower, int)]
    return max(1, -(-min(spans, default=TYPICAL_SIZE) // step))


def span_of(loop: affine.ForOp) -> tuple[list[Dim], list[Dim], int]:
    return lower_bounds(loop), upper_bounds(loop), step_of(loop)


def step_of(loop: affine.ForOp) -> int:
    return int(loop.step.value.data)


def trip_count(lowers: Sequence[Dim], uppers: Sequence[Dim], step: int) -> int | None:
    """The number of iterations, where that is a constant."""
    spans = [upper - lower for upper in uppers for lower in lowers]
    known = [span for span in spans if isinstance(span, int)]
    return max(0, -(-min(known) // step)) if len(known) == len(spans) else None


def allocated_shape(allocation: Operation) -> list[Dim]:
    return types.fill_in(types.shape_of(allocation.results[0].type), map(expression_of, allocation.operands))


def view_geometry(op: Any, dynamic: Sequence[Dim]) -> list[list[Dim]]:
    """The offsets, sizes and strides of a `memref.subview` or `memref.reinterpret_cast`."""
    rest = iter(dynamic)
    groups = (op.static_offsets, op.static_sizes, op.static_strides)
    return [types.fill_in([None if n == DYNAMIC_INDEX else n for n in group.get_values()], rest) for group in groups]


def constant_of(value: SSAValue) -> int | None:
    owner = value.owner
    is_constant = isinstance(owner, arith.ConstantOp) and isinstance(owner.value, IntegerAttr)
    return int(cast(Any, owner).value.value.data) if is_constant else None
