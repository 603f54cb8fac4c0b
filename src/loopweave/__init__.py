"""loopweave compiles ONNX models, and Python functions of plain loops, to native code."""

import importlib
from typing import TYPE_CHECKING

from loopweave._support.errors import LoopweaveError
from loopweave._support.version import __version__

if TYPE_CHECKING:
    from loopweave._driver.api import compile
    from loopweave._driver.kernels.kernel import Kernel, kernel
    from loopweave._driver.kernels.registration import register_op
    from loopweave._driver.language.model import LanguageModel
    from loopweave._driver.loading import load
    from loopweave._runtime.device.arrays import DeviceArray
    from loopweave._runtime.model import Model, TensorInfo
    from loopweave._tools.profile import KernelProfile, profile
    from loopweave.onnxruntime import (
        ExecutionMode,
        GraphOptimizationLevel,
        InferenceSession,
        IOBinding,
        NodeArg,
        OrtValue,
        RunOptions,
        SessionOptions,
        get_available_providers,
        get_device,
        set_default_logger_severity,
    )

__all__ = [
    "DeviceArray",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Kernel",
    "KernelProfile",
    "LanguageModel",
    "LoopweaveError",
    "Model",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "TensorInfo",
    "__version__",
    "compile",
    "get_available_providers",
    "get_device",
    "kernel",
    "load",
    "profile",
    "register_op",
    "set_default_logger_severity",
]

# Each name is imported when it is first used, so that a kernel starts without what only models need.
_HOMES = {
    "_driver.api": ("compile",),
    "_driver.kernels.kernel": ("Kernel", "kernel"),
    "_driver.kernels.registration": ("register_op",),
    "_runtime.device.arrays": ("DeviceArray",),
    "_runtime.model": ("Model", "TensorInfo"),
    "_driver.language.model": ("LanguageModel",),
    "_driver.loading": ("load",),
    "_tools.profile": ("KernelProfile", "profile"),
}
_MODULES = ("backend", "gpu", "onnxruntime")


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return importlib.import_module(f"loopweave.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(f"loopweave.{home}"), name))
    # `import loopweave as ort` offers all of ONNX Runtime's names, though `__all__` lists only the common ones.
    if not name.startswith("_") and name in (stand_in := vars(importlib.import_module("loopweave.onnxruntime"))):
        return stand_in[name]
    raise AttributeError(f"module 'loopweave' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
