"""All that decides what code a kernel gets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import FunctionType

from loopweave._driver.kernels.arguments import leaves_of
from loopweave._frontend.python.interface import ConstantKind, Kind, Step
from loopweave._frontend.python.references import References, references_of
from loopweave._support.errors import LoopweaveError, whole_number
from loopweave._target.cores import MAX_THREADS, threads_to_tile_for
from loopweave._target.cpu import CPU_NAMES, Target, find_target
from loopweave._target.gpu import DEFAULT_GPU, find_gpu
from loopweave._target.names import TARGETS


@dataclass(frozen=True)
class Settings:
    target: str = "cpu"
    threads: int | None = None
    exact: bool = False
    cpu: str = "host"
    gpu: str = DEFAULT_GPU
    cache: bool = True
    schedule: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        for what, value, choices in (("target", self.target, TARGETS), ("cpu", str(self.cpu).lower(), CPU_NAMES)):
            if value not in choices:
                raise LoopweaveError(
                    f"the {what} {value!r} is not supported", hint=f"choose from: {', '.join(choices)}"
                )
        if self.threads is not None:
            whole_number(self.threads, "threads", 1, MAX_THREADS)
        find_gpu(self.gpu)

    @property
    def processor(self) -> Target:
        return replace(find_target(self.cpu), threads=threads_to_tile_for(self.threads))


@dataclass(frozen=True)
class Request:
    function: FunctionType
    kinds: tuple[Kind, ...]
    """Of each of its parameters."""
    settings: Settings

    def references(self) -> References:
        """As they are now."""
        constants = [kind.value for kind in leaves_of(self.kinds) if isinstance(kind, ConstantKind)]
        return references_of(self.function, *constants)
