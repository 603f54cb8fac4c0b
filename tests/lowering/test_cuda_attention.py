"""Attention, packed weights and the cache on the target "cuda", against ONNX Runtime."""

import re

import numpy as np
import pytest
from attention_spellings import CONSTANTS, OTHERS, SIZES, SPELLINGS
from decoders import GROUPS, HEAD, Decoder, feeds_for_step
from models import assert_close, check_on_gpu, compiled, emitted, feeds_of, in_both_orders, model_of, normal, reference
from networks import in_float16

from loopweave import DeviceArray, LoopweaveError
from loopweave._graph.passes.gpu import attention


def spelled(name):
    return model_of(SPELLINGS[name][0], "y", SPELLINGS[name][1], opset=23, **CONSTANTS)


def is_online(model, **options):
    return "opaqueop.attention" in emitted(model, "graph", target="cuda", **options)


@pytest.mark.parametrize("form", ["fp32", "fp16", "bf16", "stored"])
@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.sampled(2)
def test_results(cuda, monkeypatch, name, form):
    monkeypatch.setattr(attention, "_is_quicker", lambda *_: True)
    model, options = (in_float16(spelled(name)), {}) if form == "stored" else (spelled(name), {"precision": form})
    ours = compiled(model, target="cuda", **options)
    for sizes in SIZES:
        feeds = {name: x if x.dtype == bool else np.round(x * 16) / 16 for name, x in feeds_of(model, sizes).items()}
        # These feeds need no rounding. A finite mask that closes a whole row gives other results in float16.
        if "m" in feeds and feeds["m"].dtype == bool and name != "guarded against NaN":
            feeds["m"][..., 0] = True
        for found in in_both_orders(cuda, ours, feeds):
            assert_close(found, reference(spelled(name)).run(None, feeds), {"fp32": 1e-4, "bf16": 4e-2}.get(form, 1e-2))


@pytest.mark.parametrize("name", SPELLINGS)
def test_it_is_found(name):
    assert is_online(spelled(name), precision="fp16")


def test_layers_need_no_launches_between_them():
    body = """a = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x) p = MatMul(a, w)
        y = Attention<q_num_heads=2, kv_num_heads=2>(p, p, p)"""
    model = model_of("float16[1,20,32] x", "y", body, opset=23, w=normal(32, 32, dtype=np.float16))
    kernels = re.findall(r"^kernel .*: (\w+)", emitted(model, "group", target="cuda"), re.M)
    assert kernels[:6] == ["mul", "cast", "cast", "attention", "dot", "attention"]


def test_where_it_is_chosen():
    assert is_online(in_float16(spelled("plain"))) and not is_online(spelled("plain"))
    for inputs, body, outputs in OTHERS.values():
        assert not is_online(model_of(inputs, outputs, body, **CONSTANTS), precision="fp16")


@pytest.mark.parametrize(("size", "gpu"), [(64, "sm_80"), (80, "sm_75"), (128, "sm_80"), (256, "sm_80")])
@pytest.mark.parametrize("kind", ["float", "float16"])
@pytest.mark.sampled(1)
def test_sinks_windows_and_heads_of_each_size(cuda, kind, size, gpu):
    inputs = f"{kind}[b,t,{6 * size}] q, {kind}[b,t,{2 * size}] k, {kind}[b,t,{2 * size}] v, int32[b] last"
    body = """s = Shape<start=1, end=2>(q) total = Cast<to=6>(s)
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads=6, kv_num_heads=2, local_window_size=50,
            softcap=5.0>(q, k, v, , , last, total, , , , , sinks)"""
    model = model_of(inputs, "y keys", body, sinks=normal(6, dtype=np.float32 if kind == "float" else np.float16))
    cases = ({"b": 2, "t": count, "last": np.int32([count - 1] * 2)} for count in (3, 75))
    check_on_gpu(cuda, model, *cases, tolerance=1e-4 if kind == "float" else 1e-2, gpu=gpu)


