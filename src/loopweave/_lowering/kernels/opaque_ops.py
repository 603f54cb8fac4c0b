"""Lowers the opaque ops. Each is parallel over its leading axes, and serial along the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import i1, i64
from xdsl.ir import SSAValue

from loopweave._graph.build.opaque_ops import TREES_AT_ONCE
from loopweave._graph.scalar_ops import identity_of
from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.function import KernelFunction, Point
from loopweave._lowering.kernels.scalars import lower_scalar
from loopweave._support.symbolic import Dim, ceil_div, estimate, maximum, minimum, symbol

_FEWEST_BLOCKS, _MOST_ROWS_IN_A_BLOCK = 16, 1024


class _Array:
    def __init__(self, function: KernelFunction, buffer: int, leading: Point = ()) -> None:
        self._function, self._buffer, self._leading = function, buffer, leading
        self.shape = [function.size(size) for size, _ in function.kernel.buffers[buffer].indexed[len(leading) :]]

    def part(self, leading: Point) -> _Array:
        return _Array(self._function, self._buffer, leading)

    def _point(self, indices: Dim | Sequence[Dim]) -> Point:
        return [*self._leading, *(indices if isinstance(indices, Sequence) else [indices])]

    def __getitem__(self, indices: Dim | Sequence[Dim]) -> Number:
        return Number(self._function.b, self._function.read(self._buffer, self._point(indices)))

    def __setitem__(self, indices: Dim | Sequence[Dim], value: Number) -> None:
        self._function.write(value.value, self._buffer, self._point(indices))


def _as_index(value: Number) -> Dim:
    return symbol(value.convert("arith.index_cast", types.INDEX).value)


def _as_size(value: Number) -> Dim:
    """Of a number that is not negative, which needs no instruction."""
    return symbol(value.convert("arith.index_castui", types.INDEX).value)


def lower_opaque_op(function: KernelFunction) -> None:
    function.declare_buffers()
    kind, _, op = function.kernel.steps[0].op.partition(".")
    arrays = [_Array(function, number) for number in range(len(function.kernel.buffers))]
    _LOWERINGS[kind](function, *([op] if op else []), *arrays)


@contextmanager
def _each_line(function: KernelFunction, leading: Sequence[Dim], *arrays: _Array) -> Iterator[list[_Array]]:
    """Even a single line has its parallel loop, since that is what becomes a launch on a GPU."""
    loops = function.b.define_loops([(0, extent) for extent in leading or [1]])
    function.b.parallel(*loops)
    with function.b.iterate(*loops) as body:
        yield [array.part(body.indices[: len(leading)]) for array in arrays]


def _combined(function: KernelFunction, op: str, old: Number, new: Number) -> Number:
    dtype = function.kernel.steps[0].dtype
    return Number(function.b, lower_scalar(function.b, op, [old.value, new.value], dtype, dtype))


def _scatter(function: KernelFunction, op: str, base: _Array, *arrays: _Array) -> None:
    b, (*leading, count) = function.b, arrays[0].shape
    strides = [estimate(stride) for _, stride in function.kernel.buffers[-1].indexed]
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    with b.nest([base.shape[axis] for axis in order], parallel=len(order)) as body:
        point = [body.indices[order.index(axis)] for axis in range(len(order))]
        arrays[-1][point] = base[point]
    with _each_line(function, leading, *arrays) as (updates, *indices, result), b.nest([count]) as body:
        assert_message, pairs = function.kernel.steps[0].assert_message, zip(indices, result.shape)
        place = [function.position(index[body.indices], size, assert_message) for index, size in pairs]
        update = updates[body.indices]
        result[place] = update if op == "set" else _combined(function, op, result[place], update)


def _prefix(function: KernelFunction, op: str, *arrays: _Array) -> None:
    b, dtype = function.b, function.kernel.steps[0].dtype
    start = b.constant(-0.0 if op == "add" else identity_of(op, dtype), types.from_dtype(dtype))
    with (
        _each_line(function, arrays[0].shape[:-1], *arrays) as (values, result),
        b.nest(values.shape, initial=[start]) as body,
    ):
        result[body.indices] = total = _combined(function, op, Number(b, body.carried[0]), values[body.indices])
        body.yields = [total.value]


def _sort(function: KernelFunction, *arrays: _Array) -> None:
    """The result is a heap of the least rows so far, with the greatest of them on top, and is then sorted in place."""
    b, (*leading, rows, width), count = function.b, arrays[0].shape, arrays[1].shape[-1]
    others = b.named((rows - count) * minimum(count, 1))
    with _each_line(function, leading, *arrays) as (keys, heap):

        def precedes(first: Number, second: Number) -> Number:
            one, other = _as_index(first), _as_index(second)
            with b.nest([width], initial=[(first < second).value]) as body:
                x, y = (keys[row, width - 1 - body.indices[0]] for row in (one, other))
                body.yields = [(x < y).unless(x.equals(y), Number(b, body.carried[0])).value]
            return Number(b, body.results[0])

        def sink(row: Number, start: Dim, end: Dim) -> None:
            def test(state: Sequence[SSAValue]) -> list[SSAValue]:
                left, right = (b.named(minimum(2 * symbol(state[0]) + n, end - 1)) for n in (1, 2))
                child = b.select(precedes(heap[left], heap[right]).value, b.index(right), b.index(left))
                has_child = Number(b, b.holds([end - 2 - 2 * symbol(state[0])]))
                return [(has_child & precedes(row, heap[symbol(child)])).value, state[0], child]

            def step(state: Sequence[SSAValue]) -> list[SSAValue]:
                heap[symbol(state[0])] = heap[symbol(state[1])]
                return [state[1]]

            heap[symbol(b.repeat([b.index(start)], test, step, [types.INDEX] * 2)[0])] = row

        with b.nest([count]) as body:
            heap[body.indices] = function.as_int64(body.indices[0])
        with b.nest([count // 2]) as body:
            sink(heap[(parent := count // 2 - 1 - body.indices[0])], parent, count)
        if others != 0:
            with b.nest([others]) as body:
                row = function.as_int64(count + body.indices[0])
                b.choose(precedes(row, heap[0]).value, [lambda: sink(row, 0, count)])
        with b.nest([count - 1]) as body:
            last = count - 1 - body.indices[0]
            moved, heap[last] = heap[last], heap[0]
            sink(moved, 0, last)


def _suppress(
    function: KernelFunction, all_boxes: _Array, lists: _Array, threshold: _Array, limit: _Array, result: _Array
) -> None:
    b = function.b
    with _each_line(function, lists.shape[:-1], all_boxes, lists, result) as (boxes, candidates, kept):

        def box_at(position: Number) -> list[Number]:
            row = _as_index(position)
            return [boxes[row, column] for column in range(4)]

        def overlaps(one: list[Number], other: list[Number]) -> Number:
            height, width = ((one[n + 2].at_most(other[n + 2]) - one[n].at_least(other[n])).at_least(0) for n in (0, 1))
            first, second = ((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
            shared = height * width
            return (shared > 0) & (shared / (first + second - shared) > threshold[()])

        with b.nest(kept.shape) as body:
            kept[body.indices] = Number(b, b.constant(-1, i64))
        with b.nest(kept.shape, initial=[b.constant(0, i64)]) as body:
            candidate, count = candidates[body.indices], Number(b, body.carried[0])

            def consider() -> list[SSAValue]:
                box = box_at(candidate)
                with b.loop([0], [_as_index(count)], 1, [b.constant(0, i1)]) as earlier:
                    hit = overlaps(box, box_at(kept[earlier.indices]))
                    earlier.yields = [(hit | Number(b, earlier.carried[0])).value]
                is_covered = Number(b, earlier.results[0])
                kept[_as_index(count)] = candidate.unless(is_covered, -1)
                return [(count + 1).unless(is_covered, count).value]

            is_open = (candidate > -1) & (count < limit[()])
            body.yields = b.choose(is_open.value, [consider, lambda: body.carried], [i64])


def _trees(
    function: KernelFunction, op: str, keys: _Array, slots: _Array, depths: _Array, leaves: _Array, result: _Array
) -> None:
    """A block of rows goes through one group of trees after another, so that a group stays in the cache."""
    b, dtype, (rows, sets, width) = function.b, function.kernel.steps[0].dtype, result.shape
    groups, word = depths.shape[1], types.from_dtype(function.kernel.buffers[0].dtype)
    length = b.named(minimum(maximum(rows // _FEWEST_BLOCKS, 1), _MOST_ROWS_IN_A_BLOCK))

    def leaves_reached(row: Dim, first_root: Dim, depth: Number) -> list[Dim]:
        def test(state: Sequence[SSAValue]) -> list[SSAValue]:
            return [(Number(b, state[0]) > 0).value, *state]

        def step(state: Sequence[SSAValue]) -> list[SSAValue]:
            following, all_distances = [], Number(b, b.constant(-1, word))
            for slot in (_as_size(Number(b, value)) for value in state[1:]):
                above, distance = keys[row, _as_size(slots[slot, 0])] - slots[slot, 1], slots[slot, 2]
                following.append(slots[slot, 3] + above.compare("", "ugt", distance).convert("arith.extui", word))
                all_distances &= distance
            left = (Number(b, state[0]) - 1).unless(all_distances.equals(-1), 0)
            return [number.value for number in (left, *following)]

        roots = (b.value("arith.index_cast", b.index(first_root + n), to=word) for n in range(TREES_AT_ONCE))
        ends = b.repeat([depth.value, *roots], test, step)[1:]
        return [_as_size(slots[_as_size(Number(b, slot)), 1]) for slot in ends]

    blocks = b.define_loops([(0, b.named(ceil_div(rows, length))), (0, sets)])
    b.parallel(*blocks)
    with b.iterate(*blocks) as task:
        block, own = task.indices
        start = b.named(block * length)
        end = b.named(minimum(start + length, rows))
        with b.loop([start], [end]) as row, b.nest([width]) as column:
            identity = b.constant(identity_of(op, dtype), types.from_dtype(dtype))
            result[row.indices[0], own, column.indices[0]] = Number(b, identity)
        with b.nest([groups]) as group, b.loop([start], [end]) as row:
            first_root = (own * groups + group.indices[0]) * TREES_AT_ONCE
            reached = leaves_reached(row.indices[0], first_root, depths[own, group.indices[0]])
            with b.nest([width]) as column:
                total = result[place := (row.indices[0], own, column.indices[0])]
                for leaf in reached:
                    total = _combined(function, op, total, leaves[leaf, column.indices[0]])
                result[place] = total


_LOWERINGS: dict[str, Callable[..., None]] = {
    "scatter": _scatter,
    "prefix": _prefix,
    "sort": _sort,
    "suppress": _suppress,
    "trees": _trees,
}
