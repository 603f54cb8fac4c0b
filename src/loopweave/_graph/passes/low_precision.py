"""Contractions of narrow numbers: exact ones of 8-bit integers, and rounded ones in bfloat16."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loopweave._graph.build.scope import Quantized, current_scope, invalid
from loopweave._graph.build.tensor import Tensor, apply
from loopweave._graph.folding import value_of
from loopweave._graph.nodes import Constant, DType, View
from loopweave._support.symbolic import Dim, estimate, product
from loopweave._target.dot_products import DOT_PRODUCTS, has_dot_product

INT32: DType = np.dtype(np.int32)
# With weights up to this size, two products with unsigned bytes cannot overflow 16 bits.
_SMALL_WEIGHT = 64
_MAX_TERMS = 2**31 // 255**2


@dataclass(frozen=True)
class IntegerFactors:
    """`(x - zero) * weights` is the product that was asked for."""

    x: Tensor
    zero: Tensor | None
    weights: Tensor
    packing: str


def quantized_pair(x: Tensor, weights: Tensor, axis: int, depth: Dim) -> tuple[Quantized, Quantized] | None:
    """The integers behind a product of dequantised tensors, where multiplying those is exact and quicker.

    The scales must come out of the sum, so only the weights' may vary, along `axis`. `depth` is the run of terms.
    """
    scope = current_scope()
    first, second = scope.dequantized.get(x), scope.dequantized.get(weights)
    if first is None or second is None or scope.target is None or not isinstance(weights.node, Constant):
        return None
    varying = [*first.scale.strides, *first.zero.strides]
    varying += [stride for t in (second.scale, second.zero) for a, stride in enumerate(t.strides) if a != axis]
    is_quick = depth % 4 == 0 and any(has_dot_product(kind, scope.target) for kind in ("s16", "s8s8"))
    cannot_overflow = estimate(weights.size) <= _MAX_TERMS * estimate(weights.shape[axis])
    return (first, second) if is_quick and cannot_overflow and all(stride == 0 for stride in varying) else None


def integer_factors(
    x: Tensor, x_zero: Tensor, weights: Tensor, weights_zero: Tensor, may_keep_zero: bool = True
) -> IntegerFactors:
    """In the narrowest types that the processor multiplies exactly."""
    for operand, zero in ((x, x_zero), (weights, weights_zero)):
        if operand.dtype.kind not in "iu" or operand.dtype.itemsize != 1 or zero.dtype != operand.dtype:
            raise invalid(
                f"expected 8-bit integers with zero points of their type, not {operand.dtype} and {zero.dtype}"
            )
    target, centred = current_scope().target, weights.cast(np.dtype(np.int16)) - weights_zero.cast(np.dtype(np.int16))
    known = value_of(centred)
    if (
        may_keep_zero
        and target is not None
        and known is not None
        and known.size
        and known.min() >= -128
        and known.max() <= 127
    ):
        for kind in ("u8s8", "s8s8", *["u8s7"] * (int(np.abs(known).max()) <= _SMALL_WEIGHT)):
            if has_dot_product(kind, target):
                wanted = np.dtype(DOT_PRODUCTS[kind].dtypes[0])
                # Flipping the top bit moves both a value and its zero by 128.
                x, x_zero = (
                    t if t.dtype == wanted else apply("xor", t.cast(np.dtype(np.uint8)), 128).cast(wanted)
                    for t in (x, x_zero)
                )
                return IntegerFactors(x, x_zero, centred.cast(np.dtype(np.int8)), kind)
    return IntegerFactors(x.cast(centred.dtype) - x_zero.cast(centred.dtype), None, centred, "s16")


def fills_units(x: View, weights: View, rank: int, count: int) -> bool:
    """Whether the last of the axes from `rank` on runs through whole words, in both."""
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
