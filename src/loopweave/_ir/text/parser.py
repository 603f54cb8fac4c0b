"""Reads MLIR text. Every op learns its line and column, and every fault is an error at a place."""

from __future__ import annotations

import bisect
import functools
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, Float16Type, Float32Type, Float64Type, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Dialect, Operation
from xdsl.ir.affine import (
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from loopweave._ir.diagnostics import Diagnostic, IRError
from loopweave._ir.dialects.registry import OPS, all_dialects
from loopweave._ir.text.affine_syntax import parse_expression
from loopweave._ir.verifier import verify

DIALECTS = all_dialects()
_T = TypeVar("_T")
MAX_NESTING = 40
MAX_ELEMENTS = 1 << 26
_TRIVIA = r'//[^\n]*|"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"'
_BRACKETS = re.compile(rf"{_TRIVIA}|\"|->|[<>]=|[(\[{{<]|[)\]}}>]")
_SHAPES = re.compile(rf"{_TRIVIA}|\b(?:vector|tensor)\s*<((?:\s*\d+\s*x)+)")
_ALIASES = {
    "call_indirect": "func.call_indirect",
    "constant": "func.constant",
    "module": "builtin.module",
    "krnl.terminate": "krnl.yield",
}


@functools.cache
def _context(allow_unregistered: bool) -> Context:
    context = Context(allow_unregistered)
    for dialect in DIALECTS:
        ops = [op for name, op in OPS.items() if name.startswith(f"{dialect.name}.")]
        context.load_dialect(Dialect(dialect.name, ops, list(dialect.attributes)))
    return context


def parse_module(text: str, name: str, *, allow_unregistered: bool = False, first_line: int = 1) -> ModuleOp:
    """A verified module. `first_line` is where `text` starts in its file."""
    module = _Reader(_context(allow_unregistered).clone(), text, name, first_line).read()
    verify(module)
    return module


class _Hexadecimal(Parser._TensorLiteralElement):
    """For a float it is the bits, where xDSL would take it for a number."""

    def to_type(self, parser: Any, type: Any) -> Any:
        if not isinstance(type, Float16Type | Float32Type | Float64Type) or not isinstance(self.value, int):
            return super().to_type(parser, type)
        if self.value >> type.bitwidth:
            parser.raise_error(f"it has more bits than {type}", self.span)
        return type.unpack(self.value.to_bytes(type.bitwidth // 8, "little"), 1)[0]


class _Reader(Parser):
    def __init__(self, context: Context, text: str, name: str, first_line: int) -> None:
        self._text, self._name, self._first_line = text, StringAttr(name), first_line
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._screen()
        try:
            super().__init__(context, text, name)
        except ParseError as error:
            raise self._error(error.span.start, error.msg) from None

    def _place(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._line_starts, offset) - 1
        return self._first_line + line, offset - self._line_starts[line] + 1

    def _error(self, offset: int, message: str) -> IRError:
        return IRError(Diagnostic("error", message.partition("\n")[0], *self._place(min(offset, len(self._text)))))

    def _screen(self) -> None:
        """Refuses what would cost xDSL unbounded time, memory or stack."""
        depth = 0
        for match in _BRACKETS.finditer(self._text):
            if match[0] == '"':
                # xDSL's lexer takes exponential time to find that out.
                raise self._error(match.start(), "this string has no end on its line, or has an unknown escape")
            depth = max(depth + (match[0] in "([{<") - (match[0] in ")]}>"), 0)
            if depth > MAX_NESTING:
                raise self._error(match.start(), f"regions and brackets may nest at most {MAX_NESTING} deep")
        for match in _SHAPES.finditer(self._text):
            # xDSL would write out every element of a constant of this type.
            sizes = [int(size[:20]) for size in re.findall(r"\d+", match[1] or "")]
            if functools.reduce(lambda total, size: min(total * size, MAX_ELEMENTS + 1), sizes, 1) > MAX_ELEMENTS:
                raise self._error(match.start(), f"a vector or a tensor may have at most {MAX_ELEMENTS} elements")

    def read(self) -> ModuleOp:
        if not self._current_token.text:
            return ModuleOp([])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self.parse_module()
        except IRError:
            raise
        except ParseError as error:
            raise self._error(error.span.start, error.msg) from None
        except Exception as error:
            # xDSL reports much ill-formed input through assertions and built-in exceptions.
            raise self._error(self.pos, f"malformed input: {error or type(error).__name__}") from None

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            return super().parse_module(allow_implicit_module)
        except ParseError:
            if self._current_token.text or not self.forward_ssa_references:
                raise
            name, uses = next(iter(self.forward_ssa_references.items()))
            place = next((use.operation.location for value in uses.values() for use in value.uses), None)
            if not isinstance(place, FileLineColLoc):
                raise
            message = f"use of undefined value '%{name}'"
            raise IRError(Diagnostic("error", message, place.line.data, place.column.data)) from None

    def parse_operation(self) -> Operation:
        # As in MLIR, an op stands where its name does.
        start = self.pos
        results = re.compile(r"%[^=\n]*=\s*").match(self._text, start)
        op = super().parse_operation()
        line, column = self._place(results.end() if results else start)
        if isinstance(op, IRDLOperation):
            # xDSL does not declare these, though MLIR's generic form has them as properties.
            for key in op.properties.keys() & {"alignment", "no_inline"} - op.get_irdl_definition().properties.keys():
                op.attributes[key] = op.properties.pop(key)
        op.location = FileLineColLoc(self._name, IntAttr(line), IntAttr(column))
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        name = _ALIASES.get(name, name)
        position = self._text.rfind(name, 0, self.pos)
        if name not in OPS and any(name.startswith(f"{dialect.name}.") for dialect in DIALECTS):
            self.raise_error(f"unknown op '{name}'", position)
        try:
            return super()._get_op_by_name(name)
        except ParseError:
            self.raise_error(f"unknown op '{name}'; ops of other dialects need --allow-unregistered-dialect", position)

    def parse_comma_separated_list(self, delimiter: Any, parse: Callable[[], _T], context_msg: str = "") -> list[_T]:
        """A single type after an arrow needs no parentheses, though xDSL's scf ops ask for them."""
        is_type = delimiter == self.Delimiter.PAREN and parse in (self.parse_type, self.parse_attribute)
        if (
            is_type
            and self._current_token.text != "("
            and self._text[max(self.pos - 80, 0) : self.pos].rstrip().endswith("->")
        ):
            return [parse()]
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def _parse_tensor_literal_element(self) -> Any:
        found = super()._parse_tensor_literal_element()
        is_hexadecimal = found.span.text.lower().startswith("0x")
        return _Hexadecimal(found.is_negative, found.value, found.span) if is_hexadecimal else found

    def parse_dimension_list(self) -> list[int]:
        """As xDSL's, which loses its place if a space follows the last `x`."""
        sizes: list[int] = []
        while self._current_token.text == "?" or self._current_token.text[:1].isdigit():
            sizes.append(self.parse_shape_dimension())
            delimiter = self.pos
            if not self._parse_optional_shape_delimiter():
                break
            if self._current_token.text != "?" and not self._current_token.text[:1].isdigit():
                self._resume_from(delimiter)
        return sizes

    def _parse_space(self) -> tuple[int, int, Callable[[], AffineExpr]]:
        position = self.pos
        dims = self.parse_comma_separated_list(self.Delimiter.PAREN, self.parse_identifier)
        symbols: Sequence[str] = (
            self.parse_optional_comma_separated_list(self.Delimiter.SQUARE, self.parse_identifier) or []
        )
        names: dict[str, AffineExpr] = {name: AffineDimExpr(n) for n, name in enumerate(dims)}
        names |= {name: AffineSymExpr(n) for n, name in enumerate(symbols)}
        if len(names) != len(dims) + len(symbols):
            self.raise_error("a dim or a symbol is named twice", position)

        def parse_name() -> AffineExpr | None:
            position, name = self.pos, self.parse_optional_identifier()
            if name is not None and name not in names:
                self.raise_error(f"'{name}' is neither a dim nor a symbol", position)
            return None if name is None else names[name]

        return len(dims), len(symbols), lambda: parse_expression(self, parse_name)

    def parse_affine_map(self) -> AffineMap:
        dims, symbols, expression = self._parse_space()
        self.parse_punctuation("->")
        return AffineMap(dims, symbols, tuple(self.parse_comma_separated_list(self.Delimiter.PAREN, expression)))

    def parse_affine_set(self) -> AffineSet:
        dims, symbols, expression = self._parse_space()

        def constraint() -> AffineConstraintExpr:
            lhs = expression()
            first = next(
                (token for token in "<>" if self.parse_optional_characters(token)), None
            ) or self.parse_characters("=")
            kind = AffineConstraintKind(first + self.parse_characters("="))
            return AffineConstraintExpr(kind, lhs, expression(), canonicalize=False)

        self.parse_punctuation(":")
        return AffineSet(dims, symbols, tuple(self.parse_comma_separated_list(self.Delimiter.PAREN, constraint)))
