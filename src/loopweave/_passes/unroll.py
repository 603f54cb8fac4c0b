"""Writes out the loops that a schedule marked for unrolling. When compiling, the emitter does this instead."""

from __future__ import annotations

import functools

from xdsl.dialects import affine
from xdsl.ir import Operation

from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, trip_count
from loopweave._ir.nesting import Function, ops_in
from loopweave._support.symbolic import maximum

MAX_UNROLLED_OPS = 20_000


def _copies(op: Operation) -> int | None:
    if isinstance(op, affine.ForOp) and krnl.UNROLL in op.attributes:
        return trip_count(*span_of(op))
    return None


def _unrolled_size(op: Operation) -> int:
    """How many ops `op` will be once unrolled."""
    size = sum(_unrolled_size(inner) for inner in ops_in(op))
    if (copies := _copies(op)) is not None and (size := size * copies) > MAX_UNROLLED_OPS:
        raise error_at(op, f"unrolling this loop would make {size} ops, and the limit is {MAX_UNROLLED_OPS}")
    return size + 1


def check_unrolling(function: Function) -> None:
    _unrolled_size(function)


def unroll_loops(function: Function) -> None:
    check_unrolling(function)
    builder = Builder(function)
    for loop in reversed(list(function.walk())):
        if isinstance(loop, affine.ForOp) and (copies := _copies(loop)) is not None:
            builder.move_before(loop)
            lowers, _, step = span_of(loop)
            lower = functools.reduce(maximum, lowers)
            index, *arguments = loop.body.block.args
            carried = list(loop.inits)
            for iteration in range(copies):
                copier = Copier(builder)
                copier.indices[index] = lower + iteration * step
                copier.bind(arguments, carried)
                carried = [copier.value(value) for value in copier.copy_body(loop.body.block)]
            erase(loop, carried)
