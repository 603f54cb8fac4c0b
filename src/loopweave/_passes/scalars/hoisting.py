"""`--hoist-invariants`: moves what each iteration of an innermost loop repeats ahead of it, checks and loads too.

LLVM cannot, since it does not know that buffers are distinct.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts
from loopweave._analysis.affine.feasibility import known_at
from loopweave._analysis.effects import free_values, is_inside, is_pure, is_speculatable, untraced_memref
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects import krnl
from loopweave._ir.loops import Branch, Loop, body_of, counts_in_indices, initial_values, is_innermost, range_of_loop
from loopweave._ir.nesting import Function, scope_of


def hoist_invariants(function: Function) -> None:
    if krnl.SCHEDULED in function.attributes or untraced_memref(function) is not None:
        return
    b = Builder(function)
    for loop in [op for op in function.walk() if isinstance(op, Loop) and counts_in_indices(op) and is_innermost(op)]:
        if scope_of(loop) is function and krnl.SCALAR not in loop.attributes and not _is_in_a_box(loop):
            _hoist(b, loop)


def _is_in_a_box(loop: Loop) -> bool:
    """Parallel loops are shared out as one only if nothing stands between them."""
    parent = loop.parent_op()
    return parent is not None and krnl.PARALLEL in loop.attributes and krnl.PARALLEL in parent.attributes


def _hoist(b: Builder, loop: Loop) -> None:
    conflicts, is_guarded, follows_check = Conflicts([loop]), False, False
    moved: list[Operation] = []
    for op in body_of(loop):
        is_invariant = all(value.owner in moved or not is_inside(value, loop) for value in free_values(op))
        if is_invariant and is_speculatable(op):
            moved.append(op)
        elif is_invariant and not follows_check and all(_can_run_once(inner, conflicts) for inner in op.walk()):
            moved.append(op)
            is_guarded = True
        else:
            # What comes later may rely on it.
            follows_check = follows_check or any(inner.name == "cf.assert" for inner in op.walk())

    def move(ops: list[Operation]) -> None:
        for op in ops:
            op.detach()
            b.insert(op)

    def run() -> Sequence[SSAValue]:
        move([*moved, loop])
        return loop.results

    b.move_before(loop)
    lowers, uppers, _ = range_of_loop(loop)
    spans = (upper - 1 - lower for upper in uppers for lower in lowers if is_guarded)
    if not (guard := [span for span in spans if not known_at(loop).proves(span)]):
        move(moved)
        return
    users = [[*result.uses] for result in loop.results]
    results = b.choose(guard, [run, lambda: initial_values(loop)] if loop.results else [run], loop.result_types)
    for uses, result in zip(users, results):
        for use in uses:
            use.operation.operands[use.index] = result


def _can_run_once(op: Operation, conflicts: Conflicts) -> bool:
    if (access := access_of(op)) is None:
        return is_pure(op) or isinstance(op, Branch) or op.next_op is None or op.name == "cf.assert"
    site = next(site for site in conflicts.sites if site.op is op)
    stores = (other for other in conflicts.shared.get(site.buffer, ()) if other.writes)
    return not access.writes and not any(conflicts.may_meet(site, store) for store in stores)
