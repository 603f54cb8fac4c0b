"""`loopweave.profile`: the time of each kernel, from a compile of its own that reads a clock between them."""

from __future__ import annotations

import functools
import os
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from loopweave._driver.api import load_model, thread_count
from loopweave._driver.options import make_options
from loopweave._support.errors import LoopweaveError
from loopweave._support.source import Source, open_source
from loopweave._support.symbolic import evaluate
from loopweave._support.target import find_target

if TYPE_CHECKING:
    import onnx

_MIN_RUNS = 5
_PROBE_TURNS = 1 << 20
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

    It passes 1 where data stays in cache, or narrow numbers are multiplied.
    """


def profile(
    model: str | os.PathLike[str] | bytes | onnx.ModelProto,
    feeds: Mapping[str, ArrayLike] | Sequence[ArrayLike],
    *,
    threads: int | None = None,
    dims: Mapping[str, int] | None = None,
    precision: str = "fp32",
    cache: bool = True,
    cpu: str = "host",
    fuse: bool = True,
    seconds: float = 1.0,
) -> list[KernelProfile]:
    """The kernels of an ONNX model on the CPU, in the order in which they run, with median times over `seconds`.

    The other arguments are those of `compile`. A model from `compile` carries nothing of this.
    """
    source, count = open_source(model), thread_count(threads)
    if source.is_mlir:
        raise LoopweaveError(f"{source.name} is made of loops, so it has no kernels to tell apart")
    compiled = load_model(source, replace(make_options("cpu", cpu, dims, precision, fuse), timed=True), count, cache)
    compiled.run(feeds)
    samples: list[Any] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < _MIN_RUNS or time.perf_counter() < deadline:
        samples.append(np.diff(compiled.run(feeds)[-1]))
    plan, _ = compiled._prepare(feeds)
    signature, sizes = plan.executable.signature, plan.sizes
    most_operations, most_bytes = machine_limits(cpu, count, cache)
    found = []
    for work, times in zip(signature.kernels, np.transpose(samples)):
        nanoseconds = max(float(statistics.median(times)), 1)
        gflops, gigabytes = (evaluate(n, sizes.__getitem__) / nanoseconds for n in (work.operations, work.traffic))
        share = max(gflops / most_operations, gigabytes / most_bytes)
        found.append(KernelProfile(work.name, work.nodes, nanoseconds / 1e6, gflops, gigabytes, share))
    return found


@functools.cache
def machine_limits(cpu: str, threads: int, cache: bool = True) -> tuple[float, float]:
    """GFLOP/s of independent multiply-adds, and GB/s of reading memory. Each is the best of several attempts."""
    target = find_target(cpu)
    lanes = target.lanes(4) * target.vector_registers // 2
    text = Template(resources.files("loopweave._driver").joinpath("probe.mlir").read_text()).substitute(lanes=lanes)
    probe = load_model(
        Source("probe.mlir", memoryview(text.encode())), make_options("cpu", cpu, None, "fp32"), threads, cache
    )

    def nanoseconds(data: Any, turns: int) -> int:
        start = time.perf_counter_ns()
        probe.run([data, turns])
        return time.perf_counter_ns() - start

    small, large = (np.ones((threads, rows, lanes), np.float32) for rows in (1, _PROBE_BYTES // (4 * lanes * threads)))
    operations = 2 * small.size * _PROBE_TURNS / min(nanoseconds(small, _PROBE_TURNS) for _ in range(25))
    return operations, large.nbytes / min(nanoseconds(large, 1) for _ in range(5))


def format_profile(kernels: Sequence[KernelProfile]) -> str:
    """A line for each distinct kernel, slowest first, with the nodes of its first launch."""
    launches: dict[str, list[KernelProfile]] = {}
    for kernel in kernels:
        launches.setdefault(kernel.name, []).append(kernel)
    times = {name: [kernel.milliseconds for kernel in own] for name, own in launches.items()}
    total, width = sum(map(sum, times.values())), max(map(len, [*launches, "kernel"]))
    lines = [f"{'kernel':<{width}} runs       ms share GFLOP/s   GB/s roofline  nodes"]
    for name in sorted(launches, key=lambda name: -sum(times[name])):
        own, spent = launches[name], sum(times[name])
        gflops, gigabytes, share = np.average([(k.gflops, k.gigabytes, k.roofline) for k in own], 0, times[name])
        nodes = ", ".join(own[0].nodes[:2]) + f" and {len(own[0].nodes) - 2} more" * (len(own[0].nodes) > 2)
        rates = f"{gflops:7.1f} {gigabytes:6.1f} {share:8.0%}"
        lines.append(f"{name:<{width}} {len(own):4} {spent:8.3f} {spent / total:5.0%} {rates}  {nodes}")
    return "\n".join([*lines, f"{'total':<{width}} {len(kernels):4} {total:8.3f}"])
