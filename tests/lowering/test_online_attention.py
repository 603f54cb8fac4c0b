"""Attention in its spellings gets the kernel with the online softmax, and ONNX Runtime's results."""

import numpy as np
import pytest
from models import check, emitted, model_of, normal

from loopweave._graph.passes import attention
from loopweave._target.cpu import find_target, missing_on_host

HEADS = "float[b,4,t,24] q, float[b,4,s,24] k, float[b,4,s,8] v"
SCORES = "f = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q, f) "
END = " w = Softmax(z) y = MatMul(w, v)"
CONSTANTS = {"c": np.float32(0.3), "least": np.finfo(np.float32).min, "none": np.float32(0), "small": np.float32(-9)}
SIZES = [{"b": 2, "t": t, "s": s} for t, s in ((1, 1), (3, 70), (5, 5), (70, 131))]
SPELLINGS = {
    "plain": (HEADS, SCORES + "z = Div(p, c)" + END),
    "a bias for each head": (HEADS + ", float[1,4,t,s] m", SCORES + "u = Mul(p, c) z = Add(m, u)" + END),
    "a mask of keys": (HEADS + ", bool[b,1,1,s] m", SCORES + "z = Where(m, p, least)" + END),
    "scaled factors": (HEADS, "a = Mul(q, c) e = Mul(k, c) f = Transpose<perm=[0,1,3,2]>(e) z = MatMul(a, f)" + END),
    "heads in the batch": (
        "float[b,t,24] q, float[b,24,s] k, float[b,s,8] v, float[t,s] m",
        "p = MatMul(q, k) z = Add(p, m)" + END,
    ),
    "guarded against NaN": (
        HEADS + ", bool[b,1,t,s] m",
        SCORES + "n = Log(none) z = Where(m, p, n) w = Softmax(z) i = IsNaN(w) g = Where(i, none, w) y = MatMul(g, v)",
    ),
    "Attention": ("float[b,4,t,24] q, float[b,2,s,24] k, float[b,2,s,8] v", "y = Attention<is_causal=1>(q, k, v)"),
    "MultiHeadAttention": (
        "float[b,t,32] q, float[b,t,32] k, float[b,t,16] v",
        "y = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(q, k, v)",
    ),
}
OTHERS = {
    "a mask that the scores survive": (HEADS + ", bool[b,1,t,s] m", SCORES + "z = Where(m, p, small)" + END, "y"),
    "a softmax over the queries": (HEADS, SCORES + "w = Softmax<axis=2>(p) y = MatMul(w, v)", "y"),
    "weights that are wanted too": (HEADS, SCORES + "z = Mul(p, c)" + END, "y w"),
    "heads of an odd size": (HEADS.replace("24", "5"), SCORES + "z = Mul(p, c)" + END, "y"),
}


@pytest.fixture(autouse=True)
def wherever_it_can(request, monkeypatch):
    if "chosen" not in request.node.name:
        monkeypatch.setattr(attention, "_gains", lambda _: True)


def is_online(model):
    return "opaqueop.attention" in emitted(model, "graph")


@pytest.mark.parametrize("cpu", [cpu for cpu in ("host", "x86-64-v3") if not missing_on_host(find_target(cpu))])
@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.sampled(4)
def test_results(name, cpu):
    inputs, body = SPELLINGS[name]
    check(model_of(inputs, "y", body, opset=23, **CONSTANTS), *SIZES, tolerance=1e-4, cpu=cpu)


@pytest.mark.parametrize("name", SPELLINGS)
def test_it_is_found(name):
    assert is_online(model_of(SPELLINGS[name][0], "y", SPELLINGS[name][1], opset=23, **CONSTANTS))


@pytest.mark.parametrize("name", ["Attention", "MultiHeadAttention"])
def test_a_causal_mask_takes_no_memory(name):
    text = emitted(model_of(SPELLINGS[name][0], "y", SPELLINGS[name][1], opset=23), "graph")
    # A bias would be padded for the kernel.
    assert "opaqueop.attention" in text and "insertslices" not in text


@pytest.mark.parametrize(
    ("name", "keys", "is_chosen"),
    [("plain", "s", False), ("plain", 600, True), ("a mask of keys", "s", False), ("guarded against NaN", "s", True)],
)
def test_where_it_is_chosen(name, keys, is_chosen):
    inputs, body = SPELLINGS[name]
    assert is_online(model_of(inputs.replace(",s", f",{keys}"), "y", body, **CONSTANTS)) == is_chosen


@pytest.mark.parametrize("name", OTHERS)
def test_what_it_must_leave(name):
    inputs, body, outputs = OTHERS[name]
    assert not is_online(model_of(inputs, outputs, body, **CONSTANTS))


def test_blocks_that_a_mask_closes_and_rows_that_it_closes_whole():
    mask = np.where(np.tril(np.ones((150, 150), bool)), normal(150, 150), CONSTANTS["least"])
    mask[:, :40], mask[100] = CONSTANTS["least"], -np.inf
    inputs, body = SPELLINGS["heads in the batch"]
    check(model_of(inputs, "y", body), {"b": 2, "t": 150, "s": 150, "m": mask}, tolerance=1e-4)
