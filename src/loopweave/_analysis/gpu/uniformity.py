"""Says of each value whether the threads that compute it together agree on it, and if not, why.

Everything starts as uniform and is demoted until nothing changes. A function is analysed once for each way in which
its arguments vary, so that a call's results follow that call's own arguments.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

from xdsl.dialects import affine, func, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from loopweave._analysis.effects import ALLOCATIONS, callee_of, is_pure
from loopweave._analysis.gpu.branches import Parting
from loopweave._analysis.gpu.ranges import id_of, known_sizes
from loopweave._analysis.gpu.windows import Windows
from loopweave._ir.accesses import access_of
from loopweave._ir.dialects import gpu, gpu_ops, simt
from loopweave._ir.dialects.affine_ops import IfOp
from loopweave._ir.flow import edges_of, reachable
from loopweave._ir.indexing import constant_of
from loopweave._ir.nesting import Function, blocks_in

KNOWN_CONVERSIONS = ("__spirv_SConvert", "__spirv_UConvert", "__builtin_spirv_OpSConvert", "__builtin_spirv_OpUConvert")
_SAME_FOR_ALL = ("gpu.block_id", "gpu.grid_dim", "gpu.block_dim", "gpu.num_subgroups", "gpu.subgroup_size")
_SAME_REGISTERS = ("ntid", "ctaid", "nctaid", "warpsize")
_FOLLOWERS = ("func.constant", "memref.reshape", "gpu.dynamic_shared_memory", "llvm.mlir.constant")
Root: TypeAlias = Function | gpu.LaunchOp | affine.ForOp


class Level(IntEnum):
    """The largest set of threads that are sure to agree."""

    BLOCK = 0
    SUBGROUP = 1
    LANE = 2


@dataclass(frozen=True, eq=False)
class Fact:
    """One link of the chain from a value back to the one that varies."""

    level: Level
    op: Operation | None = None
    note: str = ""
    cause: Fact | None = None
    argument: int | None = None
    """The chain goes on at this argument of the call."""
    actuals: tuple[Fact, ...] | None = None
    """For a call's result, whose cause lies in the callee."""


UNIFORM = Fact(Level.BLOCK)


def worst(facts: Iterable[Fact]) -> Fact:
    return max(facts, key=lambda fact: fact.level, default=UNIFORM)


def because(cause: Fact, op: Operation, note: str, at_most: Level = Level.LANE) -> Fact:
    return Fact(min(cause.level, at_most), op, note, cause) if cause.level else UNIFORM


def without_mask(control: Fact, op: Operation) -> Fact:
    """The control of an unmasked region: a subgroup runs it with all of its lanes, or not at all."""
    return because(control, op, "only subgroups in which some lane gets here run this", Level.SUBGROUP)


class Uniformity:
    """Keeps what is found of functions, for every kernel that calls them."""

    def __init__(self) -> None:
        self._runs: dict[object, Run] = {}

    def of_root(self, root: Function | gpu.LaunchOp) -> Run:
        """For a launch, or a function whose arguments are a kernel's."""
        return self.of(root, known_sizes(root, of_block=True)[0], ((Level.BLOCK, False),) * len(root.args))

    def of_loop(self, loop: affine.ForOp) -> Run:
        """For a loop whose iterations are the lanes, each with its own copy of the carried values."""
        return self.of(loop, None, ((Level.LANE, False),) * len(loop.body.block.args))

    def of(self, root: Root, width: int | None, arguments: tuple[tuple[Level, bool], ...]) -> Run:
        if (key := (root, width, arguments)) not in self._runs:
            self._runs[key] = Run(self, root, width, arguments)
            self._runs[key].settle()
        return self._runs[key]


