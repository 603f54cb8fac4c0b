"""Every input and attribute in the schema of a supported op is known to its lowering."""

import ast
import inspect

import onnx
import pytest
from models import compiled, model_of, normal
from random_fused_nodes import SCHEMAS, defaults_of

from loopweave._frontend.onnx.ops.layers import convolution, recurrent
from loopweave._frontend.onnx.ops.math import randomness
from loopweave._frontend.onnx.registry import LOWERINGS, find_lowering
from loopweave._frontend.onnx.supported_ops import OLDEST_OPSET
from loopweave._support.errors import ModelError

# The functions to which lowerings pass the attributes that they do not name.
RECEIVERS = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv"), convolution._convolve),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), recurrent._layer),
    "RandomNormal": randomness.normal_like,
    "RandomUniform": randomness.uniform_like,
}
WITHOUT_EFFECT = {
    # Sums and statistics have at least the precision of float32, whatever is asked.
    **{key: {"stash_type"} for key in ("GroupNormalization", "Range", "RMSNormalization")},
    "com.microsoft.QMoE": {"accuracy_level", "fc3_expert_weight_bits"},
    # A hint for speed, and a number that the shape of another input repeats.
    "com.microsoft.LinearAttention": {"chunk_size"},
    "com.microsoft.DecoderMaskedMultiHeadAttention": {"beam_width"},
    # Only for training, and for indices, which the op does not give.
    "com.microsoft.MatMulBnb4": {"training_mode"},
    "com.microsoft.MaxpoolWithMask": {"storage_order"},
    # Sorted results are right either way.
    "TopK": {"sorted"},
    # Only for the inference of types and shapes.
    **{key: {"dtype"} for key in ("SequenceConstruct", "SequenceEmpty")},
    "Optional": {"type"},
    "com.microsoft.EmbedLayerNormalization": {"mask_index_type"},
    # Only for options that are refused.
    "com.microsoft.Attention": {"rotary_embedding_dim", "past_sequence_length"},
    "com.microsoft.GroupQueryAttention": {"q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon"},
    # ONNX Runtime does nothing with them either.
    "com.microsoft.RotaryEmbedding": {"scale", "is_packed_batching"},
    "ai.onnx.ml.LinearClassifier": {"multi_class"},
    "ai.onnx.ml.SVMRegressor": {"post_transform"},
}


def versions_of(name):
    """Each schema that a supported opset gives the op, with the lowering for it."""
    domain, _, op = name.rpartition(".")
    if domain == "ai.onnx.ml":
        opsets = (opset for opset in range(1, 6) if onnx.defs.has(op, opset, domain))
        return [(onnx.defs.get_schema(op, opset, domain), find_lowering(name, opset)) for opset in opsets]
    if "." in name or not onnx.defs.has(op):
        return [(SCHEMAS[op], find_lowering(name, 1))]
    opsets = (opset for opset in range(OLDEST_OPSET, onnx.defs.onnx_opset_version() + 1) if onnx.defs.has(op, opset))
    return [(onnx.defs.get_schema(op, opset), find_lowering(name, opset)) for opset in opsets]


@pytest.mark.parametrize("name", sorted(LOWERINGS))
def test_the_lowering_takes_all_that_the_schema_has(name):
    for schema, lowering in versions_of(name):
        # This raises for an input too many, and for an attribute that is unknown or has the name of an input.
        # The first Split took its lengths either way.
        inputs = schema.inputs[:1] if (name, schema.since_version) == ("Split", 1) else schema.inputs
        bound = lowering.signature.bind_partial(*inputs, **schema.attributes)
        passed_on = bound.kwargs.keys() - lowering.signature.parameters.keys()
        passed_on -= {"opset"}  # QLinearSoftmax has an attribute of this name.
        if name.startswith("ai.onnx.ml.Tree"):
            # They read their tables by name.
            assert all(key.startswith(("nodes", "class", "target", "leaf", "base", "tree", "mem")) for key in passed_on)
            continue
        known = inspect.signature(RECEIVERS[name]).parameters.keys() if passed_on else set()
        assert passed_on <= known


def unread_parameters(function):
    function = getattr(function, "func", function)
    tree = ast.parse(inspect.getsource(function))
    read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    return inspect.signature(function).parameters.keys() - read


@pytest.mark.parametrize("name", sorted(LOWERINGS))
def test_the_lowering_reads_all_that_can_change_the_result(name):
    functions = [lowering.function for lowering in LOWERINGS[name]]
    if name in RECEIVERS:
        functions.append(RECEIVERS[name])
    assert set().union(*map(unread_parameters, functions)) == WITHOUT_EFFECT.get(name, set())


@pytest.mark.parametrize("op", sorted(op for op, schema in SCHEMAS.items() if defaults_of(schema)))
def test_defaults_are_the_schemas(op):
    parameters = (find_lowering(f"com.microsoft.{op}", 1) or find_lowering(op, 1)).signature.parameters
    for name, default in defaults_of(SCHEMAS[op]).items():
        wanted = default.decode() if isinstance(default, bytes) else pytest.approx(default, rel=1e-7, abs=0)
        assert parameters[name].default == wanted, name


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("y = ConvTranspose<kernel_shape=[2,2]>(x, w)", "kernel_shape is"),
        ("y = DeformConv<kernel_shape=[2,2]>(x, w, offsets)", "kernel_shape is"),
    ],
)
def test_attributes_that_are_refused(body, problem):
    model = model_of("float[1,1,3,3] x", "y", body, w=normal(1, 1, 3, 3), offsets=normal(1, 18, 1, 1))
    with pytest.raises(ModelError, match=problem):
        compiled(model)
