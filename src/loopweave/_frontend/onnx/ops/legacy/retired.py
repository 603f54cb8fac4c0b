"""The experimental ops that ONNX dropped in 1.5, and that files of its model zoo still hold."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._frontend.onnx.operands import along, require_count
from loopweave._frontend.onnx.ops.math.activations import softplus
from loopweave._frontend.onnx.ops.tensors.shapes import slice_axes
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.tensor import Tensor, apply, constant


@lowers("Affine")
def affine(x: Tensor, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    return x * alpha + beta


@lowers("Scale")
def scaled(x: Tensor, *, scale: float = 1.0) -> Tensor:
    return x * scale


@lowers("ScaledTanh")
def scaled_tanh(x: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    return apply("tanh", x * beta) * alpha


@lowers("ParametricSoftplus")
def parametric_softplus(x: Tensor, *, alpha: float = 1.0, beta: float = 1.0) -> Tensor:
    return softplus(x * beta) * alpha


@lowers("ImageScaler")
def image_scaler(x: Tensor, *, bias: Sequence[float] = (), scale: float = 1.0) -> Tensor:
    if not bias:
        return x * scale
    require_equal(x.shape[1], len(bias), f"there are {len(bias)} biases for {x.shape[1]} channels")
    return x * scale + along(constant(bias, x.dtype), 1, x.rank)


@moves("Crop")
def crop(x: Tensor, *, border: Sequence[int], scale: Sequence[int] = ()) -> Tensor:
    """`border` goes left, top, right, bottom. `scale` is the result's height and width, in place of the last two."""
    require_count(border, 4, "border")
    if len(scale) not in (0, 2) or min(*border, *scale) < 0:
        raise invalid("'scale' holds a height and a width, and neither it nor 'border' may be negative")
    for axis, before, after in ((2, border[1], border[3]), (3, border[0], border[2])):
        require_le(before + (scale[axis - 2] if scale else after), x.shape[axis], f"the crop does not fit axis {axis}")
        x = x.slice(axis, before, scale[axis - 2] if scale else x.shape[axis] - before - after)
    return x


@moves("DynamicSlice")
def dynamic_slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None) -> Tensor:
    return slice_axes(x, starts, ends, axes)
