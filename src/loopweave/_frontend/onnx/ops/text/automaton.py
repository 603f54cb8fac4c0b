"""Turns a regular expression into the tables of a deterministic automaton, by the subset construction."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from loopweave._frontend.onnx.ops.text.regex_syntax import (
    END,
    NEWLINE,
    WORD,
    Anchor,
    Characters,
    Either,
    Pattern,
    Ranges,
    Series,
    parse_regex,
)
from loopweave._graph.build.scope import invalid

MAX_STATES = 20_000
_FINAL = 0


@dataclass(frozen=True)
class Automaton:
    """Characters that the expression does not tell apart are one class. The last class lies outside the text."""

    edges: NDArray[np.int32]
    """Where each run of code points starts."""
    classes: NDArray[np.int32]
    """Of each run."""
    steps: NDArray[np.int32]
    """By state and class: twice the next state, plus 1 if a match ends before this character. State 0 is dead."""
    starts: NDArray[np.int32]
    """By the class of the character before."""


class _Side(Enum):
    """What an anchor can see of a neighbouring character."""

    OUTSIDE = auto()
    NEWLINE = auto()
    WORD = auto()
    OTHER = auto()


def _holds(anchor: Anchor, before: _Side, after: _Side) -> bool:
    if anchor.kind in "bB":
        return ((before is _Side.WORD) != (after is _Side.WORD)) == (anchor.kind == "b")
    side = before if anchor.kind in "A^" else after
    return side is _Side.OUTSIDE or (side is _Side.NEWLINE and anchor.kind in "^$")


class _Network:
    """Thompson's construction. A state has a condition, or None, and the states that follow."""

    def __init__(self) -> None:
        self.states: list[tuple[Characters | Anchor | None, list[int]]] = [(None, [])]

    def _state(self, condition: Characters | Anchor | None, following: list[int]) -> int:
        _require_few(len(self.states))
        self.states.append((condition, following))
        return len(self.states) - 1

    def add(self, pattern: Pattern, then: int) -> int:
        if isinstance(pattern, Characters | Anchor):
            return self._state(pattern, [then])
        if isinstance(pattern, Either):
            return self._state(None, [self.add(part, then) for part in pattern.parts])
        if isinstance(pattern, Series):
            for part in reversed(pattern.parts):
                then = self.add(part, then)
            return then
        start = then
        if pattern.most is None:
            start = self._state(None, following := [then])
            following.append(self.add(pattern.part, start))
        for _ in range(pattern.least, pattern.most or 0):
            start = self._state(None, [self.add(pattern.part, start), then])
        for _ in range(pattern.least):
            start = self.add(pattern.part, start)
        return start

    def closure(self, states: frozenset[int], before: _Side, after: _Side) -> set[int]:
        reached, pending = set(states), list(states)
        while pending:
            condition, following = self.states[pending.pop()]
            if condition is None or (isinstance(condition, Anchor) and _holds(condition, before, after)):
                pending += [state for state in following if state not in reached]
                reached.update(following)
        return reached


def _require_few(states: int) -> None:
    if states > MAX_STATES:
        raise invalid(f"its regular expression needs more than {MAX_STATES:,} states")


def _classes(sets: list[Ranges]) -> tuple[NDArray[np.int32], NDArray[np.int32], list[set[int]]]:
    """The runs, the class of each, and for each class the sets that hold it."""
    edges = np.array(sorted({0, *itertools.chain(*itertools.chain(*sets))} - {END}), np.int32)
    members = np.zeros((len(edges), len(sets)), bool)
    for number, ranges in enumerate(sets):
        for first, last in np.searchsorted(edges, ranges):
            members[first:last, number] = True
    distinct, classes = np.unique(members, axis=0, return_inverse=True)
    return edges, classes.astype(np.int32), [set(np.flatnonzero(row).tolist()) for row in distinct]


def automaton_of(expression: str) -> Automaton:
    network = _Network()
    first = network.add(parse_regex(expression), _FINAL)
    numbers = {WORD: 0, NEWLINE: 1}
    moves = {
        state: (numbers.setdefault(condition.ranges, len(numbers)), following[0])
        for state, (condition, following) in enumerate(network.states)
        if isinstance(condition, Characters)
    }
    edges, classes, holders = _classes(list(numbers))
    sides = [_Side.WORD if 0 in own else _Side.NEWLINE if 1 in own else _Side.OTHER for own in holders]
    sides, holders = [*sides, _Side.OUTSIDE], [*holders, set()]
    if not any(isinstance(condition, Anchor) for condition, _ in network.states):
        sides = [_Side.OTHER] * len(sides)

    found = [(frozenset[int](), _Side.OTHER)]
    known = {found[0]: 0}

    def number_of(states: frozenset[int], before: _Side) -> int:
        if states and known.setdefault((states, before), len(found)) == len(found):
            _require_few(len(found))
            found.append((states, before))
        return known[states, before] if states else 0

    starts, steps = [number_of(frozenset([first]), side) for side in sides], []
    for states, before in found:
        closures = {side: network.closure(states, before, side) for side in dict.fromkeys(sides)}
        row = []
        for side, own in zip(sides, holders):
            moved = frozenset(moves[s][1] for s in closures[side] if s in moves and moves[s][0] in own)
            row.append(2 * number_of(moved, side) + (_FINAL in closures[side]))
        steps.append(row)
    return Automaton(edges, classes, np.array(steps, np.int32), np.array(starts, np.int32))
