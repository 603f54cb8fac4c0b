"""The table of ONNX ops. An op is a function of its inputs, with its attributes as keyword arguments.

Two further keywords are passed to the functions that ask for them: `opset`, the model's version of the
op's domain, and `outputs`, the number of outputs that the node has. A node is checked against the
function's annotations before the call.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from loopweave._frontend.onnx.values import Value

OpFunction = Callable[..., Value | Sequence[Value]]
_Function = TypeVar("_Function", bound=OpFunction)


@dataclass(frozen=True, eq=False)
class Lowering:
    since: int
    function: OpFunction
    signature: inspect.Signature
    any_type: bool
    """It copes with storage-only types itself. Other ops get them decoded, and have their results rounded back."""


LOWERINGS: dict[str, list[Lowering]] = {}
FIRST_MODERN_OPSET = 7
EARLY_LOWERINGS: dict[str, Lowering] = {}
"""For the opsets before that, where an op was different."""
TEXT_LOWERINGS: dict[str, Lowering] = {}


def lowers(*names: str, since: int = 1, any_type: bool = False) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for name in names:
            LOWERINGS.setdefault(name, []).append(Lowering(since, function, inspect.signature(function), any_type))
        return function

    return register


def lowers_early(name: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        EARLY_LOWERINGS[name] = Lowering(1, function, inspect.signature(function), any_type=False)
        return function

    return register


def on_text(name: str) -> Callable[[_Function], _Function]:
    """For the meaning that an op of numbers has when it takes or gives strings."""

    def register(function: _Function) -> _Function:
        TEXT_LOWERINGS[name] = Lowering(1, function, inspect.signature(function), any_type=True)
        return function

    return register


def find_lowering(name: str, opset: int) -> Lowering | None:
    if opset < FIRST_MODERN_OPSET and name in EARLY_LOWERINGS:
        return EARLY_LOWERINGS[name]
    versions = (lowering for lowering in LOWERINGS.get(name, ()) if lowering.since <= opset)
    return max(versions, key=lambda lowering: lowering.since, default=None)


def moves(*names: str, since: int = 1) -> Callable[[_Function], _Function]:
    """For an op that needs no arithmetic on its elements."""
    return lowers(*names, since=since, any_type=True)
