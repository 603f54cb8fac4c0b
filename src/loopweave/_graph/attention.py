"""Attention and its cache, as composite nodes. Heads have the axes batch, head, token and feature."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from loopweave._graph.build.opaque_ops import along_last, from_last, scatter
from loopweave._graph.build.primitives import contract, pad, reduce, reshape
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, where
from loopweave._graph.composites import add_composite, tensors_of
from loopweave._graph.nodes import Composite, Graph, Input, InsertSlices, OpaqueOp
from loopweave._support.symbolic import Dim


class Empty(Enum):
    """What a query gives if it sees no key."""

    ZEROS = auto()
    NAN = auto()
    """As a plain softmax has it."""
    ZEROS_FOR_NAN = auto()
    """Zeros, as does a query with a score of NaN."""


@dataclass(frozen=True)
class Rules:
    """A query sees the keys before the end of its row of the batch, and within these limits."""

    scale: float
    is_causal: bool = False
    window: int = -1
    softcap: float = 0.0
    has_bias: bool = False
    has_sink: bool = False
    """One more score for each head, whose weight is dropped."""
    empty: Empty = Empty.ZEROS


def _for_each_row(counts: Tensor) -> Tensor:
    return counts.scatter_axes([0], [counts.shape[0], 1, 1, 1])


def open_keys(keys: Tensor, queries: Tensor, ends: Tensor, rules: Rules) -> Tensor:
    """From the positions of the keys, and of each row's queries. It broadcasts with the scores."""
    is_open, own = keys < _for_each_row(ends), queries.unsqueeze(1).unsqueeze(3)
    if rules.is_causal:
        is_open = is_open & (keys <= own)
    if rules.window >= 0:
        is_open = is_open & (keys > own - rules.window)
    return is_open


def weights_of(scores: Tensor, sink: Tensor | None) -> Tensor:
    """A query that sees no key gives none any weight."""
    peak = apply("max", reduce("max", scores, [3]), float(np.finfo(scores.dtype).min) if sink is None else sink)
    weights = apply("exp", scores - peak)
    whole = reduce("add", weights, [3])
    if sink is not None:
        whole = whole + apply("exp", sink - peak)
    # The peak's own term is 1, so only an empty sum is less.
    return weights * (1 / apply("max", whole, 0.5))


def by_groups(rows: Tensor, columns: Tensor) -> Tensor:
    """The products of each head's rows with the columns of the group that it belongs to."""
    (batch, heads, tokens, depth), (_, groups, count, _) = rows.shape, columns.shape
    grouped = reshape(rows, [batch, groups, heads // groups, tokens, depth]).unsqueeze(4)
    return reshape(contract(grouped, columns.unsqueeze(2).unsqueeze(3), 1), [batch, heads, tokens, count])


@dataclass(eq=False, repr=False)
class Attention(Composite):
    """Its operands are the queries, keys and values, each row's first position and its end, the bias and the sinks.

    It has the tokens before the heads.
    """

    rules: Rules = field(kw_only=True)

    def decompose(self) -> Tensor:
        (query, key, value, firsts, ends, *extras), rules = tensors_of(self.operands), self.rules
        scores = by_groups(query, key) * rules.scale
        if rules.softcap > 0:
            scores = apply("tanh", scores / rules.softcap) * rules.softcap
        if rules.has_bias:
            scores = scores + extras[0]
        is_open = open_keys(iota(key.shape[2]), firsts.unsqueeze(1) + iota(query.shape[2]), ends, rules)
        sinks = extras[-1].unsqueeze(1).unsqueeze(2) if rules.has_sink else None
        weights = weights_of(where(is_open, scores, -math.inf), sinks)
        return by_groups(weights, value.permute([0, 1, 3, 2])).permute([0, 2, 1, 3])


def attend(query: Tensor, key: Tensor, value: Tensor, others: list[Tensor], rules: Rules) -> Tensor:
    """The caller has made the sizes agree."""
    batch, heads, tokens, _ = query.shape
    shape = (batch, tokens, heads, value.shape[3])
    return add_composite(Attention(query.dtype, shape, (query, key, value, *others), rules=rules), rules)


class Append(Composite):
    """The rows of a past that come before each start, then the new rows, then zeros. Those three are its operands.

    Where it is given the past's own memory, it writes only the new rows.
    """

    def decompose(self) -> Tensor:
        past, new, starts = tensors_of(self.operands)
        capacity, starts = self.shape[2], _for_each_row(starts)
        grown = pad(past, [(0, 0), (0, 0), (0, capacity - past.shape[2]), (0, 0)], constant(0, self.dtype))
        kept = where(iota(capacity).unsqueeze(1) < starts, grown, 0)
        return from_last(scatter(along_last(kept, 2), [starts + iota(new.shape[2])], along_last(new, 2)), 2)


def append(past: Tensor, new: Tensor, starts: Tensor, capacity: Dim) -> Tensor:
    batch, groups, _, width = new.shape
    return add_composite(Append(new.dtype, (batch, groups, capacity, width), (past, new, starts)), "append")


def keeps_a_cache(graph: Graph) -> bool:
    """Whether it gives back an input of a dynamic size with more rows."""
    for node in graph.body.nodes:
        if isinstance(node, Append) or (isinstance(node, OpaqueOp) and node.op == "append"):
            return True
        if isinstance(node, InsertSlices) and len(node.shape) == 4 and node.dtype.kind == "f":
            past = node.operands[0].node.operands[0]
            if isinstance(past.node, Input) and not isinstance(past.shape[2], int) and past.shape[3] == node.shape[3]:
                return True
    return False
