"""RNN, GRU and LSTM. The inputs' share of every step is one product ahead of the loop."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from loopweave._frontend.onnx.operands import one_of
from loopweave._frontend.onnx.ops.legacy import retired
from loopweave._frontend.onnx.ops.math import activations as curves
from loopweave._frontend.onnx.ops.math.matrices import matmul, transposed
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.control import Iteration, loop
from loopweave._graph.build.primitives import concatenate, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, full, where
from loopweave._graph.nodes import INT64
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim

Activation = Callable[[Tensor], Tensor]
Product = Callable[[Tensor, Tensor, int], Tensor]
"""Of some values and a matrix of weights, which belongs to the direction with this number."""


def _plain_product(values: Tensor, matrix: Tensor, _direction: int) -> Tensor:
    return matmul(values, matrix)


_ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "relu": curves.relu,
    "tanh": lambda x: apply("tanh", x),
    "sigmoid": curves.sigmoid,
    "affine": retired.affine,
    "leakyrelu": curves.leaky_relu,
    "thresholdedrelu": curves.thresholded_relu,
    "scaledtanh": retired.scaled_tanh,
    "hardsigmoid": curves.hard_sigmoid,
    "elu": curves.elu,
    "softsign": curves.softsign,
    "softplus": curves.softplus,
}


@dataclass(frozen=True)
class _Cell:
    """What one direction of a layer has for each step."""

    direction: int
    weights: Tensor
    bias: Tensor
    """Of the product with the state."""
    activations: Sequence[Activation]
    limit: float | None
    multiply: Product

    def gate(self, x: Tensor, number: int, count: int = 1) -> Tensor:
        size = self.weights.shape[1]
        return x.slice(x.rank - 1, number * size, count * size)

    def product(self, state: Tensor, number: int, count: int = 1) -> Tensor:
        matrix = self.gate(transposed(self.weights), number, count)
        return self.multiply(state, matrix, self.direction) + self.gate(self.bias, number, count)

    def activate(self, number: int, x: Tensor) -> Tensor:
        return self.activations[number](x if self.limit is None else x.clamp(-self.limit, self.limit))


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Activation]:
    """Each takes the next alpha and beta, if it has a use for them."""
    supplies, found = {"alpha": list(alphas), "beta": list(betas)}, []
    for name in names:
        function = _ACTIVATIONS[one_of(name.lower(), "an activation", *_ACTIVATIONS)]
        wanted = inspect.signature(function).parameters
        found.append(
            partial(function, **{key: rest.pop(0) for key, rest in supplies.items() if key in wanted and rest})
        )
    return list(found)


def _layer(
    step: Callable[[_Cell, Tensor, list[Tensor]], list[Tensor]],
    gates: int,
    defaults: Sequence[str],
    operands: Sequence[Any],
    initial: Sequence[Tensor | None],
    products: tuple[Product, Product] = (_plain_product, _plain_product),
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> list[Tensor]:
    dtype, swap = operands[0].dtype, [1, 0, 2] if layout else [0, 1, 2]
    x, inward, weights, bias, lengths = (None if t is None else widened(t) for t in operands)
    assert x and inward and weights
    count = 2 if one_of(direction, "direction", "forward", "reverse", "bidirectional") == "bidirectional" else 1
    (steps, batch, width), size = (x := x.permute(swap)).shape, weights.shape[-1]
    bias = full([count, 2 * gates * size], 0, x.dtype) if bias is None else bias
    states = [full([count, batch, size], 0, x.dtype) if t is None else widened(t).permute(swap) for t in initial]
    wanted = [(count, gates * size, width), (count, gates * size, hidden_size or size), (count, 2 * gates * size)]
    for tensor, shape in zip([inward, weights, bias, *states], wanted + [(count, batch, size)] * len(states)):
        for pair in zip(tensor.shape, shape, strict=True):
            require_equal(*pair, f"an input has the shape {format_shape(tensor.shape)}, not {format_shape(shape)}")
    functions = _activations(activations or [*defaults] * count, activation_alpha, activation_beta)
    if len(functions) < count * len(defaults):
        raise invalid(f"it needs {count * len(defaults)} activations")

    def run(number: int) -> list[Tensor]:
        is_reversed, own = number == 1 or direction == "reverse", bias.select(0, number)
        inner = own.slice(0, gates * size, gates * size)
        cell = _Cell(number, weights.select(0, number), inner, functions[number * len(defaults) :], clip, products[1])
        shares = products[0](x, transposed(inward.select(0, number)), number) + own.slice(0, 0, gates * size)

        def iteration(index: Dim, old: list[Tensor]) -> Iteration:
            time = steps - 1 - index if is_reversed else index
            new = step(cell, shares.select(0, time), old)
            if lengths is None:
                return Iteration(new, new[:1])
            is_live = lengths.cast(INT64).unsqueeze(1) > time
            return Iteration([where(is_live, *pair) for pair in zip(new, old)], [where(is_live, new[0], 0)])

        *lasts, outputs = loop(steps, [state.select(0, number).broadcast([batch, size]) for state in states], iteration)
        lasts = lasts if lengths is None else [where(lengths.unsqueeze(1) > 0, last, 0) for last in lasts]
        outputs = outputs.slice(0, steps - 1, steps, -1) if is_reversed else outputs
        return [outputs.unsqueeze(1), *(last.unsqueeze(0) for last in lasts)]

    outputs, *lasts = (concatenate(parts, parts[0].rank - 3).cast(dtype) for parts in zip(*map(run, range(count))))
    return [outputs.permute([2, 0, 1, 3]) if layout else outputs, *(last.permute(swap) for last in lasts)]


@lowers("RNN")
def plain(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    **layer: Any,
) -> list[Tensor]:
    def step(cell: _Cell, share: Tensor, state: list[Tensor]) -> list[Tensor]:
        return [cell.activate(0, share + cell.product(state[0], 0))]

    return _layer(step, 1, ["Tanh"], (x, w, r, b, lengths), [h], **layer)


@lowers("GRU")
def gated(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    *,
    linear_before_reset: int = 0,
    **layer: Any,
) -> list[Tensor]:
    def step(cell: _Cell, share: Tensor, state: list[Tensor]) -> list[Tensor]:
        (old,) = state
        sums = cell.product(old, 0, 3 if linear_before_reset else 2)
        update, reset = (cell.activate(0, cell.gate(share, n) + cell.gate(sums, n)) for n in (0, 1))
        recalled = reset * cell.gate(sums, 2) if linear_before_reset else cell.product(reset * old, 2)
        return [(1 - update) * cell.activate(1, cell.gate(share, 2) + recalled) + update * old]

    return _layer(step, 3, ["Sigmoid", "Tanh"], (x, w, r, b, lengths), [h], **layer)


@lowers("LSTM")
def long_short_term(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: int = 0,
    **layer: Any,
) -> list[Tensor]:
    products = _plain_product, _plain_product
    return long_short_layer((x, w, r, b, lengths), [h, c], peepholes, input_forget, products, **layer)


def long_short_layer(
    operands: Sequence[Any],
    initial: Sequence[Tensor | None],
    peepholes: Tensor | None,
    input_forget: int,
    products: tuple[Product, Product],
    **layer: Any,
) -> list[Tensor]:
    """`products` multiply the inputs and the state."""
    r = operands[2]

    def step(cell: _Cell, share: Tensor, state: list[Tensor]) -> list[Tensor]:
        sums, old = share + cell.product(state[0], 0, 4), state[1]

        def opening(number: int, memory: Tensor) -> Tensor:
            if peepholes is None:
                return cell.activate(0, cell.gate(sums, number))
            require_equal(peepholes.size, r.shape[0] * 3 * r.shape[2], "the peepholes do not suit the weights")
            seen = cell.gate(widened(peepholes).select(0, cell.direction), number) * memory
            return cell.activate(0, cell.gate(sums, number) + seen)

        admitted = opening(0, old)
        new = (1 - admitted if input_forget else opening(2, old)) * old + admitted * cell.activate(
            1, cell.gate(sums, 3)
        )
        return [opening(1, new) * cell.activations[2](new), new]

    return _layer(step, 4, ["Sigmoid", "Tanh", "Tanh"], operands, initial, products, **layer)
