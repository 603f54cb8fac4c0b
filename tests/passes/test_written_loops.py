"""The benchmark's kernels get the schedules that they are there for, and give the interpreter's results."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from python_oracle import assert_agrees
from random_nests import small_machine

import loopweave

FOLDER = Path(__file__).parents[2] / "benchmarks/loops"
CASES = {
    function.__name__: (function, arguments_for)
    for path in sorted(FOLDER.glob("*.py"))
    for function, (arguments_for, _) in runpy.run_path(str(path))["CASES"].items()
}
REMARKS = {
    "two_products": ["a matrix product"],
    "normal_product": ["fused with the loop", "in chunks", "4 iterations at a time through"],
    "jacobi": ["tiled in time"],
    "sharpen": ["sliding window of 3 rows"],
    "shortest_paths": ["the others depend on", "runs on threads", "vectorised,"],
    "collatz": ["with masks"],
    "histogram": ["in chunks"],
    "covariance": ["a matrix product", "moved inside"],
    "lu": ["moved inside"],
    "transpose": ["tiled 32 x 32"],
    "gravity": ["the one iteration that differs", "vectorised,"],
    "edit_distance": ["skewed"],
    "heat": ["tiled in time"],
    "maxwell": ["tiled in time"],
    "life": ["no test for the edges", "vectorised,"],
    "brighten": ["joined with the loop"],
    "option_prices": ["vectorised,"],
    "normalise_rows": ["rows start in order"],
    "place_of_greatest": ["in chunks", "vectorised,"],
    "running_total": ["not on threads", "not vectorised"],
}


@pytest.mark.parametrize("name", REMARKS)
@pytest.mark.sampled(5)
def test_the_schedule(name):
    function, arguments_for = CASES[name]
    text = loopweave.kernel(function, threads=2).explain(*arguments_for(4))
    assert [remark for remark in REMARKS[name] if remark not in text] == []


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sampled(4)
def test_the_result(name):
    function, arguments_for = CASES[name]
    with small_machine(64 if len(name) % 2 else 32):
        # An orbit near the edge of the set tells every rounding.
        kernel = loopweave.kernel(function, threads=2, cache=False, exact=name == "mandelbrot")
        for size in (3, 10 if name in ("layer", "heat", "option_prices") else 21):
            assert_agrees(kernel, *arguments_for(size), tolerance=1e-4)


def extremes(values, start):
    greatest, place, least = start, -1, start
    for i in range(len(values)):
        if values[i] > greatest:
            greatest, place = values[i], i
        least = min(least, values[i])
    return greatest, place, least


def test_ties_and_nans_in_extremes_split_over_lanes_and_threads():
    values = np.random.default_rng(0).integers(0, 9, 300).astype(float)
    values[::7] = np.nan
    with small_machine(32):
        kernel = loopweave.kernel(extremes, threads=2, cache=False)
        assert "in chunks" in kernel.explain(values, 0.0)
        for start in (4.0, 8.0, np.nan):
            assert_agrees(kernel, values, np.float64(start))


def test_an_exact_product_keeps_its_order():
    function, arguments_for = CASES["two_products"]
    kernel = loopweave.kernel(function, exact=True)
    assert_agrees(kernel, *arguments_for(19), tolerance=1e-300)


def test_a_sum_is_the_same_in_each_run():
    function, arguments_for = CASES["normal_product"]
    kernel, arguments = loopweave.kernel(function, threads=2), arguments_for(400)
    assert len({kernel(*arguments).tobytes() for _ in range(20)}) == 1


@pytest.mark.parametrize("name", ["product", "jacobi", "histogram", "covariance", "mandelbrot", "sparse_product"])
@pytest.mark.long
def test_on_the_other_targets(name, target):
    function, arguments_for = CASES[name]
    assert_agrees(function, *arguments_for(13), tolerance=1e-4, target=target, exact=name == "mandelbrot")
