"""Prints this tree's latency and compile time as ratios to another tree's, such as the last release's.

git archive RELEASE src | tar x -C /tmp/release
python benchmarks/releases.py /tmp/release/src [NAME ...]
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from make_models import ROOT

MODELS = ["minilm", "bert-base", "gpt2", "vit-base", "resnet50", "mobilenet-v2"]
ROUND_SECONDS, PAUSE_SECONDS = 0.15, 0.01


def serve(name, threads):
    """Prints the seconds of a compile, and then for each line that it reads, the median seconds of some runs."""
    import loopweave

    start = time.perf_counter()
    model = loopweave.compile(ROOT / name / "model.onnx", threads=threads, cache=False)
    print(time.perf_counter() - start, flush=True)
    feeds = dict(np.load(ROOT / name / "inputs.npz"))
    for _ in sys.stdin:
        times, end = [], time.perf_counter() + ROUND_SECONDS
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            model.run(feeds)
            times.append(time.perf_counter() - start)
        print(statistics.median(times[1:]), flush=True)


def start(tree, name, threads):
    command = [sys.executable, "-c", f"import releases; releases.serve({name!r}, {threads})"]
    path = os.pathsep.join([str(tree), str(Path(__file__).parent)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}, **pipes)
    return process, float(process.stdout.readline())


def one_round(process):
    # The other process's threads must have stopped spinning.
    time.sleep(PAUSE_SECONDS)
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(trees, name, arguments):
    """The median seconds of a run and of a compile in each tree. Where memory lies differs between processes."""
    runs, compiles = ([[], []] for _ in range(2))
    for _ in range(arguments.processes):
        started = [start(tree, name, arguments.threads) for tree in trees]
        for _ in range(arguments.rounds):
            for own, (process, _) in zip(runs, started):
                own.append(one_round(process))
        for own, (process, seconds) in zip(compiles, started):
            own.append(seconds)
            process.communicate()
    return [statistics.median(own) for own in (*runs, *compiles)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", type=Path, help="the folder that holds the other tree's package")
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--processes", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    print("| Model | Run, ms | Before | Ratio | Compile, s | Before | Ratio |\n" + "|---" * 7 + "|")
    for name in arguments.names:
        run, old_run, build, old_build = compare([Path(__file__).parents[1] / "src", arguments.other], name, arguments)
        cells = [1000 * run, 1000 * old_run, run / old_run, build, old_build, build / old_build]
        print("|", name, "|", " | ".join(f"{cell:.2f}" for cell in cells), "|", flush=True)
