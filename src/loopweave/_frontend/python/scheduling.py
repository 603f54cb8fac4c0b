"""Spells a user's schedule as krnl ops. Whether it keeps the dependences is checked when those are lowered."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, i64
from xdsl.ir import Block, Operation, Region, SSAValue

from loopweave._frontend.python.interface import Step
from loopweave._frontend.python.tracing.looping import NAME
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import error_at, position_of
from loopweave._ir.dialects import krnl
from loopweave._ir.nesting import ancestors, scope_of
from loopweave._ir.types import INDEX

_PURE = ("arith.", "math.", "affine.apply", "krnl.define_loops", *(op.name for op in krnl.SCHEDULE_OPS))


@dataclass(eq=False)
class _Part:
    """A loop, or one of those that it was split into."""

    loop: krnl.IterateOp
    suffix: str
    handle: SSAValue


@dataclass(eq=False)
class _Band:
    """Directly nested loops that become one `krnl.iterate`."""

    loops: list[krnl.IterateOp]
    order: list[_Part] = field(default_factory=list)


def apply_schedule(module: ModuleOp, steps: Sequence[Step]) -> None:
    entry = module.body.block.last_op
    assert isinstance(entry, func.FuncOp)
    scheduler = _Scheduler(entry, module)
    for step in steps:
        scheduler.apply(step)
    scheduler.finish()


class _Scheduler:
    def __init__(self, function: func.FuncOp, module: ModuleOp) -> None:
        self._function, self._b = function, Builder(function)
        self._names: dict[Operation, Any] = {
            op: op.attributes.pop(NAME) for op in module.walk() if NAME in op.attributes
        }
        loops = [op for op in self._names if isinstance(op, krnl.IterateOp)]
        self._parts = {loop: [_Part(loop, "", loop.scheduled[0])] for loop in loops}
        """In the order in which they would run unpermuted."""
        self._bands = {loop: _Band([loop], list(self._parts[loop])) for loop in loops}

    def _find(self, name: str) -> list[_Part]:
        stem, dot, suffix = name.partition(".")
        variable, _, number = stem.partition("#")
        loops = [op for op, own in self._names.items() if own.data == variable]
        if number:
            places = sorted({position_of(loop) for loop in loops})
            wanted = places[int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(places) else None
            loops = [loop for loop in loops if position_of(loop) == wanted]
        if not loops:
            known = ", ".join(sorted({own.data for own in self._names.values()})) or "none"
            problem = (
                f"the schedule names the loop '{stem}', but the 'for' loops with an effect and no jump out are: {known}"
            )
            raise error_at(self._function, problem)
        found = []
        for loop in loops:
            if not isinstance(loop, krnl.IterateOp):
                raise error_at(loop, f"the loop '{variable}' cannot be scheduled, since its bounds are not affine")
            found += [part for part in self._parts[loop] if part.suffix == dot + suffix]
        if not found:
            raise error_at(loops[0], f"there is no loop '{name}': once a loop is split, name what block returned")
        return found

    def apply(self, step: Step) -> None:
        groups = [self._find(name) for name in step.loops]
        if step.action == "permute":
            self._permute(step, groups)
            return
        for part in (part for group in groups for part in group):
            self._b.move_before(part.loop)
            if step.action == "block":
                self._block(part, step.size)
            else:
                self._b.create(f"krnl.{step.action}", [part.handle])

    def _block(self, part: _Part, size: int) -> None:
        op = self._b.create("krnl.block", [part.handle], [krnl.LOOP] * 2, {"tile_size": IntegerAttr(size, i64)})
        halves = [_Part(part.loop, f"{part.suffix}.{name}", own) for name, own in zip(("tiles", "points"), op.results)]
        for parts in (self._parts[part.loop], self._bands[part.loop].order):
            place = parts.index(part)
            parts[place : place + 1] = halves

    def _permute(self, step: Step, groups: Sequence[Sequence[_Part]]) -> None:
        nests = []
        for innermost in dict.fromkeys(part.loop for group in groups for part in group):
            around = [innermost, *ancestors(innermost)]
            chosen = [next((part for loop in around for part in group if part.loop is loop), None) for group in groups]
            if all(chosen):
                nests.append([part for part in chosen if part is not None])
        if not nests:
            raise error_at(groups[0][0].loop, f"the loops {', '.join(step.loops)} do not lie inside each other")
        for wanted in nests:
            band = self._joined({part.loop for part in wanted})
            ordered = iter(wanted)
            band.order = [next(ordered) if part in wanted else part for part in band.order]

    def _joined(self, loops: set[krnl.IterateOp]) -> _Band:
        """One band for these and for all between them."""
        innermost = max(loops, key=lambda loop: sum(1 for _ in ancestors(loop)))
        chain = [innermost, *ancestors(innermost)]
        chain = chain[: max(map(chain.index, loops)) + 1][::-1]
        if blocker := next((op for op in chain if op not in self._bands), None):
            raise error_at(
                chain[0],
                "loops can be permuted only if each is all of the body of the last",
                (blocker, "this is between them"),
            )
        bands = dict.fromkeys(self._bands[loop] for loop in chain if isinstance(loop, krnl.IterateOp))
        band = _Band([loop for own in bands for loop in own.loops], [part for own in bands for part in own.order])
        self._bands.update(dict.fromkeys(band.loops, band))
        return band

    def finish(self) -> None:
        for band in dict.fromkeys(self._bands.values()):
            natural = [part for loop in band.loops for part in self._parts[loop]]
            if len(natural) > 1:
                _make_perfect(band.loops)
                self._b.move_before(band.loops[0])
                if natural != band.order:
                    depths = ArrayAttr(IntegerAttr(band.order.index(part), i64) for part in natural)
                    self._b.create("krnl.permute", [part.handle for part in natural], [], {"map": depths})
                _merge(self._b, band.loops, [part.handle for part in natural])


def _is_inside(value: SSAValue, loop: Operation) -> bool:
    owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    return owner is not None and (loop in ancestors(owner) or (owner is loop and isinstance(value.owner, Block)))


def _make_perfect(loops: Sequence[krnl.IterateOp]) -> None:
    """What stands between the loops moves out of them all if it can, and else into the innermost."""
    outermost, body = loops[0], loops[-1].body.block
    accesses = [access for op in outermost.walk() if (access := access_of(op)) is not None]
    written = {access.memref for access in accesses if access.writes}
    has_views = any(op.name == "memref.reinterpret_cast" for op in scope_of(outermost).walk())
    first = body.first_op
    assert outermost.parent is not None and first is not None
    for outer, inner in itertools.pairwise(loops):
        *ops, end = outer.body.block.ops
        for op in (op for op in ops if op is not inner):
            is_pure = op.name.startswith(_PURE)
            may_move = is_pure or (op.name.endswith(".load") and op.operands[0] not in written and not has_views)
            if not may_move or any(operand in (*inner.results, *outer.carried) for operand in op.operands):
                problem = "loops can be permuted only if each is all of the body of the last"
                raise error_at(outer, problem, (op, "this is between them: give it loops of its own"))
            stays_inside = not is_pure or "div" in op.name or "rem" in op.name
            stays_inside = stays_inside or any(_is_inside(operand, outermost) for operand in op.operands)
            op.detach()
            body.insert_op_before(op, first) if stays_inside else outermost.parent.insert_op_before(op, outermost)
        is_direct = all(carried.has_one_use() for carried in outer.carried)
        if not is_direct or tuple(inner.initial) != tuple(outer.carried) or tuple(end.operands) != tuple(inner.results):
            raise error_at(outer, "these loops cannot be permuted, since they do not carry the same variables")
        (bounds,) = inner.ranges
        if any(_is_inside(operand, outermost) for operand in (*bounds.lower.operands, *bounds.upper.operands)):
            raise error_at(inner, "this loop cannot be permuted with one that its bounds depend on")


def _merge(b: Builder, loops: Sequence[krnl.IterateOp], handles: Sequence[SSAValue]) -> None:
    outermost, innermost = loops[0], loops[-1]
    block = Block(arg_types=[*[INDEX] * len(loops), *outermost.result_types])
    for old, new in zip([*(loop.body.block.args[0] for loop in loops), *innermost.carried], block.args):
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
    for op in list(innermost.body.block.ops):
        op.detach()
        block.add_op(op)
    ranges = [operand for loop in loops for operand in loop.arguments[1 : len(loop.arguments) - len(loop.finals)]]
    attributes = {
        "num_optimized_loops": IntegerAttr(len(handles), i64),
        "bounds": ArrayAttr([bound for loop in loops for bound in loop.bounds]),
    }
    operands = [*handles, *ranges, *outermost.initial]
    merged = b.create("krnl.iterate", operands, outermost.result_types, attributes, [Region(block)])
    erase(outermost, merged.results)
