"""What a contraction's operands need for a packed dot product, which takes them 32 bits at a time."""

from __future__ import annotations

from collections.abc import Callable

from loopweave._graph.build.tensor import Tensor
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import Constant, View
from loopweave._support.symbolic import product

_UNIT_BYTES = 4


def fills_units(x: View, weights: View, rank: int, itemsize: int | None = None) -> bool:
    """Whether the last of the axes from `rank` on runs through whole 32-bit units, in both.

    `itemsize` is that of their numbers, if they are yet to be converted.
    """
    count = _UNIT_BYTES // (itemsize or x.dtype.itemsize)
    start = x.rank - 1
    if start < rank or x.strides[-1] != 1 or 0 in x.strides[rank:] or 0 in weights.strides[rank:]:
        return False
    # Axes that will be merged count as one.
    while start > rank and x.strides[start - 1] == x.strides[start] * x.shape[start]:
        start -= 1
    is_whole = all(size % count == 0 for size in (product(x.shape[start:]), x.offset, *x.strides[:start]))
    own = weights.permute([axis for axis in range(weights.rank) if weights.strides[axis] != 0])
    is_stored = (
        isinstance(weights.node, Constant)
        and (known := value_of(own)) is not None
        and known.size <= weights.node.data.size
    )
    return is_whole and is_stored and not isinstance(x.node, Constant)


def converted(view: Tensor, convert: Callable[[Tensor], Tensor]) -> Tensor:
    """The same view of a converted copy of its whole node, so that windows which overlap are converted once."""
    return Tensor(convert(Tensor.of(view.node)).node, view.shape, view.strides, view.offset)
