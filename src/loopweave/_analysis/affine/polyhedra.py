"""Loop nests as integer sets and relations, on isl.

Whatever is not affine is widened: a bound or a condition is left out, and a subscript may be anything.
A reference that was widened is not `certain`, so it may be counted as a possible access but never as one
that is sure to happen.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import islpy as isl
from xdsl.dialects import affine, scf
from xdsl.ir import Operation, OpResult, SSAValue

from loopweave._analysis.effects import buffer_of, has_distinct_elements, is_inside, opaque_buffers
from loopweave._ir.accesses import access_of
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.indexing import conditions_of, expression_of, span_of, values_in
from loopweave._support.symbolic import Call, Dim, from_terms, symbol, terms

Relation: TypeAlias = Any
Points: TypeAlias = Any
Names: TypeAlias = Mapping[Any, str]
"""The isl variable for each loop index."""

# isl counts its allocations and pivots. Ordinary nests need some thousands, and this many can take seconds.
MAX_OPERATIONS = 1_000_000
GAVE_UP = "the dependence analysis reached its limit on work"
_EXTREMES = {"arith.minsi": "min", "arith.maxsi": "max"}
_REPEATS = ("affine.for", "scf.for")


class TooComplex(Exception):
    """isl reached its bound on work."""


@contextmanager
def bounded_space(*roots: Operation) -> Iterator[Space]:
    try:
        yield Space(roots)
    except isl.Error as error:
        raise TooComplex from error


@dataclass(frozen=True, eq=False)
class Reference:
    op: Operation
    buffer: SSAValue
    memref: SSAValue | None
    """What `elements` subscripts. None where that is unknown, and the whole buffer is meant."""
    writes: bool
    certain: bool
    loops: tuple[Operation, ...]
    elements: Relation
    """From the indices of `loops` to the elements touched."""
    _projections: dict[int, Relation] = field(default_factory=dict)

    def outermost(self, count: int) -> Relation:
        """The elements that one iteration of the outer `count` loops touches."""
        if count not in self._projections:
            # Coalescing spares later steps the strides of the loops that are gone.
            self._projections[count] = self.elements.project_out(
                isl.dim_type.in_, count, len(self.loops) - count
            ).coalesce()
        return self._projections[count]


def index_of(loop: Operation) -> SSAValue | None:
    return loop.regions[0].block.args[0] if loop.name in _REPEATS else None


def _tuple(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def variables(stem: str, count: int) -> list[str]:
    return [f"{stem}{n}" for n in range(count)]


class Space:
    """Values defined outside the roots are parameters: they are fixed while the roots run."""

    def __init__(self, roots: Sequence[Operation]) -> None:
        self.roots = roots
        self._context = isl.Context()
        self._context.set_max_operations(MAX_OPERATIONS)
        self._parameters: dict[Dim, str] = {}

    @contextmanager
    def rooted_at(self, *others: Operation) -> Iterator[None]:
        """For describing further ops in the same parameters."""
        saved, self.roots = self.roots, (*self.roots, *others)
        try:
            yield
        finally:
            self.roots = saved

    def text(self, index: Dim, names: Names) -> str | None:
        """`index` in isl's syntax, or None if it is not affine in `names` and parameters."""
        parts = []
        for monomial, coefficient in terms(index).items():
            part = self._monomial(from_terms({monomial: 1}), monomial, names) if monomial else ""
            if part is None:
                return None
            parts.append(f"{coefficient}*{part}" if part else str(coefficient))
        return f"({' + '.join(parts) or 0})"

    def _monomial(self, product: Dim, atoms: Sequence[Any], names: Names) -> str | None:
        atom = atoms[0] if len(atoms) == 1 else None
        if atom in names:
            return names[atom]
        if isinstance(atom, Call) and atom.kind in ("floordiv", "mod") and isinstance(atom.rhs, int) and atom.rhs > 0:
            inner = self.text(atom.lhs, names)
            return inner and (f"floor({inner}/{atom.rhs})" if atom.kind == "floordiv" else f"({inner} mod {atom.rhs})")
        if isinstance(atom, OpResult) and atom.op.name in _EXTREMES and self._varies(atom):
            sides = [self.text(expression_of(operand), names) for operand in atom.op.operands]
            return f"{_EXTREMES[atom.op.name]}({', '.join(filter(None, sides))})" if all(sides) else None
        if any(value in names or self._varies(value) for value in values_in(product)):
            return None
        return self._parameters.setdefault(product, f"p{len(self._parameters)}")

    def _varies(self, value: SSAValue) -> bool:
        return any(is_inside(value, root) for root in self.roots)

    def relation(self, sources: Sequence[str], targets: Sequence[str], constraints: Iterable[str]) -> Relation:
        body = f"{_tuple(sources)} -> {_tuple(targets)} : {' and '.join(constraints) or 'true'}"
        return isl.Map.read_from_str(self._context, f"{_tuple(self._parameters.values())} -> {{ {body} }}")

    def within(
        self, index: str, lowers: Sequence[Dim], uppers: Sequence[Dim], step: Dim, names: Names
    ) -> list[str | None]:
        """The constraints on a loop's index. Each that cannot be stated is None."""
        starts = [self.text(lower, names) for lower in lowers]
        found = [start and f"{index} >= {start}" for start in starts]
        found += [(end := self.text(upper, names)) and f"{index} < {end}" for upper in uppers]
        if step != 1:
            known = [start for start in starts if start]
            first = known[0] if len(known) == 1 else f"max({', '.join(known)})"
            found.append(f"({index} - {first}) mod {step} = 0" if isinstance(step, int) and all(starts) else None)
        return found

    def iterations(self, loops: Sequence[affine.ForOp]) -> Points | None:
        """The iterations of loops that nest in this order, if they can be stated exactly."""
        names = {loop.body.block.args[0]: f"i{n}" for n, loop in enumerate(loops)}
        found = [c for loop, name in zip(loops, names.values()) for c in self.within(name, *span_of(loop), names)]
        return None if None in found else self.relation(list(names.values()), [], filter(None, found)).domain()

    def references(self, root: Operation, only: Container[SSAValue] | None = None) -> list[Reference]:
        """In program order: those to the buffers in `only`, or else all."""
        found: list[Reference] = []
        for op, *nest in self._walk(root, (), {}, []):
            access = access_of(op)
            if only is None or access is None or buffer_of(access.memref) in only:
                found += (r for r in self._own_references(op, *nest) if only is None or r.buffer in only)
        return found

    def _walk(
        self, op: Operation, loops: tuple[Operation, ...], names: Names, constraints: list[str | None]
    ) -> Iterator[tuple[Operation, Any, Any, Any]]:
        """Each op, with the loops around it, their indices' names, and the constraints on those."""
        yield op, loops, names, constraints
        for number, region in enumerate(op.regions):
            inner_loops, inner_names = loops, names
            more: list[str | None] = [None]
            if isinstance(op, IfOp):
                tests = [self.text(test, names) for test in conditions_of(op, [*map(expression_of, op.operands)])]
                condition = " and ".join(f"{test} >= 0" for test in tests) or "true"
                more = [f"{'not ' * number}({condition})" if all(tests) else None]
            elif not isinstance(op, scf.IfOp):
                inner_loops, name = (*loops, op), f"i{len(loops)}"
                if (index := index_of(op)) is not None:
                    inner_names = {**names, index: name}
                    more = self.within(name, *_bounds_of(op), names)
            for inner in (inner for block in region.blocks for inner in block.ops):
                yield from self._walk(inner, inner_loops, inner_names, constraints + more)

    def _own_references(
        self, op: Operation, loops: tuple[Operation, ...], names: Names, constraints: list[str | None]
    ) -> Iterator[Reference]:
        indices = variables("i", len(loops))
        if (access := access_of(op)) is None:
            for buffer in opaque_buffers(op):
                everywhere = self.relation(indices, [], filter(None, constraints))
                yield from (Reference(op, buffer, None, writes, False, loops, everywhere) for writes in (False, True))
            return
        is_known = has_distinct_elements(access.memref)
        axes = variables("e", len(access.subscripts) if is_known else 0)
        found = list(constraints)
        for axis, subscript in zip(axes, access.subscripts):
            start, lanes = self.text(subscript, names), access.lanes if axis == axes[-1] else None
            found.append(start and (f"{start} <= {axis} < {start} + {lanes}" if lanes else f"{axis} = {start}"))
        certain = is_known and access.is_plain and None not in found
        elements = self.relation(indices, axes, filter(None, found))
        yield Reference(
            op, buffer_of(access.memref), access.memref if is_known else None, access.writes, certain, loops, elements
        )

    def index_from(self, function: Any, inputs: Sequence[Dim]) -> Dim:
        """An isl affine function as an expression. Its inputs are `inputs`."""
        denominator = function.get_denominator_val().to_python()
        function = function.scale_val(function.get_denominator_val())
        parameters = {name: index for index, name in self._parameters.items()}
        total: Dim = function.get_constant_val().to_python()
        for kind in (isl.dim_type.in_, isl.dim_type.param, isl.dim_type.div):
            for n in range(function.dim(kind)):
                if coefficient := function.get_coefficient_val(kind, n).to_python():
                    if kind == isl.dim_type.div:
                        total += coefficient * self.index_from(function.get_div(n), inputs)
                    else:
                        total += coefficient * (
                            inputs[n] if kind == isl.dim_type.in_ else parameters[function.get_dim_name(kind, n)]
                        )
        return _with_remainders(total // int(denominator))

    def greatest_span(self, relation: Relation, axis: int) -> int | None:
        """A constant that bounds how far apart two values of one output can be, for the same inputs."""
        only = _one_output(relation, axis)
        distances = only.reverse().apply_range(only).deltas()
        greatest = distances.project_out(isl.dim_type.param, 0, distances.dim(isl.dim_type.param)).dim_max_val(0)
        return int(greatest.to_python()) if greatest.is_int() else None

    def extreme(self, relation: Relation, axis: int, inputs: Sequence[Dim], *, highest: bool) -> Dim | None:
        """The least or greatest value of one output, if one expression gives it wherever there is any."""
        only = _one_output(relation, axis)
        # isl would spell the least and the greatest of a single value differently.
        pieces = (
            (only.dim_max(0) if highest and not only.is_single_valued() else only.dim_min(0)).coalesce().get_pieces()
        )
        for _, function in pieces:
            if all(domain.is_subset(other.eq_set(function)) for domain, other in pieces):
                return self.index_from(function, inputs)
        return None


def _one_output(relation: Relation, axis: int) -> Relation:
    leading = relation.project_out(isl.dim_type.out, axis + 1, relation.dim(isl.dim_type.out) - axis - 1)
    return leading.project_out(isl.dim_type.out, 0, axis).coalesce()


def _with_remainders(index: Dim) -> Dim:
    """Restores `x mod c`, which isl writes as `x - c * (x floordiv c)`."""
    for monomial, coefficient in terms(index).items():
        atom = monomial[0] if len(monomial) == 1 else None
        if (
            isinstance(atom, Call)
            and atom.kind == "floordiv"
            and isinstance(atom.rhs, int)
            and coefficient % atom.rhs == 0
        ):
            other = index - coefficient // atom.rhs * (atom.rhs * symbol(atom) - atom.lhs + atom.lhs % atom.rhs)
            if len(terms(other)) < len(terms(index)):
                return _with_remainders(other)
    return index


def _bounds_of(loop: Operation) -> tuple[list[Dim], list[Dim], Dim]:
    if isinstance(loop, affine.ForOp):
        return span_of(loop)
    lower, upper, step = map(expression_of, loop.operands[:3])
    return [lower], [upper], step


def indices_of(loops: Iterable[affine.ForOp]) -> list[Dim]:
    return [symbol(loop.body.block.args[0]) for loop in loops]


def union(relations: Iterable[Relation]) -> Relation | None:
    total = None
    for relation in relations:
        total = relation if total is None else total.union(relation)
    return None if total is None else total.coalesce()
