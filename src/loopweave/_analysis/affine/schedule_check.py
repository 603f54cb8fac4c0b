"""Refuses a hand-written schedule that would change what its nest computes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import islpy as isl
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.dependence import common_loops, conflict, overlap, pairs_of, runs_before
from loopweave._analysis.affine.polyhedra import Reference, Space, TooComplex, bounded_space
from loopweave._analysis.affine.reductions import REDUCTIONS
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.diagnostics import IRError, error_at, place_of
from loopweave._ir.dialects import krnl
from loopweave._ir.nesting import scope_of

# For each op that can update a sum: the sum's kind, and the operands that may hold the sum so far.
_UPDATES = {name: (name, (0, 1)) for name in (*REDUCTIONS, "arith.xori", "arith.maxnumf", "arith.minnumf")} | {
    "arith.subf": ("arith.addf", (0,)),
    "arith.subi": ("arith.addi", (0,)),
    "math.fma": ("arith.addf", (2,)),
    "vector.fma": ("arith.addf", (2,)),
}


@dataclass(frozen=True)
class Origin:
    """Where a generated loop came from."""

    rank: int
    """Its original loop's place in the unscheduled nest. The parts of a split loop share one."""
    ordered_by: Operation
    threaded_by: Operation | None
    vectorized_by: Operation | None = None


def check_schedule(root: Operation, origins: Mapping[Operation, Origin]) -> None:
    """`root` is an outermost loop after lowering."""
    loops = [op for op in root.walk() if op in origins]
    suspects = [
        loop for loop in loops if origins[loop].threaded_by or origins[loop].vectorized_by or _was_moved(loop, origins)
    ]
    if not suspects:
        return
    for loop in suspects:
        _check_carried_values(loop, origins)
    try:
        with bounded_space(root) as space:
            references = space.references(root)
            for first, second in pairs_of(references, references, conflict):
                _check_pair(space, first, second, origins)
    except TooComplex:
        origin = origins[suspects[0]]
        raise error_at(origin.threaded_by or origin.ordered_by, "this schedule is too complex to check") from None


def _outer_loops(loop: Operation, origins: Mapping[Operation, Origin]) -> list[Operation]:
    parent = loop.parent_op()
    return [] if parent is None else [*_outer_loops(parent, origins), *([parent] if parent in origins else [])]


def _was_moved(loop: Operation, origins: Mapping[Operation, Origin]) -> bool:
    return any(origins[outer].rank > origins[loop].rank for outer in _outer_loops(loop, origins))


def _sum_kind(before: SSAValue, after: SSAValue) -> str | None:
    """The kind of sum, if `after` is `before` with terms added and nothing else sees a partial sum."""
    kinds = set()
    while before is not after:
        use = before.get_unique_use()
        if use is None:
            return None
        op = use.operation
        if op.name in ("affine.for", "scf.for"):
            position = use.index - (len(op.operands) - len(op.results))
            body = op.regions[0].block
            assert body.last_op is not None
            kinds.add(_sum_kind(body.args[1 + position], body.last_op.operands[position]) if position >= 0 else None)
            before = op.results[position]
        elif use.index in _UPDATES.get(op.name, ("", ()))[1]:
            kinds.add(_UPDATES[op.name][0])
            before = op.results[0]
        else:
            return None
    if (
        types.is_float(after.type)
        and isinstance(after.owner, Operation)
        and krnl.EXACT in scope_of(after.owner).attributes
    ):
        return None
    return kinds.pop() if len(kinds) == 1 and after.has_one_use() else None


def _check_carried_values(loop: Operation, origins: Mapping[Operation, Origin]) -> None:
    origin = origins[loop]
    if loop.results and origin.threaded_by:
        raise error_at(
            origin.threaded_by, "a loop that carries values from one iteration to the next cannot be parallel"
        )
    if not _was_moved(loop, origins):
        return
    for outer in _outer_loops(loop, origins):
        body = outer.regions[0].block
        assert body.last_op is not None
        carried = zip(body.args[1:], body.last_op.operands)
        if origins[outer].rank > origin.rank and not all(a is b or _sum_kind(a, b) for a, b in carried):
            raise error_at(origin.ordered_by, "this order changes a carried value that is not a plain reduction")


def _update_kind(reference: Reference) -> str | None:
    """The kind of sum, if the access is the load or the store of `x[i] = x[i] + term`."""
    access = access_of(reference.op)
    for op in reference.op.parent.ops if access and reference.op.parent else ():
        other = access_of(op)
        if access and other and other.writes != access.writes and other.is_plain and access.is_plain:
            load, store = (other, access) if access.writes else (access, other)
            same_element = (load.memref, load.subscripts) == (store.memref, store.subscripts)
            if same_element and (kind := _sum_kind(load.value, store.value)) and _is_undisturbed(load.op, store.op):
                return kind
    return None


def _is_undisturbed(load: Operation, store: Operation) -> bool:
    """Whether no other store to the memref comes between the two."""
    op = load.next_op
    while op is not None and op is not store:
        if any((a := access_of(inner)) and a.writes and a.memref is load.operands[0] for inner in op.walk()):
            return False
        op = op.next_op
    return op is store


def _check_pair(space: Space, first: Reference, second: Reference, origins: Mapping[Operation, Origin]) -> None:
    depth = common_loops(first, second)
    loops = first.loops[:depth]
    pairs = overlap(first, depth, second, depth)
    # Only the generated loops change places among themselves.
    slots = [axis for axis in range(depth) if loops[axis] in origins]
    by_rank = iter(sorted(slots, key=lambda axis: origins[loops[axis]].rank))
    original = [next(by_rank) if axis in slots else axis for axis in range(depth)]
    is_reduction = _update_kind(first) is not None and _update_kind(first) == _update_kind(second)
    if original != list(range(depth)) and not is_reduction:
        was_before = runs_before(space, (depth, depth), original)
        is_after = runs_before(space, (depth, depth), range(depth)).reverse()
        if not pairs.intersect(was_before).is_disjoint(is_after):
            moved = next(axis for axis, other in enumerate(original) if axis != other)
            raise _refusal(origins[loops[original[moved]]].ordered_by, "this order of loops", (first, second))
    for axis, loop in enumerate(loops):
        origin = origins.get(loop)
        culprit = origin and (origin.threaded_by or (None if is_reduction else origin.vectorized_by))
        if culprit and not pairs.order_lt(isl.dim_type.in_, axis, isl.dim_type.out, axis).is_empty():
            what = "running this loop in parallel" if culprit.name == "krnl.parallel" else "vectorising this loop"
            raise _refusal(culprit, what, (first, second))
        pairs = pairs.equate(isl.dim_type.in_, axis, isl.dim_type.out, axis)


def _refusal(culprit: Operation, what: str, pair: Sequence[Reference]) -> IRError:
    names = [("store" if r.writes else "load") if access_of(r.op) else f"'{r.op.name}'" for r in pair]
    first, second = (f"the {name} at {place_of(r.op)}" for name, r in zip(names, pair))
    notes = (
        (pair[0].op, f"this {names[0]} must come first"),
        (pair[1].op, f"this {names[1]} may touch the same element"),
    )
    return error_at(culprit, f"{what} breaks the dependence from {first} to {second}", *notes)
