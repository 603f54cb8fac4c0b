"""ONNX's own cases for every op that loopweave has. Integer inputs that decide structure become constants."""

import os
import warnings

import numpy as np
import onnx
import pytest
from models import compiled
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import loopweave._frontend.ops  # noqa: F401
from loopweave._frontend.registry import LOWERINGS

DATA_INPUTS = {"Resize": 1, "Upsample": 1, "Range": 0, "OneHot": 1, "Dropout": 1, "Pad": 1, "ConstantOfShape": 0}
DATA_INPUTS |= dict.fromkeys(["Reshape", "Squeeze", "Unsqueeze", "Expand", "Tile", "Split", "Slice"], 1)
DATA_INPUTS |= {name: 1 for name in LOWERINGS if name.startswith("Reduce")}
NOT_SUPPORTED = ("training", "with_argmax")
# It counts cells beyond the padding in the divisor, which ONNX Runtime and the other ceil-mode cases do not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def is_plain(value):
    kind = value.type.tensor_type.elem_type
    return 1 <= kind <= onnx.TensorProto.UINT64 and kind != onnx.TensorProto.STRING


def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
    for case in found:
        graph = case.model.graph
        if (
            len(graph.node) == 1
            and graph.node[0].op_type in LOWERINGS
            and all(map(is_plain, [*graph.input, *graph.output]))
            and not any(word in case.name for word in (*NOT_SUPPORTED, DISPUTED))
        ):
            yield pytest.param(case, id=case.name)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


CASES = list(cases())


def sample():
    """The first and the last case of each op, or with LOOPWEAVE_ALL_CASES all of them."""
    by_op = {}
    for case in CASES:
        by_op.setdefault(case.values[0].model.graph.node[0].op_type, []).append(case)
    ends = {case.id: case for own in by_op.values() for case in (own[0], own[-1])}
    return CASES if os.environ.get("LOOPWEAVE_ALL_CASES") else list(ends.values())


@pytest.mark.parametrize("case", CASES)
def test_case(case):
    run_case(case, "cpu")


@pytest.mark.parametrize("case", sample())
def test_case_on_cuda(cuda, case):
    run_case(case, "cuda")


@pytest.mark.parametrize("case", sample())
def test_case_on_simt(case):
    run_case(case, "simt")


def run_case(case, target):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs, outputs = ([as_array(value) for value in group] for group in case.data_sets[0])
    fed = DATA_INPUTS.get(model.graph.node[0].op_type, len(inputs))
    for value, array in zip(model.graph.input[fed:], inputs[fed:]):
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
    del model.graph.input[fed:]
    for found, expected in zip(compiled(model, target=target).run(inputs[:fed]), outputs, strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=case.rtol, atol=case.atol)