class Run:
    """One launch's or function's facts, under one description of its arguments."""

    def __init__(
        self, analysis: Uniformity, root: Root, width: int | None, arguments: Sequence[tuple[Level, bool]]
    ) -> None:
        self.analysis, self.root, self.width = analysis, root, width
        self.facts: dict[SSAValue, Fact] = {}
        self.choices: dict[Operation, Fact] = {}
        """What decides each op that has regions or successors."""
        self.control: dict[Operation, Fact] = {}
        """What decides whether each op runs, as far as this function goes."""
        self.unmasked: set[Operation] = set()
        """The ops between markers."""
        self.callees: dict[Operation, Run] = {}
        self.results: list[Fact] | None = None
        """None until it is settled."""
        spanning: set[SSAValue] = {
            value for value, (_, spans_one) in zip(root.body.blocks[0].args, arguments) if spans_one
        }
        self.windows = Windows(width, spanning, lambda value: self[value].level < Level.LANE)
        self._partings: dict[Block, Parting] = {}
        self._has_changed = True
        for number, (value, (level, _)) in enumerate(zip(root.body.blocks[0].args, arguments)):
            if isinstance(root, gpu.LaunchOp):
                self._demote(value, self._of_id(root, *id_of(value) or ("", "")))
            else:
                self._demote(value, Fact(level, root, f"it is argument {number} of this function", argument=number))
        for buffer in getattr(root, "private", ()):
            self._demote(buffer, _private(root))

    def __getitem__(self, value: SSAValue) -> Fact:
        return self.facts.get(value, UNIFORM)

    def settle(self) -> None:
        while self._has_changed:
            self._has_changed = False
            results = self._region(self.root.body, UNIFORM, False)
        self.results = results

    def _demote(self, value: SSAValue, fact: Fact) -> None:
        if fact.level > self[value].level:
            self.facts[value], self._has_changed = fact, True

    def _assign(self, values: Sequence[SSAValue], facts: Iterable[Fact]) -> None:
        for value, fact in zip(values, facts):
            self._demote(value, fact)

    def _parted(self, region: Region | None) -> Iterator[tuple[Parting, Operation, Fact]]:
        """Each branch of the region that threads may disagree on."""
        for block, parting in self._partings.items():
            if block.parent is region and block.last_op is not None:
                yield parting, block.last_op, self.choices[block.last_op]

    def used(self, value: SSAValue, block: Block | None) -> Fact:
        """As seen in `block`, which may be after a loop that threads left at different times."""
        if not self._partings:
            return self[value]
        defining = value.owner if isinstance(value.owner, Block) else value.owner.parent
        place = defining.parent.find_ancestor_block_in_region(block) if defining and defining.parent and block else None
        if defining is None or place is None or place is defining:
            return self[value]
        exits = (
            _leaves(fact, branch)
            for p, branch, fact in self._parted(defining.parent)
            if p.may_leave_apart(defining, place)
        )
        return worst([self[value], *exits])

    def operands(self, op: Operation) -> list[Fact]:
        return [self.used(operand, op.parent) for operand in op.operands]

    def _region(self, region: Region, control: Fact, is_unmasked: bool) -> list[Fact]:
        """Returns the facts of what it yields."""
        exits = []
        for block in reachable(list(region.blocks)[:1]):
            apart = [
                _runs_under(fact, branch) for parting, branch, fact in self._parted(region) if block in parting.apart
            ]
            contexts = [(worst([control, *apart]), is_unmasked)]
            for op in block.ops:
                self.control[op] = contexts[-1][0]
                self.unmasked.update([op] * contexts[-1][1])
                if op.name in simt.MARKERS:
                    contexts.append(
                        (without_mask(contexts[-1][0], op), True)
                    ) if op.name == simt.BEGIN else contexts.pop()
                elif op.successors:
                    self._branch(block, op)
                else:
                    self._op(op, *contexts[-1])
            if block.last_op is not None and not block.last_op.successors:
                exits.append((block.last_op, [because(fact, block.last_op, _MERGED) for fact in apart]))
        passed = [
            [worst([fact, *(apart if len(exits) > 1 else ())]) for fact in self.operands(op)] for op, apart in exits
        ]
        return [worst(facts) for facts in zip(*passed)]

    def _branch(self, block: Block, op: Operation) -> None:
        edges = edges_of(op)
        if len(edges) > 1:
            self._choose(op, self.operands(op)[:1])
            if self.choices[op].level and block not in self._partings:
                self._partings[block] = Parting(block)
        for target, values in edges:
            # The edge itself may be the one that leaves a loop.
            self._assign(target.args, (worst([self.used(value, block), self.used(value, target)]) for value in values))
            for parting, branch, fact in self._parted(block.parent):
                if target in parting.joins:
                    self._assign(target.args, [because(fact, branch, _MERGED)] * len(values))

    def _choose(self, op: Operation, deciders: Iterable[Fact]) -> Fact:
        fact = worst(deciders)
        if isinstance(op, IfOp) and fact.level == Level.LANE and self.windows.is_coarse(op):
            fact = because(fact, op, "this condition changes only between subgroups", Level.SUBGROUP)
        if op not in self.choices or fact.level > self.choices[op].level:
            self.choices[op], self._has_changed = fact, self._has_changed or fact.level > 0
        return self.choices[op]

    def _op(self, op: Any, control: Fact, is_unmasked: bool) -> None:
        def inside(region: Region, choice: Fact) -> list[Fact]:
            return self._region(region, worst([control, _runs_under(choice, op)]), is_unmasked)

        operands = self.operands(op)
        if isinstance(op, scf.IfOp | IfOp) or op.name == "scf.index_switch":
            choice = self._choose(op, operands)
            for region in op.regions:
                self._assign(op.results, (worst([because(choice, op, _MERGED), f]) for f in inside(region, choice)))
        elif isinstance(op, scf.ForOp | affine.ForOp):
            index, *carried = op.body.block.args
            count = len(operands) - len(carried)
            choice = self._choose(op, operands[:count])
            starts = [operands[0], operands[2]] if isinstance(op, scf.ForOp) else operands[: len(op.lowerBoundOperands)]
            self._demote(index, because(worst(starts), op, "it is the index of this loop"))
            self._assign(carried, operands[count:])
            self._assign(carried, inside(op.body, choice))
            self._assign(op.results, (worst([_leaves(choice, op), self[value]]) for value in carried))
        elif isinstance(op, scf.WhileOp):
            before, after = op.regions
            self._assign(before.block.args, operands)
            test, *passed = inside(before, self.choices.get(op, UNIFORM))
            choice = self._choose(op, [test])
            self._assign(after.block.args, passed)
            self._assign(before.block.args, inside(after, choice))
            self._assign(op.results, (worst([_leaves(choice, op), fact]) for fact in passed))
        elif op.name == "scf.execute_region":
            self._assign(op.results, inside(op.regions[0], UNIFORM))
        elif isinstance(op, func.CallOp):
            self._assign(op.results, self._call(op, operands))
        else:
            if op.regions and op.name != "gpu.all_reduce":
                choice = self._choose(
                    op, [_origin(op, f"Control flow depends on '{op.name}', which is not understood.")]
                )
                self._assign(arguments := [a for block in blocks_in(op) for a in block.args], [choice] * len(arguments))
                for region in op.regions:
                    inside(region, choice)
            if op.results:
                self._assign(op.results, [self._result(op, operands)] * len(op.results))

    def _call(self, op: func.CallOp, operands: Sequence[Fact]) -> list[Fact]:
        callee, name = callee_of(op), op.callee.string_value()
        if callee is not None and not callee.is_declaration:
            arguments = tuple((fact.level, self.windows.spans_one(value)) for fact, value in zip(operands, op.operands))
            run = self.callees[op] = self.analysis.of(callee, self.width, arguments)
            if run.results is None:
                return [_origin(op, f"Expression depends on the result of a recursive call: '{name}'.")] * len(
                    op.results
                )
            return [Fact(f.level, op, f"it is a result of '{name}'", f, actuals=tuple(operands)) for f in run.results]
        if any(known in name for known in KNOWN_CONVERSIONS):
            return [because(worst(operands), op, f"it is converted by '{name}'")] * len(op.results)
        reason = f"Expression depends on function result that isn't a known uniform function: '{name}'."
        return [_origin(op, reason)] * len(op.results)

    def _of_id(self, op: Operation, name: str, axis: str) -> Fact:
        if name in _SAME_FOR_ALL:
            return UNIFORM
        is_coarse = name == "gpu.subgroup_id" or (axis in ("y", "z") and self.windows.has_whole_rows)
        what = f"{name.removeprefix('gpu.')} {axis}".strip()
        return Fact(Level.SUBGROUP if is_coarse else Level.LANE, op, f"Expression depends on {what}.")

    def _result(self, op: Any, operands: Sequence[Fact]) -> Fact:
        name, follows = op.name, because(worst(operands), op, f"it is computed by this '{op.name}'")
        across = Fact(Level.SUBGROUP, op, f"Expression depends on '{name}', which differs between subgroups.")
        if name in gpu_ops.IDS:
            return self._of_id(op, name, op.get("dimension").data if op.get("dimension") else "")
        if name.startswith(prefix := "nvvm.read.ptx.sreg."):
            register, _, axis = name.removeprefix(prefix).partition(".")
            return UNIFORM if register in _SAME_REGISTERS else self._of_id(op, register, axis)
        if name in ALLOCATIONS:
            return _private(op)
        if access_of(op) is not None:
            return because(worst(operands), op, "it is loaded from an address that varies")
        if name == "gpu.all_reduce":
            return UNIFORM
        if name == "nvvm.vote.sync":
            return worst([across, because(operands[0], op, "the lanes that vote here vary")])
        if name == "gpu.subgroup_broadcast" or (
            name == "gpu.subgroup_reduce" and op.cluster == (gpu_ops.SUBGROUP_SIZE, 1)
        ):
            return worst([across, *operands[1:]])
        if name == "gpu.shuffle" and self._picks_one_lane(op, operands):
            return across
        if is_pure(op) or name in _FOLLOWERS:
            if follows.level == Level.LANE and self.windows.is_coarse(op):
                return because(worst(operands), op, f"this '{name}' changes only between subgroups", Level.SUBGROUP)
            return follows
        what = {"func.call_indirect": "an indirect call", "memref.atomic_rmw": "an atomic op"}.get(name, f"'{name}'")
        return _origin(op, f"Expression depends on the result of {what}.")

    def _picks_one_lane(self, op: Any, operands: Sequence[Fact]) -> bool:
        """A lane that is asked for one beyond the width keeps its own value."""
        lane, width = map(constant_of, op.operands[1:])
        is_inside = width is not None and (width == gpu_ops.SUBGROUP_SIZE or (lane is not None and 0 <= lane < width))
        return op.get("mode").data == "idx" and operands[1].level < Level.LANE and is_inside


_MERGED = "it is merged after a branch that threads take differently"


def _origin(op: Operation, reason: str) -> Fact:
    return Fact(Level.LANE, op, reason)


def _private(op: Operation) -> Fact:
    return _origin(op, "Expression depends on memory that is private to a thread.")


def _leaves(choice: Fact, op: Operation) -> Fact:
    return because(choice, op, "it comes out of a loop that threads leave at different times")


def _runs_under(choice: Fact, op: Operation) -> Fact:
    return because(choice, op, f"it runs under this '{op.name}', which threads take differently")


def chain(fact: Fact, callers: Sequence[Sequence[Fact]] = ()) -> list[Fact]:
    """From `fact` back to its origin. `callers` has the arguments of each call that leads to its function."""
    links, stack = [], list(callers)
    link: Fact | None = fact
    while link is not None:
        links.append(link)
        if link.actuals is not None:
            stack.append(link.actuals)
        link = stack.pop()[link.argument] if link.argument is not None and stack else link.cause
    return links
