"""The options that decide what code is generated."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from loopweave._support.errors import LoopweaveError
from loopweave._support.symbolic import MAX_DIMENSION
from loopweave._support.target import Target, find_target

TARGETS = ("cpu",)
PRECISIONS = ("fp32",)
STAGES = ("graph", "krnl", "affine", "vector", "llvm", "asm")


@dataclass(frozen=True)
class Options:
    target: Target
    dims: dict[str, int] = field(default_factory=dict)
    fuse: bool = True
    overridden: tuple[str, ...] = ()
    """Inputs that are fed although they have default values."""


def whole_number(value: Any, what: str, least: int, most: int) -> int:
    try:
        if not isinstance(value, bool) and least <= (number := operator.index(value)) <= most:
            return number
    except TypeError:
        pass
    raise LoopweaveError(f"{what} must be a whole number from {least} to {most}, not {value!r}")


def make_options(target: str, cpu: str, dims: Mapping[str, int] | None, precision: str, fuse: bool = True) -> Options:
    for what, value, choices in (("target", target, TARGETS), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise LoopweaveError(f"the {what} {value!r} is not supported", hint=f"choose from: {', '.join(choices)}")
    if not isinstance(dims, Mapping | None):
        raise LoopweaveError(f"dims must map names to sizes, not be a {type(dims).__name__}")
    fixed = {
        str(name): whole_number(size, f"dimension {name!r}", 0, MAX_DIMENSION) for name, size in (dims or {}).items()
    }
    return Options(find_target(cpu), dict(sorted(fixed.items())), bool(fuse))
