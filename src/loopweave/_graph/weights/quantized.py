"""A constant matrix of small integers, with a scale and a zero for each block of a row."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from loopweave._graph.build.primitives import pad, reshape
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, constant
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import FLOAT32, Composite, Constant
from loopweave._support.symbolic import Dim


def unpacked(packed: Tensor, rows: Dim, bits: int) -> Tensor:
    """The fields of each byte, from the lowest."""
    fields = reshape(packed, [rows, packed.size // rows, 1]) >> constant(np.arange(0, 8, bits), packed.dtype)
    return reshape(fields & ((1 << bits) - 1), [rows, fields.size // rows])


@dataclass(eq=False, repr=False)
class QuantizedMatrix(Composite):
    """`(codes - zeros) * scales`, in float32. Its operands are the codes, the scales and the zeros."""

    bits: int = field(kw_only=True)
    block: int = field(kw_only=True)
    shares_bytes: bool = field(kw_only=True)
    """Several codes lie in a byte, and the last block is whole."""
    allows_int8: bool = field(kw_only=True)
    """What it is multiplied by may be rounded to 8 bits, block by block."""

    def decompose(self) -> Tensor:
        (codes, scales, zeros), (rows, length) = tensors_of(self.operands), self.shape
        blocks = scales.shape[1]
        if self.shares_bytes:
            codes = unpacked(codes, rows, self.bits)
        codes = pad(codes, [(0, 0), (0, blocks * self.block - codes.shape[1])], constant(0, codes.dtype))
        by_block = reshape(codes, [rows, blocks, self.block]).cast(FLOAT32)
        return reshape((by_block - zeros.unsqueeze(2)) * scales.unsqueeze(2), codes.shape).slice(1, 0, length)


def quantized_matrix(
    codes: Tensor,
    scales: Tensor,
    zeros: Tensor,
    length: Dim,
    bits: int,
    block: int,
    *,
    shares_bytes: bool = False,
    allows_int8: bool = False,
) -> Tensor:
    """If it is constant it is not folded, so that a product can take it as it is."""
    node = QuantizedMatrix(
        FLOAT32,
        (scales.shape[0], length),
        (codes, scales.cast(FLOAT32), zeros.cast(FLOAT32)),
        bits=bits,
        block=block,
        shares_bytes=shares_bytes,
        allows_int8=allows_int8,
    )
    if 0 in node.shape or not all(isinstance(operand.node, Constant) for operand in node.operands):
        return node.decompose()
    return Tensor.of(current_scope().add(node, (bits, block, allows_int8)))
