"""The scalar ops that `Map` and `Reduce` apply, and their values on constants."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopweave._graph.nodes import DType
from loopweave._support.symbolic import Dim, maximum, minimum, provably_different, provably_le

_FLOATS, _INTEGERS, _NUMBERS, _BITS, _ANY = "f", "iu", "fiu", "biu", "bfiuV"
BF16_NAN = 0x7FC0


class Undecided(Exception):
    """The op has no value at compile time."""


@dataclass(frozen=True)
class ScalarOp:
    kinds: str
    """The NumPy dtype kinds that it takes."""
    on_arrays: Callable[..., Any]
    on_sizes: Callable[..., Dim] | None = None
    compares: bool = False
    gives: DType | None = None
    """Where that is not the operands' type."""


def _refuse_zero(divisor: NDArray[Any]) -> None:
    if divisor.dtype.kind != "f" and not divisor.all():
        raise Undecided


def _divide(lhs: NDArray[Any], rhs: NDArray[Any]) -> Any:
    _refuse_zero(rhs)
    return lhs / rhs if lhs.dtype.kind == "f" else (lhs - np.fmod(lhs, rhs)) // rhs


def _remainder(lhs: NDArray[Any], rhs: NDArray[Any]) -> Any:
    _refuse_zero(rhs)
    return np.fmod(lhs, rhs)


def _to_bf16(x: NDArray[np.float32]) -> Any:
    bits = np.asarray(x).view(np.uint32)
    return np.where(np.isnan(x), BF16_NAN, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def _decide(holds: bool, fails: bool) -> int:
    if not holds and not fails:
        raise Undecided
    return int(holds)


def _size_le(lhs: Dim, rhs: Dim) -> int:
    return _decide(provably_le(lhs, rhs), provably_le(rhs + 1, lhs))


def _on_naturals(op: Callable[[Dim, Dim], Dim]) -> Callable[[Dim, Dim], Dim]:
    """Flooring and truncating division agree only where nothing is negative."""

    def guarded(lhs: Dim, rhs: Dim) -> Dim:
        _decide(provably_le(0, lhs) and provably_le(0, rhs) and rhs != 0, False)
        return op(lhs, rhs)

    return guarded


_FLOAT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil, "round": np.rint, "pow": np.power,
    "exp": np.exp, "expm1": np.expm1, "log": np.log, "log1p": np.log1p,
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh,
    "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh,
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
}  # fmt: skip

SCALAR_OPS: dict[str, ScalarOp] = {
    # Converts to the node's type; between equal types it copies.
    "cast": ScalarOp(_ANY, lambda value: value, lambda value: value),
    "bitcast": ScalarOp(_ANY, lambda value: value),
    # The bits of the nearest bfloat16.
    "to_bf16": ScalarOp(_FLOATS, _to_bf16, gives=np.dtype(np.uint16)),
    "select": ScalarOp(_ANY, np.where, lambda test, yes, no: yes if test else no),
    "add": ScalarOp(_NUMBERS, np.add, operator.add),
    "sub": ScalarOp(_NUMBERS, np.subtract, operator.sub),
    "mul": ScalarOp(_NUMBERS, np.multiply, operator.mul),
    "div": ScalarOp(_NUMBERS, _divide, _on_naturals(operator.floordiv)),
    "rem": ScalarOp(_NUMBERS, _remainder, _on_naturals(operator.mod)),
    "max": ScalarOp(_ANY, np.maximum, maximum),
    "min": ScalarOp(_ANY, np.minimum, minimum),
    "neg": ScalarOp(_NUMBERS, np.negative, operator.neg),
    "abs": ScalarOp(_NUMBERS, np.abs, lambda value: maximum(value, -value)),
    "and": ScalarOp(_BITS, np.bitwise_and),
    "or": ScalarOp(_BITS, np.bitwise_or),
    "xor": ScalarOp(_BITS, np.bitwise_xor),
    "shl": ScalarOp(_INTEGERS, np.left_shift),
    "shr": ScalarOp(_INTEGERS, np.right_shift),
    "eq": ScalarOp(_ANY, np.equal, lambda a, b: _decide(a == b, provably_different(a, b)), compares=True),
    "ne": ScalarOp(_ANY, np.not_equal, lambda a, b: _decide(provably_different(a, b), a == b), compares=True),
    "lt": ScalarOp(_NUMBERS, np.less, lambda a, b: _size_le(a + 1, b), compares=True),
    "le": ScalarOp(_NUMBERS, np.less_equal, _size_le, compares=True),
} | {name: ScalarOp(_FLOATS, function) for name, function in _FLOAT_FUNCTIONS.items()}


def identity_of(op: str, dtype: DType) -> float:
    """What a reduction of no elements gives."""
    if op in ("add", "dot", "mul"):
        return int(op == "mul")
    if dtype.kind == "b":
        return op == "min"
    if dtype.kind == "f":
        return math.inf if op == "min" else -math.inf
    return int(np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min)
