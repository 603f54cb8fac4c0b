"""Lowers a contraction with a small table of constants to straight-line code, as Winograd's transforms need."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from loopweave._dispatch.kernels import Load, Step
from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._support.symbolic import Dim, estimate, flatten, product, unflatten


def lower_table(function: KernelFunction, step: Step) -> None:
    """Each point of the axes that the table does not span loads its terms once, and computes all of its results."""
    b, kernel = function.b, function.kernel
    data, table = (argument.buffer for argument in step.arguments if isinstance(argument, Load))
    rank = len(kernel.outer)
    spanned = [axis for axis in range(rank) if kernel.buffers[table].strides[axis] != 0]
    *free, last = [axis for axis in range(rank) if axis not in spanned]
    sizes = [kernel.outer[axis] for axis in spanned]
    matrix = np.frombuffer(step.table, step.dtype).astype(np.float32).reshape(estimate(product(sizes)), -1)
    function.declare_buffers(skip=table)
    length = function.extents[last]
    with _points_of(function, free) as outer:
        results = b.alloc(types.from_dtype(step.dtype), [len(matrix), length]) if len(kernel.steps) > 1 else None

        def point(row: Sequence[Dim], lane: Dim) -> list[Dim]:
            indices = dict(zip((*free, last, *spanned), (*outer, lane, *row)))
            return [indices[axis] for axis in range(rank)]

        with b.nest([length], parallel=1) as inner:
            (lane,) = inner.indices
            # These end in registers. They leave the passes two accesses to analyse, where there would be dozens.
            loaded, sums = (b.alloc(types.from_dtype(step.dtype), [count]) for count in matrix.shape[::-1])
            with b.nest(kernel.inner, unroll=True) as term:
                value = function.read(data, [*point([0] * len(sizes), lane), *term.indices])
                b.write(value, loaded, [flatten(term.indices, kernel.inner)])
            terms = [Number(b, b.read(loaded, [number])) for number in range(matrix.shape[1])]
            for number, total in enumerate(_apply(matrix, terms)):
                b.write(total.value, sums, [number])
            with b.nest(sizes, unroll=True) as row:
                value = b.read(sums, [flatten(row.indices, sizes)])
                if results is not None:
                    b.write(value, results, [flatten(row.indices, sizes), lane])
                elif step.output is not None:
                    function.write(value, step.output, point(row.indices, lane))
        if results is not None:
            with b.nest([len(matrix), length], parallel=2) as cell:
                function.finish_point(
                    b.read(results, cell.indices), point(unflatten(cell.indices[0], sizes), cell.indices[1])
                )


@contextmanager
def _points_of(function: KernelFunction, axes: Sequence[int]) -> Iterator[Sequence[Dim]]:
    """In a tile-and-fuse group, the tasks are its tiles."""
    b, tiles, extents = function.b, function.tiles, [function.extents[axis] for axis in axes]
    if tiles is None:
        with b.nest(extents, parallel=len(axes)) as body:
            yield body.indices
        return
    start, end = tiles.shared, tiles.shared + tiles.row_axes
    shared, (blocks, rows) = b.loops_to(extents[:start]), b.blocked(b.named(product(extents[start:end])), tiles.rows)
    b.parallel(*shared, blocks)
    with b.iterate(*shared, blocks) as task, b.iterate(rows) as row, b.nest(extents[end:]) as rest:
        yield [*task.indices[:-1], *unflatten(row.indices[0], extents[start:end]), *rest.indices]


def _apply(matrix: NDArray[np.float32], terms: Sequence[Number]) -> list[Number]:
    """A matrix that acts on the rows and the columns of a square alike is applied to each in turn."""
    rows, columns = (round(size**0.5) for size in matrix.shape)
    if (rows * rows, columns * columns) == matrix.shape:
        blocks = matrix.astype(np.float64).reshape(rows, rows, columns, columns)
        a, i = np.unravel_index(np.argmax(np.einsum("aaii->ai", blocks) == 1), (rows, columns))
        factor = blocks[a, :, i, :]
        if np.array_equal(np.kron(factor, factor).astype(np.float32), matrix):
            across = [_combine(factor, terms[start : start + columns]) for start in range(0, len(terms), columns)]
            return list(itertools.chain(*zip(*(_combine(factor, column) for column in zip(*across)))))
    return _combine(matrix, terms)


def _multiply_add(term: Number, factor: float, total: Number) -> Number:
    return term.fma(factor, total) if types.is_float(term.element) else total + term * int(factor)


def _combine(matrix: NDArray[np.floating], terms: Sequence[Number]) -> list[Number]:
    """Two rows that differ only in the sign of their odd terms share the sums of the even and of the odd ones."""
    signs, sums = (-1.0) ** np.arange(len(terms)), dict[tuple[float, ...], Number]()

    def total(row: NDArray[np.floating]) -> Number:
        if (key := tuple(row + 0.0)) not in sums:
            (first, start), *rest = sorted(
                ((float(c), t) for c, t in zip(row, terms) if c), key=lambda pair: pair[0] != 1
            )
            sums[key] = start if first == 1 else start * (first if types.is_float(start.element) else int(first))
            for factor, term in rest:
                sums[key] = sums[key] + term if factor == 1 else _multiply_add(term, factor, sums[key])
        return sums[key]

    results = []
    for row in matrix:
        even, odd = row * (signs > 0), row * (signs < 0)
        if not (even.any() and odd.any() and any(np.array_equal(row * signs, other) for other in matrix)):
            results.append(total(row))
        else:
            results.append(total(even) + total(odd) if odd[odd != 0][-1] > 0 else total(even) - total(-odd))
    return results
