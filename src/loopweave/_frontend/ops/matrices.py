"""Matrix products."""

from __future__ import annotations

from loopweave._frontend.registry import lowers
from loopweave._graph.nodes import FLOAT64
from loopweave._graph.primitives import contract
from loopweave._graph.scope import invalid, require_equal
from loopweave._graph.tensor import Tensor
from loopweave._support.signature import format_shape


def _transposed(x: Tensor) -> Tensor:
    return x if x.rank < 2 else x.permute([*range(x.rank - 2), x.rank - 1, x.rank - 2])


@lowers("MatMul")
def matmul(lhs: Tensor, rhs: Tensor) -> Tensor:
    problem = f"cannot multiply {format_shape(lhs.shape)} by {format_shape(rhs.shape)}"
    if not lhs.rank or not rhs.rank:
        raise invalid(problem)
    columns, rows = lhs.shape[-1], rhs.shape[max(rhs.rank - 2, 0)]
    require_equal(columns, rows, f"{problem}: {columns} columns against {rows} rows")
    if rhs.rank > 1:
        rhs = _transposed(rhs)
        if lhs.rank > 1:
            rhs = rhs.unsqueeze(rhs.rank - 2)
        lhs = lhs.unsqueeze(lhs.rank - 1)
    return contract(lhs, rhs, summed=1)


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
    result = _scaled(matmul(_transposed(a) if transA else a, _transposed(b) if transB else b), alpha)
    return result if c is None or beta == 0 else result + _scaled(c, beta)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x * factor if x.dtype.kind == "f" or factor == int(factor) else (x.cast(FLOAT64) * factor).cast(x.dtype)
