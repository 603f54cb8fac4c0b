"""Replaces the math ops that no processor has an instruction for with arithmetic."""

from __future__ import annotations

from collections.abc import Callable

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.build.number import Number
from loopweave._ir.nesting import Function, walk
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.math import functions

_EXPANSIONS: dict[str, Callable[..., Number]] = {
    f"math.{name}": getattr(functions, name)
    for name in (
        *("exp", "expm1", "log", "log1p", "powf", "erf", "sin", "cos", "tan", "asin", "acos", "atan"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "rsqrt", "exp2", "log2", "log10"),
        *("atan2", "cbrt"),
    )
}


def expand_math(function: Function) -> None:
    """Half precision is computed in float32."""
    builder = Builder(function)
    found = [op for op in walk(function) if op.name in _EXPANSIONS and types.is_number_or_vector(op.results[0].type)]
    for op in found:
        builder.move_before(op)
        operands = [Number(builder, operand) for operand in op.operands]
        bits = operands[0].bits
        result = _EXPANSIONS[op.name](*(operand.resized(max(bits, 32)) for operand in operands))
        erase(op, [result.resized(bits).value])
    if found:
        remove_dead_code(function)
