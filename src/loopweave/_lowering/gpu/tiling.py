"""Chooses how a GPU computes a contraction, by estimating each candidate's cycles.

A block computes a tile of the result. It brings both operands through workgroup memory, a stage of the sum at a time,
and each thread keeps a part of the tile in registers. Where tiles are too few to fill the GPU, groups of a block's
threads split each stage between them.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from loopweave._dispatch.kernels import Kernel, Launch
from loopweave._graph.nodes import FLOAT32
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.kernels.contraction import Contraction
from loopweave._support.symbolic import Dim, ceil_div, estimate, evaluate, product
from loopweave._target.gpu import Gpu

VECTOR = 4
"""The floats in the widest load."""
MMA_SHAPE = (16, 8, 8)
"""The rows, columns and depth of one tensor-core product."""
# With fewer rows, columns or terms than this, plain loops waste less.
_MIN_EXTENT = 4


@dataclass(frozen=True)
class Operand:
    buffer: int
    axes: tuple[int, ...]
    """Those along which it alone varies, taken as one flattened axis."""
    along_depth: bool
    """Whether neighbouring threads fetch neighbouring terms of the sum. Its stage is laid out likewise."""
    lanes: int

    def stage_shape(self, length: int, depth: int) -> tuple[int, int]:
        """The padding spreads the lines over the banks of workgroup memory."""
        return (length, depth + VECTOR) if self.along_depth else (depth, length + 2 * VECTOR)


@dataclass(frozen=True)
class Tile:
    shape: tuple[int, int]
    depth: int
    per_thread: tuple[int, int]
    groups: int

    @property
    def group_size(self) -> int:
        return self.shape[0] * self.shape[1] // (self.per_thread[0] * self.per_thread[1])

    @property
    def threads(self) -> int:
        return self.group_size * self.groups

    @property
    def per_subgroup(self) -> tuple[int, int]:
        area = SUBGROUP_SIZE * self.per_thread[0] * self.per_thread[1]
        rows = min(self.shape[0], area // min(self.shape[1], 32))
        return rows, area // rows

    @property
    def sums_shape(self) -> tuple[int, int, int]:
        """Of the finished sums in workgroup memory, where they take the place of the stages."""
        return self.groups, self.shape[0], self.shape[1] + VECTOR


@dataclass(frozen=True)
class Plan:
    operands: tuple[Operand, Operand]
    """The one that varies along the rows, and the one that varies along the columns."""
    batch: tuple[int, ...]
    tiles: tuple[Tile, ...]
    """If there are two, the second serves sizes at which it fills the GPU."""
    tensor_cores: bool


def stage_floats(operand: Operand, length: int, depth: int) -> int:
    """There are two stages, so that one is filled while the other is read."""
    lines, pitch = operand.stage_shape(length, depth)
    return 2 * lines * pitch


def workgroup_floats(operands: tuple[Operand, Operand], tile: Tile) -> int:
    stages = sum(stage_floats(operand, length, tile.depth) for operand, length in zip(operands, tile.shape))
    return max(stages, estimate(product(tile.sums_shape)))


def plan_contraction(launch: Launch, gpu: Gpu, tensor_cores: bool) -> Plan | None:
    """None if the kernel is no contraction, or gains nothing from tiles."""
    contraction = Contraction.of(launch.kernel)
    if contraction is None or contraction.accumulator != FLOAT32 or 0 in launch.kernel.extents:
        return None
    own = contraction.rows, contraction.columns
    if min(map(estimate, (*map(contraction.extent, own), contraction.depth))) < _MIN_EXTENT:
        return None
    operands = (_operand(launch, factor.number, axes) for factor, axes in zip(contraction.factors, own))
    # Neighbouring threads store neighbouring columns.
    first, second = sorted(operands, key=lambda operand: operand.axes[-1])
    return _plan(launch.kernel, (first, second), contraction.batch, gpu, tensor_cores)


@functools.lru_cache(maxsize=256)
def _plan(
    kernel: Kernel, operands: tuple[Operand, Operand], batch: tuple[int, ...], gpu: Gpu, tensor_cores: bool
) -> Plan:
    model = _CostModel(kernel, operands, gpu, tensor_cores)
    few = evaluate(product(kernel.outer[axis] for axis in batch), lambda _: 1)
    counts = [few] if isinstance(product(kernel.outer), int) else [few, 8 * gpu.multiprocessors]
    tiles = (min(candidate_tiles(operands), key=functools.partial(model.cycles, count)) for count in counts)
    return Plan(operands, batch, tuple(dict.fromkeys(tiles)), tensor_cores)


def _operand(launch: Launch, number: int, axes: tuple[int, ...]) -> Operand:
    kernel = launch.kernel
    buffer = kernel.buffers[number]
    along_depth = abs(estimate(buffer.strides[-1])) <= abs(estimate(buffer.strides[axes[-1]]))
    fastest = len(kernel.extents) - 1 if along_depth else axes[-1]

    def is_whole(size: Dim) -> bool:
        return launch.size(size) % VECTOR == 0

    steps = (stride for axis, stride in enumerate(buffer.strides) if axis != fastest)
    is_aligned = all(map(is_whole, (buffer.offset, kernel.extents[fastest], *steps)))
    # Every tensor starts at an aligned address.
    is_aligned = is_aligned and (buffer.prepacked or launch.buffers[number].offset % VECTOR == 0)
    return Operand(number, axes, along_depth, VECTOR if is_aligned and buffer.strides[fastest] == 1 else 1)


def candidate_tiles(operands: tuple[Operand, Operand]) -> Iterator[Tile]:
    shapes = itertools.product((16, 32, 64, 128), (16, 32, 64))
    for choice in itertools.product(shapes, (16, 32, 64), ((4, 4), (8, 4), (8, 8)), (1, 2, 4, 8)):
        tile = Tile(*choice)
        fetched = sum(tile.shape) * tile.depth // tile.threads
        if (
            tile.threads in (128, 256)
            and tile.group_size >= SUBGROUP_SIZE
            and tile.depth // tile.groups >= MMA_SHAPE[2]
            # The next stage waits in registers, as do the addresses of its parts.
            and fetched <= 6 * min(2 + operand.lanes for operand in operands)
            and workgroup_floats(operands, tile) * FLOAT32.itemsize <= Gpu.MAX_STATIC_SHARED_BYTES
        ):
            yield tile


class _CostModel:
    def __init__(self, kernel: Kernel, operands: tuple[Operand, Operand], gpu: Gpu, tensor_cores: bool) -> None:
        self.gpu, self.tensor_cores = gpu, tensor_cores
        self.shape = [estimate(product(kernel.outer[axis] for axis in operand.axes)) for operand in operands]
        self.depth = estimate(product(kernel.inner))

    def cycles(self, batch: int, tile: Tile) -> float:
        gpu, (rows, columns) = self.gpu, tile.shape
        products = rows * columns * tile.depth
        reads = products * sum(1 / n for n in (tile.per_subgroup if self.tensor_cores else tile.per_thread))
        units = (
            products / (gpu.tf32_lanes if self.tensor_cores else gpu.fma_lanes),
            reads / gpu.shared_floats,
            (rows + columns) * tile.depth / gpu.global_floats,
        )
        # The units overlap, though not perfectly.
        stage = max(units) + sum(units) / 4
        blocks = batch * estimate(product(ceil_div(*pair) for pair in zip(self.shape, tile.shape)))
        iterations, stages = -(-blocks // gpu.multiprocessors), -(-self.depth // tile.depth)
        waves = -(-iterations * tile.threads // gpu.resident_threads)
        finish = rows * columns * (1 / gpu.global_floats + 2 * tile.groups / gpu.shared_floats)
        busy = iterations * (stages * stage + finish)
        waiting = waves * (stages + 2) * gpu.memory_latency
        return max(busy, waiting) + min(busy, waiting) / 4
