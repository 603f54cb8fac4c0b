"""`--promote-scalars`: keeps an element in a register for as long as a loop is the only one to change it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.affine.conflicts import Conflicts, Site
from loopweave._analysis.affine.feasibility import known_at
from loopweave._analysis.affine.speculation import exists_outside, is_touched_before
from loopweave._analysis.effects import is_inside, untraced_memref
from loopweave._ir import types
from loopweave._ir.accesses import Access, Element, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.dialects import krnl
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.indexing import values_in
from loopweave._ir.loops import (
    Branch,
    Loop,
    constraints_of_if,
    counts_in_indices,
    initial_values,
    outermost_loops,
    range_of_loop,
)
from loopweave._ir.nesting import Function, ancestors, blocks_in, scope_of
from loopweave._passes.fusion.forward_stores import forward_stores
from loopweave._passes.scalars.if_conversion import is_under_written_threads
from loopweave._support.symbolic import Dim

_FIXED = (krnl.PARALLEL, krnl.AUTOMATIC)


def promote_scalars(function: Function) -> None:
    if krnl.SCHEDULED not in function.attributes and untraced_memref(function) is None:
        _promote_in(Builder(function), function)
        forward_stores(function)


def _promote_in(b: Builder, parent: Operation) -> None:
    for loop in outermost_loops(parent):
        if counts_in_indices(loop) and scope_of(loop) is b.function and loop.attributes.keys().isdisjoint(_FIXED):
            loop = _carry_elements(b, loop)
        _promote_in(b, loop)


def _guard_for(access: Access, loop: Loop) -> list[Dim] | None:
    """Constraints that hold if the access runs at all, and under which its element exists before the loop."""
    if is_touched_before(access, loop):
        return []
    guard: list[Dim] = []
    inner = access.op
    for parent in ancestors(access.op):
        if _follows_assertion(inner):
            return None
        if isinstance(parent, Loop) and counts_in_indices(parent):
            lowers, uppers, _ = range_of_loop(parent)
            guard += [upper - 1 - lower for upper in uppers for lower in lowers]
        elif not (isinstance(parent, scf.IfOp) and exists_outside(access, parent)):
            return None
        if (inner := parent) is loop:
            break
    if any(is_inside(value, loop) for value in values_in(*guard)):
        return None
    return [constraint for constraint in dict.fromkeys(guard) if not known_at(loop).proves(constraint)]


def _follows_assertion(op: Operation) -> bool:
    earlier = op.prev_op
    while earlier is not None and not any(inner.name == "cf.assert" for inner in earlier.walk()):
        earlier = earlier.prev_op
    return earlier is not None


def _load_if(b: Builder, guard: Sequence[Dim], element: Element) -> SSAValue:
    if not guard:
        return b.load(*element)
    kind = types.element_of(element[0].type)
    return b.choose(guard, [lambda: [b.load(*element)], lambda: [b.constant(0, kind)]], [kind])[0]


def _carry_elements(b: Builder, loop: Loop) -> Loop:
    """Returns the loop, or the one that replaces it."""
    conflicts, guards = Conflicts([loop]), {}
    for sites in conflicts.shared.values():
        groups: dict[Element, list[Site]] = defaultdict(list)
        for site in sites:
            if site.access and not conflicts.varies(site.access.memref) and conflicts.is_fixed(*site.access.subscripts):
                groups[site.access.element].append(site)
        for element, group in groups.items():
            if (guard := _guard_for_group(conflicts, loop, group, sites)) is not None:
                guards[element] = guard
    if not guards:
        return loop
    b.move_before(loop)
    carrier = _Carrier(b, {element: _load_if(b, guard, element) for element, guard in guards.items()})
    replacement = carrier.carry_through(loop)
    b.location = loop.location
    for element, guard in guards.items():
        b.guarded(guard, lambda element=element: b.store(carrier.contents[element], *element))  # type: ignore[misc]
    erase(loop, [*map(carrier.value, loop.results)])
    return replacement


def _guard_for_group(conflicts: Conflicts, loop: Loop, group: list[Site], sites: list[Site]) -> list[Dim] | None:
    first = group[0]
    assert first.access is not None
    if not any(site.writes for site in group):
        return None
    around = {op for site in group for op in ancestors(site.op) if op is not loop and loop.is_ancestor(op)}
    if is_under_written_threads(loop) and any(isinstance(op, Branch) for op in around):
        return None
    if not all(isinstance(op, Branch) or counts_in_indices(op) for op in around):
        return None
    if any(krnl.PARALLEL in op.attributes for op in around) or (guard := _guard_for(first.access, loop)) is None:
        return None
    # Where the guard fails, none of them may run.
    if guard and not all(first.op.parent.is_ancestor(site.op) for site in group if first.op.parent):
        return None
    # The value is held during the whole loop, and not only where these sites run.
    held = Site(first.op, first.buffer, True, first.access, tuple(guard))
    return None if any(conflicts.may_meet(held, other) for other in sites if other not in group) else guard


class _Carrier(Copier):
    """Copies ops with some elements as values. `contents` has what each holds at the insertion point."""

    def __init__(self, builder: Builder, contents: dict[Element, SSAValue]) -> None:
        super().__init__(builder)
        self.contents = contents

    def _stored_in(self, op: Operation) -> list[Element]:
        stores = (access.element for access in map(access_of, op.walk()) if access and access.writes)
        return [element for element in dict.fromkeys(stores) if element in self.contents]

    def copy(self, op: Operation) -> None:
        if (access := access_of(op)) and access.element in self.contents:
            if access.writes:
                self.contents[access.element] = self.value(access.value)
            else:
                self.values[access.value] = self.contents[access.element]
        elif isinstance(op, Loop) and self._stored_in(op):
            self.carry_through(op)
        elif isinstance(op, Branch) and self._stored_in(op):
            self._branch(op)
        else:
            super().copy(op)

    def carry_through(self, loop: Loop) -> Loop:
        elements, count = self._stored_in(loop), len(loop.results)
        initial = [*map(self.value, initial_values(loop)), *(self.contents[element] for element in elements)]
        with self.b.loop(*self.range_of(loop), initial, loop.attributes) as body:
            self.contents.update(zip(elements, body.carried[count:]))
            yielded = self.enter(loop, body.indices[0], body.carried[:count])
            body.yields = [*yielded, *(self.contents[element] for element in elements)]
        self._receive(loop, elements, body.results)
        assert isinstance(body.op, Loop)
        return body.op

    def _branch(self, op: Branch) -> None:
        elements, before = self._stored_in(op), dict(self.contents)

        def arm(block: Block | None) -> list[SSAValue]:
            self.contents.update(before)
            yielded = [*map(self.value, self.copy_body(block))] if block else []
            return [*yielded, *(self.contents[element] for element in elements)]

        condition = [*map(self.index, constraints_of_if(op))] if isinstance(op, IfOp) else self.value(op.cond)
        arms = [lambda block=block: arm(block) for block in [*blocks_in(op), None][:2]]
        kinds = [*op.result_types, *(before[element].type for element in elements)]
        self._receive(op, elements, self.b.choose(condition, arms, kinds))

    def _receive(self, op: Operation, elements: Sequence[Element], results: Sequence[SSAValue]) -> None:
        self.bind(op.results, results[: len(op.results)])
        self.contents.update(zip(elements, results[len(op.results) :]))
