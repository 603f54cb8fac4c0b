"""The list of stages, the locations of ops, and the remarks of a compile."""

import re
import shlex

import onnx
import pytest
from models import model_of, normal
from networks import small_transformer

from loopweave._driver import pipeline
from loopweave._driver.options import make_options
from loopweave._support.source import open_source


@pytest.fixture
def path(tmp_path):
    """A padded convolution, and then attention over its rows."""
    body = """c = Conv<pads=[1,1,1,1]>(x, w)  r = Relu(c)  s = MatMul(r, k)  p = Softmax(s)  y = MatMul(p, v)"""
    inputs = "float[1,4,n,8] x, float[1,8,8,20] k, float[1,8,20,8] v"
    onnx.save(model_of(inputs, "y", body, w=normal(8, 4, 3, 3)), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("target", ["cpu", "cuda", "simt"])
@pytest.mark.sampled(1)
def test_a_stage_and_the_next_flags_give_the_next_stage(cli, path, tmp_path, monkeypatch, target):
    monkeypatch.delenv("LOOPWEAVE_VERIFY", raising=False)
    listed = cli("compile", path, "--emit", "stages", "--target", target)[1]
    steps = re.findall(r"^(\w+) .*\n +loopweave opt (.*)", listed, re.M)
    assert [name for name, _ in steps[:2]] == ["unfused", "affine"] and len(steps) >= 3
    texts = {
        stage.name: pipeline._text_of(program, False)
        for stage, program in pipeline._through_stages(open_source(path), make_options(target, "host", None, "fp32"))
    }
    assert texts["krnl"] == cli("compile", path, "--emit", "krnl", "--target", target)[1]
    for before, (name, flags) in zip(["krnl", *dict(steps)], steps):
        (tmp_path / "stage.mlir").write_text(texts[before])
        status, text, said = cli("opt", tmp_path / "stage.mlir", *shlex.split(flags))
        assert status == 0, said
        # A message for run time names the line that it stems from, where there is one.
        assert re.sub(r"(?<=\")[^\"\n]*stage.mlir:\d+:\d+: ", "", text) == texts[name], name


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_products_are_blocked_and_permuted_in_krnl(cli, path, target):
    text = cli("compile", path, "--emit", "krnl", "--target", target)[1]
    products = re.findall(r'func.func private @"?contract.*?\n  }', text, re.S)
    assert products and all("krnl.block" in product and "krnl.permute" in product for product in products)
    assert "gpu.launch" not in text


@pytest.mark.parametrize(("target", "stage"), [("cpu", "krnl"), ("cpu", "vector"), ("cuda", "nvvm")])
def test_every_op_names_its_node(path, target, stage):
    options = make_options(target, "host", None, "fp32")
    program = next(program for at, program in pipeline._through_stages(open_source(path), options) if at.name == stage)
    places = {(op.name, str(op.location)) for op in program.module.walk() if op is not program.module}
    assert not [pair for pair in places if not re.match(r'loc\("(node |the node |the graph|the outputs)', pair[1])]


def test_locations_are_shown_when_asked_for(cli, path):
    assert " loc(" not in cli("compile", path, "--emit", "affine")[1]
    assert re.search(
        r'affine.store .* loc\("the node that makes', cli("compile", path, "--emit", "affine", "--locations")[1]
    )


def test_groups_are_listed_with_their_nodes(cli, tmp_path):
    onnx.save(small_transformer(), tmp_path / "m.onnx")
    text = cli("compile", tmp_path / "m.onnx", "--emit", "group")[1]
    assert re.search(r"^group.*\n  kernel .*MatMul.*\n  kernel .*Softmax.*\n  kernel .*MatMul.*\nkernel", text, re.M)


def test_an_unknown_stage(cli, path):
    status, _, said = cli("compile", path, "--emit", "ptx")
    assert status == 1 and "has no stage 'ptx'" in said and "krnl, unfused, affine" in said
