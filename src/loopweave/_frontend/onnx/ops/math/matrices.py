"""Matrix products."""

from __future__ import annotations

from loopweave._frontend.onnx.ops.math.reductions import position_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.control import Iteration, loop
from loopweave._graph.build.opaque_ops import along_last
from loopweave._graph.build.primitives import concatenate, contract, gather, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, full, iota, where
from loopweave._graph.composites import integer_product
from loopweave._graph.nodes import FLOAT64
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim


def transposed(x: Tensor) -> Tensor:
    return x if x.rank < 2 else x.permute([*range(x.rank - 2), x.rank - 1, x.rank - 2])


@lowers("MatMul")
def matmul(lhs: Tensor, rhs: Tensor) -> Tensor:
    return contract(*_as_factors(lhs, rhs), summed=1)


def integer_matmul(a: Tensor, a_zero: Tensor, b: Tensor, b_zero: Tensor) -> Tensor:
    def for_each_element(zero: Tensor, values: Tensor) -> Tensor:
        problem = f"zero points of {format_shape(zero.shape)} do not suit {format_shape(values.shape)}"
        if zero.rank > values.rank:
            raise invalid(problem)
        for size, wanted in zip(zero.shape[::-1], values.shape[::-1]):
            if size != 1:
                require_equal(size, wanted, problem, assumed=True)
        return zero.broadcast(values.shape)

    x, y = _as_factors(a, b)
    x_zero, y_zero = _as_factors(for_each_element(a_zero, a), for_each_element(b_zero, b))
    return integer_product(x, y, x_zero, y_zero, summed=1)


def _as_factors(lhs: Tensor, rhs: Tensor) -> tuple[Tensor, Tensor]:
    """They broadcast to the rows, the columns and the terms."""
    problem = f"cannot multiply {format_shape(lhs.shape)} by {format_shape(rhs.shape)}"
    if not lhs.rank or not rhs.rank:
        raise invalid(problem)
    columns, rows = lhs.shape[-1], rhs.shape[max(rhs.rank - 2, 0)]
    require_equal(columns, rows, f"{problem}: {columns} columns against {rows} rows")
    if 1 in (columns, rows):
        # The other is 1 too, even if it is symbolic, so neither is stretched.
        lhs, rhs = lhs.slice(lhs.rank - 1, 0, 1), rhs.slice(max(rhs.rank - 2, 0), 0, 1)
    if rhs.rank > 1:
        rhs = transposed(rhs)
        if lhs.rank > 1:
            rhs = rhs.unsqueeze(rhs.rank - 2)
        lhs = lhs.unsqueeze(lhs.rank - 1)
    return lhs, rhs


@lowers("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    if b.rank != 2:
        raise invalid(f"{format_shape(b.shape)} is not a matrix")
    # The product may overflow float16 where the result does not.
    lhs, rhs = (widened(transposed(x) if flips else x) for x, flips in ((a, transA), (b, transB)))
    result = _scaled(matmul(lhs, rhs), alpha)
    return (result if c is None or beta == 0 else result + _scaled(widened(c), beta)).cast(a.dtype)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x * factor if x.dtype.kind == "f" or factor == int(factor) else (x.cast(FLOAT64) * factor).cast(x.dtype)


@lowers("Det")
def determinant(x: Tensor) -> Tensor:
    """By elimination, with the largest pivot of each column."""
    *batch, size, columns = x.shape
    require_equal(size, columns, f"{format_shape(x.shape)} is not square")
    down, across, rows = x.rank - 2, x.rank - 1, iota(size).unsqueeze(1)

    def eliminate(step: Dim, carried: list[Tensor]) -> Iteration:
        matrix, result = carried
        chosen = position_of("max", where(rows < step, -1, apply("abs", matrix.slice(across, step, 1))), axis=down)
        top = gather(along_last(matrix, down).unsqueeze(down), [chosen], trusted=True)
        pivot, rest = top.slice(across, step, 1), where(rows.equals(chosen), matrix.slice(down, step, 1), matrix)
        rest = rest - rest.slice(across, step, 1) / where(pivot.equals(0), 1, pivot) * top
        return Iteration([rest, result * where(chosen.equals(step), pivot, -pivot)])

    wide = widened(x)
    return loop(size, [wide, full([*batch, 1, 1], 1, wide.dtype)], eliminate)[1].permute(range(down)).cast(x.dtype)


def inverse(x: Tensor) -> Tensor:
    """By Gauss-Jordan elimination beside an identity matrix, with the largest pivot of each column."""
    size, down, across = x.shape[-1], x.rank - 2, x.rank - 1
    require_equal(x.shape[-2], size, f"{format_shape(x.shape)} is not square")
    rows, wide = iota(size).unsqueeze(1), widened(x)

    def eliminate(step: Dim, carried: list[Tensor]) -> Iteration:
        (matrix,) = carried
        chosen = position_of("max", where(rows < step, -1, apply("abs", matrix.slice(across, step, 1))), axis=down)
        top = gather(along_last(matrix, down).unsqueeze(down), [chosen], trusted=True)
        top, rest = top / top.slice(across, step, 1), where(rows.equals(chosen), matrix.slice(down, step, 1), matrix)
        return Iteration([where(rows.equals(step), top, rest - rest.slice(across, step, 1) * top)])

    identity = rows.equals(iota(size)).cast(wide.dtype).broadcast(x.shape)
    return loop(size, [concatenate([wide, identity], across)], eliminate)[0].slice(across, size, size).cast(x.dtype)
