"""The runtime's native part. It is written in C, and `make runtime` compiles that to the LLVM IR under ir/."""

from importlib import resources
from typing import Literal, TypeAlias

Part: TypeAlias = Literal["core", "cuda", "library"]
"""Every model has the core. One for a GPU also has `cuda`, and a saved one `library`."""


def runtime_ir(part: Part, architecture: str) -> str:
    """A module with no triple, which takes its processor's features from whoever compiles it."""
    return resources.files(__package__).joinpath("ir", architecture, f"{part}.ll").read_text()
