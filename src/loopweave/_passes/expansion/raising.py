"""`--raise-to-affine`: makes `scf.for`, `scf.if` and accesses affine, where their indices allow it.

The body of a launch stays as it was written.
"""

from __future__ import annotations

from xdsl.dialects import affine, func, scf
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.dialects import gpu
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.indexing import expression_of, is_affine, results_of, values_in
from loopweave._ir.loops import counts_in_indices, initial_values
from loopweave._ir.nesting import Function, blocks_in, ops_in
from loopweave._support.symbolic import Dim, terms

_RAISED = ("scf.for", "scf.if", "memref.load", "memref.store")
_MAX_CONDITIONS = 16


def raise_to_affine(function: Function) -> None:
    if not isinstance(function, func.FuncOp):
        return
    raiser = _Raiser(Builder(function))
    for root in ops_in(function):
        inside = list(root.walk())
        if any(op.name in _RAISED for op in inside) and not any(isinstance(op, gpu.LaunchOp) for op in inside):
            raiser.b.move_before(root)
            raiser.copy(root)
            erase(root, [*map(raiser.value, root.results)])


class _Raiser(Copier):
    def copy(self, op: Operation) -> None:
        if isinstance(op, scf.ForOp) and counts_in_indices(op):
            lowers, uppers = self._bounds(op.lb, "max"), self._bounds(op.ub, "min")
            step, initial = self.index(expression_of(op.step)), [*map(self.value, initial_values(op))]
            with self.b.loop(lowers, uppers, step, initial, op.attributes) as body:
                body.yields = self.enter(op, body.indices[0], body.carried)
            self.bind(op.results, body.results)
        elif isinstance(op, scf.IfOp) and (constraints := self._constraints(op.cond)) is not None:
            arms = [lambda block=block: [*map(self.value, self.copy_body(block))] for block in blocks_in(op)]
            self.bind(op.results, self.b.choose(constraints, arms, op.result_types))
        else:
            super().copy(op)

    def _bounds(self, bound: SSAValue, combiner: str) -> list[Dim]:
        """A tile's end is the least of several affine ones."""
        whole, op = self.index(expression_of(bound)), bound.owner
        if is_affine(whole) or not isinstance(op, Operation):
            return [whole]
        if op.name == f"affine.{combiner}":
            affine_map = op.properties["map"]
            assert isinstance(affine_map, AffineMapAttr)
            parts = results_of(affine_map.data, op.operands)
        elif op.name == f"arith.{combiner}si":
            parts = [*map(expression_of, op.operands)]
        else:
            return [whole]
        parts = [*map(self.index, parts)]
        return parts if all(map(is_affine, parts)) else [whole]

    def _constraints(self, condition: SSAValue) -> list[Dim] | None:
        """Affine expressions that are all at least 0 just where it holds."""
        pending, found = [condition], []
        for _ in range(2 * _MAX_CONDITIONS):
            op = pending.pop().owner
            if isinstance(op, Operation) and op.name == "arith.andi":
                pending += op.operands
            elif isinstance(op, CmpiOp) and op.lhs.type == types.INDEX:
                gap = self.index(expression_of(op.lhs) - expression_of(op.rhs))
                tests = {"sge": [gap], "sgt": [gap - 1], "sle": [-gap], "slt": [-gap - 1], "eq": [gap, -gap]}
                if op.predicate_name not in tests or not is_affine(gap) or not _is_moderate(gap):
                    return None
                found += tests[op.predicate_name]
            else:
                return None
            if not pending:
                return found
        return None


def _is_moderate(gap: Dim) -> bool:
    """A difference could overflow where a comparison does not: with a huge constant, or with an index that is data."""
    is_small = all(abs(coefficient) < 2**31 for coefficient in terms(gap).values())
    return is_small and all(map(_is_size_or_loop_index, values_in(gap)))


def _is_size_or_loop_index(value: SSAValue) -> bool:
    if isinstance(value.owner, Operation):
        return value.owner.name == "memref.dim"
    return isinstance(value.owner.parent_op(), affine.ForOp)
