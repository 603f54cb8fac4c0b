"""Digests a function with all that it refers to, for the disk cache. It loads nothing of the compiler."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_MISSING = object()
_STANDARD_FOLDER = os.path.dirname(os.__file__)
_MAX_WATCHED_BYTES = 1 << 16


def function_of(value: Any) -> FunctionType | None:
    """The Python function that a call of `value` runs, if it is one or a kernel."""
    found = value if isinstance(value, FunctionType) else getattr(value, "python_function", None)
    return found if isinstance(found, FunctionType) else None


_OWN_KERNELS = ("loopweave._frontend.onnx.ops.", "loopweave._driver.language.")


def is_library(value: Any) -> bool:
    """Of a module, a class or a function. A user's own `signal.py` is none, so the place of its file counts too."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    package = name.partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in ("numpy", "loopweave") and not name.startswith(_OWN_KERNELS)
    namespace = value.__globals__ if isinstance(value, FunctionType) else vars(sys.modules.get(name, sys))
    return str(namespace.get("__file__") or _STANDARD_FOLDER).startswith(_STANDARD_FOLDER)


@dataclass
class References:
    digest: bytes = b""
    exceptions: dict[str, type[BaseException]] = field(default_factory=dict)
    """The classes of exceptions that are named, for `exception_for`."""
    names: list[tuple[dict[str, Any], str, Any]] = field(default_factory=list)
    cells: list[tuple[CellType, Any]] = field(default_factory=list)
    arrays: list[tuple[np.ndarray[Any, Any], bytes]] = field(default_factory=list)
    lists: list[tuple[list[Any], list[Any]]] = field(default_factory=list)

    def are_current(self) -> bool:
        """Whether each global and captured variable still has its value. Large arrays are not read again."""
        for namespace, name, value in self.names:
            if namespace.get(name, _MISSING) is not value:
                return False
        for cell, value in self.cells:
            if _contents(cell) is not value:
                return False
        for array, contents in self.arrays:
            if array.tobytes() != contents:
                return False
        for items, before in self.lists:
            if len(items) != len(before) or any(now is not then for now, then in zip(items, before)):
                return False
        return True


def references_of(*values: Any) -> References:
    """`values` are a function, and any arguments that are compiled into it."""
    walk = _Walk()
    for value in values:
        walk.add(value, ())
    walk.found.digest = walk.hash.digest()
    return walk.found


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


class _Walk:
    def __init__(self) -> None:
        self.found, self.hash = References(), hashlib.sha256()
        self._seen: dict[tuple[int, tuple[str, ...]], int] = {}

    def _note(self, *parts: Any) -> None:
        self.hash.update(repr(parts).encode(errors="backslashreplace"))

    def _is_new(self, value: Any, attributes: tuple[str, ...] = ()) -> bool:
        count = len(self._seen)
        number = self._seen.setdefault((id(value), attributes), count)
        self._note(number)
        return number == count

    def add(self, value: Any, attributes: tuple[str, ...]) -> None:
        """`attributes` are the names that the code which sees `value` may look up in it."""
        if value is None or isinstance(
            value, int | float | complex | str | bytes | np.generic | np.dtype | range | slice
        ):
            self._note(type(value).__name__, value)
        elif isinstance(value, np.ndarray):
            self._array(value)
        elif isinstance(value, tuple | list):
            self._note(type(value).__name__, len(value), getattr(value, "_fields", ()))
            if isinstance(value, list):
                if not self._is_new(value, attributes):
                    return
                self.found.lists.append((value, list(value)))
            for item in value:
                self.add(item, attributes)
        elif isinstance(value, dict | set | frozenset):
            self._collection(value, attributes)
        elif (function := function_of(value)) is not None and not is_library(function):
            self._note(type(value).__name__)
            self._function(function)
        else:
            self._object(value, attributes)

    def _collection(self, value: dict[Any, Any] | set[Any] | frozenset[Any], attributes: tuple[str, ...]) -> None:
        """No kernel reads one, but other functions are digested too."""
        if self._is_new(value, attributes):
            for key in sorted(value, key=repr):
                self.add(key, attributes)
                if isinstance(value, dict):
                    self.add(value[key], attributes)
                    self.found.names.append((value, key, value[key]))

    def _array(self, array: np.ndarray[Any, Any]) -> None:
        self._note(array.dtype, array.shape)
        self.hash.update(contents := array.tobytes())
        if len(contents) <= _MAX_WATCHED_BYTES:
            self.found.arrays.append((array, contents))

    def _object(self, value: Any, attributes: tuple[str, ...]) -> None:
        module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        self._note(type(value).__name__, module, getattr(value, "__qualname__", getattr(value, "__name__", None)))
        if isinstance(value, type) and issubclass(value, BaseException):
            self.found.exceptions[value.__name__] = value
        elif isinstance(value, ModuleType | type) and is_library(value):
            return
        elif type(value).__module__.startswith(("numpy", "loopweave")):
            self._note(repr(value) if " at 0x" not in repr(value) else "")
        elif self._is_new(value, attributes):
            namespace = getattr(value, "__dict__", {})
            for name in attributes:
                if (found := getattr(value, name, _MISSING)) is not _MISSING and not _is_method(found):
                    self._note(name)
                    self.add(found, attributes)
                    if name in namespace:
                        self.found.names.append((namespace, name, namespace[name]))

    def _function(self, function: FunctionType) -> None:
        if not self._is_new(function):
            return
        names: dict[str, None] = {}
        for code in _codes_in(function.__code__):
            names.update(dict.fromkeys(code.co_names))
            self._note(code.co_code, code.co_names, code.co_varnames, code.co_freevars, code.co_exceptiontable)
            self._note(code.co_filename, code.co_firstlineno, code.co_linetable)
            self._note(code.co_argcount, code.co_kwonlyargcount, code.co_flags)
            self._note(*(_stable(constant) for constant in code.co_consts))
        attributes = tuple(names)
        self.add(function.__defaults__, attributes)
        self.add(tuple((function.__kwdefaults__ or {}).items()), attributes)
        for cell in function.__closure__ or ():
            self.found.cells.append((cell, value := _contents(cell)))
            self.add(value, attributes)
        for name in attributes:
            if (value := function.__globals__.get(name, _MISSING)) is not _MISSING:
                self._note(name)
                self.add(value, attributes)
                if not (isinstance(value, ModuleType) and is_library(value)):
                    self.found.names.append((function.__globals__, name, value))


def _is_method(value: Any) -> bool:
    return hasattr(value, "__self__") and not isinstance(value.__self__, ModuleType)


def _stable(constant: Any) -> Any:
    """The text of a code object has its address, and the order of a set differs between processes."""
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    return constant.co_name if isinstance(constant, CodeType) else constant
