"""Splits a graph into groups of nodes, each of which becomes one kernel.

A group has one iteration space: outer axes, and inner axes that its reductions run over. Nodes are
visited from the outputs back. A node joins the earliest group that reads it, if that group reads each
of its elements at exactly one outer (or outer and inner) point. A group runs where its last node
stands, so groups never form a cycle.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from loopweave._graph.nodes import Body, Control, Gather, InsertSlices, Map, Node, OpaqueOp, Reduce, Shape, View
from loopweave._support.symbolic import Dim, exact_quotient, product

# Keeps the work of loop fusion, which compares nests pairwise, small.
_MAX_MEMBERS = 48
_FUSIBLE = Map | Reduce | Gather
Readers = dict[Node, list[tuple[Node, int]]]
"""Each with the position of its operand."""


@dataclass(eq=False)
class Axis:
    """An axis of an iteration space. It is split when a member sees it as several."""

    extent: Dim
    parts: tuple[Axis, ...] = ()


def _leaves(axes: Sequence[Axis]) -> Iterator[Axis]:
    for axis in axes:
        if axis.parts:
            yield from _leaves(axis.parts)
        elif axis.extent != 1:
            yield axis


@dataclass(eq=False)
class Group:
    root: Node
    position: int
    members: dict[Node, list[list[Axis]]] = field(default_factory=dict)
    """For each member, last first, the group's axes that make up each axis of its operands."""
    _axes: list[Axis] = field(default_factory=list)
    _inner: list[Axis] = field(default_factory=list)

    @property
    def inner(self) -> list[Axis]:
        return list(_leaves(self._inner))

    @property
    def outer(self) -> list[Axis]:
        inner = self.inner
        return [axis for axis in _leaves(self._axes) if axis not in inner]

    def strides(self, member: Node, strides: Shape) -> dict[Axis, Dim]:
        """Strides over a member's own axes, restated over the group's. Zeros are left out."""
        result: dict[Axis, Dim] = {}
        for axes, stride in zip(self.members[member], strides):
            for axis in reversed(list(_leaves(axes))) if stride != 0 else ():
                result[axis], stride = stride, stride * axis.extent
        return result

    def spans_inner(self, member: Node) -> bool:
        """Whether the member has a value at each inner point."""
        own = self.members[member][: len(member.shape)]
        return any(axis in self.inner for axes in own for axis in _leaves(axes))

    def start(self) -> None:
        self._axes = [Axis(size) for size in self.root.shape]
        self._admit(self.root, [[axis] for axis in self._axes], [])

    def try_join(self, node: Node, reads: Sequence[tuple[Node, View]], source: Node | None) -> bool:
        """Add `node`, which members read through `reads` and whose values stem from `source`."""
        strides = [self.strides(reader, view.strides) for reader, view in reads]
        if any(view.offset != 0 for _, view in reads) or any(other != strides[0] for other in strides):
            return False
        covered = _in_dense_order(strides[0], product(node.shape))
        if covered is None:
            return False
        missing = [axis for axis in _leaves(self._axes) if axis not in covered]
        if missing and not self._may_be_inner(missing, source):
            return False
        axes = _carve(covered, node.shape)
        return axes is not None and self._admit(node, axes, missing)

    def _may_be_inner(self, axes: list[Axis], source: Node | None) -> bool:
        if self._inner:
            return set(axes) == set(self.inner)
        # Only a reduction's result is worth reordering the loops for.
        return (
            isinstance(source, Reduce)
            and source.op != "dot"
            and product(_reduced_shape(source)) == product(axis.extent for axis in axes)
        )

    def _admit(self, node: Node, axes: list[list[Axis]], inner: list[Axis]) -> bool:
        if isinstance(node, Reduce):
            if self._inner and (node.op == "dot" or not inner):
                return False
            if not inner:
                inner = [Axis(size) for size in _reduced_shape(node)]
                self._axes += inner
                axes = axes + [[axis] for axis in inner]
            elif (reduced := _carve(list(_leaves(self._inner or inner)), _reduced_shape(node))) is not None:
                axes = axes + reduced
            else:
                return False
        self._inner = self._inner or inner
        self.members[node] = axes
        return True


