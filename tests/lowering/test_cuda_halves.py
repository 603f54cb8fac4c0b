"""Products of 16-bit floats on the tensor cores, against NumPy in float64."""

import dataclasses
import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from models import check_on_gpu, compiled, emitted, in_both_orders, model_of, normal
from networks import IMAGE_SIZES, in_float16, sentences, small_cnn, small_transformer

from loopweave import LoopweaveError
from loopweave._lowering import schedules
from loopweave._lowering.gpu.products import tiling
from loopweave._target.gpu import find_gpu

DTYPES = {"float16": np.dtype(np.float16), "bfloat16": np.dtype(ml_dtypes.bfloat16)}
OPERAND = tiling.Operand(0, (0,), True, 8)
TILES = list(tiling.candidate_tiles((OPERAND, OPERAND), DTYPES["float16"], find_gpu("sm_80")))
LAYOUTS = list(itertools.product((0, 1), repeat=2))


def product(kind, transposed=(0, 0), sizes=("m", "k", "n")):
    """Its result is in float32, and so shows the sums as they are."""
    (m, k, n), (first, second) = sizes, transposed
    inputs = f"{kind}[{f'{k},{m}' if first else f'{m},{k}'}] a, {kind}[{f'{n},{k}' if second else f'{k},{n}'}] b"
    return model_of(inputs, "y", f"p = Cast<to=1>(a) q = Cast<to=1>(b) y = Gemm<transA={first}, transB={second}>(p, q)")


def check_product(cuda, model, kind, transposed, m, k, n):
    a, b = normal(m, k).astype(DTYPES[kind]), normal(k, n, seed=1).astype(DTYPES[kind])
    x, y = a.astype(np.float64), b.astype(np.float64)
    for (found,) in in_both_orders(cuda, model, [a.T if transposed[0] else a, b.T if transposed[1] else b]):
        assert (np.abs(found - x @ y) <= np.abs(x) @ np.abs(y) * 2**-19).all()


@pytest.mark.parametrize("number", range(len(TILES)))
@pytest.mark.sampled(6)
def test_each_tile(cuda, monkeypatch, number):
    """The layouts, types and GPUs take turns. Multiples of 8 get vector loads."""

    def forced(*arguments):
        return dataclasses.replace(tiling.plan_contraction(*arguments), tiles=(TILES[number],))

    monkeypatch.setattr(schedules, "plan_contraction", forced)
    kind, gpu = [("float16", "sm_80"), ("bfloat16", "sm_80"), ("float16", "sm_75")][number % 3]
    transposed, sizes = LAYOUTS[number % 4], (131, 77, 136) if number % 5 == 0 else (136, 200, 152)
    model = compiled(product(kind, transposed, sizes), target="cuda", gpu=gpu)
    check_product(cuda, model, kind, transposed, *sizes)


@pytest.mark.parametrize("gpu", ["sm_75", "sm_80"])
@pytest.mark.sampled(1)
def test_products_of_any_size(cuda, gpu):
    model = compiled(product("float16"), target="cuda", gpu=gpu)
    for sizes in [(1, 1, 1), (5, 3, 70), (33, 130, 17), (0, 4, 5), (3, 0, 3), (1500, 5, 1400)]:
        check_product(cuda, model, "float16", (0, 0), *sizes)


@pytest.mark.parametrize("rows", [1, 3, "m"])
@pytest.mark.sampled(1)
def test_few_rows_stream_the_weights(cuda, rows):
    weights = normal(1096, 37, dtype=np.float16) / 30
    model = model_of(f"float16[{rows},1096] x", "y", "p = MatMul(x, w) y = Tanh(p)", w=weights)
    check_on_gpu(cuda, model, *({"m": count} for count in (1, 4, 5)), tolerance=2e-3)
    assert ("nvvm.mma.sync" in emitted(model, "nvvm", target="cuda")) == (rows == "m")


def test_infinity_stays_in_its_row(cuda):
    a, b = normal(9, 24, dtype=np.float16), np.abs(normal(24, 8, dtype=np.float16))
    a[8, 23] = np.inf
    (found,) = compiled(product("float16", sizes=(9, 24, 8)), target="cuda").run([a, b])
    assert np.isfinite(found[:8]).all() and (found[8] == np.inf).all()


@pytest.mark.parametrize("network", ["transformer", "cnn"])
@pytest.mark.parametrize("form", ["stored", "fp16", "bf16"])
@pytest.mark.sampled(1)
def test_networks(cuda, network, form):
    model = small_cnn() if network == "cnn" else small_transformer()
    cases = IMAGE_SIZES[:2] if network == "cnn" else [sentences(1, 1), sentences(2, 70)]
    model, options = (in_float16(model), {}) if form == "stored" else (model, {"precision": form})
    check_on_gpu(cuda, model, *cases, tolerance=4e-2 if form == "bf16" else 1e-2, **options)


def test_a_model_in_float16_stays_so():
    body = "a = Conv<pads=[1,1,1,1]>(x, w) r = Relu(a) y = Conv<pads=[1,1,1,1]>(r, w)"
    model = model_of("float16[1,16,9,9] x", "y", body, w=normal(16, 16, 3, 3, dtype=np.float16))
    assert "memref<?xf32>" not in emitted(model, "krnl", target="cuda")
    ptx = emitted(model, "ptx", target="cuda")
    assert all(name in ptx for name in ("m16n8k16.row.col.f32.f16.f16.f32", "ldmatrix", "cp.async.cg"))


def test_float32_is_rounded_only_when_asked_for():
    model = model_of("float16[32,32] x", "y", "p = Cast<to=1>(x) y = MatMul(p, w)", w=normal(32, 32))
    assert "mma" not in emitted(model, "ptx", target="cuda")
    assert "f32.f16.f16.f32" in emitted(model, "ptx", target="cuda", precision="fp16")
    assert "mma" not in emitted(product("bfloat16"), "ptx", target="cuda", gpu="sm_75")
    with pytest.raises(LoopweaveError, match="'bf16' needs sm_80"):
        emitted(model, "ptx", target="cuda", precision="bf16", gpu="sm_75")
    with pytest.raises(LoopweaveError, match="'fp16' needs tensor cores"):
        emitted(model, "graph", precision="fp16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"(cp\.async\.wait\.group\(i32 )\d", r"\g<1>3", "a copy was not waited for"),
        (r"  call void @llvm.nvvm.barrier.*\n", "", "a race in workgroup memory|not waited for"),
        (r"(inttoptr i64 )(%\w+)( to ptr addrspace\(3\))", r"\g<1>4096\3", "illegal memory access"),
    ],
    ids=["wait", "barrier", "bounds"],
)
def test_a_fault_in_the_pipeline_is_caught(stand_in, old, new, message):
    stand_in.edit = lambda text: re.sub(old, new, text, count=1)
    with pytest.raises(LoopweaveError, match=message):
        check_on_gpu(stand_in, product("float16", sizes=(64, 512, 64)))
