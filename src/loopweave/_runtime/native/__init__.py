"""The runtime's native part. It is written in C, and `make runtime` compiles that to the LLVM IR under ir/."""

from pathlib import Path
from typing import Literal, TypeAlias

Part: TypeAlias = Literal["core", "cuda", "library", "kernel", "kernel_library"]
"""Every model has the core. One for a GPU also has `cuda`, and a saved one `library`.

A kernel written in Python adds `kernel`, and when it is saved has `kernel_library` in place of `library`.
"""


def runtime_ir(part: Part, architecture: str) -> str:
    """A module with no triple, which takes its processor's features from whoever compiles it."""
    return Path(__file__).parent.joinpath("ir", architecture, f"{part}.ll").read_text()
