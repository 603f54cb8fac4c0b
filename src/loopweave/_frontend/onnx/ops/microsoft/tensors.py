"""ONNX Runtime's ops on whole tensors. Most are early forms of ops that the standard has since gained."""

from __future__ import annotations

import math
from collections.abc import Sequence

from loopweave._frontend.onnx.operands import known_numbers, normal_axis, one_of
from loopweave._frontend.onnx.ops.images.sampling import grid_sample
from loopweave._frontend.onnx.ops.layers.convolution import transposed_convolution
from loopweave._frontend.onnx.ops.math.matrices import inverse
from loopweave._frontend.onnx.ops.microsoft.fused import fused_matmul
from loopweave._frontend.onnx.ops.tensors import creation, indexing, selection, shapes
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._graph.build.opaque_ops import scatter
from loopweave._graph.build.primitives import pad, reduce, reshape, widened
from loopweave._graph.build.scope import require_equal, require_le
from loopweave._graph.build.tensor import Tensor, apply, constant, full, iota, where
from loopweave._graph.nodes import INT32
from loopweave._support.symbolic import maximum

lowers("com.microsoft.Inverse")(inverse)
lowers("com.microsoft.Trilu")(creation.triangle)


@moves("com.microsoft.ExpandDims")
def expand_dims(x: Tensor, axis: Tensor) -> Tensor:
    return shapes.unsqueeze(x, axis)


@moves("com.microsoft.GatherND")
def gather_nd(data: Tensor, indices: Tensor) -> Tensor:
    return indexing.gather_nd(data, indices)


@moves("com.microsoft.Pad")
def pad_axes(x: Tensor, pads: Tensor, value: Tensor | None = None, *, mode: str = "constant") -> Tensor:
    return indexing.pad_axes(x, reshape(pads, [pads.size]), value, mode=mode)


@lowers("com.microsoft.Range")
def arange(start: Tensor, limit: Tensor, delta: Tensor | None = None) -> Tensor:
    return creation.arange(start, limit, constant(1, start.dtype) if delta is None else delta)


@lowers("com.microsoft.Unique")
def unique(x: Tensor) -> list[Tensor]:
    values, _, groups, counts = selection.unique(x, sorted=0)
    return [values, groups, counts]


@lowers("com.microsoft.GridSample")
def sample(
    x: Tensor, grid: Tensor, *, align_corners: int = 0, mode: str = "bilinear", padding_mode: str = "zeros"
) -> Tensor:
    return grid_sample(x, grid, align_corners=align_corners, mode=mode, padding_mode=padding_mode)


@lowers("com.microsoft.TransposeMatMul")
def transposing_matmul(a: Tensor, b: Tensor, *, alpha: float = 1.0, transA: int = 0, transB: int = 0) -> Tensor:
    return fused_matmul(a, b, alpha=alpha, transA=transA, transB=transB)


@lowers("com.microsoft.ConvTransposeWithDynamicPads")
def transposed_with_pads(
    x: Tensor,
    weights: Tensor,
    pads: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    return transposed_convolution(
        x, weights, bias, auto_pad=auto_pad, dilations=dilations, group=group, kernel_shape=kernel_shape,
        output_padding=output_padding, pads=known_numbers(pads, "Pads"), strides=strides,
    )  # fmt: skip


@lowers("com.microsoft.CDist")
def distances(a: Tensor, b: Tensor, *, metric: str = "sqeuclidean") -> Tensor:
    """From the differences, since the expanded square would cancel for points that are close."""
    require_equal(a.shape[1], b.shape[1], f"the points have {a.shape[1]} and {b.shape[1]} coordinates")
    gaps = widened(a).unsqueeze(1) - widened(b)
    squares = reduce("add", gaps * gaps, [2]).permute([0, 1])
    is_rooted = one_of(metric, "metric", "sqeuclidean", "euclidean") == "euclidean"
    return (apply("sqrt", squares) if is_rooted else squares).cast(a.dtype)


@moves("com.microsoft.UnfoldTensor")
def unfold(x: Tensor, *, size: int, dim: int = -1, step: int = 1) -> Tensor:
    axis = normal_axis(dim, x.rank)
    require_le(size, x.shape[axis], f"a window of {size} does not fit axis {axis}")
    starts = x.slice(axis, 0, (x.shape[axis] - size) // step + 1, step)
    return starts.restride([*starts.shape, size], [*starts.strides, x.strides[axis]])


@lowers("com.microsoft.NGramRepeatBlock")
def block_repeats(ids: Tensor, scores: Tensor, *, ngram_size: int) -> Tensor:
    """A token is banned if it has followed the last `ngram_size - 1` tokens before."""
    (batch, length), (rows, vocabulary), context = ids.shape, scores.shape, ngram_size - 1
    require_equal(rows, batch, "the scores have a row for each sequence")
    # Padding in front keeps the views inside a sequence that is still short.
    padded = pad(ids, [(0, 0), (ngram_size, 0)], constant(-1, ids.dtype))
    count = maximum(length - context, 0)
    earlier = unfold(padded, size=ngram_size).slice(1, ngram_size, count)
    latest = padded.slice(1, length + 1, context).unsqueeze(1)
    repeats = reduce("min", earlier.slice(2, 0, context).equals(latest), [2]).permute([0, 1])
    places = iota(batch, 0, vocabulary).unsqueeze(1) + earlier.select(2, context)
    counts = scatter(
        full([scores.size], 0, INT32),
        [reshape(places, [places.size])],
        reshape(repeats.cast(INT32), [places.size]),
        "add",
    )
    return where(reshape(counts, scores.shape) > 0, -math.inf, scores)
