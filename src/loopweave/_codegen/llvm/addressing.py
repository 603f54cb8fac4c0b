"""Emits index arithmetic and addresses, each part once, outside every loop that it does not depend on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import cast

from loopweave._codegen.llvm.text import FunctionText
from loopweave._ir.layouts import Layout
from loopweave._support.symbolic import (
    UNBOUNDED,
    Call,
    Dim,
    Interval,
    Monomial,
    as_atom,
    bounds,
    from_terms,
    leaves,
    maximum,
    symbol,
    terms,
)


@dataclass(frozen=True, eq=False)
class Register:
    """An i64 register, as a leaf of index expressions."""

    name: str
    interval: Interval = UNBOUNDED

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class MemRef(Layout):
    pointer: str
    element: str


def registers_in(*indices: Dim) -> list[Register]:
    return cast("list[Register]", [leaf for index in indices for leaf in leaves(index)])


def interval_of(index: Dim) -> Interval:
    return bounds(index, lambda register: register.interval)


class Addressing:
    def __init__(self, text: FunctionText) -> None:
        self.text = text

    def depth_of(self, index: Dim) -> int:
        return max((self.text.depth_of(register.name) for register in registers_in(index)), default=0)

    def _once(self, key: Hashable, depth: int, make: Callable[[], str]) -> str:
        computed = self.text.scopes[depth].computed
        if key not in computed:
            with self.text.hoisted_to(depth):
                computed[key] = make()
        return computed[key]

    def index(self, index: Dim) -> str:
        if isinstance(index, int) or isinstance(as_atom(index), Register):
            return str(index)
        return self._once(index, self.depth_of(index), lambda: self._compute(index))

    def _order(self, monomial: Monomial) -> tuple[bool, int, list[str]]:
        return not monomial, self.depth_of(from_terms({monomial: 1})), sorted(map(str, monomial))

    def _compute(self, index: Dim) -> str:
        if isinstance(atom := as_atom(index), Call):
            return self._call(atom)
        polynomial = terms(index)
        monomial = max(polynomial, key=self._order)
        if len(polynomial) > 1:
            op, last = "add", from_terms({monomial: polynomial[monomial]})
            rest = index - last
        else:
            deepest = max(range(len(monomial)), key=lambda n: self._order(monomial[n : n + 1]))
            op, last = "mul", symbol(monomial[deepest])
            rest = from_terms({monomial[:deepest] + monomial[deepest + 1 :]: polynomial[monomial]})
        return self.text.compute(f"{op} i64 {self.index(rest)}, {self.index(last)}")

    def _call(self, atom: Call) -> str:
        text, lhs = self.text, self.index(atom.lhs)
        if atom.kind in ("min", "max"):
            return text.call("i64", f"llvm.s{atom.kind}.i64", [("i64", lhs), ("i64", self.index(atom.rhs))])
        if atom.kind == "mod":
            return self.index(atom.lhs - symbol(Call("floordiv", atom.lhs, atom.rhs)) * atom.rhs)
        # Divisors are positive wherever the quotient is used, but it may be computed where they are not.
        rhs = self.index(maximum(atom.rhs, 1))
        low, high = interval_of(atom.lhs)
        if low >= 0 and max(high, interval_of(atom.rhs)[1]) < 2**32:
            # A GPU divides 32 bits several times faster than 64.
            halves = ", ".join(text.compute(f"trunc i64 {side} to i32") for side in (lhs, rhs))
            return text.compute(f"zext i32 {text.compute(f'udiv i32 {halves}')} to i64")
        if low >= 0:
            return text.compute(f"udiv i64 {lhs}, {rhs}")
        # For a negative a, floor(a / b) is ~(~a / b).
        sign = text.compute(f"ashr i64 {lhs}, 63")
        quotient = text.compute(f"udiv i64 {text.compute(f'xor i64 {lhs}, {sign}')}, {rhs}")
        return text.compute(f"xor i64 {quotient}, {sign}")

    def address(self, memref: MemRef, subscripts: Sequence[Dim]) -> str:
        return self.advance(memref.pointer, memref.element, memref.position(subscripts))

    def advance(self, pointer: str, element: str, offset: Dim) -> str:
        """Adds the offset loop by loop, and its constant last, where an addressing mode can take it."""
        constant, computed = terms(offset).get((), 0), self.text.scopes[-1].computed
        if not isinstance(offset, int):
            # The copies of an unrolled access mostly differ only in the constant.
            if (key := ("base", pointer, element, offset - constant)) not in computed:
                computed[key] = self._base(pointer, element, offset - constant)
            pointer = computed[key]
        if constant and (cell := (pointer, element, constant)) not in computed:
            computed[cell] = self.text.compute(f"getelementptr {element}, ptr {pointer}, i64 {constant}")
        return computed[cell] if constant else pointer

    def _base(self, pointer: str, element: str, offset: Dim) -> str:
        by_depth: dict[int, dict[Monomial, int]] = {}
        for monomial, coefficient in terms(offset).items():
            by_depth.setdefault(self.depth_of(from_terms({monomial: 1})), {})[monomial] = coefficient
        for depth in sorted(by_depth):
            pointer = self._step(pointer, element, from_terms(by_depth[depth]), depth)
        return pointer

    def _step(self, pointer: str, element: str, amount: Dim, depth: int) -> str:
        depth = max(depth, self.text.depth_of(pointer))

        def make() -> str:
            return self.text.compute(f"getelementptr {element}, ptr {pointer}, i64 {self.index(amount)}")

        return self._once((pointer, element, amount), depth, make)
