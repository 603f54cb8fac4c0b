"""Ops that rearrange elements. Nearly all are views."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

from loopweave._frontend.onnx.operands import (
    Integers,
    as_int64,
    integers,
    known_numbers,
    known_sizes,
    normal_axes,
    normal_axis,
    one_of,
    require_count,
)
from loopweave._frontend.onnx.registry import moves
from loopweave._frontend.onnx.structures.flow import MAX_CASES, choose
from loopweave._graph.build.primitives import concatenate, reshape
from loopweave._graph.build.scope import common_shape, invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, apply, where
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import (
    MAX_DIMENSION,
    Dim,
    ceil_div,
    depends_on_data,
    is_measured,
    maximum,
    minimum,
    product,
    provably_different,
    provably_le,
)

# Exporters write "to the end" as the largest integer, or close to it.
_ENDLESS = 2**62


@moves("Reshape")
def reshape_to(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    asked = _asked_shape(x, integers(shape, "shape"), bool(allowzero))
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


def _asked_shape(x: Tensor, asked: Sequence[Tensor | Dim], allows_zero: bool) -> list[Dim]:
    """A size that is found only during the run may turn out to be a 0 or a -1, so kernels work out what it means."""
    sizes = list(asked)
    for axis, (size, old) in enumerate(zip(asked, () if allows_zero else x.shape)):
        if isinstance(size, Tensor):
            sizes[axis] = where(size.equals(0), old, size)
        elif not isinstance(size, int) and not provably_le(old, size):
            if is_measured(size) and not depends_on_data(size):
                sizes[axis] = size + old * (1 - minimum(maximum(size, -size), 1))
                continue
            require_le(minimum(old, 1), maximum(size, -size), f"the size {size} is 0, which means {old}", assumed=True)
    if -1 not in sizes and any(isinstance(size, Tensor) for size in sizes):
        meant = (x.shape[axis] if size == 0 and not allows_zero else size for axis, size in enumerate(sizes))
        others = apply("abs", functools.reduce(operator.mul, map(as_int64, meant)))
        rest = as_int64(x.size) / apply("max", others, 1)
        sizes = [where(size.equals(-1), rest, size) if isinstance(size, Tensor) else size for size in sizes]
    return [measure(size, "a size in 'shape'") if isinstance(size, Tensor) else size for size in sizes]


@moves("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else normal_axis(axis, x.rank)
    return reshape(x, [product(x.shape[:axis]), product(x.shape[axis:])])


@moves("Squeeze")
def squeeze(x: Tensor, axes: Integers | None = None) -> Any:
    dropped = [] if axes is None else normal_axes(axes, x.rank)
    for axis in dropped:
        require_equal(x.shape[axis], 1, f"cannot squeeze axis {axis} of {format_shape(x.shape)}")
    if dropped:
        return x.permute([axis for axis in range(x.rank) if axis not in dropped])
    for size in x.shape:
        if not isinstance(size, int) and not is_measured(size):
            require_le(2, size, f"the result's rank depends on whether {size} is 1", assumed=True)
    doubtful = [size for size in dict.fromkeys(x.shape) if is_measured(size) and not provably_different(size, 1)]
    if 2 ** len(doubtful) > MAX_CASES:
        raise invalid(f"the result's rank depends on data, in more than {MAX_CASES} ways")
    return _without_ones(x, [1], doubtful)[0]


def _without_ones(x: Tensor, ones: Sequence[Dim], doubtful: Sequence[Dim]) -> Sequence[Any]:
    if not doubtful:
        return [x.permute([axis for axis, size in enumerate(x.shape) if size not in ones])]
    size, *rest = doubtful
    arms = (functools.partial(_without_ones, x, known, rest) for known in ([*ones, size], ones))
    return choose(as_int64(size).equals(1), *arms)


@moves("Unsqueeze")
def unsqueeze(x: Tensor, axes: Integers) -> Tensor:
    listed = known_numbers(axes, "axes")
    for axis in sorted(normal_axes(listed, x.rank + len(listed))):
        x = x.unsqueeze(axis)
    return x


@moves("Transpose")
def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    order = range(x.rank)[::-1] if perm is None else normal_axes(perm, x.rank)
    if len(order) != x.rank:
        raise invalid(f"{perm} is no permutation of {x.rank} axes")
    return x.permute(order)


@moves("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    asked = tuple(known_sizes(shape, "shape"))
    return x.broadcast(common_shape([x.shape, asked]))


@moves("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = known_sizes(repeats, "repeats")
    require_count(counts, x.rank, "repeats")
    pairs = list(zip(counts, x.shape, strict=True))
    repeated = x.scatter_axes(range(1, 2 * x.rank, 2), [size for pair in pairs for size in pair])
    return reshape(repeated, [count * size for count, size in pairs])


@moves("Concat")
def concat(*parts: Tensor, axis: int) -> Tensor:
    """As in ONNX Runtime, an empty part may have any shape, unless all are empty."""
    kept = [part for part in parts if 0 not in part.shape] or parts
    axis = normal_axis(axis, kept[0].rank)
    for part in kept[1:]:
        for other, sizes in enumerate(zip(kept[0].shape, part.shape)):
            if other != axis and not provably_different(*sizes):
                # Sizes that differ get a variant, in which a part that is empty is seen to be.
                require_equal(*sizes, f"the parts differ along axis {other}", assumed=True)
    return concatenate(kept, axis)


@moves("Split")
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


@moves("Slice")
def slice_axes(
    x: Tensor, starts: Integers, ends: Integers, axes: Integers | None = None, steps: Integers | None = None
) -> Tensor:
    firsts, lasts = integers(starts, "starts"), integers(ends, "ends")
    chosen = normal_axes(range(len(firsts)) if axes is None else axes, x.rank)
    strides = [1] * len(firsts) if steps is None else known_numbers(steps, "steps")
    for values, what in ((lasts, "ends"), (chosen, "axes"), (strides, "steps")):
        require_count(values, len(firsts), what)
    for axis, first, last, step in zip(chosen, firsts, lasts, strides, strict=True):
        length = x.shape[axis]
        if step == 0:
            raise invalid("a step is 0")
        high = length if step > 0 else length - 1
        start, end = _clamp(first, length, 0, high), _clamp(last, length, -(step < 0), high)
        count = maximum(ceil_div(end - start if step > 0 else start - end, min(abs(step), MAX_DIMENSION)), 0)
        x = x.slice(axis, start, count, max(min(step, MAX_DIMENSION), -MAX_DIMENSION))
    return x


def _clamp(position: Tensor | Dim, length: Dim, low: int, high: Dim) -> Dim:
    if not isinstance(position, Tensor):
        if provably_le(position, -1):
            return minimum(low if provably_le(position, -_ENDLESS) else maximum(position + length, low), high)
        if provably_le(0, position) or not is_measured(position):
            require_le(0, position, f"the bound {position} may count from either end", assumed=True)
            return high if provably_le(_ENDLESS, position) else minimum(position, high)
    bound = as_int64(position)
    # A measured size is never negative, but a bound may be -1.
    return measure(where(bound < 0, bound + length, bound).clamp(low, high) + 1, "a bound") - 1


@moves("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    require_equal(depth * blocksize**2, channels, f"{channels} channels do not fill blocks of {blocksize}")
    if one_of(mode, "mode", "DCR", "CRD") == "DCR":
        blocks = reshape(x, [batch, blocksize, blocksize, depth, height, width]).permute([0, 4, 1, 5, 2, 3])
    else:
        blocks = reshape(x, [batch, depth, blocksize, blocksize, height, width]).permute([0, 4, 2, 5, 3, 1])
    return reshape(blocks, [batch, height * blocksize, width * blocksize, depth]).permute([0, 3, 1, 2])


@moves("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    for size in (height, width):
        require_equal(size % blocksize, 0, f"{size} is no multiple of the block size {blocksize}")
    order = [0, 2, 4, 3, 5, 1] if one_of(mode, "mode", "DCR", "CRD") == "DCR" else [0, 2, 4, 1, 3, 5]
    blocks = reshape(x, [batch, channels, rows, blocksize, columns, blocksize]).permute(order)
    return reshape(blocks, [batch, rows, columns, channels * blocksize**2]).permute([0, 3, 1, 2])
