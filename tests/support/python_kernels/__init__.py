"""Kernels as people write them. `CASES` gives each one's arguments for a size n."""

import numpy as np

CASES = {}


def case(make):
    def register(function):
        CASES[function] = make
        return function

    return register


def floats(*shape, dtype=np.float64):
    return np.random.default_rng(sum(shape)).random(shape).astype(dtype)


def integers(high, *shape, dtype=np.int64):
    return np.random.default_rng(sum(shape) + high).integers(0, high, shape).astype(dtype)


def dominant(n):
    return floats(n, n) + floats(n, n).T + 2 * n * np.eye(n)
