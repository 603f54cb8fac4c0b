"""Ops that take or give maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.operands import one_of, require_all
from loopweave._frontend.onnx.ops.ml.scores import labels_of, with_features
from loopweave._frontend.onnx.ops.text.lookup import find
from loopweave._frontend.onnx.ops.text.number_kernels import write_with_six_decimals
from loopweave._frontend.onnx.ops.text.numbers import read_numbers, written_by
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.structures.text import text_constant, with_common_codes
from loopweave._frontend.onnx.values import Entries, Records, Text
from loopweave._graph.build.opaque_ops import least_rows, scatter
from loopweave._graph.build.primitives import take
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, where
from loopweave._graph.nodes import FLOAT32, FLOAT64, INT64


@lowers("ai.onnx.ml.ZipMap")
def zip_map(x: Tensor, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()) -> Records:
    labels = labels_of(classlabels_int64s, classlabels_strings)
    rows, columns = with_features(x, len(labels)).cast(FLOAT32), dict(sorted(zip(labels, range(len(labels)))))
    # ONNX Runtime's maps are in the order of their keys.
    if (order := list(columns.values())) != list(range(len(labels))):
        rows = take(rows, 1, constant(order, INT64))
    return Records(tuple(columns), rows)


def _spread(values: Tensor | Text, places: Tensor, count: int, missing: str) -> Any:
    """A vector of `count`, with each value at its place, if that is within it."""
    places = where((places >= 0) & (places < count), places, count)
    if isinstance(values, Tensor):
        return scatter(constant(0, values.dtype).broadcast([count + 1]), [places], values).slice(0, 0, count)
    values, blank = with_common_codes([values, text_constant(missing)])
    return values.at(scatter(blank.spans.broadcast([count + 1]), [places], values.spans).slice(0, 0, count))


def _row(values: Tensor | Text, order: Tensor | None = None) -> Any:
    if isinstance(values, Text):
        return values.at(_row(values.spans, order))
    return (values if order is None else take(values, 0, order, trusted=True)).unsqueeze(0)


@lowers("ai.onnx.ml.DictVectorizer")
def dict_vectorizer(x: Entries, *, int64_vocabulary: Sequence[int] = (), string_vocabulary: Sequence[str] = ()) -> Any:
    vocabulary: Sequence[Any] = string_vocabulary or int64_vocabulary
    numbers = {key: number for number, key in enumerate(dict.fromkeys(vocabulary))}
    spread = _spread(x.values, find(x.keys, list(numbers)), len(numbers), "")
    return _row(spread, constant([numbers[key] for key in vocabulary], INT64))


@lowers("ai.onnx.ml.CastMap")
def cast_map(x: Entries, *, cast_to: str = "TO_FLOAT", map_form: str = "DENSE", max_map: int = 1) -> Any:
    if isinstance(keys := x.keys, Text) or max_map < 0:
        raise invalid("its keys must be integers, and 'max_map' may not be negative")
    values, dtype = x.values, INT64 if cast_to == "TO_INT64" else FLOAT32
    if one_of(cast_to, "cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64") != "TO_STRING":
        values = read_numbers(values, dtype) if isinstance(values, Text) else values.cast(dtype)
    elif isinstance(values, Tensor):
        require_all(apply("abs", values.cast(FLOAT64)) < 2.0**63, "only numbers below 2**63 can be written as strings")
        values = written_by(write_with_six_decimals, values.cast(FLOAT64))
    if one_of(map_form, "map_form", "DENSE", "SPARSE") == "DENSE":
        return _row(values, least_rows(keys.unsqueeze(1), keys.size))
    require_all(keys >= 0, "a key is negative")
    return _row(_spread(values, keys, max_map, "0.f"))
