"""The state of one function while it is emitted: what each SSA value has become.

An index stays an expression until an instruction needs it, a memref is a pointer with strides, and any
other value is a register or a constant.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from loopweave._codegen.llvm.addressing import Addressing, MemRef, Register, interval_of
from loopweave._codegen.llvm.text import FunctionText, Typed, Unit, quoted, stored_type, type_name
from loopweave._ir import types
from loopweave._ir.indexing import apply_map
from loopweave._ir.layouts import row_major
from loopweave._runtime.status import Status
from loopweave._support.symbolic import Dim, leaves, symbol

WORKER = ("ptr", "%worker")
_MAX_LAZY_LEAVES, _MAX_LAZY_SIZE_LEAVES = 48, 1


@dataclass
class Summary:
    """What a function's callers need to know about it."""

    slots: int = 0
    """The scratch slots of a thread that it and its callees use, from 0."""
    may_fail: bool = False
    runs_once: bool = False
    """In each run, so that what it returns can stay in its slots."""
    is_written: bool = False
    """By a person, so that nothing is known of how long its loops run."""


@dataclass(frozen=True)
class External:
    """A function that was compiled apart."""

    symbol: str
    slots: int
    may_fail: bool
    work: float
    """A bound on its instructions."""


@dataclass
class Program:
    hosted: bool
    """Whether it runs on loopweave's runtime. If not, it is serial and needs only the C library."""
    allocator: str = "lw"
    """The prefix of the runtime's functions that hand out memory."""
    summaries: dict[str, Summary] = field(default_factory=dict)
    functions: dict[str, func.FuncOp] = field(default_factory=dict)
    polls: bool = False
    """Whether long loops ask the runtime if they should stop."""
    handwritten: frozenset[str] | None = frozenset()
    """The functions that people wrote, or None for all of them."""
    externals: Mapping[str, External] = field(default_factory=dict)
    tag: str = ""

    def symbol(self, name: str) -> str:
        if name in self.externals:
            return quoted(f"model.{self.externals[name].symbol}")
        return quoted(f"model{self.tag}.{name}" if self.hosted else name)


def passed_types(kinds: Iterable[Attribute]) -> list[str]:
    """Between functions and blocks, a memref is its first element's address, then its dynamic sizes and strides."""
    names = []
    for kind in kinds:
        names.append(type_name(kind))
        if isinstance(kind, MemRefType):
            names += ["i64"] * [*types.shape_of(kind), *(types.strides_of(kind) or ())].count(None)
    return names


def dense(pointer: str, kind: Attribute, sizes: Sequence[Dim]) -> MemRef:
    return MemRef(0, sizes, row_major(sizes), pointer, stored_type(kind))


class Frame:
    def __init__(self, unit: Unit, program: Program, summary: Summary, results: Sequence[str] = ()) -> None:
        self.text = FunctionText(unit, results)
        self.addressing = Addressing(self.text)
        self.program, self.summary = program, summary
        self.values: dict[SSAValue, Any] = {}

    def bind(self, value: SSAValue, register: str) -> None:
        self.values[value] = as_index(register) if value.type == types.INDEX else register

    def bind_index(self, value: SSAValue, index: Dim, *, is_size: bool = False) -> None:
        """A size is used in many bounds, each of which would simplify it anew."""
        limit = _MAX_LAZY_SIZE_LEAVES if is_size else _MAX_LAZY_LEAVES
        if any(True for _ in itertools.islice(leaves(index), limit, None)):
            index = as_index(self.addressing.index(index), interval_of(index)[0] if is_size else -math.inf)
        self.values[value] = index

    def operand(self, value: SSAValue) -> str:
        found = self.values[value]
        return found if isinstance(found, str) else self.addressing.index(found)

    def results_of(self, affine_map: Any, operands: Sequence[SSAValue]) -> list[Dim]:
        return apply_map(affine_map.data, [self.values[operand] for operand in operands])

    def send(self, values: Sequence[SSAValue]) -> list[Typed]:
        registers = []
        for value in values:
            if not isinstance(found := self.values[value], MemRef):
                registers.append(self.operand(value))
                continue
            stated = [*types.shape_of(value.type), *(types.strides_of(value.type) or ())]
            registers.append(self.addressing.advance(found.pointer, found.element, found.offset))
            registers += [
                self.addressing.index(n) for n, known in zip((*found.sizes, *found.strides), stated) if known is None
            ]
        return list(zip(passed_types(value.type for value in values), registers))

    def receive(self, values: Sequence[SSAValue], registers: Iterable[str]) -> None:
        rest = iter(registers)
        for value in values:
            if not isinstance(kind := value.type, MemRefType):
                self.bind(value, next(rest))
                continue
            pointer = next(rest)
            sizes = types.fill_in(types.shape_of(kind), (as_index(register, 0) for register in rest))
            if (stated := types.strides_of(kind)) is None:
                self.values[value] = dense(pointer, kind, sizes)
            else:
                strides = types.fill_in(stated, map(as_index, rest))
                self.values[value] = MemRef(0, sizes, strides, pointer, stored_type(kind))

    @contextmanager
    def counted(
        self, lower: Dim, upper: Dim, step: Dim = 1, initial: Sequence[Typed] = (), *, stays_scalar: bool = False
    ) -> Iterator[tuple[Dim, list[str]]]:
        span = map(self.addressing.index, (lower, upper, step))
        with self.text.loop(*span, initial=initial, stays_scalar=stays_scalar) as (index, carried):
            yield symbol(Register(index, (interval_of(lower)[0], interval_of(upper)[1] - 1))), carried

    def fail_unless(self, condition: str, assert_message: str, status: Status = Status.BAD_ARGUMENT) -> None:
        message = ("ptr", self.text.unit.string(assert_message))
        self.summary.may_fail = self.program.hosted
        with self.text.leaving_if(self.text.compute(f"xor i1 {condition}, true")):
            if self.program.hosted:
                self.text.call("void", "lw_fail", [WORKER, ("i32", str(status.value)), message])
            else:
                self.text.call("i32", "puts", [message])
                self.text.call("void", "abort", [])

    def leave_on_failure(self) -> None:
        self.leave_if(self.text.call("i1", "lw_failed", [WORKER]))

    def leave_if(self, has_failed: str) -> None:
        self.summary.may_fail = True
        with self.text.leaving_if(has_failed):
            pass


def as_index(register: str, least: float = -math.inf) -> Dim:
    return symbol(Register(register, (least, math.inf))) if register.startswith("%") else int(register)
