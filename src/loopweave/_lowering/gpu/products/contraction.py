"""Lowers a contraction and its epilogue to krnl loops over blocks and threads, following a `Plan`."""

from __future__ import annotations

from loopweave._graph.nodes import FLOAT32
from loopweave._lowering.gpu.products.few_rows import FewRows
from loopweave._lowering.gpu.products.float_tiles import FloatTiles
from loopweave._lowering.gpu.products.half_tiles import HalfTiles
from loopweave._lowering.gpu.products.tiling import FEW_ROWS, Plan
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._support.symbolic import product
from loopweave._target.gpu import Gpu


def lower_gpu_contraction(function: KernelFunction, plan: Plan, device: Gpu) -> None:
    function.declare_buffers()
    kind = FloatTiles if plan.element == FLOAT32 else HalfTiles

    def in_tiles() -> None:
        variants = [kind(function, plan, tile, device) for tile in reversed(plan.tiles)]
        if len(variants) == 1:
            variants[0].lower()
        else:
            function.b.choose([product(variants[0].grid) - device.multiprocessors], [v.lower for v in variants])

    if plan.rows_side is None:
        in_tiles()
        return
    few = FewRows(function, plan)
    if plan.tiles:
        function.b.choose([FEW_ROWS - few.lengths[plan.rows_side]], [few.lower, in_tiles])
    else:
        few.lower()
