"""SSA values with Python's operators, so that generated arithmetic reads like a formula."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from xdsl.ir import Attribute, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder

Operand: TypeAlias = "Number | float"


@dataclass(frozen=True, eq=False)
class Number:
    """Floats round after every op, and comparisons with NaN are false. Integers count as signed."""

    b: Builder
    value: SSAValue

    @property
    def bits(self) -> int:
        return types.bits_of(self.value.type)

    @property
    def element(self) -> Attribute:
        return types.element_of(self.value.type)

    def like(self, other: Operand) -> Number:
        """`other`, where a Python number takes this value's type."""
        return other if isinstance(other, Number) else Number(self.b, self.b.constant(other, self.value.type))

    def op(self, name: str, *others: Operand) -> Number:
        return Number(self.b, self.b.value(name, self.value, *(self.like(other).value for other in others)))

    def convert(self, name: str, element: Attribute) -> Number:
        kind = types.vector(element, types.lanes_of(self.value.type))
        return Number(self.b, self.b.value(name, self.value, to=kind))

    def _arith(self, stem: str, other: Operand) -> Number:
        return self.op(f"arith.{stem}{'f' if types.is_float(self.value.type) else 'i'}", other)

    def compare(self, on_floats: str, on_integers: str, other: Operand) -> Number:
        predicate = on_floats if types.is_float(self.value.type) else on_integers
        return Number(self.b, self.b.compare(predicate, self.value, self.like(other).value))

    def __add__(self, other: Operand) -> Number:
        return self._arith("add", other)

    def __sub__(self, other: Operand) -> Number:
        return self._arith("sub", other)

    def __rsub__(self, other: float) -> Number:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Number:
        return self._arith("mul", other)

    def __truediv__(self, other: Operand) -> Number:
        return self.op("arith.divf", other)

    def __rtruediv__(self, other: float) -> Number:
        return self.like(other) / self

    def __neg__(self) -> Number:
        return self.op("arith.negf")

    def __abs__(self) -> Number:
        return self.op("math.absf")

    def __and__(self, other: Operand) -> Number:
        return self.op("arith.andi", other)

    def __or__(self, other: Operand) -> Number:
        return self.op("arith.ori", other)

    def __xor__(self, other: Operand) -> Number:
        return self.op("arith.xori", other)

    def __lshift__(self, other: Operand) -> Number:
        return self.op("arith.shli", other)

    def __rshift__(self, other: Operand) -> Number:
        return self.op("arith.shrsi", other)

    def __lt__(self, other: Operand) -> Number:
        return self.compare("olt", "slt", other)

    def __gt__(self, other: Operand) -> Number:
        return self.compare("ogt", "sgt", other)

    def equals(self, other: Operand) -> Number:
        return self.compare("oeq", "eq", other)

    def differs(self, other: Operand) -> Number:
        return self.compare("une", "ne", other)

    def fma(self, factor: Operand, addend: Operand) -> Number:
        return self.op("math.fma", factor, addend)

    def unless(self, condition: Number, other: Operand) -> Number:
        """This value, or `other` where `condition` holds."""
        return Number(self.b, self.b.select(condition.value, self.like(other).value, self.value))

    def at_most(self, limit: Operand) -> Number:
        """A NaN stays one."""
        return self.unless(self > limit, limit)

    def at_least(self, limit: Operand) -> Number:
        return self.unless(self < limit, limit)

    def with_sign_of(self, other: Number) -> Number:
        return self.op("math.copysign", other)

    def as_integer(self) -> Number:
        return self.convert("arith.bitcast", types.integer(self.bits))

    def as_float(self) -> Number:
        return self.convert("arith.bitcast", types.floating(self.bits))

    def resized(self, bits: int) -> Number:
        """The same float in another precision."""
        if bits == self.bits:
            return self
        return self.convert("arith.extf" if bits > self.bits else "arith.truncf", types.floating(bits))
