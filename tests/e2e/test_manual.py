"""Runs the manual's examples as they are written. Those in MLIR run with the tests of kernels."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import assert_close, check, compiled, emitted, model_of, normal, reference

import loopweave
from loopweave._driver import passes
from loopweave._frontend.onnx import registry
from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FEEDS = {"input_ids": np.int64([[7, 12, 3]]), "attention_mask": np.int64([[1, 1, 1]])}
ENCODER = model_of(
    "int64[batch,length] input_ids, int64[batch,length] attention_mask",
    "y",
    "e = Gather(table, input_ids) m = Cast<to=1>(attention_mask) p = MatMul(m, e) y = Tanh(p)",
    table=normal(20, 8),
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Sets up the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    onnx.save(ENCODER, "model.onnx")
    np.savez("in.npz", **FEEDS)
    shutil.copytree(ROOT / "examples", "examples")
    return reference(ENCODER).run(None, FEEDS)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/usage.md", "docs/deploying.md", "docs/cuda.md", "docs/onnxruntime.md"]
)
def test_python(expected, cuda, page):
    for code in (code for code in blocks(page, "python") if not code.startswith("@loopweave.kernel")):
        names = {"loopweave": loopweave, "onnx": onnx, "path": "model.onnx", "feeds": FEEDS}
        exec(code, names := names | {"ids": FEEDS["input_ids"], "mask": FEEDS["attention_mask"]})
        assert_close(names["outputs"], expected)


@pytest.mark.parametrize("page", ["README.md", "docs/usage.md", "docs/deploying.md", "docs/kernels.md"])
@pytest.mark.sampled(1)
def test_commands(expected, installed, page):
    installed("cc")
    Path("main.c").write_text("".join(blocks(page, "c")))
    lines = [line for code in blocks(page, "sh") for line in code.splitlines() if not line.startswith(("pip", "make"))]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(["sh", "-ec", "\n".join(lines)], env=os.environ | {"PATH": path}, text=True)
    assert printed
    if "./main" in lines:
        assert float(printed) == pytest.approx(expected[0].flat[0], abs=1e-5)


def test_the_first_kernel(tmp_path):
    (code,) = (code for code in blocks("README.md", "python") if code.startswith("@loopweave.kernel"))
    (tmp_path / "plain.py").write_text(code.partition("\n")[2])
    (tmp_path / "compiled.py").write_text(f"import loopweave\n{code}")
    grids = [[normal(9, 9), normal(9, 9)]]
    grids.append([grid.copy() for grid in grids[0]])
    for name, (a, b) in zip(("plain.py", "compiled.py"), grids):
        runpy.run_path(str(tmp_path / name))["jacobi"](a, b, 3)
    assert_close(*grids)


@pytest.mark.long
def test_python_kernels(cuda, installed, tmp_path, monkeypatch):
    """The examples follow on from each other, and a kernel's source must be in a file."""
    monkeypatch.chdir(tmp_path)
    page = "docs/python-kernels.md"
    Path("manual.py").write_text("\n".join(blocks(page, "python")))
    try:
        runpy.run_path("manual.py")
    finally:
        CUSTOM_OPS.clear()
    installed("cc")
    Path("main.c").write_text("".join(blocks(page, "c")))
    assert subprocess.check_output(["sh", "-ec", "".join(blocks(page, "sh"))], text=True) == "5.000\n"


def test_the_new_op_and_the_new_passes(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(registry.LOWERINGS, "example.Squash", [])
    exec("\n".join(blocks("docs/extending.md", "python")), names := {})
    model = model_of("float[2] x", "y", "y = example.Squash<alpha=2.0>(x)")
    model.opset_import.append(onnx.helper.make_opsetid("example", 1))
    assert compiled(model).run([[2, -6]])[0].tolist() == [0.5, -0.75]

    monkeypatch.setitem(passes.GRAPH_PASSES, "winograd", names["square_by_product"])
    for second, count in (("a", 0), ("x", 1)):
        model = model_of("float[2,3] x", "y", f"a = Abs(x) y = Mul(a, {second})")
        check(model)
        assert emitted(model, "graph").count("map.abs") == count

    monkeypatch.setitem(passes.PASSES, "cancel", passes.PassInfo("", lambda _: [names["cancel_negations"]]))
    body = "%y = arith.negf %x : f32  %z = arith.negf %y : f32  return %y, %z : f32, f32"
    (file := tmp_path / "in.mlir").write_text(f"func.func @f(%x: f32) -> (f32, f32) {{ {body} }}")
    assert "return %y, %x" in cli("opt", file, "--cancel")[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (file or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
