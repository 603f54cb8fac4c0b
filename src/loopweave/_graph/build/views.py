"""Reading one view through another."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._graph.build.tensor import Tensor
from loopweave._graph.nodes import Map, View, dense_strides
from loopweave._support.symbolic import Dim, dot, exact_quotient, provably_le, unflatten


def operands_through(view: View, operands: Sequence[View]) -> list[Tensor] | None:
    """The operands of an elementwise node, as `view` reads that node."""
    found = [seen for operand in operands if (seen := seen_through(view, operand)) is not None]
    return found if len(found) == len(operands) else None


def elementwise_step(x: Tensor) -> tuple[str, list[Tensor]]:
    """The elementwise op that makes it, with that op's operands along its axes. Both are empty if there is none."""
    if isinstance(x.node, Map) and (operands := operands_through(x, x.node.operands)) is not None:
        return x.node.op, operands
    return "", []


def seen_through(view: View, inner: View) -> Tensor | None:
    """`view`, if the elements of its node were those of `inner`. None where no strides can say that."""
    if inner.is_dense:
        return Tensor(inner.node, view.shape, view.strides, inner.offset + view.offset)
    if all(stride == 0 for stride in inner.strides):
        return Tensor(inner.node, view.shape, (0,) * view.rank, inner.offset)
    sizes, steps = _runs(inner)
    if not isinstance(view.offset, int) or (view.offset and not all(isinstance(size, int) for size in sizes)):
        return None
    corner = unflatten(view.offset, sizes) if view.offset else [0] * len(sizes)
    lowest, highest = list(corner), list(corner)
    strides: list[Dim] = []
    for size, stride in zip(view.shape, view.strides):
        moves = ((axis, exact_quotient(stride, dense)) for axis, dense in enumerate(dense_strides(sizes)))
        axis, count = next((move for move in moves if move[1] is not None), (0, None))
        if count is None or not (isinstance(count, int) or provably_le(0, count)):
            return None
        (highest if provably_le(0, count) else lowest)[axis] += count * (size - 1)
        strides.append(count * steps[axis])
    if not all(provably_le(0, low) and provably_le(high + 1, size) for low, high, size in zip(lowest, highest, sizes)):
        return None
    return Tensor(inner.node, view.shape, tuple(strides), inner.offset + dot(corner, steps))


def _runs(view: View) -> tuple[list[Dim], list[Dim]]:
    """Its sizes and strides, with the axes joined that run on into each other."""
    sizes: list[Dim] = []
    steps: list[Dim] = []
    for size, stride in zip(view.shape, view.strides):
        if size == 1:
            continue
        if steps and steps[-1] == size * stride:
            sizes[-1], steps[-1] = sizes[-1] * size, stride
        else:
            sizes.append(size)
            steps.append(stride)
    return sizes, steps
