"""Attention for many queries of 16 bits. A subgroup keeps 16 queries, their scores and their sums in registers.

Keys and values come through workgroup memory. The scores' layout is that of a product's rows, so they are never stored.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xdsl.dialects.builtin import f32, i32

from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.attention.queries import BlockOfQueries, Query, greater, weight
from loopweave._lowering.gpu.pipeline import Pipeline, Slot
from loopweave._lowering.gpu.tensor_cores import SIDE, Square, TensorCores
from loopweave._lowering.gpu.threads import across_lanes
from loopweave._lowering.kernels.encodings import rounded_to
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import filled, multiply_add, sum_of
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum
from loopweave._target.gpu import Gpu

WIDEST_HEAD = 128
"""The sums of a wider one would not fit the registers."""
_SUBGROUPS, _STAGES, _CHUNK = 4, 2, 8
_THREADS = _SUBGROUPS * SUBGROUP_SIZE
_QUAD = (1, 2)
"""The distances between the lanes that hold one row."""


def _row_of(number: int) -> int:
    """Whether one of a thread's sums lies in its lower row."""
    return number // 2 % 2


class OnTensorCores(BlockOfQueries):
    def __init__(self, function: KernelFunction, gpu: Gpu) -> None:
        super().__init__(function)
        self.gpu, self.keys_at_once = gpu, 64 if max(self.depth, self.width) <= 64 else 32
        self.padded = [-(-size // SIDE) * SIDE for size in (self.depth, self.width)]
        # With one chunk more, eight lines in a row take all the banks.
        self.pitches = [size + _CHUNK for size in self.padded]
        self.stage_size = self.keys_at_once * sum(self.pitches)

    def lower(self) -> None:
        b, size = self.b, _SUBGROUPS * SIDE
        with self.each_thread(size, _THREADS, 2 * _STAGES * self.stage_size) as thread:
            self.thread, self.cores = thread.number, TensorCores(b, self.gpu, self.element, thread.number)
            stages = b.view(thread.shared, 0, self.element, [_STAGES * self.stage_size])
            self.pipeline = Pipeline(b, self.gpu, stages, _STAGES, [self.key.memref, self.value.memref])
            upper = thread.number // SUBGROUP_SIZE * SIDE + self.cores.row
            self.own = [self.query_at(upper), self.query_at(upper + 8)]
            self.limits = [self.visible(self.row, query.token) for query in self.own]
            self.queries = [self._square_of_queries(first) for first in range(0, self.depth, SIDE)]
            self.start, self.end = self.keys_of(self.query_at(0), self.query_at(size - 1))
            count = b.named(ceil_div(maximum(self.end - self.start, 0), self.keys_at_once))
            initial = [*map(self.floor_of, self.own), *[filled(b, 0, None)] * (2 + self.padded[1] // 2)]
            state = self.pipeline.run(count, initial, self._fetch, self._work)
            for row, query in enumerate(self.own):
                whole = self.with_sink(across_lanes(state[2 + row], Number.__add__, _QUAD), state[row], query)
                b.guarded([query.exists], functools.partial(self._store, query, row, whole, state[4:]))

    def _square_of_queries(self, first: int) -> Square:
        def pair(query: Query, feature: int) -> Number:
            if feature >= self.depth:
                return filled(self.b, 0, 2, self.element)
            place = self.row, query.head, query.token, feature + self.cores.column
            return self.query.load(*place, lanes=2, is_aligned=True)

        return [self.cores.as_register(pair(query, first + later)) for later in (0, 8) for query in self.own]

    def _position(self, side: int, slot: Dim, key: Dim, feature: Dim) -> Dim:
        start = slot * self.stage_size + side * self.keys_at_once * self.pitches[0]
        return start + key * self.pitches[side] + feature

    def _fetch(self, stage: Dim, slot: Dim) -> None:
        """Past the end it repeats the last key, since the rest of a cache may hold anything."""
        for side, (memory, size) in enumerate(((self.keys, self.depth), (self.values, self.width))):
            per_key = self.padded[side] // _CHUNK
            parts = self.keys_at_once * per_key
            for first in range(0, parts, _THREADS):
                part = first + self.thread
                key, feature = part // per_key, part % per_key * _CHUNK
                has_data = [size - 1 - feature] if size < self.padded[side] else []
                exists = [parts - 1 - part] if first + _THREADS > parts else []
                source = minimum(self.start + stage * self.keys_at_once + key, self.end - 1)
                position = memory.position([source, minimum(feature, size - _CHUNK) if has_data else feature])
                self.pipeline.copy(
                    memory.memref, position, Slot(self._position(side, slot, key, feature), exists, has_data)
                )

    def _square(self, side: int, slot: Dim, key: int, feature: int) -> Square:
        """Keys are summed along their features, and values across them."""
        line, column = self.cores.place_to_load(along_depth=side == 0)
        pointer = self.pipeline.addresses.at(self._position(side, slot, key + line, feature + column))
        return self.cores.load(pointer, along_depth=side == 0)

    def _scores(self, first_key: Dim, slot: Dim) -> list[Number]:
        b, products = self.b, []
        for key in range(0, self.keys_at_once, SIDE):
            sums = [filled(b, 0, None)] * 8
            for step, queries in enumerate(self.queries):
                sums = self.cores.multiply_add(queries, self._square(0, slot, key, step * SIDE), sums)
            products += sums
        first, scores = b.named(first_key + self.cores.column), []
        ends = [[Number(b, b.index(n - first)).convert("arith.index_cast", i32) for n in own] for own in self.limits]
        for number, product in enumerate(products):
            offset, (low, high) = number // 4 * 8 + number % 2, ends[_row_of(number)]
            is_open = (high > offset) & (low < offset + 1) if self.rules.window >= 0 else high > offset
            key_in_bounds = minimum(first + offset, self.end - 1)
            scores.append(self.score_of(product, self.own[_row_of(number)], key_in_bounds, is_open))
        return scores

    def _work(self, stage: Dim, slot: Dim, state: list[Number]) -> list[Number]:
        """The state is the peak of each row, this lane's share of the sum of each row's weights, and the sums."""
        scores = self._scores(self.start + stage * self.keys_at_once, slot)

        def in_row(numbers: Sequence[Number], row: int) -> list[Number]:
            return [x for number, x in enumerate(numbers) if _row_of(number) == row]

        own_peaks = (functools.reduce(greater, in_row(scores, row), state[row]) for row in (0, 1))
        peaks = [across_lanes(peak, greater, _QUAD) for peak in own_peaks]
        fades = [weight(old - peak) for old, peak in zip(state, peaks)]
        weights = [weight(score - peaks[_row_of(number)]) for number, score in enumerate(scores)]
        wholes = [multiply_add(state[2 + row], fades[row], sum_of(in_row(weights, row))) for row in (0, 1)]
        sums = [total * fades[_row_of(number)] for number, total in enumerate(state[4:])]
        for key in range(0, self.keys_at_once, SIDE):
            rows = self.cores.square_of(weights[key // 2 : key // 2 + 8])
            for feature in range(0, self.width, SIDE):
                own = slice(feature // 2, feature // 2 + 8)
                sums[own] = self.cores.multiply_add(rows, self._square(1, slot, key, feature), sums[own])
        return [*peaks, *wholes, *sums]

    def _store(self, query: Query, row: int, whole: Number, sums: Sequence[Number]) -> None:
        b, divided, result = self.b, self.divider(whole), self.result.at(self.row, query.token, query.head)
        for feature in range(0, self.width, 8):
            first = feature // 2 + 2 * row
            pair = b.value(
                "vector.from_elements", *(divided(x).value for x in sums[first : first + 2]), to=types.vector(f32, 2)
            )
            result.store(rounded_to(Number(b, pair), self.element), feature + self.cores.column, is_aligned=True)
