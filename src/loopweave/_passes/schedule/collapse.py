"""`--collapse-channels`: joins a loop over pixels and the short loop over their channels into one long loop.

The inner index then runs on past the end of its axis, into the next pixels. That is right only if each array has just
as many channels as the loop, so the pixels in a run are counted at run time: many if that holds, and else one. It must
come after all passes that compare the subscripts of different loops.
"""

from __future__ import annotations

import functools

from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from loopweave._analysis.affine.channels import pixel_arrays
from loopweave._analysis.affine.conflicts import has_independent_memory
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import SliceCopier, erase
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of
from loopweave._ir.loops import body_of, index_value, is_innermost
from loopweave._ir.nesting import Function, all_of
from loopweave._passes.resolve_sizes import Sizes
from loopweave._passes.schedule.nests import are_symbols, free_nests
from loopweave._support.symbolic import Dim, ceil_div, maximum

_RUN_ELEMENTS = 4096


def collapse_channels(function: Function) -> None:
    b = Builder(function)
    for channels in [loop for nest in free_nests(function) for loop in all_of(ForOp, nest) if is_innermost(loop)]:
        pixels, arrays = channels.parent_op(), pixel_arrays(channels)
        if not arrays or not isinstance(pixels, ForOp) or krnl.SCALAR in pixels.attributes:
            continue
        sizes = [Sizes(Builder(function)).of(memref)[-1] for memref in arrays]
        if are_symbols(*sizes) and has_independent_memory(pixels) and has_independent_memory(channels):
            remark(channels, f"joined with the loop at {place_of(pixels)}, if it covers the whole last axis")
            _collapse(b, pixels, channels, sizes)


def _collapse(b: Builder, pixels: ForOp, channels: ForOp, sizes: list[Dim]) -> None:
    (lowers, uppers, _), (_, (count,), _) = span_of(pixels), span_of(channels)
    b.move_before(pixels)
    mismatch = functools.reduce(maximum, (sign * (size - count) for size in sizes for sign in (1, -1)))
    run = b.named(maximum(_RUN_ELEMENTS // b.named(maximum(count, 1)) - b.named(mismatch) * _RUN_ELEMENTS, 1))
    start = b.named(functools.reduce(maximum, lowers))
    marks = {**pixels.attributes, krnl.COLLAPSED: UnitAttr()}
    with b.loop([0], [ceil_div(upper - start, run) for upper in uppers], attributes=marks) as runs:
        first, copier = start + runs.indices[0] * run, SliceCopier(b, pixels)
        b.location = channels.location
        with b.loop([0], [run * count, *((upper - first) * count for upper in uppers)]) as elements:
            point: dict[SSAValue, Dim] = {index_value(pixels): first, index_value(channels): elements.indices[0]}
            copier.indices.update(point)
            copier.fetch_for(body_of(channels))
            copier.copy_ops(body_of(channels))
    erase(pixels)
