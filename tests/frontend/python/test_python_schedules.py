"""`scheduled`: what it does, and what it refuses."""

import numpy as np
import pytest
from python_oracle import assert_agrees

import loopweave
from loopweave import LoopweaveError

A = np.arange(19.0 * 19).reshape(19, 19) % 7


def product(a, b, c):
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            scale = 2 * a[i, k]
            for j in range(b.shape[1]):
                c[i, j] += scale * b[k, j]


def total(a):
    result = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            result += a[i, j]
    return result


def wave(a):
    for i in range(1, len(a)):
        for j in range(len(a) - 1):
            a[i, j] = a[i - 1, j + 1] + 1
    for i in range(len(a)):
        a[i, 0] = 0
        for j in range(1, i):
            a[i, j] = a[i, j - 1] / 2


def tiled(s):
    rows, row = s.block("i", 4)
    columns, column = s.block("j", 8)
    s.permute(rows, columns, "k", row, column)
    s.parallel(rows, columns)
    s.vectorize(column)


def twice_split(s):
    s.unroll(s.block(s.block("k", 8)[1], 2)[1])


@pytest.mark.parametrize(
    ("function", "schedule"),
    [
        (product, tiled),
        (product, twice_split),
        (product, lambda s: s.permute("j", "i")),
        (total, lambda s: s.permute("j", "i")),
        (total, lambda s: s.vectorize("j")),
        (wave, lambda s: (s.parallel("i#2"), s.vectorize("j#1"))),
    ],
)
@pytest.mark.sampled(2)
def test_results_stay(function, schedule):
    arguments = [A.copy() for _ in range(function.__code__.co_argcount)]
    assert_agrees(loopweave.kernel(function).scheduled(schedule), *arguments)


def test_the_loops_are_as_asked():
    text = loopweave.kernel(product).scheduled(tiled).emit("unfused", A, A, A)
    loops = [line.split()[1].strip("%0123456789_") for line in text.splitlines() if "affine.for" in line]
    assert loops == ["i", "j", "k", "i", "j"] and text.count("krnl.parallel") == 2 and "krnl.vector" in text


@pytest.mark.parametrize(
    ("function", "schedule", "problem"),
    [
        (
            wave,
            lambda s: s.permute("j#1", "i#1"),
            "order of loops breaks the dependence from the store at 32:.* load at 32:",
        ),
        (wave, lambda s: s.parallel("i"), "in parallel breaks the dependence"),
        (wave, lambda s: s.vectorize("j#2"), "vectorising this loop breaks the dependence from the store at 36:"),
        (wave, lambda s: s.permute("j#2", "i#2"), "all of the body"),
        (wave, lambda s: s.permute("j#2", "i#1"), "do not lie inside each other"),
        (wave, lambda s: s.unroll("k"), "names the loop 'k'.*: i, j"),
        (wave, lambda s: (s.block("i", 2), s.unroll("i")), "name what block returned"),
        (total, lambda s: s.parallel("i"), "carries values"),
    ],
)
def test_refusals(function, schedule, problem):
    with pytest.raises(LoopweaveError, match=rf"{__file__}:\d+:\d+: error: .*{problem}"):
        loopweave.kernel(function).scheduled(schedule).emit("unfused", A)


def test_an_exact_sum_keeps_its_order():
    with pytest.raises(LoopweaveError, match="changes a carried value"):
        loopweave.kernel(total, exact=True).scheduled(lambda s: s.permute("j", "i")).emit("unfused", A)
