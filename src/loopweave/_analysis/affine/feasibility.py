"""Asks isl whether linear constraints on indices can hold together.

Every unknown is existential, and what is not linear is one more unknown, so "infeasible" is always a proof.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import islpy as isl
from xdsl.ir import Block, Operation, OpResult, SSAValue

from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.indexing import expression_of, values_in
from loopweave._ir.loops import Loop, constraints_of_if, constraints_of_loop
from loopweave._support.symbolic import Call, Dim, Monomial, from_terms, leaves, symbol, terms

# Ordinary questions take some hundreds of isl's operations.
_MAX_OPERATIONS = 100_000
# Each min or max may double the cases.
_MAX_EXTREMES = 5
_EXTREMES = {"arith.minsi": "min", "arith.maxsi": "max"}
_per_thread = threading.local()


class System:
    """Constraints on two runs of some ops, the sides 0 and 1. A value that `varies` is a different unknown on each.

    `linear` restates an index in the unknowns, and such a form is a constraint that it be at least 0.
    """

    def __init__(self, varies: Callable[[SSAValue], bool] = lambda _: False) -> None:
        self._varies = varies
        self._names: dict[object, str] = {}
        self._constraints: dict[Dim, None] = {}
        self._choices: dict[str, list[Dim]] = {}
        """For each min and max, two forms of which one is at least 0."""

    def linear(self, index: Dim, side: int = 0) -> Dim:
        total: dict[Monomial, int] = {}
        for monomial, coefficient in terms(index).items():
            name = (self._unknown(monomial, side),) if monomial else ()
            total[name] = total.get(name, 0) + coefficient
        return from_terms(total)

    def growth(self, early: Dim, late: Dim | None = None) -> Dim:
        """An index on side 1, less the same or another on side 0."""
        return self.linear(early if late is None else late, 1) - self.linear(early, 0)

    def size(self, memref: SSAValue, axis: int) -> Dim:
        """A dynamic size, as any `memref.dim` of it is named."""
        return symbol(self._name((memref, axis)))

    def _name(self, key: object) -> str:
        return self._names.setdefault(key, str(len(self._names)))

    def _unknown(self, monomial: Monomial, side: int) -> str:
        atom: Any = monomial[0] if len(monomial) == 1 else None
        values = [atom] if isinstance(atom, SSAValue) else values_in(from_terms({monomial: 1}))
        key: object = monomial, side if any(map(self._varies, values)) else 0
        if isinstance(atom, OpResult) and atom.op.name == "memref.dim" and not self._varies(atom):
            key = atom.op.operands[0], expression_of(atom.op.operands[1])
        if key not in self._names:
            self._define(self._name(key), atom, side)
        return self._names[key]

    def _define(self, name: str, atom: Any, side: int) -> None:
        if isinstance(atom, OpResult) and atom.op.name in _EXTREMES:
            self._define_extreme(name, _EXTREMES[atom.op.name], map(expression_of, atom.op.operands), side)
        elif isinstance(atom, OpResult) and atom.op.name == "memref.dim":
            self.add(symbol(name))
        elif isinstance(atom, Call) and atom.kind in ("min", "max"):
            self._define_extreme(name, atom.kind, (atom.lhs, atom.rhs), side)
        elif isinstance(atom, Call) and isinstance(atom.rhs, int) and atom.rhs > 0:
            quotient = symbol(name if atom.kind == "floordiv" else self._name(object()))
            rest = self.linear(atom.lhs, side) - atom.rhs * quotient
            self.add(rest, atom.rhs - 1 - rest)
            if atom.kind == "mod":
                self.equate(symbol(name), rest)

    def _define_extreme(self, name: str, kind: str, operands: Iterable[Dim], side: int) -> None:
        gaps = [(symbol(name) - self.linear(operand, side)) * (1 if kind == "max" else -1) for operand in operands]
        self.add(*gaps)
        self._choices[name] = [-gap for gap in gaps]

    def add(self, *forms: Dim) -> None:
        self._constraints.update(dict.fromkeys(forms))

    def equate(self, first: Dim, second: Dim) -> None:
        self.add(first - second, second - first)

    def require(self, constraints: Iterable[Dim], side: int = 0) -> None:
        self.add(*(self.linear(constraint, side) for constraint in constraints))

    def _matrix(self, forms: Sequence[Dim]) -> str:
        """In PolyLib's format, which isl reads ten times as fast as its own."""
        columns: dict[Monomial, int] = {(name,): n for n, name in enumerate(self._names.values(), 1)}
        columns[()] = len(columns) + 1
        lines = [f"{len(forms)} {len(columns) + 1}"]
        for form in forms:
            row = ["1", *["0"] * len(columns)]
            for monomial, coefficient in terms(form).items():
                row[columns[monomial]] = str(coefficient)
            lines.append(" ".join(row))
        return "\n".join(lines)

    def _cases(self, forms: Sequence[Dim], choices: Sequence[list[Dim]]) -> Iterator[str]:
        """The feasible ones, where each min and max is one of its operands."""
        if _is_feasible(matrix := self._matrix(forms)):
            if not choices:
                yield matrix
            for form in choices[0] if choices else ():
                yield from self._cases([*forms, form], choices[1:])

    def _choices_for(self, more: Sequence[Dim]) -> list[list[Dim]]:
        """The latest, since questions are about the accesses and not about the loops far around them."""
        asked = {leaf for form in more for leaf in leaves(form)}
        names = sorted(self._choices, key=lambda name: (name not in asked, -int(name)))
        return [self._choices[name] for name in names[:_MAX_EXTREMES]]

    def is_feasible(self, *more: Dim) -> bool:
        """True also where isl gives up."""
        return any(self._cases([*self._constraints, *more], self._choices_for(more)))

    def proves(self, constraint: Dim, side: int = 0) -> bool:
        """That this index is at least 0."""
        if isinstance(constraint, int):
            return constraint >= 0
        return not self.is_feasible(-1 - self.linear(constraint, side))

    def extremes(self, form: Dim) -> tuple[int, int] | None:
        """Its least and greatest value, if both exist."""
        goal = self._name(object())
        forms = [*self._constraints, symbol(goal) - form, form - symbol(goal)]
        spans = [_extremes(case, int(goal)) for case in self._cases(forms, self._choices_for([form]))]
        known = [span for span in spans if span is not None]
        return (min(low for low, _ in known), max(high for _, high in known)) if known and known == spans else None


def _parse(matrix: str) -> Any:
    if not hasattr(_per_thread, "context"):
        _per_thread.context = isl.Context()
        _per_thread.context.set_max_operations(_MAX_OPERATIONS)
    _per_thread.context.reset_operations()
    return isl.Set.read_from_str(_per_thread.context, matrix)


# Unknowns are named in order of use, so passes that ask the same of a copied loop get the answer from here.
@functools.lru_cache(maxsize=4096)
def _is_feasible(matrix: str) -> bool:
    try:
        return not _parse(matrix).is_empty()
    except isl.Error:
        return True


@functools.lru_cache(maxsize=1024)
def _extremes(matrix: str, column: int) -> tuple[int, int] | None:
    try:
        points = _parse(matrix)
        low, high = points.dim_min_val(column), points.dim_max_val(column)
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
