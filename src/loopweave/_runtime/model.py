"""The compiled model that users hold."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopweave._runtime.executable import Executable, Words, allocate_outputs
from loopweave._runtime.feeds import bind_sizes, in_order
from loopweave._runtime.signature import BROKEN_ASSUMPTION, MAX_STRUCTURAL_ELEMENTS, Port, Signature, SpecialisationKey
from loopweave._support.errors import InputError, ModelError
from loopweave._support.symbolic import evaluate, leaves

Feeds: TypeAlias = Mapping[str, ArrayLike] | Sequence[ArrayLike]
_MAX_PLANS = 1024
_MAX_VARIANTS = 64
_GENERAL = SpecialisationKey()


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A dynamic size is a name, or an expression over names. An unknown rank is None."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None


def _describe(port: Port) -> TensorInfo:
    shape = tuple(size if isinstance(size, int) else str(size) for size in port.shape)
    return TensorInfo(port.name, port.dtype, shape if port.is_ranked else None)


@dataclass(frozen=True)
class Unfinished:
    """A model that has no code yet, since its specialisation key depends on the feeds."""

    signature: Signature


Variant: TypeAlias = Executable | Unfinished


@dataclass(frozen=True)
class _Plan:
    """What follows from the shapes of one set of feeds."""

    specialisation: SpecialisationKey
    executable: Executable
    sizes: dict[str, int]
    words: Words
    outputs: list[tuple[tuple[int, ...], np.dtype[Any]]]


class Origin(Protocol):
    """What a model was made from. It can be pickled."""

    @property
    def specialise(self) -> Callable[[SpecialisationKey], Variant] | None:
        """Compiles the model anew, where that is possible."""

    def load(self) -> Model: ...

    def save(self, path: Path, name: str | None, cpu: str | None) -> None: ...


class Model:
    """A model from `loopweave.compile` or `loopweave.load`. It may be called from several threads, and pickled."""

    def __init__(self, first: Variant, origin: Origin) -> None:
        self._first, self._signature, self._origin, self._specialise = first, first.signature, origin, origin.specialise
        self._optional = frozenset(first.signature.optional if self._specialise else ())
        self._variants: dict[SpecialisationKey, Variant] = {}
        self._plans: dict[object, _Plan] = {}

    @property
    def inputs(self) -> list[TensorInfo]:
        return [*map(_describe, self._signature.inputs)]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [*map(_describe, self._signature.outputs)]

    def run(self, feeds: Feeds) -> list[NDArray[Any]]:
        """Run once, on a dict by name or a list in the order of `inputs`. The caller owns the results."""
        plan, arrays = self._prepare(feeds)
        while True:
            try:
                return plan.executable.call(plan.words, arrays, allocate_outputs(plan.outputs))
            except InputError as error:
                if not (plan.sizes and self._specialise and str(error).startswith(BROKEN_ASSUMPTION)):
                    raise
            fixed = self._plan(_with_sizes(plan.specialisation, plan.sizes), arrays)
            self._plans = {key: fixed if old is plan else old for key, old in list(self._plans.items())}
            plan = fixed

    def save(self, path: str | os.PathLike[str], *, name: str | None = None, cpu: str | None = None) -> None:
        """Write a shared library that holds the weights, and beside it a C header.

        Args:
            path: Such as `"model.so"`, which also writes `model.h`.
            name: What the C functions start with. By default it is taken from `path`.
            cpu: Compile anew for this instruction set, which may be another machine's.
        """
        self._origin.save(Path(path), name, cpu)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._origin).load, (self._origin,)

    def _prepare(self, feeds: Feeds) -> tuple[_Plan, list[NDArray[Any]]]:
        specialisation, variant = _GENERAL, self._first
        if self._optional and isinstance(feeds, Mapping) and not self._optional.isdisjoint(feeds):
            variant = self._variant(
                specialisation := SpecialisationKey(tuple(sorted(self._optional.intersection(feeds))))
            )
        arrays = in_order(feeds, variant.signature.inputs)
        key = (specialisation, *[array.shape for array in arrays])
        if (plan := self._plans.get(key)) is None:
            plan = self._plan(specialisation, arrays)
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            if not plan.specialisation.values:
                self._plans[key] = plan
        return plan, arrays

    def _variant(self, specialisation: SpecialisationKey) -> Variant:
        if specialisation == _GENERAL:
            return self._first
        if (variant := self._variants.get(specialisation)) is None:
            assert self._specialise is not None
            try:
                variant = self._specialise(specialisation)
            except ModelError as error:
                raise InputError(f"with {_format(dict(specialisation.sizes)) or 'these feeds'}: {error}") from None
            if len(self._variants) >= _MAX_VARIANTS:
                self._variants, self._plans = {}, {}
            self._variants[specialisation] = variant
        return variant

    def _plan(self, specialisation: SpecialisationKey, arrays: Sequence[NDArray[Any]]) -> _Plan:
        """Adds to the key from the feeds until there is code that suits them."""
        while True:
            signature = (variant := self._variant(specialisation)).signature
            sizes = bind_sizes([array.shape for array in arrays], signature.inputs)
            if isinstance(variant, Unfinished):
                specialisation = _with_missing_keys(specialisation, signature, arrays, sizes)
                continue
            constraints = ((guard, evaluate(guard.constraint, sizes.__getitem__)) for guard in signature.guards)
            if (
                broken := next((g for g, constraint in constraints if constraint < 0 or (g.exact and constraint)), None)
            ) is None:
                break
            if not broken.assumed or self._specialise is None:
                raise InputError(
                    f"{BROKEN_ASSUMPTION * broken.assumed}{broken.message}, "
                    f"with {_format(dict(specialisation.sizes) | sizes)}"
                )
            # A size of 0 or 1 is nearly always the cause, and the others can then stay dynamic.
            involved = {str(name): sizes[str(name)] for name in leaves(broken.constraint)}
            specialisation = _with_sizes(
                specialisation, {name: size for name, size in involved.items() if size <= 1} or involved
            )
        handed = () if signature.returns_outputs else signature.outputs
        outputs = [(tuple(evaluate(s, sizes.__getitem__) for s in p.shape), p.dtype) for p in handed]
        counts = [array.nbytes for array in arrays] + [math.prod(shape) * dtype.itemsize for shape, dtype in outputs]
        return _Plan(
            specialisation, variant, sizes, variant.words_for(counts, [sizes[n] for n in signature.symbols]), outputs
        )

    def __repr__(self) -> str:
        return f"<loopweave.Model {[port.name for port in self.inputs]} -> {[port.name for port in self.outputs]}>"


def _format(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {size}" for name, size in sizes.items())


def _with_sizes(specialisation: SpecialisationKey, sizes: Mapping[str, int]) -> SpecialisationKey:
    return specialisation._replace(sizes=(*specialisation.sizes, *sizes.items()))


def _with_missing_keys(
    specialisation: SpecialisationKey, signature: Signature, arrays: Sequence[NDArray[Any]], sizes: Mapping[str, int]
) -> SpecialisationKey:
    fed = {port.name: array for port, array in zip(signature.inputs, arrays)}
    for kind, name, reason in signature.missing_keys:
        if kind == "size":
            specialisation = _with_sizes(specialisation, {name: sizes[name]})
        elif kind == "rank":
            specialisation = specialisation._replace(ranks=(*specialisation.ranks, (name, fed[name].ndim)))
        elif fed[name].size > MAX_STRUCTURAL_ELEMENTS:
            raise InputError(
                f"{reason}, but depends on input {name!r}, which has over {MAX_STRUCTURAL_ELEMENTS} elements"
            )
        else:
            specialisation = specialisation._replace(
                values=(*specialisation.values, (name, fed[name].shape, fed[name].tobytes()))
            )
    return specialisation
