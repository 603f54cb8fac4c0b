"""Tensors with arithmetic: constants, and elementwise ops that fold, simplify and choose a layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopweave._graph.build.scope import common_shape, current_scope, invalid, may_stretch
from loopweave._graph.folding import foldable, scalar_of, sizes_of, value_of
from loopweave._graph.nodes import BOOL, INT64, Constant, DType, InsertSlices, Iota, Map, Sizes, View
from loopweave._graph.scalar_ops import SCALAR_OPS, Undecided
from loopweave._support.dtypes import is_storage_only
from loopweave._support.symbolic import Dim, Expr, maximum, minimum

Operand: TypeAlias = "Tensor | Expr | float"
_SHARED_CONSTANT_BYTES = 4096


class Tensor(View):
    """A view with operators. A Python number or a size takes the type of the other operand."""

    def __add__(self, other: Operand) -> Tensor:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Tensor:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Tensor:
        return apply("div", other, self)

    def __neg__(self) -> Tensor:
        return apply("neg", self)

    def __lt__(self, other: Operand) -> Tensor:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Tensor:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return apply("le", other, self)

    def __and__(self, other: Operand) -> Tensor:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Tensor:
        return apply("or", self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return apply("xor", self, other)

    def __lshift__(self, other: Operand) -> Tensor:
        return apply("shl", self, other)

    def __rshift__(self, other: Operand) -> Tensor:
        return apply("shr", self, other)

    def equals(self, other: Operand) -> Tensor:
        return apply("eq", self, other)

    def clamp(self, low: Operand, high: Operand) -> Tensor:
        return apply("min", apply("max", self, low), high)

    def cast(self, dtype: DType) -> Tensor:
        if dtype != self.dtype and (is_storage_only(dtype) or is_storage_only(self.dtype)):
            raise invalid(f"it does not support {dtype if is_storage_only(dtype) else self.dtype}")
        return self if dtype == self.dtype else map_elements("cast", [self], dtype)

    def bitcast(self, dtype: DType) -> Tensor:
        return self if dtype == self.dtype else map_elements("bitcast", [self], dtype)

    def broadcast(self, shape: Sequence[Dim]) -> Tensor:
        strides = (
            stride * minimum(maximum(size - 1, 0), 1) if may_stretch(size, wanted) else stride
            for size, stride, wanted in zip(self.shape, self.strides, shape[len(shape) - self.rank :], strict=True)
        )
        return View.broadcast(self.restride(self.shape, strides), shape)


def constant(value: ArrayLike, dtype: DType | None = None) -> Tensor:
    with np.errstate(all="ignore"):
        array = np.asarray(value, dtype)
    data = np.ascontiguousarray(array).reshape(-1)
    identity = data.tobytes() if data.nbytes <= _SHARED_CONSTANT_BYTES else None
    return Tensor.of(current_scope().add(Constant(array.dtype, array.shape, data=data), identity))


def sizes(values: Sequence[Dim] | NDArray[np.object_], dtype: DType = INT64) -> Tensor:
    """An integer tensor whose elements may be symbolic."""
    array = np.array(values, object)
    if not any(isinstance(value, Expr) for value in array.flat):
        return constant(array.astype(np.int64).astype(dtype))
    node = Sizes(dtype, array.shape, data=array.reshape(-1))
    return Tensor.of(current_scope().add(node, tuple(array.flat)))


def iota(count: Dim, start: Dim = 0, step: Dim = 1) -> Tensor:
    node = current_scope().add(Iota(INT64, ()), "iota")
    return Tensor.of(node).restride([count], [step], start)


def scalar(value: Expr | float, dtype: DType) -> Tensor:
    if isinstance(value, Expr):
        return iota(1, value).permute([]).cast(dtype)
    return constant(value, dtype)


def full(shape: Sequence[Dim], value: float, dtype: DType) -> Tensor:
    return constant(value, dtype).broadcast(shape)


def where(condition: Tensor, yes: Operand, no: Operand) -> Tensor:
    if condition.dtype != BOOL:
        raise invalid(f"the condition is {condition.dtype}, not bool")
    choices = _promote("select", (yes, no))
    return map_elements("select", [condition, *choices], choices[0].dtype)


def apply(op: str, *operands: Operand) -> Tensor:
    """A scalar op on every element, with broadcasting."""
    tensors = _promote(op, operands)
    return map_elements(op, tensors, BOOL if SCALAR_OPS[op].compares else SCALAR_OPS[op].gives or tensors[0].dtype)


def copy(source: View) -> Tensor:
    """A new row-major buffer that nothing else shares."""
    node = Map(source.dtype, source.shape, (readable(source),), op="cast")
    return Tensor.of(current_scope().add(node, None))


def in_memory(view: View) -> View:
    """`view`, in a form that has an address."""
    view = readable(view)
    return copy(view) if isinstance(view.node, Iota) else view


def readable(view: View) -> View:
    """`view`, in a form that a kernel can read."""
    node = view.node
    if not isinstance(node, Sizes):
        return view
    if (value := value_of(view)) is not None:
        return constant(value)
    if isinstance(view.offset, int) and all(stride == 0 for stride in view.strides):
        return _size_scalar(node.data[view.offset], node.dtype).broadcast(view.shape)
    parts = tuple(copy(_size_scalar(size, node.dtype).broadcast([1])) for size in node.data)
    stored = InsertSlices(node.dtype, (len(parts),), parts, offsets=tuple(range(len(parts))))
    return View(current_scope().add(stored, None), view.shape, view.strides, view.offset)


def _size_scalar(size: Dim, dtype: DType) -> Tensor:
    position = iota(1, size).permute([])
    node = Map(dtype, (), (position,), op="cast")
    return position if dtype == INT64 else Tensor.of(current_scope().add(node, "cast"))


def _promote(op: str, operands: Sequence[Operand]) -> list[Tensor]:
    dtypes = list(dict.fromkeys(operand.dtype for operand in operands if isinstance(operand, Tensor)))
    if len(dtypes) != 1:
        raise invalid(f"the operands have different types: {' and '.join(map(str, dtypes))}")
    if dtypes[0].kind not in SCALAR_OPS[op].kinds:
        raise invalid(f"{op} is not defined for {dtypes[0]}")
    return [operand if isinstance(operand, Tensor) else scalar(operand, dtypes[0]) for operand in operands]


def map_elements(op: str, operands: Sequence[Tensor], dtype: DType) -> Tensor:
    shape = common_shape([operand.shape for operand in operands])
    operands = [operand.broadcast(shape) for operand in operands]
    if 0 in shape:
        return full(shape, 0, dtype)
    if (simpler := _simplify(op, operands)) is not None:
        return simpler

    # The result takes the layout of its main operand, so a channels-last tensor stays channels-last.
    # An axis along which nothing varies is computed once.
    scope = current_scope()
    leader = max(operands, key=lambda o: (sum(stride != 0 for stride in o.strides), o.node.depth))
    axes = leader.memory_order(a for a in range(len(shape)) if any(o.strides[a] != 0 for o in operands))
    operands = [operand.permute(axes) for operand in operands]
    result = _fold(op, operands, dtype)
    if result is None:
        node = Map(dtype, operands[0].shape, tuple(map(readable, operands)), op=op)
        result = Tensor.of(scope.add(node, op))
    return result.scatter_axes(axes, shape)


def _simplify(op: str, operands: Sequence[Tensor]) -> Tensor | None:
    """Only rewrites that are exact for every value, NaN and infinity included."""
    known = [scalar_of(operand) for operand in operands]
    if op == "select" and known[0] is not None:
        return operands[1] if known[0] else operands[2]
    if op in ("add", "mul", "and", "or", "max", "min") and known[0] is not None and known[1] is None:
        return map_elements(op, operands[::-1], operands[0].dtype)
    if len(operands) != 2 or known[1] is None:
        return None
    value, amount = operands[0], known[1]
    if (op, amount) in (("mul", 1), ("div", 1)) or (op == "and" and value.dtype == BOOL and amount):
        return value
    if op in ("add", "sub") and amount == 0 and value.dtype.kind != "f":
        return value
    if op == "div" and value.dtype.kind == "f" and math.frexp(amount)[0] == 0.5 and 2**-14 <= amount <= 2**14:
        return value * float(1 / amount)
    return None


def _fold(op: str, operands: Sequence[Tensor], dtype: DType) -> Tensor | None:
    definition = SCALAR_OPS[op]
    try:
        if (values := foldable(operands, operands[0].shape)) is not None:
            with np.errstate(all="ignore"):
                folded = np.asarray(definition.on_arrays(*values))
                return constant(folded.view(dtype) if op == "bitcast" else folded.astype(dtype, copy=False))
        # A narrower type could wrap a size around.
        holds_sizes = definition.compares or (dtype.kind == "i" and dtype.itemsize >= 4)
        if definition.on_sizes and holds_sizes:
            symbolic: list[Any] = [sizes_of(operand) for operand in operands]
            if all(elements is not None for elements in symbolic):
                result = np.frompyfunc(definition.on_sizes, len(operands), 1)(*symbolic)
                return sizes(np.array(result, object), dtype)
    except Undecided:
        pass
    return None
