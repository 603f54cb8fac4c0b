"""What ONNX Runtime lets a program set, or ask, for the whole process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from loopweave._support.errors import UsageError
from loopweave._support.version import __version__

INTERFACE_VERSION = "1.32.0"
"""The release of ONNX Runtime whose interface this follows."""


@dataclass
class _Settings:
    seed: int | None = None
    threads: int = 0


settings = _Settings()


def set_seed(seed: int) -> None:
    """In sessions that are made from now on, it seeds the random ops that have no seed of their own."""
    settings.seed = int(seed)


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """For sessions whose options turn `use_per_session_threads` off."""
    settings.threads = intra_op_num_threads


def get_version_string() -> str:
    return INTERFACE_VERSION


def get_build_info() -> str:
    return f"loopweave {__version__}, with the interface of ONNX Runtime {INTERFACE_VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def register_execution_provider_library(name: str, path: str) -> None:
    raise UsageError(f"the provider library {name!r} is made for ONNX Runtime, and cannot be loaded")


def has_no_effect(*arguments: Any, **keywords: Any) -> None:
    """There is no log, no telemetry, no allocator to choose and no library to load beforehand."""


@dataclass
class OrtArenaCfg:
    """It has no effect: the compiler plans the memory."""

    def __init__(self, *settings: Any) -> None:
        self.settings = settings
