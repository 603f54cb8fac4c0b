"""ONNX ops whose kernels are written in Python."""

import numpy as np
import pytest
from models import assert_close, compiled, emitted, model_of, normal, reference

import loopweave
from loopweave import LoopweaveError
from loopweave._frontend.onnx.custom_ops import CUSTOM_OPS


@pytest.fixture(autouse=True)
def forgetting_ops():
    yield
    CUSTOM_OPS.clear()


def differences(x, out, sums, *, gap=1, scale=1.0):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = (x[i, j + gap] - x[i, j]) * scale
            sums[i] += out[i, j]


def differences_shapes(x, gap):
    return [((x.shape[0], x.shape[1] - gap), x.dtype), (x.shape[:1], x.dtype)]


def copy(x, out):
    for i in range(len(out)):
        out[i] = x[i]


def unary(body="y = local.Op(x)"):
    return model_of("float[n] x", "y", body)


@pytest.mark.sampled(1)
def test_among_other_ops_and_saved(target, tmp_path):
    loopweave.register_op("local", "Differences", differences, differences_shapes)
    body = "t = Transpose(x) p = MatMul(w, t) d, s = local.Differences<gap=2, scale=0.5>(p) y = Relu(d)"
    model = compiled(model_of("float[n,6] x", "y s", body, w=(w := normal(5, 6))), target=target)
    model.save(tmp_path / "model.so")
    for each, n in ((model, 40), (model, 2), (model, 40), (loopweave.load(tmp_path / "model.so"), 9)):
        p = w @ (x := normal(n, 6)).T
        d = (p[:, 2:] - p[:, :-2]) * np.float32(0.5)
        assert_close(each.run([x]), [np.maximum(d, 0), d.sum(1)])
    with pytest.raises(LoopweaveError, match="negative size"):
        model.run([normal(1, 6)])


@pytest.mark.long
def test_after_a_convolution_and_in_a_loop(target):
    def affine(x, bias, out, table=None, mode="add", factors=(1, 1)):
        for index in range(x.shape[1]):
            out[:, index] = x[:, index] * factors[1] + (table[index] if mode == "table" else 0)

    loopweave.register_op("local", "Op", affine, lambda x, bias=None: x)
    start = """c = Conv<pads=[1,1,1,1]>(x, w)
        y = Loop(count, "", c) <body = b (int64 i, bool go, float[n,16,8,8] v) => (bool on, float[n,16,8,8] u) {
            on = Identity(go)"""
    weights = {"w": normal(16, 16, 3, 3), "count": np.int64(3), "t": np.arange(16, dtype="f4").reshape(16, 1, 1)}
    table = f"float[16] {{{', '.join(map(str, range(16)))}}}"
    op = f'local.Op<mode="table", factors=[5, 2], table={table}>'
    ours = model_of("float[n,16,8,8] x", "y z", f"{start} u = {op}(v) }}> z = {op}(c)", **weights)
    plain = f"{start} d = Add(v, v) u = Add(d, t) }}> e = Add(c, c) z = Add(e, t)"
    feeds = {"x": normal(2, 16, 8, 8)}
    expected = reference(model_of("float[n,16,8,8] x", "y z", plain, **weights)).run(None, feeds)
    assert_close(compiled(ours, target=target).run(feeds), expected, 1e-4)


@pytest.mark.long
def test_a_rule_that_branches_and_a_kernel_that_fails():
    loopweave.register_op("local", "Op", copy, lambda x: ((4 if x.shape[0] == 3 else min(x.shape[0], 2),), x.dtype))
    model = compiled(unary())
    assert [model.run([np.arange(n, dtype="f4")])[0].tolist() for n in (1, 5)] == [[0], [0, 1]]
    with pytest.raises(LoopweaveError, match=rf"IndexError: {__file__}:\d+"):
        model.run([normal(3)])


@pytest.mark.long
def test_the_cache_knows_the_kernel():
    for factor in (2, 3):

        def scaled(x, out, by=factor):
            out[:] = x * by

        loopweave.register_op("local", "Op", loopweave.kernel(scaled), lambda x: x)
        assert loopweave.compile(unary()).run([[1.0]])[0].tolist() == [factor]


def test_the_models_own_kernels_stay_as_they_are():
    def kernels(last):
        text = emitted(
            model_of("float[n,8] x", "y", f"p = MatMul(x, w) r = Relu(p) y = {last}", w=normal(8, 8)), "vector"
        )
        return text.split("func.func")[1]

    loopweave.register_op("local", "Op", copy, lambda x: x)
    assert kernels("local.Op(r)") == kernels("CumSum(r, axis) axis = Constant<value_int=0>()")


def returning(x, out):
    return x + 1


@pytest.mark.parametrize(
    ("kernel", "shapes", "body", "message"),
    [
        (copy, lambda x: x.shape, "local.Op(x)", "its shape rule gave"),
        (copy, lambda x: x.size, "local.Op(x)", "its shape rule raised AttributeError"),
        (copy, lambda x: x, "local.Op<k=1>(x)", "unexpected keyword argument 'k'"),
        (copy, lambda x: [x, x], "local.Op(x)", "cannot take 1 inputs, 2 outputs"),
        (lambda x, out: copy(out, x), lambda x: x, "local.Op(x)", "writes to the input 'x'"),
        (returning, lambda x: x, "local.Op(x)", "returns a value"),
    ],
)
@pytest.mark.sampled(3)
def test_mistakes_name_the_node(kernel, shapes, body, message):
    loopweave.register_op("local", "Op", kernel, shapes)
    with pytest.raises(LoopweaveError, match=f"makes 'y'.*{message}"):
        compiled(unary(f"y = {body}"))
