"""Times products and convolutions with one tile. `tools/fit_gpu_costs.py` fits the cost model to the results."""

import dataclasses
import random

import numpy as np
from jobs import REHEARSES
from onnx import helper
from race import timed_kernels
from seeded_models import Network

from loopweave._lowering import schedules
from loopweave._lowering.gpu.products import tiling
from loopweave._target.gpu import find_gpu

# Rows, depth and columns.
PRODUCTS = [
    (16, 512, 512), (49, 960, 160), (49, 2048, 512), (128, 384, 384), (128, 768, 768), (128, 768, 3072),
    (128, 3072, 768), (784, 128, 512), (12544, 32, 96), (1024, 1024, 1024), (4096, 768, 768), (4096, 384, 1536),
]  # fmt: skip
# The batch, the side and the channels, for a 3 x 3 window.
CONVOLUTIONS = [(1, 56, 64), (1, 14, 256), (16, 28, 128)]
if REHEARSES:
    PRODUCTS, CONVOLUTIONS = [(16, 128, 64), (130, 64, 96)], [(1, 7, 16)]


def problems():
    """The rows, the depth and the columns of each case."""
    return [*PRODUCTS, *((batch * side**2, 9 * channels, channels) for batch, side, channels in CONVOLUTIONS)]


def jobs_for(gpu):
    """In a mixed order, so that any start of it is a fair sample."""
    jobs = []
    for precision in ("fp16", "fp32") if gpu == "sm_75" else ("fp16", "fp32", "tf32"):
        dtype = np.dtype(np.float16 if precision == "fp16" else np.float32)
        operand = tiling.Operand(0, (0,), True, 16 // dtype.itemsize)
        tiles = [*tiling.candidate_tiles((operand, operand), dtype, find_gpu(gpu))][:: 40 if REHEARSES else 1]
        jobs += [{"precision": precision, "tile": dataclasses.astuple(tile), "gpu": gpu} for tile in tiles]
    return random.Random(0).sample(jobs, len(jobs))


def workload(dtype):
    net, results = Network(dtype, 1, False), []
    for rows, depth, columns in PRODUCTS:
        net.feeds[name := f"x{len(results)}"] = net.random(rows, depth)
        results.append(net.linear(name, depth, columns))
    for batch, side, channels in CONVOLUTIONS:
        net.feeds[name := f"x{len(results)}"] = net.random(batch, side, side, channels)
        image = net.conv(net.op("Transpose", name, perm=[0, 3, 1, 2]), channels, channels, 3)
        results.append(net.op("Transpose", image, perm=[0, 2, 3, 1]))
    model = net.model()
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, results[:-1]))
    makers = {node.output[0]: node for node in model.graph.node}
    for number, result in enumerate(results):
        node = makers[result]
        (node if node.op_type == "Gemm" else makers[node.input[0]]).name = f"case {number}"
    return model, net.feeds


def measure(precision, tile, gpu):
    forced = tiling.Tile(*(tuple(part) if isinstance(part, list) else part for part in tile))

    def plan(*arguments):
        found = tiling.plan_contraction(*arguments)
        return found and dataclasses.replace(found, tiles=(forced,))

    schedules.plan_contraction = plan
    model, feeds = workload(np.float16 if precision == "fp16" else np.float32)
    kernels = [own for own in timed_kernels(model, feeds, precision, gpu) if own.name.startswith("contract")]
    cases = (next(own for own in kernels if f"'case {n}'" in str(own.nodes)) for n in range(len(problems())))
    yield {"microseconds": [1000 * kernel.milliseconds for kernel in cases]}
