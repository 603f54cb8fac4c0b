"""Turns a caller's strings, lists and dicts into the tensors that compiled code takes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.boundary.kinds import LENGTH_BITS, SIZES, ChoiceKind, Kind, MapKind, RaggedKind, Slot, TextKind
from loopweave._runtime.feeds import in_order, on_host
from loopweave._runtime.signature import Port, Signature
from loopweave._support.dtypes import dtype_named
from loopweave._support.errors import InputError, MissingInput


def encode_feeds(feeds: object, signature: Signature) -> dict[str, Any]:
    assert signature.boundary is not None
    slots = {slot.name: slot for slot in signature.boundary.inputs}
    names = [name for name in slots if name not in signature.optional]
    if isinstance(feeds, list | tuple):
        if len(feeds) != len(names):
            raise InputError(f"the model takes {len(names)} inputs, {names}, but got {len(feeds)}")
        feeds = dict(zip(names, feeds))
    if not isinstance(feeds, Mapping):
        raise InputError(f"feeds are a dict by name or a list in the order {names}, not {type(feeds).__name__}")
    problems = [f"the model has no input {name!r}" for name in feeds if name not in slots]
    encoded: dict[str, Any] = {}
    for name, slot in slots.items():
        if isinstance(slot.kind, ChoiceKind):
            encoded.update(zip(slot.ports, _optional(feeds.get(name), slot, signature)))
        elif name in feeds:
            encoded.update(zip(slot.ports, _encoded(feeds[name], slot.kind, name)))
        elif name in names:
            problems.append(f"input {name!r} is missing")
    if problems:
        raise (MissingInput if set(names) - set(feeds) else InputError)(
            "; ".join(problems), hint=f"the inputs are {names}"
        )
    return encoded


def _optional(value: Any, slot: Slot, signature: Signature) -> list[Any]:
    assert isinstance(slot.kind, ChoiceKind)
    if value is not None:
        return [1, *_encoded(value, slot.kind.options[1], slot.name)]
    ports = {port.name: port for port in signature.inputs}
    unused = (ports[name] for name in slot.ports[1:])
    return [0, *(np.zeros([n if isinstance(n, int) else 0 for n in port.shape], port.dtype) for port in unused)]


def _encoded(value: Any, kind: Kind, name: str) -> Sequence[Any]:
    match kind:
        case TextKind():
            return encode_text(value, f"input {name!r}")
        case RaggedKind():
            return _sequence(value, kind, name)
        case MapKind():
            # scikit-learn's habit, which ONNX Runtime accepts too.
            if isinstance(value, list | np.ndarray) and len(value) == 1:
                (value,) = value
            if not isinstance(value, Mapping):
                raise InputError(f"input {name!r} must be a dict, not {type(value).__name__}")
            return [*_encoded(list(value), kind.keys, name), *_encoded(list(value.values()), kind.values, name)]
    return [value]


def encode_text(value: Any, what: str) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    array = np.asarray(value, object)
    strings = array.ravel().tolist()
    if not set(map(type, strings)) <= {str}:
        strings = [_as_string(item, what) for item in strings]
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    spans = (lengths.cumsum() - lengths << LENGTH_BITS) + lengths
    return spans.reshape(array.shape), np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.int32)


def _as_string(item: Any, what: str) -> str:
    """A column of a table may hold NaN or None among its strings. ONNX Runtime reads those as their text."""
    if isinstance(item, list | tuple | np.ndarray):
        raise InputError(f"{what} must be strings, in rows of one length")
    return item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item)


def _sequence(value: Any, kind: RaggedKind, name: str) -> list[Any]:
    """Where the model declares no rank, a third tensor lists those that occur, and so picks a variant."""
    if not isinstance(value, list | tuple):
        raise InputError(f"input {name!r} must be a list of arrays, not {type(value).__name__}")
    dtype = dtype_named(kind.dtype)
    items = in_order(value, [Port(f"{name}[{number}]", dtype, ()) for number in range(len(value))], on_host)
    ranks = sorted({item.ndim for item in items})
    if kind.ranks and not set(ranks) <= set(kind.ranks):
        raise InputError(f"the items of input {name!r} must have rank {kind.ranks[0]}")
    width = max(kind.ranks or ranks, default=0)
    starts = itertools.accumulate((item.size for item in items), initial=0)
    rows = [(start, item.ndim, *item.shape, *[1] * (width - item.ndim)) for start, item in zip(starts, items)]
    elements = np.concatenate([np.empty(0, dtype), *items], axis=None)
    return [elements, np.array(rows, np.int64).reshape(len(rows), SIZES + width), ranks]
