"""The larger ops at dynamic sizes and with their rarer options, against ONNX Runtime or NumPy."""

import itertools
import math
import platform

import ml_dtypes
import numpy as np
import pytest
from models import assert_close, check, compiled, model_of, normal, reference
from onnx.helper import np_dtype_to_tensor_dtype

from loopweave import LoopweaveError

IMAGES = [{"n": 1, "h": 5, "w": 7}, {"n": 2, "h": 18, "w": 4}]


@pytest.mark.parametrize(
    ("attributes", "shape"),
    [
        ("strides=[2,2], pads=[1,1,1,1]", (4, 16, 4, 4)),
        ("strides=[2,3], output_padding=[1,2], pads=[0,1,2,0]", (4, 3, 3, 2)),
        ("strides=[2,1], dilations=[2,3], group=2", (4, 3, 3, 2)),
        ('strides=[2,2], auto_pad="SAME_UPPER", group=4', (4, 1, 3, 5)),
        ('strides=[3,2], auto_pad="SAME_LOWER"', (4, 2, 4, 3)),
    ],
)
def test_transposed_convolution(attributes, shape):
    bias = normal(shape[1] * (2 if "group=2" in attributes else 4 if "group" in attributes else 1))
    check(
        model_of("float[n,4,h,w] x", "y", f"y = ConvTranspose<{attributes}>(x, k, b)", k=normal(*shape), b=bias),
        *IMAGES,
    )


@pytest.mark.parametrize(
    "body",
    [
        "p, y = MaxPool<kernel_shape=[3,2], pads=[1,1,1,0], strides=[2,2]>(x)",
        "p, y = MaxPool<kernel_shape=[2,2], storage_order=1, ceil_mode=1, strides=[2,3]>(x)",
        "p, i = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) s = Shape(x) y = MaxUnpool<kernel_shape=[2,2]>(p, i, s)",
        "y = LpPool<kernel_shape=[2,3], p=3, pads=[0,1,0,1]>(x)",
        "y = Hardmax<axis=2>(x)",
        "y = CumSum<exclusive=1, reverse=1>(x, two)",
        "y = MaxRoiPool<pooled_shape=[2,3], spatial_scale=0.5>(x, regions)",
        "y = RoiAlign<output_height=3, output_width=2>(x, boxes, batches)",
        'y = RoiAlign<mode="max", sampling_ratio=2>(x, boxes, batches)',
        'y = RoiAlign<coordinate_transformation_mode="output_half_pixel">(x, boxes, batches)',
        'y = Einsum<equation="bchw,bdhw->bcd">(x, x)',
        'y = Einsum<equation="...ij,...kj,...kl->l...">(x, x, x)',
        'y = Einsum<equation="bwhc">(x)',
        "t = Transpose<perm=[0,1,3,2]>(x) m = MatMul(x, t) s = Sin(m) y = Det(s)",
        "y = ReverseSequence<batch_axis=1, time_axis=0>(x, lengths)",
    ],
)
@pytest.mark.sampled(5)
def test_images(target, body):
    boxes = np.float32([[0, 0, 3, 4], [1.5, -2, 30, 9.2], [2, 2, 2, 2]])
    weights = {
        "two": 2,
        "boxes": boxes,
        "batches": [0] * 3,
        "regions": np.pad(boxes, [(0, 0), (1, 0)]),
        "lengths": [1] * 4,
    }
    check(model_of("float[n,4,h,w] x", "y", body, **weights), *IMAGES, target=target, tolerance=1e-4)


