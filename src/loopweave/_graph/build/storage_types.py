"""Conversions to and from the types that kernels only move: bfloat16, floats of 8 bits or fewer, int4 and int2."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from loopweave._graph.build.primitives import take
from loopweave._graph.build.tensor import Tensor, apply, constant, where
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import FLOAT32, INT32, DType
from loopweave._support.dtypes import is_storage_only, number_kind, stored_as

_MANTISSA, _BIAS = 23, 127


def bits_in(dtype: DType) -> int:
    if not is_storage_only(dtype):
        return 8 * dtype.itemsize
    return int((ml_dtypes.finfo if number_kind(dtype) == "f" else ml_dtypes.iinfo)(dtype).bits)


def decoded(x: Tensor) -> Tensor:
    """The same values in float32, int8 or uint8. Other types stay."""
    if not is_storage_only(x.dtype):
        return x
    plain = np.dtype({"f": np.float32, "i": np.int8, "u": np.uint8}[number_kind(x.dtype)])
    if (known := value_of(x)) is not None and 0 not in x.strides:
        return constant(known.astype(plain))
    codes = x.bitcast(stored_as(x.dtype)).cast(INT32)
    if x.dtype.itemsize == 2:
        return (codes << 16).bitcast(FLOAT32)
    if plain != FLOAT32:
        spare = 8 - bits_in(x.dtype)
        return codes.cast(plain) << spare >> spare
    return take(constant(np.arange(256, dtype=np.uint8).view(x.dtype), FLOAT32), 0, codes, trusted=True)


def convert(x: Tensor, dtype: DType, saturate: bool = True, round_mode: str = "up") -> Tensor:
    """As `Tensor.cast`, for every type. With `saturate`, a float too large for 8 bits becomes the largest that fits."""
    if x.dtype == dtype or not is_storage_only(dtype):
        return x if x.dtype == dtype else decoded(x).cast(dtype)
    if number_kind(dtype) != "f":
        limits, plain = ml_dtypes.iinfo(dtype), decoded(x)
        # ONNX leaves a float that is out of range undefined. ml_dtypes makes it 0.
        plain = (
            where((plain > limits.min - 1) & (plain < limits.max + 1), plain, 0) if plain.dtype.kind == "f" else plain
        )
        codes = plain.cast(INT32) & (1 << limits.bits) - 1
    elif dtype.itemsize == 2:
        codes = apply("to_bf16", decoded(x).cast(FLOAT32))
    elif not ml_dtypes.finfo(dtype).nmant:
        codes = _exponent(decoded(x).cast(FLOAT32), saturate, round_mode)
    else:
        codes = _small_float(decoded(x).cast(FLOAT32), dtype, saturate)
    return codes.cast(stored_as(dtype)).bitcast(dtype)


def strictly_rounded(x: Tensor) -> Tensor:
    """The same values, spelled so that no pass puts more precise ones in the place of float16."""
    return x.bitcast(np.dtype(np.uint16)).bitcast(x.dtype) if x.dtype == np.float16 else x


def _exponent(x: Tensor, saturate: bool, round_mode: str) -> Tensor:
    """The codes of float8e8m0, which holds the powers of two from 2**-127 to 2**127, and a NaN."""
    magnitude, least, nan = apply("abs", x), 2.0**-_BIAS, 255
    carry = {"up": (1 << _MANTISSA) - 1, "down": 0, "nearest": 1 << _MANTISSA - 1}[round_mode]
    inside = magnitude.clamp(least, 1 / least)
    # The least power is subnormal in float32, so small numbers are doubled first.
    is_small = inside < 1
    codes = (where(is_small, inside * 2, inside).bitcast(INT32) + carry >> _MANTISSA) - is_small.cast(INT32)
    return where(x.equals(x) if saturate else inside.equals(magnitude), codes, nan)


def _small_float(x: Tensor, dtype: DType, saturate: bool) -> Tensor:
    def code_of(value: float) -> int:
        with np.errstate(all="ignore"):
            return int(np.float32(value).astype(dtype).view(np.uint8))

    form = ml_dtypes.finfo(dtype)
    magnitude, dropped = apply("abs", x), _MANTISSA - form.nmant
    bits = magnitude.bitcast(INT32)
    # Adding just under a half, and the last bit that stays, rounds to even.
    normal = (bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1) >> dropped) - (
        _BIAS - 1 + form.minexp << form.nmant
    )
    tiny = apply("round", apply("min", magnitude, float(form.tiny)) / float(form.smallest_subnormal)).cast(INT32)
    codes, largest = where(magnitude < float(form.tiny), tiny, normal), code_of(float(form.max))
    codes = where(codes > largest, largest if saturate else code_of(math.inf), codes)
    has_sign = x.bitcast(INT32) < 0
    # Where a type has no negative zero, that code means NaN.
    has_sign = has_sign if code_of(-0.0) else has_sign & (codes > 0)
    return where(apply("ne", x, x), code_of(math.nan), where(has_sign, codes | 1 << form.bits - 1, codes))
