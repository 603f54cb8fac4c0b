"""Builds the node for an op that a user has registered, from its shape rule."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Callable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS, CustomOp
from loopweave._frontend.onnx.values import Value
from loopweave._graph.build.scope import current_scope, invalid, require_le
from loopweave._graph.build.sizing import unresolved
from loopweave._graph.build.tensor import Tensor, copy, in_memory
from loopweave._graph.nodes import INT64, CustomCall, DType, Outcome, Shape, TensorArgument, View
from loopweave._support.mapping import digest
from loopweave._support.symbolic import Dim

_DTYPES = [np.dtype(code) for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]]


class _Undecided(BaseException):
    """A shape rule has asked what only a size's value can tell. No handler of the rule's may catch it."""

    def __init__(self, size: Dim) -> None:
        self.size = size


def _arithmetic(operation: Callable[[Any, Any], Dim], *, is_swapped: bool = False) -> Callable[[Size, Any], Any]:
    def method(self: Size, other: Any) -> Any:
        if not isinstance(other, Size | int | np.integer):
            raise _Undecided(self.expression)
        lhs, rhs = (_dim(other), self.expression) if is_swapped else (self.expression, _dim(other))
        if operation in (operator.floordiv, operator.mod) and not (isinstance(rhs, int) and rhs > 0):
            raise _Undecided(self.expression if isinstance(rhs, int) else rhs)
        return _shown(operation(lhs, rhs))

    return method


class Size:
    """A dynamic size, as a shape rule sees it. To branch on one has the model compiled for each of its values."""

    def __init__(self, expression: Dim) -> None:
        self.expression = expression

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, is_swapped=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _arithmetic(operator.floordiv, is_swapped=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, is_swapped=True)

    def __neg__(self) -> Size:
        return Size(-self.expression)

    def _ask(self, *others: Any) -> Any:
        raise _Undecided(self.expression)

    __bool__ = __index__ = __float__ = __hash__ = __abs__ = _ask
    __lt__ = __le__ = __gt__ = __ge__ = __pow__ = __truediv__ = __rtruediv__ = __lshift__ = __rshift__ = _ask

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Size) and other.expression == self.expression) or bool(self._ask())

    def __repr__(self) -> str:
        return str(self.expression)


def _shown(size: Dim) -> Size | int:
    return size if isinstance(size, int) else Size(size)


def _dim(size: Any) -> Dim:
    return size.expression if isinstance(size, Size) else operator.index(size)


@dataclass(frozen=True)
class TensorType:
    """An input, as a shape rule sees it."""

    shape: tuple[Size | int, ...]
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)


def call_kernel(function: Any, inputs: Sequence[Any], results: Sequence[tuple[Sequence[Dim], DType]]) -> list[Tensor]:
    """Runs one of the compiler's own Python kernels. It takes the inputs, and then the results, filled with zeros."""
    types = [TensorType(tuple(map(_shown, shape)), dtype) for shape, dtype in results]
    return call_custom_op(function.__name__, inputs, {}, CustomOp(function, lambda *_: types, True, ()))


def call_custom_op(
    name: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any], own: CustomOp | None = None
) -> list[Tensor]:
    op, operands = own or CUSTOM_OPS[name], list[View]()

    def argument(value: Any) -> Any:
        if isinstance(value, Tensor):
            _require_plain(value.dtype)
            stored = in_memory(value)
            operands.append(stored if stored.is_dense else copy(stored))
            return TensorArgument(len(operands) - 1, value.dtype, value.rank)
        if isinstance(value, MutableSequence):
            return tuple(map(argument, value))
        if not isinstance(value, int | float | str | None):
            raise invalid("a custom op takes only tensors, and attributes that are numbers, strings, lists or tensors")
        return value

    optional = [*inspect.signature(op.shapes).parameters.values()][len(inputs) :]
    left_out = [None for p in optional if p.kind < p.VAR_POSITIONAL and p.default is None and p.name not in attributes]
    inputs = [*inputs, *left_out]
    positional, keywords = [*map(argument, inputs)], {key: argument(value) for key, value in attributes.items()}
    results = _apply_rule(op, inputs, attributes)
    positional += [TensorArgument(len(operands) + n, dtype, len(shape)) for n, (shape, dtype) in enumerate(results)]
    try:
        bound = inspect.signature(op.function, follow_wrapped=False).bind(*positional, **keywords)
    except TypeError as error:
        counts = f"{len(inputs)} inputs, {len(results)} outputs and the attributes {list(attributes)}"
        raise invalid(f"its kernel {op.function.__qualname__} cannot take {counts}: {error}") from None
    bound.apply_defaults()
    arguments = tuple(bound.arguments.values())

    # Nodes that call it alike share a function.
    identity = digest([ascii((name, positional, sorted(keywords.items()))).encode()]).hex()
    function = re.sub(r"\W", "_", name, flags=re.ASCII) + f"_{identity[:16]}"
    scope = current_scope()
    call = CustomCall(
        INT64,
        (),
        tuple(operands),
        symbols=(),
        op=name,
        function=function,
        arguments=arguments,
        results=results,
        kernel=own,
    )
    read = View.of(scope.add(call, None))
    outcomes = (Outcome(dtype, shape, (read,), position=n) for n, (shape, dtype) in enumerate(results))
    return [Tensor.of(scope.add(outcome, None)) for outcome in outcomes]


def _require_plain(dtype: DType) -> None:
    if dtype not in _DTYPES:
        raise invalid(f"a custom op cannot take or give {dtype}", hint="cast it to one of NumPy's own types")


def _apply_rule(
    op: CustomOp, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> tuple[tuple[Shape, DType], ...]:
    """The rule gets those of the attributes that it names. One that the node lacks has the kernel's default."""

    def shown(value: Any) -> Any:
        if isinstance(value, Tensor):
            return TensorType(tuple(map(_shown, value.shape)), value.dtype)
        return tuple(value) if isinstance(value, MutableSequence) else value

    parameters = inspect.signature(op.function, follow_wrapped=False).parameters.values()
    known = {**{p.name: p.default for p in parameters if p.default is not p.empty}, **attributes}
    own = [*inspect.signature(op.shapes).parameters.values()]
    if not any(p.kind is p.VAR_KEYWORD for p in own):
        known = {p.name: known[p.name] for p in own if p.name in known}
    for taken in (p for p in own[: len(inputs)] if p.kind < p.VAR_POSITIONAL):
        known.pop(taken.name, None)
    try:
        answer = op.shapes(*map(shown, inputs), **{key: shown(value) for key, value in known.items()})
    except _Undecided as undecided:
        raise unresolved("a size that its shape rule depends on", [], [undecided.size]) from None
    except Exception as error:  # It is the user's code.
        raise invalid(f"its shape rule raised {type(error).__name__}: {error}") from error
    results = tuple(map(_output_type, answer if isinstance(answer, list) else [answer]))
    for size in (size for shape, _ in results for size in shape):
        require_le(0, size, f"its shape rule gave the negative size {size}")
    return results


def _output_type(answer: Any) -> tuple[Shape, DType]:
    try:
        shape, dtype = (answer.shape, answer.dtype) if isinstance(answer, TensorType) else answer
        if isinstance(shape, tuple | list) and dtype is not None:
            _require_plain(np.dtype(dtype))
            return tuple(map(_dim, shape)), np.dtype(dtype)
    except (TypeError, ValueError):
        pass
    hint = "return (shape, dtype) or an input, and for several outputs a list of those"
    raise invalid(f"its shape rule gave {answer!r} for an output", hint=hint)
