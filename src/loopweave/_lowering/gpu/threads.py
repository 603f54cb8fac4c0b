"""Loops that are mapped to blocks and threads, and what the threads of a subgroup tell each other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import segments
from loopweave._ir.build.krnl_builder import KrnlBuilder, Loop
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import gpu, gpu_ops, krnl
from loopweave._support.symbolic import Dim


@dataclass(frozen=True)
class Thread:
    block: Sequence[Dim]
    """The index of each loop over blocks."""
    number: Dim
    shared: SSAValue
    """The block's workgroup memory, as bytes."""


@contextmanager
def each_thread(b: KrnlBuilder, blocks: Sequence[Loop], count: int, shared_bytes: int = 0) -> Iterator[Thread]:
    b.parallel(*blocks, mapping=krnl.BLOCKS)
    (threads,) = b.define_loops([(0, count)])
    b.parallel(threads, mapping=krnl.THREADS)
    with b.iterate(*blocks) as block:
        # Unless it is used, it goes with the dead code.
        memory = types.memref(types.integer(8), [shared_bytes], space=gpu.WORKGROUP)
        shared = b.value("memref.alloc", to=memory, properties=segments(0, 0))
        with b.iterate(threads) as thread:
            yield Thread(block.indices, thread.indices[0], shared)


def across_lanes(x: Number, combine: Callable[[Number, Number], Number], distances: Sequence[int]) -> Number:
    """Of the lanes whose numbers differ only in these bits. Each of them gets the result."""
    b, kinds, mode = x.b, [x.value.type, types.integer(1)], {"mode": gpu_ops.ShuffleMode("xor")}
    for distance in distances:
        operands = x.value, b.constant(distance, i32), b.constant(gpu_ops.SUBGROUP_SIZE, i32)
        x = combine(x, Number(b, b.create("gpu.shuffle", operands, kinds, mode).results[0]))
    return x
