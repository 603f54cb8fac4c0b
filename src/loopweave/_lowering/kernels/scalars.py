"""The arith and math ops for each of the graph's scalar ops."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, SSAValue

from loopweave._dispatch.kernels import Step
from loopweave._graph.nodes import FLOAT32, INT32, DType
from loopweave._ir import types
from loopweave._ir.build.builder import Builder, fastmath
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.encodings import as_float32, rounded_to
from loopweave._target.cpu import Target
from loopweave._target.dot_products import instruction_for

# The op for floats, for signed integers and for unsigned ones.
_BINARY = {
    "add": ("addf", "addi", "addi"),
    "sub": ("subf", "subi", "subi"),
    "mul": ("mulf", "muli", "muli"),
    "div": ("divf", "divsi", "divui"),
    "rem": ("remf", "remsi", "remui"),
    "max": ("maximumf", "maxsi", "maxui"),
    "min": ("minimumf", "minsi", "minui"),
    "and": ("", "andi", "andi"),
    "or": ("", "ori", "ori"),
    "xor": ("", "xori", "xori"),
    "shl": ("", "shli", "shli"),
    "shr": ("", "shrsi", "shrui"),
}
_PREDICATES = {
    "eq": ("oeq", "eq", "eq"),
    "ne": ("une", "ne", "ne"),
    "lt": ("olt", "slt", "ult"),
    "le": ("ole", "sle", "ule"),
}
_FLAGS = {"addf": "contract", "subf": "contract", "mulf": "contract", "maximumf": "nsz", "minimumf": "nsz"}
_MATH_NAMES = {"pow": "powf", "round": "roundeven", "abs": "absf"}
_CHEAP = {*_BINARY, *_PREDICATES, "cast", "bitcast", "select", "neg", "abs", "sqrt", "floor", "ceil", "round"}
# A select joins its comparison as a minimum or a maximum, or becomes a mask.
_FREE = {"bitcast", "select"}


def instructions_of(op: str) -> int:
    """Roughly how much code the op becomes."""
    return 0 if op in _FREE else 1 if op in _CHEAP else 20


def _column(dtype: DType) -> int:
    return {"f": 0, "i": 1}.get(dtype.kind, 2)


def lower_scalar(
    b: Builder, op: str, values: Sequence[SSAValue], source: DType, result: DType, assert_message: str = ""
) -> SSAValue:
    """`source` is the type of the last operand. `assert_message` is the error for a zero integer divisor."""
    x = Number(b, values[0])
    if op == "cast":
        return _cast(x, source, result).value
    if op == "bitcast":
        if "b" in (source.kind, result.kind):
            return _cast(x, source, result).value
        kind = types.from_dtype(result)
        return x.value if kind == x.value.type else x.convert("arith.bitcast", kind).value
    if op == "to_bf16":
        return rounded_to(x, types.integer(16)).value
    if op == "select":
        return b.select(*values)
    if op in _PREDICATES:
        return b.compare(_PREDICATES[op][_column(source)], *values)
    if op in _BINARY:
        return _binary(op, x, Number(b, values[1]), source, assert_message).value
    if op == "neg":
        return (-x if source.kind == "f" else 0 - x).value
    if op == "abs" and source.kind != "f":
        return x.op("arith.maxsi", 0 - x).value if source.kind == "i" else x.value
    return b.value(f"math.{_MATH_NAMES.get(op, op)}", *values)


def multiply_add(
    b: Builder, step: Step, factors: Sequence[SSAValue], dtypes: Sequence[DType], total: SSAValue, target: Target | None
) -> SSAValue:
    """One more term of a contraction."""
    if not step.packing:
        if step.dtype == FLOAT32:
            factors = [as_float32(Number(b, factor)).value for factor in factors]
        return lower_scalar(
            b, "add", [total, lower_scalar(b, "mul", factors, step.dtype, step.dtype)], step.dtype, step.dtype
        )
    factors = [_cast(Number(b, factor), dtype, INT32).value for factor, dtype in zip(factors, dtypes)]
    return packed_dot(b, step.packing, factors, total, target)


def packed_dot(b: Builder, kind: str, factors: Sequence[SSAValue], total: SSAValue, target: Target | None) -> SSAValue:
    properties: dict[str, Attribute] = {"kind": StringAttr(kind)}
    if target is not None and (name := instruction_for(kind, target)):
        properties |= {"intrinsic": StringAttr(name), "lanes": IntegerAttr(target.lanes(4), i64)}
    return b.value("host.dot", *factors, total, properties=properties)


def _binary(op: str, x: Number, y: Number, dtype: DType, assert_message: str) -> Number:
    name = _BINARY[op][_column(dtype)]
    if op in ("max", "min") and _is_ordinary_float(y.value):
        # One instruction, where the op that looks for a NaN on both sides takes three.
        return x.at_least(y) if op == "max" else x.at_most(y)
    if name in _FLAGS:
        return Number(x.b, x.b.value(f"arith.{name}", x.value, y.value, properties=fastmath(_FLAGS[name])))
    if assert_message:
        x.b.require(y.differs(0).value, assert_message)
    if name in ("divsi", "remsi"):
        # The least integer divided by -1 traps.
        negates = y.equals(-1)
        return x.op(f"arith.{name}", y.unless(negates, 1)).unless(negates, 0 - x if op == "div" else 0)
    if op in ("shl", "shr"):
        beyond = y.compare("", "uge", x.bits)
        return x.op(f"arith.{name}", y & (x.bits - 1)).unless(beyond, x >> (x.bits - 1) if name == "shrsi" else 0)
    return x.op(f"arith.{name}", y)


def _is_ordinary_float(value: SSAValue) -> bool:
    owner = value.owner
    return (
        isinstance(owner, arith.ConstantOp)
        and isinstance(owner.value, FloatAttr)
        and not math.isnan(owner.value.value.data)
    )


def _cast(x: Number, source: DType, result: DType) -> Number:
    kind = types.from_dtype(result)
    bits = types.bits_of(kind)
    if kind == x.value.type:
        return x
    if result.kind == "b":
        return x.differs(0)
    if source.kind == "f":
        if result.kind == "f":
            return x.resized(bits)
        # Through a wide integer, so that a value beyond a narrow type wraps around as it does in C.
        wide = 32 if bits < 32 or (bits, result.kind) == (32, "i") else 64
        x = x.convert("arith.fptoui" if (bits, result.kind) == (64, "u") else "arith.fptosi", types.integer(wide))
        return x if wide == bits else x.convert("arith.trunci", kind)
    if result.kind == "f":
        return x.convert("arith.sitofp" if source.kind == "i" else "arith.uitofp", kind)
    if bits < x.bits:
        return x.convert("arith.trunci", kind)
    return x.convert("arith.extsi" if source.kind == "i" else "arith.extui", kind)
