"""The queries of a block. They run through the heads that share keys and values, and then through the tokens."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._lowering.gpu.threads import Thread, each_thread
from loopweave._lowering.kernels.attention import LOWEST, AttentionKernel
from loopweave._lowering.kernels.vectors import filled
from loopweave._support.symbolic import Dim, ceil_div, minimum


def greater(x: Number, y: Number) -> Number:
    """A NaN among the scores reaches the result through its weight, so it may be passed over here."""
    return x.op("arith.maxnumf", y)


def weight(x: Number) -> Number:
    """exp(x) for x up to 0, by the GPU's own instruction, which is within 2 ulp."""
    return (x * math.log2(math.e)).op("llvm.intr.exp2")


@dataclass(frozen=True)
class Query:
    token: Dim
    head: Dim
    exists: Dim
    """At least 0, unless it only repeats the last."""


class BlockOfQueries(AttentionKernel):
    @contextmanager
    def each_thread(self, size: int, threads: int, shared_bytes: int) -> Iterator[Thread]:
        """With `size` queries in a block."""
        b, count = self.b, self.b.named(self.tokens * self.members)
        tiles = b.named(ceil_div(count, size))
        blocks = b.define_loops([(0, self.batch), (0, self.heads // self.members), (0, tiles)])
        with each_thread(b, blocks, threads, shared_bytes) as thread:
            self.row, self.group, tile = thread.block
            # Later queries see more keys, so they start first.
            self.top, self.last = b.named((tiles - 1 - tile) * size), count - 1
            self.keys, self.values = self.key.at(self.row, self.group), self.value.at(self.row, self.group)
            self.element = types.element_of(self.key.memref.type)
            yield thread

    def query_at(self, offset: Dim) -> Query:
        number = self.b.named(minimum(self.top + offset, self.last))
        head = self.group * self.members + number % self.members
        return Query(number // self.members, head, self.last - self.top - offset)

    def keys_of(self, first: Query, last: Query) -> tuple[Dim, Dim]:
        """The start and the end of those that any of these queries sees."""
        return self.visible(self.row, first.token)[0], self.visible(self.row, last.token)[1]

    def floor_of(self, query: Query) -> Number:
        """Where its peak starts."""
        return filled(self.b, LOWEST, None) if self.sinks is None else self.sinks.load(query.head)

    def with_sink(self, whole: Number, peak: Number, query: Query) -> Number:
        return whole if self.sinks is None else whole + weight(self.sinks.load(query.head) - peak)

    def score_of(self, product: Number, query: Query, key: Dim, is_open: Number) -> Number:
        """`key` is in bounds, even where it is not open."""
        score = self.capped(product * self.rules.scale)
        if self.bias is not None:
            bias, position = self.bias, self.bias.position([self.row, query.head, query.token, key])
            score = score + Number(
                self.b, self.b.remembered(("bias", position), lambda: self.b.load(bias.memref, [position]))
            )
        return score.like(-math.inf).unless(is_open, score)
