"""The script that fits the GPU's cost model finds rates that pick the right tiles."""

import dataclasses
import json
import runpy
from pathlib import Path

import numpy as np

from loopweave._lowering.gpu.products import cost, tiling
from loopweave._target.gpu import find_gpu

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/fit_gpu_costs.py"))


def test_it_learns_another_gpus_rates():
    known, cases = find_gpu("sm_90"), [(128, 768, 768), (49, 2048, 512), (4096, 384, 1536), (784, 128, 512)]
    actual = dataclasses.replace(known, global_floats=40, memory_latency=200, shared_floats=20)
    operand, tiles = tiling.Operand(0, (0,), True, 8), []
    for tile in tiling.candidate_tiles((operand, operand), np.dtype(np.float16), known):
        times = [cost.cycles(cost.Problem(1, (m, n), k, "fp16"), tile, actual) / 1700 for m, k, n in cases]
        tiles.append({"precision": "fp16", "tile": dataclasses.astuple(tile), "microseconds": times})
    times = TOOL["times_in"](json.loads(json.dumps({"cases": cases, "tiles": tiles})))
    assert TOOL["judge"](times, TOOL["fit"](times, known))[0] < 1.01 < TOOL["judge"](times, known)[0]
