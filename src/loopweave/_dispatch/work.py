"""Counts what a kernel computes and moves, for its profile."""

from __future__ import annotations

from loopweave._dispatch.kernels import HostStep
from loopweave._dispatch.tile_groups import GroupLaunch, Item
from loopweave._runtime.signature import KernelWork
from loopweave._support.symbolic import Dim, is_measured, minimum, product


def work_of(item: Item, name: str) -> KernelWork:
    """A multiply-add counts twice, and any other op once. Each element that is read or written counts once.

    Work that depends on data is not counted.
    """
    if isinstance(item, HostStep):
        return KernelWork(type(item.node).__name__.lower(), (item.node.origin,), 0, 0)
    launches = item.members if isinstance(item, GroupLaunch) else (item,)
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
            touched = view.size if kernel.is_opaque else touched
            if buffer.temporary is None:
                traffic += minimum(touched, view.size) * view.dtype.itemsize
    nodes = dict.fromkeys(origin for launch in launches for origin in launch.origins)
    return KernelWork(name, tuple(nodes), *(0 if is_measured(n) else n for n in (operations, traffic)))
