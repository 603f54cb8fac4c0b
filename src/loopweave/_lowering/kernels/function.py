"""A kernel's function: its arguments as strided memrefs, and the value of each step at a point."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Attribute, SSAValue

from loopweave._dispatch.kernels import Argument, Buffer, Launch, Literal, Load, Position, Result, Step
from loopweave._dispatch.tile_groups import TileGroup, Tiles
from loopweave._graph.nodes import INT64, DType, dense_strides
from loopweave._ir import types
from loopweave._ir.build.krnl_builder import KrnlBuilder
from loopweave._ir.build.number import Number
from loopweave._ir.diagnostics import location_of
from loopweave._lowering.kernels.scalars import lower_scalar
from loopweave._support.symbolic import Dim, ceil_div, dot, estimate, flatten, substitute, symbol

Point = Sequence[Dim]
"""An index for each of the kernel's axes; those that nothing varies along may be left off the end."""
ResultReader = Callable[[int], SSAValue]


@dataclass(frozen=True)
class _Memory:
    memref: SSAValue
    axes: list[int]
    """The kernel's axis behind each of the memref's. Those past the kernel's own are a gather's."""
    panel_width: int = 0

    def subscripts(self, point: Point) -> list[Dim]:
        indices = [point[axis] for axis in self.axes]
        if not self.panel_width:
            return indices
        column, row = indices
        return [row // self.panel_width, column, row % self.panel_width]


def argument_types(launches: Sequence[Launch]) -> list[Attribute]:
    """Their buffers, and then the sizes."""
    buffers = [buffer for launch in launches for buffer in launch.kernel.buffers if buffer.temporary is None]
    memrefs: list[Attribute] = [types.flat(types.from_dtype(buffer.dtype)) for buffer in buffers]
    return memrefs + [types.INDEX] * len(launches[0].kernel.symbols)


class Function:
    """Of one kernel, or of the members of a tile-and-fuse group."""

    def __init__(self, name: str, launches: Sequence[Launch], group: TileGroup | None = None) -> None:
        symbols, kinds = launches[0].kernel.symbols, argument_types(launches)
        self.op = func.FuncOp(name, (kinds, []), visibility="private")
        self.op.location = location_of(launches[-1].origins[-1])
        self.b = KrnlBuilder(self.op)
        self.symbols = {name: symbol(value) for name, value in zip(symbols, self.op.args[len(kinds) - len(symbols) :])}
        self.temporaries = []
        for launch, (dtype, shape) in zip(launches, group.temporaries if group else ()):
            self.b.location = location_of(launch.origins[-1])
            sizes = [substitute(size, self.symbols.__getitem__) for size in shape]
            self.temporaries.append(self.b.alloc(types.from_dtype(dtype), sizes))
        self._arguments = iter(self.op.args)

    def next_memref(self, buffer: Buffer) -> SSAValue:
        return next(self._arguments) if buffer.temporary is None else self.temporaries[buffer.temporary]

    def finish(self) -> func.FuncOp:
        self.b.create("func.return")
        return self.op


class KernelFunction:
    """One kernel's part of a function."""

    def __init__(self, function: Function, launch: Launch, tiles: Tiles | None = None) -> None:
        self.kernel, self.tiles, self.b, self._symbols = launch.kernel, tiles, function.b, function.symbols
        self._origins = launch.origins
        self.memrefs = [*map(function.next_memref, self.kernel.buffers)]
        self._memory: dict[int, _Memory] = {}
        self.extents = [self.size(extent) for extent in self.kernel.extents]
        self.locate(next((number for number, step in enumerate(self.kernel.steps) if step.reduces), 0))

    def locate(self, step: int) -> None:
        """The ops from here on stem from this step's node."""
        self.b.location = location_of(self._origins[step])

    def size(self, size: Dim) -> Dim:
        """One of the kernel's sizes, in terms of the function's arguments."""
        return substitute(size, self._symbols.__getitem__)

    def declare_buffers(self, *, skip: int | None = None) -> None:
        for number, buffer in enumerate(self.kernel.buffers):
            if width := buffer.panel_width:
                ((rows, length),) = buffer.indexed
                shape = [ceil_div(rows, width), length, width]
                memref = self.b.restride(self.memrefs[number], shape, dense_strides(shape), 0)
                self._memory[number] = _Memory(memref, [buffer.strides.index(1), len(self.extents)], width)
            elif number != skip and buffer.temporary is None:
                axes = [*zip(self.kernel.extents, buffer.strides), *buffer.indexed]
                used = [a for a, (_, stride) in enumerate(axes) if stride != 0]
                used.sort(key=lambda axis: -abs(estimate(axes[axis][1])))
                shape, strides = ([self.size(axes[axis][part]) for axis in used] for part in (0, 1))
                memref = self.b.restride(self.memrefs[number], shape, strides, self.size(buffer.offset))
                self._memory[number] = _Memory(memref, used)

    def place(self, buffer: int, point: Point) -> tuple[SSAValue, list[Dim]]:
        if (memory := self._memory.get(buffer)) is not None:
            return memory.memref, memory.subscripts(point)
        assert self.tiles is not None
        start, end = self.tiles.shared, self.tiles.shared + self.tiles.row_axes
        rest = dot(point[end:], self.kernel.buffers[buffer].strides[end : len(point)])
        return self.memrefs[buffer], [*point[:start], flatten(point[start:end], self.extents[start:end]), rest]

    def read(self, buffer: int, point: Point) -> SSAValue:
        return self.b.read(*self.place(buffer, point))

    def write(self, value: SSAValue, buffer: int, point: Point) -> None:
        self.b.write(value, *self.place(buffer, point))

    def dtype_of(self, argument: Argument) -> DType:
        if isinstance(argument, Load):
            return self.kernel.buffers[argument.buffer].dtype
        if isinstance(argument, Position):
            return INT64
        return argument.dtype if isinstance(argument, Literal) else self.kernel.steps[argument.step].dtype

    def argument(self, argument: Argument, point: Point, result: ResultReader) -> SSAValue:
        return result(argument.step) if isinstance(argument, Result) else self.stored(argument, point)

    def stored(self, argument: Argument, point: Point) -> SSAValue:
        """An argument that is no other step's result."""
        if isinstance(argument, Load):
            return self.read(argument.buffer, point)
        if isinstance(argument, Literal):
            number = np.frombuffer(argument.data, argument.dtype).item()
            return self.b.constant(number, types.from_dtype(argument.dtype))
        assert isinstance(argument, Position)
        strides = [self.size(stride) for stride in argument.strides[: len(point)]]
        return self.as_int64(self.size(argument.offset) + dot(point, strides)).value

    def compute(self, step: Step, point: Point, result: ResultReader) -> SSAValue:
        """The value of a step that does not reduce."""
        if step.op == "gather":
            return self._gather(step, point, result)
        values = [self.argument(argument, point, result) for argument in step.arguments]
        return lower_scalar(self.b, step.op, values, self.dtype_of(step.arguments[-1]), step.dtype, step.assert_message)

    def finish_point(self, total: SSAValue, point: Point) -> None:
        """The steps around a contraction whose sum at `point` is `total`."""
        results: dict[int, SSAValue] = {}
        for number, step in enumerate(self.kernel.steps):
            self.locate(number)
            results[number] = total if step.op == "dot" else self.compute(step, point, results.__getitem__)
            if step.output is not None:
                self.write(results[number], step.output, point)

    def as_int64(self, index: Dim) -> Number:
        if isinstance(index, int):
            return Number(self.b, self.b.constant(index, types.integer(64)))
        return Number(self.b, self.b.index(index)).convert("arith.index_cast", types.integer(64))

    def _gather(self, step: Step, point: Point, result: ResultReader) -> SSAValue:
        data, *arguments = step.arguments
        assert isinstance(data, Load)
        subscripts = [*point, *[0] * (len(self.extents) - len(point))]
        for argument, (size, _) in zip(arguments, self.kernel.buffers[data.buffer].indexed):
            index = Number(self.b, self.argument(argument, point, result))
            subscripts.append(self.position(index, self.size(size), step.assert_message))
        return self.read(data.buffer, subscripts)

    def position(self, index: Number, size: Dim, assert_message: str) -> Dim:
        """An int64 as a subscript. With a `assert_message` it may count from the end, and is checked."""
        if assert_message:
            limit = self.as_int64(size)
            index = index.unless(index < 0, index + limit)
            self.b.require(index.compare("", "ult", limit).value, assert_message)
        return symbol(index.convert("arith.index_cast", types.INDEX).value)
