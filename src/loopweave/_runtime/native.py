"""The source of the runtime's native part, which is compiled into every model."""

import ctypes
from importlib import resources
from string import Template

from loopweave._support.errors import BackendError

NO_MEMORY = "out of memory"
CUDA_LIBRARY = "libcuda.so.1"
CUDA_PREFIX = "CUDA: "
"""Starts each message that is about the GPU or its driver."""
NO_DRIVER = f"{CUDA_PREFIX}no NVIDIA driver was found ({CUDA_LIBRARY} cannot be loaded)"
_FILES = ("runtime.ll", "halves.ll")
_PAUSES = {
    "x86_64": ("llvm.x86.sse2.pause()", "llvm.x86.sse2.pause()"),
    "aarch64": ("llvm.aarch64.isb(i32)", "llvm.aarch64.isb(i32 15)"),
}


def runtime_source(architecture: str) -> str:
    declared, called = _PAUSES[architecture]
    template = Template("\n".join(resources.files("loopweave._runtime").joinpath(name).read_text() for name in _FILES))
    return template.substitute(declare_pause=f"declare void @{declared}", pause=f"call void @{called}")


def require_cuda_driver() -> None:
    """Spares a compile whose result could not be loaded."""
    try:
        ctypes.CDLL(CUDA_LIBRARY)
    except OSError:
        raise BackendError(NO_DRIVER, hint="install the driver, or use the target 'cpu'") from None


def has_gpu() -> bool:
    try:
        driver, count = ctypes.CDLL(CUDA_LIBRARY), ctypes.c_int()
    except OSError:
        return False
    return not driver.cuInit(0) and not driver.cuDeviceGetCount(ctypes.byref(count)) and count.value > 0
