"""ONNX's own cases, through `loopweave.backend`: a sample that has every op, or with LOOPWEAVE_ALL_CASES all."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import assert_close, normal, reference
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import loopweave

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    # They come in the order of a set, and every worker must collect the same.
    CASES = sorted(load_model_tests(kind="node"), key=lambda case: case.name)
RANDOM = re.compile(r"test_bernoulli|test_training_dropout(_default)?(_mask)?$")
# They expect NumPy's rounding noise of 1.9e-7 where the result is 0. ONNX Runtime misses them too.
NOISY = ("test_dft_inverse", "test_dft_inverse_opset19")


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def ops_of(case):
    return {(node.domain, node.op_type) for node in nodes_in(case.model.graph)}


def must_be_refused(case):
    return any(domain == "ai.onnx.preview.training" or op == "ImageDecoder" for domain, op in ops_of(case))


def sample(count):
    """That many cases of each op, spread over its cases, and the smallest case of each op that has none of its own."""
    if os.environ.get("LOOPWEAVE_ALL_CASES"):
        return CASES
    by_op = {}
    for case in sorted(CASES, key=lambda case: (must_be_refused(case), len(case.model.graph.node))):
        for op in sorted(ops_of(case)):
            if op not in by_op or (len(case.model.graph.node) == 1 and not must_be_refused(case)):
                by_op.setdefault(op, []).append(case)
    return list({case.name: case for own in by_op.values() for case in own[:: -(-len(own) // count)]}.values())


def arrays_in(values):
    """With the length of each sequence before its items."""
    for value in values:
        if isinstance(value, list):
            yield np.array(len(value))
            yield from arrays_in(value)
        else:
            yield np.array(value) if value is None else as_array(value)


def as_array(value):
    if value is None or isinstance(value, list):
        return value
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def run_case(case, target):
    if must_be_refused(case):
        with pytest.raises(loopweave.LoopweaveError, match="ops are not supported"):
            loopweave.backend.prepare(case.model, cache=False, target=target)
        return
    prepared = loopweave.backend.prepare(case.model, cache=False, target=target, threads=2)
    for inputs, outputs in case.data_sets:
        for found, expected in zip(arrays_in(prepared.run([*map(as_array, inputs)])), arrays_in(outputs), strict=True):
            expected = expected.astype(object) if expected.dtype.kind == "U" else expected
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            if RANDOM.match(case.name):
                continue
            if expected.dtype.kind in "biuO":
                np.testing.assert_array_equal(found, expected)
            else:
                # As ONNX's own runner has it.
                rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
                wanted = np.where(abs(expected) < 1e-6, 0, expected) if case.name in NOISY else expected
                np.testing.assert_allclose(found.astype(float), wanted.astype(float), rtol=rtol, atol=case.atol)


@pytest.mark.parametrize("case", sample(4), ids=lambda case: case.name)
@pytest.mark.sampled(150)
def test_case(case):
    run_case(case, "cpu")


@pytest.mark.parametrize("case", sample(1), ids=lambda case: case.name)
@pytest.mark.sampled(30)
def test_case_on_cuda(cuda, case):
    run_case(case, "cuda")


@pytest.mark.parametrize("case", sample(1), ids=lambda case: case.name)
@pytest.mark.sampled(20)
def test_case_on_simt(case):
    run_case(case, "simt")


def test_the_sample_has_every_op():
    assert {op for case in sample(1) for _, op in ops_of(case)} >= {op for case in CASES for _, op in ops_of(case)}
    assert sum(not must_be_refused(case) for case in CASES) > 2000


@pytest.mark.parametrize(
    "name",
    [
        "bvlc_alexnet",
        "densenet121",
        "inception_v1",
        "inception_v2",
        "resnet50",
        "shufflenet",
        "squeezenet",
        "vgg19",
        "zfnet512",
    ],
)
@pytest.mark.sampled(1)
def test_light_model(name):
    """They are of IR version 3, which lists weights as inputs."""
    path = str(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    model = loopweave.compile(path, cache=False)
    feeds = {port.name: normal(*port.shape) for port in model.inputs}
    assert_close(model.run(feeds), reference(path).run(None, feeds), 1e-3)


def test_the_backend_runs_a_node_and_names_its_results():
    node = onnx.helper.make_node("TopK", ["x", "k"], ["values", "places"])
    found = loopweave.backend.run_node(node, [np.float32([3, 9, 4]), np.int64([2])])
    assert (found["values"].tolist(), found[1].tolist()) == ([9, 4], [1, 2])
    assert loopweave.backend.supports_device("CPU") and not loopweave.backend.supports_device("TPU")
    with pytest.raises(loopweave.LoopweaveError, match="'TPU' is not supported"):
        loopweave.backend.run_node(node, [np.float32([3]), np.int64([1])], "TPU")
