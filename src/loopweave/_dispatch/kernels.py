"""Describes each group as a kernel, free of the graph, so that groups that do the same share one."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from loopweave._dispatch.grouping import Axis, Group, form_groups
from loopweave._graph.folding import scalar_of, static, value_of
from loopweave._graph.nodes import (
    COMPUTED,
    INT32,
    Body,
    Constant,
    Control,
    DType,
    Gather,
    InsertSlices,
    Iota,
    Map,
    Node,
    OpaqueOp,
    Reduce,
    Shape,
    View,
    dense_strides,
)
from loopweave._support.dtypes import stored_as
from loopweave._support.symbolic import Dim, estimate, product, substitute, symbol


@dataclass(frozen=True)
class Buffer:
    """Memory that a kernel reads or writes, with a stride for each of the kernel's axes."""

    dtype: DType
    strides: Shape
    indexed: tuple[tuple[Dim, Dim], ...] = ()
    """The size and stride of each further axis, which a gather indexes."""
    offset: Dim = 0
    prepacked: bool = False
    """A constant that is stored for this kernel alone, so a schedule may lay it out as it likes."""
    temporary: int | None = None
    """In a tile-and-fuse group, which of the group's temporaries it is."""
    panel_width: int = 0
    """For a table that a product reads too, how many of its rows that product's panels hold side by side."""
    has_margin: bool = False
    """A vector that starts in it may be read whole. Only a factor that could be read in lanes is told so."""


@dataclass(frozen=True)
class Load:
    buffer: int


@dataclass(frozen=True)
class Result:
    step: int


@dataclass(frozen=True)
class Literal:
    dtype: DType
    data: bytes
    """As bytes, so that NaN equals itself and the two zeros differ."""


@dataclass(frozen=True)
class Position:
    """The int64 `offset + indices . strides`."""

    strides: Shape
    offset: Dim


Argument: TypeAlias = Load | Result | Literal | Position


@dataclass(frozen=True)
class Step:
    """One primitive. `op` is a scalar op, `gather`, or with `reduces` the op of a reduction."""

    op: str
    arguments: tuple[Argument, ...]
    dtype: DType
    reduces: bool
    spans_inner: bool
    output: int | None
    assert_message: str
    """The error to raise if the step fails at run time; empty if it cannot."""
    packing: str = ""
    table: bytes = b""
    """The values of a product's second operand, if it is to be written out."""
    settings: Hashable = None
    """Those of an opaque op."""


@dataclass(frozen=True)
class Kernel:
    """Sizes that are not constant are the symbols `s0`, `s1`, ..., which each launch supplies."""

    outer: Shape
    inner: Shape
    buffers: tuple[Buffer, ...]
    steps: tuple[Step, ...]
    symbols: tuple[str, ...]
    is_opaque: bool = False

    @property
    def extents(self) -> Shape:
        return self.outer + self.inner

    @property
    def factors(self) -> list[int]:
        """The buffers that its product reads, if it has one."""
        return [a.buffer for step in self.steps if step.op == "dot" for a in step.arguments[:2] if isinstance(a, Load)]

    @property
    def step_to_restate(self) -> Step | None:
        """Its packed product, if that still counts numbers where its instruction takes units of 32 bits."""
        step = next((step for step in self.steps if step.packing), None)
        if step is None or not isinstance(weights := step.arguments[1], Load):
            return None
        return step if self.buffers[weights.buffer].dtype != INT32 else None


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    buffers: tuple[View, ...]
    """For a prepacked buffer, its elements in order. Otherwise the flat range that the kernel may touch."""
    sizes: Shape
    origins: tuple[str, ...]
    """The ONNX node behind each step."""

    @property
    def is_fill(self) -> bool:
        arguments = (argument for step in self.kernel.steps for argument in step.arguments)
        return len(self.kernel.buffers) == 1 and all(isinstance(argument, Literal) for argument in arguments)

    def size(self, size: Dim) -> Dim:
        """One of the kernel's sizes, in terms of the model's."""
        return substitute(size, lambda name: self.sizes[self.kernel.symbols.index(name)])


@dataclass(frozen=True)
class HostStep:
    node: Control

    @property
    def buffers(self) -> tuple[View, ...]:
        return self.node.operands


