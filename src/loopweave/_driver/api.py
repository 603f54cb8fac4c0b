"""`loopweave.compile`. It imports the compiler only when the cache cannot answer."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import parts_for, runtime_object
from loopweave._driver.cache import CacheSlot, recall_host
from loopweave._driver.opening import open_model
from loopweave._driver.options import Options, cpu_names, make_options
from loopweave._driver.progress import showing_progress
from loopweave._runtime.artifact import Artifact, Placements
from loopweave._runtime.code import Code, link_objects, open_library, release_llvm_pages
from loopweave._runtime.model import Model, Unfinished, Variant
from loopweave._runtime.native_program import Segment, Team
from loopweave._runtime.program import Program, functions_of
from loopweave._runtime.runnable import require_runnable
from loopweave._runtime.signature import NeedsSpecialisation, SpecialisationKey
from loopweave._support.errors import BackendError, LoopweaveError
from loopweave._support.source import Reference, Source
from loopweave._target.cores import available_cores, thread_count
from loopweave._target.gpu import DEFAULT_GPU

if TYPE_CHECKING:
    import onnx
    from torch.export import ExportedProgram

_MAX_LLVM_WORKERS = 4
# A smaller file's kernels take less time than the workers would need to load the compiler.
_MANY_KERNELS_BYTES = 256 << 10
# Releasing pages takes milliseconds, which a process that loads many small models would notice.
_SMALL_MODEL_BYTES = 1 << 20
_CHEAP_TO_KEEP_BYTES = 8 << 20
# A segment that is shared stays for good, and changes the cache's key for later variants. A small one is not worth it.
_LEAST_SHARED_FRACTION = 1 / 8


def compile(
    model: str | os.PathLike[str] | bytes | onnx.ModelProto | ExportedProgram,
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
    """Compile an ONNX model, an exported PyTorch program, or a `.mlir` file with a `krnl.entry_point`.

    Args:
        model: A path, the bytes of a model, a `ModelProto` or an `ExportedProgram`.
        target: `"cpu"`, `"cuda"` for the first NVIDIA GPU, or `"simt"` for the GPU's kernels on the CPU.
        threads: By default, the cores that this process may use.
        dims: Sizes for named dimensions. The others stay dynamic.
        precision: `"fp32"` for the model's own types. Products can also take `"bf16"`, and on a GPU `"fp16"` or
            `"tf32"`.
        cache: Whether to use the disk cache, in `$LOOPWEAVE_CACHE` or else the user's cache folder.
        cpu: The instruction set: `"host"`, `"x86-64-v2"`, `"x86-64-v3"`, `"x86-64-v4"` or `"aarch64"`.
        gpu: The oldest GPU that the code must run on.
        fuse: Whether to fuse loops. Results agree either way, up to rounding.

    Raises:
        LoopweaveError: If the model cannot be read or compiled, or an option is wrong.
    """
    if cache:
        recall_host()
    options = make_options(target, cpu, dims, precision, fuse, gpu, threads)
    return load_model(open_model(model), options, threads, cache)


def load_model(
    source: Source,
    options: Options,
    threads: int | None,
    cache: bool,
    *,
    keeps_source: bool = False,
    team: Team | None = None,
) -> Model:
    thread_count(threads)
    _require_runnable(options)
    artifact = obtain(source, options, cache)
    # The bytes of a model that came from no file would count as its memory, so they are kept only if needed.
    may_clash = artifact.signature.repeats_names and len(source.data) <= _CHEAP_TO_KEEP_BYTES
    is_kept = keeps_source or source.is_file or source.is_aten or artifact.signature.has_variants or may_clash
    return _Compiled(artifact, source.reference() if is_kept else None, options, threads, cache, team).load()


def _require_runnable(options: Options) -> None:
    hint = "compile it for this one; for another machine, use model.save(path, cpu=...)"
    require_runnable(options.target, options.cpu, hint)


@dataclass(frozen=True)
class _Compiled:
    """The origin of a model that was compiled."""

    artifact: Artifact
    source: Reference | None
    options: Options
    threads: int | None
    cache: bool
    team: Team | None = None

    def load(self) -> Model:
        _require_runnable(self.options)
        variants = _Variants(self)
        return Model(variants.load(self.artifact), self, variants.specialise)

    def again(self, options: Options) -> Artifact:
        if self.source is None:
            raise LoopweaveError("the model's bytes were not kept for another compile", hint="compile it from a file")
        return obtain(self.source.open(), options, self.cache)

    def save(self, path: Path, name: str | None, cpu: str | Sequence[str] | None) -> None:
        from loopweave._driver.saving import save_model

        old = self.options

        def for_processor(cpu: str) -> Options:
            options = make_options(old.target, cpu, old.dims, old.precision, old.fuse, old.gpu.cpu, old.cpu.threads)
            return replace(options, optional_dims=old.optional_dims, custom_ops=old.custom_ops)

        choices = [old] if cpu is None else [*map(for_processor, cpu_names(cpu))]
        save_model(choices, lambda options: self.artifact if options == old else self.again(options), path, name)


class _Variants:
    """Loads the variants of one model. Each reads the weights that earlier ones brought, and adds only what is new."""

    def __init__(self, origin: _Compiled) -> None:
        self._origin = origin
        self._shared: list[tuple[Segment, Placements]] = []

    def specialise(self, specialisation: SpecialisationKey) -> Variant:
        shared = tuple(placements for _, placements in self._shared)
        options = replace(self._origin.options, specialisation=specialisation, shared_weights=shared)
        return self.load(self._origin.again(options))

    def load(self, artifact: Artifact) -> Variant:
        if artifact.signature.missing_keys:
            return Unfinished(artifact.signature)
        own, shared = Segment(artifact.weights), [segment for segment, _ in self._shared]
        functions = functions_of(artifact.signature, is_saved=False)
        code = _opened(artifact.library, functions) or link_objects(artifact.objects, functions)
        program = Program(
            artifact.signature, code, [own, *shared], thread_count(self._origin.threads), self._origin.team
        )
        shared_bytes = sum(segment.data.nbytes for segment in shared)
        if own.data.nbytes > _LEAST_SHARED_FRACTION * shared_bytes:
            self._shared.append((own, artifact.placements))
        if own.data.nbytes + shared_bytes > _SMALL_MODEL_BYTES and "llvmlite.binding" in sys.modules:
            release_llvm_pages()
        return program


def _opened(library: bytes, functions: Sequence[str]) -> Code | None:
    """Some sandboxes load no library from memory."""
    with suppress(OSError):
        return open_library(library, functions) if library else None
    return None


def _with_library(artifact: Artifact) -> Artifact:
    from loopweave._codegen.library.linker import link_library

    if artifact.objects:
        with suppress(BackendError):
            functions = functions_of(artifact.signature, is_saved=False)
            return replace(artifact, library=link_library(artifact.objects, functions))
    return artifact


def obtain(source: Source, options: Options, cache: bool) -> Artifact:
    slot = CacheSlot(source, options) if cache else None
    if slot and (artifact := slot.load()):
        return artifact
    workers = min(available_cores(), _MAX_LLVM_WORKERS)
    in_workers = workers > 1 and options.target == "cpu" and source.size > _MANY_KERNELS_BYTES
    machine_code.warm_up(workers, ["loopweave._driver.kernel_objects"] if in_workers else [])
    with showing_progress(source.name) as progress:
        progress.begin("loading the compiler")
        # The runtime is the same for every model, so it is compiled meanwhile. A failure shows again when it is needed.
        with ThreadPoolExecutor(1) as background:
            for part in parts_for(options.target):
                background.submit(runtime_object, part, options.cpu)
            from loopweave._driver import pipeline

        try:
            artifact = pipeline.build(source, options, workers, progress, cache=cache, in_workers=in_workers)
        except NeedsSpecialisation as unfinished:
            artifact = Artifact(unfinished.signature, (), np.empty(0, np.uint8))
        except MemoryError:
            raise BackendError(f"{source.name}: out of memory while compiling") from None
        source.require_unchanged()
        if options.target == "cuda":
            artifact = replace(artifact, signature=replace(artifact.signature, takes_device_arrays=True))
        if slot:
            progress.begin("writing the cache")
            slot.store(artifact if options.placing.tag else _with_library(artifact))
    return artifact
