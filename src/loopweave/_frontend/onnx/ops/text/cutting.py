"""Ops that match strings or cut them up. The pieces are new spans of the same code points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.onnx.custom_nodes import call_kernel
from loopweave._frontend.onnx.ops.text import kernels
from loopweave._frontend.onnx.ops.text.automaton import automaton_of
from loopweave._frontend.onnx.ops.text.lookup import count_not_above
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.structures.text import flat_spans, text_constant, with_common_codes
from loopweave._frontend.onnx.values import Text
from loopweave._graph.build.primitives import pad, reduce, reshape, take
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.nodes import BOOL, INT64
from loopweave._support.symbolic import MAX_DIMENSION, Dim, minimum

_MARKS = ["\x02", "\x03"]


def _tables(x: Text, expression: str) -> list[Tensor]:
    """The class of each code point, and the automaton's steps and starts."""
    automaton = automaton_of(expression)
    runs = count_not_above(x.codes, automaton.edges[1:])
    classes = take(constant(automaton.classes), 0, runs, trusted=True)
    return [classes, constant(automaton.steps), constant(automaton.starts)]


def _cut(kernel: Any, spans: Tensor, *operands: Tensor) -> tuple[Tensor, Tensor]:
    """All the pieces, and for each string how many there are up to its end."""

    def run(count: Dim) -> list[Tensor]:
        return call_kernel(kernel, [spans, *operands], [((count,), INT64), (spans.shape, INT64)])

    totals = run(0)[1]
    return run(measure(_greatest(totals), "the number of pieces"))[0], totals


def _greatest(counts: Tensor) -> Tensor:
    return apply("max", reduce("max", counts, [0]).permute([]), 0)


def _from_zero(totals: Tensor) -> Tensor:
    return pad(totals, [(1, 0)], constant(0, INT64))


def _in_rows(pieces: Tensor, totals: Tensor, padding: Tensor) -> tuple[Tensor, Tensor]:
    """A row for each string, and how many of its spans are pieces."""
    firsts = _from_zero(totals).slice(0, 0, totals.size)
    counts = totals - firsts
    columns = iota(measure(_greatest(counts), "the number of pieces"))
    places = where(columns < counts.unsqueeze(1), firsts.unsqueeze(1) + columns, pieces.size)
    return take(pad(pieces, [(0, 1)], padding), 0, places, trusted=True), counts


@lowers("RegexFullMatch")
def regex_full_match(x: Text, *, pattern: str) -> Tensor:
    spans = flat_spans(x)
    return reshape(call_kernel(kernels.match_whole, [spans, *_tables(x, pattern)], [(spans.shape, BOOL)])[0], x.shape)


@lowers("StringSplit")
def string_split(x: Text, *, delimiter: str = "", maxsplit: int = -1) -> tuple[Text, Tensor]:
    most = constant([MAX_DIMENSION if maxsplit < 0 else maxsplit], INT64)
    if delimiter:
        cut = _cut(kernels.cut_at_delimiter, flat_spans(x), x.codes, text_constant(delimiter).codes, most)
    else:
        cut = _cut(kernels.cut_at_spaces, flat_spans(x), x.codes, most)
    rows, counts = _in_rows(*cut, constant(0, INT64))
    return x.at(reshape(rows, [*x.shape, rows.shape[1]])), reshape(counts, x.shape)


@lowers("com.microsoft.Tokenizer")
def tokenizer(
    x: Text, *, mark: int, mincharnum: int, pad_value: str, separators: Sequence[str] = (), tokenexp: str = ""
) -> Text:
    if bool(separators) == bool(tokenexp) or mincharnum < 1:
        raise invalid("it needs either separators or tokenexp, and a positive mincharnum")
    pieces, least = flat_spans(x), constant([mincharnum], INT64)
    if tokenexp:
        pieces, totals = _cut(kernels.cut_out_matches, pieces, *_tables(x, tokenexp), least)
    elif separators == [""]:
        pieces, totals = _cut(kernels.cut_into_characters, pieces)
    else:
        totals = iota(pieces.size, 1)
        for separator in separators:
            pieces, finer = _cut(kernels.cut_at_matches, pieces, *_tables(x, separator), least)
            totals = take(_from_zero(finer), 0, totals, trusted=True)
    tokens, extras = with_common_codes([x.at(pieces), text_constant(np.array([pad_value, *_MARKS], object))])
    padding, opening, closing = (extras.spans.select(0, number) for number in range(3))
    rows, counts = _in_rows(tokens.spans, totals, padding)
    if mark:
        # As in ONNX Runtime, there are no marks if no string has a token.
        width = rows.shape[1]
        rows = pad(rows, [(0, 0), (1, 1)], padding).slice(1, 0, width + 2 * minimum(width, 1))
        columns = iota(rows.shape[1])
        rows = where(columns.equals(0), opening, where(columns.equals(counts.unsqueeze(1) + 1), closing, rows))
    return tokens.at(reshape(rows, [*x.shape, rows.shape[1]]))