@pytest.mark.parametrize(
    ("mode", "padding", "corners"),
    [
        *itertools.product(["linear", "nearest"], ["zeros", "border", "reflection"], [0, 1]),
        ("cubic", "zeros", 0),
        ("cubic", "reflection", 1),
    ],
)
@pytest.mark.sampled(6)
def test_grid_sample(mode, padding, corners):
    body = f'y = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={corners}>(x, grid)'
    ours = check(model_of("float[n,3,h,w] x, float[n,6,w,2] grid", "y", body), *IMAGES, tolerance=1e-4)
    wild = np.resize(np.float32([np.nan, np.inf, -1e30, 0]), (1, 6, 7, 2))
    assert ours.run([normal(1, 3, 5, 7), wild])[0].shape == (1, 3, 6, 7)


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, 'activations=["Relu", "LeakyRelu"], activation_alpha=[0.3]'),
        ("GRU", 3, "linear_before_reset=0"),
        ("GRU", 3, "linear_before_reset=1"),
        ("LSTM", 4, "clip=0.9"),
        ("LSTM", 4, "input_forget=1"),
    ],
)
@pytest.mark.parametrize("lengths", ["", "lengths"])
@pytest.mark.sampled(3)
def test_recurrent_layers(target, op, gates, attributes, lengths):
    rest, outputs = (", h, p", "y, last, cell") if op == "LSTM" else ("", "y, last")
    body = f'{outputs} = {op}<hidden_size=8, direction="bidirectional", {attributes}>(x, w, r, b, {lengths}, h{rest})'
    weights = {
        "w": normal(2, 8 * gates, 5) / 2,
        "r": normal(2, 8 * gates, 8) / 3,
        "b": normal(2, 16 * gates),
        "p": normal(2, 24),
    }
    model = model_of("float[t,n,5] x, int32[n] lengths, float[2,n,8] h", outputs.replace(",", ""), body, **weights)
    cases = [{"t": 1, "n": 1, "lengths": np.int32([1])}, {"t": 9, "n": 3, "lengths": np.int32([9, 2, 5])}]
    check(model, *cases, target=target, tolerance=1e-4)


@pytest.mark.parametrize("length", [1, 12, 97, 400, 8192, "n"])
@pytest.mark.sampled(2)
def test_fourier_transforms(length):
    body = "y = DFT(x)  back = DFT<inverse=1>(y)  half = DFT<onesided=1>(real)"
    model = compiled(model_of(f"float[2,{length},2] x, float[2,{length},1] real", "y back half", body))
    x = normal(2, 30 if length == "n" else length, 2)
    whole, half = np.fft.fft(x.astype(float) @ [1, 1j]), np.fft.rfft(x[..., 0].astype(float))
    spectra = [np.stack([z.real, z.imag], -1).astype(np.float32) for z in (whole, half)]
    assert_close(model.run([x, x[..., :1]]), [spectra[0], x, spectra[1]], 1e-6)


def test_short_time_fourier_transform():
    model = model_of(
        "float[2,n,1] x", "y", "y = STFT(x, step, window)", step=40, window=np.hanning(128).astype(np.float32)
    )
    check(model, {"n": 128}, {"n": 1000}, tolerance=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "uint64"])
def test_top_k_is_stable(dtype):
    kind = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    model = compiled(model_of(f"{kind}[3,n] x, int64[1] k", "i j", "a, i = TopK<largest=0>(x, k) b, j = TopK(x, k)"))
    for length, count in [(1, 1), (2, 2), (300, 300), (300, 7), (5, 0)]:
        x = np.random.default_rng(length).integers(-20, 20, (3, length)).astype(dtype)
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        assert_close(model.run([x, [count]]), [np.argsort(keys, kind="stable")[:, :count] for keys in (ranks, -ranks)])
    with pytest.raises(LoopweaveError, match="k is more than"):
        model.run([x, [6]])


@pytest.mark.sampled(1)
def test_suppression(target):
    body = """y = NonMaxSuppression(boxes, scores, most, overlap, least)  a = Abs(boxes)
        z = NonMaxSuppression<center_point_box=1>(a, scores, most, overlap)"""
    limits = {"most": [20], "overlap": np.float32([0.2]), "least": np.float32([0.5])}
    model = model_of("float[2,n,4] boxes, float[2,3,n] scores", "y z", body, **limits)
    check(model, {"n": 1}, {"n": 200}, target=target)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_apply_repeated_indices_in_turn(target, reduction):
    body = f"""y = ScatterElements<axis=1, reduction="{reduction}">(x, i, u)
        t = Transpose(i) z = ScatterND<reduction="{reduction}">(x, t, v)"""
    model = model_of("float[9,9] x, int64[2,n] i, float[2,n] u, float[n] v", "y z", body)
    ours = check(model, {"n": 300, "i": np.random.default_rng(0).integers(-9, 9, (2, 300))}, target=target)
    with pytest.raises(LoopweaveError, match="out of range"):
        ours.run([normal(9, 9), [[0], [9]], normal(2, 1), normal(1)])


CODED = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn", "float16"]


