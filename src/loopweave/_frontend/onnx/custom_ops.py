"""The ONNX ops that users have registered. It loads nothing of the compiler, since the cache's key covers them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, Any

from loopweave._frontend.python.references import references_of

if TYPE_CHECKING:
    from loopweave._frontend.python.interface import Step


@dataclass(frozen=True)
class CustomOp:
    function: FunctionType
    shapes: Callable[..., Any]
    exact: bool
    schedule: tuple[Step, ...]

    def digest(self) -> str:
        """Of all that it refers to now."""
        return references_of(self.function, self.shapes, self.exact, repr(self.schedule)).digest.hex()


CUSTOM_OPS: dict[str, CustomOp] = {}
"""By the domain and the name, as `qualified` spells them."""
