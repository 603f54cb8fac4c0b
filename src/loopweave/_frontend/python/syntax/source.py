"""Finds the syntax tree of a function, and makes sure that it is the one that Python compiled."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

from loopweave._frontend.python.tracing.values import Refusal

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
# A call through a module's name is compiled otherwise if the import is in sight, which in a notebook it is not.
_CALL_DETAILS = {"PUSH_NULL": None, "EXTENDED_ARG": None, "NOP": None, "LOAD_METHOD": "LOAD_ATTR"}


def source_of(function: FunctionType) -> tuple[FunctionNode, Sequence[str]]:
    code, is_readable = function.__code__, False
    for lines in _texts_of(function):
        is_readable = is_readable or bool(lines)
        if (node := _find(code, "".join(lines))) is not None:
            return node, [line.rstrip("\r\n") for line in lines]
    if is_readable and code.co_filename != "<string>":
        raise Refusal(f"{code.co_filename} has changed since '{code.co_name}' was defined", "import or run it again")
    raise Refusal(f"the source of '{code.co_name}' cannot be found", "define it in a file or in a notebook")


def _texts_of(function: FunctionType) -> Iterator[Sequence[str]]:
    name = function.__code__.co_filename
    yield linecache.getlines(name, function.__globals__)
    linecache.checkcache(name)
    yield linecache.getlines(name, function.__globals__)
    if name == "<string>" and len(sys.orig_argv) >= len(sys.argv) and sys.argv[:1] == ["-c"]:
        yield sys.orig_argv[-len(sys.argv)].splitlines(keepends=True)


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (SyntaxError, ValueError):
        return []


def _first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))  # type: ignore[no-any-return]


def _find(code: CodeType, text: str) -> FunctionNode | None:
    for statement in _parsed(text):
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            nodes = [
                node
                for node in ast.walk(statement)
                if isinstance(node, FunctionNode)
                and (_first_line(node), getattr(node, "name", "<lambda>")) == (code.co_firstlineno, code.co_name)
            ]
            if len(nodes) > 1:
                nodes = [node for node in nodes if _encloses(node, code)][-1:]
            if nodes and any(_are_alike(code, other) for other in _codes_of(statement)):
                return nodes[0]
    return None


def _encloses(node: Any, code: CodeType) -> bool:
    """Tells apart the lambdas of one line."""
    start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
    places: Any = [place for place in code.co_positions() if None not in place and place[2:] != (0, 0)]
    return bool(places) and all(start <= (p[0], p[2]) and (p[1], p[3]) <= end for p in places)


def _codes_of(statement: ast.stmt) -> Iterator[CodeType]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):
        pending = [compile(ast.Module([statement], []), "", "exec", flags, dont_inherit=True)]
    while pending:
        yield (code := pending.pop())
        pending += _inner_codes(code)


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    found = []
    for instruction in dis.get_instructions(code):
        if (name := _CALL_DETAILS.get(instruction.opname, instruction.opname)) is not None:
            is_plain = instruction.opcode not in dis.hasjrel and not isinstance(instruction.argval, CodeType)
            value = instruction.argval if is_plain else None
            found.append((name, value if isinstance(value, frozenset) else repr(value)))
    return found


def _contents(code: CodeType) -> tuple[Any, ...]:
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, repr(code.co_consts)


def _are_alike(code: CodeType, other: CodeType) -> bool:
    if (code.co_name, code.co_firstlineno) != (other.co_name, other.co_firstlineno):
        return False
    # pytest rewrites assertions, and then only the parameters can be compared.
    if any(name.startswith("@py") for name in (*code.co_varnames, *code.co_names)):
        return code.co_varnames[: code.co_argcount] == other.co_varnames[: other.co_argcount]
    inner, other_inner = _inner_codes(code), _inner_codes(other)
    if len(inner) != len(other_inner) or not all(map(_are_alike, inner, other_inner)):
        return False
    if not inner and _contents(code) == _contents(other):
        return True
    # How the annotations of inner functions are compiled depends on an import that is out of sight.
    if inner and code.co_flags & __future__.annotations.compiler_flag:
        return code.co_varnames == other.co_varnames
    return _instructions(code) == _instructions(other)
