"""The disk cache: when it answers, when it must not, and how it survives abuse."""

import contextlib
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from models import assert_close, check, model_of, normal

import loopweave
from loopweave._driver import api, cache, kernel_objects, pipeline
from loopweave._support.errors import LoopweaveError
from loopweave._target.cpu import host


def save(path, weights):
    model = model_of("float[n,300] x", "y", "y = MatMul(x, w)", w=weights)
    path.with_suffix(".bin").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=path.with_suffix(".bin").name)
    return path


def assert_multiplies(model, weights):
    assert_close(model.run([normal(2, 300)]), [normal(2, 300) @ weights])


def test_hit_and_miss(tmp_path, builds, monkeypatch):
    path = save(tmp_path / "m.onnx", weights := normal(300, 20))
    for options, total in [
        ({}, 1),
        ({}, 1),
        ({"threads": 3}, 1),
        ({"dims": {"n": 2}}, 2),
        ({"cache": False}, 3),
        ({}, 3),
    ]:
        assert_multiplies(loopweave.compile(path, **{"threads": 4} | options), weights)
        assert len(builds) == total
    monkeypatch.setattr(cache, "compiler_digest", lambda: b"a later release")
    loopweave.compile(path, threads=4)
    assert len(builds) == 4


def test_a_kernel_is_compiled_once_for_all_models(tmp_path, monkeypatch):
    lowered, emitted = [], kernel_objects._emitted
    monkeypatch.setattr(kernel_objects, "_emitted", lambda *arguments: lowered.append(1) or emitted(*arguments))
    for seed, columns, options, total in [(0, 20, {}, 1), (1, 20, {}, 1), (1, 21, {}, 2), (2, 20, {"cache": False}, 3)]:
        weights = normal(300, columns, seed=seed)
        assert_multiplies(loopweave.compile(save(tmp_path / f"m{seed}.onnx", weights), **options), weights)
        assert len(lowered) == total
    for file in (tmp_path / "cache/kernels").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert_multiplies(loopweave.compile(save(tmp_path / "m.onnx", weights := normal(300, 20, seed=3))), weights)
    assert len(lowered) == 4


def test_kernels_that_workers_lower_are_as_good(monkeypatch):
    monkeypatch.setattr(api, "_MANY_KERNELS_BYTES", 0)
    monkeypatch.setattr(api, "available_cores", lambda: 2)
    monkeypatch.setattr(kernel_objects, "_emitted", None)
    body = "[find] e = Gather(table, ids) p = MatMul(e, w) y = Softmax(p)"
    model = model_of("int64[n] ids", "y", body, table=normal(9, 40), w=normal(40, 24))
    ours = check(model, {"ids": [0, 8, 3]})
    with pytest.raises(LoopweaveError, match="node 'find'"):
        ours.run([[9]])


def test_each_processor_has_its_own_entry(tmp_path, builds, cpu, monkeypatch):
    path = save(tmp_path / "m.onnx", weights := normal(300, 20))
    assert_multiplies(loopweave.compile(path, cpu=cpu), weights)
    assert_multiplies(loopweave.compile(path, cpu=cpu), weights)
    assert len(builds) == 1
    monkeypatch.setattr("loopweave._driver.options.find_target", lambda _: replace(host(), l2_bytes=12345))
    loopweave.compile(path, cpu=cpu)
    assert len(builds) == 2


def test_new_external_weights_with_the_same_size_and_time(tmp_path):
    path = save(tmp_path / "m.onnx", normal(300, 20))
    loopweave.compile(path)
    before = (data := tmp_path / "m.bin").stat()
    with data.open("r+b") as file:
        file.write((weights := normal(300, 20, seed=1)).tobytes())
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_multiplies(loopweave.compile(path), weights)


@pytest.mark.parametrize("suffix", [".model", ".files"])
@pytest.mark.parametrize("damage", ["empty", "cut", 0, 17, 30, 4000, -9000, -1])
@pytest.mark.sampled(7)
def test_damaged_entry_is_rebuilt(tmp_path, builds, suffix, damage):
    path = save(tmp_path / "m.onnx", weights := normal(300, 20))
    loopweave.compile(path)
    (file,) = (tmp_path / "cache").glob(f"*{suffix}")
    data = bytearray(file.read_bytes())
    if isinstance(damage, int):
        data[damage % len(data)] ^= 0x40
    file.write_bytes({"empty": b"", "cut": data[:-1]}.get(damage, data))
    for _ in range(2):
        assert_multiplies(loopweave.compile(path), weights)
    assert len(builds) == 2


