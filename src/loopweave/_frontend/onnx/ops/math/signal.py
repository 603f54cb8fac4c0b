"""Fourier transforms, as products in float64. A long one is split into short ones by Cooley and Tukey's rule."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from loopweave._frontend.onnx.operands import as_int64, known_numbers, known_sizes, normal_axis, only
from loopweave._frontend.onnx.ops.math.matrices import transposed
from loopweave._frontend.onnx.reader import dtype_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.opaque_ops import from_last
from loopweave._graph.build.primitives import concatenate, contract, pad, reshape, take
from loopweave._graph.build.scope import invalid, require_le
from loopweave._graph.build.sizing import fixed_size
from loopweave._graph.build.storage_types import convert
from loopweave._graph.build.tensor import Tensor, apply, constant, iota, scalar, where
from loopweave._graph.nodes import FLOAT32, FLOAT64, DType
from loopweave._support.symbolic import Dim, estimate, maximum, minimum

Complex = tuple[Tensor, Tensor | None]
_LONGEST_DIRECT = 64


def _roots(rows: Dim, columns: Dim, length: Dim, sign: int) -> tuple[Tensor, Tensor]:
    """The cosines and sines of row times column turns out of `length`. Whole quarter turns are exact."""
    turns = apply("rem", iota(rows).unsqueeze(1) * iota(columns), length)
    angles = turns.cast(FLOAT64) * (sign * math.tau) / scalar(length, FLOAT64)
    is_quarter = apply("rem", turns * 4, length).equals(0)
    cosines, sines = (apply(op, angles) for op in ("cos", "sin"))
    return where(is_quarter, apply("round", cosines), cosines), where(is_quarter, apply("round", sines), sines)


def _times(
    x: Complex, roots: tuple[Tensor, Tensor], multiply: Callable[[Tensor, Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    (real, imaginary), (cosines, sines) = x, roots
    if imaginary is None:
        return multiply(real, cosines), multiply(real, sines)
    return multiply(real, cosines) - multiply(imaginary, sines), multiply(real, sines) + multiply(imaginary, cosines)


def _transform(x: Complex, count: Dim, sign: int) -> tuple[Tensor, Tensor]:
    """The first `count` frequencies along the last axis."""
    *batch, length = x[0].shape
    is_long = isinstance(length, int) and length > _LONGEST_DIRECT
    factor = max(n for n in range(1, math.isqrt(estimate(length)) + 1) if length % n == 0) if is_long else 1
    if factor == 1:
        return _times(x, _roots(count, length, length, sign), lambda a, b: contract(a.unsqueeze(len(batch)), b, 1))
    rest = length // factor
    real, imaginary = (part and transposed(reshape(part, [*batch, rest, factor])) for part in x)
    assert real is not None
    turned = _times(_transform((real, imaginary), rest, sign), _roots(factor, rest, length, sign), operator.mul)
    parts = _transform((transposed(turned[0]), transposed(turned[1])), factor, sign)
    real, imaginary = (reshape(transposed(part), [*batch, length]).slice(len(batch), 0, count) for part in parts)
    return real, imaginary


def _spectrum(x: Complex, count: Dim, dtype: DType) -> tuple[Tensor, Tensor]:
    """The forward transform, with the phase π, not -π, where a real signal's is negative and exactly real.

    Exporters spell `angle` with a test that the imaginary part is positive. Unless the length is a power of two, ONNX
    Runtime's rounding nearly always makes it so, and vocoders rely on that. What is added here is far below rounding.
    """
    real, imaginary = _transform(x, count, -1)
    length = x[0].shape[-1]
    if x[1] is not None or dtype not in (FLOAT32, FLOAT64) or (isinstance(length, int) and length.bit_count() == 1):
        return real, imaginary
    whole = as_int64(length)
    is_real = apply("and", apply("rem", iota(count) * 2, length).equals(0), apply("and", whole, whole - 1) > 0)
    return real, where(apply("and", is_real, real < 0), real * (-float(np.finfo(dtype).eps) / 1024), imaginary)


def _parts(x: Tensor) -> Complex:
    if (width := fixed_size(x.shape[-1], "the last size")) not in (1, 2):
        raise invalid(f"the last axis has {width} elements, not 1 or 2")
    wide = x.cast(FLOAT64)
    return wide.select(x.rank - 1, 0), wide.select(x.rank - 1, 1) if width == 2 else None


def _joined(parts: Sequence[Tensor], dtype: DType) -> Tensor:
    return concatenate([part.cast(dtype).unsqueeze(part.rank) for part in parts], parts[0].rank)


def _resized(x: Tensor, axis: int, length: Dim) -> Tensor:
    widths = [(0, maximum(length - x.shape[axis], 0) if other == axis else 0) for other in range(x.rank)]
    return pad(x, widths, constant(0, x.dtype)).slice(axis, 0, length)


@lowers("DFT")
def fourier(
    x: Tensor,
    dft_length: Tensor | None = None,
    axis: Tensor | int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Tensor:
    (chosen,) = (
        known_numbers(axis, "axis")
        if isinstance(axis, Tensor)
        else [(1 if opset < 20 else -2) if axis is None else axis]
    )
    if (chosen := normal_axis(chosen, x.rank)) == x.rank - 1:
        raise invalid("the last axis holds the parts of each number, so it cannot be transformed")
    gives_real, length = inverse and onesided, x.shape[chosen]
    (length,) = (
        [2 * length - 2 if gives_real else length] if dft_length is None else known_sizes(dft_length, "dft_length")
    )
    require_le(1, length, "there is nothing to transform")
    signal = _resized(
        x.permute([*range(chosen), *range(chosen + 1, x.rank - 1), chosen, x.rank - 1]),
        x.rank - 2,
        length // 2 + 1 if gives_real else length,
    )
    real, imaginary = _parts(signal)
    if gives_real:
        # The other half of the spectrum is this one's mirror image.
        steps = iota(length)
        mirrored = apply("min", steps, -steps + length)
        real, imaginary = (part and take(part, x.rank - 2, mirrored, trusted=True) for part in (real, imaginary))  # type: ignore[assignment]
        imaginary = imaginary and where(steps > mirrored, -imaginary, imaginary)
    if inverse:
        parts = _transform((real, imaginary), length, 1)
    else:
        parts = _spectrum((real, imaginary), length // 2 + 1 if onesided else length, x.dtype)
    return _joined(
        [from_last(part / length if inverse else part, chosen) for part in parts[: 1 if gives_real else 2]], x.dtype
    )


@lowers("STFT")
def short_time_fourier(
    signal: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    signal = signal.unsqueeze(2) if signal.rank == 2 else signal
    (batch, samples, width), (step,) = signal.shape, known_sizes(frame_step, "frame_step")
    (length,) = (
        window.shape
        if window is not None
        else [samples]
        if frame_length is None
        else known_sizes(frame_length, "frame_length")
    )
    require_le(1, minimum(step, length), "the step and the length of a frame must be positive")
    require_le(length, samples, "a frame is longer than the signal")
    first, along, last = signal.strides
    frames = signal.restride([batch, (samples - length) // step + 1, length, width], [first, along * step, along, last])
    frames = frames if window is None else frames.cast(FLOAT64) * window.cast(FLOAT64).unsqueeze(1)
    return _joined(_spectrum(_parts(frames), length // 2 + 1 if onesided else length, signal.dtype), signal.dtype)


@lowers("MelWeightMatrix")
def mel_weights(
    bins: Tensor, dft_length: Tensor, rate: Tensor, low: Tensor, high: Tensor, *, output_datatype: int = 1
) -> Tensor:
    (count,), (length,) = known_sizes(bins, "num_mel_bins"), known_sizes(dft_length, "dft_length")
    first, last = (apply("log1p", only(edge, "an edge").cast(FLOAT64) / 700) for edge in (low, high))
    hertz = apply("expm1", iota(count + 2).cast(FLOAT64) * ((last - first) / (count + 2)) + first) * 700
    edges = apply("floor", hertz * (length + 1) / only(rate, "sample_rate").cast(FLOAT64))
    left, peak, right = (edges.slice(0, n, count) for n in range(3))
    rows = iota(length // 2 + 1).cast(FLOAT64).unsqueeze(1)
    slopes = where(rows < peak, (rows - left) / (peak - left), (right - rows) / (right - peak))
    return convert(
        where(rows.equals(peak), 1, where((left < rows) & (rows < right), slopes, 0)), dtype_of(output_datatype)
    )
