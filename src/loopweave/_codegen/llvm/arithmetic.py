"""LLVM instructions for the arith, math and vector ops that do not touch memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation

from loopweave._codegen.llvm.dot_products import emit_dot_product
from loopweave._codegen.llvm.text import FunctionText, literal, overload, type_name, with_lanes
from loopweave._ir import types
from loopweave._ir.dialects.arith_ops import CmpfOp, CmpiOp

_INSTRUCTIONS = {
    "addf": "fadd", "subf": "fsub", "mulf": "fmul", "divf": "fdiv", "remf": "frem", "negf": "fneg",
    "addi": "add", "subi": "sub", "muli": "mul", "divsi": "sdiv", "divui": "udiv", "remsi": "srem",
    "remui": "urem", "andi": "and", "ori": "or", "xori": "xor", "shli": "shl", "shrsi": "ashr", "shrui": "lshr",
}  # fmt: skip
_CASTS = {
    "extf": "fpext", "truncf": "fptrunc", "extsi": "sext", "extui": "zext", "trunci": "trunc",
    "sitofp": "sitofp", "uitofp": "uitofp", "fptosi": "fptosi", "fptoui": "fptoui", "bitcast": "bitcast",
}  # fmt: skip
_INTRINSICS = {
    "maximumf": "maximum", "minimumf": "minimum", "maxnumf": "maxnum", "minnumf": "minnum",
    "maxsi": "smax", "minsi": "smin", "maxui": "umax", "minui": "umin",
    "absf": "fabs", "sqrt": "sqrt", "floor": "floor", "ceil": "ceil", "roundeven": "roundeven",
    "round": "round", "trunc": "trunc", "fma": "fma", "copysign": "copysign", "ctpop": "ctpop",
}  # fmt: skip
_REDUCTIONS = {
    "maximumf": "fmaximum", "minimumf": "fminimum", "maxnumf": "fmax", "minnumf": "fmin",
    "maxsi": "smax", "minsi": "smin", "maxui": "umax", "minui": "umin",
}  # fmt: skip


def constant(attribute: Any, kind: Attribute) -> str:
    if not isinstance(attribute, DenseIntOrFPElementsAttr):
        return literal(attribute.value.data, kind)
    return _vector_literal(attribute.get_values(), kind)


def _vector_literal(values: Sequence[float], kind: Attribute) -> str:
    items = [f"{type_name(types.element_of(kind))} {literal(value, kind)}" for value in values]
    return f"splat ({items[0]})" if len(set(items)) == 1 else f"<{', '.join(items)}>"


def _flags(op: Operation) -> str:
    flags: Any = op.properties.get("fastmath")
    return "".join(sorted(f"{flag.value} " for flag in flags.data)) if flags else ""


def emit_arithmetic(text: FunctionText, op: Operation, values: Sequence[str]) -> str | None:
    """The register that holds the op's result, or None if there is no such op here."""
    dialect, _, name = op.name.partition(".")
    kind = op.results[0].type
    result = type_name(kind)
    operands = [(type_name(operand.type), value) for operand, value in zip(op.operands, values)]
    if op.name == "host.dot":
        return emit_dot_product(text, op, values)
    if op.name == "host.opaque":
        return text.call(result, f"llvm.arithmetic.fence.{overload(kind)}", operands)
    if op.name == "host.clock":
        return text.call("i64", "lw_clock", [])
    if dialect not in ("arith", "math"):
        return _vector_op(text, op, name, operands) if dialect == "vector" else None
    if name in _INSTRUCTIONS:
        return text.compute(f"{_INSTRUCTIONS[name]} {_flags(op)}{result} {', '.join(values)}")
    if name in _INTRINSICS:
        return text.call(result, f"llvm.{_INTRINSICS[name]}.{overload(kind)}", operands, flags=_flags(op))
    if isinstance(op, CmpfOp | CmpiOp):
        return text.compute(f"{name[-1]}cmp {op.predicate_name} {operands[0][0]} {', '.join(values)}")
    if name == "select":
        return text.compute(f"select {', '.join(map(' '.join, operands))}")
    if name in ("floordivsi", "ceildivsi"):
        return _rounded_quotient(text, kind, values, 1 if name == "ceildivsi" else -1)
    if name in ("absi", "cttz", "ctlz"):
        return text.call(result, f"llvm.{name.removesuffix('i')}.{overload(kind)}", [*operands, ("i1", "false")])
    if name in ("index_cast", "index_castui"):
        growth = types.bits_of(kind) - types.bits_of(op.operands[0].type)
        if growth == 0:
            return values[0]
        name = "trunci" if growth < 0 else "extui" if name.endswith("ui") else "extsi"
    if name in _CASTS:
        converted = text.compute(f"{_CASTS[name]} {' '.join(operands[0])} to {result}")
        # Out of range these give poison, which could undo a later check on an index.
        return text.compute(f"freeze {result} {converted}") if name.startswith("fpto") else converted
    return None


