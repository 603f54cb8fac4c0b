"""Emits device code as NVVM IR: LLVM IR with NVIDIA's intrinsics, address spaces and kernel annotations."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, i32
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from loopweave._analysis.effects import ALLOCATIONS, BARRIERS, reachable_functions
from loopweave._codegen.cuda.intrinsics import range_of, translate_nvvm_op
from loopweave._codegen.llvm.addressing import Register
from loopweave._codegen.llvm.attributes import argument_marks, launch_bounds
from loopweave._codegen.llvm.dialect import emit_llvm_symbol, translate_llvm_op
from loopweave._codegen.llvm.emitter import Emitter
from loopweave._codegen.llvm.frame import WORKER, Frame, Program, dense, passed_types
from loopweave._codegen.llvm.memory import escapes
from loopweave._codegen.llvm.module import callees_first, emit_body, global_contents, link_text
from loopweave._codegen.llvm.text import Unit, quoted, stored_type
from loopweave._ir import types
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import gpu, llvm, nvvm
from loopweave._ir.dialects.memref_ops import GlobalOp
from loopweave._ir.nesting import Module, blocks_in, device_modules, symbol_name
from loopweave._support.symbolic import Dim, symbol
from loopweave._target.gpu import Gpu

_DYNAMIC_SHARED = "lw_dynamic_shared"
_PTX_NAME = re.compile(r"[A-Za-z][\w$]*|[_$][\w$]+", re.ASCII)
_KERNEL = re.compile(r'^define [\w ]*ptx_kernel void (@"[^"]*")', re.MULTILINE)


@dataclass
class DeviceCode:
    units: dict[Operation | None, Unit] = field(default_factory=dict)
    """For each module."""
    names: dict[Operation, str] = field(default_factory=dict)
    assert_messages: list[str] = field(default_factory=list)
    """A thread that fails stores its assert message's number, from 1, in the status word that it was handed."""


@dataclass
class _DeviceProgram(Program):
    names: dict[str, str] = field(default_factory=dict)

    def symbol(self, name: str) -> str:
        return quoted(self.names[name])


def emit_device_code(module: ModuleOp, *, hosted: bool, for_ptx: bool = True) -> DeviceCode:
    """Hosted kernels take the address of a status word before their arguments."""
    owners = [owner for owner in device_modules(module) if owner is not module or not hosted]
    code = DeviceCode(names=_unique_names([op for owner in owners for op in owner.ops], for_ptx))
    for owner in owners:
        names = {str(symbol_name(op)): code.names[op] for op in owner.ops if op in code.names}
        code.units[owner] = _module_unit(owner, _DeviceProgram(hosted, names=names), code.assert_messages)
    return code


def _unique_names(ops: Sequence[Operation], for_ptx: bool) -> dict[Operation, str]:
    """Modules become one, so their names must differ. PTX has no way to quote one."""
    symbols = {op: name for op in ops if (name := symbol_name(op)) is not None}
    names = {op: name for op, name in symbols.items() if op.name.endswith("func") and not blocks_in(op)}
    taken = {_DYNAMIC_SHARED, *names.values()}
    for op in sorted(symbols, key=lambda op: not gpu.is_kernel(op)):
        if op not in names:
            stem = symbols[op]
            if (for_ptx and not _PTX_NAME.fullmatch(stem)) or not stem or "\0" in stem or stem.startswith("llvm."):
                stem = "_" + re.sub(r"\W", "_", stem or "_", flags=re.ASCII)
            options = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count()))
            names[op] = next(name for name in options if name not in taken)
            taken.add(names[op])
    return names


def link_device_text(units: Sequence[Unit], target: Gpu) -> str:
    text = link_text(units, target)
    kernels = [f'!{n} = !{{ptr {_bare(name)}, !"kernel", i32 1}}' for n, name in enumerate(_KERNEL.findall(text), 1)]
    listing = f"!nvvm.annotations = !{{{', '.join(f'!{n + 1}' for n in range(len(kernels)))}}}"
    return (
        re.sub(r'(?<![\w"])@"[^"\n]*"', lambda match: _bare(match[0]), text)
        + "\n".join(([listing] if kernels else []) + kernels)
        + "\n"
    )


