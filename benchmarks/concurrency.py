"""Prints how calls overlap, how many threads twenty models start, and how much memory four variants take."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from run import table

import loopweave

WIDTH, LAYERS, ROWS = 1024, 8, 32
WEIGHT_MEGABYTES = LAYERS * WIDTH * WIDTH * 4 / 1e6


def layers(inputs, ending):
    body = " ".join(f"p{n} = MatMul(x{n}, w{n}) x{n + 1} = Tanh(p{n})" for n in range(LAYERS))
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 20]> g ({inputs}) => () {{ {body} {ending} }}'
    )
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("y"))
    for n in range(LAYERS):
        weights = np.random.default_rng(n).standard_normal((WIDTH, WIDTH), np.float32) / 32
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{n}"))
    return model


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def throughput(model, x, callers, seconds=0.5):
    def count_runs(deadline):
        runs = 0
        while time.perf_counter() < deadline:
            model.run([x])
            runs += 1
        return runs

    start = time.perf_counter()
    with ThreadPoolExecutor(callers) as pool:
        runs = sum(pool.map(count_runs, [start + seconds] * callers))
    return runs / (time.perf_counter() - start)


def overlap(path):
    model, x = loopweave.compile(path, threads=1), np.ones((4 * ROWS, WIDTH), np.float32)
    rounds = [[throughput(model, x, callers) for callers in (1, 2)] for _ in range(7)]
    ratio = statistics.median(two / one for one, two in rounds)
    row = [*(f"{rate:.1f}" for rate in np.median(rounds, 0)), f"{ratio:.2f}"]
    table(["Runs a second with threads=1, one caller", "Two callers", "Ratio"], [row])


def twenty_models(path):
    loopweave.compile(path, threads=4).save(saved := path.with_suffix(".so"))
    before = set(os.listdir("/proc/self/task"))
    models = [loopweave.compile(path, threads=4) if n % 2 else loopweave.load(saved, threads=4) for n in range(20)]
    for model in models:
        model.run([np.ones((ROWS, WIDTH), np.float32)])
    started = set(os.listdir("/proc/self/task")) - before
    table(["Models with threads=4, half of them loaded", "Threads started"], [["20", str(len(started))]])


def four_variants(path):
    """The first pass fills the cache, so that the second does not count the compiler's memory."""
    for _ in range(2):
        model, growth = loopweave.compile(path), []
        before = resident_megabytes()
        for axis in (0, 1, -1, -2):
            model.run([np.ones((ROWS, WIDTH), np.float32), [axis]])
            growth.append(f"{resident_megabytes() - before:.0f}")
    table(["Weights, MB", "Resident with one variant", "Two", "Three", "Four"], [[f"{WEIGHT_MEGABYTES:.0f}", *growth]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOPWEAVE_CACHE"] = folder
        plain, summing = Path(folder, "plain.onnx"), Path(folder, "summing.onnx")
        onnx.save(layers(f"float[n,{WIDTH}] x0", f"y = Neg(x{LAYERS})"), plain)
        onnx.save(layers(f"float[n,{WIDTH}] x0, int64[1] axes", f"y = ReduceSum(x{LAYERS}, axes)"), summing)
        overlap(plain)
        twenty_models(plain)
        four_variants(summing)
