"""ONNX Runtime's Python package, run by loopweave. `install()` makes `import onnxruntime` give it."""

import importlib
import importlib.util
import sys

from loopweave._driver.session.binding import IOBinding
from loopweave._driver.session.installing import NAME as package_name
from loopweave._driver.session.installing import install_as_onnxruntime
from loopweave._driver.session.process import INTERFACE_VERSION, has_no_effect, print_debug_info
from loopweave.onnxruntime import capi
from loopweave.onnxruntime.capi.onnxruntime_pybind11_state import *

__version__ = version = INTERFACE_VERSION
cuda_version = ""
preload_dlls = has_no_effect
# It is one of the exception classes, which only `capi` has, and would hide Python's own from `import *`.
del NotImplemented

_TOOLS = ("datasets", "quantization", "tools", "transformers")


def install() -> None:
    """From now on `import onnxruntime` gives this package. Call it before importing the libraries that do so."""
    install_as_onnxruntime(sys.modules[__name__])


def __getattr__(name: str) -> object:
    # `from onnxruntime import quantization` would otherwise import a second copy, under this package's own name.
    is_installed = sys.modules.get(package_name) is sys.modules[__name__]
    if name in _TOOLS and is_installed and importlib.util.find_spec(f"{package_name}.{name}"):
        return importlib.import_module(f"{package_name}.{name}")
    raise AttributeError(f"loopweave's stand-in for ONNX Runtime has no attribute {name!r}")
