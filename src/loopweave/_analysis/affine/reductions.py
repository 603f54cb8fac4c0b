"""Finds the values, and the elements of memory, that a loop only accumulates into."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, SSAValue, Use

from loopweave._analysis.affine.conflicts import Site
from loopweave._analysis.effects import buffer_of, effects_of, is_inside
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.arith_ops import CmpfOp, CmpiOp
from loopweave._ir.indexing import expression_of, values_in
from loopweave._ir.loops import Branch, Loop, carried_by, index_value, initial_values, yielded_by
from loopweave._ir.nesting import ancestors, blocks_in
from loopweave._support.symbolic import linear_coefficient

# For each op that a reduction may use: MLIR's name for the kind, and the value that changes nothing.
REDUCTIONS: dict[str, tuple[str, float | None]] = {
    "arith.addf": ("add", -0.0), "arith.mulf": ("mul", 1), "arith.addi": ("add", 0), "arith.muli": ("mul", 1),
    "arith.maximumf": ("maximumf", -math.inf), "arith.minimumf": ("minimumf", math.inf), "arith.xori": ("xor", 0),
    # These give the same however often the initial value takes part.
    "arith.maxsi": ("maxsi", None), "arith.minsi": ("minsi", None),
    "arith.maxui": ("maxui", None), "arith.minui": ("minui", None),
    "arith.andi": ("and", None), "arith.ori": ("or", None),
}  # fmt: skip
# For each op that can update a partial result: the op that joins two of those, and the operands that may hold one.
_UPDATES = {name: (name, (0, 1)) for name in REDUCTIONS} | {
    "arith.subf": ("arith.addf", (0,)),
    "arith.subi": ("arith.addi", (0,)),
    "math.fma": ("arith.addf", (2,)),
}
# For `term > partial ? term : partial` and its kin. With floats it passes over a NaN term and keeps a NaN start.
_SELECTIONS = {"og": "maximumf", "ol": "minimumf", "sg": "maxsi", "sl": "minsi", "ug": "maxui", "ul": "minui"}


@dataclass(frozen=True)
class Reduction:
    name: str
    """Of the op that joins two partial results."""
    neutral: float | None
    """None if a partial result must start from the initial value instead."""
    ops: tuple[Operation, ...]
    """Those that update it."""
    leader: int | None = None
    """If it is the place of a maximum or a minimum, that one's number. The least place wins a tie."""

    @property
    def kind(self) -> str:
        return REDUCTIONS[self.name][0]

    @property
    def properties(self) -> dict[str, Attribute]:
        """For the op that joins."""
        return dict(self.ops[-1].properties) if self.ops[-1].name == self.name else {}


def keeps_float_order(op: Operation) -> bool:
    return any(krnl.EXACT in parent.attributes for parent in ancestors(op))


def reductions_of(loop: Loop, *, with_places: bool = False) -> list[Reduction] | None:
    """One for each carried value, if all of them are reductions that may be reordered."""
    end, carried = loop.body.block.last_op, carried_by(loop)
    assert end is not None
    places = {n: place for n in range(len(carried)) if with_places and (place := _place_of_extreme(loop, n))}
    followers = [place.ops[0] for place in places.values()]
    found = [places.get(n) or _reduction_between(value, end, n, followers) for n, value in enumerate(carried)]
    return None if None in found else [reduction for reduction in found if reduction is not None]


def _place_of_extreme(loop: Loop, number: int) -> Reduction | None:
    """As in `if x > best: best, place = x, i`."""
    carried, yielded = carried_by(loop), yielded_by(loop.body.block)
    select = yielded[number].owner
    if not isinstance(select, Operation) or select.name != "arith.select" or not yielded[number].has_one_use():
        return None
    test, place, kept = select.operands
    if kept is not carried[number] or not kept.has_one_use() or types.bits_of(kept.type) < 64:
        return None
    if isinstance(cast := place.owner, Operation) and cast.name == "arith.index_cast":
        place = cast.operands[0]
    if place.type != types.INDEX or (slope := linear_coefficient(expression_of(place), index_value(loop))) is None:
        return None
    if slope < 0 or any(is_inside(v, loop) and v is not index_value(loop) for v in values_in(expression_of(place))):
        return None
    for leader, value in enumerate(yielded):
        op = value.owner
        if leader == number or not isinstance(op, Operation) or op.name != "arith.select" or not selection_name(op):
            continue
        is_strict = isinstance(test.owner, CmpfOp | CmpiOp) and test.owner.predicate_name.endswith("t")
        if is_strict and op.operands[0] is test and op.operands[2] is carried[leader]:
            return Reduction("arith.minsi", None, (select,), leader)
    return None


