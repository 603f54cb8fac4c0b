"""Runs the tests of the target "cuda". After a failure or a crash, a new process takes the tests that are left.

This file is also the plug-in by which pytest notes each outcome.
"""

import importlib.util
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jobs import REHEARSES, run_until

FILES = [
    *(f"tests/lowering/test_cuda_{name}.py" for name in ("halves", "attention", "models")),
    *(f"tests/runtime/test_{name}.py" for name in ("device_arrays", "cuda_host")),
    "tests/frontend/python/test_gpu_kernels_in_python.py",
]
PYTORCH = "tests/pytorch/test_on_gpu.py"
# These need the network, or the linker, which is too large to bring.
LEFT_OUT = "not minilm and not saved"
REHEARSED_ONE_IN = 12


def _note(test, outcome, detail=""):
    with open(os.environ["GPU_KIT_OUTCOMES"], "a") as file:
        print(json.dumps([test, {"outcome": outcome, "detail": detail[-1500:]}]), file=file)


def pytest_collectreport(report):
    if report.failed:
        _note(report.nodeid, "failed", report.longreprtext)


def pytest_collection_finish(session):
    # The quick ones come first, since they are a sample of all.
    for item in sorted(session.items, key=lambda item: item.get_closest_marker("long") is not None):
        _note(item.nodeid, "not run")


def pytest_runtest_logstart(nodeid):
    _note(nodeid, "unfinished")


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        _note(report.nodeid, report.outcome, report.longreprtext)


def _pytest(arguments, deadline):
    """The outcomes, and why the process did not end well."""
    with tempfile.NamedTemporaryFile("r") as notes, tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "pytest", "-q", "-x", "--tb=short", "-p", "checks", "-p", "no:cacheprovider"]
        paths = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
        settings = {"GPU_KIT_OUTCOMES": notes.name, "PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        problem = run_until([*command, f"--basetemp={scratch}", *arguments], deadline, env=os.environ | settings)
        return dict(json.loads(line) for line in notes if line.endswith("\n")), problem


def _run_share(tests, flags, deadline):
    found = {}
    while tests and time.time() < deadline:
        outcomes, problem = _pytest([*flags, *tests], deadline)
        for test, own in outcomes.items():
            has_crashed = own["outcome"] == "unfinished" and time.time() < deadline
            if own["outcome"] != "not run":
                found[test] = {"outcome": "failed", "detail": problem} if has_crashed else own
        if (left := [test for test in tests if test not in found]) == tests and time.time() < deadline:
            found[left.pop(0)] = {"outcome": "failed", "detail": problem}
        tests = left
    return found


def run_tests(deadline, workers):
    flags = [] if REHEARSES else ["--real-gpu"]
    listed, _ = _pytest(["--collect-only", "-k", LEFT_OUT, *FILES], deadline)
    tests = [test for test, own in listed.items() if own["outcome"] == "not run"][
        :: REHEARSED_ONE_IN if REHEARSES else 1
    ]
    shares = [(tests[number::workers], flags) for number in range(workers)]
    if importlib.util.find_spec("torch"):
        own_flags = ["--confcutdir", "tests/pytorch"]
        theirs, _ = _pytest(["--collect-only", *own_flags, PYTORCH], deadline)
        listed |= theirs
        shares.append(([test for test, own in theirs.items() if own["outcome"] == "not run"], own_flags))
    with ThreadPoolExecutor(len(shares)) as pool:
        for found in pool.map(lambda share: _run_share(*share, deadline), shares):
            listed |= found
    return listed
