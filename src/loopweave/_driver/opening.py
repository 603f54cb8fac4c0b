"""Opens a model of any kind that users hand over. PyTorch is imported only for its own."""

from __future__ import annotations

import importlib.util
import os
from typing import Any

from loopweave._support.errors import LoopweaveError
from loopweave._support.source import Source, open_source


def open_model(model: Any) -> Source:
    is_archive = isinstance(model, str | os.PathLike) and os.fsdecode(model).lower().endswith(".pt2")
    kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(model).__mro__}
    if "torch.Module" in kinds:
        raise LoopweaveError(
            "a PyTorch module must be exported first", hint="use torch.export.export, or torch.compile"
        )
    if not is_archive and "torch.ExportedProgram" not in kinds:
        return open_source(model)
    if importlib.util.find_spec("torch") is None:
        raise LoopweaveError(f"{model}: reading it needs PyTorch", hint="pip install torch")
    from loopweave._driver.pytorch import exported

    return exported.read_archive(model) if is_archive else exported.read_program(model)
