"""Runs a function in the interpreter and as a kernel, and compares what they give and what they leave behind.

As a script it does that for a range of random programs: `python tests/support/python_oracle.py FIRST END [TARGET]`.
"""

import copy
import random
import re
import runpy
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
from random_python import RandomPython

import loopweave

FAILURES = (ArithmeticError, AssertionError, IndexError, NameError, TypeError, ValueError)


def outcome_of(function, arguments):
    """The result and the arguments afterwards, or the class of the exception."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments), tuple(arguments)
        except FAILURES as error:
            return type(error)


def difference(expected, found, tolerance=None, *, checks_types=True):
    """What tells them apart, if anything. Floats may differ by `tolerance` of the largest, or by a few roundings."""
    if isinstance(expected, tuple):
        if not isinstance(found, tuple) or len(found) != len(expected):
            return f"{found!r} is not like {expected!r}"
        parts = (difference(*pair, tolerance, checks_types=checks_types) for pair in zip(expected, found))
        return next((f"in item {number}, {part}" for number, part in enumerate(parts) if part), None)
    if not isinstance(expected, np.ndarray | np.generic | int | float | complex) or isinstance(
        found, tuple | type | None
    ):
        return (
            None
            if found is expected or (isinstance(found, str) and found == expected)
            else f"{found!r} is not {expected!r}"
        )
    wanted, got = np.asarray(expected), np.asarray(found)
    is_typed = checks_types and isinstance(expected, np.ndarray | np.generic)
    if wanted.shape != got.shape or (is_typed and wanted.dtype != got.dtype):
        return f"{got.dtype}{list(got.shape)} is not {wanted.dtype}{list(wanted.shape)}"
    if wanted.dtype.kind not in "fc":
        return None if np.array_equal(wanted, got) else f"{found!r} is not {expected!r}"
    tolerance = tolerance or 64 * float(np.finfo(wanted.dtype).eps)
    scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    with warnings.catch_warnings(action="ignore"):
        is_close = np.allclose(got, wanted, rtol=0, atol=tolerance * max(scale, 1), equal_nan=True)
    return None if is_close else f"{found!r} is not {expected!r}"


def assert_agrees(function, *arguments, tolerance=None, **options):
    """Gives the interpreter's outcome. `function` may be a kernel already."""
    kernel = function if isinstance(function, loopweave.Kernel) else loopweave.kernel(function, cache=False, **options)
    expected = outcome_of(kernel.python_function, copy.deepcopy(arguments))
    problem = difference(expected, outcome_of(kernel, copy.deepcopy(arguments)), tolerance)
    assert problem is None, problem
    return expected


class RandomCalls:
    """The arguments of a random program. All of its calls have the same types and layouts."""

    def __init__(self, seed, has_floats):
        self.seed, choices = seed, random.Random(seed)
        dtypes = ("f8", "f8", "f4") if has_floats else ("i8", "i8", "i4", "i4", "i2", "u1")
        common = choices.choice(dtypes)
        self.dtypes = [common if choices.random() < 0.9 else choices.choice(dtypes) for _ in range(5)]
        self.index_type = choices.choice(["i8", "i4"])
        is_plain = choices.random() < 0.7
        self.layouts = [
            "C" if is_plain else choices.choice(["C", "F", "rows", "strided", "reversed"]) for _ in range(5)
        ]
        self.calls = [(choices.choice([5, 8, 11, 17, 24, 33, 40]), False)]
        self.calls += [(choices.choice([0, 1, 2, 3]), False)] if choices.random() < 0.35 else []
        self.calls += [(choices.choice([4, 9, 19]), True)] if choices.random() < 0.25 else []

    def arguments(self, size, overlap, *, is_precise=False):
        choices, numbers = random.Random(self.seed + size), np.random.default_rng(self.seed + size)
        spare = 3 if choices.random() < 0.4 else 0
        shapes = [[size + choices.randint(0, spare) for _ in range(rank)] for rank in (2, 2, 2, 1, 1)]
        arrays, shared = [], {}
        for shape, name, layout in zip(shapes, self.dtypes, self.layouts):
            dtype = np.dtype(np.longdouble if is_precise and name[0] == "f" else name)
            memory = numbers.integers(0 if name[0] == "u" else -3, 5, 4 * (size + 6) ** 2).astype(dtype)
            if overlap and choices.random() < 0.8:
                memory = shared.setdefault(name, memory)
            arrays.append(_laid_out(memory[choices.choice([0, 0, 1, size]) :], shape, layout))
        subscripts = numbers.integers(0, max(size, 1), size).astype(self.index_type)
        subscripts = np.sort(subscripts) if choices.random() < 0.5 else subscripts
        return [*arrays, subscripts, size, choices.choice([-2, -1, 0, 1, 1, 2, 2, 3]), choices.choice([0.5, 2.0, -1.5])]


def _laid_out(memory, shape, layout):
    scales = {"rows": [2, 1][: len(shape)], "strided": [1, 2][-len(shape) :]}.get(layout, [1] * len(shape))
    wide = [size * scale for size, scale in zip(shape, scales)]
    array = memory[: np.prod(wide)].reshape(wide, order="F" if layout == "F" else "C")
    return array[tuple(slice(None, None, -1 if layout == "reversed" else scale) for scale in scales)]


def check_seed(seed, target, folder):
    program = RandomPython(seed)
    (path := Path(folder) / f"program{seed}.py").write_text(program.text)
    function, calls = runpy.run_path(str(path))["program"], RandomCalls(seed, program.has_floats)
    is_exact = seed % 4 == 0
    kernel = loopweave.kernel(function, target=target, exact=is_exact, cache=False, threads=2)
    rounds_to_single = "f4" in calls.dtypes or "float32" in program.text
    tolerance = 1e-300 if is_exact and " @ " not in program.text and ".sum(" not in program.text else None
    tolerance = tolerance or (1e-4 if rounds_to_single else 1e-10)
    # NumPy 2.4 means to copy the source of an overlapping assignment first, but for some views of rank 1 it does not.
    exec(re.sub(r"(\[\.\.\.\] = )(.*)", r"\1copied(\2)", program.text), names := {"copied": copy.copy})
    function = names["program"]
    for call in calls.calls:
        expected = outcome_of(function, calls.arguments(*call))
        problem = difference(expected, outcome_of(kernel, calls.arguments(*call)), tolerance)
        if problem and program.has_floats and tolerance > 1e-300:
            # Where more precision changes the interpreter's own answer, another order of sums may too.
            precise = outcome_of(function, calls.arguments(*call, is_precise=True))
            problem = None if difference(expected, precise, tolerance / 10, checks_types=False) else problem
        assert problem is None, f"seed {seed}, (n, overlap) = {call}, {calls.dtypes}: {problem[:600]}\n{program.text}"


def main(first, end, target="cpu"):
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first), int(end)):
            try:
                check_seed(seed, target, folder)
            except Exception:
                failed.append(seed)
                print(f"seed {seed} fails: {traceback.format_exc(limit=-3)}", flush=True)
    print(f"{int(end) - int(first) - len(failed)} programs agree on {target}; these fail: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
