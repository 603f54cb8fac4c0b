"""For kernels that say what their vectors are, and do not leave that to the vectoriser."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import fastmath
from loopweave._ir.build.krnl_builder import KrnlBuilder
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._support.symbolic import Dim, dot, product, symbol


@dataclass(frozen=True)
class Memory:
    """A strided array in a flat memref. A vector runs along memory from the element that is named."""

    b: KrnlBuilder
    memref: SSAValue
    shape: Sequence[Dim]
    strides: Sequence[Dim]
    offset: Dim = 0

    def at(self, *indices: Dim) -> Memory:
        """What is left when the first indices are fixed. The offset is computed here, once."""
        count, offset = len(indices), self.b.named(self.position(indices))
        return Memory(self.b, self.memref, self.shape[count:], self.strides[count:], offset)

    def from_row(self, top: Dim) -> Memory:
        return replace(self, offset=self.at(top).offset)

    def position(self, indices: Sequence[Dim]) -> Dim:
        return self.offset + dot(indices, self.strides[: len(indices)])

    def load(self, *indices: Dim, lanes: int | None = None, is_aligned: bool = False) -> Number:
        """An aligned vector starts at a multiple of its size."""
        alignment = (lanes or 1) * types.bytes_of(self.memref.type) if is_aligned else None
        return Number(self.b, self.b.load(self.memref, [self.position(indices)], lanes, alignment))

    def index(self, *indices: Dim) -> Dim:
        return symbol(self.load(*indices).convert("arith.index_cast", types.INDEX).value)

    def store(self, value: Number, *indices: Dim, is_aligned: bool = False) -> None:
        alignment = (types.lanes_of(value.value.type) or 1) * types.bytes_of(self.memref.type) if is_aligned else None
        self.b.store(value.value, self.memref, [self.position(indices)], alignment)

    def prefetch(self, *indices: Dim, ahead: Dim = 0, locality: int = 2) -> None:
        self.b.prefetch(self.memref, [self.position(indices) + ahead], locality)


def memories_of(function: KernelFunction) -> list[Memory]:
    """An opaque op's operands, and then its result."""
    found = []
    for buffer, memref in zip(function.kernel.buffers, function.memrefs):
        shape, strides = ([function.size(axis[part]) for axis in buffer.indexed] for part in (0, 1))
        found.append(Memory(function.b, memref, shape, strides, function.size(buffer.offset)))
    return found


def scratch(b: KrnlBuilder, shape: Sequence[Dim], element: Attribute = f32) -> Memory:
    strides = [product(shape[axis + 1 :]) for axis in range(len(shape))]
    return Memory(b, b.alloc(element, [b.named(product(shape))]), shape, strides)


def filled(b: KrnlBuilder, value: float, lanes: int | None, element: Attribute = f32) -> Number:
    return Number(b, b.constant(value, types.vector(element, lanes)))


def splat(scalar: Number, lanes: int) -> Number:
    return Number(scalar.b, scalar.b.value("vector.broadcast", scalar.value, to=types.vector(scalar.element, lanes)))


def multiply_add(x: Number, y: Number, total: Number) -> Number:
    """Fused where the processor can, and never a call."""
    flags = fastmath("contract")
    term = x.b.value("arith.mulf", x.value, y.value, properties=flags)
    return Number(x.b, x.b.value("arith.addf", total.value, term, properties=flags))


def sum_of(numbers: Iterable[Number]) -> Number:
    return functools.reduce(Number.__add__, numbers)


def across(kind: str, lanes: Number) -> Number:
    flags = fastmath("reassoc") if types.is_float(lanes.value.type) else None
    return Number(lanes.b, lanes.b.reduce(kind, lanes.value, flags))


def fold(
    b: KrnlBuilder,
    span: tuple[Dim, Dim, int],
    initial: Sequence[Number],
    step: Callable[[Dim, list[Number]], Sequence[Number]],
) -> list[Number]:
    """A loop over a start, an end and a step, that keeps its numbers in registers."""
    with b.loop([span[0]], [span[1]], span[2], [number.value for number in initial]) as body:
        body.yields = [number.value for number in step(body.indices[0], [Number(b, own) for own in body.carried])]
    return [Number(b, result) for result in body.results]


def _shuffled(first: Number, second: Number, picks: Sequence[int]) -> Number:
    return Number(first.b, first.b.shuffle(first.value, second.value, picks))


def _exchanged(first: Number, second: Number, distance: int) -> tuple[Number, Number]:
    """Swaps the odd runs of `distance` lanes in the first with the even ones in the second."""
    lanes = types.lanes_of(first.value.type) or 1
    low = [lane + lanes - distance if lane & distance else lane for lane in range(lanes)]
    return _shuffled(first, second, low), _shuffled(first, second, [pick + distance for pick in low])


def transposed(rows: Sequence[Number]) -> list[Number]:
    """Of as many vectors as each has lanes."""
    rows = list(rows)
    for distance in (1 << bit for bit in range(len(rows).bit_length() - 1)):
        for row in (row for row in range(len(rows)) if not row & distance):
            rows[row], rows[row + distance] = _exchanged(rows[row], rows[row + distance], distance)
    return rows


def sums_of_lanes(rows: Sequence[Number]) -> Number:
    """Of as many vectors as each has lanes: a vector with the sum of each."""
    distance = 1
    while len(rows) > 1:
        rows = [sum_of(_exchanged(first, second, distance)) for first, second in zip(rows[::2], rows[1::2])]
        distance *= 2
    return rows[0]
