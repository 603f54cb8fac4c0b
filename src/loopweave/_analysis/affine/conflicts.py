"""Which accesses of a nest may touch the same element, asked one pair and one order at a time.

Schedules need many small answers quickly, so subscripts are compared first and isl gets only what is left. Assumes that
every memref can be traced to its buffer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.feasibility import System, constraints_on_entry, facts_in
from loopweave._analysis.effects import buffer_of, has_distinct_elements, is_inside, opaque_buffers
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.indexing import is_symbol, multiplied_out, values_in
from loopweave._ir.loops import Loop, index_value
from loopweave._ir.nesting import blocks_in
from loopweave._support.symbolic import Call, Dim, as_atom, from_terms, linear_coefficient, symbol, terms

# Pairs grow with the square of this. Past it, the accesses to a buffer count as conflicting.
_MAX_SITES = 96


@dataclass(frozen=True, eq=False)
class Site:
    """An op's use of one buffer."""

    op: Operation
    buffer: SSAValue
    writes: bool
    access: Access | None
    """None where it may touch any element."""
    constraints: tuple[Dim, ...]
    """From the loops and conditions between the root and the op."""

    @cached_property
    def subscripts(self) -> list[Dim]:
        return [*map(multiplied_out, self.access.subscripts)] if self.access else []


def sites_in(op: Operation, constraints: tuple[Dim, ...] = ()) -> Iterator[Site]:
    """In program order."""
    if (access := access_of(op)) is not None:
        is_known = not access.lanes and has_distinct_elements(access.memref)
        yield Site(op, buffer_of(access.memref), access.writes, access if is_known else None, constraints)
        return
    for buffer in opaque_buffers(op):
        yield Site(op, buffer, True, None, constraints)
    for block in blocks_in(op):
        inner = (*constraints, *map(multiplied_out, constraints_on_entry(block)))
        for nested in block.ops:
            yield from sites_in(nested, inner)


class Conflicts:
    """Of the sites in `roots`, which stand in one block. What is defined outside them is fixed."""

    def __init__(self, roots: Sequence[Operation], shared_temporaries: Collection[SSAValue] = ()) -> None:
        """`shared_temporaries` are made inside the roots, but are about to be moved out."""
        self.roots = roots
        self.sites = [site for root in roots for site in sites_in(root)]
        self._varies: dict[SSAValue, bool] = dict.fromkeys(shared_temporaries, False)

    def varies(self, value: SSAValue) -> bool:
        if value not in self._varies:
            self._varies[value] = any(value.owner is root or is_inside(value, root) for root in self.roots)
        return self._varies[value]

    def is_fixed(self, *indices: Dim) -> bool:
        return not any(map(self.varies, values_in(*indices)))

    @cached_property
    def _facts(self) -> list[Dim]:
        return facts_in(self.roots[0].parent)

    @cached_property
    def shared(self) -> dict[SSAValue, list[Site]]:
        """The sites of each buffer that is written, and is not made anew inside the roots."""
        written = {site.buffer for site in self.sites if site.writes and not self.varies(site.buffer)}
        found = defaultdict(list)
        for site in self.sites:
            if site.buffer in written:
                found[site.buffer].append(site)
        return found

    def pairs(self, buffer: SSAValue) -> Iterator[tuple[Site, Site]]:
        """In both orders, and each store with itself."""
        sites = self.shared[buffer]
        if len(sites) > _MAX_SITES:
            anywhere = Site(self.roots[0], buffer, True, None, ())
            sites = [anywhere]
        return ((first, second) for first in sites for second in sites if first.writes or second.writes)

    def running(self, site: Site) -> System:
        """Its runs, as side 0."""
        system = System(self.varies)
        system.require((*self._facts, *site.constraints))
        return system

    def meeting(self, first: Site, second: Site) -> System | None:
        """The runs of the two, as sides 0 and 1, that touch one element. None if their subscripts show that none do."""
        subscripts = _matched_subscripts(first, second)
        if any(isinstance(a - b, int) and a != b and self.is_fixed(a) for a, b in subscripts):
            return None
        system = self.running(first)
        system.require(second.constraints, 1)
        for pair in subscripts:
            for a, b in self._unflattened(system, *pair):
                system.equate(system.linear(a, 0), system.linear(b, 1))
        return system

    def may_meet(self, first: Site, second: Site) -> bool:
        system = self.meeting(first, second)
        return system is not None and system.is_feasible()

    def _unflattened(self, system: System, first: Dim, second: Dim) -> list[tuple[Dim, Dim]]:
        """`i * n + j` on both sides is two subscripts, if each `j` is known to lie below `n`."""
        products = (monomial for monomial in terms(first) if len(monomial) > 1)
        strides = (atom for monomial in products for atom in monomial if self.is_fixed(symbol(atom)))
        for stride in dict.fromkeys(strides):
            (rows, columns) = zip(_divided(first, stride), _divided(second, stride))
            limits = [(side, limit) for side in (0, 1) for limit in (columns[side], symbol(stride) - 1 - columns[side])]
            if all(system.proves(limit, side) for side, limit in limits):
                return [*self._unflattened(system, *rows), (columns[0], columns[1])]
        return [(first, second)]

    def is_pinned_to(self, loop: Loop, first: Site, second: Site) -> bool:
        """Whether one subscript shows that the two meet only within an iteration."""
        index = index_value(loop)
        return any(
            a == b and (slope := linear_coefficient(a, index)) and self.is_fixed(a - slope * symbol(index))
            for a, b in _matched_subscripts(first, second)
        )

    def across_iterations(self, loop: Loop, first: Site, second: Site) -> System | None:
        """The meetings in which `first` runs in an earlier iteration of `loop`, the only root."""
        if self.is_pinned_to(loop, first, second) or (system := self.meeting(first, second)) is None:
            return None
        index = symbol(index_value(loop))
        system.add(system.growth(index) - 1)
        # The start of a later block is at least a block's size further on, whatever that size.
        for size in self._factors_of(index_value(loop), first):
            if system.proves(size):
                system.add(system.growth(index * size) - system.linear(size))
        return system

    def _factors_of(self, index: SSAValue, site: Site) -> list[Dim]:
        """The fixed values that the index is multiplied by."""
        found = (*site.constraints, *site.subscripts)
        products = (monomial for each in found for monomial in terms(each) if len(monomial) > 1 and index in monomial)
        factors = (_divided(from_terms({monomial: 1}), index)[0] for monomial in products)
        return [factor for factor in dict.fromkeys(factors) if self.is_fixed(factor)]

    def is_carried(self, loop: Loop, first: Site, second: Site) -> bool:
        system = self.across_iterations(loop, first, second)
        return system is not None and system.is_feasible()

    def carried_buffers(self, loop: Loop) -> Iterator[SSAValue]:
        return (buffer for buffer in self.shared if any(self.is_carried(loop, *pair) for pair in self.pairs(buffer)))


