"""The state shared by all primitives while one graph is built: known nodes, and conditions on sizes."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from loopweave._graph.nodes import Node, Shape
from loopweave._support.errors import ModelError
from loopweave._support.signature import Guard, format_shape
from loopweave._support.symbolic import Call, Dim, as_atom, provably_different, provably_le
from loopweave._support.target import Target

if TYPE_CHECKING:
    from loopweave._graph.tensor import Tensor

MAX_RANK = 32


@dataclass(frozen=True)
class Quantized:
    """It stands for `(values - zero) * scale`. All three have one shape."""

    values: Tensor
    scale: Tensor
    zero: Tensor


@dataclass
class Scope:
    source: str
    target: Target | None = None
    """The CPU that the graph is for, if it is for one."""
    bf16: bool = False
    origin: str = ""
    guards: dict[tuple[Dim, bool], Guard] = field(default_factory=dict)
    dequantized: dict[Tensor, Quantized] = field(default_factory=dict)
    _known: dict[object, Node] = field(default_factory=dict)
    _depths: dict[Node, int] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.source}, {self.origin}" if self.origin else self.source

    def add(self, node: Node, identity: Hashable | None) -> Node:
        """Register `node`, or return its earlier twin. A node with no `identity` has no twins."""
        if identity is not None:
            twin = self._known.setdefault((type(node), identity, node.dtype, node.shape, node.operands), node)
            if twin is not node:
                return twin
        node.origin = self.origin
        self._depths[node] = max((self.depth(operand.node) + 1 for operand in node.operands), default=0)
        return node

    def depth(self, node: Node) -> int:
        return self._depths.get(node, 0)


_current: ContextVar[Scope] = ContextVar("scope")


def current_scope() -> Scope:
    return _current.get()


@contextmanager
def building(source: str, target: Target | None = None, bf16: bool = False) -> Iterator[Scope]:
    token = _current.set(Scope(source, target, bf16))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def invalid(problem: str, *, hint: str | None = None) -> ModelError:
    """An error about the ONNX node that is being imported."""
    return ModelError(f"{current_scope().place}: {problem}", hint=hint)


def _guard(slack: Dim, exact: bool, problem: str, assumed: bool) -> None:
    scope = current_scope()
    scope.guards.setdefault((slack, exact), Guard(slack, exact, f"{scope.place}: {problem}", assumed))


def require_equal(lhs: Dim, rhs: Dim, problem: str, *, assumed: bool = False) -> None:
    """Fail now if the sizes must differ, else before any run in which they do."""
    if provably_different(lhs, rhs):
        raise invalid(problem)
    if lhs != rhs:
        _guard(lhs - rhs, True, problem, assumed)


def require_le(lhs: Dim, rhs: Dim, problem: str, *, assumed: bool = False) -> None:
    if provably_le(rhs + 1, lhs):
        raise invalid(problem)
    if not provably_le(lhs, rhs):
        _guard(rhs - lhs, False, problem, assumed)


def _is_clamp_of(size: Dim, other: Dim) -> bool:
    atom = as_atom(size)
    if not isinstance(atom, Call) or atom.kind != "min" or other not in (atom.lhs, atom.rhs):
        return False
    return provably_le(2, atom.rhs if atom.lhs == other else atom.lhs)


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting rule. Sizes that are not known to be 1 are taken to be equal."""
    rank = max(map(len, shapes))
    result: list[Dim] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            other = result[axis]
            if other == 1:
                result[axis] = size
            elif size not in (1, other):
                problem = f"cannot broadcast {' with '.join(map(format_shape, shapes))}"
                # min(n, 512) is 1 only when n is, so neither can be stretched to the other.
                clamped = _is_clamp_of(size, other) or _is_clamp_of(other, size)
                require_equal(size, other, problem, assumed=not clamped)
                result[axis] = min(other, size, key=lambda dim: (not isinstance(dim, int), len(str(dim))))
    return tuple(result)
