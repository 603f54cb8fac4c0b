"""The target "simt" beside the same kernels in OpenCL on PoCL, and beside itself without the uniformity analysis.

    apt install pocl-opencl-icd && pip install pyopencl
    python benchmarks/simt.py [--threads N]

A sample launches a kernel many times and fetches its result once, so copies count for little. The engines alternate.
"""

import argparse
import os
import statistics
import time
from pathlib import Path
from unittest import mock

import numpy as np

import loopweave
from loopweave._driver import passes
from loopweave._target.cpu import host

KERNELS = Path(__file__).parent / "kernels"
ROUNDS = 9


def cases():
    """The name, the inputs, the result's first contents, the sizes of the grid and a block, and the launches."""
    generator = np.random.default_rng(0)
    x, y = generator.standard_normal((2, 1_000_000), np.float32)
    a, b = generator.standard_normal((2, 512, 512), np.float32)
    yield "saxpy", [x], y, (1_000_192,), (256,), 200
    yield "reduction", [x], np.zeros(3907, np.float32), (1_000_192,), (256,), 40
    yield "product", [a, b], np.zeros_like(a), (512, 512), (16, 16), 8
    yield "collatz", [np.arange(1, 100_001, dtype=np.int32)], np.zeros(100_000, np.int32), (100_096,), (256,), 8


def on_pocl(name, inputs, result, grid, block, launches):
    import pyopencl as cl

    (platform,) = (platform for platform in cl.get_platforms() if "Portable" in platform.name)
    context = cl.Context(platform.get_devices(cl.device_type.CPU)[:1])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, (KERNELS / "kernels.cl").read_text()).build(), name)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=array) for array in (*inputs, result)]
    kernel.set_args(*buffers, np.int32(len(inputs[0])))

    def run():
        cl.enqueue_copy(queue, buffers[-1], result)
        for _ in range(launches):
            cl.enqueue_nd_range_kernel(queue, kernel, grid, block)
        cl.enqueue_copy(queue, found := np.empty_like(result), buffers[-1])
        return found

    return run


def on_simt(name, inputs, result, launches, threads, uses_analysis):
    with mock.patch.dict(passes.PASSES["convert-gpu-to-simt"].options, uniformity=str(uses_analysis).lower()):
        model = loopweave.compile(KERNELS / f"{name}.mlir", target="simt", threads=threads, cache=False)
    feeds = [*[*inputs, result][: len(model.inputs) - 1], np.int64(launches)]
    return lambda: model.run(feeds)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--threads", type=int, default=2)
    threads = parser.parse_args().threads
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = str(threads)
    print(f"{host().cpu}, {threads} threads; milliseconds for one launch, median of {ROUNDS}\n")
    print("| Kernel | simt | PoCL | Speed-up | simt, all varying | Gain from the analysis |\n|---" + "|--:" * 5 + "|")
    ratios = []
    for name, inputs, result, grid, block, launches in cases():
        ours, plain = (on_simt(name, inputs, result, launches, threads, flag) for flag in (True, False))
        samples = {engine: [] for engine in (ours, on_pocl(name, inputs, result, grid, block, launches), plain)}
        found = [engine() for engine in samples]
        assert all(np.array_equal(other, found[0]) for other in found), f"the engines disagree on {name}"
        for engine, times in [*samples.items()] * ROUNDS:
            time.sleep(0.05)  # The other engine's threads stop spinning.
            start = time.perf_counter()
            engine()
            times.append(1000 * (time.perf_counter() - start) / launches)
        own, peer, varying = map(statistics.median, samples.values())
        ratios.append((peer / own, varying / own))
        print(
            f"| {name} | {own:.3f} | {peer:.3f} | {peer / own:.2f} | {varying:.3f} | {varying / own:.2f} |", flush=True
        )
    print("| Geometric mean | | | {:.2f} | | {:.2f} |".format(*map(statistics.geometric_mean, zip(*ratios))))


if __name__ == "__main__":
    main()
