"""Saved models from Python, and pickling."""

import ctypes
import gzip
import multiprocessing
import os
import pickle
import platform
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, normal, reference
from networks import sentences, small_transformer
from skips import for_hardware

import loopweave
from loopweave import LoopweaveError
from loopweave._support.errors import InputError
from loopweave._target.cpu import find_target, missing_on_host

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shifting(amount, size=4):
    return model_of(f"float[n,{size}] x", "y", "y = Add(x, w)", w=np.arange(size, dtype=np.float32) + amount)


def shift_of(model):
    return model.run([np.zeros((1, model.inputs[0].shape[1]))])[0][0, 0]


@pytest.mark.long
def test_a_saved_model_gives_the_same(target):
    model = compiled(small_transformer(), target=target)
    model.save("model.so")
    loaded = loopweave.load("model.so", threads=2)
    assert (loaded.inputs, loaded.outputs) == (model.inputs, model.outputs)
    for feeds in (sentences(1, 3), sentences(2, 40)):
        assert_close(loaded.run(feeds), model.run(feeds), 0)


def test_a_kernel_can_be_saved_and_run(cli):
    assert cli("compile", ROOT / "examples/matmul.mlir", "-o", "kernel.so", "--name", "product") == (0, "", "")
    assert "product_run(" in Path("kernel.h").read_text()
    assert cli("run", "kernel.so")[0] == 0


def test_loading_imports_no_compiler():
    compiled(shifting(5)).save("model.so")
    script = "import sys, loopweave; print(loopweave.load('model.so').run([[[1, 1, 1, 1]]])[0][0, 0], *sys.modules)"
    result, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert result == "6.0" and {"xdsl", "llvmlite", "islpy", "onnx"}.isdisjoint(modules)


def test_a_file_may_be_replaced_while_it_is_loaded():
    kept = []
    for amount in range(6):
        compiled(model_of("float[n,4] x", "y", "y = Add(x, w)", w=np.float32(amount))).save("model.so")
        kept = [*kept[:1], loopweave.load("model.so")]
        assert (shift_of(kept[0]), shift_of(kept[-1])) == (0, amount)
    os.remove("model.so")
    kept[0].save("copy.so")
    assert shift_of(loopweave.load("copy.so")) == 0 and Path("copy.h").exists()


def save_sum_and_product():
    """At 3, sum.so gives 5 and product.so gives 12. Either code gives something else with the other's weights."""
    for name, op, weight in (("sum", "Add", 2), ("product", "Mul", 4)):
        compiled(model_of("float[4] x", "y", f"y = {op}(x, w)", w=np.arange(4, dtype=np.float32) + weight)).save(
            f"{name}.so"
        )


def at_three(model):
    return model.run([np.full(4, 3.0)])[0][0]


def load_and_run(path):
    return at_three(loopweave.load(path))


@pytest.mark.parametrize("way", ["load", "unpickle", "fork"])
def test_a_model_never_gets_the_code_of_another(way):
    save_sum_and_product()
    pickled = pickle.dumps(loopweave.load("product.so"))
    kept, dropped = loopweave.load("sum.so"), [loopweave.load("sum.so") for _ in range(8)]
    del dropped
    if way == "fork":
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            found = list(pool.map(load_and_run, ["product.so"] * 8))
    else:
        models = [loopweave.load("product.so") if way == "load" else pickle.loads(pickled) for _ in range(8)]
        found = [at_three(model) for model in models]
    assert found == [12] * 8 and at_three(kept) == 5


def test_threads_load_and_drop_models():
    save_sum_and_product()
    kept = loopweave.load("sum.so")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(load_and_run, ["sum.so", "product.so"] * 100)) == [5, 12] * 100
    assert at_three(kept) == 5


def test_a_library_other_than_the_one_asked_for_is_refused(monkeypatch):
    save_sum_and_product()
    real = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name: real(name and "./sum.so"))
    with pytest.raises(LoopweaveError, match=r"product\.so: .*another library"):
        loopweave.load("product.so")


