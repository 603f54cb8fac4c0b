"""Lowers a whole graph: a function for each distinct kernel, and a host function that calls them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, UnitAttr, i64
from xdsl.ir import SSAValue

from loopweave._graph.chains import Chain, form_chains
from loopweave._graph.kernels import Launch, plan_launches
from loopweave._graph.memory import plan_memory
from loopweave._graph.nodes import INT64, Constant, Graph, Input, Node, View
from loopweave._graph.work import work_of
from loopweave._ir import krnl, types
from loopweave._ir.builder import Builder
from loopweave._lowering.schedules import GpuSchedule, Lowered, Scheduler
from loopweave._lowering.weights import Weights
from loopweave._support.signature import Port, Signature
from loopweave._support.symbolic import Dim, substitute, symbol
from loopweave._support.target import Target

ENTRY = "main_graph"


def lower_graph(
    graph: Graph, target: Target | GpuSchedule, *, timed: bool = False
) -> tuple[ModuleOp, Weights, Signature]:
    """The entry function takes the inputs, the outputs and the weights as bytes, then the symbols' values."""
    launches, signature, scheduler = plan_launches(graph), graph.signature, Scheduler(target)
    items: Sequence[Launch | Chain] = form_chains(graph, launches, target) if isinstance(target, Target) else launches
    if timed:
        signature = replace(signature, outputs=(*signature.outputs, Port("clock", INT64, (len(items) + 1,))))
    host, work = _Host(graph, signature, items, scheduler.lower), []
    for number, item in enumerate([*items, None]):
        if timed:
            host.read_clock(number)
        if item is not None:
            names = host.run_chain(item) if isinstance(item, Chain) else [host.call(item)]
            work += [work_of(item, names)] if timed else []
    host.b.create("func.return")
    return ModuleOp([*scheduler.functions, host.op]), host.weights, replace(signature, kernels=tuple(work))


class _Host:
    def __init__(
        self,
        graph: Graph,
        signature: Signature,
        items: Sequence[Launch | Chain],
        lower: Callable[[Launch], tuple[Launch, Lowered]],
    ) -> None:
        buffers = len(signature.inputs) + len(signature.outputs) + 1
        raw = types.flat(types.integer(8))
        self.op = func.FuncOp(ENTRY, ([raw] * buffers + [types.INDEX] * len(signature.symbols), []))
        self.op.attributes[krnl.FINAL] = UnitAttr()
        self.b, self.weights, self._lower = Builder(self.op), Weights(), lower
        *_, self._last_output, self._blob = None, *self.op.args[:buffers]
        self._leaves: dict[Any, Dim] = dict(zip(signature.symbols, map(symbol, self.op.args[buffers:])))

        plan = plan_memory(graph, items)
        arena = self.b.alloc(types.integer(8), [symbol(self._index(plan.size))])
        self._homes: dict[Node, tuple[SSAValue, Dim]] = {node: (arena, at) for node, at in plan.offsets.items()}
        self._homes |= {node: (self.op.args[node.position], 0) for node in graph.nodes if isinstance(node, Input)}
        self._homes |= {node: (arg, 0) for node, arg in zip(graph.outputs, self.op.args[len(signature.inputs) :])}

    def _index(self, size: Dim) -> SSAValue:
        return self.b.index(substitute(size, self._leaves.__getitem__))

    def read_clock(self, number: int) -> None:
        assert self._last_output is not None
        self.b.store(self.b.value("host.clock", to=i64), self.b.view(self._last_output, 8 * number, i64, [1]), [0])

    def run_chain(self, chain: Chain) -> list[str]:
        """Each thread has its own slices of the tensors inside the chain."""
        b = self.b
        counts = [symbol(self._index(count)) for count in chain.loops.values()]
        sizes = [symbol(self._index(count * node.dtype.itemsize)) for node, count in chain.private.items()]
        with ExitStack() as loops:
            for index, count in zip(chain.loops, counts):
                body = loops.enter_context(b.loop([0], [count], attributes={krnl.PARALLEL: UnitAttr()}))
                self._leaves[index] = body.indices[0]
            self._homes |= {node: (b.alloc(types.integer(8), [size]), 0) for node, size in zip(chain.private, sizes)}
            return [self.call(launch) for launch in chain.sliced]

    def call(self, launch: Launch) -> str:
        """Returns the kernel's name."""
        (launch, lowered), operands = self._lower(launch), []
        for number, (buffer, view) in enumerate(zip(launch.kernel.buffers, launch.buffers)):
            memory: SSAValue
            start: Dim
            size: Dim
            if buffer.rearranged:
                panels = lowered.panels.get(number)
                memory, start, size = self._blob, self.weights.place(view, panels), Weights.bytes_of(view, panels)
            else:
                if isinstance(view.node, Constant):
                    self._homes[view.node] = (self._blob, self.weights.place(View.of(view.node)))
                memory, start = self._homes[view.node]
                if buffer.indexed and isinstance(view.node, Constant) and isinstance(start, int):
                    self.weights.tables[start] = start + view.node.data.nbytes
                start, size = start + view.offset * view.dtype.itemsize, view.size * view.dtype.itemsize
            start += launch.shifts[number] * view.dtype.itemsize if launch.shifts else 0
            shift, length = symbol(self._index(start)), symbol(self._index(size // buffer.dtype.itemsize))
            operands.append(self.b.view(memory, shift, types.from_dtype(buffer.dtype), [length]))
        operands += map(self._index, launch.sizes)
        self.b.create("func.call", operands, [], {"callee": SymbolRefAttr(lowered.op.sym_name)})
        return lowered.op.sym_name.data
