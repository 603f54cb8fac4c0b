"""The disk cache of Python kernels, and what a new process has to load."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import sys
import numpy as np
import loopweave

SCALE = {scale}

def helper(v):
    return v {operator} SCALE

@loopweave.kernel({options})
def apply(x):
    for i in range(len(x)):
        x[i] = helper(x[i])

apply(x := np.full(3, 6, "{dtype}"))
print(int(x[0]), *sys.modules)
"""


def run(folder, **changes):
    """The result, and the modules that were loaded."""
    (script := folder / "script.py").write_text(
        SCRIPT.format(**{"scale": 2, "operator": "*", "options": "", "dtype": "f8"} | changes)
    )
    result, *modules = subprocess.check_output([sys.executable, script], text=True).split()
    return int(result), set(modules)


def test_a_new_process_loads_only_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.delenv("LOOPWEAVE_VERIFY")
    result, modules = run(tmp_path)
    assert result == 12 and "xdsl" in modules
    assert modules.isdisjoint({"onnx", "ml_dtypes", "xdsl.dialects.llvm", "loopweave._frontend.onnx.importer"})
    result, modules = run(tmp_path)
    assert result == 12 and modules.isdisjoint({"xdsl", "islpy", "subprocess", "loopweave._runtime.model"})


@pytest.mark.long
def test_the_key_covers_what_the_function_refers_to(tmp_path):
    run(tmp_path)
    changes = [({"scale": 3}, 18), ({"operator": "-"}, 4), ({"dtype": "i4"}, 12), ({"options": "exact=True"}, 12)]
    for change, expected in changes:
        result, modules = run(tmp_path, **change)
        assert result == expected and "xdsl" in modules


@pytest.mark.long
def test_a_damaged_or_unused_cache_costs_only_time(tmp_path):
    folder = Path(os.environ["LOOPWEAVE_CACHE"])
    assert run(tmp_path, options="cache=False")[0] == 12 and not folder.exists()
    run(tmp_path)
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert run(tmp_path)[0] == 12
    assert "xdsl" not in run(tmp_path)[1]
