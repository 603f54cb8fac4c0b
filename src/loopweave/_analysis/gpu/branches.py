"""Where threads that part at a branch between blocks run apart, and where they meet again."""

from __future__ import annotations

import functools

from xdsl.ir import Block

from loopweave._ir.flow import reachable, reachable_without, successors_of


class Parting:
    """Of the branch that ends `block`."""

    def __init__(self, block: Block) -> None:
        self.block = block
        following = reachable(successors_of(block))
        exits = {other for other in following if not successors_of(other)}
        unavoidable = (b for b in following if b is not block and exits.isdisjoint(self._reached_without(b)))
        self.reunion = min(unavoidable if exits else (), key=lambda b: len(self._reached_without(b)), default=None)
        """The first block that every path meets."""
        self.apart = self._reached_without(self.reunion)
        self._escapes: dict[tuple[Block, Block], bool] = {}

    def _reached_without(self, avoided: Block | None) -> list[Block]:
        return reachable_without(successors_of(self.block), avoided)

    @functools.cached_property
    def joins(self) -> set[Block]:
        """The blocks that two threads can reach by separate paths."""
        joins: set[Block] = set()
        while True:
            # Each block is labelled by the edge or the join through which it is reached.
            labels: dict[Block, object] = {}
            pending: list[tuple[Block, object]] = [(b, n) for n, b in enumerate(successors_of(self.block))]
            while pending:
                block, label = pending.pop()
                label = block if block in joins else label
                if block not in labels:
                    labels[block] = label
                    if block is not self.block and block is not self.reunion:
                        pending += [(following, label) for following in successors_of(block)]
                elif labels[block] != label:
                    joins.add(block)
                    break
            else:
                return joins

    def may_leave_apart(self, definition: Block, use: Block) -> bool:
        """Whether threads may reach `use` together after different numbers of iterations through `definition`."""
        if (definition, use) not in self._escapes:
            goes_back = definition in reachable_without(successors_of(self.block), self.reunion, use)
            comes_round = self.block in reachable_without([definition], self.reunion, use)
            self._escapes[definition, use] = goes_back and comes_round
        return self._escapes[definition, use]
