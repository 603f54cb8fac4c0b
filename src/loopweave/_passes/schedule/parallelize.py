"""`--parallelize-loops`: marks the outermost loops whose iterations are independent, or only share reductions.

A reduction is cut into chunks whose number follows from the sizes, and those are joined in order. So its result
does not depend on which thread took which chunk.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from xdsl.dialects.affine import ForOp
from xdsl.ir import SSAValue

from loopweave._analysis.affine.conflicts import is_independent
from loopweave._analysis.affine.independence import box_of
from loopweave._analysis.affine.segments import segments_of
from loopweave._analysis.affine.sharing import Shares, shares_of
from loopweave._analysis.affine.work import work_per_iteration
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, step_of, trip_count
from loopweave._ir.loops import Loop, counts_in_indices, is_innermost, is_repetition, outermost_loops
from loopweave._ir.nesting import Function, ancestors
from loopweave._passes.resolve_sizes import Sizes
from loopweave._passes.scalars.partial_results import join, starting_values
from loopweave._passes.schedule.nests import SHORT, THREADED, are_symbols, free_nests
from loopweave._passes.schedule.privatize import privatize
from loopweave._passes.schedule.ragged import share_out_rows
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum, product
from loopweave._target.cpu import Target

_CHUNKS_PER_THREAD = 4
# The instructions that a private copy of an array must save for each of its elements.
_WORK_PER_PRIVATE_ELEMENT = 32


def parallelize_loops(function: Function, target: Target, *, for_gpu: bool = False) -> None:
    """A GPU wants every independent loop of a nest marked, and a CPU the first."""
    b = Builder(function)
    for nest in free_nests(function):
        _Parallelizer(b, target, for_gpu).visit(nest, may_copy_arrays=not for_gpu)


class _Parallelizer:
    def __init__(self, builder: Builder, target: Target, for_gpu: bool) -> None:
        self.b, self.target, self.for_gpu = builder, target, for_gpu

    def visit(self, loop: Loop, *, may_copy_arrays: bool) -> None:
        if krnl.PARALLEL in loop.attributes:
            return
        if self._is_candidate(loop):
            privatize(self.b, loop)
            shares = shares_of(loop)
            if isinstance(shares, str):
                if self._shares_out_rows(loop):
                    return
                remark(loop, f"not on threads: {shares}")
            elif not shares.values and not shares.arrays:
                self._mark(loop)
                return
            elif isinstance(loop, ForOp) and self._is_worth_chunks(loop, shares, may_copy_arrays):
                self._reduce_in_chunks(loop, shares)
                return
        for inner in outermost_loops(loop):
            self.visit(inner, may_copy_arrays=may_copy_arrays)

    def _shares_out_rows(self, loop: Loop) -> bool:
        if self.for_gpu or not isinstance(loop, ForOp) or loop.parent_op() is not self.b.function:
            return False
        if (segments := segments_of(loop)) is not None:
            remark(loop, "runs on threads, if a test finds that its rows start in order")
            share_out_rows(self.b, loop, segments)
        return segments is not None

    def _is_candidate(self, loop: Loop) -> bool:
        """An innermost loop deep in serial ones is too short to pay for asking the pool."""
        if not counts_in_indices(loop) or not loop.attributes.keys().isdisjoint((krnl.SCALAR, krnl.AUTOMATIC)):
            return False
        if not isinstance(loop, ForOp):
            # Under a counted loop, bounds that are data are those of a sparse row.
            around = [op for op in ancestors(loop) if is_repetition(op)]
            is_short = is_innermost(loop) and (len(around) > 1 or any(isinstance(op, Loop) for op in around))
            return not self.for_gpu and not is_short
        if (trips := trip_count(*span_of(loop))) is not None and trips < 2:
            return False
        return self.for_gpu or not is_innermost(loop) or sum(map(is_repetition, ancestors(loop))) < 2

    def _mark(self, loop: Loop) -> None:
        def joins(inner: ForOp) -> bool:
            return not inner.attributes and (self.for_gpu or not is_innermost(inner)) and is_independent(inner)

        for member in box_of(loop, joins) if isinstance(loop, ForOp) else [loop]:
            member.attributes.update(THREADED)
            remark(member, "runs on threads")

    def _is_worth_chunks(self, loop: ForOp, shares: Shares, may_copy_arrays: bool) -> bool:
        lowers, uppers, _ = span_of(loop)
        if self.target.threads == 1 and not self.for_gpu:
            return False
        if step_of(loop) != 1 or not are_symbols(*lowers, *uppers, work_per_iteration(loop, loop, 0)):
            return False
        if not shares.arrays:
            return True
        has_better = any(not is_innermost(inner) and is_independent(inner) for inner in outermost_loops(loop))
        return may_copy_arrays and not has_better

    def _reduce_in_chunks(self, loop: ForOp, shares: Shares) -> None:
        b, sizes = self.b, Sizes(Builder(self.b.function))
        shapes = {memref: sizes.of(memref) for memref in shares.arrays}
        b.move_before(loop)
        lowers, uppers, _ = span_of(loop)
        start = b.named(functools.reduce(maximum, lowers))
        trips = b.named(functools.reduce(minimum, uppers)) - start
        work = trips * b.named(work_per_iteration(loop, loop, self.target.unknown_work))
        most = 1024 if self.for_gpu else _CHUNKS_PER_THREAD * self.target.threads
        least = self.target.min_unplanned_work // (16 if self.for_gpu else 1)
        cost = b.named(least + _WORK_PER_PRIVATE_ELEMENT * sum(map(product, shapes.values())))
        count = b.named(maximum(minimum(work // cost, most), 1))
        chunks = _Chunks(b, loop, shares, shapes, count, most)
        remark(loop, "runs on threads in chunks, whose partial results are then joined")
        if not shares.arrays:
            erase(loop, chunks.run(start, trips))
            return

        def in_order() -> Sequence[SSAValue]:
            twin = b.insert(loop.clone())
            for inner in outermost_loops(twin):
                _Parallelizer(Builder(b.function), self.target, self.for_gpu).visit(inner, may_copy_arrays=False)
            return twin.results

        erase(loop, b.choose([count - 2], [lambda: chunks.run(start, trips), in_order], loop.result_types))


class _Chunks:
    def __init__(
        self, b: Builder, loop: ForOp, shares: Shares, shapes: dict[SSAValue, list[Dim]], count: Dim, most: int
    ) -> None:
        self.b, self.loop, self.shares, self.shapes, self.count, self.most = b, loop, shares, shapes, count, most

    @contextmanager
    def _over(self, memref: SSAValue) -> Iterator[list[Dim]]:
        with ExitStack() as loops:
            ranges = (self.b.loop([0], [size], attributes=SHORT) for size in self.shapes[memref])
            yield [loops.enter_context(each).indices[0] for each in ranges]

    def run(self, start: Dim, trips: Dim) -> Sequence[SSAValue]:
        b, loop = self.b, self.loop
        cells = [b.alloc(kind, [self.most]) for kind in loop.result_types]
        copies = {m: b.alloc(types.element_of(m.type), [self.count, *shape]) for m, shape in self.shapes.items()}
        length = b.named(ceil_div(maximum(trips, 0), self.count))
        with b.loop([0], [self.count], attributes=THREADED) as chunks:
            first = start + chunks.indices[0] * length
            self._chunk(chunks.indices[0], [first], [first + length, start + trips], cells, copies)
        b.location = loop.location
        for memref, reduction in self.shares.arrays.items():
            with b.loop([0], [self.count], attributes=SHORT) as chunks, self._over(memref) as point:
                share = b.load(copies[memref], [*chunks.indices, *point])
                b.store(b.value(reduction.name, b.load(memref, point), share), memref, point)
        if not cells:
            return []
        with b.loop([0], [self.count], 1, loop.inits, SHORT) as chunks:
            chunks.yields = join(b, self.shares.values, chunks.carried, [b.load(c, chunks.indices) for c in cells])
        return chunks.results

    def _chunk(
        self, number: Dim, lowers: list[Dim], uppers: list[Dim], cells: list[SSAValue], copies: dict[SSAValue, SSAValue]
    ) -> None:
        """It works on arrays of its own, whose cache lines no other thread writes."""
        b, loop, copier = self.b, self.loop, Copier(self.b)
        for memref, reduction in self.shares.arrays.items():
            own = copier.values[memref] = b.alloc(types.element_of(memref.type), self.shapes[memref])
            with self._over(memref) as point:
                is_repeatable, kind = reduction.neutral is None, types.element_of(memref.type)
                b.store(
                    b.load(memref, point) if is_repeatable else b.constant(reduction.neutral or 0, kind), own, point
                )
        initial = starting_values(b, self.shares.values, loop.inits)
        with b.loop(lowers, uppers, 1, initial) as body:
            body.yields = copier.enter(loop, body.indices[0], body.carried)
        for value, cell in zip(body.results, cells):
            b.store(value, cell, [number])
        for memref, copy in copies.items():
            with self._over(memref) as point:
                b.store(b.load(copier.values[memref], point), copy, [number, *point])