def test_loading_needs_no_files_in_memory(monkeypatch):
    save_sum_and_product()
    monkeypatch.delattr(os, "memfd_create")
    assert at_three(pickle.loads(pickle.dumps(loopweave.load("product.so")))) == 12


@pytest.mark.parametrize("use", [at_three, pickle.dumps, lambda model: model.save("copy.so")])
@pytest.mark.parametrize("length", [None, 0])
def test_a_file_that_is_overwritten_in_place_stops_its_model(use, length):
    save_sum_and_product()
    old, before = loopweave.load("sum.so"), os.stat("sum.so")
    Path("sum.so").write_bytes(Path("product.so").read_bytes()[:length])
    os.utime("sum.so", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(LoopweaveError, match=r"sum\.so: it was overwritten"):
        use(old)
    shutil.copyfile("product.so", "sum.so")
    assert load_and_run("sum.so") == 12


def test_a_file_may_be_touched_or_overwritten_with_the_same():
    save_sum_and_product()
    model, path = loopweave.load("sum.so"), Path("sum.so")
    for change in (path.touch, lambda: path.write_bytes(path.read_bytes())):
        change()
        assert at_three(model) == 5


@pytest.mark.skipif(platform.machine() != "x86_64", reason=for_hardware("the stored library is for x86-64"))
@pytest.mark.parametrize("version", [1, 2])
def test_every_format_still_opens(version):
    """Each is `e = Gather(table, ids) y = Compress<axis=0>(e, keep)`, saved for x86-64-v2. Never make one anew."""
    Path("old.so").write_bytes(gzip.decompress((ROOT / f"tests/driver/saved/format-{version}.so.gz").read_bytes()))
    model = loopweave.load("old.so")
    assert [(port.name, port.shape) for port in model.inputs] == [("ids", ("n",)), ("keep", ("n",))]
    assert model.run([[2, 0, -1], [True, False, True]])[0].tolist() == [[4, 5], [8, 9]]
    buffer = np.zeros((3, 2), model.outputs[0].dtype)
    model.run([[2, 0, -1], [True, False, True]], out={"y": buffer})
    assert buffer.tolist() == [[4, 5], [8, 9], [0, 0]]
    with pytest.raises(InputError, match="out of range"):
        model.run([[5], [True]])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a saved model"),
        (lambda data: shifting(0).SerializeToString(), "not a saved model"),
        (lambda data: Path(np._core._multiarray_umath.__file__).read_bytes(), "not a saved model"),
        (lambda data: data[:900], "cut short"),
        (lambda data: data[:-100], "weights .* are lost"),
        (lambda data: data[:-16] + (4).to_bytes(8, "little") + data[-8:], "format 4, which is newer"),
        (lambda data: data[: 2**16] + b"\1" + data[2**16 + 1 :], "do not belong"),
        (lambda data: data[:5000] + data[6000:], "damaged"),
        (lambda data: data[:-32] + bytes(8) + data[-24:], "damaged"),
    ],
)
def test_a_bad_file_is_refused(damage, message):
    compiled(shifting(0)).save(path := Path("model.so"))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(LoopweaveError, match=f"model.so: .*{message}"):
        loopweave.load(path)


@pytest.mark.parametrize("path", ["absent.so", ".", None])
def test_what_is_no_file_is_refused(path):
    with pytest.raises(LoopweaveError, match="cannot read the saved model"):
        loopweave.load(path)


@pytest.mark.skipif(
    missing_on_host(find_target("x86-64-v4"))[:1] != ["avx512f"], reason=for_hardware("it needs x86 with no AVX-512")
)
def test_a_missing_feature_is_refused(cli):
    onnx.save(shifting(0), "m.onnx")
    cli("compile", "m.onnx", "-o", "model.so", "--cpu", "x86-64-v4")
    with pytest.raises(LoopweaveError, match="lacks avx512f"):
        loopweave.load("model.so")


