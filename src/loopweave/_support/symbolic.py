"""Integer expressions over symbols: the one index type for sizes, strides and subscripts.

An expression is a polynomial kept in a normal form, so `==` proves two of them equal. Its atoms are
leaves (the name of a dimension, or any other hashable such as an SSA value) and calls of floordiv,
mod, min and max. Whatever is constant is a plain `int`.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

Dim: TypeAlias = "int | Expr"
Monomial: TypeAlias = tuple[Hashable, ...]
Interval: TypeAlias = tuple[float, float]
CallKind: TypeAlias = Literal["floordiv", "mod", "min", "max"]

_MAX_PRODUCT = 100_000
MAX_DIMENSION = 2**31 - 1
UNBOUNDED: Interval = (-math.inf, math.inf)
# Stands for every unknown size where a heuristic needs a number.
TYPICAL_SIZE = 127


@dataclass(frozen=True)
class Call:
    """An atom that no polynomial can express."""

    kind: CallKind
    lhs: Dim
    rhs: Dim

    def __post_init__(self) -> None:
        self.__dict__["_hash"] = hash((self.kind, self.lhs, self.rhs))

    def __hash__(self) -> int:
        return self._hash  # type: ignore[attr-defined, no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.kind, self.lhs, self.rhs)

    @cached_property
    def rank(self) -> tuple[Any, ...]:
        sides = (sorted((tuple(map(_rank, m)), c) for m, c in terms(side).items()) for side in (self.lhs, self.rhs))
        return 2, self.kind, *sides

    @cached_property
    def leaves(self) -> tuple[Hashable, ...]:
        return (*leaves(self.lhs), *leaves(self.rhs))

    @cached_property
    def interval(self) -> Interval:
        """If names are sizes."""
        return _call_bounds(self, _named_sizes)

    def __str__(self) -> str:
        return f"{self.kind}({self.lhs}, {self.rhs})"


class ExpressionTooLarge(OverflowError):
    """A limit that a model can reach, unlike other overflows."""


class Measured(str):
    """The name of a size that is found during a run, where others follow from the shapes of the inputs."""


class Loose(Measured):
    """The name of an input's size that is treated as a measured one, so that code serves all its values."""


