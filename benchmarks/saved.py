"""Prints each saved model's size, and how soon a C program has its first result beside ONNX Runtime's time to load."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from run import MODELS, ROOT, table

import loopweave
from loopweave._runtime.saved.container import unpack
from loopweave._support.mapping import map_file

# The time leaves out starting Python and importing.
PEER = """import sys, time, onnxruntime
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1])
print(time.perf_counter() - start)"""
ROUNDS = 5


def first_result(folder, name):
    start = time.perf_counter()
    subprocess.run(["./run_saved", "1", f"./{name}.so"], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in MODELS:
            model, stem = ROOT / name / "model.onnx", name.replace("-", "_")
            loopweave.compile(model).save(path := Path(folder, f"{stem}.so"))
            if name == "minilm":
                example = Path(__file__).parents[1] / "examples/run_saved.c"
                subprocess.run(["cc", "-O2", "-I.", example, "-o", "run_saved"], cwd=folder, check=True)
            weights = len(unpack(map_file(path), name).weights)
            rounds = [
                (first_result(folder, stem), float(subprocess.check_output([sys.executable, "-c", PEER, model])))
                for _ in range(ROUNDS)
            ]
            sizes = f"{(path.stat().st_size - weights) / 1e6:.2f}", f"{weights / 1e6:.0f}"
            rows.append([name, *sizes, *(f"{statistics.median(times) * 1e3:.0f}" for times in zip(*rounds))])
            path.unlink()
    table(["Model", "Code, MB", "Weights, MB", "First result from C, ms", "ONNX Runtime's loading, ms"], rows)


if __name__ == "__main__":
    main()
