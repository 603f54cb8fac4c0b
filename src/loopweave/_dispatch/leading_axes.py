"""Gives the members of a tile-and-fuse group the same leading axes, which makes their subscripts affine.

A kernel's axes are merged wherever its own buffers allow, so two kernels may cut one tensor differently. A cut is named
by the number of points in the axes before it.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopweave._dispatch.kernels import Kernel, Launch, SizeNames
from loopweave._graph.nodes import Node, Shape
from loopweave._support.symbolic import Dim, estimate, exact_quotient, product, terms

_UNLIKE = "they walk the tensors between them in unlike ways"


class Declined(Exception):
    """Its message says why some kernels form no group."""


@dataclass(frozen=True, eq=False)
class _Axis:
    extent: Dim
    strides: Shape
    """For each of the kernel's buffers."""


class Member:
    """A kernel whose first `leading` axes are the outermost ones of each temporary that it touches."""

    def __init__(self, launch: Launch, passed: Sequence[Node]) -> None:
        kernel, self.launch = launch.kernel, launch
        self.temporaries = {n: passed.index(view.node) for n, view in enumerate(launch.buffers) if view.node in passed}
        columns = zip(*(buffer.strides for buffer in kernel.buffers))
        axes = [_Axis(launch.size(n), tuple(map(launch.size, column))) for n, column in zip(kernel.extents, columns)]
        outer, self.inner = axes[: len(kernel.outer)], axes[len(kernel.outer) :]
        orders = zip(*(self._memory_order(axes, number) for number in self.temporaries))
        leading = [first for first, *_ in itertools.takewhile(lambda at: {*at} == {at[0]} <= {*outer}, orders)]
        self.axes, self.leading = leading + [axis for axis in outer if axis not in leading], len(leading)
        self.row_axes = 0

    def _memory_order(self, axes: Sequence[_Axis], buffer: int) -> list[_Axis]:
        """Assumes nothing: the axes must reach each element of the tensor in just one way."""
        view = self.launch.buffers[buffer]
        by_stride = {axis.strides[buffer]: axis for axis in axes}
        order: list[_Axis] = []
        step: Dim = 1
        while (axis := by_stride.pop(step, None)) is not None:
            order.insert(0, axis)
            step = step * axis.extent
        is_whole = step == product(view.node.shape) and view.offset == self.launch.kernel.buffers[buffer].offset == 0
        if not is_whole or len(order) != sum(axis.strides[buffer] != 0 for axis in axes):
            raise Declined("one reads the tensor before it in part, or in windows")
        return order

    @property
    def cuts(self) -> list[Dim]:
        return list(itertools.accumulate((axis.extent for axis in self.axes[: self.leading]), operator.mul, initial=1))

    def cut_at(self, cut: Dim) -> int:
        """Splits an axis there if none ends there. Returns how many axes come before the cut."""
        if cut in (cuts := self.cuts):
            return cuts.index(cut)
        for position, (before, after) in enumerate(itertools.pairwise(cuts)):
            major, minor = exact_quotient(cut, before), exact_quotient(after, cut)
            if major is not None and minor is not None:
                strides = self.axes[position].strides
                self.axes[position : position + 1] = (
                    _Axis(major, tuple(s * minor for s in strides)),
                    _Axis(minor, strides),
                )
                self.leading += 1
                return position + 1
        raise Declined(_UNLIKE)

    def has_factor_fixed_along(self, axes: Sequence[_Axis], *, only_weights: bool = False) -> bool:
        """With `only_weights`, whether all of its weights are."""
        buffers, factors = self.launch.kernel.buffers, self.launch.kernel.factors
        fixed = {n for n in factors if all(axis.strides[n] == 0 for axis in axes)}
        return all(n in fixed for n in factors if buffers[n].prepacked) if only_weights else bool(fixed) or not factors

    def kernel(self, named: SizeNames) -> Kernel:
        launch, axes = self.launch, (*self.axes, *self.inner)
        buffers = tuple(
            replace(
                buffer,
                strides=tuple(named(axis.strides[number]) for axis in axes),
                offset=named(launch.size(buffer.offset)),
                temporary=self.temporaries.get(number),
            )
            for number, buffer in enumerate(launch.kernel.buffers)
        )
        outer, inner = (tuple(named(axis.extent) for axis in group) for group in (self.axes, self.inner))
        return replace(launch.kernel, outer=outer, inner=inner, buffers=buffers)


def _in_order(cuts: Sequence[Dim]) -> list[Dim]:
    return sorted(set(cuts), key=lambda cut: (estimate(cut), max(map(len, terms(cut)), default=0), str(cut)))


def share_leading_axes(members: Sequence[Member]) -> tuple[Shape, Dim]:
    """The extents of the axes that all then share one by one, and the number of rows after those."""
    end = _in_order([member.cuts[-1] for member in members])[0]
    if end == 1 or estimate(end) <= 0:
        raise Declined("they have no outer axis in common")
    for member in members:
        member.leading = member.cut_at(end)
    start = _start_of_rows(members, end)
    cuts = _in_order([cut for member in members for cut in member.cuts if exact_quotient(start, cut) is not None])
    for member in members:
        if [member.cut_at(cut) for cut in cuts] != list(range(len(cuts))) or member.cuts[: len(cuts)] != cuts:
            raise Declined(_UNLIKE)
        member.row_axes = member.leading - (len(cuts) - 1)
        rest = [*member.axes[member.leading :], *member.inner]
        if not all(isinstance(axis.strides[number], int) for axis in rest for number in member.temporaries):
            raise Declined("a subscript of the tensor between them would not be affine")
        if not member.has_factor_fixed_along(member.axes[: member.leading], only_weights=True):
            raise Declined("their weights differ from tile to tile")
    return tuple(axis.extent for axis in members[0].axes[: len(cuts) - 1]), end // start


def _start_of_rows(members: Sequence[Member], end: Dim) -> Dim:
    """Rows share a factor of each product. They take in further axes only so that no product's axis need be split."""
    products = [member for member in members if member.launch.kernel.factors]
    start = end
    for cut in reversed(_in_order([cut for member in members for cut in member.cuts])[:-1]):
        # The first axis that reaches past the cut may also begin before it.
        after = [[a for a, upto in zip(m.axes, m.cuts[1:]) if exact_quotient(cut, upto) is None] for m in members]
        is_affine = all(isinstance(axis.extent, int) for axes in after for axis in axes[1:])
        if not is_affine or not all(member.has_factor_fixed_along(axes) for member, axes in zip(members, after)):
            break
        start = cut
        if all(cut in member.cuts for member in products):
            break
    return start
