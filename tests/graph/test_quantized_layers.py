"""What keeps a quantised or float16 network fast and accurate from one layer to the next."""

import re

import numpy as np
import pytest
from models import assert_close, check, compiled, emitted, model_of, normal, reference
from quantized import integers

from loopweave._graph.passes import integer_products, winograd
from loopweave._lowering import schedules

F = np.float32


def exact_convolution(x, w, zero, w_zero, window):
    """ONNX Runtime's own may saturate, so the oracle is its convolution in float32, which is exact at this size."""
    centred = w.astype(F) - w_zero.reshape(-1, *[1] * (w.ndim - 1))
    oracle = reference(model_of(f"float{list(x.shape)} x", "y", f"y = Conv{window}(x, w)", w=centred))
    return oracle.run(None, {"x": x - F(zero)})[0].astype(np.int32)


@pytest.mark.parametrize(
    ("channels", "filters", "group"), [(1, 5, 1), (3, 16, 1), (4, 7, 1), (6, 9, 1), (32, 32, 32), (5, 10, 5), (8, 6, 2)]
)
@pytest.mark.parametrize("types", ["uint8 int8", "int8 uint8", "uint8 uint8"])
@pytest.mark.parametrize("taps", [1, 3])
@pytest.mark.sampled(8)
def test_convolution_is_exact_for_any_channels_and_zeros(kind, channels, filters, group, types, taps):
    first, second = types.split()
    x, w = integers(first, 2, channels, 6, 19), integers(second, filters, channels // group, taps, taps)
    zero, w_zero = np.array(100, first), integers(second, filters) * (second == "uint8")
    window = f"<pads=[1,1,2,0], strides=[2,1], group={group}>"
    model = model_of(
        f"{first}[n,{channels},h,19] x", "y", f"y = ConvInteger{window}(x, w, z, u)", w=w, z=zero, u=w_zero
    )
    assert_close(compiled(model).run([x]), [exact_convolution(x, w, zero, w_zero, window)])


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.sampled(4)
def test_depthwise_convolution_on_each_processors_tiles(cpu, dtype):
    x, w, window = integers(dtype, 1, 48, 5, 11), integers("int8", 48, 1, 3, 3), "<pads=[1,1,1,1], group=48>"
    model = model_of(f"{dtype}[1,48,5,11] x", "y", f"y = ConvInteger{window}(x, w, z)", w=w, z=np.array(9, dtype))
    assert_close(compiled(model, cpu=cpu).run([x]), [exact_convolution(x, w, 9, np.zeros(48, F), window)])


@pytest.mark.parametrize(("channels", "is_transformed"), [(64, True), (16, False), (1024, False)])
@pytest.mark.sampled(4)
def test_winograd_on_16_bits_is_exact(cpu, monkeypatch, channels, is_transformed):
    """With 1024 channels, four times a sum would overflow."""
    monkeypatch.setattr(integer_products, "has_dot_product", lambda kind, _: kind == "s16")
    monkeypatch.setattr(winograd, "_MIN_GAIN", 0)
    x, w = integers("uint8", 2, channels, 13, 14), integers("int8", 40, channels, 3, 3)
    x[0], w[0] = 255, -128
    body = "y = ConvInteger<pads=[1,0,1,2]>(x, w, z, u)"
    model = model_of(f"uint8[2,{channels},13,14] x", "y", body, w=w, z=np.uint8(0), u=np.int8(127))
    assert ("@transform" in emitted(model, "krnl")) == is_transformed
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 2)]), (3, 3), (2, 3))
    expected = np.einsum("nchwij,fcij->nfhw", windows.astype(float), w - 127.0, optimize=True)
    assert_close(compiled(model, cpu=cpu).run([x]), [expected.astype(np.int32)])


def test_a_transposed_factor_is_still_packed(kind):
    x, w = integers("uint8", 10, 7), integers("int8", 10, 33, limit=64)
    model = model_of("uint8[10,n] x", "y", "t = Transpose(x) y = MatMulInteger(t, w)", w=w)
    assert compiled(model).run([x])[0].tolist() == (x.T.astype(int) @ w).tolist()
    assert "host.dot" in emitted(model, "krnl")


