"""Whether this machine has a GPU that the target "cuda" can use."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import sys

from loopweave._runtime import gpu_probe
from loopweave._support.errors import BackendError
from loopweave._target.gpu import DEFAULT_GPU, find_gpu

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


def can_use_gpu() -> bool:
    """For a process that is about to, since it initialises CUDA."""
    driver = _driver()
    return driver is not None and gpu_probe.first_capability(driver) >= find_gpu(DEFAULT_GPU).capability


def has_gpu() -> bool:
    """It never initialises CUDA in this process."""
    if (driver := _driver()) is None:
        return False
    is_initialised = driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0
    if is_initialised:
        return can_use_gpu()
    return _ask_another_process(os.environ.get("CUDA_VISIBLE_DEVICES")) >= find_gpu(DEFAULT_GPU).capability


@functools.cache
def _ask_another_process(visible_devices: str | None) -> int:
    """The child reads `visible_devices` from its environment. Here it only keys the cache."""
    command = [sys.executable, "-I", "-S", gpu_probe.__file__]
    try:
        return int(subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=_PROBE_SECONDS))
    except (OSError, subprocess.SubprocessError):
        return 0
