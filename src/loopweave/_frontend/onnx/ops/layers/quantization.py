"""Quantised tensors, and their exact products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from loopweave._frontend.onnx.operands import along, normal_axis
from loopweave._frontend.onnx.ops.layers.convolution import integer_convolution
from loopweave._frontend.onnx.ops.math.matrices import integer_matmul
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph import composites
from loopweave._graph.build.primitives import reduce, reshape, take
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.storage_types import bits_in, convert, decoded, strictly_rounded
from loopweave._graph.build.tensor import Tensor, apply, constant, full, iota, where
from loopweave._graph.nodes import FLOAT32, INT32, INT64, Constant
from loopweave._graph.weights.quantized import quantized_matrix
from loopweave._support.dtypes import is_storage_only, number_kind
from loopweave._support.symbolic import ceil_div

_UINT8 = np.dtype(np.uint8)


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point, for the whole tensor, for each position along `axis`, or for each block along it."""
    if parameter.size == 1:
        return reshape(parameter, [])
    axis = normal_axis(axis, x.rank)
    if not block_size:
        return along(parameter, axis, x.rank)
    return take(parameter, axis, iota(x.shape[axis]) / constant(block_size, INT64))


def saturated(x: Tensor, zero: Tensor) -> Tensor:
    """`x` is rounded to even, and moved by `zero`, whose type it takes. A NaN becomes the least value."""
    return _quantized(x, constant(1, x.dtype), zero)


def _quantized(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    if number_kind(dtype := zero.dtype) not in "iu" or dtype.itemsize > 2:
        raise invalid(f"cannot quantise to {dtype}")
    if x.dtype == FLOAT32 and not is_storage_only(dtype):
        return composites.quantize(x, scale, zero)
    limits, shifted = ml_dtypes.iinfo(dtype), apply("round", x / scale) + convert(zero, x.dtype)
    return convert(apply("min", where(shifted > limits.min, shifted, limits.min), limits.max), dtype)


@lowers("QuantizeLinear", any_type=True)
def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    zero = constant(0, dtype_of(output_dtype) if output_dtype else _UINT8) if zero is None else zero
    dtype = (
        dtype_of(precision)
        if precision
        else scale.dtype
        if scale.dtype.kind == "f" or scale.dtype.itemsize == 2
        else FLOAT32
    )
    dividend, divisor = (decoded(convert(t, dtype)) for t in (x, _spread(scale, x, axis, block_size)))
    shift = _spread(zero, x, axis, block_size)
    if dtype != FLOAT32:
        dividend, divisor = convert(strictly_rounded(convert(dividend / divisor, dtype)), FLOAT32), constant(1, FLOAT32)
    if is_storage_only(zero.dtype) and number_kind(zero.dtype) == "f":
        return convert(dividend / divisor + decoded(shift), zero.dtype, bool(saturate))
    return _quantized(dividend, divisor, shift)


@lowers("DequantizeLinear", any_type=True)
def dequantize(
    x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Tensor:
    if x.dtype.kind not in "iu" and not is_storage_only(x.dtype):
        raise invalid(f"cannot dequantise {x.dtype}")
    dtype, bits, x = dtype_of(output_dtype) if output_dtype else scale.dtype, bits_in(x.dtype), decoded(x)
    if block_size and x.rank == 2 and isinstance(x.node, Constant) and x.dtype.itemsize == 1:
        order = [1, 0] if normal_axis(axis, 2) == 0 else [0, 1]
        codes, scales = x.permute(order), decoded(scale).permute(order) if scale.rank == 2 else scale
        zeros = full(scales.shape, 0, FLOAT32) if zero is None or zero.rank != 2 else decoded(zero).permute(order)
        shape = (codes.shape[0], ceil_div(codes.shape[1], block_size))
        if scales.shape == zeros.shape == shape and (zero is None or zero.rank == 2):
            matrix = quantized_matrix(codes, scales, zeros, codes.shape[1], bits, block_size)
            return convert(matrix.permute(order), dtype)
    zero, scale = (
        _spread(decoded(p), x, axis, block_size) for p in (constant(0, x.dtype) if zero is None else zero, scale)
    )
    if x.dtype.itemsize == 1 and zero.dtype == x.dtype:
        return convert(composites.dequantize(x, scale.cast(FLOAT32), zero), dtype)
    centred = x - zero if x.dtype == FLOAT32 else x.cast(INT32) - zero.cast(INT32)
    return convert(centred.cast(FLOAT32) * scale.cast(FLOAT32), dtype)


@lowers("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> Sequence[Tensor]:
    # Row by row first, so that threads share the work.
    low, high = (
        apply(op, reduce(op, reduce(op, x, range(x.rank)[-1:]), range(x.rank)).permute([]), 0) for op in ("min", "max")
    )
    scale = where(apply("eq", high, low), 1, (high - low) / 255)
    zero = saturated(0 - low / scale, constant(0, _UINT8))
    return _quantized(x, scale, zero), scale, zero


def _by_row(parameter: Tensor | None, x: Tensor) -> Tensor:
    """For the first operand of a product, a list has an entry for each row."""
    if parameter is None:
        return constant(0, x.dtype)
    return (
        reshape(parameter, []) if parameter.size == 1 else parameter.unsqueeze(1) if parameter.rank == 1 else parameter
    )


def _by_column(parameter: Tensor | None, x: Tensor) -> Tensor:
    return constant(0, x.dtype) if parameter is None else reshape(parameter, []) if parameter.size == 1 else parameter


def _by_filter(parameter: Tensor | None, weights: Tensor, axis: int = 0) -> Tensor:
    return constant(0, weights.dtype) if parameter is None else _spread(parameter, weights, axis, 0)


@lowers("MatMulInteger")
def matmul_integer(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None) -> Tensor:
    return integer_matmul(a, _by_row(a_zero, a), b, _by_column(b_zero, b))


@lowers("QLinearMatMul")
def quantized_matmul(
    a: Tensor, a_scale: Tensor, a_zero: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor, scale: Tensor, zero: Tensor
) -> Tensor:
    factor = _by_row(a_scale, a).cast(FLOAT32) * _by_column(b_scale, b).cast(FLOAT32) / _by_row(scale, a).cast(FLOAT32)
    return saturated(matmul_integer(a, b, a_zero, b_zero).cast(FLOAT32) * factor, _by_row(zero, a))


@lowers("ConvInteger")
def conv_integer(
    x: Tensor, weights: Tensor, x_zero: Tensor | None = None, weights_zero: Tensor | None = None, **window: Any
) -> Tensor:
    return integer_convolution(x, _by_filter(x_zero, x), weights, _by_filter(weights_zero, weights), **window)


@lowers("QLinearConv")
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weights: Tensor,
    weights_scale: Tensor,
    weights_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    **window: Any,
) -> Tensor:
    sums = conv_integer(x, weights, x_zero, weights_zero, **window)
    sums = sums if bias is None else sums + along(bias, 1, x.rank)
    factor = reshape(x_scale, []) * _by_filter(weights_scale, sums, 1) / reshape(scale, [])
    return saturated(sums.cast(FLOAT32) * factor, reshape(zero, []))
