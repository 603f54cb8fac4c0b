"""Calls: a Python function is inlined, and one of the library is compiled by its own rule."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping, Sequence
from types import FunctionType

from loopweave._frontend.python.arrays.elementwise import kept
from loopweave._frontend.python.library.registry import call_library
from loopweave._frontend.python.references import function_of, is_library
from loopweave._frontend.python.syntax.frames import RESULT, RUNNING, Closure, Definition, Frame, Keywords, value_of
from loopweave._frontend.python.syntax.source import source_of
from loopweave._frontend.python.syntax.statements import Statements
from loopweave._frontend.python.tracing.branching import Record
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import Absent, DeadPath, Refusal, Static, Tuple, Value

# One wrapper's code may serve several functions that call each other.
_MAX_REENTRIES = 4
_ROUTINES = "loopweave._frontend.python.library.routines"


def definition_of(b: Tracer, function: FunctionType) -> Definition:
    code = function.__code__
    if (key := (code, code.co_filename)) not in b.unit.definitions:
        node, lines = source_of(function)
        if isinstance(node, ast.AsyncFunctionDef):
            raise Refusal("an asynchronous function cannot be compiled")
        is_routine = function.__module__ == _ROUTINES
        b.unit.definitions[key] = Definition(node, None if is_routine else code.co_filename, lines)
        b.unit.sources[code.co_filename] = lines
    definition: Definition = b.unit.definitions[key]
    return definition


def closure_of(b: Tracer, function: FunctionType) -> Closure:
    code = function.__code__
    defaults = dict(zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ())))
    values = {name: value_of(b, value) for name, value in (defaults | (function.__kwdefaults__ or {})).items()}
    cells = dict(zip(code.co_freevars, function.__closure__ or ()))
    return Closure(definition_of(b, function), values, function.__globals__, cells)


def call(b: Tracer, callee: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    assert isinstance(callee, Static)
    closure = callee.value
    if not isinstance(closure, Closure):
        function = function_of(closure)
        is_inlined = function is not None and (not is_library(function) or function.__module__ == _ROUTINES)
        if function is None or not is_inlined or getattr(closure, "is_unmasked", False):
            return call_library(b, closure, arguments, keywords)
        closure = closure_of(b, function)
    return inline(
        b, closure, _bound(closure, [kept(b, a) for a in arguments], {k: kept(b, v) for k, v in keywords.items()})
    )


def _bound(closure: Closure, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Record:
    parameters, name = closure.definition.node.args, closure.definition.name
    positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    by_name = [parameter.arg for parameter in (*parameters.args, *parameters.kwonlyargs)]
    given: Record = dict(zip(positional, arguments))
    if parameters.vararg is not None:
        given[parameters.vararg.arg] = Tuple(tuple(arguments[len(positional) :]))
    elif len(arguments) > len(positional):
        raise Refusal(f"'{name}' takes {len(positional)} positional arguments, not {len(arguments)}")
    if parameters.kwarg is not None:
        given[parameters.kwarg.arg] = Static(Keywords({k: value for k, value in keywords.items() if k not in by_name}))
        keywords = {keyword: value for keyword, value in keywords.items() if keyword in by_name}
    for keyword, value in keywords.items():
        if keyword in given or keyword not in by_name:
            raise Refusal(
                f"'{name}' got {'a second value for' if keyword in given else 'the unknown argument'} '{keyword}'"
            )
        given[keyword] = value
    given = {**closure.defaults, **given}
    if missing := [parameter for parameter in (*positional, *by_name) if parameter not in given]:
        raise Refusal(f"'{name}' needs the argument '{missing[0]}'")
    return given


def inline(b: Tracer, closure: Closure, parameters: Record) -> Value:
    definition, frames = closure.definition, b.unit.frames
    if definition.file and sum(frame.closure.definition.node is definition.node for frame in frames) >= _MAX_REENTRIES:
        raise Refusal(
            f"'{definition.name}' calls itself, and recursion is not supported", "use a loop and a stack array"
        )
    if definition.node.args.kwarg is not None:
        parameters = {definition.node.args.kwarg.arg: Static(Keywords({}))} | parameters
    unbound: Record = dict.fromkeys(sorted(definition.liveness.at_entry & definition.locals), Absent.UNBOUND)
    frame, depth = Frame(closure, unbound | parameters | RUNNING, b.location, list(parameters.values())), len(frames)
    frames.append(frame)
    try:
        Statements(b, frame).run(definition.body)
    except Refusal as refusal:
        refusal.calls = refusal.calls or [
            frame.called_at
            for caller, frame in itertools.pairwise(frames)
            if frame.closure.definition.file and not caller.is_launcher
        ]
        raise
    finally:
        del frames[depth:]
    b.location = frame.called_at
    if (result := frame.variables[RESULT]) is Absent.UNUSED:
        raise DeadPath
    return result
