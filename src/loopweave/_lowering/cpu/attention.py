"""Lowers attention with an online softmax. The heads of a group read its keys and values together.

With many queries, those are the lanes. Keys and values are then read as they lie, the softmax needs no step across
lanes, and keys that no query of a tile can see are skipped. With few, the features are the lanes, and the keys are cut
into chunks for the threads, whose results are merged afterwards.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import i32

from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.attention import LOWEST, AttentionKernel
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import (
    Memory,
    across,
    filled,
    fold,
    multiply_add,
    scratch,
    splat,
    sums_of_lanes,
    transposed,
)
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum
from loopweave._target.cpu import Target

_KEYS_IN_A_BLOCK, _KEYS_IN_A_CHUNK, _TILE_HEIGHT = 64, 64, 4
_MOST_TOKENS_ONE_BY_ONE = 4
# Beside a score above the second, one with a bias below the first has a weight of exactly 0.
_MASKED, _UNMASKED = -1e30, -1e29
_ROUNDING, _EXPONENT_BIAS = 1.5 * 2**23, 127
# Fitted to exp by least squares, within half of log(2) from 0.
_EXP_TERMS = (0.00137513177, 0.00836896896, 0.0416695401, 0.166665182, 0.499999881, 1, 1)


def lower_attention(function: KernelFunction, target: Target) -> None:
    few, many = _FewQueries(function, target), _ManyQueries(function, target)
    if isinstance(few.tokens, int):
        (few if few.tokens <= _MOST_TOKENS_ONE_BY_ONE else many).lower()
    else:
        function.b.choose([_MOST_TOKENS_ONE_BY_ONE - few.tokens], [few.lower, many.lower])


def _greater(x: Number, y: Number) -> Number:
    """A NaN among the scores reaches the result through its weight, so it may be passed over here."""
    return x.unless(y > x, y)


def _weight(x: Number) -> Number:
    """exp(x) for x up to 0, in under half the instructions of the general one. Below the normal floats it is 0."""
    x = x.at_least(-_EXPONENT_BIAS * math.log(2))
    # This sum has the nearest power's biased exponent in its low bits.
    shifted = multiply_add(x, x.like(1 / math.log(2)), x.like(_ROUNDING + _EXPONENT_BIAS))
    rest = multiply_add(shifted - (_ROUNDING + _EXPONENT_BIAS), x.like(-math.log(2)), x)
    total = x.like(_EXP_TERMS[0])
    for term in _EXP_TERMS[1:]:
        total = multiply_add(total, rest, x.like(term))
    return total * (shifted.as_integer() << 23).as_float()


class _Attention(AttentionKernel):
    def __init__(self, function: KernelFunction, target: Target) -> None:
        super().__init__(function)
        self.target, self.lanes = target, math.gcd(target.lanes(4), self.depth, self.width)

    def vector(self, value: float) -> Number:
        return filled(self.b, value, self.lanes)

    def integers(self, index: Dim) -> Number:
        return splat(Number(self.b, self.b.index(index)).convert("arith.index_cast", i32), self.lanes)


class _FewQueries(_Attention):
    def lower(self) -> None:
        b, groups = self.b, self.heads // self.members
        chunks = b.named(ceil_div(self.length, _KEYS_IN_A_CHUNK))
        # After each head's weighted sum come its peak and the sum of its weights. Threads share no cache line.
        line = self.target.cache_line // 4
        partial = scratch(b, [self.batch, self.tokens, chunks, self.heads, -(-(self.width + 2) // line) * line])
        with b.nest([self.batch, groups, self.tokens, chunks], parallel=4) as task:
            row, group, token, chunk = task.indices
            low, high = self.visible(row, token)
            start = b.named(maximum(low, chunk * _KEYS_IN_A_CHUNK))
            count = b.named(maximum(minimum(high, (chunk + 1) * _KEYS_IN_A_CHUNK) - start, 0))
            own = partial.at(row, token, chunk).from_row(group * self.members)
            keys, values = (memory.at(row, group).from_row(start) for memory in (self.key, self.value))
            weights = scratch(b, [self.members, _KEYS_IN_A_CHUNK])
            first = self.query.at(row, group * self.members, token).offset
            queries = Memory(b, self.query.memref, [self.members], [self.query.strides[1], 1], first)
            self._score(weights, keys, values, count, queries)
            with b.loop([0], [self.members]) as member:
                head = group * self.members + member.indices[0]
                if self.bias is not None:
                    with b.loop([0], [count]) as key:
                        place = member.indices[0], key.indices[0]
                        weights.store(weights.load(*place) + self.bias.load(row, head, start + place[1], token), *place)
                self._soften(weights.at(*member.indices), own.at(*member.indices), count)
            self._weigh(weights, keys, values, own, count)
        with b.nest([self.batch, self.tokens, self.heads], parallel=3) as task:
            row, token, head = task.indices
            self._merge(partial.at(row, token), chunks, head, self.result.at(row, token, head))

    def _score(self, scores: Memory, keys: Memory, values: Memory, count: Dim, queries: Memory) -> None:
        b, lanes, line = self.b, self.lanes, self.target.cache_line // 4
        steps, whole = self.depth // lanes, b.named(count // lanes * lanes)
        share = -(-lanes * self.width // (line * self.members * steps))
        with b.loop([0], [whole], lanes) as tile, b.loop([0], [self.members]) as member:
            (top,), (number,) = tile.indices, member.indices

            def step(feature: Dim, totals: list[Number]) -> list[Number]:
                # This tile's values and the next tile's keys. In one burst they would hold the arithmetic up.
                for offset in range(share):
                    ahead = ((number * steps + feature // lanes) * share + offset) * line
                    values.prefetch(top, ahead=ahead)
                    keys.prefetch(top + lanes, ahead=ahead)
                x = queries.load(number, feature, lanes=lanes)
                return [multiply_add(x, keys.load(top + n, feature, lanes=lanes), old) for n, old in enumerate(totals)]

            totals = fold(b, (0, self.depth, lanes), [self.vector(0)] * lanes, step)
            scores.store(self.capped(sums_of_lanes(totals) * self.rules.scale), number, top)
        with b.loop([whole], [count], lanes), b.loop([0], [self.members]) as member:
            (number,) = member.indices
            scores.store(self.vector(-math.inf), number, whole)
            with b.loop([whole], [count]) as key:
                total = self.vector(0)
                for feature in range(0, self.depth, lanes):
                    x, y = queries.load(number, feature, lanes=lanes), keys.load(*key.indices, feature, lanes=lanes)
                    total = multiply_add(x, y, total)
                scores.store(self.capped(across("add", total) * self.rules.scale), number, *key.indices)

    def _soften(self, scores: Memory, own: Memory, count: Dim) -> None:
        span, lanes = (0, count, self.lanes), self.lanes
        (peaks,) = fold(
            self.b, span, [self.vector(LOWEST)], lambda n, old: [_greater(old[0], scores.load(n, lanes=lanes))]
        )
        peak = across("maxnumf", peaks)

        def step(key: Dim, old: list[Number]) -> list[Number]:
            scores.store(weights := _weight(scores.load(key, lanes=lanes) - splat(peak, lanes)), key)
            return [old[0] + weights]

        own.store(peak, self.width)
        own.store(across("add", fold(self.b, span, [self.vector(0)], step)[0]), self.width + 1)

    def _weigh(self, weights: Memory, keys: Memory, values: Memory, own: Memory, count: Dim) -> None:
        vectors = self.width // self.lanes
        wide = max(n for n in range(1, self.target.vector_registers // 8 + 1) if vectors % n == 0)
        with self.b.loop([0], [self.width], wide * self.lanes) as part:
            features = [part.indices[0] + number * self.lanes for number in range(wide)]
            for first in range(0, self.members, _TILE_HEIGHT):
                members = range(first, min(first + _TILE_HEIGHT, self.members))

                def step(key: Dim, totals: list[Number], members: range = members) -> list[Number]:
                    if members[0] == 0:
                        for feature in range(0, wide * self.lanes, self.target.cache_line // 4):
                            keys.prefetch(key + _KEYS_IN_A_CHUNK, part.indices[0] + feature)
                    row = [values.load(key, feature, lanes=self.lanes) for feature in features]
                    factors = [splat(weights.load(member, key), self.lanes) for member in members]
                    return [multiply_add(*pair, total) for pair, total in zip(itertools.product(factors, row), totals)]

                totals = fold(self.b, (0, count, 1), [self.vector(0)] * (len(members) * wide), step)
                for total, place in zip(totals, itertools.product(members, features)):
                    own.store(total, *place)

    def _merge(self, partial: Memory, chunks: Dim, head: Dim, result: Memory) -> None:
        b, span, features = self.b, (0, chunks, 1), range(0, self.width, self.lanes)
        floor = filled(b, LOWEST, None) if self.sinks is None else self.sinks.load(head)
        (peak,) = fold(b, span, [floor], lambda n, old: [_greater(old[0], partial.load(n, head, self.width))])

        def step(chunk: Dim, totals: list[Number]) -> list[Number]:
            own = partial.at(chunk, head)
            factor = _weight(own.load(self.width) - peak)
            spread, sums = splat(factor, self.lanes), zip(features, totals[1:])
            weighted = [multiply_add(spread, own.load(feature, lanes=self.lanes), total) for feature, total in sums]
            return [multiply_add(factor, own.load(self.width + 1), totals[0]), *weighted]

        start = filled(b, 0, None) if self.sinks is None else _weight(floor - peak)
        whole, *totals = fold(b, span, [start, *[self.vector(0)] * len(features)], step)
        divided = self.divider(splat(whole, self.lanes))
        for feature, total in zip(features, totals):
            result.store(divided(total), feature)


def _cost(queries: int, size: int) -> int:
    """A narrower tile wastes fewer lanes at the end, but loads more for each product."""
    return -(-queries // size) * (size + 8)


class _ManyQueries(_Attention):
    """A tile's queries run through the heads that share it, and then through the tokens."""

    def __init__(self, function: KernelFunction, target: Target) -> None:
        super().__init__(function, target)
        # A bias is read along the tokens, so with one each head has its own tiles.
        self.shared = 1 if self.bias is not None else self.members
        sizes = [count * self.lanes for count in (4, 3, 2) if (count + 1) * _TILE_HEIGHT <= target.vector_registers]
        queries = self.tokens * self.shared
        self.size = min(sizes, key=lambda size: _cost(queries, size)) if isinstance(queries, int) else sizes[0]
        self.vectors = range(0, self.size, self.lanes)

    def lower(self) -> None:
        b, queries = self.b, self.b.named(self.tokens * self.shared)
        tiles = b.named(ceil_div(queries, self.size))
        with b.nest([self.batch, self.heads // self.shared, tiles], parallel=3) as task:
            row, unit, tile = task.indices
            # Later tiles see more keys. A thread takes its share from the front, so the short ones are left to steal.
            self.row, self.first_head, self.top = row, unit * self.shared, b.named((tiles - 1 - tile) * self.size)
            self.last = b.named(queries - 1)
            group = self.first_head // self.members
            self.keys, self.values = self.key.at(row, group), self.value.at(row, group)
            self.queries, self.sums = scratch(b, [self.depth, self.size]), scratch(b, [self.width, self.size])
            self.scores, self.limits = scratch(b, [_KEYS_IN_A_BLOCK, self.size]), scratch(b, [2, self.size], i32)
            self.peaks, self.wholes, self.fades = (scratch(b, [self.size]) for _ in range(3))
            self._begin()
            start, end = self.visible(row, self._token(0))[0], self.visible(row, self._token(self.size - 1))[1]
            with b.loop([start], [end], _KEYS_IN_A_BLOCK) as block:
                self._block(block.indices[0], b.named(minimum(end - block.indices[0], _KEYS_IN_A_BLOCK)))
            self._finish()

    def _token(self, number: Dim) -> Dim:
        """The last tile repeats its last query."""
        return minimum(self.top + number, self.last) // self.shared

    def _head(self, number: Dim) -> Dim:
        return self.first_head + minimum(self.top + number, self.last) % self.shared

    def _begin(self) -> None:
        b, lanes = self.b, self.lanes
        with b.loop([0], [self.size]) as query:
            (number,) = query.indices
            for side, limit in enumerate(self.visible(self.row, self._token(number))):
                self.limits.store(Number(b, b.index(limit)).convert("arith.index_cast", i32), side, number)
            has_sink = self.sinks is not None
            self.peaks.store(self.sinks.load(self._head(number)) if self.sinks else filled(b, LOWEST, None), number)
            self.wholes.store(filled(b, int(has_sink), None), number)
        with b.loop([0], [self.size], lanes) as part:
            (first,) = part.indices
            rows = [self.query.at(self.row, self._head(first + n), self._token(first + n)) for n in range(lanes)]
            with b.loop([0], [self.depth], lanes) as features:
                square = transposed([own.load(features.indices[0], lanes=lanes) for own in rows])
                for number, column in enumerate(square):
                    self.queries.store(column * self.rules.scale, features.indices[0] + number, first)
            with b.loop([0], [self.width]) as feature:
                self.sums.store(self.vector(0), feature.indices[0], first)

    def _bias_at(self, key: Dim, first: Dim) -> Number:
        assert self.bias is not None
        if self.bias.strides[3] == 0:
            return splat(self.bias.load(self.row, self.first_head, key), self.lanes)
        return self.bias.load(self.row, self.first_head, key, self.top + first, lanes=self.lanes)

    def _block(self, start: Dim, count: Dim) -> None:
        def run() -> None:
            self._score(start, count)
            self._soften(start, count)
            self._weigh(start, count)

        if self.bias is None:
            run()
            return

        def step(key: Dim, old: list[Number]) -> list[Number]:
            return [reduce(Number.__and__, (self._bias_at(start + key, n) < _MASKED for n in self.vectors), old[0])]

        settled = reduce(Number.__and__, (self.peaks.load(n, lanes=self.lanes) > _UNMASKED for n in self.vectors))
        self.b.choose(across("and", fold(self.b, (0, count, 1), [settled], step)[0]).value, [lambda: None, run])

    def _products(self, lanes: Memory, scalars: Sequence[Memory], count: Dim, totals: list[Number]) -> list[Number]:
        """A register tile: for each of `scalars`, the sum of its elements times the rows of `lanes`."""

        at_once = _TILE_HEIGHT if isinstance(count, int) and count % _TILE_HEIGHT == 0 else 1

        def step(start: Dim, found: list[Number]) -> list[Number]:
            for number in (start + offset for offset in range(at_once)):
                row, old, found = [lanes.load(number, first, lanes=self.lanes) for first in self.vectors], found, []
                for own in scalars:
                    x = splat(own.load(number), self.lanes)
                    found += [multiply_add(x, vector, total) for vector, total in zip(row, old[len(found) :])]
            return found

        return fold(self.b, (0, count, at_once), totals, step)

    def _score(self, start: Dim, count: Dim) -> None:
        with self.b.loop([0], [count], _TILE_HEIGHT) as tile:
            rows = [tile.indices[0] + number for number in range(_TILE_HEIGHT)]
            keys = [self.keys.at(start + minimum(row, count - 1)) for row in rows]
            totals = self._products(self.queries, keys, self.depth, [self.vector(0)] * (len(rows) * len(self.vectors)))
            for total, place in zip(totals, itertools.product(rows, self.vectors)):
                self.scores.store(total, *place)

    def _soften(self, start: Dim, count: Dim) -> None:
        lanes, span = self.lanes, (0, count, 1)
        lows, highs = ([self.limits.load(side, first, lanes=lanes) for first in self.vectors] for side in (0, 1))

        def mask(key: Dim, peaks: list[Number]) -> list[Number]:
            position, found = self.integers(start + key), []
            for first, low, high, peak in zip(self.vectors, lows, highs, peaks):
                score, is_open = self.capped(self.scores.load(key, first, lanes=lanes)), position < high
                score = score if self.bias is None else score + self._bias_at(start + key, first)
                is_open = is_open & (position + 1 > low) if self.rules.window >= 0 else is_open
                self.scores.store(score := self.vector(-math.inf).unless(is_open, score), key, first)
                found.append(_greater(peak, score))
            return found

        def exponentiate(key: Dim, wholes: list[Number]) -> list[Number]:
            found = []
            for first, peak, whole in zip(self.vectors, peaks, wholes):
                self.scores.store(weight := _weight(self.scores.load(key, first, lanes=lanes) - peak), key, first)
                found.append(whole + weight)
            return found

        before = [self.peaks.load(first, lanes=lanes) for first in self.vectors]
        peaks, faded = fold(self.b, span, before, mask), []
        for first, old, peak in zip(self.vectors, before, peaks):
            self.fades.store(fade := _weight(old - peak), first)
            self.peaks.store(peak, first)
            faded.append(self.wholes.load(first, lanes=lanes) * fade)
        for first, whole in zip(self.vectors, fold(self.b, span, faded, exponentiate)):
            self.wholes.store(whole, first)

    def _weigh(self, start: Dim, count: Dim) -> None:
        values, lanes = self.values.from_row(start), self.lanes
        with self.b.loop([0], [self.width], _TILE_HEIGHT) as tile:
            features = [tile.indices[0] + number for number in range(_TILE_HEIGHT)]
            columns = [Memory(self.b, values.memref, [count], values.strides[:1], values.offset + n) for n in features]
            places = list(itertools.product(features, self.vectors))
            faded = [self.sums.load(*place, lanes=lanes) * self.fades.load(place[1], lanes=lanes) for place in places]
            for total, place in zip(self._products(self.scores, columns, count, faded), places):
                self.sums.store(total, *place)

    def _finish(self) -> None:
        b, lanes = self.b, self.lanes
        with b.loop([0], [b.named(minimum(self.last + 1 - self.top, self.size))], lanes) as part:
            (first,) = part.indices
            divided = self.divider(self.wholes.load(first, lanes=lanes))
            rows = [self.result.at(self.row, self._token(first + n), self._head(first + n)) for n in range(lanes)]
            with b.loop([0], [self.width], lanes) as features:
                (feature,) = features.indices
                square = transposed([divided(self.sums.load(feature + n, first, lanes=lanes)) for n in range(lanes)])
                # A lane that repeats the last query has no bias of its own, so that query is stored after it.
                for own, vector in reversed(list(zip(rows, square))):
                    own.store(vector, feature)
