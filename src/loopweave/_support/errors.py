"""The errors that a user's model, input or options can cause, and the one for our own bugs."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_BUGS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
)


class LoopweaveError(Exception):
    """Base of every error that a user's model, input or options can cause."""

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message if hint is None else f"{message}\n  hint: {hint}")


class ModelError(LoopweaveError):
    """The model cannot be read or compiled."""


class LocatedError(ModelError):
    """A fault in MLIR text. The message starts with the file, the line and the column."""


class InputError(LoopweaveError):
    """The feeds of one run do not suit the model. The model stays usable."""


class BackendError(LoopweaveError):
    """LLVM failed, or the system refused a resource."""


class InternalError(LoopweaveError):
    """A bug in loopweave. Its cause is the original exception. No handler of a `ModelError` may take it for one."""


@contextmanager
def reporting_bugs(place: Callable[[], str]) -> Iterator[None]:
    """Python's own exceptions say nothing about a model, so they are ours."""
    try:
        yield
    except _BUGS as error:
        raise InternalError(
            f"{place()}: internal error: {type(error).__name__}: {error}",
            hint="this is a bug in loopweave; please report it with the traceback",
        ) from error


def whole_number(value: Any, what: str, least: int, most: int) -> int:
    try:
        if not isinstance(value, bool) and least <= (number := operator.index(value)) <= most:
            return number
    except TypeError:
        pass
    raise LoopweaveError(f"{what} must be a whole number from {least} to {most}, not {value!r}")
