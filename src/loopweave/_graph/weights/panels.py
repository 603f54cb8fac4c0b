"""How the weights of a packed product lie in memory: in panels of columns, each of which is one stream of bytes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.nodes import INT32, Deferred
from loopweave._support.mapping import digest, release_pages

Array = NDArray[Any]
_PROBED = 4096
# Rows are packed in chunks that stay in the cache.
_CHUNK_ELEMENTS = 1 << 18


@dataclass(frozen=True)
class Encoding:
    """Floats are stored in the narrowest type that holds them exactly. A bfloat16 is a uint16."""

    depth: int
    """The length of a row, padded to whole blocks."""
    floats: str
    """The type of the values, or with `bits` that of the scales and the zeros."""
    bits: int = 0
    """Of a code. A word has a column's next codes: the lowest field of each of its bytes, then the next, and so on."""
    block: int = 0
    zero: int | None = 0
    """None if there is one for each block."""
    takes_int8: bool = False


@dataclass(frozen=True)
class PackedProduct:
    """The settings of the opaque op. Its operands are the rows, then the values or the words, the scales and the zeros.

    Its result is flat: a dense matrix for each of `widths` in turn.
    """

    encoding: Encoding
    widths: tuple[int, ...]
    """Of the matrices that share the rows, in whole panels."""
    panel: int


@dataclass(frozen=True)
class Matrix:
    """It has a row for each column of the product."""

    encoding: Encoding
    values: Array
    """Or codes."""
    scales: Array | None = None
    zeros: Array | None = None
    shares_bytes: bool = False


def _is_bf16(part: Array) -> bool:
    return not (part.view(np.uint32) & 0xFFFF).any()


def _is_half(part: Array) -> bool:
    with np.errstate(over="ignore"):
        return bool((part.astype(np.float16) == part).all())


def fits_exactly(matrix: Array, floats: str) -> bool:
    return _holds_throughout(matrix, _is_bf16 if floats == "uint16" else _is_half)


def narrowest_floats(*arrays: Array) -> str:
    return next((name for name in ("uint16", "float16") if all(fits_exactly(own, name) for own in arrays)), "float32")


def _holds_throughout(array: Array, holds: Callable[[Array], bool]) -> bool:
    array = array.T if array.strides[0] < array.strides[1] else array
    step = max(_CHUNK_ELEMENTS // array.shape[1], 1)
    answer = holds(array[:1, :_PROBED]) and all(holds(array[n : n + step]) for n in range(0, len(array), step))
    release_pages(array)
    return answer


def narrowed_floats(values: Array, floats: str) -> Array:
    return values.view(np.uint32) >> 16 if floats == "uint16" else values


def _words(matrix: Matrix, rows: slice) -> Array:
    codes, bits = matrix.values[rows], matrix.encoding.bits
    fields = 8 // bits
    whole = np.zeros((len(codes), matrix.encoding.depth), np.uint8)
    if matrix.shares_bytes:
        for field in range(fields):
            whole[:, field::fields] = codes >> bits * field & (1 << bits) - 1
    else:
        whole[:, : codes.shape[1]] = codes.view(np.uint8) + np.uint8(offset_of(codes, bits))
    quads = whole.view(INT32)
    words = quads[:, ::fields].copy()
    for field in range(1, fields):
        words |= quads[:, field::fields] << bits * field
    return words


def offset_of(codes: Array, bits: int) -> int:
    """What makes them unsigned."""
    return 1 << bits - 1 if codes.dtype.kind == "i" else 0


def _fill(matrices: Sequence[Matrix], rows_of: Callable[[Matrix, slice], Array], panels: Array) -> None:
    _, length, width = panels.shape
    for matrix in matrices:
        step = max(_CHUNK_ELEMENTS // matrix.encoding.depth // width, 1) * width
        for start in range(0, len(matrix.values), step):
            chunk = rows_of(matrix, slice(start, start + step))
            if len(chunk) % width or chunk.shape[1] < length:
                chunk = np.pad(chunk, [(0, -len(chunk) % width), (0, length - chunk.shape[1])])
            count = len(chunk) // width
            panels[:count] = chunk.reshape(count, width, length).transpose(0, 2, 1)
            panels = panels[count:]
        release_pages(matrix.values)


def panels_of(matrices: Sequence[Matrix], settings: PackedProduct) -> list[Tensor]:
    """They are made only when the weights are written, so that no second copy is ever in memory."""
    encoding, identity = settings.encoding, digest([repr(settings).encode(), *map(_identity, matrices)]).hex()

    def deferred(name: str, dtype: Any, length: int, rows_of: Callable[[Matrix, slice], Array]) -> Tensor:
        shape = (sum(settings.widths) // settings.panel, length, settings.panel)
        data = np.broadcast_to(np.zeros(1, dtype), math.prod(shape))
        node = Deferred(
            np.dtype(dtype), shape, data=data, key=f"{identity} {name}", fill=partial(_fill, matrices, rows_of)
        )
        return Tensor.of(current_scope().add(node, node.key))

    def floats(name: str, length: int) -> Tensor:
        return deferred(
            name, encoding.floats, length, lambda m, rows: narrowed_floats(getattr(m, name)[rows], encoding.floats)
        )

    if not encoding.bits:
        return [floats("values", encoding.depth)]
    names = ["scales", "zeros"] if encoding.zero is None else ["scales"]
    words = deferred("words", INT32, encoding.depth * encoding.bits // 32, _words)
    return [words, *(floats(name, encoding.depth // encoding.block) for name in names)]


def _identity(matrix: Matrix) -> bytes:
    parts: list[Any] = []
    for array in (matrix.values, matrix.scales, matrix.zeros if matrix.encoding.zero is None else None):
        if array is not None:
            parts += [f"{array.shape} {array.dtype} {array.flags.f_contiguous}".encode()]
            parts += [np.ascontiguousarray(array.T if array.flags.f_contiguous else array).view(np.uint8)]
    found = digest(parts)
    release_pages(matrix.values)
    return found
