"""The variables of a call that is being inlined, and Python's own objects as compile-time values."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import CellType
from typing import Any

import numpy as np
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr

from loopweave._frontend.python.arrays.memory import constant_array
from loopweave._frontend.python.library.registry import call_named
from loopweave._frontend.python.syntax.liveness import Liveness, names_assigned
from loopweave._frontend.python.tracing.branching import Record, bound
from loopweave._frontend.python.tracing.checks import fail
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    FALSE,
    Absent,
    Refusal,
    Span,
    Static,
    Tuple,
    Value,
    constant,
    is_supported,
)

# Jumps are variables too, under names that no program can use.
SKIPS, STOPS, RETURNS, RESULT = "skips the rest", "leaves the loop", "has returned", "the result"
RUNNING: Record = {SKIPS: FALSE, STOPS: FALSE, RETURNS: FALSE, RESULT: Absent.UNUSED}


class Definition:
    """A function's code, with a `return` at its end."""

    def __init__(self, node: Any, file: str | None, lines: Sequence[str]) -> None:
        self.node, self.file, self.lines = node, file, lines
        """The file is None for the library's own routines, which take the location of their call."""
        self.name: str = getattr(node, "name", "lambda")
        is_lambda = isinstance(node, ast.Lambda)
        end = ast.copy_location(ast.Return(node.body if is_lambda else None), node.body if is_lambda else node)
        self.body: list[ast.stmt] = [end] if is_lambda else [*node.body, end]
        self.liveness = Liveness(self.body)
        parameters = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        self.locals = names_assigned(*self.body) | parameters
        self._locations: dict[tuple[int, int], FileLineColLoc] = {}

    def location(self, node: Any) -> FileLineColLoc:
        if (key := (node.lineno, node.col_offset)) not in self._locations:
            column = len(self.lines[node.lineno - 1].encode()[: node.col_offset].decode(errors="ignore")) + 1
            self._locations[key] = FileLineColLoc(StringAttr(self.file or ""), IntAttr(node.lineno), IntAttr(column))
        return self._locations[key]


@dataclass(frozen=True)
class Keywords:
    """What `**` took, so that a decorator's wrapper can pass it on."""

    values: Mapping[str, Value]


@dataclass(eq=False)
class Closure:
    definition: Definition
    defaults: Mapping[str, Value]
    globals: Mapping[str, Any]
    cells: Mapping[str, CellType] = field(default_factory=dict)
    outer: Frame | None = None
    """For a function that is defined inside another of the kernel."""


@dataclass(eq=False)
class Frame:
    closure: Closure
    variables: Record
    called_at: Any
    held: list[Value]
    """The arguments, and what the running loops go through."""

    @property
    def is_launcher(self) -> bool:
        return self.closure.globals.get("__name__") == "loopweave.gpu"

    def look_up(self, b: Tracer, name: str) -> Value:
        closure = self.closure
        if name in closure.definition.locals:
            value = bound(b, self.variables.get(name, Absent.UNBOUND), name)
            if not isinstance(value, Absent):
                return value
            if b.depth <= b.top:
                raise Refusal(f"the variable '{name}' has no value yet")
            fail(b, UnboundLocalError, f"the variable '{name}' has no value yet")
        if closure.outer is not None:
            return closure.outer.look_up(b, name)
        try:
            if name in closure.cells:
                found = closure.cells[name].cell_contents
            else:
                found = closure.globals[name] if name in closure.globals else getattr(builtins, name)
        except (AttributeError, ValueError):
            raise Refusal(f"the name '{name}' is not defined") from None
        return value_of(b, found)


def value_of(b: Tracer, found: Any) -> Value:
    if isinstance(found, np.generic) and not is_supported(found.dtype):
        raise Refusal(f"numbers of the type {found.dtype} are not supported")
    if getattr(type(found), "is_thread_value", False):
        return call_named(b, "loopweave.gpu.thread_value", [Static(found)], {})
    if isinstance(found, int | float | complex | np.generic):
        return constant(found)
    if isinstance(found, np.ndarray):
        return constant_array(b, found)
    if isinstance(found, tuple | list):
        items = tuple(value_of(b, item) for item in found)
        return Tuple(items, getattr(found, "_fields", ()), isinstance(found, list))
    if isinstance(found, range | slice):
        return Span(type(found), *(value_of(b, part) for part in (found.start, found.stop, found.step)))
    return Static(found)
