"""Winograd's convolution and tile-and-fuse groups: where they are chosen, and that results stay right."""

import json
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
from models import check, emitted, feeds_for, model_of, normal
from networks import sentences, small_transformer

import loopweave
from loopweave._dispatch.borders import reuse_borders
from loopweave._dispatch.kernels import plan_launches
from loopweave._driver import api, options, pipeline
from loopweave._frontend.onnx.importer import import_model
from loopweave._graph.passes import winograd
from loopweave._support.source import open_source
from loopweave._target import cpu as target


def convolution(shape, filters=40, window="pads=[1,1,1,1]", rest="y = Relu(c)", taps=3):
    channels = int(shape.split(",")[1])
    weights = {"w": normal(filters, channels, taps, taps), "b": normal(filters)}
    return model_of(f"float[{shape}] x", "y", f"c = Conv<{window}>(x, w, b) {rest}", **weights)


@pytest.mark.parametrize("tile", [2, 4])
@pytest.mark.parametrize("window", ["pads=[1,1,1,1]", "pads=[0,2,3,0]", 'auto_pad="VALID"'])
@pytest.mark.sampled(3)
def test_winograd_at_any_size(monkeypatch, tile, window):
    monkeypatch.setattr(winograd, "_choose_tile", lambda *_: tile)
    sizes = [(1, 8, 8), (2, 13, 6), (1, 3, 3)]
    check(convolution("n,21,h,w", 19, window), *(dict(zip("nhw", case)) for case in sizes))


@pytest.mark.parametrize(
    "rest", ["y = Identity(c)", "s = Add(c, x) y = Gelu(s)", "r = Relu(c) y = Conv<pads=[1,1,1,1]>(r, w)"]
)
@pytest.mark.sampled(3)
def test_winograd_with_what_follows(cpu, rest):
    model = convolution("1,64,28,28", 64, rest=rest)
    assert "@transform" in emitted(model, "krnl")
    check(model, cpu=cpu)


@pytest.mark.parametrize(
    "model",
    [
        convolution("1,8,56,56"),
        convolution("1,64,56,56", window="strides=[2,2]"),
        convolution("1,64,56,56", window="dilations=[2,2]"),
        convolution("1,64,56,56", taps=5),
        convolution("1,512,2,2", 512),
    ],
)
def test_winograd_is_not_chosen(model):
    assert "@transform" not in emitted(model, "krnl")


@pytest.mark.parametrize(("taps", "tile"), [(3, 2), (3, 4), (3, 6), (4, 3), (5, 2), (5, 4), (7, 2)])
@pytest.mark.parametrize("dilation", [1, 3])
@pytest.mark.sampled(5)
def test_winograd_along_one_axis_at_any_size(monkeypatch, taps, tile, dilation):
    monkeypatch.setattr(winograd, "_choose_run", lambda *_: tile)
    body = f"c = Conv<pads=[{(taps - 1) * dilation},1], dilations=[{dilation}]>(x, w) y = Relu(c)"
    model = model_of("float[n,21,t] x", "y", body, w=normal(19, 21, taps))
    check(model, {"n": 1, "t": 24}, {"n": 2, "t": 37}, {"n": 1, "t": 1})


@pytest.mark.parametrize(
    ("weights", "window", "is_chosen"),
    [
        ((96, 96, 5, 1), "pads=[2,0,2,0]", True),
        ((96, 96, 1, 5), "pads=[0,0,0,0]", True),
        ((96, 96, 1, 5), "strides=[1,2]", False),
        ((96, 96, 1, 9), "pads=[0,0,0,0]", False),
        ((96, 96, 1, 5), "pads=[1,0,1,0]", False),
    ],
)
def test_winograd_along_either_axis_of_an_image(weights, window, is_chosen):
    model = model_of("float[1,96,16,20] x", "y", f"y = Conv<{window}>(x, w)", w=normal(*weights))
    assert ("@transform" in emitted(model, "krnl")) == is_chosen
    check(model)


@pytest.mark.parametrize(
    ("shape", "sizes", "is_grouped"),
    [("1,32,100,92", {}, True), ("n,32,h,w", {"n": 2, "h": 9, "w": 121}, True), ("1,32,16,16", {}, False)],
)
def test_winograds_steps_share_tiles_of_a_large_image(shape, sizes, is_grouped):
    model = convolution(shape)
    text = emitted(model, "affine", threads=2)
    assert ("transform+contract+transform" in text) == is_grouped
    assert not is_grouped or "memref<24x1152xf32>" in text
    check(model, sizes)


