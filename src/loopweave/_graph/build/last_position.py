"""Takes a decoder's logits for the last token alone, and spares the product for the others."""

from __future__ import annotations

from loopweave._graph.build.primitives import sum_of_products
from loopweave._graph.build.scope import require_le
from loopweave._graph.build.tensor import Tensor, map_elements
from loopweave._graph.nodes import Map, Reduce, View

_MOST_STEPS = 8


def last_position(logits: View, steps: int = _MOST_STEPS) -> Tensor:
    """Of the axes batch, token and word. It goes back through elementwise work as far as a product."""
    node, (_, tokens, *_) = logits.node, logits.shape
    require_le(1, tokens, "there are no tokens")
    if steps and logits == type(logits).of(node) and logits.rank == 3 and logits.strides[1] != 0:
        if isinstance(node, Map):
            return map_elements(node.op, [last_position(operand, steps - 1) for operand in node.operands], node.dtype)
        if isinstance(node, Reduce) and node.op == "dot" and not node.packing:
            x, y = (last_position(operand, 0) for operand in node.operands)
            return sum_of_products(x, y, 3)
    return Tensor(node, logits.shape, logits.strides, logits.offset).slice(1, tokens - 1, 1)
