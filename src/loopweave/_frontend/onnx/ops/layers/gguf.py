"""DequantizePacked: the block formats of GGUF files. A decoder maps rows of bytes to rows of float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.primitives import concatenate, reshape, take
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, constant, where
from loopweave._graph.nodes import FLOAT32, INT32

_NONLINEAR = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
# Twice the values of a float of 4 bits, so their scales are halved.
_DOUBLED_FP4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)
_HALVED_POWERS = [math.ldexp(1, code - 128) for code in range(256)]
# A float of 8 bits whose sign is ignored, and whose NaN counts as 0.
_HALVED_E4M3 = [
    0 if code == 127 else math.ldexp((code & 7) + 8 * (code & 120 > 0), max(code >> 3 & 15, 1) - 11)
    for code in range(256)
]


def _bytes(rows: Tensor, start: int, count: int = 1) -> Tensor:
    return rows.slice(1, start, count).cast(INT32)


def _signed(rows: Tensor, start: int, count: int) -> Tensor:
    return rows.slice(1, start, count).bitcast(np.dtype(np.int8))


def _short(rows: Tensor, start: int) -> Tensor:
    return _bytes(rows, start) | _bytes(rows, start + 1) << 8


def _half(rows: Tensor, start: int) -> Tensor:
    return _short(rows, start).cast(np.dtype(np.uint16)).bitcast(np.dtype(np.float16)).cast(FLOAT32)


def _planes(rows: Tensor, start: int, count: int, bits: int, run: int) -> Tensor:
    """Each `run` of the bytes gives the lowest fields of all its bytes, then the next fields, and so on."""
    runs = reshape(_bytes(rows, start, count), [rows.shape[0], count // run, 1, run])
    fields = runs >> constant(np.arange(0, 8, bits), INT32).unsqueeze(1) & (1 << bits) - 1
    return reshape(fields, [rows.shape[0], count * 8 // bits])


def _look_up(table: Sequence[float], codes: Tensor) -> Tensor:
    return take(constant(table, FLOAT32), 0, codes, trusted=True)


def _scaled(codes: Tensor, scales: Tensor, offsets: Tensor | None = None) -> Tensor:
    """Each scale, and each offset, serves an equal part of a row."""
    parts = reshape(codes.cast(FLOAT32), [*scales.shape, codes.shape[1] // scales.shape[1]]) * scales.unsqueeze(2)
    return parts if offsets is None else parts + offsets.unsqueeze(2)


def _simple(rows: Tensor, *, bits: int, has_offset: bool) -> Tensor:
    start = 4 if has_offset else 2
    if bits == 4:
        codes = _planes(rows, start, 16, 4, 16)
    else:
        codes = _planes(rows, start + 4, 16, 4, 16) | _planes(rows, start, 4, 1, 1) << 4
    if has_offset:
        return _scaled(codes, _half(rows, 0), _half(rows, 2))
    return _scaled(codes - (1 << bits - 1), _half(rows, 0))


def _q2_k(rows: Tensor) -> Tensor:
    steps, floors = ((_bytes(rows, 0, 16) >> shift & 15).cast(FLOAT32) for shift in (0, 4))
    return _scaled(_planes(rows, 16, 64, 2, 32), _half(rows, 80) * steps, -(_half(rows, 82) * floors))


def _q3_k(rows: Tensor) -> Tensor:
    steps = (_planes(rows, 96, 8, 4, 8) | _planes(rows, 104, 4, 2, 4) << 4) - 32
    codes = (_planes(rows, 32, 64, 2, 32) | _planes(rows, 0, 32, 1, 32) << 2) - 4
    return _scaled(codes, _half(rows, 108) * steps.cast(FLOAT32))


def _q4_or_q5_k(rows: Tensor, *, bits: int) -> Tensor:
    def six_bit_numbers(start: int, shift: int) -> Tensor:
        own = _bytes(rows, start, 4)
        return concatenate([own & 63, _bytes(rows, 12, 4) >> shift & 15 | own >> 6 << 4], 1).cast(FLOAT32)

    if bits == 4:
        codes = _planes(rows, 16, 128, 4, 32)
    else:
        codes = _planes(rows, 48, 128, 4, 32) | _planes(rows, 16, 32, 1, 32) << 4
    return _scaled(codes, _half(rows, 0) * six_bit_numbers(4, 0), -(_half(rows, 2) * six_bit_numbers(8, 4)))


def _q6_k(rows: Tensor) -> Tensor:
    codes = (_planes(rows, 0, 128, 4, 64) | _planes(rows, 128, 64, 2, 32) << 4) - 32
    return _scaled(codes, _half(rows, 208) * _signed(rows, 192, 16).cast(FLOAT32))


def _iq4_xs(rows: Tensor) -> Tensor:
    steps = (_planes(rows, 4, 4, 4, 1) | _planes(rows, 2, 2, 2, 1) << 4) - 32
    return _scaled(_look_up(_NONLINEAR, _planes(rows, 8, 128, 4, 16)), _half(rows, 0) * steps.cast(FLOAT32))


def _tq1_0(rows: Tensor) -> Tensor:
    """A byte is a fraction, whose digits in base 3 are the codes."""

    def digits(start: int, count: int, places: int) -> Tensor:
        shifted = _bytes(rows, start, count).unsqueeze(1) * constant(3 ** np.arange(places), INT32).unsqueeze(1) & 255
        return reshape(shifted * 3 >> 8, [rows.shape[0], places * count])

    return _scaled(concatenate([digits(0, 32, 5), digits(32, 16, 5), digits(48, 4, 4)], 1) - 1, _half(rows, 52))


def _q1_0(rows: Tensor) -> Tensor:
    return where(_planes(rows, 2, 16, 1, 1) > 0, _half(rows, 0), -_half(rows, 0))


# The elements and the bytes of a block, and its decoder.
_FORMATS: dict[str, tuple[int, int, Callable[[Tensor], Tensor]]] = {
    "q1_0": (128, 18, _q1_0),
    "q2_0": (64, 18, lambda r: _scaled(_planes(r, 2, 16, 2, 1) - 1, _half(r, 0))),
    "q4_0": (32, 18, partial(_simple, bits=4, has_offset=False)),
    "q4_1": (32, 20, partial(_simple, bits=4, has_offset=True)),
    "q5_0": (32, 22, partial(_simple, bits=5, has_offset=False)),
    "q5_1": (32, 24, partial(_simple, bits=5, has_offset=True)),
    "q8_0": (32, 34, lambda r: _scaled(_signed(r, 2, 32), _half(r, 0))),
    "q8_1": (32, 36, lambda r: _scaled(_signed(r, 4, 32), _half(r, 0))),
    "q2_k": (256, 84, _q2_k),
    "q3_k": (256, 110, _q3_k),
    "q4_k": (256, 144, partial(_q4_or_q5_k, bits=4)),
    "q5_k": (256, 176, partial(_q4_or_q5_k, bits=5)),
    "q6_k": (256, 210, _q6_k),
    "q8_k": (256, 292, lambda r: _scaled(_signed(r, 4, 256), (_short(r, 0) | _short(r, 2) << 16).bitcast(FLOAT32))),
    "iq4_nl": (32, 18, lambda r: _scaled(_look_up(_NONLINEAR, _planes(r, 2, 16, 4, 16)), _half(r, 0))),
    "iq4_xs": (256, 136, _iq4_xs),
    "tq1_0": (256, 54, _tq1_0),
    "tq2_0": (256, 66, lambda r: _scaled(_planes(r, 0, 64, 2, 32) - 1, _half(r, 64))),
    "mxfp4": (32, 17, lambda r: _scaled(
        _look_up(_DOUBLED_FP4, _planes(r, 1, 16, 4, 16)), _look_up(_HALVED_POWERS, _bytes(r, 0))
    )),
    "nvfp4": (64, 36, lambda r: _scaled(
        _look_up(_DOUBLED_FP4, _planes(r, 4, 32, 4, 8)), _look_up(_HALVED_E4M3, _bytes(r, 0, 4))
    )),
}  # fmt: skip


@lowers("DequantizePacked")
def dequantize_packed(x: Tensor, *, format: str, shape: Sequence[int], output_dtype: int = 1) -> Tensor:
    one_of(format, "the format", *(f"gguf:{name}" for name in _FORMATS))
    elements, size, decode = _FORMATS[format.removeprefix("gguf:")]
    if x.rank != 1 or x.dtype != np.uint8 or not shape or min(shape) < 0 or shape[-1] % elements:
        raise invalid(f"it takes a vector of bytes, and a shape that ends in a multiple of {elements}")
    count = math.prod(shape) // elements
    require_equal(x.size, count * size, f"the shape {list(shape)} takes {count * size} bytes, not {x.size}")
    return convert(reshape(decode(reshape(x, [count, size])), shape), dtype_of(output_dtype))
