"""The ops that had other attributes, or another meaning, before opset 7."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import onnx

from loopweave._frontend.onnx.operands import along, known_numbers, normal_axis, one_of, only, to_rank
from loopweave._frontend.onnx.ops.images.resize import resize_by_scales
from loopweave._frontend.onnx.ops.layers import normalization, pooling, recurrent  # noqa: F401  Fills the table.
from loopweave._frontend.onnx.ops.math import activations, elementwise, matrices, randomness
from loopweave._frontend.onnx.ops.math.reductions import lp_norm, total
from loopweave._frontend.onnx.ops.tensors import indexing, shapes
from loopweave._frontend.onnx.registry import FIRST_MODERN_OPSET, OpFunction, find_lowering, lowers_early
from loopweave._graph.build.scope import invalid
from loopweave._graph.build.tensor import Tensor, constant, sizes
from loopweave._graph.nodes import INT64

_IN_PLACE = (
    *("Abs", "Ceil", "Clip", "Elu", "Exp", "Floor", "HardSigmoid", "InstanceNormalization", "LeakyRelu", "Log"),
    *("Max", "Mean", "Min", "Neg", "Reciprocal", "Relu", "Sigmoid", "Sqrt", "Sum", "Tanh"),
)
_BROADCASTING = ("Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor")


def _modern(name: str) -> OpFunction:
    lowering = find_lowering(name, FIRST_MODERN_OPSET)
    assert lowering is not None
    return lowering.function


def _ignoring(attribute: str, function: OpFunction) -> OpFunction:
    """`function`, with one more attribute, which has no effect."""

    def lower(*inputs: Any, **attributes: Any) -> Any:
        attributes.pop(attribute, None)
        return function(*inputs, **attributes)

    signature = inspect.signature(function, eval_str=True)
    added = inspect.Parameter(attribute, inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted([*signature.parameters.values(), added], key=lambda parameter: parameter.kind)
    lower.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return lower


def _in_place(name: str) -> Callable[[OpFunction], OpFunction]:
    """`consumed_inputs` told which inputs a result could overwrite."""
    return lambda function: lowers_early(name)(_ignoring("consumed_inputs", function))


def _broadcasting(op: OpFunction, lhs: Tensor, rhs: Tensor, /, *, axis: int | None = None, broadcast: int = 0) -> Any:
    """The axes of `rhs` match those of `lhs` from `axis` on."""
    if broadcast and axis is not None and rhs.size != 1:
        if rhs.rank > (rank := lhs.rank - normal_axis(axis, lhs.rank)):
            raise invalid(f"a tensor of rank {rhs.rank} cannot start at axis {axis} of {lhs.rank}")
        rhs = to_rank(rhs, rank)
    return op(lhs, rhs)


for _name in _IN_PLACE:
    _in_place(_name)(_modern(_name))
for _name in _BROADCASTING:
    _in_place(_name)(functools.partial(_broadcasting, _modern(_name)))
for _name in ("GRU", "LSTM", "RNN"):
    lowers_early(_name)(_ignoring("output_sequence", _modern(_name)))
lowers_early("Gemm")(_ignoring("broadcast", matrices.gemm))


@_in_place("Selu")
def selu(x: Tensor, *, alpha: float | None = None, gamma: float | None = None, opset: int) -> Tensor:
    defaults = {"alpha": 1.6732, "gamma": 1.0507} if opset < 6 else {}
    stated = {name: value for name, value in (("alpha", alpha), ("gamma", gamma)) if value is not None}
    return activations.selu(x, **defaults | stated)


@_in_place("PRelu")
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    """A vector has a slope for each channel."""
    return activations.parametric_relu(x, along(slope, 1, x.rank) if slope.rank == 1 and x.rank > 1 else slope)


@_in_place("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    is_test: int = 0,
    momentum: float = 0.9,
    spatial: int = 1,
) -> list[Tensor]:
    if not is_test and not spatial:
        raise invalid("training with spatial=0 is not supported")
    return normalization.batch_normalization(
        x, scale, bias, mean, variance, epsilon=epsilon, momentum=momentum, spatial=int(scale.rank == 1),
        training_mode=int(not is_test),
    )  # fmt: skip


@_in_place("Dropout")
def dropout(x: Tensor, *, is_test: int = 0, ratio: float = 0.5) -> list[Tensor]:
    result, mask = randomness.dropout(x, constant(ratio, x.dtype), constant(not is_test), opset=1)
    return [result, mask.cast(x.dtype)]


@_in_place("Reshape")
def reshape(x: Tensor, shape: Tensor | Sequence[int]) -> Tensor:
    return shapes.reshape_to(x, shape if isinstance(shape, Tensor) else sizes(shape))


@lowers_early("Cast")
def cast(x: Tensor, *, to: int | str, opset: int) -> Tensor:
    if isinstance(to, str):
        to = onnx.TensorProto.DataType.Value(one_of(to.upper(), "the type", *onnx.TensorProto.DataType.keys()))
    return elementwise.cast(x, to=to, opset=opset)


@lowers_early("Concat")
def concat(*parts: Tensor, axis: int = 1) -> Tensor:
    return shapes.concat(*parts, axis=axis)


@lowers_early("Split")
def split_parts(x: Tensor, split: Tensor | Sequence[int] | None = None, *, axis: int = 0, outputs: int) -> list[Tensor]:
    """As an input, the lengths had the type of the data."""
    return shapes.split_parts(x, split.cast(INT64) if isinstance(split, Tensor) else split, axis=axis, outputs=outputs)


@lowers_early("Tile")
def tile(x: Tensor, repeats: Tensor, axis: Tensor | None = None) -> Tensor:
    if axis is not None:
        (number,) = known_numbers(only(axis, "axis").cast(INT64), "axis")
        is_chosen = constant([other == normal_axis(number, x.rank) for other in range(x.rank)], INT64)
        repeats = (only(repeats, "tiles").cast(INT64) - 1) * is_chosen + 1
    return shapes.tile(x, repeats)


@lowers_early("Pad")
def pad(
    x: Tensor, *, mode: str = "constant", paddings: Sequence[int] = (), pads: Sequence[int] = (), value: float = 0.0
) -> Tensor:
    return indexing.pad_axes(x, pads or paddings, value, mode=mode)


@lowers_early("Upsample")
def upsample(x: Tensor, *, height_scale: float, width_scale: float, mode: str = "nearest") -> Tensor:
    if x.rank != 4:
        raise invalid(f"its input has rank {x.rank}, not 4")
    return resize_by_scales(x, [1.0, 1.0, height_scale, width_scale], mode=mode.removeprefix("bi"))


@lowers_early("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: float = 2.0) -> Tensor:
    return lp_norm(x, p, lambda powers: total(powers, range(2, x.rank)))


@lowers_early("LpPool")
def lp_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    p: float = 2.0,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    return pooling.lp_pool(x, kernel_shape=kernel_shape, auto_pad=auto_pad, p=p, pads=pads, strides=strides)  # type: ignore[arg-type]