def test_what_would_need_another_compile_is_refused():
    with pytest.raises(LoopweaveError, match="make input 'axes' an initializer"):
        compiled(model_of("float[2,3] x, int64[1] axes", "y", "y = ReduceSum(x, axes)")).save("model.so")
    compiled(model_of("float[n] x, float[m] z", "y", "y = Add(x, z)")).save("model.so")
    with pytest.raises(LoopweaveError, match="need a compile of their own"):
        loopweave.load("model.so").run([[1, 2], [3]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o nowhere/m.so", "No such file"),
        ("-o m.h", "no name for a library"),
        ("-o m.onnx", "the model itself"),
        ("-o m.so --name 3d", "C functions"),
    ],
)
def test_mistakes_in_saving(cli, arguments, message):
    onnx.save(shifting(0), "m.onnx")
    status, _, said = cli("compile", "m.onnx", *arguments.split(), "--no-cache")
    assert status == 1 and message in said and os.listdir() == ["m.onnx"]


@pytest.mark.parametrize("ending", ["SIG_IGN", "SIG_DFL"])
@pytest.mark.sampled(1)
def test_a_full_disk_or_a_kill_leaves_the_earlier_files(ending):
    """Past a limit on the size of files, a write fails, or by default the process is killed in the middle of it."""
    compiled(shifting(1)).save("model.so")
    before = Path("model.h").read_text()
    onnx.save(shifting(2, 500_000), "large.onnx")
    script = f"""import resource, signal, loopweave
model = loopweave.compile("large.onnx", cache=False)
signal.signal(signal.SIGXFSZ, signal.{ending})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
model.save("model.so")"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if ending == "SIG_IGN":
        assert "BackendError: model.so: cannot save" in done.stderr and not list(Path().glob("*.partial"))
    else:
        assert done.returncode == -signal.SIGXFSZ
    assert shift_of(loopweave.load("model.so")) == 1 and Path("model.h").read_text() == before


def test_saving_needs_no_program_of_the_system(monkeypatch):
    monkeypatch.setenv("PATH", "")
    compiled(shifting(3)).save("model.so")
    assert shift_of(loopweave.load("model.so")) == 3


def test_models_travel_to_other_processes_without_their_files():
    onnx.save(shifting(1), "m.onnx")
    (model := loopweave.compile("m.onnx")).save("model.so")
    models = [model, loopweave.compile("m.onnx"), loopweave.load("model.so"), compiled(shifting(1))]
    for path in ("m.onnx", "model.so"):
        os.remove(path)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for found in pool.map(loopweave.Model.run, models, [[np.zeros((1, 4))]] * 4):
            assert found[0].tolist() == [[1, 2, 3, 4]]
        with pytest.raises(LoopweaveError, match="must have the shape"):
            pool.submit(loopweave.Model.run, model, [np.zeros(3)]).result()


def test_a_pickled_model_still_compiles_its_variants():
    model = pickle.loads(pickle.dumps(compiled(model_of("float[2,3] x, int64[1] axes", "y", "y = ReduceSum(x, axes)"))))
    assert model.run([np.ones((2, 3)), [1]])[0].tolist() == [[3], [3]]


@pytest.mark.long
def test_the_example_scores_on_dask():
    onnx.save(model := model_of("float[n,16] x", "y", "p = MatMul(x, w) y = Softmax(p)", w=normal(16, 3)), "m.onnx")
    np.savez("data.npz", x=normal(150, 16))
    subprocess.run(
        [sys.executable, ROOT / "examples/score_on_dask.py", "m.onnx", "data.npz", "out.npz"], check=True, timeout=200
    )
    assert_close([np.load("out.npz")["y"]], reference(model).run(None, {"x": normal(150, 16)}))
