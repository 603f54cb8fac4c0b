"""A malformed node gets a located `ModelError`, and a bug of ours is never passed off as one."""

import os

import numpy as np
import onnx
import pytest
from models import check, compiled, model_of, normal
from mutated_nodes import mutants
from onnx import numpy_helper
from test_onnx_node_cases import CASES, as_array, must_be_refused

from loopweave._frontend.onnx import validation
from loopweave._frontend.onnx.importer import import_model
from loopweave._frontend.onnx.ops.math import activations
from loopweave._frontend.onnx.registry import LOWERINGS
from loopweave._frontend.onnx.values import Entries, Subgraph, TensorList, Text
from loopweave._graph.build.tensor import Tensor
from loopweave._graph.nodes import FLOAT32, Input
from loopweave._support.errors import InternalError, ModelError
from loopweave._support.source import open_source

SHAPES = {"x": [2, 3, 32], "g": [32], "w": [32, 96], "c": [96], "cos": [9, 8], "table": [9, 32], "scales": [10]}
SHAPES |= {"past": [2, 2, 2, 4, 16], "k": [2, 2, 4, 16], "bias": [2, 2, 3, 7], "image": [1, 2, 4, 4], "one": []}
VALUES = {name: normal(*shape) for name, shape in SHAPES.items()}
VALUES |= {"ids": np.ones((2, 3), np.int32), "mask": np.ones((2, 7), np.int32), "places": np.ones((2, 3), np.int64)}
VALUES |= {"last": np.int32([6, 6]), "total": np.int32(7), "packed": np.ones((5, 2, 8), np.uint8)}
VALUES |= {"zeros": np.ones(5, np.uint8), "rois": np.float32([[0, 0, 0, 2, 2]]), "logits": normal(2, 3)}
VALUES |= {"first": np.int64([0]), "step": np.int64(1)}
NOT_AMONG_THE_CASES = [
    "com.microsoft.BiasGelu(x, g)",
    "com.microsoft.FastGelu(x, g)",
    "com.microsoft.SkipLayerNormalization(x, x, g, g, g)",
    "com.microsoft.SkipSimplifiedLayerNormalization(x, x, g, g)",
    "com.microsoft.EmbedLayerNormalization(ids, ids, table, table, table, g, g, ids, ids)",
    "com.microsoft.FusedMatMul<transB=1, transBatchA=1, transBatchB=1>(x, x)",
    "com.microsoft.MatMulNBits<K=32, N=5, block_size=16, bits=4>(x, packed, scales, zeros)",
    "com.microsoft.RotaryEmbedding<num_heads=2, rotary_embedding_dim=16>(x, places, cos, cos)",
    "com.microsoft.Attention<num_heads=2, qkv_hidden_sizes=[32,32,32]>(x, w, c, mask, past, bias)",
    "com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, c, mask, bias, k, k)",
    "com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2, do_rotary=1>"
    "(x, x, x, k, k, last, total, cos, cos, places, bias)",
    "SimplifiedLayerNormalization<axis=2>(x, g)",
    "MaxRoiPool<pooled_shape=[2,2]>(image, rois)",
    "Multinomial<sample_size=2, dtype=6>(logits)",
    "GlobalLpPool<p=2>(image)",
    "Squeeze(image, first)",
    "SplitToSequence<axis=1, keepdims=0>(x, step)",
    "SequenceAt(sequence, step)",
    "SequenceErase(sequence, step)",
    "SequenceInsert(sequence, x, step)",
    "ConcatFromSequence<axis=1, new_axis=1>(sequence)",
    "RandomUniform<shape=[2], low=0.5>()",
    "RandomNormal<shape=[2], mean=0.5>()",
]


