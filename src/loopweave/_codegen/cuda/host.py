"""Emits the host's side of a program for a GPU. Its memrefs lie in device memory, and it launches kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from loopweave._analysis.effects import final_users, reachable_functions
from loopweave._codegen.cuda.device import DeviceCode
from loopweave._codegen.cuda.routines import Fact, Routine, State
from loopweave._codegen.llvm.emitter import Emitter
from loopweave._codegen.llvm.frame import WORKER, Frame, Program, passed_types
from loopweave._codegen.llvm.module import emit_host, function_named
from loopweave._codegen.llvm.text import FunctionText, Unit
from loopweave._codegen.word_routine import Word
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
    facts: dict[Fact, int]


def emit_cuda_host(module: ModuleOp, entry: str, signature: Signature) -> HostCode:
    program, kernels, function = (
        Program(hosted=True, allocator="lw_cuda"),
        dict[Operation, int](),
        function_named(module, entry),
    )
    units = emit_host(module, program, entry, lambda frame: _HostEmitter(frame, kernels))
    ops = [op for host in (function, *reachable_functions(function)) for op in host.walk()]
    buffers = len(signature.inputs) + len(signature.outputs) * (not signature.returns_outputs)
    facts = {
        Fact.IS_MANAGED: int(any(map(_touches_buffers, ops))),
        # A hand-written kernel may rely on an earlier one's success for more than its subscripts.
        Fact.WAITS: int(signature.returns_outputs),
        Fact.SLOTS: program.summaries[entry].slots + buffers,
        Fact.SIZES: len(signature.symbols),
    }
    return HostCode([*units, _entry_unit(function, program, signature, buffers)], list(kernels), facts)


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
        sizes = text.stack_slot("i64", 6)
        for n, size in enumerate((*op.grid, *op.block)):
            text.line(
                f"store i64 {frame.operand(size)}, ptr {text.compute(f'getelementptr i64, ptr {sizes}, i64 {n}')}"
            )
        state = text.compute(f"load ptr, ptr {text.call('ptr', 'lw_device_field', [WORKER])}")
        addresses = [text.compute(f"getelementptr i64, ptr {state}, i64 {State.STATUS.value}")]
        for kind, register in frame.send(op.arguments):
            addresses.append(text.stack_slot(kind, 1))
            text.line(f"store {kind} {register}, ptr {addresses[-1]}")
        table = text.stack_slot("ptr", len(addresses))
        for n, address in enumerate(addresses):
            text.line(f"store ptr {address}, ptr {text.compute(f'getelementptr ptr, ptr {table}, i64 {n}')}")
        shared = "0" if op.shared_bytes is None else text.compute(f"sext i32 {frame.operand(op.shared_bytes)} to i64")
        sizes, table = (text.compute(f"ptrtoint ptr {pointer} to i64") for pointer in (sizes, table))
        number = str(self.kernels.setdefault(op.kernel, len(self.kernels)))
        text.call("i64", "lw_cuda_launch", [WORKER, *(("i64", word) for word in (number, sizes, shared, table))])
        frame.leave_on_failure()


def _entry_unit(entry: func.FuncOp, program: Program, signature: Signature, buffers: int) -> Unit:
    """The words are an address and a size for each input, each output and the weights, then symbols, then results."""
    unit = Unit("lw_enter", ["@lw_slot_count = constant i64 0\n"])
    for name, routine, parameters in (
        ("lw_open", "open", [("ptr", "%weights"), ("i64", "%bytes")]),
        ("lw_close", "close", []),
        ("lw_cuda_scratch", "buffer", [("i64", "%slot"), ("i64", "%bytes")]),
        ("lw_cuda_borrow", "fresh_buffer", [("i64", "%bytes")]),
    ):
        gives_memory = name.startswith("lw_cuda")
        text = FunctionText(unit, ["ptr"] * gives_memory)
        words = [text.compute(f"ptrtoint ptr {r} to i64") if kind == "ptr" else r for kind, r in parameters]
        result = text.call("i64", f"lw_cuda_{routine}", [WORKER, *(("i64", word) for word in words)])
        results = [("ptr", text.compute(f"inttoptr i64 {result} to ptr"))] * gives_memory
        text.finish(f"@{name}", [WORKER, *parameters], results)

    r = Routine(unit)
    _run_once(r, entry, program, signature, buffers)
    r.text.finish("@lw_cuda_run", [WORKER, ("i64", "%words")], [("i64", "0")], "internal ")
    text = FunctionText(unit)
    text.call("i64", "lw_cuda_enter", [WORKER])
    text.call("i64", "lw_cuda_run", [WORKER, ("i64", text.compute("ptrtoint ptr %words to i64"))])
    text.call("i64", "lw_cuda_leave", [WORKER])
    text.finish("@lw_enter", [WORKER, ("ptr", "%words")])
    return unit


def _run_once(r: Routine, entry: func.FuncOp, program: Program, signature: Signature, buffers: int) -> None:
    name, kind, first_slot = entry.sym_name.data, entry.function_type, program.summaries[entry.sym_name.data].slots
    parameters = passed_types(kind.inputs)
    words = [r.load("%words", n) for n in range(len(parameters))]
    hosts, sizes = words[: 2 * buffers : 2], words[1 : 2 * buffers : 2]
    devices = [r.run("buffer", first_slot + n, size) for n, size in enumerate(sizes)]
    transfers = list(zip(devices, hosts, sizes))
    for transfer in transfers[: len(signature.inputs)]:
        r.run("upload", *transfer)
    r.leave_if_failed()
    words[: 2 * buffers + 1 : 2] = [*devices, r[State.WEIGHTS]]
    arguments = [(passed, r.pointer(word) if passed == "ptr" else word) for passed, word in zip(parameters, words)]

    def call() -> list[str]:
        return r.text.call_function(passed_types(kind.outputs), program.symbol(name), [WORKER, *arguments])

    if signature.returns_outputs:
        results = call()
        r.leave_if_failed()
        _return_copies(r, kind.outputs.data, results, r.at("%words", len(parameters)))
        return
    symbols = r.at("%words", 2 * buffers + 2)
    with r.when(r.run("replay", symbols), "eq"):
        call()
        r.run("record", symbols)
    for device, host, size in transfers[len(signature.inputs) :]:
        r.run("download", host, device, size)


def _return_copies(r: Routine, kinds: Sequence[Any], results: Sequence[str], words: str) -> None:
    position = 0
    for kind in kinds:
        pointer, *extents = results[position : position + len(passed_types([kind]))]
        size: Word = types.static_bytes(kind)
        for extent in extents:
            size = r("mul", size, extent)
        copy = r.word(r.text.call("ptr", "lw_borrow", [WORKER, ("i64", str(size))]))
        r.run("download", copy, r.word(pointer), size)
        for word in (copy, *extents):
            r.store(word, words, position)
            position += 1


def facts_unit(host: HostCode, device: DeviceCode, images: Sequence[tuple[Sequence[Unit], str]], target: Gpu) -> Unit:
    """What the runtime needs to know. `images` has each piece of PTX with the units that it was made from."""
    unit = Unit("lw_cuda_facts")
    image_of = {id(part): number for number, (parts, _) in enumerate(images) for part in parts}

    kernels = [(image_of[id(device.units[op.parent_op()])], unit.string(device.names[op])) for op in host.kernels]
    facts: dict[Fact, str | int] = {
        **host.facts,
        Fact.CAPABILITY: target.capability,
        Fact.IMAGE_COUNT: len(images),
        Fact.IMAGES: unit.table([unit.string(ptx) for _, ptx in images]),
        Fact.KERNEL_COUNT: len(kernels),
        Fact.KERNELS: unit.table([word for kernel in kernels for word in kernel]),
        Fact.ASSERT_MESSAGES: unit.table([*map(unit.string, device.assert_messages)]),
    }
    unit.table([facts[fact] for fact in Fact], "@lw_cuda_facts")
    return unit
