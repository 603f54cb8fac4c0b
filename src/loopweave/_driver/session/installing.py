"""Makes a package answer to the name `onnxruntime`, for imports and for `importlib.metadata`."""

from __future__ import annotations

import importlib.machinery
import importlib.metadata
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from loopweave._driver.session.process import INTERFACE_VERSION

NAME = "onnxruntime"
displaced: dict[str, ModuleType] = {}
"""The modules of ONNX Runtime that had been imported."""


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {INTERFACE_VERSION}\nSummary: loopweave's stand-in\n"
        return {"METADATA": metadata, "top_level.txt": f"{NAME}\n"}.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return Path(__file__).parents[2] / path


class _Finder(importlib.metadata.DistributionFinder):
    """It finds no module, and only one distribution."""

    def find_spec(self, *arguments: Any, **keywords: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterable[importlib.metadata.Distribution]:
        name = getattr(context, "name", None)
        return [_Distribution()] if name is None or name.lower() == NAME else []


def install_as_onnxruntime(package: ModuleType) -> None:
    """The submodules that `package` has imported go with it."""
    if sys.modules.get(NAME) is package:
        return
    if theirs := {name: module for name, module in sys.modules.items() if name.partition(".")[0] == NAME and module}:
        warnings.warn("onnxruntime is imported already, and the modules that imported it keep it", stacklevel=3)
    for name in theirs:
        displaced[name] = sys.modules.pop(name)
    # Its quantiser and its other tools are plain Python, which libraries import beside the sessions.
    if (installed := importlib.machinery.PathFinder.find_spec(NAME)) is not None:
        package.__path__ = [*package.__path__, *(installed.submodule_search_locations or ())]
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package.__name__}."):
            sys.modules[NAME + name.removeprefix(package.__name__)] = module
    if next(iter(importlib.metadata.distributions(name=NAME)), None) is None:
        sys.meta_path.append(_Finder())
