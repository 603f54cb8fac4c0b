"""Parallel loops as plain ones, and a switch as a chain of ifs.

A parallel loop may run in any order, so also in this one. It gets threads as any other loop does, once that is proved
safe, and until then it is free to be fused and tiled.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.dialects.expanded.affine_parallel import AffineParallelOp
from loopweave._ir.dialects.expanded.scf_parallel import ForallOp, ParallelOp
from loopweave._ir.indexing import expression_of, results_of
from loopweave._support.symbolic import Dim

Range = tuple[Sequence[Dim], Sequence[Dim], Dim]
Join = Callable[[Sequence[SSAValue], Operation], Sequence[SSAValue]]
"""From the totals so far and the body's terminator to the next totals."""
_COMBINERS = {"maxs": "maxsi", "mins": "minsi", "maxu": "maxui", "minu": "minui"}
_IDENTITIES = {
    "addf": 0, "addi": 0, "ori": 0, "xori": 0, "maxu": 0, "mulf": 1, "muli": 1, "andi": -1, "minu": -1,
    "maximumf": -math.inf, "minimumf": math.inf, "maxnumf": math.nan, "minnumf": math.nan,
}  # fmt: skip


def expand_control(b: Builder, op: Operation) -> Sequence[SSAValue] | None:
    """What replaces the op's results, or None if it needs no expansion."""
    if isinstance(op, AffineParallelOp):
        return _affine_parallel(b, op)
    if isinstance(op, ParallelOp):
        return _scf_parallel(b, op)
    if isinstance(op, ForallOp):
        ends = ([n if isinstance(n, int) else expression_of(n) for n in group] for group in op.ranges)
        return _nest(b, op.body.block, [([low], [high], step) for low, high, step in zip(*ends)], [], lambda *_: [])
    if isinstance(op, scf.IndexSwitchOp):
        return _switch(b, op, [*zip(op.cases.get_values(), (region.block for region in op.case_regions))])
    if op.name == "memref.alloca_scope":
        return _inline(b, op.regions[0].block).operands
    return None


def _inline(b: Builder, block: Block, arguments: Sequence[SSAValue] = ()) -> Operation:
    """Moves all but the terminator to the insertion point, and returns that."""
    for old, new in zip(block.args, arguments, strict=True):
        new.name_hint = new.name_hint or old.name_hint
        old.replace_all_uses_with(new)
    *ops, terminator = block.ops
    for op in ops:
        op.detach()
        b.insert(op)
    return terminator


def _nest(
    b: Builder,
    body: Block,
    ranges: Sequence[Range],
    totals: Sequence[SSAValue],
    join: Join,
    point: Sequence[SSAValue] = (),
) -> Sequence[SSAValue]:
    if not ranges:
        return join(totals, _inline(b, body, point))
    with b.loop(*ranges[0], totals) as loop:
        loop.yields = _nest(b, body, ranges[1:], loop.carried, join, [*point, b.index(loop.indices[0])])
    return loop.results


def _identity(kind: str, of: Attribute) -> float:
    half: int = 2 ** (types.bits_of(of) - 1)
    return {**_IDENTITIES, "maxs": -half, "mins": half - 1}[kind]


def _affine_parallel(b: Builder, op: AffineParallelOp) -> Sequence[SSAValue]:
    def join(totals: Sequence[SSAValue], last: Operation) -> list[SSAValue]:
        names = (f"arith.{_COMBINERS.get(kind, kind)}" for kind in op.kinds)
        return [b.value(*parts) for parts in zip(names, totals, last.operands)]

    lowers, uppers = ([results_of(bound, operands) for bound in maps] for maps, operands in op.sides)
    ranges = [*zip(lowers, uppers, (step.value.data for step in op.steps))]
    initial = [b.constant(_identity(kind, of), of) for kind, of in zip(op.kinds, op.result_types)]
    return _nest(b, op.body.block, ranges, initial, join)


def _scf_parallel(b: Builder, op: ParallelOp) -> Sequence[SSAValue]:
    def join(totals: Sequence[SSAValue], last: Operation) -> list[SSAValue]:
        parts = zip(last.regions, totals, last.operands)
        return [_inline(b, region.block, [total, term]).operands[0] for region, total, term in parts]

    ends = (map(expression_of, group) for group in (op.lowers, op.uppers, op.steps))
    return _nest(b, op.body.block, [([low], [high], step) for low, high, step in zip(*ends)], op.initial, join)


def _switch(b: Builder, op: scf.IndexSwitchOp, cases: Sequence[tuple[int, Block]]) -> Sequence[SSAValue]:
    """The cases are halved at each level, so that many of them do not nest deeply."""
    if not cases:
        return _inline(b, op.default_region.block).operands

    def among(part: Sequence[tuple[int, Block]]) -> Sequence[SSAValue]:
        if len(part) == 1:
            return _inline(b, part[0][1]).operands
        early, late = part[: len(part) // 2], part[len(part) // 2 :]
        is_early = b.compare("slt", op.arg, b.index(late[0][0]))
        return b.choose(is_early, [lambda: among(early), lambda: among(late)], op.result_types)

    tests = [b.compare("eq", op.arg, b.index(number)) for number, _ in cases]
    is_listed = functools.reduce(lambda first, second: b.value("arith.ori", first, second), tests)
    ordered = sorted(cases, key=lambda case: case[0])
    return b.choose(is_listed, [lambda: among(ordered), lambda: _switch(b, op, [])], op.result_types)
