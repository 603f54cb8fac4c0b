"""Lowers a contraction and its epilogue to krnl loops over blocks and threads, following a `Plan`."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import DenseArrayBase, f32, i32, i64
from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import segments
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import gpu, krnl, nvvm
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.tiling import MMA_SHAPE, VECTOR, Operand, Plan, Tile, stage_floats, workgroup_floats
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._support.symbolic import Dim, ceil_div, minimum, product, unflatten
from loopweave._target.gpu import Gpu

_VECTOR_BYTES = 4 * VECTOR
_EPILOGUE_UNROLL = 4
_Slot = tuple[SSAValue, Sequence[Dim]]
_Move = Callable[[int, tuple[Dim, Dim], Dim, _Slot], None]


def lower_gpu_contraction(function: KernelFunction, plan: Plan, device: Gpu) -> None:
    function.declare_buffers()
    variants = [_Contraction(function, plan, tile) for tile in reversed(plan.tiles)]
    if len(variants) == 1:
        variants[0].lower()
    else:
        function.b.choose([product(variants[0].grid) - device.multiprocessors], [v.lower for v in variants])


class _Contraction:
    """Side 0 is the operand that varies along the rows, and side 1 the other."""

    def __init__(self, function: KernelFunction, plan: Plan, tile: Tile) -> None:
        self.function, self.plan, self.tile, self.b = function, plan, tile, function.b
        self.lengths = [self.b.named(product(self._extents(operand.axes))) for operand in plan.operands]
        self.depths = function.extents[len(function.kernel.outer) :]
        self.depth = self.b.named(product(self.depths))
        self.grid = [*self._extents(plan.batch), *(self.b.named(ceil_div(*p)) for p in zip(self.lengths, tile.shape))]
        self.thread: Dim = 0
        self.batch: Sequence[Dim] = ()
        self.corner: Sequence[Dim] = ()
        self.stages: list[SSAValue] = []

    def _extents(self, axes: Sequence[int]) -> list[Dim]:
        return [self.function.extents[axis] for axis in axes]

    def _point(self, cell: Sequence[Dim], term: Dim | None = None) -> list[Dim]:
        indices = dict(zip(self.plan.batch, self.batch))
        for operand, flat in zip(self.plan.operands, cell):
            indices.update(zip(operand.axes, unflatten(flat, self._extents(operand.axes))))
        return [
            *(indices[axis] for axis in range(len(indices))),
            *([] if term is None else unflatten(term, self.depths)),
        ]

    def _carve(self, memory: SSAValue, shape: Sequence[int], offset: int = 0) -> SSAValue:
        return self.b.restride(memory, shape, [product(shape[axis + 1 :]) for axis in range(len(shape))], offset)

    def lower(self) -> None:
        b, tile, operands = self.b, self.tile, self.plan.operands
        memory = types.memref(f32, [workgroup_floats(operands, tile)], space=gpu.WORKGROUP)

        # The schedule: a block of threads for each tile. Its threads share the tile's points in ways of their own.
        batch = b.define_loops([(0, extent) for extent in self._extents(self.plan.batch)])
        whole = b.define_loops([(0, length) for length in self.lengths])
        (rows, row), (columns, column) = (b.block(loop, size) for loop, size in zip(whole, tile.shape))
        b.permute([*batch, rows, row, columns, column], [*batch, rows, columns, row, column])
        b.parallel(*batch, rows, columns, mapping=krnl.BLOCKS)
        (threads,) = b.define_loops([(0, tile.threads)])
        b.parallel(threads, mapping=krnl.THREADS)

        with b.iterate(*batch, rows, columns) as block:
            self.batch, self.corner = block.indices[:-2], block.indices[-2:]
            shared = b.value("memref.alloc", to=memory, properties=segments(0, 0))
            with b.iterate(threads) as thread:
                (self.thread,) = thread.indices
                self._work(shared)

    def _work(self, shared: SSAValue) -> None:
        """Of one thread."""
        b, tile, operands = self.b, self.tile, self.plan.operands
        offsets = 0, stage_floats(operands[0], tile.shape[0], tile.depth)
        self.stages = [
            self._carve(shared, (2, *operand.stage_shape(length, tile.depth)), offset)
            for operand, length, offset in zip(operands, tile.shape, offsets)
        ]
        product_of = _TensorCores(self) if self.plan.tensor_cores else _Registers(self)
        self._accumulate(product_of)
        sums = self._carve(shared, tile.sums_shape)
        product_of.publish(sums)
        b.create("gpu.barrier")
        self._epilogue(sums)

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
        """A part is one load's worth of a stage."""
        b, tile = self.b, self.tile
        for side, operand in enumerate(self.plan.operands):
            with b.nest([self._fetches(side)], unroll=True) as body:
                part = body.indices[0] * tile.threads + self.thread
                per_line = (tile.depth if operand.along_depth else tile.shape[side]) // operand.lanes
                place = part // per_line, part % per_line * operand.lanes
                action = functools.partial(move, side, place, iteration, (waiting[side], [body.indices[0], 0]))
                b.guarded(([self._parts(side) - 1 - part] if self._parts(side) % tile.threads != 0 else []), action)

    def _fetch(self, side: int, place: tuple[Dim, Dim], iteration: Dim, slot: _Slot) -> None:
        """Beyond an edge it reads the last valid part instead. That row is never stored, and that term is zeroed."""
        b, operand, tile = self.b, self.plan.operands[side], self.tile
        offset, step = place if operand.along_depth else place[::-1]
        position, term = self.corner[side] + offset, iteration * tile.depth + step
        across, along = (1, operand.lanes) if operand.along_depth else (operand.lanes, 1)
        if self.lengths[side] % tile.shape[side] != 0:
            position = minimum(position, self.lengths[side] - across)
        is_ragged = self.depth % tile.depth != 0
        cell = [position if other == side else 0 for other in (0, 1)]
        point = self._point(cell, minimum(term, self.depth - along) if is_ragged else term)
        value = b.load(*self.function.place(operand.buffer, point), *_access_of(operand))
        if is_ragged:
            value = b.select(b.holds([self.depth - 1 - term]), value, b.constant(0, value.type))
        b.store(value, *slot)

    def _deposit(self, side: int, place: tuple[Dim, Dim], iteration: Dim, slot: _Slot) -> None:
        b, (lanes, alignment) = self.b, _access_of(self.plan.operands[side])
        if self.plan.tensor_cores:
            # Tensor cores would truncate, which has twice the error of rounding, and a bias.
            with b.nest([lanes or 1], unroll=True) as body:
                cell, mode = [slot[1][0], body.indices[0]], {"rnd": nvvm.Rounding("rna")}
                bits = b.value("nvvm.convert.float.to.tf32", b.read(slot[0], cell), to=i32, properties=mode)
                b.write(Number(b, bits).as_float().value, slot[0], cell)
        b.store(b.load(*slot, lanes), self.stages[side], [iteration % 2, *place], alignment)

    def stage_cell(self, side: int, stage: Dim, position: Dim, term: Dim) -> list[Dim]:
        return [stage, position, term] if self.plan.operands[side].along_depth else [stage, term, position]

    def _epilogue(self, sums: SSAValue) -> None:
        """Going through workgroup memory coalesces the stores, and keeps the code to one short loop."""
        b, tile = self.b, self.tile
        count = tile.shape[0] * tile.shape[1] // tile.threads
        iterations, steps = b.block(b.define_loops([(0, count)])[0], min(count, _EPILOGUE_UNROLL))
        b.unroll(steps)
        with b.iterate(iterations, steps) as body:
            cell = unflatten(body.indices[1] * tile.threads + self.thread, tile.shape)
            whole = [start + offset for start, offset in zip(self.corner, cell)]
            edges = [n - 1 - at for n, at, size in zip(self.lengths, whole, tile.shape) if n % size != 0]
            b.guarded(edges, lambda: self._finish(sums, cell, self._point(whole)))

    def _finish(self, sums: SSAValue, cell: Sequence[Dim], point: Sequence[Dim]) -> None:
        parts = (Number(self.b, self.b.read(sums, [group, *cell])) for group in range(self.tile.groups))
        self.function.finish_point(functools.reduce(Number.__add__, parts).value, point)


