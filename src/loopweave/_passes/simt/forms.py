"""The forms in which a subgroup holds a kernel's values.

A number is a scalar if it is uniform, and else a vector. An index stays an expression over scalars, vectors and the
lane's own number, which shows when addresses are consecutive, and lets a scalar comparison decide for all lanes.
A tuple holds the elements of what is a vector in the kernel itself.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from xdsl.ir import Attribute, Block, SSAValue

from loopweave._analysis.gpu.ranges import range_of
from loopweave._ir import types
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE
from loopweave._ir.indexing import values_in
from loopweave._ir.layouts import Layout
from loopweave._support.symbolic import (
    Call,
    Dim,
    Expr,
    Interval,
    bounds,
    call,
    from_terms,
    leaves,
    substitute,
    symbol,
    terms,
)


def placeholder(kind: Attribute) -> SSAValue:
    """A leaf for expressions that no op defines."""
    return Block(arg_types=[kind]).args[0]


LANE, SUBGROUP = placeholder(types.INDEX), placeholder(types.INDEX)


@dataclass(frozen=True)
class Test:
    """A condition: all of these are at least 0. None of their leaves is a vector."""

    constraints: tuple[Dim, ...]


@dataclass(frozen=True)
class Memory(Layout):
    """Element `p` of the layout lies at `base + scale * p` in `flat`. Private memory interleaves the lanes."""

    flat: SSAValue
    base: Dim = 0
    scale: int = 1


def is_vector(value: SSAValue) -> bool:
    return types.lanes_of(value.type) is not None


def has_vector(index: Dim) -> bool:
    return any(map(is_vector, values_in(index)))


def may_vary(form: Any) -> bool:
    if isinstance(form, SSAValue):
        return is_vector(form)
    return any(
        leaf is LANE or is_vector(leaf) for leaf in values_in(*form.constraints if isinstance(form, Test) else [form])
    )


def map_leaves(form: Any, change: Callable[[SSAValue], SSAValue | Dim]) -> Any:
    def on_index(index: Dim) -> Dim:
        return substitute(index, lambda leaf: symbol(new) if isinstance(new := change(leaf), SSAValue) else new)

    if isinstance(form, tuple):
        return tuple(map_leaves(part, change) for part in form)
    if isinstance(form, Test):
        return Test(tuple(map(on_index, form.constraints)))
    if isinstance(form, Memory):
        sizes, strides, flat = (
            [*map(on_index, form.sizes)],
            [*map(on_index, form.strides)],
            map_leaves(form.flat, change),
        )
        return replace(
            form, flat=flat, offset=on_index(form.offset), sizes=sizes, strides=strides, base=on_index(form.base)
        )
    return on_index(form) if isinstance(form, int | Expr) else change(form)


def at_lane(index: Dim, lane: int) -> Dim:
    """A remainder that cannot carry is taken out of each division, so that lanes are seen to share a quotient."""
    total: Dim = 0
    for monomial, coefficient in terms(index).items():
        term: Dim = coefficient
        for atom in monomial:
            term = term * (
                _call_at_lane(atom, lane) if isinstance(atom, Call) else lane if atom is LANE else symbol(atom)
            )
        total = total + term
    return total


def _call_at_lane(atom: Call, lane: int) -> Dim:
    lhs, rhs = at_lane(atom.lhs, lane), at_lane(atom.rhs, lane)
    if atom.kind in ("min", "max") or not isinstance(rhs, int) or rhs <= 0:
        return call(atom.kind, lhs, rhs)
    rest = terms(lhs).get((), 0) % math.gcd(rhs, *(c for monomial, c in terms(lhs).items() if monomial))
    return call(atom.kind, lhs - rest, rhs) + rest * (atom.kind == "mod")


def each_lane(index: Dim, count: int) -> list[Dim]:
    moving = from_terms({m: c for m, c in terms(index).items() if LANE in leaves(from_terms({m: c}))})
    fixed = at_lane(index - moving, 0)
    return [fixed + part for part in _each_lane(moving, count)]


@functools.lru_cache(maxsize=512)
def _each_lane(index: Dim, count: int) -> tuple[Dim, ...]:
    """Neighbouring accesses mostly differ only in the part that is the same for all lanes."""
    return tuple(at_lane(index, lane) for lane in range(count))


forget_lanes = _each_lane.cache_clear


def as_steps(index: Dim, count: int) -> tuple[Dim, list[int]] | None:
    """The first lane's value and each lane's distance from it, if those are constants."""
    if has_vector(index):
        return None
    first, *_ = lanes = each_lane(index, count)
    steps = [step for lane in lanes if isinstance(step := lane - first, int)]
    return (first, steps) if len(steps) == count else None


def interval_of(index: Dim) -> Interval:
    @functools.cache
    def of_leaf(leaf: SSAValue) -> Interval:
        return (0, SUBGROUP_SIZE - 1) if leaf in (LANE, SUBGROUP) else range_of(symbol(leaf))

    return bounds(index, of_leaf)
