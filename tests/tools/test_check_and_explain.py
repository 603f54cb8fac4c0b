"""The commands `check` and `explain`."""

import functools
import os
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from models import model_of, normal

import loopweave
from loopweave._frontend.onnx.registry import LOWERINGS
from loopweave._lowering.kernels import function as kernel_function
from loopweave._tools.check import Checker

HOSTILE = '</pre><script>document.title="x"</script><img src=x> & $title \0'


@pytest.fixture
def path(tmp_path):
    body = """[first] p = MatMul(x, w)  [norm] s = Softmax(p)  [second] q = MatMul(s, w)  [curve] t = Tanh(q)
        [flip] g = Neg(t)  [last] y = Add(g, x)  c = Less(x, y) n = NonZero(c)"""
    model = model_of("float[b,48] x", "y n", body, w=normal(48, 48))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    return tmp_path / "model.onnx"


def test_a_right_model_passes(cli, path):
    status, text, _ = cli("check", path)
    assert status == 0 and "'y' agrees" in text and "'n' agrees" in text


def test_a_planted_fault_is_traced_to_its_node(cli, path, monkeypatch):
    (right,) = LOWERINGS["Tanh"]
    monkeypatch.setitem(LOWERINGS, "Tanh", [replace(right, function=lambda x: right.function(x) * 1.01)])
    status, text, _ = cli("check", path)
    assert status == 1 and "'y' differs" in text
    assert "the first to differ is node 'curve' (Tanh)" in text and "its error is 1.0e-02" in text


def test_a_fault_that_shows_only_when_fused_is_traced_too(cli, path, monkeypatch):
    compute = kernel_function.KernelFunction.compute

    def faulty(self, step, point, result):
        is_fused = step.op == "neg" and all(other.output is None for other in self.kernel.steps if other.op == "tanh")
        has_tanh = any(other.op == "tanh" for other in self.kernel.steps)
        return compute(self, replace(step, op="abs") if is_fused and has_tanh else step, point, result)

    monkeypatch.setattr(kernel_function.KernelFunction, "compute", faulty)
    status, text, _ = cli("check", path)
    assert status == 1 and "node 'flip' (Neg)" in text and "only when fused" in text


def test_tracing_shows_few_tensors_at_a_time(cli, tmp_path, monkeypatch):
    chain = " ".join(f"[n{i}] t{i + 1} = {'Tanh' if i == 37 else 'Neg'}(t{i})" for i in range(60))
    onnx.save(model_of("float[8] t0", "t60", chain), tmp_path / "m.onnx")
    (right,) = LOWERINGS["Tanh"]
    monkeypatch.setitem(LOWERINGS, "Tanh", [replace(right, function=lambda x: right.function(x) * 1.01)])
    shown, giving = [], Checker._giving
    monkeypatch.setattr(Checker, "_giving", lambda self, names: shown.append(len(names)) or giving(self, names))
    assert "node 'n37' (Tanh)" in cli("check", tmp_path / "m.onnx")[1]
    assert max(shown) == 2


def test_quantised_tensors_differ_in_steps_of_their_scale(cli, tmp_path, monkeypatch):
    body = "[round] q = QuantizeLinear(x, scale, zero) t = Transpose(q) y = DequantizeLinear(t, scale, zero)"
    graph = model_of("float[2,2] x", "t y", body, scale=np.float32(0.25), zero=np.int8(0))
    onnx.save(graph, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.float32([[0, 0.25], [0.5, 20]]))
    faulty = [
        replace(
            right,
            function=functools.wraps(f := right.function)(lambda x, *rest, f=f, **named: f(x * 1.025, *rest, **named)),
        )
        for right in LOWERINGS["QuantizeLinear"]
    ]
    monkeypatch.setitem(LOWERINGS, "QuantizeLinear", faulty)
    status, text, _ = cli("check", tmp_path / "m.onnx", "--input", tmp_path / "x.npy")
    assert status == 1 and "inf" not in text and "node 'round' (QuantizeLinear)" in text
    assert text.count("up to 2 steps of its scale, in 25% of its elements") == 4


def test_a_model_that_the_peer_refuses(cli, tmp_path):
    onnx.save(model_of("bfloat16[2] x", "y", "y = Sin(x)"), tmp_path / "m.onnx")
    status, _, said = cli("check", tmp_path / "m.onnx")
    assert status == 1 and "ONNX Runtime cannot run it" in said


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def test_the_page_in_a_browser(cli, installed, path, tmp_path):
    model = onnx.load(path)
    model.graph.node[1].name = HOSTILE
    onnx.save(model, path := tmp_path / "<i>.onnx")
    np.savez(tmp_path / "in.npz", x=normal(200, 48))
    assert cli("explain", path, "--input", tmp_path / "in.npz", "-o", tmp_path / "page.html") == (0, "", "")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --disable-dev-shm-usage --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    browser = [installed("chromium"), *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run([*browser, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120)
    page = Page(shown.stdout)
    assert not any(map(page.all, ("script", "img", "link", "i"))) and "<i>.onnx" in page.text
    assert repr(HOSTILE) in page.text
    assert {link["href"] for link in page.all("a")} == {f"#{section['id']}" for section in page.all("section")}
    assert len(page.all("tr")) == len(page.all("section")) + 1 and len(page.all("circle")) >= 3
    for expected in (
        "krnl.iterate",
        "affine.for",
        "affine.vector_load",
        "fmul",
        "fused with the loop at",
        "'curve' (Tanh)",
    ):
        assert expected in page.text


@pytest.mark.parametrize("target", ["cuda", "simt"])
@pytest.mark.sampled(1)
def test_a_profile_and_a_page_for_a_gpu(cuda, cli, tmp_path, target):
    model = model_of("float[20,16] x", "y", "[up] p = MatMul(x, w) [norm] y = Softmax(p)", w=normal(16, 24))
    kernels = loopweave.profile(model, [normal(20, 16)], target=target, seconds=0, cache=False)
    assert [kernel.nodes for kernel in kernels] == [("node 'up' (MatMul)",), ("node 'norm' (Softmax)",)]
    assert all(kernel.milliseconds > 0 and kernel.gflops > 0 for kernel in kernels)
    onnx.save(model, tmp_path / "m.onnx")
    assert cli("explain", tmp_path / "m.onnx", "--target", target, "--no-cache", "-o", tmp_path / "m.html")[0] == 0
    page = (tmp_path / "m.html").read_text()
    assert "gpu.func @contract_0" in page and ("ptx_kernel" in page) == (target == "cuda")
