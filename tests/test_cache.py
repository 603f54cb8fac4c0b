"""The disk cache: when it answers, when it must not, and how it survives abuse."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from models import assert_close, model_of, normal

import loopweave
from loopweave._driver import cache, pipeline
from loopweave._support.target import host


@pytest.fixture
def builds(monkeypatch):
    """Grows by one with each real compile."""
    seen, build = [], pipeline.build
    monkeypatch.setattr(pipeline, "build", lambda *arguments: seen.append(1) or build(*arguments))
    return seen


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
        ({"threads": 1}, 1),
        ({"dims": {"n": 2}}, 2),
        ({"cache": False}, 3),
        ({}, 3),
    ]:
        assert_multiplies(loopweave.compile(path, **options), weights)
        assert len(builds) == total
    monkeypatch.setattr(cache, "_compiler_digest", lambda: b"a later release")
    loopweave.compile(path)
    assert len(builds) == 4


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


def test_processes_share_it_and_a_hit_imports_no_compiler(tmp_path):
    save(tmp_path / "m.onnx", np.ones((300, 20), np.float32))
    script = (
        "import sys, loopweave; print(loopweave.compile('m.onnx').run([[[1] * 300]])[0].sum(),"
        "[name for name in ('onnx', 'xdsl') if name in sys.modules])"
    )

    def start():
        return subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    racing = [start() for _ in range(3)]
    assert [process.communicate(timeout=120)[0].split()[0] for process in racing] == ["6000.0"] * 3
    assert start().communicate(timeout=120)[0] == "6000.0 []\n"
    assert sorted(file.suffix for file in (tmp_path / "cache").iterdir()) == [".files", ".model"]


def test_a_model_that_changes_during_its_compile_is_not_stored(tmp_path, monkeypatch):
    path, weights = tmp_path / "m.onnx", tmp_path / "w.bin"
    model = model_of("float[4] x", "y", "y = Add(x, w)", w=np.float32([5, 6, 7, 8]))
    onnx.save(model, path, save_as_external_data=True, location=weights.name, size_threshold=0)
    build = pipeline.build

    def racing(*arguments):
        artifact = build(*arguments)
        with weights.open("r+b") as file:
            file.write(np.ones(4, np.float32).tobytes())
        return artifact

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "build", racing)
        loopweave.compile(path)
    assert loopweave.compile(path).run([np.zeros(4)])[0].tolist() == [1] * 4
