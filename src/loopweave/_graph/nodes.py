"""The primitives, and the strided views through which they read each other.

A node stands for a dense row-major buffer. Transposes, slices, broadcasts, sliding windows and most
reshapes are only views of such a buffer, so they cost nothing at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from loopweave._runtime.signature import Guard, Signature
from loopweave._support.symbolic import Dim, Measured, estimate, exact_quotient, product

Shape: TypeAlias = tuple[Dim, ...]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
BF16_BITS: DType = np.dtype(np.uint16)
CODE_BITS = {"u2": 2, "u4": 4, "u8": 8}
"""For each packing of quantised weights."""


def dense_strides(shape: Sequence[Dim]) -> Shape:
    strides: list[Dim] = []
    step: Dim = 1
    for size in reversed(shape):
        strides.append(0 if size == 1 else step)
        step = step * size
    return tuple(reversed(strides))


@dataclass(eq=False, repr=False)
class Node:
    dtype: DType
    shape: Shape
    operands: tuple[View, ...] = ()
    origin: str = field(default="", kw_only=True)
    """The ONNX node that it came from, as error messages name it."""
    level: int = field(default=0, kw_only=True)
    """How many branches and loops enclose it."""
    depth: int = field(default=0, kw_only=True)
    """The length of the longest path to it."""


@dataclass(eq=False, repr=False)
class Input(Node):
    position: int = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Constant(Node):
    data: NDArray[Any] = field(kw_only=True)
    """Flat and contiguous."""


@dataclass(eq=False, repr=False)
class Deferred(Constant):
    """Its elements are made only where they are stored, so `data` is a placeholder. Only an opaque op may read one."""

    key: str = field(kw_only=True)
    """The same for the same elements."""
    fill: Callable[[NDArray[Any]], None] = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Sizes(Node):
    """Integers that are known as expressions over the symbolic dimensions. Kernels never read one."""

    data: NDArray[np.object_] = field(kw_only=True)


class Iota(Node):
    """The endless buffer whose every element is its own position. It takes no memory."""


@dataclass(eq=False, repr=False)
class Map(Node):
    """A scalar op on operands of the node's own shape."""

    op: str = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Reduce(Node):
    """Combines along the axes that the operands have beyond the node's.

    The op `dot` sums the products of two operands. Through views that is every contraction: a matrix
    product broadcasts both, and a convolution slides a window over one. It may sum in
    float32 what is stored in 16 bits.
    """

    op: str = field(kw_only=True)
    packing: str = field(default="", kw_only=True)
    """For low-precision operands, the kind of packed dot product that takes them 32 bits at a time.

    With one of `CODE_BITS`, the second operand is words of codes, and a third and a fourth are their scales and zeros.
    """
    is_table: bool = field(default=False, kw_only=True)
    """The second operand is a small constant, whose zeros may be skipped."""


@dataclass(eq=False, repr=False)
class Gather(Node):
    """Reads the first operand, whose extra trailing axes are indexed by the other operands' values."""

    assert_message: str = field(kw_only=True)
    """The error for an index that is out of range; empty where none can be."""


@dataclass(eq=False, repr=False)
class InsertSlices(Node):
    """A buffer that its operands' nodes are written straight into: concatenation and padding."""

    offsets: tuple[Dim, ...] = field(kw_only=True)
    corners: tuple[Shape, ...] = field(default=(), kw_only=True)
    """The same places as subscripts, if those are known."""


@dataclass(eq=False, repr=False)
class OpaqueOp(Node):
    """Serial work along trailing axes, such as a sort, which is written as plain loops."""

    op: str = field(kw_only=True)
    axes: tuple[int, ...] = field(kw_only=True)
    """Its own, in the order in which the loops see them."""
    settings: Hashable = field(default=None, kw_only=True)
    assert_message: str = field(default="", kw_only=True)


class Composite(Node):
    """Stands for several primitives until it is decomposed, so that graph passes can treat them as one."""

    def decompose(self) -> View:
        """The same values, under the node's shape."""
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Control(Node):
    """A step that the host takes between kernels. It has no elements, but gives sizes their values."""

    symbols: tuple[Measured, ...] = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Measure(Control):
    """Takes its one operand, an int64, as a size."""

    assert_message: str = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Draw(Control):
    """A number that is new each time. If it is repeatable, each load of the model sees the same series."""

    is_repeatable: bool = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Branch(Control):
    """Runs the first body if its first operand is true, else the second. Its other operands are what they read."""

    bodies: tuple[Body, ...] = field(kw_only=True)


@dataclass(eq=False, repr=False)
class Loop(Control):
    """Its operands are whether to start, the first value of each parameter, and then what the body reads.

    The body's outputs are the next parameters, then the slices of each stacked result, and last, if the loop can end
    early, whether to go on. The first symbol counts the iterations. The others are carried, from `initial_sizes`.
    """

    bodies: tuple[Body] = field(kw_only=True)
    parameters: tuple[Node, ...] = field(kw_only=True)
    limit: Dim = field(kw_only=True)
    initial_sizes: tuple[Dim, ...] = field(kw_only=True)
    ends_early: bool = field(kw_only=True)
    appends: tuple[int, ...] = field(default=(), kw_only=True)
    """The parameters that grow along axis 0. For those the body gives only what it adds."""


@dataclass(frozen=True)
class TensorArgument:
    position: int
    """Among a custom call's operands, and then its results."""
    dtype: DType
    rank: int


