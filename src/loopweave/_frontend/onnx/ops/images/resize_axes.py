"""Where the results of Resize lie in its input.

Rounding decides which neighbour is nearest, and what an integer result is cut to. So these take the same steps in the
same precision as ONNX Runtime.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from loopweave._frontend.onnx.operands import along
from loopweave._graph.build.primitives import gather
from loopweave._graph.build.tensor import Tensor, apply, iota, scalar, where
from loopweave._graph.nodes import FLOAT32, FLOAT64, INT64
from loopweave._support.symbolic import Dim

TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
    *("align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
)


def rounded_product(a: Tensor, b: Tensor) -> Tensor:
    """A product of float32s that is never fused with a sum after it."""
    return (a.cast(FLOAT64) * b.cast(FLOAT64)).cast(FLOAT32)


@dataclass(frozen=True)
class Axis:
    number: int
    length: Dim
    count: Dim
    scale: float | None
    """None where it follows from sizes that are symbolic."""
    window: tuple[float, float]
    transform: str

    @property
    def is_kept(self) -> bool:
        """Whether it is known, when compiling, to stay as it is."""
        return self.count == self.length and self.scale in (1, None) and self.window == (0, 1)

    def ratio(self) -> Tensor:
        if self.scale is None:
            return scalar(self.count, FLOAT32) / scalar(self.length, FLOAT32)
        return scalar(self.scale, FLOAT32)

    def places(self) -> Tensor:
        """Where in the input each output element lies."""
        position = iota(self.count).cast(FLOAT32)
        length, count, scale = scalar(self.length, FLOAT32), scalar(self.count, FLOAT32), self.ratio()
        match self.transform:
            case "asymmetric":
                return position / scale
            case "tf_half_pixel_for_nn":
                return where(scale.equals(1), position, (position + 0.5) / scale)
            case "align_corners":
                return position * (length - 1) / apply("max", count - 1, 1)
            case "tf_crop_and_resize":
                start, end = (scalar(corner, FLOAT32) for corner in self.window)
                spread = position * (end - start) * (length - 1) / (count - 1) + rounded_product(length - 1, start)
                return where(count > 1, spread, (start + end) * 0.5 * (length - 1))
            case "half_pixel_symmetric":
                offset = length * 0.5 * (1 - count / (scale * length))
                return (offset.cast(FLOAT64) + (position.cast(FLOAT64) + 0.5) / scale.cast(FLOAT64) - 0.5).cast(FLOAT32)
        centred = (position + 0.5) / scale - 0.5
        return where(count > 1, centred, 0) if self.transform == "pytorch_half_pixel" else centred

    def pick(self, x: Tensor, places: Tensor) -> Tensor:
        return pick(x, {self: places})


def pick(x: Tensor, places: Mapping[Axis, Tensor]) -> Tensor:
    """The slices at whole places along some axes, in the layout of `x`. Beyond either end, the last repeats."""
    numbers = [axis.number for axis in places]
    kept = [(1, 0) if number in numbers else side for number, side in enumerate(zip(x.shape, x.strides))]
    shape, strides = zip(*kept, *((x.shape[number], x.strides[number]) for number in numbers))
    indices = [along(own.cast(INT64).clamp(0, axis.length - 1), axis.number, x.rank) for axis, own in places.items()]
    return gather(x.restride(shape, strides), indices, trusted=True, like=x)
