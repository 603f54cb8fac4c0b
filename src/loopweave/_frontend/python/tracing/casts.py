"""Conversions between types of scalars that cannot fail, as NumPy's `astype` makes them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from loopweave._frontend.python.interface import ScalarKind
from loopweave._frontend.python.tracing.logic import all_hold, choose, either, negate
from loopweave._frontend.python.tracing.tracer import I64, Tracer, limits_of
from loopweave._frontend.python.tracing.values import Choice, DType, Number, Scalar, options_of
from loopweave._ir import types
from loopweave._support.symbolic import Expr


def part_kind(kind: ScalarKind) -> ScalarKind:
    return ScalarKind(np.dtype(f"f{kind.dtype.itemsize // 2}"), kind.is_weak)


def real_and_imaginary(number: Scalar) -> tuple[Scalar, Scalar]:
    if number.dtype.kind != "c":
        return number, zero(number.kind)
    if not number.is_constant:
        return number.data[0], number.data[1]
    return Scalar(part_kind(number.kind), number.data.real), Scalar(part_kind(number.kind), number.data.imag)


def complex_of(kind: ScalarKind, real: Scalar, imaginary: Scalar) -> Scalar:
    if real.is_constant and imaginary.is_constant:
        return Scalar(kind, complex(real.data, imaginary.data))
    return Scalar(kind, (replace(real, kind=part_kind(kind)), replace(imaginary, kind=part_kind(kind))))


def zero(kind: ScalarKind) -> Scalar:
    return Scalar(kind, kind.dtype.type().item())


def select(b: Tracer, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar:
    """The two are of one kind."""
    if yes.dtype.kind != "c":
        return choose(b, condition, yes, no)
    parts = zip(real_and_imaginary(yes), real_and_imaginary(no))
    return complex_of(yes.kind, *(choose(b, condition, *pair) for pair in parts))


def _converted(number: complex, dtype: DType) -> complex:
    if dtype.kind == "b":
        return bool(number)
    if dtype.kind in "iu":
        low, high = limits_of(dtype)
        whole = int(number.real) if isinstance(number, int) or np.isfinite(number.real) else 0
        return (whole - low) % (high - low + 1) + low
    with np.errstate(all="ignore"):
        converted: complex = dtype.type(number if dtype.kind == "c" else float(number.real)).item()
    return converted


def is_held_exactly(scalar: Scalar, dtype: DType) -> bool:
    if scalar.is_constant:
        converted = _converted(scalar.data, dtype)
        return bool(converted == scalar.data or (converted != converted and scalar.data != scalar.data))
    loses_digits = scalar.dtype.kind in "iu" and scalar.dtype.itemsize == 8 and dtype.kind in "fc"
    return bool(np.can_cast(scalar.dtype, dtype)) and not loses_digits


def holder_of(choice: Choice) -> Scalar | None:
    """An option that has the exact value, whichever is chosen."""
    options = options_of(choice)
    for option in options:
        if not option.is_constant and all(is_held_exactly(other, option.dtype) for other in options):
            return option  # type: ignore[no-any-return]
    return None


def cast_to(b: Tracer, number: Number, kind: ScalarKind) -> Scalar:
    if isinstance(number, Choice):
        return _cast_choice(b, number, kind)
    source, target = number.dtype, kind.dtype
    if source == target and target.kind != "c":
        return number if number.kind == kind else replace(number, kind=kind)
    if number.is_constant:
        return Scalar(kind, _converted(number.data, target))
    if target.kind == "c":
        return complex_of(kind, *(cast_to(b, part, part_kind(kind)) for part in real_and_imaginary(number)))
    if target.kind == "b":
        return replace(_is_nonzero(b, number), kind=kind)
    if source.kind == "c":
        return cast_to(b, number.data[0], kind)
    if target.kind == "f":
        name = {"i": "sitofp", "u": "uitofp", "b": "uitofp"}.get(source.kind)
        name = name or ("extf" if target.itemsize > source.itemsize else "truncf")
        return Scalar(kind, b.once(f"arith.{name}", b.machine(number), to=types.from_dtype(target)))
    if source.kind == "f":
        return Scalar(kind, _truncated(b, b.machine(number), target))
    return _cast_integer(b, number, kind)


def _cast_choice(b: Tracer, choice: Choice, kind: ScalarKind) -> Scalar:
    options = options_of(choice)
    for option in options:
        if not option.is_constant and option.dtype == kind.dtype:
            return cast_to(b, option, kind)
    if (holder := holder_of(choice)) is not None:
        return cast_to(b, holder, kind)
    result = cast_to(b, options[-1], kind)
    for test, option in zip(choice.tests, options[:-1]):
        result = select(b, test, cast_to(b, option, kind), result)
    return result


def _is_nonzero(b: Tracer, number: Scalar) -> Scalar:
    if number.dtype.kind == "c":
        return either(b, *(cast_to(b, part, ScalarKind(np.dtype(bool))) for part in real_and_imaginary(number)))
    if isinstance(number.data, Expr):
        return negate(b, all_hold(b, [number.data, -number.data]))
    value = b.machine(number)
    test = b.compare("une" if number.dtype.kind == "f" else "ne", value, b.constant(0, value.type))
    return Scalar(ScalarKind(np.dtype(bool)), test)


def _truncated(b: Tracer, value: SSAValue, target: DType) -> SSAValue:
    """As C compilers do it: through the narrowest of the processor's signed integers that has the range."""
    kind = types.from_dtype(target)
    wide = I64 if target.itemsize == 8 or target == np.uint32 else types.integer(32)
    whole = b.once("arith.fptosi", value, to=wide)
    if target == np.uint64:
        is_negative = b.compare("olt", value, b.constant(0, value.type))
        return b.select(is_negative, whole, b.value("arith.fptoui", value, to=wide))
    return whole if wide == kind else b.once("arith.trunci", whole, to=kind)


def _cast_integer(b: Tracer, number: Scalar, kind: ScalarKind) -> Scalar:
    source, target = number.dtype, kind.dtype
    meaning = None
    if source.kind != "b" and np.uint64 not in (source, target):
        low, high = limits_of(target)
        if np.can_cast(source, target) or b.prover.holds(b.dim(number) - low, high - b.dim(number)):
            meaning = b.dim(number)
    if meaning is not None and isinstance(number.data, Expr):
        return Scalar(kind, meaning)
    value, machine_type = b.machine(number), types.from_dtype(target)
    if value.type != machine_type:
        grows = types.bits_of(machine_type) > types.bits_of(value.type)
        name = "trunci" if not grows else "extsi" if source.kind == "i" else "extui"
        value = b.once(f"arith.{name}", value, to=machine_type)
    if source.kind == "b" and target != np.uint64:
        scalar, leaf = b.described(kind, value)
        leaf.interval = (0, 1)
        return scalar
    return Scalar(kind, value, meaning)
