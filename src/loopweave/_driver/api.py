"""`loopweave.compile`. It imports the compiler only when the cache cannot answer."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from loopweave._codegen import machine_code
from loopweave._driver.cache import CacheSlot
from loopweave._driver.options import Options, make_options, whole_number
from loopweave._driver.progress import showing_progress
from loopweave._runtime.artifact import Artifact
from loopweave._runtime.executable import Executable
from loopweave._runtime.model import Model, Unfinished, Variant
from loopweave._runtime.native import require_cuda_driver
from loopweave._support.cores import available_cores
from loopweave._support.errors import BackendError, LoopweaveError
from loopweave._support.signature import Facts, NeedsFacts
from loopweave._support.source import Source, open_source
from loopweave._support.target import DEFAULT_GPU, missing_on_host

if TYPE_CHECKING:
    import onnx

MAX_THREADS = 1024
_MAX_LLVM_WORKERS = 4


def compile(
    model: str | os.PathLike[str] | bytes | onnx.ModelProto,
    target: str = "cpu",
    threads: int | None = None,
    dims: Mapping[str, int] | None = None,
    precision: str = "fp32",
    cache: bool = True,
    *,
    cpu: str = "host",
    gpu: str = DEFAULT_GPU,
    fuse: bool = True,
) -> Model:
    """Compile an ONNX model, or a `.mlir` file that has a `krnl.entry_point`, to native code.

    Args:
        model: A path, the bytes of a model, or a `ModelProto`.
        target: `"cpu"`, `"cuda"` for the first NVIDIA GPU, or `"simt"` for the GPU's kernels on the CPU.
        threads: By default, the cores that this process may use.
        dims: Sizes for named dimensions. The others stay dynamic.
        precision: `"fp32"` for the model's own types. Products can also take `"bf16"` on a CPU, or `"tf32"` on a GPU.
        cache: Whether to use the disk cache, in `$LOOPWEAVE_CACHE` or else the user's cache folder.
        cpu: The instruction set: `"host"`, `"x86-64-v2"`, `"x86-64-v3"`, `"x86-64-v4"` or `"aarch64"`.
        gpu: The oldest GPU that the code must run on.
        fuse: Whether to fuse loops. Results agree either way, up to rounding.

    Raises:
        LoopweaveError: If the model cannot be read or compiled, or an option is wrong.
    """
    options = make_options(target, cpu, dims, precision, fuse, gpu)
    return load_model(open_source(model), options, thread_count(threads), cache)


def thread_count(threads: int | None) -> int:
    return available_cores() if threads is None else whole_number(threads, "threads", 1, MAX_THREADS)


def load_model(source: Source, options: Options, count: int, cache: bool) -> Model:
    if missing := missing_on_host(options.cpu):
        raise LoopweaveError(f"this machine cannot run code for {options.cpu.cpu}: it lacks {', '.join(missing)}")
    if options.target == "cuda":
        require_cuda_driver()

    def load(artifact: Artifact) -> Variant:
        return Unfinished(artifact.signature) if artifact.signature.needs else Executable(artifact, count)

    first = load(obtain(source, options, cache))
    # Keeping a file mapped would count its pages as the model's memory, so it is opened anew when needed.
    reopen = source.reopener()

    def specialise(facts: Facts) -> Variant:
        return load(obtain(reopen(), replace(options, facts=facts), cache))

    return Model(first, specialise if first.signature.has_variants else None)


def obtain(source: Source, options: Options, cache: bool) -> Artifact:
    slot = CacheSlot(source, options) if cache else None
    if slot and (artifact := slot.load()):
        return artifact
    workers = min(available_cores(), _MAX_LLVM_WORKERS)
    machine_code.warm_up(workers)
    with showing_progress(source.name) as progress:
        progress.begin("loading the compiler")
        from loopweave._driver import pipeline

        try:
            artifact = pipeline.build(source, options, workers, progress)
        except NeedsFacts as unfinished:
            artifact = Artifact(unfinished.signature, (), np.empty(0, np.uint8))
        except MemoryError:
            raise BackendError(f"{source.name}: out of memory while compiling") from None
        if slot:
            progress.begin("writing the cache")
            slot.store(artifact)
    return artifact
