"""Estimates the cycles that a product takes with a tile. `tools/fit_gpu_costs.py` fits its rates to measurements."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from loopweave._target.gpu import Gpu

if TYPE_CHECKING:
    from loopweave._lowering.gpu.products.tiling import Tile


@dataclass(frozen=True)
class Problem:
    batch: int
    shape: tuple[int, int]
    depth: int
    precision: str


def cycles(problem: Problem, tile: Tile, gpu: Gpu) -> float:
    rows, columns = tile.shape
    lanes = {"fp32": gpu.fma_lanes, "tf32": gpu.tf32_lanes}.get(problem.precision, gpu.half_lanes)
    floats_in_element = 1 if problem.precision in ("fp32", "tf32") else 0.5
    products = rows * columns * tile.depth
    reads = products * sum(1 / n for n in (tile.per_thread if problem.precision == "fp32" else tile.per_subgroup))
    units = (
        products / lanes,
        reads * floats_in_element / gpu.shared_floats,
        (rows + columns) * tile.depth * floats_in_element / gpu.global_floats,
    )
    # The units overlap, though not perfectly.
    stage = max(units) + sum(units) / 4
    blocks = problem.batch * -(-problem.shape[0] // rows) * -(-problem.shape[1] // columns)
    iterations, stages = -(-blocks // gpu.multiprocessors), -(-problem.depth // tile.depth)
    waves = -(-iterations * tile.threads // gpu.resident_threads)
    finish = rows * columns * (1 / gpu.global_floats + 2 * tile.groups / gpu.shared_floats)
    busy = iterations * (stages * stage + finish)
    waiting = waves * (stages / (tile.stages - 1) + 2) * gpu.memory_latency
    return max(busy, waiting) + min(busy, waiting) / 4
