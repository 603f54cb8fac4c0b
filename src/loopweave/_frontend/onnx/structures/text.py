"""Tensors of strings: constants, their spans, and ops that only move them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from loopweave._frontend.onnx.structures.kinds import ONLY_NUMBERS
from loopweave._frontend.onnx.values import Choice, TensorList, Text
from loopweave._graph.build.primitives import concatenate, reshape
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, constant, scalar
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import INT64
from loopweave._runtime.boundary.decoding import decode_text
from loopweave._runtime.boundary.encoding import encode_text
from loopweave._runtime.boundary.kinds import LENGTH_BITS
from loopweave._support.symbolic import Dim

# These do to the spans what they would do to the strings.
MOVERS = frozenset([
    "Compress", "Concat", "DynamicSlice", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "OneHot", "Pad",
    "Reshape", "ReverseSequence", "Scatter", "ScatterElements", "ScatterND", "Shape", "Size", "Slice", "Split",
    "SplitToSequence", "Squeeze", "Tile", "Transpose", "Unsqueeze", "Where", "DepthToSpace", "SpaceToDepth",
    "ai.onnx.ml.ArrayFeatureExtractor", "com.microsoft.ExpandDims",
])  # fmt: skip


def text_constant(strings: Any) -> Text:
    spans, codes = encode_text(strings, "a tensor")
    return Text(constant(spans), constant(codes))


def known_strings(text: Text) -> list[str] | None:
    spans, codes = value_of(text.spans), value_of(text.codes)
    return None if spans is None or codes is None else [*map(str, decode_text(spans, codes).flat)]


def flat_spans(text: Text) -> Tensor:
    return reshape(text.spans, [text.spans.size])


def starts_of(text: Text) -> Tensor:
    return text.spans >> LENGTH_BITS


def lengths_of(text: Text) -> Tensor:
    return text.spans & (1 << LENGTH_BITS) - 1


def spans_of(starts: Tensor, lengths: Tensor) -> Tensor:
    return (starts << LENGTH_BITS) + lengths


def with_common_codes(texts: Sequence[Text]) -> list[Text]:
    shifts: dict[Tensor, Dim] = {}
    total: Dim = 0
    for codes in dict.fromkeys(text.codes for text in texts):
        shifts[codes], total = total, total + codes.size
    common = concatenate(list(shifts), 0)
    return [Text(text.spans + (scalar(shifts[text.codes], INT64) << LENGTH_BITS), common) for text in texts]


def move_text(op: str, inputs: Sequence[Any], lower: Callable[[list[Any]], Sequence[Any]]) -> Sequence[Any]:
    texts = with_common_codes([value for value in inputs if isinstance(value, Text)])
    remaining = iter(texts)
    results = lower([next(remaining).spans if isinstance(value, Text) else value for value in inputs])
    if op in ("Shape", "Size"):
        return results
    return [_as_text(result, texts[0]) for result in results]


def _as_text(result: Any, like: Text) -> Any:
    if isinstance(result, TensorList):
        return TensorList(tuple(_as_text(item, like) for item in result.items))
    if isinstance(result, Choice):
        return Choice(result.selector, tuple(_as_text(option, like) for option in result.options))
    if not isinstance(result, Tensor):
        raise invalid(ONLY_NUMBERS)
    return like.at(result)
