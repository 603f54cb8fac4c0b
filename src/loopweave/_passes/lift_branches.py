"""`--lift-cf-to-scf`: turns branches between blocks into `scf.if` and `scf.while`.

Blocks nest as they dominate each other. A variable holds the number of the block to run next, and each block is
guarded by it unless every path leads there, which is where threads that parted run together again.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loopweave._ir import types
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.flow import dominators, edges_of, reachable_without, successors_of
from loopweave._ir.indexing import expression_of, values_in
from loopweave._ir.nesting import Function

MAX_BLOCKS = 128
_NEXT = "next"
Variables = dict[Hashable, SSAValue]
"""By `_NEXT`, by a block or None for the exit with an argument's number, or by the value that one stands for."""


def lift_branches(function: Function) -> None:
    for op in reversed(list(function.walk())):
        for region in op.regions:
            if len(region.blocks) > MAX_BLOCKS:
                raise error_at(op, f"a region may have at most {MAX_BLOCKS} blocks")
            if len(region.blocks) > 1:
                _Lifter(function, op, region).lift()
        if op.name == "scf.execute_region":
            copier = Copier(Builder(function))
            copier.b.move_before(op)
            erase(op, [*map(copier.value, copier.copy_body(op.regions[0].block))])


class _Lifter:
    def __init__(self, function: Function, owner: Operation, region: Region) -> None:
        self.region, self.above = region, dominators(region)
        self.blocks, self.entry = list(self.above), Block(arg_types=region.blocks[0].arg_types)
        self.exits = [block.last_op for block in self.blocks if block.last_op and not block.last_op.successors]
        if not self.exits:
            raise error_at(owner, "no path through this reaches its end")
        self.loops: dict[Block, list[Block]] = {}
        for position, block in enumerate(self.blocks):
            for header in (b for b in successors_of(block) if b in self.blocks[: position + 1]):
                if header not in self.above[block] and block.last_op is not None:
                    raise error_at(block.last_op, "this closes a loop that has more than one entry")
                inside = [b for b in self.blocks if header in self.above[b]]
                outside = [b for b in self.blocks if b not in inside]
                self.loops[header] = [b for b in inside if header in reachable_without([b], *outside)]
        region.insert_block(self.entry, 0)
        self.b = Builder(function)

    def lift(self) -> None:
        variables: Variables = {(self.blocks[0], n): value for n, value in enumerate(self.entry.args)}
        for old, new in zip(self.blocks[0].args, self.entry.args):
            new.name_hint = old.name_hint
        with self.b.inside(self.entry):
            self._tree(self.blocks[0], self.blocks, variables)
            last = self.exits[0]
            self.b.create(last.name, [variables[None, n] for n in range(len(last.operands))])
        for block in list(self.region.blocks)[1:]:
            self.region.detach_block(block).drop_all_references()

    def _subtree(self, root: Block, scope: Sequence[Block]) -> list[Block]:
        return [block for block in scope if root in self.above[block]]

    def _tree(self, root: Block, scope: Sequence[Block], variables: Variables, *, is_repeated: bool = False) -> None:
        """`root`, then the blocks of `scope` that it dominates."""
        own = self.loops[root] if root in self.loops and not is_repeated else [root]
        self._loop(root, variables) if root in self.loops and not is_repeated else self._block(root, variables)
        rest = [block for block in self._subtree(root, scope) if block not in own]
        targets = [
            following for block in own for following in successors_of(block) if following not in own or is_repeated
        ]
        for child in (block for block in rest if self.above[block].isdisjoint(b for b in rest if b is not block)):
            others = reachable_without(targets, child)
            if all(block in rest and successors_of(block) for block in others):
                self._tree(child, scope, variables)
            else:
                self._guarded(child, scope, variables, own[-1])

    def _block(self, block: Block, variables: Variables) -> None:
        b, copier = self.b, Copier(self.b)
        copier.values = {key: value for key, value in variables.items() if isinstance(key, SSAValue)}
        copier.bind(block.args, [variables[block, n] for n in range(len(block.args))])
        passed = copier.copy_body(block)
        variables.update(
            (value, copier.value(value)) for value in _defined_in(block) if _is_used_outside(value, [block])
        )
        last: Any = block.last_op
        b.location = last.location
        # A conditional branch's second edge, and a switch's first, is taken where no other is.
        edges: list[tuple[Block | None, Sequence[SSAValue]]] = [*edges_of(last)] or [(None, passed)]
        if last.name == "cf.cond_br":
            edges, tests = edges[::-1], [copier.value(passed[0])]
        else:
            cases = last.case_values.get_values() if len(edges) > 1 else ()
            tests = [b.compare("eq", copier.value(passed[0]), b.constant(case, passed[0].type)) for case in cases]
        taken: Variables = {}
        for test, (target, values) in zip([None, *tests], edges):
            arguments: Variables = {(target, n): copier.value(value) for n, value in enumerate(values)}
            for key, value in (arguments | {_NEXT: self._number(target)}).items():
                taken[key] = b.select(test, value, taken[key]) if test is not None and key in taken else value
        variables |= taken

    def _number(self, block: Block | None) -> SSAValue:
        return self.b.constant(-1 if block is None else self.blocks.index(block), i32)

    def _outputs(self, blocks: Sequence[Block], variables: Variables, header: Block | None = None) -> Variables:
        """What `blocks` set for the blocks after them, with its value if they do not run."""
        kinds: dict[Hashable, Attribute] = {_NEXT: i32}
        for block in blocks:
            kinds |= {value: value.type for value in _defined_in(block) if _is_used_outside(value, blocks)}
            for target in (b for b in successors_of(block) if b not in blocks or b is header):
                kinds |= {(target, n): kind for n, kind in enumerate(target.arg_types)}
            if block.last_op in self.exits:
                kinds |= {(None, n): kind for n, kind in enumerate(self.exits[0].operand_types)}
        for key, kind in kinds.items():
            if key not in variables and not types.is_number_or_vector(kind):
                raise error_at(next(iter(blocks[0].ops)), f"only numbers can come out of a branch, not a {kind}")
        return {key: variables[key] if key in variables else self.b.constant(0, kind) for key, kind in kinds.items()}

    def _guarded(self, root: Block, scope: Sequence[Block], variables: Variables, before: Block) -> None:
        outputs = self._outputs(self._subtree(root, scope), variables)

        def run() -> list[SSAValue]:
            self._tree(root, scope, inner := variables | outputs)
            return [inner[key] for key in outputs]

        self.b.location = before.last_op.location if before.last_op else self.b.location
        test, kinds = self.b.compare("eq", variables[_NEXT], self._number(root)), [v.type for v in outputs.values()]
        variables.update(zip(outputs, self.b.choose(test, [run, lambda: [*outputs.values()]], kinds)))

    def _loop(self, header: Block, variables: Variables) -> None:
        outputs = self._outputs(self.loops[header], variables, header)

        def iteration(carried: Sequence[SSAValue]) -> list[SSAValue]:
            self._tree(header, self.loops[header], inner := variables | dict(zip(outputs, carried)), is_repeated=True)
            return [self.b.compare("eq", inner[_NEXT], self._number(header)), *(inner[key] for key in outputs)]

        variables.update(zip(outputs, self.b.repeat([*outputs.values()], iteration, lambda carried: carried)))


def _defined_in(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _is_used_outside(value: SSAValue, blocks: Sequence[Block]) -> bool:
    """Also through index arithmetic, which a copy sees through."""
    users = [use.operation for use in value.uses]
    derived = (r for op in users for r in op.results if r.type == types.INDEX and value in values_in(expression_of(r)))
    is_direct = any(not any(block.is_ancestor(user) for block in blocks) for user in users)
    return is_direct or any(_is_used_outside(result, blocks) for result in derived)