def quantized_product(kind, bits, block, depth, columns, has_zeros):
    blocks, generator, dtype = -(-depth // block), np.random.default_rng(0), {"float": "f4", "float16": "f2"}[kind]
    weights = {
        "w": generator.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8),
        "s": normal(columns, blocks, dtype=dtype) / 2**bits,
        "z": generator.integers(0, 256, (columns, -(-blocks * bits // 8)), np.uint8),
    }
    settings = f"K={depth}, N={columns}, bits={bits}, block_size={block}"
    body = f"p = com.microsoft.MatMulNBits<{settings}>(x, w, s{', z' if has_zeros else ''}) y = Relu(p)"
    return model_of(f"{kind}[b,t,{depth}] x", "y", body, **weights)


@pytest.mark.parametrize("kind", ["float", "float16"])
@pytest.mark.parametrize(
    "form", [(4, 32, 576, 70, False), (4, 16, 100, 3, True), (2, 64, 192, 40, False), (8, 128, 200, 33, True)], ids=str
)
@pytest.mark.sampled(1)
def test_quantised_weights_stay_packed(cuda, kind, form):
    model = quantized_product(kind, *form)
    check_on_gpu(cuda, model, {"b": 1, "t": 1}, {"b": 2, "t": 35}, tolerance=1e-4 if kind == "float" else 4e-3)
    assert "map.shr" not in emitted(model, "graph", target="cuda")
    if cuda is not None:
        cuda.settings.uploaded_bytes = 0
        compiled(model, target="cuda")
        assert cuda.settings.uploaded_bytes < 1.5 * model.ByteSize()


@pytest.mark.parametrize(("style", "is_half"), [("qwen", False), ("phi", True), ("gemma", True), ("gemma", False)])
@pytest.mark.sampled(1)
def test_a_decoder_of_four_bits_keeps_its_cache_in_place(cuda, style, is_half):
    wide = Decoder(style, 4).model()
    ours, theirs = compiled(in_float16(wide, keeps_ports=False) if is_half else wide, target="cuda"), reference(wide)
    # The rows that are not in use yet must not be read, and no step may write them.
    unused = np.full((1, GROUPS, 90, HEAD), np.nan, np.float16 if is_half else np.float32)
    caches, pasts = {port.name: DeviceArray.from_numpy(unused) for port in ours.inputs[2:]}, None
    out = {name.replace("past_key_values", "present"): cache for name, cache in caches.items()}
    for tokens in (range(70), [5], [6, 7], range(9)):
        feeds = feeds_for_step(wide, [*tokens], pasts)
        expected, *pasts = theirs.run(None, feeds)
        found, tolerance = ours.run(feeds | caches, out)[0].numpy(), 1e-2 if is_half else 1e-4
        assert_close([found.astype(np.float32)], [expected], tolerance)
    for cache, past in zip(caches.values(), pasts):
        assert_close([cache.numpy()[:, :, :82].astype(np.float32)], [past], tolerance)
        assert np.isnan(cache.numpy()[:, :, 82:]).all()
    assert cuda is None or cuda.settings.copied_bytes == 0
    with pytest.raises(LoopweaveError, match=r"but its buffer is \[1, 2, 90, 32\]"):
        ours.run(feeds_for_step(wide, [*range(9)], pasts) | caches, out)


@pytest.mark.parametrize("style", ["spelled", "qwen"])
@pytest.mark.long
def test_a_decoder_with_its_cache_on_the_host(cuda, style):
    model, pasts = Decoder(style).model(), None
    ours, theirs = compiled(model, target="cuda"), reference(model)
    for tokens in (range(40), [5]):
        feeds = feeds_for_step(model, [*tokens], pasts)
        assert_close(ours.run(feeds), expected := theirs.run(None, feeds), 1e-4)
        pasts = expected[1:]
