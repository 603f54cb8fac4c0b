"""Matrix products."""

from __future__ import annotations

from loopweave._frontend.onnx.ops.math.reductions import position_of
from loopweave._frontend.onnx.registry import lowers
from loopweave._graph.build.control import Iteration, loop
from loopweave._graph.build.opaque_ops import along_last
from loopweave._graph.build.primitives import contract, gather, reduce, widened
from loopweave._graph.build.scope import invalid, require_equal
from loopweave._graph.build.tensor import Tensor, apply, full, iota, where
from loopweave._graph.nodes import FLOAT64
from loopweave._graph.passes.low_precision import INT32, integer_factors, quantized_pair
from loopweave._runtime.signature import format_shape
from loopweave._support.symbolic import Dim


def transposed(x: Tensor) -> Tensor:
    return x if x.rank < 2 else x.permute([*range(x.rank - 2), x.rank - 1, x.rank - 2])


@lowers("MatMul")
def matmul(lhs: Tensor, rhs: Tensor) -> Tensor:
    return _multiply(lhs, rhs, False, False)


def _multiply(a: Tensor, b: Tensor, flips_a: bool, flips_b: bool) -> Tensor:
    def oriented(x: Tensor, flips: bool) -> Tensor:
        return transposed(x) if flips else x

    if b.rank == 2 and not flips_a and (pair := quantized_pair(a, b, 1 - flips_b, a.shape[-1] if a.rank else 1)):
        x, weights = pair
        x_zero, scale = x.zero.permute([]), x.scale.permute([]) * weights.scale.permute([1 - flips_b])
        sums = integer_matmul(x.values, x_zero, oriented(weights.values, flips_b), weights.zero.permute([1 - flips_b]))
        return sums.cast(a.dtype) * scale
    return _product(oriented(a, flips_a), oriented(b, flips_b))


def integer_matmul(a: Tensor, a_zero: Tensor, b: Tensor, b_zero: Tensor) -> Tensor:
    factors = integer_factors(
        a, a_zero, b, b_zero, may_keep_zero=min(a.rank, b.rank) > 1 and a_zero.shape[-1:] in ((), (1,))
    )
    sums = _product(factors.x, factors.weights, factors.packing)
    if factors.zero is None:
        return sums
    return sums - factors.zero.cast(INT32) * reduce("add", factors.weights.cast(INT32), [b.rank - 2])


def _product(lhs: Tensor, rhs: Tensor, packing: str = "") -> Tensor:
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
    return contract(lhs, rhs, summed=1, packing=packing)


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
    result = _scaled(_multiply(widened(a), widened(b), bool(transA), bool(transB)), alpha)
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
