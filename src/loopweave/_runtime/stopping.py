"""Python's side of stopping a run. native/watch.h has the other.

About ten times a second, the thread that is in a long run takes the GIL, runs the handlers of any signals, and calls
`keep_watching`. An exception from either ends the run.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from loopweave._support.errors import Terminated

_condition: ContextVar[Callable[[], object] | None] = ContextVar("condition", default=None)


def keep_watching() -> bool:
    """False if nothing can stop this run, which then need not wait for the GIL again."""
    if (must_stop := _condition.get()) is None:
        return threading.current_thread() is threading.main_thread()
    if must_stop():
        raise Terminated("the run was stopped, since the terminate flag is set")
    return True


@contextmanager
def stopping_when(condition: Callable[[], object]) -> Iterator[None]:
    """Runs of this thread raise `Terminated` once the condition holds."""
    token = _condition.set(condition)
    try:
        keep_watching()
        yield
    finally:
        _condition.reset(token)


def address_in_python(name: str) -> int:
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


# In the order of `lw_watch_api`.
_FUNCTIONS = (
    *("Py_IsInitialized", "PyEval_SaveThread", "PyEval_RestoreThread"),
    *("PyErr_CheckSignals", "PyObject_CallNoArgs", "Py_DecRef"),
)
WATCH_API = (*map(address_in_python, _FUNCTIONS), id(keep_watching), id(True))