class Expr:
    """A polynomial that is not constant. Build one with `symbol` and the arithmetic operators."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the hash, which differs between processes."""
        return Expr, (self.terms,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __add__(self, other: Dim) -> Dim:
        if not (added := terms(other)):
            return self
        total = self.terms.copy()
        for monomial, coefficient in added.items():
            if coefficient := total.get(monomial, 0) + coefficient:
                total[monomial] = coefficient
            else:
                del total[monomial]
        return Expr(total) if any(total) else total.get((), 0)

    def __mul__(self, other: Dim) -> Dim:
        if not isinstance(other, Expr):
            if (factor := int(other)) in (0, 1):
                return self if factor else 0
            return Expr({monomial: c * factor for monomial, c in self.terms.items()})
        if sum(map(len, self.terms)) * sum(map(len, other.terms)) > _MAX_PRODUCT:
            raise ExpressionTooLarge("an index expression is too large")
        total: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right, key=_rank)) if left and right else left + right
                total[monomial] = total.get(monomial, 0) + a * b
        return from_terms(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _divide("floordiv", self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _divide("floordiv", other, self)

    def __mod__(self, other: Dim) -> Dim:
        return _divide("mod", self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return _divide("mod", other, self)

    def __repr__(self) -> str:
        parts = []
        for monomial, coefficient in sorted(self.terms.items(), key=lambda term: not term[0]):
            factors = sorted(map(str, monomial))
            if abs(coefficient) != 1 or not factors:
                factors.insert(0, str(abs(coefficient)))
            parts.append(("- " if coefficient < 0 else "+ ") + "*".join(factors))
        text = " ".join(parts)
        return text[2:] if text[0] == "+" else "-" + text[2:]


# Leaves that have no name are ordered by first use. Their addresses would make the output differ between runs.
_serials: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_counter = itertools.count()
_NAMED = (str, Call)


def _rank(atom: Hashable) -> tuple[Any, ...]:
    if isinstance(atom, str):
        return 0, atom
    if not isinstance(atom, Call):
        return 1, _serials[atom]
    return atom.rank


def symbol(atom: Hashable) -> Expr:
    if not isinstance(atom, _NAMED) and atom not in _serials:
        _serials[atom] = next(_counter)
    return Expr({(atom,): 1})


def terms(value: Dim) -> dict[Monomial, int]:
    """The coefficient of each monomial; the constant's monomial is `()`."""
    if isinstance(value, Expr):
        return value.terms
    return {(): int(value)} if value else {}


def from_terms(polynomial: dict[Monomial, int]) -> Dim:
    kept = {monomial: coefficient for monomial, coefficient in polynomial.items() if coefficient}
    return Expr(kept) if any(kept) else kept.get((), 0)


def as_atom(value: Dim) -> Hashable | None:
    """The atom that `value` consists of, if it is nothing more."""
    if isinstance(value, Expr) and len(value.terms) == 1:
        ((monomial, coefficient),) = value.terms.items()
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def leaves(value: Dim) -> Iterator[Hashable]:
    """Every leaf, in order of appearance and with repeats."""
    for monomial in terms(value):
        for atom in monomial:
            if isinstance(atom, Call):
                yield from atom.leaves
            else:
                yield atom


def is_measured(value: Dim) -> bool:
    return any(isinstance(leaf, Measured) for leaf in leaves(value))


def depends_on_data(value: Dim) -> bool:
    """Then no compile for given shapes could know it."""
    return any(type(leaf) is Measured for leaf in leaves(value))


def linear_coefficient(value: Dim, leaf: Hashable) -> int | None:
    """How much `value` grows with `leaf`, or None if that is not one constant."""
    slope = terms(value).get((leaf,), 0)
    return None if leaf in leaves(value - slope * symbol(leaf)) else slope


def product(factors: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for factor in factors:
        total = total * factor
    return total


def dot(lhs: Iterable[Dim], rhs: Iterable[Dim]) -> Dim:
    total: Dim = 0
    for a, b in zip(lhs, rhs, strict=True):
        total = total + a * b
    return total


def flatten(indices: Sequence[Dim], extents: Sequence[Dim]) -> Dim:
    """The position of a point of a box, in row-major order."""
    total: Dim = 0
    for index, extent in zip(indices, extents, strict=True):
        total = total * extent + index
    return total


def unflatten(index: Dim, extents: Sequence[Dim]) -> list[Dim]:
    indices: list[Dim] = []
    for extent in reversed(extents[1:]):
        indices.insert(0, index % extent if extent != 0 else 0)
        index = index // extent if extent != 0 else 0
    return [index, *indices] if extents else []


def ceil_div(lhs: Dim, rhs: Dim) -> Dim:
    return (lhs + rhs - 1) // rhs


def round_up(value: Dim, multiple: int) -> Dim:
    return ceil_div(value, multiple) * multiple


def exact_quotient(lhs: Dim, rhs: Dim) -> Dim | None:
    """The polynomial `q` with `q * rhs == lhs`, if there is one."""
    if rhs == 0:
        return None

    def leading(value: Dim) -> tuple[Monomial, int]:
        return max(terms(value).items(), key=lambda term: (len(term[0]), tuple(map(_rank, term[0]))))

    divisor, scale = leading(rhs)
    quotient: Dim = 0
    while lhs != 0:
        monomial, coefficient = leading(lhs)
        rest = list(monomial)
        for atom in divisor:
            if atom not in rest:
                return None
            rest.remove(atom)
        if coefficient % scale:
            return None
        step = from_terms({tuple(rest): coefficient // scale})
        quotient, lhs = quotient + step, lhs - step * rhs
    return quotient


def _divide(kind: CallKind, lhs: Dim, rhs: Dim) -> Dim:
    if isinstance(rhs, Expr) or rhs <= 0:
        if (quotient := exact_quotient(lhs, rhs)) is not None:
            return quotient if kind == "floordiv" else 0
        return symbol(Call(kind, lhs, rhs))
    whole = from_terms({m: c // rhs for m, c in terms(lhs).items() if c % rhs == 0 or not m})
    rest = lhs - whole * rhs
    low, high = bounds(rest)
    if low >= 0 and high < rhs:
        return whole if kind == "floordiv" else rest
    inner = as_atom(rest)
    if kind == "mod":
        if isinstance(inner, Call) and inner.kind == "mod" and isinstance(inner.rhs, int) and inner.rhs % rhs == 0:
            return inner.lhs % rhs
        return symbol(Call("mod", rest, rhs))
    if isinstance(inner, Call) and inner.kind == "floordiv" and isinstance(inner.rhs, int) and inner.rhs > 0:
        return whole + inner.lhs // (inner.rhs * rhs)
    # A size that is halved again and again, with padding each time, stays one quotient.
    inner = as_atom(rest - (shift := terms(rest).get((), 0)))
    is_size = isinstance(inner, Call) and all(isinstance(leaf, str) for leaf in inner.leaves)
    if (
        is_size
        and isinstance(inner, Call)
        and inner.kind == "floordiv"
        and isinstance(inner.rhs, int)
        and inner.rhs > 0
    ):
        return whole + (inner.lhs + shift * inner.rhs) // (inner.rhs * rhs)
    return whole + symbol(Call("floordiv", rest, rhs))


def minimum(lhs: Dim, rhs: Dim) -> Dim:
    if provably_le(lhs, rhs):
        return lhs
    return rhs if provably_le(rhs, lhs) else symbol(Call("min", lhs, rhs))


def maximum(lhs: Dim, rhs: Dim) -> Dim:
    if provably_le(lhs, rhs):
        return rhs
    return lhs if provably_le(rhs, lhs) else symbol(Call("max", lhs, rhs))


def call(kind: CallKind, lhs: Dim, rhs: Dim) -> Dim:
    match kind:
        case "floordiv":
            return lhs // rhs
        case "mod":
            return lhs % rhs
        case "min":
            return minimum(lhs, rhs)
        case "max":
            return maximum(lhs, rhs)


def _named_sizes(leaf: Hashable) -> Interval:
    return (0, MAX_DIMENSION) if isinstance(leaf, str) else UNBOUNDED


def bounds(value: Dim, of_leaf: Callable[[Any], Interval] = _named_sizes) -> Interval:
    """An interval that holds `value`. By default a name is a size, and other leaves are anything."""
    low: float = 0
    high: float = 0
    for monomial, coefficient in terms(value).items():
        span: Interval = (coefficient, coefficient)
        for atom in monomial:
            if isinstance(atom, Call):
                factor = atom.interval if of_leaf is _named_sizes else _call_bounds(atom, of_leaf)
            else:
                factor = of_leaf(atom)
            corners = [a * b if a and b else 0 for a in span for b in factor]
            span = (min(corners), max(corners))
        low, high = low + span[0], high + span[1]
    return low, high


def _call_bounds(atom: Call, of_leaf: Callable[[Any], Interval]) -> Interval:
    lhs, rhs = bounds(atom.lhs, of_leaf), bounds(atom.rhs, of_leaf)
    if atom.kind in ("min", "max"):
        pick = min if atom.kind == "min" else max
        return pick(lhs[0], rhs[0]), pick(lhs[1], rhs[1])
    if rhs[0] < 0:
        return UNBOUNDED
    if atom.kind == "mod":
        return 0, max(rhs[1] - 1, 0)
    if isinstance(atom.rhs, int):
        low, high = (end if math.isinf(end) else end // atom.rhs for end in lhs)
        return low, high
    return min(lhs[0], 0), max(lhs[1], 0)


def provably_le(lhs: Dim, rhs: Dim, *, effort: int = 3) -> bool:
    """Whether `lhs <= rhs` for all values of the symbols. False also means "cannot tell"."""
    constraint = rhs - lhs
    if bounds(constraint)[0] >= 0:
        return True
    for monomial, coefficient in terms(constraint).items() if effort else ():
        if len(monomial) == 1 and isinstance(atom := monomial[0], Call) and atom.kind in ("min", "max"):
            rest = constraint - coefficient * symbol(atom)
            enough = any if (atom.kind == "max") == (coefficient > 0) else all
            cases = (rest + coefficient * side for side in (atom.lhs, atom.rhs))
            return enough(provably_le(0, case, effort=effort - 1) for case in cases)
    return False


def provably_different(lhs: Dim, rhs: Dim) -> bool:
    return provably_le(lhs + 1, rhs) or provably_le(rhs + 1, lhs)


def substitute(value: Dim, replacement: Callable[[Any], Dim]) -> Dim:
    """`value` with every leaf replaced, simplified anew."""
    if isinstance(value, int):
        return value
    total: Dim = 0
    for monomial, coefficient in value.terms.items():
        term: Dim = coefficient
        for atom in monomial:
            if isinstance(atom, Call):
                lhs, rhs = substitute(atom.lhs, replacement), substitute(atom.rhs, replacement)
                # A size divided by zero belongs to an empty tensor.
                term = term * (0 if rhs == 0 and atom.kind in ("floordiv", "mod") else call(atom.kind, lhs, rhs))
            else:
                term = term * replacement(atom)
        total = total + term
    return total


ON_NUMBERS: dict[CallKind, Callable[[int, int], int]] = {
    "floordiv": lambda lhs, rhs: lhs // rhs if rhs else 0,
    "mod": lambda lhs, rhs: lhs % rhs if rhs else 0,
    "min": min,
    "max": max,
}


def evaluate(value: Dim, of_leaf: Callable[[Any], int]) -> int:
    """As `substitute`, but quick enough for each new set of input shapes."""
    if isinstance(value, int):
        return value
    total = 0
    for monomial, term in value.terms.items():
        for atom in monomial:
            if isinstance(atom, Call):
                term *= ON_NUMBERS[atom.kind](evaluate(atom.lhs, of_leaf), evaluate(atom.rhs, of_leaf))
            else:
                term *= of_leaf(atom)
        total += term
    return total


def estimate(value: Dim) -> int:
    """A typical value, for choices that affect speed alone."""
    return evaluate(value, lambda _: TYPICAL_SIZE)


def to_json(value: Dim) -> Any:
    """Plain data for an expression whose leaves are names."""
    if isinstance(value, int):
        return value
    return [
        [c, *([a.kind, to_json(a.lhs), to_json(a.rhs)] if isinstance(a, Call) else a for a in monomial)]
        for monomial, c in value.terms.items()
    ]


def from_json(data: Any) -> Dim:
    if isinstance(data, int):
        return data
    total: Dim = 0
    for coefficient, *atoms in data:
        factors = (a if isinstance(a, str) else Call(a[0], from_json(a[1]), from_json(a[2])) for a in atoms)
        total = total + coefficient * product(map(symbol, factors))
    return total
