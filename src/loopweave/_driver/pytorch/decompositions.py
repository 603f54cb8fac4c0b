"""Which of PyTorch's own decompositions bring a program to the ops that the front end has."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

import loopweave._frontend.torch.ops  # noqa: F401  Fills the table of lowerings.
from loopweave._driver.pytorch.fused_layers import FUSED_LAYERS
from loopweave._frontend.torch.registry import LOWERINGS

# These belong to Core ATen, or lie outside its table, but have a decomposition all the same.
_FURTHER = """
    _native_batch_norm_legit _native_batch_norm_legit_functional native_batch_norm _batch_norm_no_update
    _batch_norm_with_update_functional _weight_norm_interface linalg_vector_norm adaptive_max_pool2d
    reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d
    grid_sampler_2d col2im im2col diagonal_scatter bucketize clamp_min clamp_max addmv std std_mean logcumsumexp
"""


@functools.cache
def decompositions() -> dict[Any, Any]:
    """Convolution, attention and the norms stay whole, as does every other op that has a lowering."""
    further = get_decompositions([getattr(torch.ops.aten, name) for name in _FURTHER.split()])
    table = {**core_aten_decompositions(), **further, **FUSED_LAYERS}
    return {op: rule for op, rule in table.items() if str(op) not in LOWERINGS}
