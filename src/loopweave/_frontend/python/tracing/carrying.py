"""The variables that a loop carries. Their forms are guessed, and widened until the body keeps to them."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue

from loopweave._frontend.python.tracing.branching import Record
from loopweave._frontend.python.tracing.forms import (
    Form,
    Parts,
    Slot,
    SlotKind,
    flatten,
    form_of,
    machine_type,
    machine_value,
    rebuild,
    received,
    slot_kinds,
)
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import INT, Absent, Refusal, Scalar, Tuple, Value, options_of
from loopweave._support.symbolic import Dim

_MAX_ATTEMPTS = 12


def _first_guess(b: Tracer, value: Value) -> Form:
    if isinstance(value, Scalar):
        return value.kind
    if isinstance(value, Tuple) and value.items and all(isinstance(item, Scalar) for item in value.items):
        return Parts(tuple(_first_guess(b, item) for item in value.items), value)
    return form_of(b, [value])


def _of_other_kinds(initial: Value, final: Value) -> list[Value]:
    """What a variable that starts as a constant turns into, as the sum does after `s = 0`."""
    if not (isinstance(initial, Scalar) and initial.is_constant):
        return []
    return [option for option in options_of(final) if isinstance(option, Scalar) and option.kind != initial.kind]


def _is_int(value: Value | None) -> bool:
    return isinstance(value, Scalar) and value.kind == INT


def _likely_bounds(b: Tracer, name: str, value: Value) -> list[tuple[str, int, Dim]]:
    """A counter as a rule moves one way, and stops at the start of an array."""
    if not isinstance(value, Scalar) or value.kind != INT:
        return []
    start = b.dim(value)
    floors = [floor for floor in (0, -1) if floor != start and b.prover.holds(start - floor)]
    return [(name, -1, start), *((name, 1, floor) for floor in (start, *floors))]


class Carried:
    """Its methods are called outside the loop, except those that take the body's values."""

    def __init__(self, b: Tracer, initial: Record) -> None:
        self._b, self.initial, self._depth = b, initial, b.depth
        self.forms = {name: _first_guess(b, value) for name, value in initial.items()}
        self._attempts = 0
        """How often the forms have been widened."""

        self._bounds: list[tuple[str, int, Dim]] | None = None
        """`sign * (variable - limit)` is at least 0 throughout. It is None until a body has been seen."""
        self._found: list[tuple[str, int, Dim]] = []
        self._candidates = [bound for name, value in initial.items() for bound in _likely_bounds(b, name, value)]
        self._doubts = b.doubts

    @property
    def kinds(self) -> list[SlotKind]:
        return [kind for form in self.forms.values() for kind in slot_kinds(form)]

    @property
    def types(self) -> list[Attribute]:
        return [machine_type(kind) for kind in self.kinds]

    def flatten(self, record: Record) -> list[Slot]:
        values = ((record.get(name, Absent.UNUSED), form) for name, form in self.forms.items())
        return [slot for value, form in values for slot in flatten(self._b, value, form, self._depth)]

    def send(self, slots: Sequence[Slot]) -> list[SSAValue]:
        return [machine_value(self._b, slot, kind) for slot, kind in zip(slots, self.kinds, strict=True)]

    def receive(self, values: Sequence[SSAValue]) -> list[Slot]:
        return [received(value, kind) for value, kind in zip(values, self.kinds, strict=True)]

    def rebuild(self, slots: Sequence[Slot]) -> Record:
        rest = iter(slots)
        return {name: rebuild(self._b, form, rest) for name, form in self.forms.items()}

    def _facts(self, record: Record, bounds: Sequence[tuple[str, int, Dim]]) -> list[Dim]:
        values = ((record.get(name), sign, limit) for name, sign, limit in bounds)
        return [sign * (self._b.dim(value) - limit) for value, sign, limit in values if isinstance(value, Scalar)]

    def learn_bounds(self, record: Record) -> None:
        self._b.prover.learn(self._facts(record, self._bounds or ()))

    def find_bounds(self, given: Record, outcome: Record) -> None:
        """At the end of the body: those that it keeps, if they all hold at its start."""
        if self._bounds is not None:
            return
        prover = self._b.prover
        found = [bound for bound in self._candidates if all(_is_int(r.get(bound[0])) for r in (given, outcome))]
        while True:
            with prover.scope(self._facts(given, found)):
                kept = [bound for bound in found if prover.holds(*self._facts(outcome, [bound]))]
            if kept == found:
                self._found = found
                return
            found = kept

    def gains_from_bounds(self) -> bool:
        """Once the forms hold: whether the body is worth compiling again, now that its counters have bounds."""
        if self._bounds is not None:
            return False
        self._bounds = self._found
        return bool(self._bounds) and self._b.doubts > self._doubts

    def holds(self, given: Record, outcome: Record) -> bool:
        """Whether the forms suit what the body made of `given`. If not, they are widened."""
        before = dict(self.forms)
        for name, initial in self.initial.items():
            final = outcome.get(name, Absent.UNUSED)
            others = [] if self._attempts else _of_other_kinds(initial, final)
            self.forms[name] = form_of(self._b, [initial, *(others or [given[name], final])])
        if self.forms == before:
            return True
        self._attempts += 1
        if self._attempts > _MAX_ATTEMPTS:
            name = next(name for name, form in self.forms.items() if form != before[name])
            raise Refusal(f"the type or the rank of a variable ({name}) keeps changing in this loop")
        return False
