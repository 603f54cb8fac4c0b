"""Buffers, and the elements of views of them. Indices that get here are in range."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    f64,
)
from xdsl.ir import Attribute

from loopweave._frontend.python.interface import Mode, ScalarKind
from loopweave._frontend.python.tracing.casts import complex_of, part_kind, real_and_imaginary
from loopweave._frontend.python.tracing.checks import assume, ensure, require
from loopweave._frontend.python.tracing.looping import nest
from loopweave._frontend.python.tracing.tracer import MAX_SIZE, Tracer
from loopweave._frontend.python.tracing.values import (
    BOOL,
    Array,
    Buffer,
    Computed,
    DType,
    Elements,
    Origin,
    Read,
    Refusal,
    Scalar,
    StaleExpression,
    integer,
    is_supported,
)
from loopweave._ir import types
from loopweave._ir.dialects.memref_ops import GlobalOp
from loopweave._support.symbolic import Dim

_MAX_CONSTANT_BYTES = 1 << 24


def stored_type(dtype: DType) -> Attribute:
    return types.from_dtype(part_kind(ScalarKind(dtype)).dtype if dtype.kind == "c" else dtype)


def stored_shape(dtype: DType, shape: Sequence[Dim]) -> list[Dim]:
    return [*shape, 2] if dtype.kind == "c" else list(shape)


def whole(buffer: Buffer) -> Array:
    assert buffer.sizes is not None
    axes = range(len(buffer.sizes))
    return Array(buffer, buffer.sizes, (0,) * len(axes), tuple(tuple(int(m == n) for m in axes) for n in axes))


def is_whole(array: Array) -> bool:
    return array.buffer.sizes is not None and array == whole(array.buffer)


def allocate(b: Tracer, dtype: DType, shape: Sequence[Dim]) -> Array:
    """The sizes are not negative."""
    if b.thread is not None and not all(isinstance(size, int) for size in shape):
        raise Refusal("an array in a GPU kernel needs a shape that is known when compiling")
    memref = b.alloc(stored_type(dtype), stored_shape(dtype, [b.for_map(size) for size in shape]))
    return whole(Buffer(memref, dtype, tuple(shape), Origin.LOCAL))


def checked_shape(b: Tracer, shape: Sequence[Dim]) -> Sequence[Dim]:
    """A shape that the program chose. Its count of bytes must not overflow."""
    ensure(b, shape, ValueError, "negative dimensions are not allowed")
    known = math.prod(size for size in shape if isinstance(size, int))
    if known > MAX_SIZE:
        raise Refusal("this array is too large")
    if not (unknown := [size for size in shape if not isinstance(size, int)]):
        return shape
    limit = round(2 ** (56 / len(unknown))) // max(known, 1)
    if not assume(b, *(limit - size for size in unknown), for_function_only=True):
        count = b.constant(float(known), f64)
        for size in unknown:
            count = b.value("arith.mulf", count, b.value("arith.sitofp", b.machine(integer(size)), to=f64))
        require(
            b, Scalar(BOOL, b.compare("ole", count, b.constant(2.0**56, f64))), MemoryError, "this array is too large"
        )
    return shape


def constant_array(b: Tracer, contents: np.ndarray[Any, Any]) -> Array:
    dtype = np.dtype(contents.dtype.str)
    if not is_supported(dtype):
        raise Refusal(f"arrays of {dtype} are not supported")
    if contents.nbytes > _MAX_CONSTANT_BYTES:
        raise Refusal(f"a constant array may take at most {_MAX_CONSTANT_BYTES} bytes", "pass it as an argument")
    kind: Any = types.memref(stored_type(dtype), stored_shape(dtype, contents.shape))
    key = (dtype, contents.shape, contents.tobytes())
    if key not in b.unit.constants:
        name = StringAttr(f"constant{len(b.unit.constants)}")
        data = DenseIntOrFPElementsAttr(TensorType(kind.element_type, kind.get_shape()), BytesAttr(key[2]))
        properties = {"sym_name": name, "sym_visibility": StringAttr("private"), "type": kind}
        b.unit.symbols.append(GlobalOp.create(properties={**properties, "initial_value": data, "constant": UnitAttr()}))
        b.unit.constants[key] = SymbolRefAttr(name)
    with b.at(b.top):
        if key not in b.cache:
            memref = b.value("memref.get_global", to=kind, properties={"name": b.unit.constants[key]})
            reason = "an array that is no argument is a constant, and cannot be written"
            b.cache[key] = whole(Buffer(memref, dtype, contents.shape, Origin.CONSTANT, frozen_because=reason))
        array: Array = b.cache[key]
    return array


def memory_of(b: Tracer, buffer: Buffer) -> Hashable:
    """Buffers that may share an element have the same."""
    origin = buffer.root.origin
    is_shared = origin is Origin.PASSED or (origin is Origin.ARGUMENT and b.unit.mode is Mode.OVERLAPPING)
    return origin if is_shared else buffer.root


def subscripts_of(array: Array, indices: Sequence[Dim]) -> list[Dim]:
    subscripts = list(array.starts)
    for index, steps in zip(indices, array.steps, strict=True):
        for axis, step in enumerate(steps):
            if step != 0:
                subscripts[axis] = subscripts[axis] + index * step
    return subscripts


def load(b: Tracer, array: Array, indices: Sequence[Dim]) -> Scalar:
    subscripts, kind = [*map(b.for_map, subscripts_of(array, indices))], ScalarKind(array.dtype)
    if array.dtype.kind != "c":
        return Scalar(kind, b.load(array.buffer.memref, subscripts))
    return complex_of(kind, *(Scalar(kind, b.load(array.buffer.memref, [*subscripts, part])) for part in (0, 1)))


def note_write(b: Tracer, buffer: Buffer) -> None:
    if reason := buffer.root.frozen_because:
        raise Refusal(reason, "work on a copy: .copy()")
    b.writes[memory_of(b, buffer)] += 1
    b.written.add(buffer.root)


def freeze(source: Buffer, copy: Buffer, reason: str) -> None:
    """While neither is written, nothing can tell a copy from a view."""
    for buffer in (source.root, copy.root):
        buffer.frozen_because = buffer.frozen_because or f"this array cannot be written: {reason}"


def store(b: Tracer, value: Scalar, array: Array, indices: Sequence[Dim]) -> None:
    """The value has the array's type."""
    note_write(b, array.buffer)
    subscripts = [*map(b.for_map, subscripts_of(array, indices))]
    if array.dtype.kind != "c":
        b.store(b.machine(value), array.buffer.memref, subscripts)
        return
    for position, part in enumerate(real_and_imaginary(value)):
        b.store(b.machine(part), array.buffer.memref, [*subscripts, position])


