"""Creates krnl loops and their schedules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, i64
from xdsl.ir import Block, Region, SSAValue

from loopweave._ir import types
from loopweave._ir.builder import Body, Builder
from loopweave._ir.indexing import alternatives, build_map
from loopweave._ir.krnl import LOOP
from loopweave._ir.memref_ops import PrefetchOp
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

    def unroll(self, *loops: Loop) -> None:
        for loop in loops:
            self.create("krnl.unroll", [loop.handle])

    def parallel(self, *loops: Loop) -> None:
        if loops:
            self.create("krnl.parallel", [loop.handle for loop in loops])

    @contextmanager
    def iterate(self, *loops: Loop, initial: Sequence[SSAValue] = ()) -> Iterator[Body]:
        """Run over `loops`, giving bounds to the originals that no enclosing `iterate` has bounded."""
        fresh = {loop.original: loop for loop in loops if loop.original not in self._bounded}
        operands, maps = [loop.handle for loop in loops], []
        for loop in fresh.values():
            operands.append(loop.original)
            for bound in (alternatives(loop.lower, "max"), alternatives(loop.upper, "min")):
                affine_map, arguments = build_map(bound)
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
            body = Body(op, [symbol(named[loop.handle]) for loop in loops], block.args[len(fresh) :], op.results)
            yield body
            self.create("krnl.yield", body.yields)
        del self._bounded[len(self._bounded) - len(fresh) :]

    @contextmanager
    def nest(
        self, extents: Sequence[Dim], *, parallel: int = 0, unroll: bool = False, initial: Sequence[SSAValue] = ()
    ) -> Iterator[Body]:
        """Loops from 0 to each extent, the first `parallel` of them on threads. An extent of 1 needs none."""
        axes = [axis for axis, extent in enumerate(extents) if extent != 1]
        loops = self.define_loops([(0, extents[axis]) for axis in axes])
        self.parallel(*(loop for axis, loop in zip(axes, loops) if axis < parallel))
        self.unroll(*loops if unroll else ())
        with self.iterate(*loops, initial=initial) as body:
            indices = dict(zip(axes, body.indices))
            body.indices = [indices.get(axis, 0) for axis in range(len(extents))]
            yield body

    def read(self, memref: SSAValue, indices: Sequence[Dim]) -> SSAValue:
        return self.value("krnl.load", memref, *map(self.index, indices), to=types.element_of(memref.type))

    def write(self, value: SSAValue, memref: SSAValue, indices: Sequence[Dim]) -> None:
        self.create("krnl.store", [value, memref, *map(self.index, indices)])

    def prefetch(self, memref: SSAValue, indices: Sequence[Dim], locality: int = 2, *, writes: bool = False) -> None:
        """Ask for an element in the second-level cache, or with 3 the first. It may lie beyond the buffer."""
        self.create("memref.prefetch", [memref, *map(self.index, indices)], [], PrefetchOp.hints(writes, locality))