def _bare(name: str) -> str:
    """Without its quotes, as LLVM prints a name that needs none."""
    return f"@{name[2:-1]}" if re.fullmatch(r'@"[A-Za-z_$][\w$.]*"', name, re.ASCII) else name


def _header(op: Operation) -> tuple[str, str]:
    """What stands before and after a function's signature."""
    if not gpu.is_kernel(op):
        return "", "#0"
    bounds, block = launch_bounds(op), op.get_attr_or_prop("known_block_size")
    if not bounds and isinstance(block, DenseArrayBase) and any(inner.name in BARRIERS for inner in op.walk()):
        # Or ptxas may spill a tile's registers to fit in one more block.
        bounds["nvvm.minctasm"] = [1]
    if isinstance(block, DenseArrayBase) and min(block.get_values(), default=0) > 0 and "nvvm.reqntid" not in bounds:
        bounds.setdefault("nvvm.maxntid", [*map(int, block.get_values())])
    return "ptx_kernel ", " ".join(["#0", *(_bound_text(name, numbers) for name, numbers in bounds.items())])


def _bound_text(name: str, numbers: Sequence[int]) -> str:
    name = "nvvm.maxclusterrank" if name == "nvvm.cluster_max_blocks" else name
    return f'"{name}"="{",".join(map(str, numbers))}"' if numbers else f'"{name}"'


def _is_shared(op: GlobalOp) -> bool:
    return gpu.is_workgroup(op.type) or gpu.IN_WORKGROUP in op.attributes


def _module_unit(owner: Module, program: _DeviceProgram, assert_messages: list[str]) -> Unit:
    unit = Unit(symbol_name(owner) or "device")
    for op in owner.ops:
        if isinstance(op, llvm.FuncOp | llvm.GlobalOp):
            if program.hosted:
                raise error_at(op, "a kernel that loopweave launches cannot be written in the llvm dialect")
            part = emit_llvm_symbol(op, program.symbol, [translate_nvvm_op], *_header(op))
            unit.definitions += part.definitions
            unit.declarations |= part.declarations
        elif isinstance(op, GlobalOp):
            size = types.static_bytes(op.type)
            contents = f"(3) global [{size} x i8] undef" if _is_shared(op) else f"(1) global {global_contents(op)}"
            unit.definitions.append(f"@{program.symbol(op.sym_name.data)} = internal addrspace{contents}, align 16\n")
    for function in callees_first(owner, program, None):
        frame, parameters, results = emit_body(function, unit, program, lambda f: _DeviceEmitter(f, assert_messages))
        if gpu.is_kernel(function):
            _check_kernel(function)
        convention, marks = _header(function)
        is_exported = gpu.is_kernel(function) or not program.hosted
        marked = zip(parameters, ([""] if program.hosted else []) + _parameter_marks(function))
        frame.text.finish(
            f"@{program.symbol(function.sym_name.data)}",
            [(kind + mark, register) for (kind, register), mark in marked],
            results,
            convention if is_exported else "internal ",
            marks,
        )
    return unit


def _parameter_marks(function: func.FuncOp) -> list[str]:
    marks = []
    for number, kind in enumerate(function.function_type.inputs):
        first, *sizes = passed_types([kind])
        marks += [argument_marks(function, number) if first == "ptr" else "", *("" for _ in sizes)]
    return marks