def test_two_inputs_are_multiplied_exactly_beyond_the_reach_of_float32(cpu):
    x, w = np.full((5, 701), 255, np.uint8), integers("int8", 701, 20) | np.int8(65)
    model = model_of("uint8[5,k] x, int8[k,20] w", "y", "y = MatMulInteger(x, w, z, u)", z=np.uint8(0), u=np.int8(-128))
    assert compiled(model, cpu=cpu).run([x, w])[0].tolist() == (x.astype(int) @ (w.astype(int) + 128)).tolist()


PARAMETERS = {"s": F(0.02), "z": np.uint8(121), "t": F(0.07), "u": np.uint8(3), "ws": F(0.003), "minus": F(-0.02)}
PARAMETERS |= {"w": integers("int8", 16, 16, limit=64), "b": normal(16), "low": F(0), "high": F(6)}
LAYER = "d = DequantizeLinear(x, s, z) v = DequantizeLinear(w, ws) p = MatMul(d, v) a = Add(p, b) "


@pytest.mark.parametrize(("activation", "divides"), [("Clip(a, low, high)", False), ("Abs(a)", True)])
def test_requantising_a_product_needs_no_division(activation, divides):
    model = model_of("uint8[40,16] x", "y", f"{LAYER} c = {activation} y = QuantizeLinear(c, t, u)", **PARAMETERS)
    assert ("map.div" in emitted(model, "graph")) == divides
    feeds = {"x": integers("uint8", 40, 16)}
    gaps = np.abs(compiled(model).run(feeds)[0].astype(int) - reference(model).run(None, feeds)[0])
    assert gaps.max() <= 1 and gaps.mean() < 0.01


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_quantising_rounds_ties_to_even_whatever_the_zero(dtype):
    x = F([np.nan, np.inf, -np.inf, 1e30, -1e30, *np.arange(-300, 300) / 2, 65531.5, -32771.5, 32763.5])
    limits = np.iinfo(dtype)
    model = model_of("float[n] x", "y", "y = QuantizeLinear(x, s, z)", 21, s=F(1), z=np.array(3, dtype))
    expected = np.clip(np.nan_to_num(np.rint(x.astype(float)) + 3, nan=limits.min), limits.min, limits.max)
    assert_close(compiled(model).run([x]), [expected.astype(dtype)])


@pytest.mark.parametrize(
    ("scale", "result", "stays"), [("s", "s, z", True), ("minus", "minus, z", False), ("s", "s, u", False)]
)
def test_a_pool_between_equal_scales_stays_in_integers(scale, result, stays):
    pool = "MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>"
    body = f"d = DequantizeLinear(x, {scale}, z) p = {pool}(d) y = QuantizeLinear(p, {result})"
    model = model_of("uint8[1,3,7,8] x", "y", body, **PARAMETERS)
    check(model, {"x": integers("uint8", 1, 3, 7, 8)})
    assert ("float32" not in emitted(model, "graph")) == stays


@pytest.mark.parametrize(
    ("body", "stays"),
    [
        ("m = Concat<axis=1>(d, d)", True),
        ("p = Pad(d, widths) m = Concat<axis=0>(p, p)", True),
        ("m = Resize(d, , factors)", True),
        ("m = Gather<axis=2>(d, widths)", True),
        ("a = Abs(d) m = Concat<axis=1>(d, a)", False),
    ],
)
@pytest.mark.sampled(3)
def test_bytes_are_moved_as_bytes(body, stays):
    constants = {"widths": np.int64([0, 0, 1, 2] * 2), "factors": F([1, 1, 2, 1.5])}
    body = f"d = DequantizeLinear(x, s, z) {body} y = QuantizeLinear(m, s, z)"
    model = model_of("uint8[n,3,7,8] x", "y", body, **PARAMETERS, **constants)
    check(model, {"x": integers("uint8", 2, 3, 7, 8)})
    assert ("float32" not in emitted(model, "graph")) == stays


