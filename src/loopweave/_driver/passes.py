"""Every pass, under the name by which stages ask for it. Those on MLIR are also the flags of `loopweave opt`."""

from __future__ import annotations

import importlib
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from loopweave._ir.diagnostics import within_limits
from loopweave._ir.dialects import krnl
from loopweave._ir.nesting import Function, functions_in
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.fusion.forward_stores import forward_stores
from loopweave._passes.fusion.production import COMPUTE_TOLERANCE, fuse_loops
from loopweave._passes.fusion.shrink_buffers import shrink_buffers
from loopweave._passes.fusion.windows import fuse_windows
from loopweave._passes.krnl_to_affine import convert_krnl_to_affine
from loopweave._passes.math.expand import expand_math
from loopweave._passes.scalars.hoisting import hoist_invariants
from loopweave._passes.scalars.if_conversion import convert_ifs
from loopweave._passes.scalars.promotion import promote_scalars
from loopweave._passes.scalars.simplify import simplify_loops
from loopweave._passes.schedule.collapse import collapse_channels
from loopweave._passes.schedule.jam import unroll_and_jam
from loopweave._passes.schedule.nests import mark_device_code
from loopweave._passes.schedule.parallelize import parallelize_loops
from loopweave._passes.schedule.products import schedule_products
from loopweave._passes.schedule.reorder import reorder_loops
from loopweave._passes.schedule.split import split_loops
from loopweave._passes.schedule.time_tiles import tile_time
from loopweave._passes.schedule.wavefront import skew_loops
from loopweave._passes.unroll import check_unrolling, unroll_loops
from loopweave._passes.vectors.vectorize import vectorize
from loopweave._passes.vectors.written import vectorize_written_loops
from loopweave._support.errors import LoopweaveError
from loopweave._support.garbage import without_collecting
from loopweave._target.cpu import Target, find_target
from loopweave._target.gpu import DEFAULT_GPU, Gpu, find_gpu

if TYPE_CHECKING:
    from loopweave._graph.nodes import Graph


def _deferred(module: str, name: str) -> Callable[..., Any]:
    """A pass that is imported when it first runs, so that a Python kernel for the CPU does not wait for it."""

    def run(*arguments: Any, **options: Any) -> Any:
        return getattr(importlib.import_module(f"loopweave.{module}"), name)(*arguments, **options)

    return run


decompose = _deferred("_graph.passes.decompose", "decompose")
round_to_bf16 = _deferred("_graph.passes.precision", "round_to_bf16")
quantize = _deferred("_graph.passes.quantize", "quantize")
move_bytes = _deferred("_graph.passes.move_bytes", "move_bytes")
requantize = _deferred("_graph.passes.requantize", "requantize")
widen_halves = _deferred("_graph.passes.halves", "widen_halves")
fuse_attention = _deferred("_graph.passes.attention", "fuse_attention")
pack_products = _deferred("_graph.passes.packed_products", "pack_products")
fold_scales = _deferred("_graph.passes.fold_scales", "fold_scales")
use_winograd = _deferred("_graph.passes.winograd", "use_winograd")
check_bounds = _deferred("_passes.check_bounds", "check_bounds")
expand_ops = _deferred("_passes.expansion.expand", "expand_ops")
raise_to_affine = _deferred("_passes.expansion.raising", "raise_to_affine")
unroll_swaps = _deferred("_passes.expansion.swaps", "unroll_swaps")
expand_collectives = _deferred("_passes.gpu.collectives", "expand_collectives")
check_convergence = _deferred("_passes.gpu.convergence", "check_convergence")
convert_mapped_loops = _deferred("_passes.gpu.launches", "convert_mapped_loops")
map_loops_to_gpu = _deferred("_passes.gpu.mapping", "map_loops_to_gpu")
outline_kernels = _deferred("_passes.gpu.outline", "outline_kernels")
print_uniformity = _deferred("_passes.gpu.print_uniformity", "print_uniformity")
expand_remainder = _deferred("_passes.gpu.remainder", "expand_remainder")
sink_constants = _deferred("_passes.gpu.sink", "sink_constants")
convert_gpu_to_nvvm = _deferred("_passes.gpu.to_nvvm", "convert_gpu_to_nvvm")
inline_unmasked = _deferred("_passes.gpu.unmasked", "inline_unmasked")
transform_unmasked = _deferred("_passes.gpu.unmasked", "transform_unmasked")
lift_branches = _deferred("_passes.lift_branches", "lift_branches")
resolve_sizes = _deferred("_passes.resolve_sizes", "resolve_sizes")
convert_gpu_to_simt = _deferred("_passes.simt.kernels", "convert_gpu_to_simt")
verify = _deferred("_ir.verifier", "verify")

