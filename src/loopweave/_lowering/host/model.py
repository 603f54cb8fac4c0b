"""Lowers a whole graph: a function for each distinct kernel, and an entry function that calls them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr, i64

from loopweave._dispatch.plan import Dispatch
from loopweave._dispatch.work import work_of
from loopweave._graph.nodes import INT64, Control, Input, Node
from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.diagnostics import location_of
from loopweave._ir.dialects import krnl
from loopweave._lowering.host.buffer_uses import buffer_uses
from loopweave._lowering.host.calls import BYTES, Host
from loopweave._lowering.host.clock import gpu_clock, read_clock
from loopweave._lowering.host.control import Flow
from loopweave._lowering.host.custom_calls import parameter_types
from loopweave._lowering.host.tied_weights import TiedWeights
from loopweave._lowering.host.weights import Weights
from loopweave._lowering.schedules import Announce, GpuSchedule, Scheduler
from loopweave._runtime.signature import KernelWork, Port, Signature
from loopweave._support.dtypes import stored_as
from loopweave._support.symbolic import is_measured, symbol
from loopweave._target.cpu import Target

ENTRY = "main_graph"


def lower_graph(
    dispatch: Dispatch,
    target: Target | GpuSchedule,
    weights: Weights,
    compile_apart: Announce | None = None,
    *,
    timed: bool = False,
    is_on_gpu: bool = False,
) -> tuple[ModuleOp, Signature]:
    """The entry function takes the inputs, the outputs and the weights as bytes, then the symbols' values.

    The weights are a segment of its own, and then the shared ones. If the outputs' sizes are found only during the
    run, it returns the outputs instead. With `compile_apart`, the kernels are only declared.
    """
    body, signature, scheduler = (
        dispatch.graph.body,
        dispatch.graph.signature,
        Scheduler(target, weights, compile_apart),
    )
    # A GPU's launches can be replayed only if the host takes no steps between them.
    returns = any(is_measured(size) for port in signature.outputs for size in port.shape) or (
        isinstance(target, GpuSchedule) and any(isinstance(node, Control) for node in body.nodes)
    )
    flow, items = Flow(dispatch.plans), dispatch.plans[body].items
    # The last two readings have nothing between them, and so show what one costs.
    clock = [Node(INT64, (len(items) + 2,))] if timed else []
    ports = (*signature.outputs, *(Port("clock", INT64, node.shape) for node in clock))
    outputs, inputs = (*body.outputs, *clock), len(signature.inputs)

    buffers = inputs if returns else inputs + len(outputs)
    first_symbol = buffers + weights.segment_count
    results = [types.memref(types.from_dtype(stored_as(port.dtype)), port.shape) for port in ports if returns]
    entry = func.FuncOp(ENTRY, ([BYTES] * first_symbol + [types.INDEX] * len(signature.symbols), results))
    entry.attributes[krnl.FINAL], entry.location = UnitAttr(), location_of("the graph")
    tied = TiedWeights((item for plan in dispatch.plans.values() for item in plan.items), scheduler)
    host = Host(b := Builder(entry), entry.args[buffers:first_symbol], scheduler, tied)
    host.sizes.update(zip(signature.symbols, map(symbol, entry.args[first_symbol:])))
    host.assignments.update((node, (entry.args[node.position], 0)) for node in body.nodes if isinstance(node, Input))
    host.assignments.update((node, (memory, 0)) for node, memory in zip(outputs, entry.args[inputs:buffers]))
    host.makers.update((node, partial(host.keep_for, node)) for node in outputs if returns)

    def note_time(number: int) -> None:
        for node in clock:
            read_clock(b, b.view(host.assignment(node)[0], 8 * number, i64, [1]), on_gpu=is_on_gpu)

    work: list[KernelWork] = []
    note_time(0)
    for number, (item, name) in enumerate(flow.steps(host, body), 1):
        work += [work_of(item, name)] if timed else []
        note_time(number)
    note_time(len(items) + 1)
    returned = [
        b.view(host.assignment(node)[0], 0, types.element_of(kind), [*map(host.named, port.shape)])
        for node, port, kind in zip(outputs, ports, results)
    ]
    b.create("func.return", returned)
    uses = None if returns else buffer_uses(body, items, signature)
    signature = replace(signature, outputs=ports, kernels=tuple(work), returns_outputs=returns, uses=uses)
    declarations = [func.FuncOp.external(c.function, parameter_types(c), []) for c in dispatch.custom_calls]
    for declaration in declarations:
        declaration.attributes[krnl.FINAL] = UnitAttr()
    kernels = [own.declaration() if compile_apart else own.lower() for own in scheduler.functions]
    kernels += [gpu_clock()] if timed and is_on_gpu else []
    return ModuleOp([*kernels, *declarations, entry]), signature
