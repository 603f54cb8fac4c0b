"""Emits the host's side of a program for a GPU. Its memrefs lie in device memory, and it launches kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from loopweave._analysis.effects import final_users, reachable_functions
from loopweave._codegen.cuda.device import DeviceCode
from loopweave._codegen.llvm.emitter import Emitter
from loopweave._codegen.llvm.frame import WORKER, Frame, Program, passed_types
from loopweave._codegen.llvm.module import emit_host, entry_unit, function_named
from loopweave._codegen.llvm.text import Typed, Unit
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import gpu
from loopweave._runtime.signature import Signature
from loopweave._target.gpu import Gpu


@dataclass(frozen=True)
class HostCode:
    units: list[Unit]
    kernels: list[Operation]
    """In the order in which launches number them."""
    signature: Signature
    is_managed: bool
    """Whether host code touches the buffers too."""
    slots: int
    results: Sequence[Attribute]
    written: Sequence[bool] | None
    """Which inputs a kernel written in Python changes in place."""


def emit_cuda_host(module: ModuleOp, entry: str, signature: Signature, written: Sequence[bool] | None) -> HostCode:
    program, function = Program(hosted=True, allocator="lw_cuda", polls=True), function_named(module, entry)
    kernels: dict[Operation, int] = {}
    units = emit_host(module, program, entry, lambda frame: _HostEmitter(frame, kernels))
    ops = [op for host in (function, *reachable_functions(function)) for op in host.walk()]
    is_managed = any(map(_touches_buffers, ops))
    # Some GPUs forbid the host to touch managed memory while any kernel runs. The limit on dynamic workgroup memory is
    # set for a kernel, not for a launch.
    takes_turns = is_managed or any(isinstance(op, gpu.LaunchFuncOp) and op.shared_bytes is not None for op in ops)
    units.append(entry_unit(module, entry, program, device="lw_cuda", takes_turns=takes_turns))
    slots, results = program.summaries[entry].slots, function.function_type.outputs.data
    return HostCode(units, list(kernels), signature, is_managed, slots, results, written)


def _touches_buffers(op: Operation) -> bool:
    return access_of(op) is not None or op.name in ("memref.copy", "memref.atomic_rmw")


class _HostEmitter(Emitter):
    def __init__(self, frame: Frame, kernels: dict[Operation, int]) -> None:
        super().__init__(frame)
        self.kernels = kernels

    def op(self, op: Any) -> None:
        if isinstance(op, gpu.LaunchFuncOp):
            self._launch(op)
        elif op.name == "memref.get_global" and not all(
            _touches_buffers(user) or user.name == "memref.dim" for user in final_users(op.results[0])
        ):
            raise error_at(op, "a global lies in the host's memory, so it cannot be passed on; copy it first")
        else:
            super().op(op)

    def _launch(self, op: gpu.LaunchFuncOp) -> None:
        frame, text = self.frame, self.text
        sizes = self._on_stack("i64", [frame.operand(size) for size in (*op.grid, *op.block)])
        addresses = [self._on_stack(kind, [register]) for kind, register in frame.send(op.arguments)]
        # The runtime fills in the first, by which a kernel reports a failure.
        parameters = self._on_stack("ptr", ["null", *addresses])
        shared = "0" if op.shared_bytes is None else text.compute(f"sext i32 {frame.operand(op.shared_bytes)} to i64")
        number = str(self.kernels.setdefault(op.kernel, len(self.kernels)))
        arguments: list[Typed] = [WORKER, ("i64", number), ("ptr", sizes), ("i64", shared), ("ptr", parameters)]
        text.call("void", "lw_cuda_launch", arguments)
        frame.leave_on_failure()

    def _on_stack(self, kind: str, values: Sequence[str]) -> str:
        array = self.text.stack_slot(kind, len(values))
        for number, value in enumerate(values):
            place = self.text.compute(f"getelementptr {kind}, ptr {array}, i64 {number}") if number else array
            self.text.line(f"store {kind} {value}, ptr {place}")
        return array


def model_table(host: HostCode, device: DeviceCode, images: Sequence[tuple[Sequence[Unit], str]], target: Gpu) -> Unit:
    """The `lw_cuda_model` of native/cuda.c. `images` has each piece of PTX with the units that it was made from."""
    unit, signature = Unit("lw_cuda_model"), host.signature
    image_of = {id(part): number for number, (parts, _) in enumerate(images) for part in parts}
    kernels: list[str | int] = []
    for op in host.kernels:
        kernels += [image_of[id(device.units[op.parent_op()])], unit.string(device.names[op])]
    results: list[int] = []
    for kind in host.results:
        results += [types.static_bytes(kind), len(passed_types([kind])) - 1] if types.is_dense(kind) else [0, -1]
    handed_outputs = 0 if signature.returns_outputs else len(signature.outputs)
    # A hand-written kernel may rely on an earlier one's success for more than its subscripts.
    waits_for_each_launch = signature.returns_outputs and (host.is_managed or bool(device.assert_messages))
    fields: list[str | int] = [
        *(
            target.capability,
            int(host.is_managed),
            int(signature.returns_outputs),
            int(waits_for_each_launch),
            host.slots,
        ),
        *(len(signature.inputs), handed_outputs, len(signature.symbols)),
        *(len(host.results), unit.table(results)),
        0 if host.written is None else unit.table([int(is_written) for is_written in host.written]),
        *(len(images), unit.table([unit.string(ptx) for _, ptx in images])),
        *(len(host.kernels), unit.table(kernels)),
        unit.table([*map(unit.string, device.assert_messages)]),
        *(unit.table([*Gpu.MAX_GRID, *Gpu.MAX_BLOCK, Gpu.MAX_THREADS]), unit.string(Gpu.LAUNCH_LIMITS)),
    ]
    unit.table(fields, "@lw_cuda_model")
    return unit
