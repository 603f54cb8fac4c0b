"""Sizes that depend on data, and inputs that decide the structure of the code."""

import numpy as np
import onnx
import pytest
from models import check, compiled, emitted, model_of, normal

import loopweave
from loopweave import LoopweaveError

LIMITS = [{"n": n, "limit": np.float32(limit)} for n, limit in [(6, 0), (6, 9), (1, -9), (50, 0.5), (6, -9)]]
CONSTANTS = {"w": normal(4, 20), "first": [0], "last": [-1], "zero": 0, "one": 1, "four": [4], "three": np.float32(3)}


@pytest.mark.parametrize(
    "body",
    [
        "p = NonZero(mask) t = Transpose(p) g = GatherND(x, t) y = Softmax(g)",
        "k = Compress<axis=0>(x, rows) p = MatMul(k, w) y = Relu(p)",
        "k = Compress<axis=0>(x, rows) c = Concat<axis=0>(k, x, k) y = ReduceMax(c, first)",
        "k = Compress(x, rows) u = Unsqueeze(k, last) y = Sub(u, k)",
        "r = Range(zero, count, one) y = Mul(r, r)",
        "r = Range(count, zero, back) y = Neg(r)",
        "f = Cast<to=1>(count) r = Range(limit, f, three) y = Sin(r)",
        "s = Concat<axis=0>(counts, four) f = ConstantOfShape(s) y = MatMul(f, w)",
        "s = Concat<axis=0>(counts, four) r = ReduceSum(x, first) y = Expand(r, s)",
        "y = Slice(x, first, counts)",
        "e = Neg(counts) y = Slice(x, e, four, last, last)",
        "y, i = TopK<axis=0>(x, counts)",
        "s = Concat<axis=0>(counts, counts) y = Tile(x, s)",
        "e = Neg(counts) s = Concat<axis=0>(counts, first, e, counts) y = Pad(x, s, limit)",
        "r = Round(x) u, a, b, c = Unique<sorted=0>(r) g = Gather(c, b) y = Concat<axis=0>(a, g)",
        "r = Sign(x) u, a, b, c = Unique<axis=0>(r) y = Gather(u, b)",
    ],
)
@pytest.mark.sampled(7)
def test_the_graph_goes_on_after_a_size_is_found(target, builds, body):
    start = """mask = Greater(x, limit)  column = Gather<axis=1>(mask, zero)  rows = Identity(column)
        ones = Cast<to=7>(rows)  counts = ReduceSum(ones)  count = Squeeze(counts)"""
    model = model_of("float[n,4] x, float limit", "y", f"{start} {body}", back=-2, **CONSTANTS)
    check(model, *LIMITS, target=target)
    assert len(builds) == 1


def test_a_fed_shape_may_hold_zeros_and_a_minus_one():
    model = model_of("float[2,3,4] x, int64[3] s", "y", "t = Transpose(x) r = Reshape(t, s) y = Softmax(r)")
    ours = check(model, *({"s": s} for s in ([0, -1, 2], [24, 1, 1], [-1, 0, 0], [1, 1, -1])))
    for shape in ([5, 5, 1], [-1, -1, 4], [-2, 3, -4], [2**40, 1, 1], [2**31 - 1] * 3):
        with pytest.raises(LoopweaveError, match=r"\(Reshape\)"):
            ours.run([normal(2, 3, 4), shape])


def test_found_sizes_broadcast_when_one_is_1():
    model = model_of("float[4] x, bool[4] a, bool[4] b", "y", "p = Compress(x, a) q = Compress(x, b) y = Sub(p, q)")
    masks = [np.arange(4) < count for count in range(5)]
    ours = check(
        model, *({"a": masks[a], "b": masks[b][::-1]} for a, b in [(3, 3), (1, 4), (2, 1), (1, 1), (0, 1), (0, 0)])
    )
    with pytest.raises(LoopweaveError, match="cannot broadcast"):
        ours.run([normal(4), masks[2], masks[3]])


def test_the_known_parts_of_a_shape_stay_known():
    model = model_of("int64[1] k", "y", "s = Concat<axis=0>(four, k, four) y = ConstantOfShape(s)", four=[4])
    first, middle, last = compiled(model).outputs[0].shape
    assert (first, type(middle), last) == (4, str, 4)


@pytest.mark.parametrize(
    ("shape", "message"),
    [([-1, 1, 1], "negative"), ([2**31 - 1] * 3, "too large for any memory"), ([2**22, 2**22, 4], "out of memory")],
)
def test_a_bad_size_is_an_error(shape, message):
    model = compiled(model_of("int64[3] s", "y", "y = ConstantOfShape(s)"))
    with pytest.raises(LoopweaveError, match=message):
        model.run([shape])
    assert model.run([[1, 2, 3]])[0].shape == (1, 2, 3)


def test_structural_inputs_compile_once_for_each_value(builds):
    model = model_of("float[n,3,4] x, int64[k] axes", "y", "y = ReduceSum<keepdims=0>(x, axes)")
    check(model, *({"n": n, "axes": axes} for n in (2, 5) for axes in ([0], [2, 1], [-1])))
    assert len(builds) == 4
    with pytest.raises(LoopweaveError, match=r"(?s)'axes' must be known.*make input 'axes' an initializer"):
        emitted(model, "graph")


def test_structure_cannot_come_from_the_data():
    body = "i = ArgMax(x) y = ReduceSum(x, i)"
    with pytest.raises(LoopweaveError, match="depends on the model's data"):
        compiled(model_of("float[1000] x", "y", body))
    with pytest.raises(LoopweaveError, match="over 256 elements"):
        compiled(model_of("float[n] x", "y", body)).run([normal(1000)])


def test_an_input_needs_no_declared_shape(tmp_path):
    model = model_of("float[1] x", "y", "y = Softmax(x)")
    model.graph.input[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "m.onnx")
    for _ in range(2):
        ours = loopweave.compile(tmp_path / "m.onnx")
        assert ours.inputs[0].shape is None
        for shape in [(4,), (2, 5), (3, 2)]:
            np.testing.assert_allclose(ours.run([np.ones(shape)])[0], np.full(shape, 1 / shape[-1]), rtol=1e-6)


def test_a_profile_covers_the_steps_of_the_host():
    model = model_of("float[n] x", "y", "p = NonZero(x) y = Neg(p)")
    assert "measure" in [kernel.name for kernel in loopweave.profile(model, [normal(9)], seconds=0)]
