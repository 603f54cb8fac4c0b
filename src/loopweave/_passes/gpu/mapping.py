"""`--map-loops-to-gpu`: turns each parallel nest into a launch.

Neighbouring threads take neighbouring points, so that their accesses coalesce. Where the contiguous axis is one
that a point loops over, as in a softmax, a subgroup or a block shares each point and reduces across its threads.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.affine import ForOp
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation, Region, SSAValue

from loopweave._analysis.affine.independence import box_of, is_marked_parallel, is_parallel
from loopweave._analysis.affine.reductions import reductions_of
from loopweave._analysis.effects import (
    ALLOCATIONS,
    effects_of,
    is_inside,
    is_pure,
    launches_kernels,
    reachable_functions,
    untraced_memref,
)
from loopweave._analysis.gpu.cooperative_reduction import Sharing, share_point
from loopweave._ir import types
from loopweave._ir.accesses import Access, access_of
from loopweave._ir.build.builder import Builder
from loopweave._ir.build.copier import Copier, erase
from loopweave._ir.diagnostics import remark
from loopweave._ir.dialects import gpu, krnl
from loopweave._ir.dialects.gpu_ops import SUBGROUP_SIZE, Reduction
from loopweave._ir.dialects.host_ops import ASSUMED
from loopweave._ir.indexing import allocated_shape, span_of, step_of, trip_count, typical_trips, values_in
from loopweave._ir.nesting import Function, all_of, functions_in, ops_in
from loopweave._passes.scalars.partial_results import starting_value
from loopweave._support.symbolic import Dim, ceil_div, linear_coefficient, maximum, minimum, product, symbol, unflatten

_BLOCK = 256
_MAX_UNROLLED_TRIPS = 32
_MAX_UNROLLED_OPS = 2048
# Larger temporaries go to device memory, since they would not stay in registers.
_MAX_PRIVATE_BYTES = 512
_MIN_SHARED_TRIPS = 16
# With fewer points than this, a thread for each leaves most of a GPU idle.
_FEW_POINTS = 512
_LONG_LOOP = 2048


def map_loops_to_gpu(module: ModuleOp) -> None:
    """What is not parallel stays on the host, as do the functions that kernels call."""
    hosts = [f for f in functions_in(module) if f.parent_op() is module and untraced_memref(f) is None]
    on_device = {callee for launch in all_of(gpu.LaunchOp, module) for callee in reachable_functions(launch)}
    for function in sorted(hosts, key=lambda host: -len(reachable_functions(host))):
        if function not in on_device:
            b = Builder(function)
            _wrap_if_serial(b, function)
            _map_nests(b, function)
            on_device.update(f for launch in all_of(gpu.LaunchOp, function) for f in reachable_functions(launch))


def _wrap_if_serial(b: Builder, function: Function) -> None:
    """A function that only computes, and has no parallel nest to show for it, becomes a nest of one point."""
    *ops, terminator = ops_in(function)
    if (
        len(function.body.blocks) > 1
        or terminator.operands
        or all_of(func.CallOp, function)
        or launches_kernels(function)
    ):
        return
    serial = (op for op in ops if not (isinstance(op, ForOp) and is_parallel(op)))
    if any(map(is_marked_parallel, all_of(ForOp, function))) or not any(effects_of(op).accesses for op in serial):
        return
    b.move_before(terminator)
    with b.loop([0], [1], attributes={krnl.PARALLEL: UnitAttr()}) as body:
        # Only the host can report that an assumption broke, and those are tested before all else.
        for op in (op for op in ops if ASSUMED not in op.attributes):
            if not is_pure(op) or any(is_inside(operand, body.op) for operand in op.operands):
                op.detach()
                b.insert(op)


def _map_nests(b: Builder, parent: Operation) -> None:
    for op in ops_in(parent):
        if isinstance(op, ForOp) and is_parallel(op) and not launches_kernels(op):
            if all(_can_be_placed(inner, op) for inner in op.walk() if inner.name in ALLOCATIONS):
                _Mapper(b, box_of(op, is_parallel)).launch()
                continue
            remark(op, "not mapped to threads: it allocates memory of a size that is not known before it runs")
        if not isinstance(op, gpu.LaunchOp):
            _map_nests(b, op)


def _is_movable(allocation: Operation, nest: ForOp) -> bool:
    buffer, is_sized = (
        allocation.results[0],
        not any(is_inside(v, nest) for v in values_in(*allocated_shape(allocation))),
    )
    users = (use.operation for use in buffer.uses if use.operation.name != "memref.dealloc")
    return is_sized and all((access := access_of(user)) and not access.lanes for user in users)


def _can_be_placed(allocation: Operation, nest: ForOp) -> bool:
    return not allocation.operands or _is_movable(allocation, nest)


def _runs_along(loop: ForOp, nest: ForOp) -> int:
    """How many accesses to memory outside the nest move to the next element with each iteration."""
    accesses = (a for op in loop.walk() if (a := access_of(op)) and not is_inside(a.memref, nest))
    index = loop.body.block.args[0]
    return sum(
        types.has_unit_stride(a.memref.type) and linear_coefficient(a.subscripts[-1], index) == 1 for a in accesses
    )


class _Mapper(Copier):
    def __init__(self, builder: Builder, box: list[ForOp]) -> None:
        super().__init__(builder)
        self.box = box
        spans = [span_of(loop) for loop in box]
        self.starts = [functools.reduce(maximum, lowers) for lowers, _, _ in spans]
        ends = [functools.reduce(minimum, uppers) for _, uppers, _ in spans]
        builder.move_before(box[0])
        self.counts = [
            builder.named(maximum(ceil_div(end - start, step_of(loop)), 0))
            for loop, start, end in zip(box, self.starts, ends)
        ]
        self.total = builder.named(product(self.counts))
        self.group_size, self.sharing = self._choose_group()
        self.point: Dim = 0
        self.member: Dim = 0
        self.iteration: Dim | None = None
        """Inside a shared loop, how many iterations this thread has had."""
        self.scratch: set[SSAValue] = set()

    def _choose_group(self) -> tuple[int, Sharing]:
        nest, point = self.box[0], self.box[-1]
        sharing = share_point(point)
        if sharing is not None and all(_is_movable(op, nest) for op in point.walk() if op.name in ALLOCATIONS):
            longest = max(typical_trips(*span_of(loop)) for loop in sharing.loops)
            is_dynamic = any(trip_count(*span_of(loop)) is None for loop in sharing.loops)
            is_few = isinstance(self.total, int) and self.total < _FEW_POINTS
            is_coalesced = sum(_runs_along(loop, nest) for loop in sharing.loops) >= _runs_along(point, nest)
            if longest >= _MIN_SHARED_TRIPS and (is_coalesced or is_few):
                wants_block = longest >= _LONG_LOOP or (is_few and (is_dynamic or longest >= 2 * _BLOCK))
                return _BLOCK if wants_block else SUBGROUP_SIZE, sharing
        return 1, Sharing([], {})

    def _shape_of(self, allocation: Operation) -> list[Dim]:
        """The part of a temporary that one thread holds."""
        split = self.sharing.split_axes.get(allocation.results[0])
        return [
            ceil_div(n, self.group_size) if axis == split else n for axis, n in enumerate(allocated_shape(allocation))
        ]

    def launch(self) -> None:
        b, nest = self.b, self.box[0]
        for op in nest.walk():
            if op.name in ALLOCATIONS and _is_movable(op, nest):
                shape, element = self._shape_of(op), types.element_of(op.results[0].type)
                size = product(shape) * types.bytes_of(element)
                if not isinstance(size, int) or size > _MAX_PRIVATE_BYTES:
                    self.values[op.results[0]] = b.alloc(element, [*shape, self.total * self.group_size])
                    self.scratch.add(op.results[0])
        points = {1: _BLOCK, SUBGROUP_SIZE: 4}.get(self.group_size, 1)
        remark(nest, f"mapped to {'a thread' if self.group_size == 1 else f'{self.group_size} threads'} for each point")
        with b.launch(
            ceil_div(self.total, points), [points] if self.group_size == 1 else [self.group_size, points]
        ) as launch:
            block, _, _, x, y, *_ = map(symbol, launch.args)
            self.member, place = (0, x) if self.group_size == 1 else (x, y if points > 1 else 0)
            self.point = block * points + place
            b.guarded(([self.total - 1 - self.point] if self.total % points != 0 else []), self._copy_point)
        erase(nest)

    def _copy_point(self) -> None:
        for loop, start, position in zip(self.box, self.starts, unflatten(self.point, self.counts)):
            self.indices[loop.body.block.args[0]] = start + position * step_of(loop)
        self.copy_body(self.box[-1].body.block)

    def clone(self, op: Operation) -> None:
        if op.name == "memref.dealloc" or not self.scratch.isdisjoint(op.results):
            return
        if op.name in ALLOCATIONS and op.results[0] in self.sharing.split_axes:
            self.values[op.results[0]] = self.b.alloc(types.element_of(op.results[0].type), self._shape_of(op))
        else:
            super().clone(op)

    def subscripts_of(self, access: Access) -> list[Dim]:
        subscripts = super().subscripts_of(access)
        if access.memref in self.sharing.split_axes:
            assert self.iteration is not None
            subscripts[self.sharing.split_axes[access.memref]] = self.iteration
        return subscripts + ([self.point * self.group_size + self.member] if access.memref in self.scratch else [])

    def copy_access(self, access: Access) -> None:
        is_repeated = (
            self.group_size > 1
            and self.iteration is None
            and access.writes
            and not is_inside(access.memref, self.box[0])
        )
        self.b.guarded(([-self.member] if is_repeated else []), functools.partial(super().copy_access, access))

    def copy_loop(self, loop: ForOp) -> None:
        if loop in self.sharing.loops:
            self._share(loop)
            return
        if _is_short(trip_count(*span_of(loop)), loop):
            loop.attributes[krnl.UNROLL] = UnitAttr()
        super().copy_loop(loop)

    def _share(self, loop: ForOp) -> None:
        b, reductions = self.b, reductions_of(loop) or []
        end = functools.reduce(minimum, map(self.index, span_of(loop)[1]))
        initial = [*map(self.value, loop.inits)]
        starts = [starting_value(b, reduction, value) for reduction, value in zip(reductions, initial)]
        iterations = ceil_div(end, self.group_size)
        marks = {krnl.UNROLL: UnitAttr()} if _is_short(iterations, loop) else {}
        with b.loop([0], [iterations], 1, starts, marks) as body:
            self.iteration = body.indices[0]
            index = self.indices[loop.body.block.args[0]] = self.iteration * self.group_size + self.member
            self.bind(loop.body.block.args[1:], body.carried)

            def iteration() -> Sequence[SSAValue]:
                return [*map(self.value, self.copy_body(loop.body.block))]

            arms, kinds = [iteration, lambda: body.carried], loop.result_types
            body.yields = iteration() if end % self.group_size == 0 else b.choose([end - 1 - index], arms, kinds)
        self.iteration = None
        for reduction, partial, first, result in zip(reductions, body.results, initial, loop.results):
            properties = {"op": Reduction(reduction.kind), "uniform": UnitAttr()}
            name, regions = ("subgroup_reduce", []) if self.group_size == SUBGROUP_SIZE else ("all_reduce", [Region()])
            total = b.create(f"gpu.{name}", [partial], [partial.type], properties, regions).results[0]
            self.values[result] = b.value(reduction.name, total, first, properties=reduction.properties)


def _is_short(trips: Dim | None, loop: ForOp) -> bool:
    """Whether to unroll. It keeps temporaries in registers, and lets loads overlap."""

    def size(op: Operation) -> int:
        return 1 + sum(map(size, ops_in(op))) * (typical_trips(*span_of(op)) if isinstance(op, ForOp) else 1)

    body = sum(map(size, ops_in(loop)))
    return isinstance(trips, int) and trips <= _MAX_UNROLLED_TRIPS and trips * body <= _MAX_UNROLLED_OPS
