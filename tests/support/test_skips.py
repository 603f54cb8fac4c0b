"""No test skips silently in CI. These run pytest on a few samples, with this suite's own conftest.py."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SUPPORT = Path(__file__).parent
SAMPLES = """
import pytest
from skips import for_hardware

def test_passing(): assert True
def test_hardware(): pytest.skip(for_hardware("it lacks a flux capacitor"))
@pytest.mark.skipif(True, reason=for_hardware("it lacks a flux capacitor"))
def test_marked_hardware(): pass

def test_called(): pytest.skip("for no reason")
@pytest.mark.skip
def test_marked(): pass
@pytest.mark.parametrize("case", [])
def test_no_cases(case): pass
def test_corpus(corpus): pass
def test_oracle(installed): installed("no-such-oracle")
def test_model(reference_model): reference_model("no-such-model")
"""
FORBIDDEN = {"test_called", "test_marked", "test_no_cases", "test_corpus", "test_oracle", "test_model", "test_module"}


@pytest.mark.parametrize(("ci", "failing", "skipped"), [("1", FORBIDDEN, 2), ("", set(), 2 + len(FORBIDDEN))])
def test_only_hardware_excuses_a_skip_in_ci(tmp_path, ci, failing, skipped):
    (tmp_path / "test_samples.py").write_text(SAMPLES)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    path = os.pathsep.join(filter(None, [str(SUPPORT.parent), str(SUPPORT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "conftest", "-rfE", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "LOOPWEAVE_CORPUS": "", "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert set(re.findall(r"^(?:FAILED|ERROR) (?:\S+::)?(\w+)", done.stdout, re.M)) == failing, done.stdout
    assert f"1 passed, {skipped} skipped" in done.stdout and done.returncode == bool(failing)
