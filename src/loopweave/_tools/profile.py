"""`loopweave.profile`: the time of each kernel, from a compile of its own that reads a clock between them."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from importlib import resources
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np

from loopweave._driver.api import load_model
from loopweave._driver.opening import open_model
from loopweave._driver.options import Options, make_options
from loopweave._runtime.device.driver import driver
from loopweave._runtime.gpus import this_gpu
from loopweave._runtime.model import Feeds
from loopweave._runtime.signature import SpecialisationKey
from loopweave._support.errors import LoopweaveError
from loopweave._support.source import Contents, Source
from loopweave._support.symbolic import evaluate
from loopweave._target.cores import thread_count
from loopweave._target.cpu import Target
from loopweave._target.gpu import DEFAULT_GPU, Gpu, find_gpu

if TYPE_CHECKING:
    import onnx

_MIN_RUNS = 5
_PROBE_CHAINS = 3
_PROBE_ITERATIONS = 1 << 20
_PROBE_BYTES = 256 << 20


@dataclass(frozen=True)
class KernelProfile:
    """One launch of a kernel. Rates are per second, in units of 10⁹."""

    name: str
    nodes: tuple[str, ...]
    milliseconds: float
    gflops: float
    gigabytes: float
    roofline: float
    """The share that it reaches of the machine's float32 FMA rate or its memory bandwidth, whichever limits it.

    It passes 1 where data stays in cache, or low-precision numbers are multiplied.
    """


def profile(
    model: str | os.PathLike[str] | bytes | onnx.ModelProto,
    feeds: Feeds,
    *,
    threads: int | None = None,
    dims: Mapping[str, int] | None = None,
    precision: str = "fp32",
    cache: bool = True,
    cpu: str = "host",
    fuse: bool = True,
    seconds: float = 1.0,
    target: str = "cpu",
    gpu: str = DEFAULT_GPU,
) -> list[KernelProfile]:
    """The kernels of a model, in the order in which they run, with median times over `seconds`.

    The other arguments are those of `compile`. A model from `compile` carries nothing of this.
    """
    options = make_options(target, cpu, dims, precision, fuse, gpu, threads)
    return time_kernels(open_model(model), feeds, options, thread_count(threads), cache, seconds).kernels


@dataclass(frozen=True)
class Timings:
    kernels: list[KernelProfile]
    specialisation: SpecialisationKey
    """Those of the variant that the feeds called for."""
    limits: tuple[float, float]


def time_kernels(
    source: Source,
    feeds: Feeds,
    options: Options,
    threads: int,
    cache: bool,
    seconds: float = 1.0,
    while_timing: AbstractContextManager[object] | None = None,
) -> Timings:
    if source.is_mlir:
        raise LoopweaveError(f"{source.name} is made of loops, so it has no kernels to tell apart")
    compiled = load_model(source, replace(options, timed=True), threads, cache)
    samples: list[Any] = []
    with while_timing or nullcontext():
        compiled.run(feeds)
        deadline = time.perf_counter() + seconds
        while len(samples) < _MIN_RUNS or time.perf_counter() < deadline:
            samples.append(np.diff(compiled.run(feeds)[-1]))
    plan, _ = compiled._prepare(feeds)
    signature, sizes = plan.executable.signature, plan.sizes
    limits = (
        _gpu_limits(find_gpu(this_gpu())) if options.target == "cuda" else machine_limits(options.cpu, threads, cache)
    )
    (most_operations, most_bytes), (*medians, reading), found = limits, np.median(samples, 0), []
    for work, median in zip(signature.kernels, medians):
        nanoseconds = max(float(median - reading), 1)
        gflops, gigabytes = (evaluate(n, sizes.__getitem__) / nanoseconds for n in (work.operations, work.traffic))
        share = max(gflops / most_operations, gigabytes / most_bytes)
        found.append(KernelProfile(work.name, work.nodes, nanoseconds / 1e6, gflops, gigabytes, share))
    return Timings(found, plan.specialisation, limits)


def _gpu_limits(gpu: Gpu) -> tuple[float, float]:
    """As `machine_limits`, from the clocks that the driver states."""
    cycles, bandwidth = driver().nominal_rates()
    return 2 * gpu.fma_lanes * cycles, bandwidth


@functools.cache
def machine_limits(target: Target, threads: int, cache: bool = True) -> tuple[float, float]:
    """GFLOP/s of independent multiply-adds, and GB/s of reading memory. Each is the best of several attempts."""
    lanes = target.lanes(4) * target.vector_registers // 4
    text = Template(resources.files("loopweave._tools").joinpath("probe.mlir").read_text()).substitute(lanes=lanes)
    probe = load_model(
        Source("probe.mlir", Contents(text.encode())), Options("cpu", target, find_gpu(DEFAULT_GPU)), threads, cache
    )

    def nanoseconds(data: Any, iterations: int) -> int:
        start = time.perf_counter_ns()
        probe.run([data, iterations])
        return time.perf_counter_ns() - start

    small, large = (np.ones((threads, rows, lanes), np.float32) for rows in (1, _PROBE_BYTES // (4 * lanes * threads)))
    quickest = min(nanoseconds(small, _PROBE_ITERATIONS) for _ in range(25))
    operations = 2 * _PROBE_CHAINS * small.size * _PROBE_ITERATIONS / quickest
    return operations, large.nbytes / min(nanoseconds(large, 1) for _ in range(5))


def by_kernel(kernels: Sequence[KernelProfile]) -> list[tuple[KernelProfile, int]]:
    """Each distinct kernel, slowest first, with its launches added up and their number."""
    launches: dict[str, list[KernelProfile]] = {}
    for kernel in kernels:
        launches.setdefault(kernel.name, []).append(kernel)
    totals = []
    for name, own in launches.items():
        times, nodes = [kernel.milliseconds for kernel in own], dict.fromkeys(n for kernel in own for n in kernel.nodes)
        rates = np.average([(kernel.gflops, kernel.gigabytes, kernel.roofline) for kernel in own], 0, times)
        totals.append((KernelProfile(name, tuple(nodes), sum(times), *rates), len(own)))
    return sorted(totals, key=lambda pair: -pair[0].milliseconds)


def format_profile(kernels: Sequence[KernelProfile]) -> str:
    total, width = sum(k.milliseconds for k in kernels), max(map(len, ["kernel", *(k.name for k in kernels)]))
    lines = [f"{'kernel':<{width}} runs       ms share GFLOP/s   GB/s roofline  nodes"]
    for kernel, runs in by_kernel(kernels):
        nodes = ", ".join(kernel.nodes[:2]) + (f" and {len(kernel.nodes) - 2} more" if len(kernel.nodes) > 2 else "")
        spent = f"{kernel.milliseconds:8.3f} {kernel.milliseconds / total:5.0%}"
        rates = f"{kernel.gflops:7.1f} {kernel.gigabytes:6.1f} {kernel.roofline:8.0%}"
        lines.append(f"{kernel.name:<{width}} {runs:4} {spent} {rates}  {nodes}")
    return "\n".join([*lines, f"{'total':<{width}} {len(kernels):4} {total:8.3f}"])
