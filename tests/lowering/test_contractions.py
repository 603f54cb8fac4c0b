"""Matrix products and convolutions at sizes that leave ragged tiles, for each processor's tile shapes."""

import re

import numpy as np
import pytest
from models import assert_close, check, check_on_gpu, compiled, emitted, model_of, normal
from networks import IMAGE_SIZES, small_cnn


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 70, 100), (7, 3, 5), (49, 33, 24), (128, 64, 96), (301, 17, 65), (530, 700, 130)]
)
def test_product_with_weights(cpu, rows, depth, columns):
    w, bias, x = normal(depth, columns), normal(columns), normal(rows, depth, seed=1)
    model = model_of(f"float[{rows},{depth}] x", "y", "p = MatMul(x, w) s = Add(p, bias) y = Relu(s)", w=w, bias=bias)
    expected = np.maximum(x.astype(np.float64) @ w + bias, 0).astype(np.float32)
    assert_close(compiled(model, cpu=cpu).run([x]), [expected])


@pytest.mark.parametrize("depth", [40, 1200])
def test_any_number_of_rows(cpu, depth):
    body = "p = MatMul(x, w) g = Gelu(p) y = Add(g, r)"
    model = model_of(f"float[n,{depth}] x, float[n,70] r", "y p", body, w=normal(depth, 70))
    check(model, *({"n": n} for n in [*range(20), 47, 48, 49, 257, 258, 259, 263, 515, 600]), cpu=cpu)


def test_both_operands_vary(cpu):
    model = model_of("float[b,m,k] x, float[b,n,k] z", "y", "t = Transpose<perm=[0,2,1]>(z) y = MatMul(x, t)")
    sizes = [(1, 1, 1, 1), (2, 7, 5, 3), (3, 13, 64, 33), (1, 300, 9, 70), (2, 4, 0, 3), (0, 4, 2, 3)]
    check(model, *(dict(zip("bmkn", case)) for case in sizes), cpu=cpu)


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        ("5", "5"),
        ("5", "2,5,7"),
        ("2,3,5", "5"),
        ("2,1,9,5", "3,5,20"),
        ("9,5", "4,5,17"),
        ("9,1", "1,33"),
        ("1,40", "40,50"),
    ],
)
@pytest.mark.parametrize("known", ["", "a", "b"])
def test_broadcasting_and_vectors(lhs, rhs, known):
    shapes = {"a": lhs, "b": rhs}
    weights = {known: normal(*map(int, shapes.pop(known).split(",")))} if known else {}
    check(model_of(", ".join(f"float[{s}] {n}" for n, s in shapes.items()), "y", "y = MatMul(a, b)", **weights))


@pytest.mark.parametrize(
    ("kind", "dtype"), [("double", np.float64), ("int32", np.int32), ("int64", np.int64), ("float16", np.float16)]
)
def test_other_types(kind, dtype):
    model = model_of(f"{kind}[n,19] x", "y", "y = MatMul(x, w)", w=(normal(19, 21) * 4).astype(dtype))
    check(model, {"n": 11}, tolerance=2e-3 if dtype == np.float16 else 1e-12)


CONVOLUTIONS = {
    "pointwise": ((2, 24, 7, 7), (40, 24, 1, 1), ""),
    "strided_pointwise": ((1, 16, 9, 9), (32, 16, 1, 1), "strides=[2,2]"),
    "padded": ((1, 20, 14, 13), (33, 20, 3, 3), "pads=[1,1,1,1]"),
    "stem": ((1, 3, 31, 30), (16, 3, 7, 7), "pads=[3,3,3,3], strides=[2,2]"),
    "dilated_lopsided": ((2, 5, 12, 11), (6, 5, 3, 2), "pads=[0,2,1,0], dilations=[2,3]"),
    "same_lower": ((1, 4, 8, 8), (8, 4, 2, 3), 'auto_pad="SAME_LOWER", strides=[1,2]'),
    "patches": ((1, 3, 16, 16), (48, 3, 4, 4), "strides=[4,4]"),
    "grouped": ((1, 32, 9, 9), (64, 8, 3, 3), "group=4, pads=[1,1,1,1]"),
    "narrow_groups": ((1, 32, 9, 9), (32, 2, 3, 3), "group=16"),
    "depthwise": ((2, 48, 15, 14), (48, 1, 3, 3), "group=48, pads=[1,1,1,1], strides=[2,2]"),
    "depthwise_ragged": ((1, 21, 10, 10), (21, 1, 7, 7), "group=21, pads=[3,3,3,3]"),
    "depthwise_multiplier": ((1, 16, 8, 8), (32, 1, 3, 3), "group=16"),
    "one_dimension": ((2, 10, 50), (18, 10, 5), "pads=[2,2], strides=[3]"),
    "three_dimensions": ((1, 4, 5, 6, 7), (9, 4, 2, 3, 2), "pads=[1,0,1,0,1,1]"),
}


def convolution(name):
    shape, kernel, attributes = CONVOLUTIONS[name]
    body = f"c = Conv{f'<{attributes}>' * bool(attributes)}(x, w, bias) y = LeakyRelu(c)"
    return model_of(f"float{list(shape)} x", "y", body, w=normal(*kernel), bias=normal(kernel[0]))


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.sampled(20)
def test_convolution(cpu, name):
    check(convolution(name), cpu=cpu)


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("tf32", 1e-3)])
@pytest.mark.sampled(5)
def test_convolution_on_cuda(cuda, name, precision, tolerance):
    check_on_gpu(cuda, convolution(name), tolerance=tolerance, precision=precision)


def test_convolution_with_fed_weights():
    check(model_of("float[1,6,9,9] x, float[20,3,3,3] w", "y", "y = Conv<group=2, pads=[1,1,1,1]>(x, w)"))


@pytest.mark.sampled(1)
def test_network_at_any_image_size(cpu):
    check(small_cnn(), *IMAGE_SIZES, cpu=cpu)


@pytest.mark.parametrize(
    ("name", "instruction"),
    [("x86-64-v3", r"vfmadd\w+\s.*%ymm"), ("x86-64-v4", r"vfmadd\w+\s.*%zmm"), ("aarch64", r"fmla\s+v\d+\.4s")],
)
def test_tiles_stay_in_registers(name, instruction):
    """The innermost loop of a large product is made of full-width multiply-adds, and never touches the stack."""
    assembly = emitted(model_of("float[96,768] x", "y", "y = MatMul(x, w)", w=normal(768, 768)), "asm", name)
    busiest = max(re.split(r"\n\.LBB\w+:", assembly), key=lambda block: len(re.findall(instruction, block)))
    loop = re.split(r"\n\s+(?:j\w+|b\.\w+|cbn?z)\s", busiest)[0]
    assert len(re.findall(instruction, loop)) >= 48
    assert not re.search(r"Spill|Reload|%rsp|\[sp", loop)
