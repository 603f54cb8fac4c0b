"""The graph of branches between the blocks of a region."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from xdsl.ir import Block, Operation, Region, SSAValue


def successors_of(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op is not None else ()


def reachable(starts: Iterable[Block], follow: Callable[[Block], Iterable[Block]] = successors_of) -> list[Block]:
    """In reverse post-order, so that a block comes after those that dominate it."""
    order: list[Block] = []
    seen: set[Block] = set()
    stack = [(block, False) for block in starts]
    while stack:
        block, is_done = stack.pop()
        if is_done:
            order.append(block)
        elif block not in seen:
            seen.add(block)
            stack += [(block, True), *((following, False) for following in follow(block))]
    return order[::-1]


def dominators(region: Region) -> dict[Block, set[Block]]:
    """For each block that can run, in the order of `reachable`, those that every path to it meets, itself included."""
    order = reachable([region.blocks[0]])
    found = {block: set(order) for block in order} | {order[0]: {order[0]}}
    has_changed = True
    while has_changed:
        has_changed = False
        for block in order:
            for following in successors_of(block):
                if not found[following] <= (allowed := found[block] | {following}):
                    found[following] &= allowed
                    has_changed = True
    return found


def edges_of(branch: Operation) -> list[tuple[Block, Sequence[SSAValue]]]:
    """Each successor with its arguments. They follow the operand that chooses, if there is one."""
    rest, edges = branch.operands[len(branch.operands) - sum(len(block.args) for block in branch.successors) :], []
    for block in branch.successors:
        edges.append((block, rest[: len(block.args)]))
        rest = rest[len(block.args) :]
    return edges


def reachable_without(starts: Iterable[Block], *avoided: Block | None) -> list[Block]:
    def follow(block: Block) -> list[Block]:
        return [following for following in successors_of(block) if following not in avoided]

    return reachable([block for block in starts if block not in avoided], follow)
