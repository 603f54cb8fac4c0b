"""The pipeline, as one list of named stages. Building, `--emit` and `explain` all follow it.

A stage names its passes. Those on MLIR are flags of `loopweave opt`, so the text of one such stage and the flags of
the next give the next one's text. This imports nothing of the compiler, which a cache hit does without.
"""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from enum import Enum, auto

from loopweave._driver.options import Options


class Form(Enum):
    """What a program is made of after a stage."""

    GRAPH = auto()
    GROUPS = auto()
    MLIR = auto()
    LLVM = auto()
    ASSEMBLY = auto()


@dataclass(frozen=True)
class Stage:
    name: str
    form: Form
    summary: str
    passes: tuple[str, ...] = ()


def stages_of(options: Options, *, is_mlir: bool = False) -> list[Stage]:
    """A hand-written kernel joins at krnl."""
    if is_mlir:
        lowering = ["expand-ops", "unroll-swaps", "resolve-sizes", "convert-krnl-to-affine=unroll=false"]
        lowering += ["lift-cf-to-scf", "raise-to-affine", "check-bounds"]
        return _written_stages(options, lowering, slices=True)
    # The emitter unrolls, which keeps the IR small for the passes before it.
    lowering = ["convert-krnl-to-affine=checked=false unroll=false"]
    fusion = ["affine-loop-fusion", "remove-dead-code"] if options.fuse else []
    vector = "expand-math", f"vectorize=bytes={options.cpu.vector_bytes}"
    return _graph_stages(options) + _loop_stages(options, lowering, fusion) + _target_stages(options, vector)


def python_stages(options: Options) -> list[Stage]:
    """The front end for Python has already checked each subscript that it could not prove."""
    return _written_stages(options, ["convert-krnl-to-affine=unroll=false"], slices=False)


def _written_stages(options: Options, lowering: list[str], *, slices: bool) -> list[Stage]:
    """Loops that people wrote get their schedules here. With `slices`, fusion also tries nests that differ in range."""
    cpu = options.cpu
    machine = f"bytes={cpu.vector_bytes} registers={cpu.vector_registers} threads={cpu.threads}"
    passes = [] if options.target == "cpu" else ["mark-device-code"]
    passes += ["simplify-loops", "convert-ifs"]
    if options.target == "cuda":
        passes.append(f"schedule-products-for-gpu=gpu={options.gpu.cpu}")
    if options.target == "cpu":
        passes += [f"schedule-products={machine}", f"reorder-loops={machine}", "affine-loop-fusion=cautious"]
        passes += [f"tile-time={machine}", "fuse-windows", "split-loops", "skew-loops", f"parallelize-loops={machine}"]
    else:
        passes += ["affine-loop-fusion=cautious", "parallelize-for-gpu"]
    if slices:
        passes.append("affine-loop-fusion")
    passes.append("promote-scalars")
    if options.target == "cpu":
        passes += ["unroll-and-jam", "collapse-channels", "hoist-invariants"]
    if not options.fuse:
        passes = [name for name in passes if not name.startswith(("affine-loop-fusion", "fuse-", "tile-time"))]
    vector = f"vectorize-written-loops={machine}", "expand-math", "remove-dead-code"
    return _loop_stages(options, lowering, [*passes, "remove-dead-code"]) + _target_stages(options, vector)


def _graph_stages(options: Options) -> list[Stage]:
    stages = [Stage("import", Form.GRAPH, "Composite nodes, primitives and views, for any target.")]
    if options.target == "cpu":
        narrow = "widen-halves", "move-bytes", "quantize", "requantize"
        stages.append(Stage("quantize", Form.GRAPH, "Products of 8-bit integers packed, and float16 widened.", narrow))
        stages.append(Stage("attention", Form.GRAPH, "Attention that stores no scores.", ("fuse-attention",)))
        weights = "fold-scales", "pack-products" if options.precision == "fp32" else "pack-quantized-products"
        stages.append(Stage("weights", Form.GRAPH, "Scales folded into weights, and narrow weights packed.", weights))
    if options.target == "cpu" and options.precision == "fp32":
        stages.append(Stage("winograd", Form.GRAPH, "Convolutions that gain from Winograd's algorithm.", ("winograd",)))
    last = ("decompose", "round-to-bf16") if options.precision == "bf16" else ("decompose",)
    if options.target == "cuda":
        stages.append(Stage("attention", Form.GRAPH, "Attention that stores no scores.", ("fuse-gpu-attention",)))
        stages.append(Stage("weights", Form.GRAPH, "Quantised weights kept packed.", ("keep-weights-packed",)))
        last = "decompose", "narrow-products"
    return [
        *stages,
        Stage("graph", Form.GRAPH, "Only primitives, in the precision that was asked for.", last),
        Stage("group", Form.GROUPS, "The nodes of each kernel, the tile-and-fuse groups, and the memory plan."),
    ]


def _loop_stages(options: Options, lowering: list[str], scheduling: list[str]) -> list[Stage]:
    if options.target != "cpu":
        lowering = [*lowering, "convert-mapped-loops"]
    return [
        Stage("krnl", Form.MLIR, "A function for each distinct kernel or group, with its loops and schedules."),
        Stage("unfused", Form.MLIR, "Affine loops, with the schedules applied.", (*lowering, "remove-dead-code")),
        Stage("affine", Form.MLIR, "Those loops fused, and their temporaries shrunk.", tuple(scheduling)),
    ]


def _target_stages(options: Options, vectorizing: tuple[str, ...]) -> list[Stage]:
    host = [Stage("llvm", Form.LLVM, "LLVM IR."), Stage("asm", Form.ASSEMBLY, "The processor's assembly.")]
    if options.target == "cpu":
        return [Stage("vector", Form.MLIR, "Vector code, with maths functions expanded.", vectorizing), *host]
    # Which code is the host's, and which loops are threads, is known only once loops are mapped.
    convergence = "check-convergence" if options.target == "simt" else "check-convergence=can-unmask=false"
    checks = "map-loops-to-gpu", "transform-unmasked", convergence, "inline-unmasked"
    outlining = "gpu-sink-constants", "gpu-kernel-outlining", "expand-math", "remove-dead-code"
    outlined = Stage("gpu", Form.MLIR, "Loops mapped to threads, in outlined kernels.", (*checks, *outlining))
    if options.target == "simt":
        return [outlined, Stage("vector", Form.MLIR, "Kernels as masked vector code.", ("convert-gpu-to-simt",)), *host]
    return [
        outlined,
        Stage("nvvm", Form.MLIR, "Kernels in the nvvm dialect.", ("expand-remainder", "convert-gpu-to-nvvm")),
        Stage("llvm", Form.LLVM, "The kernels' NVVM IR."),
        Stage("ptx", Form.ASSEMBLY, "The kernels' PTX."),
    ]


def format_stages(stages: list[Stage]) -> str:
    lines = []
    for stage in stages:
        lines.append(f"{stage.name:<10}{stage.summary}\n")
        if stage.form is Form.MLIR and stage.passes:
            lines.append(f"{'':<10}loopweave opt {shlex.join(f'--{flag}' for flag in stage.passes)}\n")
    return "".join(lines)
