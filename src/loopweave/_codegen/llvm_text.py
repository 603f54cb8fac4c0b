"""The text of one LLVM function under construction, and LLVM's spelling of types and constants."""

from __future__ import annotations

import functools
import itertools
import struct
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from loopweave._ir import types

_FLOATS = {16: "half", 32: "float", 64: "double"}


@functools.cache
def type_name(kind: Attribute) -> str:
    if isinstance(kind, MemRefType):
        return "ptr"
    bits = types.bits_of(kind)
    return with_lanes(_FLOATS[bits] if types.is_float(kind) else f"i{bits}", types.lanes_of(kind))


def with_lanes(element: str, lanes: int | None) -> str:
    return element if lanes is None else f"<{lanes} x {element}>"


def stored_type(kind: Attribute) -> str:
    """The type of one element in memory, where a bool takes a byte."""
    return "i8" if types.bits_of(kind) == 1 else type_name(types.element_of(kind))


def overload(kind: Attribute) -> str:
    """How an intrinsic's name spells a type."""
    lanes = types.lanes_of(kind)
    return f"{f'v{lanes}' if lanes else ''}{'f' if types.is_float(kind) else 'i'}{types.bits_of(kind)}"


def literal(value: float, kind: Attribute) -> str:
    if types.is_float(kind):
        return f"0x{struct.pack('>d', value).hex().upper()}"
    return str(bool(value)).lower() if types.bits_of(kind) == 1 else str(int(value))


def quoted(text: str) -> str:
    """Any text as an LLVM string or name."""
    data = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'


@dataclass
class Unit:
    """A function with its private helpers: the smallest piece that can be compiled apart."""

    name: str
    definitions: list[str] = field(default_factory=list)
    declarations: dict[str, str] = field(default_factory=dict)
    counter: Iterator[int] = field(default_factory=itertools.count)

    @property
    def text(self) -> str:
        return "\n".join(self.definitions)

    def private_name(self, stem: str) -> str:
        return "@" + quoted(f"{self.name}.{stem}{next(self.counter)}")

    def string(self, text: str) -> str:
        name, text = self.private_name("text"), text.replace("\0", "\\0") + "\0"
        size = len(text.encode(errors="backslashreplace"))
        self.definitions.append(f"{name} = private constant [{size} x i8] c{quoted(text)}\n")
        return name


@dataclass
class Scope:
    lines: list[str] = field(default_factory=list)
    computed: dict[Hashable, str] = field(default_factory=dict)


class FunctionText:
    """Keeps the lines of each enclosing loop open, so that an invariant can be added before the loop."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.scopes = [Scope()]
        self._stack_slots: list[str] = []
        self._depths: dict[str, int] = {}

    def fresh(self, stem: str = "%v") -> str:
        return f"{stem}{next(self.unit.counter)}"

    def depth_of(self, register: str) -> int:
        return self._depths.get(register, 0)

    def define(self, register: str, depth: int | None = None) -> str:
        self._depths[register] = len(self.scopes) - 1 if depth is None else depth
        return register

    def line(self, text: str, depth: int | None = None) -> None:
        self.scopes[-1 if depth is None else depth].lines.append("  " + text)

    def label(self, name: str, depth: int | None = None) -> None:
        self.scopes[-1 if depth is None else depth].lines.append(name + ":")

    def compute(self, instruction: str, depth: int | None = None) -> str:
        register = self.define(self.fresh(), depth)
        self.line(f"{register} = {instruction}", depth)
        return register

    def call(
        self, result: str, name: str, arguments: Sequence[tuple[str, str]], depth: int | None = None, flags: str = ""
    ) -> str:
        """Call a function that is declared on demand. `arguments` pairs types with values."""
        self.unit.declarations[name] = f"declare {result} @{name}({', '.join(kind for kind, _ in arguments)})"
        text = f"call {flags}{result} @{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.compute(text, depth)
        self.line(text, depth)
        return ""

    def stack_slot(self, element: str, count: int) -> str:
        register = self.define(self.fresh(), 0)
        self._stack_slots.append(f"  {register} = alloca [{count} x {element}], align 64")
        return register

    def leave_if(self, condition: str, before_leaving: Sequence[str] = (), depth: int | None = None) -> None:
        leave, stay = self.fresh("leave"), self.fresh("stay")
        self.line(f"br i1 {condition}, label %{leave}, label %{stay}, !prof !0", depth)
        self.label(leave, depth)
        for text in (*before_leaving, "ret void"):
            self.line(text, depth)
        self.label(stay, depth)

    @contextmanager
    def loop(
        self, lower: str, upper: str, step: int, initial: Sequence[tuple[str, str]] = ()
    ) -> Iterator[tuple[str, list[str]]]:
        """Yields the index and a list of the carried values.

        The caller puts the next values in that list. Afterwards it holds the final ones.
        """
        before, top, latch, after = (self.fresh(stem) for stem in ("before", "loop", "latch", "after"))
        self.scopes.append(Scope())
        index, following = self.define(self.fresh("%i")), self.fresh()
        carried = [self.define(self.fresh()) for _ in initial]
        values = list(carried)
        yield index, values
        body = self.scopes.pop().lines
        merges = [
            f"phi {kind} [{first}, %{before}], [{last}, %{latch}]" for (kind, first), last in zip(initial, values)
        ]

        def branch(position: str) -> None:
            self.line(f"br i1 {self.compute(f'icmp slt i64 {position}, {upper}')}, label %{top}, label %{after}")

        self.line(f"br label %{before}")
        self.label(before)
        branch(lower)
        self.label(top)
        self.line(f"{index} = phi i64 [{lower}, %{before}], [{following}, %{latch}]")
        for register, merge in zip(carried, merges):
            self.line(f"{register} = {merge}")
        self.scopes[-1].lines += body
        self.line(f"br label %{latch}")
        self.label(latch)
        self.line(f"{following} = add nsw i64 {index}, {step}")
        branch(following)
        self.label(after)
        values[:] = [self.compute(merge) for merge in merges]

    def finish(self, name: str, parameters: Sequence[str], linkage: str = "") -> None:
        header = f"define {linkage}void {name}({', '.join(parameters)}) #0 {{"
        lines = [header, "entry:", *self._stack_slots, *self.scopes[0].lines, "  ret void", "}\n"]
        self.unit.definitions.append("\n".join(lines))
