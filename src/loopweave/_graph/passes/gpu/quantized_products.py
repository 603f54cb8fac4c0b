"""Keeps quantised weights packed. Their product stays a contraction, and so keeps its tiles and its epilogue.

It sums over blocks, the words of a block, and the codes of a word. Its second factor is the words, and it has the
scales and the zeros as further operands.
"""

from __future__ import annotations

import numpy as np

from loopweave._graph.attention import keeps_a_cache
from loopweave._graph.build.primitives import pad
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor, constant, copy, full
from loopweave._graph.nodes import CODE_BITS, FLOAT32, INT32, Graph, Node, Reduce, dense_strides
from loopweave._graph.passes.packed_products import Product, product_of
from loopweave._graph.passes.rewriting import rewrite
from loopweave._graph.weights.panels import Array, Matrix, narrowed_floats, offset_of
from loopweave._ir.diagnostics import remark_on
from loopweave._target.gpu import Gpu

_WORD_BITS = 32


def keep_weights_packed(graph: Graph, _gpu: Gpu, _precision: str) -> Graph:
    is_decoder = keeps_a_cache(graph)

    def rule(node: Node) -> Tensor | None:
        found = product_of(node, is_decoder)
        # A single word would be a literal, and no buffer.
        if found is None or found.matrix.encoding.depth * found.matrix.encoding.bits <= _WORD_BITS:
            return None
        remark_on(node.origin, f"keeps its weights packed, in {found.matrix.encoding.bits} bits")
        return _multiplied(found)

    return rewrite(graph, rule)


def _words(matrix: Matrix) -> Array:
    """A word has the next codes of a row, from its lowest bits up."""
    codes, bits = matrix.values, matrix.encoding.bits
    if matrix.shares_bytes:
        return np.ascontiguousarray(codes).view(INT32)
    unsigned = np.zeros((len(codes), matrix.encoding.depth), np.uint8)
    unsigned[:, : codes.shape[1]] = codes.view(np.uint8) + np.uint8(offset_of(codes, bits))
    fields = 8 // bits
    packed = unsigned[:, ::fields].copy()
    for field in range(1, fields):
        packed |= unsigned[:, field::fields] << bits * field
    return packed.view(INT32)


def _multiplied(found: Product) -> Tensor:
    x, matrix, encoding = found.rows(), found.matrix, found.matrix.encoding
    (*leading, length), columns, fields = x.shape, len(matrix.values), _WORD_BITS // encoding.bits
    inner = blocks, words, _ = encoding.depth // encoding.block, encoding.block // fields, fields
    shape, shared = (*leading, columns, *inner), [0] * len(leading)

    def by_block(values: Array | None) -> Tensor:
        assert values is not None
        stored = narrowed_floats(np.broadcast_to(values, (columns, blocks)), encoding.floats)
        return constant(stored, np.dtype(encoding.floats)).restride(shape, (*shared, blocks, 1, 0, 0))

    x = pad(x, [*[(0, 0)] * len(leading), (0, encoding.depth - length)], constant(0, FLOAT32), range(x.rank))
    x = x if x.strides[-1] == 1 else copy(x)
    operands = (
        x.restride(shape, (*x.strides[:-1], 0, *dense_strides(inner))),
        constant(_words(matrix)).restride(shape, (*shared, blocks * words, words, 1, 0)),
        by_block(matrix.scales),
        by_block(matrix.zeros) if encoding.zero is None else full(shape, encoding.zero, FLOAT32),
    )
    packing = next(name for name, bits in CODE_BITS.items() if bits == encoding.bits)
    node = current_scope().add(Reduce(FLOAT32, (*leading, columns), operands, op="dot", packing=packing), None)
    axis = found.column_axis
    return Tensor.of(node).permute([*range(axis), len(leading), *range(axis, len(leading))])