@dataclass(eq=False, repr=False)
class CustomCall(Control):
    """Runs a Python kernel, such as that of an op that a user has registered. Its operands are dense."""

    op: str = field(kw_only=True)
    function: str = field(kw_only=True)
    """The name under which it is compiled."""
    arguments: tuple[Any, ...] = field(kw_only=True)
    """For each of the kernel's parameters: a `TensorArgument`, a plain value, or a tuple of those."""
    results: tuple[tuple[Shape, DType], ...] = field(kw_only=True)
    kernel: Any = field(default=None, kw_only=True)
    """For one of the compiler's own, which no user has registered."""


class Parameter(Node):
    """A tensor that a loop carries, as its body sees it."""


@dataclass(eq=False, repr=False)
class Outcome(Node):
    """A result of the branch, the loop or the custom call that is its operand."""

    position: int = field(kw_only=True)


COMPUTED = Map | Reduce | Gather | InsertSlices | OpaqueOp | Composite
"""The nodes that kernels write."""
KNOWN = Constant | Sizes | Iota


@dataclass(frozen=True)
class View:
    """Element `i` is element `offset + i . strides` of the node. An axis of size 1 has stride 0."""

    node: Node
    shape: Shape
    strides: Shape
    offset: Dim = 0

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node, node.shape, dense_strides(node.shape))

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return product(self.shape)

    @property
    def is_dense(self) -> bool:
        return self.strides == dense_strides(self.shape)

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its node, in the node's order."""
        return self.is_dense and self.offset == 0 and self.size == product(self.node.shape)

    def restride(self, shape: Iterable[Dim], strides: Iterable[Dim], shift: Dim = 0) -> Self:
        sizes = tuple(shape)
        steps = tuple(0 if size == 1 else step for size, step in zip(sizes, strides, strict=True))
        return type(self)(self.node, sizes, steps, self.offset + shift)

    def permute(self, order: Sequence[int]) -> Self:
        """The axes in `order`; one that is left out is read at position 0."""
        return self.restride((self.shape[axis] for axis in order), (self.strides[axis] for axis in order))

    def scatter_axes(self, positions: Sequence[int], shape: Sequence[Dim]) -> Self:
        """A view of `shape` that has this one's axes at `positions` and repeats along the others."""
        strides = dict(zip(positions, self.strides, strict=True))
        return self.restride(shape, (strides.get(axis, 0) for axis in range(len(shape))))

    def broadcast(self, shape: Sequence[Dim]) -> Self:
        """Stretch to `shape`, which the caller has found to be compatible."""
        return self.scatter_axes(range(len(shape) - self.rank, len(shape)), shape)

    def unsqueeze(self, axis: int) -> Self:
        shape = (*self.shape[:axis], 1, *self.shape[axis:])
        return self.restride(shape, (*self.strides[:axis], 0, *self.strides[axis:]))

    def slice(self, axis: int, start: Dim, count: Dim, step: Dim = 1) -> Self:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        return self.restride(shape, strides, start * self.strides[axis])

    def select(self, axis: int, position: Dim) -> Self:
        return self.slice(axis, position, 1).permute([other for other in range(self.rank) if other != axis])

    def try_reshape(self, shape: Sequence[Dim]) -> Self | None:
        """The same elements in row-major order under another shape, if strides can express that."""
        if self.is_dense:
            return self.restride(shape, dense_strides(shape))
        runs: list[tuple[Dim, Dim]] = []
        for size, stride in zip(self.shape, self.strides):
            if runs and runs[-1][1] == size * stride:
                runs[-1] = (runs[-1][0] * size, stride)
            elif size != 1:
                runs.append((size, stride))
        strides: list[Dim] = []
        for size in reversed(shape):
            if size == 1:
                strides.append(0)
                continue
            if not runs or (rest := exact_quotient(runs[-1][0], size)) is None:
                return None
            strides.append(runs.pop()[1])
            if rest != 1:
                runs.append((rest, strides[-1] * size))
        return None if runs else self.restride(shape, reversed(strides))

    def memory_order(self, axes: Iterable[int]) -> list[int]:
        """`axes` from the longest stride to the shortest. Those that it repeats along keep their places."""
        order = list(axes)
        moving = [axis for axis in order if self.strides[axis] != 0]
        by_stride = iter(sorted(moving, key=lambda axis: -abs(estimate(self.strides[axis]))))
        return [next(by_stride) if axis in moving else axis for axis in order]


@dataclass(frozen=True)
class Body:
    nodes: tuple[Node, ...]
    """Operands first, without those of enclosing bodies. Each `Control` comes as early as it can."""
    outputs: tuple[Node, ...]
    """Distinct computed nodes, each laid out as its output."""
    checks: tuple[Guard, ...]
    """Each is made during the run, as soon as its sizes are known."""
    sizes: tuple[Dim, ...] = ()
    """What it gives to the symbols of its branch, or to the carried ones of its loop."""


@dataclass(frozen=True)
class Graph:
    signature: Signature
    body: Body
    source: str
    """The model's name, as errors give it."""


def topological_order(roots: Iterable[Node], level: int = 0) -> tuple[Node, ...]:
    """The deepest operand comes first, so that the others are not kept in memory while it is computed."""
    order: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            order[node] = None
        elif node not in order and node.level >= level:
            stack.append((node, True))
            operands = sorted((operand.node for operand in node.operands), key=lambda found: -found.depth)
            stack.extend((operand, False) for operand in reversed(operands))
    return tuple(order)
