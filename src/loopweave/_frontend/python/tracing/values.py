"""The values that Python expressions have while they are compiled."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from loopweave._frontend.python.interface import ScalarKind
from loopweave._ir.indexing import values_in
from loopweave._support.symbolic import Dim, Expr

DType: TypeAlias = np.dtype[Any]
BOOL, INT, FLOAT, COMPLEX = (ScalarKind(np.dtype(name), True) for name in ("bool", "int64", "float64", "complex128"))


class Refusal(Exception):
    """The code that is being compiled is not accepted. The importer adds the place."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint
        self.calls: list[Any] = []
        """The locations of the calls that led there, from the outermost in."""


class DeadPath(Exception):
    """A run that gets here has failed, so nothing more is compiled for it."""


class StaleExpression(Exception):
    """An array was written between an expression that reads it and that expression's use."""


@dataclass(frozen=True)
class Constraints:
    """Whether affine expressions are all at least 0, or the opposite."""

    dims: tuple[Dim, ...]
    is_negated: bool = False


@dataclass(frozen=True, eq=False)
class Scalar:
    kind: ScalarKind
    data: Any
    """A Python number, an SSA value, an `Expr` for an int, `Constraints` for a bool, or a complex number's parts."""
    meaning: Dim | None = None
    """What an int in an SSA value is equal to."""
    when_true: tuple[Dim, ...] = ()
    """What is at least 0 if a bool is true."""
    when_false: tuple[Dim, ...] = ()

    @property
    def dtype(self) -> DType:
        return self.kind.dtype

    @property
    def is_constant(self) -> bool:
        return isinstance(self.data, int | float | complex)

    @property
    def python_value(self) -> Any:
        """Of a constant."""
        return self.data if self.kind.is_weak else self.dtype.type(self.data)


TRUE, FALSE = Scalar(BOOL, True), Scalar(BOOL, False)
ZERO, ONE = Scalar(INT, 0), Scalar(INT, 1)


def constant(number: Any) -> Scalar:
    if isinstance(number, np.generic):
        return Scalar(ScalarKind(number.dtype), number.item())
    if isinstance(number, bool):
        return Scalar(BOOL, number)
    if isinstance(number, int):
        return Scalar(INT, int(number))
    return Scalar(FLOAT, float(number)) if isinstance(number, float) else Scalar(COMPLEX, complex(number))


def integer(dim: Dim) -> Scalar:
    return Scalar(INT, dim)


def is_supported(dtype: DType) -> bool:
    return dtype.isnative and dtype.char in "?bBhHiIlLqQefdFD"


class Origin(Enum):
    ARGUMENT = auto()
    LOCAL = auto()
    CONSTANT = auto()
    SHARED = auto()
    PASSED = auto()
    """Made in a branch or a loop, and handed on. It may be the same memory as any other of these."""


@dataclass(eq=False)
class Buffer:
    memref: SSAValue
    dtype: DType
    sizes: tuple[Dim, ...] | None
    """None if they are not known."""
    origin: Origin
    source: Buffer | None = None
    """The buffer whose memory this one shows in another shape."""
    frozen_because: str = ""

    @property
    def root(self) -> Buffer:
        return self.source or self


@dataclass(frozen=True)
class Array:
    """A view. The element at some indices has the subscripts `starts`, plus each index times its axis's `steps`."""

    buffer: Buffer
    shape: tuple[Dim, ...]
    starts: tuple[Dim, ...]
    steps: tuple[tuple[Dim, ...], ...]

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def dims(self) -> list[Dim]:
        return [*self.shape, *self.starts, *(step for axis in self.steps for step in axis)]


@dataclass(frozen=True)
class Read:
    array: Array
    is_aligned: bool
    """Whether an element of the expression reads only the array's element at the same indices."""
    writes: int
    """How many stores to its memory had been compiled when Python would have read it."""


@dataclass(frozen=True, eq=False)
class Computed:
    """An array that is in no memory yet. It does not outlive the expression that makes it."""

    dtype: DType
    shape: tuple[Dim, ...]
    element: Callable[[Sequence[Dim]], Scalar]
    reads: tuple[Read, ...] = ()
    is_cheap: bool = False
    """Whether computing an element again costs no more than loading it."""
    view_of: Buffer | None = None
    """The buffer of which NumPy would give a view."""


