"""`loopweave.register_op`."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any

from loopweave._driver.kernels.kernel import Kernel
from loopweave._driver.kernels.request import Settings
from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS, CustomOp
from loopweave._frontend.python.references import function_of
from loopweave._support.errors import LoopweaveError


def register_op(domain: str, name: str, kernel: Callable[..., Any], shapes: Callable[..., Any]) -> None:
    """Have the models that are compiled from now on run a Python kernel for the nodes of an ONNX op.

    Args:
        domain: Such as `"com.example"`.
        name: The nodes' `op_type`.
        kernel: A plain function, or one from `loopweave.kernel`, whose `exact` and schedule are kept. It takes the
            inputs, then the outputs, which start as zeros, and the attributes by name.
        shapes: A function that takes the inputs' `shape` and `dtype`, and by name any attributes. It returns
            `(shape, dtype)` or an input, and for several outputs a list of those.

    Raises:
        LoopweaveError: If an argument is wrong.
    """
    if not isinstance(domain, str) or not isinstance(name, str) or not name:
        raise LoopweaveError(f"an op's domain and name are strings, not {domain!r} and {name!r}")
    function = function_of(kernel)
    if function is None or not isinstance(shapes, FunctionType):
        raise LoopweaveError(f"the kernel and the shape rule of the op {name!r} must be Python functions")
    settings = kernel.settings if isinstance(kernel, Kernel) else Settings()
    qualified = name if domain in ("", "ai.onnx") else f"{domain}.{name}"
    CUSTOM_OPS[qualified] = CustomOp(function, shapes, settings.exact, settings.schedule)
