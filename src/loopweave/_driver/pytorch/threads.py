"""Finds PyTorch's OpenMP runtime, whose threads then do our work too. Two pools would spin against each other."""

from __future__ import annotations

import ctypes
import functools

import torch

from loopweave._runtime.native_program import Team


@functools.cache
def pytorchs_team() -> Team | None:
    if not torch.backends.openmp.is_available():
        return None
    library = ctypes.CDLL(torch._C.__file__)
    try:
        functions = library.GOMP_parallel, library.omp_get_thread_num
    except AttributeError:
        return None
    return Team(*(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions))
