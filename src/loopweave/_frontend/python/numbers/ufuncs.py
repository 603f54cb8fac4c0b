"""NumPy's universal functions on scalars. NumPy itself says which types they compute in."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.numbers import complexes, floats, integers
from loopweave._frontend.python.numbers.conversions import converted
from loopweave._frontend.python.tracing.casts import cast_to, is_held_exactly
from loopweave._frontend.python.tracing.logic import both, choose, either, negate
from loopweave._frontend.python.tracing.tracer import Tracer, limits_of
from loopweave._frontend.python.tracing.values import (
    BOOL,
    INT,
    DType,
    Number,
    Refusal,
    Scalar,
    constant,
    is_supported,
    options_of,
)

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_PYTHON_TYPES = {"i": int, "f": float, "c": complex}
_TRUTH = ScalarKind(np.dtype(bool))


def _differ(b: Tracer, x: Scalar, y: Scalar) -> Scalar:
    return choose(b, x, negate(b, y), y)


_ALIKE: list[tuple[Callable[..., Scalar], tuple[str, ...]]] = [
    (either, ("add", "maximum", "fmax", "bitwise_or", "logical_or")),
    (both, ("multiply", "minimum", "fmin", "bitwise_and", "logical_and")),
    (_differ, ("not_equal", "bitwise_xor", "logical_xor")),
    (negate, ("invert", "logical_not")),
    (lambda b, x: x, ("absolute", "floor", "ceil", "trunc")),
]
_ON_TRUTHS: dict[str, Callable[..., Scalar]] = {
    **{name: operation for operation, names in _ALIKE for name in names},
    "equal": lambda b, x, y: negate(b, _differ(b, x, y)),
    "less": lambda b, x, y: both(b, negate(b, x), y),
    "greater": lambda b, x, y: both(b, x, negate(b, y)),
    "less_equal": lambda b, x, y: either(b, negate(b, x), y),
    "greater_equal": lambda b, x, y: either(b, x, negate(b, y)),
}
_TABLES = {"b": _ON_TRUTHS, "i": integers.OPERATIONS, "u": integers.OPERATIONS}
_TABLES |= {"f": floats.OPERATIONS, "c": complexes.OPERATIONS}


@functools.cache
def signature_of(name: str, kinds: tuple[ScalarKind, ...]) -> tuple[DType, ...]:
    """The types that the operands are converted to, and then the result's."""
    if name.startswith("logical_"):
        return (np.dtype(bool),) * (len(kinds) + 1)
    ufunc = getattr(np, name)
    given = [_PYTHON_TYPES.get(kind.dtype.kind, kind.dtype) if kind.is_weak else kind.dtype for kind in kinds]
    if all(kind.is_weak for kind in kinds):
        given = [kind.dtype for kind in kinds]
    try:
        dtypes = ufunc.resolve_dtypes((*given, None))
    except (TypeError, ValueError):
        dtypes = ()
    if not dtypes or not all(map(is_supported, dtypes)) or name not in _TABLES[dtypes[0].kind]:
        raise Refusal(f"np.{name} is not supported for {' and '.join(str(kind.dtype) for kind in kinds)}")
    return tuple(np.dtype(dtype.str) for dtype in dtypes)


def compute(b: Tracer, name: str, operands: Sequence[Scalar], kind: ScalarKind) -> Scalar:
    """The operands have been converted."""
    operands = [cast_to(b, operand, ScalarKind(operand.dtype, kind.is_weak)) for operand in operands]
    if len({operand.dtype for operand in operands}) > 1:
        return cast_to(b, _compare_mixed(b, name, *operands), kind)
    table = _TABLES[operands[0].dtype.kind]
    if name not in table:
        raise Refusal(f"this operation ({name}) is not supported for {operands[0].dtype}")
    return cast_to(b, table[name](b, *operands), kind)


def _compare_mixed(b: Tracer, name: str, x: Scalar, y: Scalar) -> Scalar:
    """One is a uint64, and the other an int64."""
    signed, unsigned = (x, y.kind) if x.dtype.kind == "i" else (y, x.kind)
    if_negative = constant(bool(getattr(np, name)(*((-1, 0) if signed is x else (0, -1)))))
    test = integers.compare(name, b, cast_to(b, x, unsigned), cast_to(b, y, unsigned))
    return choose(b, integers.compare("less", b, signed, Scalar(signed.kind, 0)), if_negative, test)


def folded(function: Callable[..., Any], operands: Sequence[Number]) -> Scalar | None:
    """The result for constants. An error is left to the run, which may never get here."""
    if not all(isinstance(operand, Scalar) and operand.is_constant for operand in operands):
        return None
    try:
        with np.errstate(all="ignore"):
            return constant(function(*(options_of(operand)[0].python_value for operand in operands)))
    except (ArithmeticError, ValueError, TypeError):
        return None


def operand_types(name: str, operands: Sequence[Scalar]) -> tuple[DType, ...]:
    """A comparison with a Python int is exact, even if the other's type cannot hold it."""
    *dtypes, result = signature_of(name, tuple(operand.kind for operand in operands))
    is_lossy = any(o.kind == INT and not is_held_exactly(o, dtype) for o, dtype in zip(operands, dtypes))
    if name in COMPARISONS and dtypes[0].kind in "iu" and is_lossy:
        dtypes = [o.dtype if o.dtype == np.uint64 else INT.dtype for o in operands]
    return *dtypes, result


def apply_ufunc(b: Tracer, name: str, *operands: Scalar) -> Scalar:
    *dtypes, result = operand_types(name, operands)
    if (found := folded(getattr(np, name), operands)) is not None:
        return found
    if name in COMPARISONS and dtypes[0].kind in "iu" and (verdict := beyond_range(name, operands, dtypes)) is not None:
        return Scalar(_TRUTH, verdict)
    values = [converted(b, o, ScalarKind(dtype), checks_numpy=False) for o, dtype in zip(operands, dtypes)]
    return compute(b, name, values, ScalarKind(result))


def beyond_range(name: str, operands: Sequence[Scalar], dtypes: Sequence[DType]) -> bool | None:
    """The outcome of a comparison with a constant that does not fit in 64 bits."""
    for operand, dtype in zip(operands, dtypes):
        low, high = limits_of(dtype)
        if operand.kind == INT and operand.is_constant and not low <= operand.data <= high:
            sides = [(1 if operand.data > 0 else -1) if other is operand else 0 for other in operands]
            return bool(getattr(np, name)(*sides))
    return None


def truth_of(b: Tracer, number: Number) -> Scalar:
    return cast_to(b, number, BOOL)
