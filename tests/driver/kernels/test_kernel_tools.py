"""`explain`, `emit` and `scheduled`."""

import numpy as np
import pytest

import loopweave
from loopweave import LoopweaveError


def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def doubled(x):
    for i in range(len(x)):
        x[i] *= 2


def test_remarks_stand_under_their_lines():
    lines = loopweave.kernel(doubled).explain(np.zeros(3)).splitlines()
    (loop,) = [n for n, line in enumerate(lines) if line.endswith("|     for i in range(len(x)):")]
    assert lines[loop].split()[0] == str(doubled.__code__.co_firstlineno + 1)
    assert "vector" in " ".join(lines[loop + 1 : -1]) and lines[-1].endswith("x[i] *= 2")


@pytest.mark.parametrize(
    ("options", "stage", "text"),
    [
        ({}, "krnl", "krnl.iterate"),
        ({"target": "cuda"}, "ptx", ".entry"),
        ({}, "affine", "affine.for"),
        ({}, "llvm", "define"),
        ({"cpu": "aarch64"}, "asm", "ret"),
    ],
)
@pytest.mark.sampled(2)
def test_emit(options, stage, text):
    assert text in loopweave.kernel(doubled, **options).emit(stage, x=np.zeros(3))


def test_a_stage_that_does_not_exist():
    with pytest.raises(LoopweaveError, match="no stage 'ptx'"):
        loopweave.kernel(doubled).emit("ptx", np.zeros(3))


@pytest.mark.long
def test_each_schedule_has_its_own_code():
    def tiled(s):
        rows, row = s.block("i", 4)
        s.permute(rows, "k", row, "j")
        s.parallel(rows)

    kernel, a, b = loopweave.kernel(product), np.arange(63.0).reshape(9, 7), np.arange(35.0).reshape(7, 5)
    for each in (kernel, kernel.scheduled(tiled)):
        each(a, b, c := np.zeros((9, 5)))
        np.testing.assert_array_equal(c, a @ b)
    with pytest.raises(LoopweaveError, match=__file__):
        kernel.scheduled(lambda s: s.parallel("k"))(a, b, c)
