"""Reads the attributes that say how an op's windows slide."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._frontend.onnx.operands import one_of
from loopweave._graph.build.scope import invalid, require_le
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.build.windows import Slide
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum


def slides_of(
    x: Tensor,
    kernel: Sequence[Dim],
    auto_pad: str,
    pads: Sequence[int] | None,
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    ceil_mode: int = 0,
) -> list[Slide]:
    rank = x.rank - 2
    pads, strides, dilations = pads or [0] * 2 * rank, strides or [1] * rank, dilations or [1] * rank
    if rank < 1 or {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise invalid(f"the kernel, pads, strides and dilations do not suit an input of shape {format_shape(x.shape)}")
    if min(pads) < 0 or min(*strides, *dilations) < 1:
        raise invalid("pads must not be negative, and strides and dilations must be positive")
    one_of(auto_pad, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    slides = []
    for axis, (length, taps, stride, dilation) in enumerate(zip(x.shape[2:], kernel, strides, dilations)):
        require_le(1, taps, "the kernel is empty")
        span = (taps - 1) * dilation + 1
        ends: list[Dim] = [pads[axis], pads[rank + axis]] if auto_pad == "NOTSET" else [0, 0]
        if auto_pad.startswith("SAME"):
            count = ceil_div(length, stride)
            total = maximum((count - 1) * stride + span - length, 0)
            ends = [total // 2, total - total // 2][:: 1 if auto_pad == "SAME_UPPER" else -1]
        elif ceil_mode:
            # A window that would start in the far padding is dropped.
            count = minimum(ceil_div(length + sum(ends) - span, stride) + 1, ceil_div(length + ends[0], stride))
        else:
            count = (length + sum(ends) - span) // stride + 1
        require_le(1, count, f"a window of {span} does not fit axis {axis + 2} of {format_shape(x.shape)}")
        overhang = maximum((count - 1) * stride + span - length - sum(ends), 0) if ceil_mode else 0
        slides.append(Slide(length, taps, stride, dilation, ends[0], ends[1], count, overhang))
    return slides
