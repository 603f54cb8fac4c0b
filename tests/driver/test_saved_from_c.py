"""Saved models in C programs: on this processor, under valgrind and the sanitizers, and on emulated processors."""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import assert_close, compiled, model_of, reference
from networks import small_cnn
from skips import for_hardware

import loopweave

ROOT = Path(__file__).parents[2]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-I."]
VALGRIND = ["-q", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=all", "--fair-sched=yes"]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason=for_hardware("it needs x86-64"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shell(*command, status=0):
    done = subprocess.run([*map(str, command)], text=True, capture_output=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def build_example(compiler, *flags):
    shell(compiler, *STRICT, *flags, ROOT / "examples/run_saved.c", "-o", "run_saved")


def example_feeds(model):
    """Those that the example makes up."""
    feeds = {}
    for port in model.inputs:
        shape = [size if isinstance(size, int) else 12 if axis else 1 for axis, size in enumerate(port.shape)]
        steps = np.arange(np.prod(shape)).reshape(shape)
        feeds[port.name] = (steps % 61 / 32 - 1 if port.dtype.kind == "f" else (steps + 1) % 2).astype(port.dtype)
    return feeds


@pytest.mark.long
def test_the_example_runs_two_models_as_python_does(installed, minilm):
    """Without the reference models, ResNet-50 is ONNX's copy, whose weights are all alike."""
    light = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    resnet = Path(root, "resnet50/model.onnx") if (root := os.environ.get("LOOPWEAVE_MODELS")) else light
    models = {"minilm": loopweave.compile(minilm), "resnet50": loopweave.compile(resnet)}
    for name, model in models.items():
        model.save(f"{name}.so")
    build_example(installed("cc"), "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    assert shell("./run_saved", 3, "./minilm.so", "./resnet50.so").count("elements") == 6
    for name, model in models.items():
        assert Path(f"{name}.out").read_bytes() == model.run(example_feeds(model))[0].tobytes()
    assert set(re.findall(r"NEEDED.*\[(.*)\]", shell("readelf", "-d", "minilm.so"))) == {"libc.so.6", "libm.so.6"}


def plain_cpu():
    """valgrind knows no AVX-512."""
    return "x86-64-v2" if platform.machine() == "x86_64" else "aarch64"


def looping():
    body = """p = NonZero(x)  f = Cast<to=1>(p)  h = Cast<to=10>(f)  back = Cast<to=1>(h)  r = Mod<fmod=1>(back, three)
        y, all = Loop<body=g (int64 i, bool c, v) => (d, w, s) {
            w = Concat<axis=1>(v, r) s = Sin(x) d = Less(i, five) }>("", yes, f)"""
    return model_of("float[n,m] x", "y all", body, five=5, yes=True, three=np.float32(3))


def assert_example_agrees(name, model):
    expected = reference(model).run(None, example_feeds(compiled(model)))
    assert_close([np.fromfile(f"{name}.out", np.float32)], [np.concatenate([*map(np.ravel, expected)])], 1e-4)


@pytest.mark.long
def test_loading_running_and_unloading_is_clean_under_valgrind(installed):
    models = {"minilm": small_cnn(), "loops": looping()}
    for name, model in models.items():
        compiled(model, cpu=plain_cpu()).save(f"{name}.so")
    build_example(installed("cc"))
    shell(installed("valgrind"), *VALGRIND, "./run_saved", 3, "./minilm.so", "./loops.so")
    for name, model in models.items():
        assert_example_agrees(name, model)


def test_threads_and_bad_arguments(installed):
    table = np.repeat(np.arange(9, dtype=np.float32)[:, None], 256, 1)
    lookup = model_of(
        "int64[n] ids, float[n,1] shift", "y", "[find] e = Gather(table, ids) y = Add(e, shift)", table=table
    )
    compiled(lookup, cpu=plain_cpu()).save("lookup.so")
    compiled(model_of("int64[n] ids", "y", "y = NonZero(ids)"), cpu=plain_cpu()).save("filter.so")
    shell(
        installed("cc"),
        *STRICT,
        ROOT / "tests/driver/c/misuse.c",
        "./lookup.so",
        "./filter.so",
        "-pthread",
        "-o",
        "misuse",
    )
    first, *messages = shell("./misuse", "fork").splitlines()
    assert first == "ids n -1 256"
    causes = ["type differs", "rank differs", "is null", "not aligned", "not contiguous", "negative", "host's memory"]
    causes += [
        "'shift' must be float32[n, 1], but a size",
        "n is both 2 and 3",
        "node 'find' (Gather)",
        "before a fork",
    ]
    for cause, message in zip(causes, messages, strict=True):
        assert cause in message
    shell(installed("valgrind"), *VALGRIND, "./misuse")


def test_buffers_for_the_outputs(installed):
    body = "y = Neg(x) z = Slice(x, last, past, first, last)"
    constants = {"last": np.array([-1]), "past": np.array([-(2**63)]), "first": np.array([0])}
    compiled(model_of("float[n] x", "y z", body, **constants)).save("pair.so")
    shell(installed("cc"), *STRICT, ROOT / "tests/driver/c/buffers.c", "./pair.so", "-o", "buffers")
    causes = ["type differs", "'z' must have 3 along axis 0", "overlaps another", *["input that it cannot replace"] * 2]
    for cause, message in zip(causes, shell("./buffers").splitlines(), strict=True):
        assert cause in message


@pytest.mark.parametrize(("compiler", "standard"), [("cc", "c99"), ("cc", "c17"), ("c++", "c++11"), ("c++", "c++20")])
def test_the_header_compiles_whatever_the_names(installed, compiler, standard):
    model = model_of("float[n] x", "y", "y = Neg(x)")
    hostile = '*/ #error "/*" ??/\n\\ é \u202e %n $name \0'
    model.graph.input[0].name = model.graph.node[0].input[0] = hostile
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "*/\\"
    compiled(model).save("3 d-é.so")
    Path("use.c").write_text(
        '#include "3 d-é.h"\n#include "3 d-é.h"\nint main(void) { return !model_3_d_signature(); }\n'
    )
    shell(installed(compiler), *STRICT, f"-std={standard}", "use.c", "./3 d-é.so", "-o", "use")
    shell("./use")
    assert loopweave.load("3 d-é.so").inputs[0].name == hostile


@on_x86
def test_a_library_picks_its_code_as_it_is_loaded(installed, cli):
    onnx.save(model := small_cnn(), "cnn.onnx")
    assert cli("compile", "cnn.onnx", "-o", "minilm.so", "--cpu", "x86-64-v4, x86-64-v2") == (0, "", "")
    build_example(installed("cc"))
    for processor in ([], [installed("qemu-x86_64-static"), "-cpu", "Nehalem"]):
        shell(*processor, "./run_saved", 2, "./minilm.so")
        assert_example_agrees("minilm", model)


@on_x86
def test_the_code_that_a_library_picks_is_the_best():
    """Without FMA the square is rounded before the sum."""
    model = compiled(model_of("float[n] x, float[n] z", "y", "s = Mul(x, x) y = Add(s, z)"))
    feeds = [np.float32([1 + 2**-12]), np.float32([-1 - 2**-11])]
    results = []
    for cpu in (["x86-64-v2"], ["host"], ["host", "x86-64-v2"]):
        model.save("model.so", cpu=cpu)
        results.append(loopweave.load("model.so").run(feeds)[0].item())
    assert results == [0, 2**-24, 2**-24]
    with pytest.raises(loopweave.LoopweaveError, match="one architecture"):
        model.save("model.so", cpu="host,aarch64")


@on_x86
@pytest.mark.long
def test_a_model_for_aarch64_runs_under_qemu(installed, cli, minilm):
    assert cli("compile", minilm, "-o", "minilm.so", "--cpu", "AArch64") == (0, "", "")
    onnx.save(looping(), "loops.onnx")
    loopweave.compile("loops.onnx").save("loops.so", cpu="aarch64")
    build_example(installed("aarch64-linux-gnu-gcc"))
    qemu = [installed("qemu-aarch64-static"), "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a53"]
    shell(*qemu, "./run_saved", 2, "./minilm.so", "./loops.so")
    assert_example_agrees("minilm", minilm)
    assert_example_agrees("loops", looping())
    with pytest.raises(loopweave.LoopweaveError, match="it is code for aarch64"):
        loopweave.load("minilm.so")


@on_x86
@pytest.mark.parametrize(
    ("cpu", "emulated", "lacking"),
    [
        ("x86-64-v2", "core2duo", "sse4.2"),
        ("x86-64-v2", "Nehalem", None),
        ("x86-64-v3", "Nehalem", "avx"),
        ("x86-64-v3", "Haswell,-xsave", "avx"),
        ("x86-64-v3", "Haswell", None),
        ("x86-64-v4", "Haswell", "avx512f"),
    ],
)
@pytest.mark.sampled(1)
def test_a_processor_that_lacks_a_feature_gets_an_error(installed, cli, cpu, emulated, lacking):
    onnx.save(small_cnn(), "m.onnx")
    cli("compile", "m.onnx", "-o", "minilm.so", "--cpu", cpu)
    build_example(installed("cc"))
    said = shell(
        installed("qemu-x86_64-static"), "-cpu", emulated, "./run_saved", 1, "./minilm.so", status=int(bool(lacking))
    )
    if lacking:
        assert f"this processor lacks {lacking}," in said
    else:
        assert_example_agrees("minilm", small_cnn())


@pytest.mark.parametrize("command", ["strip", "strip --strip-unneeded"])
@pytest.mark.sampled(1)
def test_a_stripped_library_still_works(installed, command):
    weights = np.random.default_rng(0).random((300, 300), np.float32)
    model = compiled(model_of("float[n,300] x", "y", "y = MatMul(x, w)", w=weights))
    model.save("minilm.so")
    build_example(installed("cc"))
    size = Path("minilm.so").stat().st_size
    shell(*command.split(), "minilm.so")
    data = Path("minilm.so").read_bytes()
    assert len(data) != size and not data.endswith(b"loopweav")
    shell("./run_saved", 1, "./minilm.so")
    feeds = example_feeds(model)
    assert_close(loopweave.load("minilm.so").run(feeds), [feeds["x"] @ weights], 1e-4)
    assert_close([np.fromfile("minilm.out", np.float32)], [feeds["x"][0] @ weights], 1e-4)
    for place in (data.index(b"lw_create_pool"), len(data) // 2, data.index(b'"architecture"') + 18):
        Path("damaged.so").write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        with pytest.raises(loopweave.LoopweaveError, match="damaged"):
            loopweave.load("damaged.so")


def test_lost_or_foreign_weights_are_an_error(installed):
    for name, value in (("minilm", 1), ("others", 2)):
        compiled(model_of("float[4] x", "y", "y = Add(x, w)", w=np.float32([value, 0, 0, 0]))).save(f"{name}.so")
    build_example(installed("cc"))
    ours, other = Path("minilm.so").read_bytes(), Path("others.so").read_bytes()
    for contents, message in [(ours[:-1], "are lost"), (ours[: 2**16] + other[2**16 :], "do not belong")]:
        Path("minilm.so").write_bytes(contents)
        assert message in shell("./run_saved", 1, "./minilm.so", status=1)
