"""Descriptions of NVIDIA GPUs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from loopweave._support.errors import LoopweaveError
from loopweave._target.cpu import KIB


@dataclass(frozen=True)
class Gpu:
    """Its code also runs on every later GPU, since the driver compiles the PTX."""

    capability: int
    multiprocessors: int
    """Of a large GPU of this generation."""
    fma_lanes: int = 128
    """The rest describes one multiprocessor, and rates are for one cycle."""
    tf32_lanes: int = 512
    half_lanes: int = 1024
    shared_floats: float = 64
    global_floats: float = 8
    memory_latency: float = 600
    resident_threads: int = 512
    """How many threads of a contraction fit its registers."""
    features: tuple[str, ...] = ()
    """A later version of PTX than the first that knows this GPU, where an op needs one."""

    VECTOR_BYTES: ClassVar = 16
    """Of the widest load."""
    MAX_THREADS: ClassVar = 1024
    MAX_BLOCK: ClassVar = (1024, 1024, 64)
    MAX_GRID: ClassVar = (2**31 - 1, 65535, 65535)
    MAX_STATIC_SHARED_BYTES: ClassVar = 48 * KIB
    MAX_LOCAL_BYTES: ClassVar = 512 * KIB
    MAX_PARAMETER_BYTES: ClassVar = 4 * KIB
    LAUNCH_LIMITS: ClassVar = (
        f"{' x '.join(map(str, MAX_GRID))} blocks, each of 1 to {MAX_THREADS} threads with z up to {MAX_BLOCK[2]}"
    )
    triple: ClassVar = "nvptx64-nvidia-cuda"

    @property
    def cpu(self) -> str:
        """LLVM's name for it."""
        return f"sm_{self.capability}"

    @property
    def has_asynchronous_copies(self) -> bool:
        return self.capability >= 80

    @property
    def has_wide_exponents(self) -> bool:
        """Whether its tensor cores take bfloat16 and tf32."""
        return self.capability >= 80

    @property
    def mma_depth(self) -> int:
        """The terms in one tensor-core product of 16-bit floats."""
        return 16 if self.capability >= 80 else 8


_OLDEST = Gpu(75, 40, 64, half_lanes=512, shared_floats=32, features=("+ptx70",))
_GPUS = (_OLDEST, Gpu(80, 108, 64), Gpu(86, 84), Gpu(87, 16), Gpu(89, 128), Gpu(90, 132), Gpu(100, 148), Gpu(120, 170))
GPUS = {gpu.cpu: gpu for gpu in _GPUS}
DEFAULT_GPU, OLDEST_GPU = "sm_80", _OLDEST.cpu


def find_gpu(name: str) -> Gpu:
    if not isinstance(name, str) or name not in GPUS:
        raise LoopweaveError(f"the GPU {name!r} is unknown or too old", hint=f"choose one of {', '.join(GPUS)}")
    return GPUS[name]
