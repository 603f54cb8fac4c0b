"""Long use, little address space, and files as people have them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import assert_close, check, compiled, model_of, normal

import loopweave

GROWING = """p = NonZero(x)  f = Cast<to=1>(p)
    y, all = Loop<body=g (int64 i, bool c, v) => (d, w, s) {
        w = Concat<axis=1>(v, f) s = Neg(x) d = Less(i, two) }>("", yes, f)"""


def growing():
    return model_of("float[n] x", "y all", GROWING, two=2, yes=True)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_a_hundred_thousand_runs_take_no_more_memory():
    model, inputs = compiled(growing()), [normal(n) for n in range(1, 2001, 40)]
    for count in (1000, 100_000):
        before = resident_megabytes()
        for run in range(count):
            y, stacked = model.run([x := inputs[run % len(inputs)]])
            assert y[0, -1] == len(x) - 1 and stacked[2, -1] == -x[-1]
    assert resident_megabytes() - before < 2


def test_threads_share_a_model_that_finds_sizes_and_compiles_variants():
    model = compiled(model_of("float[n,3] x, int64[1] axes", "y", "m = Relu(x) p = NonZero(m) y = ReduceSum(p, axes)"))

    def run(n):
        expected = np.array(np.nonzero((x := normal(n, 3)) > 0)).sum(n % 2, keepdims=True)
        assert_close(model.run([x, [n % 2]]), [expected])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(300)))


def test_eight_gigabytes_of_address_space_are_enough(tmp_path):
    onnx.save(growing(), tmp_path / "m.onnx")
    script = 'ulimit -v 8000000 && exec "$0" -m loopweave run m.onnx'
    assert "'all': float32[3, 1]" in subprocess.check_output(
        ["sh", "-c", script, sys.executable], cwd=tmp_path, text=True
    )


def with_external(model, name, shape, location, offset=0):
    tensor = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=shape, data_location=1)
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return model.SerializeToString()


@pytest.mark.long
def test_a_model_of_over_two_gigabytes(tmp_path):
    rows, model = 2**19 + 1000, model_of("int64[n] ids", "y", "e = Gather(table, ids) y = MatMul(e, w)")
    table = np.memmap(tmp_path / "data", np.float32, "w+", shape=(rows + 8, 1024))
    table[-16:] = normal(16, 1024)
    table.flush()
    with_external(model, "table", [rows, 1024], "data")
    (tmp_path / "m.onnx").write_bytes(with_external(model, "w", [1024, 8], "data", 4096 * rows))
    ids = [0, rows - 1, rows - 5]
    assert_close(compiled(tmp_path / "m.onnx").run([ids]), [np.array(table[ids] @ table[rows:].reshape(1024, 8))])


def test_external_data_in_the_cache_of_hugging_face(tmp_path):
    """A snapshot links to its repository's blobs, and those link into folders that all repositories share."""
    model = with_external(model_of("float[4] x", "y", "y = Add(x, w)"), "w", [4], "m.data")
    for name, digest, data in (("m.onnx", "ab12", model), ("m.data", "cd34", normal(4).tobytes())):
        for folder in (f"blobs/{digest[:2]}", "repository/blobs", "repository/snapshots/main"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / "blobs" / digest[:2] / digest).write_bytes(data)
        (tmp_path / "repository/blobs" / digest).symlink_to(f"../../blobs/{digest[:2]}/{digest}")
        (tmp_path / "repository/snapshots/main" / name).symlink_to(f"../../blobs/{digest}")
    for _ in ("compiled", "cached"):
        assert_close(loopweave.compile(tmp_path / "repository/snapshots/main/m.onnx").run([np.zeros(4)]), [normal(4)])


@pytest.mark.parametrize("location", ["../m.data", "inner/../../m.data", "{root}/m.data", "{root}/model/m.data"])
def test_a_location_that_is_absolute_or_climbs_out_is_refused(tmp_path, location):
    (tmp_path / "model/inner").mkdir(parents=True)
    for path in ("m.data", "model/m.data"):
        (tmp_path / path).write_bytes(normal(4).tobytes())
    model = with_external(model_of("float[4] x", "y", "y = Add(x, w)"), "w", [4], location.format(root=tmp_path))
    (tmp_path / "model/m.onnx").write_bytes(model)
    with pytest.raises(loopweave.LoopweaveError, match=r"m\.onnx.*outside the model's folder"):
        loopweave.compile(tmp_path / "model/m.onnx")


def test_unsorted_nodes_with_subgraphs():
    model = growing()
    nodes = list(model.graph.node)[::-1]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    assert_close(compiled(model).run([normal(5)]), compiled(growing()).run([normal(5)]))


def test_any_name_is_text():
    model = model_of("float[n] x", "y", "a = Gather(x, i) y = Add(a, a)", i=[2])
    names = {"x": 'a "b" \\ %0 @f\n', "a": "ünï\0{}", "y": "*/ <script> %s"}
    for node in model.graph.node:
        node.name, node.input[:], node.output[:] = (
            names["x"] + node.op_type,
            [names.get(n, n) for n in node.input],
            [names[node.output[0]]],
        )
    model.graph.input[0].name, model.graph.output[0].name = names["x"], names["y"]
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "size#1"
    assert check(model, {names["x"]: normal(3)}).outputs[0].name == names["y"]


def test_a_sparse_initializer():
    model = model_of("float[2,3] x", "y", "y = Add(x, w)")
    values, places = (
        onnx.numpy_helper.from_array(np.float32([5, 7]), "w"),
        onnx.numpy_helper.from_array(np.int64([1, 5])),
    )
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [2, 3]))
    check(model)
