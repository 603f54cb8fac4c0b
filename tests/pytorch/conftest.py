"""These tests run in the environment that has PyTorch, apart from the others: `make test-pytorch`."""

import os
import sys
import zlib
from pathlib import Path

import pytest
import torch

sys.path.append(str(Path(sys.prefix, "vision")))
try:
    import torchvision
except ImportError:
    pass  # Only the tests of architectures need it.
except RuntimeError:
    # Its extension loads only beside the build of PyTorch that it was made for. Its classifiers need none of that.
    for op in ("nms", "qnms"):
        torch.library.define(f"torchvision::{op}", "(Tensor boxes, Tensor scores, float threshold) -> Tensor")
    import torchvision  # noqa: F401


def pytest_collection_modifyitems(config, items):
    """Of the tests that are marked `long`, one in `$LOOPWEAVE_ONE_IN` runs."""
    one_in = int(os.environ.get("LOOPWEAVE_ONE_IN", 1))
    unwanted = [item for item in items if item.get_closest_marker("long") and zlib.crc32(item.name.encode()) % one_in]
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


@pytest.fixture(autouse=True)
def fresh_start(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LOOPWEAVE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    torch.compiler.reset()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    with torch.no_grad():
        yield


@pytest.fixture
def compiles(monkeypatch):
    """Grows by one with each model that is compiled or loaded."""
    from loopweave._driver.pytorch import parts

    seen, load = [], parts.load_model
    monkeypatch.setattr(parts, "load_model", lambda *given, **named: seen.append(1) or load(*given, **named))
    return seen