def _reduced_shape(node: Node) -> Shape:
    return node.operands[0].shape[len(node.shape) :]


def _in_dense_order(strides: dict[Axis, Dim], size: Dim) -> list[Axis] | None:
    """The axes from major to minor, if they visit each of `size` elements once."""
    by_stride = {stride: axis for axis, stride in strides.items()}
    order: list[Axis] = []
    step: Dim = 1
    while (axis := by_stride.pop(step, None)) is not None:
        order.insert(0, axis)
        step = step * axis.extent
    return order if len(order) == len(strides) and step == size else None


def _carve(axes: list[Axis], shape: Shape) -> list[list[Axis]] | None:
    """Share `axes` out among the sizes of `shape`, splitting those that straddle two."""
    remaining = list(axes)
    result: list[list[Axis]] = []
    for size in reversed(shape):
        result.insert(0, [])
        while size != 1:
            if not remaining:
                return None
            axis = remaining.pop()
            if (rest := exact_quotient(size, axis.extent)) is None:
                if (major := exact_quotient(axis.extent, size)) is None:
                    return None
                axis.parts = (Axis(major), Axis(size))
                remaining.append(axis.parts[0])
                axis, rest = axis.parts[1], 1
            result[0].insert(0, axis)
            size = rest
    return None if remaining else result


def is_contraction(node: Node | None) -> bool:
    return isinstance(node, Reduce) and node.op == "dot"


def _reads_in_place(reader: Node, position: int) -> bool:
    """Whether this operand must be complete, in memory, before the reader starts."""
    return not isinstance(reader, _FUSIBLE) or is_contraction(reader) or (isinstance(reader, Gather) and position == 0)


def _widens_shared_bytes(node: Map, readers: Readers) -> bool:
    """Such bytes are stored anyway, and take less room than whatever is made of them."""
    operand = node.operands[0].node
    return node.op == "cast" and operand.dtype.itemsize == 1 < node.dtype.itemsize and len(readers[operand]) > 1


def _sources(body: Body, readers: Readers) -> dict[Node, Node | None]:
    """For each node, the reduction or contraction that it merely finishes, elementwise."""
    sources: dict[Node, Node | None] = {}
    for node in body.nodes:
        sources[node] = node if isinstance(node, Reduce) else None
        if isinstance(node, Map) and not _widens_shared_bytes(node, readers):
            latest = max((operand.node for operand in node.operands), key=lambda found: found.depth)
            if product(latest.shape) == product(node.shape):
                sources[node] = sources.get(latest)
    return sources


def form_groups(body: Body) -> list[Group]:
    """The groups, in the order in which they run. An opaque op or a step of the host's is a group with no members."""
    readers: Readers = defaultdict(list)
    for node in body.nodes:
        for position, operand in enumerate(node.operands):
            readers[operand.node].append((node, position))
    sources = _sources(body, readers)

    group_of: dict[Node, Group] = {}
    groups: list[Group] = []

    def joins_a_reader(node: Node) -> bool:
        if not readers[node] or any(isinstance(reader, InsertSlices) for reader, _ in readers[node]):
            return False
        group = min((group_of[reader] for reader, _ in readers[node]), key=lambda found: found.position)
        reads = [(reader, position) for reader, position in readers[node] if group_of[reader] is group]
        if len(group.members) >= _MAX_MEMBERS or any(_reads_in_place(*read) for read in reads):
            return False
        # What finishes a contraction belongs in that contraction's epilogue, and nothing else that reduces does.
        source, finished = sources[node], sources[group.root]
        if source is not finished and (is_contraction(source) or (is_contraction(finished) and source)):
            return False
        if not group.try_join(node, [(reader, reader.operands[position]) for reader, position in reads], source):
            return False
        group_of[node] = group
        return True

    for position, node in reversed(list(enumerate(body.nodes))):
        if isinstance(node, OpaqueOp | Control) or (isinstance(node, _FUSIBLE) and not joins_a_reader(node)):
            groups.append(group_of.setdefault(node, Group(node, position)))
            if isinstance(node, _FUSIBLE):
                groups[-1].start()
    return groups[::-1]