@dataclass(frozen=True)
class Tuple:
    items: tuple[Value, ...]
    fields: tuple[str, ...] = ()
    is_list: bool = False


@dataclass(frozen=True)
class Span:
    """A `range` or a `slice`."""

    kind: type
    start: Value
    stop: Value
    step: Value


@dataclass(frozen=True, eq=False)
class Static:
    """An object that exists only while compiling: None, a string, a module, a type or a function."""

    value: Any


@dataclass(frozen=True, eq=False)
class Choice:
    """One of several values, of which the run decides. Exactly one of the tests holds.

    While a number is chosen, each option that is a number and no constant holds that number, cast to its own type.
    So `s = 0` and then `s += x` is a plain sum in the type of `x`, and its tests fall away unless they are needed.
    """

    options: tuple[Value, ...]
    tests: tuple[Scalar, ...]

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(option, Scalar) for option in self.options)


class Absent(Enum):
    UNBOUND = auto()
    UNUSED = auto()
    """No run reads it, so any value will do."""


Value: TypeAlias = Scalar | Array | Computed | Tuple | Span | Static | Choice | Absent
Number: TypeAlias = Scalar | Choice
Elements: TypeAlias = Array | Computed
NONE, EMPTY = Static(None), Tuple(())


def is_none(value: Value) -> bool:
    return isinstance(value, Static) and value.value is None


def is_number(value: Value) -> bool:
    return isinstance(value, Scalar) or (isinstance(value, Choice) and value.is_numeric)


def options_of(value: Value) -> Sequence[Any]:
    return value.options if isinstance(value, Choice) else (value,)


def parts_of(value: Value) -> Sequence[Value]:
    if isinstance(value, Tuple):
        return value.items
    if isinstance(value, Span):
        return value.start, value.stop, value.step
    if isinstance(value, Choice):
        return *value.options, *value.tests
    return value.data if isinstance(value, Scalar) and isinstance(value.data, tuple) else ()


def arrays_in(value: Value) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    for part in parts_of(value):
        yield from arrays_in(part)


def ssa_values_in(value: Value) -> Iterator[SSAValue]:
    if isinstance(value, Array):
        yield value.buffer.memref
        yield from values_in(*value.dims)
    elif isinstance(value, Scalar):
        if isinstance(value.data, SSAValue):
            yield value.data
        elif isinstance(value.data, Expr):
            yield from values_in(value.data)
        elif isinstance(value.data, Constraints):
            yield from values_in(*value.data.dims)
    for part in parts_of(value):
        yield from ssa_values_in(part)


def identity(value: Value) -> Hashable:
    """Values with equal identities are the same in every run."""
    if parts := parts_of(value):
        traits = (value.fields, value.is_list) if isinstance(value, Tuple) else getattr(value, "kind", None)
        return type(value).__name__, traits, tuple(map(identity, parts))
    if isinstance(value, Scalar):
        return value.kind, repr(value.data) if value.is_constant else value.data, value.meaning
    if isinstance(value, Static):
        return Static, value.value if isinstance(value.value, str) else id(value.value)
    return value


def describe(value: Value) -> str:
    """For messages."""
    if isinstance(value, Scalar):
        return f"a Python {type(value.dtype.type().item()).__name__}" if value.kind.is_weak else f"a {value.dtype}"
    if isinstance(value, Array | Computed):
        return f"a {len(value.shape)}-dimensional array of {value.dtype}"
    if isinstance(value, Tuple):
        return "a list" if value.is_list else "a tuple"
    if isinstance(value, Span):
        return f"a {value.kind.__name__}"
    if isinstance(value, Choice):
        return " or ".join(dict.fromkeys(map(describe, value.options)))
    if isinstance(value, Absent):
        return "an unbound variable"
    name = getattr(value.value, "__name__", None)
    return "None" if value.value is None else f"'{name}'" if name else f"a {type(value.value).__name__}"
