"""Finds the 16-bit floats that a float32 tensor was widened from, or rounds it to them.

Front ends widen whatever is summed. A bfloat16 is its bits, as a uint16.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, apply
from loopweave._graph.build.views import elementwise_step
from loopweave._graph.composites import tensors_of
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import BF16_BITS, FLOAT16, FLOAT32, INT32, Constant, DType, InsertSlices, Map, Node, View
from loopweave._graph.weights.panels import fits_exactly
from loopweave._support.dtypes import stored_as
from loopweave._target.gpu import Gpu

ROUNDED_TO = {"fp16": FLOAT16, "bf16": BF16_BITS}


def _is_copy(node: Node) -> bool:
    return isinstance(node, Map) and node.op == "cast" and node.operands[0].dtype == node.dtype


def _original(x: Tensor) -> Tensor:
    """Past the steps that only move it or rename its type, and leave it where it lies."""
    op, operands = elementwise_step(x)
    is_same = op in ("cast", "bitcast") and stored_as(operands[0].dtype) == stored_as(x.dtype)
    return _original(operands[0]) if is_same and x.node.operands[0].is_dense else x


def widened_from(x: Tensor, dtype: DType) -> Tensor | None:
    if x.dtype != FLOAT32:
        return None
    op, operands = elementwise_step(_original(x))
    if dtype == BF16_BITS:
        if op != "bitcast" or operands[0].dtype != INT32:
            return None
        op, operands = elementwise_step(operands[0])
        if op != "shl" or scalar_of(operands[1]) != 16:
            return None
        op, operands = elementwise_step(operands[0])
    return _original(operands[0]) if op == "cast" and operands[0].dtype == dtype else None


def _holds_only(node: Node, dtype: DType) -> bool:
    if isinstance(node, Constant):
        return fits_exactly(node.data[None], dtype.name)
    if isinstance(node, InsertSlices) or _is_copy(node):
        return all(_holds_only(operand.node, dtype) for operand in node.operands)
    return widened_from(Tensor.of(node), dtype) is not None


def exact_type(tensors: Sequence[View], gpu: Gpu) -> DType | None:
    """One of 16 bits that the GPU multiplies, and to which all of them narrow with no loss."""
    # Constants come last, since they must be read.
    nodes = sorted((x.node for x in tensors), key=lambda node: isinstance(node, Constant))
    types = (FLOAT16, BF16_BITS) if gpu.has_wide_exponents else (FLOAT16,)
    return next((dtype for dtype in types if all(_holds_only(node, dtype) for node in nodes)), None)


def narrowed(x: Tensor, dtype: DType) -> Tensor:
    if (source := widened_from(x, dtype)) is not None:
        return source
    whole = current_scope().shared((x.node, dtype), lambda: _narrowed_node(x.node, dtype))
    return Tensor(whole.node, x.shape, x.strides, x.offset)


def _narrowed_node(node: Node, dtype: DType) -> Tensor:
    """It has the same layout. A copy or a pad rounds as it goes, so its float32 form is never stored."""
    if isinstance(node, InsertSlices):
        parts = tuple(_narrowed_node(part.node, dtype) for part in node.operands)
        joined = InsertSlices(dtype, node.shape, parts, offsets=node.offsets, corners=node.corners)
        return Tensor.of(current_scope().add(joined, None))
    if isinstance(node, Constant):
        return Tensor.of(node).cast(FLOAT16) if dtype == FLOAT16 else apply("to_bf16", Tensor.of(node))
    (wide,) = tensors_of(node.operands) if _is_copy(node) else [Tensor.of(node)]
    source = widened_from(wide, dtype)
    op = "to_bf16" if source is None and dtype == BF16_BITS else "cast"
    return Tensor.of(current_scope().add(Map(dtype, node.shape, (source or wide,), op=op), None))


def widened(x: Tensor) -> Tensor:
    return x.cast(FLOAT32) if x.dtype == np.float16 else (x.cast(INT32) << 16).bitcast(FLOAT32)
