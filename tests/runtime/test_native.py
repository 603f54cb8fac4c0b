"""The runtime's C: the IR that is made from it, and the pool under stress."""

import platform
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from models import compiled, model_of

HERE = Path(__file__).parent
TOOL = runpy.run_path(str(HERE.parents[1] / "tools/build_runtime.py"))


@pytest.mark.parametrize("architecture", TOOL["ARCHITECTURES"])
@pytest.mark.parametrize("part", TOOL["PARTS"])
def test_the_ir_matches_its_source(part, architecture):
    text = TOOL["path_of"](part, architecture).read_text()
    assert TOOL["compile_part"](part, architecture) == text, "run `make runtime`"
    assert str(TOOL["NATIVE"]) not in text and "target-features" not in text


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_the_pool_under_stress(installed, tmp_path, sanitizer):
    flags = [
        "-O1",
        "-g",
        "-w",
        "-pthread",
        f"-fsanitize={sanitizer}",
        "-fno-sanitize-recover=all",
        f"-I{TOOL['NATIVE']}",
    ]
    subprocess.run([installed("gcc"), *flags, HERE / "c/stress.c", "-o", tmp_path / "stress"], check=True)
    # Older sanitizers fail at random under the address randomisation of newer kernels, where that cannot be turned off.
    fixed_addresses = ["setarch", platform.machine(), "-R"]
    if not shutil.which("setarch") or subprocess.run([*fixed_addresses, "true"], capture_output=True).returncode:
        fixed_addresses = []
    done = subprocess.run([*fixed_addresses, tmp_path / "stress"], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_libraries_share_a_pool_and_can_be_unloaded_in_any_order(installed, tmp_path):
    compiled(model_of("float[n] x", "y", "y = Neg(x)")).save(tmp_path / "first.so")
    shutil.copy(tmp_path / "first.so", tmp_path / "second.so")
    subprocess.run([installed("cc"), "-I.", HERE / "c/two_libraries.c", "-ldl"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["./a.out"], cwd=tmp_path, text=True, timeout=60).split() == list("44141")


def test_halves_are_converted_where_the_processor_cannot():
    """Every half, and for the way back, the ties between them and the numbers beside those."""
    cpu = "x86-64-v2" if platform.machine() == "x86_64" else "aarch64"
    body = "y = Cast<to=1>(h) a = Cast<to=10>(f) b = Cast<to=10>(d)"
    model = compiled(model_of("float16[n] h, float[m] f, double[m] d", "y a b", body), cpu=cpu)
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = (halves[:-1].astype(np.float64) + halves[1:]) / 2
        doubles = np.concatenate([halves, ties, ties * (1 + 1e-7), ties * (1 - 1e-7), [65519.9, 65520, 1e300, 1e-300]])
        singles = doubles.astype(np.float32)
        expected = halves.astype(np.float32), singles.astype(np.float16), doubles.astype(np.float16)
        for found, wanted in zip(model.run([halves, singles, doubles]), expected):
            np.testing.assert_array_equal(found, wanted)
