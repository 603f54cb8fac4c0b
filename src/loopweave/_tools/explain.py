"""`loopweave explain`: one page of HTML, with no script and nothing to fetch."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from importlib import resources
from pathlib import Path
from string import Template

from loopweave._driver.options import Options
from loopweave._driver.pipeline import Trace, trace
from loopweave._runtime.model import Feeds
from loopweave._support.source import Source
from loopweave._tools.profile import KernelProfile, by_kernel, time_kernels

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 460, 330, 48, 40, 22
_LONGEST_BAR_REM = 3.5


def explain(source: Source, feeds: Feeds, options: Options, threads: int, cache: bool) -> str:
    timings = time_kernels(source, feeds, options, threads, cache)
    kernels, found = by_kernel(timings.kernels), trace(source, replace(options, specialisation=timings.specialisation))
    total, (operations, bandwidth) = sum(kernel.milliseconds for kernel, _ in kernels), timings.limits
    timed = {kernel.name for kernel, _ in kernels}
    sections = [_section(number, kernel, runs, found) for number, (kernel, runs) in enumerate(kernels)]
    sections += [
        f'<section><h3>{escape(name)}</h3><p class="soft">It is timed with its branch or loop.</p>'
        f"{_history(found, name, ())}</section>"
        for name in found.stages
        if name not in timed
    ]
    machine = f"on {options.cpu.cpu} with {threads} thread(s). This machine reaches"
    if options.target == "cuda":
        machine = f"compiled for {options.gpu.cpu}. This GPU's nominal rates are"
    summary = (
        f"{total:.3g} ms in {len(timings.kernels)} launches of {len(kernels)} kernels, {machine} "
        f"{operations:.0f} GFLOP/s and {bandwidth:.0f} GB/s."
    )
    longest = max((kernel.milliseconds for kernel, _ in kernels), default=1)
    return Template(resources.files(__package__).joinpath("explain.html").read_text()).substitute(
        title=escape(Path(source.name).name),
        summary=escape(summary),
        rows="\n".join(_row(number, kernel, runs, total, longest) for number, (kernel, runs) in enumerate(kernels)),
        plot=_roofline([kernel for kernel, _ in kernels], total, operations, bandwidth),
        sections="\n".join(sections),
    )


def _kind(kernel: KernelProfile) -> str:
    return "product" if "contract" in kernel.name else "other"


def _row(number: int, kernel: KernelProfile, runs: int, total: float, longest: float) -> str:
    ops = ", ".join(dict.fromkeys(op for node in kernel.nodes for op in re.findall(r"\((\w+)\)$", node)))
    length = _LONGEST_BAR_REM * kernel.milliseconds / longest
    bar = f'<span class="bar {_kind(kernel)}" style="width: {length:.2f}rem"></span>'
    cells = [f'<a href="#kernel{number}">{escape(kernel.name)}</a>', escape(ops), runs, f"{kernel.milliseconds:.3f}"]
    cells += [f"{bar}{kernel.milliseconds / total:.0%}", f"{kernel.gflops:.1f}", f"{kernel.gigabytes:.1f}"]
    return f"<tr>{''.join(f'<td>{cell}' for cell in cells)}<td>{kernel.roofline:.0%}</tr>"


def _roofline(kernels: Sequence[KernelProfile], total: float, operations: float, bandwidth: float) -> str:
    """Both axes are in powers of ten."""
    points = {n: (k.gflops / k.gigabytes, k.gflops) for n, k in enumerate(kernels) if k.gflops and k.gigabytes}
    ridge = operations / bandwidth
    (left, right), (low, high) = (
        (max(math.floor(math.log10(min(values) / 2)), -2), math.ceil(math.log10(max(values) * 1.2)))
        for values in zip((ridge, operations), *points.values())
    )

    def x(intensity: float) -> float:
        return round(_LEFT + max(math.log10(intensity) - left, 0) / (right - left) * (_WIDTH - _LEFT - _MARGIN), 1)

    def y(rate: float) -> float:
        return round(
            _HEIGHT - _BOTTOM - max(math.log10(rate) - low, 0) / (high - low) * (_HEIGHT - _BOTTOM - _MARGIN), 1
        )

    parts = []
    for tick in (10.0**power for power in range(left, right + 1)):
        parts.append(f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{_MARGIN}" y2="{_HEIGHT - _BOTTOM}"/>')
        parts.append(f'<text x="{x(tick)}" y="{_HEIGHT - _BOTTOM + 15}" text-anchor="middle">{tick:g}</text>')
    for tick in (10.0**power for power in range(low, high + 1)):
        parts.append(f'<line x1="{_LEFT}" x2="{_WIDTH - _MARGIN}" y1="{y(tick)}" y2="{y(tick)}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y(tick) + 4}" text-anchor="end">{tick:g}</text>')
    start = max(10.0**left, 10.0**low / bandwidth)
    roof = " ".join(f"{x(at)},{y(min(at * bandwidth, operations))}" for at in (start, ridge, 10.0**right))
    parts.append(f'<polyline points="{roof}"/><text x="{_LEFT}" y="12">GFLOP/s</text>')
    parts.append(f'<text x="{_WIDTH / 2}" y="{_HEIGHT - 5}" text-anchor="middle">operations for each byte</text>')
    for number, (intensity, rate) in points.items():
        kernel = kernels[number]
        place = f'cx="{x(intensity)}" cy="{y(rate)}" r="{max(24 * math.sqrt(kernel.milliseconds / total), 2):.1f}"'
        label = f"<title>{escape(kernel.name)}: {kernel.milliseconds:.3f} ms</title>"
        parts.append(f'<a href="#kernel{number}"><circle class="{_kind(kernel)}" {place}>{label}</circle></a>')
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Roofline plot">{"".join(parts)}</svg>'


def _folded(title: str, inside: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{inside}</details>"


def _listed(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def _history(found: Trace, function: str, nodes: Sequence[str]) -> str:
    """Remarks from before there were functions go with the kernels of their nodes."""
    own = (r for r in found.remarks if (r.function == function if r.function else r.origin in nodes))
    remarks = [f"{remark.origin}: {remark.message}" for remark in own]
    parts = [_folded(f"{len(remarks)} remarks", _listed(remarks))] if remarks else []
    for stage, text in found.stages.get(function, {}).items():
        parts.append(_folded(f"{stage} ({len(text.splitlines())} lines)", f"<pre>{escape(text)}</pre>"))
    return "".join(parts)


def _section(number: int, kernel: KernelProfile, runs: int, found: Trace) -> str:
    nodes = _folded(f"{len(kernel.nodes)} ONNX nodes", _listed(kernel.nodes))
    heading = f'<h3>{escape(kernel.name)}</h3><p class="soft">{kernel.milliseconds:.3f} ms in {runs} run(s)</p>'
    return f'<section id="kernel{number}">{heading}{nodes}{_history(found, kernel.name, kernel.nodes)}</section>'
