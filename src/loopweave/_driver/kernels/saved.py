"""A kernel that `loopweave.load` gives. It needs nothing of the compiler."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from loopweave._driver.kernels.arguments import WEAK_TYPES, accept, binder_for, kind_of
from loopweave._driver.kernels.compiled import from_json, label_of
from loopweave._driver.kernels.entry import FUNCTIONS, Entry, LoadedCode
from loopweave._driver.kernels.variant import Variant
from loopweave._frontend.python.interface import ArrayKind, ConstantKind, Kind, ScalarKind, TupleKind
from loopweave._frontend.python.references import References
from loopweave._runtime.saved.file import SavedFile
from loopweave._support.errors import InputError


class SavedKernel:
    """It takes what the function took when it was saved. An array of another layout goes through a copy."""

    def __init__(self, file: SavedFile) -> None:
        self._file, manifest = file, file.manifest
        self.__name__: str = manifest["name"]
        parameters = [
            inspect.Parameter(name, kind, default=default[0] if default else inspect.Parameter.empty)
            for name, kind, *default in manifest["parameters"]
        ]
        self.__signature__ = inspect.Signature(parameters)
        self._names, self._bind = tuple(self.__signature__.parameters), binder_for(self.__name__, self.__signature__)
        kinds, convention = from_json(manifest["kinds"]), from_json(manifest["convention"])
        threads = file.thread_count()
        code = LoadedCode(file.open_code(FUNCTIONS), threads)
        self._variant = Variant(kinds, self._names, References(), lambda mode: Entry(code, mode, kinds, convention))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        arguments, variant = self._bind(*arguments, **keywords), self._variant
        answer = variant.attempt(arguments)
        if answer is None:
            return None
        if answer is not NotImplemented:
            return variant.finish(answer, arguments)
        accepted = tuple(map(_as_saved, map(accept, arguments, self._names), variant.kinds, self._names))
        return variant.call(accepted, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedKernel, (self._file,)

    def __repr__(self) -> str:
        return f"<loopweave saved kernel {self.__name__}{self.__signature__}>"


def _as_saved(value: Any, wanted: Kind, name: str) -> Any:
    """A number is converted if NumPy would take it for one of the type that was saved."""
    found = kind_of(value, lambda _: False)
    match wanted, found:
        case ArrayKind() as saved, ArrayKind() as given if (saved.dtype, saved.rank) == (given.dtype, given.rank):
            return value
        case ScalarKind() as number, ScalarKind() if np.result_type(value, number.dtype) == number.dtype:
            return WEAK_TYPES[number.dtype](value) if number.is_weak else number.dtype.type(value)
        case TupleKind() as items, TupleKind() as others if len(items.items) == len(value):
            if items.fields and others.fields and items.fields != others.fields:
                raise InputError(f"argument {name!r} must have the fields {items.fields}, not {others.fields}")
            return tuple(
                _as_saved(each, kind, f"{name}[{n}]") for n, (each, kind) in enumerate(zip(value, items.items))
            )
        case ConstantKind(value=label), ConstantKind() if label == label_of(value):
            return value
    if isinstance(found, ConstantKind):
        found = ConstantKind(label_of(value))
    raise InputError(f"argument {name!r} must be {_described(wanted)}, as when it was saved, not {_described(found)}")


def _described(kind: Kind) -> str:
    if isinstance(kind, ArrayKind):
        return f"a {kind.rank}-dimensional array of {kind.dtype}"
    if isinstance(kind, ScalarKind):
        return f"a number of the type {kind.dtype}"
    return f"a tuple of {len(kind.items)}" if isinstance(kind, TupleKind) else str(kind.value)
