"""The ops of the domain com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest
from models import check, model_of, normal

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
