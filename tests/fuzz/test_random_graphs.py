"""Random graphs against ONNX Runtime."""

import pytest
from models import check, check_on_gpu
from random_graphs import RandomGraph
from tiers import draws

COUNT = draws(90)


@pytest.mark.parametrize("seed", range(COUNT))
@pytest.mark.sampled(20)
def test_random_graph(seed):
    check(RandomGraph(seed).model, {"n": 11, "m": 13}, {"n": 1, "m": 32}, tolerance=1e-4, fuse=seed % 4 != 0)


@pytest.mark.parametrize("seed", range(COUNT // 3))
@pytest.mark.sampled(10)
def test_random_graph_with_an_empty_input(seed):
    check(
        RandomGraph(seed, may_be_empty=True).model,
        {"n": 0, "m": 5},
        {"n": 3, "m": 0},
        {"n": 2, "m": 7},
        tolerance=1e-4,
        fuse=seed % 4 != 0,
    )


@pytest.mark.parametrize("seed", range(COUNT // 3))
@pytest.mark.sampled(8)
def test_random_graph_on_cuda(cuda, seed):
    sizes = {"n": 11, "m": 45}, {"n": 1, "m": 32}
    check_on_gpu(cuda, RandomGraph(seed).model, *sizes, tolerance=1e-4, fuse=seed % 4 != 0)


@pytest.mark.parametrize("seed", range(COUNT // 10))
def test_random_graph_on_simt(seed):
    check(RandomGraph(seed).model, {"n": 11, "m": 45}, {"n": 1, "m": 32}, tolerance=1e-4, target="simt")
