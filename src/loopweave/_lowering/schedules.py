"""Picks the kind of schedule for each kernel, and lowers each distinct one once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from xdsl.dialects import func

from loopweave._dispatch.families import Families
from loopweave._dispatch.kernels import Kernel, Launch, Step
from loopweave._dispatch.tile_groups import GroupLaunch, TileGroup, Tiles
from loopweave._graph.folding import static
from loopweave._lowering.cpu.attention import lower_attention
from loopweave._lowering.cpu.cache import lower_append
from loopweave._lowering.cpu.contraction import lower_contraction
from loopweave._lowering.cpu.packed_product import lower_packed_product
from loopweave._lowering.cpu.tables import lower_table
from loopweave._lowering.cpu.tiling import Roles, Tiling, choose_tiling
from loopweave._lowering.gpu.contraction import lower_gpu_contraction
from loopweave._lowering.gpu.tiling import Plan, plan_contraction
from loopweave._lowering.host.weights import Panels, Weights, layout_key
from loopweave._lowering.kernels.contraction import Contraction
from loopweave._lowering.kernels.function import Function, KernelFunction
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
    tensor_cores: bool


@dataclass(frozen=True)
class Lowered:
    op: func.FuncOp
    panels: tuple[dict[int, Panels], ...]
    """For each kernel in it, the layout that it wants for each of its prepacked buffers."""


class Scheduler:
    def __init__(self, target: Target | GpuSchedule, weights: Weights) -> None:
        self._target, self.weights = target, weights
        self._lowered: dict[object, Lowered] = {}
        self._tilings: dict[object, Tiling | None] = {}
        self._families = Families()

    @property
    def functions(self) -> list[func.FuncOp]:
        return [lowered.op for lowered in self._lowered.values()]

    def lower(self, item: Launch | GroupLaunch) -> tuple[Sequence[Launch], Lowered]:
        """With the launches as the function wants to be called."""
        if isinstance(item, GroupLaunch):
            return item.members, self._lower(item.members, item.group)
        launch, plan = in_packed_units(item), None
        if isinstance(self._target, GpuSchedule):
            # On a GPU the schedule also depends on the alignment of a launch's buffers.
            plan = plan_contraction(launch, self._target.gpu, self._target.tensor_cores)
            launch = _with_checked_indices(launch)
        launch = self._families.shared_form(launch)
        return [launch], self._lower([launch], plan=plan)

    def _lower(self, launches: Sequence[Launch], group: TileGroup | None = None, plan: Plan | None = None) -> Lowered:
        tiles = [own for _, own in group.members] if group else [None]
        schedules = [plan or self._tiling(launch, own) for launch, own in zip(launches, tiles)]
        panels = tuple(_panels_of(schedule) if isinstance(schedule, Tiling) else {} for schedule in schedules)
        key = group or launches[0].kernel, plan, tuple(tuple(own.items()) for own in panels)
        if key in self._lowered:
            return self._lowered[key]
        kinds = "+".join(self._kind(launch.kernel, schedule) for launch, schedule in zip(launches, schedules))
        function = Function(f"{kinds}_{len(self._lowered)}", launches, group)
        for launch, own, schedule in zip(launches, tiles, schedules):
            self._lower_kernel(KernelFunction(function, launch, own), schedule)
        return self._lowered.setdefault(key, Lowered(function.finish(), panels))

    def _table(self, kernel: Kernel) -> Step | None:
        return next((step for step in kernel.steps if step.table), None) if isinstance(self._target, Target) else None

    def _tiling(self, launch: Launch, tiles: Tiles | None) -> Tiling | None:
        kernel = launch.kernel
        if not isinstance(self._target, Target) or self._table(kernel) or not (contraction := Contraction.of(kernel)):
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
        if self._table(kernel):
            return "transform"
        if schedule is not None:
            return "contract"
        return "reduce" if kernel.inner else "map"

    def _lower_kernel(self, function: KernelFunction, schedule: Tiling | Plan | None) -> None:
        if function.kernel.is_opaque and (lower := _CPU_KERNELS.get(function.kernel.steps[0].op)):
            assert isinstance(self._target, Target)
            lower(function, self._target)
        elif function.kernel.is_opaque:
            lower_opaque_op(function)
        elif step := self._table(function.kernel):
            lower_table(function, step)
        elif isinstance(schedule, Tiling) and isinstance(self._target, Target):
            lower_contraction(function, schedule, self._target)
        elif isinstance(schedule, Plan) and isinstance(self._target, GpuSchedule):
            lower_gpu_contraction(function, schedule, self._target.gpu)
        else:
            lower_loops(function)


def _with_checked_indices(launch: Launch) -> Launch:
    """A GPU goes on running kernels after one has failed, so even an index of the compiler's may be garbage."""
    steps = (
        replace(step, assert_message="an index is out of range")
        if step.op == "gather" and not step.assert_message
        else step
        for step in launch.kernel.steps
    )
    return replace(launch, kernel=replace(launch.kernel, steps=tuple(steps)))


def _panels_of(tiling: Tiling) -> dict[int, Panels]:
    return _panels(tiling.contraction.kernel, tiling.roles, tiling.width)


def _panels(kernel: Kernel, roles: Roles, width: int) -> dict[int, Panels]:
    if not roles.packed.buffer.prepacked:
        return {}
    axes = sorted((*roles.batch, roles.column))
    shape = static((*(kernel.outer[axis] for axis in axes), *kernel.inner))
    assert shape is not None
    unit = roles.packed.encoding.unit
    return {roles.packed.number: Panels(shape, axes.index(roles.column), len(kernel.inner), width, unit)}
