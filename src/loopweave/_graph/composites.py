"""The composite nodes: ops that graph passes treat as a whole, each with the primitives that it otherwise becomes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from loopweave._graph.build.primitives import aligned_factors, reduce, sum_of_products
from loopweave._graph.build.scope import common_shape, current_scope, invalid
from loopweave._graph.build.tensor import Tensor, apply, constant, readable, where
from loopweave._graph.build.views import operands_through
from loopweave._graph.build.windows import Slide, channels_second, convolve
from loopweave._graph.folding import scalar_of
from loopweave._graph.nodes import FLOAT16, FLOAT32, INT32, KNOWN, Composite, Constant, View

# Adding this rounds a small float32 to even, and leaves the integer in the low bits of the sum.
_ROUNDING_SHIFT = 1.5 * 2**23
_EXTREME_SCALE = 2.0**100


def tensors_of(views: Sequence[View]) -> list[Tensor]:
    return [Tensor(view.node, view.shape, view.strides, view.offset) for view in views]


def add_composite(node: Composite, identity: Hashable) -> Tensor:
    """One that is empty, or has only known operands, is decomposed at once, so that it folds."""
    is_empty = any(0 in shape for shape in (node.shape, *(operand.shape for operand in node.operands)))
    if is_empty or all(isinstance(operand.node, KNOWN) for operand in node.operands):
        return tensors_of([node.decompose()])[0]
    node.operands = tuple(map(readable, node.operands))
    return Tensor.of(current_scope().add(node, identity))


def _centred(values: Tensor, zero: Tensor) -> Tensor:
    return values.cast(INT32) - zero.cast(INT32)


@dataclass(eq=False, repr=False)
class Softmax(Composite):
    axes: tuple[int, ...] = field(kw_only=True)
    rounds_to_half: bool = field(default=False, kw_only=True)
    """ONNX's function for float16 rounds the weights and their sum. A pass may do without that."""

    def decompose(self) -> Tensor:
        (x,) = tensors_of(self.operands)
        # Shifting by the maximum leaves the result unchanged and keeps exp() finite.
        weights = apply("exp", x - reduce("max", x, self.axes))
        if not self.rounds_to_half:
            return weights * (1 / reduce("add", weights, self.axes))
        whole = reduce("add", weights := weights.cast(FLOAT16).cast(FLOAT32), self.axes)
        # A sum that would overflow stays wide.
        return weights / where(whole < float(np.finfo(FLOAT16).max), whole.cast(FLOAT16).cast(FLOAT32), whole)


def softmax(x: Tensor, axes: Sequence[int], *, rounds_to_half: bool = False) -> Tensor:
    """Of float32 or float64. The result is laid out as `x` is."""
    order = x.memory_order(range(x.rank))
    own, operand = tuple(sorted(map(order.index, axes))), x.permute(order)
    node = Softmax(x.dtype, operand.shape, (operand,), axes=own, rounds_to_half=rounds_to_half)
    return add_composite(node, (own, rounds_to_half)).scatter_axes(order, x.shape)


class Dequantize(Composite):
    """`(values - zero) * scale`, in float32. Its operands are those 8-bit values, the scale and the zero."""

    def decompose(self) -> Tensor:
        values, scale, zero = tensors_of(self.operands)
        return _centred(values, zero).cast(FLOAT32) * scale


@dataclass(eq=False, repr=False)
class Dequantized(Constant):
    """A `Dequantize` that was folded. It remembers the operands, for a product that would rather have the integers."""

    quantized: tuple[View, ...] = field(kw_only=True)


