"""loopweave compiles ONNX models to native code."""

import importlib

from loopweave._driver.api import compile
from loopweave._driver.session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from loopweave._runtime.model import Model, TensorInfo
from loopweave._runtime.saved.file import load
from loopweave._support.errors import LoopweaveError
from loopweave._support.version import __version__
from loopweave._tools.profile import KernelProfile, profile

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "KernelProfile",
    "LoopweaveError",
    "Model",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "TensorInfo",
    "__version__",
    "compile",
    "get_available_providers",
    "get_device",
    "load",
    "profile",
    "set_default_logger_severity",
]


def __getattr__(name: str) -> object:
    """`loopweave.backend` imports onnx, which is slow, so that waits for its first use."""
    if name != "backend":
        raise AttributeError(f"module 'loopweave' has no attribute {name!r}")
    return importlib.import_module("loopweave.backend")
