"""Turns the forms of values into scalars and vectors, and keeps the execution mask."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, i1, i32, i64
from xdsl.ir import Attribute, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.number import Number
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._passes.simt.forms import Test, as_steps, at_lane, has_vector, interval_of, is_vector
from loopweave._support.symbolic import Call, Dim, Expr, as_atom, from_terms, maximum, minimum, symbol, terms

_NARROWEST_TEST_BITS = 256


class Lanes:
    """Some lane is on wherever code runs, so uniform work needs no mask."""

    def __init__(self, builder: Builder, count: int = SUBGROUP_SIZE) -> None:
        """The `count` of lanes is 8, 16 or 32. A kernel's subgroup has 32."""
        self.b, self.count = builder, count
        self.mask: SSAValue | None = None
        """None where all lanes are on."""
        self.held_bits = 1
        """Of each lane of a mask that a loop carries. Without mask registers, 1 is packed and unpacked each time."""

    def wide(self, kind: Attribute) -> Attribute:
        return types.vector(kind, self.count)

    @contextmanager
    def under(self, mask: SSAValue | None) -> Iterator[None]:
        saved, self.mask = self.mask, mask
        yield
        self.mask = saved

    def scalar(self, form: Any) -> SSAValue:
        """Assumes that the lanes that are on agree."""
        if isinstance(form, Test):
            return self.b.holds([at_lane(constraint, 0) for constraint in form.constraints])
        if isinstance(form, int | Expr) and not has_vector(form):
            return self.b.index(at_lane(form, 0))
        value = self.vector(form) if isinstance(form, Expr) else form
        return self.extract(value, self.first_lane()) if is_vector(value) else value

    def vector(self, form: Any) -> SSAValue:
        if isinstance(form, Test):
            return functools.reduce(Number.__and__, map(self._at_least_zero, form.constraints)).value
        if isinstance(form, int | Expr):
            return self._index(form).value
        return form if is_vector(form) else self.b.value("vector.broadcast", form, to=self.wide(form.type))

    def number(self, form: Any) -> Number:
        return Number(self.b, self.vector(form))

    def _index(self, index: Dim) -> Number:
        b = self.b
        if (found := as_steps(index, self.count)) is not None:
            first, steps = self.number(b.index(found[0])), found[1]
            return first + Number(b, b.constant(steps, self.wide(types.INDEX))) if any(steps) else first
        if isinstance(atom := as_atom(index), Call):
            return self._call(atom)
        if isinstance(atom, SSAValue):
            return Number(b, atom)
        regular = {m: c for m, c in terms(index).items() if as_steps(from_terms({m: c}), self.count) is not None}
        if len(terms(index)) > 1:
            part = from_terms(regular or dict([next(iter(terms(index).items()))]))
            return self._index(part) + self._index(index - part)
        ((monomial, coefficient),) = terms(index).items()
        return self._index(symbol(monomial[0])) * self._index(from_terms({monomial[1:]: coefficient}))

    def _call(self, atom: Call) -> Number:
        lhs = self._index(atom.lhs)
        if atom.kind in ("min", "max"):
            return lhs.op(f"arith.{atom.kind}si", self._index(atom.rhs))
        rhs, (low, high) = self._index(maximum(atom.rhs, 1)), interval_of(atom.lhs)
        if low < 0:
            quotient = lhs.op("arith.floordivsi", rhs)
            return quotient if atom.kind == "floordiv" else lhs - quotient * rhs
        name = "arith.divui" if atom.kind == "floordiv" else "arith.remui"
        if max(high, interval_of(atom.rhs)[1]) >= 2**32:
            return lhs.op(name, rhs)
        # Processors multiply and divide narrow lanes far faster.
        narrow = (side.convert("arith.index_castui", i32) for side in (lhs, rhs))
        return next(narrow).op(name, next(narrow)).convert("arith.index_castui", types.INDEX)

    def _at_least_zero(self, constraint: Dim) -> Number:
        found = as_steps(constraint, self.count)
        if found is None or (reach := max(map(abs, found[1]))) >= 2**30:
            return self._index(constraint).compare("", "sge", 0)
        # Beyond the steps' reach the size of the first lane's constraint makes no difference, so narrow lanes do.
        kind = types.integer(8 if reach < 127 else 32)
        first = Number(self.b, self.b.index(minimum(maximum(found[0], -reach - 1), reach)))
        limits = Number(self.b, self.b.constant([-step for step in found[1]], self.wide(kind)))
        return self.number(first.convert("arith.index_cast", kind).value).compare("", "sge", limits)

    def extract(self, vector: SSAValue, lane: Dim) -> SSAValue:
        dynamic, position = _position(self.b, lane)
        return self.b.value("vector.extract", vector, *dynamic, to=types.element_of(vector.type), properties=position)

    def insert(self, value: SSAValue, vector: SSAValue, lane: Dim) -> SSAValue:
        dynamic, position = _position(self.b, lane)
        return self.b.value("vector.insert", value, vector, *dynamic, to=vector.type, properties=position)

    def bits(self, mask: SSAValue | None) -> Number:
        """A bit for each lane."""
        if mask is None:
            return Number(self.b, self.b.constant(2**self.count - 1, i32))
        word = self.b.value("vector.bitcast", mask, to=types.vector(types.integer(self.count), 1))
        bits = Number(self.b, self.extract(word, 0))
        return bits if self.count == SUBGROUP_SIZE else bits.convert("arith.extui", i32)

    def lowest(self, bits: Number) -> Dim:
        return symbol(bits.op("math.cttz").convert("arith.index_castui", types.INDEX).value)

    def first_lane(self) -> Dim:
        return 0 if self.mask is None else self.lowest(self.bits(self.mask))

    def full_mask(self) -> SSAValue:
        return self.b.constant(1, self.wide(i1)) if self.mask is None else self.mask

    def narrowed(self, condition: SSAValue, *, to: bool = True) -> SSAValue:
        """The lanes that are on and where `condition` is `to`. What the others hold may be poison."""
        wanted = condition if to else Number(self.b, condition).op("arith.xori", 1).value
        return wanted if self.mask is None else self.b.select(self.mask, wanted, self.b.constant(0, self.wide(i1)))

    def any_of(self, mask: SSAValue) -> SSAValue:
        return self.bits(mask).differs(0).value

    def held(self, mask: SSAValue) -> SSAValue:
        """In the form in which a loop carries it."""
        if self.held_bits == 1:
            return mask
        return self._opaque(Number(self.b, mask).convert("arith.extsi", types.integer(self.held_bits)))

    def _opaque(self, signs: Number) -> SSAValue:
        return signs.as_float().op("host.opaque").as_integer().value

    def mask_of(self, held: SSAValue) -> SSAValue:
        return held if self.held_bits == 1 else (Number(self.b, held) < 0).value

    def held_where(self, held: SSAValue, condition: SSAValue) -> SSAValue:
        if self.held_bits == 1:
            with self.under(held):
                return self.narrowed(condition)
        return self._opaque(
            Number(self.b, held) & Number(self.b, condition).convert("arith.extsi", types.element_of(held.type))
        )

    def any_held(self, held: SSAValue) -> SSAValue:
        if self.held_bits == 1:
            return self.any_of(held)
        lanes, count = Number(self.b, held), self.count
        while count * self.held_bits > _NARROWEST_TEST_BITS:
            count //= 2
            low, high = (self.b.shuffle(lanes.value, lanes.value, range(n, n + count)) for n in (0, count))
            lanes = Number(self.b, low) | Number(self.b, high)
        return self.b.reduce("or", (lanes < 0).value)

    def holds_for_all(self, condition: Any) -> SSAValue:
        """On the lanes that are on."""
        if isinstance(condition, SSAValue) and not is_vector(condition):
            return condition
        if isinstance(condition, Test) and self.mask is None:
            found = [
                steps for constraint in condition.constraints if (steps := as_steps(constraint, self.count)) is not None
            ]
            if len(found) == len(condition.constraints):
                # Both ends, since an index that is far out of range may wrap around between them.
                return self.b.holds(
                    [*dict.fromkeys(first + end(steps) for first, steps in found for end in (min, max))]
                )
        return self.bits(self.narrowed(self.vector(condition), to=False)).equals(0).value

    def lane_numbers(self, kind: Attribute) -> Number:
        return Number(self.b, self.b.constant(range(self.count), self.wide(kind)))


def _position(b: Builder, lane: Dim) -> tuple[list[SSAValue], dict[str, Attribute]]:
    static = lane if isinstance(lane, int) else -(2**63)
    return [] if isinstance(lane, int) else [b.index(lane)], {
        "static_position": DenseArrayBase.from_list(i64, [static])
    }
