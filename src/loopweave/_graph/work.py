"""Counts what a kernel computes and moves, for its profile."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._graph.chains import Chain
from loopweave._graph.kernels import Launch
from loopweave._support.signature import KernelWork
from loopweave._support.symbolic import Dim, minimum, product


def work_of(item: Launch | Chain, names: Sequence[str]) -> KernelWork:
    """A multiply-add counts twice, and any other op once. Each element that is read or written counts once."""
    launches, private = (item.whole, item.private) if isinstance(item, Chain) else ((item,), {})
    operations: Dim = 0
    traffic: Dim = 0
    for launch in launches:
        kernel = launch.kernel
        outer, points = (launch.size(product(axes)) for axes in (kernel.outer, kernel.extents))
        for step in kernel.steps:
            is_product = step.op == "dot" and not step.table
            operations += (
                2 * points if is_product else points if step.spans_inner or (step.reduces and not step.table) else outer
            )
        for buffer, view in zip(kernel.buffers, launch.buffers):
            touched = (
                points
                if buffer.indexed
                else launch.size(product(n for n, s in zip(kernel.extents, buffer.strides) if s != 0))
            )
            traffic += 0 if view.node in private else minimum(touched, view.size) * view.dtype.itemsize
    nodes = dict.fromkeys(origin for launch in launches for origin in launch.origins)
    return KernelWork("+".join(names), tuple(nodes), operations, traffic)
