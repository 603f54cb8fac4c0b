"""Quantised products, which must be exact, and products in bfloat16."""

import re
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from models import assert_close, check, compiled, emitted, model_of, normal, reference
from quantized import integers

from loopweave import LoopweaveError
from loopweave._driver import options
from loopweave._target import cpu as target
from loopweave._target import dot_products as words


@pytest.mark.parametrize(
    ("first", "second", "limit"), [("uint8", "int8", 64), ("uint8", "int8", 128), ("int8", "uint8", 255)]
)
@pytest.mark.parametrize("depth", [4, 96, 30, 7])
@pytest.mark.sampled(15)
def test_integer_product_is_exact(kind, first, second, limit, depth):
    w, w_zero = integers(second, depth, 37, limit=limit), integers(second, 37) * (second == "uint8")
    model = compiled(
        model_of(f"{first}[n,{depth}] x, {first} z", "y", "y = MatMulInteger(x, w, z, wz)", w=w, wz=w_zero)
    )
    for rows in (1, 23):
        x, zero = integers(first, rows, depth), np.array(17, first)
        assert model.run([x, zero])[0].tolist() == ((x.astype(int) - 17) @ (w.astype(int) - w_zero)).tolist()


def test_integer_product_on_each_processors_tiles(cpu):
    for limit in (64, 128):
        x, w = integers("uint8", 2, 29, 64), integers("int8", 64, 70, limit=limit)
        model = compiled(model_of("uint8[2,29,64] x", "y", "y = MatMulInteger(x, w)", w=w), cpu=cpu)
        assert model.run([x])[0].tolist() == (x.astype(int) @ w).tolist()


def test_integer_product_of_two_inputs_with_a_zero_for_each_row():
    x, w, zero = integers("uint8", 5, 12), integers("int8", 12, 9), integers("uint8", 5)
    model = compiled(model_of("uint8[5,12] x, int8[12,9] w, uint8[5] z", "y", "y = MatMulInteger(x, w, z)"))
    assert model.run([x, w, zero])[0].tolist() == ((x.astype(int) - zero[:, None]) @ w).tolist()


