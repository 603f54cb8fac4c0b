"""Ops at dynamic and awkward sizes, and the faults that compilers are known for."""

import numpy as np
import onnx
import pytest
from models import assert_close, check, check_on_gpu, compiled, model_of, normal
from onnx import numpy_helper

LENGTHS = [{"n": n} for n in (1, 3, 8, 17, 64, 197)]
BODIES = [
    "y = Softmax(x)",
    "y = Softmax<axis=1>(x)",
    "y = LogSoftmax<axis=0>(x)",
    "y = ReduceMax(x, middle)",
    "y = ReduceSum<keepdims=0>(x, ends)",
    "y = ReduceLogSumExp(x)",
    "i = ArgMax<axis=2>(x) y = Cast<to=1>(i)",
    "y = LpNormalization<axis=1>(x)",
    "y = InstanceNormalization(x, scale, scale)",
    "t = Transpose<perm=[0,2,1]>(x) y = LayerNormalization(t, scale, scale)",
    "t = Transpose<perm=[2,0,1]>(x) e = Tanh(t) y = Flatten(e)",
    "p = Greater(x, zero) q = Not(p) y = Where(q, x, zero)",
    "r = Slice(x, last, lowest, last, last) y = Sub(x, r)",
    "a = Slice(x, middle, highest, last) b = Slice(x, origin, last, last) y = Sub(a, b)",
    "y = Concat<axis=2>(x, x, x)",
    "y = Tile(x, repeats)",
    'y = Pad<mode="edge">(x, pads)',
    'y = Pad<mode="wrap">(x, pads)',
    "y = Pad(x, pads)",
    "y = Trilu<upper=0>(x)",
    "y = AveragePool<kernel_shape=[3], pads=[1,1], strides=[2], ceil_mode=1>(x)",
    "y = AveragePool<kernel_shape=[3], pads=[1,1], strides=[2], ceil_mode=1, count_include_pad=1>(x)",
    "s = Shape(x) k = Gather(s, two) r = Range(nought, k, one) f = Cast<to=1>(r) y = Add(x, f)",
    "s = Shape(x) y = Cast<to=1>(s)",
    "s = Shape(x) f = ConstantOfShape(s) e = Expand(zero, s) y = Sum(f, e, x)",
]


def of_dynamic_length(body):
    lists = {"middle": [1], "ends": [0, -1], "last": [-1], "origin": [0], "lowest": [-(2**63)], "highest": [2**63 - 1]}
    lists |= {"repeats": [2, 1, 3], "pads": [0, 1, 1, 1, 0, 1], "nought": 0, "one": 1, "two": 2}
    return model_of("float[3,20,n] x", "y", body, scale=normal(20), zero=np.float32(0), **lists)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.sampled(35)
def test_dynamic_length(cpu, body):
    check(of_dynamic_length(body), *LENGTHS, cpu=cpu)


@pytest.mark.parametrize("body", BODIES)
def test_dynamic_length_on_cuda(cuda, body):
    check_on_gpu(cuda, of_dynamic_length(body), *LENGTHS, {"n": 300})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("transform", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
@pytest.mark.parametrize(
    "target",
    [{"scales": np.float32([1, 1, 2, 1.5])}, {"scales": np.float32([1, 1, 0.7, 0.5])}, {"sizes": [1, 5, 9, 4]}],
)
@pytest.mark.sampled(6)
def test_resize(mode, transform, target):
    operands = ', "", ""' if "sizes" in target else ', ""'
    body = f'y = Resize<mode="{mode}", coordinate_transformation_mode="{transform}">(x{operands}, {next(iter(target))})'
    check(model_of("float[1,5,h,w] x", "y", body, **target), {"h": 6, "w": 7}, {"h": 10, "w": 2}, tolerance=2e-5)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "int32", "int64", "float16", "double"])
def test_types(kind):
    body = "a = Add(x, z) b = Mul(a, x) c = Less(x, z) d = Abs(b) e = Cast<to=1>(d) f = Cast<to=9>(x)"
    check(model_of(f"{kind}[n] x, {kind}[n] z", "b c d e f", body), {"n": 37}, tolerance=2e-3)


def test_nan_passes_through_comparisons():
    body = "a = Relu(x) b = Max(x, z) c = Min(z, x) d = Clip(x, low, high) e = ReduceMax(x) f = Max(z, nan)"
    model = model_of(
        "float[19] x, float[19] z", "a b c d e f", body, low=np.float32(0), high=np.float32(1), nan=np.float32("nan")
    )
    x, z = normal(19), normal(19, seed=1)
    x[[2, 18]] = z[5] = np.nan
    expected = [
        np.maximum(x, 0),
        np.maximum(x, z),
        np.minimum(x, z),
        np.clip(x, 0, 1),
        x.max(keepdims=True),
        z * np.nan,
    ]
    assert_close(compiled(model).run([x, z]), expected)


