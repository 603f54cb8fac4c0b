"""The builder that all of the front end shares. It knows what holds at its insertion point."""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loopweave._frontend.python.interface import Mode, ScalarKind
from loopweave._frontend.python.tracing.prover import Leaf, Prover, Role
from loopweave._frontend.python.tracing.values import Buffer, Constraints, DType, Refusal, Scalar, Value, ssa_values_in
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.indexing import is_symbol, values_in
from loopweave._ir.types import INDEX
from loopweave._support.symbolic import (
    UNBOUNDED,
    Call,
    Dim,
    Expr,
    Interval,
    as_atom,
    call,
    maximum,
    minimum,
    symbol,
    terms,
)

MAX_SIZE = 2**48
I1, I64 = types.integer(1), types.integer(64)


@dataclass
class Assumptions:
    """Conditions that are tested ahead of a function or a loop, so that the code in it need not."""

    depth: int
    """They may mention what is defined at most this deep."""
    needs_data: bool = False
    """Whether only conditions that depend on data are wanted."""
    conditions: dict[tuple[tuple[Dim, ...], Dim], None] = field(default_factory=dict)
    """Where all of the first are at least 0, the second is."""
    values: dict[SSAValue, None] = field(default_factory=dict)
    """Truths that follow from the arguments alone."""


@dataclass
class Unit:
    """What the functions of one compile share."""

    mode: Mode
    is_exact: bool
    is_eager: bool
    """Whether each array expression is stored at once."""
    call: Callable[[Tracer, Value, Sequence[Value], Mapping[str, Value]], Value]
    is_scheduled: bool = False
    symbols: list[Operation] = field(default_factory=list)
    constants: dict[Hashable, Attribute] = field(default_factory=dict)
    frames: list[Any] = field(default_factory=list)
    """Of the calls that are being inlined."""
    definitions: dict[Hashable, Any] = field(default_factory=dict)
    sources: dict[str, Sequence[str]] = field(default_factory=dict)
    dispatches: int = 0
    """How often code has been compiled once for each array that a variable may be."""


def limits_of(dtype: DType) -> tuple[int, int]:
    bits = 8 * dtype.itemsize
    if dtype.kind == "b":
        return 0, 1
    return (0, 2**bits - 1) if dtype.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


