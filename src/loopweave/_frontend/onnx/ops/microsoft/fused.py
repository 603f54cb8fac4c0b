"""The small fused ops of ONNX Runtime's optimiser. They are spelled out, and fuse again later.

Each computes float16 in float32 and rounds once, since a step on the way may overflow where the result does not.
"""

from __future__ import annotations

from loopweave._frontend.onnx.ops.layers.normalization import layer_normalization, root_mean_square
from loopweave._frontend.onnx.ops.math.activations import gelu, swish
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import reduce, take, widened
from loopweave._graph.build.storage_types import convert, decoded
from loopweave._graph.build.tensor import Tensor, full, iota
from loopweave._graph.nodes import FLOAT32, INT32


def _wide(x: Tensor) -> Tensor:
    return widened(decoded(x))


def biased(x: Tensor, bias: Tensor | None) -> Tensor:
    """The sum is never float16."""
    return x if bias is None else _wide(x) + _wide(bias)


@lowers("com.microsoft.Gelu", "com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(biased(x, bias)).cast(x.dtype)


@lowers("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(biased(x, bias), approximate="tanh").cast(x.dtype)


@lowers("com.microsoft.QuickGelu")
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return swish(widened(x), alpha=alpha).cast(x.dtype)


# The normalisations take any type because their statistics stay float32 where the rest is bfloat16.
@lowers("com.microsoft.SkipLayerNormalization", any_type=True)
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = biased(biased(x, skip), bias)
    scaled, mean, factor = layer_normalization(total, _wide(scale), epsilon=epsilon)
    return [convert(biased(scaled, shift), x.dtype), mean, factor, convert(total, x.dtype)]


@lowers("SimplifiedLayerNormalization", any_type=True)
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    result, factor = root_mean_square(_wide(x), _wide(scale), axis, epsilon)
    return [convert(result, scale.dtype), convert(factor, dtype_of(stash_type))]


@lowers("com.microsoft.SkipSimplifiedLayerNormalization", any_type=True)
def skip_simplified_layer_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    total = biased(biased(x, skip), bias)
    result, factor = simplified_layer_normalization(total, scale, epsilon=epsilon)
    return [result, full(factor.shape, 0, FLOAT32), factor, convert(total, x.dtype)]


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
    """`mask_index_type` serves only shape inference."""
    total = biased(take(by_word, 0, ids), take(by_position, 0, iota(ids.shape[1]) if positions is None else positions))
    if segments is not None and by_segment is not None:
        total = biased(total, take(by_segment, 0, segments))
    result, lengths = normalized_embeddings(total, widened(scale), widened(shift), mask, epsilon)
    return [result.cast(by_word.dtype), lengths, total.cast(by_word.dtype)]


def normalized_embeddings(
    total: Tensor, scale: Tensor, shift: Tensor, mask: Tensor | None, epsilon: float
) -> list[Tensor]:
    """With the length of each sequence."""
    lengths = (
        full(total.shape[:1], 0, INT32) if mask is None else reduce("add", mask.equals(1).cast(INT32), [1]).permute([0])
    )
    return [layer_normalization(total, scale, shift, epsilon=epsilon)[0], lengths]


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

    product = matmul(oriented(widened(a), transA, transBatchA), oriented(widened(b), transB, transBatchB))
    return (product * alpha).cast(a.dtype)
