"""Turns a program's last MLIR stage into machine code, in pieces that are compiled side by side."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from loopweave._codegen.backend import machine_code
from loopweave._codegen.backend.runtime_objects import parts_for, runtime_object
from loopweave._codegen.cuda.device import emit_device_code, link_device_text
from loopweave._codegen.cuda.host import emit_cuda_host, model_table
from loopweave._codegen.llvm.module import emit_units, link_text, share_out
from loopweave._codegen.llvm.text import Unit
from loopweave._driver.options import Options
from loopweave._ir.diagnostics import error_at
from loopweave._lowering.host.weights import Weights
from loopweave._runtime.signature import Signature
from loopweave._target.cpu import Target


@dataclass(frozen=True)
class Loops:
    """A program from the stage `krnl` on."""

    module: ModuleOp
    entry: str
    signature: Signature
    weights: Weights


def llvm_text_of(loops: Loops, options: Options) -> str:
    if options.target == "cuda":
        return link_device_text([*emit_device_code(loops.module, hosted=True).units.values()], options.gpu)
    return link_text(emit_units(loops.module, loops.entry, options.cpu), options.cpu)


def start_objects(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    generate = _generate_for_cuda if options.target == "cuda" else _generate_for_cpu
    objects = generate(loops, options, pool, workers)
    return objects + [pool.submit(runtime_object, part, options.cpu) for part in parts_for(options.target)]


def _object(units: Sequence[Unit], target: Target) -> bytes:
    return machine_code.generate(link_text(units, target), target)


def _generate_for_cpu(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    shares = share_out(emit_units(loops.module, loops.entry, options.cpu), workers)
    return [pool.submit(_object, units, options.cpu) for units in shares]


def _generate_for_cuda(loops: Loops, options: Options, pool: Executor, workers: int) -> list[Future[bytes]]:
    cpu, gpu = options.cpu, options.gpu
    device = emit_device_code(loops.module, hosted=True)
    if loops.signature.returns_outputs and not device.units:
        raise error_at(loops.module, "nothing here would run on the GPU: there is no launch, and no parallel loop")
    shares = share_out([*device.units.values()], workers)
    images = [pool.submit(machine_code.generate, link_device_text(units, gpu), gpu, assembly=True) for units in shares]
    host = emit_cuda_host(loops.module, loops.entry, loops.signature)

    def table() -> bytes:
        texts = [(units, image.result().decode()) for units, image in zip(shares, images)]
        return _object([model_table(host, device, texts, gpu)], cpu)

    return [pool.submit(_object, host.units, cpu), pool.submit(table)]