GRAPH_PASSES: dict[str, Callable[[Graph, Target], Graph]] = {
    "widen-halves": widen_halves,
    "move-bytes": move_bytes,
    "quantize": quantize,
    "requantize": requantize,
    "fuse-attention": fuse_attention,
    "pack-products": pack_products,
    "pack-quantized-products": partial(pack_products, takes_floats=False),
    "fold-scales": fold_scales,
    "winograd": use_winograd,
    "decompose": decompose,
    "round-to-bf16": round_to_bf16,
}
GPU_GRAPH_PASSES: dict[str, Callable[[Graph, Gpu, str], Graph]] = {
    "fuse-gpu-attention": _deferred("_graph.passes.gpu.attention", "fuse_gpu_attention"),
    "keep-weights-packed": _deferred("_graph.passes.gpu.quantized_products", "keep_weights_packed"),
    "narrow-products": _deferred("_graph.passes.gpu.narrow_products", "narrow_products"),
}


@dataclass(frozen=True)
class ModulePass:
    run: Callable[[ModuleOp], None]


Pass = Callable[[Function], None] | ModulePass
Settings = dict[str, str]

TEST_MODES: dict[str, Pass] = {
    "test-loop-fusion-dependence-check": _deferred("_passes.fusion.test_modes", "check_dependences"),
    "test-loop-fusion-slice-computation": _deferred("_passes.fusion.test_modes", "compute_slices"),
    "test-loop-fusion-transformation": _deferred("_passes.fusion.test_modes", "transform"),
}


@dataclass(frozen=True)
class PassInfo:
    summary: str
    make: Callable[[Settings], list[Pass]]
    options: dict[str, str] = field(default_factory=dict)
    """Each option's default."""


def _plain(summary: str, *steps: Pass) -> PassInfo:
    return PassInfo(summary, lambda _: list(steps))


def _fusion(settings: Settings) -> list[Pass]:
    try:
        tolerance = float(settings["compute-tolerance"])
    except ValueError:
        tolerance = math.nan
    if not tolerance >= 0:
        raise LoopweaveError(f"compute-tolerance must be a number from 0 up, not {settings['compute-tolerance']!r}")
    return [partial(fuse_loops, compute_tolerance=tolerance, is_cautious=_is_on(settings["cautious"]))]


def _target_of(settings: Settings) -> Target:
    target = find_target(settings["cpu"])
    for name in ("registers", "threads"):
        if settings[name] and not (settings[name].isdecimal() and 0 < int(settings[name]) <= 1024):
            raise LoopweaveError(f"{name} must be a whole number from 1 to 1024, not {settings[name]!r}")
    target = replace(
        target,
        vector_registers=max(int(settings["registers"] or target.vector_registers), 8),
        threads=int(settings["threads"] or target.threads),
    )
    if settings["bytes"]:
        if settings["bytes"] not in ("16", "32", "64"):
            raise LoopweaveError(f"a vector has 16, 32 or 64 bytes, not {settings['bytes']!r}")
        target = replace(target, vector_bytes=int(settings["bytes"]))
    return target


def _for_target(summary: str, step: Callable[..., None], *, on_module: bool = False) -> PassInfo:
    def make(settings: Settings) -> list[Pass]:
        bound = partial(step, target=_target_of(settings))
        return [ModulePass(bound) if on_module else bound]

    return PassInfo(summary, make, {"cpu": "host", "bytes": "", "registers": "", "threads": "2"})


def _gpu_products(settings: Settings) -> list[Pass]:
    return [ModulePass(partial(schedule_products, target=find_gpu(settings["gpu"])))]


def _krnl_lowering(settings: Settings) -> list[Pass]:
    is_checked = _is_on(settings["checked"])
    lowering = partial(convert_krnl_to_affine, checked=is_checked)
    if _is_on(settings["unroll"]):
        return [lowering, unroll_loops]
    return [lowering, check_unrolling] if is_checked else [lowering]


def _is_on(setting: str) -> bool:
    return setting not in ("false", "0")


def _convergence(settings: Settings) -> list[Pass]:
    return [ModulePass(partial(check_convergence, can_unmask=_is_on(settings["can-unmask"])))]


def _simt(settings: Settings) -> list[Pass]:
    lowering = partial(convert_gpu_to_simt, uses_analysis=_is_on(settings["uniformity"]))
    return [lift_branches, ModulePass(partial(check_convergence, can_unmask=True)), ModulePass(lowering)]


