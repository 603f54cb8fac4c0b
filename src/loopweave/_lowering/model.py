"""Lowers a whole graph: a function for each distinct kernel, and a host function that calls them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import SSAValue

from loopweave._graph.folding import static
from loopweave._graph.kernels import Kernel, Launch, plan_launches
from loopweave._graph.memory import plan_memory
from loopweave._graph.nodes import Constant, Graph, Input, Node, View
from loopweave._ir import types
from loopweave._ir.builder import Builder
from loopweave._lowering.contraction import lower_contraction
from loopweave._lowering.gpu_contraction import lower_gpu_contraction
from loopweave._lowering.gpu_tiling import Plan, plan_contraction
from loopweave._lowering.kernel_function import KernelFunction
from loopweave._lowering.loops import lower_loops
from loopweave._lowering.tiling import Tiling, choose_tiling
from loopweave._lowering.weights import Panels, Weights
from loopweave._support.symbolic import Dim, substitute, symbol
from loopweave._support.target import Gpu, Target

ENTRY = "main_graph"


@dataclass(frozen=True)
class _Lowered:
    op: func.FuncOp
    panels: dict[int, Panels]
    """The layout that it wants for each of its prepacked buffers."""


@dataclass(frozen=True)
class GpuSchedule:
    gpu: Gpu
    tensor_cores: bool


def lower_graph(graph: Graph, target: Target | GpuSchedule) -> tuple[ModuleOp, Weights]:
    """The entry function takes the inputs, the outputs and the weights as bytes, then the symbols' values."""
    launches = plan_launches(graph)
    kernels: dict[object, _Lowered] = {}
    host = _Host(graph, launches)
    for launch in launches:
        # On a GPU the schedule also depends on the alignment of a launch's buffers.
        plan = None if isinstance(target, Target) else plan_contraction(launch, target.gpu, target.tensor_cores)
        if (key := (launch.kernel, plan)) not in kernels:
            if isinstance(target, Target):
                kernels[key] = _lower_for_cpu(launch.kernel, len(kernels), target)
            else:
                kernels[key] = _lower_for_gpu(launch.kernel, len(kernels), plan, target.gpu)
        host.call(kernels[key], launch)
    host.b.create("func.return")
    return ModuleOp([*(lowered.op for lowered in kernels.values()), host.op]), host.weights


def _function_for(kernel: Kernel, number: int, is_tiled: bool) -> KernelFunction:
    return KernelFunction(f"{'contract' if is_tiled else 'reduce' if kernel.inner else 'map'}_{number}", kernel)


def _lower_for_cpu(kernel: Kernel, number: int, target: Target) -> _Lowered:
    tiling = choose_tiling(kernel, target)
    function = _function_for(kernel, number, tiling is not None)
    if tiling is None:
        lower_loops(function)
        return _Lowered(function.finish(), {})
    lower_contraction(function, tiling, target)
    return _Lowered(function.finish(), _panels(kernel, tiling))


def _lower_for_gpu(kernel: Kernel, number: int, plan: Plan | None, gpu: Gpu) -> _Lowered:
    # Kernels go on running after one has failed, so even an index that the compiler computed may be garbage.
    steps = (
        replace(s, complaint=s.complaint or "an index is out of range") if s.op == "gather" else s for s in kernel.steps
    )
    function = _function_for(replace(kernel, steps=tuple(steps)), number, plan is not None)
    if plan is None:
        lower_loops(function)
    else:
        lower_gpu_contraction(function, plan, gpu)
    return _Lowered(function.finish(), {})


def _panels(kernel: Kernel, tiling: Tiling) -> dict[int, Panels]:
    roles = tiling.roles
    if not kernel.buffers[roles.packed].rearranged:
        return {}
    axes = sorted((*roles.batch, roles.column))
    shape = static((*(kernel.outer[axis] for axis in axes), *kernel.inner))
    assert shape is not None
    return {roles.packed: Panels(shape, axes.index(roles.column), len(kernel.inner), tiling.width)}


class _Host:
    def __init__(self, graph: Graph, launches: Sequence[Launch]) -> None:
        signature = graph.signature
        buffers = len(signature.inputs) + len(signature.outputs) + 1
        raw = types.flat(types.integer(8))
        self.op = func.FuncOp(ENTRY, ([raw] * buffers + [types.INDEX] * len(signature.symbols), []))
        self.b = Builder(self.op)
        self.weights = Weights()
        self._blob = self.op.args[buffers - 1]
        self._symbols = dict(zip(signature.symbols, self.op.args[buffers:]))

        plan = plan_memory(graph, launches)
        arena = self.b.alloc(types.integer(8), [symbol(self._index(plan.size))])
        self._homes: dict[Node, tuple[SSAValue, Dim]] = {node: (arena, at) for node, at in plan.offsets.items()}
        self._homes |= {node: (self.op.args[node.position], 0) for node in graph.nodes if isinstance(node, Input)}
        self._homes |= {node: (arg, 0) for node, arg in zip(graph.outputs, self.op.args[len(signature.inputs) :])}

    def _index(self, size: Dim) -> SSAValue:
        return self.b.index(substitute(size, lambda name: symbol(self._symbols[name])))

    def call(self, lowered: _Lowered, launch: Launch) -> None:
        operands = []
        for number, (buffer, view) in enumerate(zip(launch.kernel.buffers, launch.buffers)):
            if buffer.rearranged:
                panels = lowered.panels.get(number)
                operands.append(
                    self._view(view, self._blob, self.weights.place(view, panels), Weights.count(view, panels))
                )
                continue
            if isinstance(view.node, Constant):
                self._homes[view.node] = (self._blob, self.weights.place(View.of(view.node)))
            memory, start = self._homes[view.node]
            operands.append(self._view(view, memory, start + view.offset * view.dtype.itemsize, view.size))
        operands += map(self._index, launch.sizes)
        self.b.create("func.call", operands, [], {"callee": SymbolRefAttr(lowered.op.sym_name)})

    def _view(self, view: View, memory: SSAValue, start: Dim, count: Dim) -> SSAValue:
        shift, length = symbol(self._index(start)), symbol(self._index(count))
        return self.b.view(memory, shift, types.from_dtype(view.dtype), [length])
