"""Folding, layouts, grouping, deduplication and the memory plan, each where it applies and where it must not."""

import onnx
import pytest
from models import check, model_of, normal

from loopweave._dispatch.kernels import plan_launches
from loopweave._dispatch.memory import plan_memory
from loopweave._frontend.onnx.importer import import_model
from loopweave._graph.passes.decompose import decompose
from loopweave._support.source import open_source
from loopweave._support.symbolic import symbol
from loopweave._target.cpu import host


def graph_of(*arguments, **weights):
    return decompose(import_model(open_source(model_of(*arguments, **weights)), {}), host())


def kernels(*arguments, **weights):
    return [
        " ".join(step.op for step in launch.kernel.steps)
        for launch in plan_launches(graph_of(*arguments, **weights).body)
    ]


def test_constants_fold():
    assert kernels("float[4] x", "y", "a = Exp(w) b = Mul(a, w) y = Add(x, b)", w=normal(4)) == ["add"]


def test_a_huge_constant_is_not_made_from_small_ones():
    assert kernels("float[1] x", "y", "a = Mul(u, v) y = Add(x, a)", u=normal(4096, 1), v=normal(4096)) == ["mul add"]


def test_shape_arithmetic_costs_no_kernel():
    body = "s = Shape<end=2>(x) n = ReduceProd(s) t = Concat<axis=0>(n, rest) r = Reshape(x, t) y = Neg(r)"
    assert kernels("float[a,b,6] x", "y", body, rest=[-1]) == ["neg"]
    assert graph_of("float[a,b,6] x", "y", body, rest=[-1]).signature.outputs[0].shape == (symbol("a") * symbol("b"), 6)


def test_equal_nodes_are_computed_once():
    assert kernels("float[4] x", "y", "a = Exp(x) b = Exp(x) y = Add(a, b)") == ["exp add"]


def test_pointwise_work_joins_the_contraction_across_views():
    body = "p = MatMul(x, w) r = Reshape(p, s) t = Transpose<perm=[1,0,2]>(r) y = Tanh(t)"
    assert kernels("float[n,8] x", "y", body, w=normal(8, 32), s=[0, 2, 16]) == ["dot tanh cast"]


def test_a_broadcast_operand_is_not_recomputed():
    assert kernels("float[n,8] x, float[8] z", "y", "e = Exp(z) y = Add(x, e)") == ["exp", "add"]


def test_spelled_out_layer_norm_is_one_kernel():
    body = "m = ReduceMean(x, a) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, a) s = Sqrt(v) y = Div(d, s)"
    assert len(kernels("float[n,m,24] x", "y", body, a=[-1])) == 1


def test_reductions_over_different_axes_stay_apart():
    assert len(kernels("float[6,6] x", "y", "r = ReduceSum(x, a) c = ReduceSum(x, b) y = Add(r, c)", a=[0], b=[1])) > 1


def test_channels_stay_last_between_convolutions():
    body = "a = Conv(x, w) r = Relu(a) b = Conv(r, w) y = GlobalMaxPool(b)"
    assert kernels("float[1,16,9,9] x", "y", body, w=normal(16, 16, 3, 3)) == ["cast", "dot max", "dot", "max"]


def test_layers_share_kernels_and_memory():
    body = " ".join(f"p{n} = MatMul(t{n}, w{n}) t{n + 1} = Relu(p{n})" for n in range(6))
    weights = {f"w{n}": normal(16, 16 if n < 5 else 32, seed=n) for n in range(6)}
    graph = graph_of("float[n,16] t0", "t6", body, **weights)
    launches = plan_launches(graph.body)
    assert (len(launches), len({launch.kernel for launch in launches})) == (6, 2)
    assert plan_memory(graph.body, launches).sizes == {0: 2 * 64 * symbol("n")}


@pytest.mark.parametrize(
    ("body", "loops"), [("y = Softmax(x)", 4), ("y = LayerNormalization(x, g, g)", 4), ("e = Gelu(x) y = Add(e, x)", 1)]
)
def test_loop_fusion_is_what_joins_a_kernel(cli, tmp_path, body, loops):
    onnx.save(model := model_of("float[n,96] x", "y", body, g=normal(96)), path := tmp_path / "m.onnx")
    fused, apart = (
        cli("compile", path, "--emit", "affine", flag)[1].count("affine.for") for flag in ("--fuse", "--no-fuse")
    )
    assert fused == loops < apart
    check(model, {"n": 300}, fuse=False)
