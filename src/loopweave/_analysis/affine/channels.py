"""Recognises a loop over the channels of a pixel, or the coordinates of a point, that treats them all alike."""

from __future__ import annotations

from xdsl.dialects.affine import ApplyOp, ForOp
from xdsl.ir import SSAValue

from loopweave._analysis.effects import is_pure
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.indexing import expression_of, is_symbol, span_of, step_of, values_in
from loopweave._ir.loops import body_of, index_value
from loopweave._support.symbolic import linear_coefficient, symbol

_MAX_CHANNELS = 7


def pixel_arrays(channels: ForOp) -> list[SSAValue]:
    """The arrays whose last two axes it and the loop around it walk in order. None, unless that is all that they do."""
    pixels, (lowers, uppers, step) = channels.parent_op(), span_of(channels)
    if not isinstance(pixels, ForOp) or pixels.results or channels.results or (lowers, step) != ([0], 1):
        return []
    if len(uppers) > 1 or not all(map(is_symbol, values_in(*uppers))) or step_of(pixels) != 1:
        return []
    if not all(op is channels or is_pure(op) for op in body_of(pixels)):
        return []
    pixel, channel, arrays = index_value(pixels), index_value(channels), []
    for op in pixels.body.walk():
        if (access := access_of(op)) is not None and {pixel, channel} & {*values_in(*access.subscripts)}:
            *leading, last = access.subscripts
            if not leading or last != symbol(channel) or linear_coefficient(leading[-1], pixel) != 1:
                return []
            if {pixel, channel} & {*values_in(*leading[:-1], leading[-1] - symbol(pixel))}:
                return []
            if not types.is_dense(access.memref.type):
                return []
            arrays.append(access.memref)
        elif access is None and not isinstance(op, ApplyOp):
            indices = (expression_of(value) for value in op.operands if value.type == types.INDEX)
            if {pixel, channel} & {*values_in(*indices)}:
                return []
    # The rows of a matrix are long enough as they are, unless they are known to be short.
    is_short = isinstance(uppers[0], int) and uppers[0] <= _MAX_CHANNELS
    is_image = not isinstance(uppers[0], int) and all(len(types.shape_of(memref.type)) > 2 for memref in arrays)
    return list(dict.fromkeys(arrays)) if is_short or is_image else []
