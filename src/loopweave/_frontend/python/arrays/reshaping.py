"""Gives an array another shape. That is a view where NumPy's is sure to be one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, i64

from loopweave._frontend.python.arrays.memory import (
    copy_of,
    freeze,
    in_memory,
    is_whole,
    stored_shape,
    stored_type,
    whole,
)
from loopweave._frontend.python.tracing.checks import ensure, ensure_equal
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import Array, Buffer, Computed, Elements, Refusal
from loopweave._ir import types
from loopweave._ir.build.builder import segments
from loopweave._ir.layouts import row_major
from loopweave._support.symbolic import Dim, dot, exact_quotient, product

_PROBLEM = "cannot reshape an array into a shape of another size"
_MAYBE_A_VIEW = "it is reshaped here or before, and only the run could tell whether NumPy would copy it for that"


def _resolved(b: Tracer, shape: Sequence[Dim], count: Dim) -> list[Dim]:
    if list(shape).count(-1) > 1:
        raise Refusal("only one size of a shape may be -1")
    known = [size for size in shape if size != -1]
    ensure(b, known, ValueError, "negative dimensions are not allowed")
    if len(known) < len(shape):
        ensure(b, [size - 1 for size in known], ValueError, _PROBLEM)
        divisor = product(known)
        missing = exact_quotient(count, divisor)
        shape = [
            size if size != -1 else count // b.greatest(divisor, 1) if missing is None else missing for size in shape
        ]
    ensure_equal(b, product(shape), count, _PROBLEM)
    return list(shape)


def _cast(b: Tracer, buffer: Buffer, shape: Sequence[Dim]) -> Array:
    """All of a dense buffer, in another shape."""
    sizes = stored_shape(buffer.dtype, [b.for_map(size) for size in shape])
    groups: dict[str, Sequence[Dim]] = {
        "static_offsets": [0],
        "static_sizes": sizes,
        "static_strides": row_major(sizes),
    }
    dynamic = [[b.index(dim) for dim in group if not isinstance(dim, int)] for group in groups.values()]
    properties = segments(1, *map(len, dynamic)) | {
        key: DenseArrayBase.from_list(i64, [dim if isinstance(dim, int) else DYNAMIC_INDEX for dim in group])
        for key, group in groups.items()
    }
    kind = types.memref(stored_type(buffer.dtype), sizes, space=cast(Any, buffer.memref.type).memory_space)
    operands = [buffer.root.memref, *(value for group in dynamic for value in group)]
    memref = b.value("memref.reinterpret_cast", *operands, to=kind, properties=properties)
    return whole(Buffer(memref, buffer.dtype, tuple(shape), buffer.origin, buffer.root))


def _regrouped(array: Array, shape: Sequence[Dim]) -> Array | None:
    """If it only splits axes, and adds or drops those of size 1."""
    steps: list[tuple[Dim, ...]] = []
    own = [(size, step) for size, step in zip(array.shape, array.steps) if size != 1]
    covered: Dim = 1
    for size in reversed(shape):
        steps.insert(0, tuple(covered * step for step in own[-1][1]) if own and size != 1 else (0,) * len(array.starts))
        covered = covered * size
        if len(own) > 1 and covered == own[-1][0]:
            own, covered = own[:-1], 1
    return Array(array.buffer, tuple(shape), array.starts, tuple(steps)) if len(own) <= 1 else None


def _is_contiguous(array: Array) -> bool:
    if array.buffer.sizes is None or not types.is_dense(array.buffer.memref.type):
        return False
    strides = row_major(array.buffer.sizes)
    wanted = zip(array.shape, array.steps, row_major(array.shape))
    return all(size == 1 or dot(steps, strides) == stride for size, steps, stride in wanted)


def reshaped(b: Tracer, source: Elements, shape: Sequence[Dim], *, needs_contiguity: bool = False) -> Array:
    """`ravel` gives a view only of a contiguous array, and `reshape` whenever strides can express it."""
    array = in_memory(b, source)
    shape = _resolved(b, shape, product(array.shape))
    is_contiguous = _is_contiguous(array)
    if (is_contiguous or not needs_contiguity) and (found := _regrouped(array, shape)) is not None:
        is_affine = all(isinstance(step, int) for steps in found.steps for step in steps)
        if is_affine or not (is_contiguous and is_whole(array)):
            return found
    if is_contiguous and is_whole(array):
        return _cast(b, array.buffer, shape)
    if is_contiguous and array.buffer.sizes is not None:
        flat = _cast(b, array.buffer, [product(array.buffer.sizes)])
        start = dot(array.starts, row_major(array.buffer.sizes))
        return Array(flat.buffer, tuple(shape), (start,), tuple((stride,) for stride in row_major(shape)))
    copy = reshaped(b, copy_of(b, array), shape)
    if not isinstance(source, Computed):
        freeze(array.buffer, copy.buffer, _MAYBE_A_VIEW)
    return copy


def flattened(b: Tracer, array: Elements) -> Elements:
    """For a consumer that only reads it, and at once."""
    if len(array.shape) == 1:
        return array
    is_plain = isinstance(array, Array) and _is_contiguous(array)
    return reshaped(b, array if is_plain else copy_of(b, array), [product(array.shape)])
