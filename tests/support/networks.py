"""Small networks with the structure of real ones, and dynamic sizes."""

import numpy as np
import onnx
from models import model_of, normal
from onnxruntime.transformers import float16

IMAGE_SIZES = [dict(zip("nhw", case)) for case in [(1, 32, 32), (2, 17, 45), (1, 5, 6), (3, 70, 9)]]
REFERENCE_MODELS = ["minilm", "bert-base", "gpt2", "vit-base", "resnet50", "mobilenet-v2"]
WIDTH, HEADS, VOCABULARY = 48, 4, 50


def small_cnn():
    body = """
        a = Conv<pads=[1,1,1,1], strides=[2,2]>(x, stem)  n = BatchNormalization(a, g, b, b, v)  r = Relu(n)
        p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2], ceil_mode=1>(r)
        d = Conv<group=16, auto_pad="SAME_UPPER">(p, depthwise)  h = HardSwish(d)
        m = GlobalAveragePool(h)  q = Conv(m, mix)  s = Sigmoid(q)  e = Mul(h, s)
        o = Conv(e, mix)  t = Add(o, p)  y = Concat<axis=1>(t, p)
    """
    weights = {"stem": normal(16, 3, 3, 3), "depthwise": normal(16, 1, 3, 3), "mix": normal(16, 16, 1, 1) / 4}
    return model_of("float[n,3,h,w] x", "y", body, g=normal(16), b=normal(16, seed=1), v=normal(16) ** 2 + 1, **weights)


def small_transformer():
    heads = (f"{n} = MatMul(x, w{n})  {n}s = Reshape({n}, split)" for n in "qkv")
    body = f"""
        e = Gather(table, ids)  x = LayerNormalization(e, g, b)  {" ".join(heads)}
        qt = Transpose<perm=[0,2,1,3]>(qs)  kt = Transpose<perm=[0,2,3,1]>(ks)  vt = Transpose<perm=[0,2,1,3]>(vs)
        s = MatMul(qt, kt)  m = Unsqueeze(mask, axes)  sm = Where(m, s, low)  p = Softmax(sm)  c = MatMul(p, vt)
        ct = Transpose<perm=[0,2,1,3]>(c)  cj = Reshape(ct, join)  o = MatMul(cj, wq)  r = Add(o, x)
        u = MatMul(r, up)  a = Gelu(u)  d = MatMul(a, down)  t = Add(d, r)  y = LayerNormalization(t, g, b)
    """
    weights = {f"w{name}": normal(WIDTH, WIDTH, seed=seed) / 10 for seed, name in enumerate("qkv")}
    weights |= {"table": normal(VOCABULARY, WIDTH), "up": normal(WIDTH, 100) / 7, "down": normal(100, WIDTH) / 10}
    weights |= {"split": [0, 0, HEADS, WIDTH // HEADS], "join": [0, 0, WIDTH], "axes": [1, 2], "low": np.float32(-1e9)}
    return model_of("int64[n,s] ids, bool[n,s] mask", "y", body, g=normal(WIDTH), b=normal(WIDTH, seed=1), **weights)


def in_float16(model, keeps_ports=True):
    """As ONNX Runtime's tool converts it, with no op left in float32 that could do without."""
    typed, blocked = onnx.ModelProto(), ["Range", "CumSum"]
    typed.CopyFrom(model)
    for port in typed.graph.output:
        port.type.tensor_type.elem_type = port.type.tensor_type.elem_type or onnx.TensorProto.FLOAT
    return float16.convert_float_to_float16(typed, keep_io_types=keeps_ports, op_block_list=blocked)


def sentences(batch, length):
    generator = np.random.default_rng(length)
    return {
        "ids": generator.integers(VOCABULARY, size=(batch, length)),
        "mask": generator.random((batch, length)) < 0.8,
    }
