"""The errors that a user's model, input or options can cause, and the one for our own bugs."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from loopweave._support import ort_errors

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


class ModelError(LoopweaveError, ort_errors.Fail, ort_errors.InvalidGraph):
    """The model cannot be read or compiled."""


class MissingModel(ModelError, ort_errors.NoSuchFile):
    """Its file cannot be opened."""


class NotAModel(ModelError, ort_errors.InvalidProtobuf):
    """The file holds something else."""


class LoadCancelled(LoopweaveError, ort_errors.ModelLoadCanceled):
    """A session's options asked for that."""


class LocatedError(ModelError):
    """A fault in MLIR text. The message starts with the file, the line and the column."""


class InputError(LoopweaveError, ort_errors.InvalidArgument):
    """The feeds of one run do not suit the model. The model stays usable."""


class MissingInput(InputError, ValueError):
    """One of the feeds is not there."""


class RunError(InputError, ort_errors.Fail, ort_errors.RuntimeException):
    """A node cannot work on what it got. ONNX Runtime's class for that differs from op to op."""


class Terminated(LoopweaveError, ort_errors.Fail):
    """The run was asked to stop. The model stays usable."""


class UsageError(InputError, RuntimeError):
    """A part of ONNX Runtime's interface was misused, or asked for what we cannot do."""


class MissingEntry(UsageError, KeyError):
    """The options have no such entry."""


class BackendError(LoopweaveError, ort_errors.Fail, ort_errors.RuntimeException):
    """LLVM failed, or the system refused a resource."""


class InternalError(LoopweaveError, ort_errors.Fail):
    """A bug in loopweave. Its cause is the original exception. No handler of a `ModelError` may take it for one."""


@contextmanager
def reporting_bugs(place: Callable[[], str]) -> Iterator[None]:
    """Python's own exceptions say nothing about a model, so they are ours."""
    try:
        yield
    except LoopweaveError:
        raise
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
