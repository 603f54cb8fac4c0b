"""The intrinsic behind each op of the nvvm dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import f32, i32

from loopweave._codegen.llvm.text import FunctionText, overload, type_name
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import nvvm

_BARRIER = "barrier.cta.sync.aligned.all"


def translate_nvvm_op(text: FunctionText, op: Any, registers: Sequence[str]) -> str | None:
    if not op.name.startswith("nvvm."):
        return None
    name, arguments = _intrinsic(op), [(type_name(kind), r) for kind, r in zip(op.operand_types, registers)]
    promise = ""
    if op.name in nvvm.REGISTERS and op.get("range") is not None:
        promise = "range(i32 {}, {}) ".format(*range_of(op))
    result = type_name(op.results[0].type) if op.results else "void"
    return text.call(result, f"llvm.nvvm.{name}", [("i32", "0")] if name == _BARRIER else arguments, flags=promise)


def range_of(register: Any) -> tuple[int, int]:
    """The least value of a special register, and one past its greatest, as a signed number."""
    try:
        kind, low, high = register.get("range").data.split(",")
        if kind == "i32" and int(low) != int(high) and all(-(2**31) <= int(end) < 2**31 for end in (low, high)):
            return int(low), int(high)
    except ValueError:
        pass
    raise error_at(register, "a range is written as <i32, LOW, HIGH>, and holds at least one number")


def _intrinsic(op: Any) -> str:
    match op.name.removeprefix("nvvm."):
        case "barrier0" | "barrier":
            return _BARRIER
        case "shfl.sync":
            paired = "p" if op.get(nvvm.WITH_VALIDITY) is not None else ""
            return f"shfl.sync.{op.get('kind').data}.{overload(op.operands[1].type)}{paired}"
        case "vote.sync":
            return f"vote.{op.get('kind').data}.sync"
        case "convert.float.to.tf32":
            relu = op.get("relu") is not None and op.get("relu").value.data
            if op.get("rnd") != nvvm.Rounding("rna") or op.get("sat") not in (None, nvvm.Saturation("none")) or relu:
                raise error_at(op, "only plain rounding to nearest, 'rna', can be translated")
            return "f2tf32.rna"
        case "mma.sync":
            return _mma(op)
        case name:
            return str(name)


def _mma(op: Any) -> str:
    for depth in (4, 8):
        wanted = nvvm.mma_properties(depth)
        is_alike = all(
            str(op.get(key)).replace(" ", "") == str(value).replace(" ", "") for key, value in wanted.items()
        )
        if (
            is_alike
            and op.operand_types == (*[i32] * (3 * depth // 4), *[f32] * 4)
            and op.result_types == (nvvm.TF32_SUMS,)
        ):
            return f"mma.m16n8k{depth}.row.col.tf32"
    raise error_at(op, "only products in tf32, of shape m16n8k8 or m16n8k4, row by column, can be translated")
