"""Ops that compare, join, order and change the case of strings."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.custom_nodes import call_kernel
from loopweave._frontend.onnx.operands import normal_axis, one_of
from loopweave._frontend.onnx.ops.tensors.selection import compress, unique
from loopweave._frontend.onnx.ops.text.kernels import compare_strings, copy_strings
from loopweave._frontend.onnx.ops.text.lookup import find
from loopweave._frontend.onnx.registry import lowers, on_text
from loopweave._frontend.onnx.structures.text import flat_spans, lengths_of, spans_of, starts_of, with_common_codes
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.opaque_ops import prefix
from loopweave._graph.build.primitives import concatenate, pad, reduce, reshape, take
from loopweave._graph.build.scope import common_shape, invalid, require_equal
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.nodes import BOOL, INT32, INT64
from loopweave._support.symbolic import maximum

# No later code point has another case.
_CASED = 0x1E944


def _stretched(*texts: Text) -> list[Text]:
    shape = common_shape([text.shape for text in texts])
    return [text.at(text.spans.broadcast(shape)) for text in texts]


@on_text("Equal")
def equal(one: Text, other: Text) -> Tensor:
    one, other = _stretched(one, other)
    operands = [flat_spans(one), one.codes, flat_spans(other), other.codes]
    return reshape(call_kernel(compare_strings, operands, [((one.spans.size,), BOOL)])[0], one.shape)


@lowers("StringConcat")
def string_concat(one: Text, other: Text) -> Text:
    one, other = with_common_codes(_stretched(one, other))
    lengths = reshape(lengths_of(one) + lengths_of(other), [one.spans.size])
    total = measure(reduce("add", lengths, [0]).permute([]), "the length of all the strings")
    pairs = concatenate([flat_spans(text).unsqueeze(1) for text in (one, other)], 1)
    (codes,) = call_kernel(copy_strings, [reshape(pairs, [pairs.size]), one.codes], [((total,), INT32)])
    return Text(reshape(spans_of(prefix("add", lengths, 0) - lengths, lengths), one.shape), codes)


@on_text("Unique")
def unique_strings(x: Text, *, axis: int | None = None, sorted: int = 1) -> list[Any]:
    """Strings are compared as rows of their code points, with -1 after their ends."""
    x, axis = (x.at(flat_spans(x)), 0) if axis is None else (x, normal_axis(axis, x.rank))
    longest = apply("max", reduce("max", lengths_of(x), range(x.rank)).permute([]), 1)
    offsets, wide = iota(measure(longest, "the length of a string")), x.at(x.spans.unsqueeze(x.rank))
    places = where(offsets < lengths_of(wide), starts_of(wide) + offsets, x.codes.size)
    rows = take(pad(x.codes, [(0, 1)], constant(-1, INT32)), 0, places)
    _, firsts, *rest = unique(rows, axis=axis, sorted=sorted)
    return [x.at(take(x.spans, axis, firsts, trusted=True)), firsts, *rest]


@functools.cache
def _case_table(action: str) -> list[int]:
    """As C's towlower and towupper, it changes a character only into one other."""
    table = []
    for character in map(chr, range(_CASED)):
        forms = [character.lower()[0]] if action == "LOWER" else [character.upper(), character.title(), character]
        table.append(ord(next(form for form in forms if len(form) == 1)))
    return table


def _in_case(x: Text, action: str) -> Text:
    if action == "NONE":
        return x
    changed = take(constant(np.array(_case_table(action), np.int32)), 0, x.codes.clamp(0, _CASED - 1), trusted=True)
    return Text(x.spans, where(x.codes < _CASED, changed, x.codes))


@lowers("StringNormalizer")
def string_normalizer(
    x: Text,
    *,
    case_change_action: str = "NONE",
    is_case_sensitive: int = 0,
    locale: str = "",
    stopwords: Sequence[str] = (),
) -> Text:
    one_of(case_change_action, "case_change_action", "LOWER", "UPPER", "NONE")
    if locale.startswith(("tr", "az")):
        raise invalid(f"the locale {locale!r} has rules of its own for the letter i, which are not supported")
    if x.rank not in (1, 2):
        raise invalid(f"its input has rank {x.rank}, not 1 or 2")
    require_equal(x.spans.size, x.shape[-1], "its input has more than one row")
    spans = flat_spans(x)
    if stopwords:
        folding = "NONE" if is_case_sensitive else "LOWER"
        words = stopwords if is_case_sensitive else [word.translate(_case_table(folding)) for word in stopwords]
        kept = compress(spans, find(_in_case(x.at(spans), folding), words) < 0)
        # If none is left, the result is one empty string.
        spans = pad(kept, [(0, maximum(1 - kept.size, 0))], constant(0, INT64))
    return _in_case(x.at(spans if x.rank == 1 else spans.unsqueeze(0)), case_change_action)
