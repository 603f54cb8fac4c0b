"""The text of one LLVM function under construction, and LLVM's spelling of types and constants."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from loopweave._ir import types
from loopweave._support.memo import by_identity

Typed = tuple[str, str]
"""A type and a register or a constant."""
Stage = Callable[[Sequence[str]], Sequence[Typed]]
_FLOATS = {16: "half", 32: "float", 64: "double"}
_MAX_COUNTED_TRIPS = 1 << 20


@by_identity
def type_name(kind: Attribute) -> str:
    if isinstance(kind, MemRefType):
        return "ptr"
    if kind.name.startswith("llvm."):
        return _llvm_type_name(kind)
    bits = types.bits_of(kind)
    return with_lanes(_FLOATS[bits] if types.is_float(kind) else f"i{bits}", types.lanes_of(kind))


def _llvm_type_name(kind: Attribute) -> str:
    # The dialect is slow to import, and most code for a CPU has none of it.
    from xdsl.dialects.llvm import LLVMArrayType, LLVMPointerType, LLVMStructType

    if isinstance(kind, LLVMPointerType):
        space = getattr(kind.addr_space, "data", 0)
        return f"ptr addrspace({space})" if space else "ptr"
    if isinstance(kind, LLVMStructType):
        return "{" + ", ".join(map(type_name, kind.types)) + "}"
    assert isinstance(kind, LLVMArrayType)
    return f"[{kind.size.data} x {type_name(kind.type)}]"


def with_lanes(element: str, lanes: int | None) -> str:
    return element if lanes is None else f"<{lanes} x {element}>"


@by_identity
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
    data = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%02X" % match[0][0], text.encode(errors="backslashreplace"))
    return f'"{data.decode()}"'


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

    def table(self, entries: Sequence[str | int], name: str = "") -> str:
        """A constant of words, each a number or the address of a global."""
        fields = [("i64", entry) if isinstance(entry, int) else ("ptr", entry) for entry in entries]
        kinds, values = ", ".join(kind for kind, _ in fields), ", ".join(f"{kind} {value}" for kind, value in fields)
        linkage, name = "" if name else "private ", name or self.private_name("table")
        self.definitions.append(f"{name} = {linkage}constant {{{kinds}}} {{{values}}}, align 8\n")
        return name


@dataclass
class Scope:
    lines: list[str] = field(default_factory=list)
    computed: dict[Hashable, str] = field(default_factory=dict)
    addresses: dict[Hashable, tuple[str, object]] = field(default_factory=dict)


def _bundle(kinds: Sequence[str]) -> str:
    """The type in which a function returns these."""
    return "{" + ", ".join(kinds) + "}" if len(kinds) > 1 else kinds[0] if kinds else "void"


class FunctionText:
    """Keeps the lines of each enclosing loop open, so that an invariant can be added before the loop."""

    def __init__(self, unit: Unit, results: Sequence[str] = ()) -> None:
        self.unit = unit
        self.scopes = [Scope()]
        self._returned = _bundle(results)
        self._stack_slots: list[str] = []
        self._depths: dict[str, int] = {}

    def fresh(self, stem: str = "%v") -> str:
        return f"{stem}{next(self.unit.counter)}"

    def depth_of(self, register: str) -> int:
        return self._depths.get(register, 0)

    def _define(self, stem: str = "%v") -> str:
        self._depths[register := self.fresh(stem)] = len(self.scopes) - 1
        return register

    @contextmanager
    def hoisted_to(self, depth: int) -> Iterator[None]:
        """Add lines to an enclosing scope, ahead of the loop that is open in it."""
        everything, self.scopes = self.scopes, self.scopes[: depth + 1]
        yield
        self.scopes = everything

    def line(self, text: str) -> None:
        self.scopes[-1].lines.append("  " + text)

    def label(self, name: str) -> None:
        self.scopes[-1].lines.append(name + ":")

    def _fall_into(self, name: str) -> None:
        self.line(f"br label %{name}")
        self.label(name)

    def compute(self, instruction: str) -> str:
        self.line(f"{(register := self._define())} = {instruction}")
        return register

    def call(self, result: str, name: str, arguments: Sequence[Typed], flags: str = "") -> str:
        """Call a function that is declared on demand."""
        self.unit.declarations[name] = f"declare {result} @{name}({', '.join(kind for kind, _ in arguments)})"
        text = f"call {flags}{result} @{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.compute(text)
        self.line(text)
        return ""

    def call_function(self, results: Sequence[str], name: str, arguments: Sequence[Typed]) -> list[str]:
        bundle = self.call(_bundle(results), name, arguments)
        if len(results) == 1:
            return [bundle]
        return [self.compute(f"extractvalue {_bundle(results)} {bundle}, {n}") for n in range(len(results))]

    def stack_slot(self, element: str, count: int) -> str:
        self._stack_slots.append(f"  {(register := self.fresh())} = alloca [{count} x {element}], align 64")
        return register

    def variable(self, kind: str, initial: str) -> str:
        """A slot that has this constant when the function starts. LLVM keeps it in a register."""
        register = self.stack_slot(kind, 1)
        self._stack_slots.append(f"  store {kind} {initial}, ptr {register}")
        return register

    @contextmanager
    def leaving_if(self, condition: str) -> Iterator[None]:
        """What is emitted inside runs just before the function returns early."""
        leave, stay = self.fresh("leave"), self.fresh("stay")
        self.line(f"br i1 {condition}, label %{leave}, label %{stay}, !prof !0")
        self.label(leave)
        yield
        self.line("ret void" if self._returned == "void" else f"ret {self._returned} poison")
        self.label(stay)

    @contextmanager
    def only_if(self, condition: str, *, is_rare: bool = False) -> Iterator[None]:
        start, after = self.fresh("then"), self.fresh("after")
        self.line(f"br i1 {condition}, label %{start}, label %{after}{', !prof !0' if is_rare else ''}")
        self.scopes.append(Scope())
        self.label(start)
        yield
        self._fall_into(after)
        lines = self.scopes.pop().lines
        self.scopes[-1].lines += lines

    @contextmanager
    def loop(
        self, *span: str, initial: Sequence[Typed] = (), stays_scalar: bool = False
    ) -> Iterator[tuple[str, list[str]]]:
        """`span` is the lower bound, the upper bound and the step. Yields the index and the carried values.

        The caller puts the next values in that list. Afterwards it holds the final ones.
        """
        lower, upper, step = span
        before, top, latch, after = (self.fresh(stem) for stem in ("before", "loop", "latch", "after"))
        self.scopes.append(Scope())
        index, following = self._define("%i"), self.fresh()
        carried = [self._define() for _ in initial]
        values = list(carried)
        yield index, values
        body = self.scopes.pop().lines
        merges = [_phi(kind, (first, before), (last, latch)) for (kind, first), last in zip(initial, values)]

        def branch(position: str, hints: str = "") -> None:
            goes_on = self.compute(f"icmp slt i64 {position}, {upper}")
            self.line(f"br i1 {goes_on}, label %{top}, label %{after}{hints}")

        self._fall_into(before)
        branch(lower)
        self.label(top)
        for register, merge in ((index, _phi("i64", (lower, before), (following, latch))), *zip(carried, merges)):
            self.line(f"{register} = {merge}")
        self.scopes[-1].lines += body
        self._fall_into(latch)
        self.line(f"{following} = add nsw i64 {index}, {step}")
        branch(following, (", !llvm.loop !100" if stays_scalar else "") + _odds_of_repeating(span))
        self.label(after)
        values[:] = [self.compute(merge) for merge in merges]

    def choose(self, condition: str, arms: Sequence[Callable[[], Sequence[Typed]]]) -> list[str]:
        """Runs the first arm if `condition` holds, else the second, and returns what that arm gave."""
        join, starts, ends, given, lines = self.fresh("join"), [], [], [], []
        for arm in arms:
            self.scopes.append(Scope())
            starts.append(self.fresh("arm"))
            ends.append(self.fresh("end"))
            self.label(starts[-1])
            given.append(arm())
            self._fall_into(ends[-1])
            self.line(f"br label %{join}")
            lines += self.scopes.pop().lines
        self.line(f"br i1 {condition}, label %{starts[0]}, label %{starts[1]}")
        self.scopes[-1].lines += lines
        self.label(join)
        return [self.compute(_phi(kind, (yes, ends[0]), (no, ends[1]))) for (kind, yes), (_, no) in zip(*given)]

    def repeat(self, initial: Sequence[Typed], test: Stage, step: Stage) -> list[str]:
        """A while loop. `test` gives a condition, and then the values for `step`, which are also the results."""
        before, top, decide, again, latch, after = map(self.fresh, ("before", "while", "test", "do", "latch", "after"))
        self.scopes.append(Scope())
        carried = [self._define() for _ in initial]
        (_, condition), *passed = test(carried)
        self._fall_into(decide)
        self.line(f"br i1 {condition}, label %{again}, label %{after}")
        self.label(again)
        following = step([register for _, register in passed])
        self._fall_into(latch)
        self.line(f"br label %{top}")
        body = self.scopes.pop().lines
        self._fall_into(before)
        self._fall_into(top)
        for register, (kind, first), (_, last) in zip(carried, initial, following):
            self.line(f"{register} = {_phi(kind, (first, before), (last, latch))}")
        self.scopes[-1].lines += body
        self.label(after)
        return [self.compute(_phi(kind, (register, decide))) for kind, register in passed]

    def finish(
        self,
        name: str,
        parameters: Sequence[Typed],
        results: Sequence[Typed] = (),
        linkage: str = "",
        marks: str = "#0",
    ) -> None:
        returned = results[0][1] if len(results) == 1 else "poison" if results else ""
        for n, result in enumerate(results if len(results) > 1 else ()):
            returned = self.compute(f"insertvalue {self._returned} {returned}, {' '.join(result)}, {n}")
        self.line(f"ret {self._returned} {returned}".rstrip())
        self.define(name, parameters, linkage, marks)

    def define(self, name: str, parameters: Sequence[Typed], linkage: str, marks: str) -> None:
        """Add the function to its unit. Its last block must have been ended."""
        header = f"define {linkage}{self._returned} {name}({', '.join(map(' '.join, parameters))}) {marks} {{"
        self.unit.definitions.append("\n".join([header, "entry:", *self._stack_slots, *self.scopes[0].lines, "}\n"]))


def _odds_of_repeating(span: Sequence[str]) -> str:
    """LLVM takes all loops to be equally long, and would spill a product's sums for the sake of its short epilogue."""
    if not all(bound.isdecimal() for bound in span):
        return ""
    lower, upper, step = map(int, span)
    trips = min((upper - lower) // max(step, 1), _MAX_COUNTED_TRIPS)
    return f', !prof !{{!"branch_weights", i32 {max(trips - 1, 1)}, i32 1}}'


def _phi(kind: str, *sources: tuple[str, str]) -> str:
    return f"phi {kind} " + ", ".join(f"[{value}, %{block}]" for value, block in sources)
