"""The fused ops of ONNX Runtime's optimiser, but for attention. They are spelled out, and fuse again later."""

from __future__ import annotations

import numpy as np

from loopweave._frontend.onnx.ops.layers.normalization import layer_normalization, root_mean_square
from loopweave._frontend.onnx.ops.math.activations import gelu, swish
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import reduce, reshape, take
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, constant, full, iota
from loopweave._graph.nodes import FLOAT32
from loopweave._graph.passes.low_precision import INT32
from loopweave._support.symbolic import Dim


def biased(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias


@lowers("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(biased(x, bias))


@lowers("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(biased(x, bias), approximate="tanh")


@lowers("com.microsoft.QuickGelu")
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return swish(x, alpha=alpha)


@lowers("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = biased(x, bias) + skip
    return [*layer_normalization(total, scale, shift, epsilon=epsilon), total]


@lowers("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    result, factor = root_mean_square(x, scale, axis, epsilon)
    return [result, factor.cast(FLOAT32)]


@lowers("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    total = biased(x, bias) + skip
    result, factor = simplified_layer_normalization(total, scale, epsilon=epsilon)
    return [result, full(factor.shape, 0, FLOAT32), factor, total]


@lowers("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    ids: Tensor,
    segments: Tensor | None,
    by_word: Tensor,
    by_position: Tensor,
    by_segment: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 0,
) -> list[Tensor]:
    total = take(by_word, 0, ids) + take(by_position, 0, iota(ids.shape[1]) if positions is None else positions)
    total = total if segments is None or by_segment is None else total + take(by_segment, 0, segments)
    lengths = (
        full(ids.shape[:1], 0, INT32) if mask is None else reduce("add", mask.equals(1).cast(INT32), [1]).permute([0])
    )
    return [layer_normalization(total, scale, shift, epsilon=epsilon)[0], lengths, total]


@lowers("com.microsoft.FusedMatMul")
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def oriented(x: Tensor, flips: int, moves_batch: int) -> Tensor:
        x = x.permute([*range(1, x.rank - 1), 0, x.rank - 1]) if moves_batch else x
        return transposed(x) if flips else x

    return matmul(oriented(a, transA, transBatchA), oriented(b, transB, transBatchB)) * alpha


def _unpacked(packed: Tensor, rows: Dim, bits: int) -> Tensor:
    fields = reshape(packed, [rows, packed.size // rows, 1]) >> constant(np.arange(0, 8, bits), packed.dtype)
    return reshape(fields & (1 << bits) - 1, [rows, fields.size // rows])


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
) -> Tensor:
    """The weights are unpacked when compiling, so they take the memory of float ones."""
    if groups is not None or bits not in (2, 4, 8):
        raise invalid("only weights of 2, 4 or 8 bits, with no g_idx, are supported")
    blocks = -(-K // block_size)
    for found, wanted in ((packed.size * 8, N * blocks * block_size * bits), (scales.size, N * blocks)):
        require_equal(found, wanted, f"the weights do not make a matrix of {K} by {N}")
    if zeros is None:
        zeros = full([N, blocks], 1 << bits - 1, FLOAT32)
    elif zeros.dtype.kind == "u":
        zeros = _unpacked(zeros, N, bits).slice(1, 0, blocks)
    require_equal(zeros.size, N * blocks, "the zero points do not suit the scales")
    zeros, scales = (reshape(t, [N, blocks, 1]).cast(FLOAT32) for t in (zeros, scales))
    weights = (reshape(_unpacked(packed, N, bits), [N, blocks, block_size]).cast(FLOAT32) - zeros) * scales
    matrix = transposed(reshape(weights, [N, blocks * block_size]).slice(1, 0, K))
    return biased(matmul(x.cast(FLOAT32), matrix).cast(x.dtype), bias)
