"""Kernels as people write them compile, agree with the interpreter, and need no more than their fast code."""

import pytest
from python_kernels import CASES, images, npbench, polybench, searches  # noqa: F401  They fill in the cases.
from python_oracle import assert_agrees

from loopweave._driver.kernels import build
from loopweave._frontend.python.interface import Mode


@pytest.mark.parametrize("function", CASES)
@pytest.mark.sampled(4)
def test_agrees(function, monkeypatch):
    modes, compile_kernel = [], build.compile_kernel
    monkeypatch.setattr(
        build, "compile_kernel", lambda request, mode: modes.append(mode) or compile_kernel(request, mode)
    )
    arguments = CASES[function](13)
    is_single = any(getattr(argument, "dtype", None) == "f4" for argument in arguments)
    outcome = assert_agrees(function, *arguments, tolerance=1e-5 if is_single else 1e-9)
    assert isinstance(outcome, tuple) and modes == [Mode.FAST]
