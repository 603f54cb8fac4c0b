"""Turns the tensors that compiled code gives into strings, lists and dicts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.boundary.kinds import (
    LENGTH_BITS,
    RANK,
    SIZES,
    START,
    Boundary,
    ChoiceKind,
    Kind,
    ListKind,
    MapKind,
    RaggedKind,
    RecordsKind,
    TensorKind,
    TextKind,
)


def decode_results(results: Sequence[NDArray[Any]], boundary: Boundary) -> list[Any]:
    arrays = iter(results)
    # Code that is timed gives its clock last.
    return [*(_decoded(slot.kind, arrays) for slot in boundary.outputs), *arrays]


def _decoded(kind: Kind, arrays: Iterator[NDArray[Any]]) -> Any:
    match kind:
        case TensorKind():
            return next(arrays)
        case RecordsKind():
            return _records(kind.keys, next(arrays))
        case TextKind():
            return decode_text(next(arrays), next(arrays))
        case ListKind():
            return [_decoded(item, arrays) for item in kind.items]
        case RaggedKind():
            return _sequence(next(arrays), next(arrays))
        case ChoiceKind():
            chosen = int(next(arrays))
            return [_decoded(option, arrays) for option in kind.options][chosen]
        case MapKind():
            return dict(zip(_decoded(kind.keys, arrays).tolist(), _decoded(kind.values, arrays).tolist()))
    return None


def decode_text(spans: NDArray[np.int64], codes: NDArray[np.int32]) -> NDArray[np.object_]:
    text, mask = codes.tobytes().decode("utf-32-le", "surrogatepass"), (1 << LENGTH_BITS) - 1
    # Labels repeat, so each string is made once.
    listed = spans.ravel().tolist()
    strings = {span: text[span >> LENGTH_BITS : (span >> LENGTH_BITS) + (span & mask)] for span in set(listed)}
    return np.fromiter(map(strings.__getitem__, listed), object, len(listed)).reshape(spans.shape)


def _records(keys: Sequence[int | str], values: NDArray[Any]) -> list[dict[int | str, float]]:
    if len(keys) != 2:
        return [dict(zip(keys, row)) for row in values.tolist()]
    # Most classifiers have two classes, and this is several times quicker.
    (first, second), numbers = keys, iter(values.ravel().tolist())
    return [{first: one, second: other} for one, other in zip(numbers, numbers)]


def _sequence(elements: NDArray[Any], table: NDArray[np.int64]) -> list[NDArray[Any]]:
    places = ((row[START], row[SIZES : SIZES + row[RANK]]) for row in table.tolist())
    return [elements[start : start + math.prod(shape)].reshape(shape) for start, shape in places]