PASSES = {
    "expand-ops": _plain("Spell parallel loops, switches and rare arithmetic with common ops.", expand_ops),
    "unroll-swaps": _plain("Unroll a loop that swaps memrefs, so that each access names one.", unroll_swaps),
    "raise-to-affine": _plain("Make loops, ifs and accesses affine where their indices allow.", raise_to_affine),
    "resolve-sizes": _plain("Replace each size of a memref with the value that it came from.", resolve_sizes),
    "convert-krnl-to-affine": PassInfo(
        "Check krnl schedules and lower them to affine loops.", _krnl_lowering, {"checked": "true", "unroll": "true"}
    ),
    "convert-mapped-loops": _plain(
        "Turn loops that are mapped to blocks and threads into launches.", convert_mapped_loops
    ),
    "affine-loop-fusion": PassInfo(
        "Fuse loop nests, forward stores and shrink buffers.",
        _fusion,
        {"compute-tolerance": str(COMPUTE_TOLERANCE), "cautious": "false"},
    ),
    "test-loop-fusion": PassInfo(
        "Show the fusion analysis, as MLIR's test pass does.",
        lambda settings: [step for mode, step in TEST_MODES.items() if _is_on(settings[mode])],
        dict.fromkeys(TEST_MODES, "false"),
    ),
    "forward-stores": _plain("Replace loads with the values just stored.", forward_stores),
    "shrink-buffers": _plain("Shrink temporaries to what one iteration uses.", shrink_buffers),
    "remove-dead-code": _plain("Remove what cannot affect the outcome.", remove_dead_code),
    "check-bounds": _plain("Assert that accesses stay inside their memrefs.", check_bounds),
    "expand-math": _plain("Replace exp, log, erf and the like with arithmetic.", expand_math),
    "mark-device-code": _plain("Keep automatic schedules out of what launches call.", ModulePass(mark_device_code)),
    "simplify-loops": _plain("Write out short loops, and merge equal ops.", simplify_loops),
    "convert-ifs": _plain("Turn short branches on data into selects.", convert_ifs),
    "schedule-products": _for_target("Give matrix products register tiles.", schedule_products, on_module=True),
    "schedule-products-for-gpu": PassInfo("Give matrix products a GPU's tiles.", _gpu_products, {"gpu": DEFAULT_GPU}),
    "reorder-loops": _for_target("Distribute, interchange and tile loops to walk along memory.", reorder_loops),
    "tile-time": _for_target("Run several steps of a stencil on each tile.", tile_time),
    "fuse-windows": _plain("Fuse the stages of a filter with shifts and sliding windows.", fuse_windows),
    "split-loops": _plain("Cut loops at edges and at single dependences.", split_loops),
    "skew-loops": _plain("Run the diagonals of a serial nest on threads.", skew_loops),
    "parallelize-loops": _for_target("Mark independent loops, and cut reductions into chunks.", parallelize_loops),
    "parallelize-for-gpu": _for_target(
        "The same, for all the loops of a launch.", partial(parallelize_loops, for_gpu=True)
    ),
    "promote-scalars": _plain("Keep in registers the elements that a loop updates.", promote_scalars),
    "collapse-channels": _plain("Join a loop over pixels with that over their channels.", collapse_channels),
    "hoist-invariants": _plain("Move invariant loads and checks out of innermost loops.", hoist_invariants),
    "unroll-and-jam": _plain("Run a few iterations together through an inner loop.", unroll_and_jam),
    "vectorize": _for_target("Turn the best loop of each nest into vector code.", vectorize),
    "vectorize-written-loops": _for_target(
        "The same for unknown sizes, and divergent bodies.", vectorize_written_loops
    ),
    "map-loops-to-gpu": _plain("Turn each parallel nest into a launch.", ModulePass(map_loops_to_gpu)),
    "expand-remainder": _plain("Replace the remainder of floats with long division.", expand_remainder),
    "gpu-sink-constants": _plain("Copy the constants that a launch captures into it.", sink_constants),
    "gpu-kernel-outlining": _plain("Move each launch's body into a kernel.", ModulePass(outline_kernels)),
    "gpu-expand-collectives": _plain("Spell reductions across threads with shuffles.", expand_collectives),
    "lift-cf-to-scf": _plain("Turn branches between blocks into ifs and loops.", lift_branches),
    "print-uniformity": _plain("Remark on whether each value differs between threads.", ModulePass(print_uniformity)),
    "transform-unmasked": _plain("Check that unmasked functions do not diverge.", ModulePass(transform_unmasked)),
    "inline-unmasked": _plain("Inline unmasked functions between markers.", ModulePass(inline_unmasked)),
    "check-convergence": PassInfo("Refuse divergent barriers and shuffles.", _convergence, {"can-unmask": "true"}),
    "convert-gpu-to-simt": PassInfo("Turn kernels into masked vector code.", _simt, {"uniformity": "true"}),
    "convert-gpu-to-nvvm": _plain("Replace the gpu ops of kernels with nvvm ops.", ModulePass(convert_gpu_to_nvvm)),
}


def make_passes(name: str, words: list[str]) -> list[Pass]:
    """`words` are the pass's options, each `key` or `key=value`."""
    info, settings = PASSES[name], dict(PASSES[name].options)
    for word in words:
        key, has_value, value = word.partition("=")
        if key not in settings:
            raise LoopweaveError(
                f"--{name} has no option {key!r}", hint=f"its options are: {', '.join(settings) or 'none'}"
            )
        settings[key] = value if has_value else "true"
    return info.make(settings)


def passes_named(flags: Iterable[str]) -> list[Pass]:
    """Each is `name`, or `name=options`."""
    return [
        step for name, _, words in (flag.partition("=") for flag in flags) for step in make_passes(name, words.split())
    ]


@without_collecting()
def run_passes(module: ModuleOp, passes: Iterable[Pass]) -> None:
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
