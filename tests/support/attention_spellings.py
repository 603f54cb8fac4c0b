"""Ways in which models spell attention, and graphs that only look like it."""

import numpy as np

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
