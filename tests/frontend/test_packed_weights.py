"""Products whose weights stay packed, against the dequantised product in float64."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from models import assert_close, compiled, emitted, model_of, normal

from loopweave._target.cpu import find_target, missing_on_host

CPUS = [cpu for cpu in ("host", "x86-64-v3", "x86-64-v2", "x86-64-v4") if not missing_on_host(find_target(cpu))]
ROWS = (1, 0, 2, 7, 12, 21, 700)


def in_bytes(codes, bits):
    fields = 8 // bits
    codes = np.pad(codes, [(0, 0), (0, -codes.shape[1] % fields)]).reshape(len(codes), -1, fields)
    return (codes << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def nbits(bits, block, zero, level, depth=200, width=40, floats=np.float32, name="y", seed=0):
    """A node, its weights by name, and the matrix that they stand for."""
    draws, blocks = np.random.default_rng(seed), -(-depth // block)
    codes = draws.integers(0, 2**bits, (width, blocks * block))
    codes[0] = 2**bits - 1
    scales = normal(width, blocks, seed=seed).astype(floats).astype(np.float32)
    zeros = draws.integers(0, 2**bits, (width, blocks)) if zero else np.full((width, blocks), 2 ** (bits - 1))
    weights = {f"{name}w": in_bytes(codes, bits).reshape(width, blocks, -1), f"{name}s": scales}
    if zero:
        zeros = zeros + 0.25 * (zero == "float")
        weights[f"{name}z"] = zeros.astype(np.float32) if zero == "float" else in_bytes(zeros.astype(int), bits)
    attributes = f"K={depth}, N={width}, bits={bits}, block_size={block}, accuracy_level={level}"
    matrix = (codes - zeros.repeat(block, 1)) * scales.repeat(block, 1).astype(float)
    return f"{name} = com.microsoft.MatMulNBits<{attributes}>(x, {', '.join(weights)}) ", weights, matrix[:, :depth]


def whole_bytes(rows, depth):
    """Each run of 16 reaches 127 steps, so rounding them to 8 bits changes nothing."""
    x = np.random.default_rng(rows).integers(-127, 128, (rows, depth)).astype(np.float32)
    x[:, ::16], x[:1] = 127, 127
    return x * 2.0 ** np.arange(-2, 3, dtype=np.float32)[np.arange(depth) // 32 % 5]


FORMS = [*itertools.product((4, 8, 2), (32, 16, 128), (None, "packed", "float"), (4, 0))]


@pytest.mark.parametrize("number", np.random.default_rng(0).permutation(len(FORMS)), ids=lambda n: str(FORMS[n]))
@pytest.mark.sampled(10)
def test_matmul_nbits(number):
    floats = (np.float32, np.float16, ml_dtypes.bfloat16)[number // 2 % 3]
    body, weights, matrix = nbits(*FORMS[number], floats=floats)
    model = compiled(model_of("float[m,200] x", "y", body, **weights), cpu=CPUS[number // 2 % len(CPUS)])
    for x in (whole_bytes(rows, 200) for rows in ROWS):
        assert_close(model.run([x]), [(x @ matrix.T).astype(np.float32)])


def test_rounding_to_int8_is_near_and_keeps_nan():
    body, weights, matrix = nbits(4, 32, None, 4)
    model, x = compiled(model_of("float[m,200] x", "y", body, **weights)), normal(9, 200)
    x[0], x[1, :32] = 0, 1e-42
    assert 1e-4 < np.linalg.norm(model.run([x])[0] - x @ matrix.T) / np.linalg.norm(x @ matrix.T) < 1e-2
    x[3, 7], x[5, 100] = np.nan, np.inf
    assert (np.isfinite(model.run([x])[0]).any(1) == np.isfinite(x).all(1)).all()


def test_products_of_the_same_rows_become_one():
    parts = [nbits(4, 32, None, 0, 64, width, name=f"y{n}", seed=n) for n, width in enumerate((64, 40, 96))]
    parts.append(nbits(8, 32, None, 0, 64, name="y3"))
    weights = {name: value for _, own, _ in parts for name, value in own.items()}
    model = model_of("float[b,t,64] x", "y0 y1 y2 y3", "".join(body for body, _, _ in parts), **weights)
    assert emitted(model, "graph").count("opaqueop.product") == 2
    ours = compiled(model)
    for x in (normal(1, 1, 64), normal(3, 5, 64)):
        assert_close(ours.run([x]), [(x @ matrix.T).astype(np.float32) for _, _, matrix in parts])


@pytest.mark.parametrize(
    ("dtype", "block", "has_zero", "is_packed"),
    [
        (ml_dtypes.int4, 32, False, True),
        (ml_dtypes.uint4, 16, True, True),
        (np.int8, 64, True, True),
        (np.uint8, 10, True, False),
    ],
)
def test_blocked_dequantize_linear(dtype, block, has_zero, is_packed):
    limits, draws = ml_dtypes.iinfo(dtype), np.random.default_rng(0)
    codes, zeros = (draws.integers(limits.min, limits.max + 1, (n, 50)) for n in (100, -(-100 // block)))
    weights = {"w": codes.astype(dtype), "s": normal(*zeros.shape)} | ({"z": zeros.astype(dtype)} if has_zero else {})
    body = f"m = DequantizeLinear<axis=0, block_size={block}>({', '.join(weights)}) y = MatMul(x, m)"
    model, x = model_of("float[n,100] x", "y", body, opset=21, **weights), normal(11, 100)
    matrix = (codes - has_zero * zeros.repeat(block, 0)[:100]) * weights["s"].repeat(block, 0)[:100].astype(float)
    assert ("opaqueop.product" in emitted(model, "graph")) == is_packed
    assert_close(compiled(model).run([x]), [(x @ matrix).astype(np.float32)])


@pytest.mark.parametrize(("dtype", "size"), [(np.float16, 2), (ml_dtypes.bfloat16, 2), (np.int8, 1), (np.float32, 4)])
def test_large_weights_take_no_more_room_than_their_values_need(tmp_path, dtype, size):
    values = (normal(1022, 1030) * 30).clip(-127, 127).astype(dtype)
    if dtype == np.int8:
        scales = normal(1030)
        body, weights, matrix = "m = DequantizeLinear(w, s)", {"w": values, "s": scales}, values * scales.astype(float)
    else:
        body, weights, matrix = "m = Cast<to=1>(w)", {"w": values}, values.astype(float)
    model = compiled(model_of("float[n,1022] x", "y", f"{body} y = MatMul(x, m)", **weights))
    for x in (normal(1, 1022), normal(19, 1022)):
        assert_close(model.run([x]), [(x @ matrix).astype(np.float32)])
    model.save(tmp_path / "model.so")
    assert 1 <= (tmp_path / "model.so").stat().st_size / (size * values.size) < 1.2


def test_one_value_that_needs_32_bits_keeps_them_for_all():
    values = normal(1024, 1024).astype(np.float16).astype(np.float32)
    values[-1, -1] = 1 + 2**-20
    assert "opaqueop.product" not in emitted(model_of("float[n,1024] x", "y", "y = MatMul(x, w)", w=values), "graph")


def test_a_gpu_target_dequantises():
    body, weights, matrix = nbits(4, 32, "packed", 4)
    model, x = compiled(model_of("float[m,200] x", "y", body, **weights), target="simt"), normal(3, 200)
    assert_close(model.run([x]), [(x @ matrix.T).astype(np.float32)])