@pytest.mark.parametrize("channels", [3, 24, 88])
@pytest.mark.sampled(4)
def test_a_depthwise_convolution_of_any_width_is_tiled(cpu, channels):
    body = f"y = Conv<pads=[2,2,2,2], group={channels}>(x, w)"
    model = model_of(f"float[2,{channels},5,w] x", "y", body, w=normal(channels, 1, 5, 5))
    assert "@contract" in emitted(model, "krnl", cpu="x86-64-v4")
    check(model, {"w": 11}, cpu=cpu)


def test_no_vector_reaches_past_the_end_of_a_feed():
    body = "t = Transpose<perm=[0,3,1,2]>(x) y = Conv<group=24>(t, w)"
    model = model_of("float[1,9,9,24] x", "y", body, w=normal(24, 1, 3, 3))
    assert "@contract" not in emitted(model, "krnl", cpu="x86-64-v4")
    check(model)


@pytest.mark.parametrize(
    ("outputs", "scale", "steps"),
    [("y", 1, "dot add max"), ("y c", 1, "dot add sub mul add max"), ("y", 1e-38, "dot add mul add max")],
)
def test_a_batch_norm_folds_into_the_weights(outputs, scale, steps):
    """Not where the sums are wanted too, nor where a weight would become subnormal."""
    norm = {"g": normal(8) * np.float32(scale), "h": normal(8, seed=1), "m": normal(8, seed=2), "v": normal(8) ** 2}
    body = "c = Conv(x, w, b) n = BatchNormalization(c, g, h, m, v) y = Relu(n)"
    model = model_of("float[1,4,6,6] x", outputs, body, w=normal(8, 4, 3, 3), b=normal(8, seed=3), **norm)
    kernels = re.findall(r": (dot[a-z ]*)  //", emitted(model, "group").replace(" cast", ""))
    assert kernels == [steps]
    check(model)


