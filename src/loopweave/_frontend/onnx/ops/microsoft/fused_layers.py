"""Convolutions, dense layers and pools that ONNX Runtime's optimisers gave an activation, or channels last."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from loopweave._frontend.onnx.operands import along, one_of, require_count
from loopweave._frontend.onnx.ops.layers.convolution import convolution
from loopweave._frontend.onnx.ops.layers.normalization import group_normalization
from loopweave._frontend.onnx.ops.layers.pooling import max_pool
from loopweave._frontend.onnx.ops.legacy import retired
from loopweave._frontend.onnx.ops.math import activations
from loopweave._frontend.onnx.ops.math.matrices import gemm, matmul
from loopweave._frontend.onnx.ops.microsoft.fused import biased
from loopweave._frontend.onnx.ops.microsoft.heads import split_features
from loopweave._frontend.onnx.registry import lowers
from loopweave._frontend.onnx.validation import malformed
from loopweave._graph.build.opaque_ops import along_last
from loopweave._graph.build.primitives import widened
from loopweave._graph.build.tensor import Tensor, apply
from loopweave._graph.build.windows import channels_second

# Each with the names of its parameters.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], Sequence[str]]] = {
    "": (lambda x: x, ()),
    "Celu": (activations.celu, ("alpha",)),
    "Clip": (activations.clip, ("min", "max")),
    "Elu": (activations.elu, ("alpha",)),
    "HardSigmoid": (activations.hard_sigmoid, ("alpha", "beta")),
    "HardSwish": (activations.hard_swish, ()),
    "LeakyRelu": (activations.leaky_relu, ("alpha",)),
    "ParametricSoftplus": (retired.parametric_softplus, ("alpha", "beta")),
    "Relu": (activations.relu, ()),
    "ScaledTanh": (retired.scaled_tanh, ("alpha", "beta")),
    "Selu": (activations.selu, ("alpha", "gamma")),
    "Sigmoid": (activations.sigmoid, ()),
    "Softplus": (activations.softplus, ()),
    "Softsign": (activations.softsign, ()),
    "Tanh": (lambda x: apply("tanh", x), ()),
    "ThresholdedRelu": (activations.thresholded_relu, ("alpha",)),
}


def on_channels_second(op: Callable[[Tensor], Tensor], x: Tensor, channels_last: int) -> Tensor:
    """Applies an op that wants the channels second."""
    if x.rank < 3:
        raise malformed(f"its input has rank {x.rank}, not at least 3")
    return along_last(op(channels_second(x, x.rank)), 1) if channels_last else op(x)


@lowers("com.microsoft.FusedConv")
def fused_convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    addend: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    function, names = _ACTIVATIONS[one_of(activation, "the activation", *_ACTIVATIONS)]
    if names:
        require_count(activation_params, len(names), "activation_params")
    sums = convolution(
        widened(x), weights, bias, auto_pad=auto_pad, dilations=dilations, group=group, kernel_shape=kernel_shape,
        pads=pads, strides=strides,
    )  # fmt: skip
    return function(biased(sums, addend), **dict(zip(names, activation_params))).cast(x.dtype)


@lowers("com.microsoft.FusedGemm")
def fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    function, names = _ACTIVATIONS[one_of(activation, "the activation", *_ACTIVATIONS)]
    stated = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    if lacking := [name for name in names if stated.get(name) is None]:
        raise malformed(f"it lacks the {lacking[0]} of {activation}")
    sums = gemm(widened(a), b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return function(sums, **{name: stated[name] for name in names}).cast(a.dtype)


@lowers("com.microsoft.GemmFastGelu")
def gemm_gelu(x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return activations.gelu(biased(matmul(widened(x), widened(weights)), bias), approximate="tanh").cast(x.dtype)


@lowers("com.microsoft.NhwcConv")
def convolution_with_channels_last(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """The weights have their channels last too."""
    result = convolution(
        channels_second(x, x.rank), channels_second(weights, weights.rank), bias, auto_pad=auto_pad,
        dilations=dilations, group=group, kernel_shape=kernel_shape, pads=pads, strides=strides,
    )  # fmt: skip
    return along_last(result, 1)


@lowers("com.microsoft.NhwcMaxPool")
def max_pool_with_channels_last(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    def pool(image: Tensor) -> Tensor:
        return max_pool(
            image, kernel_shape=kernel_shape, auto_pad=auto_pad, ceil_mode=ceil_mode, dilations=dilations, pads=pads,
            strides=strides, outputs=1,
        )[0]  # fmt: skip

    return on_channels_second(pool, x, channels_last=1)


@lowers("com.microsoft.GroupNorm")
def group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> Tensor:
    def normalize(image: Tensor) -> Tensor:
        return group_normalization(image, widened(gamma), widened(beta), num_groups=groups, epsilon=epsilon, opset=21)

    result = on_channels_second(normalize, widened(x), channels_last)
    return (activations.swish(result) if activation else result).cast(x.dtype)


@lowers("com.microsoft.SkipGroupNorm")
def skip_group_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Tensor | None = None,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> list[Tensor]:
    channels = 3 if channels_last else 1
    if skip.rank == 2:
        skip = skip.scatter_axes(
            [0, channels], [*skip.shape[:1], *(skip.shape[1] if a == channels else 1 for a in (1, 2, 3))]
        )
    total = biased(biased(x, skip), None if bias is None else along(bias, channels, 4))
    result = group_norm(
        total, gamma, beta, activation=activation, groups=groups, channels_last=channels_last, epsilon=epsilon
    )
    return [result.cast(x.dtype), total.cast(x.dtype)]


@lowers("com.microsoft.BiasAdd")
def bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return biased(biased(x, bias), skip).cast(x.dtype)


@lowers("com.microsoft.BiasSplitGelu")
def bias_split_gelu(x: Tensor, bias: Tensor) -> Tensor:
    value, gate = split_features(biased(x, bias), [x.shape[-1] // 2] * 2)
    return (value * activations.gelu(gate)).cast(x.dtype)
