"""ONNX Runtime's product with weights of a few bits, which have a scale for each block."""

from __future__ import annotations

from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import reshape, take
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.tensor import Tensor, full
from loopweave._graph.nodes import FLOAT32
from loopweave._graph.weights.quantized import quantized_matrix, unpacked

_INT8_LEVEL = 4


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
        zeros = unpacked(zeros, N, bits).slice(1, 0, blocks)
    require_equal(zeros.size, N * blocks, "the zero points do not suit the scales")
    zeros, scales = (reshape(t, [N, blocks]).cast(FLOAT32) for t in (zeros, scales))
    if groups is None:
        codes = reshape(packed, [N, blocks * block_size * bits // 8])
        weights = quantized_matrix(
            codes, scales, zeros, K, bits, block_size, shares_bytes=bits < 8, allows_int8=accuracy_level == _INT8_LEVEL
        )
    else:
        if groups.rank != 1:
            raise invalid("g_idx is not a vector")
        require_le(K, groups.size, "g_idx names a block for each row of the weights")
        own = groups.slice(0, 0, K)
        weights = (unpacked(packed, N, bits).slice(1, 0, K).cast(FLOAT32) - take(zeros, 1, own)) * take(scales, 1, own)
    product = matmul(x.cast(FLOAT32), transposed(weights))
    return biased(product, None if bias is None else bias.cast(FLOAT32)).cast(x.dtype)
