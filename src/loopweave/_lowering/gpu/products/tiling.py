"""Chooses how a GPU computes a contraction, by estimating each candidate's cycles.

A block computes a tile of the result. It brings both operands through workgroup memory, a stage of the sum at a time,
and each thread keeps a part of the tile in registers. Where tiles are too few to fill the GPU, groups of a block's
threads split each stage between them.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from loopweave._dispatch.kernels import Buffer, Kernel, Launch
from loopweave._graph.nodes import FLOAT32, DType
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._lowering.gpu.products.cost import Problem, cycles
from loopweave._lowering.kernels.contraction import Contraction, Factor
from loopweave._support.symbolic import Dim, estimate, evaluate, product
from loopweave._target.gpu import Gpu

VECTOR = 4
"""The floats in the widest load."""
MMA_SHAPE = (16, 8, 8)
"""The rows, columns and depth of one tensor-core product in tf32."""
FEW_ROWS = 4
# With fewer rows, columns or terms than this, plain loops waste less.
_MIN_EXTENT = 4
_HALF_STEP, _MOST_STAGES = 16, 4


@dataclass(frozen=True)
class Operand:
    buffer: int
    axes: tuple[int, ...]
    """Those along which it alone varies, taken as one flattened axis."""
    along_depth: bool
    """Whether neighbouring threads fetch neighbouring terms of the sum. Its stage is laid out likewise."""
    lanes: int
    packing: str = ""
    """For quantised weights, the kind of their codes."""

    def stage_shape(self, length: int, depth: int) -> tuple[int, int]:
        """In float32. The padding spreads the lines over the banks of workgroup memory."""
        return (length, depth + VECTOR) if self.along_depth else (depth, length + 2 * VECTOR)


@dataclass(frozen=True)
class Tile:
    shape: tuple[int, int]
    depth: int
    per_thread: tuple[int, int]
    groups: int
    stages: int = 2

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
    rounds_to_tf32: bool
    element: DType = FLOAT32
    """Of the stages."""
    rows_side: int | None = None
    """The operand that is not the weights, if there is a schedule for when it has few rows."""


def runs_of_terms(kernel: Kernel, buffer: Buffer) -> list[tuple[Dim, Dim]]:
    """The size and the stride of each summed axis, with those joined that run on into each other in this buffer."""
    runs: list[tuple[Dim, Dim]] = []
    for size, stride in zip(kernel.inner, buffer.strides[len(kernel.outer) :]):
        if runs and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        else:
            runs.append((size, stride))
    return runs


def stage_floats(operand: Operand, length: int, depth: int) -> int:
    """There are two stages, so that one is filled while the other is read."""
    lines, pitch = operand.stage_shape(length, depth)
    return 2 * lines * pitch


def half_sums_shape(tile: Tile) -> tuple[int, int, int]:
    """As `Tile.sums_shape`, with half of the rows if all would not fit. A lane stores pairs, so it has more padding."""
    groups, rows, pitch = tile.groups, tile.shape[0], tile.shape[1] + 2 * VECTOR
    fits = groups * rows * pitch * FLOAT32.itemsize <= Gpu.MAX_STATIC_SHARED_BYTES
    return groups, rows if fits else max(rows // 2, tile.per_subgroup[0]), pitch


def workgroup_bytes(operands: tuple[Operand, Operand], tile: Tile, element: DType) -> int:
    if element != FLOAT32:
        stages = tile.stages * sum(tile.shape) * tile.depth * element.itemsize
        return max(stages, math.prod(half_sums_shape(tile)) * FLOAT32.itemsize)
    stages = sum(stage_floats(operand, length, tile.depth) for operand, length in zip(operands, tile.shape))
    return max(stages, math.prod(tile.sums_shape)) * FLOAT32.itemsize


def plan_contraction(launch: Launch, gpu: Gpu, rounds_to_tf32: bool) -> Plan | None:
    """None if the kernel is no contraction, or gains nothing from tiles."""
    contraction = Contraction.of(launch.kernel)
    if contraction is None or contraction.accumulator != FLOAT32 or 0 in launch.kernel.extents:
        return None
    own, element = (contraction.rows, contraction.columns), contraction.factors[0].encoding.unit
    rows, columns, depth = (estimate(size) for size in (*map(contraction.extent, own), contraction.depth))
    if min(columns, depth) < _MIN_EXTENT:
        return None
    x, weights = (_operand(launch, factor, axes, element) for factor, axes in zip(contraction.factors, own))
    # Neighbouring threads store neighbouring columns.
    first, second = sorted((x, weights), key=lambda operand: operand.axes[-1:])
    plan = Plan((first, second), contraction.batch, (), rounds_to_tf32 and element == FLOAT32, element)
    count = contraction.extent(contraction.rows)
    if _streams_weights(contraction, x, weights) and not (isinstance(count, int) and count > FEW_ROWS):
        plan = replace(plan, rows_side=plan.operands.index(x))
        if isinstance(count, int):
            return plan
    return _with_tiles(launch.kernel, plan, gpu) if rows >= _MIN_EXTENT else None


def _streams_weights(contraction: Contraction, x: Operand, weights: Operand) -> bool:
    """Whether it is a matrix of narrow weights, which a decoder multiplies by one row at a time."""
    is_narrow_matrix = contraction.factors[1].encoding.unit != FLOAT32 and len(contraction.kernel.inner) == 1
    in_vectors = all(operand.along_depth and operand.lanes > 1 for operand in (x, weights))
    is_stored = contraction.factors[1].buffer.prepacked and not contraction.batch
    return (is_narrow_matrix or bool(weights.packing)) and in_vectors and is_stored


@functools.lru_cache(maxsize=256)
def _with_tiles(kernel: Kernel, plan: Plan, gpu: Gpu) -> Plan:
    rows, columns = (estimate(product(kernel.outer[axis] for axis in operand.axes)) for operand in plan.operands)
    precision = "fp16" if plan.element != FLOAT32 else "tf32" if plan.rounds_to_tf32 else "fp32"
    candidates = [*candidate_tiles(plan.operands, plan.element, gpu)]

    def best(batch: int) -> Tile:
        problem = Problem(batch, (rows, columns), estimate(product(kernel.inner)), precision)
        return min(candidates, key=lambda tile: cycles(problem, tile, gpu))

    few = evaluate(product(kernel.outer[axis] for axis in plan.batch), lambda _: 1)
    counts = [few] if isinstance(product(kernel.outer), int) else [few, 8 * gpu.multiprocessors]
    return replace(plan, tiles=tuple(dict.fromkeys(map(best, counts))))


def _operand(launch: Launch, factor: Factor, axes: tuple[int, ...], element: DType) -> Operand:
    kernel, buffer, lanes = launch.kernel, factor.buffer, Gpu.VECTOR_BYTES // element.itemsize
    if factor.encoding.packing:
        return Operand(factor.number, axes, True, lanes, factor.encoding.packing)
    along_depth = not axes or abs(estimate(buffer.strides[-1])) <= abs(estimate(buffer.strides[axes[-1]]))
    moves = [*zip(kernel.outer, buffer.strides), *runs_of_terms(kernel, buffer)]
    length, stride = moves.pop(-1 if along_depth else axes[-1])
    is_aligned = all(launch.size(size) % lanes == 0 for size in (buffer.offset, length, *(step for _, step in moves)))
    # Every tensor starts at an aligned address.
    is_aligned = is_aligned and (buffer.prepacked or launch.buffers[factor.number].offset % lanes == 0)
    return Operand(factor.number, axes, along_depth, lanes if is_aligned and stride == 1 else 1)


def candidate_tiles(operands: tuple[Operand, Operand], element: DType, gpu: Gpu) -> Iterator[Tile]:
    for tile in _float_tiles(operands) if element == FLOAT32 else _half_tiles(operands, gpu):
        fits = workgroup_bytes(operands, tile, element) <= Gpu.MAX_STATIC_SHARED_BYTES
        if fits and tile.threads in (128, 256) and tile.group_size >= SUBGROUP_SIZE:
            yield tile


def _tiles(widths: tuple[int, ...], depths: tuple[int, ...], step: int) -> Iterator[Tile]:
    shapes = itertools.product((16, 32, 64, 128), widths)
    choices = itertools.product(shapes, depths, ((4, 4), (8, 4), (8, 8)), (1, 2, 4, 8))
    return (tile for tile in itertools.starmap(Tile, choices) if tile.depth // tile.groups >= step and tile.threads)


def _float_tiles(operands: tuple[Operand, Operand]) -> Iterator[Tile]:
    # The next stage waits in registers, as do the addresses of its parts.
    room = 6 * min(2 + operand.lanes for operand in operands)
    tiles = _tiles((16, 32, 64), (16, 32, 64), MMA_SHAPE[2])
    return (tile for tile in tiles if sum(tile.shape) * tile.depth // tile.threads <= room)


def _half_tiles(operands: tuple[Operand, Operand], gpu: Gpu) -> Iterator[Tile]:
    """More than two stages help only with copies that need no registers."""
    is_asynchronous = gpu.has_asynchronous_copies and all(own.lanes > 1 and not own.packing for own in operands)
    for tile in _tiles((16, 32, 64, 128), (32, 64, 128), _HALF_STEP):
        elements = sum(tile.shape) * tile.depth
        stages = min(Gpu.MAX_STATIC_SHARED_BYTES // (2 * elements), _MOST_STAGES if is_asynchronous else 2)
        if stages >= 2 and elements // tile.threads <= 64:
            yield replace(tile, stages=stages)
