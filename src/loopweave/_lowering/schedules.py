"""Picks the kind of schedule for each kernel, and gives each distinct one a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from xdsl.dialects import func
from xdsl.dialects.builtin import UnitAttr

from loopweave._dispatch.families import Families
from loopweave._dispatch.kernels import Kernel, Launch, Step
from loopweave._dispatch.tile_groups import GroupLaunch, TileGroup, Tiles
from loopweave._graph.folding import static
from loopweave._ir.dialects import krnl
from loopweave._lowering.cpu.attention import lower_attention
from loopweave._lowering.cpu.cache import lower_append
from loopweave._lowering.cpu.contraction import lower_contraction
from loopweave._lowering.cpu.packed_product import lower_packed_product
from loopweave._lowering.cpu.tables import lower_table
from loopweave._lowering.cpu.tiling import Roles, Tiling, choose_tiling
from loopweave._lowering.gpu.attention.attention import lower_gpu_attention
from loopweave._lowering.gpu.attention.cache import lower_gpu_append
from loopweave._lowering.gpu.products.contraction import lower_gpu_contraction
from loopweave._lowering.gpu.products.tiling import Plan, plan_contraction
from loopweave._lowering.host.weights import Panels, Weights, layout_key
from loopweave._lowering.kernels.contraction import Contraction
from loopweave._lowering.kernels.function import Function, KernelFunction, argument_types
from loopweave._lowering.kernels.loops import lower_loops
from loopweave._lowering.kernels.opaque_ops import lower_opaque_op
from loopweave._lowering.kernels.packing import in_packed_units
from loopweave._target.cpu import Target
from loopweave._target.gpu import Gpu

# A smaller constant is stored again, in the layout that suits each product best.
_MIN_SHARED_BYTES = 16 << 10
_CPU_KERNELS = {"product": lower_packed_product, "attention": lower_attention, "append": lower_append}
StoredLayouts: TypeAlias = frozenset[tuple[int, str]]
"""The layouts in which a kernel's factors are among the weights already, each with its buffer's number."""


@dataclass(frozen=True)
class GpuSchedule:
    gpu: Gpu
    rounds_to_tf32: bool


@dataclass(frozen=True)
class Scheduled:
    """All that the function of a kernel, or of a tile-and-fuse group, is made from. It is free of the graph."""

    name: str
    launches: tuple[Launch, ...]
    """Without their buffers and sizes."""
    schedules: tuple[Tiling | Plan | None, ...]
    group: TileGroup | None
    target: Target | GpuSchedule

    @cached_property
    def panels(self) -> tuple[dict[int, Panels], ...]:
        """For each kernel, the layout that it wants for each of its prepacked buffers."""
        return tuple(map(_panels_of, self.schedules))

    @property
    def description(self) -> str:
        """The same, in any model, for functions with the same code."""
        return ascii((self.group or self.launches[0].kernel, self.schedules, self.target))

    def declaration(self) -> func.FuncOp:
        op = func.FuncOp.external(self.name, argument_types(self.launches), [])
        op.attributes[krnl.FINAL] = UnitAttr()
        return op

    def lower(self) -> func.FuncOp:
        function = Function(self.name, self.launches, self.group)
        for launch, tiles, schedule in zip(self.launches, _tiles_of(self.group), self.schedules):
            self._lower_kernel(KernelFunction(function, launch, tiles), schedule)
        return function.finish()

    def _lower_kernel(self, function: KernelFunction, schedule: Tiling | Plan | None) -> None:
        if function.kernel.is_opaque:
            self._lower_opaque(function, function.kernel.steps[0].op)
        elif step := _table(function.kernel, self.target):
            lower_table(function, step)
        elif isinstance(schedule, Tiling) and isinstance(self.target, Target):
            lower_contraction(function, schedule, self.target)
        elif isinstance(schedule, Plan) and isinstance(self.target, GpuSchedule):
            lower_gpu_contraction(function, schedule, self.target.gpu)
        else:
            lower_loops(function)

    def _lower_opaque(self, function: KernelFunction, op: str) -> None:
        if isinstance(self.target, Target) and op in _CPU_KERNELS:
            _CPU_KERNELS[op](function, self.target)
        elif isinstance(self.target, GpuSchedule) and op == "attention":
            lower_gpu_attention(function, self.target.gpu)
        elif op == "append":
            lower_gpu_append(function)
        else:
            lower_opaque_op(function)


Announce: TypeAlias = Callable[[Scheduled], None]
"""Is told of each function once, as soon as it is scheduled."""


class Scheduler:
    def __init__(self, target: Target | GpuSchedule, weights: Weights, announce: Announce | None = None) -> None:
        self._target, self.weights, self._announce = target, weights, announce
        self._scheduled: dict[object, Scheduled] = {}
        self._tilings: dict[object, Tiling | None] = {}
        self._families = Families()

    @property
    def functions(self) -> list[Scheduled]:
        return list(self._scheduled.values())

    def schedule(self, item: Launch | GroupLaunch) -> tuple[Sequence[Launch], Scheduled]:
        """With the launches as the function wants to be called."""
        if isinstance(item, GroupLaunch):
            return item.members, self._schedule(item.members, item.group)
        launch, plan = in_packed_units(item), None
        if isinstance(self._target, GpuSchedule):
            # On a GPU the schedule also depends on the alignment of a launch's buffers.
            plan = plan_contraction(launch, self._target.gpu, self._target.rounds_to_tf32)
            launch = _with_checked_indices(launch)
        launch = self._families.shared_form(launch)
        return [launch], self._schedule([launch], None, plan)

    def _schedule(self, launches: Sequence[Launch], group: TileGroup | None, plan: Plan | None = None) -> Scheduled:
        schedules = tuple(plan or self._tiling(launch, own) for launch, own in zip(launches, _tiles_of(group)))
        key = group or launches[0].kernel, plan, tuple(tuple(_panels_of(own).items()) for own in schedules)
        if (found := self._scheduled.get(key)) is not None:
            return found
        kinds = "+".join(self._kind(launch.kernel, schedule) for launch, schedule in zip(launches, schedules))
        name, bare = f"{kinds}_{len(self._scheduled)}", (replace(launch, buffers=(), sizes=()) for launch in launches)
        scheduled = self._scheduled[key] = Scheduled(name, tuple(bare), schedules, group, self._target)
        if self._announce is not None:
            self._announce(scheduled)
        return scheduled

    def _tiling(self, launch: Launch, tiles: Tiles | None) -> Tiling | None:
        kernel = launch.kernel
        if not isinstance(self._target, Target) or _table(kernel, self._target):
            return None
        if (contraction := Contraction.of(kernel)) is None:
            return None
        stored = self._stored_layouts(launch)

        def is_stored(roles: Roles, width: int) -> bool:
            return any((n, layout_key(panels)) in stored for n, panels in _panels(kernel, roles, width).items())

        if (key := (kernel, tiles, stored)) not in self._tilings:
            self._tilings[key] = choose_tiling(contraction, self._target, tiles, is_stored if stored else None)
        return self._tilings[key]

    def _stored_layouts(self, launch: Launch) -> StoredLayouts:
        found: set[tuple[int, str]] = set()
        for number in launch.kernel.factors:
            view = launch.buffers[number]
            if launch.kernel.buffers[number].prepacked and Weights.bytes_of(view, None) >= _MIN_SHARED_BYTES:
                found.update((number, layout) for layout in self.weights.layouts_of(view))
        return frozenset(found)

    def _kind(self, kernel: Kernel, schedule: Tiling | Plan | None) -> str:
        if kernel.is_opaque:
            return kernel.steps[0].op.partition(".")[0]
        if _table(kernel, self._target):
            return "transform"
        if schedule is not None:
            return "contract"
        return "reduce" if kernel.inner else "map"


def _tiles_of(group: TileGroup | None) -> Sequence[Tiles | None]:
    return [tiles for _, tiles in group.members] if group else [None]


def _table(kernel: Kernel, target: Target | GpuSchedule) -> Step | None:
    return next((step for step in kernel.steps if step.table), None) if isinstance(target, Target) else None


def _with_checked_indices(launch: Launch) -> Launch:
    """A GPU goes on running kernels after one has failed, so even an index of the compiler's may be garbage."""
    steps = (
        replace(step, assert_message="an index is out of range")
        if step.op == "gather" and not step.assert_message
        else step
        for step in launch.kernel.steps
    )
    return replace(launch, kernel=replace(launch.kernel, steps=tuple(steps)))


def _panels_of(schedule: Tiling | Plan | None) -> dict[int, Panels]:
    return _panels(schedule.contraction.kernel, schedule.roles, schedule.width) if isinstance(schedule, Tiling) else {}


def _panels(kernel: Kernel, roles: Roles, width: int) -> dict[int, Panels]:
    if not roles.packed.buffer.prepacked:
        return {}
    axes = sorted((*roles.batch, roles.column))
    shape = static((*(kernel.outer[axis] for axis in axes), *kernel.inner))
    assert shape is not None
    unit = roles.packed.encoding.unit
    return {roles.packed.number: Panels(shape, axes.index(roles.column), len(kernel.inner), width, unit)}
