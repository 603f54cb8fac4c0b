"""Attention with plain multiply-adds: for float32, for wide heads, and for few queries.

A team of eight lanes reads a key or a value together, for a few queries, and has an online softmax of its own. So
nothing is shared until the end, where the teams' results are merged. With few queries, all the subgroups of a block
take the same ones, and split the keys.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import f32

from loopweave._ir.build.number import Number
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.attention.queries import BlockOfQueries, Query, greater, weight
from loopweave._lowering.gpu.threads import across_lanes
from loopweave._lowering.kernels.encodings import as_float32, rounded_to
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import Memory, across, filled, fold, multiply_add, splat, sum_of
from loopweave._support.symbolic import Dim, minimum, unflatten

_LANES, _TEAM, _TEAMS = 4, 8, 4
_SPAN = _LANES * _TEAM
_WITHIN_TEAM, _ACROSS_TEAMS = (1, 2, 4), (8, 16)
# In vectors, for each thread.
_ROOM_FOR_QUERIES, _ROOM_FOR_KEYS, _MOST_QUERIES, _MOST_KEYS = 16, 16, 4, 4


@dataclass(frozen=True)
class _Softmax:
    """Of one query, over the keys so far."""

    peak: Number
    whole: Number
    sums: Sequence[Number]


class OnLanes(BlockOfQueries):
    def __init__(self, function: KernelFunction, *, splits_keys: bool) -> None:
        super().__init__(function)
        vectors = sum(-(-size // _SPAN) for size in (self.depth, self.width))
        most = min(_ROOM_FOR_QUERIES // vectors, _MOST_QUERIES)
        self.count, self.keys_at_once = (
            min(most, self.members) if splits_keys else most,
            min(_ROOM_FOR_KEYS // vectors, _MOST_KEYS),
        )
        self.sets, self.splits = (1, 8) if splits_keys else (4, 1)
        """A block has a subgroup for each set of queries and each split of the keys."""

    def lower(self) -> None:
        b, subgroups, pitch = self.b, self.sets * self.splits, self.width + _LANES
        threads, size = subgroups * SUBGROUP_SIZE, subgroups * self.count * pitch
        with self.each_thread(self.sets * self.count, threads, 4 * size) as thread:
            subgroup, self.team, self.member = unflatten(thread.number, [subgroups, _TEAMS, _TEAM])
            first, split = (0, subgroup) if self.splits > 1 else (subgroup * self.count, 0)
            # After each query's sums come its peak and the sum of its weights.
            shape = [subgroups, self.count, pitch]
            partial = Memory(b, b.view(thread.shared, 0, f32, [size]), shape, [self.count * pitch, pitch, 1])
            for number, softmax in enumerate(
                self._attend([self.query_at(first + n) for n in range(self.count)], split)
            ):
                self._publish(softmax, partial.at(subgroup, number))
            b.create("gpu.barrier")
            cells = self.sets * self.count * self.width
            with b.nest([-(-cells // threads)]) as body:
                cell = body.indices[0] * threads + thread.number
                query = self.query_at(cell // self.width)
                b.guarded([cells - 1 - cell, query.exists], lambda: self._merge(partial, query, cell))

    def _features(self, size: int) -> list[tuple[Dim, list[Dim]]]:
        """Where each of this lane's vectors starts, and what must be at least 0 for it to lie within the head."""
        starts = [(first + self.member * _LANES, first + _SPAN > size) for first in range(0, size, _SPAN)]
        return [(minimum(at, size - _LANES), [size - 1 - at]) if may_pass else (at, []) for at, may_pass in starts]

    def _vectors(self, head: Memory, size: int, *, zero_beyond: bool) -> list[Number]:
        found = []
        for feature, is_within in self._features(size):
            x = as_float32(head.load(feature, lanes=_LANES, is_aligned=True))
            found.append(
                x.like(0).unless(Number(self.b, self.b.holds(is_within)), x) if is_within and zero_beyond else x
            )
        return found

    def _attend(self, own: Sequence[Query], split: Dim) -> list[_Softmax]:
        b, width, step = self.b, len(self._features(self.width)), _TEAMS * self.keys_at_once
        heads = [self._vectors(self.query.at(self.row, q.head, q.token), self.depth, zero_beyond=True) for q in own]
        limits, (start, end) = [self.visible(self.row, query.token) for query in own], self.keys_of(own[0], own[-1])

        def unpacked(state: Sequence[Number]) -> list[_Softmax]:
            parts = (state[first : first + 2 + width] for first in range(0, len(state), 2 + width))
            return [_Softmax(peak, whole, sums) for peak, whole, *sums in parts]

        def work(first: Dim, state: list[Number]) -> list[Number]:
            places = [first + offset + self.team for offset in range(0, step, _TEAMS)]
            # Past the end it repeats the last key, since the rest of a cache may hold anything.
            within = [b.named(minimum(place, end - 1)) for place in places]
            keys = [self._vectors(self.keys.at(place), self.depth, zero_beyond=True) for place in within]
            values = [self._vectors(self.values.at(place), self.width, zero_beyond=False) for place in within]
            found = []
            for query, head, (low, high), old in zip(own, heads, limits, unpacked(state)):
                scores = [
                    self.score_of(_dot(head, key), query, at, Number(b, b.holds([place - low, high - 1 - place])))
                    for key, at, place in zip(keys, within, places)
                ]
                new = _extended(old, scores, values)
                found += [new.peak, new.whole, *new.sums]
            return found

        zeros = [filled(b, 0, None), *[filled(b, 0, _LANES)] * width]
        initial = [x for query in own for x in (self.floor_of(query), *zeros)]
        return unpacked(fold(b, (start + split * step, end, self.splits * step), initial, work))

    def _publish(self, own: _Softmax, partial: Memory) -> None:
        b, peak = self.b, across_lanes(own.peak, greater, _ACROSS_TEAMS)
        fade = weight(own.peak - peak)
        whole = across_lanes(own.whole * fade, Number.__add__, _ACROSS_TEAMS)
        for total, (feature, is_within) in zip(own.sums, self._features(self.width)):
            merged = across_lanes(total * splat(fade, _LANES), Number.__add__, _ACROSS_TEAMS)
            b.guarded([-self.team, *is_within], functools.partial(partial.store, merged, feature, is_aligned=True))
        for offset, x in enumerate((peak, whole)):
            b.guarded([-self.team, -self.member], functools.partial(partial.store, x, self.width + offset))

    def _merge(self, partial: Memory, query: Query, cell: Dim) -> None:
        own_set, number, feature = unflatten(cell, [self.sets, self.count, self.width])
        parts = [partial.at(own_set * self.splits + split, number) for split in range(self.splits)]
        peaks = [part.load(self.width) for part in parts]
        peak = functools.reduce(greater, peaks)
        fades = [weight(own - peak) for own in peaks]
        whole, total = (sum_of(p.load(at) * fade for p, fade in zip(parts, fades)) for at in (self.width + 1, feature))
        result = self.divider(self.with_sink(whole, peak, query))(total)
        self.result.store(rounded_to(result, self.element), self.row, query.token, query.head, feature)


def _dot(query: Sequence[Number], key: Sequence[Number]) -> Number:
    total = query[0] * key[0]
    for pair in zip(query[1:], key[1:]):
        total = multiply_add(*pair, total)
    return across_lanes(across("add", total), Number.__add__, _WITHIN_TEAM)


def _extended(old: _Softmax, scores: Sequence[Number], values: Sequence[Sequence[Number]]) -> _Softmax:
    peak = functools.reduce(greater, scores, old.peak)
    fade, weights = weight(old.peak - peak), [weight(score - peak) for score in scores]
    sums = [total * splat(fade, _LANES) for total in old.sums]
    for own, value in zip(weights, values):
        spread = splat(own, _LANES)
        sums = [multiply_add(spread, vector, total) for vector, total in zip(value, sums)]
    return _Softmax(peak, multiply_add(old.whole, fade, sum_of(weights)), sums)