def _access_of(operand: Operand) -> tuple[int | None, int | None]:
    """The lanes and the alignment of its loads."""
    return (None, None) if operand.lanes == 1 else (VECTOR, _VECTOR_BYTES)


class _Product:
    """One thread's sums."""

    def __init__(self, contraction: _Contraction, shape: Sequence[int]) -> None:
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
    def __init__(self, contraction: _Contraction) -> None:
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
                    b.store(b.load(contraction.stages[side], source, VECTOR, _VECTOR_BYTES), fragments[-1], cell)
            with b.nest([VECTOR, *self.shape], unroll=True) as body:
                step, *cell = body.indices
                x, y = (b.read(fragments[s], contraction.stage_cell(s, 0, cell[s], step)[1:]) for s in (0, 1))
                b.write(b.value("math.fma", x, y, b.read(self.sums, cell)), self.sums, cell)


class _TensorCores(_Product):
    """A subgroup multiplies 16 x 8 by 8 x 8 at a time. Which lane holds which element is fixed by PTX."""

    def __init__(self, contraction: _Contraction) -> None:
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
                result = b.value("nvvm.mma.sync", *operands, to=nvvm.TF32_SUMS, properties=nvvm.mma_properties())
                for part in range(4):
                    member = {"position": DenseArrayBase.from_list(i64, [part])}
                    b.write(
                        b.value("llvm.extractvalue", result, to=f32, properties=member),
                        self.sums,
                        [*body.indices, part],
                    )
