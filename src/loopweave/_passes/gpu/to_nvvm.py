"""`--convert-gpu-to-nvvm`: replaces the gpu ops inside each `gpu.module`.

Kernels become functions with the attribute `gpu.kernel`, and their workgroup memory becomes globals. Loops,
arithmetic and memrefs stay as they are, because the emitter writes LLVM text straight from those.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, DictionaryAttr, ModuleOp, UnitAttr, f32, i32, i64
from xdsl.ir import SSAValue

from loopweave._analysis.effects import buffer_of, final_users, is_memref, untraced_memref
from loopweave._analysis.gpu.ranges import range_of
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder, segments
from loopweave._ir.build.copier import erase
from loopweave._ir.build.number import Number
from loopweave._ir.dialects import gpu, nvvm
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.dialects.llvm_ops import Range
from loopweave._ir.nesting import Function, all_of, device_modules, functions_in, scope_of
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.gpu.collectives import declare_workgroup_memory, expand_collectives
from loopweave._support.symbolic import symbol

_REGISTERS = {"gpu.thread_id": "tid", "gpu.block_dim": "ntid", "gpu.block_id": "ctaid", "gpu.grid_dim": "nctaid"}
_UNCHANGING = DictionaryAttr({"llvm.noalias": UnitAttr(), "llvm.readonly": UnitAttr()})


def convert_gpu_to_nvvm(module: ModuleOp) -> None:
    launches: dict[object, list[gpu.LaunchFuncOp]] = {}
    for launch in all_of(gpu.LaunchFuncOp, module):
        launches.setdefault(launch.kernel, []).append(launch)
    for owner in device_modules(module):
        for function in functions_in(owner):
            if not all_of(gpu.LaunchOp, function):
                expand_collectives(function)
                remove_dead_code(function)
                _convert_ops(function)
            if isinstance(function, gpu.FuncOp):
                _convert_function(function, launches.get(function, []))


def _convert_ops(function: Function) -> None:
    b = Builder(function)
    for op in [op for op in function.walk() if op.name.startswith("gpu.")]:
        if op.name in _REGISTERS or op.name == "gpu.lane_id":
            b.move_before(op)
            erase(op, [_read_register(b, op)])
        elif op.name == "gpu.barrier":
            b.move_before(op)
            b.create("nvvm.barrier0")
            erase(op)
        elif op.name == "gpu.shuffle":
            b.move_before(op)
            erase(op, _shuffle(b, op))


def _read_register(b: Builder, op: Any) -> SSAValue:
    low, last = map(int, range_of(symbol(op.results[0])))
    if low == last:
        return b.index(low)
    name = f"{_REGISTERS[op.name]}.{op.get('dimension').data}" if op.name in _REGISTERS else "laneid"
    # A range is of signed numbers, and may wrap around.
    limits = {"range": Range(f"i32, {low}, {last + 1 if last + 1 < 2**31 else -(2**31)}")}
    return b.value("arith.index_castui", b.value(nvvm.REGISTER + name, to=i32, properties=limits), to=types.INDEX)


def _shuffle(b: Builder, op: Any) -> list[SSAValue]:
    """A lane whose source lies outside the first `width` keeps its own value."""
    value, offset, width = op.operands
    mode, last = op.get("mode").data, Number(b, width) - 1
    lane = Number(b, b.value(nvvm.REGISTER + "laneid", to=i32))
    distance = Number(b, offset) & (SUBGROUP_SIZE - 1)
    sources = {"xor": lambda: lane.op("arith.xori", distance), "up": lambda: lane - distance}
    source = (sources | {"down": lambda: lane + distance, "idx": lambda: distance})[mode]()
    is_valid = source.compare("", "sge", 0) if mode == "up" else source.compare("", "sle", last)

    def move(word: SSAValue) -> SSAValue:
        operands = b.constant(-1, i32), word, offset, b.constant(0, i32) if mode == "up" else last.value
        kind = {"kind": nvvm.ShuffleKind("bfly" if mode == "xor" else mode)}
        return b.value("nvvm.shfl.sync", *operands, to=word.type, properties=kind)

    return [_by_words(Number(b, value), move).value, is_valid.value]


def _by_words(x: Number, move: Callable[[SSAValue], SSAValue]) -> Number:
    """Applies what takes only 32 bits to a value of any size."""
    b, kind = x.b, x.value.type
    if lanes := types.lanes_of(kind):
        places = ({"static_position": DenseArrayBase.from_list(i64, [lane])} for lane in range(lanes))
        parts = (Number(b, b.value("vector.extract", x.value, to=x.element, properties=place)) for place in places)
        return Number(b, b.value("vector.from_elements", *(_by_words(part, move).value for part in parts), to=kind))
    if kind in (i32, f32):
        return Number(b, move(x.value))
    if types.is_float(kind):
        return _by_words(x.as_integer(), move).as_float()
    if x.bits < 32:
        return _by_words(x.convert("arith.extui", i32), move).convert("arith.trunci", kind)
    low, high = (
        _by_words(half.convert("arith.trunci", i32), move).convert("arith.extui", kind) for half in (x, x >> 32)
    )
    return low | (high << 32)


def _is_unchanging(kernel: gpu.FuncOp, number: int, launches: list[gpu.LaunchFuncOp]) -> bool:
    """Whether no launch can write an argument's memory, which lets its loads move and use the read-only cache."""

    def is_only_read(argument: SSAValue) -> bool:
        return all((access := access_of(user)) and not access.writes for user in final_users(argument))

    written = [n for n, argument in enumerate(kernel.args) if is_memref(argument) and not is_only_read(argument)]
    for launch in launches:
        host, buffers = scope_of(launch), [*map(buffer_of, launch.arguments)]
        if (
            isinstance(host, gpu.LaunchOp)
            or untraced_memref(host)
            or any(buffers[n] is buffers[number] for n in written)
        ):
            return False
    return bool(launches) and is_memref(kernel.args[number])


def _convert_function(kernel: gpu.FuncOp, launches: list[gpu.LaunchFuncOp]) -> None:
    b, entry = Builder(kernel), kernel.body.blocks[0]
    assert entry.first_op is not None and kernel.parent is not None
    b.move_before(entry.first_op)
    b.location = kernel.location
    buffers = [declare_workgroup_memory(b, a.type, f"{kernel.sym_name.data}_shared") for a in kernel.workgroup]
    buffers += [b.value("memref.alloca", to=argument.type, properties=segments(0, 0)) for argument in kernel.private]
    for argument, buffer in zip(entry.args[len(kernel.args) :], buffers):
        argument.replace_all_uses_with(buffer)
        entry.erase_arg(argument)
    for op in [op for op in kernel.walk() if op.name == "gpu.return"]:
        b.move_before(op)
        b.create("func.return", op.operands)
        erase(op)
    marks = [
        _UNCHANGING if _is_unchanging(kernel, n, launches) else DictionaryAttr({}) for n in range(len(kernel.args))
    ]
    function = func.FuncOp(
        kernel.sym_name.data,
        kernel.function_type,
        kernel.detach_region(kernel.body),
        arg_attrs=ArrayAttr(marks) if _UNCHANGING in marks else None,
    )
    function.location = kernel.location
    kept = ("known_block_size", gpu.KERNEL, "nvvm.kernel", *nvvm.LAUNCH_BOUNDS)
    function.attributes = {key: value for key in kept if (value := kernel.get(key)) is not None}
    kernel.parent.insert_op_before(function, kernel)
    erase(kernel)