@pytest.mark.parametrize("name", CODED)
def test_rounding_to_narrow_floats(name):
    dtype, halves = np.dtype(getattr(ml_dtypes, name, name)), np.arange(2**16).astype(np.uint16).view(np.float16)
    x = halves[~np.isnan(halves)].astype(np.float32)
    x = np.concatenate([x, x * np.float32(1 + 2**-11), x * np.float32(3e-3)])
    body = f"y = Cast<to={np_dtype_to_tensor_dtype(dtype)}, saturate=0>(x)  back = Cast<to=1>(y)"
    # Without F16C, float16 takes the runtime's own conversions.
    cpu = "x86-64-v2" if platform.machine() == "x86_64" else "host"
    y, back = compiled(model_of("float[n] x", "y back", body, opset=24), cpu=cpu).run([x])
    with np.errstate(all="ignore"):
        for found in (y.astype(np.float32), back):
            np.testing.assert_array_equal(found, x.astype(dtype).astype(np.float32))


def test_bfloat16_is_rounded_after_each_op():
    x, w = (t.astype(ml_dtypes.bfloat16) for t in (normal(5, 16), normal(16, 8)))
    body = "t = Transpose(x) u = Transpose(t) p = MatMul(u, w) y = Mul(p, p)"
    (found,) = compiled(model_of("bfloat16[n,16] x", "y", body, w=w)).run([x.astype(np.float32)])
    product = (x.astype(float) @ w.astype(float)).astype(ml_dtypes.bfloat16)
    assert (found.dtype, found.tolist()) == (x.dtype, (product * product).tolist())


def test_gelu_keeps_its_small_results():
    x = np.linspace(-4.5, 6, 999, dtype=np.float32)
    (found,) = compiled(model_of("float[n] x", "y", "y = Gelu(x)")).run([x])
    exact = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    np.testing.assert_allclose(found, exact, rtol=1e-4)
    np.testing.assert_allclose(found, exact, atol=3e-7, rtol=1e-7)


def test_the_log_of_a_sum_of_exponentials():
    model = compiled(
        model_of("float[n,2] x", "y", "e = Exp(x) s = ReduceSum<keepdims=0>(e, last) y = Log(s)", last=[-1])
    )
    x = np.float32([[0, -30], [-50, -51], [0, 0], [3, 0], [np.nan, 0], [-np.inf, -np.inf]])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(model.run([x])[0], np.logaddexp(*x.astype(float).T), rtol=1e-6)


@pytest.mark.sampled(1)
def test_random_numbers(target):
    body = """u = RandomUniformLike<low=2.0, high=6.0, seed=1.0>(x)
        n = RandomNormalLike<mean=1.0, scale=3.0, seed=1.0>(x)
        b = Bernoulli<seed=2.0>(x)  m = Multinomial<sample_size=20000, seed=3.0>(logits)
        d, kept = Dropout<seed=4>(x, ratio, yes)  fresh = RandomNormal<shape=[8]>()"""
    weights = {"logits": np.log(np.float32([[1, 3, 6]])), "ratio": np.float32(0.2), "yes": True}
    model, x = model_of("float[n] x", "u n b m d fresh", body, **weights), np.full(20_000, 0.3, np.float32)
    first, second = (compiled(model, target=target) for _ in range(2))
    *seeded, fresh = first.run([x])
    u, n, b, m, d = seeded
    moments = [u.min(), u.max(), u.mean(), n.mean(), n.std(), np.corrcoef(u, n)[0, 1], np.corrcoef(u[1:], u[:-1])[0, 1]]
    np.testing.assert_allclose(moments, [2, 6, 4, 1, 3, 0, 0], atol=0.06)
    shares = [b.mean(), *np.bincount(m[0]) / m.size, d.mean(), (d == 0).mean()]
    np.testing.assert_allclose(shares, [0.3, 0.1, 0.3, 0.6, 0.3, 0.2], atol=0.012)
    *again, other = second.run([x])
    assert_close(again, seeded, 0)
    assert not np.array_equal(fresh, other) and not np.array_equal(first.run([x])[0], u)


@pytest.mark.parametrize("length", [20, 16])
def test_an_exported_angle_of_a_real_and_negative_bin(length):
    """As PyTorch exports `angle`, it is π only if the imaginary part is positive."""
    body = "s = STFT(x, step, window) i = Gather<axis=3>(s, one) y = Greater(i, zero)"
    window, x = np.hanning(length).astype(np.float32), normal(1, 60, 1) / 10 - 1
    model = model_of("float[1,n,1] x", "s y", body, step=5, window=window, one=1, zero=np.float32(0))
    ours, theirs = compiled(model).run([x]), reference(model).run(None, {"x": x})
    assert_close(ours[:1], theirs[:1])
    assert (ours[1][..., 0] == theirs[1][..., 0]).all() and ours[1][..., 0].all() == (length == 20)
