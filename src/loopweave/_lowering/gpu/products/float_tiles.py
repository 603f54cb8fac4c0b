"""Tiles of float32, through two padded stages: in a thread's own registers, or on the tensor cores as tf32."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from loopweave._ir.build.number import Number
from loopweave._ir.dialects import nvvm
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.products.tiles import Tiles
from loopweave._lowering.gpu.products.tiling import MMA_SHAPE, VECTOR, Operand, stage_floats, workgroup_bytes
from loopweave._lowering.gpu.tensor_cores import members_of
from loopweave._support.symbolic import Dim, ceil_div, product, unflatten
from loopweave._target.gpu import Gpu

_Slot = tuple[SSAValue, Sequence[Dim]]
_Move = Callable[[int, tuple[Dim, Dim], Dim, _Slot], None]


class FloatTiles(Tiles):
    def _carve(self, memory: SSAValue, shape: Sequence[int], offset: int = 0) -> SSAValue:
        return self.b.restride(memory, shape, [product(shape[axis + 1 :]) for axis in range(len(shape))], offset)

    def work(self, shared: SSAValue) -> None:
        b, tile, operands = self.b, self.tile, self.plan.operands
        shared = b.view(shared, 0, f32, [workgroup_bytes(operands, tile, self.plan.element) // 4])
        offsets = 0, stage_floats(operands[0], tile.shape[0], tile.depth)
        self.stages = [
            self._carve(shared, (2, *operand.stage_shape(length, tile.depth)), offset)
            for operand, length, offset in zip(operands, tile.shape, offsets)
        ]
        product_of = _TensorCores(self) if self.plan.rounds_to_tf32 else _Registers(self)
        self._accumulate(product_of)
        sums = self._carve(shared, tile.sums_shape)
        product_of.publish(sums)
        b.create("gpu.barrier")
        self.epilogue(sums, 0, tile.shape[0])

    def _accumulate(self, product_of: _Product) -> None:
        """Each iteration multiplies one stage while the next is on its way from memory."""
        b, count = self.b, self.b.named(ceil_div(self.depth, self.tile.depth))
        waiting = [b.alloc(f32, [self._fetches(side), o.lanes]) for side, o in enumerate(self.plan.operands)]
        with b.iterate(*b.define_loops([(0, count + 1)])) as body:
            (iteration,) = body.indices
            b.guarded([count - 1 - iteration], lambda: self._for_each_part(self._fetch, waiting, iteration))
            b.guarded([iteration - 1], lambda: product_of.multiply((iteration + 1) % 2))
            b.guarded([count - 1 - iteration], lambda: self._for_each_part(self._deposit, waiting, iteration))
            b.create("gpu.barrier")

    def _parts(self, side: int) -> int:
        return self.tile.shape[side] * self.tile.depth // self.plan.operands[side].lanes

    def _fetches(self, side: int) -> int:
        return -(-self._parts(side) // self.tile.threads)

    def _for_each_part(self, move: _Move, waiting: Sequence[SSAValue], iteration: Dim) -> None:
        b, tile = self.b, self.tile
        for side in (0, 1):
            with b.nest([self._fetches(side)], unroll=True) as body:
                part = body.indices[0] * tile.threads + self.thread
                place = self.place_of(side, part)
                action = functools.partial(move, side, place, iteration, (waiting[side], [body.indices[0], 0]))
                b.guarded(([self._parts(side) - 1 - part] if self._parts(side) % tile.threads != 0 else []), action)

    def _fetch(self, side: int, place: tuple[Dim, Dim], iteration: Dim, slot: _Slot) -> None:
        b, (line, term, has_data) = self.b, self.source_of(side, place, iteration, may_overrun=False)
        value = self.load(side, line, term)().value
        if has_data:
            value = b.select(b.holds(has_data), value, b.constant(0, value.type))
        b.store(value, *slot)

    def _deposit(self, side: int, place: tuple[Dim, Dim], iteration: Dim, slot: _Slot) -> None:
        b, (lanes, alignment) = self.b, _access_of(self.plan.operands[side])
        if self.plan.rounds_to_tf32:
            # Tensor cores would truncate, which has twice the error of rounding, and a bias.
            with b.nest([lanes or 1], unroll=True) as body:
                cell, mode = [slot[1][0], body.indices[0]], {"rnd": nvvm.Rounding("rna")}
                bits = b.value("nvvm.convert.float.to.tf32", b.read(slot[0], cell), to=i32, properties=mode)
                b.write(Number(b, bits).as_float().value, slot[0], cell)
        b.store(b.load(*slot, lanes), self.stages[side], [iteration % 2, *place], alignment)

    def stage_cell(self, side: int, stage: Dim, position: Dim, term: Dim) -> list[Dim]:
        return [stage, position, term] if self.plan.operands[side].along_depth else [stage, term, position]


def _access_of(operand: Operand) -> tuple[int | None, int | None]:
    """The lanes and the alignment of its loads."""
    return (None, None) if operand.lanes == 1 else (VECTOR, Gpu.VECTOR_BYTES)


class _Product:
    """One thread's sums."""

    def __init__(self, contraction: FloatTiles, shape: Sequence[int]) -> None:
        self.contraction, self.b, self.tile = contraction, contraction.b, contraction.tile
        self.group, self.member = unflatten(contraction.thread, [self.tile.groups, self.tile.group_size])
        self.group = self.group if self.tile.groups > 1 else 0
        self.share = self.tile.depth // self.tile.groups
        self.shape, self.sums = shape, self.b.alloc(f32, shape)
        with self.b.nest(shape, unroll=True) as body:
            self.b.write(self.b.constant(0, f32), self.sums, body.indices)

    def cell_of(self, indices: Sequence[Dim]) -> list[Dim]:
        raise NotImplementedError

    def multiply(self, stage: Dim) -> None:
        raise NotImplementedError

    def publish(self, sums: SSAValue) -> None:
        with self.b.nest(self.shape, unroll=True) as body:
            self.b.write(self.b.read(self.sums, body.indices), sums, [self.group, *self.cell_of(body.indices)])


