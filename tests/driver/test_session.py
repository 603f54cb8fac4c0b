"""A script written for ONNX Runtime, with only its import changed."""

import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from models import assert_close, model_of, normal
from skips import for_hardware

import loopweave


def script(ort, path, feeds):
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_free_dimension_override_by_name("fixed", 2)
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(path, sess_options=options, providers=["CPUExecutionProvider"])
    meta, ports = (
        session.get_modelmeta(),
        (session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()),
    )
    facts = [[(port.name, port.type, port.shape) for port in group] for group in ports]
    facts += [
        meta.producer_name,
        meta.graph_name,
        meta.version,
        meta.custom_metadata_map,
        meta.description,
        meta.domain,
    ]
    facts += [session.get_providers(), session.get_session_options().intra_op_num_threads]
    names = [port.name for port in reversed(session.get_outputs())]
    return facts, session.run(None, feeds) + session.run(names, input_feed=feeds, run_options=ort.RunOptions())


def assert_alike(path, feeds):
    expected = script(onnxruntime, path, feeds)
    for _ in ("compiled", "cached"):
        facts, results = script(loopweave, path, feeds)
        assert facts == expected[0]
        assert_close(results, expected[1], 1e-4)


def test_a_published_model(minilm):
    ids = np.int64([[101, 7592, 2088, 102]])
    assert_alike(minilm, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})


def test_metadata_unnamed_sizes_and_defaults(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20], producer_name: "p", domain: "d", model_version: 7, doc_string: "text",
         metadata_props: ["labels": "a,b"]>
        g (double[?,fixed] x, double[1] k = {2}) => (double[?,fixed] y, bool[?,?] z) {
            y = Mul(x, k) z = Less(x, y) }""")
    assert_alike(model.SerializeToString(), {"x": normal(3, 2, dtype=np.float64)})


def test_a_provider_that_is_missing_draws_a_warning(monkeypatch):
    monkeypatch.setattr("loopweave._driver.session.providers.can_use_gpu", lambda: False)
    data = model_of("float[2] x", "y", "y = Neg(x)").SerializeToString()
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not available"):
        session = loopweave.InferenceSession(data, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.raises(loopweave.LoopweaveError, match="no output 'z'"):
        session.run(["z"], {"x": [1, 2]})


def test_the_cuda_provider(stand_in):
    data = model_of("float[2] x", "y", "y = Neg(x)").SerializeToString()
    session = loopweave.InferenceSession(data, providers=["CUDAExecutionProvider"])
    assert session.get_providers()[0] == loopweave.get_available_providers()[0] == "CUDAExecutionProvider"
    assert session.run(None, {"x": [1, 2]})[0].tolist() == [-1, -2] and stand_in.settings.launches == 1


@pytest.mark.parametrize(("setting", "value"), [("capability", 70), ("devices", 0)])
def test_an_unfit_gpu_leaves_the_session_to_the_next_provider(stand_in, setting, value):
    setattr(stand_in.settings, setting, value)
    data = model_of("float[2] x", "y", "y = Neg(x)").SerializeToString()
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is not available"):
        session = loopweave.InferenceSession(data, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == loopweave.get_available_providers() == ["CPUExecutionProvider"]


LIST_AND_FORK = """
import ctypes, os, loopweave
print(loopweave.get_available_providers()[0], loopweave.get_device(), flush=True)
if os.fork() == 0:
    print(ctypes.CDLL("libcuda.so.1").cuInit(0))
else:
    os.wait()
"""


@pytest.mark.parametrize(("capability", "first"), [(90, "CUDAExecutionProvider GPU"), (70, "CPUExecutionProvider CPU")])
def test_listing_providers_leaves_cuda_to_a_fork(cuda, capability, first):
    if cuda is None and capability < 75:
        pytest.skip(for_hardware("this machine lacks an old GPU"))
    pretence = {} if cuda is None else {"LD_LIBRARY_PATH": str(cuda.folder), "STAND_IN_CAPABILITY": str(capability)}
    printed = subprocess.check_output([sys.executable, "-c", LIST_AND_FORK], env=os.environ | pretence, text=True)
    assert printed.splitlines() == [first, "0"]


def test_overridden_dimensions_take_one_compile(builds):
    options = loopweave.SessionOptions()
    options.add_free_dimension_override_by_name("n", 3)
    options.add_free_dimension_override_by_name("absent", 5)
    session = loopweave.InferenceSession(model_of("float[n,m] x", "y", "y = Neg(x)").SerializeToString(), options)
    assert (session.get_inputs()[0].shape, len(builds)) == ([3, "m"], 1)
