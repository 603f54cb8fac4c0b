"""Proves that integer expressions are at least 0, or finds a condition on outer values under which they are.

It eliminates the innermost unknown with the facts that bound it, as Fourier and Motzkin do. Unlike isl, that also
copes with a product such as `i * n + j`, and most goals take it a few microseconds.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, TypeAlias

from loopweave._support.symbolic import (
    UNBOUNDED,
    Call,
    Dim,
    Interval,
    bounds,
    from_terms,
    leaves,
    maximum,
    minimum,
    substitute,
    symbol,
    terms,
)

_STEPS = 150
# A search that is cut short would find a condition that is stronger than it need be.
_STEPS_FOR_CONDITION = 800
Outcome: TypeAlias = "Literal[True] | Dim | None"
"""Proved; true if this expression is at least 0; or not known."""


class Role(Enum):
    SIZE = auto()
    ARGUMENT = auto()
    INDEX = auto()
    """Of a loop, or chosen from such."""
    DATA = auto()


@dataclass
class Leaf:
    role: Role
    depth: int
    """How many blocks enclose its definition. It is 0 for what the arguments alone decide."""
    interval: Interval = UNBOUNDED
    facts: tuple[Dim, ...] = ()
    cases: tuple[tuple[Sequence[Dim], Dim], ...] = ()
    """What it may be equal to, each with the facts that hold then."""
    is_strided: bool = False
    serial: int = 0


@dataclass(frozen=True)
class Wanted:
    """A condition that will do in place of a proof."""

    depth: int
    accepts: Callable[[Dim], bool]


def _split(dim: Dim, atom: Hashable) -> Dim | None:
    """The factor of `atom`, unless it is squared."""
    slope = {}
    for monomial, coefficient in terms(dim).items():
        if atom in monomial:
            rest = tuple(other for other in monomial if other != atom)
            if len(rest) < len(monomial) - 1:
                return None
            slope[rest] = coefficient
    return from_terms(slope)


def conjuncts(dim: Dim) -> list[Dim]:
    """Expressions of which `dim` is the least."""
    for monomial, coefficient in terms(dim).items():
        atom = monomial[0] if len(monomial) == 1 else None
        if isinstance(atom, Call) and atom.kind == ("min" if coefficient > 0 else "max"):
            rest = dim - coefficient * symbol(atom)
            return [*conjuncts(rest + coefficient * atom.lhs), *conjuncts(rest + coefficient * atom.rhs)]
    return [dim]


class Prover:
    def __init__(self) -> None:
        self.leaves: dict[Hashable, Leaf] = {}
        self._facts: list[tuple[Hashable, Dim]] = []
        """Each with its innermost atom."""
        self._assumed: list[tuple[Hashable, Dim]] = []
        self._proved: list[set[Dim]] = [set()]
        self._failed: set[tuple[Dim, Wanted | None]] = set()
        """What could not be shown from the facts as they are."""
        self._ranks: dict[Hashable, tuple[int, int, int]] = {}
        self._steps = 0

    def define(self, value: Hashable, leaf: Leaf) -> Dim:
        leaf.serial = len(self.leaves)
        self.leaves[value] = leaf
        return symbol(value)

    def leaves_of(self, *dims: Dim) -> list[Leaf]:
        return [self.leaves[leaf] for dim in dims for leaf in leaves(dim)]

    def depth_of(self, *dims: Dim) -> int:
        return max((leaf.depth for leaf in self.leaves_of(*dims)), default=0)

    def interval(self, dim: Dim) -> Interval:
        return bounds(dim, lambda leaf: self.leaves[leaf].interval)

    @contextmanager
    def scope(self, facts: Sequence[Dim] = ()) -> Iterator[None]:
        count, failed = len(self._facts), self._failed
        self._proved.append(set())
        try:
            self.learn(facts)
            yield
        finally:
            del self._facts[count:]
            self._proved.pop()
            self._failed = failed

    def learn(self, facts: Sequence[Dim], *, everywhere: bool = False) -> None:
        for fact in facts:
            for part in conjuncts(fact):
                if not isinstance(part, int):
                    (self._assumed if everywhere else self._facts).append((self.innermost(part), part))
                    self._failed = set()

    def take_as_proved(self, goals: Sequence[Dim]) -> None:
        """As facts they would open many more ways, and lead nowhere new."""
        self._proved[-1].update(goals)

    def innermost(self, dim: Dim) -> Hashable:
        return max((atom for monomial in terms(dim) for atom in monomial), key=self._rank)

    def _rank(self, atom: Hashable) -> tuple[int, int, int]:
        if atom not in self._ranks:
            if isinstance(atom, Call):
                sides = [self._rank(self.innermost(side)) for side in (atom.lhs, atom.rhs) if not isinstance(side, int)]
                depth, serial, _ = max(sides, default=(0, 0, 0))
                self._ranks[atom] = depth, serial, len(self._ranks) + 1
            else:
                self._ranks[atom] = self.leaves[atom].depth, self.leaves[atom].serial, 0
        return self._ranks[atom]

    def holds(self, *goals: Dim) -> bool:
        return all(self.condition_for(goal, None) is True for goal in goals)

    def condition_for(self, goal: Dim, wanted: Wanted | None) -> Outcome:
        if isinstance(goal, int):
            return True if goal >= 0 else None
        if any(goal in proved for proved in self._proved):
            return True
        self._steps = _STEPS if wanted is None else _STEPS_FOR_CONDITION
        if (outcome := self._reduce(goal, wanted)) is True:
            self._proved[-1].add(goal)
        return outcome

    def _reduce(self, goal: Dim, wanted: Wanted | None) -> Outcome:
        low, high = self.interval(goal)
        if low >= 0:
            return True
        self._steps -= 1
        if high < 0 or self._steps < 0 or (goal, wanted) in self._failed:
            return None
        if (outcome := self._eliminate(goal, wanted)) is None and self._steps >= 0:
            self._failed.add((goal, wanted))
        return outcome

    def _eliminate(self, goal: Dim, wanted: Wanted | None) -> Outcome:
        if wanted is not None and self.depth_of(goal) <= wanted.depth:
            if self._reduce(goal, None):
                return True
            return goal if wanted.accepts(goal) else None
        found: list[Dim] = []
        for way in self._ways(goal, self.innermost(goal)):
            needed: list[Dim] = []
            for facts, subgoal in way:
                if facts:
                    with self.scope(facts):
                        outcome = self._reduce(subgoal, wanted)
                    outcome = self._is_impossible(facts) if outcome is None else outcome
                else:
                    outcome = self._reduce(subgoal, wanted)
                if outcome is None:
                    break
                if outcome is not True:
                    needed.append(outcome)
            else:
                if not needed:
                    return True
                found.append(functools.reduce(minimum, needed))
        if not found:
            return None
        weakest: Dim = functools.reduce(maximum, dict.fromkeys(found))
        return weakest

    def _is_impossible(self, facts: Sequence[Dim]) -> Literal[True] | None:
        return True if any(self._reduce(-fact - 1, None) for fact in facts) else None

    def _ways(self, goal: Dim, atom: Hashable) -> Iterator[Sequence[tuple[Sequence[Dim], Dim]]]:
        """Lists of goals without `atom`, any of which implies `goal`. Each goal comes with facts for it."""
        if (slope := _split(goal, atom)) is None:
            return
        rest = goal - slope * symbol(atom)
        facts = [(fact, _split(fact, atom)) for fact in self._facts_on(atom)]
        if not isinstance(slope, int):
            yield from ([((), goal - fact)] for fact, factor in facts if factor == slope)
        for sign in (1, -1):
            if self.interval(sign * slope)[1] <= 0:
                continue
            signed: list[tuple[Sequence[Dim], Dim]] = [] if isinstance(slope, int) else [((), sign * slope)]
            for fact, factor in facts:
                if factor is not None and self._is_positive(scale := sign * factor, atom):
                    yield [*signed, ((), scale * goal - sign * slope * fact + scale - 1)]
            if isinstance(atom, Call) and atom.kind == ("max" if sign > 0 else "min"):
                yield from ([*signed, ((), rest + slope * side)] for side in (atom.lhs, atom.rhs))
        if isinstance(atom, Call) and isinstance(slope, int) and atom.kind == ("min" if slope > 0 else "max"):
            yield [((), rest + slope * side) for side in (atom.lhs, atom.rhs)]
        elif cases := self._cases(atom):
            yield [(known, rest + slope * value) for known, value in cases]

    def _is_positive(self, factor: Dim, atom: Hashable) -> bool:
        # A division is symbolic only where its divisor is positive.
        is_divisor = isinstance(atom, Call) and atom.kind == "floordiv" and factor == atom.rhs
        return is_divisor or self.interval(factor)[0] > 0

    def _cases(self, atom: Hashable) -> Sequence[tuple[Sequence[Dim], Dim]]:
        if not isinstance(atom, Call):
            return self.leaves[atom].cases
        # Knowing which side it is helps only where the two move together, as in abs().
        if atom.kind in ("min", "max") and not set(leaves(atom.lhs)).isdisjoint(leaves(atom.rhs)):
            excess = atom.lhs - atom.rhs if atom.kind == "max" else atom.rhs - atom.lhs
            return ((excess,), atom.lhs), ((-excess - 1,), atom.rhs)
        return [((), atom.lhs - atom.lhs // atom.rhs * atom.rhs)] if atom.kind == "mod" else ()

    def _facts_on(self, atom: Hashable) -> list[Dim]:
        found = [fact for innermost, fact in (*reversed(self._facts), *self._assumed) if innermost == atom]
        value = symbol(atom)
        if not isinstance(atom, Call):
            leaf = self.leaves[atom]
            found += leaf.facts
            if leaf.interval[0] == 0:
                found.append(value)
        elif atom.kind == "mod":
            found += [value, atom.rhs - 1 - value]
        elif atom.kind == "floordiv":
            found += [atom.lhs - value * atom.rhs, value * atom.rhs + atom.rhs - 1 - atom.lhs]
            if self.interval(atom.lhs)[0] >= 0:
                found.append(value)
        # The bounds that lead furthest out come first.
        return sorted(dict.fromkeys(found), key=lambda fact: sum(leaf.depth for leaf in self.leaves_of(fact)))

    def holds_for_some_sizes(self, condition: Dim, *, round_ones_too: bool) -> bool:
        """Whether it is true when some unknowns are large and the others small: if not, it is no ordinary case."""
        unknowns = list(dict.fromkeys(leaves(condition)))
        small = {leaf: 3 + 2 * number for number, leaf in enumerate(unknowns)}
        samples = [small]
        for large in (1_000_003, 11_531_520) if round_ones_too else (1_000_003,):
            everything = dict.fromkeys(unknowns, large)
            samples += [everything, *(small | {leaf: large} for leaf in unknowns)]
            samples += [everything | {leaf: small[leaf]} for leaf in unknowns]
        values = (substitute(condition, sample.__getitem__) for sample in samples)
        return any(isinstance(value, int) and value >= 0 for value in values)