def _check_kernel(kernel: func.FuncOp) -> None:
    reached = [op for function in (kernel, *reachable_functions(kernel)) for op in function.walk()]
    found = {_global_of(op) for op in reached if op.name == "memref.get_global"}
    shared = sum(-(-types.static_bytes(op.type) // 16) * 16 for op in found if _is_shared(op))
    private = sum(types.static_bytes(op.results[0].type) for op in reached if op.name in ALLOCATIONS)
    words = sum(max(len(passed_types([k])), types.lanes_of(k) or 1) for k in kernel.function_type.inputs)
    for what, size, limit in (
        ("static workgroup memory", shared, Gpu.MAX_STATIC_SHARED_BYTES),
        ("private memory for each thread", private, Gpu.MAX_LOCAL_BYTES),
        ("arguments", 8 * (words + 1), Gpu.MAX_PARAMETER_BYTES),
    ):
        if size > limit:
            raise error_at(kernel, f"this kernel has {size} bytes of {what}, and a GPU allows {limit}")
    if kernel.function_type.outputs:
        raise error_at(kernel, "a kernel returns nothing")


def _global_of(op: Any) -> GlobalOp:
    found = SymbolTable.lookup_symbol(op, op.name_)
    assert isinstance(found, GlobalOp)
    return found


class _DeviceEmitter(Emitter):
    """Pointers are generic. LLVM finds their address spaces again from where they stem."""

    def __init__(self, frame: Frame, assert_messages: list[str]) -> None:
        super().__init__(frame)
        self.assert_messages = assert_messages

    def op(self, op: Any) -> None:
        frame, text, name = self.frame, self.text, op.name
        if name.startswith(("nvvm.", "llvm.")):
            registers = [*map(frame.operand, op.operands)]
            translate = translate_nvvm_op if name.startswith("nvvm.") else translate_llvm_op
            if (result := translate(text, op, registers)) is None:
                raise error_at(op, f"cannot translate '{name}' to LLVM IR")
            frame.receive(op.results, [result])
        elif name == "arith.index_castui" and nvvm.REGISTERS.get(getattr(op.input.owner, "name", "")) == i32:
            low, high = range_of(op.input.owner) if op.input.owner.get("range") else (0, 0)
            wide = text.compute(f"zext i32 {frame.operand(op.input)} to i64")
            frame.values[op.result] = symbol(Register(wide, (low, high - 1) if 0 <= low < high else (0, 2**32 - 1)))
        elif name in ALLOCATIONS:
            self._allocate(op)
        elif name == "memref.get_global":
            found, kind = _global_of(op), op.results[0].type
            if frame.program.hosted and not _is_shared(found) and found.constant is None:
                raise error_at(op, "a kernel can use only constant globals, since it has its own copy of them")
            self._bind_symbol(
                op, frame.program.symbol(found.sym_name.data), 3 if _is_shared(found) else 1, kind.get_shape()
            )
        elif name == "gpu.dynamic_shared_memory":
            text.unit.declarations[_DYNAMIC_SHARED] = (
                f"@{_DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align 16"
            )
            size = text.call("i32", "llvm.nvvm.read.ptx.sreg.dynamic_smem_size", [])
            self._bind_symbol(op, _DYNAMIC_SHARED, 3, [symbol(Register(text.compute(f"zext i32 {size} to i64")))])
        elif name == "cf.assert":
            self._require(frame.operand(op.arg), op.msg.data)
        elif name == "arith.remf":
            raise error_at(op, "a GPU cannot take the remainder of vectors")
        elif name not in ("memref.dealloc", "memref.prefetch"):
            super().op(op)

    def _bind_symbol(self, op: Operation, name: str, space: int, sizes: Sequence[Dim]) -> None:
        with self.text.hoisted_to(0):
            pointer = self.text.compute(f"addrspacecast ptr addrspace({space}) @{name} to ptr")
        self.frame.values[op.results[0]] = dense(pointer, op.results[0].type, sizes)

    def _allocate(self, op: Operation) -> None:
        kind = op.results[0].type
        if op.operands or not types.is_dense(kind) or gpu.is_workgroup(kind) or escapes(op):
            raise error_at(op, "a thread can allocate only private memory of a static shape, for use within one block")
        pointer = self.text.stack_slot(stored_type(kind), types.static_bytes(kind) // types.bytes_of(kind))
        self.frame.values[op.results[0]] = dense(pointer, kind, types.fill_in(types.shape_of(kind), iter(())))

    def _require(self, condition: str, assert_message: str) -> None:
        """A trap would spoil the GPU for the whole process, so under a host the thread only reports, and ends."""
        text = self.text
        with text.leaving_if(text.compute(f"xor i1 {condition}, true")):
            if not self.frame.program.hosted:
                text.call("void", "llvm.trap", [])
                return
            if assert_message not in self.assert_messages:
                self.assert_messages.append(assert_message)
            earlier = text.compute(f"load volatile i32, {' '.join(WORKER)}")
            with text.only_if(text.compute(f"icmp eq i32 {earlier}, 0")):
                text.line(f"store volatile i32 {self.assert_messages.index(assert_message) + 1}, {' '.join(WORKER)}")
            text.call("void", "llvm.nvvm.exit", [])