@pytest.mark.parametrize("axis", [1, 2])
def test_the_parts_of_a_join_write_into_its_padding(axis):
    body = f"a = Conv(x, u) b = Conv(x, v) j = Concat<axis={axis}>(a, b) y = Conv<pads=[1,2,1,0]>(j, w)"
    weights = {"u": normal(6, 5, 1, 1), "v": normal(6, 5, 1, 1, seed=1), "w": normal(3, 12 // axis, 3, 3)}
    model = model_of("float[n,5,h,7] x", "y", body, **weights)
    launches = plan_launches(pipeline.GRAPH_PASSES["decompose"](import_model(open_source(model), {}), None).body)
    copies = [launch for launch in launches if not launch.is_fill and not launch.kernel.factors]
    # The one that is left brings the channels last.
    assert len(copies) == 1
    check(model, {"n": 2, "h": 3}, {"n": 1, "h": 1})


def kernels_of(model, feeds, **options):
    return [kernel.name for kernel in loopweave.profile(model, feeds, seconds=0, cache=False, **options)]


ATTENTION = """kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)  d = Div(s, scale)  m = Add(d, mask)  p = Softmax(m)
    bad = IsNaN(p)  g = Where(bad, zero, p)  o = MatMul(g, v)  y = Transpose<perm=[0,2,1,3]>(o)"""


def attention(batch, heads, rows, keys, outputs="y", mask=None):
    inputs = f"float[{batch},{heads},{rows},8] q, float[{batch},{heads},{keys},8] k, float[{batch},{heads},{keys},8] v"
    weights = {"scale": np.float32(3), "zero": np.float32(0)} | ({} if mask is None else {"mask": mask})
    return model_of(inputs + f", float[{batch},1,1,{keys}] mask" * (mask is None), outputs, ATTENTION, **weights)


def test_attention_of_any_size(cpu):
    sizes = [(1, 1, 1), (2, 5, 9), (1, 131, 40), (3, 300, 17), (0, 4, 4), (1, 0, 4)]
    check(attention("b", 3, "r", "t"), *(dict(zip("brt", case)) for case in sizes), cpu=cpu)


@pytest.mark.parametrize(
    "shape", [(1, 12, 16, 16), (1, 1, 197, 197), (2, 2, 401, 300), (1, 4, 1, 50), (1, 64, 7, 7)], ids=str
)
@pytest.mark.sampled(2)
def test_attention_is_one_kernel(shape):
    model = attention(*shape, mask=normal(shape[3]))
    check(model)
    (task,) = kernels_of(model, feeds_for(model))
    assert task.count("+") == 2


def test_scores_that_are_an_output_are_not_grouped():
    model = attention(1, 12, 16, 16, "y s")
    check(model)
    assert "contract+reduce" not in emitted(model, "krnl")


@pytest.mark.parametrize("height", [40, 41])
@pytest.mark.sampled(1)
def test_a_depthwise_convolution_joins_its_product_when_large(monkeypatch, height):
    body = "d = Conv<group=64, pads=[1,1,1,1]>(x, w) r = Relu(d) y = Conv(r, mix)"
    model = model_of(f"float[1,64,{height},40] x", "y", body, w=normal(64, 1, 3, 3), mix=normal(24, 64, 1, 1))
    feeds = [normal(1, 64, height, 40)]
    assert not any("+" in name for name in kernels_of(model, feeds))
    small_cache = replace(target.host(), l2_bytes=1 << 16)
    monkeypatch.setattr(options, "find_target", lambda _: small_cache)
    assert any("+" in name for name in kernels_of(model, feeds))
    check(model)


def test_a_group_ends_at_a_tensor_that_stays_in_cache(monkeypatch):
    body = "d = Conv<group=64, pads=[1,1,1,1]>(x, w) n = Conv(d, narrow) y = Conv(n, widen)"
    weights = {"w": normal(64, 1, 3, 3), "narrow": normal(8, 64, 1, 1), "widen": normal(64, 8, 1, 1)}
    model = model_of("float[1,64,40,40] x", "y", body, **weights)
    for l2_bytes, joins in ((1 << 16, 1), (1 << 15, 2)):
        processor = replace(target.host(), l2_bytes=l2_bytes)
        monkeypatch.setattr(options, "find_target", lambda _, processor=processor: processor)
        assert max(name.count("+") for name in kernels_of(model, [normal(1, 64, 40, 40)])) == joins


@pytest.mark.parametrize(
    ("lookup", "copies"), [("Gather(w, ids)", 1), ("Gather<axis=1>(turned, ids)", 1), ("Gather(half, ids)", 2)]
)
@pytest.mark.sampled(5)
def test_tied_weights_are_stored_once(cpu, lookup, copies):
    """Half of each row is no column of the product's panels, so that gather needs the table as it is."""
    body = f"""turned = Transpose(w)  half = Slice(w, zero, end, one)  e = {lookup}  g = ReduceSum(e)
        h = Mul(x, g)  y = MatMul(h, turned)"""
    w = normal(1001, 40)
    model = model_of("int64[n] ids, float[n,40] x", "y e", body, w=w, zero=[0], end=[20], one=[1])
    check(model, {"ids": [0, 1000, -1, 17, 64, 5, 999], "n": 7}, cpu=cpu)
    size = api.obtain(open_source(model), options.make_options("cpu", cpu, None, "fp32"), cache=False).weights.size
    assert round(size / w.nbytes) == copies


@pytest.mark.sampled(1)
def test_kernels_that_differ_only_in_size_share_a_function(target):
    steps = (f"a{n} = Slice(x, zero, e{n}, axes)  b{n} = Softmax(a{n})  y{n} = Sin(b{n})" for n in range(30))
    ends = {f"e{n}": [2 + n, 20 + n // 2] for n in range(30)}
    outputs = " ".join(f"y{n}" for n in range(30))
    model = model_of("float[40,50] x", outputs, " ".join(steps), zero=[0, 0], axes=[0, 1], **ends)
    check(model, target=target)
    assert 8 < emitted(model, "krnl", target=target).count("func.func private") <= 17


def test_tiles_are_chosen_for_the_threads():
    def tasks(threads):
        text = emitted(attention(1, 2, 288, 64), "group", threads=threads)
        return 2 * 288 // int(re.search(r"tiles of (\d+) rows", text)[1])

    assert (tasks(1), tasks(2), tasks(16)) == (4, 8, 24)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (attention("b", 12, "r", "t"), r"144x\?"),
        (attention(1, 2, 197, 197), r"\d+x197"),
        (attention(1, 1, 576, 8), r"\d+x8"),
    ],
)
@pytest.mark.sampled(1)
def test_affine_fusion_slices_attention(model, rows):
    found = pipeline.trace(open_source(model), options.make_options("cpu", "host", None, "fp32", threads=2))
    said = "\n".join(f"{remark.origin}: {remark.message}" for remark in found.remarks)
    assert all(remark.origin for remark in found.remarks) and "grouped with the 2 kernel(s)" in said
    assert len(re.findall(r": fused into the loop at the node that makes 'o' \(MatMul\), at depth 1", said)) == 2
    assert len(re.findall(rf"shrunk to memref<{rows}xf32>", said)) >= 2
    check(model, {"b": 2, "r": 150, "t": 33}, fuse=False)


def test_profile_counts_each_kernels_work(cli, tmp_path):
    model = model_of("float[n,256] x", "y", "[up] p = MatMul(x, w)  [norm] y = Softmax(p)", w=normal(256, 128))
    product, softmax = loopweave.profile(model, [normal(100, 256)], seconds=0)
    assert (product.nodes, softmax.nodes) == (("node 'up' (MatMul)",), ("node 'norm' (Softmax)",))
    nanoseconds = product.milliseconds * 1e6
    assert product.gflops * nanoseconds == pytest.approx(2 * 100 * 256 * 128) and product.roofline > 0
    assert product.gigabytes * nanoseconds == pytest.approx(4 * (100 * 256 + 256 * 128 + 100 * 128))
    assert "lw_clock()" not in emitted(model, "llvm")

    onnx.save(model, tmp_path / "m.onnx")
    assert "node 'up' (MatMul)" in cli("bench", tmp_path / "m.onnx", "--profile")[1]
    assert len(json.loads(cli("bench", tmp_path / "m.onnx", "--profile", "--json")[1])) == 2


def test_profile_shows_a_group_as_one():
    assert sum(name.count("+") == 2 for name in kernels_of(small_transformer(), sentences(2, 20))) == 1


@pytest.mark.parametrize("kind", ["float", "double", "float16", "uint8", "bool"])
@pytest.mark.sampled(10)
def test_transposes_in_tiles(cpu, kind):
    model = model_of(f"{kind}[2,r,c] x, {kind}[2,c,r] z", "y", "t = Transpose<perm=[0,2,1]>(x) y = Equal(z, t)")
    moved = model_of(f"{kind}[2,r,c] x", "y", "y = Transpose<perm=[0,2,1]>(x)")
    cases = [{"r": rows, "c": columns} for rows, columns in [(16, 32), (35, 19), (3, 40), (40, 3), (0, 9)]]
    assert "vector.shuffle" in emitted(moved, "vector")
    check(moved, *cases, cpu=cpu)
    check(model, *cases, cpu=cpu)


def test_a_norm_down_long_columns(cpu):
    body = "c = Conv(x, w) y = InstanceNormalization(c, g, g)"
    check(model_of("float[2,1,700] x", "y", body, w=normal(128, 1, 3), g=normal(128)), cpu=cpu, tolerance=1e-4)


@pytest.mark.parametrize(
    ("second", "reads", "fills"),
    [("Pad(r, pads)", "q", 4), ("Pad(r, pads, one)", "q", 8), ("Pad(r, shifted)", "q", 6), ("Pad(r, pads)", "p", 8)],
    ids=["the same", "another value", "another place", "still needed"],
)
@pytest.mark.sampled(5)
def test_a_border_is_written_once(target, second, reads, fills):
    pool = "MaxPool<kernel_shape=[3,3]>"
    pads = {"pads": [0, 0, 1, 1] * 2, "shifted": [0, 0, 2, 2, 0, 0, 0, 0]}
    body = f"""p = Pad(x, pads)  m = {pool}(p)  n = ReduceMean<axes=[2,3]>(m)  r = Sub(n, m)  q = {second}
        s = Add(q, {reads})  y = {pool}(s)"""
    model = model_of("float[1,2,h,w] x", "y", body, 17, one=np.float32(1), **pads)
    check(model, {"h": 5, "w": 7}, {"h": 1, "w": 1}, {"h": 9, "w": 2}, target=target)
    body = import_model(open_source(model), {}).body
    launches = reuse_borders(body, plan_launches(body))
    assert sum(len(launch.buffers) == 1 for launch in launches if launch.kernel.outer) == fills
