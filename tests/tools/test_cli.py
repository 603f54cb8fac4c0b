"""The commands `compile`, `run` and `bench`."""

import contextlib
import json
import os
import pty
import subprocess
import sys
import termios

import numpy as np
import onnx
import onnxruntime
import pytest
from models import model_of, normal

AWKWARD = 'a "b"\n\\0 %c */ é'


@pytest.fixture
def path(tmp_path):
    body = "rows = Gather(table, ids) p = MatMul(rows, w) g = Gelu(p) file = Softmax(g)"
    model = model_of("int64[batch,length] ids", "file", body, table=normal(9, 32), w=normal(32, 20))
    model.graph.node[0].name = AWKWARD
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_compile_lists_the_signature(cli, path):
    assert cli("compile", path, "--dim", "batch=2") == (
        0,
        "input 'ids': int64[2, length]\noutput 'file': float32[2, length, 20]\n",
        "",
    )


@pytest.mark.parametrize(
    ("stage", "present", "absent"),
    [
        ("graph", "reduce.dot", "func"),
        ("krnl", "krnl.block", "affine.for"),
        ("affine", "affine.for", "krnl.iterate"),
        ("vector", "affine.vector_load", "math.erf"),
        ("llvm", "fmul contract <8 x float>", "memref"),
        ("asm", "vfmadd", "define void"),
    ],
)
def test_emit(cli, path, stage, present, absent):
    status, text, _ = cli("compile", path, "--emit", stage, "--cpu", "x86-64-v3")
    assert status == 0 and present in text and absent not in text
    assert cli("compile", path, "--emit", stage, "--cpu", "x86-64-v3", "-o", path.with_suffix(".txt")) == (0, "", "")
    assert path.with_suffix(".txt").read_text() == text


@pytest.mark.parametrize("stage", ["affine", "vector"])
def test_mlir_accepts_what_is_emitted(cli, path, stage, mlir_opt):
    text = cli("compile", path, "--emit", stage)[1]
    assert subprocess.run([mlir_opt], input=text, text=True, capture_output=True).stderr == ""


def test_run_with_files(cli, path, tmp_path):
    np.savez(tmp_path / "in.npz", ids=[[1, 2, 3]])
    assert cli("run", path, "--input", tmp_path / "in.npz", "-o", tmp_path / "out.npz") == (
        0,
        "'file': float32[1, 3, 20]\n",
        "",
    )
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["file"].sum(-1), [[1, 1, 1]], rtol=1e-6)


def test_run_makes_up_inputs(cli, path):
    status, text, notes = cli("run", path)
    assert (status, notes) == (0, "made up input 'ids': int64[1, 128]\n")
    assert text.startswith("'file': float32[1, 128, 20]\n[[[")


def test_bench(cli, path):
    status, text, _ = cli("bench", path, "--against", "onnxruntime", "--threads", 1, "--json")
    ours, theirs = json.loads(text)["engines"]
    assert (status, ours["engine"], theirs["engine"]) == (0, "loopweave", "onnxruntime")
    assert ours["median_ms"] > 0 and theirs["error"] < 1e-5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.onnx", "absent.onnx: cannot read"),
        ("run .", "it is a folder"),
        ("run model.onnx --input model.onnx", "cannot read the inputs"),
        ("run model.onnx --input wild.npz", repr(AWKWARD)),
        ("run model.onnx -o nowhere/out.npz", "nowhere/out.npz: No such file"),
        ("run model.onnx --dim batch", "NAME=N"),
        ("run model.onnx --threads 0", "threads must be"),
        ("compile model.onnx --emit prose", "prose"),
        ("bench model.onnx --against abacus", "abacus"),
    ],
)
def test_mistakes_exit_1(cli, path, monkeypatch, arguments, message):
    monkeypatch.chdir(path.parent)
    np.savez("wild.npz", ids=[[9]])
    status, text, errors = cli(*arguments.split())
    assert (status, text) == (1, "") and message in errors


def test_a_npy_file_suits_a_model_with_one_input(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.float32([1, -2]))
    onnx.save(model_of("float[2] x", "y", "y = Neg(x)"), "one.onnx")
    onnx.save(model_of("float[2] x, float[2] z", "y", "y = Add(x, z)"), "two.onnx")
    assert cli("run", "one.onnx", "--input", "x.npy", "-o", "out.npz")[0] == 0
    assert np.load("out.npz")["y"].tolist() == [-1, 2]
    status, _, errors = cli("run", "two.onnx", "--input", "x.npy")
    assert status == 1 and "has 2 inputs" in errors and "savez" in errors


def test_a_file_in_the_ort_format_is_named_as_such(cli, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "model.ort"), 4
    onnxruntime.InferenceSession(model_of("float[2] x", "y", "y = Neg(x)").SerializeToString(), options)
    status, _, errors = cli("run", tmp_path / "model.ort")
    assert status == 1 and ".ort format" in errors and "the .onnx file" in errors


def test_progress_shows_on_a_terminal(path):
    script = (
        f"import loopweave._driver.progress as p, loopweave; p._QUIET_SECONDS = 0; loopweave.compile({str(path)!r})"
    )
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 400))
    subprocess.run([sys.executable, "-c", script], stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"generating machine code" in shown
