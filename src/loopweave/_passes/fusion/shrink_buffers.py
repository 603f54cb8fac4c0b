"""Shrinks a temporary to the part that one iteration uses, and makes it private to that iteration."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.affine import ForOp
from xdsl.ir import Block, Operation

from loopweave._analysis.affine.dependence import inherited
from loopweave._analysis.affine.independence import dividing_axis
from loopweave._analysis.affine.polyhedra import Relation, Space, TooComplex, bounded_space, indices_of, union
from loopweave._analysis.effects import ALLOCATIONS
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.indexing import allocated_shape
from loopweave._ir.nesting import Function, walk
from loopweave._support.symbolic import Dim


@dataclass
class _Window:
    """The part of a buffer that lives in `block`: the start and size of each axis that remains."""

    block: Block
    axes: dict[int, tuple[Dim, Dim]]


def shrink_buffers(function: Function) -> None:
    builder = Builder(function)
    for op in [op for op in walk(function) if op.name in ALLOCATIONS]:
        buffer = op.results[0]
        users = [use.operation for use in buffer.uses]
        frees = [user for user in users if user.name == "memref.dealloc" and user.parent is op.parent]
        accesses = [a for user in users if (a := access_of(user)) and a.memref is buffer and not a.lanes]
        is_dense = types.is_dense(buffer.type)
        if is_dense and accesses and len(accesses) + len(frees) == len(users) and (window := _window(op, accesses)):
            _replace(builder, op, window, accesses, frees)


def _window(allocation: Operation, accesses: list[Access]) -> _Window | None:
    assert allocation.parent is not None
    window = _Window(allocation.parent, {axis: (0, size) for axis, size in enumerate(allocated_shape(allocation))})
    chain: list[ForOp] = []
    while True:
        loop, *others = {
            (chain[-1].body.block if chain else allocation.parent).find_ancestor_op_in_block(a.op) for a in accesses
        }
        if others or not isinstance(loop, ForOp):
            break
        chain.append(loop)
    for depth, loop in enumerate(chain):
        axis = dividing_axis([(loop, access) for access in accesses], list(window.axes))
        if axis is None:
            with suppress(TooComplex):
                window = _sliding_window(allocation, chain, depth, window) or window
            break
        del window.axes[axis]
        window.block = loop.body.block
    return None if window.block is allocation.parent else window


def _sliding_window(allocation: Operation, chain: list[ForOp], settled: int, whole: _Window) -> _Window | None:
    """For the deepest loop each of whose iterations writes all that it reads, the box around that."""
    with bounded_space(chain[0]) as space:
        references = space.references(chain[0], allocation.results)
        for depth in range(len(chain), settled, -1):
            if all(r.writes or inherited(space, r, references, depth).elements.is_empty() for r in references):
                touched = union(reference.outermost(depth) for reference in references)
                assert touched is not None
                axes = {
                    axis: _extent(space, touched, axis, chain[:depth], span[1]) or span
                    for axis, span in whole.axes.items()
                }
                if axes != whole.axes:
                    return _Window(chain[depth - 1].body.block, axes)
    return None


def _extent(space: Space, touched: Relation, axis: int, chain: list[ForOp], whole: Dim) -> tuple[Dim, Dim] | None:
    """Where one iteration's part of an axis starts, and a constant that bounds its size."""
    span = space.greatest_span(touched, axis)
    if span is None or (isinstance(whole, int) and span + 1 >= whole):
        return None
    start = space.extreme(touched, axis, indices_of(chain), highest=False)
    return None if start is None else (start, span + 1)


def _replace(
    b: Builder, allocation: Operation, window: _Window, accesses: list[Access], frees: list[Operation]
) -> None:
    first, last = window.block.first_op, window.block.last_op
    assert first is not None and last is not None
    b.move_before(first)
    smaller = b.alloc(types.element_of(allocation.results[0].type), [size for _, size in window.axes.values()])
    remark(allocation, f"shrunk to {smaller.type}, inside the loop that uses it")
    for access in accesses:
        b.move_before(access.op)
        subscripts = [access.subscripts[axis] - start for axis, (start, _) in window.axes.items()]
        if access.writes:
            b.store(access.op.operands[0], smaller, subscripts)
        erase(access.op, [] if access.writes else [b.load(smaller, subscripts)])
    if frees or allocation.name == "memref.alloca":
        b.move_before(last)
        b.create("memref.dealloc", [smaller])
    for op in (*frees, allocation):
        erase(op)
