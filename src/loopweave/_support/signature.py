"""What a compiled model takes and returns, and which sizes it accepts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopweave._support.symbolic import Dim, from_json, to_json


def format_shape(shape: Iterable[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"


@dataclass(frozen=True)
class Port:
    """An input or an output. Each size of an input is a number or a bare symbol."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[Dim, ...]


@dataclass(frozen=True)
class Guard:
    """A condition on sizes that the compiled code relies on: `slack >= 0`, or `== 0` if `exact`."""

    slack: Dim
    exact: bool
    message: str
    assumed: bool
    """The model may be valid where this fails, but needs code compiled for those very sizes."""


@dataclass(frozen=True)
class KernelWork:
    name: str
    nodes: tuple[str, ...]
    operations: Dim
    traffic: Dim
    """In bytes."""


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    symbols: tuple[str, ...]
    guards: tuple[Guard, ...]
    optional: tuple[str, ...] = ()
    """Inputs that have default values, which were compiled in."""
    returns_outputs: bool = False
    """The code finds the outputs' dynamic sizes and their memory itself, where a model is handed both."""
    kernels: tuple[KernelWork, ...] = ()
    """In code that is timed. Its last output is then the clock before each, and after the last."""

    def to_json(self) -> Any:
        def ports(group: tuple[Port, ...]) -> Any:
            return [[port.name, port.dtype.name, [to_json(size) for size in port.shape]] for port in group]

        guards = [[to_json(guard.slack), guard.exact, guard.message, guard.assumed] for guard in self.guards]
        kernels = [[work.name, work.nodes, to_json(work.operations), to_json(work.traffic)] for work in self.kernels]
        return [
            ports(self.inputs),
            ports(self.outputs),
            self.symbols,
            guards,
            self.optional,
            self.returns_outputs,
            kernels,
        ]

    @staticmethod
    def from_json(data: Any) -> Signature:
        def ports(group: Any) -> tuple[Port, ...]:
            return tuple(Port(name, np.dtype(kind), tuple(map(from_json, shape))) for name, kind, shape in group)

        inputs, outputs, symbols, guards, optional, returns_outputs, kernels = data
        checks = tuple(Guard(from_json(slack), *rest) for slack, *rest in guards)
        work = tuple(KernelWork(name, tuple(nodes), *map(from_json, counts)) for name, nodes, *counts in kernels)
        return Signature(ports(inputs), ports(outputs), tuple(symbols), checks, tuple(optional), returns_outputs, work)
