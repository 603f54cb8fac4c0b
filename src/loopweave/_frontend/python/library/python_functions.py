"""Python's built-in functions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopweave._frontend.python.arrays.elementwise import kept
from loopweave._frontend.python.library.iteration import Iteration, is_iterator, length_of, single_loop, static_items
from loopweave._frontend.python.library.operators import binary, only_element, subscripted, truth, unary
from loopweave._frontend.python.library.registry import call_named, call_routine, compiles, option_of
from loopweave._frontend.python.numbers import floats
from loopweave._frontend.python.numbers.conversions import converted, index_of, is_integer, number_of
from loopweave._frontend.python.tracing.branching import conditional
from loopweave._frontend.python.tracing.casts import cast_to, complex_of, zero
from loopweave._frontend.python.tracing.checks import ensure_equal
from loopweave._frontend.python.tracing.logic import both, either
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    COMPLEX,
    EMPTY,
    FALSE,
    FLOAT,
    INT,
    NONE,
    ONE,
    TRUE,
    ZERO,
    Array,
    Computed,
    Number,
    Refusal,
    Scalar,
    Span,
    Static,
    Tuple,
    Value,
    constant,
    describe,
    integer,
    is_none,
)
from loopweave._ir.build.number import Number as Formula
from loopweave._support.symbolic import Dim


def _span(kind: type, default_start: Value, default_step: Value, parts: Sequence[Value]) -> Span:
    if not 1 <= len(parts) <= 3:
        raise Refusal(f"{kind.__name__} takes 1 to 3 arguments")
    return (
        Span(kind, default_start, parts[0], default_step)
        if len(parts) == 1
        else Span(kind, *[*parts, default_step][:3])
    )


@compiles("builtins.range", "numba.prange", takes_choices=True)
def _range(b: Tracer, *parts: Value) -> Value:
    return _span(range, ZERO, ONE, [integer(index_of(b, part, "an argument of range")) for part in parts])


@compiles("builtins.slice", takes_choices=True)
def _slice(b: Tracer, *parts: Value) -> Value:
    return _span(slice, NONE, NONE, parts)


@compiles("builtins.len")
def _len(b: Tracer, value: Value, /) -> Value:
    if isinstance(value, Tuple):
        return integer(len(value.items))
    if isinstance(value, Array | Computed) and value.shape:
        return integer(value.shape[0])
    if isinstance(value, Span) and value.kind is range:
        return integer(length_of(b, single_loop(b, value)))
    raise Refusal(f"{describe(value)} has no length")


@compiles("builtins.enumerate")
def _enumerate(b: Tracer, iterable: Value, start: Value = ZERO) -> Value:
    first = index_of(b, start, "the start")
    if isinstance(iterable, Tuple):
        return Tuple(tuple(Tuple((integer(first + number), item)) for number, item in enumerate(iterable.items)))
    items = single_loop(b, iterable)
    lower = items.axes[0][0]
    return Static(
        Iteration(items.axes, lambda at: Tuple((integer(at[0] - lower + first), items.at(at))), items.sources)
    )


def _as_loop(b: Tracer, value: Value) -> Iteration:
    if isinstance(value, Tuple):
        return Iteration(((0, len(value.items)),), lambda at: subscripted(b, value, integer(at[0])), value)
    return single_loop(b, value)


@compiles("builtins.zip")
def _zip(b: Tracer, first: Value, /, *others: Value, strict: Value = FALSE) -> Value:
    iterables, is_strict = (first, *others), option_of(strict, "strict")
    tuples = [iterable.items for iterable in iterables if isinstance(iterable, Tuple)]
    if len(tuples) == len(iterables) and (not is_strict or len(set(map(len, tuples))) == 1):
        return Tuple(tuple(map(Tuple, zip(*tuples))))
    loops = [_as_loop(b, iterable) for iterable in iterables]
    counts = [loop.axes[0][1] - loop.axes[0][0] for loop in loops]
    for loop in loops[1:] if is_strict else ():
        ensure_equal(b, length_of(b, loops[0]), length_of(b, loop), "the arguments of zip() differ in length")

    def at(indices: Sequence[Dim]) -> Value:
        return Tuple(tuple(loop.at([loop.axes[0][0] + indices[0]]) for loop in loops))

    return Static(
        Iteration(((0, functools.reduce(b.least, counts)),), at, Tuple(tuple(loop.sources for loop in loops)))
    )


@compiles("builtins.reversed")
def _reversed(b: Tracer, sequence: Value, /) -> Value:
    if isinstance(sequence, Tuple):
        return Tuple(sequence.items[::-1])
    if is_iterator(sequence):
        raise Refusal("an iterator cannot be reversed")
    items = single_loop(b, sequence)
    ((lower, upper),) = items.axes
    return Static(Iteration(((0, upper - lower),), lambda at: items.at([upper - 1 - at[0]]), items.sources))


@compiles("itertools.product")
def _product(b: Tracer, *iterables: Value, repeat: Value = ONE) -> Value:
    iterables *= option_of(repeat, "repeat")
    if all(isinstance(iterable, Tuple) for iterable in iterables):
        return Tuple(tuple(map(Tuple, itertools.product(*(static_items(b, iterable) for iterable in iterables)))))
    if not all(isinstance(iterable, Span | Tuple) for iterable in iterables):
        raise Refusal("itertools.product takes ranges and tuples here")
    loops = [_as_loop(b, iterable) for iterable in iterables]

    def at(indices: Sequence[Dim]) -> Value:
        return Tuple(tuple(loop.at([index]) for loop, index in zip(loops, indices)))

    return Static(Iteration(tuple(loop.axes[0] for loop in loops), at, Tuple(iterables)))


@compiles("builtins.tuple")
def _tuple(b: Tracer, iterable: Value = EMPTY, /) -> Value:
    return Tuple(tuple(static_items(b, iterable)))


@compiles("builtins.list")
def _list(b: Tracer, iterable: Value = EMPTY, /) -> Value:
    return Tuple(tuple(static_items(b, iterable)), is_list=True)


@compiles("builtins.namedtuple", takes_choices=True)
def _named_tuple(b: Tracer, kind: Static, /, *items: Value, **named: Value) -> Value:
    fields = kind.value._fields
    given = dict(zip(fields, items)) | named
    if len(items) + len(named) != len(fields) or set(given) != set(fields):
        raise Refusal(f"{describe(kind)} needs one value for each of its fields: {', '.join(fields)}")
    return Tuple(tuple(kept(b, given[field]) for field in fields), fields)


def _number(b: Tracer, value: Value) -> Number:
    is_wrapped = isinstance(value, Array | Computed) and not value.shape
    return number_of(b, only_element(b, value, "") if is_wrapped and isinstance(value, Array | Computed) else value)


@compiles("builtins.int", takes_choices=True)
def _int(b: Tracer, value: Value = ZERO, /) -> Value:
    return converted(b, _number(b, value), INT, checks_numpy=True)


@compiles("builtins.float", takes_choices=True)
def _float(b: Tracer, value: Value = ZERO, /) -> Value:
    if isinstance(value, Static) and isinstance(value.value, str):
        try:
            return constant(float(value.value))
        except ValueError as error:
            raise Refusal(str(error)) from None
    return converted(b, _number(b, value), FLOAT, checks_numpy=True)


@compiles("builtins.bool", takes_choices=True)
def _bool(b: Tracer, value: Value = FALSE, /) -> Value:
    return truth(b, value)


@compiles("builtins.complex", takes_choices=True)
def _complex(b: Tracer, real: Value = ZERO, imag: Value = NONE) -> Value:
    if is_none(imag):
        return cast_to(b, _number(b, real), COMPLEX)
    return complex_of(COMPLEX, *(converted(b, _number(b, part), FLOAT, checks_numpy=True) for part in (real, imag)))


@compiles("builtins.abs", takes_choices=True)
def _abs(b: Tracer, value: Value, /) -> Value:
    return unary(b, "absolute", value)


def _extreme(name: str, b: Tracer, first: Value, /, *others: Value) -> Value:
    """The first of those that nothing later beats, in its own type."""
    if not (items := [first, *others] if others else static_items(b, first)):
        raise Refusal("an empty sequence has no least or greatest item")
    best = items[0]
    for item in items[1:]:
        wins = truth(b, binary(b, name, item, best))
        best = conditional(b, wins, lambda item=item: item, lambda best=best: best)  # type: ignore[misc]
    return best


compiles("builtins.max", takes_choices=True)(functools.partial(_extreme, "greater"))
compiles("builtins.min", takes_choices=True)(functools.partial(_extreme, "less"))


@compiles("builtins.sum", takes_choices=True)
def _sum(b: Tracer, items: Value, /, start: Value = ZERO) -> Value:
    return functools.reduce(functools.partial(binary, b, "add"), static_items(b, items), start)


@compiles("builtins.any")
def _any(b: Tracer, items: Value, /) -> Value:
    return functools.reduce(functools.partial(either, b), (truth(b, item) for item in static_items(b, items)), FALSE)


@compiles("builtins.all")
def _all(b: Tracer, items: Value, /) -> Value:
    return functools.reduce(functools.partial(both, b), (truth(b, item) for item in static_items(b, items)), TRUE)


@compiles("builtins.divmod", takes_choices=True)
def _divmod(b: Tracer, lhs: Value, rhs: Value, /) -> Value:
    lhs, rhs = kept(b, lhs), kept(b, rhs)
    return Tuple(tuple(kept(b, binary(b, name, lhs, rhs)) for name in ("floor_divide", "remainder")))


@compiles("builtins.pow", takes_choices=True)
def _pow(b: Tracer, base: Value, exp: Value, mod: Value = NONE) -> Value:
    if is_none(mod):
        return binary(b, "power", base, exp)
    return call_routine(
        b, "modular_power", *(integer(index_of(b, part, "an argument of pow")) for part in (base, exp, mod))
    )


@compiles("builtins.round")
def _round(b: Tracer, number: Value, ndigits: Value = NONE) -> Value:
    value = number_of(b, number)
    assert isinstance(value, Scalar)
    if is_none(ndigits):
        return _int(b, floats.apply("rint", b, value) if value.dtype.kind == "f" else value)
    if not value.kind.is_weak:
        return call_named(b, "numpy.round", [value, ndigits], {})
    if is_integer(value) or not 0 <= option_of(ndigits, "the number of digits") <= 22:
        raise Refusal("round with digits takes a float, and 0 to 22 digits")
    return _rounded_exactly(b, cast_to(b, value, FLOAT), 10.0 ** option_of(ndigits, "the number of digits"))


def _rounded_exactly(b: Tracer, x: Scalar, scale: float) -> Scalar:
    """Python rounds the exact value, so a tie that only the scaling made is broken by that product's error."""
    value = Formula(b, b.machine(x))
    scaled = value * scale
    error, whole = value.fma(scale, -scaled), scaled.op("math.roundeven")
    is_false_tie = abs(scaled - whole).equals(0.5) & error.differs(0)
    whole = whole.unless(is_false_tie, scaled + value.like(0.5).with_sign_of(error))
    return Scalar(FLOAT, value.unless(abs(scaled) < 2.0**52, whole / scale).value)


def _example(value: Value) -> Any:
    if isinstance(value, Scalar):
        return zero(value.kind).python_value
    if isinstance(value, Tuple):
        return [] if value.is_list else ()
    return (
        np.empty(0) if isinstance(value, Array | Computed) else value.value if isinstance(value, Static) else range(0)
    )


@compiles("builtins.isinstance")
def _isinstance(b: Tracer, value: Value, kinds: Value, /) -> Value:
    classes = tuple(option_of(kind, "a class") for kind in (kinds.items if isinstance(kinds, Tuple) else [kinds]))
    if not all(isinstance(kind, type) for kind in classes):
        raise Refusal("isinstance takes classes")
    return constant(isinstance(_example(value), classes))
