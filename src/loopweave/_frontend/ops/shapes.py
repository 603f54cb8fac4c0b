"""Ops that rearrange elements. Nearly all are views."""

from __future__ import annotations

from collections.abc import Sequence

from loopweave._frontend.operands import Integers, known_numbers, known_sizes, normal_axes, normal_axis, one_of
from loopweave._frontend.registry import lowers
from loopweave._graph.primitives import concatenate, reshape
from loopweave._graph.scope import common_shape, invalid, require_equal, require_le
from loopweave._graph.tensor import Tensor
from loopweave._support.signature import format_shape
from loopweave._support.symbolic import Dim, ceil_div, maximum, minimum, product, provably_le

# Exporters write "to the end" as the largest integer, or close to it.
_ENDLESS = 2**62


@lowers("Reshape")
def reshape_to(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    asked = known_sizes(shape, "shape")
    problem = f"cannot reshape {format_shape(x.shape)} to {format_shape(asked)}"
    if asked.count(-1) > 1 or (not allowzero and 0 in asked[x.rank :]):
        raise invalid(problem)
    result = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(asked)]
    for size in result:
        if size != -1:
            require_le(0, size, problem, assumed=True)
    if -1 in result:
        if (others := -product(result)) == 0:
            raise invalid(problem)
        result[result.index(-1)] = x.size // others
    require_equal(product(result), x.size, problem)
    return reshape(x, result)


@lowers("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else normal_axis(axis, x.rank)
    return reshape(x, [product(x.shape[:axis]), product(x.shape[axis:])])


@lowers("Squeeze")
def squeeze(x: Tensor, axes: Integers | None = None) -> Tensor:
    dropped = [] if axes is None else normal_axes(axes, x.rank)
    for axis in dropped:
        require_equal(x.shape[axis], 1, f"cannot squeeze axis {axis} of {format_shape(x.shape)}")
    if not dropped:
        dropped = [axis for axis, size in enumerate(x.shape) if size == 1]
        for size in x.shape:
            if not isinstance(size, int):
                require_le(2, size, f"the result's rank depends on whether {size} is 1", assumed=True)
    return x.permute([axis for axis in range(x.rank) if axis not in dropped])


@lowers("Unsqueeze")
def unsqueeze(x: Tensor, axes: Integers) -> Tensor:
    listed = known_numbers(axes, "axes")
    for axis in sorted(normal_axes(listed, x.rank + len(listed))):
        x = x.unsqueeze(axis)
    return x


@lowers("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    order = range(x.rank)[::-1] if perm is None else normal_axes(perm, x.rank)
    if len(order) != x.rank:
        raise invalid(f"{perm} is no permutation of {x.rank} axes")
    return x.permute(order)


@lowers("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    asked = tuple(known_sizes(shape, "shape"))
    for size in asked:
        require_le(0, size, f"cannot expand {format_shape(x.shape)} to {format_shape(asked)}")
    return x.broadcast(common_shape([x.shape, asked]))


@lowers("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = known_sizes(repeats, "repeats")
    pairs = list(zip(counts, x.shape, strict=True))
    for count in counts:
        require_le(0, count, f"cannot repeat {count} times")
    repeated = x.scatter_axes(range(1, 2 * x.rank, 2), [size for pair in pairs for size in pair])
    return reshape(repeated, [count * size for count, size in pairs])


@lowers("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    return concatenate(parts, normal_axis(axis, parts[0].rank))


@lowers("Split")
def split_parts(
    x: Tensor, split: Integers | None = None, *, axis: int = 0, num_outputs: int | None = None, outputs: int
) -> list[Tensor]:
    axis = normal_axis(axis, x.rank)
    length = x.shape[axis]
    if split is not None:
        lengths = known_sizes(split, "split")
    else:
        share = ceil_div(length, outputs)
        lengths = [share] * (outputs - 1) + [length - share * (outputs - 1) if num_outputs else share]
    problem = f"cannot split an axis of size {length} into {outputs} parts of {format_shape(lengths)}"
    require_equal(len(lengths), outputs, problem)
    parts = []
    start: Dim = 0
    for size in lengths:
        require_le(0, size, problem)
        parts.append(x.slice(axis, start, size))
        start = start + size
    require_equal(start, length, problem)
    return parts


@lowers("Slice")
def slice_axes(
    x: Tensor, starts: Integers, ends: Integers, axes: Integers | None = None, steps: Integers | None = None
) -> Tensor:
    firsts, lasts = known_sizes(starts, "starts"), known_sizes(ends, "ends")
    chosen = normal_axes(range(len(firsts)) if axes is None else axes, x.rank)
    strides = [1] * len(firsts) if steps is None else known_numbers(steps, "steps")
    for axis, first, last, step in zip(chosen, firsts, lasts, strides, strict=True):
        length = x.shape[axis]
        if step == 0:
            raise invalid("a step is 0")
        if step > 0:
            first, last = _clamp(first, length, 0, length), _clamp(last, length, 0, length)
        else:
            first, last = _clamp(first, length, 0, length - 1), _clamp(last, length, -1, length - 1)
        count = maximum(ceil_div(last - first if step > 0 else first - last, abs(step)), 0)
        x = x.slice(axis, first, count, step)
    return x


def _clamp(position: Dim, length: Dim, low: Dim, high: Dim) -> Dim:
    if provably_le(position, -1):
        return minimum(low if provably_le(position, -_ENDLESS) else maximum(position + length, low), high)
    require_le(0, position, f"the bound {position} may count from either end", assumed=True)
    return high if provably_le(_ENDLESS, position) else minimum(position, high)


@lowers("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    require_equal(depth * blocksize**2, channels, f"{channels} channels do not fill blocks of {blocksize}")
    if one_of(mode, "mode", "DCR", "CRD") == "DCR":
        blocks = reshape(x, [batch, blocksize, blocksize, depth, height, width]).permute([0, 4, 1, 5, 2, 3])
    else:
        blocks = reshape(x, [batch, depth, blocksize, blocksize, height, width]).permute([0, 4, 2, 5, 3, 1])
    return reshape(blocks, [batch, height * blocksize, width * blocksize, depth]).permute([0, 3, 1, 2])


@lowers("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    for size in (height, width):
        require_equal(size % blocksize, 0, f"{size} is no multiple of the block size {blocksize}")
    order = [0, 2, 4, 3, 5, 1] if one_of(mode, "mode", "DCR", "CRD") == "DCR" else [0, 2, 4, 1, 3, 5]
    blocks = reshape(x, [batch, channels, rows, blocksize, columns, blocksize]).permute(order)
    return reshape(blocks, [batch, rows, columns, channels * blocksize**2]).permute([0, 3, 1, 2])
