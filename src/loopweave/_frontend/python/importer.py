"""Compiles a Python function, for arguments of certain kinds, into one `func.func` of krnl loops."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc, ModuleOp, UnitAttr
from xdsl.ir import Operation

from loopweave._frontend.python.boundary import Parameters, parameter_types, return_value
from loopweave._frontend.python.interface import ENTRY, Description, Imported, Kind, Mode, Step
from loopweave._frontend.python.syntax.calls import call, closure_of, inline
from loopweave._frontend.python.tracing.checks import state_assumptions
from loopweave._frontend.python.tracing.cleanup import remove_unneeded
from loopweave._frontend.python.tracing.tracer import Assumptions, Tracer, Unit
from loopweave._frontend.python.tracing.values import NONE, DeadPath, Refusal, StaleExpression, Value
from loopweave._ir.diagnostics import Diagnostic, IRError
from loopweave._ir.dialects import krnl
from loopweave._ir.nesting import symbol_name, symbols_used_by
from loopweave._support.errors import LocatedError
from loopweave._support.garbage import without_collecting
from loopweave._support.symbolic import ExpressionTooLarge


def import_function(
    function: FunctionType, kinds: Sequence[Kind], mode: Mode, *, exact: bool = False, schedule: Sequence[Step] = ()
) -> Imported:
    """`kinds` has one for each parameter. What cannot be compiled is a `LocatedError`."""
    # The other modes have checks between their loops, and run only for unusual arguments.
    is_scheduled = bool(schedule) and mode is Mode.FAST
    with without_collecting():
        try:
            imported = _import(function, kinds, Unit(mode, exact, False, call, is_scheduled))
        except StaleExpression:
            imported = _import(function, kinds, Unit(mode, exact, True, call, is_scheduled))
        if is_scheduled:
            from loopweave._frontend.python.scheduling import apply_schedule

            with showing_sources(imported.sources):
                apply_schedule(imported.module, schedule)
    return imported


def _import(function: FunctionType, kinds: Sequence[Kind], unit: Unit) -> Imported:
    entry = func.FuncOp(ENTRY, (parameter_types(kinds), []))
    entry.attributes[krnl.OVERLAPPING if unit.mode is Mode.OVERLAPPING else krnl.DISTINCT] = UnitAttr()
    if unit.is_exact:
        entry.attributes[krnl.EXACT] = UnitAttr()
    b = Tracer(entry, unit)
    with _locating_refusals(b, function):
        closure = closure_of(b, function)
        b.location = entry.location = closure.definition.location(closure.definition.node)
        names = _parameter_names(closure.definition.node.args)
        parameters = Parameters(b, names, kinds)
        # Assumptions are stated ahead of this op, once all are known.
        anchor = b.create("cf.assert", [], [], {})
        if unit.mode is Mode.FAST:
            b.assumptions.append(Assumptions(depth=0))
        try:
            result: Value = inline(b, closure, dict(zip(names, parameters.values)))
        except DeadPath:
            result = NONE
        outcomes = return_value(b, result, parameters)
    with b.before(anchor):
        b.cache.clear()
        for assumptions in b.assumptions:
            state_assumptions(b, assumptions)
    anchor.detach()
    remove_unneeded(entry)
    written = frozenset(position for buffer, position in parameters.positions.items() if buffer in b.written)
    description = Description(tuple(parameters.names), written, outcomes)
    return Imported(ModuleOp([*_used(unit.symbols, entry), entry]), description, unit.sources)


def _used(symbols: Sequence[Operation], entry: Operation) -> list[Operation]:
    """A body that was compiled again has left some behind. Each comes after those that it uses."""
    used, names = [], {name for op in entry.walk() for name in symbols_used_by(op)} if symbols else set()
    for symbol in reversed(symbols):
        if symbol_name(symbol) in names:
            used.append(symbol)
            names.update(name for op in symbol.walk() for name in symbols_used_by(op))
    return used[::-1]


def _parameter_names(parameters: ast.arguments) -> list[str]:
    rest = [parameters.vararg] if parameters.vararg else []
    return [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args, *rest, *parameters.kwonlyargs)]


@contextmanager
def _locating_refusals(b: Tracer, function: FunctionType) -> Iterator[None]:
    try:
        try:
            yield
        except (RecursionError, ExpressionTooLarge):
            raise Refusal("the code here nests too deeply, or its arithmetic on integers is too large") from None
    except Refusal as refusal:
        if not isinstance(b.location, FileLineColLoc):
            place = f"{inspect.getfile(function)}:{function.__code__.co_firstlineno}"
            raise LocatedError(f"{place}: error: {refusal}", hint=refusal.hint) from None
        notes = tuple(_diagnostic("note", "it is called here", place) for place in reversed(refusal.calls))
        text = _formatted(_diagnostic("error", str(refusal), b.location, notes), b.unit.sources)
        raise LocatedError(text, hint=refusal.hint) from None


def _diagnostic(severity: str, message: str, place: Any, notes: tuple[Diagnostic, ...] = ()) -> Diagnostic:
    return Diagnostic(severity, message, place.line.data, place.column.data, notes, file=place.filename.data)


def _formatted(diagnostic: Diagnostic, sources: Mapping[str, Sequence[str]]) -> str:
    """Each note may be in another file."""
    name = diagnostic.file or next(iter(sources), "")
    own = Diagnostic(diagnostic.severity, diagnostic.message, diagnostic.line, diagnostic.column)
    return "\n".join([own.format(name, sources.get(name, ())), *(_formatted(n, sources) for n in diagnostic.notes)])


@contextmanager
def showing_sources(sources: Mapping[str, Sequence[str]]) -> Iterator[None]:
    """An error of a pass shows its line of Python."""
    try:
        yield
    except IRError as error:
        raise LocatedError(_formatted(error.diagnostic, sources)) from None