def element(b: Tracer, array: Elements, indices: Sequence[Dim]) -> Scalar:
    return load(b, array, indices) if isinstance(array, Array) else array.element(indices)


def reads_of(b: Tracer, array: Elements, *, is_aligned: bool = False) -> tuple[Read, ...]:
    """Every consumer of an array calls this before it stores anything."""
    if isinstance(array, Array):
        return (Read(array, is_aligned, b.writes[memory_of(b, array.buffer)]),)
    if any(read.writes != b.writes[memory_of(b, read.array.buffer)] for read in array.reads):
        raise StaleExpression
    return tuple(Read(read.array, read.is_aligned and is_aligned, read.writes) for read in array.reads)


def copy_of(b: Tracer, array: Elements) -> Array:
    reads_of(b, array)
    copy = allocate(b, array.dtype, array.shape)
    nest(b, array.shape, lambda indices: store(b, element(b, array, indices), copy, indices))
    return copy


def in_memory(b: Tracer, array: Elements) -> Array:
    return copy_of(b, array) if isinstance(array, Computed) else array


def for_reuse(b: Tracer, array: Elements) -> Elements:
    """For a consumer that takes each element several times."""
    return copy_of(b, array) if isinstance(array, Computed) and not array.is_cheap else array


def deferred(b: Tracer, array: Computed) -> Elements:
    return copy_of(b, array) if b.unit.is_eager else array


def filled(b: Tracer, value: Scalar, shape: Sequence[Dim]) -> Array:
    return copy_of(b, Computed(value.dtype, tuple(shape), lambda _: value))
