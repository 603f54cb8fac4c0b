"""`loopweave.onnxruntime` beside the real package: each use gives the same in both."""

import json
import os
import queue
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from models import model_of, normal

import loopweave
import loopweave.onnxruntime as stand_in
from loopweave._driver.session import process
from loopweave._runtime import outputs

W = np.float32([1, 2])
GRAPH = model_of("float[n,2] x, float[m,2] z", "y s", "s = Add(x, z) y = Mul(s, w)", w=W)
MODEL = GRAPH.SerializeToString()
X, Z = np.float32([[1, 2], [3, 4]]), np.float32([[5, 6], [7, 8]])
FEEDS = {"x": X, "z": Z}


@pytest.fixture(autouse=True)
def shared_cache(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LOOPWEAVE_CACHE", str(tmp_path_factory.getbasetemp() / "onnxruntime-cache"))
    monkeypatch.chdir(tmp_path)
    onnxruntime.set_default_logger_severity(4)


def side_by_side(use):
    """Makes a test of a function that takes the package."""

    def test():
        np.testing.assert_equal(use(stand_in), use(onnxruntime))

    return test


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def save_with_external_data(folder):
    Path(folder).mkdir(exist_ok=True)
    model = onnx.ModelProto.FromString(MODEL)
    onnx.save(model, f"{folder}/model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    return Path(folder, "model.onnx")


@side_by_side
def test_defaults_and_enumerations(ort):
    settings = [
        {
            name: getattr(value, "value", value)
            for name in public(options)
            if not callable(value := getattr(options, name))
        }
        for options in (ort.SessionOptions(), ort.RunOptions())
    ]
    kinds = ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder, ort.OrtAllocatorType, ort.OrtMemType
    return settings, [{name: int(value) for name, value in kind.__members__.items()} for kind in kinds]


def test_the_classes_lack_only_what_the_manual_lists():
    page = (Path(__file__).parents[2] / "docs/onnxruntime.md").read_text()
    for name in ("InferenceSession", "SessionOptions", "RunOptions", "IOBinding", "OrtValue"):
        lacking = public(getattr(onnxruntime, name)) - public(getattr(stand_in, name))
        if onnxruntime.__version__ == stand_in.__version__:
            assert not [method for method in lacking if f"`{method}`" not in page]
    assert set(stand_in.get_available_providers()) <= set(stand_in.get_all_providers())
    assert (loopweave.OrtValue, loopweave.get_all_providers) == (stand_in.OrtValue, stand_in.get_all_providers)


MISTAKES = {
    "no file": lambda ort: ort.InferenceSession("absent.onnx"),
    "no model": lambda ort: ort.InferenceSession(b"something else"),
    "unknown op": lambda ort: ort.InferenceSession(model_of("float[2] x", "y", "y = Odd(x)").SerializeToString()),
    "bad shapes": lambda ort: ort.InferenceSession(
        model_of("float[2,3] x", "y", "y = MatMul(x, x)").SerializeToString()
    ),
    "missing feed": lambda ort: ort.InferenceSession(MODEL).run(None, {"x": X}),
    "further feed": lambda ort: ort.InferenceSession(MODEL).run(None, FEEDS | {"q": X}),
    "unknown output": lambda ort: ort.InferenceSession(MODEL).run(["q"], FEEDS),
    "wrong type": lambda ort: ort.InferenceSession(MODEL).run(None, FEEDS | {"x": np.int64(X)}),
    "wrong rank": lambda ort: ort.InferenceSession(MODEL).run(None, FEEDS | {"x": W}),
    "no broadcast": lambda ort: ort.InferenceSession(MODEL).run(None, FEEDS | {"x": normal(3, 2)}),
    "no entry": lambda ort: ort.SessionOptions().get_session_config_entry("absent"),
    "no run entry": lambda ort: ort.RunOptions().get_run_config_entry("absent"),
    "unknown binding": lambda ort: ort.InferenceSession(MODEL).io_binding().bind_cpu_input("q", X),
    "nothing bound": lambda ort: (session := ort.InferenceSession(MODEL)).run_with_iobinding(session.io_binding()),
    "device": lambda ort: ort.OrtValue.ortvalue_from_numpy(X, "dml"),
    "update": lambda ort: ort.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(W),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_error_is_of_their_class_too(mistake):
    with pytest.raises(Exception) as theirs:
        MISTAKES[mistake](onnxruntime)
    wanted = getattr(stand_in.capi.onnxruntime_pybind11_state, theirs.type.__name__, theirs.type)
    with pytest.raises(wanted) as ours:
        MISTAKES[mistake](stand_in)
    assert isinstance(ours.value, loopweave.LoopweaveError)


@side_by_side
def test_what_a_session_tells(ort):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 20]>
        g (float[n,?] x) => (a, float[k,?] b, c, float[?,?] d) {
            a = Neg(x) b = Abs(x) c = Concat<axis=0>(x, x) d = Transpose(x) }""")
    onnx.save(model, "model.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = -1
    session = ort.InferenceSession(Path("model.onnx"), options, ["CPUExecutionProvider"], [{}])
    session.disable_fallback()
    told = [str(arg) for arg in session.get_outputs()], session._model_path, session._providers, session._model_bytes
    return told, session.get_provider_options(), session.end_profiling(), session.get_input_memory_infos()[0].name


@side_by_side
def test_values(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    facts = [value.shape(), value.data_type(), value.element_type(), value.device_name(), value.is_tensor()]
    facts += [value.tensor_size_in_bytes(), value.has_value(), value.data_ptr() == array.ctypes.data]
    value.update_inplace(Z)
    halves = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint16([1, 2]), onnx.TensorProto.BFLOAT16)
    made = [ort.OrtValue.ortvalue_from_shape_and_type([3, 1], kind) for kind in (np.int8, onnx.TensorProto.DOUBLE)]
    facts += [
        (each.shape(), each.data_type()) for each in (halves, *made, ort.OrtValue.ortvalue_from_numpy(np.array(1)))
    ]
    session = ort.InferenceSession(MODEL)
    results = session.run_with_ort_values(["s"], {"x": value, "z": ort.OrtValue.from_dlpack(X)})
    return facts, array, np.from_dlpack(value), results[0].numpy(), session.run(None, {"x": value, "z": X})


@side_by_side
def test_binding(ort):
    session, x, y = ort.InferenceSession(MODEL), X.copy(), np.zeros((2, 2), np.float32)
    binding, seen = session.io_binding(), []
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("z", Z)
    binding.bind_output("s")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for _ in range(2):
        session.run_with_iobinding(binding, ort.RunOptions())
        seen += [binding.copy_outputs_to_cpu(), y.copy(), binding.get_outputs()[1].data_ptr() == y.ctypes.data]
        x += 1
    binding.clear_binding_outputs()
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(normal(3, 2)))
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    return seen


def test_a_bound_state_is_updated_in_place_and_a_new_overlap_is_noticed(monkeypatch):
    graph = model_of("float[3,3] past, float[3,3] x", "present y", "present = Add(past, past) y = MatMul(x, x)")
    session = stand_in.InferenceSession(graph.SerializeToString())
    state, x, y = (stand_in.OrtValue.ortvalue_from_numpy(normal(3, 3, seed=seed)) for seed in range(3))
    binding, allocated, allocate = session.io_binding(), [], outputs.allocate_outputs
    monkeypatch.setattr(outputs, "allocate_outputs", lambda layouts: allocated.extend(layouts) or allocate(layouts))
    for name, value in (("past", state), ("x", x)):
        binding.bind_ortvalue_input(name, value)
    for name, value in (("present", state), ("y", y)):
        binding.bind_ortvalue_output(name, value)
    square = np.linalg.matrix_power(x.numpy(), 2)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert not allocated
    np.testing.assert_array_equal(state.numpy(), 8 * normal(3, 3))
    binding.bind_ortvalue_input("x", y)
    session.run_with_iobinding(binding)
    assert len(allocated) == 1
    np.testing.assert_allclose(y.numpy(), square @ square, rtol=1e-4)


@side_by_side
def test_running_in_the_background(ort):
    options, answers = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session, seen = ort.InferenceSession(MODEL, options), []
    for feeds in (FEEDS, FEEDS | {"x": normal(3, 2)}):
        session.run_async(["y"], feeds, lambda *answer: answers.put(answer), "mine")
        results, data, error = answers.get(timeout=60)
        seen.append((results, data, bool(error)))
    return seen


def changing_options(ort, kept):
    options = ort.SessionOptions()
    kept.append(ort.OrtValue.ortvalue_from_numpy(np.float32([5, -6])))
    options.add_initializer("w", kept[-1])
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 2)
    return options


@pytest.mark.parametrize("maker", [stand_in, onnxruntime], ids=["ours", "theirs"])
def test_options_that_change_the_model(maker):
    model, kept = onnx.ModelProto.FromString(MODEL), []
    model.graph.input[1].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    ours = stand_in.InferenceSession(model.SerializeToString(), changing_options(maker, kept))
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), changing_options(onnxruntime, kept))
    assert [arg.shape for arg in ours.get_inputs()] == [arg.shape for arg in theirs.get_inputs()] == [[2, 2]] * 2
    np.testing.assert_equal(ours.run(None, FEEDS), theirs.run(None, FEEDS))


@side_by_side
def test_external_data_from_elsewhere(ort):
    path = save_with_external_data(ort.__name__)
    value, other = ort.OrtValue.ortvalue_from_numpy(np.float32([5, -6])), np.float32([9, 3]).tobytes()
    by_folder, by_value, by_file = (ort.SessionOptions() for _ in range(3))
    by_folder.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    by_value.add_external_initializers(["w"], [value])
    by_file.add_external_initializers_from_files_in_memory(["weights"], [other], [len(other)])
    sessions = [ort.InferenceSession(path.read_bytes(), options) for options in (by_folder, by_value, by_file)]
    # The second feeds need a variant, and so the data again.
    return [session.run(["y"], feeds) for session in sessions for feeds in (FEEDS, FEEDS | {"x": X[:1]})]


@pytest.mark.parametrize("data_file", [None, "saved.data"])
def test_the_saved_model_runs_on_its_own(data_file):
    options = changing_options(stand_in, [])
    options.optimized_model_filepath = "saved.onnx"
    if data_file:
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", data_file)
        options.add_session_config_entry("session.optimized_model_external_initializers_min_size_in_bytes", "1")
    stand_in.InferenceSession(save_with_external_data("elsewhere"), options)
    assert Path("saved.data").exists() == bool(data_file)
    np.testing.assert_equal(onnxruntime.InferenceSession("saved.onnx").run(["y"], FEEDS), [(X + Z) * [5, -6]])


def with_entry(ort, key, value):
    (options := ort.SessionOptions()).add_session_config_entry(key, value)
    return options


def test_what_cannot_be_honoured_is_refused():
    wrong, hidden, as_ort = stand_in.SessionOptions(), onnxruntime.SessionOptions(), stand_in.SessionOptions()
    wrong.add_initializer("w", stand_in.OrtValue.ortvalue_from_numpy(X))
    hidden.add_external_initializers(["w"], [value := onnxruntime.OrtValue.ortvalue_from_numpy(W)])
    as_ort.optimized_model_filepath = "model.ort"
    flushing = [with_entry(ort, "session.set_denormal_as_zero", "1") for ort in (stand_in, onnxruntime)]
    messages = ["cannot be replaced", "cannot be read", "only the ONNX format", "subnormal", "subnormal"]
    for options, message in zip([wrong, hidden, as_ort, *flushing], messages):
        with pytest.raises(loopweave.LoopweaveError, match=message):
            stand_in.InferenceSession(MODEL, options)
    with pytest.raises(loopweave.LoopweaveError, match="register_op"):
        wrong.register_custom_ops_library("ops.so")
    del value


def test_the_seed_of_the_process(monkeypatch):
    model = model_of("float[64] x", "y z", "y = RandomUniformLike(x) z = RandomUniformLike(x)").SerializeToString()
    monkeypatch.setattr(process.settings, "seed", None)
    draws = []
    for seed in (1, 1, 2):
        stand_in.set_seed(seed)
        draws.append(np.array(stand_in.InferenceSession(model).run(None, {"x": normal(64)})))
    assert (draws[0] == draws[1]).all() and (draws[0] != draws[2]).any() and (draws[0][0] != draws[0][1]).any()


@side_by_side
def test_profiling(ort):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, ort.__name__
    session = ort.InferenceSession(MODEL, options)
    for _ in range(3):
        session.run(None, FEEDS)
    events = json.loads(Path(session.end_profiling()).read_text())
    return [sorted(event) for event in events if event["name"] == "model_run"]


SCRIPT = """
import importlib.metadata, importlib.util, sys
import beside
import numpy as np
import onnxruntime as ort
from onnxruntime.capi._pybind_state import NoSuchFile
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession

assert importlib.util.find_spec("onnxruntime") and importlib.metadata.version("onnxruntime") >= "1.2"
try:
    InferenceSession("absent.onnx")
except NoSuchFile:
    print(ort.__name__, __name__, *sys.argv[1:])
try:
    from onnxruntime import quantization
    from onnxruntime.quantization import QuantType
    print(quantization.QuantType is QuantType)
except ImportError:
    print("absent")
"""


@pytest.mark.parametrize("is_installed", [True, False])
def test_an_unchanged_script(is_installed, tmp_path):
    (folder := tmp_path / "program").mkdir()
    (folder / "beside.py").touch()
    (folder / "script.py").write_text(SCRIPT)
    flags, environment = [], dict(os.environ)
    if not is_installed:
        (site := tmp_path / "site").mkdir()
        for entry in Path(onnxruntime.__file__).parents[1].iterdir():
            if not entry.name.startswith("onnxruntime"):
                (site / entry.name).symlink_to(entry)
        flags, environment["PYTHONPATH"] = (
            ["-S"],
            os.pathsep.join([str(Path(loopweave.__file__).parents[1]), str(site)]),
        )
    command = [sys.executable, *flags, "-m", "loopweave.onnxruntime", "program/script.py", "-m", "x"]
    printed = subprocess.check_output(command, env=environment, text=True)
    assert printed.splitlines() == ["loopweave.onnxruntime __main__ -m x", "True" if is_installed else "absent"]


AFTER_THE_REAL_ONE = """
import sys, warnings, onnxruntime as real, loopweave.onnxruntime
with warnings.catch_warnings(record=True) as caught:
    loopweave.onnxruntime.install()
    loopweave.onnxruntime.install()
import onnxruntime
options = real.SessionOptions()
options.add_free_dimension_override_by_name("n", 5)
print(len(caught), onnxruntime.__name__, onnxruntime.InferenceSession("model.onnx", options).get_inputs()[0].shape)
"""


def test_installing_after_the_real_one_was_imported():
    onnx.save(GRAPH, "model.onnx")
    printed = subprocess.check_output([sys.executable, "-c", AFTER_THE_REAL_ONE], text=True)
    assert printed == "1 loopweave.onnxruntime [5, 2]\n"
