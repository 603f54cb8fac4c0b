"""The compiled model that users hold."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopweave._runtime.boundary.decoding import decode_results
from loopweave._runtime.boundary.encoding import encode_feeds
from loopweave._runtime.boundary.kinds import ChoiceKind, Slot, TensorKind
from loopweave._runtime.device.runs import DeviceRun, tensors_on_device
from loopweave._runtime.executable import Arguments, Executable, Layout, allocate_outputs
from loopweave._runtime.feeds import NameClash, bind_sizes, in_order, on_host
from loopweave._runtime.outputs import run_into
from loopweave._runtime.platform.forks import watch_forks
from loopweave._runtime.signature import MAX_STRUCTURAL_ELEMENTS, Port, Signature, SpecialisationKey
from loopweave._runtime.specialising import History, with_sizes
from loopweave._runtime.status import BrokenAssumption
from loopweave._support.dtypes import tensor_type
from loopweave._support.errors import BackendError, InputError, InternalError, LoopweaveError, ModelError, RunError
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
    type: str = field(default="", compare=False, repr=False)
    """As ONNX writes it, such as `tensor(float)` or `seq(tensor(int64))`."""


def _describe(port: Port) -> TensorInfo:
    shape = port.sizes_or_names
    return TensorInfo(port.name, port.dtype, shape if port.is_ranked else None, tensor_type(port.dtype.name))


def _describe_all(ports: Sequence[Port], slots: Sequence[Slot] | None) -> list[TensorInfo]:
    """What is no tensor of numbers has the dtype `object`."""
    if slots is None:
        return [*map(_describe, ports)]
    infos, found = {port.name: _describe(port) for port in ports}, []
    for slot in slots:
        first = infos.get(slot.ports[0]) if slot.ports else None
        if first is None and slot.ports:
            continue
        if first is not None and isinstance(slot.kind, TensorKind):
            found.append(first)
        else:
            is_text = slot.type == "tensor(string)" and not isinstance(slot.kind, ChoiceKind)
            dtype = infos[slot.ports[1]].dtype if _has_any_rank(slot) else np.dtype(object)
            found.append(TensorInfo(slot.name, dtype, first.shape if first and is_text else None, slot.type))
    return found


def _has_any_rank(slot: Slot) -> bool:
    return isinstance(slot.kind, ChoiceKind) and all(isinstance(own, TensorKind) for own in slot.kind.options)


@dataclass(frozen=True)
class Unfinished:
    """A model that has no code yet, since its specialisation key depends on the feeds."""

    signature: Signature


Variant: TypeAlias = Executable | Unfinished
Specialise: TypeAlias = Callable[[SpecialisationKey], Variant]


@dataclass(frozen=True)
class _Refusal:
    problem: str


class _Specialiser:
    """Compiles one variant at a time, so that each can share the weights of those before it."""

    def __init__(self, specialise: Specialise) -> None:
        self.specialise, self.lock = specialise, threading.Lock()
        watch_forks(self)

    def after_fork(self) -> None:
        self.lock = threading.Lock()


@dataclass(frozen=True)
class _Plan:
    """What follows from the shapes of one set of feeds."""

    specialisation: SpecialisationKey
    executable: Executable
    sizes: dict[str, int]
    arguments: Arguments
    outputs: list[Layout]


class Origin(Protocol):
    """What a model was made from. It can be pickled."""

    def load(self) -> Model: ...

    def save(self, path: Path, name: str | None, cpu: str | Sequence[str] | None) -> None: ...


class Model:
    """A model from `loopweave.compile` or `loopweave.load`. It may be called from several threads, and pickled."""

    def __init__(self, first: Variant, origin: Origin, specialise: Specialise | None = None) -> None:
        self._first, self._signature, self._origin = first, first.signature, origin
        self._specialiser = _Specialiser(specialise) if specialise else None
        self._optional = frozenset(first.signature.optional if specialise else ())
        self._variants: dict[SpecialisationKey, Variant | _Refusal] = {}
        self._history = History()
        self._plans: dict[object, _Plan] = {}

    @property
    def inputs(self) -> list[TensorInfo]:
        boundary = self._signature.boundary
        return _describe_all(self._signature.inputs, boundary.inputs if boundary else None)

    @property
    def outputs(self) -> list[TensorInfo]:
        boundary = self._signature.boundary
        return _describe_all(self._signature.outputs, boundary.outputs if boundary else None)

    def run(self, feeds: Feeds, out: Mapping[str, Any] | None = None, *, stream: Any = None) -> list[Any]:
        """Run once, and return every output in the order of `outputs`. The caller owns the results.

        Args:
            feeds: A dict by name, or a list in the order of `inputs`.
            out: Arrays to write some outputs into, by name. One may also be a feed, or overlap one.
            stream: For the target "cuda", the stream to queue the run on. With one, or with a tensor that lies on the
                GPU, the results are `DeviceArray`s, and nothing is waited for.
        """
        tensors = tensors_on_device(feeds, out) if self._signature.takes_device_arrays else None
        if not tensors and stream is None:
            return self._run(feeds, out, None)
        if tensors is None or self._signature.boundary is not None:
            hint = "it needs the target 'cuda', and only tensors of numbers as its inputs and outputs"
            raise InputError("this model takes neither a stream nor tensors on a GPU", hint=hint)
        return self._run(feeds, out, DeviceRun(tensors, stream))

    def _run(self, feeds: Feeds, out: Mapping[str, Any] | None, on_device: DeviceRun | None) -> list[Any]:
        plan, arrays = self._prepare(feeds, on_host if on_device is None else on_device.feed)
        while True:
            try:
                if on_device is not None:
                    return on_device.run(plan.executable, plan.arguments, arrays, plan.outputs, out)
                if out is not None:
                    results = run_into(out, plan.executable, plan.arguments, arrays, plan.outputs)
                else:
                    outputs = allocate_outputs(plan.outputs)
                    results = plan.executable.call(plan.arguments, arrays, outputs, allocate_outputs)
                boundary = plan.executable.signature.boundary
                return results if boundary is None else decode_results(results, boundary)
            except BrokenAssumption:
                if not (plan.sizes and self._specialiser):
                    raise
            # The code does not tell which sizes are at fault.
            better = self._plan(self._past_assumption(plan.specialisation, plan.sizes), arrays)
            self._plans = {key: better if old is plan else old for key, old in list(self._plans.items())}
            plan = better

    def save(
        self, path: str | os.PathLike[str], *, name: str | None = None, cpu: str | Sequence[str] | None = None
    ) -> None:
        """Write a shared library that holds the weights, and beside it a C header.

        Args:
            path: Such as `"model.so"`, which also writes `model.h`.
            name: What the C functions start with. By default it is taken from `path`.
            cpu: Compile anew for this instruction set, which may be another machine's. With several, the library
                picks the best that suits when it is loaded.
        """
        self._origin.save(Path(path), name, cpu)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._origin).load, (self._origin,)

    def _prepare(self, feeds: Feeds, convert: Callable[[Any, Port], Any] = on_host) -> tuple[_Plan, list[NDArray[Any]]]:
        specialisation, variant = _GENERAL, self._first
        if self._signature.boundary is not None:
            feeds = encode_feeds(feeds, self._signature)
        if self._optional and isinstance(feeds, Mapping) and not self._optional.isdisjoint(feeds):
            variant = self._variant(
                specialisation := SpecialisationKey(tuple(sorted(self._optional.intersection(feeds))))
            )
        arrays = in_order(feeds, variant.signature.inputs, convert)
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
            assert self._specialiser is not None
            with self._specialiser.lock:
                if (variant := self._variants.get(specialisation)) is None:
                    try:
                        variant = self._specialiser.specialise(specialisation)
                    except ModelError as error:
                        problem = f"with {_format(dict(specialisation.sizes)) or 'these feeds'}: {error}"
                        # Only a refusal of the general code is remembered: the others are many, and quick.
                        if not specialisation.loose:
                            raise RunError(problem) from None
                        variant = _Refusal(problem)
                    if len(self._variants) >= _MAX_VARIANTS:
                        self._variants, self._plans = {}, {}
                    self._variants[specialisation] = variant
        if isinstance(variant, _Refusal):
            raise RunError(variant.problem)
        return variant

    def _past_assumption(self, specialisation: SpecialisationKey, involved: Mapping[str, int]) -> SpecialisationKey:
        *general, fixed = self._history.past_assumption(specialisation, involved)
        for key in general:
            with suppress(RunError):
                self._variant(key)
                return key
        return fixed

    def _plan(self, specialisation: SpecialisationKey, arrays: Sequence[NDArray[Any]]) -> _Plan:
        shapes = [array.shape for array in arrays]
        try:
            return self._plan_for_names(specialisation, arrays, shapes)
        except NameClash as clash:
            if self._specialiser is None:
                raise InputError(str(clash), hint="a saved model needs one size for each name") from None
            ports = self._variant(specialisation).signature.inputs
            try:
                return self._plan_for_names(
                    self._history.with_names_apart(specialisation, ports, shapes), arrays, shapes
                )
            except (BackendError, InternalError):
                raise
            except LoopweaveError as error:
                raise RunError(f"{clash}; taken as different sizes, {error}") from None

    def _plan_for_names(
        self, specialisation: SpecialisationKey, arrays: Sequence[NDArray[Any]], shapes: Sequence[tuple[int, ...]]
    ) -> _Plan:
        """Adds to the key from the feeds until there is code that suits them."""
        while True:
            signature = (variant := self._variant(specialisation)).signature
            if not isinstance(variant, Unfinished) and (sized := variant.sizer(shapes)):
                values, outputs, counts = sized
                sizes = dict(zip(signature.symbols, values))
                return _Plan(specialisation, variant, sizes, variant.arguments_for(counts, values), outputs)
            # This finds out what is wrong.
            sizes = bind_sizes(shapes, signature.inputs)
            if isinstance(variant, Unfinished):
                specialisation = _with_missing_keys(specialisation, signature, arrays, sizes)
                continue
            constraints = ((guard, evaluate(guard.constraint, sizes.__getitem__)) for guard in signature.guards)
            broken = next(guard for guard, constraint in constraints if constraint < 0 or (guard.exact and constraint))
            if not broken.assumed or self._specialiser is None:
                raise RunError(f"{broken.explanation}, with {_format(dict(specialisation.sizes) | sizes)}")
            involved = {str(name): sizes[str(name)] for name in leaves(broken.constraint)}
            specialisation = self._past_assumption(specialisation, involved)

    def __repr__(self) -> str:
        return f"<loopweave.Model {[port.name for port in self.inputs]} -> {[port.name for port in self.outputs]}>"


def _format(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {size}" for name, size in sizes.items())


def _with_missing_keys(
    specialisation: SpecialisationKey, signature: Signature, arrays: Sequence[NDArray[Any]], sizes: Mapping[str, int]
) -> SpecialisationKey:
    fed = {port.name: array for port, array in zip(signature.inputs, arrays)}
    for kind, name, reason in signature.missing_keys:
        if kind == "size":
            specialisation = with_sizes(specialisation, {name: sizes[name]})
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
