"""Which iterations touch the same element, and in what order they run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import islpy as isl

from loopweave._analysis.affine.polyhedra import Reference, Relation, Space, union, variables
from loopweave._analysis.effects import is_allocation, is_inside

Kind = Callable[[Reference, Reference], bool]


def flow(first: Reference, second: Reference) -> bool:
    return first.writes and not second.writes


def overwrite(_first: Reference, second: Reference) -> bool:
    return second.writes


def conflict(first: Reference, second: Reference) -> bool:
    return first.writes or second.writes


def common_loops(first: Reference, second: Reference) -> int:
    return next(
        (n for n, (a, b) in enumerate(zip(first.loops, second.loops)) if a is not b),
        min(len(first.loops), len(second.loops)),
    )


def overlap(first: Reference, first_depth: int, second: Reference, second_depth: int) -> Relation:
    """From iterations of the outer loops of `first` to those of `second` that touch an element it does."""
    left, right = first.outermost(first_depth), second.outermost(second_depth)
    if first.memref is None or first.memref is not second.memref:
        pairs = isl.Map.from_domain_and_range(left.domain(), right.domain())
    else:
        pairs = left.apply_range(right.reverse())
    if is_allocation(first.buffer):
        # Each iteration of a loop that allocates the buffer has its own.
        for axis, loop in enumerate(first.loops[: min(first_depth, second_depth, common_loops(first, second))]):
            if is_inside(first.buffer, loop):
                pairs = pairs.equate(isl.dim_type.in_, axis, isl.dim_type.out, axis)
    return pairs


def pairs_of(
    firsts: Sequence[Reference], seconds: Sequence[Reference], kind: Kind
) -> Iterator[tuple[Reference, Reference]]:
    return (
        (first, second)
        for first in firsts
        for second in seconds
        if first.buffer is second.buffer and kind(first, second)
    )


def dependences(
    firsts: Sequence[Reference], first_depth: int, seconds: Sequence[Reference], second_depth: int, kind: Kind
) -> Relation | None:
    """The union of the overlaps of all pairs of one kind, or None if there are no such pairs."""
    return union(overlap(first, first_depth, second, second_depth) for first, second in pairs_of(firsts, seconds, kind))


def runs_before(space: Space, depths: tuple[int, int], order: Sequence[int], *, or_with: bool = False) -> Relation:
    """Pairs of iterations in lexicographic order, comparing the loops at the positions in `order`."""
    cases = [" and ".join([*(f"a{k} = b{k}" for k in order[:n]), f"a{axis} < b{axis}"]) for n, axis in enumerate(order)]
    if or_with:
        cases.append(" and ".join(f"a{k} = b{k}" for k in order) or "true")
    either = " or ".join(f"({case})" for case in cases) or "false"
    return space.relation(variables("a", depths[0]), variables("b", depths[1]), [f"({either})"])


def inherited(space: Space, read: Reference, references: Sequence[Reference], depth: int) -> Reference:
    """The part of a read that may see a value from before the current iteration of its outer `depth` loops."""
    elements, position = read.elements, references.index(read)
    for number, write in enumerate(references):
        if write.writes and write.certain and read.memref is not None and write.memref is read.memref:
            depths = len(write.loops), len(read.loops)
            earlier = runs_before(space, depths, range(common_loops(write, read)), or_with=number < position)
            for axis in range(depth):
                earlier = earlier.equate(isl.dim_type.in_, axis, isl.dim_type.out, axis)
            elements = elements.subtract(earlier.reverse().apply_range(write.elements))
    return Reference(read.op, read.buffer, read.memref, False, read.certain, read.loops, elements)
