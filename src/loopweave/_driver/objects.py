"""Turns a program's last MLIR stage into machine code, in pieces that are compiled side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import parts_for, runtime_object
from loopweave._codegen.llvm.frame import External
from loopweave._codegen.llvm.module import emit_units, link_text, share_out
from loopweave._codegen.llvm.text import Unit
from loopweave._driver.options import Options
from loopweave._ir.diagnostics import error_at
from loopweave._runtime.signature import Signature
from loopweave._target.cpu import Target

if TYPE_CHECKING:
    from loopweave._graph.nodes import CustomCall
    from loopweave._lowering.host.weights import Weights

# In lines. Such an entry function calls so many kernels that the time of its own instructions is lost among them.
_LONG_ENTRY = 2000


@dataclass(frozen=True)
class Loops:
    """A program from the stage `krnl` on."""

    module: ModuleOp
    entry: str
    signature: Signature
    weights: Weights | None = None
    handwritten: frozenset[str] | None = frozenset()
    """The functions that people wrote, or None for all of them."""
    custom_calls: tuple[CustomCall, ...] = ()
    written: tuple[bool, ...] | None = None
    """Which inputs a kernel written in Python changes in place."""
    externals: Mapping[str, External] = field(default_factory=dict)


def llvm_text_of(loops: Loops, options: Options) -> str:
    if options.target == "cuda":
        from loopweave._codegen.cuda.device import emit_device_code, link_device_text

        return link_device_text([*emit_device_code(loops.module, hosted=True).units.values()], options.gpu)
    return link_text(emit_units(loops.module, loops.entry, options.cpu, loops.handwritten), options.cpu)


def is_optimised(loops: Loops, options: Options, function: str = "") -> bool:
    """Whether LLVM's scalar optimisations run. The compiler's own loops, and masked vectors, gain nothing by them."""
    return options.target == "cpu" and (loops.handwritten is None or function in loops.handwritten)


def start_objects(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    objects = start_own_objects(loops, options, pool, workers)
    parts = parts_for(options.target) if options.placing.has_runtime else []
    return objects + [pool.submit(runtime_object, part, options.cpu) for part in parts]


def start_own_objects(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    """All but the runtime's."""
    generate = _generate_for_cuda if options.target == "cuda" else _generate_for_cpu
    return generate(loops, options, pool, workers)


def _object(units: Sequence[Unit], target: Target, optimises: bool = False, may_hurry: bool = False) -> bytes:
    text = link_text(units, target)
    hurries = may_hurry and text.count("\n") > _LONG_ENTRY
    return machine_code.generate(text, target, optimises=optimises, hurries=hurries)


def _generate_for_cpu(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    groups: dict[bool, list[Unit]] = {False: [], True: []}
    for unit in emit_units(
        loops.module, loops.entry, options.cpu, loops.handwritten, loops.externals, options.placing.tag
    ):
        groups[is_optimised(loops, options, unit.name)].append(unit)
    return [
        pool.submit(_object, share, options.cpu, optimises, may_hurry=bool(loops.externals) and not optimises)
        for optimises, units in groups.items()
        for share in share_out(units, workers)
    ]


def _generate_for_cuda(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    from loopweave._codegen.cuda.device import emit_device_code, link_device_text
    from loopweave._codegen.cuda.host import emit_cuda_host, model_table

    cpu, gpu = options.cpu, options.gpu
    device = emit_device_code(loops.module, hosted=True)
    if loops.written is None and loops.signature.returns_outputs and not device.units:
        raise error_at(loops.module, "nothing here would run on the GPU: there is no launch, and no parallel loop")
    shares = share_out([*device.units.values()], workers)
    images = [pool.submit(machine_code.generate, link_device_text(units, gpu), gpu, assembly=True) for units in shares]
    host = emit_cuda_host(loops.module, loops.entry, loops.signature, loops.written)

    def table() -> bytes:
        texts = [(units, image.result().decode()) for units, image in zip(shares, images)]
        return _object([model_table(host, device, texts, gpu)], cpu)

    return [pool.submit(_object, host.units, cpu), pool.submit(table)]
