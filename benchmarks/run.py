"""Prints the tables of docs/performance.md: loopweave beside ONNX Runtime and OpenVINO.

`make bench` builds the reference models and runs this. Nothing else should be running.
"""

import argparse
import os
import platform
import statistics
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from loopweave._dispatch.grouping import is_contraction
from loopweave._frontend.onnx.importer import import_model
from loopweave._graph.passes.decompose import decompose
from loopweave._runtime.feeds import bind_sizes
from loopweave._support.source import open_source
from loopweave._support.symbolic import evaluate
from loopweave._target.cpu import host
from loopweave._tools.arrays import read_arrays, write_arrays
from loopweave._tools.bench import PEERS, EngineProcess, compare
from loopweave._tools.bench_engine import peak_megabytes
from loopweave._tools.profile import machine_limits

ROOT = Path(os.environ.get("LOOPWEAVE_MODELS", "~/.cache/loopweave-models")).expanduser()
MODELS = ["minilm", "bert-base", "gpt2", "vit-base", "resnet50", "mobilenet-v2"]
TOLERANCE = 1e-4


def gigaflops(model, feeds):
    """Two for each multiply-add of the model's matrix products and convolutions."""
    graph = decompose(import_model(open_source(model), {}), host())
    sizes = bind_sizes([feeds[port.name].shape for port in graph.signature.inputs], graph.signature.inputs)
    products = (node.operands[0].size for node in graph.body.nodes if is_contraction(node))
    return 2 * sum(evaluate(count, sizes.__getitem__) for count in products) / 1e9


def cold_start(model, feeds, threads):
    """Seconds to the first result with an empty cache, and the peak memory of all processes involved."""
    with tempfile.TemporaryDirectory() as folder:
        write_arrays(inputs := Path(folder, "inputs.npz"), feeds)
        engine = EngineProcess("loopweave", model, inputs, threads, {})
        pid = engine.process.pid
        children = [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
        peak = sum(peak_megabytes(process) or 0 for process in (pid, *children))
        engine.close()
    return engine.first_result_s, peak


def table(header, rows):
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    print("\n".join("| " + " | ".join(line) + " |" for line in lines), end="\n\n", flush=True)


def plot(path, names, gains, threads):
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "loopweave"}
    figure, axes = pyplot.subplots(figsize=(7.5, 3), layout="constrained")
    for number, (label, colour) in enumerate((("over ONNX Runtime", "#3465a4"), ("over OpenVINO", "#e08a1e"))):
        places = [position + 0.38 * number - 0.19 for position in range(len(names))]
        axes.bar_label(axes.bar(places, [row[number] for row in gains], 0.38, label=label, color=colour), fmt="%.2f")
    axes.axhline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_xticks(range(len(names)), names)
    axes.set(ylabel="speed-up", title=f"loopweave in fp32 on {host().cpu}, {threads} threads")
    axes.margins(y=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(ncols=2, frameon=False, loc="upper center")
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--plot", type=Path, help="where to draw the speed-ups")
    arguments = parser.parse_args()
    threads = arguments.threads

    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("loopweave", *PEERS))
    print(f"{platform.machine()} {host().cpu}, {8 * host().vector_bytes}-bit vectors, {threads} threads, fp32")
    print(f"{versions}\n", flush=True)
    speed, start, fusion, gains, errors, limits, rates = [], [], [], [], [], [], []
    for name in arguments.models:
        print(f"measuring {name}", file=sys.stderr)
        model, feeds = ROOT / name / "model.onnx", read_arrays(ROOT / name / "inputs.npz")
        with tempfile.TemporaryDirectory() as os.environ["LOOPWEAVE_CACHE"]:
            cold, peak = cold_start(model, feeds, threads)
            *timings, unfused = compare(
                model, feeds, PEERS, threads, {}, variants=[{"fuse": False}], rounds=arguments.rounds, seconds=0.6
            )
        ours, *peers = timings
        machine_limits.cache_clear()
        limits.append(machine_limits(host(), threads, cache=False)[0])
        rates.append(gigaflops(model, feeds) / (ours.median_ms / 1e3))
        fusion.append(
            [name, f"{ours.median_ms:.2f}", f"{unfused.median_ms:.2f}", f"{unfused.median_ms / ours.median_ms:.2f}"]
        )
        gains.append([peer.median_ms / ours.median_ms for peer in peers])
        gains[-1].append(min(gains[-1]))
        errors += [unfused.error, peers[0].error]
        weights = sum(file.stat().st_size for file in model.parent.glob("model.onnx*")) / 1e6
        speed.append([
            name, *(f"{timing.median_ms:.2f}" for timing in timings), *(f"{gain:.2f}" for gain in gains[-1]),
            f"{errors[-1]:.0e}",
        ])  # fmt: skip
        start.append([
            name, f"{cold:.1f}", *(f"{timing.first_result_s:.2f}" for timing in timings),
            f"{weights:.0f}", f"{peak:.0f}", *(f"{timing.peak_mb or 0:.0f}" for timing in timings),
        ])  # fmt: skip
    means = (f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*gains))
    table(
        ["Model", "loopweave, ms", "ONNX Runtime, ms", "OpenVINO, ms", "Speed-up over ONNX Runtime",
         "over OpenVINO", "over the faster", "Error", "Share of FMA limit"],
        [*([*row, f"{rate / max(limits):.0%}"] for row, rate in zip(speed, rates)),
         ["geometric mean", "", "", "", *means, "", ""]],
    )  # fmt: skip
    print(f"FMA limit {max(limits):.0f} GFLOP/s\n")
    table(
        ["Model", "First result cold, s", "cached", "ONNX Runtime", "OpenVINO", "Weights, MB",
         "Peak compiling, MB", "running", "ONNX Runtime", "OpenVINO"],
        start,
    )  # fmt: skip
    table(["Model", "With fusion, ms", "Without, ms", "Speed-up from fusion"], fusion)
    if arguments.plot:
        plot(arguments.plot, arguments.models, gains, threads)
    if not max(errors) <= TOLERANCE:
        sys.exit(f"an output differs from ONNX Runtime's by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
