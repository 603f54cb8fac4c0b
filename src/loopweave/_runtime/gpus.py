"""Whether this machine has a GPU that the target "cuda" can use."""

from __future__ import annotations

import ctypes
import functools
import os
import sys

from loopweave._runtime import gpu_probe
from loopweave._support.errors import BackendError
from loopweave._target.gpu import DEFAULT_GPU, GPUS, OLDEST_GPU, find_gpu

_PROBE_SECONDS = 60


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(gpu_probe.CUDA_LIBRARY)
    except OSError:
        return None


def require_cuda_driver() -> None:
    """Spares a compile whose result could not be loaded."""
    if _driver() is None:
        problem = f"CUDA: no NVIDIA driver was found ({gpu_probe.CUDA_LIBRARY} cannot be loaded)"
        raise BackendError(problem, hint="install the driver, or use the target 'cpu'")


def _capability() -> int:
    """For a process that is about to use the GPU, since it initialises CUDA."""
    return 0 if (driver := _driver()) is None else gpu_probe.first_capability(driver)


def can_use_gpu() -> bool:
    return _capability() >= find_gpu(OLDEST_GPU).capability


def this_gpu() -> str:
    """For callers that take no `gpu` option: the newest that is known, and that the first GPU can stand for."""
    capability = _capability()
    return next((name for name, gpu in reversed(GPUS.items()) if gpu.capability <= capability), DEFAULT_GPU)


def has_gpu() -> bool:
    """It never initialises CUDA in this process."""
    if (driver := _driver()) is None:
        return False
    is_initialised = driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0
    if is_initialised:
        return can_use_gpu()
    return _ask_another_process(os.environ.get("CUDA_VISIBLE_DEVICES")) >= find_gpu(OLDEST_GPU).capability


@functools.cache
def _ask_another_process(visible_devices: str | None) -> int:
    """The child reads `visible_devices` from its environment. Here it only keys the cache."""
    # A cached kernel starts sooner without this module.
    import subprocess

    command = [sys.executable, "-I", "-S", gpu_probe.__file__]
    try:
        return int(subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=_PROBE_SECONDS))
    except (OSError, subprocess.SubprocessError):
        return 0
