"""The way of a model, or of a hand-written kernel, through the compiler, stage by stage."""

from __future__ import annotations

import gc
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial

from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen import machine_code
from loopweave._codegen.cuda.device import emit_device_code, link_device_text
from loopweave._codegen.cuda.host import emit_cuda_host, facts_unit
from loopweave._codegen.cuda.runtime import cuda_runtime_unit
from loopweave._codegen.llvm_text import Unit
from loopweave._codegen.module import emit_units, link_text, runtime_unit, share_out
from loopweave._codegen.supported import check_supported
from loopweave._driver.options import STAGES_OF, Options
from loopweave._driver.passes import ModulePass, Pass
from loopweave._driver.progress import Progress
from loopweave._frontend.importer import import_model
from loopweave._graph.nodes import Graph
from loopweave._graph.printer import format_graph
from loopweave._ir import krnl
from loopweave._ir.diagnostics import Diagnostic, collecting_remarks, error_at, showing_source, within_limits
from loopweave._ir.nesting import functions_in
from loopweave._ir.parser import parse_module
from loopweave._ir.printer import format_op
from loopweave._ir.verifier import verify
from loopweave._lowering import entry_point, model
from loopweave._lowering.schedules import GpuSchedule
from loopweave._lowering.weights import Weights
from loopweave._passes.check_bounds import check_bounds
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.expand_math import expand_math
from loopweave._passes.fusion.production import fuse_loops
from loopweave._passes.gpu.convergence import check_convergence
from loopweave._passes.gpu.mapping import map_loops_to_gpu
from loopweave._passes.gpu.outline import outline_kernels
from loopweave._passes.gpu.remainder import expand_remainder
from loopweave._passes.gpu.sink import sink_constants
from loopweave._passes.gpu.to_nvvm import convert_gpu_to_nvvm
from loopweave._passes.gpu.unmasked import inline_unmasked, transform_unmasked
from loopweave._passes.krnl_to_affine import convert_krnl_to_affine
from loopweave._passes.lift_branches import lift_branches
from loopweave._passes.resolve_sizes import resolve_sizes
from loopweave._passes.simt.kernels import convert_gpu_to_simt
from loopweave._passes.unroll import check_unrolling
from loopweave._passes.vectors.vectorize import vectorize
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.pages import zeroed_pages
from loopweave._support.errors import LoopweaveError
from loopweave._support.signature import NeedsFacts, Signature
from loopweave._support.source import Source, decode_text
from loopweave._support.target import Target

# What `loopweave translate` does before it emits.
PLAIN_PASSES: list[Pass] = [lift_branches, partial(convert_krnl_to_affine, checked=True), check_unrolling, expand_math]
OUTLINING: list[Pass] = [sink_constants, ModulePass(outline_kernels)]
_TO_NVVM: list[Pass] = [ModulePass(convert_gpu_to_nvvm)]
_CUDA_CHECKS = [ModulePass(transform_unmasked), ModulePass(partial(check_convergence, can_unmask=False))]
DEVICE_PASSES = [*PLAIN_PASSES, *_CUDA_CHECKS, expand_remainder, *_TO_NVVM]


def _stages(source: Source, options: Options) -> dict[str, list[Pass]]:
    """The passes that lead to each stage that is MLIR text."""
    to_affine: list[Pass] = [partial(convert_krnl_to_affine, checked=source.is_mlir)]
    if source.is_mlir:
        to_affine = [resolve_sizes, *to_affine, lift_branches, check_unrolling, check_bounds]
    stages = {"krnl": [], "affine": [*to_affine, remove_dead_code, *[fuse_loops, remove_dead_code] * options.fuse]}
    if options.target == "cpu":
        return stages | {"vector": [expand_math, partial(vectorize, target=options.cpu)]}
    is_simt = options.target == "simt"
    # Which code is the host's, and which loops are threads, is known only once loops are mapped.
    checks = [
        ModulePass(step)
        for step in (transform_unmasked, partial(check_convergence, can_unmask=is_simt), inline_unmasked)
    ]
    stages["gpu"] = [ModulePass(map_loops_to_gpu), *checks, *OUTLINING, expand_math, remove_dead_code]
    if is_simt:
        return stages | {"vector": [ModulePass(convert_gpu_to_simt)]}
    return stages | {"nvvm": [expand_remainder, *_TO_NVVM]}


def run_passes(module: ModuleOp, passes: Sequence[Pass]) -> None:
    verifies = bool(os.environ.get("LOOPWEAVE_VERIFY"))
    for transform in passes:
        if isinstance(transform, ModulePass):
            with within_limits(module):
                transform.run(module)
        else:
            for function in functions_in(module):
                if krnl.FINAL not in function.attributes:
                    with within_limits(function):
                        transform(function)
        if verifies:
            verify(module)


@dataclass(frozen=True)
class _Loops:
    module: ModuleOp
    entry: str
    signature: Signature
    weights: Weights


def _graph_of(source: Source, options: Options) -> Graph:
    cpu = options.cpu if options.target == "cpu" else None
    graph = import_model(source, options.dims, options.facts, cpu, options.precision == "bf16")
    if graph.signature.needs:
        raise NeedsFacts(graph.signature)
    return graph


