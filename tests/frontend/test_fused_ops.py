"""The ops of the domain com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest
from models import assert_close, check, compiled, feeds_of, model_of, normal, reference

from loopweave._support.errors import InputError, ModelError

SIZES = [{"n": 1, "s": 1, "p": 3}, {"n": 3, "s": 11, "p": 5}]
WEIGHTS = {"g": normal(32), "b": normal(32, seed=1), "w": normal(32, 96) / 6, "c": normal(96)}
WEIGHTS |= {"cos": np.cos(normal(40, 8)), "sin": np.sin(normal(40, 8)), "quarter": np.cos(normal(40, 4))}


def fused(inputs, outputs, body, **weights):
    return model_of(
        f"float[n,s,32] x, {inputs}".rstrip(", "), outputs, body.replace("ms.", "com.microsoft."), **WEIGHTS | weights
    )


@pytest.mark.parametrize(
    "body",
    [
        "y = ms.Gelu(x)",
        "y = ms.BiasGelu(x, b)",
        "y = ms.FastGelu(x, b)",
        "y = ms.QuickGelu<alpha=1.2>(x)",
        "y = SimplifiedLayerNormalization<epsilon=0.01>(x, g)",
        'a, "", "", t = ms.SkipLayerNormalization<epsilon=0.01>(x, z, g, b, b) y = Sub(a, t)',
        'a, "", "", t = ms.SkipSimplifiedLayerNormalization(x, z, g, b) y = Sub(a, t)',
        "y = ms.FusedMatMul<alpha=0.5, transB=1>(x, z)",
        "y = ms.FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, z)",
        "y = ms.RotaryEmbedding(x, start, cos, sin)",
        "y = ms.RotaryEmbedding<interleaved=1, num_heads=2, rotary_embedding_dim=8>(x, start, quarter, quarter)",
    ],
)
def test_pointwise_and_products(body):
    check(fused("float[n,s,32] z", "y", body, start=[2]), *SIZES)


def test_embedding():
    body = "y, lengths, total = ms.EmbedLayerNormalization(ids, ids, table, table, table, g, b, mask)"
    model = model_of(
        "int32[2,3] ids, int32[2,3] mask",
        "y lengths total",
        body.replace("ms.", "com.microsoft."),
        table=normal(9, 32),
        **WEIGHTS,
    )
    check(model, {"ids": np.int32([[8, 0, 2], [1, 1, 5]]), "mask": np.int32([[1, 1, 0], [1, 0, 0]])})


MASKS = {
    "int32[n] mask": np.int32([7, 2]),
    "int32[4] mask": np.int32([7, 5, 0, 2]),
    "int32[n,s] mask": np.int32(np.arange(14).reshape(2, 7) % 3 != 2),
    "int32[n,s,s] mask": np.int32(normal(2, 7, 7) > -0.5),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("attributes", ["scale=0.2", "qkv_hidden_sizes=[16,16,64], mask_filter_value=-3.0"])
@pytest.mark.sampled(1)
def test_attention_with_projections(mask, attributes):
    body = f"y = ms.Attention<num_heads=2, {attributes}>(x, w, c, mask, , bias)"
    check(fused(f"{mask}, float[1,2,s,s] bias", "y", body), {"n": 2, "s": 7, "mask": MASKS[mask]}, dims={"n": 2})


def test_attention_with_a_past():
    body = "y, present = ms.Attention<num_heads=2, unidirectional=1>(x, w, c, , past)"
    check(fused("float[2,n,2,p,16] past", "y present", body), *SIZES)


@pytest.mark.parametrize("mask", ["int32[n] mask", "int32[n,s] mask", "int32[n,s,s] mask"])
def test_multi_head_attention(mask):
    body = "y = ms.MultiHeadAttention<num_heads=4>(x, z, x, c, mask, bias)"
    check(fused(f"float[n,s,32] z, {mask}, float[n,4,s,s] bias", "y", body), {"n": 2, "s": 7, "mask": MASKS[mask]})


def test_multi_head_attention_with_a_past_or_given_heads():
    body = """y, keys, values = ms.MultiHeadAttention<num_heads=2, unidirectional=1>(x, x, x, c, , , k, v)
        cross = ms.MultiHeadAttention<num_heads=2>(x, k, v)"""
    check(fused("float[n,2,p,16] k, float[n,2,p,16] v", "y keys values cross", body), *SIZES)


@pytest.mark.parametrize(
    "attributes", ["do_rotary=0", "do_rotary=1, softcap=2.0", "do_rotary=1, rotary_interleaved=1, local_window_size=3"]
)
@pytest.mark.sampled(1)
def test_group_query_attention(attributes):
    body = f"""y, keys, values = ms.GroupQueryAttention<num_heads=2, kv_num_heads=1, {attributes}>(
        x, z, z, k, v, last, total, cos, sin)"""
    inputs = "float[n,s,16] z, float[n,1,p,16] k, float[n,1,p,16] v, int32[n] last, int32 total"
    steps = [(2, 5, 0), (2, 1, 5), (1, 4, 6)]
    cases = ({"n": n, "s": s, "p": p, "last": np.int32([s + p - 1] * n), "total": np.int32(s + p)} for n, s, p in steps)
    check(fused(inputs, "y keys values", body), *cases)


@pytest.mark.parametrize("zeros", ["", ", zeros"])
def test_packed_weights(zeros):
    packed, points = (np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in [(5, 2, 8), (5,)])
    body = f"y = ms.MatMulNBits<K=32, N=5, block_size=16, bits=4>(x, packed, scales{zeros})"
    check(fused("", "y", body, packed=packed, scales=normal(10), zeros=points), *SIZES)


def grouped(attributes="", more="", inputs="", **weights):
    body = f"""y, keys, values = ms.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1{attributes}>(
        x, z, z, k, v, last, total, cos, sin{more})"""
    own = "float[n,t,16] z, float[n,1,p,16] k, float[n,1,p,16] v, int32[n] last, int32 total"
    return fused(f"{own}, {inputs}", "y keys values", body, **weights)


def step(tokens, held, lengths, keys=None, **feeds):
    sizes = {"n": len(lengths), "s": tokens, "t": tokens if keys is None else keys, "p": held}
    return sizes | {"last": np.int32(lengths) - 1, "total": np.int32(max(lengths))} | feeds


@pytest.mark.sampled(1)
def test_layers_that_share_a_cache(target):
    shared = step(1, 6, [6, 4], keys=0), step(3, 7, [7], keys=0), step(4, 4, [4, 2], keys=0)
    check(grouped(), *shared, step(1, 6, [7, 4]), target=target)


def test_positions_of_a_first_prompt():
    prompt = step(3, 0, [3, 3], ids=np.int64([[4, 4, 4], [0, 7, 2]]))
    check(grouped("", ", ids", "int64[n,s] ids"), prompt, step(1, 3, [4, 4], ids=np.int64([[9], [2]])))


def test_a_window_of_no_keys():
    check(grouped(", local_window_size=0"), step(3, 0, [3]), step(1, 3, [4, 2]))


def test_a_sliding_cache_over_many_steps():
    """Each step starts from the presents of the last, and must give what a cache that keeps everything gives."""
    sliding, whole = (compiled(grouped(f", local_window_size=3, sliding_window_cache={n}")) for n in (1, 0))
    pasts, length = {sliding: [np.zeros((1, 1, 5, 16), np.float32)] * 2, whole: [normal(1, 1, 0, 16)] * 2}, 0
    for tokens in (2, 1, 1, 1, 1, 7, 1, 3, 1, 1):
        length += tokens
        feeds = {"x": normal(1, tokens, 32, seed=length), "z": normal(1, tokens, 16, seed=length)}
        feeds |= {"last": np.int32([length - 1]), "total": np.int32(length)}
        results = []
        for model, (k, v) in pasts.items():
            result, *pasts[model] = model.run(feeds | {"k": k, "v": v})
            results.append(result)
        np.testing.assert_allclose(*results, atol=1e-5)


def test_defaults_may_be_spelled_out():
    attributes = """, qk_output=0, causal=1, k_quant_type="NONE", v_quant_type="NONE", kv_cache_bit_width=0,
        qk_norm_epsilon=1e-6, sliding_window_cache=0, smooth_softmax=-1, local_window_size=-1"""
    check(grouped(attributes), step(1, 3, [4, 2]))


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (step(1, 6, [5], total=np.int32(3)), "out of range"),
        (step(1, 6, [0, 3]), "out of range"),
        (step(1, 2, [5]), "more than the past and the new keys"),
        (step(2, 2, [3], keys=1), "a key for each query"),
    ],
)
@pytest.mark.sampled(2)
def test_lengths_that_contradict_each_other(case, problem):
    with pytest.raises(InputError, match=problem):
        compiled(model := grouped()).run(feeds_of(model, case))


def test_norms_of_queries_and_keys_are_refused_by_name():
    with pytest.raises(ModelError, match="q_norm_weight and k_norm_weight are not supported"):
        compiled(grouped("", ', "", "", "", "", "", norm, norm', norm=normal(16)))


def test_unidirectional_with_more_or_fewer_queries_than_keys():
    model = fused("float[n,p,32] z", "y", "y = ms.MultiHeadAttention<num_heads=2, unidirectional=1>(x, z, z)")
    check(model, *({"n": 2, "s": s, "p": 5} for s in (1, 3, 5, 7)))


def test_mask_with_the_offsets_of_packed_rows():
    model = fused("int32[m] mask", "y", 'y = ms.MultiHeadAttention<num_heads=2>(x, x, x, "", mask)')
    check(model, {"n": 2, "s": 4, "mask": np.int32([3, 2, 0, 4, 8, 0, 4, 8])})


@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.SkipLayerNormalization(x, x, ones, ones, low)",
        "y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, ones)",
        "y = com.microsoft.FusedMatMul<alpha=1e-6, transB=1>(x, x)",
        "y = Gemm<alpha=1e-6, transB=1>(x, x)",
        "y = Mean(x, x, x)",
        "n = Neg(x) y = Sum(x, x, n)",
        "a = Unsqueeze(x, zero) y = Conv(a, w, low)",
        "a = Unsqueeze(x, zero) y = ConvTranspose(a, w, low)",
    ],
)
@pytest.mark.sampled(10)
def test_float16_does_not_overflow_on_the_way(body, target):
    weights = {"ones": np.ones(4, np.float16), "low": np.full(4, -5e4, np.float16), "zero": [0]}
    model = model_of("float16[4,4] x", "y", body, w=np.full((4, 4, 1), 0.4, np.float16), **weights)
    x = np.random.default_rng(0).uniform(4.5e4, 6.5e4, (4, 4)).astype(np.float16)
    check(model, {"x": x}, tolerance=2**-9, target=target)


@pytest.mark.parametrize("bits", [2, 4])
def test_groups_with_packed_zero_points(bits):
    """ONNX Runtime gets these wrong, but right without g_idx, which here names each row's usual block."""
    packed, zeros = (np.random.default_rng(0).integers(0, 256, s, np.uint8) for s in [(5, 2, 2 * bits), (5, 1)])
    weights = {"packed": packed, "scales": normal(5, 2), "zeros": zeros, "groups": np.int32(np.arange(32) // 16)}
    body = f"y = ms.MatMulNBits<K=32, N=5, block_size=16, bits={bits}>(x, packed, scales, zeros"
    listed, plain = (fused("", "y", body + end, **weights) for end in (", groups)", ")"))
    feeds = {"x": normal(2, 3, 32)}
    assert_close(compiled(listed).run(feeds), reference(plain).run(None, feeds))


def test_transposed_matrix_times_a_vector():
    model = model_of("float[4,2] a, float[4] b", "y", "y = com.microsoft.FusedMatMul<transA=1>(a, b)")
    a, b = normal(4, 2), normal(4)
    assert_close(compiled(model).run({"a": a, "b": b}), [a.T @ b])
