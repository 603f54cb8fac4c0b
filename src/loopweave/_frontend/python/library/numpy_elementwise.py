"""NumPy's universal functions, and its other functions that work on each element."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from loopweave._frontend.python.arrays import indexing
from loopweave._frontend.python.arrays.elementwise import assign_result, elements_of, kept, mapped, universal
from loopweave._frontend.python.arrays.memory import copy_of, for_reuse, in_memory
from loopweave._frontend.python.arrays.products import matmul
from loopweave._frontend.python.arrays.views import view
from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.library.registry import call_named, call_routine, compiles, dtype_of
from loopweave._frontend.python.numbers import complexes
from loopweave._frontend.python.numbers.conversions import known_integer, number_of
from loopweave._frontend.python.numbers.ufuncs import apply_ufunc, truth_of
from loopweave._frontend.python.tracing.casts import cast_to, part_kind, real_and_imaginary, select
from loopweave._frontend.python.tracing.tracer import Tracer, limits_of
from loopweave._frontend.python.tracing.values import (
    INT,
    NONE,
    ZERO,
    Array,
    Choice,
    Computed,
    DType,
    Elements,
    Refusal,
    Scalar,
    Static,
    Tuple,
    Value,
    constant,
    integer,
    is_none,
)

_RELATIVE, _ABSOLUTE = constant(1e-5), constant(1e-8)


def into(b: Tracer, out: Value, result: Value) -> Value:
    """For the argument `out`."""
    if is_none(out):
        return result
    if not isinstance(out, Array):
        raise Refusal("'out' must be an array")
    return assign_result(b, out, result)


@compiles("numpy.ufunc", takes_choices=True)
def _ufunc(b: Tracer, function: Static, /, *operands: Value, out: Value = NONE, dtype: Value = NONE) -> Value:
    name, count = function.value.__name__, function.value.nin
    if len(operands) == count + 1 and is_none(out):
        operands, out = operands[:-1], operands[-1]
    if len(operands) != count:
        raise Refusal(f"np.{name} takes {count} operands")
    if not is_none(dtype):
        operands = tuple(call_named(b, "numpy.asarray", [operand, Static(dtype_of(dtype))], {}) for operand in operands)
    if name == "matmul":
        return into(b, out, matmul(b, *(elements_of(b, operand) for operand in operands)))
    if name == "divmod":
        operands = tuple(kept(b, operand) for operand in operands)
        return Tuple(tuple(kept(b, universal(b, part, *operands)) for part in ("floor_divide", "remainder")))
    if function.value.signature or function.value.nout > 1:
        raise Refusal(f"np.{name} cannot be called in a kernel")
    return into(b, out, universal(b, name, *operands))


@compiles("numpy.ufunc.outer")
def outer(b: Tracer, function: Static, lhs: Value, rhs: Value, /) -> Value:
    right = elements_of(b, rhs)
    left = view(b, in_memory(b, elements_of(b, lhs)), [Static(...), *[NONE] * len(right.shape)])
    return universal(b, function.value.__name__, left, for_reuse(b, right))


@compiles("numpy.ufunc.at")
def _at(b: Tracer, function: Static, array: Value, indices: Value, values: Value, /) -> Value:
    target, items = in_memory(b, elements_of(b, array)), indexing.items_of(indices)
    if not any(isinstance(item, Array | Computed | Tuple) for item in items):
        raise Refusal("this needs an array of subscripts")
    update = functools.partial(apply_ufunc, b, function.value.__name__)
    indexing.scatter(b, target, items, elements_of(b, values), update)
    return NONE


@compiles("numpy.ndarray.conj", "numpy.ndarray.conjugate")
def _conjugate(b: Tracer, x: Value) -> Value:
    if isinstance(x, Scalar):
        return complexes.conjugate(b, x) if x.dtype.kind == "c" else x
    return universal(b, "conjugate", x) if elements_of(b, x).dtype.kind == "c" else x


def _operand(b: Tracer, value: Value) -> Scalar | Elements:
    return value if isinstance(value, Scalar) else elements_of(b, value)


def common_type(*operands: Scalar | Elements) -> DType:
    is_weak = [isinstance(operand, Scalar) and operand.kind.is_weak for operand in operands]
    return np.result_type(*(o.dtype.type().item() if weak else o.dtype for o, weak in zip(operands, is_weak)))


@compiles("numpy.where")
def _where(b: Tracer, condition: Value, x: Value = NONE, y: Value = NONE, /) -> Value:
    if is_none(x) and is_none(y):
        return call_named(b, "numpy.nonzero", [condition], {})
    operands = [_operand(b, value) for value in (condition, x, y)]
    kind = ScalarKind(common_type(*operands[1:]))

    def pick(test: Scalar, yes: Scalar, no: Scalar) -> Scalar:
        return select(b, truth_of(b, test), cast_to(b, yes, kind), cast_to(b, no, kind))

    return mapped(b, kind.dtype, pick, *operands)


@compiles("numpy.clip", takes_choices=True)
def _clip(
    b: Tracer,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    out: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    result = a if isinstance(a, Choice) else elements_of(b, a)
    for name, limit in (("maximum", min if is_none(a_min) else a_min), ("minimum", max if is_none(a_max) else a_max)):
        if isinstance(limit, Scalar) and limit.kind == INT and not isinstance(a, Choice):
            limit = _within_type(b, limit, elements_of(b, a).dtype, name)
        result = result if is_none(limit) else universal(b, name, result, limit)  # type: ignore[assignment]
    return into(b, out, copy_of(b, a) if result is a and isinstance(a, Array) else result)


def _within_type(b: Tracer, limit: Scalar, dtype: DType, name: str) -> Scalar:
    """A limit that no element can pass has no effect."""
    if dtype.kind not in "iu" or dtype.itemsize == 8:
        return limit
    return cast_to(b, apply_ufunc(b, name, limit, integer(limits_of(dtype)[name == "minimum"])), INT)


@compiles("numpy.round", "numpy.around")
def _round(b: Tracer, a: Value, decimals: Value = ZERO, out: Value = NONE) -> Value:
    array, digits = elements_of(b, a), known_integer(b, decimals, "the number of decimals")
    if array.dtype.kind in "iu" and digits >= 0:
        return into(b, out, universal(b, "positive", array))
    if array.dtype.kind not in "fb" or abs(digits) > 308:
        raise Refusal(f"np.round to {digits} decimals is not supported for {array.dtype}")
    if not digits:
        return into(b, out, universal(b, "rint", array))
    there, back = ("multiply", "divide") if digits > 0 else ("divide", "multiply")
    scale = constant(10.0 ** abs(digits))
    return into(b, out, universal(b, back, universal(b, "rint", universal(b, there, array, scale)), scale))


def _part(number: int, b: Tracer, val: Value) -> Value:
    if isinstance(val, Scalar):
        return real_and_imaginary(val)[number]
    array = elements_of(b, val)
    if array.dtype.kind != "c" and number == 0:
        return array
    dtype = part_kind(ScalarKind(array.dtype)).dtype if array.dtype.kind == "c" else array.dtype
    found = mapped(b, dtype, lambda x: real_and_imaginary(x)[number], array, is_cheap=True)
    return replace(found, view_of=array.buffer) if isinstance(found, Computed) and isinstance(array, Array) else found


compiles("numpy.real")(functools.partial(_part, 0))
compiles("numpy.imag")(functools.partial(_part, 1))


@compiles("numpy.angle")
def _angle(b: Tracer, z: Value) -> Value:
    z = kept(b, z)
    return universal(b, "arctan2", _part(1, b, z), _part(0, b, z))


def _each(routine: str, dtype: DType, b: Tracer, *operands: Value) -> Value:
    def compute(*scalars: Scalar) -> Scalar:
        return cast_to(b, number_of(b, call_routine(b, routine, *scalars)), ScalarKind(dtype))

    return mapped(b, dtype, compute, *(_operand(b, operand) for operand in operands))


@compiles("numpy.isclose")
def _isclose(b: Tracer, x: Value, y: Value, /, rtol: Value = _RELATIVE, atol: Value = _ABSOLUTE) -> Value:
    return _each("is_near", np.dtype(bool), b, x, y, rtol, atol)


@compiles("numpy.allclose")
def _allclose(b: Tracer, x: Value, y: Value, /, rtol: Value = _RELATIVE, atol: Value = _ABSOLUTE) -> Value:
    return call_named(b, "builtins.bool", [call_named(b, "numpy.all", [_isclose(b, x, y, rtol, atol)], {})], {})


@compiles("numpy.nan_to_num")
def _nan_to_num(b: Tracer, x: Value, /, *, nan: Value = ZERO, posinf: Value = NONE, neginf: Value = NONE) -> Value:
    array = elements_of(b, x)
    if array.dtype.kind != "f":
        raise Refusal("np.nan_to_num takes floats here")
    largest = float(np.finfo(array.dtype).max)
    high, low = constant(largest) if is_none(posinf) else posinf, constant(-largest) if is_none(neginf) else neginf
    return _each("without_specials", array.dtype, b, array, nan, high, low)


@compiles("numpy.sinc")
def _sinc(b: Tracer, x: Value) -> Value:
    return _each("sinc", np.result_type(elements_of(b, x).dtype, 1.0), b, x)
