"""The attributes and the methods of arrays, numbers and constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from loopweave._frontend.python.arrays.memory import in_memory
from loopweave._frontend.python.arrays.views import transposed
from loopweave._frontend.python.library.registry import call_named, rule_named
from loopweave._frontend.python.numbers import integers
from loopweave._frontend.python.numbers.conversions import is_integer, number_of
from loopweave._frontend.python.tracing.branching import for_each_option
from loopweave._frontend.python.tracing.casts import cast_to
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    INT,
    Array,
    Choice,
    Computed,
    Refusal,
    Scalar,
    Span,
    Static,
    Tuple,
    Value,
    describe,
    integer,
)
from loopweave._support.symbolic import product

_AS_FUNCTIONS = {"sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "argmin", "argmax", "cumsum"}
_AS_FUNCTIONS |= {"cumprod", "dot", "copy", "astype", "clip", "round", "ravel", "swapaxes", "squeeze", "diagonal"}
_AS_FUNCTIONS |= {"trace", "nonzero", "argsort", "searchsorted", "take", "repeat"}


def attribute(b: Tracer, value: Value, name: str, value_of: Callable[[Tracer, Any], Value]) -> Value:
    """`value_of` is for what a Python object has."""
    if isinstance(value, Choice):
        return for_each_option(b, [value], lambda chosen: attribute(b, chosen, name, value_of))
    if isinstance(value, Static) and not name.startswith("__") and hasattr(value.value, name):
        return value_of(b, getattr(value.value, name))
    if isinstance(value, Tuple) and name in value.fields:
        return value.items[value.fields.index(name)]
    if isinstance(value, Span) and name in ("start", "stop", "step"):
        part: Value = getattr(value, name)
        return part
    if isinstance(value, Array | Computed | Scalar) and name in ("real", "imag"):
        return call_named(b, f"numpy.{name}", [value], {})
    is_numpy = isinstance(value, Array | Computed) or (isinstance(value, Scalar) and not value.kind.is_weak)
    if is_numpy and (known := _of_array(b, value, name)) is not None:
        return known
    raise Refusal(f"{describe(value)} has no attribute '{name}' that a kernel can use")


def _of_array(b: Tracer, value: Any, name: str) -> Value | None:
    shape = () if isinstance(value, Scalar) else value.shape
    match name:
        case "shape":
            return Tuple(tuple(map(integer, shape)))
        case "size":
            return integer(product(shape))
        case "ndim":
            return integer(len(shape))
        case "dtype":
            return Static(value.dtype)
        case "itemsize":
            return integer(value.dtype.itemsize)
        case "T":
            return transposed(in_memory(b, value)) if len(shape) > 1 else value
        case "flat" if shape:
            return call_named(b, "numpy.reshape", [value, integer(-1)], {})
    return None


def call_method(b: Tracer, value: Value, name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if name in ("bit_length", "bit_count") and is_integer(value) and not arguments and not keywords:
        size = b.machine(integers.absolute(b, cast_to(b, number_of(b, value), INT)))
        if name == "bit_count":
            return Scalar(INT, b.value("math.ctpop", size))
        return integers.subtract(b, integer(64), Scalar(INT, b.value("math.ctlz", size)))
    if isinstance(value, Array | Computed | Scalar | Choice):
        function = f"numpy.{name}" if name in _AS_FUNCTIONS else f"numpy.ndarray.{name}"
        if rule_named(function) is not None:
            return call_named(b, function, [value, *arguments], keywords)
    raise Refusal(f"{describe(value)} has no method '{name}' that a kernel can use")
