"""loopweave compiles ONNX models to native code."""

from loopweave._driver.api import compile
from loopweave._runtime.model import Model, TensorInfo
from loopweave._support.errors import LoopweaveError
from loopweave._support.version import __version__

__all__ = ["LoopweaveError", "Model", "TensorInfo", "__version__", "compile"]
