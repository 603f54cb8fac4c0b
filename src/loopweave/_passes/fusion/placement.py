"""Makes two loops of a block neighbours, by moving what stands between them ahead of both or behind both."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import Effects, effects_of, free_values, is_pure
from loopweave._ir.dialects import simt


@dataclass(frozen=True)
class Placement:
    first: Operation
    second: Operation
    behind: list[Operation]
    """The rest of what stands between them goes ahead."""

    def apply(self) -> None:
        block = self.first.parent
        assert block is not None
        self.first.detach()
        block.insert_op_before(self.first, self.second)
        for op in reversed(self.behind):
            op.detach()
            block.insert_op_after(op, self.second)


def find_placement(
    first: Operation, second: Operation, late: Effects | None = None, quiet_from: Operation | None = None
) -> Placement | None:
    """None if the second needs a result of the first, or of what must follow it, or a marker parts them.

    A caller may know the second's effects, `late`, and that the ops from `quiet_from` up to it have none.
    """
    behind: list[Operation] = []
    early, delayed, results = effects_of(first), Effects(), set[SSAValue](first.results)
    is_guarded = False
    op = first.next_op
    while op is not None and op is not second and (results or op is not quiet_from):
        if op.name in simt.MARKERS:
            return None
        effects = effects_of(op)
        follows = results.intersection(free_values(op)) or effects.conflicts(early) or effects.conflicts(delayed)
        if follows or (is_guarded and not is_pure(op)):
            behind.append(op)
            delayed.add(op)
            results.update(op.results)
            is_guarded |= op.name == "cf.assert"
        op = op.next_op
    if is_guarded or any(second.is_ancestor(use.operation) for result in results for use in result.uses):
        return None
    return None if (late or effects_of(second)).conflicts(delayed) else Placement(first, second, behind)
