"""The GPU kit goes on after a failure, and its models are valid."""

import time
from pathlib import Path

import numpy as np
import pytest
from models import assert_close, compiled, reference

KIT = Path(__file__).parents[2] / "benchmarks/gpu_kit"
TESTS = """
import os
def test_first(): pass
def test_wrong(): assert 1 == 2
def test_crash(): os.abort()
def test_last(): pass
"""


@pytest.fixture(autouse=True)
def in_the_kit(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(KIT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_a_job_that_crashes_or_hangs_keeps_what_it_had_found():
    from jobs import run_job

    Path("job.py").write_text("import os, time\ndef measure(then):\n    yield {'early': 1}\n    eval(then)")
    crashed, hung = (run_job("job", {"then": then}, time.time() + 2) for then in ("os.abort()", "time.sleep(60)"))
    assert crashed["early"] == hung["early"] == 1
    assert "status -6" in crashed["problem"] and hung["problem"] == "it ran out of time"


@pytest.mark.long
def test_the_tests_go_on_after_one_fails_or_crashes():
    from checks import _run_share

    Path("test_it.py").write_text(TESTS)
    tests = [f"test_it.py::test_{name}" for name in ("first", "wrong", "crash", "last")]
    found = _run_share(tests, ["--rootdir=."], time.time() + 120)
    assert [found[test]["outcome"] for test in tests] == ["passed", "failed", "failed", "passed"]


@pytest.mark.parametrize("name", ["gpt2", "vit-base", "resnet50", "mobilenet-v2"])
@pytest.mark.long
def test_onnx_runtime_agrees_on_the_seeded_models(name):
    from seeded_models import build

    net = build(name, np.float32, 2, is_small=True)
    assert_close(compiled(net.model()).run(net.feeds), reference(net.model()).run(None, net.feeds), 1e-4)
