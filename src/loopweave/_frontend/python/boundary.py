"""The function's parameters as compile-time values, and its result as plain numbers and memrefs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects import func
from xdsl.ir import Attribute, BlockArgument, SSAValue

from loopweave._frontend.python.arrays.memory import copy_of, is_whole, stored_shape, stored_type, whole
from loopweave._frontend.python.arrays.views import transposed
from loopweave._frontend.python.interface import (
    ArrayKind,
    ArrayResult,
    ConstantKind,
    ConstantResult,
    Kind,
    Layout,
    Result,
    ScalarKind,
    ScalarResult,
    TupleKind,
    TupleResult,
    View,
)
from loopweave._frontend.python.syntax.frames import value_of
from loopweave._frontend.python.tracing.casts import cast_to, complex_of, holder_of, part_kind, real_and_imaginary
from loopweave._frontend.python.tracing.logic import both, choose, narrowed
from loopweave._frontend.python.tracing.prover import Leaf, Role
from loopweave._frontend.python.tracing.tracer import MAX_SIZE, Tracer, limits_of
from loopweave._frontend.python.tracing.values import (
    INT,
    TRUE,
    Array,
    Buffer,
    Choice,
    Origin,
    Refusal,
    Scalar,
    Static,
    Tuple,
    Value,
    describe,
    integer,
    is_supported,
    options_of,
)
from loopweave._ir import types
from loopweave._ir.layouts import row_major
from loopweave._support.symbolic import UNBOUNDED, Dim, as_atom, dot, symbol, unflatten

_MAX_OUTCOMES = 64


def parameter_types(kinds: Sequence[Kind]) -> list[Attribute]:
    found: list[Attribute] = []
    for kind in kinds:
        if isinstance(kind, TupleKind):
            found += parameter_types(kind.items)
        elif isinstance(kind, ArrayKind):
            found.append(_memref_type(kind))
        elif isinstance(kind, ScalarKind):
            found += [types.INDEX] if kind == INT else [stored_type(kind.dtype)] * (2 if kind.dtype.kind == "c" else 1)
    return found


def _memref_type(kind: ArrayKind) -> Attribute:
    unknown = symbol("unknown")
    shape = stored_shape(kind.dtype, [unknown] * kind.rank)
    if kind.layout in (Layout.C, Layout.FORTRAN):
        return types.memref(stored_type(kind.dtype), shape)
    strides: list[Dim] = [unknown] * kind.rank
    if kind.layout is Layout.ROWS:
        strides[-1] = 2 if kind.dtype.kind == "c" else 1
    return types.memref(stored_type(kind.dtype), shape, [*strides, 1][: len(shape)])


class Parameters:
    def __init__(self, b: Tracer, names: Sequence[str], kinds: Sequence[Kind]) -> None:
        self._b, self._arguments = b, iter(b.function.body.blocks[0].args)
        self.names: list[str] = []
        self.positions: dict[Buffer, int] = {}
        self.arrays: dict[Buffer, Array] = {}
        """Each as the caller sees it."""
        self.values = [self._value(name, kind) for name, kind in zip(names, kinds, strict=False)]

    def _next(self, name: str) -> BlockArgument:
        argument = next(self._arguments)
        self.names.append(name)
        if name.isascii() and name.isidentifier():
            argument.name_hint = name
        return argument

    def _value(self, name: str, kind: Kind) -> Value:
        b = self._b
        if isinstance(kind, ConstantKind):
            return value_of(b, kind.value)
        if isinstance(kind, TupleKind):
            items = tuple(self._value(f"{name}[{number}]", item) for number, item in enumerate(kind.items))
            return Tuple(items, kind.fields)
        if not is_supported(kind.dtype):
            raise Refusal(f"the argument '{name}' has the type {kind.dtype}, which is not supported")
        if isinstance(kind, ArrayKind):
            return self._array(name, kind)
        if kind.dtype.kind == "c":
            return complex_of(
                kind, *(Scalar(part_kind(kind), self._next(f"{name}.{part}")) for part in ("real", "imag"))
            )
        argument = self._next(name)
        if kind == INT:
            return integer(b.prover.define(argument, Leaf(Role.ARGUMENT, 0)))
        if kind.dtype.kind not in "iu" or kind.dtype == "u8":
            return Scalar(kind, argument)
        value = as_atom(b.dim(Scalar(kind, argument)))
        interval = limits_of(kind.dtype) if kind.dtype.itemsize < 8 else UNBOUNDED
        return Scalar(kind, b.prover.define(value, Leaf(Role.ARGUMENT, 0, interval)))

    def _array(self, name: str, kind: ArrayKind) -> Array:
        b, memref = self._b, self._next(name)
        values = (b.value("memref.dim", memref, b.index(axis), to=types.INDEX) for axis in range(kind.rank))
        sizes = tuple(b.prover.define(value, Leaf(Role.SIZE, 0, (0, MAX_SIZE))) for value in values)
        buffer = Buffer(memref, kind.dtype, sizes, Origin.ARGUMENT)
        self.positions[buffer] = memref.index
        self.arrays[buffer] = transposed(whole(buffer)) if kind.layout is Layout.FORTRAN else whole(buffer)
        return self.arrays[buffer]


def _unified(b: Tracer, choice: Choice) -> Value:
    """Where only the type would tell Python's number from NumPy's, the result is NumPy's, and needs no test."""
    options = options_of(choice)
    if not choice.is_numeric or (holder := holder_of(choice)) is None:
        return choice
    strong = {option.kind for option in options if not option.kind.is_weak}
    kind = strong.pop() if len(strong) == 1 else holder.kind
    family = kind.dtype.kind.replace("u", "i")
    is_alike = all(o.dtype.kind.replace("u", "i") == family or (o.is_constant and o.data == 0) for o in options)
    return cast_to(b, holder, kind) if is_alike and kind.dtype == holder.dtype and not strong else choice