def dequantize(values: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    shape = common_shape([values.shape, scale.shape, zero.shape])
    order = values.broadcast(shape).memory_order(range(len(shape)))
    operands = tuple(operand.broadcast(shape).permute(order) for operand in (values, scale, zero))
    result = add_composite(Dequantize(FLOAT32, operands[0].shape, operands), "dequantize")
    if result.is_whole and isinstance(result.node, Constant):
        folded = Dequantized(FLOAT32, result.shape, data=result.node.data, quantized=operands)
        result = Tensor.of(current_scope().add(folded, operands))
    return result.scatter_axes(order, shape)


def integers_behind(x: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
    """The values, the scale and the zero, if `x` is dequantised in a way that keeps values distinct and in order."""
    if not isinstance(x.node, Dequantize) or (parts := operands_through(x, x.node.operands)) is None:
        return None
    values, scale, zero = parts
    is_ordinary = 1 / _EXTREME_SCALE < (scalar_of(scale) or 0) < _EXTREME_SCALE and scalar_of(zero) is not None
    return (values, scale.permute([]), zero.permute([])) if is_ordinary else None


class Quantize(Composite):
    """`round(x / scale) + zero`, saturated. Its operands are those three, and it has the zero's type."""

    def decompose(self) -> Tensor:
        x, scale, zero = tensors_of(self.operands)
        return rounded_to_integers(x / scale, zero)


def rounded_to_integers(x: Tensor, zero: Tensor) -> Tensor:
    """Of float32, to 8 or 16 bits. A NaN becomes the least value."""
    return (_shifted(x, zero).bitcast(INT32) + zero.cast(INT32)).cast(zero.dtype)


def rounded_to_steps(x: Tensor, zero: Tensor) -> Tensor:
    """The same less the zero, as floats."""
    return _shifted(x, zero) - _ROUNDING_SHIFT


def _shifted(x: Tensor, zero: Tensor) -> Tensor:
    low, high = (limit - zero.cast(FLOAT32) for limit in (np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max))
    x = where(x > low, x, low)
    return where(x < high, x, high) + _ROUNDING_SHIFT


def quantize(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    shape = common_shape([x.shape, scale.shape, zero.shape])
    if (behind := integers_behind(x.broadcast(shape))) is not None:
        values, *own = behind
        if values.dtype == zero.dtype and [*map(scalar_of, own)] == [scalar_of(scale), scalar_of(zero)]:
            return values
    order = x.broadcast(shape).memory_order(range(len(shape)))
    operands = tuple(operand.broadcast(shape).permute(order) for operand in (x, scale, zero))
    return add_composite(Quantize(zero.dtype, operands[0].shape, operands), "quantize").scatter_axes(order, shape)


def _require_bytes(*pairs: tuple[Tensor, Tensor]) -> None:
    for values, zero in pairs:
        if values.dtype.kind not in "iu" or values.dtype.itemsize != 1 or zero.dtype != values.dtype:
            raise invalid(
                f"expected 8-bit integers with zero points of their type, not {values.dtype} and {zero.dtype}"
            )


class IntegerProduct(Composite):
    """An exact contraction of 8-bit integers. Its operands are the aligned factors, and then the zero of each."""

    def decompose(self) -> Tensor:
        x, y, x_zero, y_zero = tensors_of(self.operands)
        return sum_of_products(_centred(x, x_zero), _centred(y, y_zero), len(self.shape))


def integer_product(x: Tensor, y: Tensor, x_zero: Tensor, y_zero: Tensor, summed: int) -> Tensor:
    _require_bytes((x, x_zero), (y, y_zero))
    operands, rank = aligned_factors([x, y, x_zero, y_zero], summed)
    return add_composite(IntegerProduct(INT32, operands[0].shape[:rank], tuple(operands)), "product")


@dataclass(eq=False, repr=False)
class Conv(Composite):
    """Its operands are the input and the weights, and for 8-bit integers the zero of each. It has channels last."""

    slides: tuple[Slide, ...] = field(kw_only=True)
    group: int = field(kw_only=True)

    def decompose(self) -> Tensor:
        x, weights, *zeros = tensors_of(self.operands)
        if zeros:
            x, weights = _centred(x, zeros[0]), _centred(weights, zeros[1])
        return convolve(x, weights, constant(0, x.dtype), self.slides, self.group)


def convolution(
    x: Tensor, weights: Tensor, slides: Sequence[Slide], group: int, zeros: Sequence[Tensor] = ()
) -> Tensor:
    """The caller has checked the shapes. The result has its channels second, as `x` has."""
    if zeros:
        _require_bytes(*zip((x, weights), zeros))
        zeros = [zero.broadcast(common_shape([t.shape, zero.shape])) for t, zero in zip((x, weights), zeros)]
    elif x.dtype != weights.dtype or x.dtype.kind == "b":
        raise invalid(f"cannot multiply {x.dtype} by {weights.dtype}")
    shape = (x.shape[0], *(slide.count for slide in slides), weights.shape[0])
    node = Conv(INT32 if zeros else x.dtype, shape, (x, weights, *zeros), slides=tuple(slides), group=group)
    return channels_second(add_composite(node, (node.slides, group)), x.rank)
