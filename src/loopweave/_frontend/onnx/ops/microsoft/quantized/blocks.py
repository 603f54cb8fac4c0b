"""Tables and matrices of a few bits, with a scale for each block."""

from __future__ import annotations

import numpy as np

from loopweave._frontend.onnx.operands import normal_axis, to_rank
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import reshape, take, widened
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.storage_types import convert, decoded
from loopweave._graph.build.tensor import Tensor, constant, iota, where
from loopweave._graph.nodes import FLOAT32, INT64
from loopweave._support.symbolic import ceil_div

# The values of the sixteen codes in bitsandbytes' types FP4 and NF4.
_FP4 = [sign * twelfths / 12 for sign in (1, -1) for twelfths in (0, 0.0625, 8, 12, 4, 6, 2, 3)]
_NF4 = (
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635, -0.18477343022823334,
    -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
    0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
)  # fmt: skip


def fields(packed: Tensor, bits: int) -> Tensor:
    """The numbers in the bytes along the last axis, lowest bits first."""
    parts = packed.unsqueeze(packed.rank) >> constant(np.arange(0, 8, bits), packed.dtype) & (1 << bits) - 1
    return reshape(parts, [*packed.shape[:-1], packed.shape[-1] * (8 // bits)])


@lowers("com.microsoft.GatherBlockQuantized", any_type=True)
def gather_blocks(
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """Only the slices that are picked are decoded. An index that is out of range gives zeros."""
    picked, blocked = normal_axis(gather_axis, data.rank), normal_axis(quantize_axis, data.rank)
    is_packed, last = data.dtype == np.uint8, data.rank - 1
    if bits not in (2, 4, 8) or block_size < 0 or scales.rank != data.rank or indices.dtype.kind != "i":
        raise invalid("its bits, block size, scales or indices do not suit the data")
    if zeros is not None and (zeros.rank, zeros.dtype) != (data.rank, data.dtype):
        raise invalid("the zero points must have the rank and the type of the data")
    if is_packed and bits < 8 and (blocked != last or picked == last):
        raise invalid("bytes that hold several numbers must have their blocks along the last axis, and be picked whole")
    shape = [*data.shape[:-1], data.shape[-1] * (8 // bits if is_packed else 1)]
    span = block_size or shape[blocked]
    grid = [ceil_div(size, span) if axis == blocked else size for axis, size in enumerate(shape)]
    for found, wanted in zip(scales.shape, grid):
        if found != 1:
            require_equal(found, wanted, "the scales do not suit the blocks")
    require_le(1, length := shape[picked], "the table is empty")
    positions = where((positions := indices.cast(INT64)) < 0, positions + length, positions)
    is_inside, positions = (positions >= 0) & (positions < length), positions.clamp(0, length - 1)

    def numbers(table: Tensor, rows: Tensor) -> Tensor:
        slices = take(table, picked, rows, trusted=True)
        return fields(slices, bits) if table.dtype == np.uint8 else decoded(slices)

    def for_each_element(table: Tensor) -> Tensor:
        if picked == blocked:
            return numbers(table, positions / span).cast(FLOAT32)
        axis = blocked if blocked < picked else blocked + indices.rank - 1
        return take(numbers(table, positions).cast(FLOAT32), axis, iota(shape[blocked]) / span)

    values = numbers(data, positions).cast(FLOAT32)
    if zeros is not None:
        require_equal(zeros.shape[picked], grid[picked], "the zero points do not suit the blocks")
        values = values - for_each_element(zeros)
    elif is_packed:
        values = values - (1 << bits - 1)
    values = values * for_each_element(scales.broadcast(grid))
    return convert(where(to_rank(is_inside, indices.rank + last - picked), values, 0), scales.dtype)


@lowers("com.microsoft.MatMulBnb4")
def codebook_matmul(
    x: Tensor,
    packed: Tensor,
    peaks: Tensor,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,
    transB: int = 1,
) -> Tensor:
    """The blocks run on from one row of the weights into the next. A byte has its first code in the high bits."""
    if quant_type not in (0, 1) or packed.dtype != np.uint8:
        raise invalid("the weights must be bytes, and quant_type 0 for FP4 or 1 for NF4")
    problem = f"the weights do not make a matrix of {K} by {N}"
    require_equal(packed.size, -(-N * K // 2), problem)
    require_equal(peaks.size, -(-N * K // block_size), problem)
    codes = reshape(packed, [packed.size, 1]) >> constant([4, 0], packed.dtype) & 15
    codes = reshape(reshape(codes, [codes.size]).slice(0, 0, N * K), [N, K])
    levels = take(constant(_NF4 if quant_type else _FP4, FLOAT32), 0, codes, trusted=True)
    repeated = widened(reshape(peaks, [peaks.size, 1])).broadcast([peaks.size, block_size])
    weights = levels * reshape(reshape(repeated, [repeated.size]).slice(0, 0, N * K), [N, K])
    return matmul(widened(x), transposed(weights) if transB else weights).cast(x.dtype)
