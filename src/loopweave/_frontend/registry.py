"""The table of ONNX ops. An op is a function of its inputs, with its attributes as keyword arguments.

Two further keywords are passed to the functions that ask for them: `opset`, the model's version of the
op's domain, and `outputs`, the number of outputs that the node has.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from loopweave._graph.tensor import Tensor

OpFunction = Callable[..., Tensor | Sequence[Tensor]]
_Function = TypeVar("_Function", bound=OpFunction)


@dataclass(frozen=True)
class Lowering:
    since: int
    function: OpFunction
    signature: inspect.Signature


LOWERINGS: dict[str, list[Lowering]] = {}


def lowers(*names: str, since: int = 1) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for name in names:
            LOWERINGS.setdefault(name, []).append(Lowering(since, function, inspect.signature(function)))
        return function

    return register


def find_lowering(name: str, opset: int) -> Lowering | None:
    versions = (lowering for lowering in LOWERINGS.get(name, ()) if lowering.since <= opset)
    return max(versions, key=lambda lowering: lowering.since, default=None)
