"""Ops that scale, fill in, pick and encode features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.operands import one_of, require_all, require_count
from loopweave._frontend.onnx.ops.ml.scores import rows_of, table_of
from loopweave._frontend.onnx.ops.text.lookup import entries_at, find
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._frontend.onnx.structures.text import known_strings, text_constant
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.primitives import concatenate, pad, reduce, reshape, take
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, FLOAT64, INT64
from loopweave._support.symbolic import minimum, product


def _for_each_feature(numbers: Sequence[float], x: Tensor, what: str) -> Tensor:
    if len(numbers) != 1:
        require_equal(x.shape[-1] if x.rank else 1, len(numbers), f"'{what}' does not have a number for each feature")
    return constant(numbers[0] if len(numbers) == 1 else numbers, x.dtype)


@lowers("ai.onnx.ml.Scaler")
def scaler(x: Tensor, *, offset: Sequence[float] = (0,), scale: Sequence[float] = (1,)) -> Tensor:
    x = x if x.dtype == FLOAT64 else x.cast(FLOAT32)
    return ((x - _for_each_feature(offset, x, "offset")) * _for_each_feature(scale, x, "scale")).cast(FLOAT32)


@lowers("ai.onnx.ml.Imputer")
def imputer(
    x: Tensor,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    is_float = x.dtype.kind == "f"
    values, replaced = (
        (imputed_value_floats, replaced_value_float) if is_float else (imputed_value_int64s, replaced_value_int64)
    )
    is_missing = apply("ne", x, x) if np.isnan(replaced) else x.equals(replaced)
    return where(is_missing, _for_each_feature(values, x, "imputed_value"), x)


@lowers("ai.onnx.ml.Binarizer")
def binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return ((x if x.dtype.kind == "f" else x.cast(FLOAT32)) > threshold).cast(x.dtype)


@lowers("ai.onnx.ml.Normalizer")
def normalizer(x: Tensor, *, norm: str = "MAX") -> Tensor:
    rows = rows_of(x).cast(FLOAT32)
    if one_of(norm, "norm", "MAX", "L1", "L2") == "MAX":
        divisor = reduce("max", rows, [1])
    elif norm == "L1":
        divisor = reduce("add", apply("abs", rows), [1])
    else:
        divisor = apply("sqrt", reduce("add", rows * rows, [1]))
    return reshape(rows / where(divisor.equals(0), 1, divisor), x.shape)


@moves("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    if not x.rank:
        raise invalid("its input is a scalar")
    x = x.unsqueeze(0) if x.rank == 1 else x
    return take(x, x.rank - 1, reshape(indices, [indices.size]))


@lowers("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(*inputs: Tensor, inputdimensions: Sequence[int]) -> Tensor:
    require_count(inputdimensions, len(inputs), "inputdimensions")
    if min(inputdimensions) < 0:
        raise invalid("'inputdimensions' has a negative size")
    parts = []
    for x, width in zip(inputs, inputdimensions):
        rows = reshape(x, [x.shape[0], product(x.shape[1:])] if x.rank > 1 else [1, x.size]).cast(FLOAT32)
        kept = minimum(rows.shape[1], width)
        parts.append(pad(rows.slice(1, 0, kept), [(0, 0), (0, width - kept)], constant(0, FLOAT32)))
    return concatenate(parts, 1)


@lowers("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(
    x: Tensor | Text, *, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = (), zeros: int = 1
) -> Tensor:
    categories: Sequence[Any] = cats_strings or cats_int64s
    # Of equal categories the last counts.
    found = find(x if isinstance(x, Text) else x.cast(INT64), categories[::-1])
    if not zeros:
        require_all(found >= 0, "a value is not among the categories, and 'zeros' is 0")
    return found.unsqueeze(found.rank).equals(iota(len(categories), len(categories) - 1, -1)).cast(FLOAT32)


def _translated(x: Tensor | Text, strings: Sequence[str], integers: Sequence[int], default: tuple[str, int]) -> Any:
    keys, values = (strings, [*integers]) if isinstance(x, Text) else (integers, [*strings])
    require_count(values, len(keys), "the list of values")
    return entries_at(table_of([*values[::-1], default[isinstance(x, Text)]]), find(x, keys[::-1]))


@lowers("ai.onnx.ml.CategoryMapper")
def category_mapper(
    x: Tensor | Text,
    *,
    cats_int64s: Sequence[int],
    cats_strings: Sequence[str],
    default_int64: int = -1,
    default_string: str = "_Unused",
) -> Any:
    return _translated(x, cats_strings, cats_int64s, (default_string, default_int64))


@lowers("ai.onnx.ml.LabelEncoder")
def class_encoder(
    x: Tensor | Text, *, classes_strings: Sequence[str], default_int64: int = -1, default_string: str = "_Unused"
) -> Any:
    return _translated(x, classes_strings, range(len(classes_strings)), (default_string, default_int64))


def _elements(tensor: Tensor | Text) -> Any:
    return known_strings(tensor) if isinstance(tensor, Text) else np.ravel(value_of(tensor))  # type: ignore[arg-type]


@lowers("ai.onnx.ml.LabelEncoder", since=2)
def label_encoder(
    x: Tensor | Text,
    *,
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[str] = (),
    keys_tensor: Tensor | Text | None = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[str] = (),
    values_tensor: Tensor | Text | None = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: Tensor | Text | None = None,
) -> Any:
    keys = keys_strings or keys_int64s or keys_floats if keys_tensor is None else _elements(keys_tensor)
    if values_tensor is None:
        numbers = constant(values_floats, FLOAT32) if values_floats else constant(values_int64s, INT64)
        values_tensor = text_constant(values_strings) if values_strings else numbers
    require_count(values := _elements(values_tensor), len(keys), "the list of values")
    default: Any = default_string
    if isinstance(values_tensor, Tensor):
        default = default_float if values_tensor.dtype.kind == "f" else default_int64
    if default_tensor is not None:
        if type(default_tensor) is not type(values_tensor):
            raise invalid("its default is not of the type of its values")
        require_count(given := _elements(default_tensor), 1, "default_tensor")
        default = given[0]
    if isinstance(values_tensor, Text):
        return entries_at(text_constant([*values, default]), find(x, keys))
    return entries_at(constant(np.append(values, np.array(default).astype(values.dtype))), find(x, keys))
