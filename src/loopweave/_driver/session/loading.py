"""Compiles a session's model as its options ask."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopweave._driver import api
from loopweave._driver.cache import recall_host
from loopweave._driver.options import checked_dims, make_options
from loopweave._driver.session.options import DATA_FOLDER, SessionOptions, check_entries
from loopweave._driver.session.process import settings
from loopweave._runtime.gpus import this_gpu
from loopweave._runtime.model import Model
from loopweave._support.errors import LoadCancelled
from loopweave._support.source import open_source
from loopweave._target.gpu import DEFAULT_GPU


def load(path_or_bytes: Any, given: Any, target: str) -> Model:
    """Few sessions need to parse the model here, so `onnx` is imported only for those."""
    source, options = open_source(path_or_bytes), given
    if not isinstance(given, SessionOptions):
        from loopweave._driver.session.foreign import adopted

        options = adopted(given, source)
    check_entries(options._entries)
    _require_wanted(options)
    if folder := options._entries.get(DATA_FOLDER):
        source.folder = Path(folder).absolute()
    source.supplied = {os.path.normpath(name): data for name, data in options._files.items()}
    changes_graph = options._initializers or options._external_initializers or options._denoted_dims
    if changes_graph or (settings.seed is not None and not source.is_mlir):
        from loopweave._driver.session.editing import edited

        source = edited(source, options, settings.seed)
    asked = options.intra_op_num_threads if options.use_per_session_threads else settings.threads
    threads = asked if asked > 0 else None
    recall_host()
    # ONNX Runtime passes over a dimension that the model does not have.
    gpu = this_gpu() if target == "cuda" else DEFAULT_GPU
    compiling = replace(
        make_options(target, "host", None, "fp32", gpu=gpu, threads=threads), optional_dims=checked_dims(options._dims)
    )
    model = api.load_model(source, compiling, threads, cache=True, keeps_source=True)
    _require_wanted(options)
    if options.optimized_model_filepath:
        from loopweave._driver.session.editing import write_model

        write_model(source, options)
    return model


def _require_wanted(options: SessionOptions) -> None:
    if options._is_cancelled:
        raise LoadCancelled("the loading of the model was cancelled")
