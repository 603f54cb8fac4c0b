"""The Python interface, and what it says about bad models, options and feeds."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, normal

import loopweave
from loopweave import LoopweaveError
from loopweave._codegen.backend import machine_code
from loopweave._driver import objects
from loopweave._target.cores import cpu_quotas


@pytest.fixture(scope="module")
def lookup():
    body = "[lookup] rows = Gather(table, ids) y = Add(rows, shift)"
    return model_of("int64[batch,length] ids, float[batch,1,64] shift", "y", body, table=normal(10, 64))


def good_feeds(batch=2, length=3):
    return {"ids": np.full((batch, length), 4), "shift": np.zeros((batch, 1, 64), np.float32)}


def expected(batch=2, length=3):
    return [np.broadcast_to(normal(10, 64)[4], (batch, length, 64))]


def test_signature(lookup):
    model = compiled(lookup, dims={"length": 3})
    assert [(i.name, i.dtype, i.shape) for i in model.inputs] == [
        ("ids", np.int64, ("batch", 3)),
        ("shift", np.float32, ("batch", 1, 64)),
    ]
    assert [(o.name, o.dtype, o.shape) for o in model.outputs] == [("y", np.float32, ("batch", 3, 64))]


def test_every_form_of_model(lookup, tmp_path):
    onnx.save(lookup, path := tmp_path / "möd el.onnx")
    for form in (lookup, lookup.SerializeToString(), path, str(path)):
        assert_close(loopweave.compile(form).run(good_feeds()), expected())


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_scalars_are_feeds_too():
    model = compiled(model_of("float x, int64 k", "y", "f = Cast<to=1>(k) y = Add(x, f)"))
    for feeds in ([1.5, 2], [np.float64(1.5), np.int32(2)], [np.array(1.5), np.uint8(2)]):
        assert model.run(feeds)[0].tolist() == 3.5


def test_every_form_of_feed(lookup):
    model = compiled(lookup)
    ids, shift = good_feeds().values()
    strided = np.broadcast_to(np.int32(4), (2, 3))
    for feeds in (
        [ids, shift],
        (ids.tolist(), shift.astype(int).tolist()),
        [strided, shift.astype(">f8")],
        [np.asfortranarray(ids), shift],
        [OnlyDLPack(ids), OnlyDLPack(shift)],
    ):
        assert_close(model.run(feeds), expected())
    assert_close(model.run(good_feeds(0, 5)), expected(0, 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": None}, "input 'ids' is missing"),
        ({"idz": 1}, "no input 'idz'"),
        ({"ids": np.zeros((2, 3), np.float32)}, "'ids' must be int64, not float32"),
        ({"ids": np.full((2, 3), 2**63, np.uint64)}, "'ids' must be int64, which cannot hold"),
        ({"ids": [[1], [2, 3]]}, "'ids' is not an array"),
        ({"shift": np.zeros((2, 1, 64), np.int32)}, "'shift' must be float32, not int32"),
        ({"ids": np.zeros(3, np.int64)}, r"'ids' must have the shape \[batch, length\], not \[3\]"),
        ({"shift": np.zeros((2, 1, 63), np.float32)}, r"'shift' must have the shape \[batch, 1, 64\]"),
        ({"shift": np.zeros((5, 1, 64), np.float32)}, "batch is 2 in input 'ids'"),
        *(
            (
                {"ids": np.full((2, 3), index)},
                r"node 'lookup' \(Gather\): an index is out of range for an axis of size 10",
            )
            for index in (10, -11, 2**62, -(2**63))
        ),
    ],
)
def test_bad_feed_leaves_the_model_usable(lookup, change, message):
    model = compiled(lookup)
    with pytest.raises(LoopweaveError, match=message):
        model.run({name: value for name, value in (good_feeds() | change).items() if value is not None})
    assert_close(model.run(good_feeds()), expected())


def test_bad_index_on_another_thread(lookup):
    model, feeds = compiled(lookup), good_feeds(4, 5000)
    feeds["ids"][-1, -1] = 99
    with pytest.raises(LoopweaveError, match="out of range"):
        model.run(feeds)
    assert_close(model.run(good_feeds(4, 5000)), expected(4, 5000))


def test_integer_division_by_zero_is_an_error():
    with pytest.raises(LoopweaveError, match=r"\(Div\): integer division by zero"):
        compiled(model_of("int64[2] x", "y", "y = Div(x, x)")).run([[1, 0]])


def test_running_out_of_memory_is_an_error():
    body = """t = Transpose(x) square = Add(x, t) u = Unsqueeze(square, axes) cube = Add(u, square)
        c = Concat<axis=0>(cube, cube) y = ReduceMax(c)"""
    model = compiled(model_of("float[n,1] x", "y", body, axes=[2]))
    with pytest.raises(LoopweaveError, match="out of memory"):
        model.run([np.zeros((50_000, 1), np.float32)])
    with pytest.raises(LoopweaveError, match="too large for any memory"):
        model.run([np.zeros((3_000_000, 1), np.float32)])
    assert model.run([[[1.0], [2.0]]])[0].item() == 8


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"hello, world", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK\x03\x04....", "PyTorch"),
        (b'\x10\0\0\0\0\0\0\0{"a": 1}', "safetensors"),
    ],
)
def test_unreadable_file(tmp_path, contents, message):
    path = tmp_path / "broken.onnx"
    if contents is not None:
        path.write_bytes(contents)
    with pytest.raises(LoopweaveError, match=f"broken.onnx: .*{message}"):
        loopweave.compile(path)


def test_truncated_model(lookup):
    with pytest.raises(LoopweaveError, match="cut short"):
        loopweave.compile(lookup.SerializeToString()[:900])


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("absent.bin", "cannot read the data of tensor 'w'"),
        ("short.bin", "cut short"),
        ("../w.bin", "outside"),
        ("/w.bin", "outside"),
    ],
)
def test_bad_external_data(tmp_path, location, message):
    model = model_of("float[4] x", "y", "y = Add(x, w)", w=normal(4))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "short.bin").write_bytes(bytes(15))
    with pytest.raises(LoopweaveError, match=f"model.onnx.*{message}"):
        loopweave.compile(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "[one] a = Frobnicate(x) [two] y = com.acme.Relu(a)",
            r"(?s)Frobnicate, first at node 'one'.*com.acme.Relu, first at node 'two'",
        ),
        ("[up] y = MatMul(x, x)", r"node 'up' \(MatMul\): cannot multiply \[3, 4\] by \[3, 4\]"),
        ("[sum] y = Add(x, w)", r"node 'sum' \(Add\): cannot broadcast \[3, 4\] with \[5\]"),
        ("y = Add(x, nothing)", "nothing defines 'nothing'"),
        ("a = Neg(y) y = Neg(a)", "cycle"),
        ("y = Add(x)", "malformed"),
        ("y = Relu<colour=1>(x)", "colour"),
        ("y = Softmax<axis=2>(x)", "axis 2 is out of range"),
        ("y = Reshape(x, w)", "'shape' is float32, not integers"),
        ("y = Neg(x) y = Abs(x)", "'y' is made by both"),
        ("y = Add(x, i)", "different types"),
        ("y = Gather(x, k)", "out of range"),
        ("y = Cast<to=14>(x)", "complex64 is not supported"),
    ],
)
def test_bad_graph(body, message):
    with pytest.raises(LoopweaveError, match=message):
        loopweave.compile(model_of("float[3,4] x, int64[2] i", "y", body, w=normal(5), k=[0, 3]))


@pytest.mark.parametrize(
    "options",
    [
        {"target": "abacus"},
        {"precision": "fp8"},
        {"cpu": "z80"},
        {"threads": 0},
        {"threads": 1.5},
        {"dims": {"bach": 1}},
        {"dims": {"batch": -1}},
        {"dims": [1]},
    ],
)
def test_bad_option(lookup, options):
    with pytest.raises(LoopweaveError, match=next(iter(options))[:3]):
        loopweave.compile(lookup, **options)


def test_failure_inside_llvm_is_an_error(lookup, monkeypatch):
    # LLVM aborts when asked for an instruction of another architecture.
    call = "i32 @llvm.nvvm.read.ptx.sreg.tid.x()"
    fatal = f"declare {call} define i32 @f() {{ %t = call {call} ret i32 %t }}"
    with monkeypatch.context() as patch, pytest.raises(LoopweaveError, match=r"(?s)LLVM failed.*Cannot select"):
        patch.setattr(objects, "link_text", lambda *_: fatal)
        compiled(lookup)
    assert_close(compiled(lookup).run(good_feeds()), expected())


def test_llvm_workers_that_died_are_replaced(lookup):
    compiled(lookup)
    for worker in machine_code._idle:
        worker.process.kill()
    assert_close(compiled(lookup).run(good_feeds()), expected())


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_calls_from_many_threads(lookup, threads):
    model = compiled(lookup, threads=threads)
    with ThreadPoolExecutor(8) as pool:
        for length, found in enumerate(pool.map(lambda length: model.run(good_feeds(3, 9 * length)), range(200))):
            assert_close(found, expected(3, 9 * length), 0)


def test_fork_after_a_run(lookup, tmp_path):
    onnx.save(lookup, tmp_path / "model.onnx")
    script = """
import os, numpy as np, loopweave
feeds = [np.full((8, 4000), 4), np.zeros((8, 1, 64), np.float32)]
model = loopweave.compile("model.onnx", threads=2, cache=False)
(first,) = model.run(feeds)
if (child := os.fork()) == 0:
    again = loopweave.compile("model.onnx", threads=2, cache=False)
    same = all(np.array_equal(each.run(feeds)[0], first) for each in (model, again))
    del model, again
    os._exit(0 if same else 1)
assert os.waitpid(child, 0)[1] == 0
assert np.array_equal(loopweave.compile("model.onnx", cache=False).run(feeds)[0], first)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=120).returncode == 0


def test_control_group_quotas(tmp_path):
    files = {
        "proc/self/cgroup": "0::/pod/box\n",
        "sys/fs/cgroup/pod/cpu.max": "150000 100000\n",
        "sys/fs/cgroup/pod/box/cpu.max": "max 100000\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(cpu_quotas(tmp_path)) == [1.5, 3]