class Tracer(Builder):
    """An op with a region is inserted once its inside is complete, so the end of each open block dominates here."""

    def __init__(self, function: func.FuncOp, unit: Unit) -> None:
        super().__init__(function)
        self.unit, self.prover = unit, Prover()
        self.cache: ChainMap[Hashable, Any] = ChainMap()
        """What was computed or learnt in this block and those around it."""
        self.assumptions: list[Assumptions] = []
        """From the outermost in."""
        self.guards: list[Dim] = []
        """The conditions on arguments under which this code runs."""
        self.tags: set[Hashable] = set()
        """The conditions that choose between values which are not numbers."""
        self.writes: Counter[Hashable] = Counter()
        """How many stores to each memory have been compiled."""
        self.written: set[Buffer] = set()
        self.loop_depth = 0
        self.doubts = 0
        """How many subscripts have been compiled that were not plainly in range."""
        self.makes_versions = not unit.is_scheduled
        """Whether a loop may have a second copy, without the checks that a test ahead of it makes needless."""
        self.thread: Any = None
        """Inside a launch, what is known of it."""
        self._open = [self._block]
        self._depths = {self._block: 1}
        self._casts: dict[tuple[SSAValue, str], SSAValue] = {}

    @property
    def depth(self) -> int:
        return len(self._open)

    @contextmanager
    def within(self, block: Block) -> Iterator[None]:
        saved, guards = self.cache, len(self.guards)
        self.cache = saved.new_child()
        self._open.append(block)
        self._depths[block] = self.depth
        try:
            with self.inside(block), self.prover.scope():
                yield
        finally:
            self._open.pop()
            self.cache = saved
            del self.guards[guards:]

    @contextmanager
    def at(self, depth: int) -> Iterator[None]:
        """Append to an enclosing block. What the prover knows does not hold there."""
        saved = self._block, self._indices, self.cache, self._open
        self._open = self._open[:depth]
        self._block = self._open[-1]
        self._indices, self.cache = ChainMap(*self._indices.maps[-depth:]), ChainMap(*self.cache.maps[-depth:])
        try:
            yield
        finally:
            self._block, self._indices, self.cache, self._open = saved

    def depth_of(self, value: SSAValue) -> float:
        block = value.owner if isinstance(value.owner, Block) else value.owner.parent
        return self._depths.get(cast(Block, block), math.inf)

    def sees(self, value: Value) -> bool:
        """Whether a value from an inner block is made only of what is defined out here."""
        return all(self.depth_of(part) <= self.depth for part in ssa_values_in(value))

    def visible(self, dims: Sequence[Dim]) -> tuple[Dim, ...]:
        return tuple(dim for dim in dims if all(self.depth_of(leaf) <= self.depth for leaf in values_in(dim)))

    def leaf(self, value: SSAValue, role: Role, interval: Interval = UNBOUNDED, **known: Any) -> Dim:
        return self.prover.define(value, Leaf(role, int(self.depth_of(value)), interval, **known))

    def machine(self, scalar: Scalar) -> SSAValue:
        """A real scalar as an SSA value of its own type."""
        data, kind = scalar.data, types.from_dtype(scalar.dtype)
        if isinstance(data, SSAValue):
            return data
        if isinstance(data, Expr):
            owner = getattr(as_atom(data), "owner", None)
            if isinstance(owner, Operation) and "index_cast" in owner.name and owner.operands[0].type == kind:
                return owner.operands[0]
            return self.once("arith.index_cast", self.index(data), to=kind)
        if isinstance(data, Constraints):
            if (key := ("holds", data.dims)) not in self.cache:
                self.cache[key] = self.holds(data.dims)
            holds: SSAValue = self.cache[key]
            return self.once("arith.xori", holds, self.constant(1, I1)) if data.is_negated else holds
        if scalar.dtype.kind in "iu":
            low, high = limits_of(scalar.dtype)
            if not low <= data <= high:
                raise Refusal(f"the integer {data} does not fit in 64 bits", "np.uint64 holds numbers below 2**64")
        return self.constant(data, kind)

    def once(self, name: str, *operands: SSAValue, to: Attribute | None = None) -> SSAValue:
        """The result of a pure op, which is reused if it has been computed."""
        if (key := (name, operands, to)) not in self.cache:
            self.cache[key] = self.value(name, *operands, to=to)
        return cast(SSAValue, self.cache[key])

    def compare(self, predicate: str, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
        if (key := (predicate, lhs, rhs)) not in self.cache:
            self.cache[key] = super().compare(predicate, lhs, rhs)
        return cast(SSAValue, self.cache[key])

    def dim(self, scalar: Scalar) -> Dim:
        """An int or a bool as an expression."""
        if scalar.meaning is not None:
            return scalar.meaning
        if isinstance(scalar.data, Expr):
            return scalar.data
        if scalar.is_constant:
            self.machine(scalar)
            return int(scalar.data)
        value = self.machine(scalar)
        name = "arith.index_cast" if scalar.dtype.kind == "i" else "arith.index_castui"
        if (value, name) not in self._casts:
            # Next to the definition, the cast serves every use, and is a symbol if that stands at the top.
            block, after = (value.owner, None) if isinstance(value.owner, Block) else (value.owner.parent, value.owner)
            assert block is not None
            op = cast(Operation, self.value(name, value, to=INDEX).owner)
            op.detach()
            following = block.first_op if after is None else after.next_op
            block.add_op(op) if following is None else block.insert_op_before(op, following)
            self._casts[value, name] = op.results[0]
            self.leaf(op.results[0], Role.DATA, limits_of(scalar.dtype) if scalar.dtype.itemsize < 8 else UNBOUNDED)
        return symbol(self._casts[value, name])

    def described(self, kind: ScalarKind, value: SSAValue) -> tuple[Scalar, Leaf]:
        """A new int, and the record of what is known about it."""
        scalar = Scalar(kind, value)
        return scalar, self.prover.leaves[as_atom(self.dim(scalar))]

    def interval(self, scalar: Scalar) -> Interval:
        """Of an int or a bool."""
        if scalar.is_constant:
            return scalar.data, scalar.data
        if scalar.dtype.kind == "b" or scalar.dtype == np.uint64:
            return limits_of(scalar.dtype)
        (low, high), (least, most) = self.prover.interval(self.dim(scalar)), limits_of(scalar.dtype)
        return max(low, least), min(high, most)

    def is_symbolic(self, scalar: Scalar) -> bool:
        """Whether an int depends only on loop indices and on values that are fixed for the whole run."""
        if scalar.dtype.kind not in "iu" or scalar.dtype == np.uint64:
            return False
        if scalar.is_constant:
            return bool(abs(scalar.data) <= MAX_SIZE)
        if scalar.meaning is None and isinstance(scalar.data, SSAValue):
            return self.depth_of(scalar.data) <= self.top
        return all(
            leaf.role is not Role.DATA or leaf.depth <= self.top for leaf in self.prover.leaves_of(self.dim(scalar))
        )

    @property
    def top(self) -> int:
        """The depth down to which every value is a symbol."""
        return 1 if self.thread is None else int(self.thread.depth)

    def least(self, lhs: Dim, rhs: Dim) -> Dim:
        if self.prover.holds(rhs - lhs):
            return lhs
        return rhs if self.prover.holds(lhs - rhs) else minimum(lhs, rhs)

    def greatest(self, lhs: Dim, rhs: Dim) -> Dim:
        if self.prover.holds(lhs - rhs):
            return lhs
        return rhs if self.prover.holds(rhs - lhs) else maximum(lhs, rhs)

    def for_map(self, dim: Dim) -> Dim:
        """`dim` with a symbol for each minimum or maximum of symbols, which a map could not hold."""
        if not any(isinstance(atom, Call) for monomial in terms(dim) for atom in monomial):
            return dim
        total: Dim = 0
        for monomial, coefficient in terms(dim).items():
            term: Dim = coefficient
            for atom in monomial:
                term = term * self._atom_for_map(atom)
            total = total + term
        return total

    def _atom_for_map(self, atom: Hashable) -> Dim:
        if not isinstance(atom, Call):
            return symbol(atom)
        operands = values_in(atom.lhs, atom.rhs)
        if atom.kind in ("min", "max") and operands and all(map(is_symbol, operands)):
            with self.at(int(min(self.depth, max(map(self.depth_of, operands))))):
                return self.named(symbol(atom))
        return call(atom.kind, self.for_map(atom.lhs), self.for_map(atom.rhs))