@contextmanager
def _as_loops(source: Source, options: Options) -> Iterator[_Loops]:
    """The model as krnl loops. An error about them that is raised inside shows the line that it stems from."""
    if not source.is_mlir:
        for_gpu = GpuSchedule(options.gpu, tensor_cores=options.precision == "tf32")
        target = options.cpu if options.target == "cpu" else for_gpu
        module, weights, signature = model.lower_graph(_graph_of(source, options), target, timed=options.timed)
        yield _Loops(module, model.ENTRY, signature, weights)
        return
    text = decode_text(source.data, source.name)
    with showing_source(source.name, text):
        module = parse_module(text, source.name)
        check_supported(module)
        if options.target == "cpu" and (op := next((op for op in module.walk() if op.name.startswith("gpu.")), None)):
            raise error_at(op, f"'{op.name}' needs the target 'cuda' or 'simt'")
        signature = entry_point.lower_entry_point(module, options.dims, gets_copies=options.target == "cuda")
        yield _Loops(module, entry_point.ENTRY, signature, Weights())


@contextmanager
def _collector_paused() -> Iterator[None]:
    """IR is many small objects that all stay alive, so looking for garbage among them is wasted time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def emit(source: Source, options: Options, stage: str) -> str:
    """The whole model as text, as it stands after `stage`."""
    if stage not in (stages := STAGES_OF[options.target]):
        raise LoopweaveError(
            f"the target {options.target!r} has no stage {stage!r}", hint=f"it has {', '.join(stages)}"
        )
    if stage == "graph":
        if source.is_mlir:
            raise LoopweaveError(f"{source.name} is made of loops, so it has no graph stage")
        return format_graph(_graph_of(source, options))
    cpu, gpu = options.cpu, options.gpu
    with _as_loops(source, options) as loops:
        for reached, passes in _stages(source, options).items():
            run_passes(loops.module, passes)
            if stage == reached:
                return format_op(loops.module)
        if options.target == "cuda":
            text = link_device_text([*emit_device_code(loops.module, hosted=True).units.values()], gpu)
        else:
            text = link_text([*emit_units(loops.module, loops.entry, cpu), runtime_unit(cpu)], cpu)
    return (
        text if stage == "llvm" else machine_code.generate(text, gpu if stage == "ptx" else cpu, assembly=True).decode()
    )


@dataclass(frozen=True)
class History:
    """Of one kernel."""

    stages: dict[str, str] = field(default_factory=dict)
    remarks: list[Diagnostic] = field(default_factory=list)
    """From fusion. Their lines are those of the stage `UNFUSED`."""


UNFUSED = "affine, before fusion"


@_collector_paused()
def histories(source: Source, options: Options) -> dict[str, History]:
    """Each kernel of a model for a CPU, by name."""
    found: dict[str, History] = defaultdict(History)
    with _as_loops(source, options) as loops:

        def record(stage: str) -> None:
            for function in functions_in(loops.module):
                found[function.sym_name.data].stages[stage] = format_op(function)

        for stage, passes in _stages(source, options).items():
            split = passes.index(fuse_loops) if fuse_loops in passes else 0
            run_passes(loops.module, passes[:split])
            if split:
                record(UNFUSED)
            run_passes(loops.module, passes[split:])
            record(stage)
        del found[loops.entry]
        for unit in emit_units(loops.module, loops.entry, options.cpu):
            if unit.name in found:
                found[unit.name].stages["llvm"] = unit.text
    for name, history in found.items() if options.fuse else ():
        # The compiler's own ops have no places, so remarks come from fusing the printed text once more.
        with collecting_remarks() as remarks:
            run_passes(parse_module(history.stages[UNFUSED], name), [fuse_loops])
        history.remarks.extend(sorted(remarks, key=lambda remark: remark.line))
    return dict(found)


@_collector_paused()
def build(source: Source, options: Options, workers: int, progress: Progress) -> Artifact:
    progress.begin("reading the model and scheduling kernels")
    with _as_loops(source, options) as loops, ThreadPoolExecutor(workers) as pool:
        progress.begin("fusing loops and mapping them to the target")
        run_passes(loops.module, [step for passes in _stages(source, options).values() for step in passes])
        progress.begin("generating machine code")
        generate = _generate_for_cuda if options.target == "cuda" else _generate_for_cpu
        objects = [*generate(loops, options, pool, workers), pool.submit(_runtime_object, options.cpu)]
        blob = zeroed_pages(loops.weights.size)
        loops.weights.write(blob)
        return Artifact(
            loops.signature,
            tuple(future.result() for future in objects),
            blob,
            tuple(sorted(loops.weights.tables.items())),
        )


def _object(units: Sequence[Unit], target: Target) -> bytes:
    return machine_code.generate(link_text(units, target), target)


def _generate_for_cpu(loops: _Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    shares = share_out(emit_units(loops.module, loops.entry, options.cpu), workers)
    return [pool.submit(_object, units, options.cpu) for units in shares]


def _generate_for_cuda(loops: _Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    cpu, gpu = options.cpu, options.gpu
    device = emit_device_code(loops.module, hosted=True)
    if loops.signature.returns_outputs and not device.units:
        raise error_at(loops.module, "nothing here would run on the GPU: there is no launch, and no parallel loop")
    shares = share_out([*device.units.values()], workers)
    images = [pool.submit(machine_code.generate, link_device_text(units, gpu), gpu, assembly=True) for units in shares]
    host = emit_cuda_host(loops.module, loops.entry, loops.signature)

    def facts() -> bytes:
        return _object([facts_unit(host, device, [(s, i.result().decode()) for s, i in zip(shares, images)], gpu)], cpu)

    return [pool.submit(_object, host.units, cpu), pool.submit(_cuda_runtime_object, cpu), pool.submit(facts)]


@cache
def _runtime_object(target: Target) -> bytes:
    return _object([runtime_unit(target)], target)


@cache
def _cuda_runtime_object(target: Target) -> bytes:
    return _object([cuda_runtime_unit()], target)
