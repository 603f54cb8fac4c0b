"""What the front end for Python is asked for and what it gives, as plain data. It loads nothing of the compiler."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

ENTRY = "kernel"
"""The name of the `func.func`."""


class Mode(Enum):
    FAST = "fast"
    """Assumes what it can about sizes and integer arguments, and tests that before it has any effect."""
    GENERAL = "general"
    OVERLAPPING = "overlapping"
    """For a written argument that may share memory with another, or with itself."""


class Layout(Enum):
    C = "C"
    """A dense memref."""
    FORTRAN = "F"
    """A dense memref of the transposed array."""
    ROWS = "rows"
    """A strided memref whose last stride is 1. The others are dynamic, and the offset is 0."""
    STRIDED = "strided"
    """All strides are dynamic."""


@dataclass(frozen=True)
class ScalarKind:
    """One parameter of the function, or two for a complex number. A weak int is an `index`."""

    dtype: np.dtype[Any]
    is_weak: bool = False
    """Whether it is Python's own bool, int, float or complex."""


@dataclass(frozen=True)
class ArrayKind:
    """One memref with dynamic sizes. One of complex numbers holds floats, and has a further last axis of size 2."""

    dtype: np.dtype[Any]
    rank: int
    layout: Layout


@dataclass(frozen=True)
class ConstantKind:
    """An argument that is compiled in and has no parameter: None, a string, a type or a function."""

    value: Any


@dataclass(frozen=True)
class TupleKind:
    """The parameters of its items, in order."""

    items: tuple[Kind, ...]
    fields: tuple[str, ...] = ()
    """Of a named tuple."""


Kind: TypeAlias = ScalarKind | ArrayKind | ConstantKind | TupleKind


@dataclass(frozen=True)
class ScalarResult:
    kind: ScalarKind
    position: int
    """Among the function's results. An imaginary part comes next."""


@dataclass(frozen=True)
class View:
    """Part of a memref. Each number is the position of an `index` among the function's results."""

    starts: tuple[int, ...]
    """The first element's subscripts in the memref."""
    sizes: tuple[int, ...]
    steps: tuple[tuple[int, ...], ...]
    """For each axis of the view, how each subscript of the memref grows along it."""


@dataclass(frozen=True)
class ArrayResult:
    dtype: np.dtype[Any]
    position: int
    """Of the memref: among the function's parameters if `is_argument`, and else among its results."""
    is_argument: bool
    view: View | None = None
    """None stands for the very argument, or for the whole of a new array."""
    is_transposed: bool = False
    """Whether it is an argument in Fortran's order, so that the memref's axes are the array's reversed."""


@dataclass(frozen=True)
class ConstantResult:
    value: str | None


@dataclass(frozen=True)
class TupleResult:
    items: tuple[Result, ...]


Result: TypeAlias = ScalarResult | ArrayResult | ConstantResult | TupleResult


@dataclass(frozen=True)
class Description:
    """All that a caller needs to know of the function."""

    names: tuple[str, ...]
    """Of each parameter."""
    written: frozenset[int]
    """The parameters whose elements it may change."""
    outcomes: tuple[Result, ...]
    """The forms that its result can take. If there are several, the function's first result says which it has."""


@dataclass(frozen=True)
class Imported:
    module: ModuleOp
    """The function `ENTRY`, with the globals and the unmasked functions that it uses."""
    description: Description
    sources: Mapping[str, Sequence[str]]
    """The lines of each file that a location names."""


@dataclass(frozen=True)
class Step:
    """One line of a schedule. A part of a loop that was split is named like `i.tiles` or `i.points`."""

    action: str
    loops: tuple[str, ...]
    size: int = 0


def result_of(outcomes: Sequence[Result], results: Sequence[Any], parameters: Sequence[Any]) -> Any:
    """What the Python function returns, from the function's results and parameters as numbers and arrays."""
    return _assembled(outcomes[int(results[0]) if len(outcomes) > 1 else 0], results, parameters)


def _assembled(result: Result, results: Sequence[Any], parameters: Sequence[Any]) -> Any:
    if isinstance(result, ConstantResult):
        return result.value
    if isinstance(result, TupleResult):
        return tuple(_assembled(item, results, parameters) for item in result.items)
    if isinstance(result, ScalarResult):
        number, dtype = results[result.position], result.kind.dtype
        if dtype.kind == "c":
            number = complex(number, results[result.position + 1])
        # The IR's integers have no sign, so one may arrive as its twin of the other kind.
        typed = np.array(number).astype(dtype)[()]
        return typed.item() if result.kind.is_weak else typed
    if result.is_argument:
        array = parameters[result.position]
    else:
        array = results[result.position].view(result.dtype)
        array = array[..., 0] if result.dtype.kind == "c" else array
    if (view := result.view) is None:
        return array
    array = np.asarray(array).T if result.is_transposed else np.asarray(array)
    shape = [int(results[size]) for size in view.sizes]
    if 0 in shape:
        return np.empty(shape, array.dtype)
    corner: Any = (*(slice(int(results[start]), None) for start in view.starts), ...)
    first = array[corner]
    strides = [sum(int(results[step]) * stride for step, stride in zip(axis, array.strides)) for axis in view.steps]
    return np.lib.stride_tricks.as_strided(first, shape, strides)


def assert_message(exception: str, file: str, line: int, problem: str) -> str:
    return f"{exception}: {file}:{line}: {problem}"


def exception_for(message: str, own: Mapping[str, type[BaseException]]) -> BaseException | None:
    """What a failed `cf.assert` stands for, if the front end wrote it. `own` has the classes that Python lacks."""
    name, _, text = message.partition(": ")
    kind = own.get(name) or getattr(builtins, name, None)
    return kind(text) if isinstance(kind, type) and issubclass(kind, BaseException) else None
