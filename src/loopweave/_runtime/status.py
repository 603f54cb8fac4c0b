"""The status codes by which native code reports an error, and the exception for each."""

from enum import IntEnum

from loopweave._support.errors import BackendError, LoopweaveError, RunError

MESSAGE_BYTES = 1024
NO_MEMORY = "out of memory"
NEEDS_OWN_COMPILE = "these sizes need a compile of their own"


class Status(IntEnum):
    """`lw_status` in native/runtime.h has the same numbers."""

    OK = 0
    BAD_ARGUMENT = 1
    OUT_OF_MEMORY = 2
    UNSUPPORTED_PROCESSOR = 3
    DAMAGED = 4
    GPU_FAILURE = 5
    BROKEN_ASSUMPTION = 6
    STOPPED = 7
    """A C program never sees this one, or the one before."""


class BrokenAssumption(RunError):
    """The model may be valid at these sizes, but its code was compiled on the assumption of others."""


def error_for(status: int, message: bytes) -> LoopweaveError:
    text = message.decode(errors="replace")
    if status == Status.BROKEN_ASSUMPTION:
        return BrokenAssumption(text)
    return RunError(text) if status == Status.BAD_ARGUMENT else BackendError(text)