@pytest.mark.parametrize(
    ("channels", "group", "limit"), [(16, 1, 64), (16, 1, 128), (3, 1, 64), (8, 8, 64), (16, 4, 64)]
)
@pytest.mark.sampled(10)
def test_integer_convolution_is_exact(kind, channels, group, limit):
    """ONNX Runtime's own may saturate, so the oracle is its convolution in float32, which is exact at this size."""
    w, x = integers("int8", 24, channels // group, 3, 3, limit=limit), integers("uint8", 2, channels, 9, 7)
    window = f"<pads=[1,1,2,0], strides=[1,2], group={group}>"
    model = model_of(f"uint8{list(x.shape)} x", "y", f"y = ConvInteger{window}(x, w, z)", w=w, z=np.uint8(100))
    oracle = reference(model_of(f"float{list(x.shape)} x", "y", f"y = Conv{window}(x, w)", w=w.astype(np.float32)))
    assert compiled(model).run([x])[0].tolist() == oracle.run(None, {"x": x - np.float32(100)})[0].tolist()


QDQ = {
    "y = MatMul(d, v)": ((5, 64), (64, 20), 1),
    "y = Gemm<transB=1, alpha=0.5>(d, v)": ((5, 64), (20, 64), 0),
    "y = Conv<pads=[1,1,1,1]>(d, v)": ((1, 8, 6, 5), (20, 8, 3, 3), 0),
}


@pytest.mark.parametrize("body", QDQ)
def test_dequantised_operands_are_multiplied_as_integers(kind, body):
    shape, kernel, axis = QDQ[body]

    def build(axis):
        text = (
            f"q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) v = DequantizeLinear<axis={axis}>(w, ws) {body}"
        )
        scales = np.abs(normal(kernel[axis])) / 50
        return model_of(
            f"float{list(shape)} x",
            "y",
            text,
            s=np.float32(0.02),
            z=np.uint8(120),
            w=integers("int8", *kernel),
            ws=scales,
        )

    for scaled_axis, is_integer in ((axis, True), (1 - axis, False)):
        check(build(scaled_axis))
        assert ("host.dot" in emitted(build(scaled_axis), "krnl")) == is_integer


def test_dynamic_quantisation_as_exporters_write_it():
    body = """q, s, z = DynamicQuantizeLinear(x)  p = MatMulInteger(q, w, z)  f = Cast<to=1>(p)
        k = Mul(s, ws)  y = Mul(f, k)"""
    model = model_of("float[n,32] x", "y q s z", body, w=integers("int8", 32, 50, limit=64), ws=normal(50))
    check(model, {"n": 1}, {"n": 40}, {"x": np.zeros((2, 32), np.float32)}, {"x": np.abs(normal(3, 32))})


def with_features(monkeypatch, name, *features):
    profile = target.find_target(name)
    monkeypatch.setattr(options, "find_target", lambda _: replace(profile, features=(*profile.features, *features)))


@pytest.mark.parametrize(
    ("name", "features", "limit", "instruction"),
    [
        ("x86-64-v3", [], 64, "vpmaddubsw"),
        ("x86-64-v3", [], 128, "vpmaddwd"),
        ("x86-64-v3", ["+avxvnni"], 128, "vpdpbusd"),
        ("x86-64-v4", [], 64, "vpmaddubsw"),
        ("x86-64-v4", ["+avx512vnni"], 128, "vpdpbusd"),
        ("x86-64-v4", ["+avx512bf16"], None, "vdpbf16ps"),
        ("aarch64", ["+dotprod"], 128, "sdot"),
        ("aarch64", ["+bf16"], None, "bfdot"),
    ],
)
def test_each_processor_gets_its_instruction(monkeypatch, name, features, limit, instruction):
    with_features(monkeypatch, name, *features)
    if limit is None:
        model = model_of("float[96,768] x", "y", "y = MatMul(x, w)", w=normal(768, 768))
    else:
        model = model_of("uint8[96,768] x", "y", "y = MatMulInteger(x, w)", w=integers("int8", 768, 768, limit=limit))
    assembly = emitted(model, "asm", precision="fp32" if limit else "bf16")
    busiest = max(re.split(r"\n\.LBB\w+:", assembly), key=lambda block: block.count(instruction))
    loop = re.split(r"\n\s+(?:j\w+|b\.\w+|cbn?z)\s", busiest)[0]
    # A loop whose products and sums are separate instructions is one tile long, and the others are unrolled.
    assert loop.count(instruction) >= (10 if "madd" in instruction else 32) and "Spill" not in loop


@pytest.fixture
def bf16(monkeypatch):
    """Spelled out, where the processor lacks the instructions."""
    monkeypatch.setattr(options, "has_dot_product", lambda *_: True)


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def test_bf16_rounds_the_factors_and_sums_in_float32(cpu, bf16):
    x, w = normal(33, 70), normal(70, 41, seed=1)
    x[0, 0], x[1, 1], x[2, 2] = np.nan, np.inf, 1 + 2**-8
    model = compiled(model_of("float[n,70] x", "y", "y = MatMul(x, w)", w=w), precision="bf16", cpu=cpu)
    assert_close(model.run([x]), [(rounded(x).astype(np.float64) @ rounded(w)).astype(np.float32)])


def test_bf16_convolution(bf16):
    x, w = normal(1, 40, 9, 9), normal(48, 40, 3, 3)
    build = lambda w: model_of("float[1,40,9,9] x", "y", "y = Conv<pads=[1,1,1,1]>(x, w)", w=w)  # noqa: E731
    assert_close(
        compiled(build(w), precision="bf16").run([x]), reference(build(rounded(w))).run(None, {"x": rounded(x)})
    )


def test_bf16_is_refused_without_its_instructions():
    assert not words.has_dot_product("bf16", target.find_target("x86-64-v3"))
    with pytest.raises(
        LoopweaveError, match=r"needs the instructions of AVX512_BF16 .* which the cpu 'x86-64-v3' lacks"
    ):
        compiled(model_of("float[2] x", "y", "y = Neg(x)"), precision="bf16", cpu="x86-64-v3")
