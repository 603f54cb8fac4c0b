"""The host's side of a kernel: where each tensor lies, and the call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from xdsl.dialects.builtin import SymbolRefAttr, UnitAttr
from xdsl.ir import SSAValue

from loopweave._dispatch.kernels import Buffer, Launch
from loopweave._dispatch.tile_groups import GroupLaunch
from loopweave._graph.nodes import Constant, CustomCall, Deferred, DType, Node, Shape, View
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import location_of
from loopweave._ir.dialects.memref_ops import KEPT
from loopweave._lowering.host.tied_weights import TiedWeights
from loopweave._lowering.host.weights import Panels, Weights
from loopweave._lowering.schedules import Scheduler
from loopweave._support.symbolic import Call, Dim, dot, product, symbol, terms

BYTE = types.integer(8)
BYTES = types.flat(BYTE)
Assignment = tuple[SSAValue, Dim]
"""Memory, and an offset in bytes."""


def bytes_in(node: Node) -> Dim:
    return product(node.shape) * node.dtype.itemsize


class Host:
    def __init__(self, builder: Builder, segments: Sequence[SSAValue], scheduler: Scheduler, tied: TiedWeights) -> None:
        self._tied = tied
        self.b, self.weights, self._segments, self._scheduler = builder, scheduler.weights, segments, scheduler
        self.sizes: dict[Any, Dim] = {}
        """The value of each symbol that is known so far."""
        self.assignments: dict[Node, Assignment] = {}
        self.makers: dict[Node, Callable[[], Assignment]] = {}
        """Memory is found at a tensor's first use, when its size is sure to be known and checked."""

    def lowered(self, size: Dim) -> Dim:
        """Each min, max and quotient becomes one value as it stands. Simplifying those anew would be slow."""

        def of_atom(atom: Any) -> Dim:
            if not isinstance(atom, Call):
                return self.sizes[atom]
            return symbol(self.b.remembered(atom, lambda: self.b.index(of_call(atom))))

        def of_call(call: Call) -> Dim:
            return symbol(Call(call.kind, self.lowered(call.lhs), self.lowered(call.rhs)))

        return dot(terms(size).values(), (product(map(of_atom, monomial)) for monomial in terms(size)))

    def index(self, size: Dim) -> SSAValue:
        return self.b.remembered((self, size), lambda: self.b.index(self.lowered(size)))

    def named(self, size: Dim) -> Dim:
        """As one value, unless it is a number."""
        return size if isinstance(size, int) else symbol(self.index(size))

    def keep(self, count: Dim) -> SSAValue:
        """Bytes that last until the same place in the code is reached again."""
        memory = self.b.alloc(BYTE, [symbol(self.index(count))])
        memory.owner.attributes[KEPT] = UnitAttr()  # type: ignore[union-attr]
        return memory

    def keep_for(self, node: Node) -> Assignment:
        return self.keep(bytes_in(node)), 0

    def assignment(self, node: Node) -> Assignment:
        if isinstance(node, Constant):
            return self._stored(View.of(node))
        if node not in self.assignments:
            self.assignments[node] = self.makers.pop(node)()
        return self.assignments[node]

    def _stored(self, view: View, panels: Panels | None = None) -> Assignment:
        segment, offset = self.weights.place(view, panels)
        return self._segments[segment], offset + (0 if segment else self.weights.start)

    def read(self, scalar: View) -> SSAValue:
        memory, start = self.assignment(scalar.node)
        shift = symbol(self.index(start + scalar.offset * scalar.dtype.itemsize))
        return self.b.load(self.b.view(memory, shift, types.from_dtype(scalar.dtype), [1]), [0])

    def call(self, item: Launch | GroupLaunch) -> str:
        """Returns the function's name."""
        item = self._tied.through_panels(item) if isinstance(item, Launch) else item
        (launches, function), operands = self._scheduler.schedule(item), []
        self.b.location = location_of(launches[-1].origins[-1])
        for launch, panels in zip(launches, function.panels):
            for number, (buffer, view) in enumerate(zip(launch.kernel.buffers, launch.buffers)):
                if buffer.temporary is None:
                    operands.append(self._memref(buffer, view, panels.get(number)))
        operands += map(self.index, launches[0].sizes)
        self.b.create("func.call", operands, [], {"callee": SymbolRefAttr(function.name)})
        return function.name

    def call_custom(self, call: CustomCall) -> list[SSAValue]:
        """Returns the memory of its results."""

        def dense(memory: SSAValue, start: Dim, shape: Shape, dtype: DType) -> SSAValue:
            sizes = [symbol(self.index(size)) for size in shape]
            return self.b.view(memory, symbol(self.index(start)), types.from_dtype(dtype), sizes)

        operands = []
        for view in call.operands:
            memory, start = self.assignment(view.node)
            operands.append(dense(memory, start + view.offset * view.dtype.itemsize, view.shape, view.dtype))
        memories = [self.keep(product(shape) * dtype.itemsize) for shape, dtype in call.results]
        operands += [dense(memory, 0, *result) for memory, result in zip(memories, call.results)]
        self.b.create("func.call", operands, [], {"callee": SymbolRefAttr(call.function)})
        return memories

    def _memref(self, buffer: Buffer, view: View, panels: Panels | None) -> SSAValue:
        memory: SSAValue
        start: Dim
        size: Dim
        if buffer.panel_width:
            view, panels = self._tied.packed[view.node]
        if buffer.prepacked or buffer.panel_width:
            (memory, start), size = self._stored(view, panels), Weights.bytes_of(view, panels)
        else:
            memory, start = self.assignment(view.node)
            is_table = isinstance(view.node, Constant) and not isinstance(view.node, Deferred)
            is_own = memory is self._segments[0]
            if buffer.indexed and is_own and is_table and isinstance(start, int):
                offset = start - self.weights.start
                self.weights.tables[offset] = offset + cast(Constant, view.node).data.nbytes
            start, size = start + view.offset * view.dtype.itemsize, view.size * view.dtype.itemsize
        shift, length = symbol(self.index(start)), symbol(self.index(size // buffer.dtype.itemsize))
        return self.b.view(memory, shift, types.from_dtype(buffer.dtype), [length])
