"""How a model uses the CUDA driver, and what happens when that fails."""

import ctypes.util
import gc
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, normal
from skips import for_hardware

from loopweave import LoopweaveError

W = normal(24, 40)
LAYER = model_of(
    "float[n,24] x", "y", "p = MatMul(x, w) e = Exp(p) s = ReduceSum(e, last) y = Div(e, s)", w=W / 9, last=[1]
)


def check_layer(model, rows, seed=0):
    x = normal(rows, 24, seed=seed)
    weights = np.exp(x.astype(np.float64) @ (W / 9))
    assert_close(model.run([x]), [(weights / weights.sum(1, keepdims=True)).astype(np.float32)])


def test_weights_go_up_once_and_launches_are_replayed(stand_in):
    model, seen = compiled(LAYER, target="cuda"), stand_in.settings
    assert seen.uploaded_bytes == W.nbytes
    for seed in range(5):
        check_layer(model, 7, seed)
    assert (seen.launches, seen.graph_launches, seen.uploaded_bytes) == (2 * 2, 4, W.nbytes + 5 * 7 * 24 * 4)


def test_sizes_may_change_in_any_order(cuda):
    """Buffers grow under recorded graphs, and there are more sizes than graphs are kept for."""
    model = compiled(LAYER, target="cuda")
    for seed, rows in enumerate([3, 3, 3, 50, 3, 3, 50, 0, 0, 0, *range(1, 22), *range(21, 0, -1), 400, 20, 20, 20]):
        check_layer(model, rows, seed)


def test_threads_share_a_model_and_a_gpu(cuda):
    models = [compiled(LAYER, target="cuda") for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: check_layer(models[n % 2], 5 + n % 3, n), range(40)))


def test_a_bad_index_fails_only_its_run(cuda):
    model = compiled(model_of("int64[n] i", "y", "g = Gather(w, i) y = Softmax(g)", w=W), target="cuda")
    for _ in range(3):
        with pytest.raises(LoopweaveError, match=r"Gather.*out of range"):
            model.run([[0, 10**12]])
        assert np.allclose(model.run([[1, -1]])[0].sum(1), 1)


def test_the_cache_serves_cuda(stand_in, monkeypatch):
    compiled(LAYER, target="cuda", cache=True)
    monkeypatch.setattr("loopweave._driver.pipeline.build", None)
    check_layer(compiled(LAYER, target="cuda", cache=True), 5)
    with pytest.raises(TypeError):
        compiled(LAYER, target="cuda", cache=True, precision="tf32")


@pytest.mark.parametrize(
    ("setting", "value", "gpu", "message"),
    [
        ("devices", 0, "sm_80", "no GPU was found"),
        ("capability", 75, "sm_80", "the GPU is too old: it is sm_75, and this code needs sm_80"),
        ("capability", 86, "sm_90", "it is sm_86, and this code needs sm_90"),
        ("memory", 1000, "sm_80", "the GPU is out of memory: it cannot hold another 3840 bytes"),
    ],
)
@pytest.mark.sampled(2)
def test_an_unfit_device(stand_in, setting, value, gpu, message):
    handles = stand_in.settings.handles
    setattr(stand_in.settings, setting, value)
    stand_in.settings.memory += stand_in.settings.used_bytes
    with pytest.raises(LoopweaveError, match=message):
        compiled(LAYER, target="cuda", gpu=gpu)
    assert stand_in.settings.handles == handles


def test_a_model_survives_running_out_of_memory(stand_in):
    stand_in.settings.memory = stand_in.settings.used_bytes + 100_000
    model = compiled(LAYER, target="cuda")
    for _ in range(3):
        with pytest.raises(LoopweaveError, match="the GPU is out of memory"):
            check_layer(model, 300)
        check_layer(model, 10)


@pytest.mark.long
def test_every_call_is_checked_and_nothing_leaks(stand_in):
    """Each call in turn fails, from loading through a direct run and a recording to a replay."""
    seen, handles = stand_in.settings, stand_in.settings.handles
    for call in itertools.count(1):
        seen.calls_until_failure, failures, model = call, 0, None
        for rows in (4, 4, 4, 9, 4):
            try:
                model = model or compiled(LAYER, target="cuda", cache=True)
                check_layer(model, rows)
            except LoopweaveError as error:
                assert "failed: a failure (error 999)" in str(error)
                failures += 1
        del model
        gc.collect(1)
        assert (failures, seen.handles) == (seen.calls_until_failure <= 0, handles)
        if not failures:
            break
    assert call > 30


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_is_told_why_it_cannot_run(cuda):
    model = compiled(LAYER, target="cuda")
    if (child := os.fork()) == 0:
        try:
            check_layer(model, 2)
        except LoopweaveError as error:
            os._exit("after a fork" not in str(error))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    check_layer(model, 2)


def test_without_a_driver_only_emit_works(tmp_path):
    if ctypes.util.find_library("cuda"):
        pytest.skip(for_hardware("this machine has a driver"))
    onnx.save(LAYER, tmp_path / "m.onnx")

    def run(*words):
        command = [sys.executable, "-m", "loopweave", *words, tmp_path / "m.onnx", "--target", "cuda"]
        return subprocess.run(command, capture_output=True, text=True)

    refused, shown = run("run"), run("compile", "--emit", "ptx", "--gpu", "sm_90")
    assert refused.returncode == 1 and refused.stderr.startswith("error: CUDA: no NVIDIA driver was found")
    assert shown.returncode == 0 and ".target sm_90" in shown.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [({"precision": "tf32"}, "needs tensor cores"), ({"target": "cuda", "gpu": "sm_70"}, "unknown or too old")],
)
def test_wrong_options(options, message):
    with pytest.raises(LoopweaveError, match=message):
        compiled(LAYER, **options)
