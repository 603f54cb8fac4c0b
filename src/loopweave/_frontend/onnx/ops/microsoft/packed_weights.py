"""ONNX Runtime's product with weights of a few bits, which have a scale for each block."""

from __future__ import annotations

import numpy as np

from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import reshape, take
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.tensor import Tensor, constant, full
from loopweave._graph.nodes import FLOAT32
from loopweave._support.symbolic import Dim


def _unpacked(packed: Tensor, rows: Dim, bits: int) -> Tensor:
    fields = reshape(packed, [rows, packed.size // rows, 1]) >> constant(np.arange(0, 8, bits), packed.dtype)
    return reshape(fields & ((1 << bits) - 1), [rows, fields.size // rows])


@lowers("com.microsoft.MatMulNBits")
def packed_matmul(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Tensor:
    """The weights become float32, which meets any `accuracy_level`. Only those small enough to fold do so just once."""
    if weight_prepacked:
        raise invalid("weight_prepacked is not supported")
    if bits not in (2, 4, 8):
        raise invalid(f"bits is {bits}, and only 2, 4 and 8 are supported")
    if packed.size == 0:
        # Empty weights stand for a projection that is left out.
        return biased(full([*x.shape[:-1], N], 0, x.dtype), bias).cast(x.dtype)
    blocks, problem = -(-K // block_size), f"the weights do not make a matrix of {K} by {N}"
    require_equal(packed.size * 8, N * blocks * block_size * bits, problem, assumed=True)
    require_equal(scales.size, N * blocks, problem, assumed=True)
    if zeros is None:
        zeros = full([N, blocks], 1 << (bits - 1), FLOAT32)
    elif zeros.dtype.kind == "u":
        zeros = _unpacked(zeros, N, bits).slice(1, 0, blocks)
    require_equal(zeros.size, N * blocks, "the zero points do not suit the scales")
    zeros, scales = (reshape(t, [N, blocks]).cast(FLOAT32) for t in (zeros, scales))
    codes = _unpacked(packed, N, bits)
    if groups is None:
        by_block = reshape(codes, [N, blocks, block_size]).cast(FLOAT32)
        weights = reshape((by_block - zeros.unsqueeze(2)) * scales.unsqueeze(2), codes.shape).slice(1, 0, K)
    else:
        if groups.rank != 1:
            raise invalid("g_idx is not a vector")
        require_le(K, groups.size, "g_idx names a block for each row of the weights")
        own = groups.slice(0, 0, K)
        weights = (codes.slice(1, 0, K).cast(FLOAT32) - take(zeros, 1, own)) * take(scales, 1, own)
    product = matmul(x.cast(FLOAT32), transposed(weights))
    return biased(product, None if bias is None else bias.cast(FLOAT32)).cast(x.dtype)