def _cases(b: Tracer, value: Value) -> list[tuple[Scalar, Value]]:
    """The values without a choice in them that `value` may be, each with its test."""
    if isinstance(value := narrowed(b, value), Choice):
        value = _unified(b, value)
    if isinstance(value, Choice):
        pairs = zip(value.tests, value.options)
        return [(both(b, test, inner), case) for test, option in pairs for inner, case in _cases(b, option)]
    if not isinstance(value, Tuple):
        return [(TRUE, value)]
    found: list[tuple[Scalar, tuple[Value, ...]]] = [(TRUE, ())]
    for cases in (_cases(b, item) for item in value.items):
        found = [(both(b, test, inner), (*items, case)) for test, items in found for inner, case in cases]
        found = [(test, items) for test, items in found if test.data is not False]
        if len(found) > _MAX_OUTCOMES:
            raise Refusal("the result may have too many different types")
    return [(test, replace(value, items=items)) for test, items in found]


def return_value(b: Tracer, value: Value, parameters: Parameters) -> tuple[Result, ...]:
    cases, results = _cases(b, value), _Results(b, parameters)
    if len(cases) > 1:
        tag = integer(len(cases) - 1)
        for number, (test, _) in enumerate(cases[:-1]):
            tag = choose(b, test, integer(number), tag)
        results.values.append(b.index(b.dim(tag)))
    outcomes = tuple(results.add(case) for _, case in cases)
    b.create("func.return", results.values)
    assert isinstance(b.function, func.FuncOp)
    b.function.update_function_type()
    return outcomes


class _Results:
    def __init__(self, b: Tracer, parameters: Parameters) -> None:
        self._b, self._parameters = b, parameters
        self.values: list[SSAValue] = []

    def _place(self, *values: SSAValue) -> int:
        self.values += values
        return len(self.values) - len(values)

    def _places(self, dims: Sequence[Dim]) -> tuple[int, ...]:
        return tuple(self._place(self._b.index(dim)) for dim in dims)

    def add(self, value: Value) -> Result:
        if isinstance(value, Scalar):
            parts = real_and_imaginary(value) if value.dtype.kind == "c" else [value]
            return ScalarResult(value.kind, self._place(*map(self._b.machine, parts)))
        if isinstance(value, Array):
            return self._array(value)
        if isinstance(value, Tuple) and not value.is_list:
            return TupleResult(tuple(map(self.add, value.items)))
        if isinstance(value, Static) and (value.value is None or isinstance(value.value, str)):
            return ConstantResult(value.value)
        raise Refusal(f"a kernel cannot return {describe(value)}", "it may return numbers, arrays and tuples of those")

    def _array(self, array: Array) -> ArrayResult:
        root = array.buffer.root
        if root.origin is Origin.CONSTANT:
            return self._array(copy_of(self._b, array))
        is_argument = root.origin is Origin.ARGUMENT
        given: Array | None
        if is_argument:
            position, given = self._parameters.positions[root], self._parameters.arrays[root]
        else:
            position = self.values.index(root.memref) if root.memref in self.values else self._place(root.memref)
            given = whole(root) if root.sizes is not None else None
        if array == given:
            return ArrayResult(array.dtype, position, is_argument)
        starts, steps = array.starts, array.steps
        if array.buffer is not root:
            # All of the memory is contiguous, so steps along the last axis reach each element.
            assert array.buffer.sizes is not None and root.sizes is not None
            strides, sizes = row_major(array.buffer.sizes), [self._b.greatest(size, 1) for size in root.sizes]
            starts = tuple(unflatten(dot(starts, strides), sizes))
            steps = tuple((*[0] * len(sizes), dot(axis, strides))[1:] for axis in steps)
        view = View(self._places(starts), self._places(array.shape), tuple(map(self._places, steps)))
        return ArrayResult(array.dtype, position, is_argument, view, given is not None and not is_whole(given))
