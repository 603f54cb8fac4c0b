"""Keeps narrow weights narrow, in one layout for a single row and for many. Products of the same rows become one.

It takes quantised matrices, large ones that fit 16 bits exactly, and in a model that keeps a cache all of them: such a
model mostly multiplies one row, which costs what it takes to read the weights.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopweave._graph.attention import keeps_a_cache
from loopweave._graph.build.opaque_ops import opaque
from loopweave._graph.build.primitives import pad, reshape
from loopweave._graph.build.tensor import Tensor, constant, copy
from loopweave._graph.build.views import operands_through
from loopweave._graph.composites import Dequantized, tensors_of
from loopweave._graph.folding import static, value_of
from loopweave._graph.nodes import FLOAT32, Constant, Graph, Node, Reduce, View, dense_strides
from loopweave._graph.passes.rewriting import bodies_in, rewrite
from loopweave._graph.weights.panels import Encoding, Matrix, PackedProduct, narrowest_floats, offset_of, panels_of
from loopweave._graph.weights.quantized import QuantizedMatrix
from loopweave._ir.diagnostics import remark_on
from loopweave._support.symbolic import Dim, product
from loopweave._target.cpu import Target

_VECTORS_IN_A_PANEL = 2
# Below this, weights stay in the cache in any form, and a product gains more from its epilogue.
_LEAST_NARROWED = 1 << 20
_LEAST_IN_A_DECODER = 1 << 12
_SHORTEST_BLOCK, _FLOATS_AT_ONCE = 16, 4


@dataclass(frozen=True)
class Product:
    node: Reduce
    column_axis: int
    rows_operand: int
    matrix: Matrix

    def rows(self) -> Tensor:
        """From the node's operands as they are now."""
        x = tensors_of(self.node.operands)[self.rows_operand]
        return x.permute([axis for axis in range(x.rank) if axis != self.column_axis])


def pack_products(graph: Graph, target: Target, *, takes_floats: bool = True) -> Graph:
    """Where products will be in bfloat16, their floats are narrow anyway."""
    is_decoder = keeps_a_cache(graph)
    groups: dict[object, list[Product]] = defaultdict(list)
    for body in bodies_in(graph.body):
        for node in body.nodes:
            if (found := product_of(node, is_decoder)) and (takes_floats or is_decoder or found.matrix.encoding.bits):
                groups[id(body), found.rows(), found.matrix.encoding].append(found)
    siblings = {member.node: group for group in groups.values() for member in group}
    results: dict[Node, Tensor] = {}

    def rule(node: Node) -> Tensor | None:
        if node in siblings and node not in results:
            rows = next(member for member in siblings[node] if member.node is node).rows()
            results.update(_multiplied(rows, siblings[node], _VECTORS_IN_A_PANEL * target.lanes(4)))
        return results.get(node)

    return rewrite(graph, rule) if groups else graph


def product_of(node: Node, is_decoder: bool) -> Product | None:
    if not isinstance(node, Reduce) or (node.op, node.dtype, node.packing, node.is_table) != (
        "dot",
        FLOAT32,
        "",
        False,
    ):
        return None
    rank = len(node.shape)
    for number, (x, weights) in enumerate((node.operands, node.operands[::-1])):
        columns = [axis for axis in range(rank) if weights.strides[axis] != 0]
        if weights.rank == rank + 1 and len(columns) == 1 and x.strides[columns[0]] == 0:
            matrix = _matrix_of(weights.permute([columns[0], rank]), is_decoder)
            if matrix is not None:
                return Product(node, columns[0], number, matrix)
    return None


def _matrix_of(weights: View, is_decoder: bool) -> Matrix | None:
    node, shape = weights.node, static(weights.shape)
    if shape is None:
        return None
    if isinstance(node, QuantizedMatrix):
        if node.block % _SHORTEST_BLOCK or (weights.offset, weights.strides, shape) != (
            0,
            dense_strides(shape),
            node.shape,
        ):
            remark_on(
                node.origin, "is dequantised: its blocks are too short, or do not lie along the terms of a product"
            )
            return None
        codes, scales, zeros = map(value_of, node.operands)
        return _quantized(codes, scales, zeros, node.bits, node.block, node.shares_bytes, node.allows_int8)
    if not isinstance(node, Constant) or shape[0] * shape[1] < (_LEAST_IN_A_DECODER if is_decoder else _LEAST_NARROWED):
        return None
    if isinstance(node, Dequantized) and (found := _by_channel(weights, node.quantized)):
        return found
    if (values := value_of(weights)) is None or 0 in values.strides:
        return None
    floats = narrowest_floats(values)
    if floats == "float32" and not is_decoder:
        return None
    return Matrix(Encoding(-(-shape[1] // _FLOATS_AT_ONCE) * _FLOATS_AT_ONCE, floats), values)


def _by_channel(weights: View, operands: Sequence[View]) -> Matrix | None:
    parts = operands_through(weights, operands)
    if parts is None or any(part.strides[1] != 0 for part in parts[1:]):
        return None
    codes: Any = value_of(parts[0])
    scales, zeros = (np.asarray(value_of(part.slice(1, 0, 1)), np.float32) for part in parts[1:])
    return _quantized(codes, scales, zeros, 8, -(-codes.shape[1] // _SHORTEST_BLOCK) * _SHORTEST_BLOCK, False, False)


def _quantized(codes: Any, scales: Any, zeros: Any, bits: int, block: int, shares_bytes: bool, int8: bool) -> Matrix:
    least, offset = float(zeros.flat[0]), offset_of(codes, bits)
    is_one = least.is_integer() and 0 <= least + offset < 256 and (not any(zeros.strides) or (zeros == least).all())
    zero, zeros = (int(least) + offset, None) if is_one else (None, zeros + np.float32(offset))
    floats = narrowest_floats(scales) if zeros is None else narrowest_floats(scales, zeros)
    return Matrix(
        Encoding(scales.shape[1] * block, floats, bits, block, zero, int8), codes, scales, zeros, shares_bytes
    )


def _multiplied(x: Tensor, members: Sequence[Product], panel: int) -> Iterator[tuple[Node, Tensor]]:
    matrices, (*leading, length) = [member.matrix for member in members], x.shape
    encoding, count = matrices[0].encoding, product(leading)
    settings = PackedProduct(encoding, tuple(-(-len(m.values) // panel) * panel for m in matrices), panel)
    rows = pad(reshape(x, [count, length]), [(0, 0), (0, encoding.depth - length)], constant(0, FLOAT32), [0, 1])
    operands = [rows if rows.strides[1] == 1 and not isinstance(rows.node, Constant) else copy(rows)]
    flat = opaque(
        "product", FLOAT32, [count * sum(settings.widths)], [*operands, *panels_of(matrices, settings)], settings
    )
    start: Dim = 0
    for member, width in zip(members, settings.widths):
        remark_on(
            member.node.origin,
            f"keeps its weights packed, in {encoding.bits or 8 * np.dtype(encoding.floats).itemsize} bits",
        )
        own = flat.restride([*leading, len(member.matrix.values)], dense_strides([*leading, width]), start)
        axis = member.column_axis
        yield member.node, own.permute([*range(axis), len(leading), *range(axis, len(leading))])
        start = start + count * width
