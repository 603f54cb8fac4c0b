"""Picks the kind of schedule for each kernel, and lowers each distinct one once."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from xdsl.dialects import func

from loopweave._graph.folding import static
from loopweave._graph.kernels import Kernel, Launch
from loopweave._lowering.contraction import lower_contraction
from loopweave._lowering.gpu_contraction import lower_gpu_contraction
from loopweave._lowering.gpu_tiling import Plan, plan_contraction
from loopweave._lowering.kernel_function import KernelFunction
from loopweave._lowering.loops import lower_loops
from loopweave._lowering.routines import lower_routine
from loopweave._lowering.tables import lower_table
from loopweave._lowering.tiling import Tiling, choose_tiling
from loopweave._lowering.weights import Panels
from loopweave._lowering.words import in_words
from loopweave._support.target import Gpu, Target


@dataclass(frozen=True)
class GpuSchedule:
    gpu: Gpu
    tensor_cores: bool


@dataclass(frozen=True)
class Lowered:
    op: func.FuncOp
    panels: dict[int, Panels] = field(default_factory=dict)
    """The layout that it wants for each of its prepacked buffers."""


class Scheduler:
    def __init__(self, target: Target | GpuSchedule) -> None:
        self._target = target
        self._lowered: dict[tuple[Kernel, Plan | None], Lowered] = {}

    @property
    def functions(self) -> list[func.FuncOp]:
        return [lowered.op for lowered in self._lowered.values()]

    def lower(self, launch: Launch) -> tuple[Launch, Lowered]:
        """With the launch as the function wants to be called."""
        target, launch = self._target, in_words(launch)
        # On a GPU the schedule also depends on the alignment of a launch's buffers.
        plan = None if isinstance(target, Target) else plan_contraction(launch, target.gpu, target.tensor_cores)
        if (key := (kernel := launch.kernel, plan)) not in self._lowered:
            if kernel.is_routine:
                lower_routine(function := self._function(kernel, kernel.steps[0].op.partition(".")[0]))
                self._lowered[key] = Lowered(function.finish())
            elif isinstance(target, Target):
                self._lowered[key] = self._for_cpu(kernel, target)
            else:
                self._lowered[key] = self._for_gpu(kernel, plan, target.gpu)
        return launch, self._lowered[key]

    def _function(self, kernel: Kernel, kind: str | None) -> KernelFunction:
        return KernelFunction(f"{kind or ('reduce' if kernel.inner else 'map')}_{len(self._lowered)}", kernel)

    def _for_cpu(self, kernel: Kernel, target: Target) -> Lowered:
        if (step := next((step for step in kernel.steps if step.table), None)) is not None:
            lower_table(function := self._function(kernel, "transform"), step)
        elif (tiling := choose_tiling(kernel, target)) is not None:
            lower_contraction(function := self._function(kernel, "contract"), tiling, target)
            return Lowered(function.finish(), _panels(kernel, tiling))
        else:
            lower_loops(function := self._function(kernel, None))
        return Lowered(function.finish())

    def _for_gpu(self, kernel: Kernel, plan: Plan | None, gpu: Gpu) -> Lowered:
        # Kernels go on running after one has failed, so even an index that the compiler computed may be garbage.
        unchecked = [step for step in kernel.steps if step.op == "gather" and not step.complaint]
        steps = (
            replace(step, complaint="an index is out of range") if step in unchecked else step for step in kernel.steps
        )
        function = self._function(replace(kernel, steps=tuple(steps)), "contract" if plan else None)
        lower_loops(function) if plan is None else lower_gpu_contraction(function, plan, gpu)
        return Lowered(function.finish())


def _panels(kernel: Kernel, tiling: Tiling) -> dict[int, Panels]:
    roles, buffer = tiling.roles, kernel.buffers[tiling.roles.packed]
    if not buffer.rearranged:
        return {}
    axes = sorted((*roles.batch, roles.column))
    shape = static((*(kernel.outer[axis] for axis in axes), *kernel.inner))
    assert shape is not None
    return {roles.packed: Panels(shape, axes.index(roles.column), len(kernel.inner), tiling.width, buffer.dtype)}
