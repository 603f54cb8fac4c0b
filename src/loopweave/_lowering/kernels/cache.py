"""What the kernels that add rows to a cache share on every target."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects.builtin import i64

from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.vectors import Memory

DOES_NOT_FIT = "the new keys and values do not fit the cache"


def choose_by_sharing(past: Memory, present: Memory, shared: Callable[[], None], apart: Callable[[], None]) -> None:
    """By whether the two have been given the same memory."""
    b, held, capacity = past.b, past.shape[2], present.shape[2]

    def address(memory: Memory) -> Number:
        pointer = b.value("memref.extract_aligned_pointer_as_index", memory.memref, to=types.INDEX)
        return Number(b, pointer).convert("arith.index_cast", i64)

    def checked() -> None:
        b.require(b.holds([held - capacity]), "a past and a present in one buffer must have one shape")
        shared()

    b.choose((address(past).equals(address(present)) & Number(b, b.holds([held - 1]))).value, [checked, apart])
