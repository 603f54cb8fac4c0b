"""Lowers pointwise work and reductions: one plain nest for each step, which loop fusion then joins."""

from __future__ import annotations

from xdsl.ir import SSAValue

from loopweave._dispatch.kernels import Step
from loopweave._graph.nodes import CODE_BITS
from loopweave._graph.scalar_ops import identity_of
from loopweave._ir import types
from loopweave._ir.build.number import Number
from loopweave._lowering.kernels import vectors
from loopweave._lowering.kernels.encodings import as_float32, dequantized, from_code
from loopweave._lowering.kernels.function import KernelFunction, Point, ResultReader
from loopweave._lowering.kernels.scalars import lower_scalar, multiply_add


def lower_loops(function: KernelFunction) -> None:
    b, kernel = function.b, function.kernel
    function.declare_buffers()
    rank = len(kernel.outer)
    temporaries: dict[int, SSAValue] = {}

    def reader_at(point: Point) -> ResultReader:
        def read(number: int) -> SSAValue:
            step = kernel.steps[number]
            return b.read(temporaries[number], point if step.spans_inner else point[:rank])

        return read

    def reduce(step: Step, outer: Point) -> SSAValue:
        identity = b.constant(identity_of(step.op, step.dtype), types.from_dtype(step.dtype))
        with b.nest(function.extents[rank:], initial=[identity]) as body:
            point = [*outer, *body.indices]
            values = [function.argument(argument, point, reader_at(point)) for argument in step.arguments]
            if step.packing in CODE_BITS:
                x, word, scale, zero = (Number(b, value) for value in values)
                weight = dequantized(
                    from_code(word, point[-1], step.packing), step.packing, *map(as_float32, (scale, zero))
                )
                body.yields = [vectors.multiply_add(as_float32(x), weight, Number(b, body.carried[0])).value]
            elif step.op == "dot":
                dtypes = [*map(function.dtype_of, step.arguments)]
                body.yields = [multiply_add(b, step, values, dtypes, body.carried[0], None)]
            else:
                body.yields = [lower_scalar(b, step.op, [values[0], body.carried[0]], step.dtype, step.dtype)]
        return body.results[0]

    for number, step in enumerate(kernel.steps):
        function.locate(number)
        extents = function.extents if step.spans_inner else function.extents[:rank]
        temporaries[number] = b.alloc(types.from_dtype(step.dtype), extents)
        with b.nest(extents, parallel=rank) as body:
            point = body.indices
            value = reduce(step, point) if step.reduces else function.compute(step, point, reader_at(point))
            b.write(value, temporaries[number], point)
            if step.output is not None:
                function.write(value, step.output, point)
