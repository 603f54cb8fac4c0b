"""A subgroup's loads, stores and atomic ops, and the buffers that they reach."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.ir import Attribute, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.number import Number
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.dialects.memref_ops import ATOMIC_KINDS, SCOPED
from loopweave._ir.layouts import row_major
from loopweave._passes.simt.forms import LANE, Memory, each_lane, has_vector
from loopweave._passes.simt.lanes import Lanes
from loopweave._support.symbolic import Dim, product, symbol

_RUN_LENGTHS = (32, 16, 8, 4)


def allocate(b: Builder, element: Attribute, count: Dim) -> SSAValue:
    """A flat buffer that lasts as long as the block of ops that makes it."""
    buffer = b.alloc(element, [count])
    buffer.owner.attributes[SCOPED] = UnitAttr()  # type: ignore[union-attr]
    return b.value("memref.cast", buffer, to=types.flat(element)) if isinstance(count, int) else buffer


def shared_memory(b: Builder, element: Attribute, sizes: Sequence[Dim]) -> Memory:
    return Memory(0, sizes, row_major(sizes), allocate(b, element, product(sizes)))


def private_memory(
    b: Builder, element: Attribute, sizes: Sequence[Dim], subgroup: Dim = 0, subgroups: Dim = 1
) -> Memory:
    count = product(sizes) * SUBGROUP_SIZE
    flat = allocate(b, element, count * subgroups)
    return Memory(0, sizes, row_major(sizes), flat, subgroup * count + symbol(LANE), SUBGROUP_SIZE)


def existing_memory(b: Builder, memref: SSAValue) -> Memory:
    kind: Any = memref.type
    rank, element = kind.get_num_dims(), kind.element_type
    results = [MemRefType(element, [], memory_space=kind.memory_space), *[types.INDEX] * (1 + 2 * rank)]
    base, offset, *rest = b.create("memref.extract_strided_metadata", [memref], results).results
    sizes = [symbol(value) if known is None else known for value, known in zip(rest, types.shape_of(kind))]
    stated = zip(rest[rank:], types.strides_of(kind) or ())
    strides = row_major(sizes) if types.is_dense(kind) else [symbol(v) if n is None else n for v, n in stated]
    # Only its start matters, so it is given the greatest size.
    endless = b.restride(base, [symbol(b.index(2**62))], [1], 0)
    flat = b.value("memref.cast", endless, to=types.flat(element))
    return Memory(0 if types.is_dense(kind) else symbol(offset), sizes, strides, flat)


def _address(memory: Memory, subscripts: Sequence[Dim]) -> Dim:
    return memory.base + memory.scale * memory.position(subscripts)


def _runs(address: Dim, count: int, may_repeat: bool) -> tuple[int, list[tuple[Dim, int]]] | None:
    """Equal runs of lanes: their length, and for each its first address and a step of 1, or 0 if it `may_repeat`."""
    lanes = [] if has_vector(address) else each_lane(address, count)
    for length in (length for length in _RUN_LENGTHS if length <= len(lanes)):
        pieces = [lanes[start : start + length] for start in range(0, count, length)]
        steps = [int(piece[1] != piece[0] or not may_repeat) for piece in pieces]
        if all(at == piece[0] + step * n for piece, step in zip(pieces, steps) for n, at in enumerate(piece)):
            return length, [(piece[0], step) for piece, step in zip(pieces, steps)]
    return None


def _piece(lanes: Lanes, vector: SSAValue, number: int, length: int) -> SSAValue:
    picks = range(number * length, (number + 1) * length)
    return vector if length == lanes.count else lanes.b.shuffle(vector, vector, picks)


def load(lanes: Lanes, memory: Memory, subscripts: Sequence[Dim], *, is_uniform: bool = False) -> SSAValue:
    b, flat, address = lanes.b, memory.flat, _address(memory, subscripts)
    if is_uniform or (not has_vector(address) and len(set(each_lane(address, lanes.count))) == 1):
        return b.load(flat, [symbol(lanes.scalar(address))])
    # Some lane's private element is in range, so each lane's is.
    mask = None if memory.scale > 1 and not _varies(lanes, memory.position(subscripts)) else lanes.mask
    element = types.element_of(flat.type)
    if (found := _runs(address, lanes.count, may_repeat=mask is None)) is None:
        where = (flat, b.index(0), lanes.vector(address), lanes.full_mask())
        return b.value("vector.gather", *where, b.constant(0, lanes.wide(element)))
    length, runs = found
    kind = types.vector(element, length)

    @functools.cache
    def whole(start: Dim, step: int) -> SSAValue:
        return b.load(flat, [start], length) if step else b.value("vector.broadcast", b.load(flat, [start]), to=kind)

    def masked(number: int, start: Dim, mask: SSAValue) -> SSAValue:
        return b.value(
            "vector.maskedload", flat, b.index(start), _piece(lanes, mask, number, length), b.constant(0, kind)
        )

    pieces = [whole(*run) if mask is None else masked(number, run[0], mask) for number, run in enumerate(runs)]
    while len(pieces) > 1:
        length *= 2
        pieces = [lanes.b.shuffle(*pair, range(length)) for pair in zip(pieces[::2], pieces[1::2])]
    return pieces[0]


def _varies(lanes: Lanes, index: Dim) -> bool:
    return has_vector(index) or len(set(each_lane(index, lanes.count))) > 1


def store(lanes: Lanes, value: Any, memory: Memory, subscripts: Sequence[Dim]) -> None:
    b, flat, address, mask = lanes.b, memory.flat, _address(memory, subscripts), lanes.mask
    if not _varies(lanes, address):
        b.store(lanes.scalar(value), flat, [symbol(lanes.scalar(address))])
        return
    vector = lanes.vector(value)
    if mask is not None and memory.scale > 1 and not _varies(lanes, memory.position(subscripts)):
        # Nobody else writes here, and a blend is quicker than a masked store.
        vector, mask = b.select(mask, vector, load(lanes, memory, subscripts)), None
    if (found := _runs(address, lanes.count, may_repeat=False)) is None:
        b.create("vector.scatter", [flat, b.index(0), lanes.vector(address), lanes.full_mask(), vector])
        return
    for number, (start, _) in enumerate(found[1]):
        piece = _piece(lanes, vector, number, found[0])
        if mask is None:
            b.store(piece, flat, [start])
        else:
            b.create("vector.maskedstore", [flat, b.index(start), _piece(lanes, mask, number, found[0]), piece])


def atomic(lanes: Lanes, op: Any, value: Any, memory: Memory, subscripts: Sequence[Dim]) -> SSAValue:
    """The lanes take turns, unless they all add to one integer and do not look at what it held."""
    b, address, values = lanes.b, _address(memory, subscripts), lanes.vector(value)
    kind, zeros = {"kind": op.get("kind")}, b.constant(0, values.type)

    def apply(operand: SSAValue, position: SSAValue) -> SSAValue:
        return b.value("memref.atomic_rmw", operand, memory.flat, position, to=operand.type, properties=kind)

    if ATOMIC_KINDS[op.get("kind").value.data] == "addi" and not op.results[0].uses and not _varies(lanes, address):
        return apply(b.reduce("add", b.select(lanes.full_mask(), values, zeros)), lanes.scalar(address))
    addresses = lanes.vector(address)

    def iteration(carried: Sequence[SSAValue]) -> list[SSAValue]:
        waiting = Number(b, carried[0])
        lane = lanes.lowest(waiting)
        before = apply(lanes.extract(values, lane), lanes.extract(addresses, lane))
        return [(waiting & (waiting - 1)).value, lanes.insert(before, carried[1], lane)]

    start = [lanes.bits(lanes.mask).value, zeros]
    return b.repeat(start, lambda carried: [Number(b, carried[0]).differs(0).value, *carried], iteration)[1]
