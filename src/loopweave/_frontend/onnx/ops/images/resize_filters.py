"""The linear and cubic filters of Resize."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loopweave._frontend.onnx.operands import along
from loopweave._frontend.onnx.ops.images.resize_axes import Axis
from loopweave._graph.build.primitives import widened
from loopweave._graph.build.sizing import unresolved
from loopweave._graph.build.tensor import Tensor, apply, constant, where


@dataclass(frozen=True)
class Filter:
    mode: str
    cubic_coeff_a: float
    exclude_outside: bool
    antialias: bool

    def squeeze(self, axis: Axis) -> float:
        """What distances are multiplied by. Antialiasing spreads the filter over all that one result stands for."""
        if not self.antialias:
            return 1.0
        if axis.scale is None:
            raise unresolved("with antialiasing, each size", [], [axis.length, axis.count])
        return min(axis.scale or 1.0, 1.0)

    def taps(self, axis: Axis) -> list[Tensor]:
        """The places of the neighbours that the filter reaches, in order. Some may lie outside the input."""
        reach = math.ceil((1 if self.mode == "linear" else 2) / self.squeeze(axis))
        below = apply("floor", axis.places())
        return [below + offset for offset in range(1 - reach, reach + 1)]

    def on_floats(self, x: Tensor, axes: Sequence[Axis]) -> Tensor:
        result = widened(x)
        for axis in axes:
            taps, places, squeeze = self.taps(axis), axis.places(), self.squeeze(axis)
            weights = [filter_weight(apply("abs", t - places) * squeeze, self.mode, self.cubic_coeff_a) for t in taps]
            if self.exclude_outside:
                weights = [where((t < 0) | (t >= axis.length), 0, w) for t, w in zip(taps, weights)]
            if self.exclude_outside or self.antialias:
                whole = functools.reduce(operator.add, weights)
                weights = [weight / whole for weight in weights]
            terms = [
                axis.pick(result, t) * along(w.cast(result.dtype), axis.number, x.rank) for t, w in zip(taps, weights)
            ]
            result = functools.reduce(operator.add, terms)
        return result.cast(x.dtype)


def filter_weight(
    distance: Tensor, mode: str, a: float, times: Callable[[Tensor, Tensor], Tensor] = operator.mul
) -> Tensor:
    if mode == "linear":
        return apply("max", 1 - distance, 0)
    slope = constant(a, distance.dtype)
    near = times(times(times(distance, slope + 2) - (slope + 3), distance), distance) + 1
    far = times(times(times(distance - 5, distance) + 8, distance) - 4, slope)
    return where(distance <= 1, near, where(distance < 2, far, 0))
