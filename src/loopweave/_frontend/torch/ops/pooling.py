"""Pooling. A tensor may come without its batch axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from loopweave._frontend.onnx.operands import along
from loopweave._frontend.onnx.ops.layers import pooling
from loopweave._frontend.onnx.ops.math.reductions import average, total
from loopweave._frontend.onnx.slides import slides_of
from loopweave._frontend.torch.ops.layers import for_each_axis
from loopweave._frontend.torch.registry import Call, lowers
from loopweave._graph.build.tensor import Tensor, apply, iota, where
from loopweave._support.symbolic import Dim, exact_quotient, product

Sizes = Sequence[Dim]


def _for_ranks(name: str) -> Callable[[Callable[..., Any]], None]:
    """The function gets the number of spatial axes, and a batch axis."""

    def register(function: Callable[..., Any]) -> None:
        for rank in (2, 3):

            def lower(call: Call, x: Tensor, *arguments: Any, rank: int = rank) -> Any:
                return function(call, x if x.rank == rank + 2 else x.unsqueeze(0), rank, *arguments)

            lowers(name.format(rank))(lower)

    return register


@_for_ranks("max_pool{}d_with_indices.default")
def max_pool(
    call: Call, x: Tensor, rank: int, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil_mode: bool
) -> list[Tensor]:
    taps, strides, pads, dilations = (for_each_axis(own, rank) for own in (kernel, stride or kernel, padding, dilation))
    peaks, *places = pooling.max_pool(
        x,
        kernel_shape=taps,
        strides=strides,
        pads=pads * 2,
        dilations=dilations,
        ceil_mode=ceil_mode,
        outputs=1 + call.is_used[1],
    )
    return [peaks, *(apply("rem", place, product(x.shape[2:])) for place in places)]


@_for_ranks("avg_pool{}d.default")
def average_pool(
    _: Call,
    x: Tensor,
    rank: int,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None,
) -> Tensor:
    taps, strides, pads = (for_each_axis(own, rank) for own in (kernel, stride or kernel, padding))
    slides = slides_of(x, taps, "NOTSET", pads * 2, strides, None, ceil_mode)
    if divisor is None:
        return pooling.mean_of_taps_inside(x, slides, counts_pads)
    return pooling.pool("add", x, slides) / divisor


@_for_ranks("_adaptive_avg_pool{}d.default")
def adaptive_average_pool(call: Call, x: Tensor, rank: int, _sizes: Sizes) -> Tensor:
    for axis, count in enumerate(call.shape[-rank:], 2):
        length, stride, kept = x.shape[axis], x.strides[axis], range(x.rank)
        if (width := exact_quotient(length, count)) is not None:
            starts = x.slice(axis, 0, count, width)
            x = average(starts.restride([*starts.shape, width], [*starts.strides, stride]), [x.rank]).permute(kept)
            continue
        first, end = iota(count, 0, length) / count, iota(count, length + count - 1, length) / count
        first, end, places = along(first, axis, x.rank + 1), along(end, axis, x.rank + 1), iota(length)
        line = x.slice(axis, 0, 1)
        terms = where(
            (places >= first) & (places < end), line.restride([*line.shape, length], [*line.strides, stride]), 0
        )
        x = (total(terms, [x.rank]) / (end - first).cast(x.dtype)).permute(kept)
    return x
