"""Opsets below 7, for which ONNX Runtime has almost no kernels. Each node is compared with its modern spelling."""

import numpy as np
import pytest
from models import assert_close, compiled, feeds_for, model_of, normal, reference

from loopweave._support.errors import ModelError

WEIGHTS = {
    "c": np.abs(normal(3)), "plane": normal(3, 4), "c11": np.abs(normal(3))[:, None, None], "m": normal(5, 2),
    "plane1": normal(3, 4)[..., None], "two": np.float32(2), "one": np.float32(1), "times": np.int64([1, 2, 1, 1]),
    "shape": np.int64([0, -1]), "w": normal(1, 6, 5), "r": normal(1, 6, 2), "rows": np.int64([24, 5]),
    "steps": np.int64([6, 4, 5]), "by": np.float32([1, 1, 2, 3]), "k": np.float32(1.5),
}  # fmt: skip
NODES = [
    (6, "y = Add<broadcast=1, axis=1>(x, plane)", "y = Add(x, plane1)"),
    (1, "y = Div<broadcast=1, axis=1, consumed_inputs=[0]>(x, c)", "y = Div(x, c11)"),
    (1, "y = Greater<broadcast=1>(x, one)", "y = Greater(x, one)"),
    (1, "a = Relu<consumed_inputs=[1]>(x) y = Max<consumed_inputs=[0,0]>(a, x)", "y = Relu(x)"),
    (1, "y = Clip<min=-0.5, consumed_inputs=[1]>(x)", "y = Clip<min=-0.5>(x)"),
    (1, "y = Selu(x)", "y = Selu<alpha=1.6732, gamma=1.0507>(x)"),
    (6, "y = Selu<gamma=2.0>(x)", "y = Selu<gamma=2.0>(x)"),
    (6, "y = PRelu(x, c)", "y = PRelu(x, c11)"),
    (5, "y = BatchNormalization<is_test=1>(x, c, c, c, c)", "y = BatchNormalization(x, c, c, c, c)"),
    (6, "y = Dropout<is_test=1, ratio=0.3>(x)", "y = Identity(x)"),
    (4, "y = Reshape<shape=[0,-1]>(x)", "y = Reshape(x, shape)"),
    (5, 'y = Cast<to="INT32">(x)', "y = Cast<to=6>(x)"),
    (3, "y = Concat(x, x)", "y = Concat<axis=1>(x, x)"),
    (1, "a, y = Split<axis=3, split=[2,3]>(x)", "a, y = Split<axis=3, split=[2,3]>(x)"),
    (1, "y = Tile(x, two, one)", "y = Tile(x, times)"),
    (1, "y = Pad<paddings=[0,0,1,0,0,0,0,2], value=3.0>(x)", "y = Pad<pads=[0,0,1,0,0,0,0,2], value=3.0>(x)"),
    (1, 'y = Upsample<height_scale=2.0, width_scale=3.0, mode="bilinear">(x)', 'y = Upsample<mode="linear">(x, by)'),
    (1, "y = LpPool<p=3.0, kernel_shape=[2,2]>(x)", "y = LpPool<p=3, kernel_shape=[2,2]>(x)"),
    (1, "y = GlobalLpPool<p=1.0>(x)", "y = GlobalLpPool<p=1>(x)"),
    (1, "y = AveragePool<kernel_shape=[2,2]>(x)", "y = AveragePool<kernel_shape=[2,2]>(x)"),
    (6, "a = Reshape(x, rows) y = Gemm<broadcast=1>(a, m, k)", "a = Reshape(x, rows) y = Gemm(a, m, k)"),
    (
        6,
        "a = Reshape(x, steps) y = GRU<hidden_size=2, output_sequence=1>(a, w, r)",
        "a = Reshape(x, steps) y = GRU<hidden_size=2>(a, w, r)",
    ),
]  # fmt: skip


@pytest.mark.parametrize(("opset", "old", "new"), NODES)
@pytest.mark.sampled(8)
def test_node_means_what_its_modern_form_does(opset, old, new):
    ours, theirs = (model_of("float[2,3,4,5] x", "y", body, n, **WEIGHTS) for body, n in ((old, opset), (new, 9)))
    feeds = feeds_for(ours)
    assert_close(compiled(ours).run(feeds), reference(theirs).run(None, feeds))


def test_without_is_test_a_normalisation_uses_the_statistics_of_its_batch():
    model = model_of("float[2,3,4] x", "y", "y = BatchNormalization<epsilon=0.0>(x, c, c, c, c)", 6, c=np.ones(3, "f"))
    x = normal(2, 3, 4)
    assert_close(compiled(model).run([x]), [(x - x.mean((0, 2), keepdims=True)) / x.std((0, 2), keepdims=True) + 1])


@pytest.mark.parametrize(
    ("opset", "body"), [(7, "y = Add<broadcast=1>(x, x)"), (6, "y = Add<broadcast=1, axis=1>(x, x)")]
)
def test_a_broadcast_that_cannot_be_is_refused(opset, body):
    with pytest.raises(ModelError, match=r"\(Add\).*(broadcast|axis 1)"):
        compiled(model_of("float[2,2] x", "y", body, opset))
