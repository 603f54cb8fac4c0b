"""The state shared by all primitives while one graph is built: known nodes, and conditions on sizes."""

from __future__ import annotations

import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from loopweave._graph.nodes import Control, Node, Shape
from loopweave._runtime.signature import Guard, format_shape
from loopweave._support.errors import ModelError
from loopweave._support.symbolic import (
    Call,
    Dim,
    Measured,
    as_atom,
    bounds,
    depends_on_data,
    is_measured,
    maximum,
    minimum,
    product,
    provably_different,
    provably_le,
    terms,
)

if TYPE_CHECKING:
    from loopweave._graph.build.tensor import Tensor

MAX_RANK = 32
MAX_ELEMENTS = 2**48


@dataclass
class Scope:
    """Of the whole graph, or of one body of a branch or a loop."""

    source: str
    origin: str = ""
    level: int = 0
    guards: dict[tuple[Dim, bool], Guard] = field(default_factory=dict)
    controls: list[Control] = field(default_factory=list)
    sums: dict[Tensor, tuple[Tensor, Callable[[Tensor], Tensor]]] = field(default_factory=dict)
    """For a sum of exponentials, its terms and the way in which they were added up."""
    cast_results: set[Node] = field(default_factory=set)
    """The float16 tensors that the model's own casts made."""
    inputs: dict[Node, str] = field(default_factory=dict)
    symbols: dict[str, Node | None] = field(default_factory=dict)
    """Each size's name, with the tensor that it is measured from, if there is one."""
    _known: ChainMap[object, Node] = field(default_factory=ChainMap)
    _made: dict[Hashable, Tensor] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.source}, {self.origin}" if self.origin else self.source

    def add(self, node: Node, identity: Hashable | None) -> Node:
        """Register `node`, or return its earlier twin. A node with no `identity` has no twins."""
        if identity is not None:
            twin = self._known.setdefault((type(node), identity, node.dtype, node.shape, node.operands), node)
            if twin is not node:
                return twin
        node.origin, node.level = self.origin, self.level
        node.depth = max((operand.node.depth + 1 for operand in node.operands), default=0)
        if isinstance(node, Control):
            self.controls.append(node)
        return node

    def shared(self, key: Hashable, make: Callable[[], Tensor]) -> Tensor:
        """For what takes several nodes, and so has no twin."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def new_symbol(self, source: Node | None = None) -> Measured:
        names = (f"size#{number}" for number in itertools.count(len(self.symbols)))
        self.symbols[name := Measured(next(name for name in names if name not in self.symbols))] = source
        return name

    def inner(self) -> Scope:
        return replace(self, level=self.level + 1, guards={}, controls=[], _known=self._known.new_child(), _made={})


_current: ContextVar[Scope] = ContextVar("scope")


def current_scope() -> Scope:
    return _current.get()


@contextmanager
def building(scope: Scope) -> Iterator[Scope]:
    token = _current.set(scope)
    try:
        yield scope
    finally:
        _current.reset(token)


def invalid(problem: str, *, hint: str | None = None) -> ModelError:
    """An error about the ONNX node that is being imported."""
    return ModelError(f"{current_scope().place}: {problem}", hint=hint)


def _guard(constraint: Dim, exact: bool, problem: str, assumed: bool) -> None:
    scope = current_scope()
    guard = Guard(constraint, exact, f"{scope.place}: {problem}", assumed and not depends_on_data(constraint))
    scope.guards.setdefault((constraint, exact), guard)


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


def may_stretch(size: Dim, other: Dim) -> bool:
    """Whether the code must be ready for `size` being 1 where `other` is not.

    Sizes that follow from the inputs' shapes are taken to be equal instead, since they can be compiled for anew.
    """
    if isinstance(size, int) or size == other or not (is_measured(size) or is_measured(other)):
        return False
    guards, factor = current_scope().guards, math.gcd(*(c for monomial, c in terms(size).items() if monomial))
    is_required = (size - other, True) in guards or (other - size, True) in guards
    return not (is_required or provably_different(size, 1) or (terms(size).get((), 0) - 1) % factor)


def _common_size(size: Dim, other: Dim, problem: str) -> Dim:
    stretching = [a for a, b in ((size, other), (other, size)) if may_stretch(a, b)]
    if not stretching:
        # min(n, 512) is 1 only when n is, so neither can be stretched to the other.
        clamped = _is_clamp_of(size, other) or _is_clamp_of(other, size)
        require_equal(size, other, problem, assumed=not clamped)
        return min(other, size, key=lambda dim: (not isinstance(dim, int), is_measured(dim), len(str(dim))))
    if len(stretching) == 1:
        result = size + other - stretching[0]
    else:
        result = maximum(size, other) * minimum(minimum(size, other), 1)
    for side in stretching:
        require_equal((side - result) * (side - 1), 0, problem)
    return result


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting rule."""
    rank = max(map(len, shapes))
    result: list[Dim] = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if (other := result[axis]) == 1:
                result[axis] = size
            elif size not in (1, other):
                result[axis] = _common_size(size, other, f"cannot broadcast {' with '.join(map(format_shape, shapes))}")
    return tuple(result)


def require_storable(shape: Shape, what: str) -> None:
    """The checks go factor by factor, so that they cannot overflow themselves."""
    if bounds(product(shape))[1] <= MAX_ELEMENTS:
        return
    problem = f"{what} is too large for any memory: {format_shape(shape)}"
    count = product(size for size in shape if isinstance(size, int))
    require_le(count, MAX_ELEMENTS, problem)
    for size in sorted((size for size in shape if not isinstance(size, int)), key=str):
        if bounds(count * size)[1] > MAX_ELEMENTS:
            require_le(size, MAX_ELEMENTS // maximum(count, 1), problem)
        count = count * size