def test_variance_survives_a_large_mean():
    x = normal(4, 96) + np.float32(3000)
    wide = x.astype(np.float64)
    expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    model = model_of("float[4,96] x", "y", "y = LayerNormalization(x, g)", g=np.ones(96, np.float32))
    np.testing.assert_allclose(compiled(model).run([x])[0], expected, atol=2e-3)


def test_integer_division_truncates_and_never_traps():
    model = compiled(model_of("int32[5] x, int32[5] d", "q m r", "q = Div(x, d) m = Mod(x, d) r = Mod<fmod=1>(x, d)"))
    found = model.run([[7, -7, 7, -7, -(2**31)], [2, 2, -2, -2, -1]])
    assert [array.tolist() for array in found] == [[3, -3, -3, 3, -(2**31)], [1, 1, -1, -1, 0], [1, -1, 1, -1, 0]]


def test_negative_indices_count_from_the_end():
    model = model_of("float[6,10] x, int64[n] i", "y z", "y = Gather(x, i) z = Gather<axis=1>(x, i)")
    check(model, {"x": normal(6, 10), "i": np.array([-1, 0, -6, 5])})


def test_softmax_before_opset_13_spans_all_trailing_axes():
    check(model_of("float[2,3,5] x", "y", "y = Softmax<axis=1>(x)", opset=11))


def test_every_output_is_its_own_array():
    model = compiled(model_of("float[3] x", "x k y y", "y = Neg(x)", k=np.float32([1, 2])))
    x = normal(3)
    found = model.run([x])
    assert_close(found, [x, np.float32([1, 2]), -x, -x])
    for array in found:
        array[:] = 9
    assert_close(model.run([x]), [normal(3), np.float32([1, 2]), -x, -x])


def test_unrelated_sizes_may_still_broadcast():
    check(
        model_of("float[n,4] x, float[m,4] z", "y", "y = Add(x, z)"),
        *({"n": n, "m": m} for n, m in [(3, 3), (3, 1), (1, 5)]),
    )


def test_squeeze_without_axes_follows_the_run_time_shape():
    check(model_of("float[n,1,4] x", "y", "y = Squeeze(x)"), {"n": 3}, {"n": 1})


def test_default_value_of_an_input_can_be_overridden():
    model = compiled(model_of("float[2] x, float[2] k", "y", "y = Add(x, k)", k=np.float32([1, 2])))
    assert [port.name for port in model.inputs] == ["x"]
    assert model.run({"x": [0, 0]})[0].tolist() == [1, 2]
    assert model.run({"x": [0, 0], "k": [5, 6]})[0].tolist() == [5, 6]


@pytest.mark.parametrize("name", ["cases", "more-cases"])
def test_corpus_of_known_faults(corpus, name):
    sets = sorted((corpus / name).glob("*/test_data_set_*"))
    assert sets
    for folder in sets:
        inputs, outputs = (
            [onnx.load_tensor(file) for file in sorted(folder.glob(f"{role}_*.pb"))] for role in ("input", "output")
        )
        found = compiled(folder.parent / "model.onnx").run(
            {tensor.name: numpy_helper.to_array(tensor) for tensor in inputs}
        )
        assert_close(found, [numpy_helper.to_array(tensor) for tensor in outputs], 1e-4)


@pytest.mark.parametrize(("wide", "narrow"), [("int32", "int8"), ("int32", "int16"), ("int64", "int32")])
@pytest.mark.parametrize("length", [9, 17, 25, 33])
def test_narrowing_one_last_element_spares_its_neighbours(wide, narrow, length):
    """With AVX-512, LLVM can store such an element at its old width, over what lies after it."""
    code = getattr(onnx.TensorProto, narrow.upper())
    # The deeper part of a Concat is written first.
    body = f"a = Mul(x, x) b = Cast<to={code}>(a) c = Abs(z) d = Neg(c) e = Add(d, d) y = Concat<axis=1>(b, e)"
    check(model_of(f"{wide}[3,{length}] x, {narrow}[3,4] z", "y", body))


@pytest.mark.parametrize("rows", [1, 5])
def test_product_over_a_dynamic_size_that_must_be_one(rows):
    check(model_of(f"float[{rows},n,k] x", "y", "y = MatMul(x, w)", w=normal(1, 8)), {"n": 9, "k": 1})