def test_least_recently_used_entries_go_first(tmp_path, builds, monkeypatch):
    monkeypatch.setenv("LOOPWEAVE_CACHE_MB", "1")
    (folder := tmp_path / "cache").mkdir()
    (folder / "notes.txt").write_bytes(bytes(2 << 20))
    a, b, c = (save(tmp_path / f"{name}.onnx", normal(300, 352)) for name in "abc")
    for path, total in [(a, 1), (b, 2), (a, 2), (c, 3), (a, 3), (b, 4)]:
        loopweave.compile(path)
        assert len(builds) == total
        assert sum(file.stat().st_size for file in folder.iterdir()) <= (2 + 1) << 20
    assert (folder / "notes.txt").exists()


def test_unusable_folder_costs_only_time(tmp_path, caplog):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert_multiplies(loopweave.compile(save(tmp_path / "m.onnx", normal(300, 20))), normal(300, 20))
    assert "cannot write to the cache" in caplog.text


@pytest.mark.long
def test_processes_share_it_and_a_hit_imports_no_compiler(tmp_path):
    save(tmp_path / "m.onnx", np.ones((300, 20), np.float32))
    script = (
        "import sys, loopweave; print(loopweave.compile('m.onnx').run([[[1] * 300]])[0].sum(),"
        "[name for name in ('onnx', 'xdsl', 'llvmlite.binding') if name in sys.modules])"
    )

    def start():
        return subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    racing = [start() for _ in range(3)]
    assert [process.communicate(timeout=120)[0].split()[0] for process in racing] == ["6000.0"] * 3
    assert start().communicate(timeout=120)[0] == "6000.0 []\n"
    assert sorted(file.suffix for file in (tmp_path / "cache").iterdir()) == ["", ".files", ".model"]


def overwrite(path, old, new):
    """In place, and with the size and the time that it had."""
    before, data = path.stat(), path.read_bytes()
    with path.open("r+b") as file:
        file.write(data.replace(old.tobytes(), new.tobytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


OLD, NEW = np.float32([5, 6, 7, 8]), np.float32([1, 2, 3, 4])


@pytest.fixture(params=["m.onnx", "w.bin"])
def holder(request, tmp_path):
    """The file that holds the weights of m.onnx."""
    model = model_of("float[n,4] x, int64[1] axes", "y", "s = Add(x, w) y = ReduceSum(s, axes)", w=OLD)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64([0]), "axes"))
    is_external = request.param == "w.bin"
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=is_external, location="w.bin", size_threshold=0)
    return tmp_path / request.param


def weights_of(path):
    return loopweave.compile(path).run([np.zeros((1, 4))])[0][0].tolist()


def around_builds(patch, before, after):
    build = pipeline.build

    def racing(*arguments, **options):
        before()
        artifact = build(*arguments, **options)
        after()
        return artifact

    patch.setattr(pipeline, "build", racing)


@pytest.mark.parametrize("use_cache", [True, False])
def test_weights_that_are_overwritten_during_a_compile_stop_it(holder, monkeypatch, use_cache):
    with monkeypatch.context() as patch, pytest.raises(loopweave.LoopweaveError, match="overwritten while"):
        around_builds(patch, lambda: None, lambda: overwrite(holder, OLD, NEW))
        loopweave.compile(holder.with_name("m.onnx"), cache=use_cache)
    assert weights_of(holder.with_name("m.onnx")) == NEW.tolist()


def test_weights_that_change_and_change_back_are_not_stored(holder, monkeypatch):
    with monkeypatch.context() as patch, contextlib.suppress(loopweave.LoopweaveError):
        around_builds(patch, lambda: overwrite(holder, OLD, NEW), lambda: overwrite(holder, NEW, OLD))
        loopweave.compile(holder.with_name("m.onnx"))
    assert weights_of(holder.with_name("m.onnx")) == OLD.tolist()


def test_a_variant_has_the_weights_of_its_model(holder):
    model, feeds = loopweave.compile(holder.with_name("m.onnx")), {"x": np.zeros((1, 4)), "axes": [1]}
    overwrite(holder, OLD, NEW)
    with pytest.raises(loopweave.LoopweaveError, match="files have changed"):
        model.run(feeds)
    overwrite(holder, NEW, OLD)
    holder.touch()
    assert model.run(feeds)[0].item() == OLD.sum()