def _rounded_quotient(text: FunctionText, kind: Attribute, values: Sequence[str], toward: int) -> str:
    """A zero divisor counts as 1: a size divided by zero belongs to an empty tensor, and is never used."""
    name, test, (lhs, rhs) = type_name(kind), with_lanes("i1", types.lanes_of(kind)), values
    is_zero = text.compute(f"icmp eq {name} {rhs}, zeroinitializer")
    rhs = text.compute(f"or {name} {rhs}, {text.compute(f'zext {test} {is_zero} to {name}')}")
    rest = text.compute(f"srem {name} {lhs}, {rhs}")
    signs = text.compute(f"xor {name} {rest}, {rhs}")
    falls_short = text.compute(f"icmp {'sge' if toward > 0 else 'slt'} {name} {signs}, zeroinitializer")
    adjusts = text.compute(f"and {test} {falls_short}, {text.compute(f'icmp ne {name} {rest}, zeroinitializer')}")
    amount = text.compute(f"{'zext' if toward > 0 else 'sext'} {test} {adjusts} to {name}")
    return text.compute(f"add {name} {text.compute(f'sdiv {name} {lhs}, {rhs}')}, {amount}")


def _broadcast(text: FunctionText, element: str, value: str, lanes: int) -> str:
    kind = with_lanes(element, lanes)
    if not value.startswith("%"):
        return f"splat ({element} {value})"
    first = text.compute(f"insertelement {kind} poison, {element} {value}, i64 0")
    return text.compute(f"shufflevector {kind} {first}, {kind} poison, <{lanes} x i32> zeroinitializer")


def _vector_op(text: FunctionText, op: Any, name: str, operands: Sequence[tuple[str, str]]) -> str | None:
    kind = op.results[0].type
    result, lanes = type_name(kind), types.lanes_of(kind) or 1
    if name == "broadcast" and not types.lanes_of(op.operands[0].type):
        return _broadcast(text, *operands[0], lanes)
    if name == "bitcast":
        return text.compute(f"bitcast {' '.join(operands[0])} to {result}")
    if name == "fma":
        return text.call(result, f"llvm.fma.{overload(kind)}", operands)
    if name == "shuffle" and operands[0][0] == operands[1][0]:
        picks = ", ".join(f"i32 {max(lane, 0)}" for lane in op.mask.get_values())
        return text.compute(
            f"shufflevector {' '.join(operands[0])}, {' '.join(operands[1])}, <{lanes} x i32> <{picks}>"
        )
    if name == "create_mask":
        count = text.call("i64", "llvm.smin.i64", [operands[0], ("i64", str(lanes))])
        count = text.call("i64", "llvm.smax.i64", [("i64", count), ("i64", "0")])
        limits = _broadcast(text, "i32", text.compute(f"trunc i64 {count} to i32"), lanes)
        positions = _vector_literal(range(lanes), types.integer(32))
        return text.compute(f"icmp slt <{lanes} x i32> {positions}, {limits}")
    if name in ("extract", "insert") and len(op.static_position) == 1:
        lane = operands[-1][1] if op.dynamic_position else op.static_position.get_values()[0]
        moved = ", ".join(map(" ".join, operands[:1] if name == "extract" else operands[1::-1]))
        return text.compute(f"freeze {result} {text.compute(f'{name}element {moved}, i64 {lane}')}")
    if name == "from_elements":
        built = "poison"
        for lane, element in enumerate(operands):
            built = text.compute(f"insertelement {result} {built}, {' '.join(element)}, i64 {lane}")
        return built
    if name == "reduction" and (len(operands) == 1 or (types.is_float(kind) and op.kind.data.value in ("add", "mul"))):
        how = op.kind.data.value
        if types.is_float(kind) and how in ("add", "mul"):
            start = operands[1:] or [(result, literal(-0.0 if how == "add" else 1.0, kind))]
            how, operands = f"f{how}", [*start, operands[0]]
        intrinsic = f"llvm.vector.reduce.{_REDUCTIONS.get(how, how)}.{overload(op.operands[0].type)}"
        return text.call(result, intrinsic, operands, flags=_flags(op))
    return None