class SizeNames:
    """Names a kernel's dynamic sizes in order of first use, so that kernels which differ only in those are equal."""

    def __init__(self) -> None:
        self._names: dict[Dim, str] = {}

    def __call__(self, size: Dim) -> Dim:
        return size if isinstance(size, int) else symbol(self._names.setdefault(size, f"s{len(self._names)}"))

    @property
    def symbols(self) -> tuple[str, ...]:
        return tuple(self._names.values())

    @property
    def sizes(self) -> Shape:
        return tuple(self._names)


def tensors_in_arena(body: Body) -> set[Node]:
    return {node for node in body.nodes if isinstance(node, COMPUTED) and node not in body.outputs}


def plan_launches(body: Body) -> list[Launch | HostStep]:
    assignments: dict[Node, View] = {}
    for node in body.nodes:
        if isinstance(node, InsertSlices):
            for part, offset in zip(node.operands, node.offsets):
                assignments[part.node] = View.of(node).restride(part.shape, dense_strides(node.shape), offset)
    groups = form_groups(body)
    stored = {*body.outputs, *assignments}
    for group in groups:
        readers = group.members or [group.root]
        stored.update(o.node for reader in readers for o in reader.operands if o.node not in group.members)

    in_arena = tensors_in_arena(body)

    def describe(group: Group) -> Launch | HostStep:
        if isinstance(group.root, Control):
            return HostStep(group.root)
        return (
            _opaque_launch(group.root)
            if isinstance(group.root, OpaqueOp)
            else _Describer(group, stored, assignments, in_arena).launch()
        )

    return [*map(describe, groups)]


def _opaque_launch(node: OpaqueOp) -> Launch:
    """It has no axes of its own, and indexes all of its buffers'."""
    views, named = [*node.operands, View.of(node).permute(node.axes)], SizeNames()
    buffers = tuple(
        Buffer(
            stored_as(v.dtype),
            (),
            tuple(zip(map(named, v.shape), map(named, v.strides))),
            named(v.offset - span.offset),
        )
        for v, span in zip(views, map(_span, views))
    )
    loads = tuple(map(Load, range(len(node.operands))))
    step = Step(
        node.op, loads, stored_as(node.dtype), False, False, len(loads), node.assert_message, settings=node.settings
    )
    kernel = Kernel((), (), buffers, (step,), named.symbols, is_opaque=True)
    return Launch(kernel, tuple(map(_span, views)), named.sizes, (node.origin,))


