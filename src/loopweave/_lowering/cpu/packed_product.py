"""Lowers a product with packed weights, which are decoded in registers.

A task is a block of rows against one panel. Rows go in register tiles, which share the decoding. Those that are too few
for a tile go one by one, and then the time is that of reading the panel.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import f32, i32

from loopweave._graph.weights.panels import PackedProduct
from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._lowering.cpu.block_dots import BlockDots
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._lowering.kernels.vectors import (
    Memory,
    across,
    filled,
    fold,
    memories_of,
    multiply_add,
    scratch,
    splat,
    sum_of,
)
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum
from loopweave._target.cpu import Target

_LONGEST_SPAN = 32
_FLOATS_AT_ONCE = 4
# A tile that overlaps the one before it is quicker than this many single rows.
_FEWEST_IN_A_TILE = 3
_TILES_IN_A_BLOCK = 8
_INT8_LIMIT, _NEGLIGIBLE = 127, 1e-30


def lower_packed_product(function: KernelFunction, target: Target) -> None:
    settings = function.kernel.steps[0].settings
    assert isinstance(settings, PackedProduct)
    (_Integers if settings.encoding.takes_int8 else _Floats)(function, settings, target).lower()


class _Product:
    height: int
    row_bytes: int

    def __init__(self, function: KernelFunction, settings: PackedProduct, target: Target) -> None:
        self.b, self.settings, self.encoding, self.target = function.b, settings, settings.encoding, target
        self.rows, self.weights, *self.blockwise, self.result = memories_of(function)
        self.lanes = target.lanes(4)
        self.columns = range(0, settings.panel, self.lanes)
        self.element_bytes = function.kernel.buffers[1].dtype.itemsize
        self.line = target.cache_line // self.element_bytes

    def sums(self, rows: Memory, height: int, panel: Dim, share: Dim | None) -> list[Number]:
        """Row by row. `share` is the tile's number in its block, and None for a single row."""
        raise NotImplementedError

    def prepare(self) -> Memory:
        return self.rows

    def lower(self) -> None:
        b, count, height, rows = self.b, self.rows.shape[0], self.height, self.prepare()
        most = max(self.target.l2_bytes // 2 // self.row_bytes, _TILES_IN_A_BLOCK * height)
        blocks = b.named(ceil_div(count, most))
        length = b.named(ceil_div(ceil_div(count, height), maximum(blocks, 1)) * height)
        with b.nest([blocks, self.weights.shape[0]], parallel=2) as task:
            block, panel = task.indices
            start = b.named(minimum(block * length, count))
            end = b.named(minimum(start + length, count))
            result = self._result_of(panel)

            def compute(top: Dim, tall: int, share: Dim | None) -> None:
                sums, own = self.sums(rows.from_row(top), tall, panel, share), result.from_row(top)
                for total, place in zip(sums, itertools.product(range(tall), self.columns)):
                    own.store(total, *place)

            tiles = b.named((end - start + height - _FEWEST_IN_A_TILE) // height * minimum((end - start) // height, 1))
            if tiles != 0:
                with b.loop([0], [tiles]) as tile:
                    compute(minimum(start + tile.indices[0] * height, end - height), height, tile.indices[0])
            with b.loop([b.named(start + tiles * height)], [end]) as row:
                compute(row.indices[0], 1, None)

    def _result_of(self, panel: Dim) -> Memory:
        """The panel's columns of the matrix that it belongs to."""
        column, count, widths = panel * self.settings.panel, self.rows.shape[0], self.settings.widths
        first: Dim = 0
        stride: Dim = widths[0]
        for start, (before, width) in zip(itertools.accumulate(widths), itertools.pairwise(widths)):
            is_past = self.b.named(minimum(column // start, 1))
            first, stride = first + is_past * before, stride + is_past * (width - before)
        first, stride = self.b.named(first), self.b.named(stride)
        return Memory(self.b, self.result.memref, [count], [stride, 1], self.b.named(first * (count - 1) + column))

    def widened(self, memory: Memory, *indices: Dim) -> Number:
        stored = memory.load(*indices, lanes=self.lanes)
        if self.encoding.floats == "uint16":
            return (stored.convert("arith.extui", i32) << 16).as_float()
        return stored.resized(32)

    def prefetch(self, weights: Memory, position: Dim, count: int, share: Dim | None) -> None:
        """For `count` of the panel's positions. A single row reads ahead, and tiles share the next panel's fetch."""
        lines = max(count * self.settings.panel // self.line, 1)
        if share is not None:
            weights.prefetch(position, ahead=self.weights.strides[0] + share % lines * self.line)
            return
        for line in range(lines):
            weights.prefetch(position, ahead=self.target.stream_ahead // self.element_bytes + line * self.line)


class _Floats(_Product):
    def __init__(self, function: KernelFunction, settings: PackedProduct, target: Target) -> None:
        super().__init__(function, settings, target)
        self.row_bytes = 4 * self.encoding.depth
        self.height = 8 if target.vector_registers > 16 else 4 if self.encoding.bits else 6

    def sums(self, rows: Memory, height: int, panel: Dim, share: Dim | None) -> list[Number]:
        weights, blockwise = self.weights.at(panel), [memory.at(panel) for memory in self.blockwise]
        bits, count = self.encoding.bits, height * len(self.columns)
        at_once = 32 // bits if bits else _FLOATS_AT_ONCE
        # A single row has too few sums to hide their latency.
        copies = _FLOATS_AT_ONCE if height == 1 else 1

        def step(number: Dim, totals: list[Number]) -> list[Number]:
            self.prefetch(weights, number if bits else number * at_once, 1 if bits else at_once, share)
            decoders = [self._decoder(weights, blockwise, number, column) for column in self.columns]
            for term in range(at_once):
                factors, first = [next(decoder) for decoder in decoders], term % copies * count
                for row in range(height):
                    x = splat(rows.load(row, number * at_once + term), self.lanes)
                    for place, factor in enumerate(factors, first + row * len(factors)):
                        totals[place] = multiply_add(x, factor, totals[place])
            return totals

        zeros = [filled(self.b, 0, self.lanes)] * (count * copies)
        totals = fold(self.b, (0, self.encoding.depth // at_once, 1), zeros, step)
        return [sum_of(totals[place::count]) for place in range(count)]

    def _decoder(self, weights: Memory, blockwise: Sequence[Memory], number: Dim, column: int) -> Iterator[Number]:
        """The weights of one step, term by term."""
        bits, zero = self.encoding.bits, self.encoding.zero
        if not bits:
            yield from (self.widened(weights, number * _FLOATS_AT_ONCE + n, column) for n in range(_FLOATS_AT_ONCE))
            return
        word, block = weights.load(number, column, lanes=self.lanes), number // (self.encoding.block * bits // 32)
        scale = self.widened(blockwise[0], block, column)
        shift = scale * (-self.widened(blockwise[1], block, column) if zero is None else -zero)
        for field, byte in itertools.product(range(8 // bits), range(4)):
            code = word.op("arith.shrui", 8 * byte + bits * field) & (1 << bits) - 1
            yield multiply_add(code.convert("arith.sitofp", f32), scale, shift)


class _Integers(_Product):
    """The rows are first rounded to int8, span by span. A span's record has its words, its scale, and its sum.

    The sum comes multiplied by what makes it the correction for the weights' zero.
    """

    def __init__(self, function: KernelFunction, settings: PackedProduct, target: Target) -> None:
        super().__init__(function, settings, target)
        self.span = _LONGEST_SPAN if self.encoding.block % _LONGEST_SPAN == 0 else _LONGEST_SPAN // 2
        self.spans, self.words = self.encoding.depth // self.span, self.span // 4
        self.row_bytes = 4 * self.spans * (self.words + 2)
        self.height = 6 if target.vector_registers > 16 else 4
        self.dots = BlockDots(self.b, self.encoding.bits, target)

    def prepare(self) -> Memory:
        b, count, zero = self.b, self.rows.shape[0], self.encoding.zero
        records = scratch(b, [count, self.spans, self.words + 2], i32)
        with b.nest([count], parallel=1) as row, b.loop([0], [self.spans]) as span:
            x = self.rows.load(row.indices[0], span.indices[0] * self.span, lanes=self.span)
            # As integers, NaN and infinity are the greatest, and so reach the scale.
            peak = across("maxsi", abs(x).as_integer()).as_float()
            factor = (_INT8_LIMIT / peak).unless(peak < _NEGLIGIBLE, 0)
            codes = (x * splat(factor, self.span)).op("math.roundeven").convert("arith.fptosi", i32)
            narrow = codes.convert("arith.trunci", types.integer(8)).value
            record, scale, total = (
                records.at(*row.indices, *span.indices),
                peak * (1 / _INT8_LIMIT),
                across("add", codes),
            )
            record.store(Number(b, b.value("vector.bitcast", narrow, to=types.vector(i32, self.words))), 0)
            record.store(scale.as_integer(), self.words)
            if zero is None:
                record.store((-scale * total.convert("arith.sitofp", f32)).as_integer(), self.words + 1)
            else:
                record.store(total * (self.dots.bias - zero), self.words + 1)
        return records

    def sums(self, rows: Memory, height: int, panel: Dim, share: Dim | None) -> list[Number]:
        weights, blockwise = self.weights.at(panel), [memory.at(panel) for memory in self.blockwise]
        stored, has_zeros = self.span * self.encoding.bits // 32, self.encoding.zero is None

        def step(span: Dim, totals: list[Number]) -> list[Number]:
            def entry(row: int, place: Dim) -> Number:
                return rows.load(row, span, place)

            block = span // (self.encoding.block // self.span)
            self.prefetch(weights, span * stored, stored, share)
            if share is None:
                for memory in blockwise:
                    memory.prefetch(block, ahead=self.target.stream_ahead // 8)
            nothing = filled(self.b, 0, self.lanes, i32)
            starts = [nothing if has_zeros else splat(entry(row, self.words + 1), self.lanes) for row in range(height)]
            products = self.dots.products(
                stored,
                lambda word: [weights.load(span * stored + word, n, lanes=self.lanes) for n in self.columns],
                lambda row, word: splat(entry(row, word), self.lanes),
                starts,
                len(self.columns),
            )
            scales = [self.widened(blockwise[0], block, column) for column in self.columns]
            zeros = [self.widened(blockwise[1], block, n) - self.dots.bias for n in self.columns if has_zeros]
            for row in range(height):
                own = splat(entry(row, self.words).as_float(), self.lanes)
                for number, scale in enumerate(scales):
                    place = row * len(scales) + number
                    term = products[place].convert("arith.sitofp", f32) * own
                    if has_zeros:
                        term = multiply_add(
                            zeros[number], splat(entry(row, self.words + 1).as_float(), self.lanes), term
                        )
                    totals[place] = multiply_add(term, scale, totals[place])
            return totals

        return fold(self.b, (0, self.spans, 1), [filled(self.b, 0, self.lanes)] * (height * len(self.columns)), step)
