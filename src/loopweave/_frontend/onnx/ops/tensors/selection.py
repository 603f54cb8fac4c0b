"""Ops that sort or filter. How many elements most of them give depends on the data."""

from __future__ import annotations

import math

from loopweave._frontend.onnx.operands import known_sizes, normal_axis, only
from loopweave._frontend.onnx.registry import lowers, moves
from loopweave._graph.build.opaque_ops import along_last, from_last, least_rows, prefix, scatter, sort_keys, suppress
from loopweave._graph.build.primitives import concatenate, gather, reduce, reshape, take
from loopweave._graph.build.scope import invalid, require_equal, require_le
from loopweave._graph.build.sizing import measure
from loopweave._graph.build.tensor import Tensor, apply, constant, full, iota, sizes, where
from loopweave._graph.nodes import BOOL, INT64
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim, product


def _true_positions(mask: Tensor) -> Tensor:
    """In the flattened mask."""
    flat = reshape(mask, [mask.size]).cast(BOOL)
    count = measure(reduce("add", flat.cast(INT64), [0]).permute([]), "the count")
    # Those that are false all go to one spare place.
    places = where(flat, prefix("add", flat.cast(INT64), 0) - 1, count)
    return scatter(full([count + 1], 0, INT64), [places], iota(flat.size)).slice(0, 0, count)


def _ranking(x: Tensor, count: Dim, largest: bool) -> Tensor:
    keys = sort_keys(x)
    return least_rows((keys ^ -1 if largest else keys).unsqueeze(x.rank), count)


def _picked(x: Tensor, positions: Tensor) -> Tensor:
    return gather(x.unsqueeze(x.rank - 1), [positions], trusted=True)


@lowers("NonZero")
def non_zero(x: Tensor) -> Tensor:
    positions = _true_positions(x).unsqueeze(0)
    if not x.rank:
        return full([0, positions.shape[1]], 0, INT64)
    steps = [product(x.shape[axis + 1 :]) for axis in range(x.rank)]
    return concatenate([apply("rem", positions / step, size) for step, size in zip(steps, x.shape)], 0)


@moves("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    x, axis = (reshape(x, [x.size]), 0) if axis is None else (x, normal_axis(axis, x.rank))
    return take(x, axis, _true_positions(condition))


@lowers("TopK")
def top_k(x: Tensor, k: Tensor | int, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Tensor, Tensor]:
    axis, (count,) = normal_axis(axis, x.rank), known_sizes(k if isinstance(k, Tensor) else [k], "k")
    require_le(count, x.shape[axis], f"k is more than the size of axis {axis} of {format_shape(x.shape)}")
    positions = _ranking(rows := along_last(x, axis), count, bool(largest))
    return from_last(_picked(rows, positions), axis), from_last(positions, axis)


def _inverse(order: Tensor, values: Tensor) -> Tensor:
    return scatter(full(order.shape, 0, INT64), [order], values)


@lowers("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> list[Tensor]:
    x, axis = (reshape(x, [x.size]), 0) if axis is None else (x, normal_axis(axis, x.rank))
    length, others = x.shape[axis], [other for other in range(x.rank) if other != axis]
    keys = sort_keys(reshape(x.permute([axis, *others]), [length, product(x.shape[other] for other in others)]))
    order, steps = least_rows(keys, length), iota(length)
    rows, earlier = (take(keys, 0, _picked(order, apply("max", steps - n, 0)), trusted=True) for n in (0, 1))
    is_new = reduce("max", apply("ne", rows, earlier), [1]).permute([0]) | steps.equals(0)
    starts = _true_positions(is_new)
    (count,) = starts.shape
    firsts, groups = _picked(order, starts), _inverse(order, prefix("add", is_new.cast(INT64), 0) - 1)
    counts = concatenate([starts, sizes([length])], 0).slice(0, 1, count) - starts
    if not sorted:
        seen = _ranking(firsts, count, largest=False)
        firsts, counts, groups = (
            _picked(firsts, seen),
            _picked(counts, seen),
            _picked(_inverse(seen, iota(count)), groups),
        )
    return [take(x, axis, firsts, trusted=True), firsts, groups, counts]


@lowers("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    problem = f"boxes of shape {format_shape(boxes.shape)} do not suit scores of shape {format_shape(scores.shape)}"
    if (boxes.rank, scores.rank) != (3, 3):
        raise invalid(problem)
    batch, classes, count = scores.shape
    for pair in zip(boxes.shape, (batch, count, 4)):
        require_equal(*pair, problem)
    one, other = boxes.slice(2, 0, 2), boxes.slice(2, 2, 2)
    one, other = (one - other * 0.5, one + other * 0.5) if center_point_box else (one, other)
    corners = concatenate([apply("min", one, other), apply("max", one, other)], 2).unsqueeze(1)
    if least_score is None:
        candidates = _ranking(scores, count, largest=True)
    else:
        passes = scores > only(least_score, "score_threshold")
        most = apply("max", reduce("max", reduce("add", passes.cast(INT64), [2]), [0, 1]), 0).permute([])
        order = _ranking(where(passes, scores, -math.inf), measure(most, "the count"), largest=True)
        candidates = where(_picked(passes, order), order, -1)
    kept = suppress(
        corners.broadcast([batch, classes, count, 4]),
        candidates,
        constant(0, boxes.dtype) if overlap is None else only(overlap, "iou_threshold"),
        constant(0, INT64) if limit is None else only(limit, "max_output_boxes_per_class"),
    )
    found = non_zero(kept >= 0)
    chosen = gather(kept, [found.select(0, axis) for axis in range(3)], trusted=True)
    return concatenate([found.slice(0, 0, 2), chosen.unsqueeze(0)], 0).permute([1, 0])
