"""Lets products and attention read floats of 16 bits, and sum them in float32. Assumes that nothing is composite.

That loses nothing where the model stores them so. Other factors are rounded only if the precision asks for it.
"""

from __future__ import annotations

from loopweave._graph.build.opaque_ops import opaque
from loopweave._graph.build.scope import current_scope
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.composites import tensors_of
from loopweave._graph.nodes import FLOAT16, FLOAT32, Constant, Graph, Map, Node, OpaqueOp, Reduce
from loopweave._graph.passes.gpu.attention import in_whole_vectors
from loopweave._graph.passes.gpu.sixteen_bits import ROUNDED_TO, exact_type, narrowed, widened, widened_from
from loopweave._graph.passes.rewriting import rewrite
from loopweave._ir.diagnostics import remark_on
from loopweave._target.gpu import Gpu


def narrow_products(graph: Graph, gpu: Gpu, precision: str) -> Graph:
    asked = ROUNDED_TO.get(precision)

    def product(node: Reduce) -> Tensor | None:
        operands = tensors_of(node.operands)
        # Quantised weights are decoded to the type of the other factor.
        count = 1 if node.packing else 2
        dtype = exact_type(operands[:count], gpu) or (asked if _reuses_factors(node) else None)
        if dtype is None:
            return None
        remark_on(node.origin, f"multiplies in {'float16' if dtype == FLOAT16 else 'bfloat16'}, and sums in float32")
        operands[:count] = (narrowed(x, dtype) for x in operands[:count])
        narrow = Reduce(FLOAT32, node.shape, tuple(operands), op="dot", packing=node.packing)
        return Tensor.of(current_scope().add(narrow, None))

    def attention(node: OpaqueOp) -> Tensor | None:
        operands = tensors_of(node.operands)
        # A cache in float32 would have to be rounded whole at each step.
        dtype = exact_type(operands[:3], gpu) or (None if isinstance(operands[1].node, OpaqueOp) else asked)
        if dtype is None:
            return None
        operands[:3] = (in_whole_vectors(narrowed(x, dtype)) for x in operands[:3])
        return widened(opaque("attention", dtype, node.shape, operands, node.settings))

    def rule(node: Node) -> Tensor | None:
        if isinstance(node, Reduce) and node.op == "dot" and node.dtype == FLOAT32:
            return product(node)
        if isinstance(node, OpaqueOp) and node.op == "attention":
            return attention(node)
        if isinstance(node, Map) and (node.op == "to_bf16" or (node.op == "cast" and node.dtype == FLOAT16)):
            source = widened_from(tensors_of(node.operands)[0], node.dtype)
            return source if source is not None and source.dtype == node.dtype else None
        return None

    return rewrite(graph, rule)


def _reuses_factors(node: Reduce) -> bool:
    """Rounding gains nothing for a depthwise convolution, whose weights are few and which gets no tiles."""
    x, y = node.operands[:2]
    outer = list(zip(x.strides, y.strides))[: len(node.shape)]
    has_rows, has_columns = (any(steps[side] != 0 and steps[1 - side] == 0 for steps in outer) for side in (0, 1))
    return has_columns and (has_rows or isinstance(y.node, Constant))
