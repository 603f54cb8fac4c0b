"""Feeds that one compile cannot serve: ONNX Runtime's results, from a number of compiles that does not grow."""

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, normal, reference

import loopweave

ZERO = np.int64([0])


def run_all(graph, shapes):
    ours, theirs = compiled(graph), reference(graph)
    for own in shapes:
        feeds = {value.name: normal(*shape) for value, shape in zip(graph.graph.input, own)}
        assert_close(ours.run(feeds), theirs.run(None, feeds))
    return ours


def named(graph, name):
    for size in (size for value in graph.graph.input for size in value.type.tensor_type.shape.dim):
        if size.dim_param:
            size.dim_param = name
    return graph


@pytest.mark.parametrize("name", ["None", "?", "-1"])
def test_a_placeholder_names_no_size(name, builds, tmp_path):
    graph = named(model_of("float[n,n] a, float[n,n] b", "y", "y = MatMul(a, b)"), name)
    model = run_all(graph, [((2, 3), (3, 5)), ((4, 4), (4, 4))])
    assert len(builds) == 1
    assert compiled(graph, dims={name: 3}).inputs[1].shape == (3, 3)
    if name == "None":
        model.save(tmp_path / "model.so")
        a, b = normal(2, 3), normal(3, 1)
        assert_close(loopweave.load(tmp_path / "model.so").run([a, b]), [a @ b])


def test_a_name_on_sizes_that_differ(builds):
    graph = model_of("float[seq,2] a, float[seq,2] b, float[seq,2] c", "y", "s = Add(a, b) y = Concat<axis=0>(s, c)")
    lengths = [(3, 3, 3), *((n, n, n + 2) for n in range(2, 9)), (4, 4, 4)]
    model = run_all(graph, [[(n, 2) for n in own] for own in lengths])
    assert len(builds) == 2
    assert model.inputs[2].shape == ("seq", 2)
    with pytest.raises(loopweave.LoopweaveError, match=r"(?s)seq is 3 in input 'a'.*cannot broadcast"):
        model.run([normal(3, 2), normal(4, 2), normal(3, 2)])
    assert_close(model.run([np.ones((n, 2), np.float32) for n in (3, 1, 2)]), [np.float32([[2, 2]] * 3 + [[1, 1]] * 2)])


def test_the_case_of_the_corpus(corpus):
    folder = corpus / "more-cases/dims_share_placeholder_name"
    feeds, expected = (
        [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(folder.glob(f"*/{kind}_*.pb"))]
        for kind in ("input", "output")
    )
    assert_close(compiled(folder / "model.onnx").run(feeds), expected)


DIFFERENCE = "p = Shape(a) q = Shape(b) d = Sub(p, q) "
# Each breaks an assumption where `a` has n elements and `b` has n + gap, for every n.
STREAMS = {
    "broadcast": (1, "p = Shape(a) t = Slice(b, p, end) s = Add(t, a) y = Mul(s, t)"),
    "slice": (2, DIFFERENCE + "y = Slice(b, d, end)"),
    "gather": (2, DIFFERENCE + "i = Squeeze(d) y = Gather(b, i)"),
    "reshape": (0, DIFFERENCE + "y = Reshape(b, d)"),
    "squeeze": (1, "p = Shape(a) t = Slice(b, p, end) y = Squeeze(t)"),
    "rank of a branch": (
        0,
        """p = Size(a) q = Size(b) c = Less(p, q) d = Equal(p, q) e = Xor(c, d) f = Greater(p, many) g = Xor(e, f)
        y = If(g) <then_branch = t () => (u) { u = Unsqueeze(a, zero) }, else_branch = e () => (v) { v = Neg(b) }>""",
    ),
    "in a branch": (
        2,
        DIFFERENCE
        + """m = ReduceMax<keepdims=0>(a) l = ReduceMin<keepdims=0>(a) c = Greater(m, l)
        y = If(c) <then_branch = t () => (u) { u = Slice(b, d, end) }, else_branch = e () => (v) { v = Neg(b) }>""",
    ),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_of_shapes_takes_few_compiles(kind, builds):
    gap, body = STREAMS[kind]
    graph = model_of("float[n] a, float[m] b", "y", body, end=np.int64([2**62]), zero=ZERO, many=np.int64(100))
    run_all(graph, [((n,), (n + gap,)) for n in range(2, 14)] + [((5,), (5 + gap,))])
    assert 2 <= len(builds) <= 3


def test_a_stream_of_wrong_shapes_takes_few_compiles(builds):
    model = compiled(model_of("float[n] a, float[m] b", "y", "y = Add(a, b)"))
    for n in range(2, 14):
        with pytest.raises(loopweave.LoopweaveError, match="cannot broadcast"):
            model.run([normal(n), normal(n + 1)])
    assert len(builds) == 3
