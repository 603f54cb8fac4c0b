"""A kernel's code, and the plain data by which it is called. The cache and saved libraries store that as JSON."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from loopweave._driver.kernels.arguments import leaves_of, parameter_leaves, parts_of
from loopweave._frontend.python import interface
from loopweave._frontend.python.interface import ArrayKind, ConstantKind, Description, Kind, Layout, ScalarKind

_LAYOUTS = (Layout.C, Layout.FORTRAN, Layout.ROWS, Layout.STRIDED)
MODES = (interface.Mode.FAST, interface.Mode.GENERAL, interface.Mode.OVERLAPPING)
"""These and the layouts are numbered as in native/kernel.h."""


@dataclass(frozen=True)
class ResultType:
    """Of one of the code's results. Its integers all count as signed."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None
    """None for a scalar, and -1 for a dynamic size."""

    @property
    def words(self) -> int:
        return 1 + (self.shape or ()).count(-1)


@dataclass(frozen=True)
class Convention:
    """How one function takes and gives its values."""

    description: Description
    results: tuple[ResultType, ...]

    def written_leaves(self, kinds: Sequence[Kind]) -> set[int]:
        leaves = parameter_leaves(kinds)
        return {leaves[parameter] for parameter in self.description.written}

    def word_count(self, kinds: Sequence[Kind]) -> int:
        """Of the whole argument buffer, which native/kernel.h describes."""
        count = 3 + sum(result.words for result in self.results)
        for kind in leaves_of(kinds):
            if isinstance(kind, ScalarKind):
                count += parts_of(kind.dtype)
            elif isinstance(kind, ArrayKind):
                count += 2 + (2 * kind.rank + 1 if kind.layout in (Layout.ROWS, Layout.STRIDED) else kind.rank)
        return count


@dataclass(frozen=True)
class Compiled:
    objects: tuple[bytes, ...]
    convention: Convention


def array_count(kinds: Sequence[Kind]) -> int:
    return sum(isinstance(kind, ArrayKind) for kind in leaves_of(kinds))


def parameter_words(kind: ArrayKind | ScalarKind, is_written: bool) -> list[int]:
    """An `lw_parameter` of native/kernel.h."""
    geometry = (kind.rank, _LAYOUTS.index(kind.layout)) if isinstance(kind, ArrayKind) else (0, 0)
    return [kind.dtype.itemsize, parts_of(kind.dtype), *geometry, int(is_written)]


def label_of(constant: Any) -> str:
    """Its text, which is the same in every process."""
    return repr(constant) if isinstance(constant, str) else re.sub(" at 0x[0-9a-f]+", "", repr(constant))


def to_json(value: Any) -> Any:
    """A constant argument leaves only its label."""
    if isinstance(value, ConstantKind):
        return {"class": "ConstantKind", "value": label_of(value.value)}
    if isinstance(value, np.dtype):
        return {"class": "dtype", "name": value.name}
    if isinstance(value, Enum):
        return {"class": type(value).__name__, "value": value.value}
    if isinstance(value, frozenset):
        return {"class": "frozenset", "items": sorted(value)}
    if dataclasses.is_dataclass(value):
        fields = {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"class": type(value).__name__, **fields}
    return [*map(to_json, value)] if isinstance(value, tuple) else value


def from_json(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(map(from_json, data))
    if not isinstance(data, dict):
        return data
    fields = {name: from_json(value) for name, value in data.items() if name != "class"}
    if data["class"] == "dtype":
        return np.dtype(fields["name"])
    if data["class"] == "frozenset":
        return frozenset(fields["items"])
    own = {"Convention": Convention, "ResultType": ResultType}
    return (own.get(data["class"]) or getattr(interface, data["class"]))(**fields)
