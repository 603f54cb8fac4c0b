"""Python's side of native/kernel_python.c: the tables by which it matches arguments and wraps results."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Sequence
from ctypes import PYFUNCTYPE, c_int64, c_void_p, py_object
from typing import Any

import numpy as np

from loopweave._driver.kernels.arguments import WEAK_TYPES, leaves_of
from loopweave._driver.kernels.compiled import MODES, Convention, array_count, parameter_words
from loopweave._frontend.python.interface import ArrayKind, ConstantKind, ConstantResult, Kind, Mode, TupleKind
from loopweave._runtime.code import Code
from loopweave._runtime.device.calls import DEVICE_FUNCTIONS, DeviceCalls
from loopweave._runtime.native_program import PROGRAM_FUNCTIONS, NativeProgram, Segment
from loopweave._runtime.stopping import WATCH_API, address_in_python

FUNCTIONS = (*PROGRAM_FUNCTIONS, "lw_call_kernel")
SPANS_MEET, REPEATS_ELEMENTS = -1, -2
"""Why the code was not run, beside the statuses of a run."""

_ARRAY, _NUMBER, _INTEGER, _CONSTANT, _TUPLE = range(5)
_NO_PARAMETER = [0] * 5
_CALL = PYFUNCTYPE(py_object, c_void_p, py_object)
_BYTE = np.dtype(np.uint8)
# In the order of `python_api`.
_PYTHON_FUNCTIONS = (
    "PyTuple_Size",
    "PyTuple_GetItem",
    "PyLong_AsLongLongAndOverflow",
    "PyList_New",
    "PyList_SetItem",
    "Py_BuildValue",
    "Py_IncRef",
    "Py_DecRef",
    "PyEval_SaveThread",
    "PyEval_RestoreThread",
)
_NUMPY_FUNCTIONS = {"PyArray_Scalar": 60, "PyArray_NewFromDescr": 94, "PyArray_SetBaseObject": 282}


def _words(values: Sequence[int]) -> ctypes.Array[c_int64]:
    return (c_int64 * len(values))(*values)


def _make_python_api() -> ctypes.Array[c_int64]:
    open_capsule = PYFUNCTYPE(c_void_p, py_object, c_void_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    table = open_capsule(np._core._multiarray_umath._ARRAY_API, None)  # type: ignore[attr-defined]
    numpy_functions = ctypes.cast(table, ctypes.POINTER(c_int64))
    return _words([
        object.__basicsize__,
        *map(id, (None, NotImplemented, np.ndarray, tuple, _BYTE)),
        *map(address_in_python, _PYTHON_FUNCTIONS),
        *(numpy_functions[number] for number in _NUMPY_FUNCTIONS.values()),
        *WATCH_API,
    ])  # fmt: skip


_python_api = _make_python_api()


class LoadedCode:
    """A kernel's native program, which is closed when nothing uses it."""

    def __init__(self, code: Code, threads: int) -> None:
        self.native = NativeProgram(code, [Segment(np.zeros(0, np.uint8))], threads)
        self.call = _CALL(code.addresses["lw_call_kernel"])
        self.device_calls = DeviceCalls(self.native, code) if DEVICE_FUNCTIONS[0] in code.addresses else None
        # At exit a daemon thread may still be in a run, so the code then stays.
        weakref.finalize(self, self.native.close).atexit = False
        self.native.open()


class Entry:
    """The ways into one mode of a kernel. Each takes the tuple of arguments, and answers as `lw_call_kernel` does.

    `tested` takes only arguments of just these kinds whose spans lie apart. `trusted` leaves that to its caller.
    """

    def __init__(self, code: LoadedCode, mode: Mode, kinds: tuple[Kind, ...], convention: Convention) -> None:
        self.code, self.convention = code, convention
        # The tables hold only the addresses of these.
        self._kinds, self._tables = kinds, list[Any]()
        results: list[int] = []
        for result in convention.results:
            rank = -1 if result.shape is None else len(result.shape)
            results += [id(result.dtype), rank, self._table(result.shape or ())]
        returns_none = convention.description.outcomes == (ConstantResult(None),)
        written = convention.written_leaves(kinds)
        is_written = [number in written for number, _ in enumerate(leaves_of(kinds))]
        start = [ctypes.addressof(_python_api), ctypes.addressof(code.native.program), MODES.index(mode)]
        rest = [
            *(array_count(kinds), convention.word_count(kinds), self._table(_patterns(TupleKind(kinds), is_written))),
            *(-1 if returns_none else len(convention.results), self._table(results)),
        ]
        self.tested = functools.partial(code.call, c_void_p(self._table([*start, 1, *rest])))
        self.trusted = functools.partial(code.call, c_void_p(self._table([*start, 0, *rest])))

    def _table(self, values: Sequence[int]) -> int:
        self._tables.append(table := _words(values))
        return ctypes.addressof(table)


def _patterns(kind: Kind, is_written: list[bool]) -> list[int]:
    """It takes an item of `is_written` for each leaf."""
    if isinstance(kind, TupleKind):
        items = [word for item in kind.items for word in _patterns(item, is_written)]
        return [_TUPLE, len(kind.items), *_NO_PARAMETER, *items]
    writes = is_written.pop(0)
    if isinstance(kind, ConstantKind):
        return [_CONSTANT, id(kind.value), *_NO_PARAMETER]
    if isinstance(kind, ArrayKind):
        return [_ARRAY, ord(kind.dtype.kind), *parameter_words(kind, writes)]
    python_type = WEAK_TYPES[kind.dtype] if kind.is_weak else kind.dtype.type
    return [_INTEGER if python_type in (int, bool) else _NUMBER, id(python_type), *parameter_words(kind, False)]
