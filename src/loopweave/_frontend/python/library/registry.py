"""The rules for the functions of Python and NumPy, each in a module that is loaded when it is first needed."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from loopweave._frontend.python.arrays.elementwise import kept
from loopweave._frontend.python.tracing.branching import for_each_option
from loopweave._frontend.python.tracing.checks import fail
from loopweave._frontend.python.tracing.tracer import Tracer
from loopweave._frontend.python.tracing.values import (
    Choice,
    DType,
    Refusal,
    Scalar,
    Static,
    Value,
    describe,
    is_none,
    is_supported,
)

_Rule = TypeVar("_Rule", bound=Callable[..., Value])
_MODULES = {
    "builtins": ("library.python_functions",),
    "itertools": ("library.python_functions",),
    "numba": ("library.python_functions",),
    "math": ("library.math_functions",),
    "cmath": ("library.math_functions",),
    "numpy": tuple(f"library.numpy_{part}" for part in ("creation", "elementwise", "reductions", "shapes", "routines")),
    "loopweave.gpu": ("gpu.launches", "gpu.exchanges", "gpu.unmasked"),
}
_NAMESPACES = ("builtins", "math", "cmath", "numpy", "numpy.linalg", "itertools", "loopweave.gpu", "numba")


@dataclass(frozen=True)
class Rule:
    compile: Callable[..., Value]
    """It takes the builder, and then the arguments as the function does."""
    takes_choices: bool
    """Whether it copes with a number that may have several types."""


_RULES: dict[str, Rule] = {}


def compiles(*names: str, takes_choices: bool = False) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(names, Rule(function, takes_choices)))
        return function

    return register


def rule_named(name: str) -> Rule | None:
    for module in next((modules for prefix, modules in _MODULES.items() if name.startswith(f"{prefix}.")), ()):
        if name not in _RULES:
            importlib.import_module(f"loopweave._frontend.python.{module}")
    return _RULES.get(name)


def _name_of(function: Any) -> str | None:
    name = getattr(function, "__name__", "")
    for namespace in _NAMESPACES if isinstance(name, str) else ():
        if getattr(sys.modules.get(namespace), "__dict__", {}).get(name) is function:
            return f"{namespace}.{name}"
    return None


def call_library(b: Tracer, function: Any, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) and _name_of(function):
        name, arguments = "numpy.ufunc", [Static(function), *arguments]
    elif isinstance(owner, np.ufunc) and _name_of(owner):
        name, arguments = f"numpy.ufunc.{function.__name__}", [Static(owner), *arguments]
    elif isinstance(function, type) and issubclass(function, np.generic):
        name, arguments = "numpy.generic", [Static(function), *arguments]
    elif isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        name, arguments = "builtins.namedtuple", [Static(function), *arguments]
    elif getattr(function, "is_unmasked", False):
        name, arguments = "loopweave.gpu.unmasked_call", [Static(function), *arguments]
    else:
        name = _name_of(function) or describe(Static(function))
    return call_named(b, name, arguments, keywords)


@functools.cache
def _signature(function: Callable[..., Value]) -> inspect.Signature:
    return inspect.signature(function)


def call_named(b: Tracer, name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    shown = name.removeprefix("builtins.").replace("numpy.", "np.")
    if (rule := rule_named(name)) is None:
        raise Refusal(f"{shown} cannot be called in a kernel", "docs/python-language.md lists what can")
    try:
        _signature(rule.compile).bind(b, *arguments, **keywords)
    except TypeError as error:
        raise Refusal(f"this call of {shown} is not supported: {error}") from None

    def run(*values: Value) -> Value:
        return rule.compile(b, *values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :])))

    def splits(choice: Choice) -> bool:
        return not (rule.takes_choices and choice.is_numeric)

    def attempt(*chosen: Value) -> Value:
        try:
            return kept(b, run(*chosen))
        except Refusal as refusal:
            if any(is_none(option) and not is_none(value) for option, value in zip(chosen, values)):
                fail(b, TypeError, str(refusal))
            raise

    values = [*arguments, *keywords.values()]
    if not any(isinstance(value, Choice) and splits(value) for value in values):
        return run(*values)
    return for_each_option(b, values, attempt, splits)


def call_routine(b: Tracer, name: str, *arguments: Value) -> Value:
    """One of those that are written in the very Python that kernels are."""
    routines = importlib.import_module(f"{__package__}.routines")
    return b.unit.call(b, Static(getattr(routines, name)), arguments, {})


def dtype_of(value: Value, default: DType | None = None) -> DType:
    if is_none(value) and default is not None:
        return default
    try:
        dtype: DType | None = np.dtype(value.value) if isinstance(value, Static) else None
    except TypeError:
        dtype = None
    if dtype is None or not is_supported(dtype):
        raise Refusal(f"{describe(value) if dtype is None else dtype} is not a supported type of numbers")
    return np.dtype(dtype.str)


def option_of(value: Value, what: str) -> Any:
    """A string, a number or None that must be known when compiling."""
    if isinstance(value, Static):
        return value.value
    if isinstance(value, Scalar) and value.is_constant:
        return value.data
    raise Refusal(f"{what} must be known when compiling", "write a constant, or capture it in a closure")
