"""Fits the rates of the GPU's cost model to the sweep in a report of the GPU kit, and prints them for _target/gpu.py.

    python tools/fit_gpu_costs.py gpu-report.json

What counts is the time of the tiles that the model picks, against that of the best ones. The error of its estimates
only breaks ties.
"""

import dataclasses
import itertools
import json
import math
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from loopweave._lowering.gpu.products.cost import Problem, cycles
from loopweave._lowering.gpu.products.tiling import Tile
from loopweave._target.gpu import find_gpu

RATES = ("tf32_lanes", "half_lanes", "shared_floats", "global_floats", "memory_latency", "resident_threads")
STEPS, MOST_ROUNDS, WEIGHT_OF_ERROR = (2, 1.4, 1.15), 30, 0.1


def times_in(report):
    """For each problem, the microseconds of each tile."""
    times = defaultdict(dict)
    for own in report["tiles"]:
        tile = Tile(*(tuple(part) if isinstance(part, list) else part for part in own["tile"]))
        for (rows, depth, columns), time in zip(report["cases"], own.get("microseconds", ())):
            times[Problem(1, (rows, columns), depth, own["precision"])][tile] = time
    return times


def judge(times, gpu):
    """The geometric mean of the picked tiles' times over the best, and the spread of the estimates' logarithms."""
    losses, errors = [], []
    for problem, measured in times.items():
        estimates = {tile: cycles(problem, tile, gpu) for tile in measured}
        losses.append(measured[min(estimates, key=estimates.get)] / min(measured.values()))
        errors += [math.log(estimates[tile] / time) for tile, time in measured.items()]
    mean = statistics.fmean(errors)
    return statistics.geometric_mean(losses), math.sqrt(statistics.fmean((error - mean) ** 2 for error in errors))


def fit(times, gpu):
    """It changes one rate at a time, in ever smaller steps."""

    def score(candidate):
        loss, spread = judge(times, candidate)
        return math.log(loss) + WEIGHT_OF_ERROR * spread

    for step in STEPS:
        for _ in range(MOST_ROUNDS):
            changes = itertools.product(RATES, (step, 1 / step))
            others = (
                dataclasses.replace(gpu, **{name: max(round(getattr(gpu, name) * by), 1)}) for name, by in changes
            )
            if (best := min([gpu, *others], key=score)) is gpu:
                break
            gpu = best
    return gpu


def main(path):
    report = json.loads(Path(path).read_text())
    if not (times := times_in(report)):
        sys.exit(f"{path} has no timed tiles")
    before = dataclasses.replace(find_gpu(report["device"]["gpu"]), multiprocessors=report["device"]["multiprocessors"])
    after = fit(times, before)
    print(f"The picked tiles take {judge(times, before)[0]:.2f} times the best, and {judge(times, after)[0]:.2f} with:")
    rates = ", ".join(f"{name}={getattr(after, name)}" for name in RATES)
    print(f"Gpu({after.capability}, {after.multiprocessors}, {after.fma_lanes}, {rates})")
    if report["is_rehearsal"]:
        print("These times are the stand-in's, and say nothing of a GPU.")


if __name__ == "__main__":
    main(*sys.argv[1:])
