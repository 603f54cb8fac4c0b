"""On a machine with an NVIDIA GPU: times products and convolutions with every tile that the cost model may choose.

    python benchmarks/gpu_tiles.py REPORT.json

It needs torch, for its profiler.
"""

import argparse
import dataclasses
import json
import multiprocessing
import os
from pathlib import Path

import numpy as np
import onnx
from gpu_clock import kernel_times

import loopweave
from loopweave._lowering import schedules
from loopweave._lowering.gpu import tiling as gpu_tiling

# Rows, depth and columns.
PRODUCTS = [
    (16, 512, 512), (49, 960, 160), (49, 2048, 512), (128, 384, 384), (128, 768, 768), (128, 768, 3072),
    (128, 3072, 768), (200, 1024, 1024), (784, 128, 512), (3136, 64, 256), (12544, 32, 96), (1024, 1024, 1024),
    (4096, 768, 768), (4096, 384, 1536),
]  # fmt: skip
# The batch, the result's side and the channels, for a 3 x 3 window.
CONVOLUTIONS = [(1, 56, 64), (1, 14, 256), (1, 7, 512), (16, 28, 128)]


def workload():
    """One model with every case, and its feeds. Each case is one launch, in order."""
    generator, inputs, lines, weights = np.random.default_rng(0), {}, [], {}
    for n, (rows, depth, columns) in enumerate(PRODUCTS):
        inputs[f"x{n}"], weights[f"w{n}"] = (rows, depth), (depth, columns)
        lines.append(f"y{n} = MatMul(x{n}, w{n})")
    for n, (batch, side, channels) in enumerate(CONVOLUTIONS, len(PRODUCTS)):
        inputs[f"x{n}"], weights[f"w{n}"] = (batch, side + 2, side + 2, channels), (channels, channels, 3, 3)
        lines.append(f"t{n} = Transpose<perm=[0,3,1,2]>(x{n}) c{n} = Conv(t{n}, w{n})")
        lines.append(f"y{n} = Transpose<perm=[0,2,3,1]>(c{n})")
    ports = ", ".join(f"float{list(shape)} {name}" for name, shape in inputs.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 20]> g ({ports}) => () {{{" ".join(lines)}}}'
    )
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(f"y{n}") for n in range(len(inputs)))
    for name, shape in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(generator.random(shape, np.float32) - 0.5, name))
    return model, [generator.random(shape, np.float32) - 0.5 for shape in inputs.values()]


def start(lock):
    global GPU, MODEL, FEEDS
    GPU, (MODEL, FEEDS) = lock, workload()


def measure(job):
    precision, tile = job

    def forced(*arguments):
        return dataclasses.replace(gpu_tiling.plan_contraction(*arguments), tiles=(tile,))

    schedules.plan_contraction = forced
    try:
        model = loopweave.compile(MODEL, target="cuda", precision=precision, cache=False)
    except loopweave.LoopweaveError:
        return None
    with GPU:
        times = [time for name, time in kernel_times(lambda: model.run(FEEDS), 3) if name.startswith("contract")]
    return {"precision": precision, "tile": dataclasses.astuple(tile), "microseconds": times}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("report", type=Path)
    report = parser.parse_args().report
    operands = gpu_tiling.Operand(0, (0,), True, 4), gpu_tiling.Operand(1, (1,), False, 4)
    jobs = [(precision, tile) for tile in gpu_tiling.candidate_tiles(operands) for precision in ("fp32", "tf32")]
    context, found = multiprocessing.get_context("spawn"), []
    with context.Pool(len(os.sched_getaffinity(0)), start, [context.Lock()]) as pool:
        for result in filter(None, pool.imap_unordered(measure, jobs)):
            found.append(result)
            report.write_text(json.dumps({"products": PRODUCTS, "convolutions": CONVOLUTIONS, "tiles": found}))


if __name__ == "__main__":
    main()
