"""Models on the target "cuda", against ONNX Runtime and NumPy."""

import itertools
import re

import numpy as np
import pytest
from models import assert_close, check_on_gpu, compiled, emitted, in_both_orders, model_of, normal, reference
from networks import IMAGE_SIZES, sentences, small_cnn, small_transformer

from loopweave import LoopweaveError
from loopweave._lowering import schedules
from loopweave._lowering.gpu.products import tiling as gpu_tiling
from loopweave._target.gpu import find_gpu

PRECISIONS = pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-5), ("tf32", 4e-3)])


@PRECISIONS
@pytest.mark.sampled(1)
def test_transformer(cuda, precision, tolerance):
    feeds = [sentences(*size) for size in [(1, 1), (1, 16), (3, 37), (2, 70)]]
    check_on_gpu(cuda, small_transformer(), *feeds, tolerance=tolerance, precision=precision)


@PRECISIONS
@pytest.mark.sampled(1)
def test_cnn(cuda, precision, tolerance):
    check_on_gpu(cuda, small_cnn(), *IMAGE_SIZES, tolerance=tolerance, precision=precision)


@pytest.mark.long
def test_transformer_without_fusion(cuda):
    check_on_gpu(cuda, small_transformer(), sentences(2, 37), tolerance=2e-5, fuse=False)


@pytest.mark.long
def test_minilm(cuda, minilm):
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 19))
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    assert_close(compiled(minilm, target="cuda").run(feeds), reference(minilm).run(None, feeds), 1e-4)


def product(transposed, sizes=("m", "k", "n")):
    """Either operand may be stored either way round."""
    (m, k, n), (first, second) = sizes, transposed
    inputs = (
        f"float[{k},{m}] a" if first else f"float[{m},{k}] a",
        f"float[{n},{k}] b" if second else f"float[{k},{n}] b",
    )
    return model_of(", ".join(inputs), "y", f"y = Gemm<transA={first}, transB={second}>(a, b)")


LAYOUTS = list(itertools.product((0, 1), repeat=2))
TILES = [
    gpu_tiling.Tile(*choice)
    for choice in [
        ((16, 32), 64, (4, 4), 8), ((128, 16), 16, (4, 4), 1), ((16, 64), 32, (8, 4), 4),
        ((64, 64), 32, (8, 8), 2), ((128, 64), 16, (8, 8), 1), ((64, 64), 16, (4, 4), 1),
    ]
]  # fmt: skip


@pytest.mark.parametrize("precision", ["fp32", "tf32"])
@pytest.mark.parametrize("transposed", LAYOUTS, ids=str)
@pytest.mark.parametrize("number", range(len(TILES)))
@pytest.mark.sampled(4)
def test_each_kind_of_tile(cuda, monkeypatch, number, transposed, precision):
    """The bound is the sum of each term's rounding error. Multiples of 4 get vector loads."""

    def forced(*arguments):
        plan = gpu_tiling.plan_contraction(*arguments)
        return gpu_tiling.Plan(plan.operands, plan.batch, (TILES[number],), plan.rounds_to_tf32)

    monkeypatch.setattr(schedules, "plan_contraction", forced)
    m, k, n = (132, 76, 68) if (number + sum(transposed)) % 2 else (131, 77, 65)
    a, b = normal(m, k), normal(k, n, seed=1)
    model = compiled(product(transposed, (m, k, n)), target="cuda", precision=precision)
    bound = np.abs(a) @ np.abs(b) * (2**-10 + 2**-20 if precision == "tf32" else 2**-20)
    for (found,) in in_both_orders(cuda, model, [a.T if transposed[0] else a, b.T if transposed[1] else b]):
        assert (np.abs(found - a.astype(np.float64) @ b) <= bound).all()


def test_subgroups_cover_every_tile_that_may_be_chosen():
    operand = gpu_tiling.Operand(0, (0,), True, 4)
    tiles = list(gpu_tiling.candidate_tiles((operand, operand), np.dtype(np.float32), find_gpu("sm_80")))
    assert set(TILES) <= set(tiles)
    for tile in tiles:
        for whole, part, unit in zip(tile.shape, tile.per_subgroup, gpu_tiling.MMA_SHAPE):
            assert whole % part == part % unit == 0, tile


@pytest.mark.parametrize("transposed", LAYOUTS, ids=str)
@pytest.mark.sampled(2)
def test_product_of_any_size(cuda, transposed):
    sizes = [(1, 1, 1), (5, 3, 70), (33, 130, 17), (0, 4, 5), (1500, 5, 700)]
    model = check_on_gpu(cuda, product(transposed), *(dict(zip("mkn", case)) for case in sizes))
    empty = [np.zeros((0, 3)[:: 1 if flip else -1]) for flip in (transposed[0], not transposed[1])]
    assert model.run(empty)[0].tolist() == [[0] * 3] * 3


@pytest.mark.parametrize("precision", ["fp32", "tf32"])
def test_infinity_stays_in_its_row(cuda, precision):
    a, b = normal(9, 7), np.abs(normal(7, 6))
    a[8, 6] = np.inf
    (found,) = compiled(product((0, 0)), target="cuda", precision=precision).run([a, b])
    assert np.isfinite(found[:8]).all() and (found[8] == np.inf).all()


