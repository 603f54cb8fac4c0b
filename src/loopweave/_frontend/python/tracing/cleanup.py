"""Removes what no run needs, and that includes values which loops carry and branches yield."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from loopweave._ir.dialects import gpu_ops
from loopweave._ir.nesting import blocks_in

_STRUCTURE = ("krnl.iterate", "scf.for", "scf.while", "scf.if", "affine.if")
_TERMINATORS = ("krnl.yield", "scf.yield", "affine.yield", "scf.condition")
_WITHOUT_EFFECT = (
    *("arith.", "math.", "affine.apply", "affine.load", "memref.load", "memref.dim", "memref.alloc", "memref.cast"),
    *("memref.get_global", "memref.reinterpret_cast", "krnl.define_loops", *gpu_ops.IDS),
)


def _terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def _fixed_operands(op: Operation) -> int:
    """How many operands come before the initial values."""
    if op.name == "scf.while":
        return 0
    return len(op.operands) - (0 if op.name.endswith(".if") else len(op.results))


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    """What a result or a block argument of a loop or a branch may be."""
    assert isinstance(value, OpResult | BlockArgument)
    op = value.owner if isinstance(value, OpResult) else value.owner.parent_op()
    if op is None or op.name not in _STRUCTURE:
        return ()
    blocks = blocks_in(op)
    if op.name == "scf.while":
        if value.owner is blocks[0]:
            return op.operands[value.index], _terminator(blocks[1]).operands[value.index]
        return _terminator(blocks[0]).operands[value.index + 1], op.results[value.index], blocks[1].args[value.index]
    if op.name.endswith(".if"):
        return [_terminator(block).operands[value.index] for block in blocks]
    position = value.index - isinstance(value, BlockArgument)
    if position < 0:
        return ()
    initial = op.operands[_fixed_operands(op) + position]
    return initial, _terminator(blocks[0]).operands[position], op.results[position], blocks[0].args[position + 1]


def _needed(function: func.FuncOp) -> tuple[set[Operation], set[SSAValue]]:
    ops: set[Operation] = {function}
    values: set[SSAValue] = set()
    pending: list[SSAValue] = []

    def keep(op: Operation | None) -> None:
        while op is not None and op not in ops:
            ops.add(op)
            pending.extend(op.operands[: _fixed_operands(op)] if op.name in _STRUCTURE else op.operands)
            if op.name == "scf.while":
                pending.append(_terminator(op.regions[0].block).operands[0])
            op = op.parent_op()

    for op in function.body.walk():
        if not op.name.startswith((*_WITHOUT_EFFECT, *_STRUCTURE, *_TERMINATORS)):
            keep(op)
    while pending:
        if (value := pending.pop()) not in values:
            values.add(value)
            keep(value.owner if isinstance(value.owner, Operation) else value.owner.parent_op())
            pending += _sources(value)
    return ops, values


def remove_unneeded(function: func.FuncOp) -> None:
    ops, values = _needed(function)
    pending = [function.body.block]
    structures = []
    while pending:
        for op in list(pending.pop().ops):
            if op in ops:
                pending += blocks_in(op)
                if op.name in _STRUCTURE:
                    structures.append(op)
            elif op.name not in _TERMINATORS:
                op.detach()
                op.drop_all_references()
    for op in structures:
        _drop_slots(op, values)


def _drop_slots(op: Operation, values: set[SSAValue]) -> None:
    blocks, fixed = blocks_in(op), _fixed_operands(op)
    kept = [result in values for result in op.results]
    carried = [argument in values for argument in blocks[0].args] if op.name == "scf.while" else kept
    if all(kept) and all(carried):
        return

    def some(items: Sequence[SSAValue], wanted: Sequence[bool]) -> list[SSAValue]:
        first = len(items) - len(wanted)
        return [*items[:first], *(item for item, is_kept in zip(items[first:], wanted) if is_kept)]

    for block in blocks:
        end = _terminator(block)
        end.operands = some(end.operands, kept if end.name == "scf.condition" else carried)
        wanted = kept if block is not blocks[0] else carried
        for argument, is_kept in zip(reversed(block.args), reversed(wanted)):
            if not is_kept:
                block.erase_arg(argument, safe_erase=False)
    operands = some(op.operands, carried) if fixed < len(op.operands) else op.operands
    results = some(op.results, kept)
    twin = type(op).create(
        operands=operands,
        result_types=[result.type for result in results],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
        location=op.location,
    )
    assert op.parent is not None
    op.parent.insert_op_before(twin, op)
    for old, new in zip(results, twin.results):
        old.replace_all_uses_with(new)
    op.detach()
    op.drop_all_references()
