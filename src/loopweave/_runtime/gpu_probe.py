"""Asks NVIDIA's driver for the first GPU's compute capability.

Run as a program it prints the answer, which spares the process that wants to know: one that has initialised CUDA
leaves its forks without it. It imports nothing of loopweave's, so that it starts quickly.
"""

import ctypes

CUDA_LIBRARY = "libcuda.so.1"
# From cuda.h.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


def first_capability(driver: ctypes.CDLL) -> int:
    """Such as 90 for sm_90, or 0 if there is no GPU to use. It initialises CUDA."""
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    has_failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    )
    return 0 if has_failed else 10 * major.value + minor.value


if __name__ == "__main__":
    print(first_capability(ctypes.CDLL(CUDA_LIBRARY)))
