"""What is known of an index from where it stands: the loops, the conditions and the launch around it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from xdsl.dialects import affine, scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.dialects import gpu
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.dialects.arith_ops import CmpiOp
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import conditions_of, constant_of, expression_of, lower_bounds, upper_bounds
from loopweave._ir.nesting import ancestors, scope_of
from loopweave._support.symbolic import Dim, Interval, as_atom, bounds, symbol
from loopweave._target.gpu import Gpu

_ANY: Interval = (-(2**63), 2**63 - 1)
_MAX_DEPTH = 6
_LAUNCH_IDS = list(itertools.product(gpu.ID_OPS, gpu.AXES))


def id_of(value: SSAValue) -> tuple[str, str] | None:
    """The op and the axis that a launch's argument, or an op's result, stands for."""
    owner: Any = value.owner
    if isinstance(owner, Block):
        launch = owner.parent_op()
        return (
            _LAUNCH_IDS[launch.args.index(value)] if isinstance(launch, gpu.LaunchOp) and value in launch.args else None
        )
    return (owner.name, owner.get("dimension").data) if owner.name in gpu.ID_OPS else None


def known_sizes(scope: Operation, of_block: bool) -> list[int | None]:
    """Of the block or the grid, for a launch or a function."""
    if isinstance(scope, gpu.LaunchOp):
        return [*map(constant_of, scope.block if of_block else scope.grid)]
    known: Any = scope.get_attr_or_prop("known_block_size" if of_block else "known_grid_size")
    return [None] * 3 if known is None else list(known.get_values())


def range_of(index: Dim, depth: int = _MAX_DEPTH) -> Interval:
    """An interval that holds it. If the arithmetic may wrap around, that is every index."""
    low, high = bounds(index, lambda value: _range_of_value(value, depth - 1) if depth else _ANY)
    return (low, high) if _ANY[0] <= low and high <= _ANY[1] else _ANY


def _range_of_value(value: SSAValue, depth: int) -> Interval:
    owner: Any = value.owner
    parent: Any = owner.parent_op() if isinstance(owner, Block) else owner
    if (found := id_of(value)) is not None:
        of_block, axis = found[0] in ("gpu.thread_id", "gpu.block_dim"), gpu.AXES.index(found[1])
        size = known_sizes(parent if isinstance(parent, gpu.LaunchOp) else scope_of(parent), of_block)[axis]
        most = size or (Gpu.MAX_BLOCK if of_block else Gpu.MAX_GRID)[axis]
        return (size or 1, most) if found[0].endswith("dim") else (0, most - 1)
    if isinstance(owner, Block):
        if isinstance(parent, affine.ForOp | scf.ForOp) and value is owner.args[0]:
            lowers, uppers = ([range_of(bound, depth) for bound in side] for side in _loop_bounds(parent))
            return max(low for low, _ in lowers), min(high for _, high in uppers) - 1
        return _ANY
    if owner.name in ("gpu.lane_id", "gpu.subgroup_id"):
        return 0, SUBGROUP_SIZE - 1
    if owner.name in ("memref.dim", "gpu.global_id"):
        return 0, 2**48
    if owner.name in ("arith.muli", "arith.divui", "arith.divsi", "arith.remui", "arith.remsi"):
        lhs, rhs = (range_of(expression_of(operand), depth) for operand in owner.operands)
        if owner.name == "arith.muli":
            return (
                (lhs[0] * rhs[0], lhs[1] * rhs[1]) if min(lhs[0], rhs[0]) >= 0 and lhs[1] * rhs[1] <= _ANY[1] else _ANY
            )
        if lhs[0] >= 0 and rhs[0] > 0:
            return 0, lhs[1] // rhs[0] if "div" in owner.name else rhs[1] - 1
    return _ANY


def _loop_bounds(loop: affine.ForOp | scf.ForOp) -> tuple[list[Dim], list[Dim]]:
    if isinstance(loop, scf.ForOp):
        return [expression_of(loop.lb)], [expression_of(loop.ub)]
    return lower_bounds(loop), upper_bounds(loop)


def _orderings(op: Operation) -> Iterator[tuple[Dim, Dim, int]]:
    """Triples for which `first + gap <= second` wherever `op` runs."""
    for inner, parent in zip((op, *ancestors(op)), ancestors(op)):
        is_first = inner.parent_region() is parent.regions[0]
        if isinstance(parent, affine.ForOp | scf.ForOp) and (index := parent.body.block.args[0]).type == types.INDEX:
            lowers, uppers = _loop_bounds(parent)
            yield from ((lower, symbol(index), 0) for lower in lowers)
            yield from ((symbol(index), upper, 1) for upper in uppers)
        elif isinstance(parent, IfOp) and is_first:
            yield from (
                (0, constraint, 0) for constraint in conditions_of(parent, [*map(expression_of, parent.operands)])
            )
        elif isinstance(parent, scf.IfOp) and is_first:
            yield from _implied_by(parent.cond, _MAX_DEPTH)


def _implied_by(condition: SSAValue, depth: int) -> Iterator[tuple[Dim, Dim, int]]:
    op = condition.owner
    if isinstance(op, Operation) and op.name == "arith.andi" and depth:
        yield from (fact for operand in op.operands for fact in _implied_by(operand, depth - 1))
    elif isinstance(op, CmpiOp) and op.lhs.type == types.INDEX and (predicate := op.predicate_name) not in ("eq", "ne"):
        first, second = [*map(expression_of, op.operands)][:: 1 if predicate[1] == "l" else -1]
        if predicate[0] == "s" or range_of(second)[0] >= 0:
            yield first, second, int(predicate[2] == "t")
            if predicate[0] == "u":
                yield 0, first, 0


def is_at_least_zero(constraint: Dim, op: Operation) -> bool:
    """Whether that is sure wherever `op` runs."""
    if range_of(constraint)[0] >= 0:
        return True
    exact = (fact for fact in _orderings(op) if all(_cannot_wrap(side) for side in fact[:2]))
    return any(range_of(constraint - (second - first - gap))[0] >= 0 for first, second, gap in exact)


def _cannot_wrap(index: Dim) -> bool:
    return isinstance(as_atom(index), SSAValue) or range_of(index) != _ANY
