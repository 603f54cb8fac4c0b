"""What lies directly inside an op."""

from __future__ import annotations

from xdsl.ir import Block, Operation


def blocks_in(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def ops_in(op: Operation) -> list[Operation]:
    return [inner for block in blocks_in(op) for inner in block.ops]
