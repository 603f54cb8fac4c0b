"""Makes two loops of a block neighbours, by moving what stands between them ahead of both or behind both."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from loopweave._analysis.effects import Effects, effects_of, free_values, is_pure
from loopweave._ir import simt


@dataclass(frozen=True)
class Placement:
    first: Operation
    second: Operation
    ahead: list[Operation]

    def apply(self) -> None:
        block = self.first.parent
        assert block is not None
        for op in self.ahead:
            op.detach()
            block.insert_op_before(op, self.first)
        self.second.detach()
        block.insert_op_after(self.second, self.first)


def find_placement(first: Operation, second: Operation) -> Placement | None:
    """None if the second needs a result of the first, or of what must follow it, or a marker parts them."""
    ahead: list[Operation] = []
    early, behind, results = effects_of(first), Effects(), set[SSAValue](first.results)
    is_guarded = False
    op = first.next_op
    while op is not None and op is not second:
        if op.name in simt.MARKERS:
            return None
        effects = effects_of(op)
        follows = results.intersection(free_values(op)) or effects.conflicts(early) or effects.conflicts(behind)
        if follows or (is_guarded and not is_pure(op)):
            behind.add(op)
            results.update(op.results)
            is_guarded |= op.name == "cf.assert"
        else:
            ahead.append(op)
        op = op.next_op
    if is_guarded or results.intersection(free_values(second)) or effects_of(second).conflicts(behind):
        return None
    return Placement(first, second, ahead)
