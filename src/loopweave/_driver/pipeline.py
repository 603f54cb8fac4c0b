"""The way of a model, or of a hand-written kernel, through the compiler, stage by stage."""

from __future__ import annotations

import gc
import mmap
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen import machine_code
from loopweave._codegen.module import emit_units, link_text, runtime_unit, share_out
from loopweave._codegen.supported import check_supported
from loopweave._driver.options import Options
from loopweave._driver.passes import Pass
from loopweave._driver.progress import Progress
from loopweave._frontend.importer import import_model
from loopweave._graph.printer import format_graph
from loopweave._ir.diagnostics import showing_source, within_limits
from loopweave._ir.parser import parse_module
from loopweave._ir.printer import format_op
from loopweave._ir.verifier import verify
from loopweave._lowering import entry_point, model
from loopweave._lowering.weights import Weights
from loopweave._passes.check_bounds import check_bounds
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.expand_math import expand_math
from loopweave._passes.fusion.production import fuse_loops
from loopweave._passes.krnl_to_affine import convert_krnl_to_affine
from loopweave._passes.resolve_sizes import resolve_sizes
from loopweave._passes.unroll import check_unrolling
from loopweave._passes.vectorize import vectorize
from loopweave._runtime.artifact import Artifact
from loopweave._support.errors import LoopweaveError
from loopweave._support.signature import Signature
from loopweave._support.source import Source, decode_text
from loopweave._support.target import Target

# What `loopweave translate` does before it emits.
PLAIN_PASSES: list[Pass] = [partial(convert_krnl_to_affine, checked=True), check_unrolling, expand_math]


def _to_affine(source: Source, options: Options) -> list[Pass]:
    passes: list[Pass] = [partial(convert_krnl_to_affine, checked=source.is_mlir)]
    if source.is_mlir:
        passes = [resolve_sizes, *passes, check_unrolling, check_bounds]
    return [*passes, remove_dead_code, *[fuse_loops, remove_dead_code] * options.fuse]


def _to_vectors(options: Options) -> list[Pass]:
    return [expand_math, partial(vectorize, target=options.target)]


def run_passes(module: ModuleOp, passes: Sequence[Pass]) -> None:
    verifies = bool(os.environ.get("LOOPWEAVE_VERIFY"))
    for op in list(module.ops):
        if isinstance(op, ModuleOp):
            run_passes(op, passes)
        elif isinstance(op, func.FuncOp) and not op.is_declaration and op.sym_name.data != entry_point.ENTRY:
            for transform in passes:
                with within_limits(op):
                    transform(op)
                if verifies:
                    verify(op)


@dataclass(frozen=True)
class _Loops:
    module: ModuleOp
    entry: str
    signature: Signature
    weights: Weights


@contextmanager
def _as_loops(source: Source, options: Options) -> Iterator[_Loops]:
    """The model as krnl loops. An error about them that is raised inside shows the line that it stems from."""
    if not source.is_mlir:
        graph = import_model(source, options.dims, options.overridden)
        module, weights = model.lower_graph(graph, options.target)
        yield _Loops(module, model.ENTRY, graph.signature, weights)
        return
    text = decode_text(source.data, source.name)
    with showing_source(source.name, text):
        module = parse_module(text, source.name)
        check_supported(module)
        yield _Loops(module, entry_point.ENTRY, entry_point.lower_entry_point(module, options.dims), Weights())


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
    if stage == "graph":
        if source.is_mlir:
            raise LoopweaveError(f"{source.name} is made of loops, so it has no graph stage")
        return format_graph(import_model(source, options.dims))
    target = options.target
    with _as_loops(source, options) as loops:
        for reached, passes in (
            ("krnl", []),
            ("affine", _to_affine(source, options)),
            ("vector", _to_vectors(options)),
        ):
            run_passes(loops.module, passes)
            if stage == reached:
                return format_op(loops.module)
        text = link_text([*emit_units(loops.module, loops.entry, target), runtime_unit(target)], target)
    return text if stage == "llvm" else machine_code.generate(text, target, assembly=True).decode()


@_collector_paused()
def build(source: Source, options: Options, workers: int, progress: Progress) -> Artifact:
    target = options.target
    progress.begin("reading the model and scheduling kernels")
    with _as_loops(source, options) as loops:
        progress.begin("fusing and vectorising loops")
        run_passes(loops.module, _to_affine(source, options) + _to_vectors(options))
        progress.begin("generating machine code")
        shares = share_out(emit_units(loops.module, loops.entry, target), workers)
    with ThreadPoolExecutor(workers) as pool:
        objects = [pool.submit(machine_code.generate, link_text(units, target), target) for units in shares]
        objects.append(pool.submit(_runtime_object, target))
        blob = _zeroed_pages(loops.weights.size)
        loops.weights.write(blob)
        return Artifact(loops.signature, tuple(future.result() for future in objects), blob)


@cache
def _runtime_object(target: Target) -> bytes:
    return machine_code.generate(link_text([runtime_unit(target)], target), target)


def _zeroed_pages(size: int) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray((size,), np.uint8, pages)
