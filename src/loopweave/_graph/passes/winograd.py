"""Winograd's convolution: a tile of 3 x 3 windows takes one product for each input, not nine for each result."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.build.primitives import contract, pad, reshape
from loopweave._graph.build.tensor import Tensor, constant, copy
from loopweave._graph.composites import Conv, tensors_of
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, DType, Graph, Node
from loopweave._graph.passes.rewriting import rewrite
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import Dim, ceil_div, estimate
from loopweave._target.cpu import Target

# Where the polynomials are evaluated, beside infinity. For tiles of 4 these round far less than the usual 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
# Smaller convolutions gain little, and keep the exact handling of infinities.
_MIN_CHANNELS = 32
_MIN_GAIN = 1.25
# For tiles of 2, transformed integer weights are multiples of a quarter.
_SPARE_BITS = 2


def use_winograd(graph: Graph, target: Target) -> Graph:
    return rewrite(graph, functools.partial(_transformed, target=target))


def _has_the_form(node: Conv) -> bool:
    return node.group == 1 and [(slide.taps, slide.stride, slide.dilation) for slide in node.slides] == [(3, 1, 1)] * 2


def convolve_shorts(node: Conv, x: Tensor, weights: Tensor, target: Target) -> Tensor | None:
    """Exactly, where that gains. The factors are int16 within 255 of 0, which leaves room for tiles of 2."""
    if not _has_the_form(node) or (known := value_of(weights)) is None or known.shape[1] % 2:
        return None
    if 255 * np.abs(known.astype(np.int64)).sum((1, 2, 3)).max() >= 2 ** (31 - _SPARE_BITS):
        return None
    # A pair of channels costs what one does in float32.
    if _choose_tile(node.shape[:-1], known.shape[1] // 2, known.shape[0], target, [2]) is None:
        return None
    remark_on(node.origin, "multiplied in integers, as s16, by Winograd's algorithm")
    return _convolve(x, weights, [slide.before for slide in node.slides], node.shape[1:3], 2)


def _transformed(node: Node, target: Target) -> Tensor | None:
    if not isinstance(node, Conv) or node.dtype != FLOAT32 or not _has_the_form(node):
        return None
    x, weights = tensors_of(node.operands)
    if (known := value_of(weights)) is None or not np.isfinite(known).all():
        remark_on(node.origin, "no Winograd: its weights are not finite constants")
        return None
    if (tile := _choose_tile(node.shape[:-1], known.shape[1], known.shape[0], target, [*_POINTS])) is None:
        remark_on(node.origin, "no Winograd: it would gain too little")
        return None
    remark_on(node.origin, f"computed by Winograd's algorithm, in tiles of {tile} x {tile}")
    return _convolve(x, weights, [slide.before for slide in node.slides], node.shape[1:3], tile)


@functools.cache
def _matrices(tile: int) -> tuple[NDArray[np.float64], ...]:
    """The transforms of the inputs, the weights and the results. The first and the last are exact in float32."""
    points = np.array(_POINTS[tile])

    def values(count: int) -> NDArray[np.float64]:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    others = [np.delete(points, n) for n in range(len(points))]
    inputs = np.array([*(np.append(np.poly(roots)[::-1], 0) for roots in others), np.poly(points)[::-1]])
    scales = np.array([*(np.prod(point - roots) for point, roots in zip(points, others)), 1])
    return inputs, values(3) / scales[:, None], values(tile).T


def _choose_tile(
    places: tuple[Dim, ...], channels: int, filters: int, target: Target, tiles: Sequence[int]
) -> int | None:
    """By the cycles of one core. `places` are the batch, the rows and the columns of the result."""
    batch = places[0] if isinstance(places[0], int) else 1
    lanes = target.lanes(4)

    def products(rows: int, terms: int) -> float:
        arithmetic = rows * terms * channels * filters / (lanes * target.fma_units)
        fetching = 4 * terms * channels * filters / target.memory_bytes_per_cycle
        return max(arithmetic, fetching) + min(arithmetic, fetching) / 4

    def cycles(tile: int) -> float:
        count, terms = batch * estimate(ceil_div(places[1], tile) * ceil_div(places[2], tile)), (tile + 2) ** 2
        return products(count, terms) + count * terms * (channels + filters) / lanes * (tile + 2)

    best = min(tiles, key=cycles)
    gains = _MIN_GAIN * cycles(best) < products(batch * estimate(places[1] * places[2]), 9)
    return best if gains and min(channels, filters) >= _MIN_CHANNELS else None


def _convolve(x: Tensor, weights: Tensor, before: Sequence[Dim], counts: Sequence[Dim], tile: int) -> Tensor:
    """`before` is the padding at the start of each axis, and `counts` the result's sizes. It has channels last."""
    inputs, kernel, outputs = _matrices(tile)
    span, (batch, channels, *lengths), filters = tile + 2, x.shape, weights.shape[0]
    tiles = [ceil_div(count, tile) for count in counts]
    widths = [(start, number * tile + 2 - start - length) for start, number, length in zip(before, tiles, lengths)]
    padded = pad(x, [(0, 0), (0, 0), *widths], constant(0, x.dtype), [0, 2, 3, 1]).permute([0, 2, 3, 1])
    image, row, column, channel = (padded := padded if padded.strides[-1] == 1 else copy(padded)).strides
    patches = padded.restride(
        [batch, *tiles, 1, 1, channels, span, span], [image, row * tile, column * tile, 0, 0, channel, row, column]
    )
    spread = contract(patches, _on_both_sides(inputs, x.dtype).unsqueeze(2), 2, is_table=True)
    known = value_of(weights)
    assert known is not None
    prepared = np.einsum("ai,bj,fcij->abfc", kernel, kernel, known.astype(np.float64), optimize=True)
    if x.dtype == FLOAT32:
        sums = contract(spread.unsqueeze(5), constant(prepared, FLOAT32), 1)
    else:
        sums = contract(spread.unsqueeze(5), constant(np.rint(prepared * 2**_SPARE_BITS), x.dtype), 1, packing="s16")
    # The axes are the batch, the tile's row, the row in it, the same for columns, the filter, and those summed over.
    arranged = sums.permute([0, 1, 2, 5, 3, 4]).unsqueeze(2).unsqueeze(4)
    result = contract(arranged, _on_both_sides(outputs, sums.dtype).unsqueeze(1).unsqueeze(3), 2, is_table=True)
    result = result if x.dtype == FLOAT32 else result >> _SPARE_BITS
    whole = reshape(result, [batch, tiles[0] * tile, tiles[1] * tile, filters])
    return whole.slice(1, 0, counts[0]).slice(2, 0, counts[1])


def _on_both_sides(matrix: NDArray[np.float64], dtype: DType) -> Tensor:
    return constant(np.einsum("ai,bj->abij", matrix, matrix), dtype)