def test_layers_that_differ_only_in_their_scales_share_a_function():
    def functions(second):
        model = model_of(
            "float[8,16] x",
            "y",
            f"p = MatMul(x, m) a = Mul(p, s) q = MatMul(a, m) y = {second}(q, t)",
            m=normal(16, 16),
            **PARAMETERS,
        )
        check(model)
        return len(re.findall(r"func\.func private @contract", emitted(model, "krnl")))

    assert (functions("Mul"), functions("Max")) == (1, 2)


@pytest.mark.parametrize(("rows", "unroll"), [(4, 2), (480, 4)])
def test_few_tiles_take_short_iterations_so_that_prefetching_keeps_up(monkeypatch, rows, unroll):
    chosen = []
    monkeypatch.setattr(schedules, "lower_contraction", lambda _function, tiling, _target: chosen.append(tiling))
    emitted(model_of(f"float[{rows},512] x", "y", "y = MatMul(x, w)", w=normal(512, 768)), "krnl", cpu="x86-64-v3")
    assert [(tiling.prefetch, tiling.unroll) for tiling in chosen] == [(True, unroll)]


def test_sizes_need_not_be_known():
    model = model_of("uint8[n,m,16] x", "y", f"{LAYER} y = QuantizeLinear(a, t, u)", **PARAMETERS)
    assert "host.dot" in emitted(model, "krnl") and "map.div" not in emitted(model, "graph")
    check(model_of("uint8[n,m,16] x", "a", LAYER, **PARAMETERS), {"x": integers("uint8", 2, 3, 16)})


def test_a_residual_is_read_as_bytes():
    second = "e = DequantizeLinear(q, t, u) r = MatMul(e, v) c = Add(r, e) y = QuantizeLinear(c, s, z)"
    model = model_of("uint8[40,16] x", "y", f"{LAYER} q = QuantizeLinear(a, t, u) {second}", **PARAMETERS)
    assert f"arena 0: {40 * 16} bytes" in emitted(model, "group")


def test_bytes_with_one_reader_are_never_stored():
    body = f"{LAYER} q = QuantizeLinear(a, t, u) y = DequantizeLinear(q, t, u)"
    assert emitted(model_of("uint8[40,16] x", "y", body, **PARAMETERS), "group").count("kernel") == 1


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = Mul(h, h) b = Sub(a, h) y = Cast<to=1>(b)", lambda x: x * x - x),
        ("y = Cast<to=1>(h)", lambda x: x.astype(np.float16).astype(F)),
        ("a = Floor(h) y = Cast<to=1>(a)", lambda x: np.floor(x.astype(np.float16)).astype(F)),
        ("a = Neg(h) y = IsInf(a)", lambda x: np.abs(x) > 65519),
    ],
)
def test_float16_is_rounded_only_where_that_can_be_seen(body, expected):
    x = F([1.0001, 2.9999, 300, -0.1234567, 7e4])
    with np.errstate(over="ignore"):
        (found,) = compiled(model_of("float[5] x", "y", f"h = Cast<to=10>(x) {body}")).run([x])
        np.testing.assert_allclose(found, expected(x), rtol=1e-6, atol=2e-7, strict=True)


@pytest.mark.parametrize(("outputs", "stays_float"), [("y", True), ("y q", False)])
def test_a_product_is_rounded_for_a_residual_without_becoming_bytes(outputs, stays_float):
    body = """a = DequantizeLinear(x, s, z)  b = DequantizeLinear(w, t)  c = Conv(a, b)
        q = QuantizeLinear(c, u, z)  d = DequantizeLinear(q, u, z)  e = Add(d, a)  y = QuantizeLinear(e, v, z)"""
    numbers = {"s": F(0.11), "t": F(0.003), "u": F(0.13), "v": F(0.17), "z": np.uint8(120)}
    model = model_of("uint8[1,16,9,9] x", outputs, body, w=integers("int8", 16, 16, 1, 1), **numbers)
    assert ("div" not in emitted(model, "group")) == stays_float
    feeds = {"x": integers("uint8", 1, 16, 9, 9)}
    errors = compiled(model).run(feeds)[0].astype(int) - reference(model).run(None, feeds)[0]
    # A value within rounding of a tie may go either way.
    assert np.abs(errors).max() <= 1 and np.count_nonzero(errors) <= 2
