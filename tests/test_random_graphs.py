"""Random graphs against ONNX Runtime. Set LOOPWEAVE_RANDOM_GRAPHS for a longer run."""

import os

import pytest
from models import check
from random_graphs import RandomGraph


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOOPWEAVE_RANDOM_GRAPHS", "150"))))
def test_random_graph(seed):
    check(RandomGraph(seed).model, {"n": 11, "m": 13}, {"n": 1, "m": 32}, tolerance=1e-4, fuse=seed % 4 != 0)
