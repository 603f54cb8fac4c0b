"""ONNX Runtime's rotary position embedding."""

from __future__ import annotations

from loopweave._frontend.onnx.operands import only
from loopweave._frontend.onnx.ops.microsoft.heads import merge_heads, split_heads
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import concatenate, reshape, take, widened
from loopweave._graph.build.scope import require_le
from loopweave._graph.build.tensor import Tensor, constant, iota


def rotated(x: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor, interleaved: bool) -> Tensor:
    """Turns as many pairs of each head's features as the tables have columns."""
    half, width = cosines.shape[1], x.shape[3]
    require_le(2 * half, width, f"heads of {width} features are too small to turn {half} pairs")
    cos, sin = (widened(take(table, 0, positions)).unsqueeze(1) for table in (cosines, sines))
    if not interleaved:
        # As one expression over both halves, it is one kernel.
        pairs = widened(x.slice(3, 0, 2 * half))
        pairs = pairs.restride((*x.shape[:3], 2, half), (*pairs.strides[:3], half * pairs.strides[3], pairs.strides[3]))
        signed = sin.unsqueeze(3) * constant([[-1], [1]], sin.dtype)
        turned = (pairs * cos.unsqueeze(3) + pairs.slice(3, 1, 2, -1) * signed).cast(x.dtype)
        return concatenate([reshape(turned, [*x.shape[:3], 2 * half]), x.slice(3, 2 * half, width - 2 * half)], 3)
    first, second = (widened(x.slice(3, n, half, 2)) for n in (0, 1))
    halves = [part.cast(x.dtype).unsqueeze(4) for part in (first * cos - second * sin, second * cos + first * sin)]
    turned = reshape(concatenate(halves, 4), [*x.shape[:3], 2 * half])
    return concatenate([turned, x.slice(3, 2 * half, width - 2 * half)], 3)


def _narrowed(table: Tensor, columns: int) -> Tensor:
    """ONNX Runtime reads a table that is wider than needed as if its elements made narrower rows."""
    rows = table.shape[0]
    return reshape(reshape(table, [table.size]).slice(0, 0, rows * columns), [rows, columns])


@lowers("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cosines: Tensor,
    sines: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    """In ONNX Runtime neither `scale` nor `is_packed_batching` has any effect on the result."""
    heads = x if x.rank == 4 else split_heads(x, num_heads or x.shape[2] // (2 * cosines.shape[1]))
    if rotary_embedding_dim:
        require_le(rotary_embedding_dim // 2, cosines.shape[1], "the tables are too narrow")
        cosines, sines = (_narrowed(table, rotary_embedding_dim // 2) for table in (cosines, sines))
    if positions.rank < 2:
        positions = (only(positions, "position_ids") + iota(heads.shape[2])).unsqueeze(0)
    result = rotated(heads, positions, cosines, sines, interleaved == 1)
    return result if x.rank == 4 else merge_heads(result)
