"""Takes a model, or a hand-written kernel, through the stages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from xdsl.dialects import func
from xdsl.ir import Operation

from loopweave._codegen.backend import machine_code
from loopweave._codegen.cuda.requirements import gpu_for
from loopweave._codegen.llvm.module import emit_units
from loopweave._codegen.llvm.supported import check_supported
from loopweave._dispatch.plan import Dispatch, format_dispatch, plan_dispatch
from loopweave._driver.kernel_objects import KernelObjects
from loopweave._driver.objects import Loops, is_optimised, llvm_text_of, start_objects
from loopweave._driver.options import Options
from loopweave._driver.passes import GPU_GRAPH_PASSES, GRAPH_PASSES, passes_named, run_passes
from loopweave._driver.progress import Progress
from loopweave._driver.stages import Form, Stage, stages_of
from loopweave._frontend.onnx.importer import import_model
from loopweave._graph.nodes import Graph
from loopweave._graph.printer import format_graph
from loopweave._ir.diagnostics import Diagnostic, collecting_remarks, error_at, showing_source
from loopweave._ir.dialects import gpu
from loopweave._ir.nesting import all_of, functions_in
from loopweave._ir.text.parser import parse_module
from loopweave._ir.text.printer import format_op
from loopweave._lowering.host import entry_point, model
from loopweave._lowering.host.weights import Weights
from loopweave._lowering.schedules import GpuSchedule
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.platform.linux import zeroed_pages
from loopweave._runtime.signature import NeedsSpecialisation
from loopweave._support.errors import LoopweaveError
from loopweave._support.garbage import without_collecting
from loopweave._support.source import Source, decode_text

Program: TypeAlias = Source | Graph | Dispatch | Loops


def _through_stages(
    source: Source, options: Options, apart: KernelObjects | None = None
) -> Iterator[tuple[Stage, Program]]:
    """The program after each stage, up to the last that is MLIR. Kernels that go `apart` take those stages there."""
    program: Program = source
    stages = [s for s in stages_of(options, is_mlir=source.is_mlir) if s.form not in (Form.LLVM, Form.ASSEMBLY)]
    for stage in stages:
        program = _in_form(program, stage.form, options, apart)
        if isinstance(program, Loops):
            run_passes(program.module, passes_named(stage.passes))
            if program.custom_calls and stage is stages[-1]:
                from loopweave._driver.custom_ops import link_custom_ops

                program = link_custom_ops(program, options)
        elif isinstance(program, Graph):
            for name in stage.passes:
                if name in GPU_GRAPH_PASSES:
                    program = GPU_GRAPH_PASSES[name](program, options.gpu, options.precision)
                else:
                    program = GRAPH_PASSES[name](program, options.cpu)
        yield stage, program


def _in_form(program: Program, form: Form, options: Options, apart: KernelObjects | None) -> Program:
    """The steps that are no passes, since they make one kind of program from another."""
    match program, form:
        case Source() as source, Form.GRAPH:
            return _imported(source, options)
        case Source() as source, Form.MLIR:
            return _parsed(source, options)
        case Graph() as graph, Form.GROUPS:
            return plan_dispatch(graph, options.cpu if options.target == "cpu" else None)
        case Dispatch() as dispatch, Form.MLIR:
            return _lowered(dispatch, options, apart)
    return program


def _imported(source: Source, options: Options) -> Graph:
    if source.is_aten:
        from loopweave._frontend.torch.importer import import_program

        graph = import_program(source, options.dims, options.key_for_import)
    else:
        graph = import_model(source, options.dims, options.key_for_import, last_logits=options.last_logits)
    if graph.signature.missing_keys:
        raise NeedsSpecialisation(graph.signature)
    return graph


def _parsed(source: Source, options: Options) -> Loops:
    module = parse_module(decode_text(source.data, source.name), source.name)
    check_supported(module)
    if options.target == "cpu" and (op := next((op for op in module.walk() if op.name.startswith("gpu.")), None)):
        raise error_at(op, f"'{op.name}' needs the target 'cuda' or 'simt'")
    if options.target == "cuda":
        gpu_for(module, options.gpu, may_raise_version=False)
    signature = entry_point.lower_entry_point(
        module, options.dims, options.optional_dims, gets_copies=options.target == "cuda"
    )
    return Loops(module, entry_point.ENTRY, signature, Weights(), handwritten=None)


def _lowered(dispatch: Dispatch, options: Options, apart: KernelObjects | None) -> Loops:
    target = options.cpu if options.target == "cpu" else GpuSchedule(options.gpu, options.precision == "tf32")
    weights = Weights(options.shared_weights, options.placing.weights_start)
    module, signature = model.lower_graph(
        dispatch,
        target,
        weights,
        apart.start if apart else None,
        timed=options.timed,
        is_on_gpu=options.target == "cuda",
    )
    return Loops(module, model.ENTRY, signature, weights, custom_calls=dispatch.custom_calls)


@contextmanager
def _compiling(source: Source) -> Iterator[None]:
    """An error about a line of MLIR shows that line."""
    located: AbstractContextManager[None] = nullcontext()
    if source.is_mlir:
        located = showing_source(source.name, decode_text(source.data, source.name))
    with located, without_collecting():
        yield


def build(
    source: Source, options: Options, workers: int, progress: Progress, *, cache: bool, in_workers: bool
) -> Artifact:
    """`cache` and `in_workers` are for the kernels of a model for a CPU."""
    with _compiling(source), _threads(workers) as pool:
        progress.begin("reading the model and scheduling kernels")
        apart = None
        if options.target == "cpu" and not source.is_mlir:
            apart = KernelObjects(options, pool, cache=cache, in_workers=in_workers)
        for stage, program in _through_stages(source, options, apart):  # noqa: B007  The last program is wanted.
            if stage.name == ("group" if apart else "krnl"):
                progress.begin("fusing loops and mapping them to the target")
        assert isinstance(program, Loops) and program.weights is not None
        progress.begin("generating machine code")
        weights, blob = program.weights, zeroed_pages(program.weights.size)
        # The weights are written while LLVM has most to do.
        if apart:
            weights.write(blob)
            externals, images = apart.finish()
            objects = start_objects(replace(program, externals=externals), options, pool, workers)
        else:
            images, objects = [], start_objects(program, options, pool, workers)
            weights.write(blob)
        images += [future.result() for future in objects]
        tables = tuple(sorted(weights.tables.items()))
        return Artifact(program.signature, tuple(images), blob, weights.placements, tables)


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def emit(source: Source, options: Options, name: str, *, locations: bool = False) -> str:
    """The whole program as text, as it stands after the stage of that name."""
    stages = {stage.name: stage for stage in stages_of(options, is_mlir=source.is_mlir)}
    if name not in stages:
        lacks = f"the target {options.target!r} has"
        if name in (stage.name for stage in stages_of(options)):
            lacks = f"{source.name} is made of loops, so it has"
        raise LoopweaveError(f"{lacks} no stage {name!r}", hint=f"it has {', '.join(stages)}")
    with _compiling(source):
        for stage, program in _through_stages(source, options):
            if stage.name == name:
                return _text_of(program, locations)
        assert isinstance(program, Loops)
        text = llvm_text_of(program, options)
    if stages[name].form is Form.LLVM:
        return text
    target = options.gpu if options.target == "cuda" else options.cpu
    return machine_code.generate(text, target, assembly=True, optimises=is_optimised(program, options)).decode()


def _text_of(program: Program, locations: bool) -> str:
    if isinstance(program, Loops):
        return format_op(program.module, locations=locations)
    assert not isinstance(program, Source)
    return format_graph(program) if isinstance(program, Graph) else format_dispatch(program)


@dataclass(frozen=True)
class Trace:
    stages: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """The text of each function at each stage."""
    remarks: list[Diagnostic] = field(default_factory=list)


def _launched_by(function: Operation) -> list[Operation]:
    """The modules of its GPU kernels."""
    owners = (launch.kernel.parent_op() for launch in all_of(gpu.LaunchFuncOp, function))
    return [owner for owner in dict.fromkeys(owners) if owner is not None]


def _llvm_of_functions(program: Loops, options: Options) -> dict[str, str]:
    if options.target != "cuda":
        return {
            unit.name: unit.text for unit in emit_units(program.module, program.entry, options.cpu, program.handwritten)
        }
    from loopweave._codegen.cuda.device import emit_device_code

    units = emit_device_code(program.module, hosted=True).units
    return {f.sym_name.data: "".join(units[own].text for own in _launched_by(f)) for f in functions_in(program.module)}


def trace(source: Source, options: Options) -> Trace:
    found = Trace()
    with _compiling(source), collecting_remarks() as remarks:
        for stage, program in _through_stages(source, options):
            for function in all_of(func.FuncOp, program.module) if isinstance(program, Loops) else ():
                if function.parent_op() is program.module:  # type: ignore[union-attr]
                    parts = function, *_launched_by(function)
                    found.stages[function.sym_name.data][stage.name] = "\n".join(map(format_op, parts))
        assert isinstance(program, Loops)
        for name in (program.entry, *(program.handwritten or ())):
            del found.stages[name]
        for name, text in _llvm_of_functions(program, options).items():
            if name in found.stages:
                found.stages[name]["llvm"] = text
    found.remarks.extend(dict.fromkeys(remarks))
    return found
