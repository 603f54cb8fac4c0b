"""`loopweave.load`. It needs nothing of the compiler."""

from __future__ import annotations

import os
from typing import Any

from loopweave._runtime.saved.file import open_saved


def load(path: str | os.PathLike[str], threads: int | None = None) -> Any:
    """Load what `Model.save` or `Kernel.save` wrote. The file is machine code, so load only those that you trust.

    Args:
        path: The library.
        threads: By default, the cores that this process may use.

    Returns:
        A `Model`, or for a kernel a callable that takes what its function took.

    Raises:
        LoopweaveError: If the file is not a whole saved model or kernel, or this machine cannot run it.
    """
    saved = open_saved(path, threads)
    if not saved.holds_kernel:
        return saved.load()
    from loopweave._driver.kernels.saved import SavedKernel

    return SavedKernel(saved)
