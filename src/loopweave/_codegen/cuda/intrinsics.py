"""The intrinsic behind each op of the nvvm dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loopweave._codegen.llvm.text import FunctionText, Typed, overload, type_name
from loopweave._ir import types
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import nvvm
from loopweave._ir.dialects.nvvm.attributes import SHARED, is_set, number_of, space_of, word_of
from loopweave._ir.dialects.nvvm.matrices import MatrixOp

_ZERO = ("i32", "0")
_TENSOR_MAP_BYTES = "128"
# Where an op is not named as its intrinsic is.
_NAMES = {
    "read.ptx.sreg.total.smem.size": "read.ptx.sreg.total_smem_size",
    "read.ptx.sreg.dynamic.smem.size": "read.ptx.sreg.dynamic_smem_size",
    "fence.mbarrier.init": "fence.mbarrier_init.release.cluster",
    "wgmma.fence.aligned": "wgmma.fence.sync.aligned",
    "wgmma.commit.group.sync.aligned": "wgmma.commit_group.sync.aligned",
    "mbarrier.test.wait": "mbarrier.test.wait.scope.cta.space.cta",
}
_FENCES = {"cta": "membar.cta", "cluster": "fence.sc.cluster", "gpu": "membar.gl", "sys": "membar.sys"}


def translate_nvvm_op(text: FunctionText, op: Any, registers: Sequence[str]) -> str | None:
    if not op.name.startswith("nvvm."):
        return None
    name, arguments = op.name.removeprefix("nvvm."), [*zip(map(type_name, op.operand_types), registers)]
    result = type_name(op.results[0].type) if op.results else "void"
    if name == "breakpoint":
        return text.call("void", "llvm.debugtrap", [])
    if name == "elect.sync":
        pair = text.call("{i32, i1}", "llvm.nvvm.elect.sync", arguments or [("i32", "-1")])
        return text.compute(f"extractvalue {{i32, i1}} {pair}, 1")
    if name == "barrier" and op.results:
        return _reducing_barrier(text, word_of(op, "reductionOp"), registers[0])
    if name.startswith("dot.accumulate."):
        arguments[:2] = [("i32", text.compute(f"bitcast {' '.join(packed)} to i32")) for packed in arguments[:2]]
    promise = ""
    if op.name in nvvm.REGISTERS and op.get("range") is not None and (ends := range_of(op)) != (-1, -1):
        promise = f"range({result} {ends[0]}, {ends[1]}) "
    return text.call(result, f"llvm.nvvm.{_intrinsic(op, name)}", _arguments(op, name, arguments), flags=promise)


def range_of(register: Any) -> tuple[int, int]:
    """The least value of a special register, and one past its greatest, as signed numbers.

    As in LLVM, the ends are equal only as two zeros, for no value, or as two of -1, for any.
    """
    half = 2 ** (types.bits_of(register.results[0].type) - 1)
    try:
        kind, *ends = register.get("range").data.split(",")
        low, high = ((int(end) + half) % (2 * half) - half for end in ends if -half <= int(end) < 2 * half)
        if kind.strip() == str(register.results[0].type) and (low != high or low in (0, -1)):
            return low, high
    except ValueError:
        pass
    raise error_at(register, f"a range is written as <{register.results[0].type}, LOW, HIGH>, with two different ends")


def _reducing_barrier(text: FunctionText, how: str, predicate: str) -> str:
    arguments = [_ZERO, ("i1", text.compute(f"icmp ne i32 {predicate}, 0"))]
    total = text.call("i32" if how == "popc" else "i1", f"llvm.nvvm.barrier.cta.red.{how}.aligned.all", arguments)
    return total if how == "popc" else text.compute(f"zext i1 {total} to i32")


def _suffix(op: Any, flag: str, word: str = "") -> str:
    return f".{word or flag}" if is_set(op, flag) else ""


def _intrinsic(op: Any, name: str) -> str:
    if isinstance(op, MatrixOp):
        return op.variant()
    kind = word_of(op, "kind")
    shared = ".shared" if op.operands and space_of(op.operands[0].type) == SHARED else ""
    match name:
        case "barrier0" | "barrier":
            return f"barrier.cta.sync.aligned.{'count' if len(op.operands) == 2 else 'all'}"
        case "barrier.arrive":
            return "barrier.cta.arrive.aligned.count"
        case "cluster.arrive" | "cluster.arrive.relaxed" | "cluster.wait":
            return f"barrier.{name}{_suffix(op, 'aligned')}"
        case "shfl.sync":
            return f"shfl.sync.{kind}.{overload(op.operands[1].type)}{'p' if is_set(op, nvvm.WITH_VALIDITY) else ''}"
        case "vote.sync":
            return f"vote.{kind}.sync"
        case "match.sync":
            return f"match.{kind}.sync.{overload(op.operands[1].type)}{'p' if kind == 'all' else ''}"
        case "redux.sync":
            return f"redux.sync.{kind}{_suffix(op, 'abs')}{_suffix(op, 'nan', 'NaN')}"
        case "griddepcontrol":
            return f"griddepcontrol.{kind.replace('_', '.')}"
        case "setmaxregister":
            return f"setmaxnreg.{word_of(op, 'action')[:3]}.sync.aligned.u32"
        case "pmevent":
            return "pm.event.mask"
        case "cp.async.shared.global":
            zero_fill = ".s" if len(op.operands) == 3 else ""
            return f"cp.async.{word_of(op, 'modifier')}.shared.global.{number_of(op, 'size')}{zero_fill}"
        case "cp.async.bulk.wait_group":
            return f"cp.async.bulk.wait.group{_suffix(op, 'read')}"
        case "wgmma.wait.group.sync.aligned":
            return "wgmma.wait_group.sync.aligned"
        case "cp.async.mbarrier.arrive" | "mbarrier.init" | "mbarrier.inval" | "mbarrier.arrive":
            return f"{name}{_suffix(op, 'noinc')}{shared}"
        case "mbarrier.arrive.nocomplete":
            return f"mbarrier.arrive.noComplete{shared}"
        case "memory.barrier":
            return _FENCES[word_of(op, "scope")]
        case "fence.proxy.release" | "fence.proxy.acquire":
            return f"fence.proxy.tensormap_generic.{name.removeprefix('fence.proxy.')}.{word_of(op, 'scope')}"
        case "mapa":
            return "mapa.shared.cluster" if shared else name
        case "st.bulk":
            return "st.bulk.shared.cta" if shared else name
        case "convert.float.to.tf32":
            saturation = ".satfinite" if word_of(op, "sat") == "satfinite" else ""
            return f"f2tf32.{word_of(op, 'rnd')}{_suffix(op, 'relu')}{saturation}"
        case "dot.accumulate.2way" | "dot.accumulate.4way":
            return f"idp{name[-4]}a.{word_of(op, 'a_type')[0]}.{word_of(op, 'b_type')[0]}"
    return _NAMES.get(name, name)


def _arguments(op: Any, name: str, operands: list[Typed]) -> list[Typed]:
    match name:
        case "barrier0" | "barrier":
            return operands or [_ZERO]
        case "barrier.arrive":
            return [_ZERO, *operands][-2:]
        case "setmaxregister":
            return [("i32", str(number_of(op, "regCount")))]
        case "pmevent":
            mask = number_of(op, "maskedEventId") if op.get("eventId") is None else 1 << number_of(op, "eventId")
            return [("i16", str((mask + 2**15) % 2**16 - 2**15))]
        case "cp.async.wait.group":
            return [("i32", str(number_of(op, "n")))]
        case "cp.async.bulk.wait_group" | "wgmma.wait.group.sync.aligned":
            return [("i64" if name.startswith("wgmma") else "i32", str(number_of(op, "group")))]
        case "fence.proxy.acquire" if operands[1][1] != _TENSOR_MAP_BYTES:
            raise error_at(op, f"the size must be the constant {_TENSOR_MAP_BYTES}")
        case "st.bulk":
            return [*operands, ("i64", "0")]
        case "dot.accumulate.2way":
            return [*operands[:2], ("i1", "true" if is_set(op, "b_hi") else "false"), operands[2]]
    return operands