class _Describer:
    """Collects a group's views over its axes, then merges the axes that no view tells apart."""

    def __init__(self, group: Group, stored: set[Node], assignments: dict[Node, View], in_arena: set[Node]) -> None:
        self.group, self.stored, self.assignments, self.in_arena = group, stored, assignments, in_arena
        self.axes: list[Axis] = group.outer + group.inner
        self.members = list(reversed(group.members))
        self.views: dict[View, int] = {}
        self._abstract = SizeNames()

    def launch(self) -> Launch:
        steps = [self._step(member) for member in self.members]
        views = list(self.views)
        prepacked = [self._may_prepack(view) for view in views]
        layouts = [self._dense(view) if free else view.strides for view, free in zip(views, prepacked)]
        positions = [a.strides for step in steps for a in step.arguments if isinstance(a, Position)]
        runs = self._merge_axes(layouts + positions)

        def merged(strides: Shape) -> Shape:
            return tuple(self._abstract(strides[run[-1]]) for run in runs)

        def finished(argument: Argument) -> Argument:
            if isinstance(argument, Position):
                return Position(merged(argument.strides), self._abstract(argument.offset))
            return argument

        extents = tuple(self._abstract(product(self.axes[axis].extent for axis in run)) for run in runs)
        buffers, bound = [], []
        factors = [argument for step in steps if step.op == "dot" for argument in step.arguments]
        for number, (view, layout, free) in enumerate(zip(views, layouts, prepacked)):
            has_margin = Load(number) in factors and view.node in self.in_arena and 1 in layout[: len(self.group.outer)]
            memory = view.permute([a for a in range(view.rank) if layout[a] != 0]) if free else _span(view)
            tail = zip(view.shape[len(self.axes) :], view.strides[len(self.axes) :])
            indexed = tuple((self._abstract(size), self._abstract(stride)) for size, stride in tail)
            offset = self._abstract(view.offset - memory.offset)
            buffers.append(Buffer(stored_as(view.dtype), merged(layout), indexed, offset, free, has_margin=has_margin))
            bound.append(memory)
        steps = [replace(step, arguments=tuple(map(finished, step.arguments))) for step in steps]
        split = sum(run[0] < len(self.group.outer) for run in runs)
        kernel = Kernel(extents[:split], extents[split:], tuple(buffers), tuple(steps), self._abstract.symbols)
        origins = tuple(member.origin for member in self.members)
        return Launch(kernel, tuple(bound), self._abstract.sizes, origins)

    def _step(self, node: Node) -> Step:
        arguments = [self._argument(node, operand) for operand in node.operands]
        assert_message = ""
        if isinstance(node, Gather):
            op, assert_message = "gather", node.assert_message
        else:
            assert isinstance(node, Map | Reduce)
            op = node.op
            if op in ("div", "rem") and node.dtype.kind != "f" and not scalar_of(node.operands[1]):
                assert_message = f"{node.origin}: integer division by zero"
        output = None
        if node in self.stored:
            output = self._buffer(self._over_axes(node, self.assignments.get(node) or View.of(node)))
        spans_inner = self.group.spans_inner(node)
        step = Step(
            op, tuple(arguments), stored_as(node.dtype), isinstance(node, Reduce), spans_inner, output, assert_message
        )
        if isinstance(node, Reduce) and node.is_table:
            table = self._over_axes(node, node.operands[1])
            known = value_of(table.permute([axis for axis in range(table.rank) if table.strides[axis] != 0]))
            return replace(step, table=b"" if known is None else known.tobytes())
        return replace(step, packing=node.packing) if isinstance(node, Reduce) else step

    def _argument(self, reader: Node, operand: View) -> Argument:
        if operand.node in self.group.members:
            return Result(self.members.index(operand.node))
        view = self._over_axes(reader, operand)
        if view.rank == len(self.axes):
            if isinstance(view.node, Iota):
                return Position(view.strides, view.offset)
            if isinstance(view.node, Constant) and isinstance(view.offset, int) and scalar_of(view) is not None:
                return Literal(stored_as(view.dtype), view.node.data[view.offset :][:1].tobytes())
        return Load(self._buffer(view))

    def _buffer(self, view: View) -> int:
        return self.views.setdefault(view, len(self.views))

    def _over_axes(self, member: Node, view: View) -> View:
        """`view` over the group's axes, followed by the axes that a gather indexes."""
        strides = self.group.strides(member, view.strides)
        own = len(self.group.members[member])
        shape = (*(axis.extent for axis in self.axes), *view.shape[own:])
        return View(view.node, shape, (*(strides.get(a, 0) for a in self.axes), *view.strides[own:]), view.offset)

    def _may_prepack(self, view: View) -> bool:
        if not isinstance(view.node, Constant) or view.rank != len(self.axes):
            return False
        shape = static(tuple(size for size, stride in zip(view.shape, view.strides) if stride != 0))
        known = shape is not None and static((view.offset, *view.strides)) is not None
        return known and math.prod(shape or ()) <= view.node.data.size

    @staticmethod
    def _dense(view: View) -> Shape:
        return dense_strides([1 if stride == 0 else size for size, stride in zip(view.shape, view.strides)])

    def _merge_axes(self, layouts: Sequence[Shape]) -> list[list[int]]:
        runs: list[list[int]] = []
        for index, axis in enumerate(self.axes):
            first = index in (0, len(self.group.outer))
            if not first and all(strides[index - 1] == strides[index] * axis.extent for strides in layouts):
                runs[-1].append(index)
            else:
                runs.append([index])
        return runs


def _span(view: View) -> View:
    """The flat range from the first element in memory that `view` touches to the last."""
    low: Dim = 0
    high: Dim = 0
    for size, stride in zip(view.shape, view.strides):
        if estimate(stride) < 0:
            low = low + (size - 1) * stride
        else:
            high = high + (size - 1) * stride
    return view.restride([high - low + 1], [1], low)
