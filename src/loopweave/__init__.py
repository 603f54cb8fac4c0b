"""loopweave compiles ONNX models to native code."""

import importlib

from loopweave._driver.api import compile
from loopweave._driver.profile import KernelProfile, profile
from loopweave._runtime.model import Model, TensorInfo
from loopweave._support.errors import LoopweaveError
from loopweave._support.version import __version__

__all__ = ["KernelProfile", "LoopweaveError", "Model", "TensorInfo", "__version__", "compile", "profile"]


def __getattr__(name: str) -> object:
    """`loopweave.backend` imports onnx, which is slow, so that waits for its first use."""
    if name != "backend":
        raise AttributeError(f"module 'loopweave' has no attribute {name!r}")
    return importlib.import_module("loopweave.backend")
