"""A model holds its weights once, whatever its variants, and however many products read them."""

import pickle

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, normal

import loopweave
from loopweave._driver import pipeline

W, BIAS = normal(128, 200), normal(200)
BROADCASTING = model_of(
    "float[n,128] x, float[m,128] z", "y", "s = Add(x, z) p = MatMul(s, w) y = Add(p, bias)", w=W, bias=BIAS
)
SUMMING = model_of(
    "float[240,128] x, int64[1] axes", "y", "p = MatMul(x, w) b = Add(p, bias) y = ReduceSum(b, axes)", w=W, bias=BIAS
)


def bytes_held(model):
    programs = [each for each in (model._first, *model._variants.values()) if hasattr(each, "segments")]
    return sum({s.data.ctypes.data: s.data.nbytes for program in programs for s in program.segments}.values())


def check_broadcasts(model):
    for n, m in ((7, 7), (1, 300), (50, 1), (1, 1)):
        x, z = normal(n, 128), normal(m, 128, seed=1)
        assert_close(model.run([x, z]), [(x + z) @ W + BIAS])


@pytest.mark.sampled(1)
def test_variants_read_the_weights_of_the_first_compile(target):
    model = compiled(BROADCASTING, target=target)
    before = bytes_held(model)
    check_broadcasts(model)
    assert len(model._variants) == 2 and bytes_held(model) == before


def test_variants_of_a_model_that_has_no_code_at_first():
    model, x = compiled(SUMMING), normal(240, 128)
    for axis in (0, 1, -1, -2):
        assert_close(model.run([x, [axis]]), [(x @ W + BIAS).sum(axis, keepdims=True)], 1e-4)
    assert len(model._variants) == 4 and bytes_held(model) < 1.5 * W.nbytes


def test_a_variant_keeps_the_panels_although_its_own_would_be_wider(cpu):
    """The default of `rows` gives one row, and the feed gives many."""
    source = model_of(
        "float[300,128] x, int64[1] rows", "y", "s = Slice(x, zero, rows) y = MatMul(s, w)", w=W, zero=[0], rows=[1]
    )
    model, x = compiled(source, cpu=cpu), normal(300, 128)
    before = bytes_held(model)
    assert_close(model.run({"x": x}), [x[:1] @ W])
    assert_close(model.run({"x": x, "rows": [300]}), [x @ W])
    assert len(model._variants) == 1 and bytes_held(model) < before + 1024


def test_a_variant_adds_only_what_is_new():
    source = model_of(
        "float[n,128] x, float k",
        "y",
        "v = Mul(bias, k) p = MatMul(x, w) y = Add(p, v)",
        w=W,
        bias=BIAS,
        k=np.float32(2),
    )
    model, x = compiled(source), normal(3, 128)
    before = bytes_held(model)
    assert_close(model.run({"x": x, "k": 3.0}), [x @ W + 3 * BIAS])
    assert_close(model.run({"x": x}), [x @ W + 2 * BIAS])
    assert before + BIAS.nbytes <= bytes_held(model) < before + 2 * BIAS.nbytes


def test_two_products_share_one_constant(cpu):
    model = compiled(
        model_of("float[1,128] x, float[300,128] z", "y v", "y = MatMul(x, w) v = MatMul(z, w)", w=W), cpu=cpu
    )
    assert_close(model.run([normal(1, 128), normal(300, 128)]), [normal(1, 128) @ W, normal(300, 128) @ W])
    assert bytes_held(model) < 1.5 * W.nbytes


def test_the_device_holds_one_copy(stand_in):
    handles = stand_in.settings.handles
    model = compiled(BROADCASTING, target="cuda")
    stand_in.settings.uploaded_bytes = 0
    for n, m in ((1, 2), (2, 1)):
        x, z = normal(n, 128), normal(m, 128)
        assert_close(model.run([x, z]), [(x + z) @ W + BIAS])
    assert stand_in.settings.uploaded_bytes == 2 * 3 * 128 * 4
    del model
    assert stand_in.settings.handles == handles


def test_the_cache_and_a_pickle_keep_the_sharing(tmp_path, monkeypatch):
    onnx.save(BROADCASTING, path := tmp_path / "m.onnx")
    check_broadcasts(first := loopweave.compile(path))
    monkeypatch.setattr(pipeline, "build", lambda *_, **__: pytest.fail("it was compiled again"))
    for model in (loopweave.compile(path), pickle.loads(pickle.dumps(first))):
        check_broadcasts(model)
        assert bytes_held(model) == bytes_held(first)


def test_variants_may_come_from_the_cache_in_another_order(tmp_path):
    onnx.save(SUMMING, path := tmp_path / "m.onnx")
    x = np.ones((240, 128), np.float32)
    for axes in ((0, 1), (1, 0)):
        model = loopweave.compile(path)
        for axis in axes:
            assert_close(model.run([x, [axis]]), [(x @ W + BIAS).sum(axis, keepdims=True)], 1e-4)
