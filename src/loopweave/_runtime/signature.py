"""What a compiled model takes and returns, and which sizes it accepts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from loopweave._runtime.boundary.kinds import Boundary, as_json, of_json
from loopweave._runtime.status import NEEDS_OWN_COMPILE
from loopweave._support.dtypes import dtype_named
from loopweave._support.errors import ModelError
from loopweave._support.symbolic import Dim, from_json, to_json

MAX_STRUCTURAL_ELEMENTS = 256
"""In an input whose value decides the structure of the code."""


def format_shape(shape: Iterable[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"


@dataclass(frozen=True)
class Port:
    """An input or an output. Each size of an input is a number or a bare symbol."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[Dim, ...]
    is_ranked: bool = True

    @cached_property
    def sizes_or_names(self) -> tuple[int | str, ...]:
        return tuple(size if isinstance(size, int) else str(size) for size in self.shape)


class SpecialisationKey(NamedTuple):
    """What a compile is told about the feeds, beyond what the model declares."""

    overridden: tuple[str, ...] = ()
    """Inputs that are fed although they have default values."""
    ranks: tuple[tuple[str, int], ...] = ()
    sizes: tuple[tuple[str, int], ...] = ()
    values: tuple[tuple[str, tuple[int, ...], bytes], ...] = ()
    renamed: tuple[tuple[str, int, str], ...] = ()
    """An input, one of its axes, and a name for that, since it differs from others of its declared name."""
    loose: tuple[str, ...] = ()
    """Sizes of which as little as possible is assumed."""


class MissingKey(NamedTuple):
    """A part of the specialisation key without which a model cannot be compiled."""

    kind: Literal["rank", "size", "value"]
    name: str
    reason: str


@dataclass(frozen=True)
class Guard:
    """A condition on sizes that the compiled code relies on: `constraint >= 0`, or `== 0` if `exact`."""

    constraint: Dim
    exact: bool
    message: str
    assumed: bool
    """The model may be valid where this fails, but needs code compiled for those very sizes."""

    @property
    def explanation(self) -> str:
        """For a user whose sizes break it."""
        return f"{NEEDS_OWN_COMPILE}: {self.message}" if self.assumed else self.message


class BufferUses(NamedTuple):
    """When a run touches its inputs and outputs. Steps are counted from 0, and each ends before the next starts."""

    last_reads: tuple[int, ...]
    first_writes: tuple[int, ...]
    elementwise: tuple[tuple[int, int], ...]
    """An input and an output, where one step makes each element of the output from the one that it would replace."""

    def may_overlap(self, feed: int, output: int, starts_alike: bool) -> bool:
        if self.last_reads[feed] < self.first_writes[output]:
            return True
        return starts_alike and (feed, output) in self.elementwise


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
    """The code finds the outputs' dynamic sizes and their memory itself, where otherwise it is handed both."""
    kernels: tuple[KernelWork, ...] = ()
    """In code that is timed. Its last output is then the clock before each, and twice after the last."""
    missing_keys: tuple[MissingKey, ...] = ()
    """If there are any there is no code yet, and the outputs are only as the model declares them."""
    assumes_in_bodies: bool = False
    """A branch or a loop has a guard that is `assumed`."""
    declared: dict[str, Any] = field(default_factory=dict)
    """Plain data from the ONNX file: its metadata, and the types and shapes that it states for tensors by name."""
    uses: BufferUses | None = None
    """Without it, no output may overlap an input."""
    boundary: Boundary | None = None
    """If some of the model's inputs or outputs are not tensors of numbers, which ports stand for them."""
    takes_device_arrays: bool = False

    @cached_property
    def output_positions(self) -> dict[str, int]:
        return {port.name: position for position, port in enumerate(self.outputs)}

    @property
    def result_count(self) -> int:
        """How many entries of the argument buffer the code fills in: each returned output's address and sizes."""
        if not self.returns_outputs:
            return 0
        return sum(1 + sum(not isinstance(size, int) for size in port.shape) for port in self.outputs)

    @property
    def has_variants(self) -> bool:
        """Whether some feeds need a compile of their own."""
        return bool(self.optional or self.missing_keys or self.assumes_in_bodies or any(g.assumed for g in self.guards))

    @property
    def repeats_names(self) -> bool:
        """Feeds that give such a name two sizes need a compile of their own too."""
        names = [size for port in self.inputs for size in port.shape if not isinstance(size, int)]
        return len(set(names)) < len(names)

    def to_json(self) -> Any:
        def ports(group: tuple[Port, ...]) -> Any:
            return [[p.name, p.dtype.name, [to_json(size) for size in p.shape], p.is_ranked] for p in group]

        return {
            "inputs": ports(self.inputs),
            "outputs": ports(self.outputs),
            "symbols": self.symbols,
            "guards": [[to_json(guard.constraint), guard.exact, guard.message, guard.assumed] for guard in self.guards],
            "optional": self.optional,
            "returns_outputs": self.returns_outputs,
            "kernels": [[k.name, k.nodes, to_json(k.operations), to_json(k.traffic)] for k in self.kernels],
            "needs": self.missing_keys,
            "assumes_in_bodies": self.assumes_in_bodies,
            "declared": self.declared,
            "uses": self.uses,
            "boundary": as_json(self.boundary),
            "takes_device_arrays": self.takes_device_arrays,
        }

    @staticmethod
    def from_json(data: Any) -> Signature:
        def ports(group: Any) -> tuple[Port, ...]:
            return tuple(Port(n, dtype_named(t), tuple(map(from_json, s)), ranked) for n, t, s, ranked in group)

        uses = None
        if data.get("uses"):  # Format 1 lacks it.
            last_reads, first_writes, pairs = data["uses"]
            uses = BufferUses(tuple(last_reads), tuple(first_writes), tuple((feed, output) for feed, output in pairs))
        return Signature(
            ports(data["inputs"]),
            ports(data["outputs"]),
            tuple(data["symbols"]),
            tuple(Guard(from_json(constraint), *rest) for constraint, *rest in data["guards"]),
            tuple(data["optional"]),
            data["returns_outputs"],
            tuple(KernelWork(name, tuple(nodes), *map(from_json, counts)) for name, nodes, *counts in data["kernels"]),
            tuple(MissingKey(*need) for need in data["needs"]),
            data["assumes_in_bodies"],
            data["declared"],
            uses,
            of_json(data.get("boundary")),
            data.get("takes_device_arrays", False),
        )


class NeedsSpecialisation(ModelError):
    """The model can be compiled only for given feeds."""

    _HINTS: ClassVar = {
        "rank": "declare the shape of input {!r}",
        "size": "fix the dimension {!r}",
        "value": "make input {!r} an initializer",
    }

    def __init__(self, signature: Signature) -> None:
        hints = (self._HINTS[need.kind].format(need.name) for need in signature.missing_keys)
        super().__init__(signature.missing_keys[0].reason, hint=", and ".join(hints))
        self.signature = signature

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelError, self.args
