"""Random nodes of ONNX Runtime's own ops, against it."""

import ctypes
import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from models import assert_close, compiled, reference
from onnx import helper
from onnxruntime import OrtValue
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from random_fused_nodes import DRAWERS, SCHEMAS, random_node
from tiers import draws

from loopweave import LoopweaveError

COUNT = draws(23)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
# Those of 16 bits are two units in the last place.
TOLERANCES = {"float64": 1e-9, "float32": 1e-5, "float16": 2**-9, "bfloat16": 2**-6}
REFUSALS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


def to_runtime(x):
    if x.dtype == BFLOAT16:
        return OrtValue.ortvalue_from_numpy_with_onnx_type(x.view(np.uint16), onnx.TensorProto.BFLOAT16)
    return OrtValue.ortvalue_from_numpy(x)


def from_runtime(value):
    """ONNX Runtime cannot hand over bfloat16 as an array."""
    dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
    if dtype != BFLOAT16:
        return value.numpy().copy()
    return np.frombuffer(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()), dtype).reshape(value.shape())


def expected_of(node):
    """None if ONNX Runtime refuses the node."""
    # The attribute only permits a coarser product, and ONNX Runtime would make use of that.
    exact = {"accuracy_level": 0} if "accuracy_level" in node.attributes else {}
    feeds = {name: to_runtime(x) for name, x in node.feeds().items()}
    try:
        return [from_runtime(value) for value in reference(node.model(**exact)).run_with_ort_values(None, feeds)]
    except REFUSALS:
        return None


def compare(node, expected, **options):
    model = node.model()
    if node.unsupported:
        with pytest.raises(LoopweaveError, match=f"{node.unsupported} is not supported"):
            compiled(model, **options).run(node.feeds())
        return
    found = compiled(model, **options).run(node.feeds())
    for output, ours, theirs in zip(model.graph.output, found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), output.name
        tolerance = TOLERANCES.get(ours.dtype.name, 0)
        if ours.dtype == BFLOAT16:
            ours, theirs = np.float32(ours), np.float32(theirs)
        if output.name in node.unspecified:
            ours = np.where(node.unspecified[output.name], theirs, ours)
        assert_close([ours], [theirs], tolerance)


def counted_draw(number):
    """The first node for this number that ONNX Runtime runs. All that are tried are of one op."""
    for attempt in range(50):
        node = random_node(number, attempt)
        if (expected := expected_of(node)) is not None:
            return node, expected
    pytest.fail(f"ONNX Runtime refuses every {node.op} that was drawn")


@pytest.mark.parametrize("number", range(COUNT))
@pytest.mark.sampled(10)
def test_random_node(number):
    compare(*counted_draw(number))


@pytest.mark.parametrize("target", ["cuda", "simt"], indirect=True)
@pytest.mark.parametrize("number", range(6, COUNT, 20))
@pytest.mark.sampled(2)
def test_random_node_on_gpu(target, number):
    compare(*counted_draw(number), target=target)


def test_the_draws_cover_the_schemas():
    unseen = {
        op: {*schema.attributes, *(formal.name for formal in itertools.chain(schema.inputs, schema.outputs))}
        for op, schema in SCHEMAS.items()
        if op in DRAWERS
    }
    for number in range(2000):
        node = random_node(number)
        # An attribute that is only ever spelled at its default does not count.
        unseen[node.op] -= {*node.attributes, *node.inputs, *node.outputs} - node.spelled_defaults
    assert not {op: names for op, names in unseen.items() if names}