def _matched_subscripts(first: Site, second: Site) -> list[tuple[Dim, Dim]]:
    if first.access is None or second.access is None or first.access.memref is not second.access.memref:
        return []
    pairs = list(zip(first.subscripts, second.subscripts))
    return pairs + [whole for pair in pairs for other in pairs if (whole := _undivided(pair, other))]


def _undivided(quotients: tuple[Dim, Dim], remainders: tuple[Dim, Dim]) -> tuple[Dim, Dim] | None:
    """Numbers are equal if their quotients and remainders by one constant or size are."""
    atoms = [atom for index in (*quotients, *remainders) if isinstance(atom := as_atom(index), Call)]
    if [atom.kind for atom in atoms] != ["floordiv", "floordiv", "mod", "mod"] or len({a.rhs for a in atoms}) > 1:
        return None
    is_whole = (atoms[0].lhs, atoms[1].lhs) == (atoms[2].lhs, atoms[3].lhs)
    return (atoms[0].lhs, atoms[1].lhs) if is_whole and all(map(is_symbol, values_in(atoms[0].rhs))) else None


def _divided(index: Dim, stride: object) -> tuple[Dim, Dim]:
    """`q` and `r` with `index = q * stride + r`, where no term of `r` has that factor."""
    quotient, rest = {}, {}
    for monomial, coefficient in terms(index).items():
        if stride in monomial:
            place = monomial.index(stride)
            quotient[monomial[:place] + monomial[place + 1 :]] = coefficient
        else:
            rest[monomial] = coefficient
    return from_terms(quotient), from_terms(rest)


def has_independent_memory(loop: Loop) -> bool:
    """Whether no iteration touches an element that another writes."""
    return next(Conflicts([loop]).carried_buffers(loop), None) is None


def is_independent(loop: Loop) -> bool:
    return not loop.results and has_independent_memory(loop)


def may_run_inside(outer: Loop, passed: Collection[Loop], free_buffers: Collection[SSAValue] = ()) -> bool:
    """Whether `outer` may become a loop around each run of ops between the `passed` loops, which nest inside it.

    That is distribution and interchange in one step. Accesses to `free_buffers` may take any order.
    """
    conflicts = Conflicts([outer])
    for buffer in conflicts.shared:
        for first, second in conflicts.pairs(buffer) if buffer not in free_buffers else ():
            if (system := conflicts.across_iterations(outer, first, second)) is None:
                continue
            if first.op is outer:
                return False
            cases = _overtaking(system, _address(first.op, outer, passed), _address(second.op, outer, passed))
            if any(system.is_feasible(*case) for case in cases):
                return False
    return True


def _address(op: Operation, outer: Loop, passed: Collection[Loop]) -> list[tuple[int, Loop | None]]:
    """From the outside in: the number of the part of the body that holds `op`, and that part if it is a passed loop."""
    address: list[tuple[int, Loop | None]] = []
    loop: Loop | None = outer
    while loop is not None:
        holder = loop.body.block.find_ancestor_op_in_block(op)
        number = 0
        for other in loop.body.block.ops:
            if other is holder:
                break
            number += 2 * (other in passed)
        loop = holder if isinstance(holder, Loop) and holder in passed else None
        address.append((number + (loop is not None), loop))
    return address


def _overtaking(system: System, *addresses: list[tuple[int, Loop | None]]) -> list[list[Dim]]:
    """The cases in which side 1 would run before side 0."""
    cases: list[list[Dim]] = []
    equal: list[Dim] = []
    for (early, loop), (late, _) in zip(*addresses):
        if late < early:
            cases.append(equal)
        if late != early or loop is None:
            break
        growth = system.growth(symbol(index_value(loop)))
        cases.append([*equal, -1 - growth])
        equal = [*equal, growth, -growth]
    return cases


def runs_in_lockstep(loop: Loop) -> bool:
    """Whether each op of an innermost loop may run for several iterations before the next op does."""
    conflicts = Conflicts([loop])
    order = {site.op: number for number, site in enumerate(conflicts.sites)}
    return not any(
        order.get(first.op, 0) >= order.get(second.op, 0) and conflicts.is_carried(loop, first, second)
        for buffer in conflicts.shared
        for first, second in conflicts.pairs(buffer)
    )
