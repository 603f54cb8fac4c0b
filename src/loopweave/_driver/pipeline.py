"""The way of a model through the compiler, stage by stage."""

from __future__ import annotations

import gc
import io
import mmap
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from loopweave._codegen import machine_code
from loopweave._codegen.module import emit_units, link_text, runtime_unit, share_out
from loopweave._driver.options import Options
from loopweave._driver.progress import Progress
from loopweave._frontend.importer import import_model
from loopweave._graph.printer import format_graph
from loopweave._lowering.model import ENTRY, lower_graph
from loopweave._passes.expand_math import expand_math
from loopweave._passes.krnl_to_affine import convert_krnl_to_affine
from loopweave._passes.loop_fusion import fuse_loops
from loopweave._passes.vectorize import vectorize
from loopweave._runtime.artifact import Artifact
from loopweave._support.source import Source
from loopweave._support.target import Target

Pass = Callable[[func.FuncOp], None]


def _to_affine(options: Options) -> list[Pass]:
    return [convert_krnl_to_affine, fuse_loops]


def _to_vectors(options: Options) -> list[Pass]:
    return [expand_math, partial(vectorize, target=options.target)]


def _run(module: ModuleOp, passes: list[Pass]) -> None:
    verifies = bool(os.environ.get("LOOPWEAVE_VERIFY"))
    for function in module.ops:
        assert isinstance(function, func.FuncOp)
        for transform in passes:
            transform(function)
            if verifies:
                function.verify()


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


def _format_module(module: ModuleOp) -> str:
    text = io.StringIO()
    Printer(text).print_op(module)
    return text.getvalue() + "\n"


@_collector_paused()
def emit(source: Source, options: Options, stage: str) -> str:
    """The whole model as text, as it stands after `stage`."""
    graph = import_model(source, options.dims)
    if stage == "graph":
        return format_graph(graph)
    module, _ = lower_graph(graph, options.target)
    for reached, passes in (("krnl", []), ("affine", _to_affine(options)), ("vector", _to_vectors(options))):
        _run(module, passes)
        if stage == reached:
            return _format_module(module)
    text = link_text([*emit_units(module, ENTRY, options.target), runtime_unit(options.target)], options.target)
    return text if stage == "llvm" else machine_code.generate(text, options.target, assembly=True).decode()


@_collector_paused()
def build(source: Source, options: Options, workers: int, progress: Progress) -> Artifact:
    target = options.target
    progress.begin("reading the model")
    graph = import_model(source, options.dims, options.overridden)
    progress.begin("scheduling kernels")
    module, weights = lower_graph(graph, target)
    progress.begin("fusing and vectorising loops")
    _run(module, _to_affine(options) + _to_vectors(options))
    progress.begin("generating machine code")
    shares = share_out(emit_units(module, ENTRY, target), workers)
    with ThreadPoolExecutor(workers) as pool:
        objects = [pool.submit(machine_code.generate, link_text(units, target), target) for units in shares]
        objects.append(pool.submit(_runtime_object, target))
        blob = _zeroed_pages(weights.size)
        weights.write(blob)
        return Artifact(graph.signature, tuple(future.result() for future in objects), blob)


@cache
def _runtime_object(target: Target) -> bytes:
    return machine_code.generate(link_text([runtime_unit(target)], target), target)


def _zeroed_pages(size: int) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray((size,), np.uint8, pages)
