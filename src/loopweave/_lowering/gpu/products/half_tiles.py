"""Tiles of 16-bit floats on the tensor cores, through a pipeline of swizzled stages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.pipeline import Pipeline, Slot
from loopweave._lowering.gpu.products.tiles import Tiles
from loopweave._lowering.gpu.products.tiling import half_sums_shape
from loopweave._lowering.gpu.tensor_cores import SIDE, Square, TensorCores
from loopweave._lowering.kernels.encodings import rounded_to
from loopweave._lowering.kernels.vectors import filled
from loopweave._support.symbolic import Dim, ceil_div, symbol, unflatten

_CHUNK = 8
"""The elements in 16 bytes. So many chunks also fill the banks of workgroup memory once."""
_SCALAR_UNROLL = 4


class HalfTiles(Tiles):
    def work(self, shared: SSAValue) -> None:
        b, tile, operands = self.b, self.tile, self.plan.operands
        self.element, self.stage_size = types.from_dtype(self.plan.element), sum(tile.shape) * tile.depth
        self.stages = b.view(shared, 0, self.element, [tile.stages * self.stage_size])
        copied = [self.function.memrefs[own.buffer] for own in operands if own.lanes > 1 and not own.packing]
        self.pipeline = Pipeline(b, self.gpu, self.stages, tile.stages, copied)
        self.cores, self.spans = TensorCores(b, self.gpu, self.element, self.thread), tile.per_subgroup
        counts = [tile.groups, *(length // span for length, span in zip(tile.shape, self.spans))]
        places = unflatten(self.thread // SUBGROUP_SIZE, counts)
        self.group, *place = (at if count > 1 else 0 for at, count in zip(places, counts))
        self.origin = [at * span for at, span in zip(place, self.spans)]
        zeros = [filled(b, 0, None)] * (self.spans[0] * self.spans[1] // SUBGROUP_SIZE)
        sums = self.pipeline.run(b.named(ceil_div(self.depth, tile.depth)), zeros, self._fetch, self._multiply)
        self._finish_all(b.view(shared, 0, f32, shape := half_sums_shape(tile)), shape[1], sums)

    def _swizzled(self, side: int, slot: Dim, line: Dim, column: Dim) -> Dim:
        """The chunks of each line are permuted, so that the same chunk of eight lines in a row takes all the banks."""
        b, tile = self.b, self.tile
        pitch = tile.depth if self.plan.operands[side].along_depth else tile.shape[side]
        chunks = min(pitch // _CHUNK, _CHUNK)
        own, key = column // _CHUNK, line % _CHUNK // (_CHUNK // chunks)
        chunk = b.remembered(("swizzle", own, key), lambda: b.value("arith.xori", b.index(own), b.index(key)))
        start = slot * self.stage_size + side * tile.shape[0] * tile.depth
        return start + line * pitch + symbol(chunk) * _CHUNK + column % _CHUNK

    def _fetch(self, stage: Dim, slot: Dim) -> None:
        tile = self.tile
        for side, operand in enumerate(self.plan.operands):
            if operand.lanes == 1:
                self.pipeline.unless_finished(partial(self._fetch_one_by_one, side, stage, slot))
                continue
            parts = tile.shape[side] * tile.depth // operand.lanes
            for first in range(0, parts, tile.threads):
                is_short = parts < tile.threads
                place = self.place_of(side, self.thread % parts if is_short else first + self.thread)
                is_guarded = self.gpu.has_asynchronous_copies and not operand.packing
                line, term, has_data = self.source_of(side, place, stage, may_overrun=not is_guarded)
                target = Slot(
                    self._swizzled(side, slot, *place), [parts - 1 - self.thread] if is_short else [], has_data
                )
                if operand.packing:
                    decode = self.load(side, line, term)
                    self.pipeline.deposit_later(target, lambda decode=decode: rounded_to(decode(), self.element))  # type: ignore[misc]
                else:
                    self.pipeline.copy(self.function.memrefs[operand.buffer], self.position(side, line, term), target)

    def _fetch_one_by_one(self, side: int, stage: Dim, slot: Dim) -> None:
        """For an operand that does not lie in whole vectors."""
        b, tile = self.b, self.tile
        count = tile.shape[side] * tile.depth // tile.threads
        iterations, steps = b.block(b.define_loops([(0, count)])[0], min(count, _SCALAR_UNROLL))
        b.unroll(steps)
        with b.iterate(iterations, steps) as body:
            place = self.place_of(side, body.indices[1] * tile.threads + self.thread)
            line, term, has_data = self.source_of(side, place, stage, may_overrun=False)
            x = self.load(side, line, term)()
            x = x.like(0).unless(Number(b, b.holds(has_data)), x) if has_data else x
            b.store(x.value, self.stages, [self._swizzled(side, slot, *place)])

    def _squares(self, side: int, slot: Dim, term: Dim) -> list[Square]:
        along_depth, found = self.plan.operands[side].along_depth, []
        line, column = self.cores.place_to_load(along_depth)
        for offset in range(0, self.spans[side], SIDE):
            corner = (self.origin[side] + offset, term) if along_depth else (term, self.origin[side] + offset)
            position = self._swizzled(side, slot, corner[0] + line, corner[1] + column)
            found.append(self.cores.load(self.pipeline.addresses.at(position), along_depth))
        return found

    def _multiply(self, _stage: Dim, slot: Dim, sums: list[Number]) -> list[Number]:
        share = self.tile.depth // self.tile.groups
        for step in range(0, share, SIDE):
            rows, columns = (self._squares(side, slot, self.group * share + step) for side in (0, 1))
            old, sums = sums, []
            for pair in ((x, y) for x in rows for y in columns):
                sums += self.cores.multiply_add(*pair, old[len(sums) : len(sums) + 8])
        return sums

    def _finish_all(self, memory: SSAValue, height: int, sums: Sequence[Number]) -> None:
        """The sums take the place of the stages, as many rows at a time as fit."""
        b = self.b
        with b.nest([self.tile.shape[0] // height]) as body:
            top = body.indices[0] * height
            b.create("gpu.barrier")
            is_own = [self.origin[0] - top, top + height - 1 - self.origin[0]] if height < self.tile.shape[0] else []
            b.guarded(is_own, lambda: self._publish(memory, self.origin[0] - top, sums))
            b.create("gpu.barrier")
            self.epilogue(memory, top, height)

    def _publish(self, memory: SSAValue, top: Dim, sums: Sequence[Number]) -> None:
        b, across = self.b, self.spans[1] // 8
        for number in range(0, len(sums), 2):
            piece, is_lower = divmod(number // 2, 2)
            row = top + piece // across * SIDE + is_lower * 8 + self.cores.row
            column = self.origin[1] + piece % across * 8 + self.cores.column
            pair = b.value("vector.from_elements", sums[number].value, sums[number + 1].value, to=types.vector(f32, 2))
            b.store(pair, memory, [self.group, row, column], 8)
