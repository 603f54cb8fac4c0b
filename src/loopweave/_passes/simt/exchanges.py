"""Shuffles, votes and reductions: what the lanes of a subgroup learn from each other."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import i1, i32
from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import gpu_ops
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import constant_of
from loopweave._passes.simt import memory
from loopweave._passes.simt.forms import LANE, is_vector
from loopweave._passes.simt.lanes import Lanes
from loopweave._support.symbolic import Dim, symbol

_SOURCES: dict[str, Callable[[Any, Any], Any]] = {
    "xor": operator.xor,
    "up": operator.sub,
    "down": operator.add,
    "idx": lambda _, offset: offset,
}


def shuffle(lanes: Lanes, mode: str, value: Any, offset: SSAValue, width: SSAValue) -> tuple[SSAValue, SSAValue]:
    """As on NVIDIA's GPUs, the offset counts modulo 32, and a lane whose source is out of range keeps its value."""
    b, own, known = lanes.b, lanes.vector(value), (constant_of(offset), constant_of(width))
    if known[0] is not None and known[1] is not None:
        sources = [_SOURCES[mode](lane, known[0] % SUBGROUP_SIZE) for lane in range(SUBGROUP_SIZE)]
        valid = [0 <= source < (SUBGROUP_SIZE if mode == "up" else min(known[1], SUBGROUP_SIZE)) for source in sources]
        picks = [source if ok else lane for lane, (source, ok) in enumerate(zip(sources, valid))]
        return lanes.b.shuffle(own, own, picks), b.constant([*map(int, valid)], lanes.wide(i1))
    distance = Number(b, offset) & (SUBGROUP_SIZE - 1)
    source = _SOURCES[mode](lanes.lane_numbers(i32), lanes.number(distance.value))
    is_valid = source.compare("", "sge", 0) if mode == "up" else source < lanes.number(width)
    # The values pass through memory, with room on both sides for sources that are out of range.
    buffer = memory.shared_memory(b, types.element_of(own.type), [3 * SUBGROUP_SIZE])
    for part, contents in enumerate((b.constant(0, own.type), own, b.constant(0, own.type))):
        b.store(contents, buffer.flat, [part * SUBGROUP_SIZE])
    position: Dim = symbol(source.convert("arith.index_cast", types.INDEX).value)
    if mode != "xor" and not is_vector(offset):
        position = _SOURCES[mode](symbol(LANE), symbol(distance.convert("arith.index_cast", types.INDEX).value))
    with lanes.under(None):
        moved = lanes.vector(memory.load(lanes, buffer, [position + SUBGROUP_SIZE]))
    return b.select(is_valid.value, moved, own), is_valid.value


def vote(lanes: Lanes, kind: str, members: SSAValue, predicate: Any) -> SSAValue:
    """Among the lanes that are both on and named by `members`."""
    voters, yes = lanes.bits(lanes.mask), lanes.bits(lanes.narrowed(lanes.vector(predicate)))
    if is_vector(members):
        voters, yes = lanes.number(voters.value), lanes.number(yes.value)
    voters, yes = voters & Number(lanes.b, members), yes & Number(lanes.b, members)
    if kind == "ballot":
        return yes.value
    return (
        yes.differs(0) if kind == "any" else yes.equals(voters) | yes.equals(0) if kind == "uni" else yes.equals(voters)
    ).value


def reduce(lanes: Lanes, op: Any, value: Any) -> SSAValue:
    """By halves, in the order of the shuffles that a GPU would use. Lanes beyond the block take no part."""
    b, vector, mask, name = lanes.b, lanes.vector(value), lanes.mask, str(gpu_ops.combiner_of(op))

    def halves(whole: SSAValue) -> list[SSAValue]:
        half = (types.lanes_of(whole.type) or 2) // 2
        return [lanes.b.shuffle(whole, whole, range(start, start + half)) for start in (0, half)]

    while types.lanes_of(vector.type) != 1:
        low, high = halves(vector)
        vector = b.value(name, low, high)
        if mask is not None:
            mask, is_there = halves(mask)
            vector = b.select(is_there, vector, low)
    return lanes.extract(vector, 0)
