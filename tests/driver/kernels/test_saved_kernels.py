"""Saved kernels, from Python and from C."""

import gzip
import pickle
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from skips import for_hardware

import loopweave
from loopweave import LoopweaveError

HERE = Path(__file__).parent


def shifted(x, y, by, double=1.0):
    made = np.zeros(len(x), np.int32)
    total = 0.0
    for i in range(len(x)):
        y[i + by] = x[i] * double
        total += x[i]
        made[i] = i + by
    return total, made, y


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(**options):
    loopweave.kernel(shifted, **options).save("shifted.so", np.zeros(4)[::2], np.zeros(2), 0)


def check(loaded):
    for arguments in (
        lambda a: (a[:6:2], a[6:], 1, 2.0),
        lambda a: (a[:3], a[6:], -1, 3),
        lambda a: (a[:5], a, 1),
        lambda a: (a[:3], a[5::2], np.int32(0)),
    ):
        ours, theirs = np.arange(12.0), np.arange(12.0)
        found = loaded(*(given := arguments(ours)))
        np.testing.assert_equal(found, shifted(*arguments(theirs)))
        assert found[2] is given[1] and ours.tolist() == theirs.tolist()
    with pytest.raises(IndexError, match=r"test_saved_kernels\.py:\d+"):
        loaded(np.zeros(3), np.zeros(3), by=1)
    with pytest.raises(LoopweaveError, match="'x' must be a 1-dimensional array of float64"):
        loaded(np.zeros(3, np.float32), np.zeros(3), 0)
    with pytest.raises(LoopweaveError, match="'by' must be a number of the type int64"):
        loaded(np.zeros(3), np.zeros(3), 0.5)


@pytest.mark.sampled(1)
def test_from_python_and_from_c(target, installed):
    save(target=target)
    check(pickle.loads(pickle.dumps(loopweave.load("shifted.so", threads=2))))
    if target != "cuda":
        flags = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-I.", "-fsanitize=address,undefined"]
        subprocess.run([installed("cc"), *flags, HERE.parent / "c/kernel.c", "./shifted.so"], check=True)
        subprocess.run(["./a.out"], check=True, timeout=60)


@pytest.mark.long
def test_loading_needs_no_compiler_and_a_kernel_is_no_model(cli):
    save()
    code = "import sys, loopweave; loopweave.load('shifted.so'); print(*sys.modules)"
    assert {"xdsl", "llvmlite"}.isdisjoint(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "a saved kernel, not a model" in cli("run", "shifted.so")[2]


@pytest.mark.long
def test_what_cannot_be_saved():
    def tail(x):
        return x[1:]

    with pytest.raises(LoopweaveError, match="it returns a view"):
        loopweave.kernel(tail).save("tail.so", np.zeros(3))


@pytest.mark.skipif(platform.machine() != "x86_64", reason=for_hardware("it needs x86-64"))
def test_format_3_still_opens():
    """It is `shifted`, as `save` gives it for x86-64-v2. Never make it anew."""
    Path("old.so").write_bytes(gzip.decompress((HERE.parent / "saved/format-3.so.gz").read_bytes()))
    check(loopweave.load("old.so"))
