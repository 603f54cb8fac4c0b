"""Winograd's convolution: a tile of windows takes one product for each input, not one for each tap of each result.

It serves 3 x 3 windows, and those that extend along one axis only.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.build.primitives import contract, reshape
from loopweave._graph.build.tensor import Tensor, constant, copy
from loopweave._graph.build.windows import Slide, padded_in_order
from loopweave._graph.composites import Conv, tensors_of
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, DType, Graph, Node
from loopweave._graph.passes.rewriting import rewrite
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import Dim, ceil_div, estimate, product
from loopweave._target.cpu import Target

# Where the polynomials are evaluated, beside infinity, by a tile's inputs. For 6 these round far less than 1 and 2.
_POINTS = {4: (0, 1, -1), 6: (0, 0.625, -0.625, 1.5, -1.5), 8: (0, 1, -1, 0.5, -0.5, 2, -2)}
# Smaller convolutions gain little, and keep the exact handling of infinities.
_MIN_CHANNELS = 24
_MIN_GAIN, _MIN_GAIN_ALONG = 1.25, 1.35
# For tiles of 2, transformed integer weights are multiples of a quarter.
_SPARE_BITS = 2


def use_winograd(graph: Graph, target: Target) -> Graph:
    return rewrite(graph, functools.partial(_transformed, target=target))


def _has_the_form(node: Conv) -> bool:
    return node.group == 1 and [(slide.taps, slide.stride, slide.dilation) for slide in node.slides] == [(3, 1, 1)] * 2


def _only_axis(node: Conv) -> int | None:
    """Among the spatial ones, if the windows extend along no other."""
    wide = [axis for axis, slide in enumerate(node.slides) if (slide.taps, slide.before, slide.after) != (1, 0, 0)]
    if node.group != 1 or len(wide) != 1 or any(slide.stride != 1 for slide in node.slides):
        return None
    return wide[0] if node.slides[wide[0]].taps in range(3, max(_POINTS)) else None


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
    if not isinstance(node, Conv) or node.dtype != FLOAT32:
        return None
    if (axis := _only_axis(node)) is None and not _has_the_form(node):
        return None
    x, weights = tensors_of(node.operands)
    if (known := value_of(weights)) is None or not np.isfinite(known).all():
        remark_on(node.origin, "no Winograd: its weights are not finite constants")
        return None
    filters, channels = known.shape[:2]
    if axis is None:
        tile = _choose_tile(node.shape[:-1], channels, filters, target, [2, 4])
    else:
        tile = _choose_run(node.shape[:-1], node.slides[axis], channels, filters, target)
    if tile is None:
        remark_on(node.origin, "no Winograd: it would gain too little")
        return None
    if axis is not None:
        remark_on(node.origin, f"computed by Winograd's algorithm, in runs of {tile}")
        return _convolve_along(x, known, axis + 2, node.slides[axis], tile)
    remark_on(node.origin, f"computed by Winograd's algorithm, in tiles of {tile} x {tile}")
    return _convolve(x, weights, [slide.before for slide in node.slides], node.shape[1:3], tile)


@functools.cache
def _matrices(tile: int, taps: int = 3) -> tuple[NDArray[np.float64], ...]:
    """The transforms of the inputs, the weights and the results. The first and the last are exact in float32."""
    points = np.array(_POINTS[tile + taps - 1])

    def values(count: int) -> NDArray[np.float64]:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    others = [np.delete(points, n) for n in range(len(points))]
    inputs = np.array([*(np.append(np.poly(roots)[::-1], 0) for roots in others), np.poly(points)[::-1]])
    scales = np.array([*(np.prod(point - roots) for point, roots in zip(points, others)), 1])
    return inputs, values(taps) / scales[:, None], values(tile).T


def _product_cycles(weights: int, target: Target, rows: int, terms: int) -> float:
    arithmetic = rows * terms * weights / (target.lanes(4) * target.fma_units)
    fetching = 4 * terms * weights / target.memory_bytes_per_cycle
    return max(arithmetic, fetching) + min(arithmetic, fetching) / 4


def _choose_run(places: tuple[Dim, ...], slide: Slide, channels: int, filters: int, target: Target) -> int | None:
    """As `_choose_tile`, along one axis."""
    taps, products = estimate(slide.taps), functools.partial(_product_cycles, channels * filters, target)
    results = (places[0] if isinstance(places[0], int) else 1) * estimate(product(places[1:]))
    length = estimate(slide.count)

    def cycles(span: int) -> float:
        tile = span - taps + 1
        count = results // max(length, 1) * -(-length // (tile * slide.dilation)) * slide.dilation
        return products(count, span) + count * span * (channels + filters) / target.lanes(4) * span

    best = min((span for span in _POINTS if span > taps), key=cycles)
    gains = _MIN_GAIN_ALONG * cycles(best) < products(results, taps)
    return best - taps + 1 if gains and min(channels, filters) >= _MIN_CHANNELS else None


def _choose_tile(
    places: tuple[Dim, ...], channels: int, filters: int, target: Target, tiles: Sequence[int]
) -> int | None:
    """By the cycles of one core. `places` are the batch, the rows and the columns of the result."""
    batch = places[0] if isinstance(places[0], int) else 1
    lanes, products = target.lanes(4), functools.partial(_product_cycles, channels * filters, target)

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
    padded = padded_in_order(x, [(0, 0), (0, 0), *widths], constant(0, x.dtype), [0, 2, 3, 1])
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


def _convolve_along(x: Tensor, weights: NDArray[np.float32], axis: int, slide: Slide, tile: int) -> Tensor:
    """Each phase of the dilation has tiles of its own. The result has channels last."""
    (filters, channels), taps, phases = weights.shape[:2], weights.shape[axis], slide.dilation
    inputs, kernel, outputs = _matrices(tile, taps)
    tiles, order = ceil_div(slide.count, tile * phases), [0, *(a for a in range(2, x.rank) if a != axis), axis, 1]
    after = (tiles * tile + taps - 1) * phases - slide.before - slide.length
    widths = [(slide.before, after) if other == axis else (0, 0) for other in range(x.rank)]
    padded = padded_in_order(x, widths, constant(0, FLOAT32), order)
    *leading, step, channel = (padded := padded if padded.strides[-1] == 1 else copy(padded)).strides
    others, rank = padded.shape[:-2], len(leading)
    patches = padded.restride(
        [*others, tiles, phases, 1, channels, len(inputs)],
        [*leading, step * tile * phases, step, 0, channel, step * phases],
    )
    spread = contract(patches, constant(inputs, FLOAT32).unsqueeze(1), 1, is_table=True)
    prepared = np.einsum("ai,fci->afc", kernel, weights.reshape(filters, channels, taps), optimize=True)
    sums = contract(spread.unsqueeze(rank + 3), constant(prepared, FLOAT32), 1)
    # After the others, the axes are the tile, the place in it, the phase, the filter, and that summed over.
    arranged = sums.permute([*range(rank + 2), rank + 3, rank + 2]).unsqueeze(rank + 1)
    result = contract(arranged, constant(outputs, FLOAT32).unsqueeze(1).unsqueeze(1), 1, is_table=True)
    whole = reshape(result, [*others, tiles * tile * phases, filters]).slice(rank, 0, slide.count)
    return whole.permute([order.index(own) for own in (0, *range(2, x.rank), 1)])


def _on_both_sides(matrix: NDArray[np.float64], dtype: DType) -> Tensor:
    return constant(np.einsum("ai,bj->abij", matrix, matrix), dtype)
