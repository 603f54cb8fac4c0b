"""The compiled model that users hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopweave._runtime.executable import Executable, Words
from loopweave._runtime.feeds import bind_sizes, in_order
from loopweave._support.errors import BackendError, InputError, ModelError
from loopweave._support.signature import Port
from loopweave._support.symbolic import evaluate

Specialise = Callable[[Mapping[str, int], frozenset[str]], Executable]
"""Compiles the model anew, with some dimensions fixed and some default values overridden."""
_MAX_PLANS = 1024
_NONE: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A dynamic size is a name, or an expression over the inputs' names."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


def _describe(ports: Sequence[Port]) -> list[TensorInfo]:
    return [TensorInfo(p.name, p.dtype, tuple(s if isinstance(s, int) else str(s) for s in p.shape)) for p in ports]


@dataclass(frozen=True)
class _Plan:
    """What follows from the shapes of one set of feeds."""

    executable: Executable
    sizes: list[int]
    words: Words
    outputs: list[tuple[tuple[int, ...], np.dtype[Any]]]


class Model:
    """A compiled model, made by `loopweave.compile`. It may be called from several threads."""

    def __init__(self, executable: Executable, specialise: Specialise | None) -> None:
        self._signature = executable.signature
        self._specialise = specialise
        self._variants: dict[frozenset[str], Executable] = {frozenset(): executable}
        self._plans: dict[object, _Plan] = {}

    @property
    def inputs(self) -> list[TensorInfo]:
        return _describe(self._signature.inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        return _describe(self._signature.outputs)

    def run(self, feeds: Mapping[str, ArrayLike] | Sequence[ArrayLike]) -> list[NDArray[Any]]:
        """Run once, on a dict by name or a list in the order of `inputs`. The caller owns the results."""
        plan, arrays = self._prepare(feeds)
        try:
            outputs = [np.empty(shape, dtype) for shape, dtype in plan.outputs]
        except (MemoryError, ValueError) as error:
            raise BackendError(f"out of memory for the outputs: {error}") from None
        return plan.executable.call(plan.words, arrays, outputs)

    def _prepare(self, feeds: Mapping[str, ArrayLike] | Sequence[ArrayLike]) -> tuple[_Plan, list[NDArray[Any]]]:
        overridden = _NONE
        if self._signature.optional and self._specialise and isinstance(feeds, Mapping):
            overridden = frozenset(self._signature.optional).intersection(feeds)
            if overridden not in self._variants:
                self._variants[overridden] = self._specialise({}, overridden)
        arrays = in_order(feeds, self._variants[overridden].signature.inputs)
        shapes = tuple([array.shape for array in arrays])
        return self._plans.get((overridden, shapes)) or self._plan(overridden, shapes), arrays

    def _plan(self, overridden: frozenset[str], shapes: tuple[tuple[int, ...], ...]) -> _Plan:
        executable = self._variants[overridden]
        sizes = bind_sizes(shapes, executable.signature.inputs)
        given = ", ".join(f"{name} = {size}" for name, size in sizes.items())
        for guard in executable.signature.guards:
            slack = evaluate(guard.slack, sizes.__getitem__)
            if slack < 0 or (guard.exact and slack):
                if not guard.assumed or self._specialise is None:
                    raise InputError(f"{guard.message}, with {given}")
                try:
                    executable = self._specialise(sizes, overridden)
                except ModelError as error:
                    raise InputError(f"with {given}: {error}") from None
                break
        signature = executable.signature
        handed = () if signature.returns_outputs else signature.outputs
        outputs = [(tuple(evaluate(s, sizes.__getitem__) for s in p.shape), p.dtype) for p in handed]
        if len(self._plans) >= _MAX_PLANS:
            self._plans.clear()
        values = [sizes[name] for name in signature.symbols]
        arrays = [*zip(shapes, (port.dtype for port in signature.inputs)), *outputs]
        words = executable.words_for([math.prod(shape) * dtype.itemsize for shape, dtype in arrays], values)
        plan = self._plans[overridden, shapes] = _Plan(executable, values, words, outputs)
        return plan

    def __repr__(self) -> str:
        return f"<loopweave.Model {[port.name for port in self.inputs]} -> {[port.name for port in self.outputs]}>"