def test_slices_that_break_alignment_get_their_own_kernel(cuda):
    body = "p = Slice(x, at0, at16, last) q = Slice(x, at1, at17, last) y = MatMul(p, w) z = MatMul(q, w)"
    bounds = {f"at{n}": [n] for n in (0, 1, 16, 17)}
    model = model_of("float[20,32] x", "y z", body, w=normal(16, 8), last=[-1], **bounds)
    check_on_gpu(cuda, model)
    assert emitted(model, "gpu", target="cuda").count("gpu.func @contract") == 2


def test_tensor_cores_are_used_only_when_asked_for():
    ptx = {name: emitted(product((0, 0)), "ptx", target="cuda", precision=name) for name in ("fp32", "tf32")}
    assert "mma" not in ptx["fp32"] and "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" in ptx["tf32"]


@pytest.mark.parametrize("kind", ["int8", "int16", "int32", "int64", "float16", "float", "double"])
@pytest.mark.parametrize("shape", ["700,45", "3,2500", "2,n"])
def test_reductions_across_threads(cuda, kind, shape):
    model = model_of(f"{kind}[{shape}] x", "y z", "y = ReduceMax(x, last) z = ReduceMin(x)", last=[-1])
    x = (normal(*(int(size) if size != "n" else 301 for size in shape.split(","))) * 30).clip(-127, 127)
    x = x.astype({"float": "float32", "double": "float64"}.get(kind, kind))
    for found in in_both_orders(cuda, compiled(model, target="cuda"), [x]):
        assert_close(found, [x.max(-1, keepdims=True), x.min(keepdims=True)], 0)


@pytest.mark.parametrize(("kind", "dtype"), [("float16", np.float16), ("float", np.float32), ("double", np.float64)])
def test_remainder_is_exact(cuda, kind, dtype):
    info = np.finfo(dtype)
    special = [0, -0.0, 1, -3, 0.1, 7.5, info.max, info.tiny, info.smallest_subnormal * 3, np.inf, np.nan]
    x, d = (grid.ravel().astype(dtype) for grid in np.meshgrid(special, special))
    (found,) = compiled(model_of(f"{kind}[n] x, {kind}[n] d", "y", "y = Mod<fmod=1>(x, d)"), target="cuda").run([x, d])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found, np.fmod(x, d))


@pytest.mark.parametrize(
    ("model", "barriers"),
    [(product((0, 0), (40, 200, 40)), 2), (model_of("float[2,4000] x", "y", "y = Softmax(x)"), 4)],
)
def test_a_missing_barrier_is_caught(stand_in, model, barriers):
    """The barrier after a reduction across a block guards only its next use, so one outside a loop is not needed."""
    calls = r"  call void @llvm.nvvm.barrier.*\n"
    assert len(re.findall(calls, emitted(model, "llvm", target="cuda"))) == barriers
    for number in range(0, barriers, barriers // 2):
        counter = itertools.count()
        stand_in.edit = lambda text, n=number, c=counter: re.sub(calls, lambda call: call[0] * (next(c) != n), text)
        with pytest.raises(LoopweaveError, match="a race in workgroup memory"):
            check_on_gpu(stand_in, model)
        stand_in.settings.fault = 0


STEP = "s = Tanh(h) r = Slice(s, zero, end, zero) m = Reshape(r, square) p = MatMul(m, w) t = ReduceMean(p)"
SLICE_WEIGHTS = {"zero": [0], "end": [256], "square": [16, 16], "w": normal(16, 8) / 9, "three": np.int64(3)}


@pytest.mark.parametrize(
    "body",
    [
        f"""y, z = Loop(three, , x) <body = b (int64 i, bool c, float[257] h) => (c2, next, s) {{
            c2 = Identity(c) {STEP} u = Reshape(t, flat) next = Add(h, u) }}>""",
        f"""xs = Expand(x, thrice) y, z = Scan(x, xs) <num_scan_inputs = 1, body = b (h, row) => (next, s) {{
            {STEP} u = Reshape(t, flat) next = Add(row, u) }}>""",
        f"""y, z = Loop(three, , x) <body = b (int64 i, bool c, float[257] g) => (c2, last, first) {{
            c2 = Identity(c) first = Cos(g)
            last = Loop(three, , first) <body = inner (int64 j, bool d, float[257] s) => (d2, next) {{
                d2 = Identity(d) {STEP.removeprefix("s = Tanh(h)")} u = Reshape(t, flat) next = Add(s, u) }}> }}>""",
    ],
    ids=["loop", "scan", "carried into an inner loop"],
)
def test_a_product_may_read_what_a_loop_stacks(cuda, body):
    """Each iteration's slice of the stack starts 1,028 bytes after the last."""
    check_on_gpu(cuda, model_of("float[257] x", "y z", body, flat=[1], thrice=[3, 1], **SLICE_WEIGHTS), tolerance=1e-4)


def test_a_misaligned_access_is_caught(stand_in):
    stand_in.edit = lambda text: text.replace("align 4\n", "align 8\n")
    with pytest.raises(LoopweaveError, match="misaligned address"):
        compiled(model_of("float[9] x", "y", "y = Neg(x)"), target="cuda").run([normal(9)])
