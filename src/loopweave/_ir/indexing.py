"""Converts between affine maps and symbolic expressions whose leaves are SSA values."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import cast

from xdsl.dialects import affine, arith, func
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from loopweave._ir import krnl, types
from loopweave._support.symbolic import Call, Dim, as_atom, ceil_div, leaves, symbol, terms


def values_in(*indices: Dim) -> list[SSAValue]:
    return cast("list[SSAValue]", list(dict.fromkeys(leaf for index in indices for leaf in leaves(index))))


def expression_of(value: SSAValue) -> Dim:
    """An index value, seen through constants and `affine.apply`."""
    owner = value.owner
    if isinstance(owner, arith.ConstantOp) and isinstance(owner.value, IntegerAttr):
        return int(owner.value.value.data)
    if isinstance(owner, affine.ApplyOp):
        return results_of(owner.map.data, owner.operands)[0]
    return symbol(value)


def results_of(affine_map: AffineMap, operands: Sequence[SSAValue]) -> list[Dim]:
    return apply_map(affine_map, [expression_of(operand) for operand in operands])


def apply_map(affine_map: AffineMap, arguments: Sequence[Dim]) -> list[Dim]:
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


def is_symbol(value: SSAValue) -> bool:
    """Whether it is fixed for the whole of a function's run."""
    owner = value.owner
    return isinstance(owner.parent_op(), func.FuncOp) or isinstance(owner, arith.ConstantOp)


def is_induction_variable(value: SSAValue) -> bool:
    owner = value.owner
    if not isinstance(owner, Block):
        return isinstance(owner, krnl.GetInductionVarValueOp)
    loop: Operation | None = owner.parent_op()
    if isinstance(loop, krnl.IterateOp):
        return value not in loop.carried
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
            elif not is_symbol(value := cast(SSAValue, atom)) and not is_induction_variable(value):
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
    names: dict[object, AffineExpr] = {value: AffineDimExpr(n) for n, value in enumerate(dims)}
    names |= {value: AffineSymExpr(n) for n, value in enumerate(symbols)}

    def chain(kind: AffineBinaryOpKind, parts: Sequence[AffineExpr]) -> AffineExpr:
        return functools.reduce(lambda lhs, rhs: AffineBinaryOpExpr(kind, lhs, rhs), parts)

    def factor(atom: object) -> AffineExpr:
        if not isinstance(atom, Call):
            return names[atom]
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

    return AffineMapAttr(AffineMap(len(dims), len(symbols), tuple(map(convert, results)))), dims + symbols


def lower_bounds(loop: affine.ForOp) -> list[Dim]:
    return results_of(loop.lowerBoundMap.data, loop.lowerBoundOperands)


def upper_bounds(loop: affine.ForOp) -> list[Dim]:
    return results_of(loop.upperBoundMap.data, loop.upperBoundOperands)


def step_of(loop: affine.ForOp) -> int:
    return int(loop.step.value.data)


def trip_count(lowers: Sequence[Dim], uppers: Sequence[Dim], step: int) -> int | None:
    """The number of iterations, where that is a constant."""
    spans = [upper - lower for upper in uppers for lower in lowers]
    known = [span for span in spans if isinstance(span, int)]
    return max(0, -(-min(known) // step)) if len(known) == len(spans) else None


def allocated_shape(allocation: Operation) -> list[Dim]:
    dynamic = map(expression_of, allocation.operands)
    return [next(dynamic) if size is None else size for size in types.shape_of(allocation.results[0].type)]
