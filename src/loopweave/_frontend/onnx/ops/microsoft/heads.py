"""The steps that attention ops share. Heads have the axes batch, head, token and feature."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.ops.tensors.shapes import split_parts
from loopweave._graph.build.primitives import reshape, widened
from loopweave._graph.build.scope import require_equal
from loopweave._graph.build.tensor import Tensor, apply, scalar
from loopweave._support.symbolic import Dim


def split_heads(x: Tensor, count: Dim) -> Tensor:
    batch, tokens, width = x.shape
    require_equal(width % count, 0, f"{width} features do not make {count} heads")
    return reshape(x, [batch, tokens, count, width // count]).permute([0, 2, 1, 3])


def merge_heads(x: Tensor) -> Tensor:
    batch, count, tokens, width = x.shape
    return reshape(x.permute([0, 2, 1, 3]), [batch, tokens, count * width])


def split_features(x: Tensor, widths: Sequence[Dim]) -> list[Tensor]:
    return split_parts(x, widths, axis=-1, outputs=len(widths))


def scores_of(query: Tensor, key: Tensor, scale: float) -> Tensor:
    """Each head of the keys serves a run of heads of the queries. The scores are never float16."""
    (batch, count, tokens, width), (_, groups, length, _) = query.shape, key.shape
    require_equal(count % groups, 0, f"{count} heads do not make {groups} groups")
    grouped = reshape(widened(query), [batch, groups, count // groups, tokens, width])
    scores = reshape(matmul(grouped, transposed(widened(key)).unsqueeze(2)), [batch, count, tokens, length])
    return scores * (scale or 1 / apply("sqrt", scalar(width, scores.dtype)))


def weighted_values(weights: Tensor, value: Tensor) -> Tensor:
    """With the heads merged, in the type of the weights."""
    (batch, count, tokens, length), (_, groups, _, width) = weights.shape, value.shape
    grouped = reshape(weights, [batch, groups, count // groups, tokens, length])
    return merge_heads(reshape(matmul(grouped, widened(value).unsqueeze(2)), [batch, count, tokens, width]))
