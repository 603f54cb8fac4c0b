"""Makes a hand-written kernel stop with an error where it would touch memory outside a memref.

An access that isl, or a condition around it, proves safe gets no check. An affine one gets a check on the sizes
ahead of its nest, which leaves the loops free to vectorise. Only the others are checked each time that they run.
"""

from __future__ import annotations

import functools
from contextlib import suppress

import islpy as isl
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.polyhedra import Points, Reference, Space, TooComplex, bounded_space, variables
from loopweave._analysis.effects import DIVISIONS
from loopweave._analysis.gpu.ranges import is_at_least_zero
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.number import Number
from loopweave._ir.diagnostics import placed
from loopweave._ir.indexing import constant_of, expression_of
from loopweave._ir.nesting import Function
from loopweave._passes.resolve_sizes import Sizes
from loopweave._support.symbolic import Dim


def check_bounds(function: Function) -> None:
    b = Builder(function)
    sizes = Sizes(b)
    for root in [op for block in function.body.blocks for op in block.ops]:
        accesses = [access for op in root.walk() if (access := access_of(op))]
        shapes = {access.op: sizes.of(access.memref) for access in accesses}
        settled: set[Operation] = set()
        with suppress(TooComplex), bounded_space(root) as space:
            for reference in space.references(root):
                shape = shapes.get(reference.op, [])
                if reference.memref is not None and _check_ahead(b, space, root, reference, shape):
                    settled.add(reference.op)
        for access in accesses:
            if access.op not in settled:
                _check_in_place(b, access, shapes[access.op])
    for op in list(function.walk()):
        _check_other(b, sizes, op)


def _out_of_range(op: Operation, memref: SSAValue) -> str:
    return placed(op, f"a subscript is out of range for {memref.type}")


def _at_least_zero(b: Builder, constraint: Dim) -> Number:
    return Number(b, b.index(constraint)).compare("", "sge", 0)


def _require_all(b: Builder, op: Operation, constraints: list[Dim], assert_message: str) -> None:
    b.move_before(op)
    for constraint in constraints:
        if not is_at_least_zero(constraint, op):
            b.require(_at_least_zero(b, constraint).value, assert_message)


def _check_ahead(b: Builder, space: Space, root: Operation, reference: Reference, shape: list[Dim]) -> bool:
    """Whether the access needs no check in place."""
    limits = [space.text(size, {}) for size in shape]
    if None in limits:
        return False
    axes = variables("e", len(shape))
    inside = space.relation(axes, [], (f"0 <= {axis} < {limit}" for axis, limit in zip(axes, limits))).domain()
    trouble = reference.elements.range().subtract(inside).params()
    if trouble.is_empty():
        return True
    if not reference.certain or reference.memref is None:
        return False
    b.move_before(root)
    b.location = reference.op.location
    for case in _cases(space, trouble):
        holds = functools.reduce(Number.__and__, (_at_least_zero(b, constraint) for constraint in case or [0]))
        b.require(holds.op("arith.xori", 1).value, _out_of_range(reference.op, reference.memref))
    return True


def _cases(space: Space, parameters: Points) -> list[list[Dim]]:
    """The set as alternatives, each of which holds where all of its expressions are at least 0."""
    cases = []
    for piece in isl.Set.from_params(parameters).compute_divs().coalesce().get_basic_sets():
        constraints = [(c, space.index_from(c.get_aff(), [])) for c in piece.get_constraints()]
        cases.append(
            [constraint for _, constraint in constraints]
            + [-constraint for c, constraint in constraints if c.is_equality()]
        )
    return cases


def _check_in_place(b: Builder, access: Access, shape: list[Dim]) -> None:
    b.move_before(access.op)
    assert_message = _out_of_range(access.op, access.memref)
    for axis, (subscript, size) in enumerate(zip(access.subscripts, shape), 1):
        lanes = (access.lanes or 1) if axis == len(shape) else 1
        if access.mask is not None and axis == len(shape):
            _check_masked(b, access.mask, subscript, size, assert_message)
        else:
            _require_all(b, access.op, [subscript, size - lanes - subscript], assert_message)


def _check_masked(b: Builder, mask: SSAValue, start: Dim, size: Dim, assert_message: str) -> None:
    lanes = types.lanes_of(mask.type) or 1
    kind = types.vector(types.integer(64), lanes)
    first, limit = (
        Number(b, b.value("vector.broadcast", b.value("arith.index_cast", b.index(n), to=types.integer(64)), to=kind))
        for n in (start, size)
    )
    strays = (first + Number(b, b.constant(range(lanes), kind))).compare("", "uge", limit) & Number(b, mask)
    b.require(Number(b, b.reduce("or", strays.value)).op("arith.xori", 1).value, assert_message)


def _check_other(b: Builder, sizes: Sizes, op: Operation) -> None:
    """The conditions of the other ops that could reach outside a buffer, trap, or never end."""
    if op.name in DIVISIONS and not types.lanes_of(op.results[0].type):
        b.move_before(op)
        dividend, divisor = (Number(b, operand) for operand in op.operands)
        if (known := constant_of(divisor.value)) is None or known in (0, -1):
            b.require(divisor.differs(0).value, placed(op, "integer division by zero"))
            if op.name.endswith("si"):
                fits = dividend.differs(-(2 ** (dividend.bits - 1))) | divisor.differs(-1)
                b.require(fits.value, placed(op, "integer division overflows"))
    elif op.name == "scf.for":
        if not is_at_least_zero(expression_of(op.operands[2]) - 1, op):
            b.move_before(op)
            b.require((Number(b, op.operands[2]) > 0).value, placed(op, "the step is not positive"))
    elif op.name == "memref.atomic_rmw":
        _, memref, *indices = op.operands
        for index, size in zip(map(expression_of, indices), sizes.of(memref)):
            _require_all(b, op, [index, size - 1 - index], _out_of_range(op, memref))
    elif constraints := sizes.conditions(op):
        _require_all(b, op, constraints, placed(op, f"the sizes do not suit '{op.name}'"))
