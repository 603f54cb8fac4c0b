"""Creates krnl loops and their schedules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Block, Region, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Body, Builder
from loopweave._ir.dialects.krnl import LOOP, MAPPING
from loopweave._ir.dialects.memref_ops import PrefetchOp
from loopweave._ir.indexing import alternatives, build_map, is_affine
from loopweave._ir.nesting import Function
from loopweave._support.symbolic import Dim, symbol


@dataclass(frozen=True)
class Loop:
    """A handle, with the handle and the bounds of the original loop that it is a part of."""

    handle: SSAValue
    original: SSAValue
    lower: Dim
    upper: Dim


class KrnlBuilder(Builder):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._bounded: list[SSAValue] = []

    def define_loops(self, ranges: Sequence[tuple[Dim, Dim]]) -> list[Loop]:
        if not ranges:
            return []
        op = self.create("krnl.define_loops", [], [LOOP] * len(ranges), {"num_loops": IntegerAttr(len(ranges), i64)})
        return [Loop(handle, handle, *bounds) for handle, bounds in zip(op.results, ranges)]

    def block(self, loop: Loop, size: int) -> tuple[Loop, Loop]:
        op = self.create("krnl.block", [loop.handle], [LOOP, LOOP], {"tile_size": IntegerAttr(size, i64)})
        tiles, points = (Loop(handle, loop.original, loop.lower, loop.upper) for handle in op.results)
        return tiles, points

    def loops_to(self, extents: Sequence[Dim]) -> list[Loop | None]:
        """A loop that would run once is None. Schedules pass over it, and its index is 0."""
        loops = iter(self.define_loops([(0, extent) for extent in extents if extent != 1]))
        return [None if extent == 1 else next(loops) for extent in extents]

    def blocked(self, extent: Dim, size: int) -> tuple[Loop | None, Loop | None]:
        """A loop up to `extent`, as one over tiles and one over the points of a tile."""
        (loop,) = self.loops_to([extent])
        if loop is None or (isinstance(extent, int) and 0 < extent <= size):
            return None, loop
        return self.block(loop, size)

    def permute(self, loops: Sequence[Loop | None], order: Sequence[Loop | None]) -> None:
        """`order` has the same loops, from the outermost in."""
        listed, wanted = ([loop.handle for loop in group if loop is not None] for group in (loops, order))
        if listed != wanted:
            depths = ArrayAttr(IntegerAttr(wanted.index(handle), i64) for handle in listed)
            self.create("krnl.permute", listed, [], {"map": depths})

    def unroll(self, *loops: Loop) -> None:
        for loop in loops:
            self.create("krnl.unroll", [loop.handle])

    def parallel(self, *loops: Loop | None, mapping: str = "") -> None:
        """`mapping` says what they become on a GPU, where that is not left to the compiler."""
        if handles := [loop.handle for loop in loops if loop is not None]:
            self.create("krnl.parallel", handles, [], {MAPPING: StringAttr(mapping)} if mapping else {})

    @contextmanager
    def iterate(self, *wanted: Loop | None, initial: Sequence[SSAValue] = ()) -> Iterator[Body]:
        """Run over loops, giving bounds to the originals that no enclosing `iterate` has bounded."""
        loops = [loop for loop in wanted if loop is not None]
        if not loops and not initial:
            yield Body(self.function, [0] * len(wanted), (), ())
            return
        fresh = {loop.original: loop for loop in loops if loop.original not in self._bounded}
        operands, maps = [loop.handle for loop in loops], []
        for loop in fresh.values():
            operands.append(loop.original)
            for bound in (alternatives(loop.lower, "max"), alternatives(loop.upper, "min")):
                affine_map, arguments = build_map([end if is_affine(end) else self.named(end) for end in bound])
                maps.append(affine_map)
                operands += arguments
        kinds = [value.type for value in initial]
        block = Block(arg_types=[types.INDEX] * len(fresh) + kinds)
        properties = {"num_optimized_loops": IntegerAttr(len(loops), i64), "bounds": ArrayAttr(maps)}
        op = self.create("krnl.iterate", [*operands, *initial], kinds, properties, [Region(block)])
        named: dict[SSAValue, SSAValue] = dict(zip(fresh, block.args))
        self._bounded += fresh
        with self.inside(block):
            if parts := [loop.handle for loop in loops if loop.handle not in named]:
                named.update(
                    zip(parts, self.create("krnl.get_induction_var_value", parts, [types.INDEX] * len(parts)).results)
                )
            indices: list[Dim] = [0 if loop is None else symbol(named[loop.handle]) for loop in wanted]
            body = Body(op, indices, block.args[len(fresh) :], op.results)
            yield body
            self.create("krnl.yield", body.yields)
        del self._bounded[len(self._bounded) - len(fresh) :]

    @contextmanager
    def nest(
        self, extents: Sequence[Dim], *, parallel: int = 0, unroll: bool = False, initial: Sequence[SSAValue] = ()
    ) -> Iterator[Body]:
        """Loops from 0 to each extent, the first `parallel` of them on threads. An extent of 1 needs none."""
        loops = self.loops_to(extents)
        self.parallel(*loops[:parallel])
        if unroll:
            self.unroll(*filter(None, loops))
        with self.iterate(*loops, initial=initial) as body:
            yield body

    def read(self, memref: SSAValue, indices: Sequence[Dim]) -> SSAValue:
        return self.value("krnl.load", memref, *map(self.index, indices), to=types.element_of(memref.type))

    def write(self, value: SSAValue, memref: SSAValue, indices: Sequence[Dim]) -> None:
        self.create("krnl.store", [value, memref, *map(self.index, indices)])

    def prefetch(self, memref: SSAValue, indices: Sequence[Dim], locality: int = 2, *, writes: bool = False) -> None:
        """Ask for an element in the second-level cache, or with 3 the first. It may lie beyond the buffer."""
        self.create("memref.prefetch", [memref, *map(self.index, indices)], [], PrefetchOp.hints(writes, locality))
