"""Prints the other tables of docs/performance.md: threads, batches, lengths, narrow types, and the cost of a call."""

import argparse
import statistics
import sys
import timeit

import numpy as np
import onnx
import onnxruntime
from converted import converted
from run import MODELS, ROOT, TOLERANCE, table

import loopweave
from loopweave._target.cpu import host
from loopweave._target.dot_products import has_dot_product
from loopweave._tools.arrays import read_arrays, relative_error
from loopweave._tools.bench import PEERS, compare

THREADS = 2
INT8_FORMS = {"minilm": "dynamic", "bert-base": "dynamic", "resnet50": "qdq-uint8", "mobilenet-v2": "qdq-uint8"}


def load(name):
    return ROOT / name / "model.onnx", read_arrays(ROOT / name / "inputs.npz")


def gain(model, feeds, threads=THREADS, peer="onnxruntime", tolerance=TOLERANCE, **options):
    ours, theirs = compare(model, feeds, [peer], threads, options, rounds=5)
    if not theirs.error <= tolerance:
        sys.exit(f"{model} differs from {peer} by {theirs.error}")
    return [f"{ours.median_ms:.2f}", f"{theirs.median_ms:.2f}", f"{theirs.median_ms / ours.median_ms:.2f}"]


def exact(model, feeds):
    return onnxruntime.InferenceSession(model).run(None, feeds)[0]


def sizes():
    rows = [[name, "1 thread", *gain(*load(name), threads=1)] for name in MODELS]
    rows += [[name, "batch 8", *gain(*load(f"{name}-batch8"))] for name in MODELS]
    model, feeds = load("minilm")
    for length in (8, 32, 384):
        resized = {key: np.resize(value, (1, length)) for key, value in feeds.items()}
        rows.append(["minilm", f"{length} tokens", *gain(model, resized)])
    table(["Model", "With", "loopweave, ms", "ONNX Runtime, ms", "Speed-up"], rows)


def int8():
    """Rounding makes the results chaotic, so each engine is compared with the model in fp32."""
    rows, gains = [], []
    for name, form in INT8_FORMS.items():
        plain, feeds = load(name)
        model, expected = converted(name, form, feeds), exact(plain, feeds)
        results = loopweave.compile(model, threads=THREADS).run(feeds)[0], exact(model, feeds)
        ours, *peers = compare(model, feeds, PEERS, THREADS, {}, rounds=5)
        gains.append(min(peer.median_ms for peer in peers) / ours.median_ms)
        times = (f"{number:.2f}" for number in (*(timing.median_ms for timing in (ours, *peers)), gains[-1]))
        rows.append([f"{name}, {form}", *times, *(f"{relative_error(y, expected):.3f}" for y in results)])
    table(
        ["Model", "loopweave, ms", "ONNX Runtime", "OpenVINO", "Speed-up over the faster", "Distance from fp32",
         "ONNX Runtime's"],
        [*rows, ["geometric mean", "", "", "", f"**{statistics.geometric_mean(gains):.2f}**", "", ""]],
    )  # fmt: skip


def bf16():
    if not has_dot_product("bf16", host()):
        print("bf16 cannot be timed: this processor lacks its instructions\n")
        return
    rows = []
    for name in ("minilm", "bert-base", "resnet50"):
        model, feeds = load(name)
        error = relative_error(
            loopweave.compile(model, threads=THREADS, precision="bf16").run(feeds)[0], exact(model, feeds)
        )
        rows.append([name, *gain(model, feeds, peer="openvino", tolerance=1, precision="bf16"), f"{error:.1e}"])
    table(["Model in bf16", "loopweave, ms", "OpenVINO, ms", "Speed-up", "Error"], rows)


def call():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 20]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
    )
    ours, theirs, feeds = (
        loopweave.compile(model),
        onnxruntime.InferenceSession(model.SerializeToString()),
        {"x": np.ones(4, "f")},
    )
    calls = (lambda: ours.run(feeds), lambda: theirs.run(None, feeds))
    rounds = [[timeit.timeit(engine, number=10_000) * 100 for engine in calls] for _ in range(15)]
    table(["Model", "loopweave, µs", "ONNX Runtime, µs"], [["one Relu", *(f"{n:.1f}" for n in np.median(rounds, 0))]])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, int8, bf16, call)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for name in parser.parse_args().parts or parts:
        parts.get(name, lambda name=name: parser.error(f"unknown part {name!r}"))()