class _Registers(_Product):
    def __init__(self, contraction: FloatTiles) -> None:
        super().__init__(contraction, contraction.tile.per_thread)
        self.counts = [length // own for length, own in zip(self.tile.shape, self.shape)]
        self.place = unflatten(self.member, self.counts)

    def _position(self, side: int, index: Dim) -> Dim:
        """Threads interleave, so that their vector loads fall in different banks."""
        run = 1 if self.contraction.plan.operands[side].along_depth else VECTOR
        return (index // run * self.counts[side] + self.place[side]) * run + index % run

    def cell_of(self, indices: Sequence[Dim]) -> list[Dim]:
        return [self._position(side, index) for side, index in enumerate(indices)]

    def multiply(self, stage: Dim) -> None:
        b, contraction = self.b, self.contraction
        with b.nest([self.share // VECTOR], unroll=max(self.shape) <= VECTOR) as outer:
            first, fragments = self.group * self.share + outer.indices[0] * VECTOR, []
            for side, operand in enumerate(contraction.plan.operands):
                own = self.shape[side]
                shape = (own, VECTOR) if operand.along_depth else (VECTOR, own)
                fragments.append(b.alloc(f32, shape))
                with b.nest([shape[0], shape[1] // VECTOR], unroll=True) as body:
                    cell = [body.indices[0], body.indices[1] * VECTOR]
                    index, step = cell if operand.along_depth else cell[::-1]
                    source = contraction.stage_cell(side, stage, self._position(side, index), first + step)
                    b.store(b.load(contraction.stages[side], source, VECTOR, Gpu.VECTOR_BYTES), fragments[-1], cell)
            with b.nest([VECTOR, *self.shape], unroll=True) as body:
                step, *cell = body.indices
                x, y = (b.read(fragments[s], contraction.stage_cell(s, 0, cell[s], step)[1:]) for s in (0, 1))
                b.write(b.value("math.fma", x, y, b.read(self.sums, cell)), self.sums, cell)


class _TensorCores(_Product):
    """A subgroup multiplies 16 x 8 by 8 x 8 at a time. Which lane holds which element is fixed by PTX."""

    def __init__(self, contraction: FloatTiles) -> None:
        spans = contraction.tile.per_subgroup
        super().__init__(contraction, [spans[0] // MMA_SHAPE[0], spans[1] // MMA_SHAPE[1], 4])
        place = unflatten(self.member // SUBGROUP_SIZE, [n // span for n, span in zip(self.tile.shape, spans)])
        self.origin = [at * span for at, span in zip(place, spans)]
        self.quad, self.rank = self.member % SUBGROUP_SIZE // 4, self.member % 4

    def cell_of(self, indices: Sequence[Dim]) -> list[Dim]:
        row, column, part = indices
        return [
            self.origin[0] + row * MMA_SHAPE[0] + self.quad + part // 2 * 8,
            self.origin[1] + column * MMA_SHAPE[1] + self.rank * 2 + part % 2,
        ]

    def multiply(self, stage: Dim) -> None:
        b, contraction = self.b, self.contraction
        with b.nest([self.share // MMA_SHAPE[2]], unroll=True) as outer:
            term, fragments = self.group * self.share + outer.indices[0] * MMA_SHAPE[2] + self.rank, []
            for side in (0, 1):
                shape = [self.shape[side], 2, MMA_SHAPE[side] // 8]
                fragments.append(b.alloc(i32, shape))
                with b.nest(shape, unroll=True) as body:
                    piece, later, lower = body.indices
                    position = self.origin[side] + piece * MMA_SHAPE[side] + lower * 8 + self.quad
                    value = b.read(
                        contraction.stages[side], contraction.stage_cell(side, stage, position, term + later * 4)
                    )
                    b.write(Number(b, value).as_integer().value, fragments[-1], body.indices)
            with b.nest(self.shape[:2], unroll=True) as body:
                operands = [
                    b.read(fragments[side], [body.indices[side], *rest])
                    for side in (0, 1)
                    for rest in itertools.product(range(2), range(MMA_SHAPE[side] // 8))
                ]
                operands += [b.read(self.sums, [*body.indices, part]) for part in range(4)]
                result = b.value("nvvm.mma.sync", *operands, to=nvvm.SUMS, properties=nvvm.mma_properties())
                for part, total in enumerate(members_of(b, result)):
                    b.write(total, self.sums, [*body.indices, part])
