"""What the kernels of attention share on every target: their operands, and the rules for the scores."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from loopweave._graph.attention import Empty, Rules
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import memories_of
from loopweave._support.symbolic import Dim, maximum, minimum

LOWEST = float(np.finfo(np.float32).min)


class AttentionKernel:
    def __init__(self, function: KernelFunction) -> None:
        rules = function.kernel.steps[0].settings
        assert isinstance(rules, Rules)
        self.b, self.rules = function.b, rules
        self.query, self.key, self.value, self.firsts, self.ends, *extras, self.result = memories_of(function)
        self.bias, self.sinks = extras[0] if rules.has_bias else None, extras[-1] if rules.has_sink else None
        self.batch, heads, self.tokens, depth = self.query.shape
        _, groups, self.length, width = self.value.shape
        assert isinstance(heads, int) and isinstance(groups, int) and isinstance(depth, int) and isinstance(width, int)
        self.heads, self.members, self.depth, self.width = heads, heads // groups, depth, width

    def visible(self, row: Dim, token: Dim) -> tuple[Dim, Dim]:
        """The first key that a query sees, and the end of those."""
        position, end = self.firsts.index(row) + token, minimum(self.ends.index(row), self.length)
        start = maximum(position - self.rules.window + 1, 0) if self.rules.window >= 0 else 0
        return self.b.named(start), self.b.named(minimum(end, position + 1) if self.rules.is_causal else end)

    def capped(self, scores: Number) -> Number:
        cap = self.rules.softcap
        return (scores * (1 / cap)).op("math.tanh") * cap if cap > 0 else scores

    def divider(self, whole: Number) -> Callable[[Number], Number]:
        # The peak's own term is 1, so only an empty sum is less.
        factor = 1 / (whole if self.rules.empty is Empty.NAN else whole.at_least(0.5))
        if self.rules.empty is Empty.ZEROS_FOR_NAN:
            return lambda total: (total * factor).unless(whole.differs(whole), 0)
        return lambda total: total * factor
