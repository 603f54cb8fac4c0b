"""Fuses neighbouring loops over the same range, then removes or shrinks the temporaries between them."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.affine import ForOp
from xdsl.ir import Block, Operation, SSAValue

from loopweave._analysis.effects import Effects, effects_of, free_values, is_pure
from loopweave._analysis.independence import owns_its_elements
from loopweave._ir.builder import Builder
from loopweave._ir.copier import erase
from loopweave._ir.indexing import lower_bounds, step_of, upper_bounds
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.forward_stores import forward_stores
from loopweave._passes.shrink_buffers import shrink_buffers


def fuse_loops(function: func.FuncOp) -> None:
    _fuse_in(Builder(function), function.body.block)
    forward_stores(function)
    remove_dead_code(function)
    shrink_buffers(function)


def _fuse_in(b: Builder, block: Block) -> None:
    previous: ForOp | None = None
    for op in list(block.ops):
        if isinstance(op, ForOp):
            previous = _merge(b, previous, op) if previous and _bring_together(previous, op) else op
    for op in block.ops:
        if isinstance(op, ForOp):
            _fuse_in(b, op.body.block)


def _header(loop: ForOp) -> object:
    return set(lower_bounds(loop)), set(upper_bounds(loop)), step_of(loop), loop.attributes


def _bring_together(first: ForOp, second: ForOp) -> bool:
    """If the loops can run as one at the place of the first, move ahead what the second needs."""
    if _header(first) != _header(second):
        return False
    early, late = effects_of(first), effects_of(second)
    if not all(owns_its_elements(buffer, [(first, early), (second, late)]) for buffer in early.conflicts(late)):
        return False
    movable: list[Operation] = []
    held, held_values, checks = Effects(), set[SSAValue](first.results), False
    op = first.next_op
    while op is not None and op is not second:
        effects = effects_of(op)
        if (
            held_values.intersection(free_values(op))
            or effects.conflicts(early)
            or effects.conflicts(held)
            or (checks and not is_pure(op))
        ):
            held.add(op)
            held_values.update(op.results)
            checks |= op.name == "cf.assert"
        else:
            movable.append(op)
        op = op.next_op
    if checks or held_values.intersection(free_values(second)) or late.conflicts(held):
        return False
    assert first.parent is not None
    for op in movable:
        op.detach()
        first.parent.insert_op_before(op, first)
    return True


def _merge(b: Builder, first: ForOp, second: ForOp) -> ForOp:
    b.move_before(first)
    initial = [*first.inits, *second.inits]
    with b.loop(lower_bounds(first), upper_bounds(first), step_of(first), initial, first.attributes) as body:
        index, carried = b.index(body.indices[0]), iter(body.carried)
        for loop in (first, second):
            for number, argument in enumerate(loop.body.block.args):
                argument.replace_all_uses_with(next(carried) if number else index)
            *ops, terminator = loop.body.block.ops
            for op in ops:
                op.detach()
                b.insert(op)
            body.yields = [*body.yields, *terminator.operands]
    fused = first.prev_op
    assert isinstance(fused, ForOp)
    erase(second, body.results[len(first.results) :])
    erase(first, body.results)
    return fused
