"""loopweave compiles ONNX models to native code."""

from loopweave._driver.api import compile
from loopweave._driver.profile import KernelProfile, profile
from loopweave._runtime.model import Model, TensorInfo
from loopweave._support.errors import LoopweaveError
from loopweave._support.version import __version__

__all__ = ["KernelProfile", "LoopweaveError", "Model", "TensorInfo", "__version__", "compile", "profile"]
