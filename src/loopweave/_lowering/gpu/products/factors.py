"""Where the factors of a contraction lie, once its axes are flattened to rows, columns and terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from loopweave._ir.build.number import Number
from loopweave._lowering.gpu.products.tiling import Plan, runs_of_terms
from loopweave._lowering.kernels.encodings import run_of_codes
from loopweave._lowering.kernels.function import KernelFunction
from loopweave._support.symbolic import Dim, dot, product, unflatten
from loopweave._target.gpu import Gpu


class Factors:
    """Side 0 is the operand that varies along the rows, and side 1 the other."""

    def __init__(self, function: KernelFunction, plan: Plan) -> None:
        self.function, self.plan, self.b = function, plan, function.b
        self.lengths = [self.b.named(product(self.extents_of(operand.axes))) for operand in plan.operands]
        self.depths = function.extents[len(function.kernel.outer) :]
        self.depth = self.b.named(product(self.depths))
        self.batch: Sequence[Dim] = ()

    def extents_of(self, axes: Sequence[int]) -> list[Dim]:
        return [self.function.extents[axis] for axis in axes]

    def point(self, cell: Sequence[Dim]) -> list[Dim]:
        indices = dict(zip(self.plan.batch, self.batch))
        for operand, flat in zip(self.plan.operands, cell):
            indices.update(zip(operand.axes, unflatten(flat, self.extents_of(operand.axes))))
        return [indices[axis] for axis in range(len(indices))]

    def _point_on(self, side: int, line: Dim) -> list[Dim]:
        return self.point([line if other == side else 0 for other in (0, 1)])

    def position(self, side: int, line: Dim, term: Dim) -> Dim:
        """In its flat memref. `line` is a row or a column."""
        size, kernel = self.function.size, self.function.kernel
        buffer, outer = kernel.buffers[self.plan.operands[side].buffer], self._point_on(side, line)
        extents, strides = ([*map(size, part)] for part in zip(*runs_of_terms(kernel, buffer)))
        return (
            size(buffer.offset)
            + dot(outer, map(size, buffer.strides[: len(outer)]))
            + dot(unflatten(term, extents), strides)
        )

    def load(self, side: int, line: Dim, term: Dim) -> Callable[[], Number]:
        """Loads the operand's lanes now, and gives what makes them numbers. Codes become float32."""
        b, function, operand = self.b, self.function, self.plan.operands[side]
        if not operand.packing:
            access = (None, None) if operand.lanes == 1 else (operand.lanes, Gpu.VECTOR_BYTES)
            loaded = Number(b, b.load(function.memrefs[operand.buffer], [self.position(side, line, term)], *access))
            return lambda: loaded
        step = next(step for step in function.kernel.steps if step.op == "dot")

        def read(own: Dim) -> list[Number]:
            point = [*self._point_on(side, line), *unflatten(own, self.depths)]
            return [Number(b, function.stored(argument, point)) for argument in step.arguments[1:]]

        return run_of_codes(read, operand.packing, term, operand.lanes)
