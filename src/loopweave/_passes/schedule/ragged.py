"""Runs the rows of a sparse matrix on threads, if a test of their starts shows that their segments are disjoint."""

from __future__ import annotations

import functools

from xdsl.dialects.affine import ForOp

from loopweave._analysis.affine.segments import Segments
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.build.number import Number
from loopweave._ir.indexing import span_of
from loopweave._passes.schedule.nests import SETTLED, THREADED
from loopweave._support.symbolic import ceil_div, maximum, minimum, symbol

_ROWS_PER_TASK = 32


def share_out_rows(b: Builder, rows: ForOp, segments: Segments) -> None:
    """If the test fails, one task has all the rows. Assumes that the loop stands at the top of its function."""
    lowers, uppers, _ = span_of(rows)
    b.move_before(rows)
    first, end = b.named(functools.reduce(maximum, lowers)), b.named(functools.reduce(minimum, uppers))
    with b.loop([first], [end], 1, [b.constant(1, types.integer(1))]) as test:
        start, following = (Number(b, b.load(segments.starts, [test.indices[0] + segments.shift + n])) for n in (0, 1))
        is_in_order = start.compare("", "sge", 0) & following.compare("", "sge", start)
        test.yields = [(Number(b, test.carried[0]) & is_in_order).value]
    length = symbol(b.select(test.results[0], b.index(_ROWS_PER_TASK), b.index(maximum(end - first, 1))))
    with b.loop([0], [ceil_div(end - first, length)], attributes=THREADED) as tasks:
        top = first + tasks.indices[0] * length
        with b.loop([top], [top + length, end], attributes=SETTLED) as body:
            Copier(b).enter(rows, body.indices[0])
    erase(rows)