def _reduction_between(
    start: SSAValue, end: Operation, position: int, followers: Sequence[Operation] = ()
) -> Reduction | None:
    """Follows `start` through all that it flows into. It must end in that operand of `end`, and nowhere else."""
    if not types.is_number(start.type) or (types.is_float(start.type) and keeps_float_order(end)):
        return None
    partials, pending = {start: None}, [start]
    while pending:
        for use in pending.pop().uses:
            if use.operation is end and use.index == position:
                continue
            if use.operation is end or (following := _flows_into(use, start)) is None:
                return None
            pending += [value for value in following if value not in partials]
            partials.update(dict.fromkeys(following))
    if end.operands[position] not in partials:
        return None
    updates: dict[Operation, str] = {}
    for value in list(partials)[1:]:
        if (sources := _merged_into(value)) and all(source in partials for source in sources):
            continue
        if not isinstance(op := value.owner, Operation) or (name := _update_name(op, list(partials))) is None:
            return None
        updates[op] = name
    tests = {use.operation for value in partials for use in value.uses if isinstance(use.operation, CmpfOp | CmpiOp)}
    selections = {op for op in updates if op.name == "arith.select"}
    if len(names := set(updates.values())) != 1:
        return None
    if any(use.operation not in (*selections, *followers) for test in tests for use in test.results[0].uses):
        return None
    name = names.pop()
    # A selection would lose a NaN that `maximumf` had let in.
    if types.is_float(start.type) and 0 < len(selections) < len(updates):
        return None
    return Reduction(name, None if selections else REDUCTIONS[name][1], tuple(updates))


def _flows_into(use: Use, start: SSAValue) -> list[SSAValue] | None:
    op, parent, number = use.operation, use.operation.parent_op(), use.index
    if isinstance(op, CmpfOp | CmpiOp):
        return []
    if op.name in _UPDATES or (op.name == "arith.select" and number > 0):
        return [op.results[0]]
    if isinstance(op, Loop):
        number -= len(op.operands) - len(op.results)
        return [carried_by(op)[number], op.results[number]] if number >= 0 else None
    if isinstance(op, scf.WhileOp):
        return [blocks_in(op)[0].args[number]]
    if op.next_op is not None or parent is None or parent.is_ancestor(start.owner):
        return None
    if isinstance(parent, Loop):
        return [carried_by(parent)[number], parent.results[number]]
    if isinstance(parent, Branch):
        return [parent.results[number]]
    if isinstance(parent, scf.WhileOp):
        before, after = blocks_in(parent)
        if op.parent is after:
            return [before.args[number]]
        return [after.args[number - 1], parent.results[number - 1]] if number else None
    return None


def _merged_into(value: SSAValue) -> Sequence[SSAValue]:
    """The values that it may be a copy of."""
    is_argument = isinstance(value.owner, Block)
    op = value.owner.parent_op() if is_argument else value.owner
    number: int = value.index  # type: ignore[attr-defined]
    if isinstance(op, Loop):
        number -= is_argument
        return initial_values(op)[number], yielded_by(op.body.block)[number]
    if isinstance(op, Branch):
        return [yielded_by(block)[number] for block in blocks_in(op)]
    if isinstance(op, scf.WhileOp):
        before, after = blocks_in(op)
        if value.owner is before:
            return op.operands[number], yielded_by(after)[number]
        return [yielded_by(before)[number + 1]]
    return op.operands[1:] if isinstance(op, Operation) and op.name == "arith.select" else ()


def _update_name(op: Operation, partials: Sequence[SSAValue]) -> str | None:
    places = [number for number, operand in enumerate(op.operands) if operand in partials]
    if len(places) != 1:
        return None
    if op.name in _UPDATES:
        name, allowed = _UPDATES[op.name]
        return name if places[0] in allowed else None
    return selection_name(op) if op.name == "arith.select" and places == [2] else None


def selection_name(select: Operation) -> str | None:
    """The maximum or minimum that it is, if it compares its two choices and keeps the last unless the other wins."""
    test, term, kept = select.operands[0].owner, *select.operands[1:]
    if not isinstance(test, CmpfOp | CmpiOp) or set(test.operands) != {term, kept}:
        return None
    predicate = test.predicate_name
    if predicate[1:] not in ("gt", "ge", "lt", "le") or (isinstance(test, CmpfOp) and predicate[0] != "o"):
        return None
    is_greater = (predicate[1] == "g") == (test.operands[0] is term)
    return f"arith.{_SELECTIONS[predicate[0] + ('g' if is_greater else 'l')]}"


def update_ending_in(store: Access) -> tuple[Access, Reduction] | None:
    """The load and the reduction, if the store is that of `x[i] = x[i] + term` or its kin."""
    op = store.op.prev_op
    while op is not None and not effects_of(op).touches(buffer_of(store.memref)):
        op = op.prev_op
    load = access_of(op) if op is not None else None
    if load is None or load.writes or (load.memref, load.subscripts) != (store.memref, store.subscripts):
        return None
    reduction = _reduction_between(load.value, store.op, 0)
    return None if reduction is None else (load, reduction)


def reduction_in_memory(sites: Sequence[Site]) -> Reduction | None:
    """If all these uses of one buffer are updates of one kind."""
    accesses = [site.access for site in sites if site.access is not None]
    updates = [update for access in accesses if access.writes and (update := update_ending_in(access))]
    if len(accesses) != len(sites) or 2 * len(updates) != len(sites):
        return None
    kinds = {(load.memref, reduction.name, reduction.neutral) for load, reduction in updates}
    return updates[0][1] if len(kinds) == 1 else None