def with_known_integers(case):
    """Those that are fed would put off most of the import until their values are known."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for value, feed in zip(model.graph.input, map(as_array, case.data_sets[0][0])):
        if feed.dtype == np.int64 or (feed.size <= 4 and feed.dtype != object):
            model.graph.initializer.append(numpy_helper.from_array(feed, value.name))
    return model


def valid_models():
    """For each op, the case with the most inputs and that with the most attributes. LOOPWEAVE_ALL_CASES takes all."""
    by_op = {}
    for case in CASES:
        takes_tensors = all(value.type.HasField("tensor_type") for value in case.model.graph.input)
        if len(case.model.graph.node) == 1 and takes_tensors and not must_be_refused(case):
            by_op.setdefault(case.model.graph.node[0].op_type, []).append(case)
    for op, cases in by_op.items():
        if not os.environ.get("LOOPWEAVE_ALL_CASES"):
            cases = [
                max(cases, key=lambda case: len(case.model.graph.node[0].input)),
                max(cases, key=lambda case: len(case.model.graph.node[0].attribute)),
            ]
        yield pytest.param([*map(with_known_integers, {case.name: case for case in cases}.values())], id=op)
    for call in NOT_AMONG_THE_CASES:
        body = f"y = Neg(x) sequence = SequenceConstruct(x, x) unused = {call}"
        model = model_of("float[2,3,32] x", "y", body)
        node = model.graph.node[-1]
        # Each input gets a tensor of its own, so that they can be spoilt one at a time.
        for position, name in enumerate(node.input):
            if name in VALUES:
                node.input[position] = own = f"{name}{position}"
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(VALUES[name]), own))
        yield pytest.param([model], id=call.partition("(")[0].partition("<")[0])


@pytest.mark.parametrize("models", [*valid_models()])
@pytest.mark.sampled(30)
def test_no_mutant_of_a_node_is_taken_for_a_bug(models):
    bugs, refusals = [], 0
    for model in models:
        import_model(open_source(model), {})
        for description, mutant in mutants(model):
            try:
                import_model(open_source(mutant), {})
            except InternalError as error:
                bugs.append((description, error.__cause__))
            except ModelError as error:
                assert str(error).startswith(("<ModelProto>, ", "<ModelProto>: opset")), description
                refusals += 1
    assert not bugs and refusals


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x)", r"lacks input 1 \(B\)"),
        ("y = Where(, x, x)", r"lacks input 0 \(condition\)"),
        ("y = Relu(x, x)", "has 2 inputs, and takes at most 1"),
        ("y = Concat(x, x)", "lacks the attribute 'axis'"),
        ("y = Max()", "has no inputs"),
        ("y = Softmax<axis=1.0>(x)", "'axis' is a float, not an integer"),
        ('y = Transpose<perm=["a"]>(x)', "'perm' is a list of strings, not a list of integers"),
        ("y = Conv<strides=1>(x, x)", "'strides' is an integer, not a list of integers"),
        ("y = Conv<stride=[1]>(x, x)", "attribute 'stride', which is unknown"),
        ("y = Clip<min=0.0>(x, x)", "'min' is both an input and an attribute"),
        ("s = SequenceConstruct(x) y = Relu(s)", r"input 0 \(X\) is a sequence, not a tensor"),
        ("y = SequenceLength(x)", "is a tensor, not a sequence"),
        ("y = DepthToSpace<blocksize=1>(x)", "rank"),
        ("y = LSTM(x, x, x)", r"input 0 \(X\) has rank 2, not 3"),
    ],
)
def test_the_message_says_what_is_wrong(body, message):
    with pytest.raises(ModelError, match=rf"the node that makes 'y' \(\w+\): .*{message}"):
        compiled(model_of("float[2,3] x", "y", body))


def test_every_annotation_can_be_checked():
    """An op that the mutants lack would otherwise meet an annotation that the check cannot read only in use."""
    for name, lowerings in LOWERINGS.items():
        for parameter in (parameter for each in lowerings for parameter in validation._parameters(each)):
            samples = [
                1,
                "text",
                [1],
                ["text"],
                TensorList((), None),
                Text(None, None),
                Entries(None, None),
                Subgraph(list, ()),
                Tensor.of(Input(FLOAT32, (), position=0)),
            ]
            suited = [sample for sample in samples if validation._suits(sample, parameter.annotation)]
            assert suited, (name, parameter.name)


def test_the_notes_of_tools_are_no_attributes():
    check(model_of("float[2,3] x", "y", "y = Relu<__note=1>(x)"))


IN_AN_ARM = """y = If(c) <
    then_branch = a () => (float[2] p) { [broken] p = Sigmoid(x) },
    else_branch = b () => (float[2] q) { q = Neg(x) }>"""


def break_sigmoid(monkeypatch, bug):
    def broken(*_):
        raise bug

    assert LOWERINGS["Sigmoid"][0].function is activations.sigmoid
    monkeypatch.setattr(activations, "apply", broken)


@pytest.mark.parametrize("kind", [TypeError, AttributeError, KeyError, ValueError, ZeroDivisionError, AssertionError])
@pytest.mark.parametrize("body", ["[broken] y = Sigmoid(x)", IN_AN_ARM])
def test_a_bug_says_that_it_is_ours(monkeypatch, kind, body):
    """A `ModelError` in one arm would wait until that arm runs."""
    break_sigmoid(monkeypatch, bug := kind("oops"))
    with pytest.raises(
        InternalError, match=r"(?s)node 'broken' \(Sigmoid\): internal error.*bug in loopweave"
    ) as found:
        compiled(model_of("float[2] x, bool c", "y", body))
    assert found.value.__cause__ is bug


def test_the_command_line_shows_the_traceback_of_a_bug(monkeypatch, cli, tmp_path):
    break_sigmoid(monkeypatch, TypeError("oops"))
    onnx.save(model_of("float[2] x", "y", "y = Sigmoid(x)"), tmp_path / "m.onnx")
    status, _, said = cli("compile", tmp_path / "m.onnx")
    assert status == 1 and "activations.py" in said and "bug in loopweave" in said
