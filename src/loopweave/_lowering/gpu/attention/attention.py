"""Picks the schedule of attention, by the type of its heads and by how many queries there are."""

from __future__ import annotations

from loopweave._graph.nodes import FLOAT32
from loopweave._lowering.gpu.attention.on_lanes import OnLanes
from loopweave._lowering.gpu.attention.on_tensor_cores import WIDEST_HEAD, OnTensorCores
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._target.gpu import Gpu

_FEW_TOKENS = 4


def lower_gpu_attention(function: KernelFunction, gpu: Gpu) -> None:
    few = OnLanes(function, splits_keys=True)
    is_narrow = function.kernel.steps[0].dtype != FLOAT32 and max(few.depth, few.width) <= WIDEST_HEAD
    many = OnTensorCores(function, gpu) if is_narrow else OnLanes(function, splits_keys=False)
    if isinstance(few.tokens, int):
        (few if few.tokens <= _FEW_TOKENS else many).lower()
    else:
        function.b.choose([_FEW_TOKENS - few.tokens], [few.lower, many.lower])
