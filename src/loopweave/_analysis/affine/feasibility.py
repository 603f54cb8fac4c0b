"""Asks isl whether linear constraints on indices can hold together.

Every unknown is existential, and what is not linear is one more unknown, so "infeasible" is always a proof.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import islpy as isl
from xdsl.ir import Block, Operation, OpResult, SSAValue

from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.indexing import expression_of, values_in
from loopweave._ir.loops import Loop, constraints_of_if, constraints_of_loop
from loopweave._support.symbolic import Call, Dim, Monomial, from_terms, terms

# Ordinary questions take some hundreds of isl's operations.
_MAX_OPERATIONS = 100_000
# Each min or max may double the cases.
_MAX_EXTREMES = 10
_EXTREMES = {"arith.minsi": "min", "arith.maxsi": "max"}
_per_thread = threading.local()


class System:
    """Constraints on two runs of some ops, the sides 0 and 1. A value that `varies` is a different unknown on each."""

    def __init__(self, varies: Callable[[SSAValue], bool] = lambda _: False) -> None:
        self._varies = varies
        self._names: dict[object, str] = {}
        self._constraints: list[str] = []

    def text(self, index: Dim, side: int = 0) -> str:
        parts = [f"{c}*{self._unknown(monomial, side)}" if monomial else str(c) for monomial, c in terms(index).items()]
        return f"({' + '.join(parts) or 0})"

    def _unknown(self, monomial: Monomial, side: int) -> str:
        atom: Any = monomial[0] if len(monomial) == 1 else None
        values = [atom] if isinstance(atom, SSAValue) else values_in(from_terms({monomial: 1}))
        key: object = monomial, side if any(map(self._varies, values)) else 0
        if isinstance(atom, OpResult) and atom.op.name == "memref.dim" and not self._varies(atom):
            key = atom.op.operands[0], expression_of(atom.op.operands[1])
        if key not in self._names:
            self._names[key] = f"v{len(self._names)}"
            self._define(self._names[key], atom, side)
        return self._names[key]

    def _define(self, name: str, atom: Any, side: int) -> None:
        if isinstance(atom, OpResult) and atom.op.name in _EXTREMES:
            self._define_extreme(name, _EXTREMES[atom.op.name], map(expression_of, atom.op.operands), side)
        elif isinstance(atom, OpResult) and atom.op.name == "memref.dim":
            self.add(f"{name} >= 0")
        elif isinstance(atom, Call) and atom.kind in ("min", "max"):
            self._define_extreme(name, atom.kind, (atom.lhs, atom.rhs), side)
        elif isinstance(atom, Call) and isinstance(atom.rhs, int) and atom.rhs > 0:
            lhs = self.text(atom.lhs, side)
            self.add(f"{name} = {lhs} mod {atom.rhs}" if atom.kind == "mod" else f"{name} = floor({lhs}/{atom.rhs})")

    def _define_extreme(self, name: str, kind: str, operands: Iterable[Dim], side: int) -> None:
        first, second = (self.text(operand, side) for operand in operands)
        order = "<=" if kind == "min" else ">="
        self.add(f"{name} {order} {first} and {name} {order} {second}")
        if sum(" or " in constraint for constraint in self._constraints) < _MAX_EXTREMES:
            self.add(f"({name} = {first} or {name} = {second})")

    def size(self, memref: SSAValue, axis: int) -> str:
        """A dynamic size, as any `memref.dim` of it is named."""
        return self._names.setdefault((memref, axis), f"v{len(self._names)}")

    def add(self, constraint: str) -> None:
        self._constraints.append(constraint)

    def require(self, constraints: Iterable[Dim], side: int = 0) -> None:
        """That each is at least 0."""
        for constraint in constraints:
            self.add(f"{self.text(constraint, side)} >= 0")

    def _points(self, leading: list[str], more: Iterable[str]) -> str:
        constraints = " and ".join([*self._constraints, *more]) or "true"
        return f"{{ [{', '.join([*leading, *self._names.values()])}] : {constraints} }}"

    def is_feasible(self, *more: str) -> bool:
        """True also where isl gives up."""
        return _is_feasible(self._points([], more))

    def proves(self, constraint: Dim, side: int = 0) -> bool:
        """That it is at least 0."""
        if isinstance(constraint, int):
            return constraint >= 0
        return not self.is_feasible(f"{self.text(constraint, side)} < 0")

    def extremes(self, objective: str) -> tuple[int, int] | None:
        """Its least and greatest value, if both exist."""
        return _extremes(self._points(["goal"], [f"goal = {objective}"]))


def _parse(text: str) -> Any:
    if not hasattr(_per_thread, "context"):
        _per_thread.context = isl.Context()
        _per_thread.context.set_max_operations(_MAX_OPERATIONS)
    _per_thread.context.reset_operations()
    return isl.Set.read_from_str(_per_thread.context, text)


# Unknowns are named in order of use, so passes that ask the same of a copied loop get the answer from here.
@functools.lru_cache(maxsize=4096)
def _is_feasible(text: str) -> bool:
    try:
        return not _parse(text).is_empty()
    except isl.Error:
        return True


@functools.lru_cache(maxsize=1024)
def _extremes(text: str) -> tuple[int, int] | None:
    try:
        points = _parse(text)
        low, high = points.dim_min_val(0), points.dim_max_val(0)
    except isl.Error:
        return None
    return (int(low.to_python()), int(high.to_python())) if low.is_int() and high.is_int() else None


def constraints_on_entry(block: Block) -> list[Dim]:
    """What the op that owns `block` makes sure of."""
    owner = block.parent_op()
    if isinstance(owner, Loop):
        return constraints_of_loop(owner)
    if not isinstance(owner, IfOp):
        return []
    constraints = constraints_of_if(owner)
    if block.parent is owner.then_region:
        return constraints
    return [-1 - constraints[0]] if len(constraints) == 1 else []


def facts_in(block: Block | None) -> list[Dim]:
    """Expressions that are at least 0 there, by the loops and conditions around it."""
    facts: list[Dim] = []
    while block is not None:
        facts += constraints_on_entry(block)
        block = block.parent_block()
    return facts


def known_at(place: Operation | Block) -> System:
    system = System()
    system.require(facts_in(place if isinstance(place, Block) else place.parent))
    return system
