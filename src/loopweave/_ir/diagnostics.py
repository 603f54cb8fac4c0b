"""Errors and remarks about IR, each at a place in its source."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from xdsl.dialects.builtin import FileLineColLoc, NameLoc, NoneAttr, StringAttr
from xdsl.ir import Operation

from loopweave._ir.nesting import ancestors, symbol_name
from loopweave._support.errors import LocatedError, ModelError

_MAX_SHOWN_COLUMNS = 240


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    message: str
    line: int
    """From 1. It is 0 for an op that the compiler made from nothing."""
    column: int
    notes: tuple[Diagnostic, ...] = ()
    origin: str = ""
    """The ONNX node that it is about, where there is no text."""
    function: str = ""
    file: str = ""

    def format(self, name: str, lines: Sequence[str]) -> str:
        if not 0 < self.line <= len(lines):
            place = f"{name}, {self.origin}" if self.origin else name
            parts = [f"{place}: {self.severity}: {self.message}"]
        else:
            skipped = max(self.column - _MAX_SHOWN_COLUMNS // 2, 0)
            shown = lines[self.line - 1][skipped : skipped + _MAX_SHOWN_COLUMNS].rstrip("\r")
            indent = "".join(c if c == "\t" else " " for c in shown[: self.column - 1 - skipped])
            parts = [f"{name}:{self.line}:{self.column}: {self.severity}: {self.message}", shown, f"{indent}^"]
        return "\n".join([*parts, *(note.format(name, lines) for note in self.notes)])


def _nearest_place(op: Operation | None) -> FileLineColLoc | None:
    while op is not None:
        if isinstance(op.location, FileLineColLoc):
            return op.location
        op = op.parent_op()
    return None


def position_of(op: Operation | None) -> tuple[int, int]:
    place = _nearest_place(op)
    return (0, 0) if place is None else (place.line.data, place.column.data)


@functools.lru_cache(maxsize=1024)
def location_of(origin: str) -> NameLoc:
    """For the ops that an ONNX node becomes."""
    return NameLoc(StringAttr(origin), NoneAttr())


def origin_of(op: Operation) -> str:
    return op.location.desc.data if isinstance(op.location, NameLoc) else ""


def place_of(op: Operation) -> str:
    return origin_of(op) or ":".join(map(str, position_of(op)))


def _diagnostic(severity: str, op: Operation, message: str, notes: tuple[Diagnostic, ...] = ()) -> Diagnostic:
    names = (symbol_name(parent) for parent in (op, *ancestors(op)))
    function, file = next(filter(None, names), ""), "" if (place := _nearest_place(op)) is None else place.filename.data
    return Diagnostic(severity, message, *position_of(op), notes, origin_of(op), function, file)


def placed(op: Operation, problem: str) -> str:
    """The text of an error at run time."""
    place = op.location
    if not isinstance(place, FileLineColLoc):
        return problem
    return f"{place.filename.data}:{place.line.data}:{place.column.data}: {problem}"


class IRError(ModelError):
    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(f"{diagnostic.origin}: {diagnostic.message}" if diagnostic.origin else diagnostic.message)
        self.diagnostic = diagnostic


def error_at(op: Operation, message: str, *notes: tuple[Operation, str]) -> IRError:
    return IRError(_diagnostic("error", op, message, tuple(_diagnostic("note", *note) for note in notes)))


@contextmanager
def within_limits(op: Operation) -> Iterator[None]:
    """Blames `op` for index arithmetic that grows past what the symbolic expressions can hold."""
    try:
        yield
    except (OverflowError, RecursionError):
        raise error_at(op, "the index arithmetic here is too large, or nests too deeply") from None


@contextmanager
def showing_source(name: str, text: str) -> Iterator[None]:
    try:
        yield
    except IRError as error:
        raise LocatedError(error.diagnostic.format(name, text.split("\n"))) from None


_remarks: ContextVar[list[Diagnostic] | None] = ContextVar("remarks", default=None)


def remark(op: Operation, message: str) -> None:
    if (remarks := _remarks.get()) is not None:
        remarks.append(_diagnostic("remark", op, message))


def remark_on(origin: str, message: str) -> None:
    """About an ONNX node that has no ops yet."""
    if (remarks := _remarks.get()) is not None:
        remarks.append(Diagnostic("remark", message, 0, 0, origin=origin))


def warn(op: Operation, message: str) -> None:
    """It goes with the remarks where those are collected, and else is a Python warning."""
    if (remarks := _remarks.get()) is not None:
        remarks.append(_diagnostic("warning", op, message))
    else:
        warnings.warn(placed(op, message), stacklevel=2)


@contextmanager
def collecting_remarks() -> Iterator[list[Diagnostic]]:
    remarks: list[Diagnostic] = []
    token = _remarks.set(remarks)
    try:
        yield remarks
    finally:
        _remarks.reset(token)
