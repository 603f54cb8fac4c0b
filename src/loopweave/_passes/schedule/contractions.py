"""Rewrites a nest that holds a matrix product, so that the schedule of a model's contractions computes the sums.

The first axis is cut into blocks. For each, a function of its own computes the sums into a temporary, and the nest then
runs as it was written, with a load of that in place of its loops over terms.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, UnitAttr
from xdsl.ir import Operation, SSAValue

from loopweave._analysis.affine.conflicts import is_independent
from loopweave._analysis.affine.products import Product, loops_behind
from loopweave._analysis.effects import is_inside
from loopweave._dispatch.kernels import Buffer, Kernel, Launch, Load, Step
from loopweave._ir import types
from loopweave._ir.accesses import access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, SliceCopier, erase
from loopweave._ir.diagnostics import place_of, remark
from loopweave._ir.dialects import krnl
from loopweave._ir.indexing import span_of, values_in
from loopweave._ir.layouts import row_major
from loopweave._ir.loops import index_value
from loopweave._ir.nesting import all_of, ancestors, fresh_symbol
from loopweave._lowering.cpu.contraction import lower_contraction
from loopweave._lowering.cpu.tiling import choose_tiling
from loopweave._lowering.gpu.products.contraction import lower_gpu_contraction
from loopweave._lowering.gpu.products.tiling import plan_contraction
from loopweave._lowering.kernels.contraction import Contraction
from loopweave._lowering.kernels.function import Function, KernelFunction
from loopweave._passes.dead_code import remove_dead_code
from loopweave._passes.gpu.launches import convert_mapped_loops
from loopweave._passes.krnl_to_affine import convert_krnl_to_affine
from loopweave._passes.resolve_sizes import Sizes
from loopweave._passes.schedule.nests import SETTLED, SHORT, THREADED, bounds_on, is_under_threads
from loopweave._support.symbolic import Dim, dot, linear_coefficient, maximum, minimum, product, substitute, symbol
from loopweave._target.cpu import Target
from loopweave._target.gpu import Gpu

# Each block packs the other factor again. A triangle's blocks are lower, since their corners are wasted.
_BLOCK, _TRIANGLE_BLOCK = 1024, 128
# With fewer multiplications, packing and the call cost more than tiles save.
_LEAST_WORK = 200


@dataclass(frozen=True)
class _Operand:
    """A dense memref, read through a stride for each loop of the product."""

    memref: SSAValue
    offset: Dim
    strides: dict[ForOp, Dim]


class Callees:
    """Products that differ only in their sizes share a function."""

    def __init__(self, module: ModuleOp, target: Target | Gpu) -> None:
        self._module, self.target = module, target
        self._functions: dict[Kernel, func.FuncOp] = {}

    def function_for(self, kernel: Kernel, origin: Operation) -> func.FuncOp:
        if kernel not in self._functions:
            launch = Launch(kernel, (), tuple(map(symbol, kernel.symbols)), (f"the product at {place_of(origin)}",))
            function = Function(fresh_symbol(self._module, "contract"), [launch])
            self._lower(KernelFunction(function, launch), launch)
            op = self._functions[kernel] = function.finish()
            op.attributes[krnl.SCHEDULED] = UnitAttr()
            self._module.body.block.add_op(op)
            convert_krnl_to_affine(op, checked=False)
            convert_mapped_loops(op)
            remove_dead_code(op)
        return self._functions[kernel]

    def _lower(self, function: KernelFunction, launch: Launch) -> None:
        if isinstance(self.target, Gpu):
            plan = plan_contraction(launch, self.target, rounds_to_tf32=False)
            assert plan is not None
            lower_gpu_contraction(function, plan, self.target)
            return
        contraction = Contraction.of(launch.kernel)
        assert contraction is not None
        tiling = choose_tiling(contraction, self.target)
        assert tiling is not None
        lower_contraction(function, tiling, self.target)


class Rewrite:
    def __init__(self, builder: Builder, found: Product, callees: Callees) -> None:
        self.b, self.product, self.callees = builder, found, callees
        self.root, self.first = found.nest[0], found.axes[0]
        self.element = found.terms[0].factors[0].type
        self.starts: dict[ForOp, Dim] = {}
        self.extents: dict[ForOp, Dim] = {}

    def run(self) -> None:
        b, found = self.b, self.product
        # No analysis will see through the call.
        loops = [op for op in ancestors(self.root) if isinstance(op, ForOp) and not is_under_threads(self.root)]
        if isinstance(self.callees.target, Target) and (batch := next(filter(is_independent, reversed(loops)), None)):
            batch.attributes.update(THREADED)
            remark(batch, "runs on threads")
        remark(found.sums[0], "a matrix product: packed, tiled for registers, and on threads")
        b.move_before(self.root)
        if isinstance(self.callees.target, Gpu):
            erase(self.root, self._in_blocks())
            return
        lower, upper = _ends(self.first)
        middle = {index_value(self.first): (lower + upper) // 2}
        spans = (end - start for start, end in map(_ends, found.nest))
        work = product(b.named(substitute(span, lambda leaf: middle.get(leaf, symbol(leaf)))) for span in spans)
        erase(self.root, b.choose([work - _LEAST_WORK], [self._in_blocks, self._as_written], self.root.result_types))

    def _as_written(self) -> Sequence[SSAValue]:
        twin = self.b.insert(self.root.clone())
        for loop in all_of(ForOp, twin):
            loop.attributes.update(SHORT)
        return twin.results

    def _in_blocks(self) -> Sequence[SSAValue]:
        b, found = self.b, self.product
        is_triangle = any(is_inside(v, self.root) for loop in found.axes for v in values_in(*_ends(loop)))
        lower, upper = _ends(self.first)
        height = _TRIANGLE_BLOCK if is_triangle else _BLOCK
        with b.loop([lower], [upper], height, self.root.inits, SETTLED) as blocks:
            (top,) = blocks.indices
            self._measure(top, minimum(top + height, upper))
            shape = [self.extents[loop] for loop in found.axes]
            sums = [b.alloc(self.element, shape) for _ in found.terms]
            b.guarded([size - 1 for size in shape], lambda: self._compute(sums))
            copier = _Rest(b, found, sums, self.starts, ([top], [top + height, upper]))
            blocks.yields = copier.copy_nest(blocks.carried)
        return blocks.results

    def _measure(self, top: Dim, bottom: Dim) -> None:
        """The box around a block. It leaves out the rows that have no point, whose factors may not exist."""
        index, others = index_value(self.first), self.product.axes[1:]
        lowers, uppers = bounds_on(index, [_ends(loop)[1] - 1 - _ends(loop)[0] for loop in others])
        for bound in lowers:
            top = maximum(top, bound)
        for bound in uppers:
            bottom = minimum(bottom, bound)
        top, bottom = self.b.named(top), self.b.named(bottom)
        for loop in self.product.nest:
            start, end = (top, bottom) if loop is self.first else _ends(loop)
            if loop in others:
                start, end = _extreme(start, index, top, bottom - 1), _extreme(end, index, bottom - 1, top)
            self.starts[loop], self.extents[loop] = start, self.b.named(maximum(end - start, 0))

    def _compute(self, sums: Sequence[SSAValue]) -> None:
        axes = self.product.axes
        for term, memref in zip(self.product.terms, sums):
            result = _Operand(memref, 0, dict(zip(axes, row_major([self.extents[loop] for loop in axes]))))
            self._call([*map(self._operand, term.factors), result])

    def _operand(self, factor: SSAValue) -> _Operand:
        access = access_of(factor.owner) if isinstance(factor.owner, Operation) else None
        if access is not None and types.is_dense(access.memref.type):
            position = dot(access.subscripts, row_major(Sizes(Builder(self.b.function)).of(access.memref)))
            indices = {index_value(loop): loop for loop in self.product.nest}

            def at(point: dict[ForOp, Dim]) -> Dim:
                return substitute(position, lambda v: point.get(indices[v], 0) if v in indices else symbol(v))

            strides = {loop: at({loop: 1}) - at({}) for loop in self.product.nest}
            is_linear = position == at({}) + dot(strides.values(), map(symbol, indices))
            if is_linear and not any(is_inside(value, self.root) for value in values_in(at({}), *strides.values())):
                return _Operand(access.memref, at(self.starts), strides)
        return self._materialized(factor)

    def _materialized(self, factor: SSAValue) -> _Operand:
        """A factor that is no plain load is computed once, into a temporary."""
        b, behind = self.b, loops_behind(factor, self.product.nest) or set()
        loops = [loop for loop in (*self.product.axes, *self.product.sums) if loop in behind]
        shape = [self.extents[loop] for loop in loops]
        memref, copier = b.alloc(self.element, shape), SliceCopier(b, self.root)
        with ExitStack() as nest:
            point = [nest.enter_context(b.loop([0], [size])).indices[0] for size in shape]
            copier.indices.update((index_value(loop), self.starts[loop] + at) for loop, at in zip(loops, point))
            b.store(copier.value(factor), memref, point)
        return _Operand(memref, 0, dict(zip(loops, row_major(shape))))

    def _call(self, operands: Sequence[_Operand]) -> None:
        b, found, sizes = self.b, self.product, list[Dim]()

        def named(size: Dim, *, is_dynamic: bool = False) -> Dim:
            if isinstance(size, int) and not is_dynamic:
                return size
            sizes.append(size)
            return symbol(f"s{len(sizes) - 1}")

        dtype = np.dtype(f"{'f' if types.is_float(self.element) else 'i'}{types.bytes_of(self.element)}")
        outer, inner = (tuple(named(self.extents[loop]) for loop in loops) for loops in (found.axes, found.sums))
        buffers = tuple(
            Buffer(
                dtype,
                tuple(named(operand.strides.get(loop, 0)) for loop in (*found.axes, *found.sums)),
                offset=named(operand.offset, is_dynamic=True),
            )
            for operand in operands
        )
        step = Step("dot", (Load(0), Load(1)), dtype, reduces=True, spans_inner=True, output=2, assert_message="")
        kernel = Kernel(outer, inner, buffers, (step,), tuple(f"s{number}" for number in range(len(sizes))))
        callee = self.callees.function_for(kernel, found.sums[0])
        arguments = [*(self._flat(operand.memref) for operand in operands), *map(b.index, sizes)]
        b.create("func.call", arguments, [], {"callee": SymbolRefAttr(callee.sym_name)})

    def _flat(self, memref: SSAValue) -> SSAValue:
        size = symbol(self.b.index(product(Sizes(Builder(self.b.function)).of(memref))))
        return self.b.value("memref.cast", self.b.restride(memref, [size], [1], 0), to=types.flat(self.element))


def _ends(loop: ForOp) -> tuple[Dim, Dim]:
    (lower,), (upper,), _ = span_of(loop)
    return lower, upper


def _extreme(bound: Dim, index: SSAValue, if_rising: Dim, if_falling: Dim) -> Dim:
    slope = linear_coefficient(bound, index) or 0
    return bound + slope * ((if_rising if slope > 0 else if_falling) - symbol(index))


class _Rest(Copier):
    """Copies one block of the nest, with loads of the sums in place of the loops that made them."""

    def __init__(
        self,
        builder: Builder,
        found: Product,
        sums: Sequence[SSAValue],
        starts: dict[ForOp, Dim],
        block: tuple[list[Dim], list[Dim]],
    ) -> None:
        super().__init__(builder)
        self.product, self._sums, self._starts, self._block = found, sums, starts, block

    def copy_nest(self, carried: Sequence[SSAValue]) -> list[SSAValue]:
        root = self.product.nest[0]
        if root is self.product.sums[0]:
            self.copy_loop(root)
            return []
        with self.b.loop(*self._block, 1, carried) as body:
            body.yields = self.enter(root, body.indices[0], body.carried)
        return list(body.results)

    def copy_loop(self, loop: ForOp) -> None:
        found = self.product
        if loop is not found.sums[0]:
            super().copy_loop(loop)
        elif found.store is None:
            self.values[loop.results[0]] = self._added_to(self.value(loop.inits[0]), self)
        else:
            self.b.guarded([_ends(each)[1] - 1 - _ends(each)[0] for each in found.sums], lambda: self._update(loop))

    def _update(self, outermost: ForOp) -> None:
        b, found, copier = self.b, self.product, SliceCopier(self.b, outermost)
        assert found.store is not None
        copier.values, copier.indices = dict(self.values), dict(self.indices)
        with ExitStack() as nest:
            for loop in (loop for loop in found.axes if outermost.is_ancestor(loop)):
                bounds = self._block if loop is found.axes[0] else copier.range_of(loop)[:2]
                copier.indices[index_value(loop)] = nest.enter_context(b.loop(*bounds)).indices[0]
            element = copier.value(found.store.memref), copier.subscripts_of(found.store)
            b.store(self._added_to(b.load(*element), copier), *element)

    def _added_to(self, total: SSAValue, copier: Copier) -> SSAValue:
        point = [copier.index(symbol(index_value(loop))) - self._starts[loop] for loop in self.product.axes]
        suffix = "f" if types.is_float(total.type) else "i"
        for term, memref in zip(self.product.terms, self._sums):
            name = "add" if term.sign > 0 else "sub"
            total = self.b.value(f"arith.{name}{suffix}", total, self.b.load(memref, point))
        return total
